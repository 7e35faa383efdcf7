//! The cluster's name, region and version, and its control plane.

use crate::catalog::{NEWEST, OLDEST};
use crate::finding::KeyPath;
use crate::finding::offline::{INVALID_ID, INVALID_NAME, NEWER_THAN_KNOWN, OUT_OF_RANGE, VERSION_ENDED};
use crate::model::{NodeSecurityGroup, Version};
use crate::parts::checking::spec::SpecChecks;
use crate::parts::checking::text::{is_account, is_region, way_out};
use crate::parts::checking::{arn, text};
use crate::suggest::{closest, quoted};

const REGIONS: &str = "af-south-1 ap-east-1 ap-east-2 ap-northeast-1 ap-northeast-2 ap-northeast-3 ap-south-1 \
    ap-south-2 ap-southeast-1 ap-southeast-2 ap-southeast-3 ap-southeast-4 ap-southeast-5 ap-southeast-6 \
    ap-southeast-7 ca-central-1 ca-west-1 cn-north-1 cn-northwest-1 eu-central-1 eu-central-2 eu-north-1 \
    eu-south-1 eu-south-2 eu-west-1 eu-west-2 eu-west-3 il-central-1 me-central-1 me-south-1 mx-central-1 \
    sa-east-1 us-east-1 us-east-2 us-gov-east-1 us-gov-west-1 us-west-1 us-west-2";

/// The only periods that CloudWatch Logs takes. CloudWatch Logs API Reference, "PutRetentionPolicy".
const RETENTION_DAYS: [u32; 22] =
    [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653];

impl SpecChecks<'_> {
    pub fn target(&mut self) {
        let cluster = self.cluster;
        self.name(&cluster.target.name, &text::CLUSTER, KeyPath::of("name"), "a cluster");
        if let Some(owner) = &cluster.target.attach {
            self.name(owner, &text::EKS, KeyPath::of("attach.owner"), "an owner");
        }
        if let Some(account) = cluster.account.as_ref().filter(|account| !is_account(account)) {
            let help = way_out(account, "Write all 12 digits, leading zeros too, with no hyphens.".into());
            self.advise(
                INVALID_ID,
                KeyPath::of("account"),
                format!("{} is not an account id", quoted(account)),
                help,
            );
        }
        self.region(&cluster.target.region.0);
        if let Some(version) = cluster.version.filter(|_| cluster.target.attach.is_none()) {
            self.version(version);
        }
    }

    fn region(&mut self, region: &str) {
        if REGIONS.split(' ').any(|known| known == region) {
            return;
        }
        let path = KeyPath::of("region");
        let meant = closest(region, REGIONS.split(' ')).map(|meant| format!("Did you mean `{meant}`?"));
        if !is_region(region) {
            let help =
                way_out(region, meant.unwrap_or("Give the region's code, such as `eu-west-1`.".into()));
            self.advise(INVALID_NAME, path, format!("{} is not the name of a region", quoted(region)), help);
        } else if region.contains("-iso") || region.starts_with("eusc-") {
            let message =
                format!("{region} is in a partition whose ARNs and host names eksmith does not know");
            self.advise(INVALID_NAME, path, message, "Use a commercial, China or GovCloud region.");
        } else {
            let message = format!("{region} is not a region that this release knows");
            self.advise(NEWER_THAN_KNOWN, path, message, meant.unwrap_or(NEWER_THAN_KNOWN.remedy.into()));
        }
    }

    fn version(&mut self, version: Version) {
        let path = KeyPath::of("version");
        if version < OLDEST {
            // A tool that took `1.40` for a number has written it back as `1.4`.
            let help = match (Version { minor: version.minor * 10 }) {
                meant if version.minor < 10 && meant >= OLDEST => format!("Did you mean `\"{meant}\"`?"),
                _ => format!("Choose from {OLDEST} to {NEWEST}."),
            };
            self.advise(VERSION_ENDED, path, format!("EKS no longer runs Kubernetes {version}"), help);
        } else if version > NEWEST {
            self.report(
                NEWER_THAN_KNOWN,
                path,
                format!("{version} is newer than {NEWEST}, the last that this release knows"),
            );
        }
    }

    pub fn control_plane(&mut self) {
        let Some(plane) = &self.cluster.control_plane else { return };
        let path = KeyPath::of("controlPlane");
        let days = plane.log_retention_days;
        if !RETENTION_DAYS.contains(&days) {
            let next = RETENTION_DAYS.into_iter().find(|allowed| *allowed > days).unwrap_or(3653);
            let message =
                format!("CloudWatch keeps logs for certain periods only, and {days} days is not one");
            self.advise(
                OUT_OF_RANGE,
                path.keys("logRetentionDays"),
                message,
                format!("Write {next}, or another of {RETENTION_DAYS:?}."),
            );
        }
        if let Some(key) = &plane.secrets_key {
            self.arn(key, &arn::KEY, path.keys("secretsKey"));
        }
        self.ids(&plane.subnets, "subnet", &path.keys("subnets"));

        let path = path.keys("securityGroups");
        self.ids(&plane.security_groups, "sg", &path);
        let ours = self.cluster.network.node_security_group == NodeSecurityGroup::Separate;
        // EKS's API has said five, and its quota is four (AWS General Reference, the EKS quotas), so the
        // fifth only warns.
        match plane.security_groups.len() + usize::from(ours) {
            count @ ..=5 => self.quota(count, 4, path, "security groups on the control plane"),
            count => self.at_most(count, 5, path, "security groups on the control plane"),
        }
    }
}
