//! Every code fires alone and at its place, and a healthy neighbour of the spec has no finding.

use std::collections::BTreeSet;

use eksmith_core::finding::{SECTIONS, offline, reading};

use crate::{HEADER, load, places, whole};

const SHORTHANDS: [(&str, &str); 12] = [
    ("EXISTING", "vpc: VPC, privateSubnets: SUBNETS"),
    ("FARGATE", "fargateProfiles: {f: {selectors: {namespace: kube-system}}}"),
    ("GROUP(", "nodeGroups:\n  a: {"),
    ("POLICY(", "serviceAccounts:\n  a/b: {policies: {p: ["),
    ("VPC", "vpc-0123456789abcdef0"),
    ("SUBNETS", "[subnet-0123456789abcdef0, subnet-0123456789abcdef1]"),
    ("AMI", "ami-0123456789abcdef0"),
    ("TEMPLATE", "lt-0123456789abcdef0"),
    ("ROLE", "arn:aws:iam::111122223333:role/team/nodes"),
    ("TARGETS", "arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/web/0123456789abcdef"),
    ("NUL", "\0"),
    ("#", "# "),
];

pub struct Case {
    code: &'static str,
    pub faulty: String,
    /// Where in `faulty` the finding starts.
    offset: usize,
    pub healthy: String,
}

/// One version of a case's line, spelt out, with the marker still in it.
fn version(line: &str, healthy: bool) -> String {
    let (before, rest) = line.split_once('«').unwrap();
    let (choices, after) = rest.split_once('»').unwrap();
    let (bad, good) = choices.split_once('|').unwrap();
    let spell_out = |line: &str| {
        let line = line.replace(')', if line.starts_with("POLICY(") { "]}}" } else { "}" });
        let line = line.replace("DEEP", &format!("{}▸{}", "[".repeat(64), "[".to_string() + &"]".repeat(65)));
        SHORTHANDS.iter().fold(line, |line, (short, long)| line.replace(short, long)) + "\n"
    };
    let text = format!("{before}{}{after}", if healthy { good } else { bad });
    let text: String = text.split('¶').map(spell_out).collect();
    // A required key that the case writes itself, or misspells, is marked by a comment.
    let given = |line: &&str| {
        let key = line.split(':').next().unwrap();
        text.lines().any(|own| own.starts_with(&format!("{key}:")) || own == format!("# {key}:"))
    };
    text.clone() + &HEADER.into_iter().filter(|line| !given(line)).collect::<String>()
}

pub fn cases() -> Vec<Case> {
    let lines = include_str!("faults.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let case = |line: &'static str| {
        let (code, spec) = line.split_once(' ').unwrap();
        let faulty = version(spec, false);
        let offset = faulty.find('▸').unwrap();
        Case {
            code, faulty: faulty.replace('▸', ""), offset, healthy: version(spec, true).replace('▸', "")
        }
    };
    lines.map(case).collect()
}

