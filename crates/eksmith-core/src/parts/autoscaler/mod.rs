//! The Cluster Autoscaler, and what Karpenter needs in AWS.

mod check_account;
mod check_spec;
pub mod cluster_autoscaler;
pub mod karpenter;

use super::{Lifecycle, Objects, Starts};
use crate::finding::KeyPath;

pub const KARPENTER: Lifecycle = Lifecycle { source: |_| KeyPath::of("autoscaler"), ..Lifecycle::ORDINARY };

/// Its image follows the cluster's version, and in an upgrade moves once the nodes have.
pub const CLUSTER_AUTOSCALER: Lifecycle =
    Lifecycle { objects: Objects::Controller(Starts::AfterNodes), ..KARPENTER };
