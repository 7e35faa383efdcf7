//! Pieces of error messages that read the same for Kubernetes and for AWS.

use std::fmt::Display;
use std::time::Duration;

use jiff::SignedDuration;

/// A duration as people write it, such as `15m`.
pub fn brief(duration: Duration) -> String {
    format!("{:#}", SignedDuration::from_secs(duration.as_secs_f64().ceil() as i64))
}

/// The end of a failed call's message, such as ` [request id 0a1b]`. It is empty if the answer had no id.
pub fn bracketed(request_id: &Option<impl Display>) -> String {
    request_id.as_ref().map(|id| format!(" [request id {id}]")).unwrap_or_default()
}