#[test]
fn each_fault_is_found_alone_at_its_place_and_not_in_its_neighbour() {
    let mut wrong = Vec::new();
    for Case { code, faulty, offset, healthy } in cases() {
        let loaded = load(&[&faulty]);
        let found: Vec<_> =
            loaded.findings.iter().map(|f| (f.code.id, loaded.locate(f).unwrap().start)).collect();
        if found != [(code, offset)] {
            let said: Vec<_> = loaded.findings.iter().map(|finding| &finding.message).collect();
            wrong.push(format!("{faulty:?}: wanted {code} at {offset}, got {found:?} {said:?}"));
        } else {
            assert_eq!(loaded.cluster.is_none(), loaded.findings[0].is_error(), "{faulty}");
        }
        if let Some(finding) = load(&[&healthy]).findings.first() {
            wrong.push(format!("{healthy:?}: wanted nothing, got {:?}", finding.message));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_code_has_a_case() {
    let tested: BTreeSet<_> = cases().iter().map(|case| case.code).collect();
    let declared: BTreeSet<_> = [reading::ALL, offline::ALL].concat().iter().map(|code| code.id).collect();
    assert_eq!(tested, declared);
}

#[test]
fn no_two_codes_share_an_id() {
    let mut ids = BTreeSet::new();
    for code in SECTIONS.iter().flat_map(|(_, codes)| *codes) {
        assert!(ids.insert(code.id), "{} is declared twice", code.id);
    }
}

#[test]
fn faults_of_every_stage_come_at_once_in_line_order() {
    let text = "\
nodeGroups:
  a:
    size: {min: 5, max: 3}
    lables: {a: b}
    spot: maybe
    role: nobody
    bootstrap: {args: [--use-max-pods, 'false']}
  a: {}";
    let wanted = [
        "size-order 0:3",
        "unknown-key 0:4",
        "invalid-value 0:5",
        "unknown-role 0:6",
        "not-on-this-os 0:7",
        "duplicate-key 0:8",
    ];
    assert_eq!(places(&load(&[&whole(text)])), wanted);
}

#[test]
fn a_shared_line_is_reported_once_in_the_file_that_has_it() {
    let base = whole("defaults:\n  spot: maybe\n  labels: {a: $b}\nnodeGroups: {a: , b: , c: }");
    let overlay = "nodeGroups:\n  b: &big\n    size: {min: 9, max: 1}\n  c: *big";
    assert_eq!(
        places(&load(&[&base, overlay])),
        ["invalid-value 0:2", "invalid-label 0:3", "size-order 1:3"]
    );
}

#[test]
fn the_way_out_names_what_was_meant() {
    for (text, meant) in [
        ("nodeGroups: {a: {instance_types: m5.large}}", "`instanceTypes`"),
        ("nodeGroups: {a: {maxPods: 20}}", "under `kubelet`"),
        ("nodeGroups: {a: {minSize: 1}}", "`size.min`"),
        ("nodeGroups: {a: {size: {min:1}}}", "space after `min:`"),
        ("nodeGroups: {a: {type: self-managed}}", "`selfManaged`"),
        ("nodeGroups: {a: {instanceTypes: m6i.lrage}}", "`m6i.large`"),
        ("nodeGroups: {a: {taints: 'a=b:NO_EXECUTE'}}", "`NoExecute`"),
        ("nodeGroups: {a: {spot: on}}", "`true`"),
        ("version: 1.4", "`\"1.40\"`"),
        ("version: v1.36.2", "`\"1.36\"`"),
        ("name: ${CLUSTER}", "Nothing is interpolated"),
        ("tags:\n\ta: b", "no tabs"),
        ("tags:\u{a0}{}\noidc: true", "Line 1 holds a no-break space"),
        ("tags: {a: b\noidc: true", "Line 1 opens a bracket"),
        ("```yaml\noidc: true", "Markdown fence"),
        ("oidc: true\nautoscaler: ｋａｒｐｅｎｔｅｒ", "Choose from"),
        ("kind: ClusterConfig", "eksmith import 0/spec.yaml"),
    ] {
        let findings = load(&[&whole(text)]).findings;
        assert!(findings.len() == 1 && findings[0].help.contains(meant), "{text}: {findings:#?}");
    }
}

#[test]
fn inline_policies_and_presets_share_one_limit() {
    let with = |length: usize, presets: &str| {
        let statement =
            format!("{{Effect: Allow, Action: 's3:*', Resource: 'arn:aws:s3:::{}'}}", "a".repeat(length));
        places(&load(&[&whole(&format!(
            "serviceAccounts:\n  a/b: {{presets: [{presets}], policies: {{p: {statement}}}}}"
        ))]))
    };
    assert_eq!(with(10_000, ""), [""; 0]);
    assert_eq!(with(10_000, "externalDns"), ["invalid-policy 0:2"]);
}
