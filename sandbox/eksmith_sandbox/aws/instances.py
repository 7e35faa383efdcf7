"""Instances: launched in moto from a launch template, and then registered as Nodes if a kubelet could be."""

import base64
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..cloud import Region, operation, tag_list, tag_map
from ..errors import AwsError
from ..faults import first_match
from ..kube import Machine, Registration, read_user_data
from ..kube.nodes import default_max_pods
from ..names import Json
from . import ec2
from .eks.state import Cluster
from .eks.versions import patch_version
from .identity import trusts
from .images import Image

_RETRY_SECONDS = 0.5


@dataclass
class Enrolment:
    """What EKS adds to the instances of a managed group."""

    cluster: Cluster
    labels: dict[str, str]
    taints: list[Json]
    # EKS writes the bootstrap itself unless the image is the user's choice.
    bootstraps: bool


@dataclass
class Instance:
    """A running instance of an Auto Scaling group."""

    id: str
    node_name: str
    group: str
    zone: str
    type: str
    image_id: str
    role_arn: str | None
    user_data: bytes
    tags: dict[str, str]
    disk_gib: int
    cluster: Cluster | None = None
    refusal: str | None = None
    is_running: bool = True


def launch(region: Region, group: str, data: Json, subnet_id: str, tags: dict[str, str], spot: bool) -> Instance:
    """Runs one instance from launch template data, or says why EC2 would not."""
    subnet = ec2.subnet(region, subnet_id)
    if subnet is None:
        raise AwsError("InvalidSubnetID.NotFound", f"The subnet ID '{subnet_id}' does not exist")
    if message := first_match(region.cloud.faults.launches, group, subnet.availability_zone):
        raise AwsError("InsufficientInstanceCapacity", message)
    image = check_launchable(region, data, subnet)
    if data["InstanceType"] not in ec2.offered_types(region, subnet.availability_zone):
        message = f"Your requested instance type ({data['InstanceType']}) is not supported in your requested "
        raise AwsError("Unsupported", f"{message}Availability Zone ({subnet.availability_zone}).")

    tagged = {item["ResourceType"]: tag_map(item["Tags"]) for item in data.get("TagSpecifications", [])}
    if "spot-instances-request" in tagged and not spot:
        raise AwsError("InvalidParameterValue", "You cannot specify tags for spot instances requests without one.")
    tagged["instance"] = tagged.get("instance", {}) | tags
    tags_are_exposed = data.get("MetadataOptions", {}).get("InstanceMetadataTags") == "enabled"
    if tags_are_exposed and (bad := [key for key in tagged["instance"] if "/" in key]):
        raise AwsError("InvalidParameterValue", f"'{bad[0]}' is not a valid tag key.")

    disks = {disk["DeviceName"]: disk["Ebs"] for disk in image.block_device_mappings}
    for disk in data.get("BlockDeviceMappings", []):
        disks[disk["DeviceName"]] = disks.get(disk["DeviceName"], {"DeleteOnTermination": True}) | disk.get("Ebs", {})
    passed_on = (
        "ImageId",
        "InstanceType",
        "KeyName",
        "IamInstanceProfile",
        "MetadataOptions",
        "Monitoring",
        "UserData",
    )
    started = region.call(
        "ec2",
        "run_instances",
        MinCount=1,
        MaxCount=1,
        SubnetId=subnet_id,
        PrivateIpAddress=ec2.free_address(region, subnet),
        SecurityGroupIds=_group_ids(data) or None,
        # moto loses the IOPS on the way and then refuses io1 and io2, so the type is set afterwards.
        BlockDeviceMappings=[{"DeviceName": name, "Ebs": disk | {"VolumeType": "gp3"}} for name, disk in disks.items()],
        InstanceMarketOptions={"MarketType": "spot"} if spot else None,
        TagSpecifications=[
            {"ResourceType": kind, "Tags": tag_list(tagged[kind])} for kind in ("instance", "volume") if kind in tagged
        ],
        **{name: data.get(name) for name in passed_on},
    )["Instances"][0]
    _finish_attachments(region, started, disks, tagged.get("network-interface", {}))

    profile = _profile(region, data)
    instance = Instance(
        id=started["InstanceId"],
        node_name=started["PrivateDnsName"],
        group=group,
        zone=subnet.availability_zone,
        type=data["InstanceType"],
        image_id=data["ImageId"],
        role_arn=profile.roles[0].arn if profile and profile.roles else None,
        user_data=base64.b64decode(data.get("UserData", "")),
        tags=tagged["instance"],
        disk_gib=max((disk.get("VolumeSize", 0) for disk in disks.values()), default=0),
    )
    region.table(Instance)[instance.id] = instance
    return instance


