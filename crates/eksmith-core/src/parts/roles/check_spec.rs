//! IAM roles, and what they are used for.

use std::collections::BTreeMap;

use super::check_policy::allowed_actions;
use crate::cfn::names;
use crate::finding::KeyPath;
use crate::finding::offline::{INVALID_NAME, PODS_CANNOT_USE_ROLE, RISKY, ROLE_CONFLICT};
use crate::model::{Bootstrap, GroupKind, NodeGroup, NodeRole, NodeRoleId, Role, RoleDefinition};
use crate::parts::checking::spec::SpecChecks;
use crate::parts::checking::{arn, text};
use crate::suggest::quoted;

/// How many managed policies eksmith attaches to every node role.
const NODE_POLICIES: usize = 3;

/// What agents on the host use: presets, parts of managed policies' names, and services.
const HOST_PRESETS: [&str; 2] = ["ssm", "cloudWatch"];
const HOST_POLICIES: [&str; 6] =
    ["SSM", "CloudWatchAgent", "ContainerRegistry", "AmazonEKS", "Inspector", "ECR"];
const HOST_SERVICES: [&str; 8] =
    ["ecr", "ecr-public", "ssm", "ssmmessages", "ec2messages", "logs", "cloudwatch", "cloudformation"];

fn path_of(id: &NodeRoleId) -> KeyPath {
    match id {
        NodeRoleId::Shared(name) => KeyPath::of("roles").name(name),
        NodeRoleId::OfGroup(name) => KeyPath::group(name).keys("role"),
        NodeRoleId::Default | NodeRoleId::DefaultWindows => KeyPath::of("nodeGroups"),
    }
}

