"""Creating, describing and deleting managed groups, each with a real Auto Scaling group behind it."""

import base64
import uuid
from contextlib import suppress

from ...clock import now
from ...cloud import Region, operation
from ...errors import AwsError
from ...names import Json
from .. import ec2
from ..autoscaling.group import Group
from ..identity import find_role, trusts
from ..images import architecture, find_image
from ..instances import Enrolment
from . import access
from .state import Cluster, Nodegroup, find_cluster, in_use, invalid, is_updating, list_page, look_up, usable_cluster

JOIN_TIMEOUT = 1380

_EFFECTS = {"NO_SCHEDULE": "NoSchedule", "PREFER_NO_SCHEDULE": "PreferNoSchedule", "NO_EXECUTE": "NoExecute"}
_FORBIDDEN_IN_TEMPLATE = ("IamInstanceProfile", "HibernationOptions", "InstanceInitiatedShutdownBehavior")


def find_nodegroup(region: Region, params: Json) -> tuple[Cluster, Nodegroup]:
    """The group that a request names, with its cluster."""
    cluster = find_cluster(region, params["clusterName"])
    return cluster, look_up(cluster.nodegroups, "node group", params["nodegroupName"])


def scaling_group(region: Region, nodegroup: Nodegroup) -> Group | None:
    """The Auto Scaling group, unless someone has deleted it."""
    return region.table(Group).get(nodegroup.record["resources"]["autoScalingGroups"][0]["name"])


def has_all_nodes(group: Group) -> bool:
    """Whether each instance that the group should have is a Node."""
    return sum(member.instance.cluster is not None for member in group.staying) >= group.desired


def kubernetes_taints(taints: list[Json]) -> list[Json]:
    """EKS's taints as Kubernetes spells them."""
    return [taint | {"effect": _EFFECTS[taint["effect"]]} for taint in taints]


def check_settings(record: Json) -> None:
    """The rules for what can also be changed later."""
    sizes = record["scalingConfig"]
    if len(sizes) < 3:
        raise invalid("minSize, maxSize and desiredSize must be given together")
    if sizes["minSize"] > sizes["desiredSize"]:
        raise invalid(f"Minimum capacity {sizes['minSize']} can't be greater than desired size {sizes['desiredSize']}")
    if sizes["desiredSize"] > sizes["maxSize"]:
        raise invalid(f"Desired capacity {sizes['desiredSize']} can't be greater than max size {sizes['maxSize']}")
    for key in record["labels"]:
        if key.startswith(("kubernetes.io/", "k8s.io/", "eks.amazonaws.com/")):
            raise invalid(
                f"Label cannot start with reserved prefixes [kubernetes.io/, k8s.io/, eks.amazonaws.com/]: {key}"
            )
    if len(record["taints"]) > 50:
        raise invalid("A node group can have at most 50 taints")
    if {"maxUnavailable", "maxUnavailablePercentage"} <= record["updateConfig"].keys():
        raise invalid("Only one of maxUnavailable and maxUnavailablePercentage may be given")


def read_template(region: Region, wanted: Json) -> Json:
    """A version of the user's launch template, if EKS can use it."""
    if ("id" in wanted) == ("name" in wanted):
        raise invalid("Either provide launch template ID or launch template name in the request.")
    try:
        template = ec2.launch_template_version(
            region, wanted.get("id"), wanted.get("name"), wanted.get("version", "$Default")
        )
    except AwsError as error:
        raise invalid(f"Launch template could not be found: {error.message}") from None
    data = template["LaunchTemplateData"]
    forbidden = [name for name in _FORBIDDEN_IN_TEMPLATE if name in data]
    forbidden += ["SubnetId" for interface in data.get("NetworkInterfaces", []) if "SubnetId" in interface]
    forbidden += ["InstanceMarketOptions"] * (data.get("InstanceMarketOptions", {}).get("MarketType") == "spot")
    if forbidden:
        raise invalid(f"You cannot specify {forbidden[0]} in the launch template of a managed node group.")
    return template


def describe_template(template: Json) -> Json:
    """A launch template version as EKS names it."""
    return {
        "id": template["LaunchTemplateId"],
        "name": template["LaunchTemplateName"],
        "version": str(template["VersionNumber"]),
    }


def template_data(template: Json | None) -> Json:
    """What the user's template says, if there is one."""
    return dict(template["LaunchTemplateData"]) if template else {}


