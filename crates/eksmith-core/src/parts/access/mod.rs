//! Who may use the cluster.

pub mod aws_auth;
mod check_account;
pub mod check_admins;
pub mod check_spec;
pub mod creator;
pub mod template;

use super::Lifecycle;
use crate::finding::KeyPath;

pub const LIFECYCLE: Lifecycle =
    Lifecycle { source: |_| KeyPath::of("access"), admits_caller: true, ..Lifecycle::ORDINARY };
