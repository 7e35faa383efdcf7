"""Kubernetes' own scheduler and controllers at work on the simulated nodes, and the watcher that records it."""

import json
import time

import pytest

from eksmith_sandbox.kube import StartRule, read_user_data
from eksmith_sandbox.kube.api import is_ready, pod_path
from eksmith_sandbox.kube.workloads import wait_until

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"


def refusal(stage, name):
    """The scheduler's message for the workload's pod that has no place."""

    def messages():
        return [why for pod, why in stage.pending().items() if pod.startswith(name) and why]

    wait_until(messages, "the scheduler's verdict")
    return messages()[0]


def container_states(stage, name):
    return [status["state"] for pod in stage.pods(name) for status in pod["status"].get("containerStatuses", [])]


def await_crash(stage, name):
    def reasons():
        return [state.get("waiting", {}).get("reason") for state in container_states(stage, name)]

    wait_until(lambda: reasons() == ["CrashLoopBackOff"], "the crash")


def test_a_node_has_its_types_resources_less_what_eks_reserves(stage):
    stage.add_node("plain", "b", max_pods=29)
    stage.add_node("gpu", instance_type="g5.12xlarge")
    plain, gpu = stage.node("plain"), stage.node("gpu")["status"]["allocatable"]
    assert plain["status"]["capacity"] == {"cpu": "2", "memory": "8Gi", "pods": "29", "ephemeral-storage": "20Gi"}
    left = {"cpu": "1930m", "memory": "7518Mi", "pods": "29", "ephemeral-storage": "17Gi"}
    assert plain["status"]["allocatable"] == left
    assert (gpu["cpu"], gpu["nvidia.com/gpu"]) == ("47810m", "4")
    labels = plain["metadata"]["labels"]
    assert labels[ZONE] == labels["topology.ebs.csi.aws.com/zone"] == "eu-west-1b"
    assert (labels["topology.kubernetes.io/region"], labels[HOST]) == ("eu-west-1", "plain")


CONFIG = {"kubeReserved": {"memory": "1Gi"}, "systemReserved": {"cpu": "0.5"}}
NODE_CONFIG = {"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": {"kubelet": {"config": CONFIG}}}


@pytest.mark.parametrize(
    "user_data",
    [
        json.dumps(NODE_CONFIG),
        '[settings.kubernetes]\nkube-reserved = {memory = "1Gi"}\nsystem-reserved = {cpu = "500m"}',
        "#!/bin/sh\n/etc/eks/bootstrap.sh x --kubelet-extra-args '--kube-reserved=memory=1Gi --system-reserved=cpu=.5'",
    ],
    ids=["al2023", "bottlerocket", "al2"],
)
def test_a_reservation_in_user_data_is_kept_from_pods(stage, user_data):
    stage.add_node("own", reserved=read_user_data(user_data.encode()).reserved)
    left = stage.node("own")["status"]["allocatable"]
    assert (left["cpu"], left["memory"]) == ("1430m", "7068Mi")


def test_only_bottlerocket_reserves_memory_by_the_pod_limit_that_it_is_told(stage):
    stage.add_node("amazon", max_pods=110)
    stage.add_node("bottlerocket", max_pods=110, is_bottlerocket=True)
    assert [node["status"]["allocatable"]["memory"] for node in stage.nodes()] == ["7518Mi", "6627Mi"]


@pytest.mark.parametrize(
    ("options", "placed", "reason"),
    [
        ({"requests": {"cpu": "1"}}, 1, "Insufficient cpu"),
        ({"requests": {"memory": "3Gi"}}, 2, "Insufficient memory"),
        ({}, 3, "Too many pods"),
        ({"selector": {"pool": "none"}}, 0, "didn't match Pod's node affinity/selector"),
        ({"one_per": HOST}, 1, "didn't match pod anti-affinity rules"),
        ({"spread_over": ZONE}, 1, "didn't match pod topology spread constraints"),
    ],
)
def test_a_pod_with_no_place_is_pending_with_the_schedulers_reason(stage, options, placed, reason):
    stage.add_node("open", max_pods=3)
    stage.add_node("closed", "b", taints=[{"key": "closed", "effect": "NoSchedule"}])
    stage.deploy("web", placed + 1, **options)
    wait_until(lambda: reason in refusal(stage, "web"), reason)
    wait_until(lambda: sum(map(is_ready, stage.pods("web"))) == placed, "the others")
    assert stage.placement("web") == ["", *["open"] * placed]


