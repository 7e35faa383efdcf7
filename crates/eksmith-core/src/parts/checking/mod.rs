//! What the checks of all parts work with.

pub mod account;
pub mod arn;
mod keys;
pub mod literal;
pub mod setting;
pub mod spec;
pub mod tag_rules;
pub mod text;
