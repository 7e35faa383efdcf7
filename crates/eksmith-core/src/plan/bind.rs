//! Gives each parameter of a stack its value, or says where the value will come from.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::planner::Planner;
use crate::cfn::{Binding, Input, Part, Revision, output};
use crate::model::Version;
use crate::parts;
use crate::parts::{Choice, Request, Unit};

impl Planner<'_> {
    /// The unit's stack with this Kubernetes version. `old` gives what is pinned.
    pub fn bind(&mut self, Unit { stack, .. }: &Unit, version: Version, old: Option<&Revision>) -> Revision {
        let mut parameters = BTreeMap::new();
        for (name, default) in Revision::defaults(&stack.template) {
            let value = stack.inputs.get(name).and_then(|input| match input {
                Input::Version => Some(Binding::Text(version.to_string())),
                // These differ from run to run without being a change, and are set as a step is made.
                Input::Generation | Input::DesiredSize | Input::Creating => {
                    old?.parameters.get(name).cloned()
                }
                Input::Output { .. } | Input::Cluster(_) => self.made_elsewhere(input),
                _ => {
                    let request = Request {
                        part: &stack.part,
                        version,
                        previous: old.and_then(|old| old.text(name)),
                        pinned_for: old.and_then(|old| old.text(output::PINNED_FOR)),
                        refresh: self.options.refresh_images,
                    };
                    Some(match parts::choose(self.situation(), &request, input, &mut self.findings)? {
                        Choice::Text(text) => Binding::Text(text),
                        Choice::Outputs(part, keys) => {
                            list(keys.iter().map(|key| self.output(&part, key)).collect())
                        }
                    })
                }
            });
            parameters.insert(name.clone(), value.unwrap_or(Binding::Text(default)));
        }
        Revision { template: Arc::clone(&stack.template), parameters, tags: stack.tags.clone() }
    }

    /// The value of an input that comes from another stack or from the cluster.
    pub fn made_elsewhere(&self, input: &Input) -> Option<Binding> {
        match input {
            Input::Output { part, key } => Some(self.output(part, key)),
            Input::Cluster(attribute) => {
                let known = self.live.and_then(|live| live.attribute(*attribute));
                Some(known.map_or(Binding::Cluster(*attribute), Binding::Text))
            }
            _ => None,
        }
    }

    pub fn output(&self, part: &Part, key: &str) -> Binding {
        let stack = self.stack_name(part);
        match self.stacks.get(&stack).and_then(|planned| planned.outputs.get(key)) {
            Some(value) => Binding::Text(value.clone()),
            None => Binding::Output { stack, key: key.to_owned() },
        }
    }
}

fn list(items: Vec<Binding>) -> Binding {
    let texts =
        items.iter().map(|item| if let Binding::Text(text) = item { Some(text.as_str()) } else { None });
    match texts.collect::<Option<Vec<_>>>() {
        Some(texts) => Binding::Text(texts.join(",")),
        None => Binding::List(items),
    }
}
