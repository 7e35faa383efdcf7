//! What an apply refuses to do.

use super::SettingChange;
use super::diff::{Diff, resources};
use super::planner::{Planner, Wanted};
use super::shape::Shape;
use crate::facts::StackState;
use crate::finding::change::{
    CONTROL_PLANE_LOST, FIXED_AT_CREATION, KUBERNETES_OUT_OF_REACH, LOCK_OUT, ONLY_NOT_POSSIBLE,
    REPLACEMENT_NAME_CLASH, STACK_BUSY,
};
use crate::finding::{Finding, KeyPath};
use crate::model::Vpc;
use crate::stack::{Kind, Part, output, resource};
use crate::synth;

/// The settings that the control plane or its network keep for life.
const FIXED_KEYS: [&str; 10] = [
    "network.vpc",
    "network.cidr",
    "network.zones",
    "network.ipFamily",
    "network.podCidr",
    "network.serviceCidr",
    "network.nodeSecurityGroup",
    "controlPlane.secretsKey",
    "controlPlane.role.name",
    "controlPlane.role.path",
];

impl Planner<'_> {
    pub fn warn_of_busy_stacks(&mut self) {
        for (name, stack) in &self.facts.live.stacks {
            if stack.state() == StackState::Busy {
                let message = format!("stack {name} is {}", stack.status);
                self.findings.push(Finding::new(STACK_BUSY, KeyPath::of("name"), message));
            }
        }
    }

    pub fn guard_before(&mut self, wanted: &[Wanted]) {
        self.warn_of_busy_stacks();
        let stack_of = |kind: Kind| self.facts.live.stacks.get(&self.stack_name(&kind.into()));
        let (control_plane, network) = (stack_of(Kind::Cluster), stack_of(Kind::Network));
        let half_deleted =
            [control_plane, network].iter().flatten().any(|stack| stack.status == "DELETE_FAILED");
        let vanished =
            self.live.is_none() && control_plane.is_some_and(|stack| stack.state() == StackState::Settled);
        if half_deleted || vanished {
            let message = format!("only a part of `{}` is left", self.cluster.target.name);
            self.findings.push(Finding::new(CONTROL_PLANE_LOST, KeyPath::of("name"), message));
        }
        let moved = self.live.filter(|live| match &self.cluster.network.vpc {
            Vpc::New(_) => network.is_none(),
            Vpc::Existing(vpc) => network.is_some() || vpc.id.as_ref().is_some_and(|id| *id != live.vpc_id),
            Vpc::Attached => false,
        });
        if let Some(live) = moved {
            let message = format!("the cluster is in {}, and cannot move to another network", live.vpc_id);
            self.findings.push(Finding::new(FIXED_AT_CREATION, KeyPath::of("network.vpc"), message));
        }
        self.guard_only(wanted);
        self.guard_admins();
    }

    fn guard_only(&mut self, wanted: &[Wanted]) {
        for name in &self.options.only {
            let part = Part::new(Kind::Group, name);
            let (path, message) = match self.live {
                _ if !wanted.iter().any(|each| each.stack.part == part) => {
                    ("nodeGroups", format!("`--only {name}`: the spec has no such group"))
                }
                None => ("name", "`--only` needs a cluster that exists".to_owned()),
                Some(live) if self.cluster.version.is_some_and(|version| version > live.version) => {
                    ("version", "`--only` cannot be part of an upgrade of the control plane".to_owned())
                }
                Some(_) => continue,
            };
            self.findings.push(Finding::new(ONLY_NOT_POSSIBLE, KeyPath::of(path), message));
        }
    }

    fn guard_admins(&mut self) {
        if self.options.allow_lock_out || !self.options.only.is_empty() {
            return;
        }
        let stacks = self.held.values().filter(|held| held.part.kind == Kind::Access);
        let before: Vec<String> = stacks.flat_map(|held| admins_in(&held.shape)).collect();
        let caller = &self.facts.live.caller.principal;
        let message = if !before.is_empty() && synth::admins(self.cluster).is_empty() {
            "the edit leaves the cluster with no admin".to_owned()
        } else if before.contains(&synth::identity(caller)) && !self.caller_is_admin() {
            format!("the edit takes admin access away from {caller}, who is applying it")
        } else {
            return;
        };
        self.findings.push(Finding::new(LOCK_OUT, KeyPath::of("access"), message));
    }

    fn caller_is_admin(&self) -> bool {
        let caller = synth::identity(&self.facts.live.caller.principal);
        synth::admins(self.cluster).iter().any(|admin| synth::identity(admin) == caller)
    }

    /// The read-only checks ask a live cluster whether it can be reached. Of a new one, the spec tells.
    pub fn guard_after(&mut self) {
        let Some(spec) = self.cluster.control_plane.as_ref().filter(|_| self.live.is_none()) else { return };
        let Some(step) = self.steps.iter().find(|step| step.action.needs_kubernetes()) else { return };
        let (path, reason) = if !spec.endpoint.public && matches!(self.cluster.network.vpc, Vpc::New(_)) {
            (
                "controlPlane.endpoint.public",
                "which will be private in a network that does not exist yet".to_owned(),
            )
        } else if !self.caller_is_admin() {
            ("access", format!("where {} will not be an admin", self.facts.live.caller.principal))
        } else {
            return;
        };
        let message = format!("the step \"{}\" needs the Kubernetes API, {reason}", step.title);
        self.findings.push(Finding::new(KUBERNETES_OUT_OF_REACH, KeyPath::of(path), message));
    }

    pub fn guard_edit(&mut self, part: &Part, diff: &Diff, settings: &[SettingChange]) {
        let comes_or_goes = |id: &String| {
            diff.old[id]["Type"] == "AWS::EC2::SecurityGroup"
                || diff.new[id]["Type"] == "AWS::EC2::SecurityGroup"
        };
        let what = match part.kind {
            Kind::Network if !diff.lost().is_empty() => "replace or delete a part of the network",
            Kind::Network
                if self.live.is_some()
                    && diff.added.iter().any(|id| id.starts_with(output::PRIVATE_SUBNET)) =>
            {
                "move the control plane to other zones, which EKS refuses"
            }
            Kind::Cluster if diff.replaced.contains(resource::CLUSTER) => "replace the control plane",
            Kind::Cluster if diff.added.union(&diff.removed).any(comes_or_goes) => {
                "cut the running nodes off from the new ones"
            }
            Kind::Group => return,
            _ => return self.guard_names(part, diff),
        };
        let is_fixed = |setting: &&SettingChange| {
            FIXED_KEYS.contains(&setting.key.as_str()) || setting.key == "controlPlane.role"
        };
        let mut causes: Vec<&SettingChange> = settings.iter().filter(is_fixed).collect();
        if causes.is_empty() {
            causes.extend(settings.first());
        }
        if causes.is_empty() {
            self.findings.push(Finding::new(
                FIXED_AT_CREATION,
                KeyPath::of("name"),
                format!("the apply would {what}"),
            ));
        }
        for SettingChange { key, from, to } in causes {
            let [from, to] = [from, to].map(|value| value.as_deref().unwrap_or("nothing"));
            let message = format!("changing `{key}` from {from} to {to} would {what}");
            self.findings.push(Finding::new(FIXED_AT_CREATION, KeyPath::of(key), message));
        }
    }

    fn guard_names(&mut self, part: &Part, diff: &Diff) {
        let Some(name) = diff.name_clash() else { return };
        let path = match part.kind {
            Kind::ServiceAccount => KeyPath::of("serviceAccounts").name(&part.key),
            Kind::Addon => KeyPath::of("addons").name(&part.key),
            Kind::Access => KeyPath::of("access"),
            _ => KeyPath::of("nodeGroups"),
        };
        let message = format!("{part} would be replaced while the old one still holds {name}");
        self.findings.push(Finding::new(REPLACEMENT_NAME_CLASH, path, message));
    }
}

/// The identities that a stack of access entries makes admins of the whole cluster.
fn admins_in(shape: &Shape) -> Vec<String> {
    let is_admin = |entry: &&serde_json::Value| {
        entry["Properties"]["AccessPolicies"].as_array().into_iter().flatten().any(|policy| {
            let arn = policy["PolicyArn"].as_str().unwrap_or_default();
            arn.ends_with("/AmazonEKSClusterAdminPolicy") && policy["AccessScope"]["Type"] == "cluster"
        })
    };
    let entries = resources(shape);
    entries
        .values()
        .filter(is_admin)
        .filter_map(|entry| entry["Properties"]["PrincipalArn"].as_str())
        .map(synth::identity)
        .collect()
}
