//! Access entries of people and pipelines. EKS allows one for each principal, however often it is named. EKS
//! API Reference, "CreateAccessEntry".

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::cfn::{Expr, Input, Kind, Part, Stack, Template, names, properties, unless_empty};
use crate::model::{AccessEntry, Cluster, Creator};

/// Fixed, since an entry that moved to another stack would collide with itself.
const BUCKETS: u8 = 64;

/// All that the spec grants one principal.
#[derive(Default)]
pub struct Grant<'a> {
    pub principal: &'a str,
    /// Namespaces by policy ARN; none means the whole cluster.
    pub policies: BTreeMap<String, BTreeSet<&'a String>>,
    /// The `access.entries` that name it.
    pub entries: Vec<(&'a String, &'a AccessEntry)>,
    creator: bool,
    admin: bool,
}

fn cluster_admin(cluster: &Cluster) -> String {
    let partition = cluster.target.region.partition();
    format!("arn:{partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy")
}

/// By [`names::identity`].
pub fn grants(cluster: &Cluster) -> BTreeMap<String, Grant<'_>> {
    fn grant<'a, 'm>(all: &'m mut BTreeMap<String, Grant<'a>>, principal: &'a str) -> &'m mut Grant<'a> {
        let grant = all.entry(names::identity(principal)).or_default();
        // EKS wants a role with its path. The creator's comes from IAM, and so is beyond doubt.
        if !grant.creator && principal.len() > grant.principal.len() {
            grant.principal = principal;
        }
        grant
    }
    let mut all = BTreeMap::new();
    if let Creator::Known(principal) = &cluster.access.creator {
        grant(&mut all, principal).creator = true;
    }
    for principal in &cluster.access.admins {
        grant(&mut all, principal).admin = true;
    }
    for (name, entry) in &cluster.access.entries {
        let grant = grant(&mut all, &entry.principal);
        grant.entries.push((name, entry));
        for policy in &entry.policies {
            let whole = policy.namespaces.is_empty()
                || grant.policies.get(&policy.arn).is_some_and(BTreeSet::is_empty);
            let namespaces = grant.policies.entry(policy.arn.clone()).or_default();
            if whole { namespaces.clear() } else { namespaces.extend(&policy.namespaces) }
        }
    }
    for grant in all.values_mut().filter(|grant| grant.creator || grant.admin) {
        grant.policies.insert(cluster_admin(cluster), BTreeSet::new());
    }
    all
}

/// The principals that are admins of the whole cluster.
pub fn admins(cluster: &Cluster) -> BTreeSet<String> {
    let policy = cluster_admin(cluster);
    let is_admin = |grant: &Grant| grant.policies.get(&policy).is_some_and(BTreeSet::is_empty);
    grants(cluster).into_values().filter(is_admin).map(|grant| grant.principal.into()).collect()
}

pub fn stacks(cluster: &Cluster, spec: &Value) -> Vec<Stack> {
    if !cluster.access.entries_supported {
        return Vec::new();
    }
    let new = |key: &str| Template::new(cluster, spec, Part::new(Kind::Access, key));
    let mut buckets = BTreeMap::new();
    for (identity, grant) in grants(cluster) {
        let hash = names::digest(identity, 16);
        let bucket = u8::from_str_radix(&hash[..2], 16).expect("a digest is in hex") % BUCKETS;
        let t = buckets.entry(format!("{bucket:02}")).or_insert_with_key(|key| new(key));
        entry(t, format!("Entry{hash}"), grant.principal.into(), &grant);
    }
    if cluster.access.creator == Creator::Unknown {
        let t = buckets.entry("creator".into()).or_insert_with_key(|key| new(key));
        let unknown = Input::Unknown("the ARN of the role or user that creates the cluster");
        let principal = t.parameter("CreatorArn", unknown);
        let policies = BTreeMap::from([(cluster_admin(cluster), BTreeSet::new())]);
        entry(t, "Entry".into(), principal, &Grant { policies, creator: true, ..Grant::default() });
    }
    buckets.into_values().map(Template::finish).collect()
}

fn entry(t: &mut Template, id: String, principal: Expr, grant: &Grant) {
    t.wait_for(Kind::Cluster);
    if grant.creator {
        t.settings.put("access.creator", &json!(true));
    }
    if grant.admin {
        t.settings.put(&format!("access.admins.{}", grant.principal), &json!(true));
    }
    for (name, _) in &grant.entries {
        t.settings.put(&format!("access.entries.{name}"), &t.settings.spec["access"]["entries"][name]);
    }
    let policies = grant.policies.iter().map(|(arn, namespaces)| {
        let scope = match namespaces.is_empty() {
            true => json!({"Type": "cluster"}),
            false => json!({"Type": "namespace", "Namespaces": namespaces}),
        };
        json!({"PolicyArn": arn, "AccessScope": scope})
    });
    let entries = || grant.entries.iter().map(|(_, entry)| entry);
    let groups = BTreeSet::from_iter(entries().flat_map(|entry| entry.groups.clone()));
    let properties = properties! {
        "ClusterName": t.cluster.target.name => Replace,
        "PrincipalArn": principal => ReplaceByName,
        "Type": "STANDARD" => Replace,
        "AccessPolicies": unless_empty(Vec::from_iter(policies)) => InPlace,
        "KubernetesGroups": unless_empty(groups) => InPlace,
        "Username": entries().find_map(|entry| entry.username.as_ref()) => InPlace,
    };
    t.tagged(id, "EKS::AccessEntry", properties);
}
