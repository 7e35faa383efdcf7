//! Plans for a live cluster.

use super::*;
use crate::cfn::{names, output};
use crate::facts::{LiveGroup, LiveInstance};
use crate::model::{
    AddonIdentity, Creator, GroupKind, IpFamily, POD_IDENTITY_AGENT, Pairs, Role, RoleDefinition,
};
use crate::plan::{SettingChange, Step};

fn stack(part: &str, outputs: Pairs) -> LiveStack {
    let (id, status) = (part.to_owned(), "CREATE_COMPLETE".to_owned());
    let (parameters, tags) = (Pairs::new(), Pairs::new());
    LiveStack {
        id,
        part: part.parse().unwrap(),
        status,
        created_at: 0,
        changed_at: 0,
        parameters,
        outputs,
        tags,
    }
}

/// A cluster at `minor` whose group `a` has the instance `i-a`.
fn live(mut case: Case, minor: u16) -> Case {
    let live = &mut case.facts.live;
    live.cluster = Some(LiveCluster { version: version(minor), ..live_cluster() });
    live.stacks = ["cluster", "group/a"].map(|part| (part.into(), stack(part, Pairs::new()))).into();
    let group = LiveGroup {
        kind: GroupKind::Managed,
        name: "ours".into(),
        arn: String::new(),
        status: "ACTIVE".into(),
        issues: Vec::new(),
        min: 1,
        max: 1,
        desired: 1,
        version: Some(version(minor)),
        labels: Pairs::new(),
        taints: BTreeSet::new(),
        tags: Pairs::new(),
        asg_name: None,
        asg_tags: Pairs::new(),
        instances: vec![LiveInstance { id: "i-a".into(), zone: ZONES[0].into(), outdated: false }],
    };
    live.groups.insert("group/a".into(), group);
    case
}

/// Each change is a part, its effect and the setting that causes it.
fn plan_of(case: &Case, changes: &[(&str, Effect, &str)]) -> Plan {
    let changes = changes.iter().map(|(part, effect, key)| Change {
        part: part.parse().unwrap(),
        effect: *effect,
        nodes: 1,
        drains: u32::from(*effect == Effect::Roll),
        settings: vec![SettingChange { key: (*key).into(), from: None, to: None }],
        drift: Vec::new(),
        notes: Vec::new(),
        blocking_budgets: Vec::new(),
        workloads: Default::default(),
    });
    let (target, account, basis) = (case.cluster.target.clone(), String::new(), String::new());
    Plan {
        format: 1,
        target,
        account,
        basis,
        changes: changes.collect(),
        steps: Vec::new(),
        allow_disruption: false,
    }
}

fn step(part: &str, action: Action) -> Step {
    Step { part: part.parse().unwrap(), title: part.into(), after: Vec::new(), action }
}

#[test]
fn an_old_fault_blocks_only_the_edit_that_would_meet_it() {
    let case =
        live(Case::group("ssh: {keyName: gone}"), 36).with(|survey| survey.key_pairs.set("gone", false));
    assert!(case.findings(&plan_of(&case, &[("group/a", Effect::InPlace, "labels.tier")])).is_empty());
    let roll = plan_of(&case, &[("group/a", Effect::Roll, "volume.size")]);
    assert_eq!(case.findings(&roll), ["not-found at nodeGroups.a.ssh.keyName"]);
}

#[test]
fn an_empty_plan_asks_nothing() {
    let mut case = live(Case::group(&format!("role: {ROLE}, ssh: {{keyName: ops}}")), 36);
    case.facts.survey = Survey::default();
    assert!(case.findings(&plan_of(&case, &[])).is_empty());
    assert_eq!(format!("{:?}", case.facts.survey), format!("{:?}", Survey::default()));
}

#[test]
fn an_insight_stops_an_upgrade_unless_it_is_forced() {
    let insight = |minor, status: &str| Insight {
        version: Some(version(minor)),
        status: status.into(),
        ..Insight::default()
    };
    let insights = vec![insight(36, "ERROR"), insight(36, "PASSING"), insight(37, "WARNING")];
    let mut case = live(Case::group(""), 35).with(|survey| survey.insights.set((), insights));
    let upgrade = plan_of(&case, &[("cluster", Effect::InPlace, "version")]);
    assert_eq!(case.findings(&upgrade), ["insight at version"]);
    case.force = true;
    assert_eq!(case.findings(&upgrade), ["insight-warning at version"]);
}

