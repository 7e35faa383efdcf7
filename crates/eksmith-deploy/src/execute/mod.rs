//! Carries out a plan. Every step reads where it stands from AWS, so a run can be cut off and repeated.

mod bindings;
mod control_plane;
mod drain;
mod graph;
mod groups;
mod launches;
mod objects;
mod ownership;
mod pace;
mod pausing;
mod ready;
mod resize;
mod retire;
mod roll;
mod run;
mod stack_watch;
mod stacks;
mod sweep;
mod sweep_network;

use eksmith_core::plan::{Action, Plan};
use futures::FutureExt;

pub use drain::{drain_groups, uncordon_groups};
use run::{Run, Task};
pub use stack_watch::await_settled;

use crate::{Aws, Error, Event, Result, StepFailure};

/// What the user allows beyond the plan.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Drains refuse no pod, and delete those that a budget still holds when their time is up.
    pub force: bool,
}

/// Runs each step as soon as those before it are done.
///
/// After a failure, whatever does not depend on it still runs, and [`Error::Steps`] lists all that failed.
/// Every group that the run was taking nodes out of then goes back into service.
/// [`Aws::interrupt`] stops it early. The caller should hold the cluster's [`Lease`](crate::Lease).
pub async fn execute(
    aws: &Aws,
    plan: &Plan,
    options: Options,
    on_event: &(dyn Fn(Event) + Sync),
) -> Result<()> {
    let run = Run::new(aws, plan, options, on_event);
    run.note_unplaced_pods().await;
    let after: Vec<&[usize]> = plan.steps.iter().map(|step| step.after.as_slice()).collect();
    let steps = graph::run(&after, |index| Box::pin(run.task(index).perform()), on_event);
    let failed = run.stacks.serve(aws, steps).await?;
    if !failed.is_empty() {
        run.release_all().await;
    }
    if failed.iter().any(|(_, error)| *error == Error::Interrupted) {
        return Err(Error::Interrupted);
    }
    let titled = |(step, error)| StepFailure { step, title: run.task(step).step.title.clone(), error };
    if failed.is_empty() { Ok(()) } else { Err(Error::Steps(failed.into_iter().map(titled).collect())) }
}

impl Task<'_> {
    async fn perform(self) -> Result<()> {
        match &self.step.action {
            // These notice an interruption themselves, so that no write of theirs is under way when it is taken back.
            Action::Roll { .. }
            | Action::HandOver { .. }
            | Action::Resize { .. }
            | Action::Freeze { .. }
            | Action::Drain { .. }
                if !self.run.is_interrupted() =>
            {
                self.act().await
            }
            _ => self.run.unless_interrupted(self.act()).await,
        }
    }

    async fn act(self) -> Result<()> {
        // Boxed one by one, so that a step takes only the memory that its own kind needs.
        let work = match &self.step.action {
            Action::CreateStack(deployment) => self.create_stack(deployment).boxed(),
            Action::UpdateStack { deployment, may_lose } => self.update_stack(deployment, may_lose).boxed(),
            Action::DeleteStack { stack } => self.delete_stack(stack).boxed(),
            Action::ContinueRollback { stack } => self.continue_rollback(stack).boxed(),
            Action::AwaitReady { group, update, required } => {
                self.await_ready(group, update, *required).boxed()
            }
            Action::Resize { group, size, update } => self.resize(group, *size, update).boxed(),
            Action::MendManagedGroup { group, labels, taints, tags } => {
                self.mend_managed_group(group, labels, taints, tags).boxed()
            }
            Action::TagAutoScalingGroup { group, set, remove } => self.retag(group, set, remove).boxed(),
            Action::Roll { group, size, update } => self.roll(group, *size, update).boxed(),
            Action::Freeze { group, cordon } => self.freeze(group, *cordon).boxed(),
            Action::Thaw { group } => self.thaw(group).boxed(),
            Action::Drain { group, update } => {
                self.empty_groups(std::slice::from_ref(group), update, None).boxed()
            }
            Action::ReleaseHook { group } => self.release_hook(group).boxed(),
            Action::RestoreHook { group, timeout_seconds, metadata } => {
                self.restore_hook(group, *timeout_seconds, metadata).boxed()
            }
            Action::ProtectStack { stack } => self.aws.set_stack_protection(stack, true).boxed(),
            Action::HandOver { from, to, size, nodes, update } => {
                self.hand_over(from, to, (*size, *nodes), update).boxed()
            }
            Action::MendLogging { logs } => self.mend_logging(logs).boxed(),
            Action::MendEndpoint { access } => self.mend_endpoint(access).boxed(),
            Action::SetLogRetention { days } => self.set_log_retention(*days).boxed(),
            Action::UploadPackage { bucket, package } => self.upload_package(bucket, package).boxed(),
            Action::EmptyBucket { bucket } => self.aws.empty_bucket(self.account, bucket).boxed(),
            Action::ApplyObjects { objects, fill } => self.apply_objects(objects, fill).boxed(),
            Action::RemoveObjects { objects } => self.remove_objects(objects).boxed(),
            Action::MapRole { role, username, groups } => self.map_role(role, username, groups).boxed(),
            Action::UnmapRole { role } => self.unmap_role(role).boxed(),
            Action::SweepLoadBalancers => self.sweep_load_balancers().boxed(),
            Action::SweepKarpenter => self.sweep_karpenter().boxed(),
            Action::SweepNetwork { security_groups } => self.sweep_network(*security_groups).boxed(),
            Action::ListKept => self.list_kept().boxed(),
        };
        work.await
    }
}
