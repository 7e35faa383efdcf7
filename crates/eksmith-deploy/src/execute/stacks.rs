//! Creating, updating and deleting one stack.

use std::collections::BTreeSet;
use std::time::Duration;

use eksmith_core::cfn::names;
use eksmith_core::cfn::{Kind, output};
use eksmith_core::plan::Deployment;
use tokio::time::Instant;

use super::Task;
use crate::aws::StackView;
use crate::aws::write::{ChangeSet, ResourceFailure};
use crate::{Error, Result, StackFailure};

/// How long a stack may go on reading as it did before a request that CloudFormation has accepted.
const STALE_READS: Duration = Duration::from_secs(30);

/// Each is known by the status that it starts with.
const CREATE: &str = "CREATE_IN_PROGRESS";
const UPDATE: &str = "UPDATE_IN_PROGRESS";
const DELETE: &str = "DELETE_IN_PROGRESS";
const ROLLBACK: &str = "UPDATE_ROLLBACK_IN_PROGRESS";

impl<'a> Task<'a> {
    pub(super) async fn create_stack(self, deployment: &'a Deployment) -> Result<()> {
        let request = self.stack_request(deployment).await?;
        let id = loop {
            let error = match self.aws.create_stack(&request, deployment.protected).await {
                Ok(id) => break id,
                Err(error) => error,
            };
            if !error.code().is_some_and(|code| code.ends_with("AlreadyExistsException")) {
                return Err(error);
            }
            // This very request, sent twice, or that of a run which was cut off. It may be on its way out.
            match self.idle_stack(&deployment.stack).await? {
                Some(stack) if has_failed(&stack) => return Err(self.failure(&stack, CREATE).await),
                Some(_) => return self.update_stack(deployment, &BTreeSet::new()).await,
                None => self.run.pace.pause(Instant::now()).await,
            }
        };
        self.deployed(deployment, &id, CREATE, None).await
    }

    pub(super) async fn update_stack(
        self,
        deployment: &'a Deployment,
        may_lose: &BTreeSet<String>,
    ) -> Result<()> {
        let name = &deployment.stack;
        let before = self.idle_stack(name).await?.ok_or_else(|| gone(name))?;
        self.let_control_plane_finish().await?;
        let change_set = self.aws.create_change_set(&self.stack_request(deployment).await?).await?;
        let refusal = match self.run.pace.until(|| self.aws.change_set(name, &change_set)).await? {
            ChangeSet::Empty => None,
            ChangeSet::Failed { reason } => Some(Error::ChangeSetFailed { stack: name.clone(), reason }),
            ChangeSet::Ready { mut losses } => {
                losses.retain(|loss| !may_lose.contains(&loss.logical_id));
                if losses.is_empty() {
                    self.aws.execute_change_set(name, &change_set).await?;
                    return self.deployed(deployment, &before.id, UPDATE, Some(&before)).await;
                }
                Some(Error::UnplannedLoss { stack: name.clone(), losses })
            }
        };
        if let Err(error) = self.aws.delete_change_sets(name).await {
            self.warn(format!("change set {change_set} is left on {name}: {error}"));
        }
        self.remember_outputs(before).await;
        refusal.map_or(Ok(()), Err)
    }

    pub(super) async fn delete_stack(self, name: &str) -> Result<()> {
        let Some(mut stack) = self.idle_stack(name).await? else { return Ok(()) };
        if self.step.part.kind == Kind::Cluster {
            // The sweeps that follow keep to the cluster's VPC, which cannot be asked for later.
            self.vpc().await?;
        }
        if let (Kind::Network, Some(vpc)) = (self.step.part.kind, stack.outputs.get(output::VPC_ID)) {
            self.require_vacant(vpc).await?;
        }
        self.let_control_plane_finish().await?;
        if std::mem::take(&mut stack.protected) {
            self.aws.set_stack_protection(&stack.id, false).await?;
        }
        let Some(stack) = self.try_deleting(stack).await? else { return Ok(()) };
        let in_use = self.resources_in_use(&stack).await?;
        if in_use.is_empty() {
            return Err(self.failure(&stack, DELETE).await);
        }
        self.progress(format!("{} still in use; sweeping and trying again", in_use.join(", ")));
        self.sweep_interfaces_holding(&in_use).await?;
        let Some(stack) = self.try_deleting(stack).await? else { return Ok(()) };
        let blockers = self.blockers(&self.resources_in_use(&stack).await?).await?;
        let failure = self.explain(&stack, DELETE).await;
        Err(Error::StackFailed(Box::new(StackFailure { notes: blockers, ..failure })))
    }

