use eksmith_core::import::RemarkKind::{Lost, Placeholder, Unsafe};
use eksmith_core::import::{Error, Imported, Options};
use eksmith_core::model::{NodeGroup, NodeRole, Spot};

use crate::{attempt, cluster, imported, listed, options};

pub const FULL: &str = include_str!("files/workers.tf");

/// `rest` starts on line 3.
fn tfvars(rest: &str) -> Imported {
    let text = format!("cluster_name = \"shop\"\nsubnet_ids = [\"subnet-0123456789abcdef0\"]\n{rest}\n");
    attempt(&text, &Options { region: Some("us-east-1".into()), ..Options::default() }).unwrap()
}

fn group(imported: &Imported) -> NodeGroup {
    cluster(imported).node_groups.remove("nodes").unwrap()
}

#[test]
fn module_blocks_are_carried_whole() {
    let result = imported(FULL);
    assert_eq!(listed(&result), []);
    insta::assert_snapshot!(result.spec);
}

#[test]
fn tfvars_keep_the_modules_defaults_in_either_syntax() {
    let nodes = group(&tfvars(""));
    assert_eq!((nodes.size.min, nodes.size.max, nodes.volume.kind.as_str()), (2, 4, "gp2"));
    assert!(nodes.autoscale && nodes.pods_use_node_role);
    let json =
        r#"{"cluster_name": "shop", "region": "us-east-1", "subnet_ids": ["subnet-0123456789abcdef0"]}"#;
    assert_eq!(group(&imported(json)), nodes);
}

#[test]
fn spot_options_that_aws_rejects_are_listed() {
    let result = tfvars(
        "use_spot_instances = true\nspot_type = \"persistent\"\nspot_interruption_behavior = \"stop\"\n\
         spot_block_duration_minutes = 60\nspot_max_price = 0",
    );
    let expected = [
        (Lost, 4, "spot_type"),
        (Lost, 5, "spot_interruption_behavior"),
        (Lost, 6, "spot_block_duration_minutes"),
    ];
    assert_eq!(listed(&result), expected);
    assert_eq!(group(&result).spot, Some(Spot::default()));
}

#[test]
fn a_key_alone_opens_no_port() {
    let result = tfvars("ssh_key_name = \"ops\"");
    assert_eq!(listed(&result), [(Unsafe, 3, "ssh_key_name")]);
    assert_eq!(group(&result).ssh.unwrap().cidrs, []);
}

#[test]
fn own_security_groups_and_profile_replace_the_modules() {
    let nodes = group(&tfvars(
        "ng_sg_ids = [\"sg-0123456789abcdef0\"]\ncreate_node_iam_profile = false\nnode_iam_profile = \"nodes\"",
    ));
    assert_eq!((nodes.cluster_security_group, nodes.role), (false, NodeRole::OfInstanceProfile));
}

#[test]
fn user_data_runs_after_the_kubelet_from_wherever_it_comes() {
    for value in [
        "\"ZWNobyAke1BXRH0K\"",
        "filebase64(\"${path.module}/boot.sh\")",
        "base64encode(file(\"./boot.sh\"))",
    ] {
        let result = tfvars(&format!("user_data_base64 = {value}"));
        assert_eq!(group(&result).bootstrap.after.as_deref(), Some("echo ${PWD}\n"), "{value}");
    }
    assert_eq!(
        listed(&tfvars("user_data_base64 = filebase64(\"gone.sh\")")),
        [(Lost, 3, "user_data_base64")]
    );
}

#[test]
fn what_only_terraform_knows_is_a_placeholder() {
    let text = "module \"a\" {\n  source = \"./nodes\"\n  cluster_name = var.name\n  subnet_ids = module.vpc.private\n  \
                count = 2\n}\nresource \"aws_s3_bucket\" \"logs\" {\n  bucket = \"logs\"\n}\n";
    let expected = [
        (Lost, 5, "module.a.count"),
        (Lost, 7, "resource.aws_s3_bucket.logs"),
        (Placeholder, 0, "region"),
        (Placeholder, 3, "name"),
        (Placeholder, 4, "nodeGroups.a.subnets.0"),
    ];
    assert_eq!(listed(&imported(text)), expected);

    let subnets = ["subnet-0123456789abcdef0", "subnet-0123456789abcdef1"];
    let values = options(&[("var.name", "shop"), ("module.vpc.private", &subnets.join(","))]);
    let filled = cluster(&attempt(text, &Options { region: Some("us-east-1".into()), ..values }).unwrap());
    assert_eq!(filled.to_spec()["nodeGroups"]["a"]["subnets"], serde_json::json!(subnets));
}

#[test]
fn locals_in_a_ring_end() {
    let result = tfvars("ng_name = local.a\nlocals {\n  a = local.b\n  b = local.a\n}");
    assert_eq!(listed(&result), [(Placeholder, 3, "nodeGroups.nodes.namePrefix")]);
}

#[test]
fn other_files_are_refused() {
    let error = |text: &str| attempt(text, &Options::default()).unwrap_err();
    assert!(matches!(error("cluster_name = \"a\"\nsubnet_ids = [\n= 1"), Error::Syntax { .. }));
    assert!(matches!(error(&format!("a = {}", "[".repeat(9000))), Error::Syntax { line: 1, .. }));
    for text in
        ["", "[1]", "name: shop\nregion: eu-west-1", "module \"eks\" {\n  source = \"other/eks/aws\"\n}"]
    {
        assert_eq!(error(text), Error::UnknownFormat, "{text}");
    }
}
