//! The model under the spec's own keys, such that loading it gives the model again.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::*;

/// A map of the settings that say something: absent values, empty lists and empty maps are left out.
macro_rules! settings {
    ($($key:literal: $value:expr),* $(,)?) => {
        without_empty([$(($key, json!($value))),*])
    };
}

fn without_empty<const N: usize>(pairs: [(&str, Value); N]) -> Value {
    let is_empty = |value: &Value| match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        other => other.is_null(),
    };
    pairs.into_iter().filter(|(_, value)| !is_empty(value)).collect()
}

/// Adds the settings of `more` to `map`.
fn with(mut map: Value, more: Value) -> Value {
    if let (Value::Object(entries), Value::Object(more)) = (&mut map, more) {
        entries.extend(more);
    }
    map
}

fn each<T>(things: &BTreeMap<String, T>, print: impl Fn(&T) -> Value) -> Map<String, Value> {
    things.iter().map(|(name, thing)| (name.clone(), print(thing))).collect()
}

impl Cluster {
    /// The resolved spec. What follows from the rest, such as implied add-ons and shared default roles, is
    /// left out, as are absent and empty values.
    pub fn to_spec(&self) -> Value {
        let shared_roles = self.node_roles.iter().filter_map(|(id, role)| match id {
            NodeRoleId::Shared(name) => Some((name.clone(), definition(role))),
            _ => None,
        });
        let has_self_managed = self.node_groups.values().any(|group| group.kind == GroupKind::SelfManaged);
        let spec = settings! {
            "name": self.target.name,
            "region": self.target.region,
            "version": self.version,
            "account": self.account,
            "tags": self.tags,
            "roles": shared_roles.collect::<Map<_, _>>(),
            "serviceAccounts": each(&self.service_accounts, service_account),
            "oidc": self.oidc,
            "autoscaler": autoscaler(&self.autoscaler),
            "drainer": has_self_managed.then(|| drainer(&self.drainer)),
            "nodeGroups": each(&self.node_groups, |group| self.group(group)),
        };
        let rest = match &self.target.attach {
            Some(owner) => json!({"attach": {"owner": owner}}),
            None => settings! {
                "network": network(&self.network),
                "controlPlane": self.control_plane.as_ref().map(control_plane),
                "access": access(&self.access),
                "addons": self.listed_addons(),
                "fargateProfiles": each(&self.fargate_profiles, fargate_profile),
                "autoMode": self.auto_mode.as_ref().map(|mode| json!({"nodePools": mode.node_pools})),
            },
        };
        with(spec, rest)
    }

    fn listed_addons(&self) -> Map<String, Value> {
        let removed = self.needed_addons().into_iter().filter(|name| !self.addons.contains_key(*name));
        let listed = self.addons.iter().filter(|(_, addon)| !addon.implied);
        let listed = listed.map(|(name, listed)| (name.clone(), addon(listed)));
        let unmanaged = self.unmanaged_addons.iter().map(|name| (name.clone(), json!("unmanaged")));
        listed.chain(removed.map(|name| (name.into(), json!(false)))).chain(unmanaged).collect()
    }

