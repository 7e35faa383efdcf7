"""Each read-only check fires at its line before anything is written, and lets its healthy neighbour pass."""

import pytest

from account import Account, document
from eksmith_sandbox import Sandbox

IAM = "arn:aws:iam::111122223333"
SCALING_ROLE = f"{IAM}:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling"
UNKNOWN = "0123456789abcdef0"


@pytest.fixture(scope="module")
def sandbox():
    """Its own, since these tests leave behind what they made by hand."""
    with Sandbox() as running:
        yield running


@pytest.fixture
def account(sandbox, tmp_path):
    return Account(sandbox, tmp_path)


def within(network, mark=None, rest=""):
    """A spec for an existing network, with the subnet at position `mark` marked."""
    items = "".join(f"    - {id}{'  # here' * (at == mark)}\n" for at, id in enumerate(network.subnets))
    return f"network:\n  vpc: {network.vpc}\n  privateSubnets:\n{items}{rest}"


def group(*settings):
    """A spec with one group, whose first setting is marked."""
    return "nodeGroups:\n  a:\n    " + "\n    ".join([f"{settings[0]}  # here", *settings[1:]])


def test_the_account_guard_is_all_that_is_said_of_another_account(account, sandbox):
    sandbox.fail_calls("cloudformation|eks")
    spec = 'account: "444455556666"  # here\nnodeGroups: {a: {ssh: {keyName: none}}}'
    for command in (["apply", "--yes"], ["destroy", "--yes"], ["outputs"], ["status"], ["kubeconfig"]):
        account.refuses(spec, "wrong-account", "operator", command=command)
    sandbox.reset_faults()
    assert account.findings('account: "111122223333"') == []


def test_a_check_that_is_denied_is_skipped_and_blocks_nothing(account, sandbox):
    spec = group("ssh: {keyName: none}")
    account.refuses(spec, "not-found", "key pair `none`")
    sandbox.fail_calls("ec2", "DescribeKeyPairs")
    (finding,) = account.report("plan")["findings"]
    assert (finding["code"], finding["severity"], finding["line"]) == ("check-skipped", "skipped", 3)
    assert "ec2:DescribeKeyPairs" in finding["message"]
    sandbox.reset_faults()
    account.ec2.create_key_pair(KeyName="ops")
    assert account.findings(group("ssh: {keyName: ops}")) == []


@pytest.mark.parametrize("denied", ["nothing", "GetRole", "GetRole|ListRoles"])
def test_the_creator_is_the_role_with_its_path(account, sandbox, denied):
    caller = sandbox.add_caller("AWSReservedSSO_Admin_1a2b", path="/aws-reserved/sso.amazonaws.com/eu-west-1/")
    sandbox.fail_calls("iam", denied)
    spec = "nodeGroups: {a: }"
    if "ListRoles" in denied:
        assert account.findings(spec, env=caller.env) == ["caller-uncertain"]
        spec += f"\naccess: {{admins: ['{caller.principal_arn}']}}"
    assert account.findings(spec, "--out", "saved", env=caller.env) == []
    assert f'"{caller.principal_arn}"' in (account.folder / "saved").read_text()


def test_subnets_exist_in_the_vpc(account):
    network, other = account.network(), account.network()
    assert account.findings(within(network)) == []
    network.subnets[1] = other.subnets[1]
    account.refuses(within(network, mark=1), "wrong-vpc", other.vpc)
    network.subnets[1] = f"subnet-{UNKNOWN}"
    account.refuses(within(network, mark=1), "not-found", "subnet")


def test_subnets_tell_the_vpc(account):
    network, other = account.network(), account.network()

    def spec(mark=None):
        return within(network, mark).replace(f"  vpc: {network.vpc}\n", "")

    assert account.findings(spec()) == []
    network.subnets[1] = other.subnets[1]
    account.refuses(spec(mark=1), "wrong-vpc", f"the cluster is in {network.vpc}")
    network.subnets[1] = f"subnet-{UNKNOWN}"
    account.refuses(spec(mark=1), "not-found", "subnet")


