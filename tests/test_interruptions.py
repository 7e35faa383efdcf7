"""Kills a run after one of its writes, runs it again, and compares the end with that of an undisturbed run.

A seeded sample of the writes is tried. With EKSMITH_EVERY_CUT=1, each one is.
"""

import os
import random
from collections import Counter

from eksmith_sandbox.kube.workloads import wait_until

SAMPLE = 2
SPEC = """
version: "1.34"
network: {zones: 2}
drainer: none
tags: {team: data}
defaults: {size: {min: 1, max: 2}}
nodeGroups: {managed: {}, own: {type: selfManaged}}
"""
APPLY, DESTROY = ("apply", "--yes"), ("destroy", "--yes")


def cuts(writes, name):
    """Counts of writes after which to cut."""
    every = range(1, writes + 1)
    if os.environ.get("EKSMITH_EVERY_CUT"):
        return every
    # The last but one leaves nothing to do but to remove the lease.
    return [*sorted(random.Random(name).sample(every[:-2], SAMPLE)), writes - 1]


def count_writes(project, command):
    project.sandbox.reset_calls()
    project.run(*command)
    return len(project.writes())


def cut_off_and_repeat(project, command, writes):
    sandbox = project.sandbox
    sandbox.cut_off_after(writes)
    with project.start(*command) as process:
        wait_until(lambda: sandbox.is_cut_off() or process.poll() is not None, "the cut")
        process.kill()
        process.communicate()
    sandbox.reset_faults()
    sandbox.age_parameters(61, project.region)
    project.run(*command)


def state(project):
    """All that should be the same however often a run was cut off."""
    project.run("plan", "--check")

    def group(key):
        found = project.scaling_group(key)
        ours = sorted(tag["Key"] for tag in found["Tags"])
        types = [instance["InstanceType"] for instance in found["Instances"]]
        return found["MinSize"], found["DesiredCapacity"], found["MaxSize"], found["SuspendedProcesses"], ours, types

    eks = project.aws("eks")
    addons = eks.list_addons(clusterName=project.name)["addons"]
    return {
        "things": Counter(each.split()[0] for each in project.leftovers()),
        "version": project.cluster()["version"],
        "addons": {
            name: eks.describe_addon(clusterName=project.name, addonName=name)["addon"]["addonVersion"]
            for name in addons
        },
        "groups": {key: group(key) for key in project.spec["nodeGroups"]},
        "nodes": [
            (node["status"]["nodeInfo"]["kubeletVersion"], node["spec"].get("unschedulable"))
            for node in project.workloads().nodes()
        ],
    }


def test_create_and_destroy(project):
    before = project.edit(SPEC).leftovers()
    to_create = count_writes(project, APPLY)
    wanted = state(project)
    to_destroy = count_writes(project, DESTROY)
    creates, destroys = cuts(to_create, "create"), cuts(to_destroy, "destroy")
    for turn in range(max(len(creates), len(destroys))):
        cut_off_and_repeat(project, APPLY, creates[turn % len(creates)])
        assert state(project) == wanted, turn
        cut_off_and_repeat(project, DESTROY, destroys[turn % len(destroys)])
        assert project.leftovers() == before, turn


def test_replace(project):
    def edit(instance_type):
        return project.edit(f"defaults: {{size: {{min: 1, max: 2}}, instanceTypes: [{instance_type}]}}")

    project.edit(SPEC).apply()
    workloads = project.workloads()
    workloads.deploy("web", 4, min_available=3)
    workloads.await_ready("web")
    types, wanted = ["m6i.large", "m7i.large"], []
    with workloads.watch_availability("web") as availability:
        for instance_type in types:
            writes = count_writes(edit(instance_type), APPLY)
            wanted.append(state(project))
        for turn, cut in enumerate(cuts(writes, "replace")):
            cut_off_and_repeat(edit(types[turn % 2]), APPLY, cut)
            assert state(project) == wanted[turn % 2], cut
    assert availability.lowest >= 3


def test_upgrade(project):
    def start_again():
        project.run(*DESTROY, status=None)
        project.edit(SPEC).apply()
        return project.edit("version: '1.36'")

    writes = count_writes(start_again(), APPLY)
    wanted = state(project)
    for cut in cuts(writes, "upgrade"):
        cut_off_and_repeat(start_again(), APPLY, cut)
        assert state(project) == wanted, cut


def test_thirty_groups_with_a_fifth_of_all_calls_throttled(sandbox, project):
    before = project.leftovers()
    groups = ", ".join(f"g{number}: {{role: {{}}}}" for number in range(30))
    sandbox.throttle(0.2, seed=1)
    project.apply(f"{{tags: {{team: data}}, defaults: {{size: {{min: 1}}}}, nodeGroups: {{{groups}}}}}")
    calls = sandbox.calls()
    assert sum(call.error is not None for call in calls) > len(calls) / 6
    assert len(project.workloads().nodes()) == 30
    project.destroy()
    assert project.leftovers() == before
