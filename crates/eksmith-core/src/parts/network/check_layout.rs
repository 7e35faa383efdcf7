//! Whether a new VPC's ranges can be cut into its subnets.

use super::vpc::{LONGEST_POD_PREFIX, LONGEST_VPC_PREFIX, MOST_ZONES};
use crate::finding::synth::RANGE_TOO_SMALL;
use crate::finding::{Finding, KeyPath};
use crate::model::{Cluster, Vpc};

pub fn address_ranges(cluster: &Cluster, found: &mut Vec<Finding>) {
    let Vpc::New(vpc) = &cluster.network.vpc else { return };
    let ranges = [
        ("network.cidr", Some(vpc.cidr), LONGEST_VPC_PREFIX),
        ("network.podCidr", vpc.pod_cidr, LONGEST_POD_PREFIX),
    ];
    for (key, range, longest) in ranges {
        if let Some(range) = range.filter(|range| range.prefix_len() > longest) {
            let message = format!("{range} would give subnets smaller than /28, which EC2 refuses");
            let help = format!("Use a /{longest} or a larger range.");
            found.push(Finding::new(RANGE_TOO_SMALL, KeyPath::of(key), message).help(help));
        }
    }
    if vpc.zones.count() > MOST_ZONES {
        let message = format!("a new network has room for {MOST_ZONES} zones, not {}", vpc.zones.count());
        found.push(
            Finding::new(RANGE_TOO_SMALL, KeyPath::of("network.zones"), message).help("Use fewer zones."),
        );
    }
}
