//! What an edit to a live control plane entails, and what was changed there by hand.

use std::collections::BTreeSet;

use serde_json::Value;

use super::template::{AUTO_MODE, ENDPOINT, LOGGING, SUPPORT};
use crate::cfn::{Diff, OnChange, resource};
use crate::facts::EndpointAccess;
use crate::model::ControlPlane;
use crate::parts::{Advice, Edit, Inspected, Mend, Situation};
use crate::steps::Action;

pub fn advise(Situation { cluster, live, .. }: Situation, edit: &Edit) -> Advice {
    let Edit { diff, consequences, in_last_round } = *edit;
    let changes = |kind| consequences.contains(&OnChange::OwnUpdate(kind));
    let notes = auto_mode_losses(diff);
    let shuts_out = (live.zip(cluster.control_plane.as_ref()))
        .is_some_and(|(live, spec)| narrows(&live.endpoint_access, &endpoint_access(spec)));
    let waits = [
        // Their pods may need the nodes that this run makes.
        (AUTO_MODE, !notes.is_empty()),
        // This run may need the way in that the edit closes.
        (ENDPOINT, changes(ENDPOINT) && shuts_out),
        (SUPPORT, changes(SUPPORT) && !in_last_round),
    ];
    let regroups = diff.added.union(&diff.removed).any(|id| diff.type_of(id) == "AWS::EC2::SecurityGroup");
    Advice {
        refusal: regroups.then_some("cut the running nodes off from the new ones"),
        notes,
        held_back: waits.into_iter().filter_map(|(kind, waits)| waits.then_some(kind)).collect(),
    }
}

pub fn drift(Situation { cluster, live, .. }: Situation, inspected: &Inspected) -> Vec<Mend> {
    let (Some(live), Some(spec), Some(_)) = (live, &cluster.control_plane, inspected.stored) else {
        return Vec::new();
    };
    let access = endpoint_access(spec);
    let endpoint_differs = narrows(&live.endpoint_access, &access) || narrows(&access, &live.endpoint_access);
    let mends = [
        ("logging", LOGGING, live.logs != spec.logs, Action::MendLogging { logs: spec.logs.clone() }),
        ("endpoint access", ENDPOINT, endpoint_differs, Action::MendEndpoint { access }),
    ];
    let due = (mends.into_iter())
        .filter(|(_, kind, differs, _)| *differs && !inspected.edited.contains(&OnChange::OwnUpdate(*kind)));
    due.map(|(what, _, _, action)| Mend {
        drift: vec![format!("its {what} was changed by hand")],
        title: format!("restore the {what} of {}", inspected.part),
        action,
    })
    .collect()
}

/// The nodes that go when Auto Mode, or one of its built-in pools, is switched off. EKS User Guide, "Disable
/// EKS Auto Mode". For a single pool it is assumed.
fn auto_mode_losses(diff: &Diff) -> Vec<String> {
    let [old, new] =
        diff.property(resource::CLUSTER, "/ComputeConfig").map(|side| side.unwrap_or(&Value::Null));
    if old["Enabled"] == true && new["Enabled"] != true {
        return vec!["EKS ends all of Auto Mode's nodes, and deletes its load balancers".to_owned()];
    }
    let kept = new["NodePools"].as_array();
    let pools = old["NodePools"].as_array().into_iter().flatten();
    let lost = pools.filter(|pool| !kept.is_some_and(|kept| kept.contains(pool))).filter_map(Value::as_str);
    lost.map(|pool| format!("EKS ends the nodes of Auto Mode's pool {pool}")).collect()
}

fn endpoint_access(spec: &ControlPlane) -> EndpointAccess {
    let public_cidrs: BTreeSet<String> = spec.endpoint.public_cidrs.iter().map(ToString::to_string).collect();
    EndpointAccess { public: spec.endpoint.public, private: spec.endpoint.private, public_cidrs }
}

/// Whether going `from` one `to` the other shuts anyone out.
fn narrows(from: &EndpointAccess, to: &EndpointAccess) -> bool {
    // EKS adds `::/0` by itself to an IPv6 cluster that is open to all. EKS API Reference,
    // "VpcConfigRequest".
    let open = |access: &EndpointAccess| access.public_cidrs.contains("0.0.0.0/0");
    let still_public = to.public && (open(to) || to.public_cidrs.is_superset(&from.public_cidrs));
    from.private && !to.private || from.public && !still_public
}
