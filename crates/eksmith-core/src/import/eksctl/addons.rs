//! Add-ons, with those that eksctl installs unasked.

use super::identity::{self, ADDON, POD_IDENTITY};
use super::unique_name;
use crate::catalog;
use crate::import::document::Doc;
use crate::import::foreign::At;
use crate::import::{RemarkKind, yaml};

const NETWORKING: [&str; 3] = ["vpc-cni", "kube-proxy", "coredns"];

pub fn map(root: At, spec: &mut Doc) {
    let mut addons = Doc::map();
    for at in root.get("addons").items() {
        if let Some(name) = unique_name(at, Some(&addons)) {
            addons.insert(name, addon(at, name));
        }
    }

    let config = root.get("addonsConfig");
    // Add-ons get their roles by Pod Identity in any case.
    config.get("autoApplyPodIdentityAssociations").flag();
    let region = spec.get("region").and_then(Doc::as_text).unwrap_or_default();
    let lacks_metrics_server =
        ["cn-", "us-gov-", "us-iso", "eu-iso"].iter().any(|start| region.starts_with(start));
    if config.get("disableDefaultAddons").is_true() {
        for name in NETWORKING {
            if addons.child(name).is_none() {
                addons.insert(name, config.gives(false));
            }
        }
    } else if !lacks_metrics_server
        && ["nodeGroups", "fargateProfiles", "autoMode"].iter().any(|key| spec.get(key).is_some())
    {
        // eksctl installs it unasked.
        addons.entry("metrics-server");
    }
    spec.set("addons", addons);
}

fn addon(at: At, name: &str) -> Doc {
    let mut addon = at.gives(Doc::map());
    addon.carry("version", version(at.get("version")));
    let conflicts = at.get("resolveConflicts");
    addon.carry("resolveConflicts", conflicts.text().map(|mode| conflicts.gives(mode.to_lowercase())));
    let values = at.get("configurationValues");
    addon.carry("config", if values.is_map() { values.tree() } else { yaml::embedded(values) });
    addon.set("tags", at.get("tags").pairs());
    at.get("useDefaultPodIdentityAssociations").flag();

    let known = catalog::addon_identity(name);
    let (role, account) = match at.get("podIdentityAssociations").items().next() {
        Some(association) => {
            // An add-on's namespace is its own.
            association.get("namespace").settle();
            (identity::role(association, &POD_IDENTITY), association.get("serviceAccountName").string())
        }
        None => {
            let trust = "add-ons get their role by Pod Identity, so it must trust pods.eks.amazonaws.com";
            at.get("serviceAccountRoleARN").mention(RemarkKind::Placeholder, trust);
            (identity::role(at, &ADDON), None)
        }
    };
    if !comes_by_itself(&role, name) {
        addon.set("role", role);
        let usual = if name == "vpc-cni" { "aws-node" } else { "<the add-on's service account>" };
        addon.carry("serviceAccount", account.or_else(|| known.is_none().then(|| usual.into())));
    }
    addon
}

/// eksctl takes a release, such as `1.20.4`, for its newest build. Which that is takes an account to tell.
fn version(at: At) -> Option<Doc> {
    let text = at.text()?;
    let bare = text.strip_prefix('v').unwrap_or(text);
    let (release, build) =
        bare.split_once('-').map_or((bare, None), |(release, build)| (release, Some(build)));
    if release.split('.').count() != 3 || release.split('.').any(|part| part.parse::<u32>().is_err()) {
        return at.string();
    }
    if build.is_none() {
        at.mention(RemarkKind::Note, "eksctl picks the newest build, and the result names the first; `eksmith plan` checks that EKS offers it");
    }
    Some(at.gives(format!("v{release}-{}", build.unwrap_or("eksbuild.1"))))
}

/// Whether the add-on has this role's permissions without a word in the spec.
fn comes_by_itself(role: &Doc, addon: &str) -> bool {
    let presets = catalog::addon_identity(addon).map(|(_, role)| role.presets).unwrap_or_default();
    role.as_text().is_none()
        && role.entries().iter().all(|(key, list)| {
            let mut names = list.items().iter().filter_map(Doc::as_text);
            match key.as_str() {
                "presets" => names.all(|name| presets.contains(name)),
                // It uses the node's role, which has this policy.
                "managedPolicies" => addon == "vpc-cni" && names.all(|name| name == "AmazonEKS_CNI_Policy"),
                _ => false,
            }
        })
}
