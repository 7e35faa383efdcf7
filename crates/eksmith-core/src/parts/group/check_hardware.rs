//! Instance types, and whether an image exists for them.

use crate::catalog;
use crate::catalog::LAST_AL2;
use crate::finding::KeyPath;
use crate::finding::offline::{
    INCOMPATIBLE, INVALID_NAME, MIXED_HARDWARE, NEWER_THAN_KNOWN, NO_SUCH_IMAGE, OUT_OF_RANGE, RISKY,
    UNEQUAL_TYPES,
};
use crate::model::{
    Architecture, GroupKind, Hardware, ImageFlavour, IpFamily, NodeGroup, Os, Variant, Version, Word,
};
use crate::parts::checking::spec::SpecChecks;
use crate::parts::checking::text::way_out;
use crate::suggest::{closest, quoted};

/// The first version with such an image. From eksctl-io/eksctl, pkg/ami/ssm_resolver.go.
const FIRST_WINDOWS_2025: Version = Version { minor: 35 };

/// The families on which EKS runs no Windows pods. The list is assumed.
const NOT_FOR_WINDOWS: [&str; 6] = ["c3.", "c4.", "d2.", "i2.", "m4.", "r3."];

/// Beyond this many unknown types, the spec is not one with a slip in it.
const MOST_SUGGESTIONS: usize = 20;