def test_the_control_plane_needs_two_zones_that_eks_takes(account, sandbox):
    one_zone = within(account.network("aa")).replace("privateSubnets:", "privateSubnets:  # here")
    account.refuses(one_zone, "subnet-zones", "two zones")
    virginia = Account(sandbox, account.folder, "us-east-1")
    letters = {
        zone["ZoneId"]: zone["ZoneName"][-1] for zone in virginia.ec2.describe_availability_zones()["AvailabilityZones"]
    }
    network = virginia.network(letters["use1-az1"] + letters["use1-az3"])
    virginia.refuses(within(network, mark=1, rest="nodeGroups: {}"), "subnet-zones", "use1-az3")


def test_subnets_have_free_addresses(account):
    network = account.network(size=28)
    assert account.findings(within(network)) == []
    assert account.findings(within(network, rest="nodeGroups: {a: {size: {min: 5}}}")) == ["subnet-nearly-full"]
    for _ in range(6):
        account.ec2.create_network_interface(SubnetId=network.subnets[0])
    account.refuses(within(network, mark=0), "subnet-full", "5 free")


def test_nodes_have_a_route_or_endpoints(account):
    assert account.findings(within(account.network(route="transit"))) == ["route-doubtful"]
    network = account.network(route=None)
    account.refuses(within(network, mark=0), "no-route", r"ec2, ecr\.api, ecr\.dkr, s3")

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
    assert account.findings(within(network)) == ["route-doubtful"]
    account.ec2.authorize_security_group_ingress(
        GroupId=guard, IpProtocol="tcp", FromPort=443, ToPort=443, CidrIp="10.0.0.0/16"
    )
    assert account.findings(within(network)) == []


def test_a_public_subnet_assigns_public_addresses(account):
    network = account.network(route="internet")
    account.ec2.modify_subnet_attribute(SubnetId=network.subnets[0], MapPublicIpOnLaunch={"Value": True})
    account.refuses(within(network, mark=1), "subnet-unfit", "assigns no public addresses")
    account.ec2.modify_subnet_attribute(SubnetId=network.subnets[1], MapPublicIpOnLaunch={"Value": True})
    assert account.findings(within(network)) == []


def test_the_vpc_has_dns_and_leaves_the_service_range_free(account):
    network = account.network(dns=False)
    account.refuses(within(network).replace(network.vpc, f"{network.vpc}  # here"), "vpc-dns")
    network = account.network()
    account.ec2.associate_vpc_cidr_block(VpcId=network.vpc, CidrBlock="10.9.0.0/16")
    account.refuses(within(network, rest="  serviceCidr: 10.9.16.0/20  # here"), "service-range-in-vpc", "10.9.0.0/16")
    assert account.findings(within(network, rest="  serviceCidr: 10.10.0.0/16")) == []


def test_pod_subnets_cover_the_zones_of_the_nodes(account):
    network = account.network()
    first, second = (account.subnet(network.vpc, zone, f"10.0.{at}.0/24") for at, zone in enumerate("ab", 50))
    account.refuses(within(network, rest=f"  podSubnets: [{first}]  # here"), "subnet-zones", "1b")
    assert account.findings(within(network, rest=f"  podSubnets: [{first}, {second}]")) == []


def test_security_groups_are_in_the_vpc(account):
    network, other = account.network(), account.network()
    near, far = account.security_group(network.vpc), account.security_group(other.vpc)
    account.refuses(within(network, rest=group(f"securityGroups: [{far}]")), "wrong-vpc", far)
    account.refuses(within(network, rest=f"controlPlane: {{securityGroups: [{far}]}}  # here"), "wrong-vpc", far)
    account.refuses(within(network, rest=group(f"securityGroups: [sg-{UNKNOWN}]")), "not-found", "security group")
    account.refuses(group(f"securityGroups: [{near}]"), "wrong-vpc", "a new one")
    healthy = within(network, rest=group(f"securityGroups: [{near}]"))
    assert account.findings(healthy) == []
    account.ec2.create_tags(Resources=[near], Tags=[{"Key": "kubernetes.io/cluster/new", "Value": "owned"}])
    assert account.findings(healthy) == ["second-cluster-security-group"]


