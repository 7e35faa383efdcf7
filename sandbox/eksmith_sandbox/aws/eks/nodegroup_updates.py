"""Changing a managed group: its settings in place, and its image or template by rolling the nodes."""

import asyncio
import contextlib
import math
from collections.abc import Awaitable, Callable

from ...clock import now
from ...cloud import Region, operation
from ...errors import AwsError
from ...kube.api import Api
from ...kube.nodes import without_taints
from ...names import Json
from ..autoscaling.group import Group, Member
from . import nodegroups
from .state import Cluster, Nodegroup, in_use, invalid, start_update
from .versions import CREATABLE, minor

_DRAIN_TIMEOUT = 900


def _idle_group(region: Region, params: Json) -> tuple[Cluster, Nodegroup, Group]:
    cluster, nodegroup = nodegroups.find_nodegroup(region, params)
    if nodegroup.record["status"] != "ACTIVE":
        raise in_use("Nodegroup cannot be updated as it is currently not in Active State")
    group = nodegroups.scaling_group(region, nodegroup)
    if group is None:
        raise AwsError("InvalidRequestException", "Nodegroup health has issues: [ AutoScalingGroupNotFound ]")
    return cluster, nodegroup, group


def _start(region: Region, nodegroup: Nodegroup, kind: str, work: Callable[[], Awaitable[None]]) -> Json:
    async def run() -> None:
        try:
            await work()
        finally:
            nodegroup.record |= {"status": "ACTIVE", "modifiedAt": now()}

    nodegroup.record["status"] = "UPDATING"
    return start_update(region, nodegroup.updates, kind, run)


def _resize(group: Group, **sizes: int) -> None:
    group.region.call("autoscaling", "update_auto_scaling_group", AutoScalingGroupName=group.name, **sizes)


@operation("eks")
def update_nodegroup_config(region: Region, params: Json) -> Json:
    cluster, nodegroup, group = _idle_group(region, params)
    old = region.call("eks", "describe_nodegroup", clusterName=cluster.name, nodegroupName=params["nodegroupName"])
    old = old["nodegroup"]
    added_labels, removed_labels = (params.get("labels", {}).get(key) for key in ("addOrUpdateLabels", "removeLabels"))
    added_taints, removed_taints = (
        params.get("taints", {}).get(key, []) for key in ("addOrUpdateTaints", "removeTaints")
    )
    taints_clash = without_taints(added_taints, removed_taints) != added_taints
    if set(added_labels or {}) & set(removed_labels or []) or taints_clash:
        raise invalid("The same label or taint cannot be both added and removed")
    labels = {key: value for key, value in old["labels"].items() if key not in (removed_labels or [])}
    new = {key: params[key] for key in ("updateConfig", "nodeRepairConfig", "warmPoolConfig") if key in params} | {
        "labels": labels | (added_labels or {}),
        "taints": without_taints(old["taints"], removed_taints + added_taints) + added_taints,
        "scalingConfig": old["scalingConfig"] | params.get("scalingConfig", {}),
    }
    nodegroups.check_settings(old | new)

    async def work() -> None:
        await region.clock.elapse(3)
        nodegroup.record |= new
        if "scalingConfig" in params:
            names = {"minSize": "MinSize", "maxSize": "MaxSize", "desiredSize": "DesiredCapacity"}
            _resize(group, **{names[key]: size for key, size in params["scalingConfig"].items()})
        if (old["labels"], old["taints"]) != (new["labels"], new["taints"]):
            nodes = [member.instance.node_name for member in group.staying if member.instance.cluster]
            await region.clock.blocking(_relabel, cluster, nodes, old, new)

    return _start(region, nodegroup, "ConfigUpdate", work)


def _relabel(cluster: Cluster, nodes: list[str], old: Json, new: Json) -> None:
    old_taints, new_taints = (nodegroups.kubernetes_taints(record["taints"]) for record in (old, new))
    for name in nodes:
        cluster.kube.relabel_node(name, dict.fromkeys(old["labels"]) | new["labels"], old_taints, new_taints)


def _set_cordon(cluster: Cluster, members: list[Member], cordoned: bool) -> None:
    with contextlib.closing(Api(cluster.kube.admin_kubeconfig())) as api:
        for member in members:
            patch = {"spec": {"unschedulable": cordoned}}
            api.call("PATCH", f"/api/v1/nodes/{member.instance.node_name}", patch, tolerate=(404,))


