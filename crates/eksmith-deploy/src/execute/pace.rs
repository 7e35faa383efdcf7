//! How often to look again: the longer something has taken, the less a moment more matters.

use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, sleep_until};

use crate::Result;

/// How long polls may go on failing, each with all its retries, before the wait does.
const OUTAGE: Duration = Duration::from_mins(10);
/// Keeps many steps that poll at once within AWS's rate limits, which the cluster's controllers share.
const SPACING: Duration = Duration::from_millis(50);

/// The time between looks at something that has been going on for `age`: it adds about a hundredth.
pub fn tick(age: Duration) -> Duration {
    (age / 100).clamp(Duration::from_millis(100), Duration::from_secs(2))
}

/// Repeats a read through throttling and outages, since a failed poll is not a failed resource.
pub async fn through_outages<T, Read: Future<Output = Result<T>>>(read: impl Fn() -> Read) -> Result<T> {
    let began = Instant::now();
    loop {
        match read().await {
            Err(error) if error.is_transient() && began.elapsed() < OUTAGE => {
                sleep(tick(began.elapsed())).await
            }
            answer => return answer,
        }
    }
}

/// Shared by the steps of one run.
pub struct Pace {
    next_turn: Mutex<Instant>,
}

impl Pace {
    pub fn new() -> Self {
        Self { next_turn: Mutex::new(Instant::now()) }
    }

    /// Waits until it is time for another look at something that `began` then.
    pub async fn pause(&self, began: Instant) {
        sleep(tick(began.elapsed())).await;
        let mut next_turn = self.next_turn.lock().await;
        sleep_until(*next_turn).await;
        *next_turn = Instant::now() + SPACING;
    }

    /// Looks at once, and then again until `look` finds something.
    pub async fn until<T, Look: Future<Output = Result<Option<T>>>>(
        &self,
        look: impl Fn() -> Look,
    ) -> Result<T> {
        let began = Instant::now();
        loop {
            if let Some(found) = through_outages(&look).await? {
                return Ok(found);
            }
            self.pause(began).await;
        }
    }
}
