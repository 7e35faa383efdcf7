//! The bytes of user data, and the limit on pods.

use eksmith_core::bootstrap::{self, Piece};
use eksmith_core::cfn::ClusterAttribute;
use eksmith_core::model::Cluster;
use eksmith_core::spec;

fn cluster(network: &str, group: &str) -> Cluster {
    let text = format!(
        "name: demo\nregion: eu-west-1\nversion: '1.32'\nnetwork: {{{network}}}\n\
         nodeGroups: {{linux: {{}}, a: {{{group}}}}}"
    );
    spec::parse(&text).unwrap_or_else(|faults| panic!("{faults:#?}"))
}

fn user_data(network: &str, group: &str) -> bootstrap::UserData {
    let cluster = cluster(network, group);
    bootstrap::user_data(&cluster, "a", &cluster.node_groups["a"])
}

const SYSTEMS: [&str; 4] = ["al2023", "al2", "bottlerocket", "windows2022"];
const PLACED: &str = "labels: {tier: web}, taints: ['gpu=yes:NoSchedule']";
const EXISTING_VPC: &str =
    "vpc: vpc-0123456789abcdef0, privateSubnets: [subnet-0123456789abcdef0, subnet-0123456789abcdef1]";

/// A change to these snapshots replaces the nodes of everyone who upgrades eksmith.
#[test]
fn bytes_stay_as_they_are() {
    let kubelet = "kubelet: {maxPods: 12, args: [--v=3], config: {podPidsLimit: 4096}}";
    let scripts = "before: echo größe, after: 'echo \"${HOME}\"'";
    let linux = format!("{kubelet}, bootstrap: {{{scripts}, cloudInit: 'packages: [htop]'}}");
    let bottlerocket = "kubelet: {maxPods: 12, config: {podPidsLimit: 4096}}, \
                        bootstrap: {settings: {kernel: {sysctl: {vm.swappiness: '1'}}}}";
    let windows = format!("{kubelet}, bootstrap: {{{scripts}}}");
    for (os, managed, self_managed) in [
        ("al2023", &*linux, &*linux),
        ("al2", &linux, &linux),
        ("bottlerocket", bottlerocket, bottlerocket),
        ("windows2022", "bootstrap: {before: echo hello}", &windows),
    ] {
        let own = format!("os: {os}, type: selfManaged");
        let full = format!("{own}, {PLACED}, update: {{strategy: cloudFormation}}, {self_managed}");
        let cases =
            [("managed", format!("os: {os}, {managed}")), ("self-managed", own), ("with everything", full)];
        let text =
            cases.map(|(title, group)| format!("======== {title}\n{}", user_data("", &group).sample()));
        insta::assert_snapshot!(os, text.concat());
    }
}

#[test]
fn labels_and_taints_stay_out_where_eks_bootstraps() {
    for os in SYSTEMS {
        assert_eq!(user_data("", &format!("os: {os}, {PLACED}")).pieces, []);
        let own_image = user_data("", &format!("os: {os}, ami: ami-0123456789abcdef0, {PLACED}")).sample();
        assert!(own_image.contains("tier") && own_image.contains("yes:NoSchedule"), "{own_image}");
    }
}

#[test]
fn only_what_aws_alone_knows_is_left_open() {
    use ClusterAttribute::{CertificateAuthority, DnsAddress, Endpoint, ServiceCidr};
    for os in SYSTEMS {
        let group = format!("os: {os}, type: selfManaged");
        let open = |network| {
            let pieces = user_data(network, &group).pieces;
            [Endpoint, CertificateAuthority, DnsAddress, ServiceCidr]
                .map(|it| pieces.contains(&Piece::Cluster(it)))
        };
        assert_eq!(open("serviceCidr: 10.255.0.0/16"), [true, true, false, false]);
        assert_eq!(open(EXISTING_VPC), [true, true, true, os != "bottlerocket"]);
        assert!(user_data("serviceCidr: 10.255.0.0/16", &group).sample().contains("10.255.0.10"));
    }
}

#[test]
fn al2_is_told_of_ipv6() {
    let text = user_data("ipFamily: ipv6", "os: al2, type: selfManaged").sample();
    assert!(text.contains("--ip-family ipv6") && text.contains("--service-ipv6-cidr"), "{text}");
}

#[test]
fn line_ends_make_no_difference() {
    for os in ["al2023", "al2", "windows2022"] {
        let with = |script: &str| user_data("", &format!("os: {os}, bootstrap: {{before: \"{script}\"}}"));
        assert_eq!(with(r"\uFEFFecho a\r\necho b\r\n"), with(r"echo a\necho b"));
    }
}

#[test]
fn max_pods_follows_the_cni_and_the_smallest_type() {
    const CUSTOM: &str = "podCidr: 100.64.0.0/16";
    const PREFIXES: &str = "prefixDelegation: true";
    for (network, group, expected) in [
        ("", "instanceTypes: [m5.large]", None),
        (CUSTOM, "instanceTypes: [m5.large]", Some(20)),
        (CUSTOM, "instanceTypes: [m5.4xlarge, m5.large]", Some(20)),
        (CUSTOM, "instanceTypes: [m5.4xlarge]", Some(110)),
        (PREFIXES, "instanceTypes: [m5.large]", Some(110)),
        (PREFIXES, "instanceTypes: [m5.8xlarge]", Some(250)),
        (PREFIXES, "instanceTypes: [t3.micro]", Some(34)),
        (&format!("{CUSTOM}, {PREFIXES}"), "instanceTypes: [t3.micro]", Some(18)),
        ("ipFamily: ipv6", "instanceTypes: [t3.micro]", Some(110)),
        (PREFIXES, "kubelet: {maxPods: 40}", Some(40)),
        (PREFIXES, "kubelet: {config: {maxPods: 41}}", Some(41)),
        (PREFIXES, "os: bottlerocket, bootstrap: {settings: {kubernetes: {max-pods: 42}}}", Some(42)),
        (
            PREFIXES,
            "type: selfManaged, bootstrap: {settings: {kubelet: {maxPodsExpression: max_pods}}}",
            None,
        ),
    ] {
        let cluster = cluster(network, group);
        assert_eq!(bootstrap::max_pods(&cluster, &cluster.node_groups["a"]), expected, "{network} {group}");
    }
}

#[test]
fn an_ssh_key_starts_bottlerockets_admin_container() {
    let sample =
        |rest: &str| user_data("", &format!("os: bottlerocket, ssh: {{keyName: ops}}{rest}")).sample();
    assert_eq!(sample(""), "[settings.host-containers.admin]\nenabled = true\n");
    let off = sample(", bootstrap: {settings: {host-containers: {admin: {enabled: false}}}}");
    assert!(off.ends_with("enabled = false\n"), "{off}");
}
