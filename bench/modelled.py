"""Creating and rolling on the sandbox's time model. Every figure here is simulated.

AWS's time is shrunk, but the real time of eksmith, the sandbox and the API server is not. Scaling the result up
again counts that real time several times over, which is against eksmith.
"""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from eksmith_sandbox import Sandbox
from eksmith_sandbox.kube import Workloads
from eksmith_sandbox.names import Json

from . import chain, job, report
from .measure import expect, scratch
from .peers import EKSMITH

# Real seconds for each modelled one.
CREATE_SCALE = 0.2
ROLLING_SCALE = 0.02
BLUE_GREEN_SCALE = 0.08
# Runs mostly wait, so they share the machine. This keeps their busy moments apart.
STAGGER_SECONDS = 5

SIZES = (30, 10, 1)
NODES = 10


def _side_by_side(runs: Sequence[Callable[[], float]]) -> list[float]:
    with ThreadPoolExecutor(len(runs)) as pool:
        started = []
        for run in runs:
            started.append(pool.submit(run))
            time.sleep(STAGGER_SECONDS)
        return [run.result() for run in started]


def create() -> None:
    (least, links), (careful, _) = chain.longest(plugin_first=False), chain.longest(plugin_first=True)
    results = sorted(zip(SIZES, _side_by_side([partial(_create, groups) for groups in SIZES]), strict=True))
    print(f"\nThe longest chain is {least} s: {', '.join(links)}. With the plugin before the nodes it is {careful} s.")
    report.table(
        ["Managed groups", "`eksmith apply` (simulated)", "Over the chain", "Over the chain with the plugin first"],
        [
            [groups, report.seconds(took), f"{took / least - 1:.1%}", f"{took / careful - 1:.1%}"]
            for groups, took in results
        ],
    )
    worst = max(took for _, took in results) / least - 1
    report.target("within 5% of the chain", f"{worst:.1%}", worst <= 0.05)


def _create(groups: int) -> float:
    spec = job.reference(groups)
    with Sandbox() as sandbox, scratch(sandbox.env) as shell:
        job.prepare(sandbox)
        _warm_up(sandbox)
        sandbox.set_time_scale(CREATE_SCALE)
        took = job.apply(shell, spec).wall / CREATE_SCALE
        nodes = Workloads(sandbox.admin_kubeconfig(spec["name"])).nodes()
        expect(len(nodes) == groups + 2, f"{groups + 2} nodes, not {len(nodes)}")
        return took


def _warm_up(sandbox: Sandbox) -> None:
    """The sandbox loads its models and schemas on first use, for seconds that are neither AWS's nor eksmith's."""
    sandbox.client("ec2").describe_vpcs()
    with scratch(sandbox.env) as shell:
        job.apply(shell, job.reference(0) | {"name": "warm-up", "region": "us-west-2"})
        shell.once(EKSMITH, "destroy", "--yes")


def roll() -> None:
    scales = {"eks": ROLLING_SCALE, "rolling": ROLLING_SCALE, "blueGreen": BLUE_GREEN_SCALE}
    by_eks, rolling, blue_green = _side_by_side([partial(_roll, *each) for each in scales.items()])
    modelled = NODES * 300
    report.table(
        [f"Replacing {NODES} managed nodes", "Time (simulated)"],
        [
            ["EKS's rolling update, by the model alone", report.seconds(modelled)],
            ["`strategy: eks`, which starts that update", report.seconds(by_eks)],
            ["`strategy: rolling`, until the old group is gone", report.seconds(rolling)],
            ["`strategy: blueGreen`, until the old group is gone", report.seconds(blue_green)],
        ],
    )
    report.target("4x EKS's rolling update", report.times(modelled / blue_green), modelled / blue_green >= 4)


def _roll(strategy: str, scale: float) -> float:
    def spec(volume: int) -> Json:
        size = {"min": NODES, "desired": NODES, "max": NODES}
        web = {"size": size, "volume": {"size": volume}, "update": {"strategy": strategy}}
        return job.base() | {"nodeGroups": {"web": web}}

    with Sandbox() as sandbox, scratch(sandbox.env) as shell:
        job.apply(shell, spec(50))
        workloads = Workloads(sandbox.admin_kubeconfig("shop"))
        workloads.deploy("web", 2 * NODES, max_unavailable=1)
        workloads.await_ready("web")
        old = {node["metadata"]["name"] for node in workloads.nodes()}
        sandbox.set_time_scale(scale)
        took = job.apply(shell, spec(60)).wall / scale
        new = {node["metadata"]["name"] for node in workloads.nodes()}
        expect(len(new) == NODES and not old & new, "every node to be replaced")
        return took
