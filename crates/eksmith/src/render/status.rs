//! The report of `status`.

use eksmith_core::model::GroupKind;
use eksmith_core::report::{GroupStatus, Status};

use super::{ERROR, GOOD, counted, harmless};

/// A headline, a table for each kind of thing that there is, and what needs attention.
pub fn text(status: &Status) -> String {
    let place = harmless(&format!("{} in {}, account {}", status.name, status.region, status.account));
    let mut parts = vec![match (&status.status, status.version) {
        (Some(state), Some(version)) => {
            let about = format!("{place}. The control plane is {}, at {version}.", harmless(state));
            if status.healthy {
                format!("{GOOD}Healthy{GOOD:#}: {about}")
            } else {
                format!("{ERROR}Not healthy{ERROR:#}: {}.\n{about}", harmless(&first_few(&status.problems)))
            }
        }
        _ => format!("{ERROR}No control plane{ERROR:#}: {place}."),
    }];

    let mut notes = Vec::from_iter(status.held_by.iter().map(|holder| format!("Held by {holder}")));
    let mut groups = Vec::new();
    for (key, newest) in &status.node_groups {
        let older = newest.replaces.iter().map(|group| (format!("{key} (old)"), group));
        for (label, group) in std::iter::once((key.clone(), newest)).chain(older) {
            notes.extend(group.issues.iter().map(|issue| format!("{label}: {issue}")));
            if group.outdated > 0 {
                notes.push(format!(
                    "{label}: {} not on the group's newest settings",
                    counted(group.outdated, "node")
                ));
            }
            groups.push(group_row(label, group));
        }
    }
    parts.extend(table(
        ["GROUP", "TYPE", "STATUS", "VERSION", "READY", "NODES", "DESIRED", "MIN", "MAX"],
        groups,
    ));

    let addons = status.addons.iter().map(|(name, it)| [name.clone(), it.status.clone(), it.version.clone()]);
    parts.extend(table(["ADD-ON", "STATUS", "VERSION"], addons.collect()));
    for (name, addon) in &status.addons {
        notes.extend(addon.issues.iter().map(|issue| format!("{name}: {issue}")));
    }
    if !status.pending_system_pods.is_empty() {
        notes.push(format!("Pending in kube-system: {}", first_few(&status.pending_system_pods)));
    }
    let stacks = status.stacks.iter().map(|it| [it.part.to_string(), it.status.clone(), it.name.clone()]);
    parts.extend(table(["PART", "STATUS", "STACK"], stacks.collect()));

    if status.status.is_some() {
        notes.extend(status.missing.iter().map(|part| format!("{part} is in the spec but does not exist")));
    }
    notes
        .extend(status.kubernetes_error.iter().map(|error| format!("Ready nodes were not counted: {error}")));
    if !notes.is_empty() {
        parts.push(Vec::from_iter(notes.iter().map(|note| harmless(note))).join("\n"));
    }
    parts.join("\n\n")
}

fn first_few(items: &[String]) -> String {
    const SHOWN: usize = 3;
    let more = (items.len() > SHOWN).then(|| format!("and {} more", items.len() - SHOWN));
    Vec::from_iter(items.iter().take(SHOWN).cloned().chain(more)).join("; ")
}

fn group_row(label: String, group: &GroupStatus) -> [String; 9] {
    let versions = Vec::from_iter(group.versions.iter().map(ToString::to_string)).join(",");
    [
        label,
        if group.kind == GroupKind::Managed { "managed" } else { "selfManaged" }.into(),
        group.status.clone(),
        if versions.is_empty() { "-".into() } else { versions },
        group.ready.map_or("?".into(), |ready| ready.to_string()),
        group.instances.to_string(),
        group.desired.to_string(),
        group.min.to_string(),
        group.max.to_string(),
    ]
}

/// Nothing for no rows.
fn table<const N: usize>(head: [&str; N], rows: Vec<[String; N]>) -> Option<String> {
    let body = rows.iter().map(|row| row.each_ref().map(|cell| harmless(cell)));
    let all: Vec<_> = std::iter::once(head.map(String::from)).chain(body).collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| all.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        cells.trim_end().to_owned()
    };
    (!rows.is_empty()).then(|| Vec::from_iter(all.iter().map(line)).join("\n"))
}
