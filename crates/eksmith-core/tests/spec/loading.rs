//! What valid specs resolve to.

use eksmith_core::model::{Cluster, Drainer, NodeRole, NodeRoleId, Vpc};
use eksmith_core::spec::limits;
use serde_json::{Value, json};

use crate::{load, places, resolved, whole};

fn group(texts: &[&str]) -> Value {
    resolved(texts).to_spec()["nodeGroups"]["a"].take()
}

fn names<T>(map: &std::collections::BTreeMap<String, T>) -> String {
    map.keys().cloned().collect::<Vec<_>>().join(" ")
}

#[test]
fn maps_merge_at_every_depth_and_all_else_replaces() {
    let base = "defaults: {labels: {env: test}, volume: {size: 50}, instanceTypes: [m5.large, m5a.large]}\n\
                nodeGroups: {a: {labels: {tier: web}, volume: {throughput: 250}}}";
    let a = group(&[
        base,
        "defaults: {volume: {size: 60}, labels: {tier: db}}\nnodeGroups: {a: {instanceTypes: c5.large}}",
    ]);
    assert_eq!(a["labels"], json!({"env": "test", "tier": "web"}));
    assert_eq!(a["volume"], json!({"size": 60, "throughput": 250, "type": "gp3", "encrypted": true}));
    assert_eq!(a["instanceTypes"], json!(["c5.large"]));
}

#[test]
fn null_unsets_what_defaults_or_an_earlier_file_supply() {
    let base = "defaults: {labels: {a: b, c: d}, spot: true}\nnodeGroups: {a: {labels: {a: own}}}";
    let a = group(&[base, "nodeGroups: {a: {labels: {a: null}, spot: null}}"]);
    assert_eq!((&a["labels"], &a["spot"]), (&json!({"c": "d"}), &json!(false)));
    let afresh = group(&[base, "nodeGroups: {a: {labels: null}}", "nodeGroups: {a: {labels: {e: f}}}"]);
    assert_eq!(afresh["labels"], json!({"e": "f"}));
}

#[test]
fn only_false_removes_a_name() {
    let base =
        "defaults: {labels: {a: b}}\nnodeGroups: {a: {spot: true}, b: , c: }\naddons: {metrics-server: }";
    let cluster = resolved(&[
        base,
        "nodeGroups: {a: , b: false, c: null}\naddons: {metrics-server: , coredns: false}",
        "nodeGroups:\n",
        "",
    ]);
    assert_eq!(names(&cluster.node_groups), "a c");
    assert!(cluster.node_groups["a"].spot.is_some());
    assert_eq!(names(&cluster.addons), "kube-proxy metrics-server vpc-cni");
    let again = group(&[base, "nodeGroups: {a: false}", "nodeGroups: {a: }"]);
    assert_eq!((&again["spot"], &again["labels"]), (&json!(false), &json!({"a": "b"})));
}

#[test]
fn sizes_that_are_left_out_yield() {
    for (written, wanted) in [
        ("", (2, 2, 4, false)),
        ("min: 0, max: 2", (0, 0, 2, false)),
        ("max: 1", (1, 1, 1, false)),
        ("min: 6", (6, 6, 6, false)),
        ("desired: 1", (1, 1, 4, true)),
        ("desired: 9", (2, 9, 9, true)),
    ] {
        let size = resolved(&[&format!("nodeGroups: {{a: {{size: {{{written}}}}}}}")]).node_groups["a"].size;
        assert_eq!((size.min, size.desired, size.max, size.enforced), wanted, "{written}");
    }
    let scaled = resolved(&["autoscaler: clusterAutoscaler\nnodeGroups: {a: {size: {desired: 3}}}"]);
    assert!(!scaled.node_groups["a"].size.enforced);
}

#[test]
fn add_ons_follow_from_what_runs() {
    let fargate = "fargateProfiles: {a: {selectors: {namespace: kube-system}}}";
    let with_agent = "coredns eks-pod-identity-agent kube-proxy vpc-cni";
    for (text, wanted) in [
        ("nodeGroups: {a: }", "coredns kube-proxy vpc-cni"),
        ("nodeGroups: {a: {type: selfManaged}}", with_agent),
        ("nodeGroups: {a: {type: selfManaged}}\ndrainer: lambda", "coredns kube-proxy vpc-cni"),
        ("serviceAccounts: {a/b: }", with_agent),
        ("serviceAccounts: {a/b: {via: irsa}}", "coredns kube-proxy vpc-cni"),
        ("autoMode: true\nserviceAccounts: {a/b: }", ""),
        (fargate, "coredns"),
        (&format!("{fargate}\nautoscaler: karpenter"), with_agent),
        ("attach: {owner: a}\nnodeGroups: {a: }", ""),
        ("attach: {owner: a}\nnodeGroups: {a: {type: selfManaged}}", "eks-pod-identity-agent"),
    ] {
        assert_eq!(names(&resolved(&[text]).addons), wanted, "{text}");
    }
}

#[test]
fn an_add_ons_role_keeps_what_the_add_on_needs() {
    let spec = resolved(&["addons: {aws-ebs-csi-driver: {role: {presets: ssm}}}"]).to_spec();
    assert_eq!(spec["addons"]["aws-ebs-csi-driver"]["role"], json!({"presets": ["ebs", "ssm"]}));
}

