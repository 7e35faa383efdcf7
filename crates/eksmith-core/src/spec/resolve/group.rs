//! One node group, with `defaults` already merged in.

use std::collections::BTreeMap;

use super::{Resolver, distinct, sorted};
use crate::catalog;
use crate::finding::reading::{MISSING_KEY, NO_EFFECT, UNKNOWN_ROLE};
use crate::finding::{Finding, KeyPath};
use crate::model::{
    Bootstrap, GroupKind, InstanceType, Kubelet, Launch, NodeGroup, NodeRole, NodeRoleId, Os, OwnImage,
    OwnLaunchTemplate, RoleDefinition, Size, Spot, Ssh, SshKey, Strategy, Subnets, Taint, Update, Volume,
    Word,
};
use crate::spec::read::{Either, Fields, Named};
use crate::spec::written;
use crate::suggest::{choose, quoted};

type Roles = BTreeMap<NodeRoleId, RoleDefinition>;

/// The keys that shape the launch template that eksmith makes.
const IN_LAUNCH_TEMPLATE: [&str; 11] = [
    "ami",
    "volume",
    "extraVolumes",
    "podsUseNodeRole",
    "securityGroups",
    "clusterSecurityGroup",
    "ssh",
    "kubelet",
    "bootstrap",
    "detailedMonitoring",
    "placementGroup",
];

/// The keys that choose among the EKS images.
const OF_EKS_IMAGE: [&str; 3] = ["variant", "fips", "version"];

