use crate::model::{Architecture, Hardware, Variant};

const TABLE: &str = include_str!("data/instance_types.txt");

/// The hardware of an instance type. Absent for a type that the table lacks, which must be asked of AWS.
pub fn hardware(instance_type: &str) -> Option<Hardware> {
    let fields: Vec<&str> = super::row(TABLE, instance_type)?.split(' ').collect();
    let [architecture, accelerator, vcpus, memory, interfaces, addresses, platform] = fields[..] else {
        return None;
    };
    Some(Hardware {
        architecture: if architecture == "arm64" { Architecture::Arm64 } else { Architecture::X86_64 },
        accelerator: match accelerator {
            "nvidia" => Some(Variant::Nvidia),
            "neuron" => Some(Variant::Neuron),
            _ => None,
        },
        vcpus: vcpus.parse().ok()?,
        memory_mib: memory.parse().ok()?,
        interfaces: interfaces.parse().ok()?,
        addresses_per_interface: addresses.parse().ok()?,
        nitro: platform == "nitro",
    })
}

/// Every instance type that [`hardware`] knows, sorted.
pub fn instance_type_names() -> impl Iterator<Item = &'static str> {
    TABLE.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split(' ').next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_readable() {
        assert!(instance_type_names().count() > 1000);
        assert_eq!(instance_type_names().find(|name| hardware(name).is_none()), None);
    }

    #[test]
    fn architecture_and_accelerator_are_independent() {
        let of = |name| hardware(name).map(|hardware| (hardware.architecture, hardware.accelerator));
        assert_eq!(of("g5g.xlarge"), Some((Architecture::Arm64, Some(Variant::Nvidia))));
        assert_eq!(of("x8g.16xlarge"), Some((Architecture::Arm64, None)));
        assert_eq!(of("inf2.xlarge"), Some((Architecture::X86_64, Some(Variant::Neuron))));
    }

    #[test]
    fn an_unknown_type_is_not_guessed() {
        for name in ["m99.large", "m5", "m5.larg", "5.large", "", "#", "m5.large x86_64", "mac2.metal"] {
            assert_eq!(hardware(name), None, "{name}");
        }
    }
}
