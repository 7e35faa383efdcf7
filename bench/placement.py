"""The placement check on a large cluster, from Kubernetes' JSON to the verdict."""

import json
import os
import statistics

from . import report
from .measure import expect, scratch
from .peers import RELEASE

RUNS = 5
# Nodes, pods, and the pods of each workload. With one each, no two pods can be checked together.
CLUSTERS = [(50, 1_000, 5), (500, 10_000, 5), (500, 10_000, 1)]


def run() -> None:
    rows, slowest, largest = [], 0.0, 0.0
    for nodes, pods, replicas in CLUSTERS:
        with scratch({"PATH": os.defpath}) as shell:
            costs = [
                shell.once(RELEASE / "examples/placement", *map(str, (nodes, pods, replicas))) for _ in range(RUNS)
            ]
        results = [json.loads(cost.output) for cost in costs]
        expect(results[0]["moves"] > pods / 2, "most pods to move")
        expect(["age=old" in reason for reason in results[0]["refused"]] == [True], "one refusal, for the lost label")
        reading, checking = (statistics.median(result[key] for result in results) for key in ("reading", "checking"))
        megabytes = max(cost.megabytes for cost in costs)
        slowest, largest = max(slowest, reading + checking), max(largest, megabytes)
        sizes = [f"{count:,}" for count in (nodes, pods, pods // replicas)]
        rows.append([*sizes, report.seconds(reading), report.seconds(checking), f"{megabytes:.0f} MB"])
    report.table(["Nodes", "Pods", "Workloads", "Parsing", "Check", "Memory"], rows)
    report.target("under 1 s and 200 MB", f"{report.seconds(slowest)}, {largest:.0f} MB", slowest < 1 and largest < 200)