impl Resolver<'_> {
    pub(super) fn group(
        &mut self,
        key: &str,
        mut group: written::NodeGroup,
        autoscale: bool,
        roles: &mut Roles,
    ) -> NodeGroup {
        let path = KeyPath::group(key);
        let kind = group.kind.unwrap_or(GroupKind::Managed);
        let os = group.os.unwrap_or(Os::Al2023);
        forget_what_asks_nothing(&mut group);
        self.refuse_by_kind(&path, &group, kind);
        if group.launch_template.is_some() {
            self.refuse_beside_launch_template(&path, &mut group, kind);
        } else if group.ami.is_some() {
            self.refuse_written(
                &path,
                &group,
                &OF_EKS_IMAGE,
                "it chooses an EKS image, and `ami` names your own",
            );
            if group.os.is_none() {
                let finding = Finding::new(
                    MISSING_KEY,
                    path.keys("ami"),
                    "`ami` needs `os` beside it, since each OS joins in its own way",
                );
                self.findings.push(finding.help("Add the image's family, as in `os: al2023`."));
                self.unread.push(path.keys("os"));
            }
        }

        let role = self.node_role(key, &mut group, os, roles);
        let autoscale = group.autoscale.unwrap_or(autoscale);
        let usual_types = group.launch_template.is_none().then(|| vec!["t3.medium".to_string()]);
        let instance_type = |name: String| InstanceType { hardware: catalog::hardware(&name), name };
        let extra_volume = |(device, written)| (device, volume(written, 30));
        let kubelet = group.kubelet.unwrap_or_default();
        NodeGroup {
            kind,
            os,
            variant: group.variant,
            fips: group.fips.unwrap_or(false),
            name_prefix: group.name_prefix,
            renamed_from: group.renamed_from,
            ami: group.ami.map(|id| OwnImage { id, root_device: None }),
            version: group.version,
            instance_types: distinct(group.instance_types.or(usual_types))
                .into_iter()
                .map(instance_type)
                .collect(),
            size: size(group.size.unwrap_or_default(), autoscale),
            autoscale,
            spot: group.spot.map(spot),
            subnets: subnets(group.subnets),
            zones: sorted(group.zones),
            volume: volume(group.volume.unwrap_or_default(), if os.is_windows() { 50 } else { 30 }),
            extra_volumes: Named::kept(group.extra_volumes).map(extra_volume).collect(),
            role,
            instance_profile: group.instance_profile,
            launch: Launch {
                pods_use_node_role: group.pods_use_node_role.unwrap_or(false),
                security_groups: distinct(group.security_groups),
                cluster_security_group: group.cluster_security_group.unwrap_or(true),
                detailed_monitoring: group.detailed_monitoring.unwrap_or(false),
                placement_group: group.placement_group,
            },
            ssh: group.ssh.and_then(|ssh| self.ssh(ssh, path.keys("ssh"))),
            labels: group.labels.unwrap_or_default(),
            taints: self.taints(group.taints.unwrap_or_default(), &path),
            kubelet: Kubelet {
                max_pods: kubelet.max_pods,
                config: kubelet.config.unwrap_or_default(),
                args: kubelet.args.unwrap_or_default(),
            },
            bootstrap: group
                .bootstrap
                .map(|written| self.bootstrap(written, path.keys("bootstrap")))
                .unwrap_or_default(),
            target_groups: distinct(group.target_groups),
            node_repair: group.node_repair.unwrap_or(false),
            tags: group.tags.unwrap_or_default(),
            asg_tags: group.asg_tags.unwrap_or_default(),
            launch_template: group
                .launch_template
                .map(|own| self.launch_template(own, path.keys("launchTemplate"))),
            update: update(group.update.unwrap_or_default()),
        }
    }

    fn refuse_by_kind(&mut self, path: &KeyPath, group: &written::NodeGroup, kind: GroupKind) {
        if kind == GroupKind::SelfManaged {
            self.refuse_written(path, group, &["nodeRepair"], "EKS repairs the nodes of managed groups only");
            if group.update.as_ref().is_some_and(|update| update.strategy == Some(Strategy::Eks)) {
                let finding = Finding::new(
                    NO_EFFECT,
                    path.keys("update.strategy"),
                    "`strategy: eks` is for managed groups: EKS updates no other",
                );
                self.findings.push(finding.help("Use `rolling`, or remove `type: selfManaged`."));
            }
            return;
        }
        let mut keys: Vec<_> = group
            .written()
            .into_iter()
            .filter(|key| ["instanceProfile", "targetGroups"].contains(key))
            .map(|key| path.keys(key))
            .collect();
        if let Some(Either::Long(options)) = &group.spot {
            keys.extend(options.written().into_iter().map(|key| path.keys("spot").keys(key)));
        }
        let by_stack =
            group.update.as_ref().is_some_and(|update| update.strategy == Some(Strategy::CloudFormation));
        keys.extend(by_stack.then(|| path.keys("update.strategy")));
        for key in keys {
            let setting = key.0[2..].join(".") + if key.0[2] == "update" { ": cloudFormation" } else { "" };
            let finding = Finding::new(
                NO_EFFECT,
                key,
                format!("`{setting}` is for self-managed groups: EKS takes no such setting"),
            );
            self.findings.push(finding.help("Set `type: selfManaged`, or remove it."));
        }
    }

    fn refuse_beside_launch_template(
        &mut self,
        path: &KeyPath,
        group: &mut written::NodeGroup,
        kind: GroupKind,
    ) {
        let self_managed = kind == GroupKind::SelfManaged;
        let by_eks = |key: &&str| OF_EKS_IMAGE.contains(key) || ["labels", "taints"].contains(key);
        for key in group
            .written()
            .into_iter()
            .filter(|key| IN_LAUNCH_TEMPLATE.contains(key) || (self_managed && by_eks(key)))
        {
            let message =
                format!("`{key}` has no effect beside `launchTemplate`, which eksmith uses as it is");
            let help =
                "Set it in that launch template. If it comes from `defaults`, unset it here with `null`.";
            self.findings.push(Finding::new(NO_EFFECT, path.keys(key), message).help(help));
        }
        // Refused once, they are not to be checked again.
        (group.ami, group.volume, group.extra_volumes, group.ssh, group.kubelet, group.bootstrap) =
            Default::default();
    }

    fn node_role(
        &mut self,
        key: &str,
        group: &mut written::NodeGroup,
        os: Os,
        roles: &mut Roles,
    ) -> NodeRole {
        let path = KeyPath::group(key).keys("role");
        if group.kind == Some(GroupKind::SelfManaged) {
            let holder = match (&group.instance_profile, &group.launch_template, &group.role) {
                (Some(_), ..) => Some("`instanceProfile`"),
                // An ARN only says which role the template's profile holds.
                (None, Some(_), Some(Either::Short(role))) if role.starts_with("arn:") => None,
                (None, Some(_), _) => Some("the instance profile of your launch template"),
                (None, None, _) => None,
            };
            if let Some(holder) = holder {
                if group.role.is_some() {
                    self.no_effect(path, &format!("the nodes have the role that {holder} holds"));
                }
                return NodeRole::OfInstanceProfile;
            }
        }
        let (id, definition) = match group.role.take() {
            Some(Either::Short(arn)) if arn.starts_with("arn:") => return NodeRole::Existing { arn },
            Some(Either::Short(name)) if roles.contains_key(&NodeRoleId::Shared(name.clone())) => {
                return NodeRole::Made(NodeRoleId::Shared(name));
            }
            Some(Either::Short(name)) => {
                self.stand_in(unknown_role(&name, path, roles));
                (NodeRoleId::OfGroup(key.into()), RoleDefinition::default())
            }
            Some(Either::Long(definition)) => (NodeRoleId::OfGroup(key.into()), self.definition(definition)),
            None if os.is_windows() => (NodeRoleId::DefaultWindows, RoleDefinition::default()),
            None => (NodeRoleId::Default, RoleDefinition::default()),
        };
        roles.insert(id.clone(), definition);
        NodeRole::Made(id)
    }

    fn ssh(&mut self, ssh: written::Ssh, path: KeyPath) -> Option<Ssh> {
        let public =
            self.content(ssh.public_key, path.keys("publicKey")).map(|key| SshKey::Public(key.trim().into()));
        if public.is_some() && ssh.key_name.is_some() {
            self.no_effect(path.keys("publicKey"), "an instance has one key pair, and `keyName` names it");
        }
        let key = ssh.key_name.map(SshKey::Name).or(public);
        let (cidrs, security_groups) = (distinct(ssh.cidrs), distinct(ssh.security_groups));
        (key.is_some() || !cidrs.is_empty() || !security_groups.is_empty()).then_some(Ssh {
            key,
            cidrs,
            security_groups,
        })
    }

    fn taints(&mut self, taints: Vec<Either<Taint, written::Taint>>, group: &KeyPath) -> Vec<Taint> {
        let taint = |(index, taint): (usize, Either<Taint, written::Taint>)| match taint {
            Either::Short(taint) => Some(taint),
            Either::Long(taint) => {
                let path = group.keys("taints").name(index);
                let key = self.required(taint.key, path.keys("key"), "key: dedicated");
                let effect = self.required(taint.effect, path.keys("effect"), "effect: NoSchedule");
                Some(Taint { key: key?, value: taint.value.unwrap_or_default(), effect: effect? })
            }
        };
        sorted(Some(taints.into_iter().enumerate().filter_map(taint).collect()))
    }

    fn bootstrap(&mut self, bootstrap: written::Bootstrap, path: KeyPath) -> Bootstrap {
        Bootstrap {
            before: self.content(bootstrap.before, path.keys("before")),
            after: self.content(bootstrap.after, path.keys("after")),
            cloud_init: self.content(bootstrap.cloud_init, path.keys("cloudInit")),
            args: bootstrap.args.unwrap_or_default(),
            settings: bootstrap.settings.unwrap_or_default(),
        }
    }

    fn launch_template(&mut self, own: written::LaunchTemplate, path: KeyPath) -> OwnLaunchTemplate {
        OwnLaunchTemplate {
            id: self.required(own.id, path.keys("id"), "id: lt-0123456789abcdef0").unwrap_or_default(),
            version: self.required(own.version, path.keys("version"), "version: 1").unwrap_or(1),
            has_image: None,
            stored_flavour: None,
            instance_type: None,
        }
    }
}

