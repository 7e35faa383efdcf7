//! The autoscalers, as far as the spec alone tells.

use crate::finding::KeyPath;
use crate::finding::reading::{INVALID_VALUE, UNUSED};
use crate::model::Autoscaler;
use crate::parts::checking::spec::SpecChecks;
use crate::suggest::quoted;

impl SpecChecks<'_> {
    pub fn autoscaler(&mut self) {
        let cluster = self.cluster;

        let Autoscaler::ClusterAutoscaler { image, args } = &cluster.autoscaler else { return };
        let path = KeyPath::of("autoscaler");
        self.image(image.as_deref(), path.keys("image"));
        for arg in args.iter().filter(|arg| !arg.starts_with('-') || arg.contains(" --")) {
            let help = "Write each flag as an item of the list, with its value after `=`.";
            self.advise(
                INVALID_VALUE,
                path.keys("args").name(arg),
                format!("{} is not one flag", quoted(arg)),
                help,
            );
        }
        if !cluster.node_groups.values().any(|group| group.autoscale) {
            self.advise(
                UNUSED,
                path,
                "the Cluster Autoscaler has no group to size",
                "It sizes this spec's groups that do not set `autoscale: false`.",
            );
        }
    }
}
