//! IAM roles: those made elsewhere must fit their use, and those to be made must be possible.

use super::node_role::node_role_part;
use super::trust::{may_allow, trusted_services};
use crate::cfn::{Kind, Part, names, output};
use crate::facts::{Identity, RoleFacts};
use crate::finding::KeyPath;
use crate::finding::account::{NAME_TAKEN, ROLE_DOUBTFUL, ROLE_POLICIES, ROLE_TRUST, ROLE_UNFIT};
use crate::model::{IpFamily, NodeGroup, NodeRole, NodeRoleId, Role, RoleDefinition, Via};
use crate::parts::checking::account::{AccountChecks, list};
use crate::parts::checking::setting::Setting;

const ASSUME: &str = "sts:AssumeRole";
const TAG_SESSION: &str = "sts:TagSession";
/// Each is a choice of AWS policies, of which the first is the narrowest. EKS User Guide, "Amazon EKS node
/// IAM role".
const NODE_POLICIES: [&[&str]; 2] = [
    &["AmazonEKSWorkerNodePolicy"],
    &[
        "AmazonEC2ContainerRegistryPullOnly",
        "AmazonEC2ContainerRegistryReadOnly",
        "AmazonEC2ContainerRegistryPowerUser",
        "AmazonEC2ContainerRegistryFullAccess",
    ],
];
const CNI_POLICY: &[&str] = &["AmazonEKS_CNI_Policy", "AmazonEC2FullAccess"];
/// EKS User Guide, "Amazon EKS Auto Mode cluster IAM role".
const AUTO_MODE_POLICIES: [&[&str]; 4] = [
    &["AmazonEKSComputePolicy"],
    &["AmazonEKSBlockStoragePolicy", "AmazonEKSBlockStoragePolicyV2"],
    &["AmazonEKSLoadBalancingPolicy"],
    &["AmazonEKSNetworkingPolicy"],
];

impl<'a> AccountChecks<'a> {
    /// Every role but the given ones of nodes, which are checked with their groups.
    pub fn roles(&mut self) {
        let cluster = self.cluster;
        for (id, definition) in &cluster.node_roles {
            let at = match id {
                NodeRoleId::Shared(name) => KeyPath::of("roles").name(name),
                NodeRoleId::OfGroup(name) => KeyPath::group(name).keys("role"),
                NodeRoleId::Default | NodeRoleId::DefaultWindows => continue,
            };
            self.definition(&node_role_part(cluster, id), definition, &at);
        }
        if let Some(plane) = &cluster.control_plane {
            let (part, at) = (Part::from(Kind::Cluster), KeyPath::of("controlPlane.role"));
            match &plane.role {
                Role::Defined(definition) => self.definition(&part, definition, &at),
                Role::Existing { arn } if self.sets(&part, &[Setting::AutoMode]) || self.adds_windows() => {
                    _ = self.control_plane_role(arn, &at)
                }
                Role::Existing { .. } => {}
            }
        }
        for (name, addon) in &cluster.addons {
            if let Some(identity) = &addon.identity {
                let at = KeyPath::of("addons").name(name).keys("role");
                self.pod_role(&Part::named(Kind::Addon, name), &identity.role, Via::PodIdentity, &at);
            }
        }
        for (key, account) in &cluster.service_accounts {
            let at = KeyPath::of("serviceAccounts").name(key);
            let at = if matches!(account.role, Role::Existing { .. }) { at.keys("role") } else { at };
            self.pod_role(&Part::named(Kind::ServiceAccount, key), &account.role, account.via, &at);
        }
    }

    fn definition(&mut self, part: &Part, role: &RoleDefinition, at: &KeyPath) {
        let attached = role.managed_policies.iter().map(|arn| (arn, "managedPolicies"));
        for (arn, key) in
            attached.chain(role.permissions_boundary.iter().map(|arn| (arn, "permissionsBoundary")))
        {
            if self.brings(part, arn) {
                self.require(&self.facts.survey.policies, "policy", arn, &at.keys(key));
            }
        }
        let Some(name) = role.name.as_ref().filter(|name| self.brings(part, name)) else { return };
        let at = at.keys("name");
        let Some(Some(existing)) = self.ask(&self.facts.survey.roles, name, &at) else { return };
        // Role names are global, so the tags alone may be those of a cluster of this name in another region.
        let is_ours = self.facts.live.stack(part).is_some_and(|stack| {
            let same = |tag: &str| existing.tags.get(tag) == stack.tags.get(tag);
            stack.output(output::ROLE_ARN) == Some(&existing.arn)
                || same(names::OWNER_TAG) && same(names::PART_TAG)
        });
        if !is_ours {
            let message = format!("the account has a role called `{name}` already");
            let help = format!("Choose another name, or use that role by its ARN: {}", existing.arn);
            self.advise(NAME_TAKEN, &at, message, help);
        }
    }

