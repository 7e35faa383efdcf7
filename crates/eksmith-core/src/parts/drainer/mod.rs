//! What drains a self-managed node that Auto Scaling is about to end.

mod check_account;
pub mod check_spec;
pub mod handler;
pub mod lambda;
pub mod package;

use super::{Lifecycle, Objects, Starts};
use crate::finding::KeyPath;

const DRAINER: Lifecycle = Lifecycle { source: |_| KeyPath::of("drainer"), ..Lifecycle::ORDINARY };

/// It is assumed that a pod which is admitted in the first seconds of its Pod Identity association never gets
/// credentials. Making the groups first gives a new association that time at no cost.
pub const HANDLER: Lifecycle = Lifecycle { objects: Objects::Controller(Starts::AfterNodesIfNew), ..DRAINER };

pub const FUNCTION: Lifecycle =
    Lifecycle { objects: Objects::Controller(Starts::BeforeNodes), before_write: package::upload, ..DRAINER };

pub const BUCKET: Lifecycle = Lifecycle { before_delete: package::empty_bucket, ..DRAINER };
