//! What a cluster has only one of, and someone else may have made: access entries and pod identities.

use crate::catalog;
use crate::cfn::{Kind, Part};
use crate::finding::KeyPath;
use crate::finding::account::{NAME_TAKEN, ROLE_UNFIT};
use crate::model::{Autoscaler, KARPENTER_ACCOUNT, NodeGroup, NodeRole, Via};
use crate::parts::checking::account::AccountChecks;

impl AccountChecks<'_> {
    pub fn access_entries(&mut self) {
        let parts =
            self.deployments.keys().filter(|part| matches!(part.kind, Kind::Access | Kind::NodeAccess));
        for part in Vec::from_iter(parts.copied()) {
            for principal in self.planned(part, "AWS::EKS::AccessEntry", "PrincipalArn") {
                let Some(at) = self.place_of(principal).filter(|_| self.brings(part, principal)) else {
                    continue;
                };
                if part.kind == Kind::Access {
                    self.principal_exists(principal, &at);
                }
                if self.may_collide(part)
                    && self
                        .ask(&self.facts.survey.access_entries, (), &at)
                        .is_some_and(|all| all.contains(principal))
                {
                    let message = format!(
                        "the cluster has an access entry for {principal} that this spec did not make"
                    );
                    let help =
                        "Delete that entry just before you apply, or leave the principal out of the spec.";
                    self.advise(NAME_TAKEN, &at, message, help);
                }
            }
        }
    }

    /// Where the spec names a principal.
    fn place_of(&self, principal: &str) -> Option<KeyPath> {
        let access = &self.cluster.access;
        let is_given =
            |group: &NodeGroup| matches!(&group.role, NodeRole::Existing { arn } if arn == principal);
        if access.admins.contains(principal) {
            Some(KeyPath::of("access.admins").name(principal))
        } else if let Some((name, _)) = access.entries.iter().find(|(_, entry)| entry.principal == principal)
        {
            Some(KeyPath::of("access.entries").name(name).keys("principal"))
        } else if let Some((key, _)) = self.cluster.node_groups.iter().find(|(_, group)| is_given(group)) {
            Some(KeyPath::group(key).keys("role"))
        } else {
            self.facts.live.caller.is(principal).then(|| KeyPath::of("access.creator"))
        }
    }

    fn principal_exists(&mut self, principal: &str, at: &KeyPath) -> Option<bool> {
        let identity = self.local(principal).filter(|_| !self.facts.live.caller.is(principal))?;
        let real = match identity.is_role {
            true => &self.find(&self.facts.survey.roles, "role", identity.name, at)?.arn,
            false => self.find(&self.facts.survey.users, "user", identity.name, at)?,
        };
        Some(self.is_exact(principal, real, at))
    }

    /// On an attached cluster a given role keeps the entry that it has, which must be one for such nodes.
    pub fn node_entry_type(&mut self, arn: &str, group: &NodeGroup, at: &KeyPath) -> Option<()> {
        let is_attached = self.cluster.target.attach.is_some();
        self.live_cluster().filter(|live| is_attached && live.access_entries)?;
        let found = self.ask(&self.facts.survey.access_entry_types, arn, at)?.as_ref()?;
        let needed = if group.os.is_windows() { "EC2_WINDOWS" } else { "EC2_LINUX" };
        // It is assumed that a Windows entry serves Linux nodes too. The types are in EKS API Reference,
        // "CreateAccessEntry".
        if found != needed && found != "EC2_WINDOWS" {
            let message =
                format!("the access entry of {arn} has the type {found}, and these nodes need {needed}");
            self.advise(ROLE_UNFIT, at, message, "Use another role, or leave `role` out.");
        }
        None
    }

    /// A service account can have only one association. EKS User Guide, "Grant Kubernetes workloads access to
    /// AWS using Kubernetes Service Accounts".
    pub fn pod_identities(&mut self) {
        let cluster = self.cluster;
        let addons = cluster.addons.iter().filter_map(|(name, addon)| {
            let key =
                format!("{}/{}", catalog::addon_namespace(name), addon.identity.as_ref()?.service_account);
            Some((key, Part::named(Kind::Addon, name), KeyPath::of("addons").name(name)))
        });
        let karpenter = (cluster.autoscaler == Autoscaler::Karpenter)
            .then(|| (KARPENTER_ACCOUNT.to_owned(), Part::karpenter(), KeyPath::of("autoscaler")));
        let accounts = cluster.service_accounts.iter().filter(|(_, account)| account.via == Via::PodIdentity);
        let accounts = accounts.map(|(key, _)| {
            (key.clone(), Part::named(Kind::ServiceAccount, key), KeyPath::of("serviceAccounts").name(key))
        });
        for (key, part, at) in addons.chain(karpenter).chain(accounts) {
            let association = match part.kind {
                Kind::Addon => key.rsplit('/').next().unwrap_or(&key),
                _ => "AWS::EKS::PodIdentityAssociation",
            };
            if self.brings(&part, association)
                && self.may_collide(&part)
                && self.ask(&self.facts.survey.pod_identities, (), &at).is_some_and(|all| all.contains(&key))
            {
                let message = format!("{key} has a Pod Identity association already, and can have only one");
                let help = "If this spec made it, remove it in one apply and add this in the next. Otherwise \
                            delete it just before you apply.";
                self.advise(NAME_TAKEN, &at, message, help);
            }
        }
    }
}
