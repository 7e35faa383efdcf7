"""Pods for a drain to evict."""

import time
from concurrent.futures import ThreadPoolExecutor

from eksmith_sandbox.kube import Workloads
from eksmith_sandbox.kube.workloads import wait_until

from .measure import expect

# A spec gives it to the nodes of each group that takes pods.
GROUP_LABEL = "bench/group"
CONTAINERS = [{"name": "app", "image": "app"}]


class Scene(Workloads):
    """Puts pods on a group's nodes."""

    def nodes_of(self, group: str) -> list[str]:
        nodes = self.api.items(f"/api/v1/nodes?labelSelector={GROUP_LABEL}={group}")
        return [node["metadata"]["name"] for node in nodes]

    def pods_on(self, group: str) -> list[str]:
        nodes = self.nodes_of(group)
        return [pod["metadata"]["name"] for pod in self.pods() if pod["spec"].get("nodeName") in nodes]

    def cordon(self, group: str, closed: bool) -> None:
        for node in self.nodes_of(group):
            self.api.call("PATCH", f"/api/v1/nodes/{node}", {"spec": {"unschedulable": closed}})

    def add_pods(self, group: str, each: int) -> None:
        """Their owner is a Job that is left to a controller that does not exist, so that only the drain is timed."""
        template = {"spec": {"containers": CONTAINERS, "restartPolicy": "Never"}}
        jobs = f"/apis/batch/v1/namespaces/{self.namespace}/jobs"
        spec = {"template": template, "managedBy": "example.com/nobody"}
        made = self.api.call("POST", jobs, {"metadata": {"generateName": "owner-"}, "spec": spec})
        owner = {"apiVersion": "batch/v1", "kind": "Job", "controller": True}
        owner |= {key: made["metadata"][key] for key in ("name", "uid")}
        metadata = {"generateName": "pod-", "ownerReferences": [owner]}
        path = f"/api/v1/namespaces/{self.namespace}/pods"
        for node in self.nodes_of(group) * each:
            self.api.call("POST", path, {"metadata": metadata, "spec": {"nodeName": node, "containers": CONTAINERS}})
        wait_until(lambda: not self.api.items(f"{path}?fieldSelector=status.phase=Pending"), "the pods to run")

    def add_guarded_replicas(self, group: str) -> None:
        """Four on the group's node, of which one may be down, with the nodes of `ten` to move to."""
        name = f"web-{time.monotonic_ns()}"
        for other in ("one", "ten"):
            self.cordon(other, True)
        self.deploy(name, 4, max_unavailable=1)
        self.await_ready(name)
        expect(len(self.pods_on(group)) == 4, "four replicas on the node")
        self.cordon("ten", False)

    def evict_all(self, group: str) -> float:
        """The time of the evictions alone, 32 at once, until the pods are gone."""
        pods, path = self.pods_on(group), f"/api/v1/namespaces/{self.namespace}/pods"

        def evict(name: str) -> None:
            self.api.call("POST", f"{path}/{name}/eviction", {"metadata": {"name": name}})

        began = time.perf_counter()
        with ThreadPoolExecutor(32) as pool:
            list(pool.map(evict, pods))
        wait_until(lambda: not self.api.items(f"{path}?limit=1"), "the pods to go")
        return time.perf_counter() - began
