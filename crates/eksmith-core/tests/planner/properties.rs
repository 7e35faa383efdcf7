//! Random edits, carried out in random orders and cut off at random steps.

use eksmith_core::plan::Plan;
use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use proptest::test_runner::RngSeed;

use crate::titles;
use crate::world::World;

fn group() -> impl Strategy<Value = String> {
    let one_of = |choices: &'static [&str]| select(choices);
    let settings = [
        one_of(&["", "type: selfManaged"]),
        one_of(&["", "", "instanceTypes: [m6i.large]", "instanceTypes: [m7g.large]", "spot: true"]),
        one_of(&["", "size: {min: 1, max: 1}", "size: {desired: 3}", "size: {min: 5, max: 9}"]),
        one_of(&[
            "",
            "labels: {tier: web}",
            "labels: {tier: api}",
            "taints: ['a=b:PreferNoSchedule']",
            "taints: ['CriticalAddonsOnly:NoExecute']",
        ]),
        one_of(&[
            "",
            "volume: {size: 60}",
            "tags: {team: data}",
            "asgTags: {rota: ops}",
            "ssh: {keyName: ops, cidrs: [10.0.0.0/8]}",
        ]),
        one_of(&["", "", "role: {}", "role: {managedPolicies: [AmazonSQSFullAccess]}"]),
        one_of(&["", "", "update: {strategy: blueGreen}", "update: {batch: 2}"]),
    ];
    settings.prop_map(|settings| {
        settings.into_iter().filter(|setting| !setting.is_empty()).collect::<Vec<_>>().join(", ")
    })
}

fn spec() -> impl Strategy<Value = String> {
    let extras = vec![
        "autoscaler: clusterAutoscaler",
        "drainer: lambda",
        "tags: {env: test}",
        "network: {nat: perZone, endpoints: [s3]}",
        "controlPlane: {logs: [api], endpoint: {publicCidrs: [203.0.113.0/24]}}",
        "access: {admins: ['arn:aws:iam::111122223333:role/on-call']}",
        "serviceAccounts: {apps/reports: {via: irsa}}",
        "addons: {aws-ebs-csi-driver: {version: latest}}",
    ];
    let groups = proptest::collection::btree_map(select(&["a", "b", "c"][..]), group(), 1..=3);
    (subsequence(extras, 0..=4), groups).prop_map(|(extras, groups)| {
        let groups: String =
            groups.iter().map(|(key, settings)| format!("  {key}: {{{settings}}}\n")).collect();
        format!("{}\nnodeGroups:\n{groups}", extras.join("\n"))
    })
}

/// One of the orders that the plan allows, so that a missing dependency shows.
fn some_order(plan: &Plan, choices: &[Index]) -> Vec<usize> {
    let mut order = Vec::new();
    for choice in choices.iter().cycle().take(plan.steps.len()) {
        let may_start = |index: &usize| {
            !order.contains(index) && plan.steps[*index].after.iter().all(|step| order.contains(step))
        };
        order.push(*choice.get(&(0..plan.steps.len()).filter(may_start).collect::<Vec<_>>()));
    }
    order
}

fn parts(world: &World) -> Vec<String> {
    let mut parts: Vec<_> = world.facts.live.stacks.values().map(|stack| stack.part.to_string()).collect();
    parts.retain(|part| part != "logs");
    parts.sort();
    parts
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    /// Whatever the first run had begun is finished or undone.
    #[test]
    fn an_edit_can_be_taken_back_at_any_step(
        (before, after) in (spec(), spec()),
        choices in proptest::collection::vec(any::<Index>(), 17),
        cut in any::<Index>(),
    ) {
        let mut world = World::with(&before);
        let plan = world.plan(&after);
        let order = some_order(&plan, &choices);
        world.run(&plan, order[..cut.index(order.len() + 1)].iter().copied());
        let plan = world.plan(&before);
        world.run(&plan, some_order(&plan, &choices));
        let settled = world.plan(&before);
        prop_assert!(settled.steps.is_empty(), "{:#?}\n{:#?}", titles(&settled), settled.changes);
        prop_assert_eq!(parts(&world), parts(&World::with(&before)));
    }

    /// The world fails the test if a group is deleted undrained, or a stack that is not ours is touched.
    #[test]
    fn any_edit_settles_wherever_it_is_cut_off(
        (before, after) in (spec(), spec()),
        hops in 0..=2,
        choices in proptest::collection::vec(any::<Index>(), 17),
        cuts in any::<[Index; 3]>(),
    ) {
        let after = format!("version: 1.{}\n{after}", 34 + hops);
        let mut world = World::new();
        for (spec, cut) in [(&before, cuts[0]), (&after, cuts[1])] {
            world.api_is_closed = cuts[2].index(4) == 0;
            let plan = world.plan(spec);
            let order = some_order(&plan, &choices);
            world.run(&plan, order[..cut.index(order.len() + 1)].iter().copied());
            let plan = world.plan(spec);
            world.run(&plan, some_order(&plan, &choices));
            let settled = world.plan(spec);
            prop_assert!(settled.steps.is_empty(), "{:#?}\n{:#?}", titles(&settled), settled.changes);
            prop_assert_eq!(parts(&world), parts(&World::with(spec)));
        }
        let (plan, _) = world.plan_destroy(&after);
        let order = some_order(&plan, &choices);
        world.run(&plan, order[..cuts[2].index(order.len())].iter().copied());
        let (plan, _) = world.plan_destroy(&after);
        world.run(&plan, some_order(&plan, &choices));
        prop_assert!(world.facts.live.stacks.is_empty());
    }
}
