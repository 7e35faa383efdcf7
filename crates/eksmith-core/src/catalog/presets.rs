//! The permissions that well-known agents and controllers need, by a short name.

use serde_json::{Value, json};

use super::managed_policy_arn;
use crate::model::Target;

/// What a preset adds to a role.
#[derive(Clone, Debug, PartialEq)]
pub struct Preset {
    /// ARNs.
    pub managed_policies: Vec<String>,
    /// For an inline policy.
    pub statements: Vec<Value>,
}

/// AWS keeps a managed policy up with its agent, so one is used wherever it is narrow enough.
enum Permissions {
    Managed(&'static str),
    Inline(fn(&Target) -> Vec<Value>),
}

const PRESETS: &[(&str, Permissions)] = &[
    ("autoScaler", Permissions::Inline(auto_scaler)),
    ("certManager", Permissions::Inline(cert_manager)),
    ("cloudWatch", Permissions::Managed("CloudWatchAgentServerPolicy")),
    ("ebs", Permissions::Managed("AmazonEBSCSIDriverPolicy")),
    ("efs", Permissions::Managed("AmazonEFSCSIDriverPolicy")),
    ("externalDns", Permissions::Inline(external_dns)),
    ("fsx", Permissions::Inline(fsx)),
    ("imageBuilder", Permissions::Managed("AmazonEC2ContainerRegistryPowerUser")),
    ("loadBalancerController", Permissions::Inline(load_balancer_controller)),
    ("networkFlowMonitor", Permissions::Managed("CloudWatchNetworkFlowMonitorAgentPublishPolicy")),
    ("prometheus", Permissions::Managed("AmazonPrometheusRemoteWriteAccess")),
    ("ssm", Permissions::Managed("AmazonSSMManagedInstanceCore")),
    ("xRay", Permissions::Managed("AWSXRayDaemonWriteAccess")),
];

/// Every preset's name, sorted.
pub fn preset_names() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().map(|(name, _)| *name)
}

/// The preset called `name`, for one cluster.
pub fn preset(name: &str, target: &Target) -> Option<Preset> {
    let (managed_policies, statements) = match PRESETS.iter().find(|(known, _)| *known == name)?.1 {
        Permissions::Managed(policy) => (vec![managed_policy_arn(policy, target.region.partition())], vec![]),
        Permissions::Inline(statements) => (vec![], statements(target)),
    };
    Some(Preset { managed_policies, statements })
}

/// Allows `actions` on `resource`. Each action takes the service prefix last written before it.
fn allow(actions: &str, resource: &str) -> Value {
    let mut service = "";
    let actions = actions.split_whitespace().map(|word| {
        let action;
        (service, action) = word.split_once(':').unwrap_or((service, word));
        format!("{service}:{action}")
    });
    json!({"Effect": "Allow", "Action": actions.collect::<Vec<_>>(), "Resource": resource})
}

fn allow_if(actions: &str, resource: &str, condition: Value) -> Value {
    let mut statement = allow(actions, resource);
    statement["Condition"] = condition;
    statement
}

/// Any account's `resource` of `service` in the cluster's region.
fn regional(target: &Target, service: &str, resource: &str) -> String {
    format!("arn:{}:{service}:{}:*:{resource}", target.region.partition(), target.region)
}

fn route53(target: &Target, kind: &str) -> String {
    format!("arn:{}:route53:::{kind}/*", target.region.partition())
}

/// Lets a service make its own role on its first use in an account.
fn service_linked_role(service: &str) -> Value {
    let condition = json!({"StringEquals": {"iam:AWSServiceName": format!("{service}.amazonaws.com")}});
    allow_if("iam:CreateServiceLinkedRole", "*", condition)
}

/// For a Cluster Autoscaler of the user's own: it may size the groups tagged for this cluster's discovery.
/// See kubernetes/autoscaler, cluster-autoscaler/cloudprovider/aws/README.md.
fn auto_scaler(target: &Target) -> Vec<Value> {
    let discovered = format!("aws:ResourceTag/k8s.io/cluster-autoscaler/{}", target.name);
    vec![
        allow(
            "autoscaling:DescribeAutoScalingGroups DescribeAutoScalingInstances DescribeLaunchConfigurations
             DescribeScalingActivities DescribeTags ec2:DescribeImages DescribeInstanceTypes
             DescribeLaunchTemplateVersions GetInstanceTypesFromInstanceRequirements",
            "*",
        ),
        allow("eks:DescribeNodegroup", &regional(target, "eks", &format!("nodegroup/{}/*", target.name))),
        allow_if(
            "autoscaling:SetDesiredCapacity TerminateInstanceInAutoScalingGroup",
            "*",
            json!({"Null": {discovered: "false"}}),
        ),
    ]
}

/// A DNS-01 challenge writes nothing but TXT records. The actions are assumed, as are those of the next two.
fn cert_manager(target: &Target) -> Vec<Value> {
    let zones = route53(target, "hostedzone");
    let only_txt =
        json!({"ForAllValues:StringEquals": {"route53:ChangeResourceRecordSetsRecordTypes": ["TXT"]}});
    vec![
        allow("route53:ListHostedZonesByName", "*"),
        allow("route53:ListResourceRecordSets", &zones),
        allow_if("route53:ChangeResourceRecordSets", &zones, only_txt),
        allow("route53:GetChange", &route53(target, "change")),
    ]
}

fn external_dns(target: &Target) -> Vec<Value> {
    vec![
        allow("route53:ListHostedZones", "*"),
        allow(
            "route53:ChangeResourceRecordSets ListResourceRecordSets ListTagsForResource ListTagsForResources",
            &route53(target, "hostedzone"),
        ),
    ]
}

