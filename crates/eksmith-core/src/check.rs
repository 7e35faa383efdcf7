//! The checks that find a fault before anything is created.

pub use crate::parts::Checked;
pub use crate::parts::checks::{account, offline, templates};
