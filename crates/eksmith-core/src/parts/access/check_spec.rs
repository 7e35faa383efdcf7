//! Access entries.

use std::collections::BTreeSet;

use super::template::{admins, grants};
use crate::cfn::names;
use crate::finding::offline::{INVALID_PRINCIPAL, NO_ADMIN, ROLE_CONFLICT};
use crate::finding::reading::UNUSED;
use crate::finding::synth::ENTRIES_DO_NOT_MERGE;
use crate::finding::{Finding, KeyPath};
use crate::model::{AccessEntry, Cluster, Creator, NodeRole};
use crate::parts::checking::arn::Arn;
use crate::parts::checking::spec::SpecChecks;
use crate::parts::checking::{arn, text};
use crate::suggest::quoted;

/// What a username may not start with. EKS User Guide, "Create access entries".
const RESERVED_USERNAMES: [&str; 5] = ["system:", "eks:", "aws:", "amazon:", "iam:"];

impl SpecChecks<'_> {
    pub fn access(&mut self) {
        let cluster = self.cluster;
        let access = &cluster.access;
        for admin in &access.admins {
            self.principal(admin, KeyPath::of("access.admins").name(admin));
        }
        for (name, entry) in &access.entries {
            self.access_entry(entry, KeyPath::of("access.entries").name(name));
        }
        // AWS General Reference, the EKS quotas.
        self.at_most(
            access.admins.len() + access.entries.len(),
            3000,
            KeyPath::of("access"),
            "access entries",
        );
        if cluster.target.attach.is_none()
            && access.creator == Creator::Excluded
            && admins(cluster).is_empty()
        {
            self.report(
                NO_ADMIN,
                KeyPath::of("access.creator"),
                "the creator is left out, and no other admin is listed",
            );
        }
    }

    /// Neither a session nor a service-linked role can have an entry. EKS API Reference, "CreateAccessEntry";
    /// EKS User Guide, "Create access entries".
    fn principal(&mut self, principal: &str, path: KeyPath) {
        if let Some(session) = Arn::parse(principal).filter(|arn| arn.service == "sts") {
            let role = session.resource.split('/').nth(1).unwrap_or("NAME");
            let role_arn = format!("arn:{}:iam::{}:role/{role}", session.partition, session.account);
            let help = format!("Write {}, with the role's path if it has one.", quoted(&role_arn));
            return self.advise(
                INVALID_PRINCIPAL,
                path,
                format!("{} is a session, not a role", quoted(principal)),
                help,
            );
        }
        let Some(arn) = self.arn(principal, &arn::PRINCIPAL, path.clone()) else { return };
        let identity = names::identity(principal);
        let is_its_role =
            |role: &NodeRole| matches!(role, NodeRole::Existing { arn } if names::identity(arn) == identity);
        if arn.resource.starts_with("role/aws-service-role/") {
            self.report(INVALID_PRINCIPAL, path, "a service-linked role cannot have an access entry");
        } else if let Some((key, _)) =
            self.cluster.node_groups.iter().find(|(_, group)| is_its_role(&group.role))
        {
            let message =
                format!("this is the node role of {}, whose one access entry takes no policies", quoted(key));
            self.report(ROLE_CONFLICT, path, message);
        }
    }

    fn access_entry(&mut self, entry: &AccessEntry, path: KeyPath) {
        self.principal(&entry.principal, path.keys("principal"));
        for (index, policy) in entry.policies.iter().enumerate() {
            let path = path.keys("policies").name(index);
            self.arn(&policy.arn, &arn::ACCESS_POLICY, path.clone());
            for namespace in &policy.namespaces {
                let path = path.keys("namespaces").name(namespace);
                self.namespace_pattern(namespace, path);
            }
        }
        // EKS refuses a group that starts with `system:` (terraform-aws-modules/terraform-aws-eks#2915).
        for group in
            entry.groups.iter().filter(|group| group.starts_with("system:") || group.trim().is_empty())
        {
            let help =
                "Use a group of your own. For what `system:masters` gave, write `policies: [clusterAdmin]`.";
            self.advise(
                INVALID_PRINCIPAL,
                path.keys("groups").name(group),
                format!("EKS refuses the group {}", quoted(group)),
                help,
            );
        }
        match &entry.username {
            Some(name)
                if name.trim().is_empty()
                    || RESERVED_USERNAMES.iter().any(|start| name.starts_with(start)) =>
            {
                let help =
                    format!("Use a name that does not start with any of {}.", RESERVED_USERNAMES.join(" "));
                self.advise(
                    INVALID_PRINCIPAL,
                    path.keys("username"),
                    format!("EKS refuses the username {}", quoted(name)),
                    help,
                );
            }
            None if entry.policies.is_empty() && entry.groups.is_empty() => {
                self.advise(UNUSED, path, "the entry grants nothing", "Give it `policies` or `groups`.");
            }
            _ => {}
        }
    }

    /// A namespace in which `*` and `?` may stand for letters.
    pub fn namespace_pattern(&mut self, pattern: &str, path: KeyPath) {
        if !text::NAMESPACE.fits(&pattern.replace(['*', '?'], "x")) {
            self.name(pattern, &text::NAMESPACE, path, "a namespace");
        }
    }
}

pub fn entries_merge(cluster: &Cluster, found: &mut Vec<Finding>) {
    for grant in grants(cluster).values() {
        let Some((last, _)) = grant.entries.last() else { continue };
        let mut report = |what: String| {
            let path = KeyPath::of("access.entries").name(last);
            found.push(Finding::new(
                ENTRIES_DO_NOT_MERGE,
                path,
                format!("{} is given {what}", grant.principal),
            ));
        };
        let names: BTreeSet<_> =
            grant.entries.iter().filter_map(|(_, entry)| entry.username.as_ref()).collect();
        if names.len() > 1 {
            report(format!("{} different usernames", names.len()));
        }
        // The schema of AWS::EKS::AccessEntry allows no more.
        if grant.policies.len() > 20 {
            report(format!("{} policies", grant.policies.len()));
        }
    }
}
