//! Objects that have load balancers made for them, which would outlive the cluster and block its network.
//! EKS API Reference, "DeleteCluster".

use std::time::Duration;

use serde::Deserialize;

use crate::client::concurrently;
use crate::error::found;
use crate::objects::collection;
use crate::resource::Object;
use crate::watch::Watch;
use crate::{Error, Kube, ObjectRef};

const KINDS: [(&str, &str); 3] =
    [("v1", "Service"), ("networking.k8s.io/v1", "Ingress"), ("gateway.networking.k8s.io/v1", "Gateway")];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Exposure {
    r#type: String,
}

impl Kube {
    /// Deletes the Services of type LoadBalancer, the Ingresses and the Gateways, and returns their names.
    ///
    /// It waits up to `timeout` for their controllers to let them go. Running out of time is no error,
    /// since a controller that is gone never will: ask AWS which load balancers are left.
    pub async fn delete_load_balancer_objects(&self, timeout: Duration) -> Result<Vec<String>, Error> {
        let deletions = KINDS.map(|(api_version, kind)| self.delete_exposed(api_version, kind, timeout));
        Ok(concurrently(deletions).await?.concat())
    }

    async fn delete_exposed(
        &self,
        api_version: &str,
        kind: &str,
        timeout: Duration,
    ) -> Result<Vec<String>, Error> {
        let exposed = |watch: &Watch<Object<Exposure>>| -> Vec<ObjectRef> {
            let objects =
                watch.iter().filter(|object| kind != "Service" || object.spec.r#type == "LoadBalancer");
            objects
                .map(|Object { metadata, .. }| ObjectRef {
                    api_version: api_version.into(),
                    kind: kind.into(),
                    namespace: Some(metadata.namespace.clone()),
                    name: metadata.name.clone(),
                })
                .collect()
        };
        let Some(mut watch) = found(Watch::open(self, [collection(api_version, kind, None)]).await)? else {
            return Ok(vec![]);
        };
        let objects = exposed(&watch);
        concurrently(objects.iter().map(|object| self.delete(object))).await?;
        watch.until(timeout, |watch| exposed(watch).is_empty()).await?;
        Ok(objects.iter().map(ToString::to_string).collect())
    }
}
