//! The steps of a plan. Each is safe to repeat, and reads what it needs from AWS when it starts.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cfn::{Binding, GroupRef, Part};
use crate::facts::{EndpointAccess, ObjectId, Package};
use crate::model::{Pairs, Size, Taint, Update};

/// One action, which starts as soon as those before it are done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub part: Part,
    /// What it does, such as `create group/workers`.
    pub title: String,
    /// Positions in the plan, all before this step's own.
    pub after: Vec<usize>,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Action {
    CreateStack(Deployment),
    /// Through a change set. Stops at a replacement or removal of a resource that `may_lose` does not list.
    UpdateStack {
        deployment: Deployment,
        may_lose: BTreeSet<String>,
    },
    /// Lifts termination protection first. A stack that is already gone is no fault.
    DeleteStack {
        stack: String,
    },
    /// Finishes a rollback that failed.
    ContinueRollback {
        stack: String,
    },

    /// Waits until as many nodes are Ready as the group's desired size. Unless `required`, a Kubernetes API
    /// that is out of reach or closed to the caller is only noted, and instances in service will do.
    AwaitReady {
        group: GroupRef,
        update: Update,
        required: bool,
    },
    /// Sets the bounds, and the desired size by [`Size::settle`], through the service's own call. Nodes that
    /// have to go are drained first and ended by id.
    Resize {
        group: GroupRef,
        size: Size,
        update: Update,
    },
    /// Makes a managed group's labels and taints just these, and gives it these tags.
    MendManagedGroup {
        group: GroupRef,
        labels: Pairs,
        taints: BTreeSet<Taint>,
        tags: Pairs,
    },
    /// Tags the group's Auto Scaling group, without propagation.
    TagAutoScalingGroup {
        group: GroupRef,
        set: Pairs,
        remove: BTreeSet<String>,
    },
    /// Replaces a self-managed group's outdated instances in batches: add, wait for Ready, drain, terminate.
    Roll {
        group: GroupRef,
        size: Size,
        update: Update,
    },
    /// Stops a group from launching instances, and marks it as paused.
    Freeze {
        group: GroupRef,
        /// Cordons its nodes too. Every plan says true, and saved plans of format 1 hold the field.
        cordon: bool,
    },
    /// Undoes [`Action::Freeze`] and [`Action::Drain`] for a group that stays after all.
    Thaw {
        group: GroupRef,
    },
    /// Drains every node of a frozen group, in batches.
    Drain {
        group: GroupRef,
        update: Update,
    },
    /// Removes the termination hook, so that deleting the group waits for no drainer.
    ReleaseHook {
        group: GroupRef,
    },

    MendLogging {
        logs: BTreeSet<String>,
    },
    MendEndpoint {
        access: EndpointAccess,
    },
    SetLogRetention {
        days: u32,
    },
    UploadPackage {
        bucket: Binding,
        package: Package,
    },
    EmptyBucket {
        bucket: String,
    },

    /// Server-side apply. A namespace that is missing is made first.
    ApplyObjects {
        objects: Vec<Value>,
        fill: BTreeMap<String, Binding>,
    },
    /// Deletes the objects. A ServiceAccount whose name does not start with `eksmith-` is the user's, and
    /// only loses eksmith's fields.
    RemoveObjects {
        objects: Vec<ObjectId>,
    },
    /// Adds a role to the aws-auth ConfigMap.
    MapRole {
        role: Binding,
        username: String,
        groups: Vec<String>,
    },
    UnmapRole {
        role: String,
    },

    /// Removes the load balancers made from inside the cluster: through Kubernetes if it can be reached,
    /// and then whatever ELB still has under the cluster's tag.
    SweepLoadBalancers,
    /// Ends the instances that Karpenter launched for the cluster, and removes its launch templates and
    /// instance profiles.
    SweepKarpenter,
    /// Deletes the detached network interfaces that are provably the cluster's. With `security_groups`, also
    /// the groups that it made outside any stack.
    SweepNetwork {
        security_groups: bool,
    },
    /// Reports what outlives the cluster: its volumes, and a log group that no stack holds.
    ListKept,
}

impl Action {
    /// Whether the step cannot be done without the Kubernetes API.
    pub fn needs_kubernetes(&self) -> bool {
        matches!(
            self,
            Self::AwaitReady { required: true, .. }
                | Self::Roll { .. }
                | Self::Freeze { cordon: true, .. }
                | Self::Thaw { .. }
                | Self::Drain { .. }
                | Self::ApplyObjects { .. }
                | Self::RemoveObjects { .. }
                | Self::MapRole { .. }
                | Self::UnmapRole { .. }
        )
    }
}

/// A stack's whole new state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Deployment {
    pub stack: String,
    pub template: Value,
    pub parameters: BTreeMap<String, Binding>,
    pub tags: Pairs,
    /// Created with termination protection.
    pub protected: bool,
    /// The group that it holds, which is watched for nodes that fail to launch or join.
    pub group: Option<GroupRef>,
}
