//! Ending instances by id, as the Cluster Autoscaler does in groups of both types.

use std::collections::BTreeSet;
use std::time::Duration;

use eksmith_core::cfn::names;
use eksmith_kube::wording::brief;
use tokio::time::Instant;

use super::Task;
use crate::aws::ScalingGroup;
use crate::{Error, Result};

/// How long Auto Scaling may take to start ending an instance.
const TERMINATION: Duration = Duration::from_mins(5);

impl Task<'_> {
    /// Ends instances, each with a decrement of the desired size. Returns how many had not gone by themselves.
    pub(super) async fn end_instances(self, live: &ScalingGroup, ids: &[String]) -> Result<u32> {
        let began = Instant::now();
        let (mut asked, mut accepted) = (BTreeSet::new(), BTreeSet::new());
        loop {
            let now = self.reread(live).await?;
            let mut listed = now.instance_ids();
            listed.retain(|id| ids.contains(id));
            if listed.is_empty() {
                // They are drained already. If this fails, the drainer or the hook's timeout lets them go.
                let hook = names::lifecycle_hook(self.target);
                for id in now.held_by_hook.iter().filter(|id| ids.contains(id)) {
                    let _ = self.aws.complete_lifecycle_action(&now.name, &hook, id).await;
                }
                return Ok(asked.len() as u32);
            } else if began.elapsed() > TERMINATION {
                let (ids, waited) = (listed.join(", "), brief(TERMINATION));
                return Err(Error::Failed(format!("Auto Scaling did not end {ids} in {waited}")));
            }
            listed.retain(|id| !accepted.contains(id));
            for id in listed {
                asked.insert(id.clone());
                match self.aws.end_instance(&id).await {
                    Ok(()) => _ = accepted.insert(id),
                    Err(error) if is_inconclusive(&error) => {}
                    Err(error) => return Err(error),
                }
            }
            self.run.pace.pause(began).await;
        }
    }
}

/// Whether only the next listing can tell if the instance still has to be ended.
fn is_inconclusive(error: &Error) -> bool {
    error.is_transient()
        || error.is_not_found()
        || error.says("already being terminated")
        || error.code() == Some("ScalingActivityInProgress")
}
