"""EKS's rules, on one cluster whose nodes really register."""

import json

import handmade
import pytest
from handmade import Stack, att, eventually, kubectl, nodes, ref, refused, resource, role

from eksmith_sandbox import Sandbox

NAME = "strict"
IMAGE = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/image_id"


@pytest.fixture(scope="module")
def running():
    with Sandbox() as sandbox:
        outputs = {"Role": att("NodeRole", "Arn"), "Profile": att("Profile", "Arn"), "Subnet": ref("SubnetA")}
        base = Stack(sandbox, NAME, handmade.cluster(NAME, "1.34", "API_AND_CONFIG_MAP"), outputs)
        yield sandbox, base.reaches("CREATE_COMPLETE")
        base.delete()
        assert sandbox.leftovers() == []


@pytest.fixture
def sandbox(running):
    running[0].reset_faults()
    running[0].set_time_scale(0)
    return running[0]


@pytest.fixture
def base(running):
    return running[1]


def managed(sandbox, base, name):
    tags = [{"ResourceType": kind, "Tags": [{"Key": "k", "Value": "v"}]} for kind in ("volume", "network-interface")]
    disk = {"DeviceName": "/dev/xvda", "Ebs": {"VolumeSize": 30, "VolumeType": "gp3", "Throughput": 200}}
    resources = {
        "Template": resource(
            "EC2::LaunchTemplate", LaunchTemplateData={"TagSpecifications": tags, "BlockDeviceMappings": [disk]}
        ),
        "Group": resource(
            "EKS::Nodegroup",
            ClusterName=NAME,
            NodegroupName=name,
            NodeRole=base["Role"],
            Subnets=[base["Subnet"]],
            Labels={"group": name},
            ScalingConfig={"MinSize": 1, "DesiredSize": 2, "MaxSize": 3},
            LaunchTemplate={"Id": ref("Template"), "Version": att("Template", "LatestVersionNumber")},
        ),
    }
    return Stack(sandbox, name, resources)


def test_a_managed_group_changes_in_place_and_rolls(sandbox, base):
    stack, eks = managed(sandbox, base, "web").reaches("CREATE_COMPLETE"), sandbox.client("eks")
    which, group = {"clusterName": NAME, "nodegroupName": "web"}, stack.resources["Group"]["Properties"]

    def names():
        return {node["metadata"]["name"] for node in nodes(sandbox, NAME, "group=web")}

    first = names()
    assert len(first) == 2
    tagged = {"Filters": [{"Name": "tag:k", "Values": ["v"]}]}
    assert [volume["Throughput"] for volume in sandbox.client("ec2").describe_volumes(**tagged)["Volumes"]] == [200] * 2
    assert len(sandbox.client("ec2").describe_network_interfaces(**tagged)["NetworkInterfaces"]) == 2
    assert "can't be greater than desired" in refused(
        eks.update_nodegroup_config, scalingConfig={"minSize": 3}, **which
    )
    assert "nodegroups attached" in refused(eks.delete_cluster, name=NAME)

    group["Labels"]["tier"] = "front"
    group["Taints"] = [{"Key": "front", "Effect": "NO_SCHEDULE"}]
    stack.update().reaches("UPDATE_COMPLETE")
    assert {node["metadata"]["name"] for node in nodes(sandbox, NAME, "tier=front")} == first

    stack.resources["Template"]["Properties"]["LaunchTemplateData"]["Monitoring"] = {"Enabled": True}
    stack.update().reaches("UPDATE_COMPLETE")
    assert len(names()) == 2
    assert not names() & first

    scaling_group = eks.describe_nodegroup(**which)["nodegroup"]["resources"]["autoScalingGroups"][0]["name"]
    autoscaling = sandbox.client("autoscaling")
    (live,) = autoscaling.describe_auto_scaling_groups(AutoScalingGroupNames=[scaling_group])["AutoScalingGroups"]
    autoscaling.terminate_instance_in_auto_scaling_group(
        InstanceId=live["Instances"][0]["InstanceId"], ShouldDecrementDesiredCapacity=True
    )
    assert eks.describe_nodegroup(**which)["nodegroup"]["scalingConfig"] == {
        "minSize": 1,
        "desiredSize": 1,
        "maxSize": 3,
    }

    group["Labels"]["tier"], group["Version"] = "back", "1.34"
    assert "cannot be combined" in stack.update().reaches("UPDATE_ROLLBACK_COMPLETE").failures()
    stack.delete()
    assert names() == set()


