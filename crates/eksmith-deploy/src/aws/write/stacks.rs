//! Creating and deleting stacks, and finding out why that failed.

use std::collections::BTreeMap;

use aws_sdk_cloudformation::types::{Capability, Parameter, StackEvent, StackStatus, Tag};
use eksmith_core::model::Pairs;

use super::unique_token;
use crate::aws::IamAction;
use crate::{Aws, Result};

/// A stack's new state, with every binding resolved.
pub struct StackRequest<'a> {
    pub name: &'a str,
    pub template: String,
    /// `None` keeps the value that the stack has.
    pub parameters: BTreeMap<String, Option<String>>,
    pub tags: &'a Pairs,
}

impl StackRequest<'_> {
    pub(super) fn sdk_parameters(&self) -> Option<Vec<Parameter>> {
        let parameters = self.parameters.iter().map(|(key, value)| {
            let parameter = Parameter::builder().parameter_key(key).set_parameter_value(value.clone());
            parameter.set_use_previous_value(value.is_none().then_some(true)).build()
        });
        Some(parameters.collect())
    }

    pub(super) fn sdk_tags(&self) -> Option<Vec<Tag>> {
        Some(self.tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect())
    }
}

/// A resource that CloudFormation could not create, update or delete.
#[derive(Clone, Debug)]
pub struct ResourceFailure {
    pub logical_id: String,
    pub physical_id: String,
    pub kind: String,
    pub reason: String,
}

impl Aws {
    /// Returns the new stack's id.
    pub(crate) async fn create_stack(&self, stack: &StackRequest<'_>, protected: bool) -> Result<String> {
        let request = self
            .cloudformation()
            .create_stack()
            .stack_name(stack.name)
            .template_body(&stack.template)
            .set_parameters(stack.sdk_parameters())
            .set_tags(stack.sdk_tags())
            .capabilities(Capability::CapabilityNamedIam)
            .enable_termination_protection(protected)
            .client_request_token(unique_token());
        Ok(self
            .call(IamAction::CloudFormationCreateStack, request.send())
            .await?
            .stack_id
            .unwrap_or_default())
    }

    pub(crate) async fn set_stack_protection(&self, id: &str, protected: bool) -> Result<()> {
        let request = self.cloudformation().update_termination_protection().stack_name(id);
        let request = request.enable_termination_protection(protected);
        self.call(IamAction::CloudFormationUpdateTerminationProtection, request.send()).await.map(drop)
    }

    pub(crate) async fn delete_stack(&self, id: &str) -> Result<()> {
        let request =
            self.cloudformation().delete_stack().stack_name(id).client_request_token(unique_token());
        accepting_a_repeat(self.call(IamAction::CloudFormationDeleteStack, request.send()).await)
    }

    pub(crate) async fn continue_rollback(&self, id: &str) -> Result<()> {
        let request = self.cloudformation().continue_update_rollback().stack_name(id);
        let request = request.client_request_token(unique_token());
        accepting_a_repeat(self.call(IamAction::CloudFormationContinueUpdateRollback, request.send()).await)
    }

    /// The status of every stack in the region that CloudFormation is working on, by id.
    pub(crate) async fn busy_stacks(&self) -> Result<Pairs> {
        let busy = StackStatus::values().iter().filter(|status| status.ends_with("_IN_PROGRESS"));
        let filter = busy.map(|status| StackStatus::from(*status)).collect();
        let request = self.cloudformation().list_stacks().set_stack_status_filter(Some(filter));
        let stacks = request.into_paginator().items().send().try_collect();
        let stacks = self.call(IamAction::CloudFormationListStacks, stacks).await?.into_iter();
        Ok(stacks.filter_map(|it| Some((it.stack_id?, it.stack_status?.as_str().to_owned()))).collect())
    }

    /// What has failed since the stack last took on the status `began`, oldest first.
    pub(crate) async fn stack_failures(&self, id: &str, began: &str) -> Result<Vec<ResourceFailure>> {
        let is_the_stack = |event: &StackEvent| event.resource_type() == Some("AWS::CloudFormation::Stack");
        let (mut failures, mut token) = (Vec::new(), None);
        loop {
            let request = self.cloudformation().describe_stack_events().stack_name(id).set_next_token(token);
            let page = self.call(IamAction::CloudFormationDescribeStackEvents, request.send()).await?;
            token = page.next_token;
            // Events come newest first. CloudFormation API Reference, "DescribeStackEvents".
            for event in page.stack_events.into_iter().flatten() {
                let status = event.resource_status().map_or("", |status| status.as_str());
                if is_the_stack(&event) && status == began {
                    token = None;
                    break;
                }
                if !is_the_stack(&event) && status.ends_with("_FAILED") {
                    failures.push(ResourceFailure {
                        logical_id: event.logical_resource_id.unwrap_or_default(),
                        physical_id: event.physical_resource_id.unwrap_or_default(),
                        kind: event.resource_type.unwrap_or_default(),
                        reason: event.resource_status_reason.unwrap_or_default(),
                    });
                }
            }
            if token.is_none() {
                failures.reverse();
                return Ok(failures);
            }
        }
    }
}

/// A token that is already known means that an earlier attempt at the same request went through.
/// CloudFormation API Reference, "DeleteStack".
pub(super) fn accepting_a_repeat<T>(answer: Result<T>) -> Result<()> {
    match answer {
        Err(error) if error.code() == Some("TokenAlreadyExistsException") => Ok(()),
        other => other.map(drop),
    }
}
