"""Each read-only check fires at its line before anything is written, and lets its healthy neighbour pass."""

import pytest

from eksmith_sandbox import Sandbox
from harness import Account, Project
from harness.account import document

IAM = "arn:aws:iam::111122223333"
SCALING_ROLE = f"{IAM}:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling"
UNKNOWN = "0123456789abcdef0"


@pytest.fixture(scope="module")
def sandbox():
    """Its own, since these tests leave behind what they made by hand."""
    with Sandbox() as running:
        yield running


@pytest.fixture
def account(sandbox):
    return Account(sandbox)


@pytest.fixture
def project(sandbox, tmp_path):
    """One that is never applied."""
    return Project(sandbox, tmp_path, "new")


def within(network, mark=None, rest=""):
    """A spec for an existing network, with the subnet at position `mark` marked."""
    items = "".join(f"    - {id}{'  # here' * (at == mark)}\n" for at, id in enumerate(network.subnets))
    return f"network:\n  vpc: {network.vpc}\n  privateSubnets:\n{items}{rest}"


def group(*settings):
    """A spec with one group, whose first setting is marked."""
    return "nodeGroups:\n  a:\n    " + "\n    ".join([f"{settings[0]}  # here", *settings[1:]])


def test_the_account_guard_is_all_that_is_said_of_another_account(project, sandbox):
    sandbox.fail_calls("cloudformation|eks")
    spec = 'account: "444455556666"  # here\nnodeGroups: {a: {ssh: {keyName: none}}}'
    for command in (["apply", "--yes"], ["destroy", "--yes"], ["outputs"], ["status"], ["kubeconfig"]):
        project.refused_here(spec, "wrong-account", "operator", command=command)
    sandbox.reset_faults()
    assert project.findings('account: "111122223333"') == []


def test_a_check_that_is_denied_is_skipped_and_blocks_nothing(project, account, sandbox):
    spec = group("ssh: {keyName: none}")
    project.refused_here(spec, "not-found", "key pair `none`")
    sandbox.fail_calls("ec2", "DescribeKeyPairs")
    (finding,) = project.report("plan")["findings"]
    assert (finding["code"], finding["severity"], finding["line"]) == ("check-skipped", "skipped", 3)
    assert "ec2:DescribeKeyPairs" in finding["message"]
    sandbox.reset_faults()
    account.ec2.create_key_pair(KeyName="ops")
    assert project.findings(group("ssh: {keyName: ops}")) == []


@pytest.mark.parametrize("denied", ["nothing", "GetRole", "GetRole|ListRoles"])
def test_the_creator_is_the_role_with_its_path(project, sandbox, denied):
    caller = sandbox.add_caller("AWSReservedSSO_Admin_1a2b", path="/aws-reserved/sso.amazonaws.com/eu-west-1/")
    sandbox.fail_calls("iam", denied)
    spec = "nodeGroups: {a: }"
    if "ListRoles" in denied:
        assert project.findings(spec, env=caller.env) == ["caller-uncertain"]
        spec += f"\naccess: {{admins: ['{caller.principal_arn}']}}"
    assert project.findings(spec, "--out", "saved", env=caller.env) == []
    assert f'"{caller.principal_arn}"' in (project.directory / "saved").read_text()


def test_subnets_exist_in_the_vpc(project, account):
    network, other = account.network(), account.network()
    assert project.findings(within(network)) == []
    network.subnets[1] = other.subnets[1]
    project.refused_here(within(network, mark=1), "wrong-vpc", other.vpc)
    network.subnets[1] = f"subnet-{UNKNOWN}"
    project.refused_here(within(network, mark=1), "not-found", "subnet")


def test_subnets_tell_the_vpc(project, account):
    network, other = account.network(), account.network()

    def spec(mark=None):
        return within(network, mark).replace(f"  vpc: {network.vpc}\n", "")

    assert project.findings(spec()) == []
    network.subnets[1] = other.subnets[1]
    project.refused_here(spec(mark=1), "wrong-vpc", f"the cluster is in {network.vpc}")
    network.subnets[1] = f"subnet-{UNKNOWN}"
    project.refused_here(spec(mark=1), "not-found", "subnet")


