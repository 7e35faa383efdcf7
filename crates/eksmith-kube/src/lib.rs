//! The Kubernetes side of eksmith: EKS tokens, node readiness, draining and server-side apply.
//!
//! Everything but [`token::mint`] is a method of [`Kube`], and is safe to repeat after a failure.

mod autoscalers;
mod aws_auth;
mod budgets;
pub mod call_log;
mod client;
mod drain;
mod error;
mod load_balancers;
mod marks;
mod nodes;
mod objects;
mod pod_trouble;
mod pods;
mod remaining_pod;
mod resource;
pub mod token;
mod volumes;
mod watch;
pub mod wording;
mod workloads;

pub use autoscalers::{Autoscaler, AutoscalerKind};
pub use aws_auth::RoleMapping;
pub use budgets::BlockingBudget;
pub use client::{Endpoint, Kube};
pub use drain::{DrainEvent, DrainOptions, DrainReport, MoveOptions, Mover, Moves, Targets};
pub use error::Error;
pub use load_balancers::DEREGISTRATION;
pub use nodes::NodeInfo;
pub use objects::{ObjectInfo, ObjectRef};
pub use pod_trouble::{AwaitedPod, Trouble};
pub use remaining_pod::{RemainingPod, StayReason};
pub use workloads::Collection;
