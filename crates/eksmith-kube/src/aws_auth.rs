//! The aws-auth ConfigMap, for clusters without access entries. EKS and other tools write to it too.

use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::client::{Request, backoff};
use crate::error::found;
use crate::{Error, Kube};

const CONFIG_MAPS: &str = "/api/v1/namespaces/kube-system/configmaps";
const AWS_AUTH: &str = "/api/v1/namespaces/kube-system/configmaps/aws-auth";
const ATTEMPTS: u32 = 30;

/// One entry of `mapRoles`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RoleMapping {
    /// The IAM role.
    #[serde(rename = "rolearn")]
    pub role_arn: String,
    /// The Kubernetes user that the role acts as.
    pub username: String,
    /// That user's Kubernetes groups.
    pub groups: Vec<String>,
}

impl RoleMapping {
    /// The authenticator compares ARNs without regard to case.
    /// aws-iam-authenticator, pkg/mapper/configmap/configmap.go.
    fn is_for(&self, role_arn: &str) -> bool {
        self.role_arn.eq_ignore_ascii_case(role_arn)
    }

    /// Others' entries may hold anything, such as `groups:` with nothing after it.
    fn read(entry: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let groups = entry["groups"].as_array().into_iter().flatten().map(text).collect();
        Self { role_arn: text(&entry["rolearn"]), username: text(&entry["username"]), groups }
    }
}

impl Kube {
    /// The entries of `mapRoles` as they are written; none if there is no ConfigMap.
    pub async fn mapped_roles(&self) -> Result<Vec<RoleMapping>, Error> {
        let config_map = found(self.read(Request::get(AWS_AUTH)).await)?.unwrap_or_default();
        Ok(entries(map_roles(&config_map))?.iter().map(RoleMapping::read).collect())
    }

    /// Adds a role, or the groups that its entry lacks. It refuses to rename a user that someone has mapped.
    pub async fn map_role(&self, mapping: &RoleMapping) -> Result<(), Error> {
        let wanted = RoleMapping { role_arn: without_path(&mapping.role_arn), ..mapping.clone() };
        self.edit_roles(|entries| {
            // Of several entries for a role, the last one counts. aws-iam-authenticator, `saveMap`.
            let Some(entry) = entries.iter_mut().rfind(|e| RoleMapping::read(e).is_for(&wanted.role_arn)) else {
                entries.push(json!(wanted));
                return Ok(());
            };
            let RoleMapping { role_arn, username, mut groups } = RoleMapping::read(entry);
            if username != wanted.username {
                return Err(Error::Invalid(format!(
                    "aws-auth already maps {role_arn} to the user \"{username}\"; use another role, or remove that entry"
                )));
            }
            for group in &wanted.groups {
                if !groups.contains(group) {
                    groups.push(group.clone());
                    entry["groups"] = json!(groups);
                }
            }
            Ok(())
        })
        .await
    }

    /// Removes a role's entry, if it has one.
    pub async fn unmap_role(&self, role_arn: &str) -> Result<(), Error> {
        let role_arn = without_path(role_arn);
        self.edit_roles(|entries| {
            entries.retain(|entry| !RoleMapping::read(entry).is_for(&role_arn));
            Ok(())
        })
        .await
    }

    /// Writes only over the version that it read, and starts again when someone else got in between.
    async fn edit_roles(&self, edit: impl Fn(&mut Vec<Value>) -> Result<(), Error>) -> Result<(), Error> {
        let mut attempt = 0;
        loop {
            let live: Value = found(self.read(Request::get(AWS_AUTH)).await)?.unwrap_or_default();
            let before = entries(map_roles(&live))?;
            let mut after = before.clone();
            edit(&mut after)?;
            if after == before {
                return Ok(());
            }
            let data = json!({"mapRoles": rewrite(map_roles(&live), &before, &after)?});
            let write = match live["metadata"].get("resourceVersion") {
                Some(version) => {
                    Request::merge(AWS_AUTH, &json!({"metadata": {"resourceVersion": version}, "data": data}))
                }
                None => Request::new(Method::POST, CONFIG_MAPS)
                    .body(&json!({"metadata": {"name": "aws-auth"}, "data": data})),
            };
            attempt += 1;
            match self.send(write).await {
                Err(error) if (error.has_status(409) || error.has_status(404)) && attempt < ATTEMPTS => {
                    sleep(backoff(attempt / 5)).await;
                }
                outcome => return outcome.map(drop),
            }
        }
    }
}

fn map_roles(config_map: &Value) -> &str {
    config_map["data"]["mapRoles"].as_str().unwrap_or_default()
}

/// Keeps the lines of the entries that stay, with the comments above them, since people edit this list by
/// hand. A list in any style but one `-` per entry is written afresh.
fn rewrite(text: &str, before: &[Value], after: &[Value]) -> Result<String, Error> {
    let indent = text.lines().find(|line| line.trim_start().starts_with('-'));
    let indent = indent.and_then(|line| line.split('-').next()).unwrap_or_default();
    let (mut blocks, mut comments) = (Vec::<String>::new(), String::new());
    for line in text.lines() {
        comments += &format!("{line}\n");
        if line.starts_with(&format!("{indent}-")) {
            blocks.push(String::new());
        }
        if let Some(block) = blocks.last_mut()
            && !matches!(line.trim_start().chars().next(), None | Some('#'))
        {
            *block += &std::mem::take(&mut comments);
        }
    }
    let mut spliced = String::new();
    for entry in after {
        match before.iter().zip(&blocks).find(|(old, _)| *old == entry) {
            Some((_, block)) => spliced += block,
            None => spliced
                .extend(yaml(std::slice::from_ref(entry))?.lines().map(|line| format!("{indent}{line}\n"))),
        }
    }
    spliced += &comments;
    if entries(&spliced).is_ok_and(|entries| entries == after) { Ok(spliced) } else { yaml(after) }
}

fn yaml(entries: &[Value]) -> Result<String, Error> {
    serde_saphyr::to_string(&entries).map_err(unusable)
}

fn entries(text: &str) -> Result<Vec<Value>, Error> {
    Ok(serde_saphyr::from_str::<Option<_>>(text).map_err(unusable)?.unwrap_or_default())
}

fn unusable(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!(
        "mapRoles in ConfigMap kube-system/aws-auth is not a YAML list; mend it first: {cause}"
    ))
}

/// The authenticator sees a session's ARN, which has lost the role's path.
/// EKS User Guide, creating-access-entries.html.
fn without_path(role_arn: &str) -> String {
    match (role_arn.split_once(":role/"), role_arn.rsplit_once('/')) {
        (Some((account, _)), Some((_, name))) => format!("{account}:role/{name}"),
        _ => role_arn.into(),
    }
}
