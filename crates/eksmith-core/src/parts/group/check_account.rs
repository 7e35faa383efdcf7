//! Whether a group's instances will launch, and whether its old ones can be drained.

use std::collections::BTreeSet;

use crate::cfn::{Kind, Part};
use crate::facts::LaunchTemplate;
use crate::finding::KeyPath;
use crate::finding::account::{
    BUDGET_BLOCKS, IMAGE_UNFIT, LAUNCH_TEMPLATE_UNFIT, SECOND_CLUSTER_GROUP, TYPE_NOT_OFFERED, TYPE_UNUSED,
};
use crate::model::{Architecture, GroupKind, NodeGroup, Os, SshKey};
use crate::parts::checking::account::{AccountChecks, list};
use crate::parts::checking::setting::{GroupSetting, Setting};

impl<'a> AccountChecks<'a> {
    pub fn groups(&mut self) {
        for (key, group) in &self.cluster.node_groups {
            let (part, at) = (Part::named(Kind::Group, key), KeyPath::group(key));
            if self.sets(&part, &[Setting::Group(GroupSetting::InstanceTypes)]) {
                self.offerings(group, &at);
                if let Some(image) = &group.ami {
                    self.image(&image.id, group, &at.keys("ami"));
                }
            }
            if self.renews(&part) {
                self.new_nodes(&part, group, &at);
            } else if self.grows(&part) {
                self.further_nodes(group, &at);
            }
            self.attachments(&part, group, &at);
        }
    }

    fn new_nodes(&mut self, part: &Part, group: &'a NodeGroup, at: &KeyPath) {
        self.group_subnets(part, group, at);
        self.launch_template(group, &at.keys("launchTemplate"));
        if group.launch_template.is_none() {
            self.volume_keys(group, at);
        }
        self.node_role(group, at);
        self.security_groups(&group.security_groups, &at.keys("securityGroups"));
        self.second_cluster_group(group, &at.keys("securityGroups"));
        if let Some(name) = &group.placement_group {
            self.require(
                &self.facts.survey.placement_groups,
                "placement group",
                name,
                &at.keys("placementGroup"),
            );
        }
    }

    /// More nodes like those that run need only that what they are launched from is still there.
    fn further_nodes(&mut self, group: &'a NodeGroup, at: &KeyPath) {
        let (ids, written_at) = self.subnets_of(group, at);
        self.subnets(ids, &written_at);
        if let Some(image) = &group.ami {
            self.find(&self.facts.survey.images, "image", &image.id, &at.keys("ami"));
        }
        if let Some(profile) = &group.instance_profile {
            self.profile_holds_role(profile, group, &at.keys("instanceProfile"));
        }
        self.own_template(group, &at.keys("launchTemplate"));
    }

