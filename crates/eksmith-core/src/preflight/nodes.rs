//! Whether a group's instances will launch.

use super::{Judge, LaunchTemplate, list};
use crate::finding::{KeyPath, account};
use crate::model::{Architecture, GroupKind, NodeGroup, Os, SshKey};
use crate::stack::{Kind, Part};
use crate::synth;

impl<'a> Judge<'a> {
    pub(super) fn groups(&mut self) {
        for (key, group) in &self.cluster.node_groups {
            let (part, at) = (synth::part(Kind::Group, key), KeyPath::group(key));
            let touches = |judge: &Self, words: &[&str]| words.iter().any(|word| judge.touches(&part, word));
            if touches(self, &["subnets", "zones"]) {
                self.group_subnets(&part, group, &at);
            }
            if touches(self, &["subnets", "zones", "instanceTypes"]) {
                self.offerings(group, &at);
            }
            if let Some(image) =
                group.ami.as_ref().filter(|_| touches(self, &["ami", "instanceTypes", "volume"]))
            {
                self.image(&image.id, group, &at.keys("ami"));
            }
            if touches(self, &["launchTemplate"]) {
                self.launch_template(group, &at.keys("launchTemplate"));
            }
            if touches(self, &["volume"]) && group.launch_template.is_none() {
                self.volume_keys(group, &at);
            }
            if touches(self, &["role", "instanceProfile"]) {
                self.node_role(group, &at);
            }
            self.attachments(&part, group, &at);
        }
    }

    fn offerings(&mut self, group: &'a NodeGroup, at: &KeyPath) -> Option<()> {
        let at = at.keys(if group.instance_types.is_empty() { "launchTemplate" } else { "instanceTypes" });
        let types: Vec<&String> = group.all_types().map(|kind| &kind.name).collect();
        let answers = Vec::from_iter(types.iter().map(|name| self.ask(&self.survey.offerings, *name, &at)));
        let offered: Vec<_> = answers.into_iter().collect::<Option<_>>()?;
        let zones = self.group_zones(group);
        let bare: Vec<_> =
            zones.iter().filter(|zone| !offered.iter().any(|at| at.contains(**zone))).collect();
        if !bare.is_empty() && !types.is_empty() {
            let elsewhere = offered.iter().copied().flatten().collect::<std::collections::BTreeSet<_>>();
            let but = if elsewhere.is_empty() {
                ", nor in any other zone".into()
            } else {
                format!(", only in {}", list(elsewhere))
            };
            self.report(
                account::TYPE_NOT_OFFERED,
                &at,
                format!("EC2 does not offer {} in {}{but}", list(types), list(bare)),
            );
            return None;
        }
        for (name, offered) in types.into_iter().zip(offered) {
            if !zones.is_empty() && !zones.iter().any(|zone| offered.contains(*zone)) {
                self.report(
                    account::TYPE_UNUSED,
                    &at.name(name),
                    format!("EC2 does not offer {name} in {}", list(&zones)),
                );
            }
        }
        None
    }

    fn image(&mut self, id: &str, group: &NodeGroup, at: &KeyPath) -> Option<()> {
        let image = self.find(&self.survey.images, "image", id, at)?;
        let processor = |architecture| if architecture == Architecture::Arm64 { "arm64" } else { "x86_64" };
        let mut types = group.all_types().filter_map(|kind| Some((&kind.name, kind.hardware?.architecture)));
        let (size, least) = (group.volume.size_gib, image.root_size_gib);
        // Bottlerocket's root keeps the image's size, and the user's own template has its own volumes.
        let sizes_root = group.os != Os::Bottlerocket && group.launch_template.is_none();
        let fault = match types.find(|(_, architecture)| Some(*architecture) != image.architecture) {
            _ if image.state != "available" => format!("is {}", image.state),
            Some((name, needed)) => {
                let built_for = image.architecture.map_or("another architecture", processor);
                format!("is built for {built_for}, and {name} is {}", processor(needed))
            }
            None if image.windows && !group.os.is_windows() => "is Windows, and `os` says Linux".into(),
            None if !image.windows && group.os.is_windows() => "is Linux, and `os` says Windows".into(),
            None if sizes_root && size < least => format!("needs {least} GiB, and `volume.size` is {size}"),
            None => return None,
        };
        self.report(account::IMAGE_UNFIT, at, format!("image `{id}` {fault}"));
        None
    }