    fn group(&self, group: &NodeGroup) -> Value {
        let NodeGroup {
            kind,
            os,
            variant,
            fips,
            name_prefix,
            renamed_from,
            ami,
            version,
            instance_types,
            size,
            autoscale,
            spot,
            subnets,
            zones,
            volume: root,
            extra_volumes,
            role,
            instance_profile,
            launch:
                Launch {
                    pods_use_node_role,
                    security_groups,
                    cluster_security_group,
                    detailed_monitoring,
                    placement_group,
                },
            ssh: access,
            labels,
            taints,
            kubelet,
            bootstrap,
            target_groups,
            node_repair,
            tags,
            asg_tags,
            launch_template,
            update: replacing,
        } = group;
        // Written, `desired` would be enforced on a live group that does not autoscale.
        let desired = (size.enforced || size.desired != size.min).then_some(size.desired);
        let mut spec = settings! {
            "type": kind.word(),
            "os": os.word(),
            "variant": variant.map(Word::word),
            "fips": fips,
            "namePrefix": name_prefix,
            "renamedFrom": renamed_from,
            "ami": ami.as_ref().map(|image| &image.id),
            "version": version,
            "instanceTypes": instance_types.iter().map(|kind| &kind.name).collect::<Vec<_>>(),
            "size": settings! {"min": size.min, "desired": desired, "max": size.max},
            "autoscale": autoscale,
            "spot": spot.as_ref().map_or(json!(false), spot_options),
            "subnets": match subnets {
                Subnets::Private => json!("private"),
                Subnets::Public => json!("public"),
                Subnets::Ids(ids) => json!(ids),
            },
            "zones": zones,
            "volume": launch_template.is_none().then(|| volume(root)),
            "extraVolumes": extra_volumes.iter().map(|(device, extra)| (device, volume(extra))).collect::<BTreeMap<_, _>>(),
            "instanceProfile": instance_profile,
            "podsUseNodeRole": pods_use_node_role,
            "securityGroups": security_groups,
            "clusterSecurityGroup": cluster_security_group,
            "ssh": access.as_ref().map(ssh),
            "labels": labels,
            "taints": taints.iter().map(Taint::to_string).collect::<Vec<_>>(),
            "kubelet": settings! {"maxPods": kubelet.max_pods, "config": kubelet.config, "args": kubelet.args},
            "bootstrap": settings! {
                "before": bootstrap.before,
                "after": bootstrap.after,
                "cloudInit": bootstrap.cloud_init,
                "args": bootstrap.args,
                "settings": bootstrap.settings,
            },
            "detailedMonitoring": detailed_monitoring,
            "placementGroup": placement_group,
            "targetGroups": target_groups,
            "nodeRepair": node_repair,
            "tags": tags,
            "asgTags": asg_tags,
            "launchTemplate": launch_template.as_ref().map(|own| json!({"id": own.id, "version": own.version})),
            "update": update(replacing),
        };
        // An empty definition still gives the group a role of its own, so it is not left out.
        match role {
            NodeRole::Made(NodeRoleId::Shared(name)) => spec["role"] = json!(name),
            NodeRole::Made(id @ NodeRoleId::OfGroup(_)) => {
                spec["role"] = json!(self.node_roles.get(id).map(definition))
            }
            NodeRole::Existing { arn } if instance_profile.is_none() => spec["role"] = json!(arn),
            _ => {}
        }
        spec
    }
}

fn network(network: &Network) -> Value {
    let vpc = match &network.vpc {
        Vpc::New(vpc) => settings! {
            "cidr": vpc.cidr,
            "zones": match &vpc.zones {
                Zones::Count(count) => json!(count),
                Zones::Named(names) => json!(names),
            },
            "nat": vpc.nat.word(),
            "endpoints": vpc.endpoints,
            "podCidr": vpc.pod_cidr,
        },
        Vpc::Existing(vpc) => settings! {
            "vpc": vpc.id,
            "privateSubnets": vpc.private_subnets,
            "publicSubnets": vpc.public_subnets,
            "podSubnets": vpc.pod_subnets,
        },
        Vpc::Attached => json!({}),
    };
    let addressing = settings! {
        "ipFamily": network.ip_family.word(),
        "serviceCidr": network.service_cidr,
        "prefixDelegation": network.prefix_delegation,
        "nodeSecurityGroup": network.node_security_group.word(),
    };
    with(vpc, addressing)
}

fn control_plane(plane: &ControlPlane) -> Value {
    let Endpoint { public, private, public_cidrs } = &plane.endpoint;
    settings! {
        "endpoint": settings! {"public": public, "private": private, "publicCidrs": public.then_some(public_cidrs)},
        "logs": plane.logs,
        "logRetentionDays": (!plane.logs.is_empty()).then_some(plane.log_retention_days),
        "secretsKey": plane.secrets_key,
        "role": role(&plane.role),
        "securityGroups": plane.security_groups,
        "subnets": plane.subnets,
        "deletionProtection": plane.deletion_protection,
        "support": plane.support.word(),
        "zonalShift": plane.zonal_shift,
    }
}

fn access(access: &Access) -> Value {
    let policy = |policy: &AccessPolicy| settings! {"policy": policy.arn, "namespaces": policy.namespaces};
    let entry = |entry: &AccessEntry| {
        settings! {
            "principal": entry.principal,
            "policies": entry.policies.iter().map(policy).collect::<Vec<_>>(),
            "groups": entry.groups,
            "username": entry.username,
        }
    };
    settings! {
        "creator": access.creator != Creator::Excluded,
        "admins": access.admins,
        "entries": each(&access.entries, entry),
    }
}

