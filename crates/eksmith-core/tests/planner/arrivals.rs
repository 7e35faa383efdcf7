//! Holds a plan to "arrivals before departures". It reads only the steps and the live sizes, and shares no code with
//! the planner.

use std::collections::{BTreeMap, BTreeSet};

use eksmith_core::facts::Live;
use eksmith_core::plan::{Action, Binding, Plan};

/// What a step does to the nodes of one group.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Move {
    /// Asks for nodes, which may never come.
    Adds,
    /// Fails unless the group's nodes are Ready.
    Proves,
    /// Takes nodes away, each once a new one is Ready.
    Rolls,
    /// Takes nodes away, or keeps pods off them.
    Takes,
}

/// Each step that moves nodes: its position, its group's name in AWS, and what it does.
fn moves<'a>(plan: &'a Plan, live: &'a Live) -> Vec<(usize, &'a str, Move)> {
    let mut sizes: BTreeMap<&str, u32> =
        live.groups.values().map(|it| (it.name.as_str(), it.desired)).collect();
    let mut all = Vec::new();
    for (index, step) in plan.steps.iter().enumerate() {
        let (group, what) = match &step.action {
            Action::CreateStack(deployment) => {
                let Some(group) = &deployment.group else { continue };
                let size = match &deployment.parameters["DesiredSize"] {
                    Binding::Text(size) => size.parse().unwrap(),
                    Binding::LiveSize { group, size } => size.settle(sizes[group.name.as_str()]),
                    other => panic!("a group starts at {other:?}"),
                };
                sizes.insert(&group.name, size);
                (group, (size > 0).then_some(Move::Adds))
            }
            Action::Resize { group, size, .. } => {
                let before = sizes[group.name.as_str()];
                let after = size.settle(before);
                sizes.insert(&group.name, after);
                (group, (after != before).then_some(if after > before { Move::Adds } else { Move::Takes }))
            }
            Action::Roll { group, size, .. } => {
                sizes.insert(&group.name, size.settle(sizes[group.name.as_str()]));
                (group, Some(Move::Rolls))
            }
            Action::HandOver { to, size, nodes, .. } => {
                sizes.insert(&to.name, size.settle(*nodes));
                (to, Some(Move::Rolls))
            }
            Action::UpdateStack { deployment, .. } if step.title.contains(" the nodes of ") => {
                (deployment.group.as_ref().unwrap(), Some(Move::Rolls))
            }
            Action::AwaitReady { group, required: true, .. } => (group, Some(Move::Proves)),
            Action::Freeze { group, .. } | Action::Drain { group, .. } => (group, Some(Move::Takes)),
            _ => continue,
        };
        all.extend(what.map(|what| (index, group.name.as_str(), what)));
    }
    all
}

/// Each way in which a node could leave while one that the same edit brings is not yet Ready.
pub fn faults(plan: &Plan, live: &Live) -> Vec<String> {
    let mut earlier: Vec<BTreeSet<usize>> = Vec::new();
    for step in &plan.steps {
        earlier.push(
            step.after.iter().flat_map(|before| earlier[*before].iter().chain([before])).copied().collect(),
        );
    }
    let precedes = |first: usize, second: usize| earlier[second].contains(&first);
    // Each hop of an upgrade is an edit of its own.
    let hop =
        |index: usize| earlier[index].iter().filter(|it| plan.steps[**it].title == "upgrade cluster").count();
    let moves = moves(plan, live);
    let rolls = |name: &str| moves.iter().any(|(_, group, what)| *group == name && *what == Move::Rolls);

    let mut faults = Vec::new();
    for (departure, leaving, how) in
        moves.iter().filter(|(.., what)| matches!(what, Move::Takes | Move::Rolls))
    {
        // A group that rolls answers for its own pods, so other rolls need not wait for it.
        let answers_for_itself = *how == Move::Rolls || rolls(leaving);
        for (arrival, group, what) in moves.iter().filter(|(index, ..)| hop(*index) == hop(*departure)) {
            let is_safe = match what {
                Move::Proves | Move::Takes => true,
                Move::Adds | Move::Rolls if answers_for_itself && rolls(group) => true,
                Move::Rolls => precedes(*arrival, *departure),
                Move::Adds => moves.iter().any(|(proof, of, what)| {
                    of == group
                        && matches!(what, Move::Proves | Move::Rolls)
                        && precedes(*arrival, *proof)
                        && precedes(*proof, *departure)
                }),
            };
            if !is_safe {
                let [departure, arrival] = [departure, arrival].map(|index| &plan.steps[*index].title);
                faults.push(format!("`{departure}` does not wait for the nodes of `{arrival}`"));
            }
        }
    }
    faults
}

#[test]
fn the_checker_sees_a_wait_that_is_missing() {
    let world = crate::world::World::with("nodeGroups: {old: {}, new: {size: {min: 0, desired: 0}}}");
    let mut plan = world.plan("nodeGroups: {new: {size: {desired: 2}}}");
    for step in &mut plan.steps {
        if let Action::AwaitReady { required, .. } = &mut step.action {
            *required = false;
        }
    }
    let found = faults(&plan, &world.facts.live);
    assert!(
        found.iter().any(|it| it.starts_with("`drain") && it.ends_with("`resize group/new`")),
        "{found:?}"
    );
}
