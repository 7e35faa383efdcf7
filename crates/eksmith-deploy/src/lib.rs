//! The part of eksmith that talks to AWS: it reads what is live, and carries out plans.
//!
//! Nothing here prints, and no SDK type is part of the interface. Every function needs a Tokio runtime.

mod aws;
mod error;
mod event;
mod execute;
mod lease;
pub mod observe;
mod preflight;
mod review;

pub use aws::Aws;
pub use error::{Error, Result, StepFailure};
pub use event::Event;
pub use execute::{Options, await_settled, drain_groups, execute, uncordon_groups};
pub use lease::{Holder, Lease};
pub use preflight::preflight;
pub use review::{Review, carry_out, review_apply, review_destroy};
