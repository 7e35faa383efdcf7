"""Key pairs, launch templates and Auto Scaling groups."""

import math
import re

from ....cloud import random_suffix
from ....errors import AwsError
from ....names import Json
from ...autoscaling.group import Group
from ..resource import Resource
from .network import Ec2Resource

_ROLLING_PROPERTIES = {"LaunchTemplate", "MixedInstancesPolicy", "VPCZoneIdentifier"}
_STABILIZE_TIMEOUT = 600


class KeyPair(Ec2Resource, type_name="AWS::EC2::KeyPair"):
    async def create(self) -> None:
        name, material = self.properties["KeyName"], self.properties.get("PublicKeyMaterial")
        if material:
            made = self.send("import_key_pair", KeyName=name, PublicKeyMaterial=material.encode())
        else:
            made = self.send("create_key_pair", self.properties)
        self.id = name
        self.attributes = {key: made[key] for key in ("KeyPairId", "KeyFingerprint")}
        self.retag(made["KeyPairId"], {})

    async def delete(self) -> None:
        self.send("delete_key_pair", KeyName=self.id)


class LaunchTemplate(Resource, type_name="AWS::EC2::LaunchTemplate"):
    service = "ec2"

    async def create(self) -> None:
        name = self.properties.get("LaunchTemplateName") or f"{self.logical_id}_{random_suffix(12)}"
        made = self.send("create_launch_template", self.properties, LaunchTemplateName=name)["LaunchTemplate"]
        self.id = made["LaunchTemplateId"]
        self.attributes = {"LaunchTemplateId": self.id, "DefaultVersionNumber": "1", "LatestVersionNumber": "1"}

    async def update(self, old: Json) -> None:
        """Any update adds a version, even one to the template's own tags."""
        data = self.properties["LaunchTemplateData"]
        made = self.send("create_launch_template_version", LaunchTemplateId=self.id, LaunchTemplateData=data)
        self.attributes["LatestVersionNumber"] = str(made["LaunchTemplateVersion"]["VersionNumber"])

    async def delete(self) -> None:
        if self.id in self.region.backend("ec2").launch_templates:
            self.send("delete_launch_template", LaunchTemplateId=self.id)


def _seconds(duration: str) -> int:
    parts = re.fullmatch(r"PT(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)S)?", duration)
    if parts is None:
        raise AwsError("InvalidRequest", f"{duration} is not a duration of the form PT#H#M#S")
    return sum(int(part or 0) * unit for part, unit in zip(parts.groups(), (3600, 60, 1), strict=True))


