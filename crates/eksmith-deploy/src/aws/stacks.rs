//! CloudFormation stacks.

use aws_sdk_cloudformation::types::Stack;
use eksmith_core::facts::LiveStack;
use eksmith_core::model::Pairs;
use eksmith_core::names;

use super::{Aws, pairs};
use crate::Result;
use crate::error::OrAbsent;

impl Aws {
    /// The stack of this name or id, if it exists and eksmith made it.
    pub async fn describe_stack(&self, name: &str) -> Result<Option<LiveStack>> {
        Ok(self.find_stack(name).await?.as_ref().and_then(live_stack))
    }

    async fn find_stack(&self, name: &str) -> Result<Option<Stack>> {
        let request = self.cloudformation().describe_stacks().stack_name(name).send();
        let reply = self.call("cloudformation:DescribeStacks", request).await.or_absent()?;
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
        template: None,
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