    pub(super) async fn continue_rollback(self, name: &str) -> Result<()> {
        let before = self.idle_stack(name).await?.ok_or_else(|| gone(name))?;
        if before.status != "UPDATE_ROLLBACK_FAILED" {
            return Ok(());
        }
        self.aws.continue_rollback(&before.id).await?;
        let stack = self.outcome(&before.id, ROLLBACK, Some(&before)).await?.ok_or_else(|| gone(name))?;
        if stack.status == "UPDATE_ROLLBACK_COMPLETE" {
            Ok(())
        } else {
            Err(self.failure(&stack, ROLLBACK).await)
        }
    }

    /// The stack once nothing is going on in it. One that is not this spec's is refused.
    async fn idle_stack(self, name: &str) -> Result<Option<StackView>> {
        let Some(stack) = self.aws.view_stack(name).await? else { return Ok(None) };
        let owner = names::owner(self.target);
        if stack.tags.get(names::OWNER_TAG) != Some(&owner) {
            let tag = format!("{}={owner}", names::OWNER_TAG);
            return Err(Error::ForeignStack { stack: name.to_owned(), tag });
        }
        if stack.is_busy() {
            self.progress(format!("waiting for an earlier operation ({})", stack.status));
        }
        self.run.stacks.settled(self.aws, Some(stack), Instant::now()).await
    }

    /// EKS takes one update of a cluster at a time, and no deletion during one.
    /// The first is reported in aws/aws-cdk#33452.
    async fn let_control_plane_finish(self) -> Result<()> {
        if self.step.part.kind == Kind::Cluster { self.await_cluster_updates().await } else { Ok(()) }
    }

    /// Returns the stack if it is still there afterwards.
    async fn try_deleting(self, before: StackView) -> Result<Option<StackView>> {
        self.aws.delete_stack(&before.id).await?;
        self.outcome(&before.id, DELETE, Some(&before)).await
    }

    /// The security groups, subnets and VPCs that could not be deleted.
    async fn resources_in_use(self, stack: &StackView) -> Result<Vec<String>> {
        let failures = self.aws.stack_failures(&stack.id, DELETE).await?.into_iter();
        let in_use = failures.filter(|failure| failure.reason.to_lowercase().contains("dependen"));
        let ids = in_use.map(|failure| failure.physical_id);
        Ok(ids.filter(|id| super::sweep_network::filter_for(id).is_some()).collect())
    }

    /// Waits for a creation or an update, with an eye on the group that the stack holds.
    async fn deployed(
        self,
        deployment: &Deployment,
        id: &str,
        operation: &str,
        before: Option<&StackView>,
    ) -> Result<()> {
        let work = async {
            let stack = self.outcome(id, operation, before).await?.ok_or_else(|| gone(&deployment.stack))?;
            if has_failed(&stack) || stack.status.contains("ROLLBACK") {
                return Err(self.failure(&stack, operation).await);
            }
            if stack.reason.contains("could not be deleted") {
                self.warn(format!("something is left over: {}", self.explain(&stack, operation).await.cause));
            }
            self.remember_outputs(stack).await;
            Ok(())
        };
        match &deployment.group {
            Some(group) => self.watching_launches(group, work).await,
            None => work.await,
        }
    }

