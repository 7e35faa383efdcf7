"""A group's state, and the tasks that keep its instances at the desired number."""

import asyncio
import math
import time
import uuid
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from ...clock import now
from ...cloud import Region
from ...errors import AwsError
from ...names import Json
from .. import ec2, events, instances
from ..instances import Enrolment, Instance

LAUNCHING = "autoscaling:EC2_INSTANCE_LAUNCHING"
TERMINATING = "autoscaling:EC2_INSTANCE_TERMINATING"

_IN_SERVICE_SECONDS = 30
_RETRY_SECONDS = 60


@dataclass(eq=False)
class Member:
    """An instance as its group sees it."""

    instance: Instance
    template: Json
    is_spot: bool
    is_protected: bool
    state: str = "Pending"

    @property
    def is_leaving(self) -> bool:
        """Whether it no longer counts towards the desired capacity."""
        return self.state.startswith("Terminating")


@dataclass(eq=False)
class LifecycleAction:
    """One instance that waits at one hook."""

    hook: str
    instance_id: str
    token: str = field(default_factory=lambda: str(uuid.uuid4()))
    last_heartbeat: float = field(default_factory=time.monotonic)
    result: str | None = None


@dataclass(eq=False)
class Group:
    """An Auto Scaling group. `settings` has the form of DescribeAutoScalingGroups."""

    region: Region
    settings: Json
    # The launch template version that new instances get, in the form of DescribeLaunchTemplateVersions.
    template: Json
    tags: dict[str, Json] = field(default_factory=dict)
    members: dict[str, Member] = field(default_factory=dict)
    hooks: dict[str, Json] = field(default_factory=dict)
    actions: list[LifecycleAction] = field(default_factory=list)
    activities: list[Json] = field(default_factory=list)
    suspended: set[str] = field(default_factory=set)
    launch_failure: str | None = None
    is_deleting: bool = False
    boot_seconds: float = 120
    enrol: Callable[[], Enrolment] | None = None

    @property
    def name(self) -> str:
        """The group's name."""
        return str(self.settings["AutoScalingGroupName"])

    @property
    def desired(self) -> int:
        """The desired capacity."""
        return int(self.settings["DesiredCapacity"])

    @property
    def staying(self) -> list[Member]:
        """The members that count towards the desired capacity, oldest first."""
        return [member for member in self.members.values() if not member.is_leaving]

    @property
    def outdated(self) -> list[Member]:
        """The staying members that have another launch template version than new ones get."""
        return [member for member in self.staying if member.template != self._specification()]

    @property
    def is_gone(self) -> bool:
        """Whether its deletion has finished."""
        return self.is_deleting and not self.members

    async def run(self) -> None:
        """Launches and terminates instances until the group is deleted."""
        clock = self.region.clock
        while not self.is_gone:
            await clock.until(lambda: self.is_gone or self._is_short() or self._surplus())
            if self._is_short():
                self._launch()
                if self.launch_failure:
                    await clock.until(lambda: not self._is_short(), _RETRY_SECONDS)
            elif member := self._surplus():
                self.terminate(member, "a difference between desired and actual capacity")
            if not self._is_short():
                self.launch_failure = None
            await clock.sleep(0)
        del self.region.table(Group)[self.name]

    def terminate(self, member: Member, cause: str) -> Json:
        """Starts to end an instance, and returns the activity."""
        member.state = "Terminating"
        activity = self._record(f"Terminating EC2 instance: {member.instance.id}", cause)
        self.region.clock.spawn(self._leave(member, activity))
        return activity

    def _is_short(self) -> bool:
        return len(self.staying) < self.desired and "Launch" not in self.suspended

    def _surplus(self) -> Member | None:
        """The fullest zone, then another template, then the oldest version of this one, then the oldest instance.

        That is the default in the user guide's page on termination policies, which ends on the billing hour instead.
        """
        staying = self.staying
        if self.is_deleting:
            return next(iter(staying), None)
        if len(staying) <= self.desired or "Terminate" in self.suspended:
            return None
        in_zone, outdated = Counter(member.instance.zone for member in staying), self.outdated

        def rank(member: Member) -> tuple[int, bool, bool, int]:
            is_this_template = member.template["LaunchTemplateId"] == self.template["LaunchTemplateId"]
            return (
                -in_zone[member.instance.zone],
                member not in outdated,
                is_this_template,
                int(member.template["Version"]),
            )

        return min((member for member in staying if not member.is_protected), key=rank, default=None)

    def _specification(self) -> Json:
        return {
            "LaunchTemplateId": self.template["LaunchTemplateId"],
            "LaunchTemplateName": self.template["LaunchTemplateName"],
            "Version": str(self.template["VersionNumber"]),
        }

    def _launch(self) -> None:
        cause = "a difference between desired and actual capacity"
        specification, spot = self._specification(), self._next_is_spot()
        tags = {key: tag["Value"] for key, tag in self.tags.items() if tag["PropagateAtLaunch"]}
        tags |= {
            "aws:autoscaling:groupName": self.name,
            "aws:ec2launchtemplate:id": specification["LaunchTemplateId"],
            "aws:ec2launchtemplate:version": specification["Version"],
        }
        # The zone with the fewest instances, and then the others (the user guide, "Add an Availability Zone").
        in_zone = Counter(member.instance.zone for member in self.staying)
        subnets = sorted(
            self.settings["VPCZoneIdentifier"].split(","),
            key=lambda subnet: in_zone[getattr(ec2.subnet(self.region, subnet), "availability_zone", "")],
        )
        for subnet in subnets:
            for data in launch_choices(self.settings, self.template):
                try:
                    instance = instances.launch(self.region, self.name, data, subnet, tags, spot)
                except AwsError as error:
                    self.launch_failure = f"{error.message} Launching EC2 instance failed."
                    continue
                self.launch_failure = None
                member = Member(instance, specification, spot, self.settings["NewInstancesProtectedFromScaleIn"])
                self.members[instance.id] = member
                activity = self._record(f"Launching a new EC2 instance: {instance.id}", cause)
                self.region.clock.spawn(instances.boot(self.region, instance, self.boot_seconds, self.enrol))
                self.region.clock.spawn(self._serve(member, activity))
                return
        activity = self._record(f"Launching a new EC2 instance.  Status Reason: {self.launch_failure}", cause)
        _finish(activity, "Failed", self.launch_failure)

    def _next_is_spot(self) -> bool:
        policy = self.settings.get("MixedInstancesPolicy")
        if policy is None:
            return "InstanceMarketOptions" in self.template["LaunchTemplateData"]
        split = policy["InstancesDistribution"]
        above_base = max(0, len(self.staying) + 1 - split["OnDemandBaseCapacity"])
        wanted = math.floor(above_base * (100 - split["OnDemandPercentageAboveBaseCapacity"]) / 100)
        return sum(member.is_spot for member in self.staying) < int(wanted)

    async def _serve(self, member: Member, activity: Json) -> None:
        clock = self.region.clock
        await clock.elapse(_IN_SERVICE_SECONDS)
        proceed = member.is_leaving or await self._wait_at_hooks(member, LAUNCHING, activity)
        clock.changed()
        _finish(activity, "Successful" if proceed else "Cancelled")
        if proceed and not member.is_leaving:
            member.state = "InService"
            await clock.until(lambda: member.is_leaving or not member.instance.is_running)
        if not member.is_leaving:
            self.terminate(member, "an EC2 health check" if proceed else "an abandoned lifecycle action")

    async def _leave(self, member: Member, activity: Json) -> None:
        await self.region.clock.sleep(0)
        # An instance that was ended through EC2 is gone at once, but its hooks still wait.
        await self._wait_at_hooks(member, TERMINATING, activity)
        if member.instance.is_running:
            self.region.call("ec2", "terminate_instances", InstanceIds=[member.instance.id])
        await self.region.clock.until(lambda: member.instance.cluster is None)
        del self.members[member.instance.id]
        _finish(activity, "Successful")

    async def _wait_at_hooks(self, member: Member, transition: str, activity: Json) -> bool:
        """Holds an instance until every hook is answered or has timed out, and says whether all said to go on."""
        hooks = [hook for hook in self.hooks.values() if hook["LifecycleTransition"] == transition]
        if not hooks:
            return True
        member.state += ":Wait"
        activity["StatusCode"] = "MidLifecycleAction" if transition == LAUNCHING else "MidTerminatingLifecycleAction"
        actions = [LifecycleAction(hook["LifecycleHookName"], member.instance.id) for hook in hooks]
        self.actions += actions
        await asyncio.gather(*map(self._wait_at, hooks, actions))
        return all(action.result == "CONTINUE" for action in actions)

    async def _wait_at(self, hook: Json, action: LifecycleAction) -> None:
        clock, is_launch = self.region.clock, hook["LifecycleTransition"] == LAUNCHING
        detail = {
            "LifecycleActionToken": action.token,
            "AutoScalingGroupName": self.name,
            "LifecycleHookName": action.hook,
            "EC2InstanceId": action.instance_id,
            "LifecycleTransition": hook["LifecycleTransition"],
            "Origin": "EC2" if is_launch else "AutoScalingGroup",
            "Destination": "AutoScalingGroup" if is_launch else "EC2",
        }
        if "NotificationMetadata" in hook:
            detail["NotificationMetadata"] = hook["NotificationMetadata"]
        kind = f"EC2 Instance-{'launch' if is_launch else 'terminate'} Lifecycle Action"
        function_runs = events.publish(
            self.region, "aws.autoscaling", kind, self.settings["AutoScalingGroupARN"], detail
        )
        # A function keeps real time, so its hook must too.
        scale = 1 if function_runs else clock.timeout_scale
        last_chance = time.monotonic() + hook["GlobalTimeout"] * scale
        while action.result is None:
            left = min(action.last_heartbeat + hook["HeartbeatTimeout"] * scale, last_chance) - time.monotonic()
            if left <= 0:
                action.result = hook["DefaultResult"]
            await clock.until(lambda: action.result, left / clock.timeout_scale)
        self.actions.remove(action)

    def _record(self, description: str, cause: str) -> Json:
        activity = {
            "ActivityId": str(uuid.uuid4()),
            "AutoScalingGroupName": self.name,
            "AutoScalingGroupARN": self.settings["AutoScalingGroupARN"],
            "Description": description,
            "Cause": f"At {now():%Y-%m-%dT%H:%M:%SZ} this was started in response to {cause}.",
            "StartTime": now(),
            "StatusCode": "InProgress",
            "Progress": 30,
        }
        self.activities.insert(0, activity)
        return activity


def launch_choices(settings: Json, template: Json) -> list[Json]:
    """The launch template's data, once for each instance type that the group may use."""
    overrides = settings.get("MixedInstancesPolicy", {}).get("LaunchTemplate", {}).get("Overrides") or [{}]
    return [template["LaunchTemplateData"] | override for override in overrides]


def _finish(activity: Json, status: str, message: str | None = None) -> None:
    activity |= {"StatusCode": status, "StatusMessage": message, "Progress": 100, "EndTime": now()}
