//! The values that a plan could only point at.

use std::collections::BTreeMap;
use std::sync::Arc;

use eksmith_core::model::Pairs;
use eksmith_core::plan::{Binding, Deployment};
use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use tokio::sync::OnceCell;

use super::Task;
use crate::aws::StackView;
use crate::aws::write::StackRequest;
use crate::{Error, Result};

impl<'a> Task<'a> {
    pub(super) async fn stack_request(self, deployment: &'a Deployment) -> Result<StackRequest<'a>> {
        let parameters = try_join_all(deployment.parameters.iter().map(|(key, binding)| async move {
            let value = if *binding == Binding::Previous { None } else { Some(self.resolve(binding).await?) };
            Ok::<_, Error>((key.clone(), value))
        }));
        Ok(StackRequest {
            name: &deployment.stack,
            template: eksmith_core::cfn::body(&deployment.template),
            parameters: BTreeMap::from_iter(parameters.await?),
            tags: &deployment.tags,
        })
    }

    pub(super) fn resolve(self, binding: &'a Binding) -> BoxFuture<'a, Result<String>> {
        let value = async move {
            match binding {
                Binding::Text(text) => Ok(text.clone()),
                Binding::Output { stack, key } => (self.outputs(stack).await?.remove(key))
                    .ok_or_else(|| Error::Failed(format!("stack {stack} has no output {key}"))),
                Binding::Cluster(attribute) => {
                    let value = self.run.cluster().await?.and_then(|cluster| cluster.attribute(*attribute));
                    let name = &self.target.name;
                    value.ok_or_else(|| {
                        Error::Failed(format!("EKS reports no {attribute:?} for cluster {name}"))
                    })
                }
                Binding::List(items) => {
                    Ok(try_join_all(items.iter().map(|it| self.resolve(it))).await?.join(","))
                }
                Binding::LiveSize { group, size } => {
                    let live = self.find(group).await?;
                    Ok(live.map_or(size.desired, |live| size.settle(live.desired)).to_string())
                }
                Binding::Previous => {
                    Err(Error::PlanDamaged { reason: "only a parameter has a previous value".into() })
                }
            }
        };
        value.boxed()
    }

    /// Read once however many steps ask, and not at all for a stack that this run has deployed.
    async fn outputs(self, stack: &str) -> Result<Pairs> {
        let known = self.run.outputs.lock().await.entry(stack.to_owned()).or_default().clone();
        let read = || async {
            let found = self.aws.view_stack(stack).await?;
            found.map(|it| it.outputs).ok_or_else(|| Error::Failed(format!("stack {stack} does not exist")))
        };
        known.get_or_try_init(read).await.cloned()
    }

    pub(super) async fn remember_outputs(self, stack: StackView) {
        self.run.outputs.lock().await.insert(stack.name, Arc::new(OnceCell::from(stack.outputs)));
    }
}
