use crate::model::{Partition, RoleDefinition};

/// The ARN of the AWS managed policy called `name`. A name that brings its own path keeps it.
pub fn managed_policy_arn(name: &str, partition: Partition) -> String {
    let path = super::row(include_str!("data/policy_paths.txt"), name).unwrap_or("/");
    format!("arn:{partition}:iam::aws:policy{path}{name}")
}

/// The principal of a service such as `ec2`. A full principal is returned as it is. Only EC2's differs in
/// China (eksctl-io/eksctl#7895).
pub fn service_principal(service: &str, partition: Partition) -> String {
    match (service, partition) {
        _ if service.contains(".amazonaws.com") => service.into(),
        ("ec2", Partition::China) => "ec2.amazonaws.com.cn".into(),
        _ => format!("{service}.amazonaws.com"),
    }
}

/// The service account of an add-on that calls AWS, and the role that it needs.
///
/// vpc-cni is not among them: it runs on the host's network, with the node's role. The EBS driver's is in EKS
/// User Guide, "IAM roles for Amazon EKS add-ons"; the others are assumed. `DescribeAddonConfiguration` gives
/// the live ones.
pub fn addon_identity(addon: &str) -> Option<(&'static str, RoleDefinition)> {
    let (service_account, presets): (_, &[&str]) = match addon {
        "amazon-cloudwatch-observability" => ("cloudwatch-agent", &["cloudWatch", "xRay"]),
        "aws-ebs-csi-driver" => ("ebs-csi-controller-sa", &["ebs"]),
        "aws-efs-csi-driver" => ("efs-csi-controller-sa", &["efs"]),
        "aws-fsx-csi-driver" => ("fsx-csi-controller-sa", &["fsx"]),
        "aws-network-flow-monitoring-agent" => {
            ("aws-network-flow-monitor-agent-service-account", &["networkFlowMonitor"])
        }
        "external-dns" => ("external-dns", &["externalDns"]),
        _ => return None,
    };
    let presets = presets.iter().map(ToString::to_string).collect();
    Some((service_account, RoleDefinition { presets, ..RoleDefinition::default() }))
}

/// Where the service account of an add-on is, unless it is one that eksmith does not know.
pub fn addon_namespace(addon: &str) -> &'static str {
    match addon {
        "amazon-cloudwatch-observability" => "amazon-cloudwatch",
        "external-dns" => "external-dns",
        _ => "kube-system",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_name_gets_its_path_and_partition() {
        let ebs = "arn:aws-cn:iam::aws:policy/service-role/AmazonEBSCSIDriverPolicy";
        assert_eq!(managed_policy_arn("AmazonEBSCSIDriverPolicy", Partition::China), ebs);
        assert_eq!(managed_policy_arn("service-role/AmazonEBSCSIDriverPolicy", Partition::China), ebs);
        assert_eq!(managed_policy_arn("Unheard", Partition::Aws), "arn:aws:iam::aws:policy/Unheard");
    }

    #[test]
    fn only_ec2_has_a_chinese_principal() {
        assert_eq!(service_principal("ec2", Partition::China), "ec2.amazonaws.com.cn");
        assert_eq!(service_principal("pods.eks", Partition::China), "pods.eks.amazonaws.com");
        assert_eq!(service_principal("ssm.amazonaws.com", Partition::Aws), "ssm.amazonaws.com");
    }
}
