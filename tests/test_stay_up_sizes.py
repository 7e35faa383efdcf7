"""What arrives is Ready, and as large as what serves, before anything departs. Tested on both types of group."""

import pytest

from eksmith_sandbox.kube.workloads import wait_until
from stay_up.shop import KINDS, REPLACEMENT, ROLL, shared_cluster, shop_on, sized

IMPATIENT = {"update": {"readyTimeout": "2s"}}
STALLS = {"drainTimeout": "1s"}


@pytest.fixture(scope="module")
def cluster(sandbox, tmp_path_factory):
    yield from shared_cluster(sandbox, tmp_path_factory.mktemp("sizes"), "sizes", drainer="none")


@pytest.fixture(params=KINDS)
def shop(cluster, request):
    yield from shop_on(cluster, request.param)


def fail_launches(shop):
    shop.sandbox.fail_launches()
    # So that EKS and CloudFormation give up within seconds.
    shop.sandbox.set_time_scale(0, timeouts=0.002)


def test_a_removed_group_serves_on_if_the_one_that_grows_cannot(shop):
    heir = f"heir{shop.key}"
    old = shop.start(2, others={heir: shop.group | sized(0)})
    shop.deploy("web", 4)
    fail_launches(shop)
    with shop.keeps_ready(web=4):
        shop.set_groups({heir: shop.group | IMPATIENT})
        assert heir in shop.failure()
    assert shop.serving() == old


def test_a_group_set_to_zero_serves_on_if_the_new_one_fails(shop):
    old, heir = shop.start(2), f"heir{shop.key}"
    shop.deploy("web", 4)
    fail_launches(shop)
    with shop.keeps_ready(web=4):
        shop.set_groups({shop.key: shop.group | sized(0), heir: shop.group | IMPATIENT})
        assert heir in shop.failure()
    assert shop.serving() == old


def test_a_renamed_group_takes_the_live_size(shop):
    old = shop.start_autoscaled(3)
    shop.deploy("web", 3, min_available=2)
    with shop.keeps_ready(web=2):
        shop.set_groups({f"new{shop.key}": shop.group}).apply()
    assert len(shop.serving() - old) == len(shop.nodes()) == 3


def test_a_rename_with_other_edits_takes_the_live_size_by_renamed_from(shop):
    old = shop.start_autoscaled(2)
    shop.deploy("web", 3, min_available=2)
    key, edited = f"new{shop.key}", shop.group | {"instanceTypes": ["m6i.large"]}
    assert "renamedFrom" in shop.set_groups({key: edited}).run("plan").stderr
    with shop.keeps_ready(web=2):
        shop.set_groups({key: edited | {"renamedFrom": shop.key}}).apply()
    assert len(shop.serving() - old) == len(shop.nodes()) == 2


def test_a_group_whose_stack_failed_to_delete_is_replaced_within_the_budget(shop):
    old = shop.start(2)
    shop.deploy("web", 6, min_available=5)
    [stack] = [name for name in shop.stacks() if f"-{shop.key}-" in name + "-"]
    shop.sandbox.fail_resource(stack=stack, resource_type=".*::(Nodegroup|AutoScalingGroup)", action="delete")
    cloudformation = shop.project.aws("cloudformation")
    cloudformation.update_termination_protection(StackName=stack, EnableTerminationProtection=False)
    cloudformation.delete_stack(StackName=stack)
    wait_until(lambda: shop.stacks()[stack]["StackStatus"] == "DELETE_FAILED", "the deletion to fail")
    assert shop.serving() == old
    with shop.keeps_ready(web=5):
        assert "No node will be drained" not in shop.project.apply()
    assert len(shop.serving() - old) == len(shop.nodes()) == 2


def stall(shop, edit):
    """Leaves an edit half done, because a budget holds a pod."""
    shop.deploy("web", 2, min_available=2)
    shop.edit(edit)
    assert f"{shop.key}/web" in shop.failure()
    shop.drop_budget("web")


def test_a_roll_that_is_taken_up_again_keeps_what_an_autoscaler_added(shop):
    shop.start_autoscaled(1, update=STALLS)
    stall(shop, ROLL)
    shop.grow(5, generation=0)
    with shop.keeps_ready(web=1):
        shop.edit(ROLL, update={"batch": 5}).apply()
        # One more may be left from the roll that stopped, for the autoscaler to take away.
        assert len(shop.serving()) in (5, 6)


def test_a_second_replacement_is_sized_by_what_serves(shop):
    shop.start_autoscaled(1, update=STALLS)
    stall(shop, REPLACEMENT)
    shop.grow(4)
    old = shop.serving()
    with shop.keeps_ready(web=1):
        shop.edit(namePrefix="other", update={"batch": 2}).apply()
        assert len(shop.serving()) in (4, 5) and not shop.serving() & old
