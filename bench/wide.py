"""Every command, and the library's entry points, on an input and on one ten times its size."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from eksmith_sandbox import ACCOUNT, Sandbox
from eksmith_sandbox.names import DEFAULT_REGION, Json

from . import job, report
from .measure import Cost, Shell, expect, scratch
from .peers import EKSMITH, RELEASE
from .scene import GROUP_LABEL, Scene

LATENCY = 0.05
PODS_PER_NODE = 15
# Ten times the input may cost about ten times as much.
MOST_GROWTH = 12


@dataclass(frozen=True)
class Size:
    groups: int
    entries: int
    unrelated_stacks: int
    nodes: int

    def __str__(self) -> str:
        return (
            f"{self.groups} groups, {self.entries} access entries, {self.nodes} nodes, "
            f"{self.unrelated_stacks:,} unrelated stacks"
        )


SIZES = (Size(30, 50, 100, 10), Size(300, 500, 1000, 100))


def _spec(size: Size) -> Json:
    """Unlike the reference job: both types, three systems, shared roles, and all nodes in one group."""

    def group(number: int) -> Json:
        return {
            "type": "selfManaged" if number % 3 else "managed",
            "os": ("al2023", "bottlerocket", "al2023", "windows2022")[number % 4],
            "instanceTypes": [("c6i.xlarge", "r6a.large")[number % 2]],
            "size": {"min": 0, "desired": 0, "max": 5},
            "labels": {"pool": f"pool-{number}", "tier": f"tier-{number % 7}"},
            "tags": {"cost-centre": str(number)},
        } | ({"role": f"shared-{number % 5}"} if number % 4 != 3 else {})

    def entry(number: int) -> Json:
        policies = ["view", {"policy": "edit", "namespaces": [f"team-{number}"]}]
        return {"principal": f"arn:aws:iam::{ACCOUNT}:role/team-{number}", "policies": policies}

    busy = {
        "size": {"min": size.nodes, "desired": size.nodes, "max": size.nodes},
        "labels": {GROUP_LABEL: "busy"},
        "update": {"strategy": "blueGreen"},
    }
    return job.base() | {
        "tags": {"environment": "bench"},
        "roles": {f"shared-{number}": {"presets": ["ssm"]} for number in range(5)},
        "access": {"entries": {f"team-{number}": entry(number) for number in range(size.entries)}},
        "nodeGroups": {"busy": busy} | {f"pool-{number}": group(number) for number in range(1, size.groups)},
    }


def _eksctl_file(size: Size) -> Json:
    def group(number: int) -> Json:
        return {
            "name": f"pool-{number}",
            "instanceType": "m5.large",
            "volumeSize": 50,
            "labels": {"pool": f"p{number}"},
        }

    def entry(number: int) -> Json:
        return {"principalARN": f"arn:aws:iam::{ACCOUNT}:role/team-{number}", "kubernetesGroups": [f"team-{number}"]}

    return {
        "apiVersion": "eksctl.io/v1alpha5",
        "kind": "ClusterConfig",
        "metadata": {"name": "shop", "region": DEFAULT_REGION, "version": "1.35"},
        "accessConfig": {"accessEntries": list(map(entry, range(size.entries)))},
        "managedNodeGroups": list(map(group, range(size.groups))),
    }


def _write_inputs(shell: Shell, size: Size) -> None:
    job.write(shell, _spec(size))
    job.write(shell, _eksctl_file(size), "eksctl.yaml")


def _growth(pairs: dict[str, tuple[float, float]]) -> None:
    name, (small, large) = max(pairs.items(), key=lambda item: item[1][1] / item[1][0])
    reached = f"{report.times(large / small)} at worst, for {name}"
    report.target("about 10x at most for ten times the input", reached, large / small <= MOST_GROWTH)


def _show(small: dict[str, Cost], large: dict[str, Cost], calls: list[dict[str, int]]) -> None:
    print(f"\nFrom {SIZES[0]} to {SIZES[1]}.")
    report.table(
        ["Command", "Time", "CPU", "Memory"] + (["AWS calls"] if calls else []),
        [
            [name]
            + [f"{a} → {b}" for a, b in zip(report.columns(small[name]), report.columns(large[name]), strict=True)]
            + ([" → ".join(f"{counts[name]:,}" for counts in calls)] if calls else [])
            for name in small
        ],
    )
    _growth(
        {f"the time of {name}": (small[name].wall, large[name].wall) for name in small}
        | {f"the memory of {name}": (small[name].megabytes, large[name].megabytes) for name in small}
    )


def offline() -> None:
    small, large = map(_offline, SIZES)
    _show(small, large, [])


def _offline(size: Size) -> dict[str, Cost]:
    commands = [
        "validate",
        "validate --print",
        "synth --out out",
        "userdata pool-1",
        "import eksctl.yaml",
        f"init --name shop --region {DEFAULT_REGION} -f out/new.yaml",
        "schema",
        "completions bash",
    ]
    with scratch({"PATH": os.defpath}) as shell:
        _write_inputs(shell, size)

        def empty_out() -> None:
            shutil.rmtree(shell.directory / "out", ignore_errors=True)
            (shell.directory / "out").mkdir()

        return {
            f"`{command if '--print' in command else command.split()[0]}`": shell.median(
                11, EKSMITH, *command.split(), before=empty_out
            )
            for command in commands
        }


def online() -> None:
    small, large = (list(_online(size)) for size in SIZES)
    print(f"\nEvery AWS call takes {LATENCY * 1000:.0f} ms longer, and AWS's own work takes no time.")
    _show(
        {name: cost for name, cost, _ in small},
        {name: cost for name, cost, _ in large},
        [{name: calls for name, _, calls in results} for results in (small, large)],
    )


def _online(size: Size) -> Iterator[tuple[str, Cost, int]]:
    with Sandbox() as sandbox, scratch(sandbox.env) as shell:

        def timed(name: str, command: str) -> tuple[str, Cost, int]:
            sandbox.reset_calls()
            cost = shell.once(EKSMITH, *command.split())
            print(f"{size.groups} groups, {command}: {report.seconds(cost.wall)}", file=sys.stderr)
            return name, cost, len(sandbox.calls())

        _fill_account(sandbox, size)
        spec = _spec(size)
        job.write(shell, spec)
        # The sandbox loads its models on first use.
        shell.once(EKSMITH, "plan")
        sandbox.set_latency(LATENCY)
        yield timed("`plan`, new cluster", "plan --out plan.json")
        yield timed("`apply`, new cluster", "apply --yes")
        yield timed("`plan`, no change", "plan --check")
        for command in ("outputs", "status", "kubeconfig", "unlock"):
            yield timed(f"`{command}`", command)
        scene = Scene(sandbox.admin_kubeconfig(spec["name"]))
        scene.add_pods("busy", PODS_PER_NODE)
        yield timed(f"`drain`, {PODS_PER_NODE} pods a node", "drain busy")
        expect(not scene.pods_on("busy"), "the nodes to be empty")
        yield timed("`drain --undo`", "drain busy --undo")
        spec["nodeGroups"]["pool-1"]["size"]["max"] += 1
        job.write(shell, spec)
        yield timed("`apply`, one size changed", "apply --yes")
        spec["nodeGroups"]["busy"]["volume"] = {"size": 60}
        job.write(shell, spec)
        yield timed("`apply`, all nodes replaced", "apply --yes")
        yield timed("`destroy`", "destroy --yes")
        stacks = sandbox.client("cloudformation").get_paginator("describe_stacks").paginate().build_full_result()
        expect(len(stacks["Stacks"]) == size.unrelated_stacks, "only the unrelated stacks to be left")


def _fill_account(sandbox: Sandbox, size: Size) -> None:
    for number in range(size.entries):
        sandbox.add_caller(f"team-{number}")
    template = {
        "Resources": {"Logs": {"Type": "AWS::Logs::LogGroup"}},
        "Outputs": {f"Output{number}": {"Value": {"Ref": "Logs"}} for number in range(5)},
    }
    for number in range(size.unrelated_stacks):
        sandbox.client("cloudformation").create_stack(
            StackName=f"unrelated-{number}", TemplateBody=json.dumps(template), Tags=[{"Key": "team", "Value": "other"}]
        )


def library() -> None:
    results: list[dict[str, float]] = []
    for size in SIZES:
        with scratch({"PATH": os.defpath}) as shell:
            _write_inputs(shell, size)
            results.append(json.loads(shell.once(RELEASE / "examples/entry_points", job.SPEC, "eksctl.yaml").output))
    small, large = results
    report.table(
        ["Function", *(f"{size.groups} groups, {size.entries} entries" for size in SIZES), "Growth"],
        [
            [f"`{name}`", *map(report.seconds, (small[name], large[name])), report.times(large[name] / small[name])]
            for name in small
        ],
    )
    _growth({f"`{name}`": (small[name], large[name]) for name in small})
