//! A self-managed group: an Auto Scaling group with its termination hook.

use std::time::Duration;

use serde_json::{Value, json};

use super::Common;
use crate::model::{Drainer, NodeGroup, Pairs, Spot, Strategy, Update};
use crate::names;
use crate::stack::resource;
use crate::synth::template::{Template, unless_empty};
use crate::synth::{handler, lambda, tags};

/// The longest that a lifecycle hook waits without a heartbeat.
pub(in crate::synth) const LONGEST_HOOK_SECONDS: u64 = 7200;
/// The longest that a rolling update waits for a node's signal.
pub(in crate::synth) const LONGEST_SIGNAL_WAIT: Duration = Duration::from_secs(3600);

pub(in crate::synth) fn hook_seconds(update: &Update) -> u64 {
    update.drain_timeout.as_secs().clamp(30, LONGEST_HOOK_SECONDS)
}

pub(super) fn add(t: &mut Template, key: &str, group: &NodeGroup, common: &Common) {
    let cluster = t.cluster;
    t.after.extend([handler::part(), lambda::part()]);
    let hook = json!({
        "LifecycleHookName": names::lifecycle_hook(&cluster.target),
        "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING",
        "DefaultResult": "CONTINUE",
        "HeartbeatTimeout": hook_seconds(&group.update),
        "NotificationMetadata": group.update.drain_timeout.as_secs().to_string(),
    });
    let mut properties = json!({
        "AutoScalingGroupName": common.name,
        "VPCZoneIdentifier": common.subnets,
        "MinSize": group.size.min.to_string(),
        "MaxSize": group.size.max.to_string(),
        // Any update that holds a desired capacity resets the live size to it.
        "DesiredCapacity": t.only_at_creation(common.desired_size.clone()),
        "CapacityRebalance": group.spot.is_some(),
        "TargetGroupARNs": unless_empty(group.target_groups.clone()),
        "LifecycleHookSpecificationList": (cluster.drainer != Drainer::None).then_some([hook]),
        "Tags": asg_tags(t, key, group),
    });
    let template = json!({"LaunchTemplateId": common.template_id, "Version": common.template_version});
    if group.instance_types.is_empty() && group.spot.is_none() {
        properties["LaunchTemplate"] = template;
    } else {
        // Even for one type, so that a further type or Spot is a change in place.
        let types = group.instance_types.iter().map(|kind| json!({"InstanceType": kind.name}));
        properties["MixedInstancesPolicy"] = json!({
            "LaunchTemplate": {
                "LaunchTemplateSpecification": template,
                "Overrides": unless_empty(Vec::<Value>::from_iter(types)),
            },
            "InstancesDistribution": distribution(group.spot.as_ref()),
        });
    }
    t.resource(resource::GROUP, "AutoScaling::AutoScalingGroup", properties);
    if group.update.strategy == Strategy::CloudFormation {
        await_signals(t, group, common);
    }
}

fn asg_tags(t: &Template, key: &str, group: &NodeGroup) -> Vec<Value> {
    // Our own launch template tags the instances, and their volumes too.
    let propagated = match group.launch_template {
        Some(_) => tags::instance_tags(t.cluster, key, group),
        None => Pairs::new(),
    };
    let tag = |(key, value): (String, String)| json!({"Key": key, "Value": value, "PropagateAtLaunch": propagated.get(&key) == Some(&value)});
    tags::asg_tags(t.cluster, key, group).into_iter().map(tag).collect()
}

/// The shares are always written: Auto Scaling keeps the old ones if an update has none.
fn distribution(spot: Option<&Spot>) -> Value {
    let Some(Spot { max_price, on_demand_base, on_demand_percent, allocation }) = spot else {
        return json!({"OnDemandBaseCapacity": 0, "OnDemandPercentageAboveBaseCapacity": 100});
    };
    json!({
        "OnDemandBaseCapacity": on_demand_base,
        "OnDemandPercentageAboveBaseCapacity": on_demand_percent,
        "SpotAllocationStrategy": allocation.as_deref().unwrap_or("price-capacity-optimized"),
        // Only an empty one takes back a price that was set.
        "SpotMaxPrice": max_price.as_deref().unwrap_or_default(),
    })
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
