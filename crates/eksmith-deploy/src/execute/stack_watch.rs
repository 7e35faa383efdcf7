//! Waiting for stacks. One listing serves every waiter, so calls do not grow with their number.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::future::try_join_all;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep_until};

use super::pace::{through_outages, tick};
use crate::aws::StackView;
use crate::{Aws, Result};

/// Waits until CloudFormation is working on none of these stacks.
pub async fn await_settled(aws: &Aws, stacks: &[String]) -> Result<()> {
    let watch = StackWatch::default();
    let settled = try_join_all(
        stacks
            .iter()
            .map(|name| async { watch.settled(aws, aws.view_stack(name).await?, Instant::now()).await }),
    );
    watch.serve(aws, settled).await.map(drop)
}

#[derive(Default)]
pub struct StackWatch {
    waiters: Mutex<Vec<Waiter>>,
    joined: Notify,
}

struct Waiter {
    id: String,
    status: String,
    began: Instant,
    wake: oneshot::Sender<()>,
}

impl StackWatch {
    /// Polls for as long as `work` runs. Waiting is only possible within it.
    pub async fn serve<T>(&self, aws: &Aws, work: impl Future<Output = T>) -> T {
        tokio::select! {
            done = work => done,
            never = self.poll(aws) => match never {},
        }
    }

    /// The stack once it seems to have left `status`, for an operation that `began` then. `None`: it is gone.
    pub async fn next(&self, aws: &Aws, id: &str, status: &str, began: Instant) -> Result<Option<StackView>> {
        let (wake, woken) = oneshot::channel();
        self.waiters().push(Waiter { id: id.to_owned(), status: status.to_owned(), began, wake });
        self.joined.notify_one();
        let _ = woken.await;
        // The listing may lag behind, so only the stack's own description counts.
        through_outages(|| aws.view_stack(id)).await
    }

    /// The stack once CloudFormation has stopped working on it.
    pub async fn settled(
        &self,
        aws: &Aws,
        mut stack: Option<StackView>,
        began: Instant,
    ) -> Result<Option<StackView>> {
        while let Some(busy) = stack.as_ref().filter(|stack| stack.is_busy()) {
            stack = self.next(aws, &busy.id, &busy.status, began).await?;
        }
        Ok(stack)
    }

    async fn poll(&self, aws: &Aws) -> std::convert::Infallible {
        let mut looked = Instant::now();
        loop {
            let Some(youngest) = self.youngest() else {
                self.joined.notified().await;
                looked = Instant::now();
                continue;
            };
            tokio::select! {
                () = sleep_until(looked + tick(youngest)) => {}
                () = self.joined.notified() => continue,
            }
            // Those who join from here on are not judged by a listing older than their request.
            let asking = std::mem::take(&mut *self.waiters());
            // If the listing fails for good, each waiter looks for itself, and meets any fault there.
            let busy = through_outages(|| aws.busy_stacks()).await.unwrap_or_default();
            looked = Instant::now();
            for waiter in asking {
                if busy.get(&waiter.id) == Some(&waiter.status) && !waiter.wake.is_closed() {
                    self.waiters().push(waiter);
                } else {
                    let _ = waiter.wake.send(());
                }
            }
        }
    }

    fn youngest(&self) -> Option<Duration> {
        self.waiters().iter().map(|waiter| waiter.began.elapsed()).min()
    }

    fn waiters(&self) -> MutexGuard<'_, Vec<Waiter>> {
        self.waiters.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
