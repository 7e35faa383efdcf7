//! What every stack stores beside its resources: records, outputs and a digest.

use serde_json::{Value, json};

use super::hash::digest;

/// The version of what stacks store: their names, tags, logical ids, parameters and outputs.
pub const FORMAT: u32 = 1;

/// The JSON pointer to a template's record of settings: a flat map from spec key to value, as text.
pub const SETTINGS: &str = "/Metadata/eksmith/settings";

/// The JSON pointer to a group template's record of the tags that it gives its Auto Scaling group. By it the
/// planner tells eksmith's tags there from other people's.
pub const ASG_TAGS: &str = "/Metadata/eksmith/asgTags";

/// The JSON pointer to a group template's record of its [`crate::model::Update`], which says how to drain the
/// group once the spec no longer has it.
pub const UPDATE: &str = "/Metadata/eksmith/update";

/// The parameter that takes [`crate::cfn::Input::Creating`].
pub const CREATING: &str = "Creating";

/// A template as it is sent. It is all ASCII, since CloudFormation gives any other character back as `?`
/// (aws-cloudformation/cloudformation-coverage-roadmap#814).
pub fn body(template: &Value) -> String {
    // Several times faster than `Display`.
    let text = serde_json::to_string(template).expect("a JSON value has only text keys");
    if text.is_ascii() {
        return text;
    }
    let escaped = text.encode_utf16().map(|unit| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    });
    escaped.collect()
}

/// Logical ids that are named outside the template that has them.
pub mod resource {
    /// The `AWS::EKS::Cluster` in the control plane's stack.
    pub const CLUSTER: &str = "Cluster";
    /// The EKS node group or the Auto Scaling group.
    pub const GROUP: &str = "Group";
    /// The launch template in a group's stack, unless the group brings its own.
    pub const LAUNCH_TEMPLATE: &str = "LaunchTemplate";
}

/// Output keys that are read outside the templates.
pub mod output {
    /// Every stack: a digest of the rest of its template.
    pub const DIGEST: &str = "EksmithDigest";
    /// Every stack: [`super::FORMAT`].
    pub const FORMAT: &str = "EksmithFormat";
    /// Also the name of the parameter that it repeats. See [`crate::cfn::Input::PinnedFor`].
    pub const PINNED_FOR: &str = "PinnedFor";
    /// Network.
    pub const VPC_ID: &str = "VpcId";
    /// Network: a private subnet's id. The zone's number follows, from 1.
    pub const PRIVATE_SUBNET: &str = "PrivateSubnet";
    /// Network: a public subnet's id. The zone's number follows, from 1.
    pub const PUBLIC_SUBNET: &str = "PublicSubnet";
    /// Network: the id of a subnet for pods, with custom networking. The zone's number follows, from 1.
    pub const POD_SUBNET: &str = "PodSubnet";
    /// Cluster: the principal that created it, if it is to be an admin.
    pub const CREATOR: &str = "Creator";
    /// Cluster: only with separate security groups.
    pub const NODE_SECURITY_GROUP_ID: &str = "NodeSecurityGroupId";
    /// OIDC provider.
    pub const PROVIDER_ARN: &str = "ProviderArn";
    /// Any stack with one role of note, and every group. Of Karpenter, the controller's.
    pub const ROLE_ARN: &str = "RoleArn";
    /// Node role and self-managed group.
    pub const INSTANCE_PROFILE: &str = "InstanceProfile";
    /// Group: the name of the EKS node group or the Auto Scaling group.
    pub const GROUP_NAME: &str = "GroupName";
    /// Group: `managed` or `selfManaged`.
    pub const GROUP_TYPE: &str = "GroupType";
    /// Group: the id of the launch template that its nodes start from.
    pub const LAUNCH_TEMPLATE_ID: &str = "LaunchTemplateId";
    /// Group: joined by commas.
    pub const SECURITY_GROUP_IDS: &str = "SecurityGroupIds";
    /// Group: the security group that opens SSH or Remote Desktop, if `ssh` names a source.
    pub const REMOTE_ACCESS_SECURITY_GROUP_ID: &str = "RemoteAccessSecurityGroupId";
    /// Packages.
    pub const BUCKET: &str = "Bucket";
    /// Karpenter.
    pub const NODE_ROLE_ARN: &str = "NodeRoleArn";
    /// Karpenter: the SQS queue that takes interruption notices.
    pub const QUEUE_NAME: &str = "QueueName";
    /// Karpenter: joined by commas. It has [`SECURITY_GROUP_IDS`] and [`INSTANCE_PROFILE`] too.
    pub const SUBNET_IDS: &str = "SubnetIds";
}

/// Sets a template's digest output from the rest of it.
pub fn seal(template: &mut Value) {
    if let Some(outputs) = template["Outputs"].as_object_mut() {
        outputs.remove(output::DIGEST);
    }
    let digest = digest(body(template), 32);
    template["Outputs"][output::DIGEST] = json!({"Value": digest});
}

/// The digest that [`seal`] gave a template.
pub fn digest_of(template: &Value) -> Option<&str> {
    template["Outputs"][output::DIGEST]["Value"].as_str()
}
