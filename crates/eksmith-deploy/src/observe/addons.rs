//! Add-on versions, and the roles of add-ons that the catalog does not know.

use std::collections::BTreeMap;

use eksmith_core::facts::{AddonVersions, Live};
use eksmith_core::model::{Addon, AddonVersion, Cluster, Version};
use eksmith_core::stack::Kind;
use eksmith_core::synth;
use futures::future::try_join_all;

use crate::{Aws, Result};

type Versions = BTreeMap<(String, Version), AddonVersions>;

/// Gives the add-ons that the catalog lacks the role that they need. Returns the versions that it looked up.
pub(super) async fn learn_identities(aws: &Aws, cluster: &mut Cluster, live: &Live) -> Result<Versions> {
    let names = cluster.addons_of_unknown_identity().map(|(name, _)| name);
    let versions = versions(aws, cluster, live, names, Versions::new()).await?;
    let last = cluster.versions_on_the_way(live).pop_last();
    let releases = cluster.addons_of_unknown_identity().filter_map(|(name, addon)| {
        Some((name.clone(), release(name, addon, versions.get(&(name.clone(), last?))?, live)?))
    });
    let ask = async |release: (String, String)| {
        Result::<_>::Ok((release.0.clone(), aws.addon_configuration(release).await?))
    };
    for (name, configuration) in try_join_all(releases.map(ask)).await? {
        cluster.learn_addon_identity(&name, &configuration.unwrap_or_default());
    }
    Ok(versions)
}

/// `known`, and what it lacks for these add-ons.
pub(super) async fn versions(
    aws: &Aws,
    cluster: &Cluster,
    live: &Live,
    names: impl Iterator<Item = &String>,
    mut known: Versions,
) -> Result<Versions> {
    let on_the_way = cluster.versions_on_the_way(live);
    let keys = names.flat_map(|name| on_the_way.iter().map(|version| (name.clone(), *version)));
    let keys: Vec<_> = keys.filter(|key| !known.contains_key(key)).collect();
    let answers = try_join_all(keys.iter().map(|(name, version)| aws.addon_versions(name, *version))).await?;
    known.extend(keys.into_iter().zip(answers));
    Ok(known)
}

/// The release to ask about. A pinned one comes before EKS's default, so that a new default changes no role.
fn release(name: &str, addon: &Addon, offered: &AddonVersions, live: &Live) -> Option<String> {
    let parameters =
        live.stack(&synth::part(Kind::Addon, name)).into_iter().flat_map(|it| it.parameters.values());
    let pinned = parameters.into_iter().find(|value| offered.compatible.contains(value));
    let release = match &addon.version {
        AddonVersion::Exact(exact) => offered.compatible.iter().find(|known| *known == exact).or(pinned),
        AddonVersion::Default => pinned.or(offered.default.as_ref()),
        AddonVersion::Latest => pinned,
    };
    release.or(offered.compatible.first()).cloned()
}
