//! Change sets, through which every stack update goes.

use aws_sdk_cloudformation::types::{Capability, ChangeAction, ChangeSetStatus, Replacement, ResourceChange};
use futures::future::try_join_all;

use super::stacks::accepting_a_repeat;
use super::{StackRequest, unique_token};
use crate::aws::IamAction;
use crate::error::OrAbsent;
use crate::{Aws, Loss, Result};

/// What CloudFormation made of a change set.
pub enum ChangeSet {
    Empty,
    Failed { reason: String },
    Ready { losses: Vec<Loss> },
}

impl Aws {
    /// Returns the change set's name.
    pub(crate) async fn create_change_set(&self, stack: &StackRequest<'_>) -> Result<String> {
        let name = unique_token();
        let request = self
            .cloudformation()
            .create_change_set()
            .stack_name(stack.name)
            .change_set_name(&name)
            .client_token(&name)
            .template_body(&stack.template)
            .set_parameters(stack.sdk_parameters())
            .set_tags(stack.sdk_tags())
            .capabilities(Capability::CapabilityNamedIam);
        match self.call(IamAction::CloudFormationCreateChangeSet, request.send()).await {
            Err(error) if error.code() != Some("AlreadyExistsException") => Err(error),
            _ => Ok(name),
        }
    }

    /// `None` while CloudFormation is still working it out.
    pub(crate) async fn change_set(&self, stack: &str, name: &str) -> Result<Option<ChangeSet>> {
        let (mut losses, mut token) = (Vec::new(), None);
        loop {
            let request = self.cloudformation().describe_change_set().stack_name(stack).change_set_name(name);
            let page = self
                .call(IamAction::CloudFormationDescribeChangeSet, request.set_next_token(token).send())
                .await?;
            let reason = page.status_reason().unwrap_or_default().to_owned();
            // Only the text tells an empty change set from a fault. AWS's SAM CLI looks for the same two.
            let empty =
                ["didn't contain changes", "No updates are to be"].iter().any(|it| reason.contains(it));
            match page.status() {
                Some(ChangeSetStatus::CreatePending | ChangeSetStatus::CreateInProgress) => return Ok(None),
                Some(ChangeSetStatus::CreateComplete) => {}
                _ if empty => return Ok(Some(ChangeSet::Empty)),
                _ => return Ok(Some(ChangeSet::Failed { reason })),
            }
            losses.extend(page.changes().iter().filter_map(|change| loss(change.resource_change()?)));
            token = page.next_token;
            if token.is_none() {
                return Ok(Some(ChangeSet::Ready { losses }));
            }
        }
    }

    /// CloudFormation deletes the stack's other change sets when it carries one out.
    /// CloudFormation API Reference, "ExecuteChangeSet".
    pub(crate) async fn execute_change_set(&self, stack: &str, name: &str) -> Result<()> {
        let request = self.cloudformation().execute_change_set().stack_name(stack).change_set_name(name);
        let request = request.client_request_token(unique_token());
        accepting_a_repeat(self.call(IamAction::CloudFormationExecuteChangeSet, request.send()).await)
    }

    /// Deletes the change sets that any run of eksmith made on the stack.
    pub(crate) async fn delete_change_sets(&self, stack: &str) -> Result<()> {
        let sets = self.cloudformation().list_change_sets().stack_name(stack).into_paginator().items();
        let sets = self.call(IamAction::CloudFormationListChangeSets, sets.send().try_collect()).await?;
        let ours =
            sets.iter().filter_map(|set| set.change_set_name()).filter(|it| it.starts_with("eksmith-"));
        let deletions = ours.map(|name| async move {
            let request = self.cloudformation().delete_change_set().stack_name(stack).change_set_name(name);
            self.call(IamAction::CloudFormationDeleteChangeSet, request.send()).await.or_absent()
        });
        try_join_all(deletions).await.map(drop)
    }
}

/// "Conditional" is no loss: a new launch template version reads so on its group, and replaces nothing.
/// CloudFormation API Reference, "ResourceChange", says when a replacement reads so.
fn loss(change: &ResourceChange) -> Option<Loss> {
    let replaced = change.replacement() == Some(&Replacement::True);
    let removed = change.action() == Some(&ChangeAction::Remove);
    (removed || replaced).then(|| Loss {
        logical_id: change.logical_resource_id().unwrap_or_default().to_owned(),
        kind: change.resource_type().unwrap_or_default().to_owned(),
        replaced: !removed,
    })
}
