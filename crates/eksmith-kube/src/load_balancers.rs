//! Objects that have load balancers made for them, which would outlive the cluster and block its network.
//! EKS API Reference, "DeleteCluster".

use std::time::Duration;

use serde::Deserialize;

use crate::client::{Request, concurrently};
use crate::error::found;
use crate::objects::collection;
use crate::resource::Object;
use crate::watch::Watch;
use crate::{Error, Kube, ObjectRef};

const KINDS: [(&str, &str); 3] =
    [("v1", "Service"), ("networking.k8s.io/v1", "Ingress"), ("gateway.networking.k8s.io/v1", "Gateway")];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Exposure {
    r#type: String,
    target_type: String,
}

/// How long load balancers get to let go of a node. EKS waits as long. EKS User Guide,
/// managed-node-update-behavior.html.
pub const DEREGISTRATION: Duration = Duration::from_secs(60);

/// The AWS Load Balancer Controller and Auto Mode each make one for every target group that they fill.
const BINDINGS: [&str; 2] =
    ["/apis/elbv2.k8s.aws/v1beta1/targetgroupbindings", "/apis/eks.amazonaws.com/v1/targetgroupbindings"];

/// Whether a Service's load balancer sends to nodes, as it does unless told to send straight to pods.
fn targets_nodes(service: &Object<Exposure>) -> bool {
    let setting = |name| {
        let key = format!("service.beta.kubernetes.io/aws-load-balancer-{name}");
        service.metadata.annotations.get(&key).map(String::as_str)
    };
    service.spec.r#type == "LoadBalancer"
        && setting("nlb-target-type") != Some("ip")
        && setting("type") != Some("nlb-ip")
}

impl Kube {
    /// Whether a load balancer may have the cluster's nodes as its targets. For a caller who may not look, it may.
    pub(crate) async fn may_have_instance_targets(&self) -> Result<bool, Error> {
        let any = |path: &'static str, is_one: fn(&Object<Exposure>) -> bool| async move {
            match found(self.list(Request::get(path)).await) {
                Err(error) if error.has_status(403) => Ok(true),
                listing => Ok(listing?.is_some_and(|listing| listing.items.iter().any(is_one))),
            }
        };
        let [own, auto_mode] =
            BINDINGS.map(|path| any(path, |binding| binding.spec.target_type == "instance"));
        let (services, own, auto_mode) =
            tokio::try_join!(any("/api/v1/services", targets_nodes), own, auto_mode)?;
        Ok(services || own || auto_mode)
    }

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
