//! The planner's working state: the steps so far, and the stacks as they will be once those are done.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::{Options, basis};
use crate::cfn::{
    Binding, CREATING, Diff, FORMAT, GroupRef, OnChange, Part, Revision, UpdateKind, digest_of, names, output,
};
use crate::facts::{Facts, LiveCluster, LiveGroup, LiveStack, ObjectId, StackState};
use crate::finding::change::STACK_BUSY;
use crate::finding::{Finding, KeyPath};
use crate::model::{Cluster, NodeGroup, Pairs, Version};
use crate::parts::{Situation, Unit, lifecycle};
use crate::steps::{Action, Change, Deployment, Effect, Plan, Step};

/// Positions of the steps that something waits for.
pub(super) type After = BTreeSet<usize>;

/// A stack that exists, or will.
#[derive(Clone)]
pub(super) struct PlannedStack {
    pub part: Part,
    pub state: StackState,
    pub revision: Revision,
    /// Only those whose values are known now.
    pub outputs: Pairs,
    pub group: Option<LiveGroup>,
    /// When it was last written to before this plan.
    pub changed_at: i64,
    /// The plan has already made the group what the spec says, so it has no drift left.
    pub is_mended: bool,
}

impl PlannedStack {
    pub fn holds_nodes(&self) -> bool {
        lifecycle(&self.part).holds_nodes
    }

    /// Its group, unless that is beyond use.
    pub fn usable_group(&self) -> Option<&LiveGroup> {
        let is_broken = |group: &LiveGroup| {
            ["CREATE_FAILED", "DELETING", "DELETE_FAILED"].contains(&group.status.as_str())
        };
        self.group.as_ref().filter(|group| self.state != StackState::Unusable && !is_broken(group))
    }
}

/// The last revision of a stack, which must wait until nothing uses what it takes away.
pub(super) struct Postponed<'a> {
    pub unit: &'a Unit,
    pub revision: Revision,
    pub held_back: Vec<UpdateKind>,
}

pub(super) struct Planner<'a> {
    pub cluster: &'a Cluster,
    pub facts: &'a Facts,
    pub options: &'a Options,
    /// What the spec asks for, each after those that it needs.
    pub units: &'a [Unit],
    /// The live cluster, unless it merely shares our name.
    pub live: Option<&'a LiveCluster>,
    /// By stack name.
    pub stacks: BTreeMap<String, PlannedStack>,
    /// The steps after which each part is in place.
    pub ready: BTreeMap<Part, After>,
    /// By stack name.
    pub postponed: BTreeMap<String, Postponed<'a>>,
    /// The rules of all the properties that the plan changes, for each part.
    pub edited: BTreeMap<Part, Vec<OnChange>>,
    /// Our Kubernetes objects and their digests. Absent if the API could not be read.
    pub objects: Option<BTreeMap<ObjectId, String>>,
    /// What every further step waits for: the previous hop of an upgrade.
    pub barrier: After,
    pub steps: Vec<Step>,
    pub changes: BTreeMap<Part, Change>,
    pub findings: Vec<Finding>,
}

impl<'a> Planner<'a> {
    /// Reads the template of each stack for which `is_needed` holds, unless it is that of a unit.
    pub fn new(
        situation: Situation<'a>,
        options: &'a Options,
        units: &'a [Unit],
        is_needed: impl Fn(&Part) -> bool,
    ) -> Self {
        let Situation { cluster, facts, live } = situation;
        let templates = units.iter().map(|unit| &unit.stack.template);
        let by_digest: BTreeMap<_, _> = templates.map(|template| (digest_of(template), template)).collect();
        let template_of = |stack: &LiveStack| {
            // The outputs of a stack that is being written are those from before, if it has any.
            let is_busy = stack.state() == StackState::Busy;
            if let Some(same) = by_digest.get(&stack.output(output::DIGEST)).filter(|_| !is_busy) {
                return Arc::clone(same);
            }
            let is_needed = is_needed(&stack.part) && (is_busy || stack.was_created());
            Arc::new(is_needed.then(|| facts.template_of(stack)).flatten().cloned().unwrap_or_default())
        };
        let stacks = facts.live.stacks.iter().map(|(name, stack)| {
            let parameters =
                stack.parameters.iter().map(|(key, text)| (key.clone(), Binding::Text(text.clone())));
            let planned = PlannedStack {
                part: stack.part.clone(),
                state: if stack.is_on_its_way_out() { StackState::Unusable } else { stack.state() },
                revision: Revision {
                    template: template_of(stack),
                    parameters: parameters.collect(),
                    tags: stack.tags.clone(),
                },
                outputs: stack.outputs.clone(),
                group: facts.live.groups.get(name).cloned(),
                changed_at: stack.changed_at,
                is_mended: false,
            };
            (name.clone(), planned)
        });
        let busy = facts.live.stacks.iter().filter(|(_, stack)| stack.state() == StackState::Busy);
        let warn = |(name, stack): (_, &LiveStack)| {
            Finding::new(STACK_BUSY, KeyPath::of("name"), format!("stack {name} is {}", stack.status))
        };
        Self {
            cluster,
            facts,
            options,
            units,
            live,
            stacks: stacks.collect(),
            ready: BTreeMap::new(),
            postponed: BTreeMap::new(),
            edited: BTreeMap::new(),
            objects: Some(BTreeMap::new()),
            barrier: After::new(),
            steps: Vec::new(),
            changes: BTreeMap::new(),
            findings: busy.map(warn).collect(),
        }
    }

