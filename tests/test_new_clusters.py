"""Clusters whose kind is chosen at creation, each made from nothing and destroyed."""

import json
from contextlib import contextmanager

import pytest

from harness import Account, Project

BOTH_TYPES = "{defaults: {size: {min: 1}}, nodeGroups: {managed: {}, own: {type: selfManaged}}}"


@contextmanager
def made(project, *edits):
    for edit in edits:
        project.edit(edit)
    before = project.leftovers()
    project.apply()
    yield project.outputs()
    project.destroy()
    assert project.leftovers() == before


def addons(project):
    return project.aws("eks").list_addons(clusterName=project.name)["addons"]


def routes(project, subnet):
    filters = [{"Name": "association.subnet-id", "Values": [subnet]}]
    [table] = project.aws("ec2").describe_route_tables(Filters=filters)["RouteTables"]
    return [route for route in table["Routes"] if route.get("GatewayId") != "local"]


def test_ipv6(project):
    with made(project, BOTH_TYPES, "network: {ipFamily: ipv6}") as outputs:
        assert project.cluster()["kubernetesNetworkConfig"]["ipFamily"] == "ipv6"
        network = outputs["network"]
        subnets = project.aws("ec2").describe_subnets(
            SubnetIds=network["privateSubnetIds"] + network["publicSubnetIds"]
        )
        assert len({each["Ipv6CidrBlockAssociationSet"][0]["Ipv6CidrBlock"] for each in subnets["Subnets"]}) == 6
        [way_out] = [
            route for route in routes(project, network["privateSubnetIds"][0]) if "DestinationIpv6CidrBlock" in route
        ]
        assert way_out["EgressOnlyInternetGatewayId"]
        assert "AmazonEKS_CNI_Policy" not in project.attached_policies(outputs["nodeGroups"]["own"]["roleName"])
        assert len(project.ready_nodes()) == 2


def test_no_route_to_the_internet(project):
    project.edit("{network: {nat: none, endpoints: required}, controlPlane: {endpoint: {public: false}}}")
    assert "image" in project.refused(BOTH_TYPES)
    with made(project, BOTH_TYPES, "drainer: none") as outputs:
        for subnet in outputs["network"]["privateSubnetIds"]:
            assert [
                route for route in routes(project, subnet) if route.get("DestinationCidrBlock") == "0.0.0.0/0"
            ] == []
        assert not project.cluster()["resourcesVpcConfig"]["endpointPublicAccess"]
        assert len([each for each in project.leftovers() if each.startswith("vpc-endpoint ")]) == 4
        assert len(project.workloads().nodes()) == 2


def test_the_users_key_and_role_with_separate_security_groups_and_later_a_pod_network(sandbox, project):
    key = project.aws("kms").create_key()["KeyMetadata"]["Arn"]
    role = Account(sandbox).role("their-control-plane", "eks", ["AmazonEKSClusterPolicy"])
    network = {"cidr": "172.20.0.0/16", "zones": 2, "nodeSecurityGroup": "separate"}
    spec = {"network": network, "controlPlane": {"secretsKey": key, "role": role}, "drainer": "none"}
    with made(project, BOTH_TYPES, json.dumps(spec)) as outputs:
        cluster, ec2 = project.cluster(), project.aws("ec2")
        assert (cluster["roleArn"], cluster["encryptionConfig"][0]["provider"]["keyArn"]) == (role, key)
        assert cluster["kubernetesNetworkConfig"]["serviceIpv4Cidr"] != network["cidr"]
        assert outputs["cluster"]["nodeSecurityGroupId"] != outputs["cluster"]["securityGroupId"]
        assert project.launch_data("managed")["SecurityGroupIds"] == [outputs["cluster"]["nodeSecurityGroupId"]]

        project.apply(json.dumps({"network": network | {"podCidr": "100.64.0.0/16"}}))
        subnets = ec2.describe_subnets(Filters=[{"Name": "vpc-id", "Values": [outputs["network"]["vpcId"]]}])["Subnets"]
        for_pods = {
            each["AvailabilityZone"]: {"id": each["SubnetId"]} for each in subnets if each["CidrBlock"][:4] == "100."
        }
        cni = project.aws("eks").describe_addon(clusterName=project.name, addonName="vpc-cni")["addon"]
        assert (len(for_pods), json.loads(cni["configurationValues"])["eniConfig"]["subnets"]) == (2, for_pods)
        serving = [node for node in project.ready_nodes() if not node["spec"].get("unschedulable")]
        assert [node["status"]["capacity"]["pods"] for node in serving] == ["12", "12"]
        for other in network, network | {"podCidr": "100.65.0.0/16"}:
            assert "`network.podCidr`" in project.refused(json.dumps({"network": other}))


