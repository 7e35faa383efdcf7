//! The launch template of either type of group. Any change to its data replaces the nodes.

use serde_json::{Value, json};

use super::{common, tagging};
use crate::bootstrap;
use crate::bootstrap::Piece;
use crate::cfn::{ClusterAttribute, Expr, Input, Template, names, output, properties, resource, tags};
use crate::model::{GroupKind, IpFamily, NodeGroup, Os, OwnImage, Ssh, SshKey, Volume};

/// Adds the template, and gives its id.
pub fn add(t: &mut Template, key: &str, group: &NodeGroup, group_name: &Expr) -> Expr {
    let NodeGroup {
        kind,
        os,
        ami,
        volume,
        extra_volumes,
        pods_use_node_role,
        security_groups,
        cluster_security_group,
        ssh,
        detailed_monitoring,
        placement_group,
        // In the tags.
        name_prefix: _,
        tags: _,
        // In the user data.
        labels: _,
        taints: _,
        kubelet: _,
        bootstrap: _,
        // They choose the image, which comes as a parameter.
        variant: _,
        fips: _,
        version: _,
        // On the group itself.
        instance_types: _,
        size: _,
        autoscale: _,
        spot: _,
        subnets: _,
        zones: _,
        role: _,
        instance_profile: _,
        target_groups: _,
        node_repair: _,
        asg_tags: _,
        launch_template: _,
        update: _,
    } = group;
    let cluster = t.cluster;
    let self_managed = *kind == GroupKind::SelfManaged;

    // EKS adds its own security group only to a template that names none. EKS User Guide, "Customize managed
    // nodes with launch templates".
    let mut groups = Vec::from_iter(cluster_security_group.then(|| common::cluster_security_group(t)));
    groups.extend(security_groups.iter().map(Expr::from));
    groups.extend(ssh.as_ref().and_then(|ssh| ssh_security_group(t, key, group, ssh)));
    t.output(output::SECURITY_GROUP_IDS, Expr::Join(",", groups.clone()));

    let image = match ami {
        Some(own) => Some(Expr::from(&own.id)),
        None => self_managed.then(|| t.parameter("ImageId", Input::ImageId)),
    };
    let attached = tags::list(&tagging::attachment_tags(cluster, key, group));
    let tags_at_launch = json!([
        {"ResourceType": "instance", "Tags": tags::list(&tagging::instance_tags(cluster, key, group))},
        {"ResourceType": "volume", "Tags": attached},
        {"ResourceType": "network-interface", "Tags": attached},
    ]);
    let own_tags = tags::list(&tagging::group_tags(cluster, key, group));
    let ssh_key = ssh.as_ref().and_then(|ssh| ssh.key.as_ref());
    let is_ipv6 = cluster.network.ip_family == IpFamily::Ipv6;
    let properties = properties! {
        "TagSpecifications": [json!({"ResourceType": "launch-template", "Tags": own_tags})] => Roll,
        "LaunchTemplateData" {
            "ImageId": image => Roll,
            "IamInstanceProfile": common::instance_profile(t, group).map(|name| json!({"Name": name})) => Roll,
            "SecurityGroupIds": groups => Roll,
            "KeyName": ssh_key.map(|key| key_name(t, key, group_name)) => Roll,
            "BlockDeviceMappings": disks(*os, ami.as_ref(), volume, extra_volumes) => Roll,
            "MetadataOptions" {
                "HttpEndpoint": "enabled" => Roll,
                "HttpTokens": "required" => Roll,
                // A pod is one hop further away than its node. EKS User Guide, "Customize managed nodes with
                // launch templates".
                "HttpPutResponseHopLimit": if *pods_use_node_role { 2 } else { 1 } => Roll,
                "HttpProtocolIpv6": is_ipv6.then_some("enabled") => Roll,
                // The account's default may be to show them, and then EC2 refuses every key with a slash
                // (eksctl-io/eksctl#8446).
                "InstanceMetadataTags": "disabled" => Roll,
            },
            "Monitoring" { "Enabled": detailed_monitoring => Roll },
            "Placement": placement_group.as_ref().map(|name| json!({"GroupName": name})) => Roll,
            "TagSpecifications": tags_at_launch => Roll,
            "UserData": user_data(t, key, group) => Roll,
        },
    };
    t.resource(resource::LAUNCH_TEMPLATE, "EC2::LaunchTemplate", properties)
}

