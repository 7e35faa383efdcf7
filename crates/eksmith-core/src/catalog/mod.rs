//! What is known about AWS without asking it: instance types, images, policies and versions.
//!
//! The tables in `data/` are written by `cargo xtask generate`.

mod iam;
mod images;
mod instances;
mod presets;
mod replacement;
mod versions;

pub use iam::{addon_identity, managed_policy_arn, service_principal};
pub use instances::{hardware, instance_type_names};
pub use presets::{Preset, preset, preset_names};
pub use replacement::create_only;
pub use versions::{LAST_AL2, NEWEST, OLDEST, Release, autoscaler_image, release};

/// What follows `key` on its line of a generated table. A search, so that nothing is parsed at start-up.
fn row(table: &'static str, key: &str) -> Option<&'static str> {
    if key.contains([' ', '\n', '#']) {
        return None;
    }
    table.split_once(&format!("\n{key} "))?.1.lines().next()
}