def test_a_budget_fails_a_roll_and_the_old_nodes_keep_serving(sandbox, base):
    stack = managed(sandbox, base, "held").reaches("CREATE_COMPLETE")
    first = [node["metadata"]["name"] for node in nodes(sandbox, NAME, "group=held")]
    kubectl(sandbox, NAME, "create deployment app --image=app --replicas=2")
    kubectl(sandbox, NAME, "create poddisruptionbudget app --selector=app=app --min-available=2")
    kubectl(sandbox, NAME, "rollout status deployment app")

    sandbox.set_time_scale(0, timeouts=0.005)
    eks, which = sandbox.client("eks"), {"nodegroupName": "held"}
    sandbox.publish_images()
    which["updateId"] = eks.update_nodegroup_version(clusterName=NAME, **which)["update"]["id"]
    (error,) = eventually(lambda: eks.describe_update(name=NAME, **which)["update"]["errors"])
    assert error["errorCode"] == "PodEvictionFailure"
    eventually(lambda: [node["metadata"]["name"] for node in nodes(sandbox, NAME, "group=held")] == first)
    assert not any(node["spec"].get("unschedulable") for node in nodes(sandbox, NAME, "group=held"))

    kubectl(sandbox, NAME, "delete deployment,poddisruptionbudget app")
    stack.delete()


@pytest.mark.parametrize(
    ("fault", "issue"), [("fail_launches", "AsgInstanceLaunchFailures"), ("block_joins", "NodeCreationFailure")]
)
def test_a_group_without_nodes_fails_with_its_health_issue(sandbox, base, fault, issue):
    getattr(sandbox, fault)("eks-broken-.*")
    sandbox.set_time_scale(0, timeouts=0.0005)
    stack = managed(sandbox, base, "broken")
    assert issue in stack.reaches("ROLLBACK_COMPLETE").failures()
    stack.delete()


def test_a_self_managed_node_joins_only_with_access_and_then_signals(sandbox):
    cluster = sandbox.client("eks").describe_cluster(name=NAME)["cluster"]
    coordinates = {
        "name": NAME,
        "apiServerEndpoint": cluster["endpoint"],
        "certificateAuthority": cluster["certificateAuthority"]["data"],
        "cidr": cluster["kubernetesNetworkConfig"]["serviceIpv4Cidr"],
    }
    spec = {"cluster": coordinates, "kubelet": {"flags": ["--node-labels=group=own"]}}
    config = json.dumps({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec})
    user_data = (
        'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="B"\n\n'
        f"--B\nContent-Type: application/node.eks.aws\n\n{config}\n"
        "--B\nContent-Type: text/x-shellscript\n\n#!/bin/sh\ncfn-signal\n--B--\n"
    )
    data = {
        "ImageId": sandbox.client("ssm").get_parameter(Name=IMAGE)["Parameter"]["Value"],
        "IamInstanceProfile": {"Arn": att("Profile", "Arn")},
        "UserData": {"Fn::Base64": user_data},
    }
    version = {"LaunchTemplateId": ref("Template"), "Version": att("Template", "LatestVersionNumber")}
    group = resource(
        "AutoScaling::AutoScalingGroup",
        MinSize=1,
        MaxSize=2,
        VPCZoneIdentifier=cluster["resourcesVpcConfig"]["subnetIds"],
        MixedInstancesPolicy={
            "LaunchTemplate": {"LaunchTemplateSpecification": version, "Overrides": [{"InstanceType": "m5.large"}]}
        },
        Tags=[{"Key": f"kubernetes.io/cluster/{NAME}", "Value": "owned", "PropagateAtLaunch": True}],
    )
    rolling = {"MinInstancesInService": 1, "WaitOnResourceSignals": True, "PauseTime": "PT1H"}
    group |= {
        "CreationPolicy": {"ResourceSignal": {"Timeout": "PT1H"}},
        "UpdatePolicy": {"AutoScalingRollingUpdate": rolling},
    }
    resources = {
        "Role": role("ec2", RoleName="own"),
        "Profile": resource("IAM::InstanceProfile", Roles=[ref("Role")]),
        "Template": resource("EC2::LaunchTemplate", LaunchTemplateData=data),
        "Group": group,
    }
    stack = Stack(sandbox, "own", resources)
    assert "access entry" in eventually(sandbox.join_refusals).popitem()[1]
    assert stack.describe()["StackStatus"] == "CREATE_IN_PROGRESS"

    entry = {"clusterName": NAME, "principalArn": "arn:aws:iam::111122223333:role/own", "type": "EC2_LINUX"}
    sandbox.client("eks").create_access_entry(**entry)
    assert refused(sandbox.client("eks").create_access_entry, **entry).startswith("ResourceInUseException")
    stack.reaches("CREATE_COMPLETE")
    (first,) = nodes(sandbox, NAME, "group=own")

    data["Monitoring"] = {"Enabled": True}
    changes = {
        c["ResourceChange"]["LogicalResourceId"]: c["ResourceChange"]["Replacement"] for c in stack.propose()["Changes"]
    }
    assert changes == {"Template": "False", "Group": "Conditional"}
    stack.update().reaches("UPDATE_COMPLETE")
    assert first["metadata"]["name"] not in [node["metadata"]["name"] for node in nodes(sandbox, NAME, "group=own")]
    stack.delete()


