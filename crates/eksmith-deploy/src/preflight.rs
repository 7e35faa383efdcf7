//! Answers the questions of the read-only checks.

use std::collections::BTreeMap;

use eksmith_core::facts::Facts;
use eksmith_core::finding::Finding;
use eksmith_core::model::{Cluster, Target};
use eksmith_core::plan::Plan;
use eksmith_core::preflight::{Budget, Reach, RunningAutoscaler, Subject, Survey, Table, Unanswered, judge};
use eksmith_kube::{AutoscalerKind, Kube};
use futures::future::{FutureExt, LocalBoxFuture, join_all, try_join_all};

use crate::{Aws, Error, Result, observe};

/// Runs the read-only checks on what `plan` creates or changes, and notes in it the budgets that would block
/// a drain. With `force`, EKS's insights do not stop an upgrade.
pub async fn preflight(
    aws: &Aws,
    cluster: &Cluster,
    facts: &Facts,
    plan: &mut Plan,
    force: bool,
) -> Result<Vec<Finding>> {
    let target = &cluster.target;
    let mut survey = Survey::default();
    let kube = std::cell::LazyCell::new(|| match &facts.live.cluster {
        Some(live) => aws.kube(target, live),
        None => Err(Error::NoKubernetes(format!("cluster {} does not exist", target.name))),
    });
    let mut verdict = loop {
        let verdict = judge(Subject { cluster, facts, plan, force }, &survey);
        let asked = try_join_all(questions(aws, target, &|| (*kube).clone(), &mut survey)).await?;
        if !asked.contains(&true) {
            break verdict;
        }
    };
    for change in &mut plan.changes {
        change.blocking_budgets = verdict.blocking_budgets.remove(&change.part).unwrap_or_default();
    }
    Ok(verdict.findings)
}

/// Answers a table's open questions, and says whether there were any.
type Round<'a> = LocalBoxFuture<'a, Result<bool>>;

fn questions<'a>(
    aws: &'a Aws,
    target: &'a Target,
    kube: &'a dyn Fn() -> Result<Kube>,
    survey: &'a mut Survey,
) -> Vec<Round<'a>> {
    // Without `..`, so that a new question does not compile until it has an answer.
    let Survey {
        subnets,
        vpc_ranges,
        vpc_dns,
        routes,
        endpoints,
        security_groups,
        target_groups,
        offerings,
        images,
        launch_templates,
        key_pairs,
        placement_groups,
        roles,
        role_policies,
        users,
        policies,
        instance_profiles,
        keys,
        key_policies,
        key_grantees,
        default_volume_key,
        volumes_always_encrypted,
        versions,
        addon_configurations,
        addons,
        access_entries,
        access_entry_types,
        pod_identities,
        insights,
        managed_groups,
        group_versions,
        fargate_profiles,
        reach,
        nodes,
        budgets,
        autoscalers,
    } = survey;
    let cluster = &target.name;
    vec![
        batch(subnets, |ids| aws.subnets(ids), |found| found),
        each(vpc_ranges, |vpc| aws.vpc_ranges(vpc)),
        each(vpc_dns, |vpc| aws.vpc_dns(vpc)),
        each(routes, |vpc| aws.routes(vpc)),
        each(endpoints, |vpc| aws.vpc_endpoints(vpc)),
        batch(security_groups, |ids| aws.security_groups(ids), |found| found),
        each(target_groups, |arn| aws.target_group(arn)),
        batch(offerings, |types| aws.offerings(types), Option::unwrap_or_default),
        each(images, |id| aws.image(id)),
        each(launch_templates, |key| aws.launch_template(key)),
        each(key_pairs, |name| aws.has_key_pair(name)),
        each(placement_groups, |name| aws.has_placement_group(name)),
        each(roles, |name| aws.role(name)),
        each(role_policies, |name| aws.role_policies(name)),
        each(users, |name| aws.user_arn(name)),
        each(policies, |arn| aws.has_policy(arn)),
        each(instance_profiles, |name| aws.instance_profile(name)),
        each(keys, |id| aws.key(id)),
        each(key_policies, |arn| aws.key_policy(arn)),
        each(key_grantees, |arn| aws.key_grantees(arn)),
        each(default_volume_key, |()| aws.default_volume_key()),
        each(volumes_always_encrypted, |()| aws.volumes_always_encrypted()),
        each(versions, |()| aws.cluster_versions()),
        each(addon_configurations, |release| aws.addon_configuration(release)),
        each(addons, |()| aws.addon_names(cluster)),
        each(access_entries, |()| aws.access_entries(cluster)),
        each(access_entry_types, |principal| aws.access_entry_type(cluster, principal)),
        each(pod_identities, |()| aws.pod_identities(cluster)),
        each(insights, |()| aws.upgrade_insights(cluster)),
        each(managed_groups, |()| aws.managed_group_names(cluster)),
        each(group_versions, move |name| async move {
            Ok(aws.managed_group(target, &name).await?.and_then(|group| group.version))
        }),
        each(fargate_profiles, |()| aws.fargate_profiles(cluster)),
        each(reach, |()| probe(kube())),
        each(nodes, |()| observe::kubernetes::nodes(kube())),
        each(budgets, |()| list_budgets(kube())),
        each(autoscalers, |()| list_autoscalers(kube())),
    ]
}

