use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

/// An IAM role, made here or elsewhere.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// eksmith makes it.
    Defined(RoleDefinition),
    /// It was made elsewhere, and eksmith never changes it.
    Existing {
        /// With the role's path.
        arn: String,
    },
}

/// What the user asks of a role, beyond what its purpose needs anyway.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RoleDefinition {
    /// Absent: derived from the cluster's name and the role's purpose.
    pub name: Option<String>,
    /// Full ARNs.
    pub managed_policies: BTreeSet<String>,
    /// Whole policy documents, by name.
    pub policies: BTreeMap<String, Value>,
    /// Names from [`preset_names`](crate::catalog::preset_names), each of which adds a set of permissions.
    pub presets: BTreeSet<String>,
    /// Full service principals, such as `ssm.amazonaws.com`.
    pub trust: BTreeSet<String>,
    /// The ARN of a policy that caps what the role may do.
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
    /// One that the spec makes. Its definition is in [`Cluster::node_roles`](super::Cluster::node_roles).
    Made(NodeRoleId),
    /// One that was made elsewhere.
    Existing {
        /// With the role's path.
        arn: String,
    },
    /// Whichever role the group's instance profile holds, until AWS has been asked.
    OfInstanceProfile,
}
