//! Roles of nodes, service accounts and add-ons.

use crate::import::document::Doc;
use crate::import::foreign::At;
use crate::import::{RemarkKind, node};

/// The switches of `withAddonPolicies` and `wellKnownPolicies`, and the preset that each stands for.
const PRESETS: [(&str, &str); 13] = [
    ("autoScaler", "autoScaler"),
    ("awsLoadBalancerController", "loadBalancerController"),
    ("albIngress", "loadBalancerController"),
    ("certManager", "certManager"),
    ("cloudWatch", "cloudWatch"),
    ("ebs", "ebs"),
    ("ebsCSIController", "ebs"),
    ("efs", "efs"),
    ("efsCSIController", "efs"),
    ("externalDNS", "externalDns"),
    ("fsx", "fsx"),
    ("imageBuilder", "imageBuilder"),
    ("xRay", "xRay"),
];

/// What App Mesh's controller needs beside App Mesh itself, for which there is no preset.
const CLOUD_MAP_ACTIONS: &str = "CreateService DeleteService DeregisterInstance GetInstance GetInstancesHealthStatus \
    GetOperation GetService ListInstances ListNamespaces ListServices RegisterInstance UpdateInstanceCustomHealthStatus";
const HEALTH_CHECK_ACTIONS: &str =
    "ChangeResourceRecordSets CreateHealthCheck DeleteHealthCheck GetHealthCheck UpdateHealthCheck";

/// What eksctl calls the parts of a role, which differs from place to place.
pub struct RoleKeys {
    existing: &'static str,
    name: &'static str,
    managed_policies: &'static str,
    document: &'static str,
    switches: &'static str,
    boundary: &'static str,
}

pub const NODE: RoleKeys = RoleKeys {
    existing: "instanceRoleARN",
    name: "instanceRoleName",
    switches: "withAddonPolicies",
    boundary: "instanceRolePermissionsBoundary",
    ..IRSA
};

const IRSA: RoleKeys = RoleKeys {
    existing: "attachRoleARN",
    name: "roleName",
    managed_policies: "attachPolicyARNs",
    document: "attachPolicy",
    switches: "wellKnownPolicies",
    boundary: "permissionsBoundary",
};

pub const ADDON: RoleKeys = RoleKeys { existing: "serviceAccountRoleARN", ..IRSA };

pub const POD_IDENTITY: RoleKeys = RoleKeys {
    existing: "roleARN",
    managed_policies: "permissionPolicyARNs",
    document: "permissionPolicy",
    boundary: "permissionsBoundaryARN",
    ..IRSA
};

/// The ARN of an existing role, or else a role definition, which may be empty.
pub fn role(at: At, keys: &RoleKeys) -> Doc {
    let mut role = at.gives(Doc::map());
    role.carry("name", at.get(keys.name).string());
    let switches = at.get(keys.switches);
    for (switch, preset) in PRESETS {
        if switches.get(switch).is_true() {
            role.add("presets", switches.get(switch).gives(preset));
        }
    }
    let [mesh, preview] = ["appMesh", "appMeshPreview"].map(|switch| switches.get(switch).is_true());
    if mesh || preview {
        let of = |service, actions: &'static str| {
            actions.split(' ').map(move |action| format!("{service}:{action}"))
        };
        let actions = of("servicediscovery", CLOUD_MAP_ACTIONS).chain(of("route53", HEALTH_CHECK_ACTIONS));
        let meshes = [(mesh, "appmesh:*"), (preview, "appmesh-preview:*")].into_iter().filter(|(on, _)| *on);
        let mut statement = switches.gives(Doc::map());
        statement.set("Effect", "Allow");
        statement.set("Action", meshes.map(|(_, all)| all.into()).chain(actions).collect::<Vec<String>>());
        statement.set("Resource", "*");
        role.add("policies.app-mesh", statement);
    }
    node::add_managed_policies(at.get(keys.managed_policies), keys.existing == NODE.existing, &mut role);
    if let Some(document) = at.get(keys.document).tree() {
        role.entry("policies").insert(at.get("permissionPolicyName").text().unwrap_or("inline"), document);
    }
    role.carry("permissionsBoundary", at.get(keys.boundary).string());

    let Some(arn) = at.get(keys.existing).string() else { return role };
    if !role.entries().is_empty() {
        at.get(keys.existing)
            .mention(RemarkKind::Lost, "the role exists, so the policies beside it are not attached");
    }
    arn
}

pub fn service_accounts(root: At, spec: &mut Doc) {
    let iam = root.get("iam");
    if iam.get("withOIDC").is_true() {
        spec.set("oidc", iam.get("withOIDC").gives(true));
    }
    for at in iam.get("serviceAccounts").items() {
        let mut account = account(at, &IRSA);
        account.set("via", "irsa");
        let object = [("labels", at.get("metadata.labels")), ("annotations", at.get("metadata.annotations"))];
        if at.get("roleOnly").is_true() {
            account.set("roleOnly", true);
            object
                .iter()
                .for_each(|(_, at)| at.remark(RemarkKind::Note, "eksctl ignores it beside roleOnly"));
        } else {
            object.iter().for_each(|(key, at)| account.set(key, at.pairs()));
        }
        match account.get("role") {
            Some(_) => at.get("tags").remark(RemarkKind::Note, "eksctl ignores it beside attachRoleARN"),
            None => account.set("tags", at.get("tags").pairs()),
        }
        account.order(&["via"]);
        at.get("status").settle();
        add(at, at.get("metadata.namespace"), at.get("metadata.name"), account, spec);
    }
    for at in iam.get("podIdentityAssociations").items() {
        let mut account = account(at, &POD_IDENTITY);
        account.set("tags", at.get("tags").pairs());
        at.get("createServiceAccount").implied(&["false"]);
        at.get("disableSessionTags").implied(&["false"]);
        add(at, at.get("namespace"), at.get("serviceAccountName"), account, spec);
    }
}

fn account(at: At, keys: &RoleKeys) -> Doc {
    let role = role(at, keys);
    if role.as_text().is_none() {
        return role;
    }
    let mut account = at.gives(Doc::map());
    account.set("role", role);
    account
}

fn add(at: At, namespace: At, name: At, account: Doc, spec: &mut Doc) {
    let key = name.text().map(|name| format!("{}/{name}", namespace.text().unwrap_or("default")));
    match key.filter(|key| spec.get("serviceAccounts").is_none_or(|all| all.child(key).is_none())) {
        Some(key) => spec.entry("serviceAccounts").insert(&key, account),
        None => at.remark(RemarkKind::Lost, "it has no name, or that of an earlier service account"),
    }
}
