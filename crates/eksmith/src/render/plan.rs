//! A plan for people, for a pull request, and for scripts.

use std::collections::BTreeSet;
use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use eksmith_core::cfn::{Kind, Part};
use eksmith_core::plan::{Change, Consequence, Effect, Plan, SettingChange};
use serde_json::{Value, json};

use super::{ERROR, GOOD, counted, harmless};

const HEADING: Style = Style::new().bold();
const GENTLE: Style = AnsiColor::BrightCyan.on_default().bold();
const DISRUPTIVE: Style = AnsiColor::BrightYellow.on_default().bold();

/// Plumbing of which a new cluster has a stack for every role or admin. One line tells of all that is new.
const FOLDED: [Kind; 3] = [Kind::NodeRole, Kind::NodeAccess, Kind::Access];

/// One line of a plan, and those under it.
struct Row {
    effect: Effect,
    what: String,
    action: String,
    details: Vec<String>,
}

fn noun(kind: Kind) -> &'static str {
    match kind {
        Kind::Network => "network",
        Kind::Egress => "NAT and endpoints",
        Kind::Logs => "log group",
        Kind::Cluster => "control plane",
        Kind::Oidc => "OIDC provider",
        Kind::NodeRole => "node role",
        Kind::NodeAccess => "access for node role",
        Kind::Access => "access",
        Kind::Addon => "add-on",
        Kind::ServiceAccount => "service account",
        Kind::FargateRole => "Fargate role",
        Kind::Fargate => "Fargate profile",
        Kind::Packages => "package bucket",
        Kind::Drainer => "drainer",
        Kind::Autoscaler => "autoscaler",
        Kind::Group => "node group",
    }
}

fn name(part: &Part) -> String {
    let key = if part.kind == Kind::Access { "" } else { &part.key };
    format!("{} {key}", noun(part.kind)).trim_end().to_owned()
}

fn action(change: &Change) -> String {
    let [nodes, drains] = [change.nodes, change.drains].map(|count| counted(count as usize, "node"));
    match (change.effect, change.part.kind == Kind::Group) {
        (Effect::Create, true) => format!("create, with {nodes}"),
        (Effect::Create, false) => "create".into(),
        (Effect::InPlace, _) if change.drains > 0 => format!("change in place, draining {drains}"),
        (Effect::InPlace, _) => "change in place".into(),
        (Effect::Roll, _) => format!("roll {nodes}"),
        (Effect::Replace, true) => format!("replace: start {nodes}, then drain {drains}"),
        (Effect::Replace, false) => "replace".into(),
        (Effect::Remove, true) if change.drains > 0 => format!("drain {drains} and remove"),
        (Effect::Remove, true) => format!("remove, with {nodes}"),
        (Effect::Remove, false) => "remove".into(),
    }
}

fn consequence_line(consequence: Consequence, workloads: &BTreeSet<String>) -> String {
    let words = match consequence {
        Consequence::Moves => "moves",
        Consequence::MayMove => "may move",
        Consequence::Pauses => "pauses, having one replica",
        Consequence::LosesLocalData => "loses data kept on the node",
        Consequence::HasNoController => "has no controller",
        Consequence::HasSeveralBudgets => "has several disruption budgets",
        Consequence::ToleratesEveryTaint => "tolerates every taint, which can fail EKS's update",
    };
    format!("{words}: {}", eksmith_kube::wording::some(&Vec::from_iter(workloads)))
}

fn details(change: &Change) -> Vec<String> {
    let setting = |SettingChange { key, from, to }: &SettingChange| {
        let [from, to] = [from, to].map(|value| value.as_deref().unwrap_or("(none)"));
        format!("{key}: {from} → {to}")
    };
    let lines = change.settings.iter().map(setting);
    let lines = lines.chain(change.drift.iter().map(|drift| format!("drift: {drift}")));
    let lines = lines.chain(change.notes.iter().cloned());
    let budgets =
        change.blocking_budgets.iter().map(|budget| format!("budget {budget} would block the drain"));
    let workloads =
        change.workloads.0.iter().map(|(consequence, names)| consequence_line(*consequence, names));
    lines.chain(workloads).chain(budgets).map(|line| harmless(&line)).collect()
}