    pub fn situation(&self) -> Situation<'a> {
        Situation { cluster: self.cluster, facts: self.facts, live: self.live }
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
            allow_disruption: self.options.allow_disruption,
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

    /// The steps after which every chosen part is in place.
    pub fn all_ready(&self, chosen: impl Fn(&Part) -> bool) -> After {
        self.ready.iter().filter(|(part, _)| chosen(part)).flat_map(|(_, steps)| steps).copied().collect()
    }

    /// Steps that use the Kubernetes API also wait for the caller's access to it.
    pub fn with_access(&self, after: &After) -> After {
        after | &self.all_ready(|part| lifecycle(part).admits_caller)
    }

    /// The steps after which every node group is in place.
    pub fn nodes_ready(&self) -> After {
        self.all_ready(|part| lifecycle(part).holds_nodes)
    }

    /// A part's entry in the summary, with at least this effect.
    pub fn change(&mut self, part: &Part, effect: Effect) -> &mut Change {
        let change = self.changes.entry(part.clone()).or_insert_with(|| Change::new(part.clone(), effect));
        change.effect = change.effect.max(effect);
        change
    }

    pub fn create(&mut self, name: &str, part: &Part, revision: Revision, after: &After) -> After {
        let action = Action::CreateStack(self.deployment(name, part, &revision));
        let planned = PlannedStack {
            part: part.clone(),
            state: StackState::Settled,
            revision,
            outputs: Pairs::new(),
            group: None,
            changed_at: i64::MAX,
            is_mended: false,
        };
        self.stacks.insert(name.to_owned(), planned);
        self.step(part, format!("create {part}"), after, action)
    }

    /// Takes a stack to `revision`, unless it is there already.
    pub fn update(&mut self, name: &str, revision: Revision, title: &str, after: &After) -> After {
        let planned = self.stacks[name].clone();
        if planned.revision.is(&revision) {
            return after.clone();
        }
        let diff = Diff::between(&planned.revision, &revision);
        let mut deployment = self.deployment(name, &planned.part, &revision);
        if let Some(creating) = deployment.parameters.get_mut(CREATING) {
            *creating = Binding::Text("false".to_owned());
        }
        let action = Action::UpdateStack { deployment, may_lose: diff.lost() };
        let mut outputs = planned.outputs;
        outputs.retain(|key, _| revision.behind_output(key).iter().all(|id| !diff.replaced.contains(*id)));
        let updated = PlannedStack { part: planned.part.clone(), revision, outputs, ..planned };
        self.stacks.insert(name.to_owned(), updated);
        self.step(&planned.part, format!("{title} {}", planned.part), after, action)
    }

    /// Like [`Self::update`], for a revision on the way, which is worth a step only if a resource changes.
    pub fn pass_through(&mut self, name: &str, revision: Revision, title: &str, after: &After) -> After {
        let old = &self.stacks[name].revision;
        if old.is(&revision) || old.tags == revision.tags && Diff::between(old, &revision).is_empty() {
            return after.clone();
        }
        self.update(name, revision, title, after)
    }

    pub fn delete(&mut self, name: &str, after: &After) -> After {
        let Some(planned) = self.stacks.remove(name) else { return after.clone() };
        self.postponed.remove(name);
        let title = match planned.state {
            StackState::Unusable => format!("clear away the failed stack of {}", planned.part),
            _ => format!("delete {}", planned.part),
        };
        self.step(&planned.part, title, after, Action::DeleteStack { stack: name.to_owned() })
    }

    /// Gets a stack out of a failed state: afterwards it is settled, or gone.
    pub fn recover(&mut self, name: &str) -> After {
        let Some(planned) = self.stacks.get_mut(name) else { return After::new() };
        match planned.state {
            StackState::Unusable => self.delete(name, &After::new()),
            StackState::RollbackFailed => {
                planned.state = StackState::Settled;
                let part = planned.part.clone();
                let action = Action::ContinueRollback { stack: name.to_owned() };
                self.step(&part, format!("finish the rollback of {part}"), &After::new(), action)
            }
            StackState::Settled | StackState::Busy => After::new(),
        }
    }

    /// The group that a stack holds.
    pub fn group_ref(&self, name: &str) -> Option<GroupRef> {
        let planned = self.stacks.get(name)?;
        let live = planned.group.as_ref()?;
        Some(GroupRef { key: planned.part.key.clone(), kind: live.kind, name: live.name.clone() })
    }

    fn deployment(&self, name: &str, part: &Part, revision: &Revision) -> Deployment {
        Deployment {
            stack: name.to_owned(),
            template: Value::clone(&revision.template),
            parameters: revision.parameters.clone(),
            tags: revision.tags.clone(),
            protected: lifecycle(part).protected,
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

/// One pass over the whole spec, with the control plane at one version.
#[derive(Clone, Copy)]
pub(super) struct Round {
    pub version: Version,
    /// The cluster is on its way from another version, or its groups are.
    pub upgrading: bool,
    pub last: bool,
}

impl Round {
    /// The version of a part, which is lower for a group that the spec holds back.
    pub fn version_of(self, group: Option<&NodeGroup>) -> Version {
        group.and_then(|group| group.version).map_or(self.version, |own| own.min(self.version))
    }
}
