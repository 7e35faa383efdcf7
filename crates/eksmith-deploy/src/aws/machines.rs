//! What instances are launched from: types, images, launch templates and key pairs.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types::{InstanceTypeInfo, LocationType, ResponseLaunchTemplateData};
use base64::prelude::{BASE64_STANDARD, Engine};
use eksmith_core::facts::{ImageFacts, LaunchTemplate};
use eksmith_core::model::{Architecture, Hardware, Pairs, Variant};
use futures::future::try_join_all;

use super::vpc::{filter, filtered};
use super::{Aws, IamAction, pairs};
use crate::error::OrAbsent;
use crate::{Error, Result};

/// The most names that one `GetParameters` call takes. SSM API Reference, "GetParameters".
const PARAMETERS_PER_CALL: usize = 10;

impl Aws {
    /// Those of the types that the region has and that EKS runs on.
    pub(crate) async fn hardware(&self, types: Vec<String>) -> Result<BTreeMap<String, Hardware>> {
        let call = |filter| {
            let pages = self.ec2().describe_instance_types().filters(filter).into_paginator();
            self.call(IamAction::Ec2DescribeInstanceTypes, pages.items().send().try_collect())
        };
        let found = filtered("instance-type", &types, call).await?;
        Ok(found
            .iter()
            .filter_map(|info| Some((info.instance_type()?.as_str().into(), hardware(info)?)))
            .collect())
    }

    /// The names of the zones that offer each type. One that no zone offers has no entry.
    pub(crate) async fn offerings(&self, types: Vec<String>) -> Result<BTreeMap<String, BTreeSet<String>>> {
        let call = |filter| {
            let request = self.ec2().describe_instance_type_offerings().filters(filter);
            let pages = request.location_type(LocationType::AvailabilityZone).into_paginator();
            self.call(IamAction::Ec2DescribeInstanceTypeOfferings, pages.items().send().try_collect())
        };
        let mut zones = BTreeMap::<_, BTreeSet<_>>::new();
        for offering in filtered("instance-type", &types, call).await? {
            if let Some(name) = offering.instance_type {
                zones.entry(name.as_str().to_owned()).or_default().extend(offering.location);
            }
        }
        Ok(zones)
    }

    /// Asked by id, since a filter would search every public image and miss the deprecated ones.
    /// EC2 API Reference, "DescribeImages".
    pub(crate) async fn image(&self, id: String) -> Result<Option<ImageFacts>> {
        let request = self.ec2().describe_images().image_ids(id).send();
        let reply = absent_if(self.call(IamAction::Ec2DescribeImages, request).await, "InvalidAMIID")?;
        let image = reply.and_then(|reply| reply.images?.pop());
        Ok(image.map(|image| {
            let root =
                image.block_device_mappings().iter().find(|it| it.device_name == image.root_device_name);
            ImageFacts {
                state: image.state().map_or("available", |state| state.as_str()).to_owned(),
                architecture: image.architecture().and_then(|name| architecture(name.as_str())),
                windows: image.platform().is_some_and(|name| name.as_str().eq_ignore_ascii_case("windows")),
                root_size_gib: root.and_then(|root| root.ebs()?.volume_size).unwrap_or(0).unsigned_abs(),
                root_device: image.root_device_name,
            }
        }))
    }

    pub(crate) async fn launch_template(
        &self,
        (id, version): (String, u32),
    ) -> Result<Option<LaunchTemplate>> {
        let request = self.ec2().describe_launch_template_versions().launch_template_id(id);
        let reply = self
            .call(IamAction::Ec2DescribeLaunchTemplateVersions, request.versions(version.to_string()).send());
        let reply = absent_if(reply.await, "InvalidLaunchTemplateId")?;
        Ok(reply
            .and_then(|reply| reply.launch_template_versions?.pop()?.launch_template_data)
            .map(launch_template))
    }

    pub(crate) async fn has_key_pair(&self, name: String) -> Result<bool> {
        let request = self.ec2().describe_key_pairs().key_names(name).send();
        let reply = self.call(IamAction::Ec2DescribeKeyPairs, request).await.or_absent()?;
        Ok(reply.is_some_and(|reply| !reply.key_pairs().is_empty()))
    }

    pub(crate) async fn has_placement_group(&self, name: String) -> Result<bool> {
        let request = self.ec2().describe_placement_groups().filters(filter("group-name", &[name])).send();
        Ok(!self.call(IamAction::Ec2DescribePlacementGroups, request).await?.placement_groups().is_empty())
    }

    pub(crate) async fn default_volume_key(&self) -> Result<String> {
        let reply =
            self.call(IamAction::Ec2GetEbsDefaultKmsKeyId, self.ec2().get_ebs_default_kms_key_id().send());
        Ok(reply.await?.kms_key_id.unwrap_or_else(|| "alias/aws/ebs".into()))
    }

    pub(crate) async fn volumes_always_encrypted(&self) -> Result<bool> {
        let reply = self
            .call(IamAction::Ec2GetEbsEncryptionByDefault, self.ec2().get_ebs_encryption_by_default().send());
        Ok(reply.await?.ebs_encryption_by_default == Some(true))
    }

