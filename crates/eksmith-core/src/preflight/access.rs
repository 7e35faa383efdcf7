//! What a cluster has only one of, and someone else may have made: its name, access entries and pod identities.

use super::Judge;
use crate::finding::{KeyPath, account};
use crate::model::{Autoscaler, KARPENTER_ACCOUNT, NodeGroup, NodeRole, Via};
use crate::stack::{Kind, Part, Shared};
use crate::{catalog, names, synth};

impl Judge<'_> {
    pub(super) fn cluster_name(&mut self) {
        if self.creates(Kind::Cluster) && self.facts.live.cluster.is_some() && self.live_cluster().is_none() {
            let target = &self.cluster.target;
            let message = format!(
                "{} has a cluster called `{}`, which this spec did not make",
                target.region, target.name
            );
            let help = "Choose another name, or use `attach` to add node groups to that cluster.";
            self.advise(account::NAME_TAKEN, &KeyPath::of("name"), message, help);
        }
    }

    pub(super) fn access_entries(&mut self) {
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
                        .ask(&self.survey.access_entries, (), &at)
                        .is_some_and(|all| all.contains(principal))
                {
                    let message = format!(
                        "the cluster has an access entry for {principal} that this spec did not make"
                    );
                    let help =
                        "Delete that entry just before you apply, or leave the principal out of the spec.";
                    self.advise(account::NAME_TAKEN, &at, message, help);
                }
            }
        }
    }

    /// Whether what a part is about to make may exist already. A failed stack takes its own with it.
    pub(super) fn may_collide(&self, part: &Part) -> bool {
        self.live_cluster().is_some()
            && self.facts.live.stack(part).is_none_or(|stack| !stack.outputs.is_empty())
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
            (self.facts.live.caller.principal == principal).then(|| KeyPath::of("access.creator"))
        }
    }

    fn principal_exists(&mut self, principal: &str, at: &KeyPath) -> Option<bool> {
        let identity = self.local(principal).filter(|_| principal != self.facts.live.caller.principal)?;
        let real = match identity.is_role {
            true => &self.find(&self.survey.roles, "role", identity.name, at)?.arn,
            false => self.find(&self.survey.users, "user", identity.name, at)?,
        };
        Some(self.is_exact(principal, real, at))
    }

    /// On an attached cluster a given role keeps the entry that it has, which must be one for such nodes.
    pub(super) fn node_entry_type(&mut self, arn: &str, group: &NodeGroup, at: &KeyPath) -> Option<()> {
        self.facts.lookups.existing.get(&Shared::AccessEntry { principal: arn.into() })?;
        let found = self.ask(&self.survey.access_entry_types, arn, at)?.as_ref()?;
        let needed = if group.os.is_windows() { "EC2_WINDOWS" } else { "EC2_LINUX" };
        // A Windows entry serves Linux nodes too.
        if found != needed && found != "EC2_WINDOWS" {
            let message =
                format!("the access entry of {arn} has the type {found}, and these nodes need {needed}");
            self.advise(account::ROLE_UNFIT, at, message, "Use another role, or leave `role` out.");
        }
        None
    }

    pub(super) fn pod_identities(&mut self) {
        let cluster = self.cluster;
        let addons = cluster.addons.iter().filter_map(|(name, addon)| {
            let key =
                format!("{}/{}", catalog::addon_namespace(name), addon.identity.as_ref()?.service_account);
            Some((key, synth::part(Kind::Addon, name), KeyPath::of("addons").name(name)))
        });
        let karpenter = (cluster.autoscaler == Autoscaler::Karpenter).then(|| {
            (
                KARPENTER_ACCOUNT.to_owned(),
                Part::new(Kind::Autoscaler, "karpenter"),
                KeyPath::of("autoscaler"),
            )
        });
        let accounts = cluster.service_accounts.iter().filter(|(_, account)| account.via == Via::PodIdentity);
        let accounts = accounts.map(|(key, _)| {
            (key.clone(), synth::part(Kind::ServiceAccount, key), KeyPath::of("serviceAccounts").name(key))
        });
        for (key, part, at) in addons.chain(karpenter).chain(accounts) {
            let association = match part.kind {
                Kind::Addon => key.rsplit('/').next().unwrap_or(&key),
                _ => "AWS::EKS::PodIdentityAssociation",
            };
            if self.brings(&part, association)
                && self.may_collide(&part)
                && self.ask(&self.survey.pod_identities, (), &at).is_some_and(|all| all.contains(&key))
            {
                let message = format!("{key} has a Pod Identity association already, and can have only one");
                let help = "If this spec made it, remove it in one apply and add this in the next. Otherwise \
                            delete it just before you apply.";
                self.advise(account::NAME_TAKEN, &at, message, help);
            }
        }
    }

    /// What would make EKS refuse to delete the cluster.
    pub(super) fn deletion(&mut self) -> Option<()> {
        self.live_cluster()?;
        let at = KeyPath::of("name");
        let owner = names::owner(&self.cluster.target);
        let groups = self.foreign_groups(&at).into_iter().map(|name| ("managed node group", name));
        let profiles = self.ask(&self.survey.fargate_profiles, (), &at).into_iter().flatten();
        let profiles = profiles.filter(|(_, tags)| tags.get(names::OWNER_TAG) != Some(&owner));
        for (noun, name) in groups.chain(profiles.map(|(name, _)| ("Fargate profile", name))) {
            let message =
                format!("{noun} `{name}` is not this spec's, and EKS deletes no cluster that has one");
            self.report(account::BLOCKS_DELETION, &at, message);
        }
        None
    }
}
