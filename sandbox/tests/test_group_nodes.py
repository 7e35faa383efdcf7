"""What EKS and Auto Scaling do to the nodes of a managed group, and so to its pods."""

from collections import Counter

import handmade
import pytest
from handmade import Stack, att, eventually, ref, resource

from eksmith_sandbox import Sandbox
from eksmith_sandbox.kube import Workloads

NAME = "zoned"


@pytest.fixture(scope="module")
def running():
    with Sandbox() as sandbox:
        outputs = {"Role": att("NodeRole", "Arn"), "A": ref("SubnetA"), "B": ref("SubnetB")}
        yield sandbox, Stack(sandbox, NAME, handmade.cluster(NAME, "1.34"), outputs).reaches("CREATE_COMPLETE")


class ManagedGroup:
    """Two nodes over two zones, and a namespace for pods."""

    def __init__(self, sandbox, base, name):
        self.sandbox, self.which = sandbox, {"clusterName": NAME, "nodegroupName": name}
        self.eks, self.autoscaling = sandbox.client("eks"), sandbox.client("autoscaling")
        self.workloads = Workloads(sandbox.admin_kubeconfig(NAME), name)
        self.selector = {"eks.amazonaws.com/nodegroup": name}
        group = resource(
            "EKS::Nodegroup",
            ClusterName=NAME,
            NodegroupName=name,
            NodeRole=base["Role"],
            Subnets=[base["A"], base["B"]],
            InstanceTypes=["m5.large"],
            Labels={"old": "1"},
            ScalingConfig={"MinSize": 0, "DesiredSize": 2, "MaxSize": 6},
        )
        self.stack = Stack(sandbox, name, {"Group": group}).reaches("CREATE_COMPLETE")
        self.scaling_group = self.describe()["resources"]["autoScalingGroups"][0]["name"]

    def describe(self):
        return self.eks.describe_nodegroup(**self.which)["nodegroup"]

    def nodes(self):
        return [node for node in self.workloads.nodes() if self.selector.items() <= node["metadata"]["labels"].items()]

    def resize(self, size):
        """Returns the number of nodes in each zone."""
        self.autoscaling.set_desired_capacity(AutoScalingGroupName=self.scaling_group, DesiredCapacity=size)
        eventually(lambda: len(self.nodes()) == size)
        return Counter(node["metadata"]["labels"]["topology.kubernetes.io/zone"][-1] for node in self.nodes())


@pytest.fixture
def group(running, request):
    group = ManagedGroup(*running, f"group-{request.node.location[1]}")
    yield group
    group.sandbox.reset_faults()
    group.stack.delete()


def instance_id(node):
    return node["spec"]["providerID"].rpartition("/")[2]


def test_launches_and_scale_ins_balance_the_zones(group):
    assert group.resize(2) == {"a": 1, "b": 1}
    group.sandbox.fail_launches(zone="eu-west-1a")
    assert group.resize(4) == {"a": 1, "b": 3}
    group.sandbox.reset_faults()
    assert group.resize(5) == {"a": 2, "b": 3}
    assert group.resize(4) == {"a": 2, "b": 2}
    assert group.resize(2) == {"a": 1, "b": 1}


def test_a_change_in_place_reaches_the_live_nodes_and_a_no_execute_taint_evicts(group):
    workloads = group.workloads
    workloads.deploy("web", 2, min_available=2, selector=group.selector)
    workloads.await_ready("web")
    with workloads.watch() as history:
        group.eks.update_nodegroup_config(
            **group.which,
            labels={"addOrUpdateLabels": {"new": "1"}, "removeLabels": ["old"]},
            taints={"addOrUpdateTaints": [{"key": "reserved", "effect": "NO_EXECUTE"}]},
        )
        eventually(lambda: sum("untolerated taint" in why for why in workloads.pending().values()) == 2)
    assert history.lowest == {"web": 0}
    for node in group.nodes():
        assert node["metadata"]["labels"].keys() & {"old", "new"} == {"new"}
        assert node["metadata"]["labels"]["eks.amazonaws.com/capacityType"] == "ON_DEMAND"
        assert (node["status"]["allocatable"]["cpu"], node["status"]["allocatable"]["pods"]) == ("1930m", "29")

    eventually(lambda: group.describe()["status"] == "ACTIVE")
    group.eks.update_nodegroup_config(**group.which, taints={"removeTaints": group.describe()["taints"]})
    workloads.await_ready("web")


def test_an_instance_that_is_ended_by_id_takes_its_pods_and_lowers_the_size(group):
    sandbox, workloads = group.sandbox, group.workloads
    workloads.stateful_set("db", 1, volume=True, selector=group.selector)
    workloads.await_ready("db")
    (node,) = [node for node in group.nodes() if node["status"].get("volumesAttached")]
    sandbox.set_detach_time(NAME, 600)
    with workloads.watch() as history:
        group.autoscaling.terminate_instance_in_auto_scaling_group(
            InstanceId=instance_id(node), ShouldDecrementDesiredCapacity=True
        )
        eventually(lambda: len(group.nodes()) == 1)
        eventually(lambda: "PersistentVolume's node affinity" in workloads.pending().get("db-0", ""))
    assert (history["db"].lowest, history["db"].moves) == (0, {"db-0": 1})
    assert group.describe()["scalingConfig"]["desiredSize"] == 1
    assert [ended["instance_id"] for ended in sandbox.ended_with_volumes(NAME)] == [instance_id(node)]
    assert len(workloads.attachments()) == 1
    sandbox.reset_faults()
    eventually(lambda: not workloads.attachments())
    assert sandbox.refused_dials(NAME) == []


def test_pods_can_be_made_to_crash_on_the_nodes_of_one_group(group):
    sandbox, workloads = group.sandbox, group.workloads
    sandbox.start_pods(NAME, "crash", group=group.scaling_group)
    sandbox.start_pods(NAME, 0, group="another")
    workloads.deploy("web", 1, selector=group.selector)
    (status,) = eventually(lambda: [s for pod in workloads.pods() for s in pod["status"].get("containerStatuses", [])])
    assert status["state"]["waiting"]["reason"] == "CrashLoopBackOff"
    sandbox.reset_faults()
    workloads.await_ready("web")