def test_a_no_execute_taint_evicts_past_the_budget_all_but_those_that_tolerate_it(stage):
    taint = {"key": "reserved", "effect": "NoExecute"}
    stage.add_node("only", labels={"old": "1"})
    stage.deploy("web", 2, min_available=2)
    stage.deploy("tolerant", 1, tolerations=[taint])
    stage.await_ready("web")
    stage.await_ready("tolerant")
    with stage.watch() as history:
        stage.cluster.relabel_node("only", {"old": None, "new": "1"}, [], [taint])
        wait_until(lambda: stage.placement("web") == ["", ""] and all(stage.pending().values()), "the evictions")
    assert history.lowest == {"web": 0, "tolerant": 1}
    assert ["untolerated taint" in why for why in history.pending.values()] == [True, True]
    assert stage.node("only")["metadata"]["labels"].keys() & {"old", "new"} == {"new"}


def test_a_drain_gives_up_on_a_pod_that_keeps_coming_back(stage):
    stage.add_node("only")
    stage.deploy("clinging", 3, tolerations=[{"operator": "Exists"}], stop_seconds=1)
    stage.await_ready("clinging")
    with stage.watch() as history:
        assert not stage.cluster.drain_node("only", 3)
    assert history["clinging"].most_moves > 1


def test_a_cordoned_node_and_one_that_is_not_ready_are_tainted(stage):
    stage.add_node("cordoned")
    stage.add_node("sick")
    stage.api.call("PATCH", "/api/v1/nodes/cordoned", {"spec": {"unschedulable": True}})
    sick = {"conditions": [{"type": "Ready", "status": "False"}]}
    stage.api.call("PATCH", "/api/v1/nodes/sick/status", {"status": sick})

    def taints():
        return [{taint["key"] for taint in node["spec"].get("taints", [])} for node in stage.nodes()]

    wait_until(lambda: taints() == [{"node.kubernetes.io/unschedulable"}, {"node.kubernetes.io/not-ready"}], "taints")


def test_every_kind_but_a_bare_pod_comes_back_after_its_node_is_lost(stage):
    stage.add_node("lost")
    stage.deploy("web", 2)
    stage.stateful_set("db", 2)
    stage.job("batch")
    stage.daemon_set("agent")
    stage.bare_pod("stray")
    for name in ("web", "db", "batch", "agent", "stray"):
        stage.await_ready(name)
    with stage.watch() as history:
        stage.cluster.remove_node("lost")
        stage.add_node("new")
        for name in ("web", "db", "agent"):
            stage.await_ready(name)
        # A Job makes its next pod only ten seconds after a failure.
        job = f"/apis/batch/v1/namespaces/{stage.namespace}/jobs/batch"
        wait_until(lambda: stage.api.call("GET", job)["status"].get("failed") == 1, "the Job to count its loss")
    assert set(history.lowest.values()) == {0}
    assert history["db"].moves == {"db-0": 1, "db-1": 1}
    assert (stage.placement("web"), stage.placement("stray")) == (["new", "new"], [])


def test_a_job_completes(stage):
    stage.add_node("only")
    stage.job("batch", 2, run_seconds=0.1)
    job = f"/apis/batch/v1/namespaces/{stage.namespace}/jobs/batch"
    wait_until(lambda: stage.api.call("GET", job)["status"].get("succeeded") == 2, "the Job")


def test_the_watcher_counts_how_often_each_replica_moved(stage):
    stage.add_node("first")
    stage.deploy("web", 2, max_unavailable=1)
    stage.await_ready("web")
    replicas = [pod["metadata"]["name"] for pod in stage.pods("web")]
    with stage.watch() as history:
        for old, new in (("first", "second"), ("second", "third")):
            stage.add_node(new)
            assert stage.cluster.drain_node(old, 30)
            stage.await_ready("web")
    assert (history["web"].lowest, history["web"].moves, history.pending) == (1, dict.fromkeys(replicas, 2), {})


