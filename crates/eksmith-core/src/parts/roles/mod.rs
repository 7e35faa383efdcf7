//! IAM roles: those of nodes and of pods, and how any part writes one.

mod check_account;
pub mod check_policy;
mod check_service_accounts;
mod check_spec;
pub mod iam;
pub mod node_role;
pub mod service_account;
pub mod trust;

use super::{Lifecycle, Objects};
use crate::finding::KeyPath;

pub const NODE_ROLE: Lifecycle = Lifecycle { source: node_role::source, ..Lifecycle::ORDINARY };

pub const SERVICE_ACCOUNT: Lifecycle = Lifecycle {
    source: |key| KeyPath::of("serviceAccounts").name(key),
    objects: Objects::Marks,
    ..Lifecycle::ORDINARY
};