def choose_image(region: Region, ami_type: str, version: str, release: str | None, data: Json) -> tuple[str, str]:
    """The image's id and its release version."""
    if "ImageId" in data:
        return data["ImageId"], data["ImageId"]
    image = find_image(region, ami_type, version, release)
    if image is None:
        what = f"Requested release version {release}" if release else f"AMI Type {ami_type}"
        raise invalid(f"{what} is not valid for kubernetes version {version}.")
    user_data = base64.b64decode(data.get("UserData", ""))
    if user_data and ami_type.startswith("AL2") and b"multipart/mixed" not in user_data[:500]:
        raise invalid("User data was not in the MIME multipart format.")
    return image.id, image.release


def merged_template(cluster: Cluster, nodegroup: Nodegroup) -> Json:
    """EKS's own copy of the user's template, with the image, the profile and the cluster's security group."""
    record, data = nodegroup.record, template_data(nodegroup.source_template)
    data |= {"ImageId": nodegroup.image_id, "IamInstanceProfile": {"Name": f"eks-{nodegroup.uid}"}}
    if not data.get("SecurityGroupIds") and not any(i.get("Groups") for i in data.get("NetworkInterfaces", [])):
        data.pop("NetworkInterfaces", None)
        data["SecurityGroupIds"] = [cluster.record["resourcesVpcConfig"]["clusterSecurityGroupId"]]
    if "ec2SshKey" in record.get("remoteAccess", {}):
        data["KeyName"] = record["remoteAccess"]["ec2SshKey"]
    return data


def instances_policy(nodegroup: Nodegroup, version: int) -> Json:
    """The Auto Scaling group's MixedInstancesPolicy for a version of EKS's template."""
    record = nodegroup.record
    return {
        "LaunchTemplate": {
            "LaunchTemplateSpecification": {"LaunchTemplateName": f"eks-{nodegroup.uid}", "Version": str(version)},
            "Overrides": [{"InstanceType": name} for name in record.get("instanceTypes", [])],
        },
        "InstancesDistribution": {
            "OnDemandPercentageAboveBaseCapacity": 0 if record["capacityType"] == "SPOT" else 100,
            "SpotAllocationStrategy": "price-capacity-optimized",
        },
    }


def _check_placement(region: Region, cluster: Cluster, params: Json) -> None:
    if not trusts(region, params["nodeRole"], "ec2"):
        raise invalid(f"Following required service principals [ec2.{region.url_suffix}] were not found in the "
                      f"trust relationships of nodeRole {params['nodeRole']}")  # fmt: skip
    if params["nodeRole"] == cluster.creator:
        raise invalid("The node role cannot be the role that created the cluster")
    for subnet_id in params["subnets"]:
        subnet = ec2.subnet(region, subnet_id)
        if subnet is None or subnet.vpc_id != cluster.record["resourcesVpcConfig"]["vpcId"]:
            raise invalid(f"Subnet {subnet_id} does not exist in the VPC of the cluster")


def _image_and_types(cluster: Cluster, params: Json, data: Json) -> Json:
    if "launchTemplate" in params and params.keys() & {"diskSize", "remoteAccess"}:
        raise invalid("Disk size and remote access must be specified within the launch template.")
    if "InstanceType" in data and params.get("instanceTypes"):
        raise invalid("Cannot specify instance types in launch template and API request")
    types = params.get("instanceTypes") or ([] if "InstanceType" in data else ["t3.medium"])
    if len(types) > 20:
        raise invalid("A node group can have at most 20 instance types")
    ami_type = params.get("amiType", "CUSTOM" if "ImageId" in data else "AL2023_x86_64_STANDARD")
    if ("ImageId" in data) != (ami_type == "CUSTOM") or (
        "ImageId" in data and params.keys() & {"version", "releaseVersion"}
    ):
        raise invalid("An image id in the launch template goes with no amiType but CUSTOM, and with no version.")
    if params.get("version", cluster.version) != cluster.version:
        raise invalid(f"Nodegroup Kubernetes version should be equal to Cluster kubernetes version {cluster.version}")
    for name in types or [data["InstanceType"]]:
        if ami_type != "CUSTOM" and architecture(ami_type) not in ec2.architectures(name):
            raise invalid(f"[{name}] is not a valid instance type for requested amiType {ami_type}")
    return {"amiType": ami_type} | ({"instanceTypes": types} if types else {})


