//! The one list of all checks, by when they can be made.

use super::checking::account::{AccountChecks, Checked};
use super::checking::literal::literal_text;
use super::checking::spec::SpecChecks;
use super::checking::tag_rules;
use super::checking::tag_rules::Tagged;
use super::control_plane::check_state;
use super::group::check_limits;
use super::network::check_edit;
use super::network::check_layout::address_ranges;
use super::registry::each_stack;
use super::{Situation, access, addon, drainer, fargate, registry};
use crate::bootstrap;
use crate::cfn::{Stack, body};
use crate::facts::Facts;
use crate::finding::synth::TEMPLATE_TOO_LARGE;
use crate::finding::{Finding, KeyPath};
use crate::model::Cluster;
use crate::steps::Plan;

/// In bytes. CloudFormation takes no larger template without a bucket. CloudFormation API Reference,
/// "CreateStack".
const LARGEST_TEMPLATE: usize = 51_200;

/// Every fault that the model shows. Those that depend on what only AWS knows appear once it is filled in.
pub fn offline(cluster: &Cluster) -> Vec<Finding> {
    let mut checks = SpecChecks::new(cluster);
    checks.target();
    checks.control_plane();
    checks.tags(&cluster.tags, &KeyPath::of("tags"), Tagged::Everything);
    for (path, tags) in cluster.own_tags() {
        checks.tags(tags, &path, Tagged::Everything);
    }
    checks.network();
    checks.reach();
    checks.access();
    checks.roles();
    checks.addons();
    checks.service_accounts();
    checks.fargate();
    checks.drainer();
    checks.autoscaler();
    checks.group_count();
    for (key, group) in &cluster.node_groups {
        let path = KeyPath::group(key);
        checks.group(key, group, &path);
        checks.hardware(group, &path);
        checks.volumes(group, &path);
        checks.labels_and_taints(group, &path);
        checks.findings.extend(bootstrap::check(cluster, key, group));
    }
    checks.findings
}

/// What keeps a spec from becoming templates that CloudFormation takes, and takes as they were meant. Hands on the
/// stacks that it had to make. The spec must have passed [`offline`].
pub fn templates(cluster: &Cluster, on_stack: &mut dyn FnMut(Stack)) -> Vec<Finding> {
    let spec = cluster.to_spec();
    let mut found = Vec::new();
    address_ranges(cluster, &mut found);
    if !found.is_empty() {
        // A network that cannot be laid out has no template to measure.
        return found;
    }
    addon::check_spec::cni_conflicts(cluster, &mut found);
    access::check_spec::entries_merge(cluster, &mut found);
    drainer::check_spec::drainer_subnets(cluster, &mut found);
    fargate::check_spec::in_partition(cluster, &mut found);
    literal_text(&spec, &mut Vec::new(), &mut found);
    let cluster_tags_fit = tag_rules::cluster_tags(cluster, &mut found);
    for (key, group) in &cluster.node_groups {
        if cluster_tags_fit {
            check_limits::group_tags(cluster, key, group, &mut found);
        }
        check_limits::update_policy(key, group, &mut found);
    }
    if cluster_tags_fit {
        tag_rules::own_tags(cluster, &mut found);
    }
    each_stack(cluster, &spec, &mut |stack| {
        let size = body(&stack.template).len();
        if size > LARGEST_TEMPLATE {
            let message = format!("the template of {} is {size} bytes; the limit is 51,200", stack.part);
            found.push(Finding::new(TEMPLATE_TOO_LARGE, registry::source(&stack.part), message));
        }
        on_stack(stack);
    });
    found
}

/// The states of a live cluster in which no apply is planned.
pub(crate) fn before_apply(situation: Situation) -> Vec<Finding> {
    [check_state::is_whole(situation), check_edit::same_vpc(situation)].into_iter().flatten().collect()
}

pub(crate) use super::access::check_admins::keeps_admins;
pub(crate) use super::control_plane::check_state::may_be_destroyed;
pub(crate) use super::kubernetes_reach::new_cluster_is_reached;

/// Holds what a plan creates or changes against the account, and nothing else, so that an old fault blocks no
/// other edit. With `force`, EKS's insights do not stop an upgrade.
///
/// What the survey lacks is noted there as an open question. Answer those and call again, until none is left.
pub fn account(cluster: &Cluster, facts: &Facts, plan: &Plan, force: bool) -> Checked {
    let mut checks = AccountChecks::new(cluster, facts, plan, force);
    if checks.deletes_cluster() {
        checks.deletion();
    } else {
        checks.cluster_name();
        checks.version();
        checks.control_plane_network();
        checks.secrets_key();
        checks.groups();
        checks.fargate_subnets();
        checks.roles();
        checks.access_entries();
        checks.pod_identities();
        checks.addons();
        checks.function();
        checks.upgrade();
        checks.addons_in_use();
    }
    if checks.kubernetes_is_open() {
        checks.budgets();
        checks.placement();
        checks.other_autoscalers();
        checks.karpenter_in_use();
    }
    checks.outcome
}
