//! Kubernetes objects, role mappings, and the drainer's package.

use std::collections::{BTreeMap, BTreeSet};

use eksmith_core::cfn::names;
use eksmith_core::facts::{ObjectId, Package};
use eksmith_core::model::Pairs;
use eksmith_core::plan::Binding;
use eksmith_kube::{ObjectRef, RoleMapping};
use futures::future::try_join_all;
use serde_json::Value;

use super::Task;
use crate::{Error, Result};

impl<'a> Task<'a> {
    pub(super) async fn apply_objects(
        self,
        objects: &[Value],
        fill: &'a BTreeMap<String, Binding>,
    ) -> Result<()> {
        let values = try_join_all(fill.values().map(|binding| self.resolve(binding))).await?;
        let values: Pairs = fill.keys().cloned().zip(values).collect();
        let mut objects = objects.to_vec();
        objects.iter_mut().for_each(|object| fill_in(object, &values));

        let kube = self.run.kube().await?;
        let namespaces = objects.iter().filter_map(|object| object.pointer("/metadata/namespace")?.as_str());
        let namespaces: BTreeSet<&str> = namespaces.filter(|name| *name != "kube-system").collect();
        try_join_all(namespaces.into_iter().map(|name| kube.ensure_namespace(name))).await?;
        Ok(kube.apply(&objects, &self.field_manager()).await?)
    }

    pub(super) async fn remove_objects(self, objects: &[ObjectId]) -> Result<()> {
        let (kube, manager) = (&self.run.kube().await?, &self.field_manager());
        let removals =
            objects.iter().cloned().map(|ObjectId { api_version, kind, namespace, name }| async move {
                let is_the_users = kind == "ServiceAccount" && !name.starts_with("eksmith-");
                let object = ObjectRef { api_version, kind, namespace, name };
                if is_the_users { kube.release(&object, manager).await } else { kube.delete(&object).await }
            });
        Ok(try_join_all(removals).await.map(drop)?)
    }

    pub(super) async fn map_role(self, role: &'a Binding, username: &str, groups: &[String]) -> Result<()> {
        let role_arn = self.resolve(role).await?;
        let mapping = RoleMapping { role_arn, username: username.to_owned(), groups: groups.to_vec() };
        Ok(self.run.kube().await?.map_role(&mapping).await?)
    }

    pub(super) async fn unmap_role(self, role: &str) -> Result<()> {
        Ok(self.run.kube().await?.unmap_role(role).await?)
    }

    pub(super) async fn upload_package(self, bucket: &'a Binding, package: &Package) -> Result<()> {
        let unreadable = |error| Error::Failed(format!("cannot read {}: {error}", package.path.display()));
        let bytes = tokio::fs::read(&package.path).await.map_err(unreadable)?;
        if !package.key.contains(&names::digest(&bytes, 64)) {
            return Err(Error::PackageChanged { path: package.path.clone() });
        }
        self.aws.put_object(self.account, &self.resolve(bucket).await?, &package.key, bytes).await
    }

    fn field_manager(self) -> String {
        format!("eksmith-{}", names::owner_id(self.target))
    }
}

/// Only a whole string is replaced, so that users' text that merely holds a key stays as it is.
fn fill_in(value: &mut Value, values: &Pairs) {
    match value {
        Value::String(text) => {
            if let Some(filled) = values.get(text) {
                text.clone_from(filled);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill_in(item, values)),
        Value::Object(fields) => fields.values_mut().for_each(|field| fill_in(field, values)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_whole_values_are_filled_in() {
        let mut object = json!({"@key@": ["@key@", "--flag=@key@", {"deep": "@key@"}]});
        fill_in(&mut object, &Pairs::from([("@key@".into(), "value".into())]));
        assert_eq!(object, json!({"@key@": ["value", "--flag=@key@", {"deep": "value"}]}));
    }
}
