use std::collections::BTreeMap;
use std::sync::LazyLock;

static POINTERS: LazyLock<BTreeMap<&str, Vec<&str>>> = LazyLock::new(|| {
    let rows = include_str!("data/create_only.txt").lines().filter(|line| !line.starts_with('#'));
    rows.filter_map(|row| row.split_once(' ')).map(|(kind, rest)| (kind, rest.split(' ').collect())).collect()
});

/// The JSON pointers below a resource's `Properties`, such as `/Name`, whose change replaces it. They are the
/// `createOnlyProperties` of its CloudFormation schema.
pub fn create_only(resource_type: &str) -> &'static [&'static str] {
    POINTERS.get(resource_type).map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_certain_replacements_are_listed() {
        assert!(create_only("AWS::EKS::Nodegroup").contains(&"/InstanceTypes"));
        assert!(create_only("AWS::EKS::Cluster").contains(&"/KubernetesNetworkConfig/IpFamily"));
        assert!(!create_only("AWS::AutoScaling::AutoScalingGroup").contains(&"/LaunchTemplate"));
        assert!(create_only("AWS::SQS::QueuePolicy").is_empty());
    }
}
