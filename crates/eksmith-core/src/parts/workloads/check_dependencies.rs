//! Whether a plan removes an add-on that running pods depend on.

use std::collections::BTreeSet;

use crate::cfn::Kind;
use crate::facts::workloads::{Pod, PodState, Workloads};
use crate::finding::Finding;
use crate::finding::workloads::PODS_DEPEND_ON_IT;
use crate::parts::checking::account::{AccountChecks, list};
use crate::parts::registry;
use crate::steps::Effect;

/// What an add-on does for pods.
#[derive(Clone, Copy)]
enum Duty {
    /// Something that every pod on an ordinary node needs.
    Provides(&'static str),
    /// It is the CSI driver of this name.
    Mounts(&'static str),
}

fn duty_of(addon: &str) -> Option<Duty> {
    Some(match addon {
        "coredns" => Duty::Provides("DNS"),
        "kube-proxy" => Duty::Provides("their way to Services"),
        "vpc-cni" => Duty::Provides("their network"),
        "aws-ebs-csi-driver" => Duty::Mounts("ebs.csi.aws.com"),
        "aws-efs-csi-driver" => Duty::Mounts("efs.csi.aws.com"),
        "aws-fsx-csi-driver" => Duty::Mounts("fsx.csi.aws.com"),
        "aws-mountpoint-s3-csi-driver" => Duty::Mounts("s3.csi.aws.com"),
        _ => return None,
    })
}

impl AccountChecks<'_> {
    /// Where the pods cannot be read, a cluster that has nodes is taken to run some.
    pub fn addons_in_use(&mut self) {
        if self.live_cluster().is_none() {
            return;
        }
        let removed =
            self.plan.changes.iter().filter(|it| it.part.kind == Kind::Addon && it.effect == Effect::Remove);
        for (part, duty) in removed.filter_map(|change| Some((&change.part, duty_of(&change.part.key)?))) {
            let has_nodes = self.facts.live.groups.values().any(|group| !group.instances.is_empty());
            let harm = match self.facts.survey.workloads.ask(()) {
                Some(Ok(workloads)) => harm(&part.key, duty, workloads),
                Some(Err(_)) if has_nodes => {
                    Some("could take running pods down, and they could not be read".into())
                }
                _ => None,
            };
            if let Some(harm) = harm {
                let message = format!("removing add-on `{}` {harm}", part.key);
                self.disrupts(Finding::new(PODS_DEPEND_ON_IT, registry::source(part), message));
            }
        }
    }
}

fn harm(addon: &str, duty: Duty, workloads: &Workloads) -> Option<String> {
    match duty {
        Duty::Provides(service) => {
            // Auto Mode's nodes bring all three themselves.
            let is_auto = |kind: &String| kind == "auto";
            let auto =
                workloads.nodes.iter().filter(|it| it.labels.get(super::COMPUTE_TYPE).is_some_and(is_auto));
            let auto = BTreeSet::from_iter(auto.map(|node| &node.name));
            let depends = |pod: &&Pod| {
                pod.state == PodState::Ready
                    && !pod.workload.belongs_to_node()
                    && pod.workload.name != addon
                    && pod.node.as_ref().is_some_and(|node| !auto.contains(node))
            };
            let dependants =
                BTreeSet::from_iter(workloads.pods.iter().filter(depends).map(|pod| &pod.workload));
            (!dependants.is_empty())
                .then(|| format!("takes {service} from running pods: {}", list(dependants)))
        }
        Duty::Mounts(driver) => {
            let volumes = workloads.volumes.iter().filter(|volume| volume.driver.as_deref() == Some(driver));
            let claims = volumes
                .flat_map(|volume| &volume.claim)
                .map(|(namespace, name)| format!("{namespace}/{name}"));
            let claims = BTreeSet::from_iter(claims);
            (!claims.is_empty()).then(|| format!("leaves bound volumes without a driver: {}", list(claims)))
        }
    }
}
