//! A CloudFormation stack as synth hands it to the planner.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::{Pairs, Subnets};

/// The version of what stacks store: their names, tags, logical ids, parameters and outputs.
pub const FORMAT: u32 = 1;

/// What a stack is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// The VPC, its subnets and route tables: all that the control plane waits for.
    Network,
    /// NAT gateways and VPC endpoints, which are made while the control plane is.
    Egress,
    Logs,
    /// The control plane, with its role and security groups.
    Cluster,
    Oidc,
    /// One node role, and its instance profile if a self-managed group needs one.
    NodeRole,
    /// The access entry of one node role.
    NodeAccess,
    /// Access entries of people and pipelines, spread by a hash of the principal.
    Access,
    Addon,
    ServiceAccount,
    /// The pod execution role that all Fargate profiles share.
    FargateRole,
    Fargate,
    /// The bucket for the Lambda package.
    Packages,
    /// Keyed `handler` or `lambda`.
    Drainer,
    /// Keyed `clusterAutoscaler` or `karpenter`.
    Autoscaler,
    Group,
}

const KINDS: [(Kind, &str); 16] = [
    (Kind::Network, "network"),
    (Kind::Egress, "egress"),
    (Kind::Logs, "logs"),
    (Kind::Cluster, "cluster"),
    (Kind::Oidc, "oidc"),
    (Kind::NodeRole, "role"),
    (Kind::NodeAccess, "node-access"),
    (Kind::Access, "access"),
    (Kind::Addon, "addon"),
    (Kind::ServiceAccount, "service-account"),
    (Kind::FargateRole, "fargate-role"),
    (Kind::Fargate, "fargate"),
    (Kind::Packages, "packages"),
    (Kind::Drainer, "drainer"),
    (Kind::Autoscaler, "autoscaler"),
    (Kind::Group, "group"),
];

/// One stack's place in a cluster, such as `network` or `group/workers`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Part {
    pub kind: Kind,
    /// Empty for a kind that has one stack. Must be fit for a tag value.
    pub key: String,
}

impl Part {
    pub fn new(kind: Kind, key: impl Into<String>) -> Self {
        Self { kind, key: key.into() }
    }
}

impl From<Kind> for Part {
    fn from(kind: Kind) -> Self {
        Self::new(kind, "")
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = KINDS.iter().find(|(kind, _)| *kind == self.kind).map_or("", |(_, word)| word);
        if self.key.is_empty() { f.write_str(word) } else { write!(f, "{word}/{}", self.key) }
    }
}

impl FromStr for Part {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (word, key) = text.split_once('/').unwrap_or((text, ""));
        let kind = KINDS.iter().find(|(_, known)| *known == word);
        kind.map(|(kind, _)| Self::new(*kind, key)).ok_or_else(|| format!("unknown part `{text}`"))
    }
}

impl From<Part> for String {
    fn from(part: Part) -> Self {
        part.to_string()
    }
}

impl TryFrom<String> for Part {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// A template, and what it takes to deploy it.
#[derive(Clone, Debug, PartialEq)]
pub struct Stack {
    pub part: Part,
    /// Holds the settings that shaped it at [`SETTINGS`], and its own digest as the output [`output::DIGEST`].
    pub template: Value,
    /// Where each parameter's value comes from. One that is not listed keeps its default.
    pub inputs: BTreeMap<String, Input>,
    /// Parts that must be in place first, beyond those that `inputs` name.
    pub after: Vec<Part>,
    pub tags: Pairs,
    /// What it holds, if others may have made that already or may use it too. Such a stack is made only if
    /// the thing is absent.
    pub shared: Option<Shared>,
}

impl Stack {
    /// The parts that it comes after, where the spec has them: an existing network or cluster is no part.
    pub fn needs(&self) -> impl Iterator<Item = Part> {
        let producers = self.inputs.values().filter_map(|input| match input {
            Input::Output { part, .. } => Some(part.clone()),
            Input::Cluster(_) => Some(Kind::Cluster.into()),
            Input::Subnets { .. } => Some(Kind::Network.into()),
            _ => None,
        });
        self.after.iter().cloned().chain(producers)
    }
}

/// A template as it is sent. It is all ASCII, since CloudFormation gives any other character back as `?`.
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

/// The JSON pointer to a template's record of settings: a flat map from spec key to value, as text.
pub const SETTINGS: &str = "/Metadata/eksmith/settings";

/// The JSON pointer to a group template's record of `synth::asg_tags`, by which the planner tells its own
/// tags on an Auto Scaling group from other people's.
pub const ASG_TAGS: &str = "/Metadata/eksmith/asgTags";

/// The JSON pointer to a group template's record of its [`crate::model::Update`], which says how to drain the
/// group once the spec no longer has it.
pub const UPDATE: &str = "/Metadata/eksmith/update";

/// The parameter that takes [`Input::Creating`].
pub const CREATING: &str = "Creating";

/// Something of which a cluster has only one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shared {
    AccessEntry { principal: String },
    OidcProvider,
    Addon { name: String },
    LogGroup,
}