def test_the_control_plane_needs_two_zones_that_eks_takes(project, account, sandbox):
    one_zone = within(account.network("aa")).replace("privateSubnets:", "privateSubnets:  # here")
    project.refused_here(one_zone, "subnet-zones", "two zones")
    virginia = Account(sandbox, "us-east-1")
    letters = {
        zone["ZoneId"]: zone["ZoneName"][-1] for zone in virginia.ec2.describe_availability_zones()["AvailabilityZones"]
    }
    network = virginia.network(letters["use1-az1"] + letters["use1-az3"])
    spec = within(network, mark=1, rest="region: us-east-1\nnodeGroups: {}")
    project.refused_here(spec, "subnet-zones", "use1-az3")


def test_subnets_have_free_addresses(project, account):
    network = account.network(size=28)
    assert project.findings(within(network)) == []
    assert project.findings(within(network, rest="nodeGroups: {a: {size: {min: 5}}}")) == ["subnet-nearly-full"]
    for _ in range(6):
        account.ec2.create_network_interface(SubnetId=network.subnets[0])
    project.refused_here(within(network, mark=0), "subnet-full", "5 free")


def test_nodes_have_a_route_or_endpoints(project, account):
    assert project.findings(within(account.network(route="transit"))) == ["route-doubtful"]
    network = account.network(route=None)
    project.refused_here(within(network, mark=0), "no-route", r"ec2, ecr\.api, ecr\.dkr, s3")

    guard, service = account.security_group(network.vpc), f"com.amazonaws.{account.region}"
    account.ec2.create_vpc_endpoint(
        VpcId=network.vpc, ServiceName=f"{service}.s3", VpcEndpointType="Gateway", RouteTableIds=[network.table]
    )
    for name in ("ec2", "ecr.api", "ecr.dkr"):
        account.ec2.create_vpc_endpoint(
            VpcId=network.vpc,
            ServiceName=f"{service}.{name}",
            VpcEndpointType="Interface",
            SubnetIds=network.subnets,
            SecurityGroupIds=[guard],
        )
    assert project.findings(within(network)) == ["route-doubtful"]
    account.ec2.authorize_security_group_ingress(
        GroupId=guard, IpProtocol="tcp", FromPort=443, ToPort=443, CidrIp="10.0.0.0/16"
    )
    assert project.findings(within(network)) == []


def test_a_public_subnet_assigns_public_addresses(project, account):
    network = account.network(route="internet")
    account.ec2.modify_subnet_attribute(SubnetId=network.subnets[0], MapPublicIpOnLaunch={"Value": True})
    project.refused_here(within(network, mark=1), "subnet-unfit", "assigns no public addresses")
    account.ec2.modify_subnet_attribute(SubnetId=network.subnets[1], MapPublicIpOnLaunch={"Value": True})
    assert project.findings(within(network)) == []


def test_the_vpc_has_dns_and_leaves_the_service_range_free(project, account):
    network = account.network(dns=False)
    project.refused_here(within(network).replace(network.vpc, f"{network.vpc}  # here"), "vpc-dns")
    network = account.network()
    account.ec2.associate_vpc_cidr_block(VpcId=network.vpc, CidrBlock="10.9.0.0/16")
    project.refused_here(
        within(network, rest="  serviceCidr: 10.9.16.0/20  # here"), "service-range-in-vpc", "10.9.0.0/16"
    )
    assert project.findings(within(network, rest="  serviceCidr: 10.10.0.0/16")) == []


def test_pod_subnets_cover_the_zones_of_the_nodes(project, account):
    network = account.network()
    first, second = (account.subnet(network.vpc, zone, f"10.0.{at}.0/24") for at, zone in enumerate("ab", 50))
    project.refused_here(within(network, rest=f"  podSubnets: [{first}]  # here"), "subnet-zones", "1b")
    assert project.findings(within(network, rest=f"  podSubnets: [{first}, {second}]")) == []


def test_security_groups_are_in_the_vpc(project, account):
    network, other = account.network(), account.network()
    near, far = account.security_group(network.vpc), account.security_group(other.vpc)
    project.refused_here(within(network, rest=group(f"securityGroups: [{far}]")), "wrong-vpc", far)
    project.refused_here(within(network, rest=f"controlPlane: {{securityGroups: [{far}]}}  # here"), "wrong-vpc", far)
    project.refused_here(within(network, rest=group(f"securityGroups: [sg-{UNKNOWN}]")), "not-found", "security group")
    project.refused_here(group(f"securityGroups: [{near}]"), "wrong-vpc", "a new one")
    healthy = within(network, rest=group(f"securityGroups: [{near}]"))
    assert project.findings(healthy) == []
    account.ec2.create_tags(Resources=[near], Tags=[{"Key": "kubernetes.io/cluster/new", "Value": "owned"}])
    assert project.findings(healthy) == ["second-cluster-security-group"]


