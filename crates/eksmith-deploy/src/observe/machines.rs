//! What node groups name and only AWS can describe: instance types, images, launch templates and profiles.

use std::collections::{BTreeMap, BTreeSet};

use eksmith_core::facts::Live;
use eksmith_core::finding::{Finding, KeyPath, account};
use eksmith_core::model::{Cluster, Hardware, InstanceType, NodeGroup, NodeRole};
use eksmith_core::preflight::{ImageFacts, LaunchTemplate};
use eksmith_core::stack::Kind;
use eksmith_core::{catalog, synth};
use futures::future::try_join_all;
use futures::try_join;

use super::not_found;
use crate::{Aws, Result};

/// By id and version.
type LaunchTemplates = BTreeMap<(String, u32), LaunchTemplate>;

/// Whatever does not exist has no entry.
pub(super) struct Machines {
    hardware: BTreeMap<String, Hardware>,
    images: BTreeMap<String, ImageFacts>,
    launch_templates: LaunchTemplates,
    profiles: BTreeMap<String, Vec<String>>,
}

pub(super) async fn ask(aws: &Aws, cluster: &Cluster) -> Result<Machines> {
    let groups = || cluster.node_groups.values();
    let through_templates = async {
        let named =
            groups().flat_map(|group| &group.launch_template).map(|own| (own.id.clone(), own.version));
        let templates = each(named, |key| aws.launch_template(key)).await?;
        let listed = groups().flat_map(|group| &group.instance_types).map(|kind| &kind.name);
        let types = listed.chain(templates.values().flat_map(|template| &template.instance_type));
        let unknown: BTreeSet<_> = types.filter(|name| catalog::hardware(name).is_none()).cloned().collect();
        let profiles = groups().filter_map(|group| Some(profile_of(group, &templates)?.1.clone()));
        let (hardware, profiles) = try_join!(
            aws.hardware(Vec::from_iter(unknown)),
            each(profiles, |name| aws.instance_profile(name))
        )?;
        Ok((templates, hardware, profiles))
    };
    let images = groups().flat_map(|group| &group.ami).map(|image| image.id.clone());
    let ((launch_templates, hardware, profiles), images) =
        try_join!(through_templates, each(images, |id| aws.image(id)))?;
    Ok(Machines { hardware, images, launch_templates, profiles })
}

/// The instance profile that a group takes its role from, after the key that names it.
fn profile_of<'a>(
    group: &'a NodeGroup,
    templates: &'a LaunchTemplates,
) -> Option<(&'static str, &'a String)> {
    if group.role != NodeRole::OfInstanceProfile {
        return None;
    }
    let in_template = || {
        let own = group.launch_template.as_ref()?;
        Some(("launchTemplate", templates.get(&(own.id.clone(), own.version))?.instance_profile.as_ref()?))
    };
    group.instance_profile.as_ref().map(|profile| ("instanceProfile", profile)).or_else(in_template)
}

/// Asks once for each distinct key.
async fn each<K: Ord + Clone, V, Call: Future<Output = Result<Option<V>>>>(
    keys: impl Iterator<Item = K>,
    call: impl Fn(K) -> Call,
) -> Result<BTreeMap<K, V>> {
    let keys: BTreeSet<K> = keys.collect();
    let answers = try_join_all(keys.iter().cloned().map(call)).await?;
    Ok(keys.into_iter().zip(answers).filter_map(|(key, answer)| Some((key, answer?))).collect())
}

impl Machines {
    pub(super) async fn fill_in(
        &self,
        aws: &Aws,
        cluster: &mut Cluster,
        live: &Live,
    ) -> Result<Vec<Finding>> {
        let mut groups = std::mem::take(&mut cluster.node_groups);
        let mut findings = Vec::new();
        for (key, group) in &mut groups {
            let at = KeyPath::group(key);
            let mut missing =
                |noun: &str, id: &str, at| findings.push(not_found(cluster, live, noun, id, at));
            self.fill_in_types(group, &at, &mut missing);
            if let Some(image) = &mut group.ami {
                image.root_device = self.images.get(&image.id).and_then(|found| found.root_device.clone());
            }
            if let Some((key, profile)) = profile_of(group, &self.launch_templates) {
                let at = at.keys(key);
                match self.profiles.get(profile).map(|roles| roles.first()) {
                    Some(Some(arn)) => group.role = NodeRole::Existing { arn: arn.clone() },
                    Some(None) => {
                        let message = format!("instance profile `{profile}` holds no role");
                        let finding = Finding::new(account::ROLE_UNFIT, at, message);
                        findings
                            .push(finding.help("Add the nodes' role to it, or leave `instanceProfile` out."));
                    }
                    None => missing("instance profile", profile, at),
                }
            }
        }
        cluster.node_groups = groups;
        try_join_all(
            cluster.node_groups.iter_mut().map(|(key, group)| keep_root_device(aws, live, key, group)),
        )
        .await?;
        Ok(findings)
    }

    fn fill_in_types(
        &self,
        group: &mut NodeGroup,
        at: &KeyPath,
        missing: &mut impl FnMut(&str, &str, KeyPath),
    ) {
        if let Some(own) = &mut group.launch_template {
            match self.launch_templates.get(&(own.id.clone(), own.version)) {
                Some(template) => {
                    own.has_image = Some(template.image.is_some());
                    let known = |name: String| InstanceType { hardware: catalog::hardware(&name), name };
                    own.instance_type = template.instance_type.clone().map(known);
                }
                None => missing(
                    &format!("version {} of launch template", own.version),
                    &own.id,
                    at.keys("launchTemplate"),
                ),
            }
        }
        let listed =
            group.instance_types.iter_mut().map(|kind| (at.keys("instanceTypes").name(&kind.name), kind));
        let in_template = group.launch_template.iter_mut().flat_map(|own| &mut own.instance_type);
        for (at, kind) in listed.chain(in_template.map(|kind| (at.keys("launchTemplate"), kind))) {
            kind.hardware = kind.hardware.or(self.hardware.get(&kind.name).copied());
            if kind.hardware.is_none() {
                missing("instance type", &kind.name, at);
            }
        }
    }
}

/// An image that has been deregistered must not change the template of a group that runs it.
async fn keep_root_device(aws: &Aws, live: &Live, key: &str, group: &mut NodeGroup) -> Result<()> {
    if group.ami.as_ref().is_none_or(|image| image.root_device.is_some()) {
        return Ok(());
    }
    let part = synth::part(Kind::Group, key);
    let stacks = live.stacks.values().filter(|stack| stack.part == part && !stack.outputs.is_empty());
    let templates = try_join_all(stacks.map(|stack| aws.stored_template(&stack.id))).await?;
    let device = templates.iter().find_map(|template| group.stored_root_device(template));
    group.ami.iter_mut().for_each(|image| image.root_device.clone_from(&device));
    Ok(())
}
