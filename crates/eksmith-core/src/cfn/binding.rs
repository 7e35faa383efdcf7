//! Values that may not exist until earlier steps are done.

use serde::{Deserialize, Serialize};

use super::ClusterAttribute;
use crate::model::{GroupKind, Size};

/// A value that may not exist until earlier steps are done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Binding {
    Text(String),
    Output {
        stack: String,
        key: String,
    },
    Cluster(ClusterAttribute),
    /// For a parameter of a stack update: the value that it has (`UsePreviousValue`).
    Previous,
    /// Joined by commas.
    List(Vec<Binding>),
    /// [`Size::settle`] of the group's live size, or `size.desired` if the group is gone.
    LiveSize {
        group: GroupRef,
        size: Size,
    },
}

/// One generation of a node group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupRef {
    /// Its name in the spec.
    pub key: String,
    pub kind: GroupKind,
    /// The name of the EKS node group or the Auto Scaling group.
    pub name: String,
}
