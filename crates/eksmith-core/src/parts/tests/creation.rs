//! A first apply.

use super::*;

const SCALING_ROLE: &str =
    "arn:aws:iam::111122223333:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling";

fn with_subnet(change: impl FnOnce(&mut SubnetFacts)) -> Case {
    let mut changed = subnet(1);
    change(&mut changed);
    Case::group("").with(|survey| survey.subnets.set(SUBNETS[1], Some(changed)))
}

#[test]
fn a_healthy_account_has_no_finding() {
    Case::group(&format!("role: {ROLE}, ami: {IMAGE}, os: al2023, securityGroups: [{GROUP}]")).gives(&[]);
}

#[test]
fn independent_questions_are_all_asked_in_the_first_round() {
    let mut case =
        Case::group(&format!("role: {ROLE}, instanceTypes: [m5.large, m6i.large], ssh: {{keyName: ops}}"));
    case.facts.survey = Survey::default();
    case.gives(&[]);
    assert_eq!(Vec::from_iter(case.facts.survey.subnets.take_open().into_keys()), SUBNETS[..2]);
    assert_eq!(Vec::from_iter(case.facts.survey.routes.take_open().into_keys()), [VPC]);
    assert_eq!(
        Vec::from_iter(case.facts.survey.offerings.take_open().into_keys()),
        ["m5.large", "m6i.large"]
    );
    assert_eq!(Vec::from_iter(case.facts.survey.roles.take_open().into_keys()), ["nodes"]);
    assert_eq!(Vec::from_iter(case.facts.survey.key_pairs.take_open().into_keys()), ["ops"]);
}

#[test]
fn a_denied_question_is_skipped_once() {
    let denied = || Err(Unanswered::default());
    let case = Case::group("")
        .with(|survey| SUBNETS.iter().for_each(|id| survey.subnets.answer(id.to_string(), denied())));
    assert_eq!(
        case.findings(&case.first_plan()),
        [format!("check-skipped at network.privateSubnets.{}", SUBNETS[0])]
    );
}

#[test]
fn subnets_are_held_to_what_eks_demands() {
    with_subnet(|subnet| subnet.vpc = "vpc-other".into()).gives(&["wrong-vpc"]);
    with_subnet(|subnet| subnet.zone = ZONES[0].into()).gives(&["subnet-zones"]);
    with_subnet(|subnet| subnet.zone_id = "use1-az3".into()).gives(&["subnet-zones"]);
    with_subnet(|subnet| subnet.free_addresses = 5).gives(&["subnet-full"]);
    with_subnet(|subnet| subnet.free_addresses = 6).gives(&[]);
    Case::group("size: {min: 501}").gives(&["subnet-full"]);
    Case::group("size: {min: 84}").gives(&["subnet-nearly-full"]);
    Case::group("size: {min: 83}").gives(&[]);
    Case::new("  ipFamily: ipv6").gives(&["subnet-unfit"]);
}

#[test]
fn the_vpc_needs_dns_and_room_for_the_service_range() {
    Case::new("").with(|survey| survey.vpc_dns.set(VPC, false)).gives(&["vpc-dns"]);
    Case::new("").with(|survey| survey.vpc_ranges.set(VPC, None)).gives(&["not-found"]);
    Case::new("  serviceCidr: 10.0.128.0/20").gives(&["service-range-in-vpc"]);
    Case::new("  serviceCidr: 10.0.0.0/12").gives(&["service-range-in-vpc"]);
    Case::new("  serviceCidr: 10.1.0.0/16").gives(&[]);
}

#[test]
fn pod_subnets_cover_the_zones_of_the_nodes() {
    let case = |zones: &str| {
        let mut case = Case::new(&format!("  podSubnets: [{}]\nnodeGroups:\n  a: {{{zones}}}", SUBNETS[2]));
        case.facts.survey.subnets.set(SUBNETS[2], Some(subnet(0)));
        case
    };
    case("").gives(&["subnet-zones"]);
    case("zones: [eu-west-1a]").gives(&[]);
}

#[test]
fn nodes_need_a_way_to_aws() {
    let route = |settings, route| Case::group(settings).with(|survey| survey.routes.set(VPC, routes(route)));
    route("", DefaultRoute::Nowhere).gives(&["no-route"]);
    route("", DefaultRoute::Other("tgw-1".into())).gives(&["route-doubtful"]);
    route("", DefaultRoute::InternetGateway).gives(&["subnet-unfit"]);
    route("type: selfManaged", DefaultRoute::InternetGateway).gives(&["subnet-unfit"]);
    let public = |index| Some(SubnetFacts { assigns_public_addresses: true, ..subnet(index) });
    let assign =
        |survey: &mut Survey| (0..2).for_each(|index| survey.subnets.set(SUBNETS[index], public(index)));
    route("", DefaultRoute::InternetGateway).with(assign).gives(&[]);
    let fargate = Case::new("fargateProfiles: {f: {selectors: [{namespace: apps}]}}").with(assign);
    fargate
        .with(|survey| survey.routes.set(VPC, routes(DefaultRoute::InternetGateway)))
        .gives(&["subnet-unfit"]);
}