def _next_template(region: Region, nodegroup: Nodegroup, params: Json) -> Json | None:
    current = nodegroup.source_template
    if "launchTemplate" not in params:
        return current
    template = nodegroups.read_template(region, params["launchTemplate"])
    if current is None or template["LaunchTemplateId"] != current["LaunchTemplateId"]:
        raise invalid("The launch template of a node group cannot be changed, only its version")
    old, new = current["LaunchTemplateData"], template["LaunchTemplateData"]
    if ("ImageId" in old) != ("ImageId" in new):
        raise invalid("A node group cannot move between an image in its launch template and an EKS image")
    if "InstanceType" in new and nodegroup.record.get("instanceTypes"):
        raise invalid("Cannot specify instance types in launch template and API request")
    return template


@operation("eks")
def update_nodegroup_version(region: Region, params: Json) -> Json:
    cluster, nodegroup, group = _idle_group(region, params)
    record, template = nodegroup.record, _next_template(region, nodegroup, params)
    if record["amiType"] == "CUSTOM" and params.keys() & {"version", "releaseVersion"}:
        raise invalid("You cannot specify a version or release version when the launch template has an image id")
    version = params.get("version", cluster.version)
    if version not in CREATABLE or not minor(record["version"]) <= minor(version) <= minor(cluster.version):
        raise invalid(f"Requested Nodegroup Kubernetes version {version} is invalid for a node group at "
                      f"{record['version']} in a cluster at {cluster.version}")  # fmt: skip
    data = nodegroups.template_data(template)
    image_id, release = nodegroups.choose_image(region, record["amiType"], version, params.get("releaseVersion"), data)

    async def work() -> None:
        before = (nodegroup.image_id, nodegroup.source_template)
        policy_before = nodegroups.instances_policy(nodegroup, group.template["VersionNumber"])
        if before != (image_id, template):
            nodegroup.image_id, nodegroup.source_template = image_id, template
            try:
                _use_new_template(region, cluster, nodegroup, group)
                await _roll(region, cluster, group, record["updateConfig"], params.get("force", False))
            except AwsError:
                nodegroup.image_id, nodegroup.source_template = before
                _use_policy(group, policy_before)
                raise
        record.update(version=version, releaseVersion=release)
        record["launchTemplate"] = nodegroups.describe_template(template) if template else None

    return _start(region, nodegroup, "VersionUpdate", work)


def _use_policy(group: Group, policy: Json) -> None:
    group.region.call(
        "autoscaling", "update_auto_scaling_group", AutoScalingGroupName=group.name, MixedInstancesPolicy=policy
    )


def _use_new_template(region: Region, cluster: Cluster, nodegroup: Nodegroup, group: Group) -> None:
    try:
        copy = region.call(
            "ec2",
            "create_launch_template_version",
            LaunchTemplateId=group.template["LaunchTemplateId"],
            LaunchTemplateData=nodegroups.merged_template(cluster, nodegroup),
        )
        _use_policy(group, nodegroups.instances_policy(nodegroup, copy["LaunchTemplateVersion"]["VersionNumber"]))
    except AwsError as error:
        raise AwsError("NodeCreationFailure", error.message) from None


async def _roll(region: Region, cluster: Cluster, group: Group, limits: Json, force: bool) -> None:
    """Adds nodes, cordons the old ones, and then drains and ends them a batch at a time."""
    clock, old_max = region.clock, group.settings["MaxSize"]
    share = math.ceil(group.desired * limits.get("maxUnavailablePercentage", 0) / 100)
    size = limits.get("maxUnavailable") or max(1, share)

    async def drain(member: Member) -> bool:
        return await clock.blocking(
            cluster.kube.drain_node, member.instance.node_name, _DRAIN_TIMEOUT * clock.timeout_scale
        )

    while batch := group.outdated[:size]:
        async with clock.taking(300):
            old_members = group.staying
            _resize(group, MaxSize=old_max + len(batch), DesiredCapacity=group.desired + len(batch))
            ending = batch
            try:
                if not await clock.until(lambda: nodegroups.has_all_nodes(group), nodegroups.JOIN_TIMEOUT):
                    raise AwsError(
                        "NodeCreationFailure", "Couldn't proceed with upgrade process as new nodes are not joining"
                    )
                await clock.blocking(_set_cordon, cluster, group.outdated, True)
                if not all(await asyncio.gather(*map(drain, batch))) and not force:
                    raise AwsError("PodEvictionFailure", "Reached max retries while trying to evict pods from nodes")
            except AwsError:
                await clock.blocking(_set_cordon, cluster, group.outdated, False)
                ending = [member for member in group.staying if member not in old_members]
                raise
            finally:
                for member in ending:
                    if not member.is_leaving:
                        group.terminate(member, "an update of the node group")
                _resize(
                    group,
                    MaxSize=old_max,
                    DesiredCapacity=max(group.settings["MinSize"], min(old_max, group.desired - len(batch))),
                )
    await clock.until(lambda: len(group.members) == len(group.staying))
