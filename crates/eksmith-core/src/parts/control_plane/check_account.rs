//! Whether a control plane can be made under its name and with its key, and whether EKS will delete it.

use crate::cfn::{Kind, names};
use crate::finding::KeyPath;
use crate::finding::account::{BLOCKS_DELETION, NAME_TAKEN};
use crate::parts::checking::account::AccountChecks;

impl AccountChecks<'_> {
    pub fn cluster_name(&mut self) {
        if self.creates(Kind::Cluster) && self.facts.live.cluster.is_some() && self.live_cluster().is_none() {
            let target = &self.cluster.target;
            let message = format!(
                "{} has a cluster called `{}`, which this spec did not make",
                target.region, target.name
            );
            let help = "Choose another name, or use `attach` to add node groups to that cluster.";
            self.advise(NAME_TAKEN, &KeyPath::of("name"), message, help);
        }
    }

    pub fn secrets_key(&mut self) {
        let key = self.cluster.control_plane.as_ref().and_then(|plane| plane.secrets_key.as_deref());
        if let Some(id) = key.filter(|_| self.creates(Kind::Cluster)) {
            self.usable_key(id, "KMS key", &KeyPath::of("controlPlane.secretsKey"));
        }
    }

    /// What would make EKS refuse to delete the cluster. EKS API Reference, "DeleteCluster".
    pub fn deletion(&mut self) -> Option<()> {
        self.live_cluster()?;
        let at = KeyPath::of("name");
        let owner = names::owner(&self.cluster.target);
        let groups = self.foreign_groups(&at).into_iter().map(|name| ("managed node group", name));
        let profiles = self.ask(&self.facts.survey.fargate_profiles, (), &at).into_iter().flatten();
        let profiles = profiles.filter(|(_, tags)| tags.get(names::OWNER_TAG) != Some(&owner));
        for (noun, name) in groups.chain(profiles.map(|(name, _)| ("Fargate profile", name))) {
            let message =
                format!("{noun} `{name}` is not this spec's, and EKS deletes no cluster that has one");
            self.report(BLOCKS_DELETION, &at, message);
        }
        None
    }
}
