//! Facts to plan from.

use std::collections::BTreeSet;

use eksmith_core::catalog;
use eksmith_core::cfn::names;
use eksmith_core::cfn::output;
use eksmith_core::facts::{
    AddonVersions, Caller, DefaultRoute, EndpointAccess, Facts, KubeFacts, LiveCluster, LiveGroup, LiveStack,
    Package, RouteTable, Routes, SubnetFacts, Zone,
};
use eksmith_core::model::{Cluster, Creator, Drainer, InstanceType, Pairs, Version};
use eksmith_core::plan::{self, Action, Binding};

const VPC: &str = "vpc-0123456789abcdef0";
const PRINCIPAL: &str = "arn:aws:iam::111122223333:role/admin";

/// An account that has nothing of the spec yet. Fills in what the model leaves to AWS.
pub fn empty_account(cluster: &mut Cluster) -> Facts {
    let version = *cluster.version.get_or_insert(Version { minor: 36 });
    if cluster.access.creator == Creator::Unknown {
        cluster.access.creator = Creator::Known(PRINCIPAL.into());
    }
    for own in cluster.node_groups.values_mut().filter_map(|group| group.launch_template.as_mut()) {
        own.has_image = Some(false);
        own.instance_type =
            Some(InstanceType { name: "m6i.large".into(), hardware: catalog::hardware("m6i.large") });
    }
    let mut facts = Facts::default();
    facts.live.caller =
        Caller { account: "111122223333".into(), principal: PRINCIPAL.into(), path_is_guessed: false };
    let survey = &mut facts.survey;
    let zones = (1..)
        .zip('a'..='c')
        .map(|(number, letter)| Zone { id: format!("euw1-az{number}"), name: format!("eu-west-1{letter}") });
    let zones = Vec::from_iter(zones);
    let subnets = Vec::from_iter((0..6).map(|index| format!("subnet-0123456789abcdef{index}")));
    for (index, id) in subnets.iter().enumerate() {
        survey
            .subnets
            .set(id, Some(SubnetFacts { zone: zones[index % 2].name.clone(), ..SubnetFacts::default() }));
    }
    let public = |id: &String| {
        (id.clone(), RouteTable { id: "rtb-1".into(), default_route: DefaultRoute::InternetGateway })
    };
    survey
        .routes
        .set(VPC, Routes { by_subnet: subnets[2..4].iter().map(public).collect(), ..Routes::default() });
    survey.zones.set((), zones);
    for group in cluster.node_groups.values() {
        let Some(flavour) = group.image_flavour() else { continue };
        let version = group.version.unwrap_or(version);
        let id = format!("ami-{}", names::digest(flavour.image_parameter(version), 17));
        survey.image_parameters.set(flavour.image_parameter(version), Some(id));
        if let Some(name) = flavour.release_parameter(version) {
            survey.image_parameters.set(name, Some(format!("{version}.1-20270101")));
        }
    }
    for name in cluster.addons.keys() {
        let compatible = Vec::from_iter((1..=3).rev().map(|minor| format!("v1.{minor}.0-eksbuild.1")));
        let versions = AddonVersions { default: Some(compatible[1].clone()), compatible };
        survey.addon_versions.set((name.clone(), version), versions);
    }
    if let Drainer::Lambda { package } = &cluster.drainer {
        let path = package.clone().unwrap_or_else(|| "drainer.zip".into());
        survey.packages.set(package.clone(), Some(Package { path, key: "0123.zip".into() }));
    }
    if cluster.target.attach.is_some() {
        survey.kubernetes.set((), Some(KubeFacts::default()));
        facts.live.cluster = Some(LiveCluster {
            arn: "arn:aws:eks:eu-west-1:111122223333:cluster/demo".into(),
            status: "ACTIVE".into(),
            version,
            endpoint: "https://demo.example.com".into(),
            certificate_authority: "Y2E=".into(),
            service_cidr: "172.20.0.0/16".parse().ok(),
            security_group_id: "sg-0123456789abcdef0".into(),
            vpc_id: VPC.into(),
            subnet_ids: subnets[..4].to_vec(),
            oidc_issuer: "https://oidc.example.com/id/1".into(),
            access_entries: true,
            endpoint_access: EndpointAccess { public: true, private: true, public_cidrs: BTreeSet::new() },
            logs: BTreeSet::new(),
            deletion_protection: false,
        });
    }
    facts
}

/// Adds each group of an attached spec under another name, so that it has to be replaced.
pub fn with_outdated_groups(cluster: &Cluster, mut facts: Facts) -> Facts {
    let mut old = cluster.clone();
    old.node_groups.retain(|_, _| cluster.target.attach.is_some());
    old.node_groups.values_mut().for_each(|group| group.name_prefix = Some("old".into()));
    // A larger one that the spec has dropped, for `renamedFrom` to name.
    let dropped = old.node_groups.values().next().cloned();
    old.node_groups.extend(dropped.map(|group| ("earlier".to_owned(), group)));
    for step in plan::apply(&old, &facts, &plan::Options::default()).0.steps {
        let Action::CreateStack(deployment) = step.action else { continue };
        let Some(group) = deployment.group else { continue };
        let text = |value| if let Binding::Text(text) = value { text } else { "made-earlier".into() };
        let outputs = [(output::GROUP_NAME, group.name.as_str()), (output::DIGEST, "old")];
        let stack = LiveStack {
            id: deployment.stack.clone(),
            part: step.part,
            status: "CREATE_COMPLETE".into(),
            created_at: 0,
            changed_at: 0,
            parameters: deployment.parameters.into_iter().map(|(name, value)| (name, text(value))).collect(),
            outputs: outputs.into_iter().map(|(key, value)| (key.into(), value.into())).collect(),
            tags: deployment.tags,
        };
        facts.survey.templates.set(&deployment.stack, deployment.template);
        let desired = if group.key == "earlier" { 3 } else { 2 };
        let live = LiveGroup {
            kind: group.kind,
            arn: group.name.clone(),
            asg_name: Some(group.name.clone()),
            name: group.name,
            status: "ACTIVE".into(),
            issues: Vec::new(),
            min: 2,
            max: 4,
            desired,
            version: cluster.version,
            labels: Pairs::new(),
            taints: BTreeSet::new(),
            tags: Pairs::new(),
            asg_tags: Pairs::new(),
            instances: Vec::new(),
        };
        facts.live.stacks.insert(deployment.stack.clone(), stack);
        facts.live.groups.insert(deployment.stack, live);
    }
    facts
}
