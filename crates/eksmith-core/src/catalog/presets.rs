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
enum Source {
    Managed(&'static str),
    Inline(fn(&Target) -> Vec<Value>),
}

const PRESETS: &[(&str, Source)] = &[
    ("certManager", Source::Inline(cert_manager)),
    ("cloudWatch", Source::Managed("CloudWatchAgentServerPolicy")),
    ("ebs", Source::Managed("AmazonEBSCSIDriverPolicy")),
    ("efs", Source::Managed("AmazonEFSCSIDriverPolicy")),
    ("ssm", Source::Managed("AmazonSSMManagedInstanceCore")),
];

/// Every preset's name, sorted.
pub fn preset_names() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().map(|(name, _)| *name)
}

/// The preset called `name`, for one cluster.
pub fn preset(name: &str, target: &Target) -> Option<Preset> {
    let (managed_policies, statements) = match PRESETS.iter().find(|(known, _)| *known == name)?.1 {
        Source::Managed(policy) => (vec![managed_policy_arn(policy, target.region.partition())], vec![]),
        Source::Inline(statements) => (vec![], statements(target)),
    };
    Some(Preset { managed_policies, statements })
}

fn cert_manager(_: &Target) -> Vec<Value> {
    vec![json!({"Effect": "Allow", "Action": ["route53:ListHostedZonesByName"], "Resource": "*"})]
}