def check_launchable(region: Region, data: Json, subnet: Any) -> Any:
    """The checks of EC2's dry run, which Auto Scaling makes when a group is given a template. Returns the image."""

    def invalid(message: str) -> AwsError:
        return AwsError("InvalidParameterValue", message)

    image = region.backend("ec2").amis.get(data.get("ImageId"))
    if image is None:
        raise invalid(f"The image id '[{data.get('ImageId')}]' does not exist")
    supported = ec2.architectures(data.get("InstanceType", ""))
    if not supported:
        raise invalid(f"The specified instance type {data.get('InstanceType')} is not valid")
    if image.architecture not in supported:
        raise invalid(
            f"The architecture '{','.join(supported)}' of the specified instance type does not match "
            f"the architecture '{image.architecture}' of the specified AMI."
        )
    if data.get("NetworkInterfaces") and data.get("SecurityGroupIds"):
        raise invalid("When a network interface is provided, the security groups must be a part of it.")
    groups = ec2.security_groups(region)
    for group_id in _group_ids(data):
        if group_id not in groups or groups[group_id].vpc_id != subnet.vpc_id:
            raise invalid(f"The security group '{group_id}' does not exist in VPC '{subnet.vpc_id}'")
    if "KeyName" in data and data["KeyName"] not in region.backend("ec2").key_pairs:
        raise invalid(f"The key pair '{data['KeyName']}' does not exist")
    placement_group = data.get("Placement", {}).get("GroupName")
    if placement_group and placement_group not in region.table(ec2.PlacementGroup):
        raise invalid(f"The placement group '{placement_group}' is unknown.")
    if "IamInstanceProfile" in data and not _profile(region, data):
        raise invalid(f"Value ({data['IamInstanceProfile']}) for parameter iamInstanceProfile is invalid.")
    for disk in data.get("BlockDeviceMappings", []):
        least, ebs = image.devices.get(disk["DeviceName"], 0), disk.get("Ebs", {})
        if ebs.get("VolumeSize", least) < least:
            raise invalid(f"Volume of size {ebs['VolumeSize']}GB is smaller than snapshot, expect size >= {least}GB")
        if ebs.get("VolumeType") == "gp2" and ("Iops" in ebs or "Throughput" in ebs):
            raise invalid("The parameters iops and throughput are not supported for gp2 volumes.")
        if ebs.get("VolumeType") in ("io1", "io2") and "Iops" not in ebs:
            raise invalid("The parameter iops must be specified for io1 and io2 volumes.")
    return image


def _group_ids(data: Json) -> list[str]:
    on_interfaces = [group for interface in data.get("NetworkInterfaces", []) for group in interface.get("Groups", [])]
    return [*data.get("SecurityGroupIds", []), *on_interfaces]


def _profile(region: Region, data: Json) -> Any:
    wanted = data.get("IamInstanceProfile", {})
    profiles = region.backend("iam").instance_profiles.values()
    return next((p for p in profiles if p.arn == wanted.get("Arn") or p.name == wanted.get("Name")), None)


def _finish_attachments(region: Region, started: Json, disks: dict[str, Json], interface_tags: dict[str, str]) -> None:
    """moto drops the interfaces' tags and the volumes' performance."""
    backend = region.backend("ec2")
    for interface in started["NetworkInterfaces"]:
        backend.enis[interface["NetworkInterfaceId"]].add_tags(interface_tags)
    for attached in started["BlockDeviceMappings"]:
        volume, disk = backend.volumes[attached["Ebs"]["VolumeId"]], disks[attached["DeviceName"]]
        volume.volume_type = disk.get("VolumeType", "gp2")
        volume.iops = disk.get("Iops", volume.iops)
        volume.throughput = disk.get("Throughput", volume.throughput)