class AutoScalingGroup(Resource, type_name="AWS::AutoScaling::AutoScalingGroup"):
    service = "autoscaling"
    creation_seconds = 30
    updates_in_steps = True

    @property
    def group(self) -> Group:
        """The live group."""
        if self.id not in self.region.table(Group):
            raise AwsError("NotFound", f"AutoScalingGroup name not found - AutoScalingGroup '{self.id}' not found")
        return self.region.table(Group)[self.id]

    async def create(self) -> None:
        self._check_version()
        name = self.name("AutoScalingGroupName", 255)
        marks = [{"Key": key, "Value": value, "PropagateAtLaunch": True} for key, value in self.stack_tags.items()]
        tags = self.properties.get("Tags", []) + marks
        self.send("create_auto_scaling_group", self.properties, AutoScalingGroupName=name, Tags=tags)
        self.id = name
        self.attributes = {"AutoScalingGroupARN": self.group.settings["AutoScalingGroupARN"]}
        await self._stabilize()
        policy = self.definition.get("CreationPolicy", {})
        if "ResourceSignal" in policy:
            percent = policy.get("AutoScalingCreationPolicy", {}).get("MinSuccessfulInstancesPercent", 100)
            signal = policy["ResourceSignal"]
            await self._await_signals(int(signal.get("Count", 1)), int(percent), signal.get("Timeout", "PT5M"))

    async def update(self, old: Json) -> None:
        self._check_version()
        changed, group = self.changed(old), self.group
        rolling = self.definition.get("UpdatePolicy", {}).get("AutoScalingRollingUpdate")
        if rolling and int(rolling.get("MinInstancesInService", 0)) >= int(self.properties["MaxSize"]):
            raise AwsError("InvalidRequest", "MinInstancesInService must be less than the group's MaxSize")
        # DesiredCapacity goes with every update, changed or not, and so resets the live size.
        settings = {key: value for key, value in self.properties.items() if key in changed | {"DesiredCapacity"}}
        if "CapacityRebalance" in changed:
            settings.setdefault("CapacityRebalance", False)
        self.send("update_auto_scaling_group", settings, AutoScalingGroupName=self.id)

        for verb, arns in zip(("detach", "attach"), self.list_changes(old, "TargetGroupARNs"), strict=True):
            self.send(f"{verb}_load_balancer_target_groups", AutoScalingGroupName=self.id, TargetGroupARNs=arns)

        owner = {"ResourceId": self.id, "ResourceType": "auto-scaling-group"}
        self.send("delete_tags", Tags=[owner | {"Key": key} for key in self.dropped_tags(old)])
        self.send("create_or_update_tags", Tags=[owner | tag for tag in self.list_changes(old, "Tags")[1]])
        lost, gained = self.list_changes(old, "LifecycleHookSpecificationList")
        for name in {hook["LifecycleHookName"] for hook in lost} - {hook["LifecycleHookName"] for hook in gained}:
            if name in group.hooks:
                self.send("delete_lifecycle_hook", AutoScalingGroupName=self.id, LifecycleHookName=name)
        for hook in gained:
            self.send("put_lifecycle_hook", hook, AutoScalingGroupName=self.id)

        if rolling is not None and changed & _ROLLING_PROPERTIES:
            await self._roll(rolling)
        if changed & {"MinSize", "MaxSize", "DesiredCapacity"}:
            await self._stabilize()

    async def delete(self) -> None:
        """Scales to nothing first, so lifecycle hooks hold the deletion up."""
        group = self.group
        if not group.is_deleting:
            self.send(
                "update_auto_scaling_group", AutoScalingGroupName=self.id, MinSize=0, MaxSize=0, DesiredCapacity=0
            )
            await self.clock.until(
                lambda: (
                    not group.members
                    or all(m.is_protected for m in group.members.values())
                    or "Terminate" in group.suspended
                )
            )
            self.send("delete_auto_scaling_group", AutoScalingGroupName=self.id, ForceDelete=True)
        await self.clock.until(lambda: self.id not in self.region.table(Group))

    def _check_version(self) -> None:
        mixed = self.properties.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {})
        template = mixed.get("LaunchTemplateSpecification") or self.properties.get("LaunchTemplate", {})
        if template.get("Version") in ("$Latest", "$Default"):
            raise AwsError(
                "InvalidRequest",
                "CloudFormation does not support using $Latest or $Default for LaunchTemplate version.",
            )

    async def _stabilize(self) -> None:
        group = self.group

        def is_stable() -> bool:
            serving = sum(member.state == "InService" for member in group.staying)
            return serving >= group.desired or "Launch" in group.suspended

        if not await self.clock.until(is_stable, _STABILIZE_TIMEOUT):
            sizes = f"current/desired group size = {len(group.staying)}/{group.desired}"
            raise AwsError(
                "NotStabilized", f"Group did not stabilize. {sizes}. Failed Scaling Activity: {group.launch_failure}"
            )

    async def _await_signals(self, count: int, percent: int, timeout: str) -> None:
        await self.clock.until(lambda: len(self.signals) >= count, _seconds(timeout))
        successes = list(self.signals.values()).count("SUCCESS")
        self.signals = {}
        if successes < math.ceil(count * percent / 100):
            raise AwsError("NotStabilized", f"Received {successes} SUCCESS signal(s) out of {count}. Unable to satisfy "
                           f"{percent}% MinSuccessfulInstancesPercent requirement")  # fmt: skip

    async def _roll(self, policy: Json) -> None:
        """Terminates before it launches, with no drain but for what the lifecycle hooks do."""
        group, pause = self.group, policy.get("PauseTime", "PT5M")
        size, in_service = int(policy.get("MaxBatchSize", 1)), int(policy.get("MinInstancesInService", 0))
        desired = group.desired
        if _seconds(pause) > 3600:
            raise AwsError("InvalidRequest", "PauseTime is at most PT1H")

        async def wait_for(count: int) -> None:
            await self._stabilize()
            if str(policy.get("WaitOnResourceSignals")).lower() == "true":
                await self._await_signals(count, int(policy.get("MinSuccessfulInstancesPercent", 100)), pause)
            else:
                await self.clock.elapse(_seconds(policy.get("PauseTime", "PT0S")))

        self.signals = {}
        try:
            if group.outdated and desired <= in_service:
                group.settings["DesiredCapacity"] = min(in_service + size, group.settings["MaxSize"])
                await wait_for(group.desired - desired)
            while batch := group.outdated[: min(size, max(1, group.desired - in_service))]:
                for member in batch:
                    group.terminate(member, "a rolling update")
                await self.clock.until(lambda: len(group.members) == len(group.staying))
                await wait_for(len(batch))
        finally:
            group.settings["DesiredCapacity"] = desired
