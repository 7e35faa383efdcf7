"""Draining, against a real API server and its disruption controller."""

import json
import time

import pytest

from eksmith_sandbox.kube.api import is_ready, pod_path
from eksmith_sandbox.kube.starts import NEVER_READY
from eksmith_sandbox.kube.workloads import wait_until
from harness.bare_cluster import Outcome, role_arn, shared_cluster


@pytest.fixture
def scene():
    with shared_cluster().scene() as scene:
        scene.add_node("old", pool="old")
        yield scene


def start_drain(scene, *flags, ids=("i-old",), selector=None, timeout=60, **options):
    return scene.cluster.spawn("drain", ids, json.dumps(selector), timeout, *flags, **options)


def drain(*arguments, **options):
    return Outcome(start_drain(*arguments, **options))


def await_event(process, kind):
    return next(event for event in map(json.loads, process.stdout) if event["event"] == kind)


def deploy(scene, name, replicas, **options):
    scene.deploy(name, replicas, **options)
    scene.await_ready(name)


def names(scene):
    return sorted(pod["metadata"]["name"] for pod in scene.pods())


def budgets(scene):
    return f"/apis/policy/v1/namespaces/{scene.namespace}/poddisruptionbudgets"


def test_a_budget_is_never_violated(scene):
    scene.add_node("older")
    deploy(scene, "web", 8, max_unavailable=1)
    deploy(scene, "batch", 6)
    scene.add_node("new")
    with scene.watch_availability("web") as web:
        outcome = drain(scene, ids=["i-old", "i-older"])
    assert outcome.error is None
    assert web.lowest == 7
    assert (outcome.value["nodes"], len(outcome.value["evicted"])) == (["old", "older"], 14)
    kinds = [event["event"] for event in outcome.events]
    assert (kinds[:2], kinds[-1], kinds.count("nodeDrained")) == (["cordoned"] * 2, "nodeDrained", 2)
    scene.await_ready("web")
    assert scene.placement("web") == ["new"] * 8


def test_a_blocked_drain_names_pod_and_budget_and_leaves_the_pod_running(scene):
    deploy(scene, "db", 1, min_available=1)
    [pod] = names(scene)
    scene.add_node("new")
    outcome = drain(scene, timeout=3)
    pod, budget = f"{scene.namespace}/{pod}", f"{scene.namespace}/db"
    assert outcome.events == [{"event": "cordoned", "node": "old"}, {"event": "blocked", "pod": pod, "budget": budget}]
    assert f"{pod} on old (held by disruption budget {budget})" in outcome.error
    assert [is_ready(pod) for pod in scene.pods()] == [True]
    assert (scene.placement(), scene.cordoned()) == (["old"], ["old"])


@pytest.mark.parametrize("way_out", [("PATCH", {"spec": {"minAvailable": 0}}), ("DELETE", None)])
def test_a_blocked_drain_goes_on_when_the_budget_gives_way(scene, way_out):
    deploy(scene, "db", 1, min_available=1)
    # Shorter than the drain's own recheck, so only its watch can notice.
    process = start_drain(scene, timeout=9)
    await_event(process, "blocked")
    scene.api.call(way_out[0], f"{budgets(scene)}/db", way_out[1])
    assert len(Outcome(process).value["evicted"]) == 1


def test_force_deletes_only_what_is_still_held_when_the_time_is_up(scene):
    deploy(scene, "db", 1, min_available=1)
    [held] = names(scene)
    scene.add_pod("stray", "old")
    outcome = drain(scene, "--force", timeout=3)
    assert outcome.value["evicted"] == [f"{scene.namespace}/stray"]
    assert outcome.value["deleted"] == [f"{scene.namespace}/{held}"]
    assert [event["event"] for event in outcome.events][-2:] == ["deleted", "nodeDrained"]
    assert "old" not in scene.placement()


def test_overlapping_budgets_are_both_named(scene):
    deploy(scene, "web", 2, max_unavailable=2)
    spec = {"selector": {"matchExpressions": [{"key": "app", "operator": "Exists"}]}, "maxUnavailable": 2}
    scene.api.call("POST", budgets(scene), {"metadata": {"name": "all"}, "spec": spec})
    error = drain(scene, timeout=3).error
    assert f"its disruption budgets {scene.namespace}/all and {scene.namespace}/web overlap" in error


