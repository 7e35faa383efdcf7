//! When to ask for each pod's eviction, and what the answers mean.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use http::Method;
use serde_json::json;
use tokio::time::Instant;

use super::DrainEvent;
use crate::budgets::Budget;
use crate::client::{CONCURRENCY, Request, backoff};
use crate::pods::Pod;
use crate::watch::Watch;
use crate::{Error, Kube, StayReason};

/// Evictions under one budget collide in the API server, which makes the loser sit out half a second.
/// So the next one starts when the last has been answered, or after this long.
const BUDGET_TURN: Duration = Duration::from_millis(50);
/// A change to the budget is what normally wakes a held pod. This covers a pod that has left its budget.
const RECHECK: Duration = Duration::from_secs(10);

pub(super) struct Evictions<'a> {
    kube: &'a Kube,
    /// By the pod's uid.
    attempts: BTreeMap<String, Attempt>,
    turns: BTreeMap<String, Turn>,
    under_way: FuturesUnordered<BoxFuture<'a, Answer>>,
    /// For each request under way, the pod's uid and its node.
    unanswered: BTreeMap<String, String>,
}

struct Attempt {
    pod: String,
    budgets: Vec<String>,
    why: StayReason,
    refusals: u32,
    /// Absent while a request is under way, and after it has succeeded.
    due: Option<Instant>,
}

#[derive(Default)]
struct Turn {
    taken_until: Option<Instant>,
    /// Our copy of the budget had this version when it last refused, so that copy is not worth trying on.
    spent_version: String,
}

pub(super) struct Answer {
    uid: String,
    forced: bool,
    budget_version: String,
    result: Result<String, Error>,
}

impl<'a> Evictions<'a> {
    pub fn new(kube: &'a Kube) -> Self {
        let (attempts, turns, under_way, unanswered) = Default::default();
        Self { kube, attempts, turns, under_way, unanswered }
    }

    /// Starts every eviction that stands a chance now, and returns when the next one will.
    pub fn start(&mut self, pods: &[&Pod], budgets: &Watch<Budget>, forced: bool) -> Instant {
        let now = Instant::now();
        let mut next = now + RECHECK;
        let covering =
            |pod| budgets.iter().filter(|b| b.covers(pod)).map(|b| b.metadata.qualified_name()).collect();
        for &pod in pods.iter().filter(|pod| !pod.is_terminating()) {
            if self.under_way.len() >= CONCURRENCY {
                break;
            }
            let attempt = self.attempts.entry(pod.metadata.uid.clone()).or_insert_with(|| Attempt {
                pod: pod.metadata.qualified_name(),
                budgets: covering(pod),
                why: StayReason::Stopping,
                refusals: 0,
                due: Some(now),
            });
            let Some(mut due) = attempt.due else { continue };
            let name = attempt.budgets.first().cloned();
            let budget = name.as_ref().and_then(|name| budgets.get(name));
            let budget_version = budget.map(|b| b.metadata.resource_version.clone()).unwrap_or_default();
            let mut turn = name.map(|name| self.turns.entry(name).or_default());
            if let Some(turn) = &turn {
                let has_changed = turn.spent_version != budget_version;
                if matches!(attempt.why, StayReason::Budgets(_))
                    && budget.is_none_or(|budget| has_changed && budget.would_release(pod))
                {
                    due = now;
                }
                due = due.max(turn.taken_until.unwrap_or(due));
            }
            if due > now && !forced {
                next = next.min(due);
                continue;
            }
            if let Some(turn) = &mut turn {
                turn.taken_until = Some(now + BUDGET_TURN);
            }
            attempt.due = None;
            attempt.budgets = covering(pod);
            let uid = pod.metadata.uid.clone();
            self.unanswered.insert(uid.clone(), pod.spec.node_name.clone());
            let reply = self.kube.send(if forced { deletion(pod) } else { eviction(pod) });
            self.under_way
                .push(reply.map(move |result| Answer { uid, forced, budget_version, result }).boxed());
        }
        next
    }

