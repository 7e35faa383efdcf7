"""One test's group and pods, on a cluster that many tests share."""

import itertools
import json
from contextlib import contextmanager

from eksmith_sandbox.kube.workloads import wait_until
from harness import Project

from .nodes import instance_of, is_serving, is_set_aside, name_of, watch_nodes, zone_of

KINDS = ["managed", "selfManaged"]
SYSTEM = {"system": {"size": {"min": 1}}}
# Edits that roll, and that replace, a group of either type.
ROLL = {"volume": {"size": 60}}
REPLACEMENT = {"spot": True}

_numbers = itertools.count(1)


def shared_cluster(sandbox, directory, name, **spec):
    """The body of a module's fixture."""
    project = Project(sandbox, directory, name)
    project.edit(json.dumps(spec | {"nodeGroups": SYSTEM})).run("apply", "--yes")
    yield project
    project.destroy()


def shop_on(project, kind):
    """The body of a test's fixture. The test's groups go with the next test's first apply."""
    shop = Shop(project, kind)
    yield shop
    project.sandbox.reset_faults()
    clear(shop.pods)


def clear(workloads):
    """Empties a namespace."""
    kinds = {
        "apis/policy": "poddisruptionbudgets",
        "apis/apps": "deployments statefulsets replicasets",
        "api": "pods persistentvolumeclaims services",
    }
    for group, plurals in kinds.items():
        for plural in plurals.split():
            workloads.api.call("DELETE", f"/{group}/v1/namespaces/{workloads.namespace}/{plural}")
    wait_until(lambda: not workloads.pods(), "the pods to go")


def kill(project, process):
    """Ends a run as a lost machine would, and lets its lease run out."""
    process.kill()
    said = "".join(process.communicate())
    project.sandbox.reset_faults()
    project.sandbox.age_parameters(61, project.region)
    return said


def sized(nodes):
    return {"size": {"min": 0, "desired": nodes, "max": 8}}


class Shop:
    """A pool of nodes with a label of its own, and a namespace whose pods select it. `key` is its first group."""

    def __init__(self, project, kind):
        self.project, self.sandbox, self.key = project, project.sandbox, f"web{next(_numbers)}"
        self.pods, self.pool = project.workloads(self.key), {"pool": self.key}
        self.group = {"type": kind, "instanceTypes": ["m5.large"], "labels": self.pool}
        # So that a fault fails its test, where it would hang for a quarter of an hour.
        self.group["update"] = {"drainTimeout": "20s"}

    def start(self, nodes, others=None, **settings):
        """Makes the group, and any others. Returns the ids of the pool's instances."""
        self.group |= sized(nodes) | settings
        self.set_groups({self.key: self.group} | (others or {})).run("apply", "--yes")
        return self.serving()

    def start_autoscaled(self, nodes, **settings):
        """As `start`, for a group with a minimum of 0 that an autoscaler has brought to its size."""
        self.start(0, autoscale=True, size={"min": 0, "max": 8}, **settings)
        self.grow(nodes)
        return self.serving()

    def set_groups(self, groups):
        return self.project.edit(json.dumps({"nodeGroups": SYSTEM | groups}))

    def edit(self, *changes, **more):
        """Writes the group as it was started, with these changes. With none, that takes an edit back."""
        merged = {key: value for change in (self.group, *changes, more) for key, value in change.items()}
        return self.set_groups({self.key: merged})

    def deploy(self, name, replicas, **options):
        make = self.pods.stateful_set if options.get("volume") else self.pods.deploy
        make(name, replicas, **{"selector": self.pool} | options)
        self.pods.await_ready(name)

    def drop_budget(self, name):
        self.pods.api.call("DELETE", f"/apis/policy/v1/namespaces/{self.key}/poddisruptionbudgets/{name}")

    def failure(self, *flags):
        """Sees that an apply stops with exit status 1, and returns its error."""
        said = self.project.run("apply", "--yes", *flags, status=1).stderr
        return said[said.rindex("\nerror") :]

    @contextmanager
    def keeps_ready(self, **fewest):
        """Sees that each named workload never has fewer Ready, and that it is whole at the end."""
        with self.pods.watch() as history:
            yield history
        lowest = {name: history[name].lowest for name in fewest}
        assert all(lowest[name] >= fewest[name] for name in fewest), f"{lowest} were Ready, and {fewest} should be"
        for name in fewest:
            self.pods.await_ready(name, timeout=20)

    def watch_nodes(self):
        return watch_nodes(self.pods.api, f"pool={self.key}")

    def nodes(self):
        return self.pods.api.items(f"/api/v1/nodes?labelSelector=pool={self.key}")

    def serving(self):
        """The instances whose nodes are Ready and open to pods."""
        return {instance_of(node) for node in self.nodes() if is_serving(node)}

    def set_aside(self):
        return {instance_of(node) for node in self.nodes() if is_set_aside(node)}

    def zones(self):
        return sorted(map(zone_of, self.nodes()))

    def patch(self, node, patch):
        self.pods.api.call("PATCH", f"/api/v1/nodes/{name_of(node)}", patch)

    @contextmanager
    def only_in(self, zones):
        """Pods that are made meanwhile land in these zones, with nothing in their spec that says so."""
        others = [node for node in self.nodes() if zone_of(node) not in zones]
        for node in others:
            self.patch(node, {"spec": {"unschedulable": True}})
        wait_until(lambda: sum("taints" in node["spec"] for node in self.nodes()) == len(others), "the cordons")
        yield
        for node in others:
            self.patch(node, {"spec": {"unschedulable": False}})

    def scaling_groups(self):
        """Those of every generation of the first group, oldest first."""
        found = self.project.aws("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"]
        ours = (each for each in found if f"-{self.key}-" in each["AutoScalingGroupName"] + "-")
        return sorted(ours, key=lambda each: each["CreatedTime"])

    def grow(self, nodes, generation=-1):
        """Sets a generation's size, as the Cluster Autoscaler does."""
        group = self.scaling_groups()[generation]
        total = len(self.nodes()) + nodes - group["DesiredCapacity"]
        self.project.aws("autoscaling").set_desired_capacity(
            AutoScalingGroupName=group["AutoScalingGroupName"], DesiredCapacity=nodes
        )
        wait_until(lambda: len(self.serving() | self.set_aside()) == total, "the added nodes")

    def stacks(self):
        """The cluster's stacks by name, each read alone, since a listing leaves termination protection out."""
        describe = self.project.aws("cloudformation").describe_stacks
        names = (each["StackName"] for each in describe()["Stacks"])
        ours = (name for name in names if name.startswith(f"eksmith-{self.project.name}-"))
        return {name: describe(StackName=name)["Stacks"][0] for name in ours}
