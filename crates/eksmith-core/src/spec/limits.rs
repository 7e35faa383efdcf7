//! Bounds on the input, far above real use, so that a wrong or hostile file is refused at once.

/// The size of one spec file, or of a file that it names.
pub const FILE_BYTES: usize = 4 << 20;
/// How deeply maps and lists may nest, aliases included.
pub const DEPTH: usize = 64;
/// What aliases, `defaults` and `{file: ...}` may each expand to.
pub const EXPANDED_BYTES: usize = 32 << 20;
/// How many findings are kept.
pub const FINDINGS: usize = 200;