def test_instance_types_are_known_and_offered(project, sandbox, tmp_path):
    project.refused_here(group("instanceTypes: [z99.large]"), "not-found", "instance type `z99.large`")
    oregon = Project(sandbox, tmp_path, "new", "us-west-2")
    spec = group("instanceTypes: [g4dn.xlarge]")
    oregon.refused_here(f"{spec}\nnetwork: {{zones: [us-west-2a, us-west-2d]}}", "type-not-offered", "in us-west-2d")
    assert oregon.findings(spec) == []


def test_an_own_image_exists_and_fits(project, account, sandbox):
    def booting(image):
        return group(f"ami: {image}", "os: al2023")

    project.refused_here(booting(f"ami-{UNKNOWN}"), "not-found", "image")
    project.refused_here(booting(sandbox.add_image(account.region, architecture="arm64")), "image-unfit", "arm64")
    project.refused_here(booting(sandbox.add_image(account.region, size=40)), "image-unfit", "40 GiB")
    project.refused_here(booting(sandbox.add_image(account.region, windows=True)), "image-unfit", "Windows")
    assert project.findings(booting(sandbox.add_image(account.region, root_device="/dev/sdq")), "--out", "saved") == []
    assert '"/dev/sdq"' in (project.directory / "saved").read_text()


def test_an_own_launch_template_exists_and_fits(project, account):
    def using(template, version=1):
        return group(f"launchTemplate: {{id: {template}, version: {version}}}")

    plain = account.launch_template("plain", InstanceType="t4g.medium")
    assert project.findings(using(plain), "--out", "saved") == []
    assert "AL2023_ARM_64_STANDARD" in (project.directory / "saved").read_text()
    project.refused_here(using(plain, 2), "not-found", "version 2")
    project.refused_here(using(f"lt-{UNKNOWN}"), "not-found", "launch template")
    forbidden = account.launch_template("forbidden", InstanceType="t3.medium", IamInstanceProfile={"Name": "nodes"})
    project.refused_here(using(forbidden), "launch-template-unfit", "instance profile")


def test_placement_and_target_groups_exist(project, account):
    project.refused_here(group("placementGroup: none"), "not-found", "placement group")
    account.ec2.create_placement_group(GroupName="spread", Strategy="spread")
    assert project.findings(group("placementGroup: spread")) == []
    arn = f"arn:aws:elasticloadbalancing:{account.region}:111122223333:targetgroup/web/0123456789abcdef"
    project.refused_here(group(f"targetGroups: ['{arn}']", "type: selfManaged"), "not-found", "target group")


def test_a_given_node_role_exists_trusts_ec2_and_has_its_policies(project, account):
    project.refused_here(group(f"role: {IAM}:role/none"), "not-found", "role `none`")
    project.refused_here(group(f"role: {account.role('for-sns', 'sns')}"), "role-trust", "it trusts sns.amazonaws.com")
    project.refused_here(
        group(f"role: {account.role('bare', policies=[])}"), "role-policies", "AmazonEKSWorkerNodePolicy"
    )
    healthy = account.role("nodes", path="/team/")
    project.refused_here(group(f"role: {IAM}:role/nodes"), "role-unfit", healthy)
    assert project.findings(group(f"role: {healthy}")) == []


def test_an_instance_profile_gives_the_role(project, account):
    spec = group("instanceProfile: profile", "type: selfManaged")
    project.refused_here(spec, "not-found", "instance profile")
    account.iam.create_instance_profile(InstanceProfileName="profile")
    project.refused_here(spec, "role-unfit", "holds no role")
    arn = account.role("in-profile")
    account.iam.add_role_to_instance_profile(InstanceProfileName="profile", RoleName="in-profile")
    assert project.findings(spec, "--out", "saved") == []
    assert arn in (project.directory / "saved").read_text()


