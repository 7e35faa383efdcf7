//! The Pod Identity agent, which serves every association of the cluster, whoever made it.

use crate::cfn::{Kind, Part};
use crate::facts::Facts;
use crate::finding::change::AGENT_STAYS;
use crate::finding::{Finding, KeyPath};
use crate::model::{Addon, Cluster, POD_IDENTITY_AGENT};
use crate::parts::checking::account::{list, mentions};

/// The kinds of part that make associations.
const ASSOCIATING: [Kind; 4] = [Kind::Addon, Kind::Autoscaler, Kind::Drainer, Kind::ServiceAccount];

/// Keeps an agent that the spec no longer needs for as long as an association that is not the spec's does.
pub fn keep_for_others(cluster: &mut Cluster, facts: &Facts) -> Option<Finding> {
    // An attached spec never removes the agent, and a spec that needs it but lacks it has said `false`.
    let is_settled = cluster.target.attach.is_some()
        || cluster.addons.contains_key(POD_IDENTITY_AGENT)
        || cluster.unmanaged_addons.contains(POD_IDENTITY_AGENT)
        || cluster.needed_addons().contains(&POD_IDENTITY_AGENT);
    facts.live.cluster_of(&cluster.target).filter(|_| !is_settled)?;
    facts.live.stack(&Part::new(Kind::Addon, POD_IDENTITY_AGENT)).filter(|stack| stack.was_created())?;

    let stacks = facts.live.stacks.values().filter(|stack| {
        let is_unmanaged =
            stack.part.kind == Kind::Addon && cluster.unmanaged_addons.contains(&stack.part.key);
        ASSOCIATING.contains(&stack.part.kind) && !is_unmanaged
    });
    let ours = Vec::from_iter(stacks.filter_map(|stack| Some((&stack.part, facts.template_of(stack)?))));
    let is_ours = |association: &&String| {
        let (namespace, name) = association.split_once('/').unwrap_or_default();
        ours.iter().any(|(part, template)| match part.kind {
            // An add-on's template does not say which namespace it runs in.
            Kind::Addon => {
                mentions(&template["Resources"]["Addon"]["Properties"]["PodIdentityAssociations"], name)
            }
            _ => [namespace, name].iter().all(|text| mentions(&template["Resources"]["Association"], text)),
        })
    };
    let others = Vec::from_iter(facts.survey.pod_identities.need(())?.iter().filter(|it| !is_ours(it)));
    if others.is_empty() {
        return None;
    }
    cluster.addons.insert(POD_IDENTITY_AGENT.into(), Addon::implied());
    let message = format!("`{POD_IDENTITY_AGENT}` stays, since it gives their roles to {}", list(others));
    Some(Finding::new(AGENT_STAYS, KeyPath::of("addons").name(POD_IDENTITY_AGENT), message))
}
