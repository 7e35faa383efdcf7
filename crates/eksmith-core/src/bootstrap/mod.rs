//! The user data that makes an instance a node.
//!
//! Each OS has a file with a `render` and a `check`: what the one cannot honour, the other refuses. A change
//! to the bytes replaces every user's nodes, so snapshot tests hold them fixed.

mod al2;
mod al2023;
mod amazon_linux;
mod arguments;
mod bottlerocket;
mod cloud_init;
mod expected;
mod kubelet;
mod mime;
mod node_setup;
mod pods;
mod quote;
mod user_data;
mod windows;

pub(crate) use pods::default_max_pods;
pub use pods::max_pods;
pub use user_data::{Piece, UserData};

use crate::finding::Finding;
use crate::finding::bootstrap::{BOOTSTRAP_CONFLICT, USER_DATA_TOO_LARGE};
use crate::model::{Cluster, NodeGroup, Os};
use node_setup::NodeSetup;

/// EC2's limit on user data, in bytes before base64. EC2 User Guide, "Work with instance user data".
const LIMIT: usize = 16_384;
/// For what EKS merges in: the cluster's coordinates, two certificates while they rotate, and its labels. The
/// amount is assumed.
const ROOM_FOR_EKS: usize = 4_096;

/// The user data of the group called `key`. A group with its own launch template has none of ours.
pub fn user_data(cluster: &Cluster, key: &str, group: &NodeGroup) -> UserData {
    if group.launch_template.is_some() {
        return UserData::default();
    }
    render(&NodeSetup::new(cluster, key, group))
}

fn render(node: &NodeSetup) -> UserData {
    let text = match node.os {
        Os::Al2023 => al2023::render(node),
        Os::Al2 => al2::render(node),
        Os::Bottlerocket => bottlerocket::render(node),
        Os::Windows2019 | Os::Windows2022 | Os::Windows2025 => windows::render(node),
    };
    node.blanks.cut(&text)
}

/// Whatever in `kubelet` and `bootstrap` would not reach the group's nodes, or would keep them from joining.
pub fn check(cluster: &Cluster, key: &str, group: &NodeGroup) -> Vec<Finding> {
    let node = NodeSetup::new(cluster, key, group);
    if group.launch_template.is_some() {
        let message =
            "CloudFormation would wait for a signal, which eksmith cannot add to your launch template";
        let finding = Finding::new(BOOTSTRAP_CONFLICT, node.at("update.strategy"), message);
        return Vec::from_iter(node.signal.map(|_| finding.help("Use `rolling` or `blueGreen`.")));
    }
    let mut findings = match node.os {
        Os::Al2023 => al2023::check(&node),
        Os::Al2 => al2::check(&node),
        Os::Bottlerocket => bottlerocket::check(&node),
        Os::Windows2019 | Os::Windows2022 | Os::Windows2025 => windows::check(&node),
    };
    findings.extend(pods::check(cluster, key, group));

    let room = if node.join.is_none() { ROOM_FOR_EKS } else { 0 };
    let size = render(&node).longest() + room;
    if size > LIMIT {
        let message = format!("user data is {size} bytes with what AWS adds; the limit is {LIMIT}");
        findings.push(Finding::new(USER_DATA_TOO_LARGE, node.at("bootstrap"), message));
    }
    findings
}