    /// Gives `None` at once when no request is under way.
    pub async fn next_answer(&mut self) -> Option<Answer> {
        self.under_way.next().await
    }

    /// The nodes with a request under way.
    pub fn nodes(&self) -> impl Iterator<Item = &str> {
        self.unanswered.values().map(String::as_str)
    }

    pub fn is_idle(&self) -> bool {
        self.under_way.is_empty()
    }

    /// Takes in an answer, and returns what is news in it.
    pub fn settle(&mut self, answer: Answer) -> Result<Option<DrainEvent>, Error> {
        let attempt = self.attempts.get_mut(&answer.uid).expect("every request has its attempt");
        let (pod, node) = (attempt.pod.clone(), self.unanswered.remove(&answer.uid).unwrap_or_default());
        if let Some(turn) = attempt.budgets.first().and_then(|name| self.turns.get_mut(name)) {
            turn.taken_until = None;
            if answer.result.is_err() {
                turn.spent_version = answer.budget_version;
            }
        }
        let error = match answer.result {
            Ok(_) if answer.forced => return Ok(Some(DrainEvent::Deleted { pod, node })),
            Ok(_) => {
                attempt.why = StayReason::Stopping;
                return Ok(Some(DrainEvent::Evicted { pod, node }));
            }
            Err(error) if error.has_status(404) => return Ok(None),
            Err(error) if answer.forced && error.has_status(409) => return Ok(None),
            Err(error) if answer.forced || !may_pass(&error) => return Err(error),
            Err(error) => error,
        };

        let (why, wait, event) = if blames_budget(&error) && !attempt.budgets.is_empty() {
            let budget = attempt.budgets.join(" and ");
            let wait = if attempt.budgets.len() == 1 { RECHECK } else { backoff(attempt.refusals) };
            (StayReason::Budgets(attempt.budgets.clone()), wait, DrainEvent::Blocked { pod, budget })
        } else {
            let reason = match error {
                Error::Refused { message, .. } => message,
                other => other.to_string(),
            };
            (
                StayReason::Refused(reason.clone()),
                backoff(attempt.refusals),
                DrainEvent::Delayed { pod, reason },
            )
        };
        attempt.refusals += 1;
        attempt.due = Some(Instant::now() + wait);
        Ok((std::mem::replace(&mut attempt.why, why) != attempt.why).then_some(event))
    }

    pub fn why_it_stays(&self, pod: &Pod) -> StayReason {
        let attempt = self.attempts.get(&pod.metadata.uid).filter(|_| !pod.is_terminating());
        attempt.map_or(StayReason::Stopping, |attempt| attempt.why.clone())
    }
}

/// The uid spares a StatefulSet's new pod, which has the name of the old one.
fn delete_options(pod: &Pod) -> serde_json::Value {
    json!({"preconditions": {"uid": pod.metadata.uid}})
}

pub(super) fn eviction(pod: &Pod) -> Request {
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": pod.metadata.name},
        "deleteOptions": delete_options(pod),
    });
    Request::new(Method::POST, format!("{}/eviction", pod.path())).body(&eviction).once()
}

pub(super) fn deletion(pod: &Pod) -> Request {
    Request::new(Method::DELETE, pod.path()).body(&delete_options(pod))
}

/// Budgets answer 429, or 500 when they overlap. Only the text tells that from throttling or a fault.
/// Kubernetes, pkg/registry/core/pod/storage/eviction.go.
fn blames_budget(error: &Error) -> bool {
    matches!(error, Error::Refused { message, .. }
        if message.contains("disruption budget") || message.contains("PodDisruptionBudget"))
}

/// Admission webhooks put an eviction off with any status, and a namespace that is being deleted
/// forbids evictions while it removes its pods by itself.
fn may_pass(error: &Error) -> bool {
    match error {
        Error::Refused { status: 403, message, .. } => !message.contains("cannot create resource"),
        Error::Refused { .. } | Error::Unreachable { .. } => true,
        _ => false,
    }
}