#[test]
fn the_service_range_steps_aside() {
    for (network, wanted) in [
        ("", Some("172.20.0.0/16")),
        ("cidr: 172.20.128.0/17", Some("10.100.0.0/16")),
        ("cidr: 172.16.0.0/16, podCidr: 172.20.0.0/16", Some("10.100.0.0/16")),
        ("ipFamily: ipv6", None),
    ] {
        let range = resolved(&[&format!("network: {{{network}}}")]).network.service_cidr;
        assert_eq!(range.map(|range| range.to_string()).as_deref(), wanted);
    }
}

#[test]
fn required_endpoints_cover_what_the_spec_runs() {
    let cluster = resolved(&[
        "network: {endpoints: [required, logs]}\noidc: true\nnodeGroups: {a: {type: selfManaged}}",
    ]);
    let Vpc::New(vpc) = cluster.network.vpc else { panic!() };
    assert_eq!(
        Vec::from_iter(vpc.endpoints).join(" "),
        "autoscaling ec2 ecr.api ecr.dkr eks-auth logs s3 sqs sts"
    );
}

#[test]
fn windows_has_its_own_role_and_disk() {
    let cluster = resolved(&["nodeGroups: {a: , w: {os: windows2022}}"]);
    let windows = &cluster.node_groups["w"];
    assert_eq!((&windows.role, windows.volume.size_gib), (&NodeRole::Made(NodeRoleId::DefaultWindows), 50));
    assert_eq!(
        Vec::from_iter(cluster.node_roles.into_keys()),
        [NodeRoleId::Default, NodeRoleId::DefaultWindows]
    );
}

#[test]
fn paths_are_relative_to_the_file_that_wrote_them() {
    let base = "defaults: {type: selfManaged, bootstrap: {before: {file: setup.sh}}}";
    let overlay =
        "drainer: {kind: lambda, package: a.zip}\nnodeGroups: {a: {bootstrap: {after: {file: setup.sh}}}}";
    assert_eq!(group(&[base, overlay])["bootstrap"], json!({"before": "echo 0\n", "after": "echo 1\n"}));
    assert_eq!(resolved(&[base, overlay]).drainer, Drainer::Lambda { package: Some("1/a.zip".into()) });
}

#[test]
fn no_digit_is_lost() {
    let values = "[1.30, 007, 123456789012345678901234567890, 1e3, 0.5, 1.0, -3, 0x1f, '3', true, no, !!str 4, 0.000001]";
    let cluster = resolved(&[&format!(
        "version: 1.40\ntags: {{a: 012345678901}}\naddons: {{coredns: {{config: {{a: {values}}}}}}}"
    )]);
    let wanted = json!([
        "1.30",
        "007",
        "123456789012345678901234567890",
        "1e3",
        0.5,
        1.0,
        -3,
        31,
        "3",
        true,
        "no",
        "4",
        0.000001
    ]);
    assert_eq!(cluster.addons["coredns"].config["a"], wanted);
    assert_eq!((cluster.version.unwrap().minor, cluster.tags["a"].as_str()), (40, "012345678901"));
}

#[test]
fn a_spec_as_people_save_it_reads_like_a_clean_one() {
    let clean = "\
nodeGroups:
  a:
    instanceTypes: [m5.large]
    size: {min: 1, max: 3}
    spot: true
    taints: [a=b:PreferNoSchedule, c:PreferNoSchedule]
    bootstrap:
      before: |
        echo one
        echo two
";
    let wanted: Cluster = resolved(&[clean]);
    let anchors = "x-size: &size {min: 1, max: 9}\n".to_string()
        + &clean.replace("{min: 1, max: 3}", "{max: 3, <<: [*size, {min: 2}]}");
    for variant in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        format!("%YAML 1.2\n---\n# a comment\n{clean}"),
        clean.replace("min: 1", "min: \"1\"").replace("true", "'True'"),
        clean.replace("[m5.large]", "m5.large"),
        clean.replace("[m5.large]", "[m5.large, m5.large]"),
        clean.replace("[a=b:PreferNoSchedule,", "[{key: c, effect: PreferNoSchedule}, a=b:PreferNoSchedule,"),
        anchors,
    ] {
        assert_eq!(resolved(&[&variant]), wanted, "{variant}");
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let laughs: String =
        (1..30).map(|n| format!("x-{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9))).collect();
    let tower: String = (1..99).map(|n| format!("x-{n}: &a{n} [*a{}]\n", n - 1)).collect();
    let groups: String = (0..400).map(|n| format!("g{n}: , ")).collect();
    for text in [
        format!("x-0: &a0 ha\n{laughs}"),
        format!("x-0: &a0 ha\n{tower}"),
        "[".repeat(100_000),
        "- ".repeat(100_000),
        "#".repeat(limits::FILE_BYTES + 1),
        format!("defaults: {{namePrefix: {}}}\nnodeGroups: {{{groups}}}", "a".repeat(100_000)),
    ] {
        let places = places(&load(&[&text]));
        assert!(places.len() == 1 && places[0].starts_with("input-limit"), "{}: {places:?}", &text[..40]);
    }
}

#[test]
fn an_error_outlasts_a_flood_of_warnings() {
    let empty: String = (0..2 * limits::FINDINGS).map(|n| format!("  t{n}:\n")).collect();
    let loaded = load(&[&whole(&format!("tags:\n{empty}oidc: perhaps"))]);
    assert_eq!(loaded.findings.len(), limits::FINDINGS);
    assert!(loaded.cluster.is_none() && loaded.findings.last().unwrap().is_error());
}
