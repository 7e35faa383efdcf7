"""One cluster, as the AWS side of the sandbox drives it."""

import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from .access import Access, Grant
from .api import Json, pod_path
from .aws_auth import AwsAuth
from .control_plane import ControlPlane
from .nodes import Machine, node_object, relabel
from .pods import PodRunner, remove_pod
from .starts import StartRule
from .tokens import Identity
from .volumes import EbsDriver
from .webhook import Webhook


class KubeCluster:
    """Safe to share between threads. Outside `start` and `stop` no node may join, and removals do nothing.

    The three callbacks are called from other threads while the API server waits for their answer.
    """

    def __init__(
        self,
        name: str,
        tools_bin: Path,
        work_dir: Path,
        identify: Callable[[str], Identity | None],
        find_grant: Callable[[str], Grant | None],
        uses_aws_auth: Callable[[], bool],
    ) -> None:
        work_dir.mkdir(parents=True, exist_ok=True)
        # A directory of its own, so that a cluster made again under the same name starts empty.
        directory = Path(tempfile.mkdtemp(prefix="kube-", dir=work_dir)).absolute()
        self._plane = ControlPlane(tools_bin.absolute(), directory)
        self._api = self._plane.api
        self._access = Access(name, self._api, identify, find_grant, uses_aws_auth)
        self._lifecycle = threading.Lock()
        self._parts = ExitStack()
        self._parts.callback(self._plane.stop)
        self._running = False
        self.name = name
        self.egress = self._plane.egress
        self.volumes = EbsDriver(self._api)
        self.endpoint = self._plane.endpoint
        self.certificate_authority = self._plane.certificate_authority

    def start(self) -> None:
        """Blocks until the API server is ready."""
        with self._lifecycle:
            if self._running:
                return
            webhook = Webhook(self._access)
            self._parts.callback(webhook.stop)
            self._plane.start(webhook.url)
            self._parts.callback(self.volumes.stop)
            self._kubelets = PodRunner(self._api, self.volumes, self._plane.start_scheduler)
            self._parts.callback(self._kubelets.stop)
            self._running = True

    def stop(self) -> None:
        with self._lifecycle:
            self._running = False
            self._parts.close()

    def admin_kubeconfig(self) -> Path:
        return self._plane.kubeconfig

    def node_may_join(self, role_arn: str) -> bool:
        return self._running and self._access.node_may_join(role_arn)

    def map_managed_role(self, role_arn: str) -> None:
        AwsAuth(self._api).add_node_role(role_arn)

    def unmap_role(self, role_arn: str) -> None:
        if self._running:
            AwsAuth(self._api).remove_role(role_arn)

    def add_node(
        self,
        name: str,
        instance_id: str,
        zone: str,
        instance_type: str,
        kubelet_version: str,
        labels: dict[str, str],
        taints: list[Json],
        max_pods: int | None = None,
    ) -> None:
        """Registers a Ready node that belongs to no group."""
        self.register(Machine(name, instance_id, zone, instance_type, kubelet_version, labels, taints, max_pods))

    def register(self, machine: Machine, group: str = "") -> None:
        """Registers an instance of an Auto Scaling group as a Ready node."""
        self._kubelets.groups[machine.name] = group
        self._api.call("POST", "/api/v1/nodes", node_object(machine))

    def relabel_node(
        self, name: str, labels: dict[str, str | None], old_taints: list[Json], taints: list[Json]
    ) -> None:
        """Changes a live node as EKS does for a managed group. A label that is None is removed."""
        relabel(self._api, name, labels, old_taints, taints)

    def remove_node(self, name: str) -> None:
        """The instance is gone: so are the node and its pods, whatever their budgets say."""
        if self._running:
            self.volumes.instance_ended(name)
            self._api.call("DELETE", f"/api/v1/nodes/{name}", tolerate=(404,))
            for pod in self._pods_on(name):
                remove_pod(self._api, pod)

    def start_pods(self, rule: StartRule, new_nodes_only: bool = False) -> None:
        """Has the rule decide how pods start from now on, or only those on nodes that are yet to join."""
        spared = self._api.items("/api/v1/nodes") if new_nodes_only else []
        self._kubelets.impose(replace(rule, spared_nodes=frozenset(node["metadata"]["uid"] for node in spared)))

    def reset_faults(self) -> None:
        """Pods start as they would by themselves, and volumes detach at once."""
        self.volumes.detach_seconds = 0
        if self._running:
            self._kubelets.lift_rules()

    def drain_node(self, name: str, timeout: float) -> bool:
        """Cordons and evicts as EKS does. False if the node still has a pod after `timeout` seconds."""
        if not self._running:
            return True
        deadline = time.monotonic() + timeout
        self._api.call("PATCH", f"/api/v1/nodes/{name}", {"spec": {"unschedulable": True}}, tolerate=(404,))
        while pods := [pod for pod in self._pods_on(name) if not _belongs_to_node(pod)]:
            # Pods that tolerate the cordon can be evicted and come back without end.
            if time.monotonic() >= deadline:
                return False
            evicted = [self._evict(pod) for pod in pods]
            time.sleep(0.02 if any(evicted) else 0.1)
        return True

    def _evict(self, pod: Json) -> bool:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod["metadata"]["name"]}}
        return bool(self._api.call("POST", f"{pod_path(pod)}/eviction", eviction, tolerate=(404, 409, 429, 500)))

    def _pods_on(self, node: str) -> list[Json]:
        return self._api.items(f"/api/v1/pods?fieldSelector=spec.nodeName={node}")


def _belongs_to_node(pod: Json) -> bool:
    return any(owner["kind"] in ("DaemonSet", "Node") for owner in pod["metadata"].get("ownerReferences", []))
