//! What can go wrong in a cluster.

use std::time::Duration;

use crate::wording::{bracketed, brief, some};
use crate::{AwaitedPod, RemainingPod};

/// Why something could not be done in a cluster. Messages are whole, so no variant has a `source`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No answer came from the API server.
    #[error("cannot reach the Kubernetes API at {url}: {cause}")]
    Unreachable {
        /// The API server's address.
        url: String,
        /// What went wrong with the connection.
        cause: String,
    },
    /// There are no AWS credentials to sign a token with.
    #[error("cannot get AWS credentials to log in to the cluster: {0}")]
    Credentials(String),
    /// The cluster does not know the caller.
    #[error(
        "cluster {cluster} does not accept these AWS credentials; their principal needs an access entry{}",
        bracketed(.request_id)
    )]
    Unauthenticated {
        /// The cluster's name.
        cluster: String,
        /// The request's id in the cluster's audit log.
        request_id: Option<String>,
    },
    /// The API server answered with a failure.
    #[error("Kubernetes refused {request} ({status}): {message}{}", bracketed(.request_id))]
    Refused {
        /// The verb and the path.
        request: String,
        /// The HTTP status.
        status: u16,
        /// What the API server said.
        message: String,
        /// The request's id in the cluster's audit log.
        request_id: Option<String>,
    },
    /// An argument, or something that the cluster holds, cannot be used.
    #[error("{0}")]
    Invalid(String),
    /// Too few instances became Ready nodes in time.
    #[error("only {ready} of {wanted} nodes were Ready after {}; not Ready: {}", brief(*.waited), some(.missing))]
    NotReady {
        /// How many did.
        ready: usize,
        /// How many were waited for.
        wanted: usize,
        /// The timeout.
        waited: Duration,
        /// The ids of the instances that did not.
        missing: Vec<String>,
    },
    /// A drain stopped rather than lose pods. The nodes stay cordoned.
    #[error("draining would lose {}; move or delete these pods, or force the drain", some(.pods))]
    WouldLosePods {
        /// Those that it would have lost.
        pods: Vec<RemainingPod>,
    },
    /// A drain ran out of time. The nodes stay cordoned.
    #[error("the drain did not finish in {}; still there: {}", brief(*.waited), some(.pods))]
    DrainTimedOut {
        /// The timeout.
        waited: Duration,
        /// Those that are still on the nodes.
        pods: Vec<RemainingPod>,
    },
    /// The pods that take the place of evicted ones did not come up.
    #[error("pods that should take over are not running: {}", some(.pods))]
    SuccessorsNotReady {
        /// Each with what the scheduler or the kubelet says of it.
        pods: Vec<AwaitedPod>,
    },
    /// Evicted pods keep returning to their node, and their workloads cannot spare them.
    #[error("evicted pods keep coming back, and too few would be Ready without them: {}", some(.pods))]
    PodsComeBack {
        /// Those that are on the nodes now.
        pods: Vec<RemainingPod>,
    },
}

impl Error {
    /// Whether the API server did not answer, as a private endpoint does not from outside its network.
    pub fn is_unreachable(&self) -> bool {
        matches!(self, Self::Unreachable { .. })
    }

    /// Whether the caller is unknown to the cluster or lacks a permission.
    pub fn is_denied(&self) -> bool {
        matches!(self, Self::Unauthenticated { .. } | Self::Refused { status: 403, .. })
    }

    /// Whether the same call may well succeed later.
    pub fn is_transient(&self) -> bool {
        match self {
            // Server-side apply answers 500 to a manifest that does not fit its schema.
            // The words are those of the API server's field manager.
            Self::Refused { status: 429 | 500.., message, .. } => !message.contains("typed patch object"),
            _ => self.is_unreachable(),
        }
    }

    /// The id of the request that failed, as the cluster's audit log has it.
    pub fn request_id(&self) -> Option<&str> {
        match self {
            Self::Unauthenticated { request_id, .. } | Self::Refused { request_id, .. } => {
                request_id.as_deref()
            }
            _ => None,
        }
    }

    pub(crate) fn has_status(&self, code: u16) -> bool {
        matches!(self, Self::Refused { status, .. } if *status == code)
    }
}

/// Turns "not found" into `None`.
pub(crate) fn found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.has_status(404) => Ok(None),
        other => other.map(Some),
    }
}

/// Turns "forbidden" into `None`.
pub(crate) fn allowed<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.has_status(403) => Ok(None),
        other => other.map(Some),
    }
}

/// The innermost cause, which is the one that says what happened.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
