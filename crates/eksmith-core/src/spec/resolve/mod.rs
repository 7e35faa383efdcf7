//! From what was written to the model: defaults filled in, references followed, idle settings refused.
//!
//! A fault never stops it. A stand-in takes the place of what is missing, so that later checks still run.

mod cluster;
mod group;
mod identity;
mod network;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::read::{Either, Fields, Named};
use super::values::RelativePath;
use super::{ReadFile, Source, limits, written};
use crate::finding::reading::{INPUT_LIMIT, MISSING_KEY, NO_EFFECT, UNREADABLE_FILE, UNUSED};
use crate::finding::{Finding, KeyPath};
use crate::model::{Autoscaler, Cluster, NodeRole, NodeRoleId, Partition, Region, Target, Via, Vpc};
use crate::suggest::quoted;

/// The keys that only a cluster's owner can set.
const NOT_WHEN_ATTACHED: [&str; 6] =
    ["network", "controlPlane", "access", "addons", "fargateProfiles", "autoMode"];

pub(super) struct Resolver<'a> {
    sources: &'a [Source],
    read_file: ReadFile<'a>,
    /// Each file is read once, however many groups name it.
    files: BTreeMap<PathBuf, Result<String, String>>,
    file_bytes: usize,
    partition: Partition,
    pub findings: Vec<Finding>,
    /// The settings for which a stand-in was taken.
    pub unread: Vec<KeyPath>,
}

impl<'a> Resolver<'a> {
    pub fn new(sources: &'a [Source], read_file: ReadFile<'a>) -> Self {
        let (files, findings, unread) = Default::default();
        Self { sources, read_file, files, file_bytes: 0, partition: Partition::Aws, findings, unread }
    }

    pub fn cluster(&mut self, mut spec: written::Spec) -> Cluster {
        let target = self.target(&mut spec);
        let attached = target.attach.is_some();
        let autoscaler = self.autoscaler(spec.autoscaler);

        let shared =
            Named::kept(spec.roles).map(|(name, role)| (NodeRoleId::Shared(name), self.definition(role)));
        let mut node_roles: BTreeMap<_, _> = shared.collect();
        let autoscale = matches!(autoscaler, Autoscaler::ClusterAutoscaler { .. });
        let node_groups: BTreeMap<_, _> = Named::kept(spec.node_groups)
            .map(|(key, group)| (key.clone(), self.group(&key, group, autoscale, &mut node_roles)))
            .collect();
        if node_groups.is_empty() && spec.defaults.is_some_and(|defaults| !defaults.written().is_empty()) {
            let finding = Finding::new(
                UNUSED,
                KeyPath::of("defaults"),
                "there is no node group to take these defaults",
            );
            self.findings.push(finding.help("Name a group under `nodeGroups`."));
        }

        let service_accounts = self.service_accounts(spec.service_accounts);
        let uses_irsa = service_accounts.values().any(|account| account.via == Via::Irsa);
        if uses_irsa && spec.oidc == Some(false) {
            self.no_effect(
                KeyPath::of("oidc"),
                "a service account uses `irsa`, which needs the OIDC provider",
            );
        }
        let network = self.network(spec.network.unwrap_or_default(), attached);
        let removed_addons: Vec<String> = spec.addons.iter().flat_map(Named::removed).collect();
        let (mut addons, mut unmanaged_addons) = (BTreeMap::new(), BTreeSet::new());
        for (name, addon) in Named::kept(spec.addons) {
            match addon {
                Either::Short(written::AddonWord::Unmanaged) => _ = unmanaged_addons.insert(name),
                Either::Long(addon) => _ = addons.insert(name.clone(), self.addon(&name, addon)),
            }
        }
        let mut cluster = Cluster {
            version: spec.version,
            account: spec.account,
            tags: spec.tags.unwrap_or_default(),
            control_plane: (!attached)
                .then(|| self.control_plane(spec.control_plane.unwrap_or_default(), &network)),
            network,
            access: self.access(spec.access.unwrap_or_default(), attached),
            addons,
            unmanaged_addons,
            node_roles,
            service_accounts,
            oidc: uses_irsa || spec.oidc == Some(true),
            autoscaler,
            drainer: self.drainer(spec.drainer, &node_groups),
            fargate_profiles: self.fargate_profiles(spec.fargate_profiles),
            auto_mode: cluster::auto_mode(spec.auto_mode),
            node_groups,
            target,
        };
        add_what_follows(&mut cluster, &removed_addons);
        self.warn_of_unused_roles(&cluster);
        cluster
    }

