//! What is known about AWS without asking it: instance types, images, policies and versions.
//!
//! The tables in `data/` are written by `cargo xtask generate`.

mod iam;
mod images;
mod instances;
mod presets;
mod replacement;
mod versions;

use std::cmp::Ordering;

pub(crate) use iam::{addon_identity, addon_namespace, managed_policy_arn, service_principal};
pub use instances::hardware;
pub(crate) use instances::instance_type_names;
pub use presets::{Preset, preset, preset_names};
pub use replacement::create_only;
pub(crate) use versions::autoscaler_image;
pub use versions::{LAST_AL2, NEWEST, OLDEST, Release, release};

/// What follows `key` on its line of a generated table, whose lines are sorted. A binary search, so that
/// nothing is parsed at start-up.
fn row(table: &'static str, key: &str) -> Option<&'static str> {
    let mut rest = table;
    while !rest.is_empty() {
        let start = rest[..rest.floor_char_boundary(rest.len() / 2)].rfind('\n').map_or(0, |at| at + 1);
        let (line, after) = rest[start..].split_once('\n').unwrap_or((&rest[start..], ""));
        let (name, fields) = line.trim_end().split_once(' ').unwrap_or((line, ""));
        rest = match name.cmp(key) {
            // Comments come first.
            _ if name.starts_with('#') => after,
            Ordering::Less => after,
            Ordering::Equal => return Some(fields),
            Ordering::Greater => &rest[..start],
        };
    }
    None
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_row_is_found() {
        for table in [include_str!("data/instance_types.txt"), include_str!("data/policy_paths.txt")] {
            for line in table.lines().filter(|line| !line.starts_with('#')) {
                let (key, fields) = line.split_once(' ').unwrap();
                assert_eq!(super::row(table, key), Some(fields));
            }
        }
    }
}
