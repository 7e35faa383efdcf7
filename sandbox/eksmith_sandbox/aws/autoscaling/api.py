"""Auto Scaling's operations."""

import time
import uuid

from ...clock import now
from ...cloud import Region, operation, page
from ...errors import AwsError
from ...names import ACCOUNT, Json
from .. import ec2
from ..instances import check_launchable
from .group import Group, LifecycleAction, Member, launch_choices

_PROCESSES = {
    "Launch",
    "Terminate",
    "AddToLoadBalancer",
    "AlarmNotification",
    "AZRebalance",
    "HealthCheck",
    "InstanceRefresh",
    "ReplaceUnhealthy",
    "ScheduledActions",
}
_DEFAULT_DISTRIBUTION = {
    "OnDemandAllocationStrategy": "prioritized",
    "OnDemandBaseCapacity": 0,
    "OnDemandPercentageAboveBaseCapacity": 100,
    "SpotAllocationStrategy": "lowest-price",
}


def _invalid(message: str) -> AwsError:
    return AwsError("ValidationError", message)


def _find(region: Region, name: str) -> Group:
    if name not in region.table(Group):
        raise _invalid(f"AutoScalingGroup name not found - AutoScalingGroup '{name}' not found")
    return region.table(Group)[name]


def _check_sizes(settings: Json) -> None:
    least, desired, most = settings["MinSize"], settings["DesiredCapacity"], settings["MaxSize"]
    if least > most:
        raise _invalid(f"Max bound, {most}, must be greater than or equal to min bound, {least}")
    if not 0 <= least <= desired <= most:
        raise _invalid(f"Desired capacity:{desired} must be between the specified min size:{least} and max size:{most}")


def _resolve_launch(region: Region, settings: Json) -> Json:
    """Fills in what AWS derives from the template and the subnets, and returns the template's version."""
    policy = settings.get("MixedInstancesPolicy")
    if (policy is None) == ("LaunchTemplate" not in settings):
        raise _invalid("Valid requests must contain either LaunchTemplate or MixedInstancesPolicy.")
    subnets = [ec2.subnet(region, subnet) for subnet in settings.get("VPCZoneIdentifier", "").split(",")]
    if not all(subnets) or len({subnet.vpc_id for subnet in subnets}) > 1:
        raise _invalid(f"The subnets '{settings.get('VPCZoneIdentifier', '')}' do not all exist in one VPC")
    settings["AvailabilityZones"] = sorted({subnet.availability_zone for subnet in subnets})

    wanted = policy["LaunchTemplate"]["LaunchTemplateSpecification"] if policy else settings["LaunchTemplate"]
    try:
        template = ec2.launch_template_version(
            region, wanted.get("LaunchTemplateId"), wanted.get("LaunchTemplateName"), wanted.get("Version", "$Default")
        )
        for data in launch_choices(settings, template):
            check_launchable(region, data, subnets[0])
    except AwsError as error:
        raise _invalid(f"You must use a valid fully-formed launch template. {error.message}") from None
    wanted |= {name: template[name] for name in ("LaunchTemplateId", "LaunchTemplateName")}

    market = template["LaunchTemplateData"].get("InstanceMarketOptions")
    if market and (policy or market.get("SpotOptions", {}).get("SpotInstanceType") == "persistent"):
        raise _invalid("Incompatible launch template: this group cannot use its InstanceMarketOptions.")
    if policy:
        split = policy["InstancesDistribution"] = _DEFAULT_DISTRIBUTION | policy.get("InstancesDistribution", {})
        if "SpotInstancePools" in split and split["SpotAllocationStrategy"] != "lowest-price":
            raise _invalid("SpotInstancePools option is only available with the lowest-price allocation strategy.")
        types = [data["InstanceType"] for data in launch_choices(settings, template)]
        if len(set(types)) < len(types):
            raise _invalid("Cannot add same instance type override more than once.")
    return template