    /// The values of those SSM parameters that exist.
    pub(crate) async fn parameters(&self, names: Vec<String>) -> Result<Pairs> {
        let calls = names.chunks(PARAMETERS_PER_CALL).map(|names| {
            self.call(
                IamAction::SsmGetParameters,
                self.ssm().get_parameters().set_names(Some(names.to_vec())).send(),
            )
        });
        let replies = try_join_all(calls).await?;
        Ok(pairs(replies.iter().flat_map(|reply| reply.parameters()).map(|it| (it.name(), it.value()))))
    }
}

/// EC2 has a family of codes for each kind of id: malformed, not found, no longer available.
fn absent_if<T>(reply: Result<T>, family: &str) -> Result<Option<T>> {
    let in_family = |error: &Error| error.code().is_some_and(|code| code.starts_with(family));
    if reply.as_ref().is_err_and(in_family) { Ok(None) } else { reply.or_absent() }
}

fn architecture(name: &str) -> Option<Architecture> {
    match name {
        "x86_64" => Some(Architecture::X86_64),
        "arm64" => Some(Architecture::Arm64),
        _ => None,
    }
}

fn hardware(info: &InstanceTypeInfo) -> Option<Hardware> {
    let network = info.network_info()?;
    let card =
        network.network_cards().iter().find(|it| it.network_card_index == network.default_network_card_index);
    let interfaces =
        card.and_then(|card| card.maximum_network_interfaces).or(network.maximum_network_interfaces);
    let gpus = || info.gpu_info().into_iter().flat_map(|info| info.gpus());
    let has_gpu_by = |maker| gpus().any(|gpu| gpu.manufacturer() == Some(maker));
    // Annapurna Labs makes Trainium, which EC2 lists as a GPU on some types.
    let neuron = (info.neuron_info.is_some() || has_gpu_by("Annapurna")).then_some(Variant::Neuron);
    let architectures = info.processor_info()?.supported_architectures();
    Some(Hardware {
        architecture: architectures.iter().find_map(|name| architecture(name.as_str()))?,
        accelerator: has_gpu_by("NVIDIA").then_some(Variant::Nvidia).or(neuron),
        vcpus: info.v_cpu_info()?.default_v_cpus?.unsigned_abs(),
        memory_mib: info.memory_info()?.size_in_mib?.try_into().ok()?,
        interfaces: interfaces?.unsigned_abs(),
        addresses_per_interface: network.ipv4_addresses_per_interface?.unsigned_abs(),
        nitro: info.hypervisor().is_none_or(|name| name.as_str() != "xen"),
    })
}

fn launch_template(data: ResponseLaunchTemplateData) -> LaunchTemplate {
    let interfaces = data.network_interfaces();
    let groups = data.security_group_ids().iter().chain(interfaces.iter().flat_map(|it| it.groups()));
    let profile =
        data.iam_instance_profile().and_then(|it| it.name().or_else(|| it.arn()?.rsplit('/').next()));
    let market = data.instance_market_options().and_then(|options| options.market_type());
    LaunchTemplate {
        instance_type: data.instance_type().map(|name| name.as_str().to_owned()),
        instance_profile: profile.map(str::to_owned),
        security_groups: groups.cloned().collect(),
        user_data: data.user_data().and_then(|text| BASE64_STANDARD.decode(text).ok()).unwrap_or_default(),
        names_subnet: interfaces.iter().any(|interface| interface.subnet_id.is_some()),
        asks_for_spot: market.is_some_and(|market| market.as_str() == "spot"),
        hibernates: data.hibernation_options().is_some_and(|options| options.configured == Some(true)),
        sets_shutdown_behaviour: data.instance_initiated_shutdown_behavior.is_some(),
        key_pair: data.key_name,
        image: data.image_id,
    }
}

#[cfg(test)]
mod tests {
    use aws_sdk_ec2::types::*;

    /// The sandbox has no type that the catalog lacks, so this describes one that it has, with a second card added.
    #[test]
    fn a_described_type_is_what_the_catalog_would_say() {
        let card = |index, most| {
            NetworkCardInfo::builder().network_card_index(index).maximum_network_interfaces(most)
        };
        let network = NetworkInfo::builder()
            .default_network_card_index(0)
            .network_cards(card(1, 7).build())
            .network_cards(card(0, 4).build())
            .maximum_network_interfaces(11)
            .ipv4_addresses_per_interface(15);
        let info = InstanceTypeInfo::builder()
            .processor_info(ProcessorInfo::builder().supported_architectures(ArchitectureType::Arm64).build())
            .gpu_info(
                GpuInfo::builder().gpus(GpuDeviceInfo::builder().manufacturer("NVIDIA").build()).build(),
            )
            .v_cpu_info(VCpuInfo::builder().default_v_cpus(4).build())
            .memory_info(MemoryInfo::builder().size_in_mib(8192).build())
            .network_info(network.build());
        let known = eksmith_core::catalog::hardware("g5g.xlarge").unwrap();
        assert_eq!(super::hardware(&info.build()), Some(known));
    }
}