#[test]
fn an_upgrade_needs_addresses_and_leaves_no_node_too_far_behind() {
    let findings = |change: &dyn Fn(&mut Survey)| {
        let case = live(Case::group(""), 35).with(change);
        case.findings(&plan_of(
            &case,
            &[("cluster", Effect::InPlace, "version"), ("group/a", Effect::Remove, "")],
        ))
    };
    let node = |id: &str, minor| {
        vec![LiveNode {
            cordoned: false,
            name: id.into(),
            instance_id: Some(id.into()),
            version: Some(version(minor)),
            ready: true,
            pod_capacity: 110,
        }]
    };
    assert_eq!(findings(&|survey| survey.nodes.set((), node("i-other", 32))), ["nodes-too-old at version"]);
    assert!(findings(&|survey| survey.nodes.set((), node("i-other", 33))).is_empty());
    assert!(findings(&|survey| survey.nodes.set((), node("i-a", 32))).is_empty());

    let foreign = |minor| {
        findings(&|survey| {
            survey.managed_groups.set((), ["ours".into(), "theirs".into()].into());
            ["ours", "theirs"]
                .into_iter()
                .for_each(|name| survey.group_versions.set(name, Some(version(minor))));
        })
    };
    assert!(foreign(35).is_empty());
    assert_eq!(foreign(34), ["group-lags at version"]);
    assert_eq!(foreign(32), ["nodes-too-old at version"]);

    let full = |index| Some(SubnetFacts { free_addresses: 2, ..subnet(index) });
    let fill = |survey: &mut Survey| (0..2).for_each(|index| survey.subnets.set(SUBNETS[index], full(index)));
    assert_eq!(findings(&fill), ["subnet-full at version"]);
}

#[test]
fn a_drain_needs_a_way_in_unless_the_plan_makes_one() {
    let closed = ["kubernetes-closed at nodeGroups.a"];
    let mut case =
        live(Case::group(""), 36).with(|survey| survey.reach.set((), Reach::Unreachable(String::new())));
    let mut plan = plan_of(
        &case,
        &[("group/a", Effect::Roll, ""), ("cluster", Effect::InPlace, "controlPlane.endpoint")],
    );
    assert_eq!(case.findings(&plan), closed);
    case.facts.live.cluster.as_mut().unwrap().endpoint_access.public = false;
    assert!(case.findings(&plan).is_empty());

    case.facts.survey.reach.set((), Reach::Denied(String::new()));
    assert_eq!(case.findings(&plan), closed);
    plan.steps = Case::group("")
        .first_plan()
        .steps
        .into_iter()
        .filter(|step| step.part.kind == Kind::Access)
        .collect();
    assert!(case.findings(&plan).is_empty());
}

#[test]
fn only_budgets_on_drained_nodes_block() {
    let budget = |name: &str, id: &str| Budget { name: name.into(), instance_ids: vec![id.into()] };
    let budgets = vec![budget("apps/web", "i-a"), budget("apps/db", "i-other")];
    let case = live(Case::group(""), 36).with(|survey| survey.budgets.set((), budgets));
    let roll = plan_of(&case, &[("group/a", Effect::Roll, "")]);
    assert_eq!(case.findings(&roll), ["budget-blocks at nodeGroups.a"]);
    assert_eq!(Vec::from_iter(case.outcome(&roll).blocking_budgets.into_values()), [["apps/web"]]);
}

#[test]
fn our_own_autoscaler_is_not_another() {
    let mut case = live(Case::new("nodeGroups: {a: }\nautoscaler: clusterAutoscaler"), 36);
    let plan = plan_of(&case, &[("autoscaler/clusterAutoscaler", Effect::Create, "")]);
    for (owner, findings) in [(names::owner_id(&case.cluster.target), 0), ("other".into(), 1)] {
        let labels = [(names::OWNER_LABEL.into(), owner)].into();
        case.facts
            .survey
            .autoscalers
            .set((), vec![RunningAutoscaler { name: String::new(), is_karpenter: false, labels }]);
        assert_eq!(case.findings(&plan), vec!["other-autoscaler at autoscaler"; findings]);
    }
}

