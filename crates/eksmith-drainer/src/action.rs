//! A termination lifecycle action, and the time that it leaves for draining.

use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use lambda_runtime::Error;
use serde_json::Value;

/// The longest that a hook can wait. Its timeout is the lesser of this and the drain timeout.
/// Auto Scaling API Reference, "PutLifecycleHook".
const LONGEST_HOOK_TIMEOUT: Duration = Duration::from_hours(2);
/// For a hook that gives no drain timeout: Auto Scaling's own default wait.
/// Auto Scaling API Reference, "PutLifecycleHook".
const DEFAULT_TIMEOUT_SECONDS: u32 = 3600;

#[derive(Debug)]
pub struct LifecycleAction {
    pub instance_id: String,
    pub group: String,
    pub hook: String,
    pub token: String,
    /// It counts from the event's time, so every invocation for one event finds the same.
    pub deadline: SystemTime,
}

impl LifecycleAction {
    /// Reads an "EC2 Instance-terminate Lifecycle Action" event.
    /// Auto Scaling User Guide, ec2-auto-scaling-event-reference.html.
    pub fn read(event: &Value) -> Result<Self, Error> {
        let detail = |key: &str| {
            event["detail"][key].as_str().map(String::from).ok_or_else(|| format!("the event has no {key}"))
        };
        if detail("LifecycleTransition")? != "autoscaling:EC2_INSTANCE_TERMINATING" {
            return Err("the event is not about an instance's termination".into());
        }
        let time: Timestamp = event["time"].as_str().ok_or("the event has no time")?.parse()?;
        let seconds = detail("NotificationMetadata").ok().and_then(|text| text.parse().ok());
        Ok(Self {
            instance_id: detail("EC2InstanceId")?,
            group: detail("AutoScalingGroupName")?,
            hook: detail("LifecycleHookName")?,
            token: detail("LifecycleActionToken")?,
            deadline: SystemTime::from(time)
                + Duration::from_secs(seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS).into()),
        })
    }

    /// When an invocation that runs from `now` to `stop` sends its heartbeat, if it does.
    ///
    /// A heartbeat restarts the hook's whole timeout. The last one is timed to run out at the deadline, so
    /// that the instance ends then even if this function fails. A drain timeout that fits the hook needs none.
    /// Auto Scaling User Guide, lifecycle-hooks.html.
    pub fn heartbeat_time(&self, now: SystemTime, stop: SystemTime) -> Option<SystemTime> {
        let last = self.deadline - LONGEST_HOOK_TIMEOUT;
        (now < last).then_some(if last <= stop { last } else { now })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn event(metadata: &str) -> Value {
        json!({"time": "1970-01-02T00:00:00Z", "detail": {
            "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING",
            "EC2InstanceId": "i-1",
            "AutoScalingGroupName": "group",
            "LifecycleHookName": "hook",
            "LifecycleActionToken": "token",
            "NotificationMetadata": metadata,
        }})
    }

    fn after(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(86_400 + seconds)
    }

    #[test]
    fn heartbeats_carry_the_hook_to_the_deadline_and_no_further() {
        for drain_timeout in [30, 900, 7200, 7201, 9000, 86_400] {
            let action = LifecycleAction::read(&event(&drain_timeout.to_string())).unwrap();
            let hook_timeout = Duration::from_secs(drain_timeout).min(LONGEST_HOOK_TIMEOUT);
            let mut expiry = after(0) + hook_timeout;
            for start in (0..drain_timeout).step_by(880) {
                if let Some(time) = action.heartbeat_time(after(start), after(start + 880)) {
                    assert!(time < expiry);
                    expiry = time + hook_timeout;
                }
            }
            assert_eq!(expiry, after(drain_timeout));
        }
    }

    #[test]
    fn a_hook_without_a_drain_timeout_gets_an_hour() {
        assert_eq!(LifecycleAction::read(&event("soon")).unwrap().deadline, after(3600));
    }

    #[test]
    fn a_launch_is_never_drained() {
        let mut launch = event("900");
        launch["detail"]["LifecycleTransition"] = json!("autoscaling:EC2_INSTANCE_LAUNCHING");
        assert!(LifecycleAction::read(&launch).is_err());
    }
}
