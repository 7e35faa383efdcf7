//! The network: a new VPC with its ways out, or an existing one.

pub mod check_account;
pub mod check_edit;
pub mod check_layout;
mod check_reach;
mod check_routes;
pub mod check_spec;
pub mod egress;
pub mod subnets;
pub mod vpc;
pub mod zones;

use super::Lifecycle;

pub const LIFECYCLE: Lifecycle = Lifecycle {
    protected: true,
    fixed_keys: &["network.cidr", "network.zones", "network.ipFamily", "network.podCidr"],
    advise: check_edit::advise,
    ..Lifecycle::ORDINARY
};
