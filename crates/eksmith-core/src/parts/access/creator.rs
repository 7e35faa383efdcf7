//! Who the cluster's creator is: the one on record, so that who plans later never changes the plan.

use crate::cfn::{Kind, output};
use crate::facts::{Facts, StackState};
use crate::finding::account::CALLER_UNCERTAIN;
use crate::finding::{Finding, KeyPath};
use crate::model::{Access, Creator};

pub fn settle(access: &mut Access, facts: &Facts) -> Option<Finding> {
    if access.creator != Creator::Unknown {
        return None;
    }
    let caller = &facts.live.caller;
    // A caller whose path IAM would not tell takes it from the spec, if its role is there.
    let entries = access.entries.values().map(|entry| &entry.principal);
    let written = access.admins.iter().chain(entries).find(|arn| caller.is(arn)).map(String::as_str);
    let known = recorded(facts).or(written);
    let creator = known.unwrap_or(&caller.principal).to_owned();
    let finding = (known.is_none() && caller.path_is_guessed).then(|| {
        let message = format!("IAM would not give the caller's path, so its ARN is taken to be {creator}");
        Finding::new(CALLER_UNCERTAIN, KeyPath::of("access.creator"), message)
    });
    access.creator = Creator::Known(creator);
    finding
}

fn recorded(facts: &Facts) -> Option<&str> {
    let stack = facts.live.stack(&Kind::Cluster.into())?;
    // A stack has no outputs while it is created.
    if stack.state() == StackState::Busy && !stack.was_created() {
        return facts.template_of(stack)?["Outputs"][output::CREATOR]["Value"].as_str();
    }
    stack.output(output::CREATOR).filter(|arn| !arn.is_empty())
}
