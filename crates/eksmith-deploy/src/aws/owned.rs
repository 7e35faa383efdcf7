//! The stacks of one cluster, among all of a region's.

use aws_sdk_cloudformation::types::{Stack, StackStatus};
use eksmith_core::cfn::names;
use eksmith_core::cfn::{FORMAT, output};
use eksmith_core::facts::Live;
use eksmith_core::model::Target;
use serde_json::Value;

use super::{Aws, IamAction, live_stack};
use crate::{Error, Result};

impl Aws {
    /// A [`Live`] with this owner's stacks and the cluster's other owners. CloudFormation cannot filter by
    /// tag, so every page is read, and only what is ours is kept.
    pub(crate) async fn owned_stacks(&self, target: &Target) -> Result<Live> {
        let mut live = Live::default();
        let mut token = None;
        loop {
            let request = self.cloudformation().describe_stacks().set_next_token(token).send();
            let page = self.call(IamAction::CloudFormationDescribeStacks, request).await?;
            page.stacks().iter().try_for_each(|stack| keep(stack, target, &mut live))?;
            token = page.next_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(live);
            }
        }
    }

    /// The template that a stack was last given.
    pub(crate) async fn stored_template(&self, stack: &str) -> Result<Value> {
        let request = self.cloudformation().get_template().stack_name(stack).send();
        let reply = self.call(IamAction::CloudFormationGetTemplate, request).await?;
        serde_json::from_str(reply.template_body().unwrap_or_default()).map_err(|_| {
            Error::Failed(format!(
                "stack {stack} has a template that eksmith did not write, as it is not JSON"
            ))
        })
    }
}

fn keep(stack: &Stack, target: &Target, live: &mut Live) -> Result<()> {
    let tag = stack.tags().iter().find(|tag| tag.key() == Some(names::OWNER_TAG));
    let Some(owner) = tag.and_then(|tag| tag.value()) else { return Ok(()) };
    if stack.stack_status == Some(StackStatus::DeleteComplete)
        || owner.split('/').next() != Some(&target.name)
    {
        return Ok(());
    }
    if owner != names::owner(target) {
        live.other_owners.insert(owner.to_owned());
        return Ok(());
    }
    let name = stack.stack_name().unwrap_or_default();
    let is_readable = |format: &str| format.parse().is_ok_and(|format: u32| format <= FORMAT);
    let stack = live_stack(stack).filter(|stack| stack.output(output::FORMAT).is_none_or(is_readable));
    let stack = stack.ok_or_else(|| Error::NewerFormat { stack: name.to_owned() })?;
    live.stacks.insert(name.to_owned(), stack);
    Ok(())
}
