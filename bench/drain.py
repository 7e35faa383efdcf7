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
from eksmith_sandbox.names import TOOLS_BIN

from . import job, report
from .measure import Shell, expect, scratch
from .peers import EKSMITH
from .scene import GROUP_LABEL, Scene

OUR_RUNS = 3


@dataclass(frozen=True)
class Case:
    title: str
    group: str
    goal: float
    fill: Callable[[Scene, str], None]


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
