"""Each feature of a cluster is added, changed and removed through `apply`. The tests share one cluster."""

import json
import re

import pytest

from harness import Project, tags

ONE_NODE = {"size": {"min": 1, "max": 2}}
ADDONS = ["coredns", "kube-proxy", "vpc-cni"]


@pytest.fixture(scope="module")
def shared(sandbox, tmp_path_factory):
    project = Project(sandbox, tmp_path_factory.mktemp("features"), "features", "eu-north-1")
    before = project.leftovers()
    project.edit(json.dumps({"defaults": ONE_NODE, "nodeGroups": {"system": {}}})).apply()
    yield project
    project.run("apply", "--yes")
    project.destroy()
    assert project.leftovers() == before


@pytest.fixture
def live(shared):
    """What a failed test leaves behind goes with the next apply."""
    spec = shared.spec
    yield shared
    shared.spec = spec
    shared.edit("{}")


def in_vpc(project):
    return [{"Name": "vpc-id", "Values": [project.cluster()["resourcesVpcConfig"]["vpcId"]]}]


def egress(project):
    """The NAT gateway of each private subnet that has one, and the services that have an endpoint."""
    ec2, filters = project.aws("ec2"), in_vpc(project)
    tables = ec2.describe_route_tables(Filters=filters)["RouteTables"]
    gateways = [route["NatGatewayId"] for table in tables for route in table["Routes"] if "NatGatewayId" in route]
    running = [each for each in ec2.describe_nat_gateways(Filters=filters)["NatGateways"] if each["State"] != "deleted"]
    assert set(gateways) == {each["NatGatewayId"] for each in running}
    assert len(ec2.describe_addresses()["Addresses"]) == len(running)
    endpoints = [
        each for each in ec2.describe_vpc_endpoints(Filters=filters)["VpcEndpoints"] if each["State"] != "deleted"
    ]
    return gateways, sorted(each["ServiceName"].split(f"{project.region}.")[1] for each in endpoints)


def addon(project, name):
    return project.aws("eks").describe_addon(clusterName=project.name, addonName=name)["addon"]


def addons(project):
    return sorted(project.aws("eks").list_addons(clusterName=project.name)["addons"])


def configuration(project, name):
    return json.loads(addon(project, name)["configurationValues"])


def pod_roles(project):
    """The role of each service account that has one by Pod Identity."""
    eks, cluster = project.aws("eks"), {"clusterName": project.name}
    listed = eks.list_pod_identity_associations(**cluster)["associations"]
    found = [eks.describe_pod_identity_association(**cluster, associationId=each["associationId"]) for each in listed]
    return {
        "{namespace}/{serviceAccount}".format(**each["association"]): each["association"]["roleArn"] for each in found
    }


def role_name(arn):
    return arn.rsplit("/", 1)[1]


def role_exists(project, arn):
    return f"role {role_name(arn)}" in project.leftovers()


def our_objects(project):
    kinds = "serviceaccounts,deployments,clusterroles,clusterrolebindings,roles,rolebindings"
    return project.kubectl("get", kinds, "-A", "-l", "eksmith.io/owner")["items"]


def containers(project):
    deployments = project.workloads().api.items("/apis/apps/v1/deployments?labelSelector=eksmith.io/owner")
    return [each["spec"]["template"]["spec"]["containers"][0] for each in deployments]


def kinds_left(project):
    return {each.split()[0] for each in project.leftovers()}


def test_nat_gateways_and_endpoints_change_under_running_nodes(live):
    nodes = live.instance_ids("system")
    [first, *others], endpoints = egress(live)
    assert (others, endpoints) == ([first, first], [])

    live.apply("network: {nat: perZone, endpoints: [s3, logs]}")
    gateways, endpoints = egress(live)
    assert (len(set(gateways)), endpoints) == (3, ["logs", "s3"])
    assert first in gateways

    assert "ecr.api" in live.refused("network: {nat: none}")
    live.apply("network: {nat: none, endpoints: required}")
    assert egress(live) == ([], ["ec2", "ecr.api", "ecr.dkr", "s3"])

    live.apply("network: null")
    [first, *others], endpoints = egress(live)
    assert (others, endpoints) == ([first, first], [])
    assert live.instance_ids("system") == nodes


