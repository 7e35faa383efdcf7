//! Ids and ARNs, keyed by the names in the spec.

use serde_json::{Map, Value, json};

use crate::cfn::{Kind, Part, names, output};
use crate::facts::{Facts, Live, LiveCluster, LiveGroup, LiveStack};
use crate::model::{Cluster, Drainer, GroupKind, NodeRoleId, Subnets, Vpc};
use crate::parts::Situation;
use crate::parts::autoscaler::karpenter::karpenter_helm_values;
use crate::parts::network::subnets;
use crate::parts::roles::node_role::node_role_part;

/// The outputs of what exists. Every key is there, with `null` where it does not apply.
///
/// Of the survey, it asks only about the subnets of an attached cluster.
pub fn outputs(cluster: &Cluster, live_cluster: &LiveCluster, facts: &Facts) -> Value {
    let live = &facts.live;
    let of = |part: Part, key| live.stack(&part).and_then(|stack| stack.output(key));
    let drainer =
        if matches!(cluster.drainer, Drainer::Lambda { .. }) { Part::lambda() } else { Part::handler() };
    // An attached cluster's provider may have been there before, and then no stack holds it.
    let shared_provider =
        live_cluster.oidc_provider_arn().filter(|_| cluster.oidc && cluster.target.attach.is_some());
    let provider = of(Kind::Oidc.into(), output::PROVIDER_ARN).map(str::to_owned).or(shared_provider);

    let groups = cluster.node_groups.keys().filter_map(|key| {
        let mut generations = super::generations(live, &Part::named(Kind::Group, key));
        let serving = generations.iter().rposition(|(_, group)| group.status != "DELETING");
        let (stack, group) = serving.map(|at| generations[at]).or(generations.pop())?;
        Some((key.clone(), node_group(cluster, stack, group)))
    });
    let roles = cluster.node_roles.keys().filter_map(|id| {
        let NodeRoleId::Shared(name) = id else { return None };
        Some((name.clone(), role(of(node_role_part(cluster, id), output::ROLE_ARN)?)))
    });
    let accounts = cluster.service_accounts.keys().filter_map(|key| {
        Some((key.clone(), role(of(Part::named(Kind::ServiceAccount, key), output::ROLE_ARN)?)))
    });
    let known = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    json!({
        "cluster": {
            "name": cluster.target.name,
            "arn": live_cluster.arn,
            "version": live_cluster.version,
            "endpoint": known(&live_cluster.endpoint),
            "certificateAuthority": known(&live_cluster.certificate_authority),
            "securityGroupId": known(&live_cluster.security_group_id),
            "nodeSecurityGroupId":
                known(of(Kind::Cluster.into(), output::NODE_SECURITY_GROUP_ID).unwrap_or(&live_cluster.security_group_id)),
            "oidcIssuer": known(&live_cluster.oidc_issuer),
            "oidcProviderArn": provider,
            "drainerRoleArn": of(drainer, output::ROLE_ARN),
        },
        "network": {
            "vpcId": live_cluster.vpc_id,
            "privateSubnetIds": subnet_ids(cluster, facts, false),
            "publicSubnetIds": subnet_ids(cluster, facts, true),
        },
        "nodeGroups": Map::from_iter(groups),
        "roles": Map::from_iter(roles),
        "serviceAccounts": Map::from_iter(accounts),
        "karpenter": karpenter(cluster, live),
        "autoMode": of(Kind::Cluster.into(), output::NODE_ROLE_ARN).map(|arn| json!({"nodeRoleName": names::last_in(arn)})),
    })
}

fn subnet_ids<'a>(cluster: &'a Cluster, facts: &'a Facts, public: bool) -> Vec<&'a str> {
    match &cluster.network.vpc {
        Vpc::New(_) => {
            let key = if public { output::PUBLIC_SUBNET } else { output::PRIVATE_SUBNET };
            let stack = facts.live.stack(&Kind::Network.into());
            (1..)
                .map_while(|number| stack?.outputs.get(&format!("{key}{number}")))
                .map(String::as_str)
                .collect()
        }
        Vpc::Existing(vpc) => if public { &vpc.public_subnets } else { &vpc.private_subnets }
            .iter()
            .map(String::as_str)
            .collect(),
        Vpc::Attached => subnets::existing(
            Situation::new(cluster, facts),
            if public { &Subnets::Public } else { &Subnets::Private },
        ),
    }
}

fn node_group(cluster: &Cluster, stack: &LiveStack, group: &LiveGroup) -> Value {
    let role_arn = stack.output(output::ROLE_ARN);
    json!({
        "type": group.kind,
        "name": group.name,
        "id": match group.kind {
            GroupKind::Managed => format!("{}:{}", cluster.target.name, group.name),
            GroupKind::SelfManaged => group.name.clone(),
        },
        "arn": group.arn,
        "status": group.status,
        "roleName": role_arn.map(names::last_in),
        "roleArn": role_arn,
        "instanceProfile": stack.output(output::INSTANCE_PROFILE),
        "autoScalingGroups": group.asg_name.as_slice(),
        "launchTemplateId": stack.output(output::LAUNCH_TEMPLATE_ID),
        "securityGroupIds": listed(stack, output::SECURITY_GROUP_IDS),
        "remoteAccessSecurityGroupId": stack.output(output::REMOTE_ACCESS_SECURITY_GROUP_ID),
    })
}

fn karpenter(cluster: &Cluster, live: &Live) -> Option<Value> {
    let stack = live.stack(&Part::karpenter())?;
    Some(json!({
        "nodeRoleName": names::last_in(stack.output(output::NODE_ROLE_ARN)?),
        "helmValues": karpenter_helm_values(cluster, stack.output(output::QUEUE_NAME)?),
        "instanceProfile": stack.output(output::INSTANCE_PROFILE),
        "subnetIds": listed(stack, output::SUBNET_IDS),
        "securityGroupIds": listed(stack, output::SECURITY_GROUP_IDS),
    }))
}

fn role(arn: &str) -> Value {
    json!({"roleName": names::last_in(arn), "roleArn": arn})
}

fn listed<'a>(stack: &'a LiveStack, key: &str) -> Vec<&'a str> {
    stack.output(key).unwrap_or_default().split(',').filter(|item| !item.is_empty()).collect()
}
