"""How pods fare while their nodes leave. Each test runs on both types of group, and all share one cluster."""

import time

import pytest

from eksmith_sandbox.kube.workloads import wait_until
from harness import finish
from harness.clock import SkippingClock
from stay_up.nodes import HOSTNAME, OUT_OF_LOAD_BALANCERS, ZONE
from stay_up.shop import KINDS, REPLACEMENT, ROLL, shared_cluster, shop_on, sized

# For an apply that must give up. A node still has time to join, on a busy machine.
IMPATIENT = {"update": {"drainTimeout": "4s", "readyTimeout": "4s"}}


@pytest.fixture(scope="module")
def cluster(sandbox, tmp_path_factory):
    yield from shared_cluster(sandbox, tmp_path_factory.mktemp("pods"), "pods", drainer="none")


@pytest.fixture(params=KINDS)
def shop(cluster, request):
    yield from shop_on(cluster, request.param)


def only_old_nodes(shop):
    """A selector for a label that is put on by hand. The plan cannot know that new nodes will lack it."""
    for node in shop.nodes():
        shop.patch(node, {"metadata": {"labels": {"licence": shop.key}}})
    return {"licence": shop.key}


def rather_old_nodes(shop):
    """An affinity that draws pods to the nodes that are there now."""
    terms = [{"key": key, "operator": "Exists"} for key in only_old_nodes(shop)]
    preference = {"weight": 100, "preference": {"matchExpressions": terms}}
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}}


def test_a_batch_waits_for_the_slow_pods_of_the_last(shop):
    old = shop.start(3)
    shop.deploy("web", 3, spread_over=HOSTNAME, start=1)
    with shop.keeps_ready(web=2):
        shop.edit(instanceTypes=["m6i.large"]).apply()
    assert len(shop.serving() - old) == len(shop.nodes()) == 3


def test_replicas_that_share_a_node_do_not_all_go_at_once(shop):
    old = shop.start(1)
    shop.deploy("web", 2, start=1)
    with shop.keeps_ready(web=1):
        shop.edit(ROLL).apply()
    assert not shop.serving() & old


def test_a_roll_moves_each_pod_once_and_needs_few_spare_nodes(shop):
    old = shop.start(4)
    shop.deploy("web", 8, affinity=rather_old_nodes(shop))
    with shop.keeps_ready(web=1) as history, shop.watch_nodes() as nodes:
        shop.edit(ROLL).apply()
    assert history["web"].most_moves == 1
    assert nodes.most <= 4 + 2
    assert len(shop.serving() - old) == len(shop.nodes()) == 4


@pytest.mark.parametrize(("label", "edit"), [(HOSTNAME, ROLL), (ZONE, sized(1))], ids=["roll", "shrink"])
def test_an_emptied_node_does_not_hold_up_pods_that_must_spread(shop, label, edit):
    # For as long as it is there, the scheduler counts a cordoned node as a place with no replica.
    old = shop.start(2)
    shop.deploy("web", 4, spread_over=label)
    with shop.keeps_ready(web=1):
        shop.edit(edit).apply()
    assert old - shop.serving()


def test_a_drain_stops_when_evicted_pods_stay_pending(shop):
    old = shop.start(2)
    shop.deploy("web", 2, selector=only_old_nodes(shop), one_per=HOSTNAME)
    with shop.keeps_ready(web=1):
        shop.edit(REPLACEMENT, IMPATIENT)
        error = shop.failure()
    assert f"{shop.key}/web-" in error and "node affinity/selector" in error
    assert old <= shop.serving()


def test_a_budget_that_a_pending_pod_has_closed_is_not_blamed(shop):
    old = shop.start(1)
    shop.deploy("web", 3, selector=only_old_nodes(shop), min_available=2)
    before = {pod["metadata"]["name"] for pod in shop.pods.pods()}
    with shop.keeps_ready(web=2):
        shop.edit(ROLL, IMPATIENT)
        error = shop.failure()
    [successor] = {pod["metadata"]["name"] for pod in shop.pods.pods()} - before
    assert successor in error and "node affinity/selector" in error
    assert "--force" not in error
    assert old <= shop.serving()


def test_a_drain_stops_when_pods_crash_on_the_new_nodes(shop):
    old = shop.start(2)
    shop.deploy("web", 2, one_per=HOSTNAME)
    shop.sandbox.start_pods(shop.project.name, "crash", new_nodes_only=True)
    with shop.keeps_ready(web=1):
        shop.edit(ROLL, IMPATIENT)
        error = shop.failure()
        shop.sandbox.reset_faults()
    assert f"{shop.key}/web-" in error and "CrashLoopBackOff" in error
    assert old <= shop.serving()