    pub fn node_role(&mut self, group: &NodeGroup, at: &KeyPath) -> Option<()> {
        if let Some(profile) = &group.instance_profile {
            self.profile_holds_role(profile, group, &at.keys("instanceProfile"));
        }
        let NodeRole::Existing { arn } = &group.role else { return None };
        let at = at.keys(if group.instance_profile.is_some() { "instanceProfile" } else { "role" });
        self.node_entry_type(arn, group, &at);
        let role = self.given_role(arn, &at)?;
        self.trusts(role, "ec2", &[ASSUME], &at);
        let cni_uses_it = self.cluster.network.ip_family == IpFamily::Ipv4
            && !group.os.is_windows()
            && self.cluster.addons.get("vpc-cni").is_some_and(|cni| cni.identity.is_none());
        let needs = NODE_POLICIES.into_iter().chain(cni_uses_it.then_some(CNI_POLICY));
        self.has_policies(role, needs, &at)
    }

    pub fn profile_holds_role(&mut self, profile: &str, group: &NodeGroup, at: &KeyPath) -> Option<()> {
        let held = self.find(&self.facts.survey.instance_profiles, "instance profile", profile, at)?;
        let fits = |held: &String| match &group.role {
            NodeRole::Existing { arn } => Identity::of(arn) == Identity::of(held),
            NodeRole::Made(id) => {
                let stack = self.facts.live.stack(&node_role_part(self.cluster, id));
                stack.and_then(|stack| stack.output(output::ROLE_ARN)) == Some(held)
            }
            NodeRole::OfInstanceProfile => true,
        };
        if !held.iter().any(fits) {
            let holds = held.first().map_or("no role", String::as_str);
            let message = format!("instance profile `{profile}` holds {holds}, not the group's role");
            self.advise(ROLE_UNFIT, at, message, "Leave `role` out, so that the profile's role is let in.");
        }
        None
    }

    fn adds_windows(&self) -> bool {
        let mut groups = self.cluster.node_groups.iter();
        groups.any(|(key, group)| group.os.is_windows() && self.creates(Part::named(Kind::Group, key)))
    }

    /// EKS User Guide, "Amazon EKS cluster IAM role", and for Windows "Deploy Windows nodes on EKS clusters".
    fn control_plane_role(&mut self, arn: &str, at: &KeyPath) -> Option<()> {
        let role = self.given_role(arn, at)?;
        let auto_mode = self.cluster.auto_mode.is_some();
        self.trusts(role, "eks", if auto_mode { &[ASSUME, TAG_SESSION] } else { &[ASSUME] }, at);
        let windows = self.cluster.node_groups.values().any(|group| group.os.is_windows());
        let mut needs: Vec<&[&str]> = vec![&["AmazonEKSClusterPolicy"]];
        needs.extend(windows.then_some(&["AmazonEKSVPCResourceController"][..]));
        needs.extend(AUTO_MODE_POLICIES.into_iter().filter(|_| auto_mode));
        self.has_policies(role, needs, at)
    }

