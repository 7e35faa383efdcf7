//! Inline policies, as far as IAM's grammar goes.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::catalog;
use crate::finding::KeyPath;
use crate::finding::offline::{INVALID_POLICY, ROLE_CONFLICT};
use crate::model::RoleDefinition;
use crate::parts::checking::arn::Arn;
use crate::parts::checking::spec::SpecChecks;
use crate::parts::checking::text;
use crate::suggest::{choose, quoted};

/// In characters without white space, for all the inline policies of a role together. IAM User Guide, "IAM
/// and STS character limits".
const LARGEST: usize = 10_240;

/// These and the rules below are from IAM User Guide, "Grammar of the IAM JSON policy language", and from its
/// pages on `Version` and `Sid`.
const DOCUMENT_KEYS: [&str; 3] = ["Version", "Id", "Statement"];
const STATEMENT_KEYS: [&str; 7] =
    ["Sid", "Effect", "Action", "NotAction", "Resource", "NotResource", "Condition"];

/// IAM takes one value wherever it takes a list.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

pub fn allowed_actions(document: &Value) -> impl Iterator<Item = &str> {
    let allowing = items(&document["Statement"]).iter().filter(|statement| statement["Effect"] == "Allow");
    allowing.flat_map(|statement| items(&statement["Action"])).filter_map(Value::as_str)
}

impl SpecChecks<'_> {
    pub fn inline_policies(&mut self, role: &RoleDefinition, path: &KeyPath) {
        let mut names = BTreeSet::new();
        for (name, document) in &role.policies {
            self.name(name, &text::IAM, path.name(name), "a policy");
            if !names.insert(name.to_lowercase()) {
                self.advise(
                    ROLE_CONFLICT,
                    path.name(name),
                    format!("{} differs from another policy only in case", quoted(name)),
                    "Rename one.",
                );
            }
            self.document(document, &path.name(name));
        }
        let presets = role.presets.iter().filter_map(|name| catalog::preset(name, &self.cluster.target));
        let of_presets = presets
            .filter(|preset| !preset.statements.is_empty())
            .map(|preset| json!({"Version": "2012-10-17", "Statement": preset.statements}));
        let length = |document: &Value| document.to_string().chars().filter(|c| !c.is_whitespace()).count();
        let size = role.policies.values().map(length).sum::<usize>()
            + of_presets.map(|document| length(&document)).sum::<usize>();
        if size > LARGEST {
            let message =
                format!("the role's inline policies and presets have {size} characters; IAM takes {LARGEST}");
            self.advise(
                INVALID_POLICY,
                path.clone(),
                message,
                "Move some into a managed policy, and attach that by its ARN.",
            );
        }
    }

    fn document(&mut self, document: &Value, path: &KeyPath) {
        self.policy_keys(document, &DOCUMENT_KEYS, path);
        if !["2012-10-17", "2008-10-17"].iter().any(|version| document["Version"] == *version) {
            self.advise(
                INVALID_POLICY,
                path.keys("Version"),
                "this is not a version of the policy language",
                "Write `2012-10-17`, or leave it out.",
            );
        }
        let statements = items(&document["Statement"]);
        if statements.is_empty() {
            self.report(INVALID_POLICY, path.clone(), "the policy has no statement");
        }
        let mut ids = BTreeSet::new();
        for (index, statement) in statements.iter().enumerate() {
            let path = path.keys("Statement").name(index);
            let sid = statement["Sid"].as_str().filter(|sid| !sid.is_empty());
            if sid.is_some_and(|sid| !sid.chars().all(|c| c.is_ascii_alphanumeric()) || !ids.insert(sid)) {
                let help = "Use only letters and digits, and each `Sid` once in a policy.";
                self.advise(INVALID_POLICY, path.keys("Sid"), "IAM does not take this statement id", help);
            }
            if self.policy_keys(statement, &STATEMENT_KEYS, &path) {
                self.statement(statement, &path);
            }
        }
    }

    /// Whether all of a map's keys are known.
    fn policy_keys(&mut self, map: &Value, known: &[&str], path: &KeyPath) -> bool {
        let before = self.findings.len();
        for key in map
            .as_object()
            .into_iter()
            .flat_map(|map| map.keys())
            .filter(|key| !known.contains(&key.as_str()))
        {
            let help = match key.ends_with("Principal") {
                true => "A role's own policy names no principal. Services that may assume it go in `trust`."
                    .into(),
                false => choose(key, known),
            };
            self.advise(
                INVALID_POLICY,
                path.name(key),
                format!("a policy has no {} here", quoted(key)),
                help,
            );
        }
        self.findings.len() == before
    }

    fn statement(&mut self, statement: &Value, path: &KeyPath) {
        if statement["Effect"] != "Allow" && statement["Effect"] != "Deny" {
            self.report(
                INVALID_POLICY,
                path.keys("Effect"),
                "a statement's `Effect` must be `Allow` or `Deny`",
            );
        }
        for (key, opposite) in [("Action", "NotAction"), ("Resource", "NotResource")] {
            if items(&statement[key]).is_empty() == items(&statement[opposite]).is_empty() {
                self.report(
                    INVALID_POLICY,
                    path.keys(key),
                    format!("a statement needs either `{key}` or `{opposite}`"),
                );
            }
            for written in [key, opposite] {
                for item in items(&statement[written]).iter().filter(|item| *item != "*") {
                    let text = item.as_str().map_or_else(|| item.to_string(), String::from);
                    let path = path.keys(written).name(&text);
                    if key == "Action" { self.action(&text, path) } else { self.resource(&text, path) }
                }
            }
        }
    }

    fn action(&mut self, action: &str, path: KeyPath) {
        let is_word = |word: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_*?".contains(c))
        };
        if !action.split_once(':').is_some_and(|(service, name)| is_word(service) && is_word(name)) {
            let help = "Write `service:Action`, as in `s3:GetObject`, with no space.";
            self.advise(INVALID_POLICY, path, format!("{} is not an action", quoted(action)), help);
        }
    }

    fn resource(&mut self, resource: &str, path: KeyPath) {
        let own = self.cluster.target.region.partition().to_string();
        // A wildcard may stand for an ARN's last several parts.
        let partition = resource.strip_prefix("arn:").and_then(|rest| rest.split(':').next());
        match partition.filter(|_| Arn::parse(resource).is_some() || resource.ends_with('*')) {
            _ if resource.contains("${AWS::") => {
                let help = "Nothing is interpolated. Write the value itself, or `*`.";
                self.advise(
                    INVALID_POLICY,
                    path,
                    format!("{} holds a CloudFormation placeholder", quoted(resource)),
                    help,
                );
            }
            Some(partition) if partition == own || partition.contains('*') => {}
            Some(_) => self.wrong_partition(resource, path),
            None => self.advise(
                INVALID_POLICY,
                path,
                format!("{} is not a resource", quoted(resource)),
                "Write an ARN, or `\"*\"`.",
            ),
        }
    }
}
