//! Load balancers of both generations, and target groups.

use eksmith_core::model::Pairs;
use futures::future::try_join_all;
use futures::try_join;

use crate::aws::{IamAction, pairs};
use crate::error::OrAbsent;
use crate::{Aws, Result};

/// The most that either generation's DescribeTags takes. Both ELB API References, "DescribeTags".
const IDS_PER_CALL: usize = 20;

/// In the order in which they can be deleted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BalancerKind {
    Classic,
    Current,
    TargetGroup,
}

pub struct Balancer {
    pub kind: BalancerKind,
    /// The name of a classic one, and otherwise the ARN.
    pub id: String,
    pub tags: Pairs,
}

impl Aws {
    /// All in the VPC, or in the region if none is given.
    pub(crate) async fn balancers(&self, vpc: Option<&str>) -> Result<Vec<Balancer>> {
        const LIST: IamAction = IamAction::ElbDescribeLoadBalancers;
        let classic = self.elb().describe_load_balancers().into_paginator().items().send().try_collect();
        let current = self.elbv2().describe_load_balancers().into_paginator().items().send().try_collect();
        let groups = self.elbv2().describe_target_groups().into_paginator().items().send().try_collect();
        let (classic, current, groups) = try_join!(
            self.call(LIST, classic),
            self.call(LIST, current),
            self.call(IamAction::ElbDescribeTargetGroups, groups)
        )?;
        let inside =
            |id: Option<String>, own: Option<String>| id.filter(|_| vpc.is_none() || own.as_deref() == vpc);
        let ids: [(_, Vec<_>); 3] = [
            (
                BalancerKind::Classic,
                classic.into_iter().filter_map(|it| inside(it.load_balancer_name, it.vpc_id)).collect(),
            ),
            (
                BalancerKind::Current,
                current.into_iter().filter_map(|it| inside(it.load_balancer_arn, it.vpc_id)).collect(),
            ),
            (
                BalancerKind::TargetGroup,
                groups.into_iter().filter_map(|it| inside(it.target_group_arn, it.vpc_id)).collect(),
            ),
        ];
        let calls =
            ids.iter().flat_map(|(kind, ids)| ids.chunks(IDS_PER_CALL).map(|ids| self.with_tags(*kind, ids)));
        Ok(try_join_all(calls.collect::<Vec<_>>()).await?.into_iter().flatten().collect())
    }

    async fn with_tags(&self, kind: BalancerKind, ids: &[String]) -> Result<Vec<Balancer>> {
        const ACTION: IamAction = IamAction::ElbDescribeTags;
        let balancer =
            |id: Option<&str>, tags| Balancer { kind, id: id.unwrap_or_default().to_owned(), tags };
        if kind == BalancerKind::Classic {
            let request = self.elb().describe_tags().set_load_balancer_names(Some(ids.to_vec()));
            let reply = self.call(ACTION, request.send()).await?;
            let found = reply.tag_descriptions().iter().map(|it| {
                balancer(
                    it.load_balancer_name(),
                    pairs(it.tags().iter().map(|tag| (Some(tag.key()), tag.value()))),
                )
            });
            return Ok(found.collect());
        }
        let request = self.elbv2().describe_tags().set_resource_arns(Some(ids.to_vec()));
        let reply = self.call(ACTION, request.send()).await?;
        let found = reply.tag_descriptions().iter();
        Ok(found
            .map(|it| {
                balancer(it.resource_arn(), pairs(it.tags().iter().map(|tag| (tag.key(), tag.value()))))
            })
            .collect())
    }

    pub(crate) async fn delete_balancer(&self, balancer: &Balancer) -> Result<()> {
        const ACTION: IamAction = IamAction::ElbDeleteLoadBalancer;
        let id = &balancer.id;
        let answer = match balancer.kind {
            BalancerKind::Classic => self
                .call(ACTION, self.elb().delete_load_balancer().load_balancer_name(id).send())
                .await
                .map(drop),
            BalancerKind::Current => self
                .call(ACTION, self.elbv2().delete_load_balancer().load_balancer_arn(id).send())
                .await
                .map(drop),
            BalancerKind::TargetGroup => {
                let request = self.elbv2().delete_target_group().target_group_arn(id);
                self.call(IamAction::ElbDeleteTargetGroup, request.send()).await.map(drop)
            }
        };
        answer.or_absent().map(drop)
    }
}
