"""What a killed run leaves is mended, and what others need stays. Each test runs on both types of group."""

import json

import pytest

from eksmith_sandbox.kube.workloads import wait_until
from harness import Project, tags
from stay_up.nodes import instance_of
from stay_up.shop import KINDS, ROLL, kill, shared_cluster, shop_on, sized

AGENT = "eks-pod-identity-agent"


@pytest.fixture(scope="module")
def cluster(sandbox, tmp_path_factory):
    yield from shared_cluster(sandbox, tmp_path_factory.mktemp("leftovers"), "leftovers")


@pytest.fixture(params=KINDS)
def shop(cluster, request):
    yield from shop_on(cluster, request.param)


def safeguards(shop):
    """All that a run may switch off or add for a while, on the groups and the stacks."""

    def of_group(group):
        hooks = shop.project.aws("autoscaling").describe_lifecycle_hooks(
            AutoScalingGroupName=group["AutoScalingGroupName"]
        )
        settings = {key: group[key] for key in ("MinSize", "DesiredCapacity", "MaxSize", "SuspendedProcesses")}
        protected = [each["InstanceId"] for each in group["Instances"] if each["ProtectedFromScaleIn"]]
        return settings | {"tags": tags(group["Tags"]), "hooks": hooks["LifecycleHooks"], "protected": protected}

    return {
        "groups": [of_group(group) for group in shop.scaling_groups()],
        "stacks": {name: stack["EnableTerminationProtection"] for name, stack in shop.stacks().items()},
    }


def kill_in_a_drain_and_go_back(shop, edit):
    """Returns the instance that someone else had cordoned before. The plan must find work, and one apply do it all."""
    shop.deploy("web", 8, min_available=8)
    theirs, before = shop.nodes()[0], safeguards(shop)
    shop.patch(theirs, {"spec": {"unschedulable": True}})
    with shop.keeps_ready(web=1):
        # No pod may go, so the run is still at work when it is killed.
        process = shop.edit(edit, update={"batch": 2}).start("apply", "--yes")
        wait_until(lambda: len(shop.set_aside()) > 1 or process.poll() is not None, "the first cordon")
        said = kill(shop.project, process)
        assert len(shop.set_aside()) > 1, said
        shop.drop_budget("web")
        assert shop.edit().changes()
        shop.project.apply()
    assert safeguards(shop) == before
    return instance_of(theirs)


def test_a_killed_shrink_that_is_taken_back_leaves_only_the_cordons_of_others(shop):
    old = shop.start(4)
    theirs = kill_in_a_drain_and_go_back(shop, sized(1))
    assert (shop.serving(), shop.set_aside()) == (old - {theirs}, {theirs})


def test_a_killed_roll_that_is_taken_back_leaves_no_cordon_and_no_spare_node(shop):
    shop.start(4)
    theirs = kill_in_a_drain_and_go_back(shop, ROLL)
    assert shop.set_aside() <= {theirs} and len(shop.nodes()) == 4


def kill_before_a_stack_is_deleted(shop, command):
    """Whatever the command does to prepare for that is done."""
    shop.sandbox.reset_calls()
    shop.sandbox.fail_calls("cloudformation", "DeleteStack", "Throttling")
    process = shop.project.start(command, "--yes")

    def has_tried():
        return any(
            call.operation == "DeleteStack" and f"-{shop.key}-" in str(call.params) for call in shop.sandbox.calls()
        )

    wait_until(lambda: has_tried() or process.poll() is not None, "the first deletion")
    assert has_tried(), kill(shop.project, process)
    kill(shop.project, process)


@pytest.mark.parametrize("command", ["apply", "destroy"], ids=["removal", "destroy"])
def test_a_group_that_was_nearly_deleted_gets_its_safeguards_back(shop, command):
    shop.start(1)
    before = safeguards(shop)
    if command == "apply":
        shop.set_groups({})
    kill_before_a_stack_is_deleted(shop, command)
    shop.edit().apply()
    assert safeguards(shop) == before
    assert len(shop.serving()) == 1


def test_the_pod_identity_agent_stays_while_an_attached_file_needs_it(shop, tmp_path):
    # A self-managed group brings the agent for its drainer. Beside a managed one, a service account does.
    cluster = shop.project
    if shop.group["type"] == "managed":
        cluster.edit("serviceAccounts: {default/own: {}}")
    shop.start(1)
    guest = Project(shop.sandbox, tmp_path, cluster.name)
    guest.apply(json.dumps({"version": None, "attach": {"owner": "data"}, "serviceAccounts": {"data/app": {}}}))
    try:
        shop.set_groups({}).apply("serviceAccounts: null")
        assert shop.nodes() == []
        assert AGENT in cluster.aws("eks").list_addons(clusterName=cluster.name)["addons"]
    finally:
        guest.destroy()