fn rows(plan: &Plan) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    let folds = |change: &Change| {
        FOLDED.contains(&change.part.kind) && matches!(change.effect, Effect::Create | Effect::Remove)
    };
    for run in plan.changes.chunk_by(|a, b| folds(a) && (a.part.kind, a.effect) == (b.part.kind, b.effect)) {
        let first = &run[0];
        let what = match (run.len(), first.part.kind) {
            (1, _) | (_, Kind::Access) => harmless(&name(&first.part)),
            (count, Kind::NodeAccess) => format!("access for {count} node roles"),
            (count, kind) => counted(count, noun(kind)),
        };
        rows.push(Row {
            effect: first.effect,
            what,
            action: action(first),
            details: run.iter().flat_map(details).collect(),
        });
    }
    rows
}

fn place(plan: &Plan) -> String {
    let share =
        plan.target.attach.as_ref().map(|owner| format!("the share of {owner} in ")).unwrap_or_default();
    harmless(&format!(
        "{share}cluster {} in {}, account {}",
        plan.target.name, plan.target.region, plan.account
    ))
}

fn totals(plan: &Plan) -> String {
    if plan.steps.is_empty() {
        return "Nothing to change.".into();
    }
    let words = [
        (Effect::Create, "to create"),
        (Effect::InPlace, "to change in place"),
        (Effect::Roll, "to roll"),
        (Effect::Replace, "to replace"),
        (Effect::Remove, "to remove"),
    ];
    let counts = words.into_iter().filter_map(|(effect, words)| {
        let count = plan.changes.iter().filter(|change| change.effect == effect).count();
        (count > 0).then(|| format!("{count} {words}"))
    });
    let drains: u32 = plan.changes.iter().map(|change| change.drains).sum();
    let drained = if drains == 0 { "No node".into() } else { counted(drains as usize, "node") };
    format!("{}. {drained} will be drained.", counts.collect::<Vec<_>>().join(", "))
}

fn mark(effect: Effect) -> (&'static str, Style) {
    match effect {
        Effect::Create => ("+", GOOD),
        Effect::InPlace => ("~", GENTLE),
        Effect::Roll => ("↻", DISRUPTIVE),
        Effect::Replace => ("±", DISRUPTIVE),
        Effect::Remove => ("-", ERROR),
    }
}

/// With colours, which the stream drops where they are not wanted.
pub fn text(plan: &Plan) -> String {
    let rows = rows(plan);
    let width = rows.iter().map(|row| row.what.chars().count()).max().unwrap_or(0).min(48);
    let mut out = format!("{HEADING}Plan for {}{HEADING:#}\n\n", place(plan));
    for Row { effect, what, action, details } in &rows {
        let (sign, style) = mark(*effect);
        let _ = writeln!(out, "  {style}{sign}{style:#} {what:width$}  {style}{action}{style:#}");
        out.extend(details.iter().map(|line| format!("      {line}\n")));
    }
    out + if rows.is_empty() { "" } else { "\n" } + &totals(plan)
}

/// `findings` are one line each.
pub fn markdown(plan: &Plan, findings: &[String]) -> String {
    let mut out = format!("### Plan for {}\n\n{}\n", literal(&place(plan)), totals(plan));
    if !plan.changes.is_empty() {
        out += "\n| | What | Action | Why |\n|---|---|---|---|\n";
    }
    for Row { effect, what, action, details } in rows(plan) {
        let why: Vec<String> = details.iter().map(|line| literal(line)).collect();
        let _ =
            writeln!(out, "| {} | {} | {action} | {} |", mark(effect).0, literal(&what), why.join("<br>"));
    }
    if !findings.is_empty() {
        out += "\n";
    }
    out.extend(findings.iter().map(|finding| format!("- {}\n", literal(&harmless(finding)))));
    out
}

/// Text that Markdown shows as it is, in a table too. A character reference also keeps `@name` from being a mention.
fn literal(text: &str) -> String {
    let escape =
        |c: char| if r"\`*_[]<>|~&#@$!".contains(c) { format!("&#{};", u32::from(c)) } else { c.into() };
    text.chars().map(escape).collect()
}

/// The report, without the templates that a saved plan holds.
pub fn json(plan: &Plan) -> Value {
    let steps =
        plan.steps.iter().map(|step| json!({"part": step.part, "title": step.title, "after": step.after}));
    json!({
        "cluster": plan.target.name,
        "region": plan.target.region,
        "owner": plan.target.attach,
        "account": plan.account,
        "changes": plan.changes,
        "steps": steps.collect::<Value>(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_shows_users_text_as_it_is() {
        assert_eq!(literal("a|b <i> @ops `x` größe"), "a&#124;b &#60;i&#62; &#64;ops &#96;x&#96; größe");
    }
}
