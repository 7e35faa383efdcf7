//! CloudFormation stacks.

use aws_sdk_cloudformation::types::Stack;
use aws_smithy_types::DateTime;
use eksmith_core::cfn::names;
use eksmith_core::facts::LiveStack;
use eksmith_core::model::Pairs;

use super::{Aws, IamAction, pairs};
use crate::Result;
use crate::error::OrAbsent;

/// A stack as a running step sees it, whoever made it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StackView {
    pub id: String,
    pub name: String,
    pub status: String,
    pub reason: String,
    pub outputs: Pairs,
    pub tags: Pairs,
    pub protected: bool,
    /// Tells one operation from the next when both end in the same status.
    last_operation: (Option<DateTime>, Option<DateTime>, Option<String>),
}

impl StackView {
    pub fn is_busy(&self) -> bool {
        // A stack under review waits for a person, not for AWS.
        self.status.ends_with("_IN_PROGRESS") && self.status != "REVIEW_IN_PROGRESS"
    }
}

impl Aws {
    /// The stack of this name or id, if it exists and eksmith made it.
    pub async fn describe_stack(&self, name: &str) -> Result<Option<LiveStack>> {
        Ok(self.find_stack(name).await?.as_ref().and_then(live_stack))
    }

    /// The stack of this name or id, if it exists.
    pub(crate) async fn view_stack(&self, name: &str) -> Result<Option<StackView>> {
        Ok(self.find_stack(name).await?.map(|stack| StackView {
            status: status(&stack).to_owned(),
            outputs: outputs(&stack),
            tags: tags(&stack),
            id: stack.stack_id.unwrap_or_default(),
            name: stack.stack_name.unwrap_or_default(),
            reason: stack.stack_status_reason.unwrap_or_default(),
            protected: stack.enable_termination_protection.unwrap_or_default(),
            last_operation: (stack.last_updated_time, stack.deletion_time, stack.change_set_id),
        }))
    }

    async fn find_stack(&self, name: &str) -> Result<Option<Stack>> {
        let request = self.cloudformation().describe_stacks().stack_name(name).send();
        let reply = self.call(IamAction::CloudFormationDescribeStacks, request).await.or_absent()?;
        // Asked by id, CloudFormation also describes a stack that is gone.
        Ok(reply.and_then(|reply| reply.stacks?.pop()).filter(|stack| status(stack) != "DELETE_COMPLETE"))
    }
}

/// Absent for a stack that eksmith did not make.
pub(crate) fn live_stack(stack: &Stack) -> Option<LiveStack> {
    let tags = tags(stack);
    Some(LiveStack {
        id: stack.stack_id()?.to_owned(),
        part: tags.get(names::PART_TAG)?.parse().ok()?,
        status: status(stack).to_owned(),
        created_at: stack.creation_time().map_or(0, |time| time.secs()),
        changed_at: stack.last_updated_time().or(stack.creation_time()).map_or(0, |time| time.secs()),
        parameters: pairs(stack.parameters().iter().map(|it| (it.parameter_key(), it.parameter_value()))),
        outputs: outputs(stack),
        tags,
    })
}

fn status(stack: &Stack) -> &str {
    stack.stack_status().map_or("", |status| status.as_str())
}

fn tags(stack: &Stack) -> Pairs {
    pairs(stack.tags().iter().map(|tag| (tag.key(), tag.value())))
}

fn outputs(stack: &Stack) -> Pairs {
    pairs(stack.outputs().iter().map(|output| (output.output_key(), output.output_value())))
}