def test_instance_types_are_known_and_offered(account, sandbox):
    account.refuses(group("instanceTypes: [z99.large]"), "not-found", "instance type `z99.large`")
    oregon = Account(sandbox, account.folder, "us-west-2")
    spec = group("instanceTypes: [g4dn.xlarge]")
    oregon.refuses(f"{spec}\nnetwork: {{zones: [us-west-2a, us-west-2d]}}", "type-not-offered", "in us-west-2d")
    assert oregon.findings(spec) == []


def test_an_own_image_exists_and_fits(account, sandbox):
    def booting(image):
        return group(f"ami: {image}", "os: al2023")

    account.refuses(booting(f"ami-{UNKNOWN}"), "not-found", "image")
    account.refuses(booting(sandbox.add_image(account.region, architecture="arm64")), "image-unfit", "arm64")
    account.refuses(booting(sandbox.add_image(account.region, size=40)), "image-unfit", "40 GiB")
    account.refuses(booting(sandbox.add_image(account.region, windows=True)), "image-unfit", "Windows")
    assert account.findings(booting(sandbox.add_image(account.region, root_device="/dev/sdq")), "--out", "saved") == []
    assert '"/dev/sdq"' in (account.folder / "saved").read_text()


def test_an_own_launch_template_exists_and_fits(account):
    def using(template, version=1):
        return group(f"launchTemplate: {{id: {template}, version: {version}}}")

    plain = account.launch_template("plain", InstanceType="t4g.medium")
    assert account.findings(using(plain), "--out", "saved") == []
    assert "AL2023_ARM_64_STANDARD" in (account.folder / "saved").read_text()
    account.refuses(using(plain, 2), "not-found", "version 2")
    account.refuses(using(f"lt-{UNKNOWN}"), "not-found", "launch template")
    forbidden = account.launch_template("forbidden", InstanceType="t3.medium", IamInstanceProfile={"Name": "nodes"})
    account.refuses(using(forbidden), "launch-template-unfit", "instance profile")


def test_placement_and_target_groups_exist(account):
    account.refuses(group("placementGroup: none"), "not-found", "placement group")
    account.ec2.create_placement_group(GroupName="spread", Strategy="spread")
    assert account.findings(group("placementGroup: spread")) == []
    arn = f"arn:aws:elasticloadbalancing:{account.region}:111122223333:targetgroup/web/0123456789abcdef"
    account.refuses(group(f"targetGroups: ['{arn}']", "type: selfManaged"), "not-found", "target group")


def test_a_given_node_role_exists_trusts_ec2_and_has_its_policies(account):
    account.refuses(group(f"role: {IAM}:role/none"), "not-found", "role `none`")
    account.refuses(group(f"role: {account.role('for-sns', 'sns')}"), "role-trust", "it trusts sns.amazonaws.com")
    account.refuses(group(f"role: {account.role('bare', policies=[])}"), "role-policies", "AmazonEKSWorkerNodePolicy")
    healthy = account.role("nodes", path="/team/")
    account.refuses(group(f"role: {IAM}:role/nodes"), "role-unfit", healthy)
    assert account.findings(group(f"role: {healthy}")) == []


def test_an_instance_profile_gives_the_role(account):
    spec = group("instanceProfile: profile", "type: selfManaged")
    account.refuses(spec, "not-found", "instance profile")
    account.iam.create_instance_profile(InstanceProfileName="profile")
    account.refuses(spec, "role-unfit", "holds no role")
    arn = account.role("in-profile")
    account.iam.add_role_to_instance_profile(InstanceProfileName="profile", RoleName="in-profile")
    assert account.findings(spec, "--out", "saved") == []
    assert arn in (account.folder / "saved").read_text()


def test_other_given_roles_trust_their_services(account):
    plane, pods = "controlPlane: {{role: '{}'}}  # here", "serviceAccounts: {{apps/web: {{role: '{}'}}}}  # here"
    account.refuses(plane.format(account.role("plane-for-ec2", policies=["AmazonEKSClusterPolicy"])), "role-trust")
    assert account.findings(plane.format(account.role("plane", "eks", ["AmazonEKSClusterPolicy"]))) == []
    account.refuses(pods.format(account.role("untagged", "pods.eks")), "role-trust", "sts:TagSession")
    assert (
        account.findings(pods.format(account.role("pods", "pods.eks", action=["sts:AssumeRole", "sts:TagSession"])))
        == []
    )


