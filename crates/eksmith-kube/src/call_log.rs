//! One `tracing` event for each HTTP request to Kubernetes or AWS, at the level `DEBUG` under [`TARGET`].
//!
//! The message is the service and the operation. The fields are `status`, `ms` and `request_id`. No header,
//! body or query is ever handed to this module, so none can be logged.

use std::fmt::Display;
use std::time::Instant;

use tracing::field::display;

/// The target of the events. Those of the AWS SDK and of `kube` have others, and may hold secrets.
pub const TARGET: &str = "eksmith::calls";

/// Whether a subscriber wants the events.
pub fn is_on() -> bool {
    tracing::enabled!(target: TARGET, tracing::Level::DEBUG)
}

/// A request under way. It is logged once: when it ends, or with the status `cancelled` if it is dropped first.
#[derive(Debug)]
pub struct LoggedCall(Option<(String, Instant)>);

impl LoggedCall {
    /// Starts the clock, if anyone listens.
    pub fn start(service: &str, operation: impl Display) -> Self {
        Self(is_on().then(|| (format!("{service} {operation}"), Instant::now())))
    }

    /// Logs it with the answer's HTTP status.
    pub fn answered(&mut self, status: u16, request_id: Option<&str>) {
        self.log(&status, request_id);
    }

    /// Logs it with the status `unanswered`: the connection failed or timed out.
    pub fn unanswered(&mut self) {
        self.log(&"unanswered", None);
    }

    fn log(&mut self, status: &dyn Display, request_id: Option<&str>) {
        if let Some((call, began)) = self.0.take() {
            let (ms, request_id) = (began.elapsed().as_millis(), request_id.map(display));
            tracing::debug!(target: TARGET, %status, ms, request_id, "{call}");
        }
    }
}

impl Drop for LoggedCall {
    fn drop(&mut self) {
        self.log(&"cancelled", None);
    }
}
