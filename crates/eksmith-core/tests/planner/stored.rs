//! What a release stores must open in every later one. Neither the names nor the file may be changed to suit.

use eksmith_core::cfn::names;
use eksmith_core::cfn::{Kind, Part};
use eksmith_core::plan::Plan;
use serde_json::Value;

use crate::world::cluster;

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
