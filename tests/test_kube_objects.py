"""Server-side apply, aws-auth, and what is looked for or removed in a cluster."""

import json

import pytest
import yaml

from eksmith_sandbox.kube.aws_auth import CONFIG_MAPS, NODE_GROUPS, NODE_USERNAME
from eksmith_sandbox.kube.workloads import wait_until
from harness.bare_cluster import Outcome, role_arn, shared_cluster

AWS_AUTH = f"{CONFIG_MAPS}/aws-auth"
ROLES = "arn:aws:iam::111122223333:role"


@pytest.fixture
def scene():
    with shared_cluster().scene() as scene:
        scene.api.call("DELETE", AWS_AUTH, tolerate=(404,))
        yield scene
        scene.api.call("DELETE", AWS_AUTH, tolerate=(404,))


def manifest(api_version, kind, name, namespace=None, **content):
    metadata = {"name": name, "labels": {"owner": "a.b"}} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata} | content


def test_objects_are_applied_listed_and_deleted(scene):
    cluster = scene.cluster
    objects = [
        manifest("v1", "ServiceAccount", "tool", "tools"),
        manifest("rbac.authorization.k8s.io/v1", "ClusterRole", "eksmith:a b?"),
        manifest("policy/v1", "PodDisruptionBudget", "tool", "tools", spec={"maxUnavailable": 1}),
    ]
    for _ in range(2):
        cluster.ok("apply", [*objects, manifest("v1", "Namespace", "tools")], "eksmith")
    listed = cluster.ok("list-labelled", "owner=a.b")
    assert [(item["api_version"], item["kind"], item["namespace"], item["name"]) for item in listed] == [
        (item["apiVersion"], item["kind"], item["metadata"].get("namespace"), item["metadata"]["name"])
        for item in objects
    ]
    for item in objects * 2:
        cluster.ok("delete", item)
    assert cluster.ok("list-labelled", "owner=a.b") == []


def test_faulty_manifests_are_refused_with_the_reason(scene):
    misspelt = manifest("v1", "ConfigMap", "settings", scene.namespace, date={})
    assert ".date" in scene.cluster.run("apply", [misspelt], "eksmith").error
    assert (
        scene.cluster.run("apply", [manifest("v1", "ConfigMap", "")], "eksmith").error
        == "a manifest has no metadata.name"
    )


def test_release_drops_only_our_fields_and_makes_nothing(scene):
    path = f"/api/v1/namespaces/{scene.namespace}/configmaps"
    ours = manifest("v1", "ConfigMap", "shared", scene.namespace, data={"ours": "1", "contested": "ours"})
    scene.cluster.ok("release", ours, "eksmith")
    assert scene.api.items(path) == []
    scene.api.call("POST", path, {"metadata": {"name": "shared"}, "data": {"theirs": "1", "contested": "theirs"}})
    scene.cluster.ok("apply", [ours], "eksmith")
    assert scene.api.items(path)[0]["data"] == {"ours": "1", "theirs": "1", "contested": "ours"}
    scene.cluster.ok("release", ours, "eksmith")
    [left] = scene.api.items(path)
    assert (left["data"], left["metadata"].get("labels")) == ({"theirs": "1"}, None)


def test_a_namespace_is_made_once(scene):
    for _ in range(2):
        scene.cluster.ok("ensure-namespace", "made")
    assert scene.api.call("GET", "/api/v1/namespaces/made")["status"]["phase"] == "Active"


def test_running_autoscalers_are_found_by_image(scene):
    for name, replicas, image in [
        ("scaler", 1, "registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.5"),
        ("stopped", 0, "public.ecr.aws/karpenter/controller:1.9.0"),
        ("cluster-autoscaler", 1, "app"),
    ]:
        scene.deploy(name, replicas, pod_spec={"containers": [{"name": "app", "image": image}]})
    assert [(found["name"], found["kind"]) for found in scene.cluster.ok("autoscalers")] == [
        ("scaler", "ClusterAutoscaler")
    ]


def test_load_balancer_objects_are_deleted_and_their_finalizers_awaited(scene):
    namespace = scene.namespace
    services = f"/api/v1/namespaces/{namespace}/services"
    for name, kind, finalizers in [("inside", "ClusterIP", []), ("outside", "LoadBalancer", ["example.com/cleanup"])]:
        metadata = {"name": name, "finalizers": finalizers}
        scene.api.call("POST", services, {"metadata": metadata, "spec": {"type": kind, "ports": [{"port": 80}]}})
    backend = {"service": {"name": "inside", "port": {"number": 80}}}
    ingresses = f"/apis/networking.k8s.io/v1/namespaces/{namespace}/ingresses"
    scene.api.call("POST", ingresses, {"metadata": {"name": "site"}, "spec": {"defaultBackend": backend}})

    patient = scene.cluster.spawn("delete-load-balancer-objects", 60)
    wait_until(lambda: not scene.api.items(ingresses), "the deletions")
    assert scene.cluster.ok("delete-load-balancer-objects", 0.3) == [f"Service {namespace}/outside"]
    assert patient.poll() is None
    scene.api.call("PATCH", f"{services}/outside", {"metadata": {"finalizers": None}})
    assert Outcome(patient).value == [f"Service {namespace}/outside", f"Ingress {namespace}/site"]
    assert [service["metadata"]["name"] for service in scene.api.items(services)] == ["inside"]