    fn launch_template(&mut self, group: &NodeGroup, at: &KeyPath) -> Option<()> {
        let own = group.launch_template.as_ref()?;
        let template =
            self.ask(&self.survey.launch_templates, (own.id.clone(), own.version), at)?.as_ref()?;
        for (_, fault) in template_faults(group, template).into_iter().filter(|(applies, _)| *applies) {
            let message = format!("version {} of launch template `{}` {fault}", own.version, own.id);
            self.report(account::LAUNCH_TEMPLATE_UNFIT, at, message);
        }
        if let Some(image) = template.image.as_ref().filter(|image| image.starts_with("ami-")) {
            self.image(image, group, at);
        }
        if let Some(name) = &template.key_pair {
            self.require(&self.survey.key_pairs, "key pair", name, at);
        }
        if let Some(profile) =
            template.instance_profile.as_ref().filter(|_| group.kind == GroupKind::SelfManaged)
        {
            self.profile_holds_role(profile, group, at);
        }
        self.security_groups(&template.security_groups, at);
        None
    }

    fn attachments(&mut self, part: &Part, group: &NodeGroup, at: &KeyPath) {
        if self.touches(part, "securityGroups") {
            let at = at.keys("securityGroups");
            self.security_groups(&group.security_groups, &at);
            self.second_cluster_group(group, &at);
        }
        if let Some(ssh) = group.ssh.as_ref().filter(|_| self.touches(part, "ssh")) {
            if let Some(SshKey::Name(name)) = &ssh.key {
                self.require(&self.survey.key_pairs, "key pair", name, &at.keys("ssh.keyName"));
            }
            // A source may be in a peered VPC, but none is peered with a VPC that does not exist yet.
            for id in &ssh.security_groups {
                let at = at.keys("ssh.securityGroups").name(id);
                let found = self.find(&self.survey.security_groups, "security group", id, &at);
                if let Some(source) = found.filter(|_| self.vpc().is_none()) {
                    self.is_in_vpc("security group", id, &source.vpc, &at);
                }
            }
        }
        if let Some(name) = group.placement_group.as_ref().filter(|_| self.touches(part, "placementGroup")) {
            self.require(&self.survey.placement_groups, "placement group", name, &at.keys("placementGroup"));
        }
        if self.touches(part, "targetGroups") {
            for arn in &group.target_groups {
                let at = at.keys("targetGroups").name(arn);
                if let Some(vpc) = self.find(&self.survey.target_groups, "target group", arn, &at) {
                    self.is_in_vpc("target group", arn, vpc, &at);
                }
            }
        }
    }

    fn second_cluster_group(&mut self, group: &NodeGroup, at: &KeyPath) {
        let tag = format!("kubernetes.io/cluster/{}", self.cluster.target.name);
        let first = self.live_cluster().map(|live| &live.security_group_id);
        for id in group.security_groups.iter().filter(|id| group.cluster_security_group && Some(*id) != first)
        {
            let found = self.ask(&self.survey.security_groups, id, at).and_then(Option::as_ref);
            if found.is_some_and(|found| found.tags.contains_key(&tag)) {
                let message = format!("security group `{id}` carries {tag}, as the cluster's own does");
                self.report(account::SECOND_CLUSTER_GROUP, &at.name(id), message);
            }
        }
    }
}

/// Each fault that a launch template can have, with whether this one has it.
fn template_faults(group: &NodeGroup, template: &LaunchTemplate) -> [(bool, &'static str); 10] {
    let (managed, listed) = (group.kind == GroupKind::Managed, !group.instance_types.is_empty());
    let merged = group.eks_bootstraps() && matches!(group.os, Os::Al2023 | Os::Al2);
    let user_data = String::from_utf8_lossy(&template.user_data).to_lowercase();
    [
        (managed && template.instance_profile.is_some(), "sets an instance profile, which EKS forbids"),
        (managed && template.names_subnet, "sets a subnet, which EKS forbids"),
        (managed && template.hibernates, "sets hibernation, which EKS forbids"),
        (managed && template.sets_shutdown_behaviour, "sets a shutdown behaviour, which EKS forbids"),
        (
            template.asks_for_spot && (managed || listed || group.spot.is_some()),
            "asks for Spot instances, which only the group's `spot` may do",
        ),
        (
            managed && listed && template.instance_type.is_some(),
            "names an instance type, and EKS refuses that beside `instanceTypes`",
        ),
        (
            !listed && template.instance_type.is_none(),
            "names no instance type, and the group has no `instanceTypes`",
        ),
        (!managed && template.image.is_none(), "names no image, which a self-managed group needs"),
        (
            !managed && template.instance_profile.is_none(),
            "sets no instance profile, so its nodes could not join",
        ),
        (
            merged && !user_data.is_empty() && !user_data.contains("multipart/mixed"),
            "has user data that is not a MIME multipart document, which EKS cannot merge with its own",
        ),
    ]
}
