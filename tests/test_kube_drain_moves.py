"""The finer points of the one path by which nodes leave. All tests share one cluster."""

import pytest

from eksmith_sandbox.kube.workloads import wait_until
from stay_up.nodes import HOSTNAME, ZONE, instance_of, name_of
from stay_up.shop import ROLL, shared_cluster, shop_on, sized

IMPATIENT = {"update": {"readyTimeout": "4s"}}
BOTH_TYPES = pytest.mark.parametrize("shop", ["managed", "selfManaged"], indirect=True)


@pytest.fixture(scope="module")
def cluster(sandbox, tmp_path_factory):
    yield from shared_cluster(sandbox, tmp_path_factory.mktemp("moves"), "moves", drainer="none")


@pytest.fixture
def shop(cluster, request):
    yield from shop_on(cluster, getattr(request, "param", "selfManaged"))


def license_by_hand(shop):
    """Returns a selector that no new node will match, which the plan cannot know."""
    for node in shop.nodes():
        shop.patch(node, {"metadata": {"labels": {"licence": shop.key}}})
    return {"licence": shop.key}


@BOTH_TYPES
def test_four_small_nodes_make_way_for_two_large_ones(shop):
    old = shop.start(4)
    shop.deploy("web", 4, requests={"cpu": "1500m"}, min_available=3)
    with shop.keeps_ready(web=3), shop.watch_nodes() as nodes:
        shop.edit(sized(2), instanceTypes=["m5.xlarge"]).apply()
    assert nodes.most <= 4 + 2
    assert len(shop.serving() - old) == len(shop.nodes()) == 2


@BOTH_TYPES
def test_a_roll_adds_a_node_early_if_the_successors_need_it(shop):
    old = shop.start(2, instanceTypes=["m5.xlarge"])
    [first, _] = shop.nodes()
    shop.patch(first, {"spec": {"unschedulable": True}})
    shop.deploy("web", 2, requests={"cpu": "1500m"})
    shop.patch(first, {"spec": {"unschedulable": False}})
    # This keeps the other node for last, so the first batch needs two new nodes.
    shop.deploy("tied", 1, selector=shop.pool | {ZONE: first["metadata"]["labels"][ZONE]})
    with shop.keeps_ready(web=1, tied=0):
        shop.edit(instanceTypes=["m5.large"]).apply()
    assert len(shop.serving() - old) == len(shop.nodes()) == 2


def test_groups_that_leave_side_by_side_do_not_each_take_one_of_two_replicas(shop):
    other = {f"other{shop.key}": shop.group | sized(1)}
    old = shop.start(1, others=other)
    shop.deploy("web", 2, one_per=HOSTNAME, start=2)
    with shop.keeps_ready(web=1):
        shop.set_groups({f"new{shop.key}": shop.group | sized(2)}).apply()
    assert len(shop.serving() - old) == len(shop.nodes()) == 2


@BOTH_TYPES
def test_a_replica_that_never_had_a_place_does_not_stop_a_roll(shop):
    old = shop.start(1)
    shop.pods.deploy("web", 2, selector=shop.pool, one_per=HOSTNAME)
    wait_until(lambda: any(shop.pods.pending().values()), "the scheduler to refuse a pod")
    shop.edit(ROLL, IMPATIENT).apply()
    assert len(shop.serving() - old) == len(shop.nodes()) == len(shop.pods.pending()) == 1


def test_pods_that_must_spread_leave_a_node_that_their_budget_keeps_from_emptying(shop):
    old = shop.start(2)
    shop.deploy("web", 8, spread_over=HOSTNAME, min_available=7)
    with shop.keeps_ready(web=7):
        shop.edit(ROLL).apply()
    assert len(shop.serving() - old) == len(shop.nodes()) == 2


@BOTH_TYPES
def test_a_node_ends_with_a_returning_pod_that_can_be_spared(shop):
    old = shop.start(1)
    [node] = shop.nodes()
    here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name_of(node)]}]}
    affinity = {
        "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": here}]}
    }
    shop.deploy("operator", 1, tolerations=[{"operator": "Exists"}], affinity=affinity)
    with shop.keeps_ready(operator=0):
        said = shop.edit(ROLL).run("apply", "--yes").stderr
    assert f"tolerates the cordon, so it ended with {name_of(node)}" in said
    assert len(shop.serving() - old) == len(shop.nodes()) == 1


def test_a_job_with_no_place_stops_a_roll_and_allowing_disruption_only_warns(shop):
    old = shop.start(1)
    shop.pods.job("report", selector=license_by_hand(shop))
    shop.pods.await_ready("report")
    # A Job waits ten seconds before it replaces a pod.
    shop.edit(ROLL, update={"readyTimeout": "2s"})
    assert f"{shop.key}/report" in shop.failure()
    assert old <= shop.serving()
    shop.pods.await_ready("report")

    assert "going on although" in shop.project.run("apply", "--yes", "--allow-disruption").stderr
    assert not shop.serving() & old
    shop.pods.api.call("DELETE", f"/apis/batch/v1/namespaces/{shop.key}/jobs/report")


def test_allowing_disruption_does_not_break_a_budget(shop):
    old = shop.start(1)
    shop.deploy("web", 3, selector=license_by_hand(shop), min_available=2)
    with shop.keeps_ready(web=2):
        shop.edit(ROLL, update={"drainTimeout": "3s"})
        error = shop.failure("--allow-disruption")
    assert "is Pending" in error and old <= shop.serving()


def test_a_pod_that_could_not_go_back_stops_the_next_run_too(shop):
    old = shop.start(1)
    shop.deploy("web", 1, selector=license_by_hand(shop))
    [node] = shop.nodes()
    shop.patch(node, {"spec": {"taints": [{"key": "closed", "effect": "NoSchedule"}]}})
    shop.edit(ROLL, update={"readyTimeout": "2s"})
    for _ in range(2):
        assert "is Pending" in shop.failure()
    assert old <= set(map(instance_of, shop.nodes()))


@BOTH_TYPES
def test_a_group_that_the_first_release_froze_goes_back_into_service(shop):
    old = shop.start(1)
    scaling, name = shop.project.aws("autoscaling"), shop.scaling_groups()[0]["AutoScalingGroupName"]
    tag = {"Key": "eksmith:paused", "Value": "AZRebalance Launch", "PropagateAtLaunch": False}
    scaling.create_or_update_tags(Tags=[tag | {"ResourceId": name, "ResourceType": "auto-scaling-group"}])
    scaling.suspend_processes(AutoScalingGroupName=name, ScalingProcesses=["AZRebalance", "Launch"])
    shop.patch(shop.nodes()[0], {"spec": {"unschedulable": True}})
    shop.project.apply()
    assert (shop.serving(), shop.scaling_groups()[0]["SuspendedProcesses"]) == (old, [])