impl SpecChecks<'_> {
    pub fn hardware(&mut self, group: &NodeGroup, path: &KeyPath) {
        let list = path.keys("instanceTypes");
        if group.instance_types.is_empty() && group.launch_template.is_none() {
            self.advise(
                OUT_OF_RANGE,
                list.clone(),
                "the list of instance types is empty",
                "Name one at least, or remove the key.",
            );
        }
        // EKS API Reference, "CreateNodegroup", and the schema of AWS::AutoScaling::AutoScalingGroup.
        let limit = if group.kind == GroupKind::Managed { 20 } else { 40 };
        self.at_most(group.instance_types.len(), limit, list.clone(), "instance types in such a group");
        let mut known = Vec::new();
        for kind in &group.instance_types {
            match kind.hardware {
                Some(hardware) => known.push((kind.name.as_str(), hardware)),
                None => self.unknown_type(&kind.name, list.name(&kind.name)),
            }
        }
        known
            .iter()
            .for_each(|(name, hardware)| self.fit_for_network(name, *hardware, group, list.name(name)));
        if self.alike(&known, group, &list) && !group.has_own_image() {
            self.eks_image(group, path);
        }
    }

    fn unknown_type(&mut self, name: &str, path: KeyPath) {
        if !self.likely_types.contains_key(name) && self.likely_types.len() < MOST_SUGGESTIONS {
            self.likely_types.insert(name.into(), closest(name, catalog::instance_type_names()));
        }
        let meant =
            self.likely_types.get(name).copied().flatten().map(|meant| format!("Did you mean `{meant}`?"));
        let is_part = |part: &str| {
            !part.is_empty() && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        if name.split_once('.').is_some_and(|(family, size)| is_part(family) && is_part(size)) {
            let help =
                meant.map_or(String::new(), |meant| meant + " ") + "If it is new, `plan` asks AWS about it.";
            self.advise(
                NEWER_THAN_KNOWN,
                path,
                format!("{} is not an instance type that this release knows", quoted(name)),
                help,
            );
        } else {
            let help = match meant {
                _ if name.contains([',', ' ']) => "Write several as a list: `[m6i.large, m5.large]`.".into(),
                meant => meant.unwrap_or("Write the family and the size, as in `m6i.large`.".into()),
            };
            self.advise(
                INVALID_NAME,
                path,
                format!("{} is not an instance type", quoted(name)),
                way_out(name, help),
            );
        }
    }

    /// IPv6 and prefix delegation both need Nitro. EKS User Guide, "Choose an optimal Amazon EC2 node
    /// instance type".
    fn fit_for_network(&mut self, name: &str, hardware: Hardware, group: &NodeGroup, path: KeyPath) {
        let network = &self.cluster.network;
        let help = "Choose a current type, such as `m6i.large`.";
        if group.os.is_windows()
            && name != "m4.16xlarge"
            && NOT_FOR_WINDOWS.iter().any(|family| name.starts_with(family))
        {
            self.advise(INCOMPATIBLE, path, format!("EKS runs no Windows pods on {name}"), help);
        } else if !hardware.nitro && network.ip_family == IpFamily::Ipv6 {
            self.advise(
                INCOMPATIBLE,
                path,
                format!("IPv6 needs Nitro instances, and {name} is not one"),
                help,
            );
        } else if !hardware.nitro && network.prefix_delegation {
            self.advise(
                RISKY,
                path,
                format!("{name} is not a Nitro instance, so prefix delegation gives it no more pods"),
                help,
            );
        }
    }

    /// Whether one image can run on them all.
    fn alike(&mut self, known: &[(&str, Hardware)], group: &NodeGroup, list: &KeyPath) -> bool {
        let Some(&(first, model)) = known.first() else { return true };
        if let Some((name, other)) = known.iter().find(|(_, other)| other.architecture != model.architecture)
        {
            let message = format!(
                "{name} is {}, and {first} is {}",
                other.architecture.word(),
                model.architecture.word()
            );
            self.report(MIXED_HARDWARE, list.name(name), message);
            return false;
        }
        let with = |accelerator| {
            known.iter().find(|(_, hardware)| hardware.accelerator == Some(accelerator)).map(|(name, _)| name)
        };
        if let Some((nvidia, neuron)) = with(Variant::Nvidia)
            .zip(with(Variant::Neuron))
            .filter(|_| !group.has_own_image() && group.os != Os::Al2)
        {
            self.report(
                MIXED_HARDWARE,
                list.name(neuron),
                format!("{neuron} needs the Neuron image, and {nvidia} the NVIDIA one"),
            );
            return false;
        }
        // The Cluster Autoscaler takes all of a group's types to be like the first (kubernetes/autoscaler,
        // cluster-autoscaler/cloudprovider/aws/README.md). Generations of one size differ a little in memory.
        let differs = |other: &Hardware| {
            other.vcpus != model.vcpus
                || other.accelerator != model.accelerator
                || other.memory_mib.abs_diff(model.memory_mib) > model.memory_mib / 10
        };
        if let Some((name, _)) = known.iter().find(|(_, other)| group.autoscale && differs(other)) {
            self.report(
                UNEQUAL_TYPES,
                list.name(name),
                format!("the autoscaler would take {name} to be the size of {first}"),
            );
        }
        true
    }

    fn eks_image(&mut self, group: &NodeGroup, path: &KeyPath) {
        let os = group.os.word();
        match (group.os, group.version.or(self.cluster.version)) {
            (Os::Al2, Some(version)) if version > LAST_AL2 => {
                let message = format!("al2 has no image for {version}: the last was for {LAST_AL2}");
                return self.advise(
                    NO_SUCH_IMAGE,
                    path.keys("os"),
                    message,
                    "Use `al2023` or `bottlerocket`.",
                );
            }
            // awslabs/amazon-eks-ami, README.md.
            (Os::Al2, _) => {
                let message = "AWS has published no al2 image, and so no patch, since November 2025";
                self.advise(RISKY, path.keys("os"), message, "Move to `al2023` or `bottlerocket`.");
            }
            (Os::Windows2025, Some(version)) if version < FIRST_WINDOWS_2025 => {
                let message =
                    format!("{os} has no image for {version}: the first is for {FIRST_WINDOWS_2025}");
                return self.advise(NO_SUCH_IMAGE, path.keys("os"), message, "Use `windows2022`.");
            }
            _ => {}
        }
        // While the types are unknown, x86 stands in: it has every image that there is.
        let usual = if group.os.is_windows() { Variant::Core } else { Variant::Standard };
        let on_x86 = ImageFlavour {
            os: group.os,
            architecture: Architecture::X86_64,
            variant: group.variant.unwrap_or(usual),
            fips: group.fips,
        };
        let flavour = group.image_flavour().unwrap_or(on_x86);
        if flavour.ami_type().is_some() {
            return;
        }
        if (ImageFlavour { fips: false, ..flavour }).ami_type().is_some() {
            return self.advise(
                NO_SUCH_IMAGE,
                path.keys("fips"),
                format!("EKS has no FIPS image of {os}"),
                "Use `os: bottlerocket`.",
            );
        }
        let key = if group.variant.is_some() { "variant" } else { "instanceTypes" };
        let message = format!(
            "EKS has no {} image of {os} for {}",
            flavour.variant.word(),
            flavour.architecture.word()
        );
        self.report(NO_SUCH_IMAGE, path.keys(key), message);
    }
}
