//! The lists from which a plan works out where pods can run.

use serde::de::DeserializeOwned;

use crate::budgets::BUDGETS;
use crate::client::Request;
use crate::error::found;
use crate::nodes::NODES;
use crate::resource::with_query;
use crate::{Error, Kube};

/// A kind of object that bears on where pods can run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Collection {
    /// Every node.
    Nodes,
    /// The pods that have not finished.
    Pods,
    /// Every DaemonSet.
    DaemonSets,
    /// Every PersistentVolume.
    Volumes,
    /// Every PodDisruptionBudget.
    Budgets,
    /// Every namespace.
    Namespaces,
    /// The node pools of Karpenter and of EKS Auto Mode.
    NodePools,
}

impl Collection {
    fn path(self) -> String {
        match self {
            Self::Nodes => NODES.into(),
            Self::Pods => {
                with_query("/api/v1/pods", "fieldSelector", "status.phase!=Succeeded,status.phase!=Failed")
            }
            Self::DaemonSets => "/apis/apps/v1/daemonsets".into(),
            Self::Volumes => "/api/v1/persistentvolumes".into(),
            Self::Budgets => BUDGETS.into(),
            Self::Namespaces => "/api/v1/namespaces".into(),
            Self::NodePools => "/apis/karpenter.sh/v1/nodepools".into(),
        }
    }
}

impl Kube {
    /// Lists a collection over all namespaces. One that the cluster does not know is empty.
    ///
    /// It holds one page of JSON at a time, so memory goes by what `T` keeps of each object.
    pub async fn all<T: DeserializeOwned>(&self, collection: Collection) -> Result<Vec<T>, Error> {
        let listing = found(self.list(Request::get(collection.path())).await)?;
        Ok(listing.map(|listing| listing.items).unwrap_or_default())
    }
}