/// Drops values that say no more than leaving the key out, so that they are never refused as idle. That
/// is how a group opts out of something in `defaults`.
fn forget_what_asks_nothing(group: &mut written::NodeGroup) {
    for flag in [
        &mut group.fips,
        &mut group.node_repair,
        &mut group.pods_use_node_role,
        &mut group.detailed_monitoring,
    ] {
        flag.take_if(|on| !*on);
    }
    for list in [&mut group.target_groups, &mut group.security_groups] {
        list.take_if(|items| items.is_empty());
    }
    group.cluster_security_group.take_if(|on| *on);
    group.spot.take_if(|spot| matches!(spot, Either::Short(false)));
    group.labels.take_if(|labels| labels.is_empty());
    group.taints.take_if(|taints| taints.is_empty());
    group.extra_volumes.take_if(|volumes| volumes.0.values().all(Option::is_none));
    group.volume.take_if(|section| section.written().is_empty());
    group.ssh.take_if(|section| section.written().is_empty());
    group.kubelet.take_if(|section| section.written().is_empty());
    group.bootstrap.take_if(|section| section.written().is_empty());
}

fn unknown_role(name: &str, path: KeyPath, roles: &Roles) -> Finding {
    let shared = roles
        .keys()
        .filter_map(|id| if let NodeRoleId::Shared(name) = id { Some(name.as_str()) } else { None });
    let names: Vec<_> = shared.take(100).collect();
    let finding = Finding::new(UNKNOWN_ROLE, path, format!("`roles` has no {}", quoted(name)));
    if names.is_empty() {
        finding
    } else {
        finding.help(choose(name, &names) + " An existing role is named by its ARN.")
    }
}