def test_a_role_to_be_made_has_a_free_name_and_real_policies(account):
    account.role("taken")
    account.refuses(group("role: {name: taken}"), "name-taken", "`taken`")
    account.refuses(
        group("role: {managedPolicies: [AmazonSQSFulAccess]}", "podsUseNodeRole: true"), "not-found", "SQSFul"
    )
    assert (
        account.findings(group("role: {name: free, managedPolicies: [AmazonSQSFullAccess]}", "podsUseNodeRole: true"))
        == []
    )


def test_access_principals_exist(account, sandbox):
    admins = "access:\n  admins:\n    - {}\n    - {}  # here"
    role, user = sandbox.add_caller("on-call").principal_arn, sandbox.add_caller("ana", kind="user").principal_arn
    account.refuses(admins.format(role, f"{IAM}:user/nobody"), "not-found", "user `nobody`")
    account.refuses(admins.format(user, f"{IAM}:role/nobody"), "not-found", "role `nobody`")
    assert account.findings(admins.format(role, "arn:aws:iam::444455556666:role/elsewhere")) == []


def test_keys_are_enabled_and_admit_auto_scaling(account):
    closed = account.kms.create_key()["KeyMetadata"]["Arn"]
    policy = document({"AWS": [f"{IAM}:root", SCALING_ROLE]}, "kms:*", Resource="*")
    shared = account.kms.create_key(Policy=policy)["KeyMetadata"]["Arn"]
    account.refuses(group(f"volume: {{kmsKey: '{closed}'}}"), "key-policy")
    account.refuses(group("volume: {kmsKey: alias/none}"), "not-found", "KMS key")
    assert account.findings(group(f"volume: {{kmsKey: '{shared}'}}")) == []

    account.ec2.modify_ebs_default_kms_key_id(KmsKeyId=closed)
    try:
        account.refuses(group("volume: {size: 40}"), "key-policy", "default EBS key")
        account.kms.create_grant(KeyId=closed, GranteePrincipal=SCALING_ROLE, Operations=["CreateGrant", "Decrypt"])
        assert account.findings(group("volume: {size: 40}")) == []
    finally:
        account.ec2.reset_ebs_default_kms_key_id()

    account.kms.disable_key(KeyId=shared)
    account.refuses(f"controlPlane: {{secretsKey: '{shared}'}}  # here", "key-unfit", "Disabled")


def test_the_version_is_offered_and_supported(account):
    account.refuses('version: "1.38"  # here', "version-not-offered", "1.38")
    account.refuses('version: "1.33"\ncontrolPlane: {support: standard}  # here', "support-ended")
    assert "version-surcharge" in account.findings('version: "1.33"')


def test_an_addon_s_version_and_configuration_are_eks_s(account):
    coredns = "addons:\n  coredns:\n    config:\n      {}  # here"
    account.refuses(coredns.format("replicas: 3"), "addon-config", "no setting `replicas`")
    account.refuses(coredns.format("replicaCount: many"), "addon-config", "integer")
    assert account.findings(coredns.format("replicaCount: 3")) == []
    account.refuses("addons:\n  vpc-cni:\n    version: v1.2.3-eksbuild.1  # here", "addon-version", "1.36")
    account.refuses("addons:\n  no-such-thing:  # here", "no-addon-version")


def test_the_lambda_package_is_there(account):
    spec = "drainer: {kind: lambda, package: drainer.zip}  # here\nnodeGroups: {a: {type: selfManaged}}"
    account.refuses(spec, "package-missing", "drainer.zip")
    (account.folder / "drainer.zip").write_bytes(b"PK\x05\x06" + bytes(18))
    assert account.findings(spec) == []


def test_a_cluster_made_elsewhere(account, sandbox):
    attached = "name: theirs  # here\nattach: {owner: data}"
    account.refuses(attached, "not-found", "cluster `theirs`")
    network = account.network()
    account.cluster("theirs", network)
    account.refuses("name: theirs  # here", "name-taken", "did not make")
    assert account.findings(attached) == []
    expected = {"vpcId": network.vpc, "privateSubnetIds": sorted(network.subnets), "publicSubnetIds": []}
    assert account.report("outputs")["network"] == expected
    account.refuses('attach: {owner: data}\nversion: "1.35"  # here', "attached-mismatch", "1.36", name="theirs")

    account.refuses(
        "attach: {owner: data}\nautoscaler: clusterAutoscaler  # here",
        "kubernetes-closed",
        "the step `",
        name="theirs",
    )
    person = account.role("person-and-nodes")
    account.eks.create_access_entry(clusterName="theirs", principalArn=person)
    account.refuses(f"attach: {{owner: data}}\n{group(f'role: {person}')}", "role-unfit", "STANDARD", name="theirs")


