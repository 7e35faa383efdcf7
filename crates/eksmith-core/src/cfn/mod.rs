//! CloudFormation as eksmith uses it: stacks, how templates are written and compared, and all that they store.

mod binding;
mod diff;
mod expr;
mod hash;
pub mod names;
mod part;
mod properties;
mod revision;
mod rules;
mod settings;
mod stack;
mod stored;
pub(crate) mod tags;
mod template;

pub use binding::{Binding, GroupRef};
pub(crate) use diff::{Diff, resources};
pub(crate) use expr::{Expr, json_text};
pub use part::{Kind, Part};
pub(crate) use properties::{Properties, properties};
pub(crate) use revision::{Revision, pairs};
pub use rules::{OnChange, Rules, UpdateKind};
pub use stack::{ClusterAttribute, Input, Shared, Stack};
pub use stored::{
    ASG_TAGS, CREATING, FORMAT, SETTINGS, TAKES_OVER, UPDATE, body, digest_of, output, resource, seal,
};
pub(crate) use template::{Template, unless_empty};
