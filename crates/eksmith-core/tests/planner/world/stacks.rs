//! What a stack makes of its template in the pretend AWS.

use std::collections::BTreeSet;

use eksmith_core::cfn::names::{PAUSED_TAG, ROLLING_TAG};
use eksmith_core::cfn::{ASG_TAGS, Kind, Part};
use eksmith_core::facts::*;
use eksmith_core::model::*;
use eksmith_core::plan::{Binding, Deployment};
use serde_json::Value;

use super::World;

impl World {
    pub(super) fn resolve(&mut self, binding: &Binding) -> String {
        match binding {
            Binding::Text(text) => text.clone(),
            Binding::Output { stack, key } => self.facts.live.stacks[stack].outputs[key].clone(),
            Binding::Cluster(attribute) => {
                self.facts.live.cluster.as_ref().unwrap().attribute(*attribute).unwrap()
            }
            Binding::List(items) => items.iter().map(|item| self.resolve(item)).collect::<Vec<_>>().join(","),
            Binding::LiveSize { group, size } => size.settle(self.named(group).desired).to_string(),
            Binding::Previous => unreachable!("only a parameter has a previous value"),
        }
    }

    pub(super) fn deploy(&mut self, part: &Part, deployment: &Deployment) {
        let Deployment { stack: name, template, tags, .. } = deployment;
        let old = self.facts.live.stacks.get(name).cloned();
        let mut parameters = Pairs::new();
        for (key, binding) in &deployment.parameters {
            assert!(template["Parameters"][key].is_object(), "{name} has no parameter {key}");
            let previous =
                (*binding == Binding::Previous).then(|| old.as_ref().unwrap().parameters[key].clone());
            parameters.insert(key.clone(), previous.unwrap_or_else(|| self.resolve(binding)));
        }
        let output = |(key, output): (&String, &Value)| {
            let value = fill(&output["Value"], &parameters);
            (key.clone(), value.as_str().map_or_else(|| format!("{name}/{key}."), String::from))
        };
        self.clock += 1;
        let stack = LiveStack {
            id: name.clone(),
            part: part.clone(),
            status: "UPDATE_COMPLETE".into(),
            created_at: old.as_ref().map_or(self.clock, |old| old.created_at),
            changed_at: self.clock,
            outputs: template["Outputs"].as_object().unwrap().iter().map(output).collect(),
            parameters,
            tags: tags.clone(),
        };
        let before = old.map(|old| Stored::of(&self.templates[name], &old));
        let now = Stored::of(template, &stack);
        self.templates.insert(name.clone(), template.clone());
        match part.kind {
            Kind::Cluster => self.deploy_cluster(before.as_ref(), &now),
            Kind::Logs => {
                self.log_retention_days = text(&properties(&now, "LogGroup")["RetentionInDays"]).parse().ok()
            }
            Kind::Group => self.deploy_group(deployment, before.as_ref(), &now),
            _ => {}
        }
        self.facts.live.stacks.insert(name.clone(), stack);
    }

    fn deploy_cluster(&mut self, old: Option<&Stored>, stack: &Stored) {
        let new = properties(stack, "Cluster");
        let mut version: Version = text(&new["Version"]).parse().unwrap();
        if let (Some(old), Some(live)) = (old, &self.facts.live.cluster) {
            let changed = changed(&properties(old, "Cluster"), &new, &["Tags"]);
            assert!(changed.len() <= 1, "EKS takes one kind of update at a time: {changed:?}");
            if changed == ["Version"] {
                assert_eq!(version.minor, live.version.minor + 1);
            } else {
                version = live.version;
            }
        }
        let network = &new["ResourcesVpcConfig"];
        let logs = &new["Logging"]["ClusterLogging"]["EnabledTypes"];
        self.facts.live.cluster = Some(LiveCluster {
            arn: "arn:cluster".into(),
            status: "ACTIVE".into(),
            version,
            endpoint: "https://example.test".into(),
            certificate_authority: "Y2E=".into(),
            service_cidr: "172.20.0.0/16".parse().ok(),
            security_group_id: "sg-1".into(),
            vpc_id: "vpc-1".into(),
            subnet_ids: Vec::new(),
            oidc_issuer: "https://oidc.example.test".into(),
            access_entries: true,
            endpoint_access: EndpointAccess {
                public: network["EndpointPublicAccess"] == true,
                private: network["EndpointPrivateAccess"] == true,
                public_cidrs: items(&network["PublicAccessCidrs"]).map(text).collect(),
            },
            logs: items(logs).map(|log| text(&log["Type"])).collect(),
            deletion_protection: new["DeletionProtection"] == true,
        });
    }

