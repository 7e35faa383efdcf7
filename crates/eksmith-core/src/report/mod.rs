//! What people and scripts are told of a live cluster.

pub mod kubeconfig;
mod outputs;
mod status;

pub use outputs::outputs;
pub use status::*;

pub use crate::facts::AddonStatus;

use crate::cfn::Part;
use crate::cfn::names;
use crate::facts::{Live, LiveGroup, LiveStack};

/// The generations of a group that exist, oldest first.
fn generations<'a>(live: &'a Live, part: &Part) -> Vec<(&'a LiveStack, &'a LiveGroup)> {
    let stacks = live.stacks.iter().filter(|(_, stack)| stack.part == *part);
    let mut stacks: Vec<_> =
        stacks.filter_map(|(name, stack)| Some((name, stack, live.groups.get(name)?))).collect();
    stacks.sort_by_key(|(name, ..)| names::generation(name));
    stacks.into_iter().map(|(_, stack, group)| (stack, group)).collect()
}