def test_fargate_alone_and_then_with_a_group(project):
    with made(
        project, "fargateProfiles: {all: {selectors: [{namespace: kube-system}, {namespace: default}]}}"
    ) as outputs:
        eks = project.aws("eks")
        [name] = eks.list_fargate_profiles(clusterName=project.name)["fargateProfileNames"]
        profile = eks.describe_fargate_profile(clusterName=project.name, fargateProfileName=name)["fargateProfile"]
        assert sorted(profile["subnets"]) == sorted(outputs["network"]["privateSubnetIds"])
        assert addons(project) == ["coredns"]
        project.apply("nodeGroups: {system: {size: {min: 1}}}")
        assert (sorted(addons(project)), len(project.ready_nodes())) == (["coredns", "kube-proxy", "vpc-cni"], 1)
        project.apply("nodeGroups: null")
        assert addons(project) == ["coredns"]


def test_auto_mode_alone_on_the_log_group_of_an_earlier_cluster(project):
    logs, name = project.aws("logs"), f"/aws/eks/{project.name}/cluster"
    logs.create_log_group(logGroupName=name)

    def retention():
        return logs.describe_log_groups(logGroupNamePrefix=name)["logGroups"][0].get("retentionInDays")

    with made(project, "{autoMode: true, controlPlane: {logs: all}, serviceAccounts: {shop/orders: {}}}"):
        compute = project.cluster()["computeConfig"]
        assert "AmazonEKSWorkerNodeMinimalPolicy" in project.attached_policies(compute["nodeRoleArn"].rsplit("/", 1)[1])
        assert (compute["enabled"], addons(project), retention()) == (True, [], 90)
        project.apply("controlPlane: {logs: all, logRetentionDays: 14}")
        assert retention() == 14

        # Pods get their new home and its DNS before EKS ends Auto Mode's nodes, which it does as the cluster's role.
        project.sandbox.reset_calls()
        project.apply("{autoMode: null, nodeGroups: {system: {size: {min: 1}}}}")
        bodies = [json.loads(call.params["TemplateBody"]) for call in project.writes() if "TemplateBody" in call.params]
        *others, switch, last = (body["Resources"] for body in bodies)
        assert not any("Cluster" in each for each in others)
        assert not switch["Cluster"]["Properties"]["ComputeConfig"]["Enabled"]
        assert ["ComputePolicy" in json.dumps(each["Role"]) for each in (switch, last)] == [True, False]
        assert not project.cluster()["computeConfig"]["enabled"]
    logs.delete_log_group(logGroupName=name)


@pytest.mark.parametrize(("region", "partition"), [("cn-northwest-1", "aws-cn"), ("us-gov-west-1", "aws-us-gov")])
def test_other_partitions(project, region, partition):
    features = f"""
      region: {region}
      autoscaler: karpenter
      addons: {{aws-ebs-csi-driver: }}
      serviceAccounts: {{kube-system/balancer: {{via: irsa, presets: [loadBalancerController]}}}}"""
    with made(project, BOTH_TYPES, features) as outputs:
        assert outputs["cluster"]["arn"].startswith(f"arn:{partition}:eks:{region}:")
        submitted = [each["body"] for each in project.sandbox.templates() if each["region"] == region]
        assert submitted
        assert "arn:aws:" not in json.dumps([outputs, submitted])
        assert len(project.ready_nodes()) == 2


def test_the_longest_names_that_differ_only_at_their_ends(sandbox, project, tmp_path, drainer_package):
    long = "9_Z" + "n" * 96
    groups = {long[:62] + "_": {}, long[:62] + "-": {"type": "selfManaged"}}
    spec = {
        "defaults": {"size": {"min": 1}},
        "nodeGroups": groups,
        "controlPlane": {"logs": ["api"]},
        "serviceAccounts": {f"{'n' * 63}/{'s' * 63}": {}},
        "fargateProfiles": {long + "f": {"selectors": [{"namespace": "jobs"}]}},
    }
    twin = Project(sandbox, tmp_path / "twin", long + "b").edit(json.dumps(spec))
    with made(project, json.dumps(spec), f"{{name: {long}a, autoscaler: clusterAutoscaler}}") as outputs:
        with made(twin, f"{{autoscaler: karpenter, drainer: {{kind: lambda, package: {drainer_package}}}}}"):
            assert len(twin.ready_nodes()) == 2
        assert sorted(outputs["nodeGroups"]) == sorted(groups)
        assert len(project.ready_nodes()) == 2
        assert project.changes() == {}