fn size(size: written::Size, autoscale: bool) -> Size {
    let min = size.min.unwrap_or([size.desired, size.max].into_iter().flatten().fold(2, u32::min));
    let desired = size.desired.unwrap_or(min);
    let max = size.max.unwrap_or(min.max(desired).max(4));
    Size { min, desired, max, enforced: size.desired.is_some() && !autoscale }
}

fn spot(spot: Either<bool, written::Spot>) -> Spot {
    let Either::Long(options) = spot else { return Spot::default() };
    Spot {
        max_price: options.max_price,
        on_demand_base: options.on_demand_base.unwrap_or(0),
        on_demand_percent: options.on_demand_percent.unwrap_or(0),
        allocation: options.allocation.map(|allocation| allocation.word().into()),
    }
}

fn subnets(written: Option<Vec<String>>) -> Subnets {
    match written.as_deref() {
        None => Subnets::Private,
        Some([word]) if word == "private" => Subnets::Private,
        Some([word]) if word == "public" => Subnets::Public,
        Some(_) => Subnets::Ids(sorted(written)),
    }
}

fn volume(volume: written::Volume, usual_size: u32) -> Volume {
    Volume {
        size_gib: volume.size.unwrap_or(usual_size),
        kind: volume.kind.unwrap_or("gp3".into()),
        encrypted: volume.encrypted.unwrap_or(true),
        iops: volume.iops,
        throughput: volume.throughput,
        kms_key: volume.kms_key,
    }
}

fn update(update: written::Update) -> Update {
    let usual = Update::default();
    Update {
        strategy: update.strategy.unwrap_or(usual.strategy),
        batch: update.batch.unwrap_or(usual.batch),
        pause: update.pause.unwrap_or(usual.pause),
        ready_timeout: update.ready_timeout.unwrap_or(usual.ready_timeout),
        drain_timeout: update.drain_timeout.unwrap_or(usual.drain_timeout),
    }
}
