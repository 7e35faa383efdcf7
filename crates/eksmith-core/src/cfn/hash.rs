//! Hashes, and the names made with them.

use sha2::{Digest, Sha256};

/// The first `length` hex digits of the SHA-256 of `bytes`.
pub fn digest(bytes: impl AsRef<[u8]>, length: usize) -> String {
    let nibbles = Sha256::digest(bytes).into_iter().flat_map(|byte| [byte >> 4, byte & 15]);
    nibbles.take(length).filter_map(|nibble| char::from_digit(nibble.into(), 16)).collect()
}

/// `readable` in letters, digits and hyphens, cut to leave room for a hash of `identity` within `limit`.
///
/// The hash is always there, so that no two identities share a name however their readable parts are spelt.
pub fn derived(readable: &str, identity: &str, limit: usize) -> String {
    const HASH: usize = 8;
    let plain = readable.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' });
    let cut: String = plain.take(limit - HASH - 1).collect();
    format!("{}-{}", cut.trim_end_matches('-'), digest(identity, HASH))
}
