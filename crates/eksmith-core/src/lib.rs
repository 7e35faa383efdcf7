//! The part of eksmith that needs no network, clock or SDK.
//!
//! Three kinds of type stay apart: what the user wrote ([`spec`]), what it resolves to ([`model`]) and what
//! is live ([`facts`]). Equal input gives equal bytes throughout.

pub mod bootstrap;
pub mod catalog;
pub mod cfn;
pub mod check;
pub mod facts;
pub mod finding;
pub mod import;
pub mod model;
mod parts;
pub mod placement;
pub mod plan;
pub mod report;
pub mod spec;
mod steps;
mod suggest;
pub mod synth;
