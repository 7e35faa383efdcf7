//! Reads what a plan is made from. Nothing here writes, and all that can be asked at the same time is.

mod addons;
pub(crate) mod kubernetes;
mod lookups;
mod machines;
mod reports;

pub use reports::{Guarded, control_plane, outputs, status};

use std::collections::BTreeMap;

use eksmith_core::facts::{Facts, Live, LiveGroup, Lookups};
use eksmith_core::finding::{Finding, KeyPath};
use eksmith_core::model::{Cluster, GroupKind, Target};
use eksmith_core::plan::{self, GroupRef};
use eksmith_core::stack::output;
use eksmith_core::{preflight, synth};
use futures::future::try_join_all;
use futures::{join, try_join};
use serde_json::Value;

use crate::{Aws, Result};

/// What exists of one owner's share of a cluster, and who is asking.
pub async fn live(aws: &Aws, target: &Target) -> Result<Live> {
    let ((caller, _), live) = try_join!(aws.caller(), share(aws, target))?;
    Ok(Live { caller, ..live })
}

/// The spec's `account` guard alone. It makes no call if the spec has none.
pub async fn refuse_account(aws: &Aws, cluster: &Cluster) -> Result<Option<Finding>> {
    match cluster.account {
        Some(_) => Ok(cluster.refuse_account(&aws.caller().await?.0)),
        None => Ok(None),
    }
}

/// Like [`live`], behind the spec's `account` guard, which is the only thing concluded of another account.
pub async fn guarded(aws: &Aws, cluster: &Cluster) -> Result<Guarded<Live>> {
    let (caller, live) = join!(aws.caller(), share(aws, &cluster.target));
    let (caller, _) = caller?;
    Ok(match cluster.refuse_account(&caller) {
        Some(refusal) => Err(refusal),
        None => Ok(Live { caller, ..live? }),
    })
}

/// What a destroy needs: all that the owner has, and of an attached cluster what it has in Kubernetes too.
pub async fn owned(aws: &Aws, cluster: &mut Cluster) -> Result<Guarded<Facts>> {
    let mut facts = match guarded(aws, cluster).await? {
        Ok(live) => Facts { live, lookups: Lookups::default() },
        Err(refusal) => return Ok(Err(refusal)),
    };
    if let (Some(_), Some(live)) = (&cluster.target.attach, &facts.live.cluster) {
        cluster.access.entries_supported = live.access_entries;
        let groups = facts.live.groups.keys().cloned().collect();
        let templates;
        (templates, facts.lookups.kube) = try_join!(
            stored_templates(aws, &facts.live, groups),
            kubernetes::facts(aws, cluster, &facts.live)
        )?;
        keep_templates(&mut facts.live, templates);
    }
    Ok(Ok(facts))
}

async fn stored_templates(aws: &Aws, live: &Live, stacks: Vec<String>) -> Result<Vec<(String, Value)>> {
    let templates =
        try_join_all(stacks.iter().map(|name| aws.stored_template(&live.stacks[name].id))).await?;
    Ok(stacks.into_iter().zip(templates).collect())
}

fn keep_templates(live: &mut Live, templates: Vec<(String, Value)>) {
    for (name, template) in templates {
        live.stacks.entry(name).and_modify(|stack| stack.template = Some(template));
    }
}

