//! The sections about IAM roles and access to the cluster.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::prelude::*;
use crate::catalog;
use crate::model::{Pairs, Tree, Via, Word};

section! {
    /// An IAM role that eksmith makes. It has what its purpose needs anyway.
    RoleDefinition {
        /// The role's name. Default: derived from the cluster's name and the role's purpose.
        "name" name: String,
        /// Policies to attach: ARNs, or the names of AWS's own.
        "managedPolicies" managed_policies: Vec<String>,
        /// Inline policies by name: each a policy document, or just its statements.
        "policies" policies: BTreeMap<String, Policy>,
        /// The permissions that well-known agents and controllers need.
        "presets" presets: Vec<PresetName>,
        /// Further services that may assume the role, such as `ssm`.
        "trust" trust: Vec<String>,
        /// The ARN of a policy that bounds the role's permissions.
        "permissionsBoundary" permissions_boundary: String,
        /// The role's IAM path. Default: `/`.
        "path" path: String,
    }

    /// The role of one Kubernetes service account: a role definition, and how pods get it.
    ServiceAccount {
        /// How pods get the role. Fargate and Windows need `irsa`. Default: `podIdentity`.
        "via" via: Via,
        /// The ARN of an existing role, in place of a definition.
        "role" role: String,
        /// With `irsa`, leaves the Kubernetes object to someone else, such as a Helm chart. Default: `false`.
        "roleOnly" role_only: bool,
        /// With `irsa`, labels on the Kubernetes object.
        "labels" labels: Pairs,
        /// With `irsa`, annotations on the Kubernetes object.
        "annotations" annotations: Pairs,
        /// Tags on the role and the Pod Identity association, over the top-level ones.
        "tags" tags: Pairs,
        ..definition: RoleDefinition,
    }

    /// Who may use the Kubernetes API.
    Access {
        /// Whoever creates the cluster is one of its admins. Default: `true`.
        "creator" creator: bool,
        /// The ARNs of roles and users that administer the whole cluster.
        "admins" admins: Vec<String>,
        /// Narrower access, under names of your choice.
        "entries" entries: Named<AccessEntry>,
    }

    /// What one IAM principal may do in the cluster.
    AccessEntry {
        /// The ARN of a role or user. Required.
        "principal" principal: String,
        /// `view`, `edit`, `admin`, `adminView`, `clusterAdmin` or an access policy's ARN, for the whole
        /// cluster; or a map that limits one to namespaces.
        "policies" policies: Vec<Either<String, AccessPolicy>>,
        /// Kubernetes groups, for your own role bindings.
        "groups" groups: Vec<String>,
        /// The name that Kubernetes sees. Default: EKS derives it from the ARN.
        "username" username: String,
    }

    /// An access policy within namespaces.
    AccessPolicy {
        /// The policy's short name or ARN. Required.
        "policy" policy: String,
        /// Where it applies. A name may end in `*`. Default: the whole cluster.
        "namespaces" namespaces: Vec<String>,
    }
}

/// The name of a set of permissions in the catalog.
#[derive(Clone, Copy, PartialEq)]
pub struct PresetName(&'static str);

impl Word for PresetName {
    fn words() -> Vec<(&'static str, Self)> {
        catalog::preset_names().map(|name| (name, Self(name))).collect()
    }
}

/// A whole policy document, however little of one was written.
#[derive(Clone)]
pub struct Policy(pub Value);

impl Read for Policy {
    fn read(node: &Node, reader: &mut Reader) -> Option<Self> {
        let mut maps = Vec::<Tree>::read(node, reader)?;
        let is_document = node.entries().is_some() && maps[0].contains_key("Statement");
        let mut document =
            if is_document { maps.remove(0) } else { Tree::from_iter([("Statement".into(), json!(maps))]) };
        document.entry("Version").or_insert(json!("2012-10-17"));
        Some(Self(document.into()))
    }

    fn shape() -> Shape {
        Vec::<Tree>::shape()
    }
}