LIVE = 'version: "1.35"\nnodeGroups:\n  a:\n    size: {min: 1, max: 2}\n'


@pytest.fixture(scope="module")
def live(sandbox, tmp_path_factory):
    account = Account(sandbox, tmp_path_factory.mktemp("live"))
    account.apply(LIVE, "live")
    return account


def test_what_someone_else_has_made_is_not_taken_over(live, sandbox):
    principal = sandbox.add_caller("by-hand").principal_arn
    live.eks.create_access_entry(clusterName="live", principalArn=principal)
    live.refuses(f"{LIVE}access: {{admins: ['{principal}']}}  # here", "name-taken", "access entry", name="live")
    live.eks.create_addon(clusterName="live", addonName="metrics-server")
    live.refuses(f"{LIVE}addons: {{metrics-server: }}  # here", "name-taken", "add-on", name="live")
    role = live.role("web", "pods.eks", action=["sts:AssumeRole", "sts:TagSession"])
    live.eks.create_pod_identity_association(clusterName="live", namespace="apps", serviceAccount="web", roleArn=role)
    live.refuses(f"{LIVE}serviceAccounts: {{apps/web: }}  # here", "name-taken", "Pod Identity", name="live")


def test_an_insight_stops_an_upgrade_unless_it_is_forced(live, sandbox):
    upgrade = LIVE.replace('"1.35"', '"1.36"  # here')
    assert live.findings(upgrade, name="live") == []
    sandbox.set_insights("live", [{"name": "Deprecated APIs", "status": "ERROR", "reason": "In use."}], live.region)
    live.refuses(upgrade, "insight", "Deprecated APIs.*In use", name="live")
    assert live.findings(upgrade, "--force", name="live") == ["insight-warning"]
    assert live.findings(LIVE, name="live") == []
    sandbox.set_insights("live", [], live.region)


def test_a_drain_needs_the_kubernetes_api(live, sandbox):
    replacement = LIVE.replace("  a:", "  a:  # here") + "    instanceTypes: [m5.large]"
    live.refuses(replacement, "kubernetes-closed", name="live", env=sandbox.add_caller("stranger").env)


def test_another_autoscaler_refuses_ours(live):
    admin = live.sandbox.admin_kubeconfig("live", live.region)
    spec = f"{LIVE}autoscaler: clusterAutoscaler  # here"
    assert live.findings(spec, name="live") == []
    live.kubectl(admin, "create", "deployment", "scaler", "--image=mirror.example/cluster-autoscaler:v1.35.0")
    live.refuses(spec, "other-autoscaler", "default/scaler", name="live")


def test_a_budget_that_would_block_is_named(live):
    replacement = f"{LIVE}    instanceTypes: [m5.large]"
    assert live.findings(replacement, name="live") == []
    live.workloads("live").deploy("web", replicas=1, min_available=1)
    live.workloads("live").await_ready("web")
    assert live.findings(replacement, name="live") == ["budget-blocks"]
    blocked = {change["part"]: change["blockingBudgets"] for change in live.report("plan")["changes"]}
    assert blocked["group/a"] == ["default/web"]


def test_a_group_made_elsewhere_holds_up_upgrades_and_destroy(live):
    subnets = live.eks.describe_cluster(name="live")["cluster"]["resourcesVpcConfig"]["subnetIds"]
    live.eks.create_nodegroup(
        clusterName="live", nodegroupName="theirs", subnets=subnets, nodeRole=live.role("their-nodes")
    )
    assert "group-lags" in live.findings(LIVE.replace("1.35", "1.37"), name="live")
    live.refuses(f"name: live  # here\n{LIVE}", "blocks-deletion", "`theirs`", command=("destroy", "--yes"))
