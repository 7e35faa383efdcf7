//! Checks that find a fault before anything is created.

use crate::finding::Finding;
use crate::model::Cluster;

/// The checks that need only the model.
pub fn offline(_cluster: &Cluster) -> Vec<Finding> {
    Vec::new()
}
