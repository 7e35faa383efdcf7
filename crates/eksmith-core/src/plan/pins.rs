//! Images, add-on versions and the Lambda package: chosen once, and kept until the user asks for others.

use super::Binding;
use super::bind::parameter_for;
use super::planner::Planner;
use super::shape::Shape;
use crate::finding::change::{NO_ADDON_VERSION, NO_EKS_IMAGE};
use crate::finding::{Finding, KeyPath};
use crate::model::{AddonVersion, Drainer, Version};
use crate::stack::{Input, Kind, Part, Stack, output};

/// The Kubernetes version that a stack's pins were chosen for.
pub(super) fn pinned_version(shape: &Shape) -> Option<Version> {
    shape.text(output::PINNED_FOR)?.split(' ').next()?.parse().ok()
}

impl Planner<'_> {
    /// The value of a pinned input; `None` for any other.
    pub fn pin(
        &mut self,
        stack: &Stack,
        input: &Input,
        version: Version,
        old: Option<&Shape>,
    ) -> Option<Binding> {
        let previous = old.and_then(|old| old.text(parameter_for(stack, input)?));
        let kept = |planner: &Self| {
            let same_purpose =
                old?.text(output::PINNED_FOR) == planner.purpose(&stack.part, version).as_deref();
            previous.filter(|_| same_purpose && !planner.options.refresh_images).map(String::from)
        };
        let value = match input {
            Input::PinnedFor => self.purpose(&stack.part, version),
            Input::ImageId | Input::ReleaseVersion => {
                kept(self).or_else(|| self.image(&stack.part.key, input, version))
            }
            Input::AddonVersion => {
                kept(self).or_else(|| self.addon_version(&stack.part.key, version, previous))
            }
            Input::PackageKey => {
                let named = matches!(self.cluster.drainer, Drainer::Lambda { package: Some(_) });
                let found = self.facts.lookups.package.as_ref().map(|package| package.key.as_str());
                let moves = named || self.options.refresh_images;
                if moves { found.or(previous) } else { previous.or(found) }.map(String::from)
            }
            _ => None,
        };
        value.map(Binding::Text)
    }

    /// What a part's pins are chosen for. When this changes, they are chosen again.
    fn purpose(&self, part: &Part, version: Version) -> Option<String> {
        let choice = if part.kind == Kind::Group {
            self.cluster.node_groups.get(&part.key)?.image_flavour()?.image_parameter(version)
        } else {
            match &self.cluster.addons.get(&part.key)?.version {
                AddonVersion::Default => "default".to_owned(),
                AddonVersion::Latest => "latest".to_owned(),
                AddonVersion::Exact(exact) => exact.clone(),
            }
        };
        Some(format!("{version} {choice}"))
    }

    fn image(&mut self, key: &str, input: &Input, version: Version) -> Option<String> {
        let flavour = self.cluster.node_groups.get(key)?.image_flavour()?;
        let Some(image) = self.facts.lookups.images.get(&(flavour, version)) else {
            let message = format!("there is no image at {}", flavour.image_parameter(version));
            self.findings.push(Finding::new(NO_EKS_IMAGE, KeyPath::group(key).keys("os"), message));
            return None;
        };
        if *input == Input::ImageId { Some(image.id.clone()) } else { image.release.clone() }
    }

    fn addon_version(&mut self, name: &str, version: Version, previous: Option<&str>) -> Option<String> {
        let wish = &self.cluster.addons.get(name)?.version;
        let offer = self.facts.lookups.addon_versions.get(&(name.to_owned(), version));
        let compatible = offer.map_or(&[][..], |offer| &offer.compatible);
        let on_the_way = self.cluster.version.is_some_and(|target| version < target);
        let default = offer.and_then(|offer| offer.default.as_deref());
        let chosen = match wish {
            AddonVersion::Exact(exact) if !on_the_way || compatible.contains(exact) => Some(exact),
            AddonVersion::Latest => compatible.first(),
            // Newest first, so an add-on that is ahead of the default is never taken back.
            _ => compatible
                .iter()
                .find(|each| [default, previous].contains(&Some(each)))
                .or(compatible.first()),
        };
        if chosen.is_none() {
            let message = format!("EKS offers no version of `{name}` for Kubernetes {version}");
            self.findings.push(Finding::new(NO_ADDON_VERSION, KeyPath::of("addons").name(name), message));
        }
        chosen.cloned()
    }
}
