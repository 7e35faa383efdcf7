//! The read-only checks: a plan held against the account, before anything is written.
//!
//! [`judge`] is pure. Whatever it needs and the [`Survey`] lacks is noted there as an open question; the
//! caller answers those and judges again, until none is left. So each check says once what it needs, and
//! all that can be asked at the same time is.

mod access;
mod addons;
mod keys;
mod kubernetes;
mod network;
mod nodes;
mod policy;
mod roles;
mod routes;
mod survey;
#[cfg(test)]
pub(crate) mod tests;
mod versions;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
pub use survey::*;

use crate::facts::{Facts, LiveCluster, LiveStack};
use crate::finding::{Code, Finding, KeyPath, account};
use crate::model::Cluster;
use crate::plan::{Action, Binding, Change, Deployment, Effect, Plan};
use crate::stack::{Kind, Part};

/// What is checked.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub cluster: &'a Cluster,
    pub facts: &'a Facts,
    pub plan: &'a Plan,
    /// An upgrade goes ahead in spite of EKS's insights.
    pub force: bool,
}

/// What the checks conclude from the answers so far.
#[derive(Debug, Default)]
pub struct Verdict {
    pub findings: Vec<Finding>,
    /// For each group that is drained, the budgets that would block it.
    pub blocking_budgets: BTreeMap<Part, Vec<String>>,
}

/// Checks what the plan creates or changes, and nothing else, so that an old fault blocks no other edit.
pub fn judge(subject: Subject, survey: &Survey) -> Verdict {
    let mut judge = Judge::new(subject, survey);
    if judge.deletes_cluster() {
        judge.deletion();
    } else {
        judge.cluster_name();
        judge.version();
        judge.control_plane_network();
        judge.secrets_key();
        judge.groups();
        judge.fargate_subnets();
        judge.roles();
        judge.access_entries();
        judge.pod_identities();
        judge.addons();
        judge.package();
        judge.upgrade();
    }
    judge.kubernetes();
    judge.verdict
}

struct Judge<'a> {
    cluster: &'a Cluster,
    facts: &'a Facts,
    plan: &'a Plan,
    force: bool,
    survey: &'a Survey,
    changes: BTreeMap<&'a Part, &'a Change>,
    /// The last state that the plan gives each part's stack.
    deployments: BTreeMap<&'a Part, &'a Deployment>,
    skipped: BTreeSet<&'a str>,
    verdict: Verdict,
}

impl<'a> Judge<'a> {
    fn new(Subject { cluster, facts, plan, force }: Subject<'a>, survey: &'a Survey) -> Self {
        let changes = plan.changes.iter().map(|change| (&change.part, change)).collect();
        let deployments = plan.steps.iter().filter_map(|step| match &step.action {
            Action::CreateStack(deployment) | Action::UpdateStack { deployment, .. } => {
                Some((&step.part, deployment))
            }
            _ => None,
        });
        let (deployments, skipped, verdict) = (deployments.collect(), BTreeSet::new(), Verdict::default());
        Self { cluster, facts, plan, force, survey, changes, deployments, skipped, verdict }
    }