@operation("autoscaling")
def create_auto_scaling_group(region: Region, params: Json) -> Json:
    name = params["AutoScalingGroupName"]
    if name in region.table(Group):
        raise AwsError("AlreadyExists", f"AutoScalingGroup by this name already exists - {name}")
    if ":" in name:
        raise _invalid("The name of an AutoScalingGroup cannot contain a colon")
    tags, hooks = params.pop("Tags", []), params.pop("LifecycleHookSpecificationList", [])
    linked_role = "role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling"
    settings = {
        "AutoScalingGroupARN": region.arn(
            "autoscaling", f"autoScalingGroup:{uuid.uuid4()}:autoScalingGroupName/{name}"
        ),
        "CreatedTime": now(),
        "DefaultCooldown": 300,
        "DesiredCapacity": params["MinSize"],
        "HealthCheckGracePeriod": 0,
        "HealthCheckType": "EC2",
        "NewInstancesProtectedFromScaleIn": False,
        "ServiceLinkedRoleARN": f"arn:{region.partition}:iam::{ACCOUNT}:{linked_role}",
        "TerminationPolicies": ["Default"],
    } | params
    _check_sizes(settings)
    _check_target_groups(region, params.get("TargetGroupARNs", []))
    group = Group(region, settings, _resolve_launch(region, settings))
    _tag(group, tags)
    for hook in hooks:
        _put_hook(group, hook)
    region.table(Group)[name] = group
    region.clock.spawn(group.run())
    return {}


@operation("autoscaling")
def update_auto_scaling_group(region: Region, params: Json) -> Json:
    group = _find(region, params["AutoScalingGroupName"])
    if group.is_deleting:
        raise _invalid(f"AutoScalingGroup {group.name} is pending delete.")
    settings = group.settings | params
    if "DesiredCapacity" not in params:
        settings["DesiredCapacity"] = max(settings["MinSize"], min(group.desired, settings["MaxSize"]))
    _check_sizes(settings)
    for given, other in (("LaunchTemplate", "MixedInstancesPolicy"), ("MixedInstancesPolicy", "LaunchTemplate")):
        if given in params and other not in params:
            settings.pop(other, None)
    if params.keys() & {"LaunchTemplate", "MixedInstancesPolicy", "VPCZoneIdentifier"}:
        group.template = _resolve_launch(region, settings)
    group.settings = settings
    return {}


@operation("autoscaling")
def set_desired_capacity(region: Region, params: Json) -> Json:
    params.pop("HonorCooldown", None)
    return update_auto_scaling_group(region, params)


@operation("autoscaling")
def delete_auto_scaling_group(region: Region, params: Json) -> Json:
    group = _find(region, params["AutoScalingGroupName"])
    if group.members and not params.get("ForceDelete"):
        raise AwsError("ResourceInUse", "You cannot delete an AutoScalingGroup while there are instances in the group.")
    group.is_deleting = True
    group.settings |= {"MinSize": 0, "MaxSize": 0, "DesiredCapacity": 0, "Status": "Delete in progress"}
    for hook in list(group.hooks):
        _delete_hook(group, hook)
    return {}


def _describe_member(member: Member) -> Json:
    return {
        "InstanceId": member.instance.id,
        "InstanceType": member.instance.type,
        "ImageId": member.instance.image_id,
        "AvailabilityZone": member.instance.zone,
        "LifecycleState": member.state,
        "HealthStatus": "Healthy" if member.instance.is_running else "Unhealthy",
        "LaunchTemplate": member.template,
        "ProtectedFromScaleIn": member.is_protected,
    }


def _matches(group: Group, name: str, values: list[str]) -> bool:
    if name.startswith("tag:"):
        return group.tags.get(name[4:], {}).get("Value") in values
    if name not in ("tag-key", "tag-value"):
        raise _invalid(f"Filter type {name} is not correct. Allowed Filter types are: tag-key, tag-value, tag:<key>")
    return any(tag["Key" if name == "tag-key" else "Value"] in values for tag in group.tags.values())


@operation("autoscaling")
def describe_auto_scaling_groups(region: Region, params: Json) -> Json:
    names, size = params.get("AutoScalingGroupNames", []), params.get("MaxRecords", 50)
    if size > 100 or len(names) > size:
        raise _invalid("MaxRecords is at most 100, and the number of group names may not exceed it")
    groups = [
        group
        for name, group in sorted(region.table(Group).items())
        if (not names or name in names)
        and all(_matches(group, f["Name"], f["Values"]) for f in params.get("Filters", []))
    ]
    reply = page(groups, "AutoScalingGroups", params, size=size)
    reply["AutoScalingGroups"] = [
        group.settings
        | {
            "Instances": [_describe_member(m) for m in group.members.values() if params.get("IncludeInstances", True)],
            "Tags": list(group.tags.values()),
            "SuspendedProcesses": [{"ProcessName": name} for name in sorted(group.suspended)],
        }
        for group in reply["AutoScalingGroups"]
    ]
    return reply