def test_prefixes_and_tags_reach_the_cluster_and_its_next_nodes(live):
    ec2, eks = live.aws("ec2"), live.aws("eks")

    def tagged():
        cluster, filters = live.cluster(), in_vpc(live)
        entry = live.sandbox.default_caller().principal_arn
        found = [
            cluster["tags"],
            addon(live, "coredns")["tags"],
            eks.describe_access_entry(clusterName=live.name, principalArn=entry)["accessEntry"]["tags"],
            tags(live.aws("iam").list_role_tags(RoleName=role_name(cluster["roleArn"]))["Tags"]),
            tags(ec2.describe_vpcs(Filters=filters)["Vpcs"][0]["Tags"]),
            *(tags(each["Tags"]) for each in ec2.describe_subnets(Filters=filters)["Subnets"]),
            *(tags(each["Tags"]) for each in ec2.describe_addresses()["Addresses"]),
        ]
        return {(each.get("team"), each.get("stage")) for each in found}

    def max_pods():
        return [
            node["status"]["capacity"]["pods"]
            for node in live.workloads().nodes()
            if not node["spec"].get("unschedulable")
        ]

    live.apply("{tags: {team: web, stage: test}, network: {prefixDelegation: true}}")
    assert configuration(live, "vpc-cni") == {"env": {"ENABLE_PREFIX_DELEGATION": "true"}}
    assert (max_pods(), tagged()) == (["110"], {("web", "test")})

    live.apply("{tags: {team: data}, network: null}")
    assert configuration(live, "vpc-cni") == {}
    assert (max_pods(), tagged()) == (["17"], {("data", None)})
    live.apply("tags: null")
    assert tagged() == {(None, None)}


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("network.cidr", "10.9.0.0/16"),
        ("network.zones", 2),
        ("network.ipFamily", "ipv6"),
        ("network.serviceCidr", "172.21.0.0/16"),
        ("network.nodeSecurityGroup", "separate"),
        ("controlPlane.secretsKey", lambda live: live.aws("kms").create_key()["KeyMetadata"]["Arn"]),
        ("controlPlane.role", {"name": "another"}),
    ],
)
def test_what_is_fixed_at_creation_is_refused_by_name(live, key, value):
    section, name = key.split(".")
    said = live.refused(json.dumps({section: {name: value(live) if callable(value) else value}}))
    assert "fixed-at-creation" in said
    assert f"`{key}" in said


