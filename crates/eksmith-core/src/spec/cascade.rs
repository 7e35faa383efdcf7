//! Which findings may only follow from a value that could not be read, and so would mislead.

use std::collections::BTreeSet;

use crate::finding::offline::*;
use crate::finding::reading::*;
use crate::finding::{Code, Finding, KeyPath, bootstrap, synth};

/// For each kind of finding that weighs settings against each other, the keys that it weighs. A key counts
/// at any level from the top of the spec down to the finding: `version` is the cluster's and the group's.
const WEIGHS: &[(&[&Code], &[&str])] = &[
    (&[MISSING_KEY], &["attach", "os"]),
    (&[NO_EFFECT], &["type", "kind", "logs", "role", "via", "vpc"]),
    (&[UNUSED], &["nodeGroups", "policies", "groups"]),
    (&[UNKNOWN_ROLE], &["roles"]),
    (&[OUT_OF_PLACE, INVALID_RANGE], &["region", "cidr", "publicCidrs"]),
    (&[OUT_OF_RANGE, OVER_QUOTA], &["type", "max", "instanceTypes", "launchTemplate"]),
    (&[INVALID_LABEL, RESERVED_LABEL], &["type"]),
    (&[INVALID_POLICY], &["policies"]),
    (&[NO_SUCH_IMAGE], &["os", "ami", "variant", "instanceTypes", "launchTemplate"]),
    (&[INVALID_VOLUME], &["os", "ami", "type", "size", "iops"]),
    (&[RANGES_OVERLAP], &["cidr", "vpc"]),
    (&[MISSING_SUBNETS, NO_ROOM_FOR_NODES, LITTLE_ROOM_FOR_PODS], &["attach", "network", "subnets"]),
    (&[NO_WAY_OUT, MAY_NOT_REACH], &["network", "nodeGroups", "drainer", "autoscaler"]),
    (&[API_CLOSED_TO_NODES], &["endpoint", "securityGroups", "vpc"]),
    (&[INCOMPATIBLE], &["via", "role", "ipFamily"]),
    (&[NO_HOME_FOR_PODS], &["nodeGroups", "fargateProfiles", "autoMode", "attach"]),
    (&[NO_ADMIN], &["access"]),
    (&[ROLE_CONFLICT, PODS_CANNOT_USE_ROLE], &["nodeGroups", "via"]),
    (bootstrap::ALL, &["type", "os", "ami", "launchTemplate", "network", "instanceTypes"]),
    (synth::ALL, &["type", "network", "autoscale"]),
];

/// The settings that the user wrote, or meant to, and whose values are not in the model.
#[derive(Default)]
pub(super) struct Unread {
    settings: BTreeSet<Vec<String>>,
}

impl Unread {
    pub fn extend(&mut self, paths: Vec<KeyPath>) {
        self.settings.extend(paths.into_iter().map(|path| path.0));
    }

    /// Whether the finding might vanish once the unread values are mended.
    pub fn explains(&self, finding: &Finding) -> bool {
        let path = &finding.path.0;
        let weighed =
            WEIGHS.iter().find(|(codes, _)| codes.contains(&finding.code)).map_or(&[][..], |(_, keys)| keys);
        (0..=path.len()).map(|length| &path[..length]).any(|level| {
            self.settings.contains(level)
                || weighed.iter().any(|key| self.any_within([level, &[key.to_string()]].concat()))
        })
    }

    fn any_within(&self, path: Vec<String>) -> bool {
        self.settings
            .range::<Vec<String>, _>(&path..)
            .next()
            .is_some_and(|setting| setting.starts_with(&path))
    }
}