/// The FSx for Lustre CSI driver, for file systems that are not linked to a bucket.
fn fsx(target: &Target) -> Vec<Value> {
    vec![
        allow("fsx:DescribeFileSystems", "*"),
        allow(
            "fsx:CreateFileSystem DeleteFileSystem TagResource UpdateFileSystem",
            &regional(target, "fsx", "file-system/*"),
        ),
        service_linked_role("fsx"),
    ]
}

/// The controller tags what it makes with its `--cluster-name`, which keeps it from other clusters'
/// balancers. What it calls is in kubernetes-sigs/aws-load-balancer-controller, docs/install/iam_policy.json.
fn load_balancer_controller(target: &Target) -> Vec<Value> {
    const ASKED: &str = "aws:RequestTag/elbv2.k8s.aws/cluster";
    const HELD: &str = "aws:ResourceTag/elbv2.k8s.aws/cluster";
    let cluster = &target.name;
    let balancing = |resource| regional(target, "elasticloadbalancing", resource);
    let security_groups = regional(target, "ec2", "security-group/*");
    vec![
        allow(
            "acm:DescribeCertificate ListCertificates cognito-idp:DescribeUserPoolClient
             ec2:DescribeAccountAttributes DescribeAddresses DescribeAvailabilityZones DescribeCoipPools
             DescribeInstances DescribeInternetGateways DescribeIpamPools DescribeNetworkInterfaces
             DescribeRouteTables DescribeSecurityGroups DescribeSubnets DescribeTags
             DescribeVpcPeeringConnections DescribeVpcs GetCoipPoolUsage GetSecurityGroupsForVpc
             elasticloadbalancing:DescribeCapacityReservation DescribeListenerAttributes
             DescribeListenerCertificates DescribeListeners DescribeLoadBalancerAttributes
             DescribeLoadBalancers DescribeRules DescribeSSLPolicies DescribeTags
             DescribeTargetGroupAttributes DescribeTargetGroups DescribeTargetHealth DescribeTrustStores
             iam:GetServerCertificate ListServerCertificates",
            "*",
        ),
        service_linked_role("elasticloadbalancing"),
        // It also opens the nodes' security groups to its balancers, and those do not carry its tag.
        allow("ec2:AuthorizeSecurityGroupIngress CreateSecurityGroup RevokeSecurityGroupIngress", "*"),
        allow_if(
            "ec2:CreateTags",
            &security_groups,
            json!({"StringEquals": {ASKED: cluster, "ec2:CreateAction": "CreateSecurityGroup"}}),
        ),
        allow_if(
            "elasticloadbalancing:CreateLoadBalancer CreateTargetGroup",
            "*",
            json!({"StringEquals": {ASKED: cluster}}),
        ),
        allow_if(
            "elasticloadbalancing:AddTags",
            &balancing("*"),
            json!({"StringEquals": {
                ASKED: cluster,
                "elasticloadbalancing:CreateAction": ["CreateLoadBalancer", "CreateTargetGroup"],
            }}),
        ),
        // Any tag of what is its own, but the one that makes it so.
        allow_if(
            "ec2:CreateTags DeleteTags elasticloadbalancing:AddTags RemoveTags",
            "*",
            json!({"StringEquals": {HELD: cluster}, "Null": {ASKED: "true"}}),
        ),
        allow_if(
            "ec2:DeleteSecurityGroup elasticloadbalancing:CreateListener DeleteLoadBalancer DeleteTargetGroup
             ModifyCapacityReservation ModifyIpPools ModifyLoadBalancerAttributes ModifyTargetGroup
             ModifyTargetGroupAttributes SetIpAddressType SetSecurityGroups SetSubnets",
            "*",
            json!({"StringEquals": {HELD: cluster}}),
        ),
        // Listeners and rules are tagged only while one of the controller's feature gates is on.
        allow(
            "elasticloadbalancing:AddListenerCertificates AddTags CreateRule DeleteListener DeleteRule
             ModifyListener ModifyListenerAttributes ModifyRule RemoveListenerCertificates RemoveTags
             SetRulePriorities",
            &balancing("listener*"),
        ),
        // A TargetGroupBinding may name a target group that was made elsewhere.
        allow("elasticloadbalancing:DeregisterTargets RegisterTargets", &balancing("targetgroup/*")),
        allow(
            "elasticloadbalancing:SetWebAcl shield:CreateProtection DeleteProtection DescribeProtection
             GetSubscriptionState wafv2:AssociateWebACL DisassociateWebACL GetWebACL GetWebACLForResource",
            "*",
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Region;

    fn all_presets(region: &str) -> Vec<Preset> {
        let target = Target { name: "c".repeat(100), region: Region(region.into()), attach: None };
        preset_names().map(|name| preset(name, &target).unwrap()).collect()
    }

    #[test]
    fn all_presets_fit_one_role_together() {
        let presets = all_presets("ap-southeast-2");
        let policy = |preset: &Preset| json!({"Version": "2012-10-17", "Statement": preset.statements});
        let inline: usize = presets.iter().map(|preset| policy(preset).to_string().len()).sum();
        assert!(inline <= 10_240, "{inline} bytes of inline policies");
        assert!(presets.iter().flat_map(|preset| &preset.managed_policies).count() <= 10);
    }

    #[test]
    fn arns_follow_the_partition() {
        for (region, prefix) in [("cn-north-1", "arn:aws-cn:"), ("us-gov-west-1", "arn:aws-us-gov:")] {
            let text = format!("{:?}", all_presets(region));
            assert_eq!(text.matches("arn:").count(), text.matches(prefix).count());
        }
    }

    #[test]
    fn an_action_takes_the_last_service_named() {
        assert_eq!(allow("a:One Two\n b:Three", "*")["Action"], json!(["a:One", "a:Two", "b:Three"]));
    }
}
