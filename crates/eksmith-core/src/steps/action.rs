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
    /// The part of the cluster that it changes.
    pub part: Part,
    /// What it does, such as `create group/workers`.
    pub title: String,
    /// Positions in the plan, all before this step's own.
    pub after: Vec<usize>,
    /// What to do, with all that is needed to do it.
    pub action: Action,
}

/// What one step does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Action {
    /// Creates a stack, and waits until CloudFormation is done.
    CreateStack(Deployment),
    /// Through a change set. Stops at a replacement or removal of a resource that `may_lose` does not list.
    UpdateStack {
        /// The stack's new state.
        deployment: Deployment,
        /// The logical ids of the resources that the plan expects to be replaced or removed.
        may_lose: BTreeSet<String>,
    },
    /// Lifts termination protection first. A stack that is already gone is no fault.
    DeleteStack {
        /// The stack's name.
        stack: String,
    },
    /// Finishes a rollback that failed.
    ContinueRollback {
        /// The name of the stack, which is in `UPDATE_ROLLBACK_FAILED`.
        stack: String,
    },

    /// Waits until as many nodes are Ready as the group's desired size. Unless `required`, a Kubernetes API
    /// that is out of reach or closed to the caller is only noted, and instances in service will do.
    AwaitReady {
        /// The group whose nodes are awaited.
        group: GroupRef,
        /// Gives the time that they have.
        update: Update,
        /// Whether the step fails without the Kubernetes API.
        required: bool,
    },
    /// Sets the bounds, and the desired size by [`Size::settle`], through the service's own call. Nodes that
    /// have to go are drained first and ended by id.
    Resize {
        /// The group whose size changes.
        group: GroupRef,
        /// The size that the spec gives it.
        size: Size,
        /// How to drain the nodes that go.
        update: Update,
    },
    /// Makes a managed group's labels and taints just these, and gives it these tags.
    MendManagedGroup {
        /// The group that someone has changed by hand.
        group: GroupRef,
        /// All the labels that it is to have. Others are removed.
        labels: Pairs,
        /// All the taints that it is to have. Others are removed.
        taints: BTreeSet<Taint>,
        /// Tags that are added or put right. Others stay.
        tags: Pairs,
    },
    /// Tags the group's Auto Scaling group, without propagation.
    TagAutoScalingGroup {
        /// The group whose Auto Scaling group is tagged.
        group: GroupRef,
        /// Tags that are added or given another value.
        set: Pairs,
        /// The keys of the tags that go.
        remove: BTreeSet<String>,
    },
    /// Replaces a self-managed group's outdated nodes in batches, each once its new nodes are Ready, and leaves the
    /// group with as many as `size` says.
    Roll {
        /// The group whose launch template or instance types have changed.
        group: GroupRef,
        /// The size that the spec gives it.
        size: Size,
        /// The batch, the pause and the timeouts.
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
        /// A group that is about to be drained and deleted.
        group: GroupRef,
        /// Cordons its nodes too. Every plan says true, and saved plans of format 1 hold the field.
        cordon: bool,
    },
    /// Takes off a group and its nodes all that a run which was cut off has left there: cordons, taints, labels and
    /// suspended processes.
    Thaw {
        /// The group that an earlier run left frozen.
        group: GroupRef,
    },
    /// Drains and ends every node of a frozen group, in batches.
    Drain {
        /// A group that is about to be deleted.
        group: GroupRef,
        /// The batch, the pause and the time that pods have to leave.
        update: Update,
    },
    /// Removes the termination hook, so that deleting the group waits for no drainer.
    ReleaseHook {
        /// A self-managed group that is about to be deleted.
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

    /// Puts back the control plane's logging after a change by hand, through EKS's own call.
    MendLogging {
        /// The log types to send, as EKS spells them. All others are turned off.
        logs: BTreeSet<String>,
    },
    /// Puts back the endpoint's access after a change by hand, through EKS's own call.
    MendEndpoint {
        /// What the spec says.
        access: EndpointAccess,
    },
    /// Sets the retention of a control plane's log group that no stack holds.
    SetLogRetention {
        /// How long CloudWatch keeps the logs.
        days: u32,
    },
    /// Puts the Lambda drainer's zip file in S3, where CloudFormation reads it.
    UploadPackage {
        /// The bucket's name, which may not be known until its stack is created.
        bucket: Binding,
        /// The file, and its key in the bucket.
        package: Package,
    },
    /// Deletes every object of the packages' bucket, since S3 deletes only an empty one.
    EmptyBucket {
        /// The bucket's name.
        bucket: String,
    },

    /// Server-side apply. A namespace that is missing is made first.
    ApplyObjects {
        /// Whole manifests.
        objects: Vec<Value>,
        /// A string in `objects` that is one of these keys is replaced by the key's value.
        fill: BTreeMap<String, Binding>,
    },
    /// Deletes the objects. A ServiceAccount whose name does not start with `eksmith-` is the user's, and
    /// only loses eksmith's fields.
    RemoveObjects {
        /// Objects that carry this owner's label and that the spec no longer asks for.
        objects: Vec<ObjectId>,
    },
    /// Adds a role to the aws-auth ConfigMap.
    MapRole {
        /// The role's ARN, which may not be known until its stack is created.
        role: Binding,
        /// The name that Kubernetes sees, in which the authenticator fills in `{{EC2PrivateDNSName}}`.
        username: String,
        /// The Kubernetes groups that it joins, such as `system:nodes`.
        groups: Vec<String>,
    },
    /// Takes a role out of the aws-auth ConfigMap, and leaves the other entries as they are.
    UnmapRole {
        /// The role's ARN.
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
        /// Whether to delete those security groups too.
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
    /// The stack's name.
    pub stack: String,
    /// The whole template. [`body`](crate::cfn::body) gives the text that is sent.
    pub template: Value,
    /// Each parameter's value, or where to read it when the step starts.
    pub parameters: BTreeMap<String, Binding>,
    /// The stack's own tags, which CloudFormation hands on to its resources.
    pub tags: Pairs,
    /// Created with termination protection.
    pub protected: bool,
    /// The group that it holds, which is watched for nodes that fail to launch or join.
    pub group: Option<GroupRef>,
}