    /// The stack once the operation that was just asked for is over.
    async fn outcome(
        self,
        id: &str,
        operation: &str,
        before: Option<&StackView>,
    ) -> Result<Option<StackView>> {
        let (began, mut status) = (Instant::now(), operation.to_owned());
        let stack = loop {
            let Some(stack) = self.run.stacks.next(self.aws, id, &status, began).await? else { break None };
            if stack.is_busy() {
                // A rollback can take many minutes, and its cause is known when it starts.
                if stack.status.contains("ROLLBACK") && !status.contains("ROLLBACK") {
                    self.warn(format!("rolling back: {}", self.explain(&stack, operation).await.cause));
                }
                status = stack.status;
            } else if status != operation || before != Some(&stack) || began.elapsed() > STALE_READS {
                break Some(stack);
            }
        };
        if self.step.part.kind == Kind::Cluster {
            self.run.forget_cluster().await;
        }
        Ok(stack)
    }

    async fn failure(self, stack: &StackView, operation: &str) -> Error {
        Error::StackFailed(Box::new(self.explain(stack, operation).await))
    }

    /// By the first resource that failed, or else by the stack's own reason.
    async fn explain(self, stack: &StackView, operation: &str) -> StackFailure {
        let failures = self.aws.stack_failures(&stack.id, operation).await;
        let first = failures.as_deref().ok().and_then(first_real_failure);
        StackFailure {
            stack: stack.name.clone(),
            status: stack.status.clone(),
            resource_type: first.map(|first| first.kind.clone()),
            cause: match &failures {
                Ok(_) => first.map_or_else(|| stack.reason.clone(), in_short),
                Err(error) => format!("{} (its events cannot be read: {error})", stack.reason),
            },
            reason: first.map_or(&stack.reason, |first| &first.reason).clone(),
            notes: Vec::new(),
        }
    }
}

/// Whether it can only be deleted or rolled back further.
/// CloudFormation User Guide, using-cfn-describing-stacks.html.
fn has_failed(stack: &StackView) -> bool {
    stack.status.ends_with("_FAILED") || stack.status == "ROLLBACK_COMPLETE"
}

fn gone(stack: &str) -> Error {
    Error::DeletedMeanwhile { what: format!("stack {stack}") }
}

/// One failure makes CloudFormation cancel the resources under way, which it reports as failures too.
fn first_real_failure(failures: &[ResourceFailure]) -> Option<&ResourceFailure> {
    let is_cancelled = |reason: &str| reason.starts_with("Resource ") && reason.ends_with(" cancelled");
    failures.iter().find(|failure| !is_cancelled(failure.reason.trim_end_matches('.')))
}

/// The resource and the service's own sentence, without what CloudFormation wraps around it.
fn in_short(failure: &ResourceFailure) -> String {
    let reason = failure.reason.trim_start_matches("Resource handler returned message: \"");
    let ids = [" (Service: ", "\" (RequestToken: "].iter().filter_map(|start| reason.find(start)).min();
    format!("{} ({}): {}", failure.logical_id, failure.kind, &reason[..ids.unwrap_or(reason.len())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_cause_is_no_cancellation_and_is_told_in_short() {
        let failure = |logical_id: &str, reason: &str| ResourceFailure {
            logical_id: logical_id.into(),
            physical_id: String::new(),
            kind: "AWS::EC2::VPC".into(),
            reason: reason.into(),
        };
        let failures = [
            failure("Other", "Resource creation cancelled"),
            failure(
                "Vpc",
                "Resource handler returned message: \"The maximum number of VPCs has been reached. (Service: \
                 Ec2, Status Code: 400, Request ID: 1)\" (RequestToken: 2, HandlerErrorCode: GeneralServiceException)",
            ),
            failure("Later", "Something else"),
        ];
        let cause = in_short(first_real_failure(&failures).unwrap());
        assert_eq!(cause, "Vpc (AWS::EC2::VPC): The maximum number of VPCs has been reached.");
        assert!(first_real_failure(&failures[..1]).is_none());
    }
}