fn user_data(t: &mut Template, key: &str, group: &NodeGroup) -> Option<Expr> {
    let pieces = bootstrap::user_data(t.cluster, key, group).pieces;
    if pieces.is_empty() {
        return None;
    }
    let pieces = pieces.into_iter().map(|piece| match piece {
        Piece::Text(text) => Expr::Text(text),
        Piece::Cluster(attribute) => t.cluster_attribute(attribute),
        Piece::StackName => Expr::of("AWS::StackName"),
    });
    Some(Expr::Base64(Box::new(Expr::concat(pieces))))
}

/// The devices of EKS's images are as in eksctl-io/eksctl, pkg/cfn/builder/block_device_mapping.go.
fn disks(os: Os, image: Option<&OwnImage>, volume: &Volume, extra: &[(String, Volume)]) -> Vec<Value> {
    let usual_root = if os.is_windows() { "/dev/sda1" } else { "/dev/xvda" };
    let root = image.and_then(|image| image.root_device.as_deref()).unwrap_or(usual_root);
    let mut disks = if os == Os::Bottlerocket {
        // Its root holds only the system and keeps the image's size. Images and pods are on the second disk.
        let ebs = json!({
            "VolumeType": "gp3",
            "Encrypted": volume.encrypted,
            "KmsKeyId": volume.kms_key,
            "DeleteOnTermination": true,
        });
        vec![json!({"DeviceName": root, "Ebs": ebs}), disk("/dev/xvdb", volume)]
    } else {
        vec![disk(root, volume)]
    };
    disks.extend(extra.iter().map(|(device, volume)| disk(device, volume)));
    disks
}

fn disk(device: &str, volume: &Volume) -> Value {
    let Volume { size_gib, kind, encrypted, iops, throughput, kms_key } = volume;
    json!({
        "DeviceName": device,
        "Ebs": {
            "VolumeSize": size_gib,
            "VolumeType": kind,
            "Encrypted": encrypted,
            "Iops": iops,
            "Throughput": throughput,
            "KmsKeyId": kms_key,
            "DeleteOnTermination": true,
        },
    })
}

fn key_name(t: &mut Template, key: &SshKey, group_name: &Expr) -> Expr {
    match key {
        SshKey::Name(name) => name.into(),
        SshKey::Public(material) => {
            // A key pair must be named, and is replaced even for a tag (the schema of AWS::EC2::KeyPair). The
            // old one still has its name then, so the new one needs another.
            let hash = names::digest(json!([material, t.user_tags]).to_string(), 8);
            let name = Expr::Join("-", vec![group_name.clone(), hash.into()]);
            let properties = properties! {
                "KeyName": name => Roll,
                "PublicKeyMaterial": material => Roll,
                "Tags": tags::list(&t.user_tags) => Roll,
            };
            t.resource("KeyPair", "EC2::KeyPair", properties)
        }
    }
}

/// With no source there is no group, and no open port.
fn ssh_security_group(t: &mut Template, key: &str, group: &NodeGroup, ssh: &Ssh) -> Option<Expr> {
    let ranges = ssh
        .cidrs
        .iter()
        .map(|range| (if range.addr().is_ipv4() { "CidrIp" } else { "CidrIpv6" }, range.to_string()));
    let sources = ranges.chain(ssh.security_groups.iter().map(|id| ("SourceSecurityGroupId", id.clone())));
    // The key of a Windows node opens its password for Remote Desktop.
    let port = if group.os.is_windows() { 3389 } else { 22 };
    let rules: Vec<Value> = sources
        .map(|(kind, source)| json!({"IpProtocol": "tcp", "FromPort": port, "ToPort": port, kind: source}))
        .collect();
    if rules.is_empty() {
        return None;
    }
    let properties = properties! {
        "GroupDescription": "Remote access to EKS nodes" => Replace,
        "VpcId": t.cluster_attribute(ClusterAttribute::VpcId) => Replace,
        "SecurityGroupIngress": rules => InPlace,
    };
    let name = tags::name(&t.cluster.target, &format!("{key}-remote-access"));
    let id = t.tagged_with("RemoteAccess", "EC2::SecurityGroup", properties, name);
    t.output(output::REMOTE_ACCESS_SECURITY_GROUP_ID, id.clone());
    Some(id)
}