#[test]
fn endpoints_stand_in_for_a_route_if_nodes_reach_them() {
    let isolated = |rest: &str, table: &str, admitted: &str| {
        Case::new(&format!("nodeGroups: {{a: }}\n{rest}")).with(|survey| {
            let interface = |service: &str| VpcEndpoint {
                service: service.into(),
                route_tables: None,
                security_groups: vec![GROUP.into()],
            };
            let s3 = VpcEndpoint {
                service: "s3".into(),
                route_tables: Some(vec![table.into()]),
                security_groups: Vec::new(),
            };
            survey.routes.set(VPC, routes(DefaultRoute::Nowhere));
            survey.endpoints.set(VPC, vec![interface("ec2"), interface("ecr.api"), interface("ecr.dkr"), s3]);
            let https_ranges = vec![admitted.parse().unwrap()];
            survey
                .security_groups
                .set(GROUP, Some(SecurityGroup { https_ranges, ..SecurityGroup::default() }));
        })
    };
    isolated("", "rtb-main", "10.0.0.0/16").gives(&[]);
    isolated("", "rtb-other", "10.0.0.0/16").gives(&["no-route"]);
    isolated("", "rtb-main", "10.0.0.0/24").gives(&["route-doubtful"]);
    isolated("oidc: true", "rtb-main", "10.0.0.0/16").gives(&["route-doubtful"]);
    isolated("controlPlane: {endpoint: {private: false}}", "rtb-main", "10.0.0.0/16").gives(&["no-route"]);
}

#[test]
fn every_zone_offers_one_of_the_types() {
    let offered = |settings, zone: &str| {
        Case::group(settings).with(|survey| survey.offerings.set("t3a.medium", [zone.into()].into()))
    };
    offered("instanceTypes: [t3a.medium]", ZONES[0]).gives(&["type-not-offered"]);
    offered("instanceTypes: [t3a.medium], zones: [eu-west-1a]", ZONES[0]).gives(&[]);
    offered("instanceTypes: [t3a.medium, t3.medium]", ZONES[0]).gives(&[]);
    offered("instanceTypes: [t3a.medium, t3.medium]", ZONES[2]).gives(&["type-unused"]);
}

#[test]
fn an_own_image_fits_the_group() {
    let booting = |found| {
        Case::group(&format!("ami: {IMAGE}, os: al2023")).with(|survey| survey.images.set(IMAGE, found))
    };
    booting(None).gives(&["not-found"]);
    booting(Some(ImageFacts { architecture: Some(Architecture::Arm64), ..image() })).gives(&["image-unfit"]);
    booting(Some(ImageFacts { windows: true, ..image() })).gives(&["image-unfit"]);
    booting(Some(ImageFacts { state: "pending".into(), ..image() })).gives(&["image-unfit"]);
    booting(Some(ImageFacts { root_size_gib: 31, ..image() })).gives(&["image-unfit"]);
    booting(Some(ImageFacts { root_size_gib: 30, ..image() })).gives(&[]);
}

#[test]
fn an_own_launch_template_leaves_to_eks_what_eks_sets() {
    let id = "lt-0123456789abcdef0";
    let using = |change: fn(&mut LaunchTemplate)| {
        let mut template = LaunchTemplate::default();
        change(&mut template);
        let case =
            Case::group(&format!("instanceTypes: [t3.medium], launchTemplate: {{id: {id}, version: 1}}"));
        case.with(|survey| survey.launch_templates.set((id.into(), 1), Some(template)))
    };
    using(|it| it.user_data = b"Content-Type: multipart/mixed; boundary=b".into()).gives(&[]);
    let faults: [fn(&mut LaunchTemplate); 7] = [
        |it| it.instance_profile = Some("nodes".into()),
        |it| it.instance_type = Some("t3.medium".into()),
        |it| it.names_subnet = true,
        |it| it.asks_for_spot = true,
        |it| it.hibernates = true,
        |it| it.sets_shutdown_behaviour = true,
        |it| it.user_data = b"#!/bin/sh".into(),
    ];
    faults.into_iter().for_each(|fault| using(fault).gives(&["launch-template-unfit"]));
}

#[test]
fn a_given_node_role_trusts_ec2_and_has_its_policies() {
    let given = || Case::group(&format!("role: {ROLE}"));
    given().with(|survey| survey.roles.set("nodes", None)).gives(&["not-found"]);
    given().with(|survey| survey.roles.set("nodes", role("sns.amazonaws.com"))).gives(&["role-trust"]);
    given().with(|survey| survey.roles.set("nodes", role("ec2.amazonaws.com.cn"))).gives(&[]);
    let having =
        |names, inline| given().with(|survey| survey.role_policies.set("nodes", policies(names, inline)));
    having(&["AmazonEKSWorkerNodePolicy"], false).gives(&["role-policies"]);
    having(&["AmazonEKSWorkerNodePolicy"], true).gives(&["role-doubtful"]);
    having(&["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly"], false)
        .gives(&["role-doubtful"]);
    having(&["AdministratorAccess"], false).gives(&[]);
    Case::group("role: 'arn:aws:iam::111122223333:role/nodes'").gives(&["role-unfit"]);
    Case::group("role: 'arn:aws:iam::444455556666:role/nodes'").gives(&["role-unfit"]);
}

