//! A self-managed group: an Auto Scaling group with its termination hook.

use std::time::Duration;

use serde_json::{Value, json};

use super::common::Common;
use super::tagging;
use crate::cfn::{Part, Template, names, properties, resource, unless_empty};
use crate::model::{Drainer, NodeGroup, Pairs, Strategy, Update};

/// The longest that a lifecycle hook waits without a heartbeat. The shortest is 30. Auto Scaling API
/// Reference, "PutLifecycleHook".
pub const LONGEST_HOOK_SECONDS: u64 = 7200;
/// The longest that a rolling update waits for a node's signal. CloudFormation's reference, "UpdatePolicy
/// attribute".
pub const LONGEST_SIGNAL_WAIT: Duration = Duration::from_secs(3600);

pub fn hook_seconds(update: &Update) -> u64 {
    update.drain_timeout.as_secs().clamp(30, LONGEST_HOOK_SECONDS)
}

pub fn add(t: &mut Template, key: &str, group: &NodeGroup, common: &Common) {
    let cluster = t.cluster;
    t.after.extend([Part::handler(), Part::lambda()]);
    let hook = json!({
        "LifecycleHookName": names::lifecycle_hook(&cluster.target),
        "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING",
        "DefaultResult": "CONTINUE",
        "HeartbeatTimeout": hook_seconds(&group.update),
        "NotificationMetadata": group.update.drain_timeout.as_secs().to_string(),
    });
    let template = json!({"LaunchTemplateId": common.template_id, "Version": common.template_version});
    let types = group.instance_types.iter().map(|kind| json!({"InstanceType": kind.name}));
    let spot = group.spot.as_ref();
    // Even for one type, so that a further type is a change in place.
    let is_mixed = !group.instance_types.is_empty() || spot.is_some();
    let allocation = spot.map(|spot| spot.allocation.as_deref().unwrap_or("price-capacity-optimized"));
    // Auto Scaling would act on new subnets or a new Spot split by ending nodes of its own choice. For the
    // split: Auto Scaling API Reference, "UpdateAutoScalingGroup".
    let properties = properties! {
        "AutoScalingGroupName": common.name => NewGeneration,
        "VPCZoneIdentifier": common.subnets => NewGeneration,
        "MinSize": group.size.min.to_string() => InPlace,
        "MaxSize": group.size.max.to_string() => InPlace,
        // Any update that holds a desired capacity resets the live size to it (aws/aws-cdk#5507).
        "DesiredCapacity": t.only_at_creation(common.desired_size.clone()) => InPlace,
        "CapacityRebalance": spot.is_some() => InPlace,
        "TargetGroupARNs": unless_empty(group.target_groups.clone()) => InPlace,
        "LifecycleHookSpecificationList": (cluster.drainer != Drainer::None).then_some([hook]) => InPlace,
        "Tags": asg_tags(t, key, group) => InPlace,
        "LaunchTemplate": (!is_mixed).then_some(&template) => Roll,
        "MixedInstancesPolicy" if (is_mixed) {
            "LaunchTemplate" {
                "LaunchTemplateSpecification": template => Roll,
                "Overrides": unless_empty(Vec::<Value>::from_iter(types)) => RollIfDropped,
            },
            // The shares are always written, on the assumption that Auto Scaling keeps the old ones if an
            // update has none.
            "InstancesDistribution" {
                "OnDemandBaseCapacity": spot.map_or(0, |spot| spot.on_demand_base) => NewGeneration,
                "OnDemandPercentageAboveBaseCapacity":
                    spot.map_or(100, |spot| spot.on_demand_percent) => NewGeneration,
                "SpotAllocationStrategy": allocation => InPlace,
                // Only an empty one takes back a price that was set. Auto Scaling API Reference,
                // "InstancesDistribution".
                "SpotMaxPrice": spot.map(|spot| spot.max_price.as_deref().unwrap_or_default()) => InPlace,
            },
        },
    };
    t.resource(resource::GROUP, "AutoScaling::AutoScalingGroup", properties);
    if group.update.strategy == Strategy::CloudFormation {
        await_signals(t, group, common);
    }
}

fn asg_tags(t: &Template, key: &str, group: &NodeGroup) -> Vec<Value> {
    // Our own launch template tags the instances, and their volumes too.
    let propagated = match group.launch_template {
        Some(_) => tagging::instance_tags(t.cluster, key, group),
        None => Pairs::new(),
    };
    let tag = |(key, value): (String, String)| json!({"Key": key, "Value": value, "PropagateAtLaunch": propagated.get(&key) == Some(&value)});
    tagging::asg_tags(t.cluster, key, group).into_iter().map(tag).collect()
}

/// Has CloudFormation replace the nodes itself, and wait for each new one's signal.
fn await_signals(t: &mut Template, group: &NodeGroup, common: &Common) {
    let size = group.size;
    let wait = group.update.ready_timeout.as_secs();
    let wait = format!("PT{}M{}S", wait / 60, wait % 60);
    t.set(
        resource::GROUP,
        "CreationPolicy",
        json!({"ResourceSignal": {"Count": common.desired_size, "Timeout": wait}}),
    );
    // It terminates before it launches, and so refuses to keep as many as the maximum in service.
    // CloudFormation's reference, "UpdatePolicy attribute".
    let in_service = if size.enforced { size.desired } else { size.min }.min(size.max.saturating_sub(1));
    let rolling = json!({
        "MaxBatchSize": group.update.batch.of(size.desired),
        "MinInstancesInService": in_service,
        "PauseTime": wait,
        "WaitOnResourceSignals": true,
        "SuspendProcesses": ["HealthCheck", "ReplaceUnhealthy", "AZRebalance", "AlarmNotification", "ScheduledActions"],
    });
    t.set(resource::GROUP, "UpdatePolicy", json!({"AutoScalingRollingUpdate": rolling}));
}