def test_pods_start_and_stop_as_their_annotations_say(stage):
    stage.add_node("only")
    began = time.monotonic()
    stage.deploy("stuck", 1, start="never")
    stage.deploy("broken", 1, start="crash")
    stage.bare_pod("slow", start=1, stop_seconds=1)
    stage.await_ready("slow")
    assert time.monotonic() - began >= 1
    await_crash(stage, "broken")
    wait_until(lambda: ["running" in state for state in container_states(stage, "stuck")] == [True], "it to run")
    assert not any(map(is_ready, stage.pods("stuck") + stage.pods("broken")))

    began = time.monotonic()
    stage.api.call("DELETE", pod_path(stage.pods("slow")[0]))
    wait_until(lambda: not stage.pods("slow"), "it to stop")
    assert time.monotonic() - began >= 1


@pytest.mark.parametrize(
    ("rule", "new_nodes_only"),
    [({"group": "green-.*"}, False), ({"node_labels": {"colour": "green"}}, False), ({}, True)],
)
def test_a_rule_holds_back_new_pods_on_some_nodes_until_it_is_lifted(stage, rule, new_nodes_only):
    stage.add_node("blue", group="blue-1")
    stage.cluster.start_pods(StartRule("crash", **rule), new_nodes_only)
    stage.add_node("green", group="green-1", labels={"colour": "green"})
    for name in ("blue", "green"):
        stage.deploy(name, 1, selector={HOST: name})
    stage.await_ready("blue")
    await_crash(stage, "green")
    stage.cluster.reset_faults()
    stage.await_ready("green")


def test_a_rule_spares_running_pods_and_other_workloads(stage):
    stage.add_node("only")
    stage.deploy("web", 1)
    stage.await_ready("web")
    stage.cluster.start_pods(StartRule("crash", app="web.*"))
    stage.deploy("web-next", 1)
    stage.deploy("other", 1)
    await_crash(stage, "web-next")
    stage.await_ready("other")
    stage.await_ready("web")


def volumes_on(stage, node):
    status = stage.node(node)["status"]
    attachments = [item for item in stage.attachments() if item["spec"]["nodeName"] == node]
    return len(attachments), len(status.get("volumesAttached", [])), len(status.get("volumesInUse", []))


def test_a_volume_ties_its_pod_to_a_zone_and_follows_it_there(stage):
    stage.add_node("b1", "b")
    stage.stateful_set("db", 1, volume=True)
    stage.await_ready("db")
    assert volumes_on(stage, "b1") == (1, 1, 1)

    stage.add_node("a1", "a")
    stage.cluster.volumes.detach_seconds = 1
    began = time.monotonic()
    assert stage.cluster.drain_node("b1", 30)
    wait_until(lambda: "didn't match PersistentVolume's node affinity" in refusal(stage, "db"), "the refusal")
    stage.add_node("b2", "b")
    stage.await_ready("db")
    assert time.monotonic() - began >= 1
    assert (volumes_on(stage, "b1"), volumes_on(stage, "b2")) == ((0, 0, 0), (1, 1, 1))

    stage.cluster.remove_node("b1")
    assert stage.cluster.volumes.ended_attached == []


def test_an_instance_that_ends_with_a_volume_attached_is_recorded(stage):
    stage.add_node("hasty")
    stage.deploy("db", 1, volume=True)
    stage.await_ready("db")
    (attachment,) = [item["spec"] for item in stage.attachments() if item["spec"]["nodeName"] == "hasty"]
    stage.add_node("next")
    stage.cluster.volumes.detach_seconds = 600
    assert stage.cluster.drain_node("hasty", 30)
    stage.cluster.remove_node("hasty")
    volume = attachment["source"]["persistentVolumeName"]
    assert stage.cluster.volumes.ended_attached == [{"node": "hasty", "instance_id": "i-hasty", "volume": volume}]

    stage.cluster.reset_faults()
    stage.await_ready("db")
    stage.api.call("DELETE", f"/apis/apps/v1/namespaces/{stage.namespace}/deployments/db")
    stage.api.call("DELETE", f"/api/v1/namespaces/{stage.namespace}/persistentvolumeclaims/db")
    wait_until(lambda: not stage.api.call("GET", f"/api/v1/persistentvolumes/{volume}", tolerate=(404,)), "its end")