def test_control_plane_settings_change_together(live):
    ec2, vpc = live.aws("ec2"), in_vpc(live)[0]["Values"][0]
    groups = [ec2.create_security_group(VpcId=vpc, GroupName=name, Description=name)["GroupId"] for name in ("a", "b")]

    def found():
        cluster = live.cluster()
        access = cluster["resourcesVpcConfig"]
        [log_group] = live.aws("logs").describe_log_groups(logGroupNamePrefix="/aws/eks/features/")["logGroups"]
        policies = live.attached_policies(role_name(cluster["roleArn"]))
        return {
            "logs": sorted(
                kind for each in cluster["logging"]["clusterLogging"] if each["enabled"] for kind in each["types"]
            ),
            "logRetentionDays": log_group["retentionInDays"],
            "endpoint": {"private": access["endpointPrivateAccess"], "publicCidrs": access["publicAccessCidrs"]},
            "securityGroups": access["securityGroupIds"],
            "deletionProtection": cluster["deletionProtection"],
            "support": cluster["upgradePolicy"]["supportType"].lower(),
            "zonalShift": cluster["zonalShiftConfig"]["enabled"],
            "role": {"managedPolicies": sorted(policy for policy in policies if not policy.startswith("AmazonEKS"))},
        }

    added = {
        "logs": ["api", "audit"],
        "logRetentionDays": 30,
        "endpoint": {"private": True, "publicCidrs": ["203.0.113.0/24"]},
        "securityGroups": groups[:1],
        "deletionProtection": True,
        "support": "standard",
        "zonalShift": True,
        "role": {"managedPolicies": ["AmazonS3ReadOnlyAccess"]},
    }
    live.apply(json.dumps({"controlPlane": added}))
    assert found() == added
    live.sandbox.reset_calls()
    assert "controlPlane.deletionProtection: false" in live.run("destroy", "--yes", status=2).stderr
    assert live.writes() == []

    changed = added | {
        "logs": ["audit", "scheduler"],
        "logRetentionDays": 7,
        "endpoint": {"private": False, "publicCidrs": ["0.0.0.0/0"]},
        "securityGroups": groups[1:],
        "role": {"managedPolicies": ["AmazonSQSFullAccess"]},
    }
    live.apply(json.dumps({"controlPlane": changed}))
    assert found() == changed

    # The logs that were written stay until the cluster goes.
    live.apply("controlPlane: null")
    assert found() == {
        "logs": [],
        "logRetentionDays": 7,
        "endpoint": {"private": True, "publicCidrs": ["0.0.0.0/0"]},
        "securityGroups": [],
        "deletionProtection": False,
        "support": "extended",
        "zonalShift": False,
        "role": {"managedPolicies": []},
    }
    for group in groups:
        ec2.delete_security_group(GroupId=group)


def test_people_gain_and_lose_access(live, sandbox):
    def person(name, **about):
        credentials = sandbox.add_caller(name, **about)
        project = Project(sandbox, live.directory)
        project.env |= credentials.env
        return project, credentials.principal_arn

    def may(project, *request):
        ran = project.run("auth", "can-i", *request, program="kubectl", status=None)
        words = re.findall(r"\w+", f"{ran.stdout} {ran.stderr}")
        return next(answer for answer in ("Unauthorized", "Forbidden", "yes", "no") if answer in words)

    admin, admin_arn = person("AWSReservedSSO_Admin_0123456789abcdef", path="/aws-reserved/sso.amazonaws.com/")
    developer, developer_arn = person("dana", kind="user")
    creator = sandbox.default_caller().principal_arn
    live.run("kubeconfig")
    assert may(admin, "list", "pods") == "Unauthorized"

    entry = {"principal": developer_arn, "policies": [{"policy": "edit", "namespaces": ["apps"]}]}
    live.apply(json.dumps({"access": {"admins": [creator, admin_arn], "entries": {"dana": entry}}}))
    assert may(admin, "create", "clusterroles", "-A") == "yes"
    assert may(developer, "create", "deployments", "-n", "apps") == "yes"
    assert may(developer, "list", "pods", "-n", "default") == "no"
    assert admin.changes() == developer.changes() == {}

    entry = {"principal": developer_arn, "policies": ["view"], "groups": ["readers"], "username": "dana"}
    live.apply(json.dumps({"access": {"admins": [admin_arn], "entries": {"dana": entry}}}))
    assert may(developer, "create", "deployments", "-n", "apps") == "no"
    assert may(developer, "list", "pods", "-n", "default") == "yes"
    user = developer.kubectl("auth", "whoami")["status"]["userInfo"]
    assert (user["username"], "readers" in user["groups"]) == ("dana", True)

    assert "lock-out" in live.refused(json.dumps({"access": {"creator": False, "admins": [admin_arn]}}))
    live.edit("access: null")
    assert "lock-out" in admin.run("apply", "--yes", status=2).stderr
    live.apply()
    # The API server remembers a token that it has accepted, and refuses its requests as Forbidden meanwhile.
    assert {may(admin, "list", "pods"), may(developer, "list", "pods")} <= {"Unauthorized", "Forbidden"}
    assert may(live, "create", "clusterroles", "-A") == "yes"


