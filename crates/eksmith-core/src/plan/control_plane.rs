//! The control plane, of which EKS changes one kind of thing at a time.

use std::collections::BTreeSet;

use serde_json::Value;

use super::apply::Round;
use super::bind::parameter_for;
use super::diff::Diff;
use super::planner::{After, Planner, Wanted};
use super::shape::Shape;
use super::{Action, Binding, Effect};
use crate::facts::{EndpointAccess, LiveCluster};
use crate::model::{ControlPlane, Version};
use crate::stack::{Input, Kind, Part, Shared, resource};

macro_rules! of_cluster {
    ($($property:literal),*) => { &[$(concat!("/Resources/Cluster/Properties/", $property)),*] };
}

const LOGGING: &[&str] = of_cluster!("Logging");
const ENDPOINT: &[&str] = of_cluster!(
    "ResourcesVpcConfig/EndpointPublicAccess",
    "ResourcesVpcConfig/EndpointPrivateAccess",
    "ResourcesVpcConfig/PublicAccessCidrs"
);
const AUTO_MODE: &[&str] =
    of_cluster!("ComputeConfig", "StorageConfig", "KubernetesNetworkConfig/ElasticLoadBalancing");
const ROLE_RIGHTS: &[&str] =
    &["/Resources/Role/Properties/ManagedPolicyArns", "/Resources/Role/Properties/AssumeRolePolicyDocument"];

/// The kinds of update, in the order in which they are made.
const UPDATES: [(&str, &[&str]); 8] = [
    ("change the endpoint of", ENDPOINT),
    ("change the logging of", LOGGING),
    (
        "change the interfaces of",
        of_cluster!("ResourcesVpcConfig/SubnetIds", "ResourcesVpcConfig/SecurityGroupIds"),
    ),
    ("change the deletion protection of", of_cluster!("DeletionProtection")),
    ("change the zonal shift of", of_cluster!("ZonalShiftConfig")),
    ("change the Auto Mode of", AUTO_MODE),
    ("upgrade", of_cluster!("Version")),
    // Standard support can be chosen only once the version has it.
    ("change the support policy of", SUPPORT),
];
const SUPPORT: &[&str] = of_cluster!("UpgradePolicy");

