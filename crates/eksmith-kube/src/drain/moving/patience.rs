//! How long a successor that is in trouble is waited for.

use std::time::Duration;

use super::Mover;
use super::ledger::Workload;
use crate::client::Request;
use crate::nodes::{NODES, NodeObject};
use crate::resource::Object;
use crate::{Autoscaler, Error, Trouble};

/// Lets the scheduler see that the evicted pods have stopped, before the caller adds a node.
const BEFORE_ADDING_NODES: Duration = Duration::from_secs(3);
/// Lets the agents of a node that has just turned Ready add their labels.
const WHEN_NOTHING_CAN_CHANGE: Duration = Duration::from_secs(20);
/// Enough for a node to be launched and to join.
const FOR_ROOM_TO_COME: Duration = Duration::from_mins(5);
/// A container may fail once or twice while what it depends on is starting.
const FOR_A_FAILING_CONTAINER: Duration = Duration::from_mins(1);
const RESTARTS_ALLOWED: u32 = 2;

/// What could still make room for a Pending pod.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Prospects {
    pub node_is_starting: bool,
    pub has_autoscaler: bool,
}

/// Absent if only the timeout ends the wait. That covers Fargate, whose pods have a scheduler of their own.
pub(super) fn patience(trouble: &Trouble, prospects: Prospects, can_add_nodes: bool) -> Option<Duration> {
    Some(match trouble {
        Trouble::Starting | Trouble::Missing => return None,
        Trouble::Failing { restarts, .. } if *restarts > RESTARTS_ALLOWED => Duration::ZERO,
        Trouble::Failing { .. } => FOR_A_FAILING_CONTAINER,
        Trouble::Unschedulable(reason) if prospects.node_is_starting || lacks_a_device(reason) => {
            FOR_ROOM_TO_COME
        }
        Trouble::Unschedulable(_) if can_add_nodes => BEFORE_ADDING_NODES,
        Trouble::Unschedulable(_) if prospects.has_autoscaler => FOR_ROOM_TO_COME,
        Trouble::Unschedulable(_) => WHEN_NOTHING_CAN_CHANGE,
    })
}

/// A node offers a resource such as `nvidia.com/gpu` only once a plugin has started on it.
fn lacks_a_device(reason: &str) -> bool {
    let mut lacking = reason.split("Insufficient ").skip(1).filter_map(|rest| rest.split(' ').next());
    lacking.any(|resource| resource.contains('/'))
}

impl Mover {
    pub(super) async fn prospects(&self) -> Result<Prospects, Error> {
        // Auto Mode runs Karpenter out of sight, and has the same node pools.
        let pools = Request::get("/apis/karpenter.sh/v1/nodepools").metadata_only();
        let (nodes, autoscalers, pools) = tokio::join!(
            self.kube.list::<NodeObject>(Request::get(NODES)),
            self.kube.autoscalers(),
            self.kube.list::<Object>(pools)
        );
        let stays = |autoscaler: &Autoscaler| {
            !self
                .moves
                .ledger()
                .removed
                .contains(&Workload::deployment(&autoscaler.namespace, &autoscaler.name))
        };
        Ok(Prospects {
            node_is_starting: nodes?.items.iter().any(NodeObject::is_starting),
            has_autoscaler: autoscalers.is_ok_and(|found| found.iter().any(stays))
                || pools.is_ok_and(|pools| !pools.items.is_empty()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pending_pod_gets_long_only_where_something_can_change() {
        let lacking =
            |what| Trouble::Unschedulable(format!("0/2 nodes are available: 2 Insufficient {what}. x/y"));
        let nothing = Prospects::default();
        let autoscaler = Prospects { has_autoscaler: true, ..nothing };
        let starting = Prospects { node_is_starting: true, ..nothing };
        for (trouble, prospects, can_add_nodes, expected) in [
            (lacking("cpu"), nothing, false, Some(WHEN_NOTHING_CAN_CHANGE)),
            (lacking("cpu"), autoscaler, false, Some(FOR_ROOM_TO_COME)),
            (lacking("cpu"), autoscaler, true, Some(BEFORE_ADDING_NODES)),
            (lacking("cpu"), starting, true, Some(FOR_ROOM_TO_COME)),
            (lacking("nvidia.com/gpu"), nothing, false, Some(FOR_ROOM_TO_COME)),
            (Trouble::Failing { reason: String::new(), restarts: 3 }, autoscaler, true, Some(Duration::ZERO)),
            (Trouble::Starting, nothing, false, None),
        ] {
            assert_eq!(patience(&trouble, prospects, can_add_nodes), expected, "{trouble:?} {prospects:?}");
        }
    }
}
