"""The random walk's steps, and the verdict on each."""

import json
import random
import time
from collections import Counter

from eksmith_sandbox.kube.workloads import wait_until
from harness.project import error_codes

from .edits import MOST_NODES, Editor, nodes_of
from .nodes import is_set_aside, name_of, watch_nodes
from .shop import kill
from .tenants import Tenants

# No workload tolerates its taint. It keeps the cluster from losing its last node.
SYSTEM = {"system": {"size": {"min": 1}, "taints": ["CriticalAddonsOnly=true:NoSchedule"]}}
# What a run that stops must say of a pod that has no place: the scheduler's own words.
NO_NODE = "nodes are available"


def impatient(groups, **more):
    """For an apply that is expected to wait in vain."""
    return {key: group | {"update": group["update"] | {"readyTimeout": "3s"} | more} for key, group in groups.items()}


class Walk:
    """`tally` counts the applies by how they ended, and `story` tells all that was done."""

    def __init__(self, project, seed):
        self.project, self.sandbox, self.dice = project, project.sandbox, random.Random(seed)
        self.editor, self.tally, self.story = Editor(self.dice, project.region), Counter(), []
        # The groups of the last apply that succeeded.
        self.groups = self.editor.first_groups()
        self._tell(f"start with {self.groups}")
        project.edit(f"drainer: {self.dice.choice(['none', 'handler'])}")
        self._write(self.groups).run("apply", "--yes")
        self.tenants = Tenants(project.workloads(), self.dice)

    def step(self):
        """One edit, followed until the cluster has it or is back where it was."""
        if self.tenants.running and self.dice.random() < 0.25:
            self.tenants.remove([self.dice.choice(sorted(self.tenants.running))])
        known = set(self.tenants.running)
        self.tenants.fill([group["labels"]["pool"] for group in self.groups.values()])
        for name in sorted(self.tenants.running.keys() - known):
            self._tell(f"workload {name}: {self.tenants.running[name]}")
        edited, words = self.editor.edit(self.groups)
        self._tell(f"edit: {words}")
        trouble = self.dice.choice([None] * 4 + ["kill"] * 5 + ["launches"])
        with self.tenants.pods.watch() as history:
            ended = self._apply(edited, trouble)
            if ended == "killed" and self.dice.random() < 0.5:
                ended = self._apply(edited)
            if ended in ("killed", "stopped"):
                self._tell("take it back")
                edited = self.groups
                ended = self._apply(edited)
        assert self.tenants.let_down(history) == {}, f"too few were Ready, of {self.tenants.running}"
        if ended != "done":
            self._override(edited, was_refused=ended == "refused")
        self.groups = edited
        if self.project.spec["nodeGroups"] != SYSTEM | edited:
            # A group that is removed leaves by the timeouts that it last had, so the short ones must not stay.
            self._write(edited).run("apply", "--yes")

    def _apply(self, groups, trouble=None):
        """Returns `done`, `refused`, `stopped` or `killed`."""
        if trouble == "launches":
            self.sandbox.fail_launches()
            self.sandbox.set_time_scale(0, timeouts=0.002)
            groups = impatient(groups)
        self._write(groups)
        began = time.monotonic()
        status, said = self._run_and_kill() if trouble == "kill" else self._run()
        self.sandbox.reset_faults()
        self.sandbox.set_time_scale(0)
        ended = {0: "done", 1: "stopped", 2: "refused", None: "killed"}[status]
        self.tally[ended] += 1
        self._tell(
            f"  {ended} after {time.monotonic() - began:.0f} s" + " while launches fail" * (trouble == "launches"), said
        )
        if ended == "refused":
            assert error_codes(said) == {"no-place-for-pods"}, "it was refused for something else"
        if ended == "stopped":
            assert trouble == "launches" or NO_NODE in said, f"no pod lacked a place: {self.tenants.budgets()}"
        if ended in ("done", "stopped"):
            assert [name_of(node) for node in self._nodes() if is_set_aside(node)] == [], "nodes are left closed"
        if ended != "killed":
            assert self.tenants.stranded() == [], f"pods have no place: {self.tenants.pods.pending()}"
        if ended == "done":
            self._see_converged(groups)
        return ended

    def _run(self, *flags):
        ran = self.project.run("apply", "--yes", *flags, status=None)
        return ran.returncode, ran.stdout + ran.stderr

    def _run_and_kill(self):
        """After a random write to AWS, or a random change to a node. A run that ends sooner is left to."""
        writes, changes = self.dice.choice([(self.dice.randint(2, 16), 1000), (1000, self.dice.randint(1, 12))])
        self.sandbox.cut_off_after(writes)
        with watch_nodes(self.tenants.pods.api) as nodes:
            last = nodes.changes + changes
            process = self.project.start("apply", "--yes")
            wait_until(
                lambda: process.poll() is not None or nodes.changes >= last or self.sandbox.is_cut_off(), "the cut", 300
            )
            status = process.poll()
            said = kill(self.project, process)
        return status, said

    def _override(self, groups, was_refused):
        """Carries the edit out whatever the cost. After a refusal, the real scheduler must then leave a pod out."""
        self._write(impatient(groups, drainTimeout="1s", batch=MOST_NODES))
        status, said = self._run("--allow-disruption", "--force")
        self.tally["overridden"] += 1
        self._tell("  again with --allow-disruption and --force", said)
        assert status == 0
        stranded = self.tenants.stranded(patience=1.5)
        assert stranded or not was_refused, "the scheduler served an edit that was refused"
        self._see_converged(groups)
        self.tenants.remove(self.tenants.running)

    def _see_converged(self, groups):
        self.project.run("plan", "--check")
        wanted = 1 + sum(map(nodes_of, groups.values()))
        wait_until(lambda: len(self._nodes()) == wanted, f"the cluster to have {wanted} nodes", 10)

    def _nodes(self):
        return self.tenants.pods.nodes()

    def _write(self, groups):
        return self.project.edit(json.dumps({"nodeGroups": SYSTEM | groups}))

    def _tell(self, words, said=""):
        print(words, flush=True)
        self.story.append((words, said))

    def account(self):
        """The story, with what the last three runs printed."""
        last = [number for number, (_, said) in enumerate(self.story) if said][-3:]
        return "\n".join(
            f"{words}\n{said}" if number in last else words for number, (words, said) in enumerate(self.story)
        )
