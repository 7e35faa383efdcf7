//! The parts of a cluster. Each folder holds one subject's templates, its checks, and what the planner must be
//! told of it.
//!
//! A check is a function from what is known to findings. Files called `check_spec` need only the spec, and those
//! called `check_account` ask AWS about what a plan changes. `checks` lists them all.

pub mod access;
pub mod addon;
pub mod autoscaler;
mod checking;
pub mod checks;
mod complete;
mod control_plane;
mod drainer;
mod fargate;
pub mod group;
mod inputs;
mod kubernetes_reach;
mod lifecycle;
pub mod network;
mod notices;
mod objects;
mod registry;
pub mod removal;
pub mod roles;
#[cfg(test)]
pub mod tests;
mod unit;
mod workloads;

pub use access::aws_auth::{RoleMapping, role_mappings};
pub use checking::account::Checked;
pub use complete::complete;
pub use inputs::{choose, exists};
pub use lifecycle::*;
pub use objects::KubeObject;
pub use registry::{each_stack, holder_of_marks, kube_objects, lifecycle, source, units};
pub use unit::{Homes, Phase, Unit};
