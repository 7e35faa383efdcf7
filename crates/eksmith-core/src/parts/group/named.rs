//! What groups name and only AWS can describe: instance types, images, launch templates and profiles.
//!
//! Where one has been deleted under a live group, the group's stack stands in for it. So the loss alone changes
//! nothing, and it is for the checks to refuse an edit that needs the thing.

use serde_json::Value;

use crate::catalog;
use crate::cfn::{Kind, Part, names, output, resource};
use crate::facts::{Facts, LaunchTemplate, LiveStack};
use crate::finding::account::{NO_LONGER_FOUND, NOT_FOUND, ROLE_UNFIT};
use crate::finding::{Finding, KeyPath};
use crate::model::{
    Architecture, Cluster, ImageFlavour, InstanceType, NodeGroup, NodeRole, Os, Variant, Word,
};
use crate::parts::checking::account::not_found;

pub fn complete(cluster: &mut Cluster, facts: &Facts) -> Vec<Finding> {
    let mut groups = std::mem::take(&mut cluster.node_groups);
    let mut findings = Vec::new();
    for (key, group) in &mut groups {
        let mut named = Lookup { cluster, facts, key, findings: &mut findings };
        let template = named.launch_template(group);
        named.instance_types(group);
        named.image(group);
        named.role(group, template);
    }
    cluster.node_groups = groups;
    findings
}

/// Looks up the things of one group.
struct Lookup<'a> {
    cluster: &'a Cluster,
    facts: &'a Facts,
    key: &'a str,
    findings: &'a mut Vec<Finding>,
}

impl<'a> Lookup<'a> {
    fn launch_template(&mut self, group: &mut NodeGroup) -> Option<&'a LaunchTemplate> {
        let (os, fips, own) = (group.os, group.fips, group.launch_template.as_mut()?);
        let template = self.facts.survey.launch_templates.need((own.id.clone(), own.version))?.as_ref();
        if let Some(template) = template {
            own.has_image = Some(template.image.is_some());
            let known = |name: String| InstanceType { hardware: catalog::hardware(&name), name };
            own.instance_type = template.instance_type.clone().map(known);
        } else {
            self.gone(&format!("version {} of launch template", own.version), &own.id, "launchTemplate");
            let ami_type = self.stored(resource::GROUP)?["AmiType"].as_str();
            own.has_image = Some(ami_type.is_none());
            own.stored_flavour = ami_type.and_then(|ami_type| flavour_of(os, fips, ami_type));
        }
        template
    }

    fn instance_types(&mut self, group: &mut NodeGroup) {
        let listed = group.instance_types.iter_mut().map(|kind| (true, kind));
        let in_template = group.launch_template.iter_mut().flat_map(|own| &mut own.instance_type);
        for (is_listed, kind) in listed.chain(in_template.map(|kind| (false, kind))) {
            let answer =
                kind.hardware.map(Some).or_else(|| self.facts.survey.hardware.need(&kind.name).copied());
            kind.hardware = answer.flatten();
            if answer == Some(None) {
                let at = KeyPath::group(self.key);
                let at = if is_listed {
                    at.keys("instanceTypes").name(&kind.name)
                } else {
                    at.keys("launchTemplate")
                };
                let message = not_found(self.cluster, self.facts, "instance type", &kind.name);
                self.findings.push(Finding::new(NOT_FOUND, at, message));
            }
        }
    }

    fn image(&mut self, group: &mut NodeGroup) -> Option<()> {
        let own = group.ami.as_mut()?;
        let described = self.facts.survey.images.need(&own.id)?.as_ref();
        own.root_device = described.and_then(|image| image.root_device.clone()).or_else(|| {
            let data = &self.stored(resource::LAUNCH_TEMPLATE)?["LaunchTemplateData"];
            let device = data["BlockDeviceMappings"][0]["DeviceName"].as_str()?;
            (data["ImageId"] == own.id).then(|| device.to_owned())
        });
        None
    }

    /// The role of a group that names none is the one in its instance profile.
    fn role(&mut self, group: &mut NodeGroup, template: Option<&LaunchTemplate>) -> Option<()> {
        if group.role != NodeRole::OfInstanceProfile {
            return None;
        }
        let written = group.instance_profile.as_ref().map(|profile| ("instanceProfile", profile));
        let profile = written.or_else(|| Some(("launchTemplate", template?.instance_profile.as_ref()?)));
        let mut arn = None;
        if let Some((key, profile)) = profile {
            match self.facts.survey.instance_profiles.need(profile)?.as_ref().map(|roles| roles.first()) {
                Some(Some(held)) => arn = Some(held.as_str()),
                Some(None) if self.stack().is_some() => {}
                Some(None) => {
                    let message = format!("instance profile `{profile}` holds no role");
                    let finding = Finding::new(ROLE_UNFIT, KeyPath::group(self.key).keys(key), message);
                    self.findings
                        .push(finding.help("Add the nodes' role to it, or leave `instanceProfile` out."));
                }
                None => self.gone("instance profile", profile, key),
            }
        }
        group.role =
            NodeRole::Existing { arn: arn.or_else(|| self.stack()?.output(output::ROLE_ARN))?.into() };
        None
    }

    fn gone(&mut self, noun: &str, id: &str, key: &str) {
        let code = if self.stack().is_some() { NO_LONGER_FOUND } else { NOT_FOUND };
        let message = not_found(self.cluster, self.facts, noun, id);
        self.findings.push(Finding::new(code, KeyPath::group(self.key).keys(key), message));
    }

    /// The stack of the group's newest generation that came to be.
    fn stack(&self) -> Option<&'a LiveStack> {
        let part = Part::named(Kind::Group, self.key);
        let stacks =
            self.facts.live.stacks.iter().filter(|(_, stack)| stack.part == part && stack.was_created());
        stacks.max_by_key(|(name, _)| names::generation(name)).map(|(_, stack)| stack)
    }

    /// The properties of a resource in that stack.
    fn stored(&self, id: &str) -> Option<&'a Value> {
        Some(&self.facts.template_of(self.stack()?)?["Resources"][id]["Properties"])
    }
}

fn flavour_of(os: Os, fips: bool, ami_type: &str) -> Option<ImageFlavour> {
    let pairs = Architecture::words().into_iter().flat_map(|(_, architecture)| {
        Variant::words().into_iter().map(move |(_, variant)| ImageFlavour { os, architecture, variant, fips })
    });
    pairs.into_iter().find(|flavour| flavour.ami_type().is_some_and(|known| known == ami_type))
}
