//! EBS volumes.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use crate::finding::KeyPath;
use crate::finding::offline::{INCOMPATIBLE, INVALID_ID, INVALID_VOLUME, NEWER_THAN_KNOWN};
use crate::model::{NodeGroup, Os, Volume, Word};
use crate::parts::checking::arn;
use crate::parts::checking::spec::SpecChecks;
use crate::suggest::{choose, quoted};

/// What EBS takes for one type of volume.
struct Limits {
    kind: &'static str,
    gib: RangeInclusive<u32>,
    /// The range, and the most for each GiB.
    iops: Option<(RangeInclusive<u32>, u32)>,
    boots: bool,
}

/// Sizes, IOPS and throughput: EC2 API Reference, "LaunchTemplateEbsBlockDeviceRequest". Which can boot:
/// "CreateVolume". IOPS for each GiB: EBS User Guide, "General Purpose SSD volumes" and "Provisioned IOPS SSD
/// volumes", where io2's is that of Block Express.
const TYPES: [Limits; 7] = [
    Limits { kind: "gp3", gib: 1..=65_536, iops: Some((3_000..=80_000, 500)), boots: true },
    Limits { kind: "gp2", gib: 1..=16_384, iops: None, boots: true },
    Limits { kind: "io1", gib: 4..=16_384, iops: Some((100..=64_000, 50)), boots: true },
    Limits { kind: "io2", gib: 4..=65_536, iops: Some((100..=256_000, 1_000)), boots: true },
    Limits { kind: "st1", gib: 125..=16_384, iops: None, boots: false },
    Limits { kind: "sc1", gib: 125..=16_384, iops: None, boots: false },
    Limits { kind: "standard", gib: 1..=1_024, iops: None, boots: true },
];

/// What every gp3 volume has, however small.
const GP3_BASE_IOPS: u32 = 3_000;

/// The letters that tell a device from others. The forms are in EC2 User Guide, "Device names on Linux
/// instances". It is assumed that `/dev/sdf` and `/dev/xvdf` are the same device.
fn device_letters(device: &str) -> Option<&str> {
    let name = device.strip_prefix("/dev/").unwrap_or(device);
    let letters =
        name.strip_prefix("xvd").or(name.strip_prefix("sd"))?.trim_end_matches(|c: char| c.is_ascii_digit());
    ((1..=2).contains(&letters.len()) && letters.bytes().all(|byte| byte.is_ascii_lowercase()))
        .then_some(letters)
}