#[test]
fn other_given_roles_trust_their_own_services() {
    let plane = || Case::new(&format!("controlPlane: {{role: {ROLE}}}"));
    plane().gives(&["role-trust", "role-policies"]);
    let fitting = plane().with(|survey| survey.roles.set("nodes", role("eks.amazonaws.com")));
    fitting
        .with(|survey| survey.role_policies.set("nodes", policies(&["AmazonEKSClusterPolicy"], false)))
        .gives(&[]);
    let pods = |via| Case::new(&format!("serviceAccounts: {{apps/web: {{via: {via}, role: {ROLE}}}}}"));
    pods("podIdentity").gives(&["role-trust"]);
    pods("podIdentity").with(|survey| survey.roles.set("nodes", role("pods.eks.amazonaws.com"))).gives(&[]);
    pods("irsa").gives(&["role-doubtful"]);
}

#[test]
fn a_volume_key_admits_auto_scaling() {
    let policy =
        |principal| move |survey: &mut Survey| survey.key_policies.set(KEY, allowing("AWS", principal));
    let given = || Case::group(&format!("volume: {{kmsKey: {KEY}}}"));
    let account_only = policy("arn:aws:iam::111122223333:root");
    given().with(policy(SCALING_ROLE)).gives(&[]);
    given().with(account_only).gives(&["key-policy"]);
    given()
        .with(account_only)
        .with(|survey| survey.key_grantees.set(KEY, [SCALING_ROLE.into()].into()))
        .gives(&[]);
    given()
        .with(account_only)
        .with(|survey| survey.keys.set(KEY, Some(Key { aws_managed: true, ..key() })))
        .gives(&[]);
    given()
        .with(|survey| survey.keys.set(KEY, Some(Key { state: "Disabled".into(), ..key() })))
        .gives(&["key-unfit"]);
    given()
        .with(|survey| survey.keys.set(KEY, Some(Key { symmetric: false, ..key() })))
        .gives(&["key-unfit"]);

    let by_default = |settings, always| {
        Case::group(settings).with(account_only).with(|survey| {
            survey.default_volume_key.set((), KEY.into());
            survey.volumes_always_encrypted.set((), always);
        })
    };
    by_default("", false).gives(&["key-policy"]);
    by_default("volume: {encrypted: false}", true).gives(&["key-policy"]);
    by_default("volume: {encrypted: false}", false).gives(&[]);
}

#[test]
fn the_version_is_offered_and_supported() {
    let offering = |rest, offer: (u16, bool)| {
        Case::new(rest).with(|survey| survey.versions.set((), [(version(offer.0), offer.1)].into()))
    };
    offering("", (37, false)).gives(&["version-not-offered"]);
    offering("", (36, true)).gives(&["version-surcharge"]);
    offering("controlPlane: {support: standard}", (36, true)).gives(&["support-ended"]);
}

#[test]
fn an_addon_s_configuration_is_faulted_at_the_key() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-06/schema#",
        "$ref": "#/definitions/Coredns",
        "definitions": {"Coredns": {"additionalProperties": false, "properties": {"replicaCount": {"type": "integer"}}}},
    });
    let findings = |config: &str, schema: String| {
        let answer = Some(AddonConfiguration { schema, identities: Vec::new() });
        let case = Case::new(&format!("nodeGroups: {{a: }}\naddons: {{coredns: {{config: {config}}}}}"));
        let case =
            case.with(|survey| survey.addon_configurations.set(("coredns".into(), RELEASE.into()), answer));
        BTreeSet::from_iter(case.findings(&case.first_plan()))
    };
    assert_eq!(findings("{replicaCount: 3}", schema.to_string()), [].into());
    let expected =
        ["replicaCount", "replicas"].map(|key| format!("addon-config at addons.coredns.config.{key}"));
    assert_eq!(findings("{replicaCount: many, replicas: 3}", schema.to_string()), expected.into());
    assert_eq!(findings("{a: 1}", String::new()), ["check-skipped at addons.coredns.config".into()].into());
    Case::new("addons: {vpc-cni: {version: v1.1.0-eksbuild.1}}").gives(&["addon-version"]);
}

#[test]
fn addon_versions_are_ordered_by_number() {
    let given = [("v1.9.0-eksbuild.2", true), ("v1.10.0-eksbuild.1", false), ("v1.9.0-eksbuild.11", false)];
    let versions = AddonVersions::of(given.map(|(name, default)| (name.to_owned(), default)));
    assert_eq!(versions.compatible, ["v1.10.0-eksbuild.1", "v1.9.0-eksbuild.11", "v1.9.0-eksbuild.2"]);
    assert_eq!(versions.default.unwrap(), "v1.9.0-eksbuild.2");
}
