//! Every IAM action that eksmith's own calls need. `docs/permissions.md` is made from this table.

/// Declares the actions. Only a call constructs one, so one that no call names fails the build.
macro_rules! actions {
    ($($member:ident = $name:literal, $purpose:ident, $resource:ident;)*) => {
        /// What a call must be allowed.
        #[derive(Clone, Copy, Debug)]
        #[deny(dead_code)]
        pub(crate) enum IamAction {
            $($member,)*
        }

        impl IamAction {
            /// As a policy spells it, such as `eks:DescribeCluster`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$member => $name,)*
                }
            }
        }

        #[cfg(test)]
        const TABLE: &[(&str, tests::Purpose, &str)] =
            &[$(($name, tests::Purpose::$purpose, tests::$resource),)*];
    };
}

// The member, its name, what it is for, and the resources that it must reach. The last two are defined below.
actions! {
    AutoScalingCompleteLifecycleAction = "autoscaling:CompleteLifecycleAction", Write, ANYTHING;
    AutoScalingCreateOrUpdateTags = "autoscaling:CreateOrUpdateTags", Write, ANYTHING;
    AutoScalingDeleteLifecycleHook = "autoscaling:DeleteLifecycleHook", Write, ANYTHING;
    AutoScalingDeleteTags = "autoscaling:DeleteTags", Write, ANYTHING;
    AutoScalingDescribeAutoScalingGroups = "autoscaling:DescribeAutoScalingGroups", Read, ANYTHING;
    AutoScalingDescribeLifecycleHooks = "autoscaling:DescribeLifecycleHooks", Read, ANYTHING;
    AutoScalingDescribeScalingActivities = "autoscaling:DescribeScalingActivities", ReadToWrite, ANYTHING;
    AutoScalingPutLifecycleHook = "autoscaling:PutLifecycleHook", Write, ANYTHING;
    AutoScalingResumeProcesses = "autoscaling:ResumeProcesses", Write, ANYTHING;
    AutoScalingSuspendProcesses = "autoscaling:SuspendProcesses", Write, ANYTHING;
    AutoScalingTerminateInstanceInAutoScalingGroup = "autoscaling:TerminateInstanceInAutoScalingGroup", Write, ANYTHING;
    AutoScalingUpdateAutoScalingGroup = "autoscaling:UpdateAutoScalingGroup", Write, ANYTHING;
    CloudFormationContinueUpdateRollback = "cloudformation:ContinueUpdateRollback", Write, ANYTHING;
    CloudFormationCreateChangeSet = "cloudformation:CreateChangeSet", Write, ANYTHING;
    CloudFormationCreateStack = "cloudformation:CreateStack", Write, ANYTHING;
    CloudFormationDeleteChangeSet = "cloudformation:DeleteChangeSet", Write, ANYTHING;
    CloudFormationDeleteStack = "cloudformation:DeleteStack", Write, ANYTHING;
    CloudFormationDescribeChangeSet = "cloudformation:DescribeChangeSet", ReadToWrite, ANYTHING;
    CloudFormationDescribeStackEvents = "cloudformation:DescribeStackEvents", ReadToWrite, ANYTHING;
    CloudFormationDescribeStacks = "cloudformation:DescribeStacks", Read, ANYTHING;
    CloudFormationExecuteChangeSet = "cloudformation:ExecuteChangeSet", Write, ANYTHING;
    CloudFormationGetTemplate = "cloudformation:GetTemplate", Read, ANYTHING;
    CloudFormationListChangeSets = "cloudformation:ListChangeSets", ReadToWrite, ANYTHING;
    // DescribeStacks without a name takes it too. CloudFormation API Reference, "DescribeStacks".
    CloudFormationListStacks = "cloudformation:ListStacks", Read, ANYTHING;
    CloudFormationUpdateTerminationProtection = "cloudformation:UpdateTerminationProtection", Write, ANYTHING;
    Ec2DeleteLaunchTemplate = "ec2:DeleteLaunchTemplate", Write, ANYTHING;
    Ec2DeleteNetworkInterface = "ec2:DeleteNetworkInterface", Write, ANYTHING;
    Ec2DeleteSecurityGroup = "ec2:DeleteSecurityGroup", Write, ANYTHING;
    Ec2DescribeAvailabilityZones = "ec2:DescribeAvailabilityZones", Read, ANYTHING;
    Ec2DescribeImages = "ec2:DescribeImages", Read, ANYTHING;
    Ec2DescribeInstanceTypeOfferings = "ec2:DescribeInstanceTypeOfferings", Read, ANYTHING;
    Ec2DescribeInstanceTypes = "ec2:DescribeInstanceTypes", Read, ANYTHING;
    Ec2DescribeInstances = "ec2:DescribeInstances", ReadToWrite, ANYTHING;
    Ec2DescribeKeyPairs = "ec2:DescribeKeyPairs", Read, ANYTHING;
    Ec2DescribeLaunchTemplateVersions = "ec2:DescribeLaunchTemplateVersions", Read, ANYTHING;
    Ec2DescribeLaunchTemplates = "ec2:DescribeLaunchTemplates", ReadToWrite, ANYTHING;
    Ec2DescribeNetworkInterfaces = "ec2:DescribeNetworkInterfaces", ReadToWrite, ANYTHING;
    Ec2DescribePlacementGroups = "ec2:DescribePlacementGroups", Read, ANYTHING;
    Ec2DescribeRouteTables = "ec2:DescribeRouteTables", Read, ANYTHING;
    Ec2DescribeSecurityGroups = "ec2:DescribeSecurityGroups", Read, ANYTHING;
    Ec2DescribeSubnets = "ec2:DescribeSubnets", Read, ANYTHING;
    Ec2DescribeVolumes = "ec2:DescribeVolumes", ReadToWrite, ANYTHING;
    Ec2DescribeVpcAttribute = "ec2:DescribeVpcAttribute", Read, ANYTHING;
    Ec2DescribeVpcEndpoints = "ec2:DescribeVpcEndpoints", Read, ANYTHING;
    Ec2DescribeVpcs = "ec2:DescribeVpcs", Read, ANYTHING;
    Ec2GetEbsDefaultKmsKeyId = "ec2:GetEbsDefaultKmsKeyId", Read, ANYTHING;
    Ec2GetEbsEncryptionByDefault = "ec2:GetEbsEncryptionByDefault", Read, ANYTHING;
    Ec2RevokeSecurityGroupIngress = "ec2:RevokeSecurityGroupIngress", Write, ANYTHING;
    Ec2TerminateInstances = "ec2:TerminateInstances", Write, ANYTHING;
    EksDescribeAccessEntry = "eks:DescribeAccessEntry", Read, ANYTHING;
    EksDescribeAddon = "eks:DescribeAddon", Read, ANYTHING;
    EksDescribeAddonConfiguration = "eks:DescribeAddonConfiguration", Read, ANYTHING;
    EksDescribeAddonVersions = "eks:DescribeAddonVersions", Read, ANYTHING;
    EksDescribeCluster = "eks:DescribeCluster", Read, ANYTHING;
    EksDescribeClusterVersions = "eks:DescribeClusterVersions", Read, ANYTHING;
    EksDescribeFargateProfile = "eks:DescribeFargateProfile", Read, ANYTHING;
    EksDescribeNodegroup = "eks:DescribeNodegroup", Read, ANYTHING;
    EksDescribeUpdate = "eks:DescribeUpdate", ReadToWrite, ANYTHING;
    EksListAccessEntries = "eks:ListAccessEntries", Read, ANYTHING;
    EksListAddons = "eks:ListAddons", Read, ANYTHING;
    EksListFargateProfiles = "eks:ListFargateProfiles", Read, ANYTHING;
    EksListInsights = "eks:ListInsights", Read, ANYTHING;
    EksListNodegroups = "eks:ListNodegroups", Read, ANYTHING;
    EksListPodIdentityAssociations = "eks:ListPodIdentityAssociations", Read, ANYTHING;
    EksListUpdates = "eks:ListUpdates", ReadToWrite, ANYTHING;
    EksTagResource = "eks:TagResource", Write, ANYTHING;
    EksUpdateClusterConfig = "eks:UpdateClusterConfig", Write, ANYTHING;
    EksUpdateNodegroupConfig = "eks:UpdateNodegroupConfig", Write, ANYTHING;
    ElbDeleteLoadBalancer = "elasticloadbalancing:DeleteLoadBalancer", Write, ANYTHING;
    ElbDeleteTargetGroup = "elasticloadbalancing:DeleteTargetGroup", Write, ANYTHING;
    ElbDescribeLoadBalancers = "elasticloadbalancing:DescribeLoadBalancers", ReadToWrite, ANYTHING;
    ElbDescribeTags = "elasticloadbalancing:DescribeTags", ReadToWrite, ANYTHING;
    ElbDescribeTargetGroups = "elasticloadbalancing:DescribeTargetGroups", Read, ANYTHING;
    IamDeleteInstanceProfile = "iam:DeleteInstanceProfile", Write, ANYTHING;
    IamGetInstanceProfile = "iam:GetInstanceProfile", Read, ANYTHING;
    IamGetOpenIdConnectProvider = "iam:GetOpenIDConnectProvider", Read, ANYTHING;
    IamGetPolicy = "iam:GetPolicy", Read, ANYTHING;
    IamGetRole = "iam:GetRole", Read, ANYTHING;
    IamGetUser = "iam:GetUser", Read, ANYTHING;
    IamListAttachedRolePolicies = "iam:ListAttachedRolePolicies", Read, ANYTHING;
    IamListInstanceProfileTags = "iam:ListInstanceProfileTags", ReadToWrite, ANYTHING;
    IamListInstanceProfiles = "iam:ListInstanceProfiles", ReadToWrite, ANYTHING;
    IamListRolePolicies = "iam:ListRolePolicies", Read, ANYTHING;
    IamListRoles = "iam:ListRoles", Read, ANYTHING;
    IamRemoveRoleFromInstanceProfile = "iam:RemoveRoleFromInstanceProfile", Write, ANYTHING;
    KmsDescribeKey = "kms:DescribeKey", Read, ANYTHING;
    KmsGetKeyPolicy = "kms:GetKeyPolicy", Read, ANYTHING;
    KmsListGrants = "kms:ListGrants", Read, ANYTHING;
    LogsDescribeLogGroups = "logs:DescribeLogGroups", Read, ANYTHING;
    LogsPutRetentionPolicy = "logs:PutRetentionPolicy", Write, ANYTHING;
    S3DeleteObjectVersion = "s3:DeleteObjectVersion", Write, OWN_BUCKETS;
    S3ListBucketVersions = "s3:ListBucketVersions", ReadToWrite, OWN_BUCKETS;
    S3PutObject = "s3:PutObject", Write, OWN_BUCKETS;
    SsmDeleteParameter = "ssm:DeleteParameter", Write, LEASES;
    SsmGetParameter = "ssm:GetParameter", Read, LEASES;
    SsmGetParameters = "ssm:GetParameters", Read, AWS_PARAMETERS;
    SsmPutParameter = "ssm:PutParameter", Write, LEASES;
    StsGetCallerIdentity = "sts:GetCallerIdentity", Read, ANYTHING;
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    #[derive(Clone, Copy, Debug, PartialEq)]
    pub enum Purpose {
        /// It reads, and a command that never writes may need it.
        Read,
        /// It reads, and only carrying out a plan needs it.
        ReadToWrite,
        /// It changes something.
        Write,
    }

    pub const ANYTHING: &str = "*";
    pub const LEASES: &str = "arn:*:ssm:*:*:parameter/eksmith/lease/*";
    /// The public parameters that name the newest images.
    pub const AWS_PARAMETERS: &str = "arn:*:ssm:*::parameter/aws/service/*";
    /// CloudFormation starts a bucket's name with its stack's.
    pub const OWN_BUCKETS: &str = "arn:*:s3:::eksmith-*";

    #[test]
    fn an_action_writes_unless_its_verb_reads() {
        for (name, purpose, _) in super::TABLE {
            let reads = [":Describe", ":Get", ":List"].iter().any(|verb| name.contains(verb));
            assert_eq!(reads, *purpose != Purpose::Write, "{name}");
        }
    }

    #[test]
    fn the_list_of_iam_actions_is_fresh() {
        const REFRESH: &str = "EKSMITH_REFRESH=1 cargo test --workspace --lib iam_actions";
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/iam-actions.txt");
        let mut wanted = format!("# Written from src/aws/actions.rs by `{REFRESH}`.\n");
        for (name, purpose, resource) in super::TABLE {
            wanted += &format!("{name} {purpose:?} {resource}\n");
        }
        if env::var_os("EKSMITH_REFRESH").is_some() {
            fs::write(file, &wanted).unwrap();
        }
        let written = fs::read_to_string(file).unwrap_or_default().replace("\r\n", "\n");
        assert!(written == wanted, "iam-actions.txt is stale. Run: {REFRESH} && cargo xtask generate");
    }
}
