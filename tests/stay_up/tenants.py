"""The random walk's workloads, and what is promised to each."""

import contextlib
import time
from dataclasses import dataclass

from eksmith_sandbox.kube.api import is_ready
from eksmith_sandbox.kube.workloads import wait_until

from .edits import TAINT
from .nodes import HOSTNAME, ZONE

WORKLOADS = 4
# How long the scheduler must go on refusing a pod. It tries again within ten seconds of any change to a node.
PATIENCE = 15


@dataclass
class Tenant:
    """`options` are those of `Workloads.deploy`."""

    replicas: int
    options: dict

    @property
    def floor(self):
        """The fewest replicas that may be Ready."""
        budget = self.options.get("min_available", self.replicas - self.options.get("max_unavailable", self.replicas))
        return max(budget, min(1, self.replicas - 1))


def random_tenant(dice, pools):
    replicas = dice.choice([1, 2, 2, 3, 3])
    chances = [
        (0.5, dice.choice([{"min_available": replicas - 1}, {"max_unavailable": 1}])),
        (0.5, {"selector": {"pool": dice.choice(pools)}}),
        (0.4, {"start": dice.choice([0.3, 0.8])}),
        # A budget knows an evicted pod by name, so it must see the pod stop before a namesake is there.
        (0.3, {"volume": True, "stop_seconds": 0.5}),
        (0.6, {"tolerations": [{"key": TAINT, "operator": "Exists"}]}),
        (0.4, {"requests": {"cpu": dice.choice(["300m", "700m"])}}),
        (0.25, dice.choice([{"one_per": HOSTNAME}, {"spread_over": ZONE}])),
    ]
    options = {key: value for chance, some in chances if dice.random() < chance for key, value in some.items()}
    return Tenant(replicas, options)


def is_refused(pod):
    """Whether the scheduler has found no node for it."""
    return any(each.get("reason") == "Unschedulable" for each in pod["status"].get("conditions", []))


class Tenants:
    """The workloads of one namespace."""

    def __init__(self, workloads, dice):
        self.pods, self.dice, self.running, self._made = workloads, dice, {}, 0

    def fill(self, pools):
        """Adds workloads up to the usual number, and takes away again those for which there is no room."""
        for _ in range(3):
            while len(self.running) < WORKLOADS:
                self._made += 1
                name, tenant = f"w{self._made}", random_tenant(self.dice, pools)
                make = self.pods.stateful_set if tenant.options.get("volume") else self.pods.deploy
                make(name, tenant.replicas, **tenant.options)
                self.running[name] = tenant
            if not self.remove(self.stranded(patience=0)):
                return

    def remove(self, names):
        names = list(names)
        for name in names:
            del self.running[name]
            for plural in "deployments", "statefulsets":
                self._delete("apis/apps", plural, name)
            self._delete("apis/policy", "poddisruptionbudgets", name)
        wait_until(lambda: not any(map(self.pods.pods, names)), "the pods to go")
        return names

    def stranded(self, patience=PATIENCE):
        """Waits until every workload is whole. Returns those that have had a pod refused for that many seconds."""
        deadline, short = time.monotonic() + patience, {}

        def is_settled():
            pods = self.pods.pods()
            short.clear()
            for name, tenant in self.running.items():
                own = [pod for pod in pods if pod["metadata"]["labels"]["app"] == name]
                if sum(map(is_ready, own)) < tenant.replicas:
                    short[name] = any(map(is_refused, own))
            return not short or (all(short.values()) and time.monotonic() > deadline)

        with contextlib.suppress(TimeoutError):
            wait_until(is_settled, "the workloads")
        return sorted(short)

    def let_down(self, history):
        """The lowest count of each workload that fell below its floor."""
        return {
            name: history[name].lowest for name, tenant in self.running.items() if history[name].lowest < tenant.floor
        }

    def budgets(self):
        """The status of each."""
        found = self.pods.api.items(f"/apis/policy/v1/namespaces/{self.pods.namespace}/poddisruptionbudgets")
        return {each["metadata"]["name"]: each["status"] for each in found}

    def _delete(self, group, plural, name):
        self.pods.api.call("DELETE", f"/{group}/v1/namespaces/{self.pods.namespace}/{plural}/{name}", tolerate=(404,))