    fn own_template(&mut self, group: &NodeGroup, at: &KeyPath) -> Option<&'a LaunchTemplate> {
        let own = group.launch_template.as_ref()?;
        let found = self.ask(&self.facts.survey.launch_templates, (own.id.clone(), own.version), at)?;
        if found.is_none() {
            self.missing(&format!("version {} of launch template", own.version), &own.id, at);
        }
        found.as_ref()
    }

    fn offerings(&mut self, group: &'a NodeGroup, at: &KeyPath) -> Option<()> {
        let at = at.keys(if group.instance_types.is_empty() { "launchTemplate" } else { "instanceTypes" });
        let types: Vec<&String> = group.all_types().map(|kind| &kind.name).collect();
        let answers =
            Vec::from_iter(types.iter().map(|name| self.ask(&self.facts.survey.offerings, *name, &at)));
        let offered: Vec<_> = answers.into_iter().collect::<Option<_>>()?;
        let zones = self.group_zones(group);
        let bare: Vec<_> =
            zones.iter().filter(|zone| !offered.iter().any(|at| at.contains(**zone))).collect();
        if !bare.is_empty() && !types.is_empty() {
            let elsewhere = offered.iter().copied().flatten().collect::<BTreeSet<_>>();
            let but = if elsewhere.is_empty() {
                ", nor in any other zone".into()
            } else {
                format!(", only in {}", list(elsewhere))
            };
            self.report(
                TYPE_NOT_OFFERED,
                &at,
                format!("EC2 does not offer {} in {}{but}", list(types), list(bare)),
            );
            return None;
        }
        for (name, offered) in types.into_iter().zip(offered) {
            if !zones.is_empty() && !zones.iter().any(|zone| offered.contains(*zone)) {
                self.report(
                    TYPE_UNUSED,
                    &at.name(name),
                    format!("EC2 does not offer {name} in {}", list(&zones)),
                );
            }
        }
        None
    }

    fn image(&mut self, id: &str, group: &NodeGroup, at: &KeyPath) -> Option<()> {
        let image = self.find(&self.facts.survey.images, "image", id, at)?;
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
            // EC2 User Guide, "Create an Amazon EBS-backed Linux AMI".
            None if sizes_root && size < least => format!("needs {least} GiB, and `volume.size` is {size}"),
            None => return None,
        };
        self.report(IMAGE_UNFIT, at, format!("image `{id}` {fault}"));
        None
    }

    fn launch_template(&mut self, group: &NodeGroup, at: &KeyPath) -> Option<()> {
        let (own, template) = (group.launch_template.as_ref()?, self.own_template(group, at)?);
        for (_, fault) in template_faults(group, template).into_iter().filter(|(applies, _)| *applies) {
            let message = format!("version {} of launch template `{}` {fault}", own.version, own.id);
            self.report(LAUNCH_TEMPLATE_UNFIT, at, message);
        }
        if let Some(image) = template.image.as_ref().filter(|image| image.starts_with("ami-")) {
            self.image(image, group, at);
        }
        if let Some(name) = &template.key_pair {
            self.require(&self.facts.survey.key_pairs, "key pair", name, at);
        }
        if let Some(profile) =
            template.instance_profile.as_ref().filter(|_| group.kind == GroupKind::SelfManaged)
        {
            self.profile_holds_role(profile, group, at);
        }
        self.security_groups(&template.security_groups, at);
        None
    }

    pub fn budgets(&mut self) {
        for change in self.plan.changes.iter().filter(|change| change.drains > 0) {
            let at = KeyPath::group(&change.part.key);
            let Some(budgets) = self.ask(&self.facts.survey.budgets, (), &at) else { return };
            let instances = self.instances_of(&change.part);
            let blocking =
                budgets.iter().filter(|b| b.instance_ids.iter().any(|id| instances.contains(&**id)));
            let blocking: Vec<String> = blocking.map(|budget| budget.name.clone()).collect();
            if !blocking.is_empty() {
                let (group, budgets) = (&change.part.key, list(&blocking));
                let message = format!("draining group `{group}` would be held up by {budgets}");
                self.report(BUDGET_BLOCKS, &at, message);
                self.outcome.blocking_budgets.insert(change.part.clone(), blocking);
            }
        }
    }

    /// The instances of every live generation of a group.
    pub fn instances_of(&self, part: &Part) -> BTreeSet<&str> {
        let live = &self.facts.live;
        let stacks = live.stacks.iter().filter(|(_, stack)| stack.part == *part);
        let groups = stacks.filter_map(|(name, _)| live.groups.get(name));
        groups.flat_map(|group| &group.instances).map(|instance| instance.id.as_str()).collect()
    }

    fn attachments(&mut self, part: &Part, group: &NodeGroup, at: &KeyPath) {
        if let Some(ssh) =
            group.ssh.as_ref().filter(|_| self.sets(part, &[Setting::Group(GroupSetting::Ssh)]))
        {
            if let Some(SshKey::Name(name)) = &ssh.key {
                self.require(&self.facts.survey.key_pairs, "key pair", name, &at.keys("ssh.keyName"));
            }
            // A source may be in a peered VPC, but none is peered with a VPC that does not exist yet.
            for id in &ssh.security_groups {
                let at = at.keys("ssh.securityGroups").name(id);
                let found = self.find(&self.facts.survey.security_groups, "security group", id, &at);
                if let Some(source) = found.filter(|_| self.vpc().is_none()) {
                    self.is_in_vpc("security group", id, &source.vpc, &at);
                }
            }
        }

        if self.sets(part, &[Setting::Group(GroupSetting::TargetGroups)]) {
            for arn in &group.target_groups {
                let at = at.keys("targetGroups").name(arn);
                if let Some(vpc) = self.find(&self.facts.survey.target_groups, "target group", arn, &at) {
                    self.is_in_vpc("target group", arn, vpc, &at);
                }
            }
        }
    }

    /// Load balancer controllers expect a node to have one security group with the cluster's tag.
    /// terraform-aws-modules/terraform-aws-eks, docs/faq.md.
    fn second_cluster_group(&mut self, group: &NodeGroup, at: &KeyPath) {
        let tag = format!("kubernetes.io/cluster/{}", self.cluster.target.name);
        let first = self.live_cluster().map(|live| &live.security_group_id);
        for id in group.security_groups.iter().filter(|id| group.cluster_security_group && Some(*id) != first)
        {
            let found = self.ask(&self.facts.survey.security_groups, id, at).and_then(Option::as_ref);
            if found.is_some_and(|found| found.tags.contains_key(&tag)) {
                let message = format!("security group `{id}` carries {tag}, as the cluster's own does");
                self.report(SECOND_CLUSTER_GROUP, &at.name(id), message);
            }
        }
    }
}

/// Each fault that a launch template can have, with whether this one has it. EKS API Reference,
/// "LaunchTemplateSpecification" and "CreateNodegroup"; EKS User Guide, "Customize managed nodes with launch
/// templates". A mixed Auto Scaling group refuses a template that asks for Spot, too.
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
