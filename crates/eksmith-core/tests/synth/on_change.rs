//! The rules that templates state, held against AWS's resource schemas.

use std::collections::BTreeSet;

use eksmith_core::cfn::{OnChange, Stack};
use eksmith_core::{catalog, synth};

use crate::{SPECS, parse};

fn all_stacks() -> impl Iterator<Item = Stack> {
    SPECS.into_iter().flat_map(|(_, text)| synth::stacks(&parse(text)))
}

fn create_only(stack: &Stack, id: &str) -> &'static [&'static str] {
    catalog::create_only(stack.template["Resources"][id]["Type"].as_str().unwrap())
}

#[test]
fn a_property_that_aws_replaces_for_is_never_said_to_change_in_place() {
    let mut seen = BTreeSet::new();
    for stack in all_stacks() {
        for (id, resource) in stack.template["Resources"].as_object().unwrap() {
            let written =
                create_only(&stack, id).iter().filter(|at| resource["Properties"].pointer(at).is_some());
            for pointer in written {
                let rule =
                    stack.rules.iter().find(|(of, at, _)| of == id && at == pointer).map(|(.., rule)| rule);
                let admits_it = matches!(
                    rule,
                    Some(
                        OnChange::Replace
                            | OnChange::ReplaceByName
                            | OnChange::Roll
                            | OnChange::NewGeneration
                            | OnChange::Refuse(_)
                    )
                );
                assert!(admits_it, "{id}{pointer} of {} says {rule:?}", stack.part);
                seen.insert((resource["Type"].to_string(), pointer));
            }
        }
    }
    assert!(seen.len() > 70, "only {} properties were looked at", seen.len());
}

#[test]
fn a_replacement_is_claimed_only_where_aws_makes_one() {
    let mut claims = 0;
    for stack in all_stacks() {
        for (id, pointer, rule) in stack.rules.iter() {
            let is_written = stack.template["Resources"][id]["Properties"].pointer(pointer).is_some();
            if is_written && matches!(rule, OnChange::Replace | OnChange::ReplaceByName | OnChange::Refuse(_))
            {
                assert!(
                    create_only(&stack, id).contains(&pointer),
                    "{id}{pointer} of {} says {rule:?}",
                    stack.part
                );
                claims += 1;
            }
        }
    }
    assert!(claims > 200, "only {claims} rules were looked at");
}

/// Any change to the data makes a new version, which EKS and eksmith both take for a reason to replace nodes.
#[test]
fn all_of_a_launch_templates_data_replaces_nodes() {
    fn leaves(value: &serde_json::Value, at: String, all: &mut Vec<String>) {
        match value.as_object() {
            Some(fields) => fields.iter().for_each(|(key, inner)| leaves(inner, format!("{at}/{key}"), all)),
            None => all.push(at + "/"),
        }
    }
    let mut looked_at = 0;
    for stack in all_stacks() {
        let Some(template) = stack.template["Resources"].get("LaunchTemplate") else { continue };
        let mut written = Vec::new();
        leaves(&template["Properties"]["LaunchTemplateData"], "/LaunchTemplateData".into(), &mut written);
        for leaf in written {
            let rule = stack
                .rules
                .iter()
                .find(|(id, at, _)| *id == "LaunchTemplate" && leaf.starts_with(&format!("{at}/")));
            assert!(
                matches!(rule, Some((.., OnChange::Roll | OnChange::NewGeneration))),
                "{leaf} says {rule:?}"
            );
            looked_at += 1;
        }
    }
    assert!(looked_at > 50);
}
