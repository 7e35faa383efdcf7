//! What a spec resolves to: every default filled in, so that `None` means truly absent.

mod cluster;
mod group;
mod implied;
mod network;
mod print;
mod region;
mod role;
mod version;
mod words;

use std::collections::BTreeMap;

pub use cluster::*;
pub use group::*;
pub(crate) use implied::{KARPENTER_ACCOUNT, NODE_ENDPOINTS, POD_IDENTITY_AGENT};
pub use network::*;
pub use region::{Partition, Region};
pub use role::*;
pub use version::Version;
pub use words::Word;
pub(crate) use words::words;

/// Tags or labels.
pub type Pairs = BTreeMap<String, String>;

/// A tree of settings that passes through to another program.
pub type Tree = serde_json::Map<String, serde_json::Value>;
