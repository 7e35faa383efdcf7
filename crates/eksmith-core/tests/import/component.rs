use eksmith_core::import::Options;
use eksmith_core::import::RemarkKind::{Lost, Placeholder};

use crate::{attempt, imported, listed, options};

pub const FULL: &str = include_str!("files/eks.config.yaml");

/// The parameters of the stack that `FULL` is for.
pub fn parameters() -> Options {
    let values = options(&[
        ("EnvironmentName", "staging"),
        ("VPCId", "vpc-0123456789abcdef0"),
        ("SubnetIds", "subnet-0123456789abcdef0,subnet-0123456789abcdef1"),
        ("InstanceType", "m6i.large"),
        ("SpotPrice", "0.05"),
        ("MaxSize", "6"),
        ("ClusterRoleAdmin0", "arn:aws:iam::111122223333:role/platform"),
    ]);
    Options { region: Some("ap-southeast-2".into()), ..values }
}

#[test]
fn a_configuration_and_its_parameters_are_carried_whole() {
    let result = attempt(FULL, &parameters()).unwrap();
    assert_eq!(listed(&result), []);
    insta::assert_snapshot!(result.spec);
}

#[test]
fn parameters_are_placeholders_and_what_cannot_work_is_listed() {
    let result = imported(
        "cluster_name: media\nspot: {type: persistent}\npause_time: soon\nuserdata: echo ${AWS::AccountId}\n\
         cfnsignal: curl example.com/ready\n",
    );
    let expected = [
        (Lost, 2, "spot.type"),
        (Lost, 3, "pause_time"),
        (Lost, 5, "cfnsignal"),
        (Placeholder, 0, "network.privateSubnets.0"),
        (Placeholder, 0, "network.vpc"),
        (Placeholder, 0, "nodeGroups.nodes.instanceTypes.0"),
        (Placeholder, 0, "region"),
        (Placeholder, 4, "userdata"),
    ];
    assert_eq!(listed(&result), expected);
}
