//! Which of EKS's images a group gets.

use crate::finding::change::NO_EKS_IMAGE;
use crate::finding::{Finding, KeyPath};
use crate::model::{Cluster, Version};
use crate::parts::{Request, Situation};

/// An image that AWS has published.
pub struct EksImage {
    pub id: String,
    /// What a managed group takes as its release version. Windows has none.
    pub release: Option<String>,
}

/// Which series of images a group boots. When this changes, the image is chosen again.
pub fn pinned_for(cluster: &Cluster, key: &str, version: Version) -> Option<String> {
    Some(cluster.node_groups.get(key)?.image_flavour()?.image_parameter(version))
}

pub fn newest(
    Situation { cluster, facts, .. }: Situation,
    request: &Request,
    findings: &mut Vec<Finding>,
) -> Option<EksImage> {
    let (key, version) = (&request.part.key, request.version);
    let flavour = cluster.node_groups.get(key)?.image_flavour()?;
    let published = |name: String| facts.survey.image_parameters.need(name).cloned().flatten();
    let release = flavour.release_parameter(version).and_then(published);
    let id = published(flavour.image_parameter(version));
    if id.is_none() {
        let message = format!("there is no image at {}", flavour.image_parameter(version));
        findings.push(Finding::new(NO_EKS_IMAGE, KeyPath::group(key).keys("os"), message));
    }
    Some(EksImage { id: id?, release })
}
