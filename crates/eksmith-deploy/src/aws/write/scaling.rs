//! Changing an Auto Scaling group, and reading why its launches fail.

use std::time::SystemTime;

use aws_config::retry::RetryConfig;
use aws_sdk_autoscaling::types::{ScalingActivityStatusCode, Tag, builders::TagBuilder};
use aws_smithy_types::DateTime;
use eksmith_core::model::Pairs;

use crate::aws::{IamAction, ScalingGroup};
use crate::error::OrAbsent;
use crate::{Aws, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub min: u32,
    pub desired: u32,
    pub max: u32,
}

impl ScalingGroup {
    pub fn bounds(&self) -> Bounds {
        Bounds { min: self.min, desired: self.desired, max: self.max }
    }
}

impl Aws {
    /// Sends only what differs from `live`, so as not to undo what an autoscaler has just done.
    pub(crate) async fn set_scaling_bounds(&self, live: &ScalingGroup, bounds: Bounds) -> Result<()> {
        if live.bounds() == bounds {
            return Ok(());
        }
        let changed = |old: u32, new: u32| (old != new).then_some(new as i32);
        let request = self
            .autoscaling()
            .update_auto_scaling_group()
            .auto_scaling_group_name(&live.name)
            .set_min_size(changed(live.min, bounds.min))
            .set_desired_capacity(changed(live.desired, bounds.desired))
            .set_max_size(changed(live.max, bounds.max));
        self.call(IamAction::AutoScalingUpdateAutoScalingGroup, request.send()).await.map(drop)
    }

    /// Sets those of `tags` that the group lacks, without passing them on to instances.
    pub(crate) async fn tag_scaling_group(&self, live: &ScalingGroup, tags: &Pairs) -> Result<()> {
        let new = tags.iter().filter(|(key, value)| live.tags.get(*key) != Some(value));
        let new: Vec<_> =
            new.map(|(key, value)| tag(live, key).value(value).propagate_at_launch(false).build()).collect();
        if new.is_empty() {
            return Ok(());
        }
        let request = self.autoscaling().create_or_update_tags().set_tags(Some(new));
        self.call(IamAction::AutoScalingCreateOrUpdateTags, request.send()).await.map(drop)
    }

    /// Removes those of `keys` that the group has.
    pub(crate) async fn untag_scaling_group(&self, live: &ScalingGroup, keys: &[&str]) -> Result<()> {
        let present = keys.iter().filter(|key| live.tags.contains_key(**key));
        let present: Vec<_> = present.map(|key| tag(live, key).build()).collect();
        if present.is_empty() {
            return Ok(());
        }
        let request = self.autoscaling().delete_tags().set_tags(Some(present));
        self.call(IamAction::AutoScalingDeleteTags, request.send()).await.map(drop)
    }

    pub(crate) async fn suspend_processes(&self, group: &str, processes: Vec<String>) -> Result<()> {
        // An empty list would mean all of them. Auto Scaling API Reference, "SuspendProcesses".
        if processes.is_empty() {
            return Ok(());
        }
        let request = self.autoscaling().suspend_processes().auto_scaling_group_name(group);
        let request = request.set_scaling_processes(Some(processes));
        self.call(IamAction::AutoScalingSuspendProcesses, request.send()).await.map(drop)
    }

    pub(crate) async fn resume_processes(&self, group: &str, processes: Vec<String>) -> Result<()> {
        if processes.is_empty() {
            return Ok(());
        }
        let request = self.autoscaling().resume_processes().auto_scaling_group_name(group);
        let request = request.set_scaling_processes(Some(processes));
        self.call(IamAction::AutoScalingResumeProcesses, request.send()).await.map(drop)
    }

    /// Ends an instance and lowers its group's desired size by one.
    ///
    /// It is sent only once: it takes no token, and a repeat could lower the size a second time.
    pub(crate) async fn end_instance(&self, id: &str) -> Result<()> {
        let request = self
            .autoscaling()
            .terminate_instance_in_auto_scaling_group()
            .instance_id(id)
            .should_decrement_desired_capacity(true)
            .customize()
            .config_override(aws_sdk_autoscaling::Config::builder().retry_config(RetryConfig::disabled()));
        self.call(IamAction::AutoScalingTerminateInstanceInAutoScalingGroup, request.send()).await.map(drop)
    }

    pub(crate) async fn complete_lifecycle_action(&self, group: &str, hook: &str, id: &str) -> Result<()> {
        let request = self.autoscaling().complete_lifecycle_action().auto_scaling_group_name(group);
        let request = request.lifecycle_hook_name(hook).instance_id(id).lifecycle_action_result("CONTINUE");
        self.call(IamAction::AutoScalingCompleteLifecycleAction, request.send()).await.map(drop)
    }

    /// Makes a hook that holds each ending instance for up to `seconds`, and then lets it go.
    pub(crate) async fn put_termination_hook(
        &self,
        group: &str,
        hook: &str,
        seconds: u64,
        metadata: &str,
    ) -> Result<()> {
        let request = self
            .autoscaling()
            .put_lifecycle_hook()
            .auto_scaling_group_name(group)
            .lifecycle_hook_name(hook)
            .lifecycle_transition("autoscaling:EC2_INSTANCE_TERMINATING")
            .default_result("CONTINUE")
            .heartbeat_timeout(seconds.try_into().unwrap_or(i32::MAX))
            .notification_metadata(metadata);
        self.call(IamAction::AutoScalingPutLifecycleHook, request.send()).await.map(drop)
    }

    pub(crate) async fn delete_lifecycle_hook(&self, group: &str, hook: &str) -> Result<()> {
        let request = self.autoscaling().delete_lifecycle_hook().auto_scaling_group_name(group);
        let request = request.lifecycle_hook_name(hook);
        match self.call(IamAction::AutoScalingDeleteLifecycleHook, request.send()).await {
            Err(error) if error.says("no lifecycle hook") => Ok(()),
            other => other.or_absent().map(drop),
        }
    }

    /// Why the group's newest failed activity failed, if it began after `since`. The group may be gone.
    pub(crate) async fn scaling_failure(&self, group: &str, since: SystemTime) -> Result<Option<String>> {
        use ScalingActivityStatusCode::{Cancelled, Failed};
        let request = self.autoscaling().describe_scaling_activities().auto_scaling_group_name(group);
        let request = request.include_deleted_groups(true).max_records(20);
        let reply =
            self.call(IamAction::AutoScalingDescribeScalingActivities, request.send()).await.or_absent()?;
        let mut activities = reply.and_then(|reply| reply.activities).into_iter().flatten();
        let failed = activities.find(|activity| {
            matches!(activity.status_code, Some(Failed | Cancelled))
                && activity.start_time.is_some_and(|start| start >= DateTime::from(since))
        });
        Ok(failed.and_then(|activity| activity.status_message))
    }
}

fn tag(group: &ScalingGroup, key: &str) -> TagBuilder {
    Tag::builder().resource_type("auto-scaling-group").resource_id(&group.name).key(key)
}
