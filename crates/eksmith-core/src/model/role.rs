use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// An IAM role, made here or elsewhere.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Defined(RoleDefinition),
    Existing { arn: String },
}

/// What the user asks of a role, beyond what its purpose needs anyway.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RoleDefinition {
    pub name: Option<String>,
    /// Full ARNs.
    pub managed_policies: BTreeSet<String>,
    /// Whole policy documents, by name.
    pub policies: BTreeMap<String, Value>,
    pub presets: BTreeSet<String>,
    /// Full service principals, such as `ssm.amazonaws.com`.
    pub trust: BTreeSet<String>,
    pub permissions_boundary: Option<String>,
    /// Absent: `/`.
    pub path: Option<String>,
}

/// Names a node role that the spec makes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeRoleId {
    /// Shared by the Linux groups that name no role.
    Default,
    /// Shared by the Windows groups that name no role.
    DefaultWindows,
    /// A key of `roles`.
    Shared(String),
    /// Written in the group of this name.
    OfGroup(String),
}

/// The role of a group's nodes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeRole {
    Made(NodeRoleId),
    Existing {
        arn: String,
    },
    /// Whichever role the group's instance profile holds, until AWS has been asked.
    OfInstanceProfile,
}
