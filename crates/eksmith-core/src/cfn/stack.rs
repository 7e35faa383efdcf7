//! A CloudFormation stack as a part hands it to the planner.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Kind, Part, Rules};
use crate::model::{Pairs, Subnets};

/// A template, and what it takes to deploy it.
#[derive(Clone, Debug, PartialEq)]
pub struct Stack {
    /// The part that it holds.
    pub part: Part,
    /// Holds the settings that shaped it at [`SETTINGS`](super::SETTINGS), and its own digest as an output.
    pub template: Arc<Value>,
    /// What changing each of the template's properties does.
    pub rules: Rules,
    /// Where each parameter's value comes from. One that is not listed keeps its default.
    pub inputs: BTreeMap<String, Input>,
    /// Parts that must be in place first, beyond those that `inputs` name.
    pub after: Vec<Part>,
    /// The stack's own tags, which CloudFormation hands on to its resources.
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

    /// The name of the parameter that takes this input.
    pub(crate) fn parameter_for(&self, input: &Input) -> Option<&str> {
        self.inputs.iter().find(|(_, each)| *each == input).map(|(name, _)| name.as_str())
    }
}

/// Something of which a cluster has only one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shared {
    /// An access entry. EKS allows one for each principal.
    AccessEntry {
        /// The ARN of the role or user.
        principal: String,
    },
    /// The IAM OIDC provider for the cluster's issuer.
    OidcProvider,
    /// An EKS add-on.
    Addon {
        /// As EKS calls it, such as `vpc-cni`.
        name: String,
    },
    /// The control plane's log group, whose name EKS fixes.
    LogGroup,
}

/// The source of a parameter's value.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// An output of another part's stack, which must therefore be in place first.
    Output {
        /// The part whose stack has the output.
        part: Part,
        /// The output's key, one of [`output`](super::output).
        key: String,
    },
    /// A value of the live cluster, which must therefore exist first.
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
        /// The network's private or public subnets, or a list of ids.
        subnets: Subnets,
        /// Zone names. Empty: every zone.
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
    /// The Kubernetes API's URL, with `https://`.
    Endpoint,
    /// The certificates that the API server's own is checked against, in base64.
    CertificateAuthority,
    /// The address range of Kubernetes services, IPv4 or IPv6.
    ServiceCidr,
    /// The address of the cluster's DNS service. See [`dns_address`](crate::facts::dns_address).
    DnsAddress,
    /// The id of the security group that EKS makes for the cluster.
    SecurityGroupId,
    /// The id of the VPC that holds the control plane's network interfaces.
    VpcId,
    /// Without `https://`.
    OidcIssuer,
}
