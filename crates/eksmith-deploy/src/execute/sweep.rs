//! Removing the load balancers and nodes that were made from inside a cluster, and listing what stays.

use std::time::Duration;

use eksmith_core::cfn::Kind;
use eksmith_core::cfn::names;
use eksmith_kube::wording::brief;
use futures::future::try_join_all;
use tokio::time::Instant;

use super::Task;
use super::ownership::{made_by_cluster, within};
use crate::aws::write::BalancerKind;
use crate::error::OrAbsent;
use crate::{Error, Result};

/// How long the cluster's controllers get to remove their own load balancers, which they do most tidily.
const CONTROLLERS: Duration = Duration::from_mins(2);
/// How long a thing may take to go once it has been deleted.
pub(super) const DELETION_TIMEOUT: Duration = Duration::from_mins(10);

impl Task<'_> {
    pub(super) async fn sweep_load_balancers(self) -> Result<()> {
        let vpc = self.vpc_to_sweep().await?;
        // A broken cluster must not keep itself from being destroyed.
        if let Ok(Ok(kube)) = self.run.kube_if_open().await
            && let Err(error) = kube.delete_load_balancer_objects(CONTROLLERS).await
        {
            self.warn(format!("its Services and Ingresses were not all deleted: {error}"));
        }
        self.until_none_left(|| async {
            // A controller may delete one between the listing and the reading of its tags.
            let Some(mut ours) = self.aws.balancers(vpc.as_deref()).await.or_absent()? else {
                return Ok(vec!["load balancers".into()]);
            };
            ours.retain(|balancer| made_by_cluster(self.target, &balancer.tags));
            let (groups, balancers): (Vec<_>, Vec<_>) =
                ours.iter().partition(|it| it.kind == BalancerKind::TargetGroup);
            for kind in [balancers, groups] {
                try_join_all(kind.into_iter().map(|balancer| async {
                    match self.aws.delete_balancer(balancer).await {
                        // A target group is in use until its load balancer's listeners have gone.
                        // ELBv2 API Reference, "DeleteTargetGroup".
                        Err(error) if error.code() == Some("ResourceInUse") => Ok(()),
                        other => other,
                    }
                }))
                .await?;
            }
            Ok(ours.into_iter().map(|balancer| balancer.id).collect())
        })
        .await
    }

    pub(super) async fn sweep_karpenter(self) -> Result<()> {
        let (aws, target) = (self.aws, self.target);
        let vpc = self.vpc_to_sweep().await?;
        let owned = format!("tag:{}", names::cluster_tag(target));
        let nodes = within(vpc.as_deref(), &[(&owned, "owned"), ("tag-key", "karpenter.sh/nodepool")]);
        self.until_none_left(|| async {
            let instances = aws.instances_where(&nodes).await?;
            let running = instances.iter().filter(|instance| !instance.shutting_down);
            aws.terminate_instances(&Vec::from_iter(running.map(|instance| instance.id.clone()))).await?;
            Ok(instances.into_iter().map(|instance| instance.id).collect())
        })
        .await?;

        const NODE_CLASS: &str = "karpenter.k8s.aws/ec2nodeclass";
        let mut templates = aws.launch_templates_where(&[("tag-key", NODE_CLASS)]).await?;
        templates.retain(|(_, tags)| made_by_cluster(target, tags));
        try_join_all(templates.iter().map(|(id, _)| aws.delete_launch_template(id))).await?;

        // IAM is global, and another region may have a cluster of the same name.
        let mut profiles = match aws.instance_profiles_named(&format!("{}_", target.name)).await {
            // Most clusters never ran Karpenter, and a profile that stays blocks nothing but its role.
            Err(error) if error.is_denied() => {
                self.warn(format!("Karpenter's instance profiles, if there are any, stay: {error}"));
                return Ok(());
            }
            other => other?,
        };
        profiles.retain(|profile| {
            made_by_cluster(target, &profile.tags)
                && profile.tags.contains_key(NODE_CLASS)
                && profile.tags.get("topology.kubernetes.io/region") == Some(&target.region.0)
        });
        try_join_all(profiles.iter().map(|profile| aws.delete_instance_profile(profile))).await.map(drop)
    }

    pub(super) async fn list_kept(self) -> Result<()> {
        let list = async {
            let owned = format!("tag:{}", names::cluster_tag(self.target));
            for (id, size) in self.aws.lasting_volumes(&[(&owned, "owned")]).await? {
                self.kept(format!("volume {id} ({size} GiB)"));
            }
            let (log_group, stack) =
                (names::log_group(self.target), names::stack(self.target, &Kind::Logs.into(), 1));
            if self.aws.log_retention(&log_group).await?.is_some()
                && self.aws.view_stack(&stack).await?.is_none()
            {
                self.kept(format!("log group {log_group}"));
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = list.await {
            self.warn(format!("the list of what is kept may be incomplete: {error}"));
        }
        Ok(())
    }

    /// Repeats `pass`, which deletes what it finds and returns that, until it finds nothing.
    pub(super) async fn until_none_left<Pass: Future<Output = Result<Vec<String>>>>(
        self,
        pass: impl Fn() -> Pass,
    ) -> Result<()> {
        let began = Instant::now();
        let look = || async {
            let found = pass().await?;
            if found.is_empty() {
                return Ok(Some(()));
            } else if began.elapsed() > DELETION_TIMEOUT {
                return Err(Error::Failed(format!(
                    "still there after {}: {}",
                    brief(DELETION_TIMEOUT),
                    found.join(", ")
                )));
            }
            self.progress(format!("deleting {}", found.join(", ")));
            Ok(None)
        };
        self.run.pace.until(look).await
    }
}