@operation("eks")
def create_nodegroup(region: Region, params: Json) -> Json:
    cluster, name = usable_cluster(region, params["clusterName"]), params["nodegroupName"]
    if is_updating(cluster.updates):
        raise AwsError("InvalidRequestException", f"Cluster '{cluster.name}' is not in ACTIVE status")
    if name in cluster.nodegroups:
        raise in_use(f"NodeGroup already exists with name {name} and cluster name {cluster.name}")
    if len(name) > 63:
        raise invalid("nodegroupName can't be longer than 63 characters")
    _check_placement(region, cluster, params)
    template = read_template(region, params["launchTemplate"]) if "launchTemplate" in params else None
    data, uid = template_data(template), str(uuid.uuid4())
    params.pop("clientRequestToken", None)
    record: Json = {
        "capacityType": "ON_DEMAND",
        "scalingConfig": {"minSize": 1, "maxSize": 2, "desiredSize": 2},
        "updateConfig": {"maxUnavailable": 1},
        "labels": {},
        "taints": [],
        "tags": {},
        **params,
        **_image_and_types(cluster, params, data),
        "nodegroupArn": region.arn("eks", f"nodegroup/{cluster.name}/{name}/{uid}"),
        "version": cluster.version,
        "status": "CREATING",
        "createdAt": now(),
        "modifiedAt": now(),
        "launchTemplate": describe_template(template) if template else None,
        "resources": {"autoScalingGroups": [{"name": f"eks-{name}-{uid}"}]},
    }
    check_settings(record)
    image_id, record["releaseVersion"] = choose_image(
        region, record["amiType"], cluster.version, params.get("releaseVersion"), data
    )
    nodegroup = Nodegroup(record, uid, image_id, template)
    try:
        group = _make_resources(region, cluster, nodegroup)
    except AwsError as error:
        _delete_resources(region, nodegroup)
        raise AwsError("InvalidRequestException", error.message) from None
    cluster.nodegroups[name] = nodegroup
    region.clock.spawn(_wait_for_nodes(region, cluster, nodegroup, group))
    return {"nodegroup": record}


def _make_resources(region: Region, cluster: Cluster, nodegroup: Nodegroup) -> Group:
    record, own_name = nodegroup.record, f"eks-{nodegroup.uid}"
    region.call("iam", "create_instance_profile", InstanceProfileName=own_name)
    role = find_role(region, record["nodeRole"])
    region.call("iam", "add_role_to_instance_profile", InstanceProfileName=own_name, RoleName=role.name)
    data = merged_template(cluster, nodegroup)
    region.call("ec2", "create_launch_template", LaunchTemplateName=own_name, LaunchTemplateData=data)
    tags = {
        "eks:cluster-name": cluster.name,
        "eks:nodegroup-name": record["nodegroupName"],
        "k8s.io/cluster-autoscaler/enabled": "true",
        f"k8s.io/cluster-autoscaler/{cluster.name}": "owned",
        f"kubernetes.io/cluster/{cluster.name}": "owned",
    }
    name = record["resources"]["autoScalingGroups"][0]["name"]
    region.call(
        "autoscaling",
        "create_auto_scaling_group",
        AutoScalingGroupName=name,
        MixedInstancesPolicy=instances_policy(nodegroup, 1),
        MinSize=record["scalingConfig"]["minSize"],
        MaxSize=record["scalingConfig"]["maxSize"],
        DesiredCapacity=record["scalingConfig"]["desiredSize"],
        VPCZoneIdentifier=",".join(record["subnets"]),
        Tags=[{"Key": key, "Value": value, "PropagateAtLaunch": True} for key, value in tags.items()],
    )
    group = region.table(Group)[name]
    group.boot_seconds = 115
    group.enrol = lambda: _enrolment(cluster, nodegroup)
    return group


def _enrolment(cluster: Cluster, nodegroup: Nodegroup) -> Enrolment:
    record = nodegroup.record
    labels = record["labels"] | {
        "eks.amazonaws.com/nodegroup": record["nodegroupName"],
        "eks.amazonaws.com/nodegroup-image": nodegroup.image_id,
        "eks.amazonaws.com/capacityType": record["capacityType"],
    }
    if template := nodegroup.source_template:
        labels["eks.amazonaws.com/sourceLaunchTemplateId"] = template["LaunchTemplateId"]
        labels["eks.amazonaws.com/sourceLaunchTemplateVersion"] = str(template["VersionNumber"])
    return Enrolment(cluster, labels, kubernetes_taints(record["taints"]), record["amiType"] != "CUSTOM")


