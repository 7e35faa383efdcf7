//! Node groups, managed and self-managed.

mod check_account;
mod check_hardware;
mod check_keys;
mod check_labels;
pub mod check_limits;
pub mod check_spec;
mod check_volume;
pub mod common;
mod drift;
pub mod image;
mod launch_template;
mod managed;
pub mod named;
pub mod self_managed;
pub mod tagging;
pub mod template;

use super::Lifecycle;
use crate::finding::KeyPath;

pub const LIFECYCLE: Lifecycle = Lifecycle {
    source: KeyPath::group,
    holds_nodes: true,
    drift: drift::of_group,
    ask_ahead: drift::ask_ahead,
    ..Lifecycle::ORDINARY
};
