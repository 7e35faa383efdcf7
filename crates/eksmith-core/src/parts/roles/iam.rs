//! IAM roles: what a purpose needs, joined with what the user asks for.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use crate::catalog;
use crate::cfn::{Expr, Kind, OnChange, Part, Template, properties, unless_empty};
use crate::model::{Cluster, IpFamily, POD_IDENTITY_AGENT, Role, RoleDefinition, Target};

/// What a role's purpose needs, whatever the user adds.
pub struct RolePurpose {
    pub trust: Trust,
    /// Names of AWS's managed policies.
    pub managed_policies: Vec<&'static str>,
    pub statements: Vec<Value>,
    /// What changing who may assume the role, or its managed policies, does.
    pub on_change: OnChange,
}

/// A role for EKS Pod Identity, with no rights yet. EKS User Guide, "Create a Pod Identity association".
impl Default for RolePurpose {
    fn default() -> Self {
        let trust = Trust::tagging_sessions("pods.eks.amazonaws.com");
        Self { trust, managed_policies: Vec::new(), statements: Vec::new(), on_change: OnChange::InPlace }
    }
}

impl RolePurpose {
    /// What the VPC CNI needs, of the node's role or of its own.
    pub fn add_cni(&mut self, cluster: &Cluster) {
        match cluster.network.ip_family {
            IpFamily::Ipv4 => self.managed_policies.push("AmazonEKS_CNI_Policy"),
            IpFamily::Ipv6 => self.statements.extend(ipv6_cni(&cluster.target)),
        }
    }
}

/// Who assumes a role for its purpose.
pub enum Trust {
    Statement(Value),
    /// A statement as pieces of JSON text, since a reference cannot stand in a map's key.
    Text(Vec<Expr>),
}

impl Trust {
    /// A service by its short name, such as `ec2`.
    pub fn service(service: &str, target: &Target) -> Self {
        Self::Statement(assume(
            catalog::service_principal(service, target.region.partition()),
            "sts:AssumeRole",
        ))
    }

    pub fn tagging_sessions(principal: &str) -> Self {
        Self::Statement(assume(principal, ["sts:AssumeRole", "sts:TagSession"]))
    }

    fn document(self, further: &BTreeSet<String>) -> Value {
        let further =
            unless_empty(Vec::from_iter(further)).map(|services| assume(services, "sts:AssumeRole"));
        match self {
            Self::Statement(statement) => document([statement].into_iter().chain(further).collect()),
            Self::Text(pieces) => {
                let start = Expr::from(r#"{"Version":"2012-10-17","Statement":["#);
                let further = further.map(|statement| format!(",{statement}").into());
                json!(Expr::concat([start].into_iter().chain(pieces).chain(further).chain(["]}".into()])))
            }
        }
    }
}

pub fn assume(services: impl Serialize, actions: impl Serialize) -> Value {
    json!({"Effect": "Allow", "Principal": {"Service": services}, "Action": actions})
}

pub fn allow(actions: &[&str], resource: impl Serialize) -> Value {
    json!({"Effect": "Allow", "Action": actions, "Resource": resource})
}

pub fn allow_if(actions: &[&str], resource: impl Serialize, condition: Value) -> Value {
    let mut statement = allow(actions, resource);
    statement["Condition"] = condition;
    statement
}

pub fn document(statements: Vec<Value>) -> Value {
    let mut document = json!({"Version": "2012-10-17"});
    document["Statement"] = Value::Array(statements);
    document
}

/// The ARN of something in the cluster's account and region. IAM's own have no region.
pub fn arn(target: &Target, service: &str, resource: &str) -> Expr {
    let region = if service == "iam" { "" } else { &target.region.0 };
    let start = format!("arn:{}:{service}:{region}:", target.region.partition());
    Expr::concat([start.into(), Expr::account(), format!(":{resource}").into()])
}

pub fn describe_cluster(target: &Target) -> Value {
    allow(&["eks:DescribeCluster"], arn(target, "eks", &format!("cluster/{}", target.name)))
}

/// What the VPC CNI needs for IPv6, for which AWS has no managed policy. EKS User Guide, "Create IAM policy
/// for clusters that use the IPv6 family".
pub fn ipv6_cni(target: &Target) -> Vec<Value> {
    let interfaces = format!("arn:{}:ec2:*:*:network-interface/*", target.region.partition());
    let actions = [
        "ec2:AssignIpv6Addresses",
        "ec2:DescribeInstanceTypes",
        "ec2:DescribeInstances",
        "ec2:DescribeNetworkInterfaces",
        "ec2:DescribeSubnets",
        "ec2:DescribeTags",
    ];
    vec![allow(&actions, "*"), allow(&["ec2:CreateTags"], interfaces)]
}

impl Template<'_> {
    /// The ARN of a role, which is made here unless it exists.
    pub fn role_or_given(&mut self, id: &str, role: &Role, needs: RolePurpose) -> Expr {
        match role {
            Role::Defined(definition) => self.role(id, definition, needs),
            Role::Existing { arn } => arn.into(),
        }
    }

    /// Adds a role that the spec has no words for, and gives its ARN.
    pub fn own_role(&mut self, id: &str, needs: RolePurpose) -> Expr {
        self.role(id, &RoleDefinition::default(), needs)
    }

    /// Adds a role, and gives its ARN.
    pub fn role(&mut self, id: &str, definition: &RoleDefinition, needs: RolePurpose) -> Expr {
        let RoleDefinition { name, managed_policies, policies, presets, trust, permissions_boundary, path } =
            definition;
        let target = &self.cluster.target;
        let needed = needs.managed_policies.iter();
        let mut managed = managed_policies.clone();
        managed.extend(needed.map(|name| catalog::managed_policy_arn(name, target.region.partition())));

        let mut inline: BTreeMap<String, Value> = policies.clone();
        let mut add = |mut name: String, statements: Vec<Value>| {
            if !statements.is_empty() {
                // The user's policy of the same name must not be lost.
                while inline.keys().any(|taken| taken.eq_ignore_ascii_case(&name)) {
                    name.push('_');
                }
                inline.insert(name, document(statements));
            }
        };
        add("eksmith".into(), needs.statements);
        for name in presets {
            let preset = catalog::preset(name, target).expect("the spec's checks know every preset");
            managed.extend(preset.managed_policies);
            add(format!("eksmith-{name}"), preset.statements);
        }
        let inline: Vec<Value> = inline
            .iter()
            .map(|(name, policy)| json!({"PolicyName": name, "PolicyDocument": policy}))
            .collect();

        let properties = properties! {
            "RoleName": name => ReplaceByName,
            "Path": path => Replace,
            "AssumeRolePolicyDocument": needs.trust.document(trust) => needs.on_change,
            "ManagedPolicyArns": unless_empty(managed) => needs.on_change,
            "Policies": unless_empty(inline) => InPlace,
            "PermissionsBoundary": permissions_boundary => InPlace,
        };
        self.tagged(id, "IAM::Role", properties);
        Expr::arn_of(id)
    }

    /// Hands a role to the pods of a service account, by Pod Identity.
    pub fn associate(&mut self, role: &Expr, namespace: &str, service_account: &str) {
        self.wait_for(Kind::Cluster);
        self.wait_for(Part::new(Kind::Addon, POD_IDENTITY_AGENT));
        let properties = properties! {
            "ClusterName": self.cluster.target.name => Replace,
            "Namespace": namespace => Replace,
            "ServiceAccount": service_account => Replace,
            "RoleArn": role => InPlace,
        };
        self.tagged("Association", "EKS::PodIdentityAssociation", properties);
    }
}
