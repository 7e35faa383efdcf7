use eksmith_core::model::Version;
use eksmith_core::plan::Action;

use crate::world::World;
use crate::{assert_in_order, change, titles};

fn at(version: &str, rest: &str) -> String {
    format!("version: {version}\n{rest}")
}

#[test]
fn each_hop_goes_control_plane_nodes_autoscaler_addons() {
    let rest = "autoscaler: clusterAutoscaler\nnodeGroups: {a: {}, b: {type: selfManaged}}";
    let mut world = World::with(&at("1.34", rest));
    let plan = world.plan(&at("1.35", rest));
    let autoscaler = "apply the Kubernetes objects of autoscaler";
    assert_in_order(
        &plan,
        &["upgrade cluster", "roll the nodes of group/a", autoscaler, "update addon/coredns"],
    );
    assert_in_order(&plan, &["upgrade cluster", "roll the nodes of group/b", "update addon/vpc-cni"]);

    let plan = world.apply(&at("1.36", rest));
    assert_eq!(titles(&plan).iter().filter(|title| **title == "upgrade cluster").count(), 2);
    assert_in_order(&plan, &["update addon/kube-proxy", "upgrade cluster"]);
    assert_eq!(world.group("a").version, Some(Version { minor: 36 }));
    assert!(world.plan(&at("1.36", rest)).steps.is_empty());
}

#[test]
fn a_control_plane_that_eks_upgraded_is_not_sent_either_version() {
    let rest = "nodeGroups: {a: {}}";
    let mut world = World::with(&at("1.34", rest));
    world.facts.live.cluster.as_mut().unwrap().version = Version { minor: 35 };
    let (_, findings) = world.try_plan(&at("1.34", rest));
    assert!(findings[0].is_error() && findings[0].help.contains("\"1.35\""), "{findings:?}");

    let plan = world.apply(&at("1.35", rest));
    assert_eq!(change(&plan, "cluster").drift, ["EKS has upgraded the control plane from 1.34 to 1.35"]);
    assert_eq!(world.group("a").version, Some(Version { minor: 35 }));
    assert!(world.plan(&at("1.35", rest)).steps.is_empty());
    world.apply(&at("1.36", rest));
    assert_eq!(world.facts.live.cluster.unwrap().version, Version { minor: 36 });
}

#[test]
fn a_held_group_stays_and_cannot_be_replaced() {
    let held = |extra: &str| at("1.35", &format!("nodeGroups: {{a: {{version: 1.34{extra}}}, b: {{}}}}"));
    let mut world = World::with(&at("1.34", "nodeGroups: {a: {}, b: {}}"));
    assert_eq!(change(&world.apply(&held("")), "group/a").drains, 0);
    assert_eq!(world.group("a").version, Some(Version { minor: 34 }));
    assert_eq!(world.try_plan(&held(", spot: true")).1[0].code.id, "held-group-cannot-be-made");
}

#[test]
fn an_own_image_changes_only_after_the_last_hop() {
    let group = |ami: u32| format!("nodeGroups: {{a: {{os: al2023, ami: ami-0123456789abcdef{ami}}}}}");
    let world = World::with(&at("1.34", &group(0)));
    assert_eq!(world.try_plan(&at("1.36", &group(0))).1[0].code.id, "own-image-stays");
    let plan = world.plan(&at("1.36", &group(1)));
    let last_hop = titles(&plan).iter().rposition(|title| *title == "upgrade cluster").unwrap();
    assert!(titles(&plan).iter().position(|title| title.ends_with("group/a")).unwrap() > last_hop);
}

#[test]
fn several_edits_to_the_control_plane_go_one_at_a_time_and_the_way_in_closes_last() {
    let mut world = World::with("nodeGroups: {a: {}}");
    let edit =
        "controlPlane: {logs: [api], zonalShift: true, endpoint: {public: false}}\nnodeGroups: {a: {}}";
    let plan = world.apply(&at("1.35", edit));
    let order = [
        "change the logging",
        "change the zonal shift",
        "upgrade cluster",
        "roll the nodes",
        "finish updating cluster",
    ];
    assert_in_order(&plan, &order);
    assert!(
        !plan
            .steps
            .iter()
            .any(|step| matches!(step.action, Action::MendEndpoint { .. } | Action::MendLogging { .. }))
    );
    assert!(world.plan(&at("1.35", edit)).steps.is_empty());
}
