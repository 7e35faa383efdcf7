//! The calls that carrying out a plan takes: the writes, and the reads that tell how they went.

mod change_sets;
mod eks;
mod karpenter;
mod leftovers;
mod load_balancers;
mod parameter;
mod scaling;
mod stacks;
mod storage;

use std::hash::{BuildHasher, RandomState};

pub(crate) use change_sets::ChangeSet;
pub(crate) use eks::UpdateState;
pub(crate) use leftovers::{Interface, SecurityGroup};
pub(crate) use load_balancers::BalancerKind;
pub(crate) use parameter::StoredParameter;
pub(crate) use scaling::Bounds;
pub(crate) use stacks::{ResourceFailure, StackRequest};

/// A name that no other request has, by which AWS knows one that the SDK sends again.
pub(crate) fn unique_token() -> String {
    let random = || RandomState::new().hash_one(0);
    format!("eksmith-{:016x}{:016x}", random(), random())
}
