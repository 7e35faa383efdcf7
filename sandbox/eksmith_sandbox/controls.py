"""The server's side of the controls. controls_client.py says what each one does."""

import json
import random
import re
from dataclasses import dataclass
from typing import Any

from .aws import functions, identity, images, ssm
from .aws.eks import cluster_updates
from .aws.eks.state import Cluster, find_cluster
from .aws.instances import Instance
from .aws.leftovers import list_leftovers
from .clock import LEAST_TIMEOUT_SCALE
from .cloud import Caller, Cloud
from .faults import Faults, Rule
from .kube import KubeCluster, StartRule
from .names import CONTROL_PATH, DEFAULT_ACCESS_KEY, Json
from .web import Request, Response

_NO_CAPACITY = (
    "We currently do not have sufficient capacity in the Availability Zone you requested. "
    "Our system will be working on provisioning additional capacity."
)


def answer(cloud: Cloud, request: Request) -> Response:
    """Runs the control that the path names, with the body's arguments."""
    try:
        control = getattr(_Controls(cloud), request.target.removeprefix(CONTROL_PATH))
        result = control(**json.loads(request.body))
    except Exception as error:
        return Response(400, repr(error).encode())
    cloud.clock.changed()
    return Response(200, json.dumps(result).encode())


@dataclass
class _Controls:
    cloud: Cloud

    def calls(self) -> list[Json]:
        return self.cloud.calls

    def reset_calls(self) -> None:
        self.cloud.calls.clear()

    def reset_faults(self) -> None:
        self.cloud.faults = Faults()
        for region in self.cloud.regions.values():
            for cluster in region.table(Cluster).values():
                cluster.kube.reset_faults()

    def throttle(self, fraction: float, seed: int) -> None:
        self.cloud.faults.throttled_share = fraction
        self.cloud.faults.dice = random.Random(seed)

    def fail_calls(self, service: str, operation: str, error: str, containing: str, times: int | None) -> None:
        self.cloud.faults.calls.append(_rule([service, operation, f".*{re.escape(containing)}.*"], error, times))

    def set_latency(self, seconds: float) -> None:
        self.cloud.faults.latency = seconds

    def cut_off_after(self, writes: int) -> None:
        self.cloud.faults.writes_until_cut_off = writes

    def is_cut_off(self) -> bool:
        return self.cloud.faults.writes_until_cut_off == 0

    def fail_resource(self, names: list[str], reason: str, times: int | None) -> None:
        self.cloud.faults.resources.append(_rule(names, reason, times))

    def fail_launches(self, group: str, message: str | None, zone: str) -> None:
        self.cloud.faults.launches.append(_rule([group, zone], message or _NO_CAPACITY))

    def block_joins(self, group: str) -> None:
        self.cloud.faults.joins.append(_rule([group], "the sandbox was told to block it"))

    def start_pods(self, region: str, cluster: str, new_nodes_only: bool, **rule: Any) -> None:
        self._kube(region, cluster).start_pods(StartRule(**rule), new_nodes_only)

    def set_detach_time(self, region: str, cluster: str, seconds: float) -> None:
        self._kube(region, cluster).volumes.detach_seconds = seconds

    def ended_with_volumes(self, region: str, cluster: str) -> list[Json]:
        return self._kube(region, cluster).volumes.ended_attached

    def refused_dials(self, region: str, cluster: str) -> list[str]:
        return self._kube(region, cluster).egress.refused

    def set_time_scale(self, scale: float, timeouts: float | None) -> None:
        self.cloud.clock.scale = scale
        self.cloud.clock.timeout_scale = max(scale, LEAST_TIMEOUT_SCALE) if timeouts is None else timeouts

    def set_insights(self, region: str, cluster: str, insights: list[Json]) -> None:
        cluster_updates.set_insights(find_cluster(self.cloud.region(region), cluster), insights)

    def force_upgrade(self, region: str, cluster: str) -> str:
        return cluster_updates.force_upgrade(find_cluster(self.cloud.region(region), cluster))

    def publish_images(self, region: str) -> None:
        self.cloud.region(region).image_release += 1

    def age_parameters(self, region: str, seconds: float) -> None:
        ssm.age_parameters(self.cloud.region(region), seconds)

    def add_image(self, region: str, **image: Any) -> str:
        return images.add_own_image(self.cloud.region(region), **image)

    def add_caller(self, name: str, path: str, kind: str, session: str) -> Json:
        caller = Caller(f"{kind}{path}{name}", session)
        identity.add_principal(self.cloud, caller)
        return self._credentials(identity.issue_key(self.cloud, caller))

    def default_caller(self) -> Json:
        return self._credentials(DEFAULT_ACCESS_KEY)

    def templates(self) -> list[Json]:
        return list(self.cloud.templates.values())

    def leftovers(self, region: str, iam: bool) -> list[str]:
        return list_leftovers(self.cloud.region(region), iam)

    def admin_kubeconfig(self, region: str, cluster: str) -> str:
        return str(self._kube(region, cluster).admin_kubeconfig())

    def join_refusals(self, region: str) -> dict[str, str]:
        instances = self.cloud.region(region).table(Instance).values()
        return {instance.id: instance.refusal for instance in instances if instance.refusal}

    def function_log(self, region: str) -> str:
        log = functions.log_file(self.cloud.region(region))
        return log.read_text(errors="replace") if log.exists() else ""

    def _kube(self, region: str, cluster: str) -> KubeCluster:
        return find_cluster(self.cloud.region(region), cluster).kube

    def _credentials(self, access_key: str) -> Json:
        return {"access_key": access_key, "principal_arn": self.cloud.callers[access_key].principal_arn("aws")}


def _rule(patterns: list[str], outcome: str, times: int | None = None) -> Rule:
    # Compiled here so that a bad pattern fails the test that gave it.
    return Rule([re.compile(pattern).pattern for pattern in patterns], outcome, times)
