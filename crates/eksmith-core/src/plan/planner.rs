//! The planner's working state: the steps so far, and the stacks as they will be once those are done.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::Value;

use super::diff::Diff;
use super::shape::{Shape, digest_of, references};
use super::{Action, Binding, Change, Deployment, Effect, GroupRef, Options, Plan, Step, basis};
use crate::facts::{Facts, LiveCluster, LiveGroup, ObjectId, StackState};
use crate::finding::Finding;
use crate::model::{Cluster, Pairs};
use crate::names;
use crate::stack::{FORMAT, Kind, Part, Stack, output};

/// Positions of the steps that something waits for.
pub(super) type After = BTreeSet<usize>;

/// A stack that exists, or will.
#[derive(Clone)]
pub(super) struct Held {
    pub part: Part,
    pub state: StackState,
    pub shape: Shape,
    /// Only those whose values are known now.
    pub outputs: Pairs,
    pub group: Option<LiveGroup>,
    /// Later than any live stack's if this plan creates it.
    pub created_at: i64,
}

pub(super) struct Planner<'a> {
    pub cluster: &'a Cluster,
    pub facts: &'a Facts,
    pub options: &'a Options,
    /// The live cluster, unless it merely shares our name.
    pub live: Option<&'a LiveCluster>,
    /// By stack name.
    pub held: BTreeMap<String, Held>,
    /// The steps after which each part is in place.
    pub ready: BTreeMap<Part, After>,
    /// Stacks whose last state must wait until nothing uses what it takes away.
    pub postponed: BTreeMap<String, Shape>,
    /// Our Kubernetes objects and their digests. Absent if the API could not be read.
    pub objects: Option<BTreeMap<ObjectId, String>>,
    /// What every further step waits for: the previous hop of an upgrade.
    pub barrier: After,
    pub steps: Vec<Step>,
    pub changes: BTreeMap<Part, Change>,
    pub findings: Vec<Finding>,
}

impl<'a> Planner<'a> {
    pub fn new(cluster: &'a Cluster, facts: &'a Facts, options: &'a Options, wanted: &[Wanted]) -> Self {
        let by_digest: BTreeMap<_, _> =
            wanted.iter().map(|stack| (digest_of(&stack.template), &stack.template)).collect();
        let held: BTreeMap<String, Held> = (facts.live.stacks.iter())
            .map(|(name, stack)| {
                let same = by_digest.get(&stack.output(output::DIGEST)).map(|template| Rc::clone(template));
                let template = same.unwrap_or_else(|| Rc::new(stack.template.clone().unwrap_or_default()));
                let parameters =
                    stack.parameters.iter().map(|(key, text)| (key.clone(), Binding::Text(text.clone())));
                let held = Held {
                    part: stack.part.clone(),
                    state: stack.state(),
                    shape: Shape { template, parameters: parameters.collect(), tags: stack.tags.clone() },
                    outputs: stack.outputs.clone(),
                    group: facts.live.groups.get(name).cloned(),
                    created_at: stack.created_at,
                };
                (name.clone(), held)
            })
            .collect();
        let made_it = (facts.live.stacks.values())
            .any(|stack| stack.part.kind == Kind::Cluster && stack.status != "ROLLBACK_COMPLETE");
        let live = facts.live.cluster.as_ref().filter(|_| made_it || cluster.target.attach.is_some());
        let objects = match live {
            Some(_) => facts.lookups.kube.as_ref().map(|kube| kube.objects.clone()),
            None => Some(BTreeMap::new()),
        };
        Self {
            cluster,
            facts,
            options,
            live,
            held,
            ready: BTreeMap::new(),
            postponed: BTreeMap::new(),
            objects,
            barrier: After::new(),
            steps: Vec::new(),
            changes: BTreeMap::new(),
            findings: Vec::new(),
        }
    }

    pub fn finish(mut self) -> (Plan, Vec<Finding>) {
        let busy: BTreeSet<&Part> = self.steps.iter().map(|step| &step.part).collect();
        let changes = self.changes.into_values().filter(|change| busy.contains(&change.part)).collect();
        // An upgrade meets the same fault at every hop.
        let mut seen = BTreeSet::new();
        self.findings.retain(|finding| seen.insert((finding.path.clone(), finding.message.clone())));
        let plan = Plan {
            format: FORMAT,
            target: self.cluster.target.clone(),
            account: self.facts.live.caller.account.clone(),
            basis: basis(&self.facts.live),
            changes,
            steps: self.steps,
        };
        (plan, self.findings)
    }

    /// The name of a part's stack; not for groups, which have generations.
    pub fn stack_name(&self, part: &Part) -> String {
        names::stack(&self.cluster.target, part, 1)
    }

    /// Adds a step, and returns what to wait for to come after it.
    pub fn step(&mut self, part: &Part, title: String, after: &After, action: Action) -> After {
        self.change(part, Effect::InPlace);
        let after = after.union(&self.barrier).copied().collect();
        self.steps.push(Step { part: part.clone(), title, after, action });
        After::from([self.steps.len() - 1])
    }

