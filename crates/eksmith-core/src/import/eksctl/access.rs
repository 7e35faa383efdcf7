//! Access entries, and the mappings of aws-auth as access entries.

use crate::import::RemarkKind;
use crate::import::document::Doc;
use crate::import::foreign::At;

const NODE_ACCESS: &str =
    "eksmith lets in the roles of its own node groups; make an access entry for any other nodes";

pub fn map(root: At, spec: &mut Doc) {
    let config = root.get("accessConfig");
    let mode = config.get("authenticationMode");
    match mode.text() {
        None | Some("API") => {}
        Some("API_AND_CONFIG_MAP") => {
            mode.remark(RemarkKind::Note, "access is granted by access entries, not by aws-auth")
        }
        Some(_) => mode.remark(RemarkKind::Lost, "a new cluster uses access entries"),
    }
    let creator = config.get("bootstrapClusterCreatorAdminPermissions");
    spec.carry("access.creator", creator.flag().map(|flag| creator.gives(flag)));
    config.get("accessEntries").items().for_each(|entry| access_entry(entry, spec));
    root.get("iamIdentityMappings").items().for_each(|mapping| identity_mapping(mapping, spec));
}

fn access_entry(at: At, spec: &mut Doc) {
    if at.get("type").text().is_some_and(|kind| kind != "STANDARD") {
        return at.remark(RemarkKind::Lost, NODE_ACCESS);
    }
    let mut entry = at.gives(Doc::map());
    entry.carry("principal", at.get("principalARN").string());
    for grant in at.get("accessPolicies").items() {
        let Some(arn) = grant.get("policyARN").text() else { continue };
        let policy = grant.gives(match arn.split_once(":eks::aws:cluster-access-policy/") {
            Some((_, "AmazonEKSViewPolicy")) => "view",
            Some((_, "AmazonEKSEditPolicy")) => "edit",
            Some((_, "AmazonEKSAdminPolicy")) => "admin",
            Some((_, "AmazonEKSClusterAdminPolicy")) => "clusterAdmin",
            _ => arn,
        });
        let namespaces = grant.get("accessScope.namespaces").strings();
        let is_cluster_wide = grant.get("accessScope.type").text().is_none_or(|kind| kind == "cluster");
        if namespaces.is_empty() && is_cluster_wide {
            entry.add("policies", policy);
        } else {
            // A scope that names no namespace must not widen to the whole cluster.
            let mut scoped = Doc::map();
            scoped.set("policy", policy);
            scoped.set(
                "namespaces",
                if namespaces.is_empty() { vec!["<namespace>".into()] } else { namespaces },
            );
            entry.add("policies", scoped);
        }
    }
    entry.set("groups", at.get("kubernetesGroups").strings());
    entry.carry("username", at.get("kubernetesUsername").string());
    add(at, entry, spec);
}

fn identity_mapping(at: At, spec: &mut Doc) {
    let Some(principal) = at.get("arn").string() else {
        return at
            .remark(RemarkKind::Lost, "an access entry is for one IAM role or user; name each by its ARN");
    };
    at.get("noDuplicateARNs").flag();
    let mut entry = at.gives(Doc::map());
    entry.set("principal", principal);
    for group in at.get("groups").items() {
        match group.text() {
            Some("system:masters") => entry.add("policies", group.gives("clusterAdmin")),
            Some("system:nodes" | "system:bootstrappers") => return at.remark(RemarkKind::Lost, NODE_ACCESS),
            Some(name) if name.starts_with("system:") => {
                group.remark(RemarkKind::Lost, "EKS takes no `system:` group in an access entry");
            }
            Some(name) => entry.add("groups", group.gives(name)),
            None => {}
        }
    }
    entry.carry("username", at.get("username").string());
    add(at, entry, spec);
}

/// Files an entry under `admins` if that says it all, and else under the principal's own name.
fn add(at: At, entry: Doc, spec: &mut Doc) {
    let Some(principal) = entry.get("principal") else {
        return at.remark(RemarkKind::Lost, "it names no principal");
    };
    if entry.entries().len() == 2 && entry.get("policies") == Some(&vec!["clusterAdmin"].into()) {
        return spec.add("access.admins", principal.clone());
    }
    let name = principal.as_text().and_then(|arn| arn.rsplit(['/', ':']).next()).unwrap_or_default();
    let entries = spec.entry("access").entry("entries");
    let key = entries.free_key(&crate::import::key_from(name, "principal"));
    entries.insert(&key, entry);
}
