"""A Kubernetes control plane with no AWS behind it, shared by the tests of eksmith-kube."""

import atexit
import base64
import functools
import itertools
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from eksmith_sandbox.kube import Grant, Identity, KubeCluster, Workloads

from .programs import BINARIES, TOOLS, start

SECRET = "dummy-secret"
NUMBERS = itertools.count(1)


def policy(name, *namespaces):
    scope = {"type": "namespace", "namespaces": list(namespaces)} if namespaces else {"type": "cluster"}
    return {"policyArn": f"arn:aws:eks::aws:cluster-access-policy/AmazonEKS{name}Policy", "accessScope": scope}


def role_arn(key):
    """Each access key belongs to the role of its name."""
    return f"arn:aws:iam::111122223333:role/team/{key}"


def botocore_token(key, cluster="bare", *, secret=SECRET, session=None, region="eu-west-1", host=None, now=None):
    url = f"https://{host or f'sts.{region}.amazonaws.com'}/?Action=GetCallerIdentity&Version=2011-06-15"
    request = AWSRequest("GET", url, headers={"x-k8s-aws-id": cluster})
    with mock.patch("botocore.auth.get_current_datetime", return_value=now or datetime.now(UTC)):
        SigV4QueryAuth(Credentials(key, secret, session), "sts", region, expires=60).add_auth(request)
    return "k8s-aws-v1." + base64.urlsafe_b64encode(request.url.encode()).decode().rstrip("=")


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
        words = (each if isinstance(each, str) else json.dumps(each) for each in arguments)
        return start(BINARIES / "examples/kube", *words, env=environment, stderr=None)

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

    def grant(self, key, verbs_by_resource):
        """Lets an access key in, with these RBAC rights and no others."""
        rbac, metadata = "/apis/rbac.authorization.k8s.io/v1", {"name": key}
        rules = [
            {"apiGroups": ["", "policy", "elbv2.k8s.aws", "eks.amazonaws.com"], "resources": [resource], "verbs": verbs}
            for resource, verbs in verbs_by_resource.items()
        ]
        binding = {"roleRef": {"kind": "ClusterRole", "name": key}, "subjects": [{"kind": "Group", "name": key}]}
        self.api.call("POST", f"{rbac}/clusterroles", {"metadata": metadata, "rules": rules}, tolerate=(409,))
        self.api.call("POST", f"{rbac}/clusterrolebindings", {"metadata": metadata} | binding, tolerate=(409,))
        self.cluster.grants[role_arn(key)] = Grant(groups=[key])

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
