//! Answers the survey's questions. All that is open at one time is asked at the same time.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use eksmith_core::facts::{Facts, Live, LogGroup, Need, Survey, Table, Unanswered};
use eksmith_core::model::Target;
use eksmith_kube::Kube;
use futures::future::{BoxFuture, FutureExt, join_all, try_join_all};

use super::{kubernetes, package};
use crate::{Aws, Error, Result};

/// Answers questions about one cluster and its account.
pub struct Surveyor<'a> {
    aws: &'a Aws,
    target: &'a Target,
    kube: OnceLock<Result<Kube>>,
}

impl<'a> Surveyor<'a> {
    /// It makes no call until it is asked something.
    pub fn new(aws: &'a Aws, target: &'a Target) -> Self {
        Self { aws, target, kube: OnceLock::new() }
    }

    /// Calls `work` until it leaves no question open, and gives what it came to then. The answers stay in `facts`.
    ///
    /// Fails if an answer that `work` cannot do without is not to be had.
    pub async fn settle<T>(&self, facts: &mut Facts, work: impl Fn(&Facts) -> T) -> Result<T> {
        loop {
            let outcome = work(facts);
            let asked = try_join_all(questions(self, &facts.live, &mut facts.survey)).await?;
            if !asked.contains(&true) {
                return Ok(outcome);
            }
        }
    }

    fn kube(&self, live: &Live) -> Result<Kube> {
        let connect = || match &live.cluster {
            Some(cluster) => self.aws.kube(self.target, cluster),
            None => Err(Error::NoKubernetes(format!("cluster {} does not exist", self.target.name))),
        };
        self.kube.get_or_init(connect).clone()
    }
}

/// Answers a table's open questions, and says whether there were any.
type Round<'a> = BoxFuture<'a, Result<bool>>;

fn questions<'a>(surveyor: &'a Surveyor, live: &'a Live, survey: &'a mut Survey) -> Vec<Round<'a>> {
    // Without `..`, so that a new question does not compile until it has an answer.
    let Survey {
        templates,
        zones,
        hardware,
        image_parameters,
        addon_versions,
        installed_addons,
        oidc_providers,
        log_groups,
        packages,
        kubernetes,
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
        pending_pods,
        budgets,
        autoscalers,
        lifecycle_hooks,
        stack_protection,
        workloads,
    } = survey;
    let Surveyor { aws, target, .. } = *surveyor;
    let (cluster, kube) = (&target.name, move || surveyor.kube(live));
    vec![
        each(templates, move |stack| async move { aws.stored_template(&stack).await }),
        each(zones, |()| aws.zones()),
        batch(hardware, |types| aws.hardware(types), |found| found),
        batch(image_parameters, |names| aws.parameters(names), |found| found),
        each(addon_versions, move |(name, version)| async move { aws.addon_versions(&name, version).await }),
        each(installed_addons, move |name| async move { aws.addon(cluster, &name).await }),
        each(oidc_providers, |arn| aws.has_oidc_provider(arn)),
        each(log_groups, move |name| async move {
            Ok(aws.log_retention(&name).await?.map(|retention_days| LogGroup { retention_days }))
        }),
        each(packages, package::find),
        each(kubernetes, move |()| kubernetes::owned(kube(), target, live.cluster.as_ref())),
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
        each(reach, move |()| kubernetes::probe(kube())),
        each(nodes, move |()| kubernetes::nodes(kube())),
        each(pending_pods, move |namespace| async move { Ok(kube()?.pending_pods(&namespace).await?) }),
        each(budgets, move |()| kubernetes::budgets(kube())),
        each(autoscalers, move |()| kubernetes::autoscalers(kube())),
        each(lifecycle_hooks, |group| aws.lifecycle_hooks(group)),
        each(stack_protection, move |id| async move {
            Ok(aws.view_stack(&id).await?.is_some_and(|stack| stack.protected))
        }),
        each(workloads, move |()| kubernetes::workloads(kube())),
    ]
}

/// With a call for each question.
fn each<'a, K: Ord + Clone + Send + Sync, V: Send, Call: Future<Output = Result<V>> + Send>(
    table: &'a mut Table<K, V>,
    call: impl Fn(K) -> Call + Send + 'a,
) -> Round<'a> {
    let round = async move {
        let open = table.take_open();
        let answers = join_all(Vec::from_iter(open.keys().cloned().map(call))).await;
        let any = !open.is_empty();
        for ((key, need), answer) in open.into_iter().zip(answers) {
            table.answer(key, excuse(answer, need)?);
        }
        Ok(any)
    };
    round.boxed()
}

/// With one call for all.
fn batch<'a, Found: Send, V: Send, Call: Future<Output = Result<BTreeMap<String, Found>>> + Send>(
    table: &'a mut Table<String, V>,
    call: impl FnOnce(Vec<String>) -> Call + Send + 'a,
    answer: impl Fn(Option<Found>) -> V + Send + 'a,
) -> Round<'a> {
    let round = async move {
        let open = table.take_open();
        let Some(need) = open.values().copied().max() else { return Ok(false) };
        let keys = Vec::from_iter(open.into_keys());
        let mut reply = excuse(call(keys.clone()).await, need)?;
        for key in keys {
            let found = reply.as_mut().map(|found| answer(found.remove(&key))).map_err(|why| why.clone());
            table.answer(key, found);
        }
        Ok(true)
    };
    round.boxed()
}

/// A check that cannot be made blocks nothing. Failing credentials or an outage would stop the run anyway.
fn excuse<V>(answer: Result<V>, need: Need) -> Result<Result<V, Unanswered>> {
    let error = match answer {
        Ok(answer) => return Ok(Ok(answer)),
        Err(error) => error,
    };
    let reason = match &error {
        _ if need == Need::Required => return Err(error),
        Error::Denied { action, .. } => format!("what needs {action}, which AWS denied"),
        Error::Refused { .. } | Error::Unreachable { .. } | Error::NoKubernetes(_) | Error::Kubernetes(_) => {
            error.summary()
        }
        _ => return Err(error),
    };
    Ok(Err(Unanswered {
        reason,
        request_id: error.request_id().map(String::from),
        message: error.to_string(),
    }))
}
