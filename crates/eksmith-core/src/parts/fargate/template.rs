//! Fargate profiles, and the role that they share.

use serde_json::{Value, json};

use crate::cfn::{Kind, Part, Stack, Template, names, output, properties, tags, unless_empty};
use crate::model::{Cluster, FargateProfile, Subnets, Vpc};
use crate::parts::roles::iam;
use crate::parts::roles::iam::{RolePurpose, Trust};

pub fn stacks(cluster: &Cluster, spec: &Value) -> Vec<Stack> {
    if cluster.fargate_profiles.is_empty() {
        return Vec::new();
    }
    let mut stacks = vec![role(cluster, spec)];
    let mut previous = None;
    for (key, profile) in &cluster.fargate_profiles {
        let stack = stack(cluster, spec, key, profile, previous);
        previous = Some(stack.part.clone());
        stacks.push(stack);
    }
    stacks
}

/// The pod execution role. EKS User Guide, "Check for a correctly configured existing Pod execution role".
fn role(cluster: &Cluster, spec: &Value) -> Stack {
    let mut t = Template::new(cluster, spec, Kind::FargateRole);
    let profiles = iam::arn(&cluster.target, "eks", &format!("fargateprofile/{}/*", cluster.target.name));
    let mut trust = iam::assume("eks-fargate-pods.amazonaws.com", "sts:AssumeRole");
    trust["Condition"] = json!({"ArnLike": {"aws:SourceArn": profiles}});
    let needs = RolePurpose {
        trust: Trust::Statement(trust),
        managed_policies: vec!["AmazonEKSFargatePodExecutionRolePolicy"],
        ..RolePurpose::default()
    };
    let arn = t.own_role("Role", needs);
    t.output(output::ROLE_ARN, arn);
    t.finish()
}

fn stack(
    cluster: &Cluster,
    spec: &Value,
    key: &str,
    profile: &FargateProfile,
    previous: Option<Part>,
) -> Stack {
    let FargateProfile { selectors, subnets, tags: own_tags } = profile;
    let mut t = Template::new(cluster, spec, Part::named(Kind::Fargate, key));
    t.settings.record_named("fargateProfiles", key);
    t.user_tags.extend(own_tags.clone());
    t.wait_for(Kind::Cluster);
    t.wait_for(Kind::Egress);
    // It is assumed that EKS makes one profile of a cluster at a time, as it deletes them.
    t.after.extend(previous);

    let selectors: Vec<Value> = (selectors.iter())
        .map(|selector| json!({"Namespace": selector.namespace, "Labels": tags::list(&selector.labels)}))
        .collect();
    let subnets = unless_empty(subnets.clone()).map_or(Subnets::Private, Subnets::Ids);
    t.record_subnet_tier(&subnets);
    let placement = match (&subnets, &cluster.network.vpc) {
        (Subnets::Ids(ids), _) => json!(ids),
        (_, Vpc::Existing(vpc)) => json!(vpc.private_subnets),
        (_, Vpc::New(vpc)) => json!(vpc.zones.count()),
        (_, Vpc::Attached) => Value::Null,
    };
    // Every edit replaces the profile (EKS API Reference, "CreateFargateProfile"), and the new one is made
    // while the old one has its name. The prefix keeps clear of `eks-`, which is reserved
    // (pulumi/pulumi-eks#426).
    let identity = json!([names::owner(&cluster.target), key, selectors, placement]).to_string();
    let properties = properties! {
        "ClusterName": cluster.target.name => Replace,
        "FargateProfileName": names::derived(&format!("fp-{key}"), &identity, 63) => Replace,
        "PodExecutionRoleArn": t.output_of(Kind::FargateRole, output::ROLE_ARN) => Replace,
        "Selectors": selectors => Replace,
        "Subnets": t.subnets(&subnets, &[]) => Replace,
    };
    t.tagged("Profile", "EKS::FargateProfile", properties);
    t.finish()
}
