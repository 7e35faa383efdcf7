"""`destroy` leaves nothing of the cluster, and takes nothing else."""

import json
import os
import pty

import pytest

from harness import Account, tag_list

REGION = "eu-west-3"


def make_as_controllers_do(project, cluster, vpc, subnets, node_group):
    """What a cluster of this name makes outside any stack. `node_group` is its nodes' security group.

    Returns the id of the volume of a claim.
    """
    ec2, iam, elbv2 = project.aws("ec2"), project.aws("iam"), project.aws("elbv2")
    owned, by_controller = {f"kubernetes.io/cluster/{cluster}": "owned"}, {"elbv2.k8s.aws/cluster": cluster}

    def tagged(kind, pairs):
        return {"TagSpecifications": [{"ResourceType": kind, "Tags": tag_list(pairs)}]}

    def balancer(name, pairs):
        made = ec2.create_security_group(VpcId=vpc, GroupName=name, Description=name, **tagged("security-group", pairs))
        rule = {"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": made["GroupId"]}]}
        ec2.authorize_security_group_ingress(GroupId=node_group, IpPermissions=[rule])
        return {"Subnets": subnets, "SecurityGroups": [made["GroupId"]], "Tags": tag_list(pairs)}

    listeners = [{"Protocol": "TCP", "LoadBalancerPort": 80, "InstancePort": 30080}]
    project.aws("elb").create_load_balancer(
        LoadBalancerName=cluster, Listeners=listeners, **balancer(f"elb-{cluster}", owned)
    )
    [current] = elbv2.create_load_balancer(Name=cluster, **balancer(f"alb-{cluster}", by_controller))["LoadBalancers"]
    http = {"Protocol": "HTTP", "Port": 80}
    [targets] = elbv2.create_target_group(Name=cluster, VpcId=vpc, Tags=tag_list(by_controller), **http)["TargetGroups"]
    forward = [{"Type": "forward", "TargetGroupArn": targets["TargetGroupArn"]}]
    elbv2.create_listener(LoadBalancerArn=current["LoadBalancerArn"], DefaultActions=forward, **http)

    place = {"SubnetId": subnets[0], "Groups": [node_group]}
    ec2.create_network_interface(Description="aws-K8S-i-0123456789abcdef0", **place)
    ec2.create_network_interface(**place, **tagged("network-interface", {"cluster.k8s.amazonaws.com/name": cluster}))

    karpenter = owned | {"karpenter.sh/nodepool": "default", "karpenter.k8s.aws/ec2nodeclass": "default"}
    data = {"ImageId": project.sandbox.add_image(project.region), "InstanceType": "c5.large"}
    name = f"karpenter.k8s.aws/{cluster}"
    ec2.create_launch_template(LaunchTemplateName=name, LaunchTemplateData=data, **tagged("launch-template", karpenter))
    place = {"SubnetId": subnets[0], "SecurityGroupIds": [node_group]}
    ec2.run_instances(MinCount=1, MaxCount=1, **data, **place, **tagged("instance", karpenter))
    in_region = karpenter | {"topology.kubernetes.io/region": project.region}
    iam.create_instance_profile(InstanceProfileName=f"{cluster}_123", Tags=tag_list(in_region))
    return ec2.create_volume(AvailabilityZone=f"{project.region}a", Size=77, **tagged("volume", owned))["VolumeId"]


@pytest.mark.parametrize("own_network", [True, False], ids=["own-network", "beside-a-neighbour"])
def test_what_the_cluster_made_goes_with_it_and_no_budget_holds_it(sandbox, project, own_network):
    project.edit(f"{{region: {REGION}, autoscaler: karpenter, nodeGroups: {{a: {{}}, b: {{type: selfManaged}}}}}}")
    project.edit("defaults: {size: {min: 1}}")
    vpc, group, *subnets = Account(sandbox, REGION).scenario_network().values()
    if not own_network:
        project.edit(f"network: {{privateSubnets: {subnets[:2]}}}")
        make_as_controllers_do(project, f"{project.name}-2", vpc, subnets[:2], group)
    before = project.leftovers()
    # A stack lets go of a security group that its update cannot delete.
    groups = project.spec["nodeGroups"] | {"a": {"update": {"strategy": "eks"}}}
    with_ssh = groups["a"] | {"ssh": {"keyName": "ops", "cidrs": ["10.0.0.0/8"]}}
    project.apply(json.dumps({"nodeGroups": groups | {"a": with_ssh}}))
    remote_access = project.outputs()["nodeGroups"]["a"]["remoteAccessSecurityGroupId"]
    sandbox.fail_resource(logical_id="RemoteAccess", action="delete")
    project.apply(json.dumps({"nodeGroups": groups}))
    assert f"security-group {remote_access}" in project.leftovers()

    outputs = project.outputs()
    network, node_group = outputs["network"], outputs["cluster"]["securityGroupId"]
    volume = make_as_controllers_do(project, project.name, network["vpcId"], network["privateSubnetIds"], node_group)
    profile = {"InstanceProfileName": f"{project.name}_123", "RoleName": outputs["karpenter"]["nodeRoleName"]}
    project.aws("iam").add_role_to_instance_profile(**profile)
    workloads = project.workloads()
    workloads.deploy("web", 2, min_available=2)
    workloads.deploy("karpenter", 1, pod_spec={"containers": [{"name": "it", "image": "example.com/karpenter:1"}]})
    workloads.await_ready("web")

    assert f"{volume} (77 GiB)" in project.destroy().stderr
    assert project.leftovers() == sorted([*before, f"volume {volume}"])
    project.aws("ec2").delete_volume(VolumeId=volume)


def destroy_on_a_terminal(project, typed):
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, f"{typed}\n".encode())
        return project.run("destroy", stdin=terminal, status=None)
    finally:
        os.close(keyboard)
        os.close(terminal)


def test_it_asks_for_the_name_and_names_what_holds_the_network(sandbox, project):
    ec2, before = project.aws("ec2"), project.leftovers()
    project.apply("{}")
    network = project.outputs()["network"]
    sandbox.reset_calls()
    assert "--yes" in project.run("destroy", status=2).stderr
    run = destroy_on_a_terminal(project, "yes")
    assert (run.returncode, project.writes()) == (1, [])
    assert f"Type the cluster's name, {project.name}" in run.stderr

    group = ec2.create_security_group(VpcId=network["vpcId"], GroupName="database", Description="database")["GroupId"]
    made = ec2.create_network_interface(SubnetId=network["privateSubnetIds"][0], Groups=[group], Description="replica")
    interface = made["NetworkInterface"]["NetworkInterfaceId"]
    run = destroy_on_a_terminal(project, project.name)
    assert run.returncode == 1, run.stderr
    assert f"{interface} (replica)" in run.stderr and f"{group} (database)" in run.stderr
    # What is still in the network keeps its subnets, routes and gateway.
    subnets = ec2.describe_subnets(Filters=[{"Name": "vpc-id", "Values": [network["vpcId"]]}])["Subnets"]
    assert len(subnets) == 6
    assert project.aws("eks").list_clusters()["clusters"].count(project.name) == 0

    ec2.delete_network_interface(NetworkInterfaceId=interface)
    assert f"{group} (database)" in project.run("destroy", "--yes", status=1).stderr
    ec2.delete_security_group(GroupId=group)
    assert destroy_on_a_terminal(project, project.name).returncode == 0
    assert project.leftovers() == before