@operation("autoscaling")
def describe_auto_scaling_instances(region: Region, params: Json) -> Json:
    found = [
        _describe_member(member) | {"AutoScalingGroupName": group.name}
        for group in region.table(Group).values()
        for instance_id, member in group.members.items()
        if instance_id in params.get("InstanceIds", [instance_id])
    ]
    return page(found, "AutoScalingInstances", params, size=params.get("MaxRecords", 50))


@operation("autoscaling")
def describe_scaling_activities(region: Region, params: Json) -> Json:
    name = params.get("AutoScalingGroupName")
    groups = [_find(region, name)] if name else region.table(Group).values()
    activities = [activity for group in groups for activity in group.activities]
    return page(activities, "Activities", params, size=params.get("MaxRecords", 100))


@operation("autoscaling")
def terminate_instance_in_auto_scaling_group(region: Region, params: Json) -> Json:
    instance_id = params.get("InstanceId")
    group = next((group for group in region.table(Group).values() if instance_id in group.members), None)
    if group is None or instance_id is None:
        raise _invalid(f"Instance Id not found - No managed instance found for instance ID: {instance_id}")
    if group.members[instance_id].is_leaving:
        raise _invalid(f"The instance {instance_id} is already being terminated.")
    if params["ShouldDecrementDesiredCapacity"]:
        if group.desired <= group.settings["MinSize"]:
            raise _invalid(
                f"Currently, desiredSize equals minSize ({group.desired}). Terminating instance without replacement "
                "will violate group's min size constraint. Either set shouldDecrementDesiredCapacity flag to false "
                "or lower group's min size."
            )
        group.settings["DesiredCapacity"] -= 1
    return {"Activity": group.terminate(group.members[instance_id], "a user request")}


@operation("autoscaling")
def set_instance_protection(region: Region, params: Json) -> Json:
    group = _find(region, params["AutoScalingGroupName"])
    if strangers := set(params["InstanceIds"]) - group.members.keys():
        raise _invalid(f"The instance {min(strangers)} is not part of Auto Scaling group {group.name}.")
    for instance_id in params["InstanceIds"]:
        group.members[instance_id].is_protected = params["ProtectedFromScaleIn"]
    return {}


def _check_target_groups(region: Region, arns: list[str]) -> None:
    if set(arns) - region.backend("elbv2").target_groups.keys():
        raise _invalid("Provided Target Groups may not be valid. Please ensure they exist and try again.")


@operation("autoscaling")
def attach_load_balancer_target_groups(region: Region, params: Json) -> Json:
    settings = _find(region, params["AutoScalingGroupName"]).settings
    _check_target_groups(region, params["TargetGroupARNs"])
    settings["TargetGroupARNs"] = sorted({*settings.get("TargetGroupARNs", []), *params["TargetGroupARNs"]})
    return {}


@operation("autoscaling")
def detach_load_balancer_target_groups(region: Region, params: Json) -> Json:
    settings = _find(region, params["AutoScalingGroupName"]).settings
    settings["TargetGroupARNs"] = sorted(set(settings.get("TargetGroupARNs", [])) - set(params["TargetGroupARNs"]))
    return {}


def _processes(params: Json) -> set[str]:
    named = set(params.get("ScalingProcesses") or _PROCESSES)
    if named - _PROCESSES:
        raise _invalid(f"Invalid scaling processes: {sorted(named - _PROCESSES)}")
    return named


@operation("autoscaling")
def suspend_processes(region: Region, params: Json) -> Json:
    _find(region, params["AutoScalingGroupName"]).suspended |= _processes(params)
    return {}


@operation("autoscaling")
def resume_processes(region: Region, params: Json) -> Json:
    _find(region, params["AutoScalingGroupName"]).suspended -= _processes(params)
    return {}