def test_addons_come_with_their_roles_and_go_with_them(live):
    driver, account = "aws-ebs-csi-driver", "kube-system/ebs-csi-controller-sa"
    [offer] = live.aws("eks").describe_addon_versions(addonName=driver, kubernetesVersion="1.36")["addons"]
    newest, *_, oldest = [each["addonVersion"] for each in offer["addonVersions"]]
    assert "Did you mean `replicaCount`?" in live.refused("addons: {coredns: {config: {replicaCont: 3}}}")
    assert newest in live.refused(f"addons: {{{driver}: {{version: v0.0.1-eksbuild.1}}}}")

    live.apply(
        f"addons: {{{driver}: {{version: {oldest}}}, coredns: {{config: {{replicaCount: 3}}}}, metrics-server: }}"
    )
    assert addons(live) == sorted([*ADDONS, driver, "eks-pod-identity-agent", "metrics-server"])
    assert (addon(live, driver)["addonVersion"], configuration(live, "coredns")) == (oldest, {"replicaCount": 3})
    [(holder, role)] = pod_roles(live).items()
    assert (holder, live.attached_policies(role_name(role))) == (account, {"AmazonEBSCSIDriverPolicy"})

    settings = {
        "version": "latest",
        "resolveConflicts": "overwrite",
        "role": {"managedPolicies": ["AmazonSQSFullAccess"]},
    }
    live.apply(json.dumps({"addons": {driver: settings, "kube-proxy": False}}))
    assert addons(live) == [driver, "coredns", "eks-pod-identity-agent", "vpc-cni"]
    assert (addon(live, driver)["addonVersion"], configuration(live, "coredns")) == (newest, {})
    assert live.attached_policies(role_name(role)) == {"AmazonEBSCSIDriverPolicy", "AmazonSQSFullAccess"}

    live.apply(f"addons: {{{driver}: {{role: {{name: features-ebs}}}}}}")
    assert not role_exists(live, role)
    [role] = pod_roles(live).values()
    assert role_name(role) == "features-ebs"

    own_account = f"serviceAccounts: {{{account}: {{presets: [ebs]}}}}"
    assert "role-conflict" in live.refused(own_account)
    live.apply(f"addons: {{{driver}: {{role: false}}, vpc-cni: {{role: {{name: features-cni}}}}}}")
    assert (list(pod_roles(live)), role_exists(live, role)) == (["kube-system/aws-node"], False)
    assert live.attached_policies("features-cni") == {"AmazonEKS_CNI_Policy"}

    live.apply(own_account)
    assert "in one apply" in live.refused(f"{{serviceAccounts: null, addons: {{{driver}: {{}}}}}}")
    live.apply("{addons: null, serviceAccounts: null}")
    assert (addons(live), pod_roles(live)) == (ADDONS, {})


