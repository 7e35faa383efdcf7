//! What AWS and Kubernetes reported, as plain data. It may be stale by the time it is used.

mod complete;
mod identity;
mod live;
mod lookups;

pub use identity::Identity;
pub use live::*;
pub use lookups::*;

/// All that a plan is made from, beside the spec.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub live: Live,
    pub lookups: Lookups,
}