/// Reads all that a plan needs, and fills in what `cluster` leaves open until AWS has been asked.
///
/// If any finding is an error, the facts hold no more than the stacks and the control plane.
pub async fn facts(aws: &Aws, cluster: &mut Cluster) -> Result<(Facts, Vec<Finding>)> {
    let (caller, live, machines, subnets) = join!(
        aws.caller(),
        stacks_and_cluster(aws, &cluster.target),
        machines::ask(aws, cluster),
        lookups::named_subnets(aws, cluster),
    );
    let (caller, caller_is_certain) = caller?;
    if let Some(refusal) = cluster.refuse_account(&caller) {
        return Ok((Facts::default(), vec![refusal]));
    }
    let mut facts = Facts { live: Live { caller, ..live? }, lookups: Lookups::default() };
    let mut findings = Vec::from_iter(cluster.learn_creator(&mut facts.live, caller_is_certain));
    findings.extend(machines?.fill_in(aws, cluster, &facts.live).await?);
    facts.lookups.subnets = subnets?;
    let lost = cluster.named_subnets().into_iter().filter(|(_, id)| !facts.lookups.subnets.contains_key(*id));
    findings.extend(lost.map(|(at, id)| not_found(cluster, &facts.live, "subnet", id, at)));
    if cluster.target.attach.is_some() {
        findings.extend(attach(aws, cluster, &mut facts).await?);
    }
    if findings.iter().any(Finding::is_error) {
        return Ok((facts, findings));
    }

    // What EKS says of an add-on changes the model, so only what cannot depend on that runs beside it.
    let (Facts { live, lookups }, before) = (&mut facts, cluster.clone());
    let after_addons = async {
        let known = addons::learn_identities(aws, cluster, live).await?;
        let stacks = synth::stacks(cluster);
        try_join!(
            addons::versions(aws, cluster, live, cluster.addons.keys(), known),
            lookups::shared(aws, &cluster.target, live, &stacks),
            stored_templates(aws, live, plan::templates_needed(&stacks, live)),
        )
    };
    let templates;
    (
        live.groups,
        (lookups.addon_versions, (lookups.existing, lookups.log_retention_days), templates),
        lookups.zones,
        lookups.images,
        lookups.package,
        lookups.kube,
    ) = try_join!(
        groups(aws, &before.target, live),
        after_addons,
        lookups::zones(aws, &before, live),
        lookups::images(aws, &before, live),
        lookups::package(&before),
        kubernetes::facts(aws, &before, live),
    )?;
    keep_templates(live, templates);
    Ok((facts, findings))
}

/// [`Live`] but for the caller.
async fn share(aws: &Aws, target: &Target) -> Result<Live> {
    let live = stacks_and_cluster(aws, target).await?;
    Ok(Live { groups: groups(aws, target, &live).await?, ..live })
}

async fn stacks_and_cluster(aws: &Aws, target: &Target) -> Result<Live> {
    let (live, cluster) = try_join!(aws.owned_stacks(target), aws.describe_cluster(&target.name))?;
    Ok(Live { cluster, ..live })
}

/// The groups that the stacks hold, by stack name.
async fn groups(aws: &Aws, target: &Target, live: &Live) -> Result<BTreeMap<String, LiveGroup>> {
    let held = live.stacks.iter().filter_map(|(stack_name, stack)| {
        let kind: GroupKind = serde_json::from_value(stack.output(output::GROUP_TYPE)?.into()).ok()?;
        let name = stack.output(output::GROUP_NAME)?.to_owned();
        Some((stack_name.clone(), GroupRef { key: stack.part.key.clone(), kind, name }))
    });
    let (stack_names, groups): (Vec<_>, Vec<_>) = held.unzip();
    let groups = stack_names.into_iter().zip(aws.describe_groups(target, &groups).await?);
    Ok(groups.filter_map(|(stack_name, group)| Some((stack_name, group?))).collect())
}

async fn attach(aws: &Aws, cluster: &mut Cluster, facts: &mut Facts) -> Result<Vec<Finding>> {
    let name = &cluster.target.name;
    let Some(live) = &facts.live.cluster else {
        let finding = not_found(cluster, &facts.live, "cluster", name, KeyPath::of("name"));
        return Ok(vec![
            finding.help("Check the name and the region, or remove `attach` to create the cluster."),
        ]);
    };
    let (cni, subnets) = try_join!(aws.addon(name, "vpc-cni"), lookups::attached_subnets(aws, live))?;
    facts.lookups.subnets.extend(subnets);
    Ok(cluster.learn_attached(live, &cni.map(|addon| addon.configuration).unwrap_or_default()))
}

fn not_found(cluster: &Cluster, live: &Live, noun: &str, id: &str, at: KeyPath) -> Finding {
    preflight::not_found(cluster, &live.caller.account, noun, id, at)
}
