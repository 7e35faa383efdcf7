//! The control plane, its log group, and a cluster that is attached to in its place.

pub mod attached;
mod check_account;
mod check_spec;
pub mod check_state;
mod check_version;
pub mod edits;
pub mod logs;
pub mod security_groups;
pub mod template;

use super::Lifecycle;
use crate::finding::KeyPath;

pub const LIFECYCLE: Lifecycle = Lifecycle {
    source: |_| KeyPath::of("controlPlane"),
    protected: true,
    admits_caller: true,
    fixed_keys: &[
        "network.vpc",
        "network.zones",
        "network.ipFamily",
        "network.serviceCidr",
        "network.nodeSecurityGroup",
        "controlPlane.secretsKey",
        "controlPlane.role",
        "controlPlane.role.name",
        "controlPlane.role.path",
    ],
    advise: edits::advise,
    drift: edits::drift,
    ..Lifecycle::ORDINARY
};
