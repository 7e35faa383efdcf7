//! Which version of an add-on a cluster gets, and the role that this version needs.

use crate::cfn::{Kind, Part};
use crate::facts::Facts;
use crate::finding::change::NO_ADDON_VERSION;
use crate::finding::{Finding, KeyPath};
use crate::model::{
    Addon, AddonIdentity, AddonVersion, Cluster, POD_IDENTITY_AGENT, Role, RoleDefinition, Version,
};
use crate::parts::{Request, Situation};

/// Add-ons that call AWS with the node's role or not at all.
const WITHOUT_IDENTITY: [&str; 4] = ["vpc-cni", "kube-proxy", "coredns", POD_IDENTITY_AGENT];

/// What the spec asks of an add-on's version. When this changes, the version is chosen again.
pub fn pinned_for(cluster: &Cluster, name: &str) -> Option<String> {
    Some(match &cluster.addons.get(name)?.version {
        AddonVersion::Default => "default".to_owned(),
        AddonVersion::Latest => "latest".to_owned(),
        AddonVersion::Exact(exact) => exact.clone(),
    })
}

pub fn choose(
    Situation { cluster, facts, .. }: Situation,
    request: &Request,
    findings: &mut Vec<Finding>,
) -> Option<String> {
    let (name, version) = (&request.part.key, request.version);
    let wish = &cluster.addons.get(name)?.version;
    let offer = facts.survey.addon_versions.need((name.clone(), version));
    let compatible = offer.map_or(&[][..], |offer| &offer.compatible);
    let on_the_way = cluster.version.is_some_and(|target| version < target);
    let default = offer.and_then(|offer| offer.default.as_deref());
    let chosen = match wish {
        AddonVersion::Exact(exact) if !on_the_way || compatible.contains(exact) => Some(exact),
        AddonVersion::Latest => compatible.first(),
        // Newest first, so an add-on that is ahead of the default is never taken back.
        _ => compatible
            .iter()
            .find(|each| [default, request.previous].contains(&Some(each)))
            .or(compatible.first()),
    };
    if chosen.is_none() {
        let message = format!("EKS offers no version of `{name}` for Kubernetes {version}");
        findings.push(Finding::new(NO_ADDON_VERSION, KeyPath::of("addons").name(name), message));
    }
    chosen.cloned()
}

/// Gives each add-on that the catalog lacks the role that EKS recommends, and the cluster the agent that hands
/// it out.
pub fn complete_identities(cluster: &mut Cluster, facts: &Facts) {
    let Some(version) = cluster.version else { return };
    let mut gave_a_role = false;
    for (name, addon) in &mut cluster.addons {
        if addon.identity.is_none() && !addon.declines_role && !WITHOUT_IDENTITY.contains(&name.as_str()) {
            addon.identity = recommended_identity(name, addon, version, facts);
            gave_a_role |= addon.identity.is_some();
        }
    }
    let is_unmanaged = cluster.unmanaged_addons.contains(POD_IDENTITY_AGENT);
    if gave_a_role && !is_unmanaged && cluster.needed_addons().contains(&POD_IDENTITY_AGENT) {
        cluster.addons.entry(POD_IDENTITY_AGENT.into()).or_insert_with(Addon::implied);
    }
}

fn recommended_identity(name: &str, addon: &Addon, version: Version, facts: &Facts) -> Option<AddonIdentity> {
    let offered = facts.survey.addon_versions.need((name.to_owned(), version))?;
    let stack = facts.live.stack(&Part::named(Kind::Addon, name));
    // A pinned version comes before EKS's default, so that a new default changes no role.
    let pinned = stack
        .into_iter()
        .flat_map(|it| it.parameters.values())
        .find(|value| offered.compatible.contains(value));
    let release = match &addon.version {
        AddonVersion::Exact(exact) => offered.compatible.iter().find(|known| *known == exact).or(pinned),
        AddonVersion::Default => pinned.or(offered.default.as_ref()),
        AddonVersion::Latest => pinned,
    };
    let release = release.or(offered.compatible.first())?;
    let configuration = facts.survey.addon_configurations.need((name.to_owned(), release.clone()))?;
    let (service_account, policies) = configuration.as_ref()?.identities.first()?;
    let managed_policies = policies.iter().cloned().collect();
    let role = Role::Defined(RoleDefinition { managed_policies, ..RoleDefinition::default() });
    Some(AddonIdentity { service_account: service_account.clone(), role })
}
