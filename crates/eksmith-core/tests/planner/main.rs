//! The planner, on a pretend AWS.

mod edits;
mod properties;
mod refusals;
mod stored;
mod under_way;
mod upgrades;
mod world;

use eksmith_core::plan::{Change, Plan};

fn titles(plan: &Plan) -> Vec<&str> {
    plan.steps.iter().map(|step| step.title.as_str()).collect()
}

fn change<'a>(plan: &'a Plan, part: &str) -> &'a Change {
    let found = plan.changes.iter().find(|change| change.part.to_string() == part);
    found.unwrap_or_else(|| panic!("no change to {part} in {:#?}", plan.changes))
}

/// Whether the last step whose title starts with `later` waits for the first that starts with `earlier`.
fn waits_for(plan: &Plan, later: &str, earlier: &str) -> bool {
    let titles = titles(plan);
    let missing = |title: &str| -> usize { panic!("no step `{title}` in {titles:#?}") };
    let later = titles.iter().rposition(|title| title.starts_with(later)).unwrap_or_else(|| missing(later));
    let earlier =
        titles.iter().position(|title| title.starts_with(earlier)).unwrap_or_else(|| missing(earlier));
    let mut awaited = std::collections::BTreeSet::from([later]);
    for index in (0..=later).rev() {
        if awaited.contains(&index) {
            awaited.extend(&plan.steps[index].after);
        }
    }
    later != earlier && awaited.contains(&earlier)
}

fn assert_in_order(plan: &Plan, order: &[&str]) {
    for pair in order.windows(2) {
        assert!(
            waits_for(plan, pair[1], pair[0]),
            "`{}` does not wait for `{}`: {:#?}",
            pair[1],
            pair[0],
            titles(plan)
        );
    }
}
