//! Plans that are made while CloudFormation is still at work.

use eksmith_core::finding::change::STACK_BUSY;
use eksmith_core::plan::{Action, Effect};

use crate::titles;
use crate::world::World;

#[test]
fn a_plan_during_the_first_create_shows_only_what_is_left() {
    let spec = "network: {nodeSecurityGroup: separate}\ncontrolPlane: {logs: [api]}\nnodeGroups: {a: {}}";
    let whole = World::new().plan(spec);
    let creates = whole.steps.iter().enumerate().filter_map(|(index, step)| match &step.action {
        Action::CreateStack(deployment) => Some((index, &deployment.stack)),
        _ => None,
    });
    for (index, name) in creates {
        let mut world = World::new();
        world.run(&whole, 0..=index);
        let stack = world.facts.live.stacks.get_mut(name).unwrap();
        (stack.status, stack.outputs) = ("CREATE_IN_PROGRESS".into(), Default::default());
        world.facts.live.groups.remove(name);
        if world.facts.live.cluster.is_some() {
            world.facts.live.caller.principal = "arn:aws:iam::111122223333:role/reviewer".into();
        }

        let (plan, findings) = world.try_plan(spec);
        assert_eq!(Vec::from_iter(findings.iter().map(|it| it.code)), [STACK_BUSY], "{name}: {findings:#?}");
        assert_eq!(titles(&plan), titles(&whole)[index + 1..], "{name}");
        assert!(plan.changes.iter().all(|change| change.effect == Effect::Create), "{name}");
    }
}

#[test]
fn an_update_under_way_is_not_planned_again_and_one_to_another_spec_is_seen() {
    let (old, new) = ("nodeGroups: {a: {}}", "nodeGroups: {a: {nodeRepair: true}}");
    let mut world = World::with(old);
    let before = world.facts.live.stacks.clone();
    world.apply(new);
    // Until the update is over, CloudFormation shows the new template beside the old outputs.
    let (name, stack) = world.facts.live.stacks.iter_mut().find(|(_, stack)| stack.part.key == "a").unwrap();
    (stack.status, stack.outputs) = ("UPDATE_IN_PROGRESS".into(), before[name].outputs.clone());
    assert!(world.plan(new).steps.is_empty());
    assert_eq!(titles(&world.plan(old)), ["update group/a"]);
}
