//! Fargate profiles.

mod check_account;
pub mod check_spec;
pub mod template;

use super::Lifecycle;
use crate::finding::KeyPath;

pub const LIFECYCLE: Lifecycle = Lifecycle {
    source: |name| KeyPath::of("fargateProfiles").name(name),
    // EKS User Guide, "Delete a Fargate profile", for both.
    one_at_a_time: true,
    when_it_ends: Some(
        "EKS deletes its pods, and starts again on Fargate only those that another profile selects",
    ),
    ..Lifecycle::ORDINARY
};