def _delete_resources(region: Region, nodegroup: Nodegroup) -> None:
    own_name, role = f"eks-{nodegroup.uid}", nodegroup.record["nodeRole"].rpartition("/")[2]
    with suppress(AwsError):
        region.call("ec2", "delete_launch_template", LaunchTemplateName=own_name)
    with suppress(AwsError):
        region.call("iam", "remove_role_from_instance_profile", InstanceProfileName=own_name, RoleName=role)
    with suppress(AwsError):
        region.call("iam", "delete_instance_profile", InstanceProfileName=own_name)


async def _wait_for_nodes(region: Region, cluster: Cluster, nodegroup: Nodegroup, group: Group) -> None:
    record, clock = nodegroup.record, region.clock
    if cluster.authentication_mode != "CONFIG_MAP":
        access.ensure_entry(region, cluster, record["nodeRole"], access.node_entry_type(record["amiType"]))
    async with clock.taking(115):
        if cluster.authentication_mode != "API":
            await clock.blocking(cluster.kube.map_managed_role, record["nodeRole"])
        joined = await clock.until(lambda: record["status"] != "CREATING" or has_all_nodes(group), JOIN_TIMEOUT)
    if record["status"] == "CREATING":
        record["status"] = "ACTIVE" if joined else "CREATE_FAILED"
    if not joined and not group.launch_failure:
        nodegroup.join_failure = {
            "code": "NodeCreationFailure",
            "message": "Instances failed to join the kubernetes cluster",
            "resourceIds": [member.instance.id for member in group.staying if not member.instance.cluster],
        }


@operation("eks")
def describe_nodegroup(region: Region, params: Json) -> Json:
    _, nodegroup = find_nodegroup(region, params)
    record, group = nodegroup.record, scaling_group(region, nodegroup)
    issues = [nodegroup.join_failure] if nodegroup.join_failure else []
    names = [record["resources"]["autoScalingGroups"][0]["name"]]
    if group and not group.is_deleting:
        # EKS follows whatever else resizes its Auto Scaling group.
        sizes = {"minSize": group.settings["MinSize"], "maxSize": group.settings["MaxSize"]}
        record["scalingConfig"] = sizes | {"desiredSize": group.desired}
        if group.launch_failure:
            issues.append({"code": "AsgInstanceLaunchFailures", "message": group.launch_failure, "resourceIds": names})
    elif record["status"] != "DELETING":
        message = f"AutoScalingGroup {names[0]} not found"
        issues.append({"code": "AutoScalingGroupNotFound", "message": message, "resourceIds": names})
    status = "DEGRADED" if issues and record["status"] == "ACTIVE" else record["status"]
    return {"nodegroup": record | {"status": status, "health": {"issues": issues}}}


@operation("eks")
def list_nodegroups(region: Region, params: Json) -> Json:
    return list_page(sorted(find_cluster(region, params["clusterName"]).nodegroups), "nodegroups", params)


@operation("eks")
def delete_nodegroup(region: Region, params: Json) -> Json:
    cluster, nodegroup = find_nodegroup(region, params)
    if is_updating(nodegroup.updates):
        raise in_use("Nodegroup cannot be deleted as it is currently being updated")
    if nodegroup.record["status"] != "DELETING":
        nodegroup.record["status"] = "DELETING"
        region.clock.spawn(_remove(region, cluster, nodegroup))
    return {"nodegroup": nodegroup.record}


async def _remove(region: Region, cluster: Cluster, nodegroup: Nodegroup) -> None:
    """No drain: EKS ends the nodes after a few minutes, whatever the budgets say."""
    clock, role = region.clock, nodegroup.record["nodeRole"]
    async with clock.taking(380):
        if group := scaling_group(region, nodegroup):
            region.call("autoscaling", "delete_auto_scaling_group", AutoScalingGroupName=group.name, ForceDelete=True)
        await clock.until(lambda: scaling_group(region, nodegroup) is None)
        _delete_resources(region, nodegroup)
        # The line in aws-auth goes with the role's last group. Its access entry stays.
        others = [g for g in cluster.nodegroups.values() if g.record["status"] != "DELETING"]
        if cluster.authentication_mode != "API" and not any(g.record["nodeRole"] == role for g in others):
            await clock.blocking(cluster.kube.unmap_role, role)
    del cluster.nodegroups[nodegroup.record["nodegroupName"]]