    fn target(&mut self, spec: &mut written::Spec) -> Target {
        let name =
            self.required(spec.name.take(), KeyPath::of("name"), "name: shop").unwrap_or("cluster".into());
        let region = self.required(spec.region.take(), KeyPath::of("region"), "region: eu-west-1");
        let region = Region(region.unwrap_or("us-east-1".into()));
        self.partition = region.partition();
        let Some(attach) = spec.attach.take() else {
            let example = format!("version: \"{}\"", crate::catalog::NEWEST);
            self.required(spec.version, KeyPath::of("version"), &example);
            return Target { name, region, attach: None };
        };
        let reason = "with `attach` the cluster is someone else's, and only its owner sets this";
        self.refuse_written(&KeyPath::default(), spec, &NOT_WHEN_ATTACHED, reason);
        (spec.network, spec.access, spec.addons, spec.fargate_profiles, spec.auto_mode) = Default::default();
        let owner = self.required(attach.owner, KeyPath::of("attach.owner"), "owner: data-team");
        Target { name, region, attach: Some(owner.unwrap_or("owner".into())) }
    }

    fn warn_of_unused_roles(&mut self, cluster: &Cluster) {
        let used: std::collections::BTreeSet<_> =
            cluster.node_groups.values().map(|group| &group.role).collect();
        for id in cluster.node_roles.keys() {
            if let NodeRoleId::Shared(name) = id
                && !used.contains(&NodeRole::Made(id.clone()))
            {
                let message = format!("no node group uses the role {}", quoted(name));
                let help = format!("Give a group {}, or remove the role.", quoted(&format!("role: {name}")));
                self.findings.push(Finding::new(UNUSED, KeyPath::of("roles").name(name), message).help(help));
            }
        }
    }

    fn required<T>(&mut self, value: Option<T>, path: KeyPath, example: &str) -> Option<T> {
        if value.is_none() {
            let message = format!("`{}` is required", path.0.last().map_or("", String::as_str));
            self.stand_in(
                Finding::new(MISSING_KEY, path, message).help(format!("Add it, as in `{example}`.")),
            );
        }
        value
    }

    /// Reports a fault after which the model does not hold what the user meant.
    fn stand_in(&mut self, finding: Finding) {
        self.unread.push(finding.path.clone());
        self.findings.push(finding);
    }

    fn no_effect(&mut self, path: KeyPath, reason: &str) {
        let message = format!("`{}` has no effect: {reason}", path.0.last().map_or("", String::as_str));
        self.findings.push(Finding::new(NO_EFFECT, path, message));
    }

    /// Refuses each of `keys` that `section` has a value for.
    fn refuse_written(&mut self, path: &KeyPath, section: &impl Fields, keys: &[&str], reason: &str) {
        for key in section.written().into_iter().filter(|key| keys.contains(key)) {
            self.no_effect(path.keys(key), reason);
        }
    }

    fn absolute(&self, file: &RelativePath) -> PathBuf {
        self.sources[file.file].dir.join(&file.path)
    }

    /// Inline text or a file's, the same whichever system saved it. Blank text is none.
    fn content(&mut self, content: Option<written::Content>, path: KeyPath) -> Option<String> {
        let text = match content? {
            Either::Short(text) => super::normalised(text),
            Either::Long(written::File { file }) => {
                let file = self.required(file, path.keys("file"), "file: setup.sh")?;
                self.file(&file, path.keys("file"))?
            }
        };
        (!text.trim().is_empty()).then_some(text)
    }

    fn file(&mut self, file: &RelativePath, path: KeyPath) -> Option<String> {
        let location = self.absolute(file);
        let read = |location: &PathBuf| {
            (self.read_file)(location).map(super::normalised).map_err(|error| error.to_string())
        };
        let outcome = self.files.entry(location.clone()).or_insert_with_key(read);
        self.file_bytes += outcome.as_ref().map_or(0, String::len);
        let finding = match outcome {
            Ok(text) if self.file_bytes <= limits::EXPANDED_BYTES => return Some(text.clone()),
            Ok(_) => {
                let limit = limits::EXPANDED_BYTES >> 20;
                Finding::new(INPUT_LIMIT, path, format!("the groups' files come to more than {limit} MiB"))
            }
            Err(error) => {
                let message = format!("cannot read {}: {error}", quoted(&location.to_string_lossy()));
                Finding::new(UNREADABLE_FILE, path, message)
            }
        };
        self.stand_in(finding);
        None
    }
}

/// Adds the add-ons and endpoints that depend on all the rest.
fn add_what_follows(cluster: &mut Cluster, removed_addons: &[String]) {
    for name in cluster.needed_addons() {
        if !removed_addons.iter().chain(&cluster.unmanaged_addons).any(|left_out| left_out == name) {
            cluster.addons.entry(name.into()).or_insert_with(crate::model::Addon::implied);
        }
    }
    let required = cluster.required_endpoints();
    if let Vpc::New(vpc) = &mut cluster.network.vpc
        && vpc.endpoints.remove("required")
    {
        vpc.endpoints.extend(required.into_iter().map(String::from));
    }
}

/// Each item once, in the order written.
fn distinct<T: Ord + Clone>(items: Option<Vec<T>>) -> Vec<T> {
    let mut seen = BTreeSet::new();
    items.into_iter().flatten().filter(|item| seen.insert(item.clone())).collect()
}

/// Each item once, in an order that does not depend on how they were written.
fn sorted<T: Ord + Clone>(items: Option<Vec<T>>) -> Vec<T> {
    let mut items = distinct(items);
    items.sort();
    items
}