def test_pods_that_belong_to_the_node_or_have_finished_stay(scene):
    template = {"metadata": {"labels": {"app": "agent"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    agent = {
        "metadata": {"name": "agent"},
        "spec": {"selector": {"matchLabels": {"app": "agent"}}, "template": template},
    }
    scene.api.call("POST", f"/apis/apps/v1/namespaces/{scene.namespace}/daemonsets", agent)
    scene.add_pod("mirror", "old", metadata={"annotations": {"kubernetes.io/config.mirror": "x"}})
    scene.add_pod("finished", "old", metadata={"labels": {"app": "job"}})
    wait_until(lambda: sum(map(is_ready, scene.pods())) == 3, "the pods")
    scene.api.call("PATCH", f"{pod_path(scene.pods('job')[0])}/status", {"status": {"phase": "Succeeded"}})
    before = names(scene)
    assert drain(scene).value == {"nodes": ["old"], "evicted": [], "deleted": []}
    assert names(scene) == before


def test_an_unowned_pod_stops_the_drain_before_anything_is_evicted(scene):
    deploy(scene, "web", 2)
    scene.add_pod("stray", "old")
    assert f"{scene.namespace}/stray on old (no controller would make it again)" in drain(scene).error
    assert scene.placement() == ["old"] * 3
    assert len(drain(scene, "--evict-unowned").value["evicted"]) == 3


def test_empty_dirs_are_kept_on_request(scene):
    deploy(scene, "cache", 1, pod_spec={"volumes": [{"name": "tmp", "emptyDir": {}}]})
    [pod] = names(scene)
    assert f"{pod} on old (it has data in an emptyDir volume)" in drain(scene, "--keep-empty-dirs").error
    assert drain(scene).value["evicted"] == [f"{scene.namespace}/{pod}"]


def test_a_pod_that_tolerates_the_cordon_is_evicted_only_once(scene):
    deploy(scene, "operator", 1, pod_spec={"tolerations": [{"operator": "Exists"}]})
    deploy(scene, "db", 1, min_available=1)
    [first] = scene.pods("operator")
    process = start_drain(scene)
    await_event(process, "evicted")
    scene.await_ready("operator")
    [second] = scene.pods("operator")
    scene.api.call("DELETE", f"{budgets(scene)}/db")
    assert len(Outcome(process).value["evicted"]) == 2
    assert names(scene).count(second["metadata"]["name"]) == 1 and first != second


@pytest.mark.parametrize(
    ("late", "targets"), [("late", {"ids": [], "selector": "pool=old"}), ("later", {"ids": ["i-old", "i-later"]})]
)
def test_a_node_that_appears_meanwhile_is_drained_too(scene, late, targets):
    deploy(scene, "db", 1, min_available=1)
    process = start_drain(scene, "--evict-unowned", **targets)
    await_event(process, "blocked")
    scene.add_pod("early-bird", late)
    scene.add_node(late, pool="old")
    assert await_event(process, "evicted") == {"event": "evicted", "pod": f"{scene.namespace}/early-bird", "node": late}
    scene.api.call("DELETE", f"{budgets(scene)}/db")
    assert Outcome(process).value["nodes"] == scene.cordoned() == [late, "old"]


def test_a_drain_waits_for_pods_to_stop_unless_their_node_is_dead(scene):
    scene.add_pod("slow", "old", metadata={"finalizers": ["example.com/hold"]})
    wait_until(lambda: is_ready(scene.pods()[0]), "the pod")
    assert "slow on old (it has not stopped yet)" in drain(scene, "--evict-unowned", timeout=2).error
    scene.api.call(
        "PATCH", "/api/v1/nodes/old/status", {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
    )
    assert drain(scene).value["nodes"] == ["old"]
    scene.api.call("PATCH", pod_path(scene.pods()[0]), {"metadata": {"finalizers": None}})


def test_many_nodes_are_drained_and_the_others_left_alone(scene):
    for number in range(30):
        scene.add_node(f"batch-{number}", pool="batch")
    deploy(scene, "web", 31)
    outcome = drain(scene, ids=[], selector="pool in (batch)")
    assert (len(outcome.value["nodes"]), len(outcome.value["evicted"])) == (30, 30)
    assert "old" not in scene.cordoned()


def test_nothing_is_touched_for_an_instance_that_never_joined_or_a_blank_selector(scene):
    assert drain(scene, ids=["i-absent"]).value["nodes"] == []
    assert "blank label selector" in drain(scene, selector=" ").error
    assert scene.cordoned() == []


def test_a_caller_who_may_not_evict_is_told_at_once(scene):
    scene.grant(
        "cordoner",
        {"nodes": ["list", "watch", "patch"], "pods": ["list", "watch"], "poddisruptionbudgets": ["list", "watch"]},
    )
    deploy(scene, "web", 1)
    outcome = drain(scene, key="cordoner")
    assert outcome.last["denied"] and "pods/eviction" in outcome.error


def test_the_token_is_renewed_during_a_drain(scene):
    for key in ("morning", "evening"):
        scene.cluster.grants[role_arn(key)] = scene.cluster.grants[role_arn("admin")]
    deploy(scene, "db", 1, min_available=1)
    # A token is renewed 30 seconds before it ends.
    process = start_drain(scene, key="morning,evening", KEY_SECONDS="31")
    await_event(process, "blocked")
    time.sleep(1)
    scene.api.call("DELETE", f"{budgets(scene)}/db")
    assert len(Outcome(process).value["evicted"]) == 1
    assert {"morning", "evening"} <= set(scene.cluster.logins)


def test_blocking_budgets_are_those_that_release_no_pod(scene):
    assert scene.cluster.ok("blocking-budgets") == []
    deploy(scene, "single", 1, min_available=1)
    deploy(scene, "roomy", 2, max_unavailable=1)
    scene.deploy("idle", 0, min_available=1)
    scene.deploy("unplaced", 1, min_available=1, pod_spec={"nodeSelector": {"pool": "none"}})
    for name in ("crashing", "disposable"):
        scene.deploy(name, 2, max_unavailable=1, annotations={NEVER_READY: "true"})
    scene.api.call("PATCH", f"{budgets(scene)}/disposable", {"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}})
    expected = [
        {"namespace": scene.namespace, "name": name, "instance_ids": ["i-old"]} for name in ("crashing", "single")
    ]
    wait_until(lambda: sum(pod["status"]["phase"] == "Running" for pod in scene.pods()) == 7, "the pods")
    wait_until(
        lambda: all(
            b["status"].get("observedGeneration") == b["metadata"]["generation"]
            for b in scene.api.items(budgets(scene))
        ),
        "the budgets",
    )
    assert scene.cluster.ok("blocking-budgets") == expected
