//! Objects that eksmith keeps in a cluster, by server-side apply.

use std::collections::BTreeMap;
use std::fmt;

use http::Method;
use kube::core::{ApiResource, GroupVersionKind};
use serde::Serialize;
use serde_json::{Value, json};

use crate::client::{Request, concurrently};
use crate::error::found;
use crate::resource::{Object, escape, with_query};
use crate::{Error, Kube};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const LISTED_KINDS: [(&str, &str); 8] = [
    ("v1", "ServiceAccount"),
    (RBAC, "ClusterRole"),
    (RBAC, "ClusterRoleBinding"),
    (RBAC, "Role"),
    (RBAC, "RoleBinding"),
    ("apps/v1", "Deployment"),
    ("v1", "ConfigMap"),
    ("policy/v1", "PodDisruptionBudget"),
];

/// Names one object.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectRef {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Absent for kinds that belong to the whole cluster.
    pub namespace: Option<String>,
    /// Its name within its kind and namespace.
    pub name: String,
}

/// An object's name and marks, without its content.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ObjectInfo {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Absent for kinds that belong to the whole cluster.
    pub namespace: Option<String>,
    /// Its name within its kind and namespace.
    pub name: String,
    /// All its labels, whoever set them.
    pub labels: BTreeMap<String, String>,
    /// All its annotations, whoever set them.
    pub annotations: BTreeMap<String, String>,
}

impl ObjectRef {
    /// The object that a manifest describes.
    pub fn of(manifest: &Value) -> Result<Self, Error> {
        let text = |pointer: &str| match manifest.pointer(pointer) {
            Some(Value::String(text)) if !text.is_empty() => Ok(text.clone()),
            _ => Err(Error::Invalid(format!("a manifest has no {}", pointer[1..].replace('/', ".")))),
        };
        Ok(Self {
            api_version: text("/apiVersion")?,
            kind: text("/kind")?,
            namespace: text("/metadata/namespace").ok(),
            name: text("/metadata/name")?,
        })
    }

    fn path(&self) -> Result<String, Error> {
        // Without a name the path would be that of the whole collection.
        if self.name.is_empty() {
            return Err(Error::Invalid(format!("a {} has no name", self.kind)));
        }
        Ok(format!(
            "{}/{}",
            collection(&self.api_version, &self.kind, self.namespace.as_deref()),
            escape(&self.name)
        ))
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

impl From<&ObjectInfo> for ObjectRef {
    fn from(info: &ObjectInfo) -> Self {
        let ObjectInfo { api_version, kind, namespace, name, .. } = info.clone();
        Self { api_version, kind, namespace, name }
    }
}

/// The path of a kind's objects. Its plural follows by rule, which spares a round of discovery.
pub(crate) fn collection(api_version: &str, kind: &str, namespace: Option<&str>) -> String {
    let root = if api_version.contains('/') { "apis" } else { "api" };
    let scope = namespace.map(|namespace| format!("/namespaces/{}", escape(namespace))).unwrap_or_default();
    let plural = ApiResource::from_gvk(&GroupVersionKind::gvk("", "", kind)).plural;
    format!("/{root}/{api_version}{scope}/{}", escape(&plural))
}

impl Kube {
    /// Applies manifests side by side, namespaces first. Those of a namespaced kind must name their namespace.
    pub async fn apply(&self, objects: &[Value], field_manager: &str) -> Result<(), Error> {
        let (mut namespaces, mut others) = (vec![], vec![]);
        for manifest in objects {
            let object = ObjectRef::of(manifest)?;
            let batch = if object.kind == "Namespace" { &mut namespaces } else { &mut others };
            batch.push(self.send(Request::apply(&object.path()?, manifest, field_manager)));
        }
        concurrently(namespaces).await?;
        concurrently(others).await.map(drop)
    }

    /// The service accounts, roles, bindings, deployments, config maps and budgets that match a label
    /// selector, in every namespace.
    pub async fn list_labelled(&self, selector: &str) -> Result<Vec<ObjectInfo>, Error> {
        let list = |(api_version, kind): (&'static str, &'static str)| async move {
            let path = with_query(&collection(api_version, kind, None), "labelSelector", selector);
            let objects = self.list::<Object>(Request::get(path).metadata_only()).await?.items;
            Ok(objects.into_iter().map(move |Object { metadata, .. }| ObjectInfo {
                api_version: api_version.into(),
                kind: kind.into(),
                namespace: Some(metadata.namespace).filter(|namespace| !namespace.is_empty()),
                name: metadata.name,
                labels: metadata.labels,
                annotations: metadata.annotations,
            }))
        };
        let lists = concurrently(LISTED_KINDS.map(list)).await?;
        Ok(lists.into_iter().flatten().collect())
    }

    /// Asks for an object's deletion, if it exists.
    pub async fn delete(&self, object: &ObjectRef) -> Result<(), Error> {
        found(self.send(Request::new(Method::DELETE, object.path()?)).await).map(drop)
    }

    /// Drops the fields that only `field_manager` has set and leaves the object, if it exists.
    pub async fn release(&self, object: &ObjectRef, field_manager: &str) -> Result<(), Error> {
        let path = object.path()?;
        let Some(live) = found(self.read::<Object>(Request::get(&path)).await)? else { return Ok(()) };
        // With the uid, an object that goes meanwhile is a conflict rather than made again.
        let metadata = json!({"name": object.name, "uid": live.metadata.uid});
        let nothing = json!({"apiVersion": object.api_version, "kind": object.kind, "metadata": metadata});
        match self.send(Request::apply(&path, &nothing, field_manager)).await {
            Err(error) if error.has_status(409) => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    /// Makes a namespace unless it exists, and claims none of its fields.
    pub async fn ensure_namespace(&self, name: &str) -> Result<(), Error> {
        let namespace = json!({"metadata": {"name": name}});
        match self.send(Request::new(Method::POST, "/api/v1/namespaces").body(&namespace)).await {
            Err(error) if error.has_status(409) => Ok(()),
            outcome => outcome.map(drop),
        }
    }
}