    /// The steps that nothing waits for yet. To come after them is to come after all.
    pub fn everything(&self) -> After {
        let awaited: After = self.steps.iter().flat_map(|step| step.after.iter().copied()).collect();
        (0..self.steps.len()).filter(|index| !awaited.contains(index)).collect()
    }

    /// The steps after which every part of these kinds is in place.
    pub fn all_ready(&self, kinds: &[Kind]) -> After {
        let of_kinds = self.ready.iter().filter(|(part, _)| kinds.contains(&part.kind));
        of_kinds.flat_map(|(_, steps)| steps).copied().collect()
    }

    /// A part's entry in the summary, with at least this effect.
    pub fn change(&mut self, part: &Part, effect: Effect) -> &mut Change {
        let change = self.changes.entry(part.clone()).or_insert_with(|| Change::new(part.clone(), effect));
        change.effect = change.effect.max(effect);
        change
    }

    pub fn create(&mut self, name: &str, part: &Part, shape: Shape, after: &After) -> After {
        let action = Action::CreateStack(self.deployment(name, part, &shape));
        let held = Held {
            part: part.clone(),
            state: StackState::Settled,
            shape,
            outputs: Pairs::new(),
            group: None,
            created_at: i64::MAX,
        };
        self.held.insert(name.to_owned(), held);
        self.step(part, format!("create {part}"), after, action)
    }

    /// Takes a held stack to `shape`, unless it is there already.
    pub fn update(&mut self, name: &str, shape: Shape, title: &str, after: &After) -> After {
        let held = self.held[name].clone();
        if held.shape.is(&shape) {
            return after.clone();
        }
        let diff = Diff::between(&held.shape, &shape);
        let mut deployment = self.deployment(name, &held.part, &shape);
        if let Some(creating) = deployment.parameters.get_mut(crate::stack::CREATING) {
            *creating = Binding::Text("false".to_owned());
        }
        let action = Action::UpdateStack { deployment, may_lose: diff.lost() };
        let mut outputs = held.outputs;
        outputs.retain(|key, _| {
            references(&shape.template["Outputs"][key]).iter().all(|id| !diff.replaced.contains(*id))
        });
        let updated = Held { part: held.part.clone(), shape, outputs, ..held };
        self.held.insert(name.to_owned(), updated);
        self.step(&held.part, format!("{title} {}", held.part), after, action)
    }

    /// Like [`Self::update`], for a state on the way, which is worth a step only if a resource changes.
    pub fn pass_through(&mut self, name: &str, shape: Shape, title: &str, after: &After) -> After {
        let old = &self.held[name].shape;
        if old.is(&shape) || old.tags == shape.tags && Diff::between(old, &shape).is_empty() {
            return after.clone();
        }
        self.update(name, shape, title, after)
    }

    pub fn delete(&mut self, name: &str, after: &After) -> After {
        let Some(held) = self.held.remove(name) else { return after.clone() };
        self.postponed.remove(name);
        let title = match held.state {
            StackState::Wrecked => format!("clear away the failed stack of {}", held.part),
            _ => format!("delete {}", held.part),
        };
        self.step(&held.part, title, after, Action::DeleteStack { stack: name.to_owned() })
    }

    /// Gets a stack out of a failed state: afterwards it is settled, or gone.
    pub fn recover(&mut self, name: &str) -> After {
        let Some(held) = self.held.get_mut(name) else { return After::new() };
        match held.state {
            StackState::Wrecked => self.delete(name, &After::new()),
            StackState::RollbackFailed => {
                held.state = StackState::Settled;
                let part = held.part.clone();
                let action = Action::ContinueRollback { stack: name.to_owned() };
                self.step(&part, format!("finish the rollback of {part}"), &After::new(), action)
            }
            StackState::Settled | StackState::Busy => After::new(),
        }
    }

    /// The group that a held stack holds.
    pub fn group_ref(&self, name: &str) -> Option<GroupRef> {
        let held = self.held.get(name)?;
        let live = held.group.as_ref()?;
        Some(GroupRef { key: held.part.key.clone(), kind: live.kind, name: live.name.clone() })
    }

    fn deployment(&self, name: &str, part: &Part, shape: &Shape) -> Deployment {
        Deployment {
            stack: name.to_owned(),
            template: Value::clone(&shape.template),
            parameters: shape.parameters.clone(),
            tags: shape.tags.clone(),
            protected: matches!(part.kind, Kind::Network | Kind::Cluster),
            group: self.group_ref(name),
        }
    }

    /// The deployment of the newest step, if that is at position `first` or later.
    pub fn deployment_since(&mut self, first: usize) -> Option<&mut Deployment> {
        match &mut self.steps[first..].last_mut()?.action {
            Action::CreateStack(deployment) | Action::UpdateStack { deployment, .. } => Some(deployment),
            _ => None,
        }
    }
}

/// A stack from synth, with its template shared between the shapes made from it.
pub(super) struct Wanted {
    pub template: Rc<Value>,
    pub stack: Stack,
}

impl From<Stack> for Wanted {
    fn from(mut stack: Stack) -> Self {
        Self { template: Rc::new(stack.template.take()), stack }
    }
}