/// With a call for each question.
fn each<'a, K: Ord + Clone, V, Call: Future<Output = Result<V>>>(
    table: &'a mut Table<K, V>,
    call: impl Fn(K) -> Call + 'a,
) -> Round<'a> {
    let round = async move {
        let keys = table.take_open();
        let any = !keys.is_empty();
        let answers = join_all(keys.iter().cloned().map(call)).await;
        for (key, answer) in keys.into_iter().zip(answers) {
            table.answer(key, excuse(answer)?);
        }
        Ok(any)
    };
    round.boxed_local()
}

/// With one call for all.
fn batch<'a, Found, V, Call: Future<Output = Result<BTreeMap<String, Found>>>>(
    table: &'a mut Table<String, V>,
    call: impl FnOnce(Vec<String>) -> Call + 'a,
    answer: impl Fn(Option<Found>) -> V + 'a,
) -> Round<'a> {
    let round = async move {
        let keys = table.take_open();
        let any = !keys.is_empty();
        let mut reply = excuse(call(keys.clone()).await)?;
        for key in keys {
            let found = reply.as_mut().map(|found| answer(found.remove(&key))).map_err(|why| why.clone());
            table.answer(key, found);
        }
        Ok(any)
    };
    round.boxed_local()
}

/// A check that cannot be made blocks nothing. Failing credentials or an outage would stop the run anyway.
fn excuse<V>(answer: Result<V>) -> Result<Result<V, Unanswered>> {
    match answer {
        Ok(answer) => Ok(Ok(answer)),
        Err(Error::Denied { action, .. }) => {
            Ok(Err(Unanswered(format!("what needs {action}, which AWS denied"))))
        }
        Err(error @ (Error::Refused { .. } | Error::Unreachable { .. } | Error::NoKubernetes(_))) => {
            Ok(Err(Unanswered(error.summary())))
        }
        Err(error) => Err(error),
    }
}

async fn probe(kube: Result<Kube>) -> Result<Reach> {
    match kube?.probe().await {
        Ok(()) => Ok(Reach::Open),
        Err(error) if error.is_unreachable() => Ok(Reach::Unreachable(error.to_string())),
        Err(error) if error.is_denied() => Ok(Reach::Denied(error.to_string())),
        Err(error) => Err(error.into()),
    }
}

async fn list_budgets(kube: Result<Kube>) -> Result<Vec<Budget>> {
    let budgets = kube?.blocking_budgets().await?.into_iter();
    Ok(budgets
        .map(|it| Budget { name: format!("{}/{}", it.namespace, it.name), instance_ids: it.instance_ids })
        .collect())
}

async fn list_autoscalers(kube: Result<Kube>) -> Result<Vec<RunningAutoscaler>> {
    let autoscalers = kube?.autoscalers().await?.into_iter().map(|it| RunningAutoscaler {
        name: format!("{}/{}", it.namespace, it.name),
        is_karpenter: it.kind == AutoscalerKind::Karpenter,
        labels: it.labels,
    });
    Ok(autoscalers.collect())
}
