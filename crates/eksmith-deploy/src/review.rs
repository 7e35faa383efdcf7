//! The whole of a run: read, plan and check; then do what was reviewed.

use eksmith_core::cfn::names::identity;
use eksmith_core::check;
use eksmith_core::facts::{Facts, Live, StackState, Survey};
use eksmith_core::finding::Finding;
use eksmith_core::finding::account::{NO_LONGER_FOUND, NOT_FOUND, VERSION_NOT_OFFERED};
use eksmith_core::finding::change::{NO_ADDON_VERSION, NO_EKS_IMAGE};
use eksmith_core::model::Cluster;
use eksmith_core::plan::{self, Desired, Plan};
use futures::try_join;

use crate::observe::{self, Surveyor};
use crate::{Aws, Error, Event, Options, Result, execute};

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
    let mut facts = match observe::stacks_in_account(aws, written).await? {
        Ok(live) => Facts { live, survey: Survey::default() },
        Err(refusal) => return Ok(Review::new(&Live::default(), None, vec![refusal])),
    };
    let surveyor = Surveyor::new(aws, &written.target);
    // The groups take longest to read, and what a plan asks for is known without them.
    let groups = observe::groups(aws, &written.target, observe::groups_in(&facts.live));
    let completed = async {
        let (desired, findings) = surveyor.settle(&mut facts, |facts| Desired::of(written, facts)).await?;
        if !findings.iter().any(Finding::is_error) {
            surveyor.settle(&mut facts, |facts| desired.ask_ahead(facts, options)).await?;
        }
        Ok((desired, findings))
    };
    let (groups, (desired, mut findings)) = try_join!(groups, completed)?;
    if findings.iter().any(Finding::is_error) {
        return Ok(Review::new(&facts.live, None, findings));
    }
    facts.live.groups = groups;
    let (plan, of_plan) = surveyor.settle(&mut facts, |facts| desired.plan(facts, options)).await?;
    findings.extend(of_plan);
    checked(&surveyor, desired.cluster(), facts, plan, findings, force).await
}

/// What the caller allows a destroy. Both matter only for an attached spec, whose groups are drained.
#[derive(Clone, Copy, Debug, Default)]
pub struct DestroyOptions {
    /// Go ahead though running pods would have no place, or would lose what they depend on.
    pub allow_disruption: bool,
    /// Drains are [forced](Options::force).
    pub force: bool,
}

/// What a destroy would do. It only reads, and needs nothing that the spec names to exist any more.
pub async fn review_destroy(aws: &Aws, written: &Cluster) -> Result<Review> {
    review_destroy_with(aws, written, DestroyOptions::default()).await
}

/// [`review_destroy`], for a destroy that is allowed more.
pub async fn review_destroy_with(aws: &Aws, written: &Cluster, options: DestroyOptions) -> Result<Review> {
    let mut facts = match observe::live_in_account(aws, written).await? {
        Ok(live) => Facts { live, survey: Survey::default() },
        Err(refusal) => return Ok(Review::new(&Live::default(), None, vec![refusal])),
    };
    let surveyor = Surveyor::new(aws, &written.target);
    let (plan, findings) = surveyor.settle(&mut facts, |facts| plan::destroy(written, facts)).await?;
    let plan = Plan { allow_disruption: options.allow_disruption, ..plan };
    checked(&surveyor, written, facts, plan, findings, options.force).await
}

/// Holds a plan against the account, and notes in it what each drain would meet.
async fn checked(
    surveyor: &Surveyor<'_>,
    cluster: &Cluster,
    mut facts: Facts,
    mut plan: Plan,
    mut findings: Vec<Finding>,
    force: bool,
) -> Result<Review> {
    let mut checked =
        surveyor.settle(&mut facts, |facts| check::account(cluster, facts, &plan, force)).await?;
    for change in &mut plan.changes {
        change.blocking_budgets = checked.blocking_budgets.remove(&change.part).unwrap_or_default();
        change.workloads = checked.impacts.remove(&change.part).unwrap_or_default();
    }
    let is_needed =
        |gone: &Finding| checked.findings.iter().any(|it| it.code == NOT_FOUND && it.message == gone.message);
    findings.retain(|finding| finding.code != NO_LONGER_FOUND || !is_needed(finding));
    findings.extend(checked.findings);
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
