//! Zones, subnets, EKS images, shared things and the Lambda package.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::PathBuf;

use eksmith_core::facts::{Image, Live, LiveCluster, Package, Subnet, Zone};
use eksmith_core::model::{Cluster, Drainer, ImageFlavour, Target, Version, Vpc};
use eksmith_core::names;
use eksmith_core::preflight::DefaultRoute;
use eksmith_core::stack::{Kind, Shared, Stack};
use futures::{join, try_join};

use crate::{Aws, Error, Result};

const PACKAGE: &str = "eksmith-drainer.zip";

pub(super) async fn zones(aws: &Aws, cluster: &Cluster, live: &Live) -> Result<Vec<Zone>> {
    if !matches!(cluster.network.vpc, Vpc::New(_)) {
        return Ok(Vec::new());
    }
    let is_settled = live.stack(&Kind::Network.into()).is_some_and(|stack| !stack.outputs.is_empty());
    let groups = cluster.node_groups.values().filter(|_| !is_settled);
    let types: BTreeSet<_> =
        groups.flat_map(|group| group.all_types()).map(|kind| kind.name.clone()).collect();
    let (zones, offerings) = join!(aws.zones(), aws.offerings(Vec::from_iter(types)));
    // Offerings only break ties between zones, and the checks report that they could not be read.
    let offerings =
        if offerings.as_ref().is_err_and(Error::is_denied) { BTreeMap::new() } else { offerings? };
    let rate =
        |zone: Zone| Zone { offers_all_types: offerings.values().all(|at| at.contains(&zone.name)), ..zone };
    Ok(zones?.into_iter().map(rate).collect())
}

pub(super) async fn named_subnets(aws: &Aws, cluster: &Cluster) -> Result<BTreeMap<String, Subnet>> {
    let ids: BTreeSet<_> = cluster.named_subnets().into_iter().map(|(_, id)| id.clone()).collect();
    let subnets = aws.subnets(Vec::from_iter(ids)).await?;
    Ok(subnets.into_iter().map(|(id, subnet)| (id, Subnet { zone: subnet.zone, public: false })).collect())
}

pub(super) async fn attached_subnets(aws: &Aws, live: &LiveCluster) -> Result<BTreeMap<String, Subnet>> {
    let (subnets, routes) = try_join!(aws.subnets(live.subnet_ids.clone()), aws.routes(live.vpc_id.clone()))?;
    let subnets = subnets.into_iter().map(|(id, subnet)| {
        let public = routes.of(&id).default_route == DefaultRoute::InternetGateway;
        (id, Subnet { zone: subnet.zone, public })
    });
    Ok(subnets.collect())
}

pub(super) async fn images(
    aws: &Aws,
    cluster: &Cluster,
    live: &Live,
) -> Result<BTreeMap<(ImageFlavour, Version), Image>> {
    let on_the_way = cluster.versions_on_the_way(live);
    let mut wanted = BTreeSet::new();
    for group in cluster.node_groups.values().filter(|group| !group.has_own_image()) {
        let Some(flavour) = group.image_flavour().filter(|flavour| flavour.ami_type().is_some()) else {
            continue;
        };
        wanted.extend(on_the_way.iter().chain(&group.version).map(|version| (flavour, *version)));
    }
    let names = wanted.iter().flat_map(|(flavour, version)| {
        std::iter::once(flavour.image_parameter(*version)).chain(flavour.release_parameter(*version))
    });
    let values = aws.parameters(names.collect()).await?;
    let images = wanted.into_iter().filter_map(|(flavour, version)| {
        let id = values.get(&flavour.image_parameter(version))?.clone();
        let release = flavour.release_parameter(version).and_then(|name| values.get(&name).cloned());
        Some(((flavour, version), Image { id, release }))
    });
    Ok(images.collect())
}

/// Those of the stacks' shared things that exist, and the log group's retention.
pub(super) async fn shared(
    aws: &Aws,
    target: &Target,
    live: &Live,
    stacks: &[Stack],
) -> Result<(BTreeSet<Shared>, Option<u32>)> {
    let wanted: BTreeSet<&Shared> = stacks.iter().filter_map(|stack| stack.shared.as_ref()).collect();
    let cluster_if =
        |is_it: fn(&Shared) -> bool| live.cluster_of(target).filter(|_| wanted.iter().any(|it| is_it(it)));
    let entries = async {
        match cluster_if(|it| matches!(it, Shared::AccessEntry { .. })) {
            Some(cluster) if cluster.access_entries => aws.access_entries(&target.name).await,
            _ => Ok(BTreeSet::new()),
        }
    };
    let addons = async {
        match cluster_if(|it| matches!(it, Shared::Addon { .. })) {
            Some(_) => aws.addon_names(&target.name).await,
            None => Ok(BTreeSet::new()),
        }
    };
    let oidc = async {
        let cluster = cluster_if(|it| *it == Shared::OidcProvider);
        match cluster.and_then(|cluster| cluster.oidc_provider_arn()) {
            Some(arn) => aws.has_oidc_provider(arn).await,
            None => Ok(false),
        }
    };
    let logs = async {
        if wanted.contains(&Shared::LogGroup) {
            aws.log_retention(&names::log_group(target)).await
        } else {
            Ok(None)
        }
    };
    let (entries, addons, oidc, logs) = try_join!(entries, addons, oidc, logs)?;
    let exists = |thing: &&Shared| match thing {
        Shared::AccessEntry { principal } => entries.contains(principal),
        Shared::Addon { name } => addons.contains(name),
        Shared::OidcProvider => oidc,
        Shared::LogGroup => logs.is_some(),
    };
    Ok((wanted.into_iter().filter(exists).cloned().collect(), logs.flatten()))
}

pub(super) async fn package(cluster: &Cluster) -> Result<Option<Package>> {
    let places = match &cluster.drainer {
        Drainer::Lambda { package: Some(path) } => vec![path.clone()],
        Drainer::Lambda { package: None } => shipped_packages(),
        _ => Vec::new(),
    };
    for path in places {
        match tokio::fs::read(&path).await {
            Ok(bytes) => {
                // A saved plan may be applied from another directory.
                let path = std::path::absolute(&path).unwrap_or(path);
                return Ok(Some(Package { path, key: format!("{}.zip", names::digest(bytes, 64)) }));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(Error::Failed(format!("cannot read {}: {error}", path.display()))),
        }
    }
    Ok(None)
}

/// Where a release archive has the package, and where a wheel does.
fn shipped_packages() -> Vec<PathBuf> {
    let executable = std::env::current_exe().and_then(|path| path.canonicalize()).ok();
    let folder = executable.as_deref().and_then(|path| path.parent());
    folder
        .iter()
        .flat_map(|folder| [folder.join(PACKAGE), folder.join("../share/eksmith").join(PACKAGE)])
        .collect()
}
