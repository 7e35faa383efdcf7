//! The control plane, and what runs on the cluster beside the node groups.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;

use super::{Resolver, distinct, sorted};
use crate::catalog;
use crate::finding::reading::UNUSED;
use crate::finding::{Finding, KeyPath};
use crate::model::{
    Addon, AddonIdentity, AddonVersion, AutoMode, Autoscaler, ControlPlane, Drainer, Endpoint,
    FargateProfile, FargateSelector, GroupKind, Network, NodeGroup, ResolveConflicts, Role, Support, Vpc,
    Word,
};
use crate::spec::read::{Either, Named};
use crate::spec::written::{self, AutoscalerKind, DrainerKind, LogType, NodePool};

impl Resolver<'_> {
    pub(super) fn control_plane(&mut self, plane: written::ControlPlane, network: &Network) -> ControlPlane {
        let path = KeyPath::of("controlPlane");
        let logs: BTreeSet<_> = plane.logs.into_iter().flatten().flat_map(LogType::spelt_out).collect();
        if logs.is_empty() && plane.log_retention_days.is_some() {
            self.no_effect(path.keys("logRetentionDays"), "`logs` names no log to keep");
        }
        let subnets = distinct(plane.subnets);
        if !subnets.is_empty() && matches!(network.vpc, Vpc::New(_)) {
            self.no_effect(
                path.keys("subnets"),
                "subnets that exist cannot be in the new VPC, and `network.vpc` is not set",
            );
        }
        let endpoint = plane.endpoint.unwrap_or_default();
        let public = endpoint.public.unwrap_or(true);
        if !public && endpoint.public_cidrs.as_ref().is_some_and(|cidrs| !cidrs.is_empty()) {
            self.no_effect(path.keys("endpoint.publicCidrs"), "`public` is false");
        }
        let anywhere = || vec![IpNet::default()];
        ControlPlane {
            endpoint: Endpoint {
                public,
                private: endpoint.private.unwrap_or(true),
                public_cidrs: endpoint
                    .public_cidrs
                    .filter(|_| public)
                    .map_or_else(anywhere, |cidrs| distinct(Some(cidrs))),
            },
            logs,
            log_retention_days: plane.log_retention_days.unwrap_or(90),
            secrets_key: plane.secrets_key,
            role: plane.role.map_or(Role::Defined(Default::default()), |role| self.role(role)),
            security_groups: distinct(plane.security_groups),
            subnets,
            deletion_protection: plane.deletion_protection.unwrap_or(false),
            support: plane.support.unwrap_or(Support::Extended),
            zonal_shift: plane.zonal_shift.unwrap_or(false),
        }
    }

    pub(super) fn addon(&mut self, name: &str, addon: written::Addon) -> Addon {
        let path = KeyPath::of("addons").name(name);
        let (known_account, needs) = catalog::addon_identity(name).unzip();
        let declines_role =
            matches!(&addon.role, Some(Either::Short(word)) if word.eq_ignore_ascii_case("false"));
        let role = match (addon.role, needs) {
            _ if declines_role => None,
            (Some(written), needs) => {
                let mut role = self.role(written);
                if let (Role::Defined(role), Some(needs)) = (&mut role, needs) {
                    role.presets.extend(needs.presets);
                    role.managed_policies.extend(needs.managed_policies);
                    role.policies.extend(needs.policies);
                }
                Some(role)
            }
            (None, needs) => needs.map(Role::Defined),
        };
        if role.is_none() && addon.service_account.is_some() {
            self.no_effect(path.keys("serviceAccount"), "the add-on has no `role` to give it");
        }
        let identity = role.map(|role| {
            // The CNI has the node's role unless it is given one.
            let known_account = known_account.or((name == "vpc-cni").then_some("aws-node"));
            let account = addon.service_account.or(known_account.map(String::from));
            let account = self.required(account, path.keys("serviceAccount"), "serviceAccount: aws-node");
            AddonIdentity { service_account: account.unwrap_or("default".into()), role }
        });
        Addon {
            version: match addon.version {
                None => AddonVersion::Default,
                Some(version) if version == "latest" => AddonVersion::Latest,
                Some(version) => AddonVersion::Exact(version),
            },
            config: addon.config.unwrap_or_default(),
            resolve_conflicts: addon.resolve_conflicts.unwrap_or(ResolveConflicts::Preserve),
            identity,
            declines_role,
            implied: false,
            tags: addon.tags.unwrap_or_default(),
        }
    }

    pub(super) fn autoscaler(
        &mut self,
        written: Option<Either<AutoscalerKind, written::Autoscaler>>,
    ) -> Autoscaler {
        let path = KeyPath::of("autoscaler");
        let options = match written {
            None => return Autoscaler::None,
            Some(Either::Short(kind)) => written::Autoscaler { kind: Some(kind), ..Default::default() },
            Some(Either::Long(options)) => options,
        };
        let kind = self.required(options.kind, path.keys("kind"), "kind: clusterAutoscaler");
        let autoscaler = match kind.unwrap_or(AutoscalerKind::ClusterAutoscaler) {
            AutoscalerKind::None => Autoscaler::None,
            AutoscalerKind::Karpenter => Autoscaler::Karpenter,
            AutoscalerKind::ClusterAutoscaler => {
                return Autoscaler::ClusterAutoscaler {
                    image: options.image,
                    args: options.args.unwrap_or_default(),
                };
            }
        };
        self.refuse_written(
            &path,
            &options,
            &["image", "args"],
            "it is for `clusterAutoscaler`, which eksmith installs",
        );
        autoscaler
    }

    pub(super) fn drainer(
        &mut self,
        written: Option<Either<DrainerKind, written::Drainer>>,
        groups: &BTreeMap<String, NodeGroup>,
    ) -> Drainer {
        let path = KeyPath::of("drainer");
        let is_written = written.is_some();
        let options = match written {
            None => Default::default(),
            Some(Either::Short(kind)) => written::Drainer { kind: Some(kind), ..Default::default() },
            Some(Either::Long(options)) => options,
        };
        let kind = options.kind.unwrap_or(DrainerKind::Handler);
        if kind != DrainerKind::Handler {
            self.refuse_written(&path, &options, &["image"], "it is for `kind: handler`");
        }
        if kind != DrainerKind::Lambda {
            self.refuse_written(&path, &options, &["package"], "it is for `kind: lambda`");
        }
        let needed = groups.values().any(|group| group.kind == GroupKind::SelfManaged);
        match kind {
            DrainerKind::None => Drainer::None,
            DrainerKind::Handler if needed => Drainer::Handler { image: options.image },
            DrainerKind::Lambda if needed => {
                Drainer::Lambda { package: options.package.map(|file| self.absolute(&file)) }
            }
            _ => {
                if is_written {
                    let finding =
                        Finding::new(UNUSED, path, "no drainer is made, since no node group is self-managed");
                    self.findings.push(finding.help("Remove it: EKS drains managed groups itself."));
                }
                Drainer::None
            }
        }
    }

    pub(super) fn fargate_profiles(
        &mut self,
        profiles: Option<Named<written::FargateProfile>>,
    ) -> BTreeMap<String, FargateProfile> {
        let resolve = |(name, profile): (String, written::FargateProfile)| {
            let path = KeyPath::of("fargateProfiles").name(&name).keys("selectors");
            let selectors = profile.selectors.filter(|selectors| !selectors.is_empty());
            let selectors = self.required(selectors, path.clone(), "selectors: [{namespace: apps}]");
            let selector = |(index, selector): (usize, written::FargateSelector)| {
                let namespace =
                    self.required(selector.namespace, path.name(index).keys("namespace"), "namespace: apps")?;
                Some(FargateSelector { namespace, labels: selector.labels.unwrap_or_default() })
            };
            let selectors = selectors.into_iter().flatten().enumerate().filter_map(selector).collect();
            (
                name,
                FargateProfile {
                    selectors,
                    subnets: sorted(profile.subnets),
                    tags: profile.tags.unwrap_or_default(),
                },
            )
        };
        Named::kept(profiles).map(resolve).collect()
    }
}

pub(super) fn auto_mode(written: Option<Either<bool, written::AutoMode>>) -> Option<AutoMode> {
    let pools = match written? {
        Either::Short(false) => return None,
        Either::Short(true) => None,
        Either::Long(options) => options.node_pools,
    };
    let wanted = NodePool::words()
        .into_iter()
        .filter(|(_, pool)| pools.as_ref().is_none_or(|pools| pools.contains(pool)));
    Some(AutoMode { node_pools: wanted.map(|(word, _)| word.into()).collect() })
}