/// The source of a parameter's value.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Output {
        part: Part,
        key: String,
    },
    Cluster(ClusterAttribute),
    /// The Kubernetes version of the control plane or group. The planner steps it through an upgrade.
    Version,
    /// The id of a new network's zone, from 0. Pinned.
    ZoneId(usize),
    /// The name of a new network's zone, from 0.
    ZoneName(usize),
    /// The name of an existing subnet's zone.
    ZoneOfSubnet(String),
    /// Subnet ids joined by commas, narrowed to `zones` if there are any.
    Subnets {
        subnets: Subnets,
        zones: Vec<String>,
    },
    /// The id of the group's EKS image. Pinned.
    ImageId,
    /// The release of the group's EKS image. Pinned.
    ReleaseVersion,
    /// Pinned, unless the spec names one.
    AddonVersion,
    /// What the stack's image or add-on version was chosen for. Every stack with such a pin has this
    /// parameter, with an empty default, and repeats it as an output.
    PinnedFor,
    /// The Lambda package's key in its bucket. Pinned.
    PackageKey,
    /// Counts a group's replacements, from 1.
    Generation,
    /// How many nodes a group starts with; on later updates, how many it has.
    DesiredSize,
    /// `true` while the stack is created, and `false` from then on.
    Creating,
    /// Known only once AWS has been asked, which `plan` does before synth. Says what to pass by hand.
    Unknown(&'static str),
}

/// What only EKS knows of a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ClusterAttribute {
    Endpoint,
    CertificateAuthority,
    ServiceCidr,
    DnsAddress,
    SecurityGroupId,
    VpcId,
    /// Without `https://`.
    OidcIssuer,
}

/// Logical ids that the planner looks into.
pub mod resource {
    pub const CLUSTER: &str = "Cluster";
    /// The EKS node group or the Auto Scaling group.
    pub const GROUP: &str = "Group";
    pub const LAUNCH_TEMPLATE: &str = "LaunchTemplate";
}

/// Output keys that are read outside the templates.
pub mod output {
    /// Every stack: a digest of the rest of its template.
    pub const DIGEST: &str = "EksmithDigest";
    /// Every stack: [`super::FORMAT`].
    pub const FORMAT: &str = "EksmithFormat";
    /// Also the name of the parameter that it repeats. See [`super::Input::PinnedFor`].
    pub const PINNED_FOR: &str = "PinnedFor";
    /// Network.
    pub const VPC_ID: &str = "VpcId";
    /// Network: these three are followed by the zone's number, from 1.
    pub const PRIVATE_SUBNET: &str = "PrivateSubnet";
    pub const PUBLIC_SUBNET: &str = "PublicSubnet";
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
    pub const LAUNCH_TEMPLATE_ID: &str = "LaunchTemplateId";
    /// Group: joined by commas.
    pub const SECURITY_GROUP_IDS: &str = "SecurityGroupIds";
    pub const REMOTE_ACCESS_SECURITY_GROUP_ID: &str = "RemoteAccessSecurityGroupId";
    /// Packages.
    pub const BUCKET: &str = "Bucket";
    /// Karpenter.
    pub const NODE_ROLE_ARN: &str = "NodeRoleArn";
    pub const QUEUE_NAME: &str = "QueueName";
    /// Karpenter: joined by commas. It has [`SECURITY_GROUP_IDS`] and [`INSTANCE_PROFILE`] too.
    pub const SUBNET_IDS: &str = "SubnetIds";
}

/// A Kubernetes object that eksmith keeps in the cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct KubeObject {
    /// The stack that it belongs with, and that must be in place first.
    pub part: Part,
    /// Complete, with the owner label and the digest annotation.
    pub manifest: Value,
}