def _tag(group: Group, tags: list[Json]) -> None:
    if any("PropagateAtLaunch" not in tag for tag in tags):
        raise _invalid("Incomplete tags information: each tag needs PropagateAtLaunch")
    owner = {"ResourceId": group.name, "ResourceType": "auto-scaling-group", "Value": ""}
    merged = group.tags | {tag["Key"]: owner | tag for tag in tags}
    if sum(not key.startswith("aws:") for key in merged) > 50:
        raise AwsError("LimitExceeded", "An Auto Scaling group can have at most 50 tags")
    group.tags = merged


@operation("autoscaling")
def create_or_update_tags(region: Region, params: Json) -> Json:
    for tag in params["Tags"]:
        _tag(_find(region, tag.get("ResourceId", "")), [tag])
    return {}


@operation("autoscaling")
def delete_tags(region: Region, params: Json) -> Json:
    for tag in params["Tags"]:
        _find(region, tag.get("ResourceId", "")).tags.pop(tag["Key"], None)
    return {}


@operation("autoscaling")
def describe_tags(region: Region, params: Json) -> Json:
    fields = {"auto-scaling-group": "ResourceId", "key": "Key", "value": "Value"}
    tags = [
        tag
        for group in region.table(Group).values()
        for tag in group.tags.values()
        if all(tag[fields[item["Name"]]] in item["Values"] for item in params.get("Filters", []))
    ]
    return page(tags, "Tags", params, size=params.get("MaxRecords", 50))


def _put_hook(group: Group, hook: Json) -> None:
    name = hook["LifecycleHookName"]
    defaults: Json = {"HeartbeatTimeout": 3600, "DefaultResult": "ABANDON"}
    hook = defaults | group.hooks.get(name, {}) | hook
    if not 30 <= hook["HeartbeatTimeout"] <= 7200:
        raise _invalid("HeartbeatTimeout must be between 30 and 7200 seconds")
    longest = min(100 * hook["HeartbeatTimeout"], 48 * 3600)
    group.hooks[name] = hook | {"AutoScalingGroupName": group.name, "GlobalTimeout": longest}


def _delete_hook(group: Group, name: str) -> None:
    hook = group.hooks.pop(name)
    for action in group.actions:
        if action.hook == name:
            action.result = "CONTINUE" if hook["LifecycleTransition"].endswith("TERMINATING") else "ABANDON"


@operation("autoscaling")
def put_lifecycle_hook(region: Region, params: Json) -> Json:
    _put_hook(_find(region, params["AutoScalingGroupName"]), params)
    return {}


@operation("autoscaling")
def delete_lifecycle_hook(region: Region, params: Json) -> Json:
    group, name = _find(region, params["AutoScalingGroupName"]), params["LifecycleHookName"]
    if name not in group.hooks:
        raise _invalid(f"No Lifecycle Hook found with name {name} for group {group.name}")
    _delete_hook(group, name)
    return {}


@operation("autoscaling")
def describe_lifecycle_hooks(region: Region, params: Json) -> Json:
    hooks = _find(region, params["AutoScalingGroupName"]).hooks
    return {"LifecycleHooks": [hooks[name] for name in params.get("LifecycleHookNames") or hooks if name in hooks]}


def _find_action(region: Region, params: Json) -> LifecycleAction:
    token, instance_id = params.get("LifecycleActionToken"), params.get("InstanceId")
    for action in _find(region, params["AutoScalingGroupName"]).actions:
        is_named = action.token == token if token else action.instance_id == instance_id
        if is_named and action.hook == params["LifecycleHookName"] and action.result is None:
            return action
    raise _invalid(
        f"No active Lifecycle Action found with {f'token {token}' if token else f'instance ID {instance_id}'}"
    )


@operation("autoscaling")
def complete_lifecycle_action(region: Region, params: Json) -> Json:
    if params["LifecycleActionResult"] not in ("CONTINUE", "ABANDON"):
        raise _invalid("LifecycleActionResult must be CONTINUE or ABANDON")
    _find_action(region, params).result = params["LifecycleActionResult"]
    return {}


@operation("autoscaling")
def record_lifecycle_action_heartbeat(region: Region, params: Json) -> Json:
    _find_action(region, params).last_heartbeat = time.monotonic()
    return {}