    fn deploy_group(&mut self, deployment: &Deployment, old: Option<&Stored>, stack: &Stored) {
        let (reference, new) = (deployment.group.as_ref().unwrap(), properties(stack, "Group"));
        let managed = reference.kind == GroupKind::Managed;
        let sizes = if managed { &new["ScalingConfig"] } else { &new };
        let number = |value: &Value| text(value).parse::<u32>().unwrap();
        let version = new["Version"].as_str().map(|version| version.parse::<Version>().unwrap());
        let control_plane = self.facts.live.cluster.as_ref().unwrap().version;
        assert!(
            version
                .is_none_or(|version| version == control_plane || old.is_some() && version < control_plane)
        );
        let live = self.facts.live.groups.entry(deployment.stack.clone()).or_insert_with(|| LiveGroup {
            kind: reference.kind,
            name: reference.name.clone(),
            arn: reference.name.clone(),
            status: "ACTIVE".into(),
            issues: Vec::new(),
            min: 0,
            max: 0,
            desired: stack.parameters["DesiredSize"].parse().unwrap(),
            version,
            labels: Pairs::new(),
            taints: BTreeSet::new(),
            tags: Pairs::new(),
            asg_name: None,
            asg_tags: Pairs::new(),
            instances: Vec::new(),
        });
        (live.min, live.max, live.version) = (number(&sizes["MinSize"]), number(&sizes["MaxSize"]), version);
        assert!(live.desired <= live.max, "AWS would choose which nodes to end");
        assert!(old.is_some() || live.desired >= live.min, "AWS refuses a size below the minimum");
        live.desired = live.desired.max(live.min);
        let launch_template = |stack| properties(stack, "LaunchTemplate");
        let new_template = old.is_some_and(|old| launch_template(old) != launch_template(stack));
        let before = old.map(|old| properties(old, "Group")).unwrap_or_default();
        if managed {
            let changed = changed(&before, &new, &["Version", "ReleaseVersion"]);
            let new_version =
                old.is_some() && ["Version", "ReleaseVersion"].iter().any(|key| before[key] != new[key]);
            let kinds = [new_version, new_template, !changed.is_empty()].iter().filter(|kind| **kind).count();
            assert!(kinds <= 1, "CloudFormation refuses a roll beside {changed:?}");
            if before["Labels"] != new["Labels"] {
                live.labels = serde_json::from_value(new["Labels"].clone()).unwrap_or_default();
            }
            if before["Taints"] != new["Taints"] {
                let effect = |taint: &Value| {
                    TaintEffect::ALL.into_iter().find(|effect| taint["Effect"] == effect.eks()).unwrap()
                };
                let taint = |taint: &Value| Taint {
                    key: text(&taint["Key"]),
                    value: text(&taint["Value"]),
                    effect: effect(taint),
                };
                live.taints = items(&new["Taints"]).map(taint).collect();
            }
            live.tags = serde_json::from_value(new["Tags"].clone()).unwrap();
        } else {
            assert!(
                old.is_none() || stack.parameters["Creating"] == "false",
                "the update would reset the size"
            );
            live.asg_tags.retain(|key, _| [PAUSED_TAG, ROLLING_TAG].contains(&key.as_str()));
            live.asg_tags.extend(
                serde_json::from_value::<Pairs>(deployment.template.pointer(ASG_TAGS).unwrap().clone())
                    .unwrap(),
            );
            if new_template {
                let instance =
                    |number| LiveInstance { id: format!("i-{number}"), zone: String::new(), outdated: true };
                live.instances = (0..live.desired).map(instance).collect();
            }
        }
    }
}

pub(super) fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// What a stack was last given.
struct Stored {
    template: Value,
    parameters: Pairs,
}

impl Stored {
    fn of(template: &Value, stack: &LiveStack) -> Self {
        Self { template: template.clone(), parameters: stack.parameters.clone() }
    }
}

fn properties(stack: &Stored, id: &str) -> Value {
    fill(&stack.template["Resources"][id]["Properties"], &stack.parameters)
}

fn changed(old: &Value, new: &Value, ignored: &[&str]) -> Vec<String> {
    let keys: BTreeSet<&String> =
        [old, new].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
    keys.into_iter().filter(|key| old[key] != new[key] && !ignored.contains(&key.as_str())).cloned().collect()
}

fn fill(value: &Value, parameters: &Pairs) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|item| fill(item, parameters)).collect(),
        Value::Object(fields) => match value["Ref"].as_str().and_then(|name| parameters.get(name)) {
            Some(text) => text.as_str().into(),
            None => Value::Object(
                fields.iter().map(|(key, field)| (key.clone(), fill(field, parameters))).collect(),
            ),
        },
        other => other.clone(),
    }
}