def test_other_given_roles_trust_their_services(project, account):
    plane, pods = "controlPlane: {{role: '{}'}}  # here", "serviceAccounts: {{apps/web: {{role: '{}'}}}}  # here"
    project.refused_here(plane.format(account.role("plane-for-ec2", policies=["AmazonEKSClusterPolicy"])), "role-trust")
    assert project.findings(plane.format(account.role("plane", "eks", ["AmazonEKSClusterPolicy"]))) == []
    project.refused_here(pods.format(account.role("untagged", "pods.eks")), "role-trust", "sts:TagSession")
    assert (
        project.findings(pods.format(account.role("pods", "pods.eks", action=["sts:AssumeRole", "sts:TagSession"])))
        == []
    )


def test_a_role_to_be_made_has_a_free_name_and_real_policies(project, account):
    account.role("taken")
    project.refused_here(group("role: {name: taken}"), "name-taken", "`taken`")
    project.refused_here(
        group("role: {managedPolicies: [AmazonSQSFulAccess]}", "podsUseNodeRole: true"), "not-found", "SQSFul"
    )
    assert (
        project.findings(group("role: {name: free, managedPolicies: [AmazonSQSFullAccess]}", "podsUseNodeRole: true"))
        == []
    )


def test_access_principals_exist(project, sandbox):
    admins = "access:\n  admins:\n    - {}\n    - {}  # here"
    role, user = sandbox.add_caller("on-call").principal_arn, sandbox.add_caller("ana", kind="user").principal_arn
    project.refused_here(admins.format(role, f"{IAM}:user/nobody"), "not-found", "user `nobody`")
    project.refused_here(admins.format(user, f"{IAM}:role/nobody"), "not-found", "role `nobody`")
    assert project.findings(admins.format(role, "arn:aws:iam::444455556666:role/elsewhere")) == []


def test_keys_are_enabled_and_admit_auto_scaling(project, account):
    closed = account.kms.create_key()["KeyMetadata"]["Arn"]
    policy = document({"AWS": [f"{IAM}:root", SCALING_ROLE]}, "kms:*", Resource="*")
    shared = account.kms.create_key(Policy=policy)["KeyMetadata"]["Arn"]
    project.refused_here(group(f"volume: {{kmsKey: '{closed}'}}"), "key-policy")
    project.refused_here(group("volume: {kmsKey: alias/none}"), "not-found", "KMS key")
    assert project.findings(group(f"volume: {{kmsKey: '{shared}'}}")) == []

    account.ec2.modify_ebs_default_kms_key_id(KmsKeyId=closed)
    try:
        project.refused_here(group("volume: {size: 40}"), "key-policy", "default EBS key")
        account.kms.create_grant(KeyId=closed, GranteePrincipal=SCALING_ROLE, Operations=["CreateGrant", "Decrypt"])
        assert project.findings(group("volume: {size: 40}")) == []
    finally:
        account.ec2.reset_ebs_default_kms_key_id()

    account.kms.disable_key(KeyId=shared)
    project.refused_here(f"controlPlane: {{secretsKey: '{shared}'}}  # here", "key-unfit", "Disabled")


def test_the_version_is_offered_and_supported(project):
    project.refused_here('version: "1.38"  # here', "version-not-offered", "1.38")
    project.refused_here('version: "1.33"\ncontrolPlane: {support: standard}  # here', "support-ended")
    assert "version-surcharge" in project.findings('version: "1.33"')


def test_an_addon_s_version_and_configuration_are_eks_s(project):
    coredns = "addons:\n  coredns:\n    config:\n      {}  # here"
    project.refused_here(coredns.format("replicas: 3"), "addon-config", "no setting `replicas`")
    project.refused_here(coredns.format("replicaCount: many"), "addon-config", "integer")
    assert project.findings(coredns.format("replicaCount: 3")) == []
    project.refused_here("addons:\n  vpc-cni:\n    version: v1.2.3-eksbuild.1  # here", "addon-version", "1.36")
    project.refused_here("addons:\n  no-such-thing:  # here", "no-addon-version")


def test_the_lambda_package_is_there(project):
    spec = "drainer: {kind: lambda, package: drainer.zip}  # here\nnodeGroups: {a: {type: selfManaged}}"
    project.refused_here(spec, "package-missing", "drainer.zip")
    (project.directory / "drainer.zip").write_bytes(b"PK\x05\x06" + bytes(18))
    assert project.findings(spec) == []