#[test]
fn only_what_is_not_ours_blocks_a_destroy() {
    let mut case = live(Case::group(""), 36);
    let mut plan = plan_of(&case, &[]);
    plan.steps.push(step("cluster", Action::DeleteStack { stack: "cluster".into() }));
    let unfinished =
        format!("{}-2", names::group_stem(&case.cluster.target, "a", &case.cluster.node_groups["a"]));
    case.facts.survey.managed_groups.set((), ["ours".into(), unfinished].into());
    case.facts
        .survey
        .fargate_profiles
        .set((), [("ours".into(), [(names::OWNER_TAG.into(), "shop".into())].into())].into());
    assert!(case.findings(&plan).is_empty());
    case.facts.survey.managed_groups.set((), ["theirs".into()].into());
    case.facts.survey.fargate_profiles.set((), [("theirs".into(), Pairs::new())].into());
    assert_eq!(case.findings(&plan), ["blocks-deletion at name"; 2]);
}

#[test]
fn the_creator_on_record_outlasts_the_caller() {
    let mut case = live(Case::group(""), 36);
    case.cluster.access.creator = Creator::Unknown;
    case.facts
        .live
        .stacks
        .insert("cluster".into(), stack("cluster", [(output::CREATOR.into(), ROLE.into())].into()));
    case.facts.live.caller.path_is_guessed = true;
    let (cluster, findings) = complete(&case.cluster, &case.facts);
    assert_eq!((cluster.access.creator, findings), (Creator::Known(ROLE.into()), Vec::new()));

    // A caller whose path is a guess is recognised by its name.
    case.facts.live.caller.principal = ROLE.replace("/team", "");
    assert!(case.facts.live.caller.is(ROLE));
    case.facts.live.stacks.clear();
    case.cluster.access.admins.insert(ROLE.into());
    let (cluster, findings) = complete(&case.cluster, &case.facts);
    assert_eq!((cluster.access.creator, findings), (Creator::Known(ROLE.into()), Vec::new()));
}

#[test]
fn an_attached_cluster_settles_what_the_spec_cannot_know() {
    let attached = |rest, live: LiveCluster, cni: &str| {
        let spec =
            spec::parse(&format!("name: shop\nregion: eu-west-1\nattach: {{owner: data}}\n{rest}")).unwrap();
        let mut facts = Facts::default();
        facts.live.cluster = Some(live);
        facts
            .survey
            .installed_addons
            .set("vpc-cni", Some(AddonStatus { configuration: cni.into(), ..AddonStatus::default() }));
        complete(&spec, &facts)
    };
    for cni in [r#"{"env": {"ENABLE_PREFIX_DELEGATION": "true"}}"#, "env:\n  ENABLE_PREFIX_DELEGATION: true"]
    {
        let mut live =
            LiveCluster { access_entries: false, service_cidr: "fd00::/108".parse().ok(), ..live_cluster() };
        live.endpoint_access.public_cidrs = ["203.0.113.0/24".into()].into();
        let (cluster, findings) = attached("nodeGroups: {a: }", live, cni);
        assert_eq!(findings, []);
        let network = &cluster.network;
        assert_eq!((cluster.version, network.ip_family), (Some(version(36)), IpFamily::Ipv6));
        assert!(
            network.prefix_delegation && !network.custom_networking && network.attached_endpoint_restricted
        );
        assert!(!cluster.access.entries_supported);
    }
    let (_, findings) = attached("version: '1.35'\nnodeGroups: {a: }", live_cluster(), "");
    assert_eq!(Vec::from_iter(findings.iter().map(|finding| finding.path.to_string())), ["version"]);
}

#[test]
fn an_addon_that_the_catalog_lacks_gets_the_role_that_eks_recommends() {
    let Case { cluster: spec, mut facts, .. } = Case::new("nodeGroups: {a: }\naddons: {newcomer: }");
    complete(&spec, &facts);
    let release = ("newcomer".to_owned(), RELEASE.to_owned());
    assert!(facts.survey.addon_configurations.take_open().into_keys().eq([release.clone()]));
    facts.survey.addon_configurations.set(release.clone(), Some(AddonConfiguration::default()));
    let (cluster, _) = complete(&spec, &facts);
    assert!(!cluster.addons.contains_key(POD_IDENTITY_AGENT));

    let policy = "arn:aws:iam::aws:policy/Newcomer".to_owned();
    let identities = vec![("controller".into(), vec![policy.clone()])];
    facts
        .survey
        .addon_configurations
        .set(release, Some(AddonConfiguration { identities, schema: String::new() }));
    let (cluster, _) = complete(&spec, &facts);
    let role =
        Role::Defined(RoleDefinition { managed_policies: [policy].into(), ..RoleDefinition::default() });
    assert_eq!(
        cluster.addons["newcomer"].identity,
        Some(AddonIdentity { service_account: "controller".into(), role })
    );
    assert!(cluster.addons[POD_IDENTITY_AGENT].implied);
}
