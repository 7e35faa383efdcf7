//! Each test starts from a healthy account, changes one thing, and names the findings that follow.

mod changes;
mod creation;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Checked, checks, complete};
use crate::cfn::Kind;
use crate::facts::*;
use crate::model::{Architecture, Cluster, Version};
use crate::plan::{self, Action, Change, Effect, Options, Plan};
use crate::spec;

const ROLE: &str = "arn:aws:iam::111122223333:role/team/nodes";
const KEY: &str = "arn:aws:kms:eu-west-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab";
const VPC: &str = "vpc-0123456789abcdef0";
const SUBNETS: [&str; 3] =
    ["subnet-0123456789abcdef0", "subnet-0123456789abcdef1", "subnet-0123456789abcdef2"];
const ZONES: [&str; 3] = ["eu-west-1a", "eu-west-1b", "eu-west-1c"];
const GROUP: &str = "sg-0123456789abcdef0";
const IMAGE: &str = "ami-0123456789abcdef0";
const RELEASE: &str = "v1.2.0-eksbuild.1";

fn version(minor: u16) -> Version {
    Version { minor }
}

pub(crate) fn live_cluster() -> LiveCluster {
    LiveCluster {
        arn: "arn:aws:eks:eu-west-1:111122223333:cluster/shop".into(),
        status: "ACTIVE".into(),
        version: version(36),
        endpoint: "https://shop.example".into(),
        certificate_authority: "QUJD".repeat(400),
        service_cidr: "172.20.0.0/16".parse().ok(),
        security_group_id: "sg-cluster".into(),
        vpc_id: VPC.into(),
        subnet_ids: SUBNETS[..2].iter().map(ToString::to_string).collect(),
        oidc_issuer: "https://oidc.example/id/1".into(),
        access_entries: true,
        endpoint_access: EndpointAccess {
            public: true,
            private: true,
            public_cidrs: ["0.0.0.0/0".into()].into(),
        },
        logs: BTreeSet::new(),
        deletion_protection: false,
    }
}

fn subnet(index: usize) -> SubnetFacts {
    SubnetFacts {
        vpc: VPC.into(),
        zone: ZONES[index].into(),
        zone_id: format!("euw1-az{index}"),
        range: format!("10.0.{index}.0/24").parse().ok(),
        free_addresses: 250,
        ..SubnetFacts::default()
    }
}

fn routes(default_route: DefaultRoute) -> Routes {
    Routes { main: RouteTable { id: "rtb-main".into(), default_route }, by_subnet: BTreeMap::new() }
}

fn allowing(kind: &str, principal: &str) -> Value {
    json!({"Statement": [{"Effect": "Allow", "Principal": {kind: principal}, "Action": "*"}]})
}

fn role(service: &str) -> Option<RoleFacts> {
    Some(RoleFacts { arn: ROLE.into(), trust_policy: allowing("Service", service), ..RoleFacts::default() })
}

fn policies(names: &[&str], has_inline: bool) -> RolePolicies {
    RolePolicies {
        attached: names.iter().map(|name| format!("arn:aws:iam::aws:policy/{name}")).collect(),
        has_inline,
    }
}

fn key() -> Key {
    Key { arn: KEY.into(), state: "Enabled".into(), symmetric: true, aws_managed: false }
}

fn image() -> ImageFacts {
    let architecture = Some(Architecture::X86_64);
    ImageFacts { state: "available".into(), architecture, root_size_gib: 20, ..ImageFacts::default() }
}

struct Case {
    cluster: Cluster,
    facts: Facts,
    force: bool,
}

impl Case {
    /// A spec for an existing VPC. `rest` starts below `network`.
    fn new(rest: &str) -> Self {
        let [first, second, _] = SUBNETS;
        let start = "name: shop\nregion: eu-west-1\nversion: '1.36'";
        let text = format!("{start}\nnetwork:\n  vpc: {VPC}\n  privateSubnets: [{first}, {second}]\n{rest}");
        let cluster = spec::parse(&text).unwrap();
        let (mut facts, mut survey) = (Facts::default(), Survey::default());
        let principal = "arn:aws:iam::111122223333:user/me".into();
        facts.live.caller = Caller { account: "111122223333".into(), principal, path_is_guessed: false };
        let (cluster, _) = complete(&cluster, &facts);
        for (index, id) in SUBNETS.into_iter().enumerate() {
            survey.subnets.set(id, Some(subnet(index)));
        }
        for name in cluster.addons.keys() {
            survey
                .addon_versions
                .set((name.clone(), version(36)), AddonVersions::of([(RELEASE.into(), true)]));
        }
        for flavour in cluster.node_groups.values().filter_map(|group| group.image_flavour()) {
            survey.image_parameters.set(flavour.image_parameter(version(36)), Some(IMAGE.into()));
        }
        survey.vpc_ranges.set(VPC, Some(vec!["10.0.0.0/16".parse().unwrap()]));
        survey.vpc_dns.set(VPC, true);
        survey.routes.set(VPC, routes(DefaultRoute::NatGateway));
        survey.endpoints.set(VPC, Vec::new());
        survey
            .security_groups
            .set(GROUP, Some(SecurityGroup { vpc: VPC.into(), ..SecurityGroup::default() }));
        survey.offerings.set("t3.medium", ZONES.map(String::from).into());
        survey.images.set(IMAGE, Some(image()));
        survey.roles.set("nodes", role("ec2.amazonaws.com"));
        let node =
            ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly", "AmazonEKS_CNI_Policy"];
        survey.role_policies.set("nodes", policies(&node, false));
        survey.default_volume_key.set((), "alias/aws/ebs".into());
        survey.keys.set(KEY, Some(key()));
        survey.key_grantees.set(KEY, BTreeSet::new());
        survey.versions.set((), [(version(33), true), (version(36), false)].into());
        survey.reach.set((), Reach::Open);
        facts.survey = survey;
        Self { cluster, facts, force: false }
    }

    /// The same with one group, `a`.
    fn group(settings: &str) -> Self {
        Self::new(&format!("nodeGroups:\n  a: {{{settings}}}"))
    }

    fn with(mut self, change: impl FnOnce(&mut Survey)) -> Self {
        change(&mut self.facts.survey);
        self
    }

    fn outcome(&self, plan: &Plan) -> Checked {
        checks::account(&self.cluster, &self.facts, plan, self.force)
    }

    fn first_plan(&self) -> Plan {
        plan::apply(&self.cluster, &self.facts, &Options::default()).0
    }

    /// Each finding for `plan` as `code at path`.
    fn findings(&self, plan: &Plan) -> Vec<String> {
        self.outcome(plan).findings.iter().map(|it| format!("{} at {}", it.code.id, it.path)).collect()
    }

    /// Asserts the codes of the findings for the first plan, each once.
    #[track_caller]
    fn gives(&self, codes: &[&str]) {
        let findings = self.outcome(&self.first_plan()).findings;
        let found: BTreeSet<_> = findings.iter().map(|finding| finding.code.id).collect();
        assert_eq!(found, codes.iter().copied().collect(), "{findings:#?}");
    }
}
