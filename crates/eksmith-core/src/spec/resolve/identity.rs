//! IAM roles, service accounts and access entries.

use std::collections::BTreeMap;

use super::{Resolver, distinct};
use crate::catalog;
use crate::finding::reading::INVALID_VALUE;
use crate::finding::{Finding, KeyPath};
use crate::model::{
    Access, AccessEntry, AccessPolicy, Creator, Role, RoleDefinition, ServiceAccount, Via, Word,
};
use crate::spec::read::{Either, Fields, Named};
use crate::spec::written;
use crate::suggest::{choose, quoted};

/// The short names of EKS's access policies for people.
const ACCESS_POLICIES: [(&str, &str); 5] = [
    ("view", "AmazonEKSViewPolicy"),
    ("edit", "AmazonEKSEditPolicy"),
    ("admin", "AmazonEKSAdminPolicy"),
    ("adminView", "AmazonEKSAdminViewPolicy"),
    ("clusterAdmin", "AmazonEKSClusterAdminPolicy"),
];

impl Resolver<'_> {
    pub(super) fn definition(&self, role: written::RoleDefinition) -> RoleDefinition {
        let policy_arn = |policy: String| match policy.contains(':') {
            true => policy,
            false => catalog::managed_policy_arn(&policy, self.partition),
        };
        RoleDefinition {
            name: role.name,
            managed_policies: role.managed_policies.into_iter().flatten().map(policy_arn).collect(),
            policies: role.policies.into_iter().flatten().map(|(name, policy)| (name, policy.0)).collect(),
            presets: role.presets.into_iter().flatten().map(|preset| preset.word().into()).collect(),
            trust: role
                .trust
                .iter()
                .flatten()
                .map(|service| catalog::service_principal(service, self.partition))
                .collect(),
            permissions_boundary: role.permissions_boundary.map(policy_arn),
            path: role.path.filter(|path| path != "/"),
        }
    }

    pub(super) fn role(&self, role: Either<String, written::RoleDefinition>) -> Role {
        match role {
            Either::Short(arn) => Role::Existing { arn },
            Either::Long(definition) => Role::Defined(self.definition(definition)),
        }
    }

    pub(super) fn service_accounts(
        &mut self,
        accounts: Option<Named<written::ServiceAccount>>,
    ) -> BTreeMap<String, ServiceAccount> {
        Named::kept(accounts)
            .filter_map(|(key, account)| Some((key.clone(), self.service_account(&key, account)?)))
            .collect()
    }

    fn service_account(&mut self, key: &str, account: written::ServiceAccount) -> Option<ServiceAccount> {
        let path = KeyPath::of("serviceAccounts").name(key);
        let via = account.via.unwrap_or(Via::PodIdentity);
        let role_only = account.role_only.unwrap_or(false);
        if role_only && via == Via::PodIdentity {
            self.no_effect(
                path.keys("roleOnly"),
                "with `podIdentity` eksmith makes no Kubernetes object in any case",
            );
        }
        if role_only || via == Via::PodIdentity {
            let reason = "eksmith makes the Kubernetes object only with `via: irsa` and without `roleOnly`";
            self.refuse_written(&path, &account, &["labels", "annotations"], reason);
        }
        if via == Via::Irsa && account.role.is_some() {
            self.refuse_written(
                &path,
                &account,
                &["tags"],
                "`role` names a role that eksmith does not change",
            );
        }
        let role = match account.role {
            Some(arn) => {
                let keys = account.definition.written();
                self.refuse_written(
                    &path,
                    &account.definition,
                    &keys,
                    "`role` names a role that eksmith does not change",
                );
                Role::Existing { arn }
            }
            None => Role::Defined(self.definition(account.definition)),
        };
        let Some((namespace, name)) = key.split_once('/') else {
            let finding = Finding::new(INVALID_VALUE, path, format!("{} has no namespace", quoted(key)));
            self.findings.push(
                finding.help(format!("Write `namespace/name`, as in {}.", quoted(&format!("default/{key}")))),
            );
            return None;
        };
        Some(ServiceAccount {
            namespace: namespace.into(),
            name: name.into(),
            via,
            role,
            role_only,
            labels: account.labels.unwrap_or_default(),
            annotations: account.annotations.unwrap_or_default(),
            tags: account.tags.unwrap_or_default(),
        })
    }

    pub(super) fn access(&mut self, access: written::Access, attached: bool) -> Access {
        let entry = |(name, entry): (String, written::AccessEntry)| {
            let path = KeyPath::of("access.entries").name(&name);
            let policy = |(index, policy)| self.access_policy(policy, path.keys("policies").name(index));
            let policies = entry.policies.into_iter().flatten().enumerate().filter_map(policy).collect();
            let example = "principal: arn:aws:iam::111122223333:role/developer";
            let principal = self.required(entry.principal, path.keys("principal"), example)?;
            Some((
                name,
                AccessEntry { principal, policies, groups: distinct(entry.groups), username: entry.username },
            ))
        };
        Access {
            creator: if access.creator.unwrap_or(!attached) { Creator::Unknown } else { Creator::Excluded },
            admins: access.admins.into_iter().flatten().collect(),
            entries: Named::kept(access.entries).filter_map(entry).collect(),
            entries_supported: true,
        }
    }

    fn access_policy(
        &mut self,
        policy: Either<String, written::AccessPolicy>,
        path: KeyPath,
    ) -> Option<AccessPolicy> {
        let (name, namespaces) = match policy {
            Either::Short(name) => (name, None),
            Either::Long(scoped) => {
                (self.required(scoped.policy, path.keys("policy"), "policy: edit")?, scoped.namespaces)
            }
        };
        // Read as "the whole cluster", an emptied list would widen access.
        if namespaces.as_ref().is_some_and(Vec::is_empty) {
            let finding =
                Finding::new(INVALID_VALUE, path.keys("namespaces"), "the list of namespaces is empty");
            self.stand_in(
                finding.help("Name a namespace, or remove `namespaces` to mean the whole cluster."),
            );
        }
        let known = ACCESS_POLICIES.iter().find(|(short, _)| *short == name).map(|(_, full)| *full);
        let arn = match known.or(name.starts_with("Amazon").then_some(name.as_str())) {
            Some(full) => format!("arn:{}:eks::aws:cluster-access-policy/{full}", self.partition),
            None if name.starts_with("arn:") => name,
            None => {
                let finding =
                    Finding::new(INVALID_VALUE, path, format!("{} is not an access policy", quoted(&name)));
                self.stand_in(finding.help(choose(&name, &ACCESS_POLICIES.map(|(short, _)| short))));
                return None;
            }
        };
        Some(AccessPolicy { arn, namespaces: distinct(namespaces) })
    }
}
