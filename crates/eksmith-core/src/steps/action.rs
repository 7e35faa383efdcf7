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
    /// Replaces a self-managed group's outdated nodes in batches, each once its new nodes are Ready, and leaves the
    /// group with as many as `size` says.
    Roll {
        group: GroupRef,
        size: Size,
        update: Update,
    },
    /// Grows a group's new generation while its old ones shrink, in batches, until those have no node left.
    HandOver {
        /// The generations whose nodes leave.
        from: Vec<GroupRef>,
        /// The generation that takes over. Its stack may have a lower minimum than `size` until this step is done.
        to: GroupRef,
        /// `to` ends with [`Size::settle`] of `nodes`, or of the largest generation's size if that is more by then.
        size: Size,
        /// How many nodes the group had when the plan was made.
        nodes: u32,
        /// How the nodes leave.
        update: Update,
    },
    /// Stops a group from launching instances, and marks it as paused.
    Freeze {
        group: GroupRef,
        /// Cordons its nodes too. Every plan says true, and saved plans of format 1 hold the field.
        cordon: bool,
    },
    /// Takes off a group and its nodes all that a run which was cut off has left there: cordons, taints, labels and
    /// suspended processes.
    Thaw {
        group: GroupRef,
    },
    /// Drains and ends every node of a frozen group, in batches.
    Drain {
        group: GroupRef,
        update: Update,
    },
    /// Removes the termination hook, so that deleting the group waits for no drainer.
    ReleaseHook {
        group: GroupRef,
    },
    /// Gives a self-managed group the termination hook that its stack has.
    RestoreHook {
        /// The group.
        group: GroupRef,
        /// The hook's heartbeat timeout.
        timeout_seconds: u64,
        /// What the hook tells the drainer.
        metadata: String,
    },
    /// Switches a stack's termination protection on.
    ProtectStack {
        /// The stack's name.
        stack: String,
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
                | Self::HandOver { .. }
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
