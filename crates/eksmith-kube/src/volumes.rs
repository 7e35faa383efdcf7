//! Persistent volumes: which are tied to a zone, and which are still attached to a node.
//!
//! A caller who may drain but not read volumes is told of none.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;

use crate::client::Request;
use crate::error::allowed;
use crate::pods::NodeSelector;
use crate::resource::Object;
use crate::watch::Watch;
use crate::{Error, Kube};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeSpec {
    claim_ref: ClaimRef,
    node_affinity: VolumeAffinity,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimRef {
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct VolumeAffinity {
    required: NodeSelector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AttachmentSpec {
    node_name: String,
}

impl Kube {
    /// The claims whose volume is in one zone, as `namespace/name`.
    pub(crate) async fn zonal_claims(&self) -> Result<BTreeSet<String>, Error> {
        let volumes = self.list::<Object<VolumeSpec>>(Request::get("/api/v1/persistentvolumes")).await;
        let volumes = allowed(volumes)?.map(|listing| listing.items).unwrap_or_default();
        let zonal =
            volumes.iter().map(|volume| &volume.spec).filter(|it| it.node_affinity.required.names_a_zone());
        Ok(zonal
            .map(|VolumeSpec { claim_ref, .. }| format!("{}/{}", claim_ref.namespace, claim_ref.name))
            .collect())
    }

    /// Waits until no VolumeAttachment names these nodes, and returns those that one still names at the timeout.
    pub(crate) async fn await_detachment(
        &self,
        nodes: &BTreeSet<String>,
        timeout: Duration,
    ) -> Result<Vec<String>, Error> {
        let attached = |attachments: &Watch<Object<AttachmentSpec>>| -> Vec<String> {
            let named: BTreeSet<_> = attachments.iter().map(|it| it.spec.node_name.clone()).collect();
            named.intersection(nodes).cloned().collect()
        };
        let attachments = Watch::open(self, ["/apis/storage.k8s.io/v1/volumeattachments".into()]).await;
        let Some(mut attachments) = allowed(attachments)? else { return Ok(vec![]) };
        attachments.until(timeout, |attachments| attached(attachments).is_empty()).await?;
        Ok(attached(&attachments))
    }
}
