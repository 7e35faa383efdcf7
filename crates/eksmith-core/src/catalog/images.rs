use crate::model::{Architecture, ImageFlavour, Os, Variant, Version};

impl ImageFlavour {
    /// The image's name in the EKS API. Absent where EKS has no such image. EKS API Reference,
    /// "CreateNodegroup", lists the names.
    pub fn ami_type(self) -> Option<String> {
        use Architecture::{Arm64, X86_64};
        use Variant::{Core, Full, Neuron, Nvidia, Standard};

        let Self { os, architecture, variant, fips } = self;
        let processor = if architecture == Arm64 { "ARM_64" } else { "x86_64" };
        let edition = format!("{variant:?}").to_uppercase();
        let fips_suffix = if fips { "_FIPS" } else { "" };
        Some(match (os, architecture, variant) {
            (Os::Bottlerocket, _, Standard) => format!("BOTTLEROCKET_{processor}{fips_suffix}"),
            (Os::Bottlerocket, _, Nvidia) => format!("BOTTLEROCKET_{processor}_NVIDIA{fips_suffix}"),
            _ if fips => return None,
            (Os::Al2023, _, Standard | Nvidia) | (Os::Al2023, X86_64, Neuron) => {
                format!("AL2023_{processor}_{edition}")
            }
            (Os::Al2, _, Standard) => format!("AL2_{processor}"),
            // One image carries both drivers.
            (Os::Al2, X86_64, Nvidia | Neuron) => "AL2_x86_64_GPU".into(),
            (_, X86_64, Core | Full) => format!("WINDOWS_{edition}_{}_x86_64", windows_year(os)?),
            _ => return None,
        })
    }

    /// The SSM parameter that holds the newest image's id.
    pub fn image_parameter(self, version: Version) -> String {
        format!("{}/image_id", self.parameter_folder(version))
    }

    /// The SSM parameter that holds the newest image's release, as a managed group takes it. Windows has none.
    pub fn release_parameter(self, version: Version) -> Option<String> {
        let leaf = if self.os == Os::Bottlerocket { "image_version" } else { "release_version" };
        (!self.os.is_windows()).then(|| format!("{}/{leaf}", self.parameter_folder(version)))
    }

    /// The paths and their leaves are as in eksctl-io/eksctl, pkg/ami/ssm_resolver.go.
    fn parameter_folder(self, version: Version) -> String {
        let Self { os, architecture, variant, fips } = self;
        let arm = architecture == Architecture::Arm64;
        let processor = if arm { "arm64" } else { "x86_64" };
        let amazon_linux =
            |image: &str| format!("/aws/service/eks/optimized-ami/{version}/{image}/recommended");
        if let Some(year) = windows_year(os) {
            let image = format!("Windows_Server-{year}-English-{variant:?}-EKS_Optimized-{version}");
            return format!("/aws/service/ami-windows-latest/{image}");
        }
        match os {
            Os::Bottlerocket => {
                let nvidia = if variant == Variant::Nvidia { "-nvidia" } else { "" };
                let fips = if fips { "-fips" } else { "" };
                format!("/aws/service/bottlerocket/aws-k8s-{version}{nvidia}{fips}/{processor}/latest")
            }
            Os::Al2 if arm => amazon_linux("amazon-linux-2-arm64"),
            Os::Al2 if variant == Variant::Standard => amazon_linux("amazon-linux-2"),
            Os::Al2 => amazon_linux("amazon-linux-2-gpu"),
            _ => amazon_linux(&format!("amazon-linux-2023/{processor}/{variant:?}").to_lowercase()),
        }
    }
}

fn windows_year(os: Os) -> Option<u16> {
    match os {
        Os::Windows2019 => Some(2019),
        Os::Windows2022 => Some(2022),
        Os::Windows2025 => Some(2025),
        Os::Al2023 | Os::Al2 | Os::Bottlerocket => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_follow_each_family() {
        use Architecture::{Arm64, X86_64};
        let version = Version { minor: 32 };
        let eks = "eks/optimized-ami/1.32/amazon-linux";
        for (os, architecture, variant, folder, release) in [
            (
                Os::Al2023,
                Arm64,
                Variant::Nvidia,
                format!("{eks}-2023/arm64/nvidia/recommended"),
                "release_version",
            ),
            (Os::Al2, Arm64, Variant::Standard, format!("{eks}-2-arm64/recommended"), "release_version"),
            (Os::Al2, X86_64, Variant::Neuron, format!("{eks}-2-gpu/recommended"), "release_version"),
            (
                Os::Bottlerocket,
                X86_64,
                Variant::Nvidia,
                "bottlerocket/aws-k8s-1.32-nvidia-fips/x86_64/latest".into(),
                "image_version",
            ),
        ] {
            let flavour = ImageFlavour { os, architecture, variant, fips: os == Os::Bottlerocket };
            assert_eq!(flavour.image_parameter(version), format!("/aws/service/{folder}/image_id"));
            assert_eq!(flavour.release_parameter(version), Some(format!("/aws/service/{folder}/{release}")));
        }
        let full =
            ImageFlavour { os: Os::Windows2022, architecture: X86_64, variant: Variant::Full, fips: false };
        assert_eq!(
            full.image_parameter(version),
            "/aws/service/ami-windows-latest/Windows_Server-2022-English-Full-EKS_Optimized-1.32/image_id"
        );
        assert_eq!(full.release_parameter(version), None);
    }
}