def test_service_accounts_switch_between_pod_identity_and_irsa(live):
    def annotated():
        accounts = [each["metadata"] for each in our_objects(live)]
        return {
            "{namespace}/{name}".format(**each): each["annotations"]["eks.amazonaws.com/role-arn"] for each in accounts
        }

    def trusted(arn):
        [statement] = live.aws("iam").get_role(RoleName=role_name(arn))["Role"]["AssumeRolePolicyDocument"]["Statement"]
        return statement

    live.apply("""serviceAccounts:
      shop/orders: {managedPolicies: [AmazonSQSFullAccess]}
      shop/dns: {via: irsa, presets: [externalDns]}
      shop/chart: {via: irsa, roleOnly: true}""")
    outputs = live.outputs()
    orders, dns = (outputs["serviceAccounts"][key]["roleArn"] for key in ("shop/orders", "shop/dns"))
    assert (pod_roles(live), annotated()) == ({"shop/orders": orders}, {"shop/dns": dns})
    assert live.attached_policies(role_name(orders)) == {"AmazonSQSFullAccess"}
    assert trusted(dns)["Principal"] == {"Federated": outputs["cluster"]["oidcProviderArn"]}

    live.apply("""serviceAccounts:
      shop/orders: {via: irsa, managedPolicies: [AmazonS3ReadOnlyAccess]}
      shop/dns: {presets: [externalDns]}""")
    assert (pod_roles(live), annotated()) == ({"shop/dns": dns}, {"shop/orders": orders})
    assert live.attached_policies(role_name(orders)) == {"AmazonS3ReadOnlyAccess"}
    # Its pods still need the service account, though no longer the annotation.
    account = live.workloads().api.call("GET", "/api/v1/namespaces/shop/serviceaccounts/dns")["metadata"]
    assert "eks.amazonaws.com/role-arn" not in account.get("annotations", {})
    assert trusted(dns)["Principal"] == {"Service": "pods.eks.amazonaws.com"}
    assert "system:serviceaccount:shop:orders" in trusted(orders)["Condition"]["StringEquals"].values()

    trust = json.dumps({"Version": "2012-10-17", "Statement": [trusted(dns)]})
    theirs = live.aws("iam").create_role(RoleName="their-pods", AssumeRolePolicyDocument=trust)["Role"]["Arn"]
    accounts = {"shop/orders": {"via": "irsa", "name": "features-orders"}, "shop/dns": {"role": theirs}}
    live.apply(json.dumps({"serviceAccounts": accounts}))
    assert not role_exists(live, orders) and not role_exists(live, dns)
    orders = "arn:aws:iam::111122223333:role/features-orders"
    assert (pod_roles(live), annotated()) == ({"shop/dns": theirs}, {"shop/orders": orders})

    live.apply("{serviceAccounts: null, oidc: true}")
    live.aws("iam").delete_role(RoleName="their-pods")
    assert (pod_roles(live), annotated(), addons(live)) == ({}, {}, ADDONS)
    assert not role_exists(live, orders)
    provider = f"oidc-provider {outputs['cluster']['oidcProviderArn']}"
    assert provider in live.leftovers()
    live.apply("oidc: null")
    assert provider not in live.leftovers()


def test_fargate_profiles_and_auto_mode_beside_a_group(live):
    eks, before = live.aws("eks"), live.leftovers()

    def selectors():
        names = eks.list_fargate_profiles(clusterName=live.name)["fargateProfileNames"]
        profiles = [eks.describe_fargate_profile(clusterName=live.name, fargateProfileName=name) for name in names]
        found = [selector for each in profiles for selector in each["fargateProfile"]["selectors"]]
        return sorted((each["namespace"], each.get("labels", {})) for each in found)

    def auto_mode():
        cluster = live.cluster()
        parts = cluster["storageConfig"]["blockStorage"], cluster["kubernetesNetworkConfig"]["elasticLoadBalancing"]
        [enabled] = {each["enabled"] for each in (cluster["computeConfig"], *parts)}
        assert ("AmazonEKSComputePolicy" in live.attached_policies(role_name(cluster["roleArn"]))) == enabled
        return sorted(cluster["computeConfig"].get("nodePools", [])) if enabled else None

    live.apply("""
      autoMode: true
      fargateProfiles: {jobs: {selectors: [{namespace: jobs}]}, ci: {selectors: [{namespace: ci}]}}""")
    assert (selectors(), auto_mode()) == ([("ci", {}), ("jobs", {})], ["general-purpose", "system"])
    role = live.cluster()["computeConfig"]["nodeRoleArn"]
    shown = live.apply("""
      autoMode: {nodePools: [system]}
      fargateProfiles:
        jobs: {selectors: [{namespace: jobs, labels: {size: small}}]}
        web: {selectors: [{namespace: web}]}""")
    assert (selectors(), auto_mode()) == ([("jobs", {"size": "small"}), ("web", {})], ["system"])
    assert "ends the nodes of Auto Mode's pool general-purpose" in shown
    assert shown.count("EKS deletes its pods") == 2

    # The user's own pools go on using the role.
    live.apply("{autoMode: {nodePools: []}, fargateProfiles: null}")
    assert (selectors(), auto_mode(), role_exists(live, role)) == ([], [], True)
    assert live.outputs()["autoMode"] == {"nodeRoleName": role_name(role)}
    assert "ends all of Auto Mode's nodes" in live.apply("autoMode: null")
    assert auto_mode() is None
    # EKS renews its interfaces, and the entries that it made for the two roles admit nobody once those are gone.
    assert {each.split()[0] for each in live.leftovers() if each not in before} <= {"access-entry", "network-interface"}


