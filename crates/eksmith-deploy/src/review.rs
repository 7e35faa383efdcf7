//! The whole of a run: read, plan and check; then do what was reviewed.

use eksmith_core::check;
use eksmith_core::facts::{Facts, Live, StackState};
use eksmith_core::finding::Finding;
use eksmith_core::finding::account::VERSION_NOT_OFFERED;
use eksmith_core::finding::change::{NO_ADDON_VERSION, NO_EKS_IMAGE};
use eksmith_core::model::Cluster;
use eksmith_core::plan::{self, Plan};
use eksmith_core::synth::identity;

use crate::{Aws, Error, Event, Options, Result, execute, observe, preflight};

/// A plan, and all that was found on the way to it.
#[derive(Clone, Debug)]
pub struct Review {
    /// Absent if any finding is an error.
    pub plan: Option<Plan>,
    /// Errors, warnings, and the checks that had to be skipped.
    pub findings: Vec<Finding>,
    /// Stacks that CloudFormation is still working on. Wait for them with
    /// [`await_settled`](crate::await_settled) and review again before carrying out the plan.
    pub busy_stacks: Vec<String>,
}

impl Review {
    fn new(live: &Live, plan: Option<Plan>, findings: Vec<Finding>) -> Self {
        let busy = live.stacks.iter().filter(|(_, stack)| stack.state() == StackState::Busy);
        Self {
            plan: plan.filter(|_| !findings.iter().any(Finding::is_error)),
            findings,
            busy_stacks: busy.map(|(name, _)| name.clone()).collect(),
        }
    }
}

/// What an apply would do. It only reads. With `force`, EKS's insights do not stop an upgrade.
pub async fn review_apply(
    aws: &Aws,
    written: &Cluster,
    options: &plan::Options,
    force: bool,
) -> Result<Review> {
    let mut cluster = written.clone();
    let (facts, mut findings) = observe::facts(aws, &mut cluster).await?;
    if !findings.iter().any(Finding::is_error) {
        // What AWS has filled in may break a rule that could not be judged offline.
        findings.extend(check::offline(&cluster).into_iter().filter(Finding::is_error));
    }
    if findings.iter().any(Finding::is_error) {
        return Ok(Review::new(&facts.live, None, findings));
    }
    let planned = plan::apply(&cluster, &facts, options);
    checked(aws, &cluster, &facts, planned, findings, force).await
}

/// What a destroy would do. It only reads, and needs nothing that the spec names to exist any more.
pub async fn review_destroy(aws: &Aws, written: &Cluster) -> Result<Review> {
    let mut cluster = written.clone();
    match observe::owned(aws, &mut cluster).await? {
        Ok(facts) => checked(aws, &cluster, &facts, plan::destroy(&cluster, &facts), Vec::new(), false).await,
        Err(refusal) => Ok(Review::new(&Live::default(), None, vec![refusal])),
    }
}

async fn checked(
    aws: &Aws,
    cluster: &Cluster,
    facts: &Facts,
    (mut plan, of_plan): (Plan, Vec<Finding>),
    mut findings: Vec<Finding>,
    force: bool,
) -> Result<Review> {
    findings.extend(of_plan);
    findings.extend(preflight(aws, cluster, facts, &mut plan, force).await?);
    // A version that EKS lacks has no images or add-ons either, and their remedies would mislead.
    if findings.iter().any(|finding| finding.code == VERSION_NOT_OFFERED) {
        findings.retain(|finding| ![NO_ADDON_VERSION, NO_EKS_IMAGE].contains(&finding.code));
    }
    Ok(Review::new(&facts.live, Some(plan), findings))
}

/// Carries out a plan. Fails with [`Error::Stale`], having changed nothing, if the cluster has moved on since
/// the plan was made. The caller should hold the cluster's [`Lease`](crate::Lease).
pub async fn carry_out(
    aws: &Aws,
    plan: &Plan,
    options: Options,
    on_event: &(dyn Fn(Event) + Sync),
) -> Result<()> {
    let live = observe::live(aws, &plan.target).await?;
    let caller = &live.caller;
    let reason = if caller.account != plan.account {
        format!("it is for account {}, and these credentials are for {}", plan.account, caller.account)
    } else if plan::basis(&live) != plan.basis {
        "the cluster has changed since it was made".to_owned()
    } else if let Some(creator) =
        plan.creator().filter(|creator| identity(creator) != identity(&caller.principal))
    {
        format!(
            "it makes {creator} an admin as the cluster's creator, but the creator would be {}",
            caller.principal
        )
    } else {
        return execute(aws, plan, options, on_event).await;
    };
    Err(Error::Stale { reason })
}
