//! Each of synth's findings, at its setting.

use eksmith_core::finding::{Code, synth as code};
use eksmith_core::spec;

use crate::{HEADER, demo};

#[track_caller]
fn refused(settings: &str, code: &Code, path: &str) {
    let findings = spec::parse(&format!("{HEADER}{settings}")).expect_err("it should be refused");
    let found = findings.iter().any(|finding| finding.code == code && finding.path.to_string() == path);
    assert!(found, "no {} at {path}: {findings:#?}", code.id);
}

fn pairs(count: usize) -> String {
    format!("{{{}}}", Vec::from_iter((0..count).map(|n| format!("k{n}: v"))).join(", "))
}

#[test]
fn a_template_over_the_inline_limit_is_refused() {
    let wide = (0..30).map(|n| format!("k{n}{}: {}", "k".repeat(120), "v".repeat(250)));
    refused(&format!("tags: {{{}}}", Vec::from_iter(wide).join(", ")), code::TEMPLATE_TOO_LARGE, "tags");
}

#[test]
fn tags_are_counted_with_those_that_are_added() {
    demo(&format!("network: {{zones: 2}}\ntags: {}", pairs(44)));
    refused(&format!("tags: {}", pairs(45)), code::TOO_MANY_TAGS, "tags");
    let group = |autoscale| format!("nodeGroups: {{a: {{autoscale: {autoscale}, labels: {}}}}}", pairs(45));
    demo(&group(false));
    refused(&group(true), code::TOO_MANY_TAGS, "nodeGroups.a.tags");
}

#[test]
fn a_label_must_fit_in_its_autoscaler_tag() {
    let key = format!("{}.example.com/{}", "d".repeat(40), "n".repeat(40));
    let settings = format!("nodeGroups: {{a: {{type: selfManaged, autoscale: true, labels: {{{key}: v}}}}}}");
    refused(&settings, code::AUTOSCALER_TAG_TOO_LONG, "nodeGroups.a.labels");
}

#[test]
fn text_that_cloudformation_would_interpret_is_refused() {
    let policy = |resource| {
        format!(
            "roles: {{r: {{policies: {{p: [{{Effect: Allow, Action: 's3:*', Resource: {resource}}}]}}}}}}"
        )
    };
    let at = "roles.r.policies.p.Statement.0.Resource";
    refused(&policy("'arn:aws:s3:::{{resolve:ssm:/x}}'"), code::RESOLVED_BY_CLOUDFORMATION, at);
    let condition = policy("'*', Condition: {StringEquals: {'aws:SourceVpc': {Ref: Vpc}}}");
    assert!(spec::parse(&format!("{HEADER}{condition}")).is_err());
    refused(
        "nodeGroups: {a: {labels: {Ref: main}}}",
        code::RESOLVED_BY_CLOUDFORMATION,
        "nodeGroups.a.labels",
    );
    demo(&policy("'arn:aws:s3:::home/${aws:username}/*'"));
}

#[test]
fn a_range_must_hold_its_subnets() {
    demo("network: {cidr: 10.0.0.0/22}");
    refused("network: {cidr: 10.0.0.0/23}", code::RANGE_TOO_SMALL, "network.cidr");
    refused("network: {podCidr: 100.64.0.0/26}", code::RANGE_TOO_SMALL, "network.podCidr");
}

#[test]
fn the_cni_configuration_may_repeat_the_network_but_not_contradict_it() {
    let settings = |value| {
        format!(
            "network: {{prefixDelegation: true}}\naddons: {{vpc-cni: {{config: {{env: {{ENABLE_PREFIX_DELEGATION: '{value}'}}}}}}}}"
        )
    };
    demo(&settings(true));
    refused(
        &settings(false),
        code::CNI_CONFIG_CONFLICT,
        "addons.vpc-cni.config.env.ENABLE_PREFIX_DELEGATION",
    );
    let own = "network: {podCidr: 100.64.0.0/16}\naddons: {vpc-cni: {config: {eniConfig: {create: false}}}}";
    refused(own, code::CNI_CONFIG_CONFLICT, "addons.vpc-cni.config.eniConfig");
}

#[test]
fn a_principal_has_one_username() {
    let entry = |name| {
        format!(
            "{name}: {{principal: 'arn:aws:iam::111122223333:role/dev', policies: [view], username: {name}}}"
        )
    };
    refused(
        &format!("access: {{entries: {{{}, {}}}}}", entry("a"), entry("b")),
        code::ENTRIES_DO_NOT_MERGE,
        "access.entries.b",
    );
}

#[test]
fn the_update_policy_has_limits_of_its_own() {
    for (key, value) in [("readyTimeout", "61m"), ("pause", "30s"), ("batch", "100%")] {
        let update = format!("{{strategy: cloudFormation, {key}: {value}}}");
        let settings =
            format!("nodeGroups: {{a: {{type: selfManaged, size: {{min: 101}}, update: {update}}}}}");
        refused(&settings, code::UPDATE_POLICY_LIMIT, &format!("nodeGroups.a.update.{key}"));
    }
}

#[test]
fn a_function_inside_the_vpc_needs_private_subnets() {
    let settings = "network: {vpc: vpc-0123456789abcdef0, publicSubnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]}
controlPlane: {endpoint: {public: false}}
drainer: lambda
nodeGroups: {a: {type: selfManaged, subnets: public}}";
    refused(settings, code::DRAINER_WITHOUT_SUBNETS, "drainer");
}

#[test]
fn govcloud_has_no_fargate() {
    let text =
        HEADER.replace("eu-west-1", "us-gov-west-1") + "fargateProfiles: {a: {selectors: [{namespace: a}]}}";
    assert_eq!(spec::parse(&text).unwrap_err()[0].code, code::NO_FARGATE_IN_PARTITION);
}