async def boot(region: Region, instance: Instance, seconds: float, enrol: Callable[[], Enrolment] | None) -> None:
    """The life of an instance as a Node: it keeps trying to join, and leaves when it is terminated."""
    clock, registration = region.clock, read_user_data(instance.user_data)
    await clock.elapse(seconds)
    while instance.is_running and instance.cluster is None:
        enrolment = enrol() if enrol else None
        cluster = enrolment.cluster if enrolment else region.table(Cluster).get(registration.cluster_name or "")
        instance.refusal = _refusal(region, instance, cluster, registration, bool(enrolment and enrolment.bootstraps))
        if cluster and not instance.refusal:
            with cluster.while_it_runs():
                await _join(region, instance, cluster, registration, enrolment)
        if instance.cluster is None:
            await clock.sleep(_RETRY_SECONDS)

    if instance.cluster and registration.signals:
        # As with cfn-signal, nothing comes of a signal that no stack is waiting for.
        with suppress(AwsError):
            region.call(
                "cloudformation",
                "signal_resource",
                StackName=instance.tags.get("aws:cloudformation:stack-id"),
                LogicalResourceId=instance.tags.get("aws:cloudformation:logical-id"),
                UniqueId=instance.id,
                Status="SUCCESS",
            )
    await clock.until(lambda: not instance.is_running)
    if cluster := instance.cluster:
        with cluster.while_it_runs():
            await clock.blocking(cluster.kube.remove_node, instance.node_name)
        cluster.nodes.discard(instance.id)
        instance.cluster = None


def _refusal(
    region: Region, instance: Instance, cluster: Cluster | None, registration: Registration, eks_bootstraps: bool
) -> str | None:
    if blocked := first_match(region.cloud.faults.joins, instance.group):
        return blocked
    if not eks_bootstraps and not registration.complete:
        return "its user data does not say all that the kubelet needs"
    if cluster is None or not cluster.is_running:
        return f"there is no running cluster named {registration.cluster_name}"
    coordinates = (registration.cluster_name, registration.endpoint, registration.certificate_authority)
    if not eks_bootstraps and coordinates != (cluster.name, cluster.kube.endpoint, cluster.kube.certificate_authority):
        return "its user data has another name, endpoint or certificate authority than the cluster"
    if f"kubernetes.io/cluster/{cluster.name}" not in instance.tags:
        return f"it lacks the tag kubernetes.io/cluster/{cluster.name}"
    if not (instance.role_arn and trusts(region, instance.role_arn, "ec2")):
        return "it has no role that trusts EC2"
    if not cluster.has_network_plugin:
        return "the cluster has no network plugin, so the node cannot turn Ready"
    return None


async def _join(
    region: Region, instance: Instance, cluster: Cluster, registration: Registration, enrolment: Enrolment | None
) -> None:
    if not await region.clock.blocking(cluster.kube.node_may_join, instance.role_arn):
        instance.refusal = f"{instance.role_arn} has neither a node access entry nor a line in aws-auth"
        return
    image = region.table(Image).get(instance.image_id)
    ami = region.backend("ec2").amis[instance.image_id]
    labels = {
        "kubernetes.io/arch": "arm64" if ami.architecture == "arm64" else "amd64",
        "kubernetes.io/os": ami.platform or "linux",
        **(enrolment.labels if enrolment else {}),
        **registration.labels,
    }
    every_taint = [*registration.taints, *(enrolment.taints if enrolment else [])]
    taints = list({(taint["key"], taint["effect"]): taint for taint in every_taint}.values())
    kubelet = f"v{patch_version(image.version if image else cluster.version)}-eks-sandbox"
    node = (instance.node_name, instance.id, instance.zone, instance.type, kubelet)
    max_pods = registration.max_pods or default_max_pods(instance.type, ami.platform == "windows")
    machine = Machine(
        *node,
        labels,
        taints,
        max_pods,
        instance.disk_gib,
        registration.reserved,
        is_bottlerocket=bool(image and image.ami_type.startswith("BOTTLEROCKET")),
    )
    await region.clock.blocking(cluster.kube.register, machine, instance.group)
    instance.cluster = cluster
    cluster.nodes.add(instance.id)


@operation("ec2")
def terminate_instances(region: Region, params: Json) -> Json:
    backend = region.backend("ec2")
    result = region.call_moto("ec2", "terminate_instances", params)
    for instance_id in params["InstanceIds"]:
        ec2.release_interfaces(region, [interface.id for interface in backend.get_instance(instance_id).nics.values()])
        if instance := region.table(Instance).pop(instance_id, None):
            instance.is_running = False
    return result
