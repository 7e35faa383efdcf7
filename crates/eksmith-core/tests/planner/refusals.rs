use crate::world::{CALLER, World};
use crate::{assert_in_order, titles};

const GROUPS: &str = "nodeGroups: {a: {instanceTypes: [m6i.large]}}";
const OTHER: &str = "arn:aws:iam::111122223333:role/on-call";

fn errors(world: &World, body: &str) -> Vec<(&'static str, String)> {
    let findings = world.try_plan(&format!("{body}\n{GROUPS}")).1;
    findings
        .iter()
        .filter(|finding| finding.is_error())
        .map(|finding| (finding.code.id, finding.path.to_string()))
        .collect()
}

#[test]
fn what_is_fixed_at_creation_is_refused_by_its_key() {
    let world = World::with(GROUPS);
    for (edit, key) in [
        ("network: {cidr: 10.1.0.0/16}", "network.cidr"),
        ("network: {zones: 2}", "network.zones"),
        ("network: {ipFamily: ipv6}", "network.ipFamily"),
        ("network: {serviceCidr: 172.21.0.0/16}", "network.serviceCidr"),
        ("network: {nodeSecurityGroup: separate}", "network.nodeSecurityGroup"),
        (
            "network: {vpc: vpc-0123456789abcdef0, privateSubnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]}",
            "network.vpc",
        ),
        (
            "controlPlane: {secretsKey: 'arn:aws:kms:eu-west-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab'}",
            "controlPlane.secretsKey",
        ),
        ("controlPlane: {role: 'arn:aws:iam::111122223333:role/other'}", "controlPlane.role"),
        ("controlPlane: {role: {name: renamed}}", "controlPlane.role.name"),
    ] {
        assert!(
            errors(&world, edit).contains(&("fixed-at-creation", key.into())),
            "{edit}: {:?}",
            errors(&world, edit)
        );
    }
    let two_zones = World::with(&format!("network: {{zones: 2}}\n{GROUPS}"));
    assert_eq!(errors(&two_zones, ""), [("fixed-at-creation", "network.zones".into())]);
}

#[test]
fn naming_the_zones_that_a_network_has_replaces_nothing() {
    let world = World::with(&format!("network: {{zones: 2}}\n{GROUPS}"));
    let plan = world.plan(&format!("network: {{zones: [eu-west-1a, eu-west-1c]}}\n{GROUPS}"));
    assert!(plan.changes.iter().all(|change| change.drains == 0));
    assert_eq!(errors(&World::new(), "network: {zones: [eu-west-1a, eu-west-1f]}")[0].0, "zones-unusable");
}

#[test]
fn a_zone_that_eks_refuses_is_never_chosen() {
    let mut world = World::new();
    world.zones[0].id = "use1-az3".into();
    world.apply(&format!("network: {{zones: 2}}\n{GROUPS}"));
    assert!(
        world
            .facts
            .live
            .stacks
            .values()
            .flat_map(|stack| stack.parameters.values())
            .all(|value| value != "use1-az3")
    );
}

#[test]
fn nobody_is_locked_out_by_accident() {
    let mut world = World::with(GROUPS);
    let handover = format!("access: {{creator: false, admins: [{OTHER}]}}");
    assert_eq!(errors(&world, "access: {creator: false}")[0].0, "lock-out");
    assert_eq!(errors(&world, &handover)[0].0, "lock-out");
    assert!(errors(&world, &format!("access: {{creator: false, admins: [{CALLER}]}}")).is_empty());
    world.options.allow_lock_out = true;
    assert_in_order(&world.plan(&format!("{handover}\n{GROUPS}")), &["create access/", "delete access/"]);
}

#[test]
fn who_applies_does_not_change_the_plan() {
    let mut world = World::with(GROUPS);
    world.facts.live.caller.principal = OTHER.into();
    assert!(world.plan(GROUPS).steps.is_empty());
}

#[test]
fn a_new_cluster_that_could_not_get_its_objects_is_refused() {
    let private = "controlPlane: {endpoint: {public: false}}";
    assert!(errors(&World::new(), private).is_empty());
    for edit in [private, &format!("access: {{creator: false, admins: [{OTHER}]}}")] {
        assert_eq!(
            errors(&World::new(), &format!("{edit}\nautoscaler: clusterAutoscaler"))[0].0,
            "kubernetes-out-of-reach"
        );
    }
}

#[test]
fn destroy_drains_nothing_and_goes_in_the_order_that_aws_needs() {
    let spec = "drainer: lambda\nnodeGroups: {a: {}, b: {type: selfManaged}}";
    let (plan, _) = World::with(spec).plan_destroy(spec);
    assert!(!titles(&plan).iter().any(|title| title.starts_with("drain")));
    let order = [
        "remove the cluster's load balancers",
        "remove the termination hook",
        "delete group/b",
        "end Karpenter's nodes",
        "remove leaked network interfaces",
        "delete cluster",
        "remove leaked security groups",
        "delete network",
    ];
    assert_in_order(&plan, &order);
    assert_in_order(&plan, &["delete drainer", "empty the bucket", "delete packages"]);
    assert!(World::new().plan_destroy(spec).0.steps.is_empty());
}

#[test]
fn destroy_respects_protection_and_other_owners_and_a_namesake() {
    let spec = format!("controlPlane: {{deletionProtection: true}}\n{GROUPS}");
    let mut world = World::with(&spec);
    world.facts.live.other_owners.insert("shop/batch".into());
    let codes: Vec<_> = world.plan_destroy(&spec).1.iter().map(|finding| finding.code.id).collect();
    assert_eq!(codes, ["deletion-protected", "other-owners-attached"]);

    world.facts.live.stacks.retain(|_, stack| stack.part.to_string() == "network");
    world.facts.live.groups.clear();
    assert_eq!(titles(&world.plan_destroy(&spec).0), ["delete network"]);
}
