//! The hold that a writing run has on a cluster, so that two never work on it at once.

use std::fmt;
use std::time::Duration;

use eksmith_core::cfn::names;
use eksmith_core::model::Target;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use crate::aws::write::{StoredParameter, unique_token};
use crate::{Aws, Error, Result};

/// How long a lease stands after its last write.
const LIFETIME: Duration = Duration::from_secs(60);
const RENEWAL: Duration = Duration::from_secs(20);
/// After that long, a lease that cannot be released is left to expire.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(10);

/// Who holds a lease.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    /// The name of a user or a program.
    pub who: String,
    /// The machine that the run is on.
    pub host: String,
    /// The id of its process there.
    pub pid: u32,
    /// When it took the lease.
    pub since: Timestamp,
}

/// This process's user, machine and id, as of now.
impl Default for Holder {
    fn default() -> Self {
        Self {
            who: whoami::username().unwrap_or_else(|_| "someone".into()),
            host: whoami::hostname().unwrap_or_else(|_| "an unknown host".into()),
            pid: std::process::id(),
            since: Timestamp::now(),
        }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {} (process {}) since {:.0}", self.who, self.host, self.pid, self.since)
    }
}

/// The parameter's value.
#[derive(Clone, Serialize, Deserialize)]
struct Record {
    holder: Holder,
    run: String,
    /// The run whose expired lease this one claimed.
    replaces: Option<String>,
}

impl Record {
    fn of(parameter: &StoredParameter) -> Option<Self> {
        serde_json::from_str(&parameter.value).ok()
    }
}

fn has_expired(parameter: &StoredParameter) -> bool {
    parameter.written.elapsed().is_ok_and(|age| age >= LIFETIME)
}

fn holder_of(parameter: Option<&StoredParameter>) -> String {
    parameter.and_then(Record::of).map_or_else(|| "an unknown run".into(), |record| record.holder.to_string())
}

/// How a cluster's lease stands.
pub(crate) enum LeaseState {
    Free,
    Held(Holder),
    /// A run that was killed has left it to expire. Taking and releasing it removes it.
    Expired,
}

/// A lease that this run has won. Use it up with [`Lease::hold`]; if it is dropped, it expires.
#[must_use]
pub struct Lease {
    aws: Aws,
    name: String,
    record: Record,
    /// When the last write that took effect was sent.
    written: Instant,
}

impl Lease {
    /// Takes the lease, or fails with [`Error::LeaseHeld`].
    pub async fn acquire(aws: &Aws, target: &Target, holder: Holder) -> Result<Self> {
        let record = Record { holder, run: unique_token(), replaces: None };
        let mut lease =
            Self { aws: aws.clone(), name: names::lease(target), record, written: Instant::now() };
        for _ in 0..3 {
            if aws.create_parameter(&lease.name, &lease.value()).await? {
                return Ok(lease);
            }
            let Some(found) = aws.stored_parameter(&lease.name).await? else { continue };
            // The SDK sends a request again when its answer is lost.
            if found.value == lease.value() {
                return Ok(lease);
            }
            if !has_expired(&found) {
                return Err(Error::LeaseHeld { holder: holder_of(Some(&found)) });
            }
            lease.record.replaces = Some(Record::of(&found).map(|record| record.run).unwrap_or_default());
            return lease
                .write_after(&found)
                .await?
                .map(|()| lease)
                .map_err(|holder| Error::LeaseHeld { holder });
        }
        Err(Error::LeaseHeld { holder: holder_of(None) })
    }

    /// Runs `work` while renewing the lease, and then releases it. If the lease is lost, `work` is dropped.
    ///
    /// Renewal shares the task with `work`, which must therefore never block the thread.
    pub async fn hold<T>(mut self, work: impl Future<Output = T>) -> Result<T> {
        let outcome = tokio::select! {
            done = work => Ok(done),
            lost = self.keep() => Err(lost),
        };
        // Failing to release costs the next run a minute, which is no reason to hide how this one went.
        let _ = timeout(RELEASE_TIMEOUT, self.release()).await;
        outcome
    }

    /// Who holds the lease, if anyone does and it has not expired.
    pub async fn holder(aws: &Aws, target: &Target) -> Result<Option<Holder>> {
        Ok(match Self::state(aws, target).await? {
            LeaseState::Held(holder) => Some(holder),
            LeaseState::Free | LeaseState::Expired => None,
        })
    }

    pub(crate) async fn state(aws: &Aws, target: &Target) -> Result<LeaseState> {
        Ok(match aws.stored_parameter(&names::lease(target)).await? {
            Some(found) if has_expired(&found) => LeaseState::Expired,
            found => {
                found.as_ref().and_then(Record::of).map_or(LeaseState::Free, |it| LeaseState::Held(it.holder))
            }
        })
    }

    /// Ends the lease whoever has it, and says who that was. A holder that is alive stops at its next renewal.
    pub async fn unlock(aws: &Aws, target: &Target) -> Result<Option<String>> {
        let name = names::lease(target);
        let Some(found) = aws.stored_parameter(&name).await? else { return Ok(None) };
        aws.delete_parameter(&name).await?;
        Ok(Some(holder_of(Some(&found))))
    }

    fn value(&self) -> String {
        serde_json::json!(self.record).to_string()
    }

    /// A run that lost the race for the same expired lease has written over this one's record, to no effect.
    fn is_ours(&self, parameter: &StoredParameter) -> bool {
        Record::of(parameter).is_some_and(|record| {
            record.run == self.record.run
                || (record.replaces.is_some() && record.replaces == self.record.replaces)
        })
    }

    /// SSM has no conditional write, so the first write after `seen` wins. Names the winner if that is another.
    async fn write_after(&mut self, seen: &StoredParameter) -> Result<Result<(), String>> {
        let (sent, value, next) = (Instant::now(), self.value(), seen.version + 1);
        if self.aws.overwrite_parameter(&self.name, &value).await? != next {
            let first = self.aws.stored_parameter(&format!("{}:{next}", self.name)).await?;
            if first.as_ref().is_none_or(|first| first.value != value) {
                return Ok(Err(holder_of(first.as_ref())));
            }
        }
        self.written = sent;
        Ok(Ok(()))
    }

    /// Renews for as long as it can, and returns why it could not.
    async fn keep(&mut self) -> Error {
        loop {
            sleep_until(self.written + RENEWAL).await;
            match timeout_at(self.written + LIFETIME, self.renew()).await {
                Ok(Ok(())) => {}
                Ok(Err(error)) if error.is_transient() => sleep(RENEWAL / 20).await,
                Ok(Err(error)) => return error,
                Err(_) => {
                    return Error::LeaseLost {
                        cause: "it could not renew its hold on the cluster in time".into(),
                    };
                }
            }
        }
    }

    async fn renew(&mut self) -> Result<()> {
        let taken = |holder| Error::LeaseLost { cause: format!("the cluster was taken over by {holder}") };
        match self.aws.stored_parameter(&self.name).await? {
            Some(found) if self.is_ours(&found) => self.write_after(&found).await?.map_err(taken),
            Some(found) => Err(taken(holder_of(Some(&found)))),
            None => Err(Error::LeaseLost { cause: "someone unlocked the cluster".into() }),
        }
    }

    async fn release(&self) -> Result<()> {
        match self.aws.stored_parameter(&self.name).await? {
            Some(found) if self.is_ours(&found) => self.aws.delete_parameter(&self.name).await,
            _ => Ok(()),
        }
    }
}
