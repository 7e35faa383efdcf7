//! Values that may not exist until earlier steps are done.

use serde::{Deserialize, Serialize};

use super::ClusterAttribute;
use crate::model::{GroupKind, Size};

/// A value that may not exist until earlier steps are done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Binding {
    /// A value that was known when the plan was made.
    Text(String),
    /// An output of another stack, read when the step starts.
    Output {
        /// The name of the stack that has the output.
        stack: String,
        /// The output's key, one of [`output`](super::output).
        key: String,
    },
    /// A value of the live cluster, read from EKS when the step starts.
    Cluster(ClusterAttribute),
    /// For a parameter of a stack update: the value that it has (`UsePreviousValue`).
    Previous,
    /// Joined by commas.
    List(Vec<Binding>),
    /// [`Size::settle`] of the group's live size, or `size.desired` if the group is gone.
    LiveSize {
        /// The group whose desired size is read.
        group: GroupRef,
        /// The bounds that the spec gives it.
        size: Size,
    },
}

/// One generation of a node group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupRef {
    /// Its name in the spec.
    pub key: String,
    /// Decides whether EKS or Auto Scaling is asked about it.
    pub kind: GroupKind,
    /// The name of the EKS node group or the Auto Scaling group.
    pub name: String,
}
