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

/// Names in running text, cut short when there are many.
pub fn some(items: &[impl Display]) -> String {
    const SHOWN: usize = 10;
    let mut words: Vec<_> = items.iter().take(SHOWN).map(ToString::to_string).collect();
    if items.len() > SHOWN {
        words.push(format!("and {} more", items.len() - SHOWN));
    }
    words.join(", ")
}