    /// The answer to a question, once there is one. Each reason for having none is reported once.
    fn ask<K: Ord, V>(&mut self, table: &'a Table<K, V>, key: impl Into<K>, at: &KeyPath) -> Option<&'a V> {
        match table.ask(key.into())? {
            Ok(answer) => Some(answer),
            Err(Unanswered(reason)) => {
                if self.skipped.insert(reason) {
                    self.report(account::CHECK_SKIPPED, at, format!("not checked: {reason}"));
                }
                None
            }
        }
    }

    /// Asks about something that must exist, and reports it if it does not.
    fn find<V>(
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

    fn require(&mut self, table: &'a Table<String, bool>, noun: &str, id: &str, at: &KeyPath) {
        if self.ask(table, id, at) == Some(&false) {
            self.missing(noun, id, at);
        }
    }

    fn missing(&mut self, noun: &str, id: &str, at: &KeyPath) {
        self.add(not_found(self.cluster, &self.facts.live.caller.account, noun, id, at.clone()));
    }

    fn report(&mut self, code: &'static Code, at: &KeyPath, message: String) {
        self.add(Finding::new(code, at.clone(), message));
    }

    fn advise(&mut self, code: &'static Code, at: &KeyPath, message: String, help: impl Into<String>) {
        self.add(Finding::new(code, at.clone(), message).help(help));
    }

    fn add(&mut self, finding: Finding) {
        if !self.verdict.findings.contains(&finding) {
            self.verdict.findings.push(finding);
        }
    }

    fn effect(&self, part: &Part) -> Option<Effect> {
        self.changes.get(part).map(|change| change.effect)
    }

    /// Whether the plan makes a part anew, or changes one of its settings whose key holds this word.
    fn touches(&self, part: &Part, word: &str) -> bool {
        self.changes.get(part).is_some_and(|change| match change.effect {
            Effect::Create | Effect::Replace | Effect::Roll => true,
            Effect::InPlace => change
                .settings
                .iter()
                .any(|setting| setting.key.to_lowercase().contains(&word.to_lowercase())),
            Effect::Remove => false,
        })
    }

    /// Whether the plan writes a part's stack, and this text is not in it yet.
    fn brings(&self, part: &Part, text: &str) -> bool {
        let is_there = |stack: &LiveStack| {
            // A template is left unread only if it stays the same, or its stack was never made.
            !stack.outputs.is_empty()
                && stack.template.as_ref().is_none_or(|template| mentions(template, text))
        };
        self.deployments.contains_key(part) && !self.facts.live.stack(part).is_some_and(is_there)
    }

    /// The known values of a part's parameters, once the plan is carried out.
    fn parameters(&self, part: &Part) -> Vec<&'a str> {
        let Some(deployment) = self.deployments.get(part).copied() else {
            let live = self.facts.live.stack(part).into_iter().flat_map(|stack| stack.parameters.values());
            return live.map(String::as_str).collect();
        };
        let text =
            |binding: &'a Binding| if let Binding::Text(text) = binding { Some(text.as_str()) } else { None };
        deployment.parameters.values().filter_map(text).collect()
    }

    fn creates(&self, part: impl Into<Part>) -> bool {
        self.effect(&part.into()) == Some(Effect::Create)
    }

    fn live_cluster(&self) -> Option<&'a LiveCluster> {
        self.facts.live.cluster_of(&self.cluster.target)
    }

    /// A property of each resource of a type in the stack that the plan gives a part, where it is a literal.
    fn planned(&self, part: &Part, resource_type: &str, property: &str) -> Vec<&'a str> {
        let resources =
            self.deployments.get(part).copied().and_then(|it| it.template["Resources"].as_object());
        let of_type =
            resources.into_iter().flatten().filter(|(_, resource)| resource["Type"] == resource_type);
        of_type.filter_map(|(_, resource)| resource["Properties"][property].as_str()).collect()
    }

    /// A failed first creation is deleted too, but then made again.
    fn deletes_cluster(&self) -> bool {
        let deletes = |step: &crate::plan::Step| matches!(step.action, Action::DeleteStack { .. });
        !self.deployments.contains_key(&Part::from(Kind::Cluster))
            && self.plan.steps.iter().any(|step| step.part.kind == Kind::Cluster && deletes(step))
    }
}

/// The finding for something that a spec names and the account lacks.
pub fn not_found(cluster: &Cluster, account: &str, noun: &str, id: &str, at: KeyPath) -> Finding {
    let region = &cluster.target.region;
    let message = format!("{noun} `{id}` was not found in account {account} ({region})");
    Finding::new(account::NOT_FOUND, at, message)
}

fn mentions(value: &Value, text: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| mentions(item, text)),
        Value::Object(fields) => fields.values().any(|field| mentions(field, text)),
        _ => value == text,
    }
}

/// Names in running text, cut short when there are many.
fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 8;
    let mut words: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if words.len() > SHOWN {
        let more = words.split_off(SHOWN).len();
        words.push(format!("and {more} more"));
    }
    words.join(", ")
}