    fn pod_role(&mut self, part: &Part, role: &Role, via: Via, at: &KeyPath) -> Option<()> {
        let arn = match role {
            Role::Existing { arn }
                if self.brings(part, arn) || self.sets(part, &[Setting::Via(&part.key)]) =>
            {
                arn
            }
            Role::Existing { .. } => return None,
            Role::Defined(definition) => {
                self.definition(part, definition, at);
                return None;
            }
        };
        if via == Via::PodIdentity {
            let role = self.given_role(arn, at)?;
            self.trusts(role, "pods.eks", &[ASSUME, TAG_SESSION], at);
            return None;
        }
        // IRSA works across accounts, where the role cannot be read.
        self.local(arn)?;
        let role = self.given_role(arn, at)?;
        let provider = self.live_cluster().and_then(|live| live.oidc_provider_arn());
        let is_provider = |name: &str| Some(name) == provider.as_deref();
        if !may_allow(&role.trust_policy, "Federated", is_provider, "sts:AssumeRoleWithWebIdentity") {
            // Nothing fails in AWS, and a new cluster's provider cannot be trusted before it exists.
            let provider = provider
                .as_deref()
                .unwrap_or("the cluster's OIDC provider, which `eksmith outputs` will name");
            let message = format!("pods cannot assume {arn} until it trusts {provider}");
            let help = "Allow that provider sts:AssumeRoleWithWebIdentity in the role's trust policy.";
            self.advise(ROLE_DOUBTFUL, at, message, help);
        }
        None
    }

    /// The role or user, if it is in the caller's account.
    pub fn local<'b>(&self, arn: &'b str) -> Option<Identity<'b>> {
        Identity::of(arn).filter(|identity| identity.account == self.facts.live.caller.account)
    }

    /// Whether `written` is the ARN that IAM gives. It is assumed that EKS refuses one that lacks its path.
    pub fn is_exact(&mut self, written: &str, real: &str, at: &KeyPath) -> bool {
        if written != real {
            let message = format!("IAM knows {written} only as {real}");
            self.advise(ROLE_UNFIT, at, message, format!("Write {real}"));
        }
        written == real
    }

    fn given_role(&mut self, arn: &str, at: &KeyPath) -> Option<&'a RoleFacts> {
        let Some(identity) = self.local(arn) else {
            let message =
                format!("{arn} is not in the cluster's account, {}", self.facts.live.caller.account);
            self.advise(ROLE_UNFIT, at, message, "Use a role of that account.");
            return None;
        };
        let role = self.find(&self.facts.survey.roles, "role", identity.name, at)?;
        self.is_exact(arn, &role.arn, at).then_some(role)
    }

    fn trusts(&mut self, role: &RoleFacts, service: &str, actions: &[&str], at: &KeyPath) {
        let principal = format!("{service}.amazonaws.com");
        // China has used both spellings (eksctl-io/eksctl#7895).
        let is_it = |name: &str| name.strip_suffix(".cn").unwrap_or(name) == principal;
        if !actions.iter().all(|action| may_allow(&role.trust_policy, "Service", is_it, action)) {
            let others: Vec<_> =
                trusted_services(&role.trust_policy).into_iter().filter(|name| !is_it(name)).collect();
            let instead =
                if others.is_empty() { String::new() } else { format!("; it trusts {}", list(others)) };
            let message =
                format!("{} does not allow {principal} {}{instead}", role.arn, actions.join(" and "));
            self.report(ROLE_TRUST, at, message);
        }
    }

    /// A policy of the user's own may grant the same as one of AWS's, so with any it is only a warning.
    fn has_policies<'p>(
        &mut self,
        role: &RoleFacts,
        needs: impl IntoIterator<Item = &'p [&'p str]>,
        at: &KeyPath,
    ) -> Option<()> {
        let policies = self.ask(&self.facts.survey.role_policies, Identity::of(&role.arn)?.name, at)?;
        let (of_aws, own): (Vec<_>, Vec<_>) =
            policies.attached.iter().partition(|arn| arn.contains(":iam::aws:"));
        let has = |name: &&str| of_aws.iter().any(|arn| arn.rsplit('/').next() == Some(name));
        let lacking: Vec<_> =
            needs.into_iter().filter(|choice| !choice.iter().any(has)).map(|it| it[0]).collect();
        if !lacking.is_empty() && !["AdministratorAccess", "PowerUserAccess"].iter().any(has) {
            // The VPC CNI can be given a role by hand, and nodes join without its policy.
            let certain = own.is_empty() && !policies.has_inline && lacking != [CNI_POLICY[0]];
            let code = if certain { ROLE_POLICIES } else { ROLE_DOUBTFUL };
            self.report(code, at, format!("{} lacks {}", role.arn, list(lacking)));
        }
        None
    }
}
