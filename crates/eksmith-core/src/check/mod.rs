//! Checks that find a fault before anything is created.

mod offline;

pub use offline::offline;
