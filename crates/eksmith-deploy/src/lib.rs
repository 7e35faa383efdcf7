//! The part of eksmith that talks to AWS: it reads what is live, and carries out plans.
//!
//! [`apply`] and [`destroy`] do a whole run in one call. [`review_apply`], [`Lease`] and [`carry_out`] are its
//! parts, and [`observe`] only reads.
//!
//! Every call to AWS and Kubernetes is a `tracing` event: see [`eksmith_kube::call_log`].
//!
//! Nothing here prints, and no SDK type is part of the interface. Every function needs a Tokio runtime.

mod aws;
mod error;
mod event;
mod execute;
mod lease;
pub mod observe;

mod review;
mod whole_run;

pub use aws::Aws;
pub use error::{Error, Loss, Result, StackFailure, StepFailure};
pub use event::Event;
pub use execute::{Options, await_settled, drain_groups, execute, uncordon_groups};
pub use lease::{Holder, Lease};

pub use review::{DestroyOptions, Review, carry_out, review_apply, review_destroy, review_destroy_with};
pub use whole_run::{ApplyOptions, Outcome, RunReport, Supervisor, Unattended, apply, apply_plan, destroy};
