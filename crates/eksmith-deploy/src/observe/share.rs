//! What exists of one owner's share of a cluster: its stacks, the control plane and the node groups.

use std::collections::BTreeMap;

use eksmith_core::cfn::{GroupRef, output};
use eksmith_core::facts::{Live, LiveGroup};
use eksmith_core::finding::Finding;
use eksmith_core::model::{Cluster, GroupKind, Target, Word};
use futures::{join, try_join};

use crate::{Aws, Result};

/// An answer, or the finding that the credentials are not for the account that the spec names.
pub type InAccount<T> = Result<T, Finding>;

/// What exists of one owner's share of a cluster, and who is asking.
pub async fn live(aws: &Aws, target: &Target) -> Result<Live> {
    let share = async { with_groups(aws, target, stacks_and_cluster(aws, target).await?).await };
    let (caller, live) = try_join!(aws.caller(), share)?;
    Ok(Live { caller, ..live })
}

/// Like [`live`], unless the spec names another account. Nothing else is concluded of that one.
pub async fn live_in_account(aws: &Aws, cluster: &Cluster) -> Result<InAccount<Live>> {
    match stacks_in_account(aws, cluster).await? {
        Ok(live) => with_groups(aws, &cluster.target, live).await.map(Ok),
        Err(refusal) => Ok(Err(refusal)),
    }
}

/// The finding if the spec names another account. It makes no call if the spec names none.
pub async fn check_account(aws: &Aws, cluster: &Cluster) -> Result<Option<Finding>> {
    match cluster.account {
        Some(_) => Ok(aws.caller().await?.check_account(cluster)),
        None => Ok(None),
    }
}

/// [`live_in_account`] but for the groups.
pub(crate) async fn stacks_in_account(aws: &Aws, cluster: &Cluster) -> Result<InAccount<Live>> {
    let (caller, live) = join!(aws.caller(), stacks_and_cluster(aws, &cluster.target));
    let caller = caller?;
    Ok(match caller.check_account(cluster) {
        Some(refusal) => Err(refusal),
        None => Ok(Live { caller, ..live? }),
    })
}

async fn stacks_and_cluster(aws: &Aws, target: &Target) -> Result<Live> {
    let (live, cluster) = try_join!(aws.owned_stacks(target), aws.describe_cluster(&target.name))?;
    Ok(Live { cluster, ..live })
}

async fn with_groups(aws: &Aws, target: &Target, live: Live) -> Result<Live> {
    Ok(Live { groups: groups(aws, target, groups_in(&live)).await?, ..live })
}

/// The groups that the stacks say they hold, each after its stack's name.
pub(crate) fn groups_in(live: &Live) -> Vec<(String, GroupRef)> {
    let named = live.stacks.iter().filter_map(|(stack_name, stack)| {
        let kind = GroupKind::from_word(stack.output(output::GROUP_TYPE)?)?;
        let name = stack.output(output::GROUP_NAME)?.to_owned();
        Some((stack_name.clone(), GroupRef { key: stack.part.key.clone(), kind, name }))
    });
    named.collect()
}

/// Those of the groups that exist, by stack name.
pub(crate) async fn groups(
    aws: &Aws,
    target: &Target,
    named: Vec<(String, GroupRef)>,
) -> Result<BTreeMap<String, LiveGroup>> {
    let (stack_names, groups): (Vec<_>, Vec<_>) = named.into_iter().unzip();
    let described = aws.describe_groups(target, &groups).await?;
    Ok(stack_names
        .into_iter()
        .zip(described)
        .filter_map(|(stack_name, group)| Some((stack_name, group?)))
        .collect())
}
