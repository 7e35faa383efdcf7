//! Reads AWS and Kubernetes. Nothing here writes.
//!
//! [`live`] reads what exists of a spec's share of a cluster. All else is a question of the survey, which a
//! [`Surveyor`] answers.

mod kubernetes;
mod package;
mod reports;
mod share;
mod survey;

pub use reports::{control_plane, outputs, status};
pub use share::{InAccount, check_account, live, live_in_account};
pub(crate) use share::{groups, groups_in, stacks_in_account};
pub use survey::Surveyor;
