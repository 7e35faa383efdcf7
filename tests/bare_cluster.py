"""A Kubernetes control plane with no AWS behind it, shared by the tests of eksmith-kube."""

import atexit
import functools
import itertools
import json
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eksmith_sandbox.kube import Grant, Identity, KubeCluster, Workloads

TARGET = Path(__file__).parent.parent / "target"
TOOLS = TARGET / "sandbox/tools/bin"
SECRET = "dummy-secret"
NUMBERS = itertools.count(1)


def policy(name, *namespaces):
    scope = {"type": "namespace", "namespaces": list(namespaces)} if namespaces else {"type": "cluster"}
    return {"policyArn": f"arn:aws:eks::aws:cluster-access-policy/AmazonEKS{name}Policy", "accessScope": scope}


def role_arn(key):
    """Each access key belongs to the role of its name."""
    return f"arn:aws:iam::111122223333:role/team/{key}"


class BareCluster(KubeCluster):
    def __init__(self, work_dir):
        self.grants = {role_arn("admin"): Grant(policies=[policy("ClusterAdmin")])}
        self.logins = []
        super().__init__("bare", TOOLS, work_dir, self._identify, self.grants.get, lambda: True)

    def _identify(self, key):
        self.logins.append(key)
        return Identity(role_arn(key), "session", SECRET)

    def spawn(self, *arguments, key="admin", **environment):
        """Starts crates/eksmith-kube/examples/kube.rs against this cluster."""
        environment = {
            "CLUSTER_NAME": self.name,
            "CLUSTER_URL": self.endpoint,
            "CLUSTER_CA": self.certificate_authority,
            "AWS_REGION": "eu-west-1",
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        } | environment
        command = [TARGET / "debug/examples/kube", *(a if isinstance(a, str) else json.dumps(a) for a in arguments)]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)

    def run(self, *arguments, **options):
        return Outcome(self.spawn(*arguments, **options))

    def ok(self, *arguments, **options):
        outcome = self.run(*arguments, **options)
        assert outcome.error is None
        return outcome.value

    @contextmanager
    def scene(self) -> Iterator["Scene"]:
        scene = Scene(self)
        yield scene
        scene.clear()


class Outcome:
    """What a run of the example printed: its events, then its value or its error."""

    def __init__(self, process):
        with process:
            *self.events, self.last = map(json.loads, process.stdout)
        self.value, self.error = self.last.get("ok"), self.last.get("error")


class Scene(Workloads):
    """A namespace and a set of nodes that no other test uses."""

    def __init__(self, cluster):
        super().__init__(cluster.admin_kubeconfig(), f"scene-{next(NUMBERS)}")
        self.cluster = cluster

    def add_node(self, name, **labels):
        """The node's instance id is `i-` and its name."""
        self.cluster.add_node(name, f"i-{name}", "eu-west-1a", "t3.medium", "v1.34.1-eks-1", labels, [])

    def add_pod(self, name, node, *, metadata=None, **spec):
        spec = {"nodeName": node, "containers": [{"name": "app", "image": "app"}]} | spec
        pod = {"metadata": {"name": name} | (metadata or {}), "spec": spec}
        self.api.call("POST", f"/api/v1/namespaces/{self.namespace}/pods", pod)

    def placement(self, name=None):
        return sorted(pod["spec"].get("nodeName", "") for pod in self.pods(name))

    def cordoned(self):
        return [node["metadata"]["name"] for node in self.nodes() if node["spec"].get("unschedulable")]

    def clear(self):
        for collection in ("apps/deployments", "apps/daemonsets", "apps/replicasets", "policy/poddisruptionbudgets"):
            group, plural = collection.split("/")
            self.api.call("DELETE", f"/apis/{group}/v1/namespaces/{self.namespace}/{plural}")
        self.api.call("DELETE", f"/api/v1/namespaces/{self.namespace}/pods", {"gracePeriodSeconds": 0})
        for node in self.nodes():
            self.cluster.remove_node(node["metadata"]["name"])
        self.api.close()


@functools.cache
def shared_cluster():
    directory = tempfile.TemporaryDirectory()
    cluster = BareCluster(Path(directory.name))
    atexit.register(directory.cleanup)
    atexit.register(cluster.stop)
    cluster.start()
    return cluster
