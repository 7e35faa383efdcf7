//! What a release stores must open in every later one. Neither the names nor the file may be changed to suit.

use eksmith_core::cfn::names;
use eksmith_core::cfn::{Kind, Part};
use eksmith_core::plan::Plan;
use eksmith_core::synth;
use serde_json::Value;

use crate::world::{World, cluster};

#[test]
fn derived_names_stay_as_they_are() {
    let mut shop = cluster("nodeGroups: {web_1: {}}");
    let mut all = Vec::new();
    for attach in [None, Some("batch-team".to_owned())] {
        shop.target.attach = attach;
        let target = &shop.target;
        all.extend([
            names::owner(target),
            names::stack(target, &Kind::Network.into(), 1),
            names::stack(target, &Part::new(Kind::Group, "web_1"), 2),
            names::group_stem(target, "web_1", &shop.node_groups["web_1"]),
            names::lifecycle_hook(target),
            names::lease(target),
        ]);
    }
    insta::assert_snapshot!(all.join("\n"));
}

#[test]
fn a_saved_plan_of_format_1_opens_whole() {
    let saved: Value = serde_json::from_str(include_str!("format-1.plan.json")).unwrap();
    let plan: Plan = serde_json::from_value(saved.clone()).unwrap();
    assert_eq!(serde_json::to_value(plan).unwrap(), saved);
}

#[test]
fn an_object_of_an_earlier_release_plans_nothing_and_is_brought_up_to_date_by_a_roll() {
    for drainer in ["handler", "lambda"] {
        let spec = |size: u32| {
            format!("drainer: {drainer}\nnodeGroups: {{a: {{type: selfManaged, volume: {{size: {size}}}}}}}")
        };
        let mut world = World::with(&spec(40));
        let current = world.objects.clone();
        for object in synth::kube_objects(&cluster(&spec(40)), "1.34".parse().unwrap()) {
            let live = world.objects.iter_mut().filter(|(id, _)| object.manifest["kind"] == id.kind);
            live.zip(object.earlier_digest).for_each(|((_, digest), earlier)| *digest = earlier);
        }
        assert_ne!(world.objects, current);
        assert!(world.plan(&spec(40)).steps.is_empty());
        world.apply(&spec(50));
        assert_eq!(world.objects, current);
    }
}
