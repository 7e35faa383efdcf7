"""One control plane with no AWS behind it, for the tests of the sandbox's Kubernetes side."""

import atexit
import functools
import itertools
import tempfile
from pathlib import Path

from eksmith_sandbox.kube import KubeCluster, Machine, Workloads
from eksmith_sandbox.names import TOOLS_BIN

_NUMBERS = itertools.count(1)


@functools.cache
def _cluster():
    directory = tempfile.TemporaryDirectory()
    cluster = KubeCluster("judge", TOOLS_BIN, Path(directory.name), lambda _: None, lambda _: None, lambda: False)
    atexit.register(directory.cleanup)
    atexit.register(cluster.stop)
    cluster.start()
    return cluster


class Stage(Workloads):
    """A namespace of its own, and all the cluster's nodes."""

    def __init__(self):
        self.cluster = _cluster()
        super().__init__(self.cluster.admin_kubeconfig(), f"stage-{next(_NUMBERS)}")

    def add_node(self, name, zone="a", instance_type="m5.large", group="", **more):
        self.cluster.register(Machine(name, f"i-{name}", f"eu-west-1{zone}", instance_type, "v1.34.1", **more), group)

    def node(self, name):
        return self.api.call("GET", f"/api/v1/nodes/{name}")

    def placement(self, name):
        return sorted(pod["spec"].get("nodeName", "") for pod in self.pods(name))

    def clear(self):
        self.cluster.reset_faults()
        # Emptying a namespace takes its controller five seconds, in which its pods would land on the next test's nodes.
        for plural in ("deployments", "replicasets", "statefulsets", "daemonsets"):
            self.api.call("DELETE", f"/apis/apps/v1/namespaces/{self.namespace}/{plural}")
        self.api.call("DELETE", f"/apis/batch/v1/namespaces/{self.namespace}/jobs")
        self.api.call("DELETE", f"/api/v1/namespaces/{self.namespace}")
        self.api.call("DELETE", f"/api/v1/namespaces/{self.namespace}/pods", {"gracePeriodSeconds": 0})
        for node in self.nodes():
            self.cluster.remove_node(node["metadata"]["name"])
        self.cluster.volumes.ended_attached.clear()
        self.api.close()