fn addon(addon: &Addon) -> Value {
    let identity = match &addon.identity {
        Some(identity) => json!({"serviceAccount": identity.service_account, "role": role(&identity.role)}),
        None => settings! {"role": addon.declines_role.then_some(false)},
    };
    let rest = settings! {
        "version": match &addon.version {
            AddonVersion::Default => None,
            AddonVersion::Latest => Some("latest"),
            AddonVersion::Exact(version) => Some(version.as_str()),
        },
        "config": addon.config,
        "resolveConflicts": addon.resolve_conflicts.word(),
        "tags": addon.tags,
    };
    with(identity, rest)
}

fn role(role: &Role) -> Value {
    match role {
        Role::Defined(defined) => definition(defined),
        Role::Existing { arn } => json!(arn),
    }
}

fn definition(role: &RoleDefinition) -> Value {
    settings! {
        "name": role.name,
        "managedPolicies": role.managed_policies,
        "policies": role.policies,
        "presets": role.presets,
        "trust": role.trust,
        "permissionsBoundary": role.permissions_boundary,
        "path": role.path,
    }
}

fn service_account(account: &ServiceAccount) -> Value {
    let role = match &account.role {
        Role::Defined(defined) => definition(defined),
        Role::Existing { arn } => json!({"role": arn}),
    };
    let rest = settings! {
        "via": account.via.word(),
        "roleOnly": account.role_only.then_some(true),
        "labels": account.labels,
        "annotations": account.annotations,
        "tags": account.tags,
    };
    with(role, rest)
}

fn autoscaler(autoscaler: &Autoscaler) -> Value {
    match autoscaler {
        Autoscaler::None => json!("none"),
        Autoscaler::Karpenter => json!("karpenter"),
        Autoscaler::ClusterAutoscaler { image, args } => {
            settings! {"kind": "clusterAutoscaler", "image": image, "args": args}
        }
    }
}

fn drainer(drainer: &Drainer) -> Value {
    match drainer {
        Drainer::None => json!("none"),
        Drainer::Handler { image } => settings! {"kind": "handler", "image": image},
        Drainer::Lambda { package } => {
            settings! {"kind": "lambda", "package": package.as_ref().map(|path| path.to_string_lossy())}
        }
    }
}

fn fargate_profile(profile: &FargateProfile) -> Value {
    let selector =
        |selector: &FargateSelector| settings! {"namespace": selector.namespace, "labels": selector.labels};
    settings! {"selectors": profile.selectors.iter().map(selector).collect::<Vec<_>>(), "subnets": profile.subnets, "tags": profile.tags}
}

fn spot_options(spot: &Spot) -> Value {
    if *spot == Spot::default() {
        return json!(true);
    }
    settings! {
        "maxPrice": spot.max_price,
        "onDemandBase": spot.on_demand_base,
        "onDemandPercent": spot.on_demand_percent,
        "allocation": spot.allocation,
    }
}

fn volume(volume: &Volume) -> Value {
    settings! {
        "size": volume.size_gib,
        "type": volume.kind,
        "encrypted": volume.encrypted,
        "iops": volume.iops,
        "throughput": volume.throughput,
        "kmsKey": volume.kms_key,
    }
}

fn ssh(ssh: &Ssh) -> Value {
    let key = match &ssh.key {
        Some(SshKey::Name(name)) => json!({"keyName": name}),
        Some(SshKey::Public(key)) => json!({"publicKey": key}),
        None => json!({}),
    };
    with(key, settings! {"cidrs": ssh.cidrs, "securityGroups": ssh.security_groups})
}

fn update(update: &Update) -> Value {
    settings! {
        "strategy": update.strategy.word(),
        "batch": match update.batch {
            Batch::Count(count) => json!(count),
            Batch::Percent(percent) => json!(format!("{percent}%")),
        },
        "pause": duration(update.pause),
        "readyTimeout": duration(update.ready_timeout),
        "drainTimeout": duration(update.drain_timeout),
    }
}

fn duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let parts = [(seconds / 3600, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
    let text: String =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, unit)| format!("{count}{unit}")).collect();
    if text.is_empty() { "0s".into() } else { text }
}