def test_add_ons_access_and_workload_identity(sandbox, base):
    eks = sandbox.client("eks")
    assert "schema validation" in refused(
        eks.create_addon, clusterName=NAME, addonName="coredns", configurationValues="no: 1"
    )
    view = {
        "PolicyArn": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy",
        "AccessScope": {"Type": "cluster"},
    }
    identity = [{"RoleArn": att("Pods", "Arn"), "ServiceAccount": "aws-node"}]
    resources = {
        "Pods": role("pods.eks"),
        "Fargate": role("eks-fargate-pods"),
        "Cni": resource("EKS::Addon", ClusterName=NAME, AddonName="vpc-cni", PodIdentityAssociations=identity),
        "Dns": resource("EKS::Addon", ClusterName=NAME, AddonName="coredns"),
        "Entry": resource("EKS::AccessEntry", ClusterName=NAME, PrincipalArn=att("Pods", "Arn"), AccessPolicies=[view]),
        "App": resource(
            "EKS::PodIdentityAssociation",
            ClusterName=NAME,
            Namespace="a",
            ServiceAccount="b",
            RoleArn=att("Pods", "Arn"),
        ),
        "Profile": resource(
            "EKS::FargateProfile",
            ClusterName=NAME,
            PodExecutionRoleArn=att("Fargate", "Arn"),
            Selectors=[{"Namespace": "kube-system"}],
        ),
    }
    stack = Stack(sandbox, "parts", resources).reaches("CREATE_COMPLETE")
    assert len(eks.list_pod_identity_associations(clusterName=NAME)["associations"]) == 2

    offered = eks.describe_addon_versions(addonName="coredns", kubernetesVersion="1.34")["addons"][0]["addonVersions"]
    resources["Dns"]["Properties"]["AddonVersion"] = offered[0]["addonVersion"]
    resources["Entry"]["Properties"] |= {"KubernetesGroups": ["readers"], "AccessPolicies": []}
    stack.update().reaches("UPDATE_COMPLETE")
    assert (
        eks.describe_addon(clusterName=NAME, addonName="coredns")["addon"]["addonVersion"] == offered[0]["addonVersion"]
    )
    stack.delete()
    assert eks.list_pod_identity_associations(clusterName=NAME)["associations"] == []


def test_a_cluster_takes_one_minor_and_one_kind_of_update_at_a_time(sandbox, base):
    eks, cluster = sandbox.client("eks"), base.resources["Cluster"]["Properties"]
    assert "Unsupported Kubernetes minor" in refused(eks.update_cluster_version, name=NAME, version="1.36")
    assert "No changes needed" in refused(eks.update_cluster_config, name=NAME, deletionProtection=False)

    cluster["Version"], cluster["ResourcesVpcConfig"]["EndpointPrivateAccess"] = "1.35", True
    assert "one type of update" in base.update().reaches("UPDATE_ROLLBACK_COMPLETE").failures()
    cluster["Version"] = "1.34"
    base.update().reaches("UPDATE_COMPLETE")
    cluster["Version"] = "1.35"
    base.update().reaches("UPDATE_COMPLETE")
    assert sandbox.force_upgrade(NAME) == "1.36"

    old = {"clusterName": NAME, "nodegroupName": "old", "nodeRole": base["Role"], "subnets": [base["Subnet"]]}
    assert "should be equal to Cluster" in refused(eks.create_nodegroup, version="1.35", **old)