def test_a_no_execute_taint_moves_pods_within_their_budget(shop):
    shop.start(2)
    shop.deploy("web", 4, min_available=3)
    tainted = shop.group | {"taints": ["team=data:NoExecute"]}
    shop.set_groups({shop.key: tainted, f"spare{shop.key}": shop.group | sized(1)})
    with shop.keeps_ready(web=3):
        assert "No node will be drained" not in shop.project.apply()
    taints = [[taint["key"] for taint in node["spec"].get("taints", [])] for node in shop.nodes()]
    assert sorted(taints) == [[], ["team"], ["team"]]


@pytest.mark.parametrize("edit", [ROLL, REPLACEMENT], ids=["roll", "replacement"])
def test_new_nodes_come_up_in_the_zones_of_the_volumes(shop, edit):
    shop.sandbox.fail_launches(zone=".*a")
    old = shop.start(2)
    shop.sandbox.reset_faults()
    shop.deploy("db", 2, volume=True, one_per=HOSTNAME)
    assert shop.zones() == ["b", "c"]
    with shop.keeps_ready(db=1):
        shop.edit(edit).apply()
    assert shop.zones() == ["b", "c"] and not shop.serving() & old


def test_a_shrink_keeps_the_zone_of_a_volume(shop):
    shop.start(3)
    # The volume's node is neither the newest nor the busiest.
    with shop.only_in("a"):
        shop.deploy("db", 1, volume=True)
    with shop.only_in("bc"):
        shop.deploy("web", 4)
    with shop.keeps_ready(db=1, web=1):
        shop.edit(sized(1)).apply()
    assert shop.zones() == ["a"]


def test_an_instance_ends_only_when_its_volumes_are_detached(shop):
    old = shop.start(1, zones=[shop.project.region + "a"])
    shop.deploy("db", 1, volume=True)
    shop.sandbox.set_detach_time(shop.project.name, 2)
    with shop.keeps_ready(db=0):
        shop.edit(ROLL).apply()
    assert not shop.serving() & old
    assert not [each for each in shop.sandbox.ended_with_volumes(shop.project.name) if each["instance_id"] in old]


@pytest.mark.parametrize(("nodes", "edit"), [(1, ROLL), (2, sized(1))], ids=["roll", "shrink"])
def test_a_node_leaves_its_load_balancers_a_minute_before_it_ends(shop, tmp_path, nodes, edit):
    old = shop.start(nodes, update={})
    shop.deploy("web", 2)
    service = {"type": "LoadBalancer", "selector": {"app": "web"}, "ports": [{"port": 80}]}
    shop.pods.api.call(
        "POST", f"/api/v1/namespaces/{shop.key}/services", {"metadata": {"name": "web"}, "spec": service}
    )

    def has_left():
        return any(OUT_OF_LOAD_BALANCERS in node["metadata"]["labels"] for node in shop.nodes())

    clock = SkippingClock(tmp_path)
    with shop.keeps_ready(web=1), shop.watch_nodes() as seen:
        process = shop.edit(edit).start("apply", "--yes", env=clock.env)
        wait_until(lambda: has_left() or process.poll() is not None, "a node to leave its load balancers")
        assert has_left(), finish(process).stderr
        time.sleep(0.5)
        clock.skip(process, 45)
        time.sleep(1)
        ended_early = list(seen.ended)
        clock.skip(process, 16)
        finish(process)
    assert ended_early == []
    [(_, ended)] = seen.ended
    assert OUT_OF_LOAD_BALANCERS in ended["metadata"]["labels"]
    assert len(old - shop.serving()) == 1 and not shop.set_aside()


def test_pods_that_return_to_a_cordoned_node_do_not_end_with_it(shop):
    old = shop.start(1)
    shop.deploy("web", 4, min_available=3, tolerations=[{"operator": "Exists"}], affinity=rather_old_nodes(shop))
    with shop.keeps_ready(web=3):
        ran = shop.edit(ROLL, IMPATIENT).run("apply", "--yes", status=None)
    # Nothing keeps such a pod off a node, so the run may have to give up.
    if ran.returncode == 0:
        assert not shop.serving() & old
    else:
        assert ran.returncode == 1 and f"{shop.key}/web" in ran.stderr and old <= shop.serving(), ran.stderr


def test_a_roll_pauses_between_batches_of_the_given_size(shop):
    shop.start(3, update={"batch": 2, "pause": "2s"})
    with shop.watch_nodes() as nodes:
        shop.edit(ROLL).apply()
    # The first node goes alone, to prove the new ones.
    first, second, _ = (moment for moment, _ in nodes.ended)
    assert second - first > 1.5
    assert nodes.most == 3 + 2


def test_a_budget_stops_a_roll_at_the_timeout_unless_it_is_forced(shop):
    old = shop.start(1, update={"drainTimeout": "1s"})
    shop.deploy("web", 2, min_available=2)
    with shop.keeps_ready(web=2):
        shop.edit(ROLL)
        error = shop.failure()
    assert "budget" in error and f"{shop.key}/web" in error and "PodEvictionFailure" not in error
    assert old <= shop.serving()
    with shop.keeps_ready(web=0):
        shop.project.apply(None, "--force")
    assert len(shop.serving() - old) == len(shop.nodes()) == 1
