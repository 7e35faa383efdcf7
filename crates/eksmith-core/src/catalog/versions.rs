use crate::model::Version;

/// A Kubernetes version on EKS. Dates are UTC, as `YYYY-MM-DD`, and a hint: AWS has the live list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release {
    /// The version that the dates are for.
    pub version: Version,
    /// From this day EKS bills a surcharge for the version, or upgrades a cluster that has `support:
    /// standard`.
    pub standard_support_ends: &'static str,
    /// From this day EKS creates no cluster of the version, and upgrades those that are left.
    pub extended_support_ends: &'static str,
    /// The newest patch of the Cluster Autoscaler for this version.
    autoscaler_patch: u8,
}

const fn known(minor: u16, standard: &'static str, extended: &'static str, autoscaler_patch: u8) -> Release {
    let version = Version { minor };
    Release { version, standard_support_ends: standard, extended_support_ends: extended, autoscaler_patch }
}

/// The dates up to 1.33 are from EKS User Guide, "Understand the Kubernetes version lifecycle on EKS", and
/// those up to 1.36 from endoflife.date. The patches are the tags of kubernetes/autoscaler. For 1.37, the end
/// of extended support and the patch are assumed.
const RELEASES: [Release; 6] = [
    known(32, "2026-03-23", "2027-03-23", 7),
    known(33, "2026-07-29", "2027-07-29", 6),
    known(34, "2026-12-02", "2027-12-02", 5),
    known(35, "2027-03-27", "2028-03-27", 2),
    known(36, "2027-08-02", "2028-08-02", 1),
    known(37, "2027-12-01", "2028-12-01", 0),
];

/// The oldest version that EKS creates.
pub const OLDEST: Version = RELEASES[0].version;
/// The newest version that this release of eksmith knows. A newer one may well work.
pub const NEWEST: Version = RELEASES[RELEASES.len() - 1].version;
/// The last version with an Amazon Linux 2 image. See awslabs/amazon-eks-ami, README.md.
pub const LAST_AL2: Version = Version { minor: 32 };

/// A version's support dates, from [`OLDEST`] to [`NEWEST`].
pub fn release(version: Version) -> Option<Release> {
    RELEASES.into_iter().find(|release| release.version == version)
}

/// The Cluster Autoscaler's image, whose minor version must be the cluster's. EKS Best Practices Guide,
/// "Cluster Autoscaler".
pub fn autoscaler_image(version: Version) -> String {
    let patch = release(version).map_or(0, |release| release.autoscaler_patch);
    format!("registry.k8s.io/autoscaling/cluster-autoscaler:v{version}.{patch}")
}
