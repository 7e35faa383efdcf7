//! Fargate profiles.

mod check_account;
pub mod check_spec;
pub mod template;

use super::Lifecycle;
use crate::finding::KeyPath;

pub const LIFECYCLE: Lifecycle = Lifecycle {
    source: |name| KeyPath::of("fargateProfiles").name(name),
    // While one is being deleted, no other can be deleted or made, and its pods go with it. EKS User Guide,
    // "Delete a Fargate profile" and "Define which Pods use AWS Fargate when launched".
    one_at_a_time: true,
    when_it_ends: Some(
        "EKS deletes its pods, and starts again on Fargate only those that another profile selects",
    ),
    ..Lifecycle::ORDINARY
};
