//! What the checks that hold a plan against the account work with.
//!
//! A check asks a typed question of the plan, such as [`AccountChecks::renews`], to learn whether it is needed, and
//! asks the survey for what it must know. So each says once what it needs, and all that can be asked at the same
//! time is.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::setting::Setting;
use crate::cfn::{Binding, Kind, Part, digest_of, output};
use crate::facts::{Facts, LiveCluster, LiveStack, Table, Unanswered};
use crate::finding::account::{CHECK_SKIPPED, NOT_FOUND};
use crate::finding::{Code, Finding, KeyPath};
use crate::model::Cluster;
use crate::parts::Situation;
use crate::steps::{Action, Change, Deployment, Effect, Impact, Plan, Step};

/// What the checks conclude from the answers so far.
#[derive(Debug, Default)]
pub struct Checked {
    /// The faults, and the checks that could not be made.
    pub findings: Vec<Finding>,
    /// For each group that is drained, the budgets that would block it.
    pub blocking_budgets: BTreeMap<Part, Vec<String>>,
    /// For each group that is drained, what that means for the workloads on it.
    pub impacts: BTreeMap<Part, Impact>,
}

/// Each part's folder adds its checks to this.
pub struct AccountChecks<'a> {
    pub cluster: &'a Cluster,
    pub facts: &'a Facts,
    pub plan: &'a Plan,
    pub force: bool,
    pub changes: BTreeMap<&'a Part, &'a Change>,
    /// The last state that the plan gives each part's stack.
    pub deployments: BTreeMap<&'a Part, &'a Deployment>,
    skipped: BTreeSet<&'a str>,
    pub outcome: Checked,
}

impl<'a> AccountChecks<'a> {
    pub fn new(cluster: &'a Cluster, facts: &'a Facts, plan: &'a Plan, force: bool) -> Self {
        let changes = plan.changes.iter().map(|change| (&change.part, change)).collect();
        let deployments = plan.steps.iter().filter_map(|step| match &step.action {
            Action::CreateStack(deployment) | Action::UpdateStack { deployment, .. } => {
                Some((&step.part, deployment))
            }
            _ => None,
        });
        let (deployments, skipped, outcome) = (deployments.collect(), BTreeSet::new(), Checked::default());
        Self { cluster, facts, plan, force, changes, deployments, skipped, outcome }
    }

