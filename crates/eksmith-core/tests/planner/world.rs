//! A pretend AWS that carries out steps on facts, and fails the test at a step that would do harm.

use std::collections::{BTreeMap, BTreeSet};

use eksmith_core::cfn::names::{self, DIGEST_ANNOTATION, PAUSED_TAG};
use eksmith_core::cfn::{ASG_TAGS, Kind, Part};
use eksmith_core::facts::*;
use eksmith_core::finding::Finding;
use eksmith_core::model::*;
use eksmith_core::plan::{self, Action, Binding, Deployment, GroupRef, Options, Plan};
use eksmith_core::spec;
use serde_json::Value;

pub const CALLER: &str = "arn:aws:iam::111122223333:role/team/deployer";

#[derive(Clone, Default)]
pub struct World {
    pub facts: Facts,
    /// Counts the images that AWS has published.
    pub release: u32,
    pub options: Options,
    pub zones: Vec<Zone>,
    /// By stack id.
    templates: BTreeMap<String, Value>,
    objects: BTreeMap<ObjectId, String>,
    drained: BTreeSet<String>,
    clock: i64,
}

/// A spec with a name, a region and, unless it has one, a version.
pub fn cluster(body: &str) -> Cluster {
    let version = if body.lines().any(|line| line.starts_with("version:")) { "" } else { "version: 1.34\n" };
    spec::parse(&format!("name: shop\nregion: eu-west-1\n{version}{body}"))
        .unwrap_or_else(|faults| panic!("{faults:#?}"))
}

impl World {
    pub fn new() -> Self {
        let mut world = Self::default();
        world.facts.live.caller =
            Caller { account: "111122223333".into(), principal: CALLER.into(), path_is_guessed: false };
        let zone =
            |(number, letter)| Zone { id: format!("euw1-az{number}"), name: format!("eu-west-1{letter}") };
        world.zones = [(1, 'c'), (2, 'a'), (3, 'b')].map(zone).into();
        world
    }

    pub fn with(body: &str) -> Self {
        let mut world = Self::new();
        world.apply(body);
        world
    }

    /// Runs `ask` until the survey has no open question, as `eksmith-deploy` does.
    fn answering<T>(&self, ask: impl Fn(&Facts) -> T) -> T {
        fn answer<K: Ord, V>(table: &mut Table<K, V>, of: impl Fn(&K) -> V) -> bool {
            let open = table.take_open();
            let any = !open.is_empty();
            for key in open.into_keys() {
                let value = of(&key);
                table.set(key, value);
            }
            any
        }
        let addon = |(_, version): &(String, Version)| {
            AddonVersions::of(
                (0..3).map(|back| (format!("v1.{}.0-eksbuild.1", version.minor + 1 - back), back == 1)),
            )
        };
        let image = |name: &String| {
            let hash = names::digest(format!("{name}{}", self.release), 17);
            Some(if name.ends_with("image_id") { format!("ami-{hash}") } else { format!("release-{hash}") })
        };
        let mut facts = self.facts.clone();
        loop {
            let outcome = ask(&facts);
            let survey = &mut facts.survey;
            let asked = [
                answer(&mut survey.templates, |id| self.templates[id].clone()),
                answer(&mut survey.zones, |()| self.zones.clone()),
                answer(&mut survey.addon_versions, addon),
                answer(&mut survey.image_parameters, image),
                answer(&mut survey.packages, |_| {
                    Some(Package { path: "drainer.zip".into(), key: "1.zip".into() })
                }),
                answer(&mut survey.kubernetes, |()| {
                    Some(KubeFacts { objects: self.objects.clone(), ..KubeFacts::default() })
                }),
            ];
            if !asked.contains(&true) {
                return outcome;
            }
        }
    }

    pub fn try_plan(&self, body: &str) -> (Plan, Vec<Finding>) {
        let cluster = cluster(body);
        self.answering(|facts| plan::apply(&cluster, facts, &self.options))
    }

    pub fn plan(&self, body: &str) -> Plan {
        let (plan, findings) = self.try_plan(body);
        assert!(!findings.iter().any(Finding::is_error), "{findings:#?}");
        plan
    }

    pub fn plan_destroy(&self, body: &str) -> (Plan, Vec<Finding>) {
        self.answering(|facts| plan::destroy(&cluster(body), facts))
    }

    pub fn apply(&mut self, body: &str) -> Plan {
        let plan = self.plan(body);
        self.run(&plan, 0..plan.steps.len());
        plan
    }

    pub fn group(&mut self, key: &str) -> &mut LiveGroup {
        let part = Part::new(Kind::Group, key);
        let (stack, _) = self.facts.live.stacks.iter().find(|(_, stack)| stack.part == part).unwrap();
        self.facts.live.groups.get_mut(stack).unwrap()
    }