impl SpecChecks<'_> {
    pub fn roles(&mut self) {
        let cluster = self.cluster;
        let mut names = BTreeMap::new();
        for (id, definition) in &cluster.node_roles {
            if let NodeRoleId::Shared(name) = id {
                self.name(name, &text::ROLE, path_of(id), "a shared role");
            }
            self.definition(definition, NODE_POLICIES, &path_of(id), &mut names);
        }
        let plane = cluster.control_plane.iter().map(|plane| (&plane.role, KeyPath::of("controlPlane.role")));
        let addons = cluster.addons.iter().filter_map(|(name, addon)| {
            Some((&addon.identity.as_ref()?.role, KeyPath::of("addons").name(name).keys("role")))
        });
        // A service account's definition is written in the account itself.
        let accounts = cluster.service_accounts.iter().map(|(key, account)| {
            let path = KeyPath::of("serviceAccounts").name(key);
            (&account.role, if matches!(account.role, Role::Defined(_)) { path } else { path.keys("role") })
        });
        for (role, path) in plane.chain(addons).chain(accounts) {
            match role {
                Role::Defined(definition) => self.definition(definition, 0, &path, &mut names),
                Role::Existing { arn } => self.own_role(arn, path),
            }
        }
        self.node_role_uses();
    }

    /// Checks one role. `names` holds the roles named so far, in lower case, since IAM ignores case. That and
    /// the form of a path are in IAM API Reference, "CreateRole".
    fn definition(
        &mut self,
        role: &RoleDefinition,
        attached_anyway: usize,
        path: &KeyPath,
        names: &mut BTreeMap<String, KeyPath>,
    ) {
        if let Some(name) = &role.name {
            self.name(name, &text::ROLE, path.keys("name"), "an IAM role");
            if let Some(first) = names.get(&name.to_lowercase()) {
                let message =
                    format!("the role name {} is taken by {}", quoted(name), quoted(&first.to_string()));
                self.advise(
                    ROLE_CONFLICT,
                    path.keys("name"),
                    message,
                    "Name each role once. For groups to share one, define it under `roles`.",
                );
            } else {
                names.insert(name.to_lowercase(), path.clone());
            }
        }
        if let Some(folder) = &role.path
            && !(folder.starts_with('/')
                && folder.ends_with('/')
                && (3..=512).contains(&folder.len())
                && folder.bytes().all(|byte| byte.is_ascii_graphic()))
        {
            let help = "Start and end it with `/`, as in `/platform/`, with no spaces.";
            self.advise(
                INVALID_NAME,
                path.keys("path"),
                format!("{} is not an IAM path", quoted(folder)),
                help,
            );
        }
        for policy in &role.managed_policies {
            self.arn(policy, &arn::POLICY, path.keys("managedPolicies").name(policy));
        }
        let attached =
            role.managed_policies.iter().filter(|arn| !arn.contains("AmazonEKS")).count() + attached_anyway;
        // IAM User Guide, "IAM object quotas".
        self.quota(attached, 10, path.keys("managedPolicies"), "managed policies on a role");
        if let Some(boundary) = &role.permissions_boundary {
            self.arn(boundary, &arn::POLICY, path.keys("permissionsBoundary"));
        }
        for service in role.trust.iter().filter(|service| !text::DOMAIN.fits(service)) {
            let written = service.strip_suffix(".amazonaws.com").unwrap_or(service);
            let message = format!("{} is not an AWS service", quoted(written));
            self.advise(
                INVALID_NAME,
                path.keys("trust").name(written),
                message,
                "`trust` takes services, such as `ssm`, and no ARNs.",
            );
        }
        self.inline_policies(role, &path.keys("policies"));
    }

    fn node_role_uses(&mut self) {
        let cluster = self.cluster;
        let mut users: BTreeMap<NodeRole, Vec<(&String, &NodeGroup)>> = BTreeMap::new();
        for (key, group) in &cluster.node_groups {
            let role = match (&group.role, &group.instance_profile) {
                (NodeRole::Existing { arn }, _) => {
                    self.own_role(arn, KeyPath::group(key).keys("role"));
                    NodeRole::Existing { arn: names::identity(arn) }
                }
                // Until AWS has been asked, a profile's name stands for its role.
                (NodeRole::OfInstanceProfile, Some(profile)) => NodeRole::Existing { arn: profile.clone() },
                (NodeRole::OfInstanceProfile, None) => continue,
                (made, _) => made.clone(),
            };
            users.entry(role).or_default().push((key, group));
        }
        for (role, groups) in &users {
            let first_that = |test: fn(&NodeGroup) -> bool| {
                groups.iter().find(|(_, group)| test(group)).map(|(key, _)| *key)
            };
            // A principal has one access entry, of one type. EKS API Reference, "CreateAccessEntry".
            if let Some((windows, linux)) =
                first_that(|group| group.os.is_windows()).zip(first_that(|group| !group.os.is_windows()))
            {
                let message = format!(
                    "Windows nodes cannot share a role with the Linux nodes of {}: a role has one kind of access entry",
                    quoted(linux)
                );
                self.report(ROLE_CONFLICT, KeyPath::group(windows).keys("role"), message);
            }
            // EKS User Guide, "Delete a managed node group from your cluster".
            if !cluster.access.entries_supported
                && let Some((own, managed)) = first_that(|group| group.kind == GroupKind::SelfManaged)
                    .zip(first_that(|group| group.kind == GroupKind::Managed))
            {
                let message = format!(
                    "deleting the managed group {} makes EKS drop this role from aws-auth",
                    quoted(managed)
                );
                self.advise(
                    RISKY,
                    KeyPath::group(own).keys("role"),
                    message,
                    "Give self-managed groups a role of their own.",
                );
            }
            if let NodeRole::Made(id) = role
                && first_that(may_use_role).is_none()
                && let Some((key, what)) = cluster.node_roles.get(id).and_then(first_for_pods)
            {
                let message = format!(
                    "no pod can use {}, since `podsUseNodeRole` is off",
                    quoted(what.rsplit('/').next().unwrap_or(what))
                );
                self.report(PODS_CANNOT_USE_ROLE, path_of(id).keys(key).name(what), message);
            }
        }
    }
}

/// Whether the group's pods, or its own boot scripts, can get at the node's role.
fn may_use_role(group: &NodeGroup) -> bool {
    group.pods_use_node_role
        || group.launch_template.is_some()
        || group.ami.is_some()
        || group.bootstrap != Bootstrap::default()
}

/// The key and name of the first grant that nothing on the host is known to use.
fn first_for_pods(role: &RoleDefinition) -> Option<(&'static str, &String)> {
    let preset = role.presets.iter().find(|name| !HOST_PRESETS.contains(&name.as_str()));
    let managed =
        role.managed_policies.iter().find(|arn| !HOST_POLICIES.iter().any(|part| arn.contains(part)));
    let for_host = |action: &str| HOST_SERVICES.contains(&action.split(':').next().unwrap_or(action));
    let inline = role.policies.iter().find(|(_, document)| !allowed_actions(document).all(for_host));
    [("presets", preset), ("managedPolicies", managed), ("policies", inline.map(|(name, _)| name))]
        .into_iter()
        .find_map(|(key, name)| Some((key, name?)))
}