    /// The answer to a question, once there is one. Each reason for having none is reported once.
    pub fn ask<K: Ord, V>(
        &mut self,
        table: &'a Table<K, V>,
        key: impl Into<K>,
        at: &KeyPath,
    ) -> Option<&'a V> {
        match table.ask(key)? {
            Ok(answer) => Some(answer),
            Err(Unanswered { reason, request_id, .. }) => {
                if self.skipped.insert(reason) {
                    let id = request_id.as_ref().map(|id| format!(" [request id {id}]")).unwrap_or_default();
                    self.report(CHECK_SKIPPED, at, format!("not checked: {reason}{id}"));
                }
                None
            }
        }
    }

    /// Asks about something that must exist, and reports it if it does not.
    pub fn find<V>(
        &mut self,
        table: &'a Table<String, Option<V>>,
        noun: &str,
        id: &str,
        at: &KeyPath,
    ) -> Option<&'a V> {
        let found = self.ask(table, id, at)?;
        if found.is_none() {
            self.missing(noun, id, at);
        }
        found.as_ref()
    }

    pub fn require(&mut self, table: &'a Table<String, bool>, noun: &str, id: &str, at: &KeyPath) {
        if self.ask(table, id, at) == Some(&false) {
            self.missing(noun, id, at);
        }
    }

    pub fn missing(&mut self, noun: &str, id: &str, at: &KeyPath) {
        self.report(NOT_FOUND, at, not_found(self.cluster, self.facts, noun, id));
    }

    pub fn report(&mut self, code: &'static Code, at: &KeyPath, message: String) {
        self.add(Finding::new(code, at.clone(), message));
    }

    pub fn advise(&mut self, code: &'static Code, at: &KeyPath, message: String, help: impl Into<String>) {
        self.add(Finding::new(code, at.clone(), message).help(help));
    }

    pub fn add(&mut self, finding: Finding) {
        if !self.outcome.findings.contains(&finding) {
            self.outcome.findings.push(finding);
        }
    }

    pub fn effect(&self, part: &Part) -> Option<Effect> {
        self.changes.get(part).map(|change| change.effect)
    }

    pub fn situation(&self) -> Situation<'a> {
        Situation::new(self.cluster, self.facts)
    }

    /// Whether the plan makes a part anew, or replaces its nodes. Then all that the part names must be fit.
    pub fn renews(&self, part: &Part) -> bool {
        matches!(self.effect(part), Some(Effect::Create | Effect::Replace | Effect::Roll))
    }

    /// Whether the plan renews a part, or changes one of these settings of it.
    pub fn sets(&self, part: &Part, settings: &[Setting]) -> bool {
        let edited = self.changes.get(part).filter(|change| change.effect == Effect::InPlace);
        let mut edits = edited.into_iter().flat_map(|change| &change.settings);
        self.renews(part) || edits.any(|edit| settings.iter().any(|setting| setting.holds(&edit.key)))
    }

    /// Whether the plan adds nodes to a group that stays.
    pub fn grows(&self, part: &Part) -> bool {
        let now = |name: &str| {
            self.facts.live.groups.values().find(|live| live.name == name).map(|live| live.desired)
        };
        self.changes.contains_key(part)
            && self.plan.steps.iter().any(|step| match &step.action {
                Action::Resize { group, size, .. } if step.part == *part => {
                    now(&group.name).is_some_and(|now| size.settle(now) > now)
                }
                _ => false,
            })
    }

    /// Whether the plan writes a part's stack, and this text is not in it yet.
    pub fn brings(&self, part: &Part, text: &str) -> bool {
        let Some(deployment) = self.deployments.get(part) else { return false };
        let is_there = |stack: &LiveStack| {
            stack.output(output::DIGEST) == digest_of(&deployment.template)
                || self.facts.template_of(stack).is_none_or(|template| mentions(template, text))
        };
        !self.facts.live.stack(part).filter(|stack| stack.was_created()).is_some_and(is_there)
    }

    /// The known values of the parameters that the plan gives a part's stack.
    pub fn parameters(&self, part: &Part) -> impl Iterator<Item = &'a str> + use<'a> {
        let values = self.deployments.get(part).copied().into_iter().flat_map(|it| it.parameters.values());
        values
            .filter_map(|binding| if let Binding::Text(text) = binding { Some(text.as_str()) } else { None })
    }

    pub fn creates(&self, part: impl Into<Part>) -> bool {
        self.effect(&part.into()) == Some(Effect::Create)
    }

    pub fn live_cluster(&self) -> Option<&'a LiveCluster> {
        self.facts.live.cluster_of(&self.cluster.target)
    }

    /// Whether what a part is about to make may exist already. A failed stack takes its own with it.
    pub fn may_collide(&self, part: &Part) -> bool {
        self.live_cluster().is_some_and(|live| !live.is_being_created())
            && self.facts.live.stack(part).is_none_or(LiveStack::was_created)
    }

    /// A property of each resource of a type in the stack that the plan gives a part, where it is a literal.
    pub fn planned(&self, part: &Part, resource_type: &str, property: &str) -> Vec<&'a str> {
        let resources =
            self.deployments.get(part).copied().and_then(|it| it.template["Resources"].as_object());
        let of_type =
            resources.into_iter().flatten().filter(|(_, resource)| resource["Type"] == resource_type);
        of_type.filter_map(|(_, resource)| resource["Properties"][property].as_str()).collect()
    }

    /// Whether the plan deletes the cluster for good. The stack of a first creation that failed is deleted
    /// too, but then made again, and does not count.
    pub fn deletes_cluster(&self) -> bool {
        let deletes = |step: &Step| matches!(step.action, Action::DeleteStack { .. });
        !self.deployments.contains_key(&Part::from(Kind::Cluster))
            && self.plan.steps.iter().any(|step| step.part.kind == Kind::Cluster && deletes(step))
    }
}

/// Says that the account lacks something that a spec names.
pub fn not_found(cluster: &Cluster, facts: &Facts, noun: &str, id: &str) -> String {
    let (account, region) = (&facts.live.caller.account, &cluster.target.region);
    format!("{noun} `{id}` was not found in account {account} ({region})")
}

/// Whether any value in a piece of a template is just this text.
pub fn mentions(value: &Value, text: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| mentions(item, text)),
        Value::Object(fields) => fields.values().any(|field| mentions(field, text)),
        _ => value == text,
    }
}

/// Names in running text, cut short when there are many.
pub fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 8;
    let mut words: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if words.len() > SHOWN {
        let more = words.split_off(SHOWN).len();
        words.push(format!("and {more} more"));
    }
    words.join(", ")
}
