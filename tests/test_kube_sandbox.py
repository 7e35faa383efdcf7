"""The sandbox's own Kubernetes side, judged with botocore's tokens."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from eksmith_sandbox.kube import Grant
from eksmith_sandbox.kube.workloads import wait_until
from harness.bare_cluster import botocore_token, policy, role_arn, shared_cluster


@pytest.fixture
def scene():
    with shared_cluster().scene() as scene:
        yield scene


def status(scene, token, path="/api/v1/nodes"):
    with closing(scene.api.connect()) as connection:
        connection.request("GET", path, headers={"Authorization": f"Bearer {token}"})
        return connection.getresponse().status


def test_only_a_fresh_token_signed_for_this_cluster_logs_in(scene):
    assert status(scene, botocore_token("admin")) == 200
    assert status(scene, botocore_token("admin", now=datetime.now(UTC) - timedelta(minutes=14))) == 200
    assert status(scene, botocore_token("admin", now=datetime.now(UTC) - timedelta(minutes=16))) == 401
    assert status(scene, botocore_token("admin", cluster="another")) == 401
    assert status(scene, botocore_token("admin", secret="wrong")) == 401
    assert status(scene, botocore_token("admin", host="127.0.0.1")) == 401
    assert status(scene, botocore_token("stranger")) == 401


def test_access_policies_keep_to_their_scope_and_end_when_revoked(scene):
    scene.cluster.grants[role_arn("viewer")] = Grant(policies=[policy("View", "apps")])
    token = botocore_token("viewer")
    assert status(scene, token, "/api/v1/namespaces/apps/pods") == 200
    assert status(scene, token, "/api/v1/namespaces/apps/secrets") == 403
    assert status(scene, token, "/api/v1/namespaces/default/pods") == 403
    assert status(scene, token, "/api/v1/pods") == 403
    del scene.cluster.grants[role_arn("viewer")]
    wait_until(lambda: status(scene, token, "/api/v1/namespaces/apps/pods") in (401, 403), "revocation")


def test_nodes_need_a_node_entry_or_a_mapping(scene):
    cluster, role = scene.cluster, role_arn("workers")
    assert not cluster.node_may_join(role)
    assert not cluster.node_may_join(role_arn("admin"))
    cluster.map_managed_role(role)
    assert cluster.node_may_join(role)
    cluster.unmap_role(role)
    assert not cluster.node_may_join(role)
    cluster.grants[role] = Grant(type="EC2_LINUX")
    assert cluster.node_may_join(role)


def test_pods_keep_off_tainted_nodes_and_follow_their_selector(scene):
    taint = {"key": "gpu", "value": "true", "effect": "NoSchedule"}
    scene.cluster.add_node("gpu", "i-gpu", "eu-west-1a", "g5.xlarge", "v1.34.1", {"pool": "gpu"}, [taint])
    scene.add_node("plain")
    scene.deploy("web", 2)
    scene.deploy("train", 2, pod_spec={"nodeSelector": {"pool": "gpu"}, "tolerations": [taint]})
    scene.await_ready("web")
    scene.await_ready("train")
    assert (scene.placement("web"), scene.placement("train")) == (["plain"] * 2, ["gpu"] * 2)


def test_a_drain_keeps_the_budget_and_a_lost_node_does_not(scene):
    scene.add_node("first")
    scene.deploy("web", 3, min_available=2)
    scene.await_ready("web")
    with scene.watch_availability("web") as drained:
        assert not scene.cluster.drain_node("first", 0.3)
        scene.add_node("second")
        assert scene.cluster.drain_node("first", 30)
    scene.await_ready("web")
    with scene.watch_availability("web") as lost:
        scene.cluster.remove_node("second")
    assert (drained.lowest, lost.lowest) == (2, 0)