fn is_key_id(text: &str) -> bool {
    let digits = text.strip_prefix("mrk-").unwrap_or(text).replace('-', "");
    digits.len() == 32 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl SpecChecks<'_> {
    pub fn volumes(&mut self, group: &NodeGroup, path: &KeyPath) {
        // On Bottlerocket `volume` is the second disk, and the OS has the first to itself.
        let is_root = group.os != Os::Bottlerocket;
        self.volume(&group.volume, is_root, &path.keys("volume"));
        // The default disk sizes are taken for the images' own. EKS API Reference, "CreateNodegroup".
        let image_gib = if group.os.is_windows() { 50 } else { 20 };
        if is_root && !group.has_own_image() && (1..image_gib).contains(&group.volume.size_gib) {
            let message =
                format!("the {} image needs {image_gib} GiB, not {}", group.os.word(), group.volume.size_gib);
            self.advise(
                INVALID_VOLUME,
                path.keys("volume.size"),
                message,
                format!("Write {image_gib} or more."),
            );
        }
        let mut taken: BTreeSet<&str> = if is_root { ["a"].into() } else { ["a", "b"].into() };
        for (device, volume) in &group.extra_volumes {
            let path = path.keys("extraVolumes").name(device);
            let help = "Use a free one from `/dev/xvdf` to `/dev/xvdz`.";
            match device_letters(device) {
                None => self.advise(
                    INVALID_VOLUME,
                    path.clone(),
                    format!("{} is not a device name that EC2 takes", quoted(device)),
                    help,
                ),
                Some(letters) if !taken.insert(letters) => {
                    self.advise(INVALID_VOLUME, path.clone(), format!("another volume is at {device}"), help)
                }
                Some(_) => {}
            }
            self.volume(volume, false, &path);
        }
    }

    fn volume(&mut self, volume: &Volume, is_root: bool, path: &KeyPath) {
        if let Some(key) = &volume.kms_key {
            self.volume_key(key, volume.encrypted, path.keys("kmsKey"));
        }
        let kind = &volume.kind;
        let Some(limits) = TYPES.iter().find(|limits| limits.kind == kind) else {
            // Every type but the oldest is two letters and a generation.
            let may_be_new = matches!(
                kind.as_bytes(),
                [b'a'..=b'z', b'a'..=b'z', b'1'..=b'9']
                    | [b'a'..=b'z', b'a'..=b'z', b'1'..=b'9', b'a'..=b'z']
            );
            let code = if may_be_new { NEWER_THAN_KNOWN } else { INVALID_VOLUME };
            let message = format!("{} is not a volume type that this release knows", quoted(kind));
            return self.advise(
                code,
                path.keys("type"),
                message,
                choose(kind, &TYPES.map(|limits| limits.kind)),
            );
        };
        if is_root && !limits.boots {
            self.advise(
                INVALID_VOLUME,
                path.keys("type"),
                format!("an instance cannot boot from {kind}"),
                "Use `gp3`, and put this one in `extraVolumes`.",
            );
        } else {
            self.within(
                volume.size_gib,
                limits.gib.clone(),
                path.keys("size"),
                &format!("the size of a {kind} volume in GiB"),
            );
        }
        self.iops(volume, limits, path);
        let Some(throughput) = volume.throughput else { return };
        // gp3 gives 0.25 MiB/s for each IOPS. EBS User Guide, "General Purpose SSD volumes".
        let iops = volume.iops.unwrap_or(GP3_BASE_IOPS).max(GP3_BASE_IOPS);
        if kind != "gp3" {
            self.advise(
                INVALID_VOLUME,
                path.keys("throughput"),
                format!("{kind} takes no `throughput`"),
                "Use `type: gp3`, or remove it.",
            );
        } else if throughput <= 2_000 && throughput > iops / 4 {
            let message =
                format!("{throughput} MiB/s needs {} IOPS, and the volume has {iops}", throughput * 4);
            self.advise(
                INVALID_VOLUME,
                path.keys("throughput"),
                message,
                format!("Set `iops: {}`.", throughput * 4),
            );
        } else {
            self.within(throughput, 125..=2_000, path.keys("throughput"), "the throughput of gp3 in MiB/s");
        }
    }

    fn iops(&mut self, volume: &Volume, limits: &Limits, path: &KeyPath) {
        let (kind, gib) = (limits.kind, volume.size_gib);
        match (volume.iops, &limits.iops) {
            (Some(_), None) => self.advise(
                INVALID_VOLUME,
                path.keys("iops"),
                format!("{kind} takes no `iops`"),
                "Use `type: gp3`, or remove it.",
            ),
            (None, Some(_)) if kind != "gp3" => self.advise(
                INVALID_VOLUME,
                path.keys("type"),
                format!("{kind} needs `iops`"),
                "Add `iops`, or use `gp3`.",
            ),
            (Some(iops), Some((range, per_gib))) if range.contains(&iops) => {
                if iops.div_ceil(*per_gib) > gib && !(kind == "gp3" && iops == GP3_BASE_IOPS) {
                    let message = format!(
                        "{kind} has at most {per_gib} IOPS for each GiB, so {iops} do not fit {gib} GiB"
                    );
                    self.advise(
                        INVALID_VOLUME,
                        path.keys("iops"),
                        message,
                        format!("Lower it, or set `size: {}`.", iops.div_ceil(*per_gib)),
                    );
                }
            }
            (Some(iops), Some((range, _))) => {
                self.within(iops, range.clone(), path.keys("iops"), &format!("`iops` of {kind}"))
            }
            (None, _) => {}
        }
    }

    fn volume_key(&mut self, key: &str, encrypted: bool, path: KeyPath) {
        // KMS API Reference, "CreateAlias".
        let is_alias = key.strip_prefix("alias/").is_some_and(|name| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "/_-".contains(c))
        });
        if !encrypted {
            self.report(INCOMPATIBLE, path, "the volume has a `kmsKey`, but `encrypted` is false");
        } else if key.starts_with("arn:") {
            self.arn(key, &arn::KEY, path);
        } else if !is_alias && !is_key_id(key) {
            self.advise(
                INVALID_ID,
                path,
                format!("{} is not a KMS key", quoted(key)),
                "Give the key's id, its ARN, or `alias/NAME`.",
            );
        }
    }
}
