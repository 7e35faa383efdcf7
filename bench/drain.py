"""`drain` against `kubectl drain`, on the same nodes of a real API server.

eksmith does all that a user's run does: it finds the nodes through AWS and logs in through IAM. kubectl is given
the nodes' names and an administrator's token.
"""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from eksmith_sandbox import Sandbox
from eksmith_sandbox.kube import Workloads
from eksmith_sandbox.kube.api import is_ready
from eksmith_sandbox.kube.workloads import wait_until
from eksmith_sandbox.names import TOOLS_BIN

from . import job, report
from .measure import Shell, expect, scratch
from .peers import EKSMITH

GROUP_LABEL = "bench/group"
OUR_RUNS = 3
CONTAINERS = [{"name": "app", "image": "app"}]


@dataclass(frozen=True)
class Case:
    title: str
    group: str
    goal: float
    fill: Callable[["Scene", str], None]


class Scene(Workloads):
    """Puts pods on a group's nodes."""

    def nodes_of(self, group: str) -> list[str]:
        return [node["metadata"]["name"] for node in self.nodes() if node["metadata"]["labels"][GROUP_LABEL] == group]

    def pods_on(self, group: str) -> list[str]:
        nodes = self.nodes_of(group)
        return [pod["metadata"]["name"] for pod in self.pods() if pod["spec"].get("nodeName") in nodes]

    def cordon(self, group: str, closed: bool) -> None:
        for node in self.nodes_of(group):
            self.api.call("PATCH", f"/api/v1/nodes/{node}", {"spec": {"unschedulable": closed}})

    def add_pods(self, group: str, each: int) -> None:
        """Their owner is a Job, which no controller here acts on, so that only the drain is timed."""
        template = {"spec": {"containers": CONTAINERS, "restartPolicy": "Never"}}
        jobs = f"/apis/batch/v1/namespaces/{self.namespace}/jobs"
        made = self.api.call("POST", jobs, {"metadata": {"generateName": "owner-"}, "spec": {"template": template}})
        owner = {"apiVersion": "batch/v1", "kind": "Job", "controller": True}
        owner |= {key: made["metadata"][key] for key in ("name", "uid")}
        metadata = {"generateName": "pod-", "ownerReferences": [owner]}
        for node in self.nodes_of(group) * each:
            pod = {"metadata": metadata, "spec": {"nodeName": node, "containers": CONTAINERS}}
            self.api.call("POST", f"/api/v1/namespaces/{self.namespace}/pods", pod)
        wait_until(lambda: all(map(is_ready, self.pods())), "the pods to run")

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


CASES = [
    Case("1 node with 100 pods", "one", 10, partial(Scene.add_pods, each=100)),
    Case("10 nodes with 30 pods each", "ten", 3, partial(Scene.add_pods, each=30)),
    Case("4 replicas under a budget of 1", "guarded", 5, Scene.add_guarded_replicas),
]


def run() -> None:
    sizes = {"one": 1, "ten": 10, "guarded": 1}
    groups = {
        name: {"size": {"min": size, "desired": size, "max": size}, "labels": {GROUP_LABEL: name}}
        for name, size in sizes.items()
    }
    spec = job.base() | {"defaults": {"instanceTypes": ["m5.4xlarge"]}, "nodeGroups": groups}
    with Sandbox() as sandbox, scratch(sandbox.env) as shell:
        job.apply(shell, spec)
        kubeconfig = sandbox.admin_kubeconfig("shop")
        shell, scene = Shell(shell.directory, {**shell.env, "KUBECONFIG": str(kubeconfig)}), Scene(kubeconfig)
        results = [(case, *_compare(shell, scene, case)) for case in CASES]
    report.table(
        ["Drain", "`eksmith drain`", "`kubectl drain`", "Ratio", "Bare evictions"],
        [
            [case.title, *map(report.seconds, (ours, theirs)), report.times(theirs / ours), bare]
            for case, ours, theirs, bare in results
        ],
    )
    for case, ours, theirs, _ in results:
        report.target(f"{case.title}, {case.goal}x", report.times(theirs / ours), theirs / ours >= case.goal)


def _compare(shell: Shell, scene: Scene, case: Case) -> tuple[float, float, str]:
    def timed(drain: Callable[[], float]) -> float:
        scene.cordon(case.group, False)
        case.fill(scene, case.group)
        took = drain()
        expect(not scene.pods_on(case.group), "the nodes to be empty")
        return took

    def kubectl() -> float:
        """One process for each node, all at once."""
        nodes, began = scene.nodes_of(case.group), time.perf_counter()
        with ThreadPoolExecutor(len(nodes)) as pool:
            list(pool.map(partial(shell.once, TOOLS_BIN / "kubectl", "drain", "--ignore-daemonsets"), nodes))
        return time.perf_counter() - began

    ours = statistics.median(timed(lambda: shell.once(EKSMITH, "drain", case.group).wall) for _ in range(OUR_RUNS))
    bare = "" if case.group == "guarded" else report.seconds(timed(partial(scene.evict_all, case.group)))
    return ours, timed(kubectl), bare