impl Planner<'_> {
    pub fn converge_control_plane(&mut self, wanted: &Wanted, round: Round) {
        let part = &wanted.stack.part;
        let name = self.stack_name(part);
        let (Some(live), Some(spec), true) =
            (self.live, &self.cluster.control_plane, self.held.contains_key(&name))
        else {
            return self.converge(wanted, round, &After::new());
        };
        let mut after = &self.prerequisites(&wanted.stack) | &self.recover(&name);
        let Some(old) = self.held.get(&name).map(|held| held.shape.clone()) else { return };
        let mut shape = self.bind(wanted, round.version, Some(&old));
        self.keep_version_that_eks_reached(wanted, live, round.version, &old, &mut shape);
        let mut diff = None;
        if !old.is(&shape) {
            let changed = diff.insert(self.describe(part, &old, &shape));
            let mut held_back = Vec::new();
            // Their pods may need the nodes that this run makes.
            for note in auto_mode_losses(changed) {
                self.change(part, Effect::InPlace).note(note);
                held_back.extend([AUTO_MODE, ROLE_RIGHTS].concat());
            }
            // This run may need the way in that the edit closes.
            if changed.touches(ENDPOINT) && narrows(&live.endpoint_access, &endpoint_access(spec)) {
                held_back.extend(ENDPOINT);
            }
            if !round.last && changed.touches(SUPPORT) {
                held_back.extend(SUPPORT);
            }
            after = self.update_one_kind_at_a_time(&name, shape, changed, &held_back, after);
        }
        if round.last {
            after = self.mend_control_plane(part, live, spec, diff.as_ref(), after);
        }
        self.ready.insert(part.clone(), after);
    }

    /// EKS refuses an update to the version that a cluster already runs. CloudFormation sends only what has
    /// changed, so the stack keeps its old value until a real upgrade comes.
    fn keep_version_that_eks_reached(
        &mut self,
        wanted: &Wanted,
        live: &LiveCluster,
        version: Version,
        old: &Shape,
        shape: &mut Shape,
    ) {
        let Some(parameter) = parameter_for(&wanted.stack, &Input::Version) else { return };
        let Some(recorded) = old.text(parameter).filter(|_| version == live.version) else { return };
        if recorded != version.to_string() {
            shape.parameters.insert(parameter.to_owned(), Binding::Text(recorded.to_owned()));
            let drift = format!("EKS has upgraded the control plane from {recorded} to {version}");
            self.change(&wanted.stack.part, Effect::InPlace).drift.push(drift);
        }
    }

    fn update_one_kind_at_a_time(
        &mut self,
        name: &str,
        shape: Shape,
        diff: &Diff,
        held_back: &[&str],
        mut after: After,
    ) -> After {
        let old = self.held[name].shape.clone();
        let due = |pointers: &[&str]| diff.touches(pointers) && !held_back.contains(&pointers[0]);
        let updates: Vec<_> = UPDATES.into_iter().filter(|(_, pointers)| due(pointers)).collect();
        let mut title = "update";
        for (position, (next_title, _)) in updates.iter().enumerate() {
            let later = updates[position..].iter().flat_map(|(_, pointers)| *pointers);
            let kept: Vec<&str> = later.chain(held_back).copied().collect();
            after = self.pass_through(name, shape.keeping(&old, &kept), title, &after);
            title = next_title;
        }
        let first = self.steps.len();
        after = self.update_adding_first(name, shape, held_back, &after);
        if let Some(step) = self.steps.get_mut(first) {
            step.title = format!("{title} {}", step.part);
        }
        after
    }

    /// Makes a change of Auto Mode that was held back. EKS ends its nodes with the rights of the cluster's role,
    /// so those go only afterwards.
    pub fn finish_auto_mode(&mut self, name: &str, shape: &Shape, after: &After) -> After {
        let old = self.held[name].shape.clone();
        if !Diff::between(&old, shape).touches(AUTO_MODE) {
            return after.clone();
        }
        let interim = shape.keeping(&old, &[ENDPOINT, ROLE_RIGHTS].concat());
        self.pass_through(name, interim, "change the Auto Mode of", after)
    }

    fn mend_control_plane(
        &mut self,
        part: &Part,
        live: &LiveCluster,
        spec: &ControlPlane,
        diff: Option<&Diff>,
        mut after: After,
    ) -> After {
        let edited = |pointers| diff.is_some_and(|diff| diff.touches(pointers));
        let edited_earlier = |key: &str| {
            let settings = self.changes.get(part).into_iter().flat_map(|change| &change.settings);
            settings.into_iter().any(|setting| setting.key.starts_with(key))
        };
        let access = endpoint_access(spec);
        let mut mends = Vec::new();
        if live.logs != spec.logs && !edited(LOGGING) && !edited_earlier("controlPlane.logs") {
            mends.push(("logging", Action::MendLogging { logs: spec.logs.clone() }));
        }
        let drifted = narrows(&live.endpoint_access, &access) || narrows(&access, &live.endpoint_access);
        if drifted && !edited(ENDPOINT) && !edited_earlier("controlPlane.endpoint") {
            mends.push(("endpoint access", Action::MendEndpoint { access }));
        }
        for (what, action) in mends {
            self.change(part, Effect::InPlace).drift.push(format!("its {what} was changed by hand"));
            after = self.step(part, format!("restore the {what} of {part}"), &after, action);
        }
        after
    }

    /// Covers a log group that an earlier cluster of this name left, and one that was changed by hand.
    pub fn mend_log_retention(&mut self) {
        let Some(spec) = self.cluster.control_plane.as_ref().filter(|spec| !spec.logs.is_empty()) else {
            return;
        };
        let (part, lookups, days) = (Part::from(Kind::Logs), &self.facts.lookups, spec.log_retention_days);
        let differs =
            lookups.existing.contains(&Shared::LogGroup) && lookups.log_retention_days != Some(days);
        if differs && self.ready.contains_key(&part) && !self.changes.contains_key(&part) {
            self.change(&part, Effect::InPlace)
                .drift
                .push(format!("the log group does not keep logs for {days} days"));
            self.step(
                &part,
                "set the log retention".to_owned(),
                &After::new(),
                Action::SetLogRetention { days },
            );
        }
    }
}

/// The nodes that go when Auto Mode, or one of its built-in pools, is switched off.
fn auto_mode_losses(diff: &Diff) -> Vec<String> {
    let [old, new] =
        [&diff.old, &diff.new].map(|side| &side[resource::CLUSTER]["Properties"]["ComputeConfig"]);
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
    // EKS adds `::/0` by itself to an IPv6 cluster that is open to all.
    let open = |access: &EndpointAccess| access.public_cidrs.contains("0.0.0.0/0");
    let still_public = to.public && (open(to) || to.public_cidrs.is_superset(&from.public_cidrs));
    from.private && !to.private || from.public && !still_public
}
