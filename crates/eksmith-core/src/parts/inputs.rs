//! The parameters that only a part can give a value: zones, subnets, and what is pinned.

use super::addon::release;
use super::drainer::package;
use super::group::image;
use super::network::{subnets, zones};
use super::{Choice, Request, Situation};
use crate::cfn::{Input, Kind, Shared, names};
use crate::finding::Finding;

/// The value for an input, or nothing if the parameter is to keep its default. Why is added to `findings`.
pub fn choose(
    situation: Situation,
    request: &Request,
    input: &Input,
    findings: &mut Vec<Finding>,
) -> Option<Choice> {
    let Request { part, version, previous, pinned_for, refresh } = *request;
    let purpose = || {
        let chosen = match part.kind {
            Kind::Group => image::pinned_for(situation.cluster, &part.key, version),
            _ => release::pinned_for(situation.cluster, &part.key),
        };
        Some(format!("{version} {}", chosen?))
    };
    // An image or add-on version is chosen once, and again only when what it was chosen for has changed.
    let pinned = || previous.filter(|_| !refresh && pinned_for == purpose().as_deref()).map(String::from);
    let text = match input {
        Input::Subnets { subnets, zones } => {
            return Some(subnets::choose(situation, request, subnets, zones, findings));
        }
        Input::ZoneId(index) => zones::choose(situation, findings).get(*index)?.id.clone(),
        Input::ZoneName(index) => zones::choose(situation, findings).get(*index)?.name.clone(),
        // A subnet that is gone must not change the stack that names it.
        Input::ZoneOfSubnet(id) => situation.facts.subnet(id).map(|it| it.zone.as_str()).or(previous)?.into(),
        Input::PinnedFor => purpose()?,
        Input::ImageId => pinned().or_else(|| Some(image::newest(situation, request, findings)?.id))?,
        Input::ReleaseVersion => pinned().or_else(|| image::newest(situation, request, findings)?.release)?,
        Input::AddonVersion => pinned().or_else(|| release::choose(situation, request, findings))?,
        Input::PackageKey => package::key(situation, request)?,
        // The planner knows these itself, and nobody knows the last.
        Input::Output { .. }
        | Input::Cluster(_)
        | Input::Version
        | Input::Generation
        | Input::DesiredSize
        | Input::Creating
        | Input::Unknown(_) => return None,
    };
    Some(Choice::Text(text))
}

/// Whether a thing of which the cluster has only one is there, whoever made it.
pub fn exists(Situation { cluster, facts, live }: Situation, thing: &Shared) -> bool {
    let survey = &facts.survey;
    let live = live.filter(|live| !live.is_being_created());
    let found = match thing {
        Shared::LogGroup => survey.log_groups.need(names::log_group(&cluster.target)).map(Option::is_some),
        Shared::AccessEntry { principal } => live
            .filter(|live| live.access_entries)
            .and_then(|_| Some(survey.access_entries.need(())?.contains(principal))),
        Shared::Addon { name } => live.and_then(|_| Some(survey.addons.need(())?.contains(name))),
        Shared::OidcProvider => {
            live.and_then(|live| survey.oidc_providers.need(live.oidc_provider_arn()?).copied())
        }
    };
    found == Some(true)
}