def test_gateways_are_deleted_where_they_are_served(scene):
    group, definitions = "gateway.networking.k8s.io", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Gateway", "plural": "gateways"},
        "versions": [version],
    }
    metadata = {"name": f"gateways.{group}", "annotations": {"api-approved.kubernetes.io": "unapproved"}}
    scene.api.call("POST", definitions, {"metadata": metadata, "spec": spec})
    gateways = f"/apis/{group}/v1/namespaces/{scene.namespace}/gateways"
    wait_until(lambda: scene.api.call("GET", gateways, tolerate=(404, 429)), "the definition")
    scene.cluster.ok("apply", [manifest(f"{group}/v1", "Gateway", "door", scene.namespace)], "eksmith")
    assert scene.cluster.ok("delete-load-balancer-objects", 60) == [f"Gateway {scene.namespace}/door"]
    assert scene.api.items(gateways) == []


def node_mapping(name):
    return {"rolearn": role_arn(name), "username": NODE_USERNAME, "groups": NODE_GROUPS}


def put_aws_auth(scene, **data):
    scene.api.call("POST", CONFIG_MAPS, {"metadata": {"name": "aws-auth"}, "data": data})


def test_a_mapped_role_loses_its_path_and_lets_nodes_join(scene):
    cluster = scene.cluster
    cluster.ok("unmap-role", role_arn("nodes"))
    assert cluster.ok("mapped-roles") == []
    for _ in range(2):
        cluster.ok("map-role", node_mapping("nodes"))
    assert cluster.ok("mapped-roles") == [node_mapping("nodes") | {"rolearn": f"{ROLES}/nodes"}]
    assert cluster.node_may_join(role_arn("nodes"))
    cluster.ok("unmap-role", role_arn("nodes"))
    assert not cluster.node_may_join(role_arn("nodes"))


@pytest.mark.parametrize("text", ["", "# none yet\n", "[]", "null"])
def test_an_empty_list_of_roles_is_accepted_however_it_is_written(scene, text):
    put_aws_auth(scene, mapRoles=text)
    scene.cluster.ok("map-role", node_mapping("nodes"))
    assert scene.cluster.node_may_join(role_arn("nodes"))


def test_comments_and_layout_survive_an_edit(scene):
    text = f"""\
  # The platform team.
  - rolearn: {ROLES}/ops   # on call
    groups:
    - "system:masters"

  # Until March.
  - {{rolearn: "{ROLES}/audit", username: 012345678901}}
  # More to come.
"""
    put_aws_auth(scene, mapRoles=text)
    scene.cluster.ok("map-role", node_mapping("nodes"))
    assert scene.cluster.node_may_join(role_arn("nodes"))
    scene.cluster.ok("unmap-role", role_arn("nodes"))
    assert scene.api.call("GET", AWS_AUTH)["data"] == {"mapRoles": text}


def test_a_list_written_as_json_keeps_its_entries(scene):
    put_aws_auth(scene, mapRoles=json.dumps([node_mapping("other")], indent=2))
    scene.cluster.ok("map-role", node_mapping("nodes"))
    assert scene.cluster.ok("mapped-roles")[0] == node_mapping("other")
    assert scene.cluster.node_may_join(role_arn("nodes"))


def test_concurrent_edits_lose_nobodys_entry(scene):
    awkward = [
        "012345",
        "yes",
        "null",
        "1e3",
        "a: b #c",
        "{{SessionName}}",
        "é",
        "long " * 40 + "name",
        "1:30",
        "2027-01-02",
    ]
    foreign = [
        {"rolearn": f"{ROLES}/ops", "username": "ops", "groups": awkward, "note": {"by": "hand"}},
        {"rolearn": f"{ROLES}/bare", "groups": None},
    ]
    put_aws_auth(scene, mapRoles=yaml.safe_dump([*foreign, {"rolearn": f"{ROLES}/gone"}]), mapUsers="# kept\n[]")
    editors = [scene.cluster.spawn("map-role", node_mapping(f"ours-{n}")) for n in range(8)]
    editors.append(scene.cluster.spawn("unmap-role", role_arn("gone")))
    for n in range(8):
        scene.cluster.map_managed_role(role_arn(f"eks-{n}"))
    assert [Outcome(editor).error for editor in editors] == [None] * 9
    scene.cluster.ok("map-role", node_mapping("last"))

    data = scene.api.call("GET", AWS_AUTH)["data"]
    roles = yaml.safe_load(data["mapRoles"])
    assert (roles[:2], data["mapUsers"]) == (foreign, "# kept\n[]")
    added = [f"{ROLES}/{who}-{n}" for who in ("eks", "ours") for n in range(8)]
    assert sorted(role["rolearn"] for role in roles[2:-1]) == added


@pytest.mark.parametrize(
    ("text", "reason"),
    [(f"- {{rolearn: '{ROLES}/nodes', username: admin}}", 'to the user "admin"'), ("rolearn: [", "mend it first")],
)
def test_aws_auth_is_left_alone_when_an_edit_would_lose_something(scene, text, reason):
    put_aws_auth(scene, mapRoles=text)
    assert reason in scene.cluster.run("map-role", node_mapping("nodes")).error
    assert scene.api.call("GET", AWS_AUTH)["data"] == {"mapRoles": text}