def test_a_cluster_made_elsewhere(account, sandbox, tmp_path):
    project = Project(sandbox, tmp_path, "theirs")
    attached = "name: theirs  # here\nattach: {owner: data}"
    project.refused_here(attached, "not-found", "cluster `theirs`")
    network = account.network()
    account.cluster("theirs", network.subnets, creator_is_admin=False)
    project.refused_here("name: theirs  # here", "name-taken", "did not make")
    assert project.findings(attached) == []
    expected = {"vpcId": network.vpc, "privateSubnetIds": sorted(network.subnets), "publicSubnetIds": []}
    assert project.report("outputs")["network"] == expected
    project.refused_here('attach: {owner: data}\nversion: "1.35"  # here', "attached-mismatch", "1.36")

    project.refused_here(
        "attach: {owner: data}\nautoscaler: clusterAutoscaler  # here", "kubernetes-closed", "the step `"
    )
    person = account.role("person-and-nodes")
    account.eks.create_access_entry(clusterName="theirs", principalArn=person)
    project.refused_here(f"attach: {{owner: data}}\n{group(f'role: {person}')}", "role-unfit", "STANDARD")


LIVE = 'version: "1.35"\nnodeGroups:\n  a:\n    size: {min: 1, max: 2}\n'


@pytest.fixture(scope="module")
def live(sandbox, tmp_path_factory):
    project = Project(sandbox, tmp_path_factory.mktemp("live"), "live")
    project.write_completed(LIVE).apply()
    return project


def test_what_someone_else_has_made_is_not_taken_over(account, live, sandbox):
    principal = sandbox.add_caller("by-hand").principal_arn
    account.eks.create_access_entry(clusterName="live", principalArn=principal)
    live.refused_here(f"{LIVE}access: {{admins: ['{principal}']}}  # here", "name-taken", "access entry")
    account.eks.create_addon(clusterName="live", addonName="metrics-server")
    live.refused_here(f"{LIVE}addons: {{metrics-server: }}  # here", "name-taken", "add-on")
    role = account.role("web", "pods.eks", action=["sts:AssumeRole", "sts:TagSession"])
    account.eks.create_pod_identity_association(
        clusterName="live", namespace="apps", serviceAccount="web", roleArn=role
    )
    live.refused_here(f"{LIVE}serviceAccounts: {{apps/web: }}  # here", "name-taken", "Pod Identity")


def test_an_insight_stops_an_upgrade_unless_it_is_forced(live, sandbox):
    upgrade = LIVE.replace('"1.35"', '"1.36"  # here')
    assert live.findings(upgrade) == []
    sandbox.set_insights("live", [{"name": "Deprecated APIs", "status": "ERROR", "reason": "In use."}], live.region)
    live.refused_here(upgrade, "insight", "Deprecated APIs.*In use")
    assert live.findings(upgrade, "--force") == ["insight-warning"]
    assert live.findings(LIVE) == []
    sandbox.set_insights("live", [], live.region)


def test_a_drain_needs_the_kubernetes_api(live, sandbox):
    replacement = LIVE.replace("  a:", "  a:  # here") + "    instanceTypes: [m5.large]"
    live.refused_here(replacement, "kubernetes-closed", env=sandbox.add_caller("stranger").env)


def test_another_autoscaler_refuses_ours(live):
    spec = f"{LIVE}autoscaler: clusterAutoscaler  # here"
    assert live.findings(spec) == []
    live.kubectl_as_admin("create", "deployment", "scaler", "--image=mirror.example/cluster-autoscaler:v1.35.0")
    live.refused_here(spec, "other-autoscaler", "default/scaler")


def test_a_budget_that_would_block_is_named(live):
    replacement = f"{LIVE}    instanceTypes: [m5.large]"
    assert live.findings(replacement) == []
    live.workloads().deploy("web", replicas=1, min_available=1)
    live.workloads().await_ready("web")
    assert live.findings(replacement) == ["budget-blocks"]
    blocked = {change["part"]: change["blockingBudgets"] for change in live.report("plan")["changes"]}
    assert blocked["group/a"] == ["default/web"]


def test_a_group_made_elsewhere_holds_up_upgrades_and_destroy(account, live):
    subnets = account.eks.describe_cluster(name="live")["cluster"]["resourcesVpcConfig"]["subnetIds"]
    account.eks.create_nodegroup(
        clusterName="live", nodegroupName="theirs", subnets=subnets, nodeRole=account.role("their-nodes")
    )
    assert "group-lags" in live.findings(LIVE.replace("1.35", "1.37"))
    live.refused_here(f"name: live  # here\n{LIVE}", "blocks-deletion", "`theirs`", command=("destroy", "--yes"))