def test_one_autoscaler_takes_the_place_of_another(live):
    before, nodes = live.leftovers(), live.instance_ids("system")

    def discovered():
        return [key for key in tags(live.scaling_group("system")["Tags"]) if key.startswith("eksmith.io/autoscale/")]

    live.apply("autoscaler: {kind: clusterAutoscaler, args: [--scan-interval=30s]}")
    [container], [key] = containers(live), discovered()
    flags = container.get("command", []) + container.get("args", [])
    assert "--scan-interval=30s" in flags
    assert any(flag.startswith("--node-group-auto-discovery") and key in flag for flag in flags)
    assert ":v1.36." in container["image"]

    live.apply("autoscaler: karpenter")
    assert (our_objects(live), discovered(), list(pod_roles(live))) == ([], [], ["kube-system/karpenter"])
    outputs = live.outputs()
    karpenter = outputs["karpenter"]
    assert f"queue {karpenter['helmValues']['settings']['interruptionQueue']}" in live.leftovers()
    assert karpenter["nodeRoleName"] in map(
        role_name, live.aws("eks").list_access_entries(clusterName=live.name)["accessEntries"]
    )
    marked = live.aws("ec2").describe_subnets(Filters=[{"Name": "tag:karpenter.sh/discovery", "Values": [live.name]}])
    assert sorted(each["SubnetId"] for each in marked["Subnets"]) == sorted(outputs["network"]["privateSubnetIds"])

    assert "role-conflict" in live.refused("serviceAccounts: {kube-system/karpenter: {}}")
    workloads = live.workloads()
    workloads.deploy("karpenter", 1, pod_spec={"containers": [{"name": "it", "image": "example.com/karpenter:1"}]})
    assert "karpenter-in-use" in live.refused("autoscaler: null")
    workloads.api.call("DELETE", "/apis/apps/v1/namespaces/default/deployments/karpenter")
    live.apply("autoscaler: null")
    assert (live.leftovers(), live.instance_ids("system")) == (before, nodes)


def test_one_drainer_takes_the_place_of_another_and_no_node_goes(live, drainer_package):
    before = live.leftovers()

    def found():
        group = live.scaling_group("own")["AutoScalingGroupName"]
        hooks = live.aws("autoscaling").describe_lifecycle_hooks(AutoScalingGroupName=group)["LifecycleHooks"]
        objects = {each["kind"] for each in our_objects(live)} & {"Deployment", "ClusterRole"}
        return len(hooks), objects | kinds_left(live) & {"queue", "function", "event-rule"}

    by_handler = (1, {"Deployment", "ClusterRole", "queue", "event-rule"})
    live.apply("nodeGroups: {system: {}, own: {type: selfManaged}}")
    nodes = live.instance_ids("own")
    assert found() == by_handler
    live.apply(f"drainer: {{kind: lambda, package: {drainer_package}}}")
    assert found() == (1, {"ClusterRole", "function", "event-rule"})
    live.apply("drainer: none")
    assert found() == (0, set())
    live.apply("drainer: {image: example.com/handler:v1}")
    assert found() == by_handler
    assert [each["image"] for each in containers(live)] == ["example.com/handler:v1"]
    assert live.instance_ids("own") == nodes

    live.apply("{drainer: null, nodeGroups: {system: {}}}")
    assert (our_objects(live), live.leftovers()) == ([], before)