    pub fn run(&mut self, plan: &Plan, order: impl IntoIterator<Item = usize>) {
        let tearing_down = plan.steps.iter().any(|step| step.action == Action::SweepLoadBalancers);
        for index in order {
            let step = &plan.steps[index];
            self.act(&step.part, &step.action, tearing_down);
        }
    }

    fn named(&mut self, group: &GroupRef) -> &mut LiveGroup {
        self.facts.live.groups.values_mut().find(|live| live.name == group.name).expect("the group exists")
    }

    fn act(&mut self, part: &Part, action: &Action, tearing_down: bool) {
        match action {
            Action::CreateStack(deployment) => {
                assert!(
                    !self.facts.live.stacks.contains_key(&deployment.stack),
                    "{} exists",
                    deployment.stack
                );
                self.deploy(part, deployment);
            }
            Action::UpdateStack { deployment, .. } => {
                assert!(
                    self.facts.live.stacks.contains_key(&deployment.stack),
                    "{} is not ours",
                    deployment.stack
                );
                self.deploy(part, deployment);
            }
            Action::DeleteStack { stack } => self.delete(stack, tearing_down),
            Action::Resize { group, size, .. } => {
                let live = self.named(group);
                (live.min, live.max, live.desired) = (size.min, size.max, size.settle(live.desired));
            }
            Action::MendManagedGroup { group, labels, taints, tags } => {
                let live = self.named(group);
                (live.labels, live.taints) = (labels.clone(), taints.clone());
                live.tags.extend(tags.clone());
            }
            Action::TagAutoScalingGroup { group, set, remove } => {
                let tags = &mut self.named(group).asg_tags;
                tags.extend(set.clone());
                tags.retain(|key, _| !remove.contains(key));
            }
            Action::Roll { group, .. } => self.named(group).instances.clear(),
            Action::Freeze { group, .. } => {
                let live = self.named(group);
                live.asg_tags.insert(PAUSED_TAG.into(), "Launch".into());
                live.max = live.desired.max(1);
            }
            Action::Thaw { group } => {
                self.named(group).asg_tags.remove(PAUSED_TAG);
                self.drained.remove(&group.name);
            }
            Action::Drain { group, .. } => {
                assert!(self.named(group).asg_tags.contains_key(PAUSED_TAG), "{} may still grow", group.name);
                self.drained.insert(group.name.clone());
            }
            Action::ApplyObjects { objects, fill } => {
                fill.values().for_each(|binding| drop(self.resolve(binding)));
                for object in objects {
                    let (id, metadata) = (&object["metadata"]["name"], &object["metadata"]);
                    let id = ObjectId {
                        api_version: text(&object["apiVersion"]),
                        kind: text(&object["kind"]),
                        namespace: metadata["namespace"].as_str().map(String::from),
                        name: text(id),
                    };
                    self.objects.insert(id, text(&metadata["annotations"][DIGEST_ANNOTATION]));
                }
            }
            Action::RemoveObjects { objects } => {
                self.objects.retain(|id, _| !objects.contains(id));
            }
            Action::AwaitReady { group, .. } | Action::ReleaseHook { group } => {
                drop(self.named(group).desired.to_string())
            }
            Action::UploadPackage { bucket, .. } => drop(self.resolve(bucket)),
            _ => {}
        }
    }

    fn delete(&mut self, name: &str, tearing_down: bool) {
        let stack = self.facts.live.stacks.remove(name).expect("only our own stacks are deleted");
        if let Some(group) = self.facts.live.groups.remove(name) {
            assert!(tearing_down || self.drained.remove(&group.name), "{name} was not drained");
        }
        assert!(
            tearing_down
                || !matches!(stack.part.kind, Kind::Cluster | Kind::Network)
                || stack.state() == StackState::Unusable
        );
        for made in stack.outputs.values().filter(|value| value.starts_with(name)) {
            let uses = |other: &&LiveStack| other.parameters.values().any(|value| value.contains(made));
            assert_eq!(
                self.facts.live.stacks.values().find(uses).map(|user| &user.part),
                None,
                "{made} is in use"
            );
        }
        if stack.part.kind == Kind::Cluster {
            assert!(self.facts.live.groups.is_empty());
            self.facts.live.cluster = None;
        }
    }

    fn resolve(&mut self, binding: &Binding) -> String {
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

    fn deploy(&mut self, part: &Part, deployment: &Deployment) {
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
            live.asg_tags.retain(|key, _| key == PAUSED_TAG);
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

fn text(value: &Value) -> String {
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
