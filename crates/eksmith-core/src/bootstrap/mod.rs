//! The user data that makes an instance a node.

mod user_data;

pub use user_data::{Piece, UserData};

use crate::finding::Finding;
use crate::model::{Cluster, NodeGroup};

/// The user data of the group called `key`.
pub fn user_data(_cluster: &Cluster, _key: &str, _group: &NodeGroup) -> UserData {
    UserData::default()
}

/// The limit on pods that the user data sets. Absent: the node, or EKS, works it out.
pub fn max_pods(_cluster: &Cluster, group: &NodeGroup) -> Option<u32> {
    group.kubelet.max_pods
}

/// Whatever the group's OS cannot honour.
pub fn check(_cluster: &Cluster, _key: &str, _group: &NodeGroup) -> Vec<Finding> {
    Vec::new()
}
