//! The control plane's log group.

use serde_json::Value;

use crate::cfn::{Kind, Shared, Stack, Template, names, properties};
use crate::finding::KeyPath;
use crate::model::{Cluster, ControlPlane};
use crate::parts::{Inspected, Lifecycle, Mend, Situation};
use crate::steps::Action;

pub const LIFECYCLE: Lifecycle = Lifecycle {
    source: |_| KeyPath::of("controlPlane.logs"),
    stays_until_destroy: true,
    drift: retention,
    ..Lifecycle::ORDINARY
};

/// Made before the cluster, since the group that EKS would make keeps logs for ever. CloudWatch Logs API
/// Reference, "CreateLogGroup".
pub fn stack(cluster: &Cluster, spec: &Value, plane: &ControlPlane) -> Option<Stack> {
    if plane.logs.is_empty() {
        return None;
    }
    let mut t = Template::new(cluster, spec, Kind::Logs);
    t.settings.record("controlPlane.logRetentionDays");
    t.shared = Some(Shared::LogGroup);
    let properties = properties! {
        "LogGroupName": names::log_group(&cluster.target) => Replace,
        "RetentionInDays": plane.log_retention_days => InPlace,
    };
    t.tagged("LogGroup", "Logs::LogGroup", properties);
    Some(t.finish())
}

/// Covers a log group that an earlier cluster of this name left, and one that was changed by hand.
fn retention(situation: Situation, inspected: &Inspected) -> Vec<Mend> {
    let Situation { cluster, facts, .. } = situation;
    let Some(plane) = cluster.control_plane.as_ref().filter(|_| !inspected.is_written) else {
        return Vec::new();
    };
    let days = plane.log_retention_days;
    let live = facts.survey.log_groups.need(names::log_group(&cluster.target)).copied().flatten();
    let mend = live.filter(|live| live.retention_days != Some(days)).map(|_| Mend {
        drift: vec![format!("the log group does not keep logs for {days} days")],
        title: "set the log retention".to_owned(),
        action: Action::SetLogRetention { days },
    });
    Vec::from_iter(mend)
}
