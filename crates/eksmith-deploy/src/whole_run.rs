//! A whole apply or destroy in one call: wait, review, ask, take the lease, carry out, and release.

use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use eksmith_core::finding::Finding;
use eksmith_core::model::{Cluster, Target};
use eksmith_core::plan::{self, Plan};
use tokio::time::timeout;

use crate::lease::LeaseState;
use crate::{
    Aws, DestroyOptions, Error, Event, Holder, Lease, Options, Result, Review, await_settled, carry_out,
    review_apply, review_destroy_with,
};

/// How long a run that is asked to stop may take to put things back.
const WIND_UP: Duration = Duration::from_secs(15);

/// The caller's part in a run. Each method has a default, and [`Unattended`] takes them all.
///
/// The lease is renewed on the task that calls these, so none may block its thread.
pub trait Supervisor: Send + Sync {
    /// Told before the run waits for stacks that an earlier one left CloudFormation working on.
    fn waiting_for(&self, _stacks: &[String]) {}

    /// Decides whether to go ahead, before anything is written. It is not asked if there is nothing to do.
    fn approve(&mut self, _plan: &Plan, _findings: &[Finding]) -> impl Future<Output = bool> + Send {
        async { true }
    }

    /// Told of each step's course.
    fn on_event(&self, _plan: &Plan, _event: Event) {}

    /// Whom other runs are told that they must wait for.
    fn holder(&self) -> Holder {
        Holder::default()
    }

    /// Completes when the run is to stop, as on Ctrl-C. It is first called just before the lease is taken.
    ///
    /// The run then [interrupts](Aws::interrupt) its connection, takes up to 15 seconds to put things back,
    /// releases the lease, and fails with [`Error::Interrupted`]. Meanwhile this is called a second time, and
    /// completing again cuts those seconds short.
    fn stop_requested(&self) -> impl Future<Output = ()> + Send {
        pending()
    }
}

/// Approves every plan, and shows nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unattended;

impl Supervisor for Unattended {}

/// What the caller asks of an apply, beside the spec.
#[derive(Clone, Debug, Default)]
pub struct ApplyOptions {
    /// What shapes the plan.
    pub plan: plan::Options,
    /// EKS's insights do not stop an upgrade, and drains are [forced](Options::force).
    pub force: bool,
}

/// How a run ended that did not fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The plan has no steps.
    NothingToDo,
    /// The supervisor did not approve, and nothing was changed.
    Declined,
    /// Every step of the plan succeeded.
    Done,
}

/// What a run found, planned and did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunReport {
    /// Whether the plan was carried out.
    pub outcome: Outcome,
    /// The plan that the review made.
    pub plan: Plan,
    /// The review's warnings, and the checks that it had to skip.
    pub findings: Vec<Finding>,
}

/// Makes the cluster what the spec says, as `eksmith apply` does. After a failure, call it again to carry on.
///
/// It fails with [`Error::SpecRefused`] or [`Error::LeaseHeld`] having written nothing, and with
/// [`Error::Steps`] once all that could be done is done.
pub async fn apply(
    aws: &Aws,
    cluster: &Cluster,
    options: &ApplyOptions,
    supervisor: &mut impl Supervisor,
) -> Result<RunReport> {
    let review = || Box::pin(review_apply(aws, cluster, &options.plan, options.force));
    review_and_run(aws, &cluster.target, review, Options { force: options.force }, supervisor).await
}

/// Removes all that the spec owns, as `eksmith destroy` does. It fails in the same ways as [`apply`].
pub async fn destroy(
    aws: &Aws,
    cluster: &Cluster,
    options: DestroyOptions,
    supervisor: &mut impl Supervisor,
) -> Result<RunReport> {
    let review = || Box::pin(review_destroy_with(aws, cluster, options));
    review_and_run(aws, &cluster.target, review, Options { force: options.force }, supervisor).await
}

/// Asks the supervisor about a plan that was made earlier, and carries it out under the lease.
///
/// It fails with [`Error::Stale`] if the cluster has moved on since, even for a plan with no steps.
pub async fn apply_plan(
    aws: &Aws,
    plan: &Plan,
    options: Options,
    supervisor: &mut impl Supervisor,
) -> Result<Outcome> {
    run_if_approved(aws, plan, &[], options, supervisor).await
}

async fn review_and_run<Reviewing: Future<Output = Result<Review>>>(
    aws: &Aws,
    target: &Target,
    review: impl Fn() -> Reviewing,
    options: Options,
    supervisor: &mut impl Supervisor,
) -> Result<RunReport> {
    let (Review { plan, findings, .. }, lease) = loop {
        let (review, lease) = tokio::join!(review(), Lease::state(aws, target));
        let (review, lease) = (review?, lease?);
        if let LeaseState::Held(holder) = lease {
            return Err(Error::LeaseHeld { holder: holder.to_string() });
        }
        if review.busy_stacks.is_empty() {
            break (review, lease);
        }
        supervisor.waiting_for(&review.busy_stacks);
        await_settled(aws, &review.busy_stacks).await?;
    };
    let Some(plan) = plan else { return Err(Error::SpecRefused { findings }) };
    let outcome = if plan.steps.is_empty() {
        // A run that was killed after its last step has left only its lease, which no further run would touch.
        if let LeaseState::Expired = lease {
            under_lease(aws, target, supervisor, async { Ok(()) }).await?;
        }
        Outcome::NothingToDo
    } else {
        run_if_approved(aws, &plan, &findings, options, supervisor).await?
    };
    Ok(RunReport { outcome, plan, findings })
}

/// The lease is taken only after the answer, so a question that nobody answers keeps no one else out.
/// [`carry_out`] notices if another run got in between.
async fn run_if_approved(
    aws: &Aws,
    plan: &Plan,
    findings: &[Finding],
    options: Options,
    supervisor: &mut impl Supervisor,
) -> Result<Outcome> {
    if !supervisor.approve(plan, findings).await {
        return Ok(Outcome::Declined);
    }
    let supervisor = &*supervisor;
    let on_event = |event| supervisor.on_event(plan, event);
    under_lease(aws, &plan.target, supervisor, Box::pin(carry_out(aws, plan, options, &on_event))).await?;
    Ok(Outcome::Done)
}

/// Runs `work` under the cluster's lease, which is released however it ends.
async fn under_lease(
    aws: &Aws,
    target: &Target,
    supervisor: &impl Supervisor,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    let mut stop = pin!(supervisor.stop_requested());
    let lease = tokio::select! {
        biased;
        () = &mut stop => return Err(Error::Interrupted),
        lease = Lease::acquire(aws, target, supervisor.holder()) => lease?,
    };
    let stopped = async {
        stop.await;
        tokio::select! {
            _ = timeout(WIND_UP, aws.interrupt()) => {}
            () = supervisor.stop_requested() => {}
        }
    };
    let work = async {
        tokio::select! {
            outcome = work => outcome,
            () = stopped => Err(Error::Interrupted),
        }
    };
    lease.hold(work).await?
}
