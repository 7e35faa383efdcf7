"""Edits to a running cluster, with a Deployment under a disruption budget. The tests share one cluster."""

import json
from contextlib import contextmanager

import pytest

from eksmith_sandbox.kube.workloads import wait_until
from harness import Project, tags

REPLICAS, BUDGET = 6, 5


@pytest.fixture(scope="module")
def live(sandbox, tmp_path_factory):
    project = Project(sandbox, tmp_path_factory.mktemp("live"), "live")
    before = project.leftovers()
    project.apply(
        "{version: '1.34', autoscaler: clusterAutoscaler, defaults: {autoscale: false}, nodeGroups: {system: {}}}"
    )
    yield project
    project.destroy()
    assert project.leftovers() == before


@pytest.fixture
def web(live, request):
    """Sets the group `web`, which alone runs the Deployment, and takes both away afterwards."""
    workloads = live.workloads(request.node.name.lower().translate(str.maketrans("_[", "--", "]"))[-50:].strip("-"))

    def set_group(settings):
        labels = {"labels": {"pool": "web"} | settings.get("labels", {})}
        groups = live.spec["nodeGroups"] | {"web": settings | labels}
        return live.edit(json.dumps({"nodeGroups": groups}))

    def start(settings, budget=BUDGET):
        set_group(settings).apply()
        workloads.deploy("web", REPLICAS, min_available=budget, pod_spec={"nodeSelector": {"pool": "web"}})
        workloads.await_ready("web")

    @contextmanager
    def stays_up():
        with workloads.watch_availability("web") as availability:
            yield
            workloads.await_ready("web")
        assert availability.lowest >= BUDGET

    set_group.start, set_group.stays_up = start, stays_up
    yield set_group
    live.sandbox.reset_faults()
    for kind in "apis/policy/v1/namespaces/{}/poddisruptionbudgets", "apis/apps/v1/namespaces/{}/deployments":
        workloads.api.call("DELETE", "/" + kind.format(workloads.namespace))
    live.apply("nodeGroups: {system: {}}")


def test_a_label_a_size_and_a_role_change_in_place(live):
    live.apply("nodeGroups: {system: {}, a: {role: {}, labels: {tier: web}}}")
    nodes = live.instance_ids("a")
    shown = live.apply(
        "nodeGroups: {system: {}, a: {role: {managedPolicies: [AmazonSQSFullAccess]}, labels: {tier: api},"
        " size: {min: 3, max: 7}}}"
    )
    assert "labels.tier: web → api" in shown and "No node will be drained" in shown
    group = live.managed_group("a")
    assert (group["labels"], group["scalingConfig"]) == (
        {"tier": "api"},
        {"minSize": 3, "desiredSize": 3, "maxSize": 7},
    )
    assert "AmazonSQSFullAccess" in live.attached_policies(live.outputs()["nodeGroups"]["a"]["roleName"])
    assert nodes < live.instance_ids("a")
    live.apply("nodeGroups: {system: {}}")


def test_adding_and_removing_a_group_leaves_the_others_untouched(live):
    system, before = live.managed_group("system"), live.leftovers()
    live.sandbox.reset_calls()
    live.apply("nodeGroups: {added: {type: selfManaged, role: {}}, system: {}}")
    assert len(live.ready_nodes()) == 4
    live.apply("nodeGroups: {system: {}}")
    assert not [call for call in live.writes() if "system-" in json.dumps(call.params).replace("system-cluster", "")]
    assert live.managed_group("system") == system
    assert [each for each in live.leftovers() if each not in before] == []


@pytest.mark.parametrize(
    ("kind", "strategy", "edit", "effect"),
    [
        ("managed", "rolling", {"instanceTypes": ["m6i.large"]}, "replace"),
        ("managed", "rolling", {"volume": {"size": 60}, "labels": {"new": "yes"}}, "roll"),
        ("managed", "blueGreen", {"volume": {"size": 60}}, "replace"),
        ("selfManaged", "rolling", {"instanceTypes": ["m7g.large"]}, "roll"),
        ("selfManaged", "blueGreen", {"volume": {"size": 60}}, "replace"),
        ("selfManaged", "rolling", {"type": "managed"}, "replace"),
    ],
)
def test_new_nodes_take_over_within_the_budget(live, web, kind, strategy, edit, effect):
    group = {"type": kind, "size": {"min": 1, "max": 3}, "update": {"strategy": strategy}}
    web.start(group)
    live.aws("autoscaling").set_desired_capacity(
        AutoScalingGroupName=live.scaling_group("web")["AutoScalingGroupName"], DesiredCapacity=3
    )
    wait_until(lambda: len(live.ready_nodes()) == 5, "the added nodes")
    old, role = live.instance_ids("web"), live.outputs()["nodeGroups"]["web"]["roleArn"]
    change = web(group | edit).changes()["group/web"]
    assert (change["effect"], change["nodes"], change["drains"]) == (effect, 3, 3)
    with web.stays_up():
        live.apply()
    new = live.instance_ids("web")
    assert len(new) == 3 and not new & old
    assert live.outputs()["nodeGroups"]["web"]["roleArn"] == role
    assert live.scaling_group("web")["SuspendedProcesses"] == []


def test_cloudformation_rolls_with_signals_and_the_function_drains(live, web, drainer_package):
    live.edit(f"drainer: {{kind: lambda, package: {drainer_package}}}")
    group = {"type": "selfManaged", "update": {"strategy": "cloudFormation"}}
    web.start(group)
    old = live.instance_ids("web")
    with web.stays_up():
        web(group | {"volume": {"size": 60}}).apply()
    assert len(live.instance_ids("web") - old) == 2
    live.edit("drainer: null")


@pytest.mark.parametrize("kind", ["managed", "selfManaged"])
def test_a_shrink_drains_the_nodes_that_go(live, web, kind):
    web.start({"type": kind, "size": {"min": 3, "max": 4}})
    old = live.instance_ids("web")
    with web.stays_up():
        assert "draining 2 nodes" in web({"type": kind, "size": {"min": 1, "max": 1}}).apply()
    assert len(live.instance_ids("web") & old) == 1


@pytest.mark.parametrize("edit", [{"spot": True}, {"volume": {"size": 60}}], ids=["replacement", "roll"])
def test_old_nodes_keep_serving_if_new_ones_never_join(live, web, edit):
    group = {"type": "selfManaged", "update": {"readyTimeout": "2s"}}
    web.start(group | {"update": {}})
    old = live.instance_ids("web")
    live.sandbox.block_joins()
    with web.stays_up():
        assert "Ready" in web(group | edit).run("apply", "--yes", status=1).stderr
        serving = {
            node["spec"]["providerID"].rsplit("/", 1)[1]
            for node in live.ready_nodes()
            if not node["spec"].get("unschedulable")
        }
        assert old <= serving
        live.sandbox.reset_faults()
        web(group | {"update": {}}).apply()
    assert len(live.instance_ids("web")) == 2


def test_a_blocking_budget_is_named_in_the_plan_and_stops_the_drain(live, web):
    group = {"update": {"drainTimeout": "2s"}}
    web.start(group, budget=REPLICAS)
    old = live.instance_ids("web")
    [budget] = web(group | {"spot": True}).changes()["group/web"]["blockingBudgets"]
    assert f"budget {budget} would block" in live.run("plan", "--format", "markdown").stdout
    with web.stays_up():
        assert budget in live.run("apply", "--yes", status=1).stderr.rsplit("error", 1)[1]
    # The edit is taken back. The pods never moved, so the old group serves again.
    web(group).apply()
    assert live.instance_ids("web") == old
    assert not any(node["spec"].get("unschedulable") for node in live.ready_nodes())


def test_drift_is_shown_and_mended(live):
    live.apply("nodeGroups: {system: {}, a: {labels: {tier: web}, tags: {team: data}}, b: {}}")
    eks, a = live.aws("eks"), live.managed_group("a")
    named = {"clusterName": "live", "nodegroupName": a["nodegroupName"]}

    def finish(update, **group):
        wait_until(
            lambda: (
                eks.describe_update(name="live", updateId=update["update"]["id"], **group)["update"]["status"]
                == "Successful"
            ),
            "the update",
        )

    labels = {"addOrUpdateLabels": {"extra": "x"}, "removeLabels": ["tier"]}
    finish(
        eks.update_nodegroup_config(**named, labels=labels, scalingConfig={"maxSize": 9}),
        nodegroupName=a["nodegroupName"],
    )
    finish(eks.update_cluster_config(name="live", logging={"clusterLogging": [{"types": ["audit"], "enabled": True}]}))
    asg = {"ResourceId": live.scaling_group("a")["AutoScalingGroupName"], "ResourceType": "auto-scaling-group"}
    live.aws("autoscaling").delete_tags(Tags=[asg | {"Key": "team"}])
    live.aws("autoscaling").create_or_update_tags(
        Tags=[asg | {"Key": "theirs", "Value": "x", "PropagateAtLaunch": False}]
    )
    b = live.managed_group("b")["nodegroupName"]
    eks.delete_nodegroup(clusterName="live", nodegroupName=b)
    wait_until(lambda: b not in eks.list_nodegroups(clusterName="live")["nodegroups"], "the deletion")

    assert {part: len(change["drift"]) for part, change in live.changes().items()} == {
        "cluster": 1,
        "group/a": 3,
        "group/b": 1,
    }
    live.apply()
    assert not any(each["enabled"] for each in live.cluster()["logging"]["clusterLogging"])
    live.aws("logs").delete_log_group(logGroupName="/aws/eks/live/cluster")
    a = live.managed_group("a")
    assert (a["labels"], a["scalingConfig"]["maxSize"], live.managed_group("b")["status"]) == (
        {"tier": "web"},
        4,
        "ACTIVE",
    )
    assert {"team": "data", "theirs": "x"}.items() <= tags(live.scaling_group("a")["Tags"]).items()

    # Only EKS's own roll keeps the Auto Scaling group, with the tags that others gave it.
    live.apply("nodeGroups: {system: {}, a: {labels: {tier: web}, asgTags: {rota: ops}, update: {strategy: eks}}}")
    found = tags(live.scaling_group("a")["Tags"])
    assert (found.get("team"), found["rota"], found["theirs"]) == (None, "ops", "x")
    live.apply("nodeGroups: {system: {}}")


def test_a_saved_plan_is_done_as_reviewed_or_refused(live):
    live.edit("nodeGroups: {system: {labels: {reviewed: 'yes'}}}").run("plan", "--out", "reviewed.plan")
    assert "not a saved plan" in live.run("plan", "--out", "eksmith.yaml", status=2).stderr
    live.edit("nodeGroups: {system: {labels: {unreviewed: 'yes'}}}").run("apply", "--yes", "--plan", "reviewed.plan")
    assert live.managed_group("system")["labels"] == {"reviewed": "yes"}
    assert "has changed since" in live.run("apply", "--yes", "--plan", "reviewed.plan", status=2).stderr
    live.apply("nodeGroups: {system: {}}")


def test_guards(live):
    said = live.refused("network: {cidr: 10.9.0.0/16}")
    assert "network.cidr" in said and "eksmith.yaml:" in said
    assert "no admin" in live.refused("access: {creator: false}")
    assert "cannot go back" in live.refused("version: '1.33'")


def test_a_named_role_cannot_move_to_another_path_under_its_name(live):
    live.apply("nodeGroups: {system: {}, a: {role: {name: live-a}}}")
    assert "live-a" in live.refused("nodeGroups: {system: {}, a: {role: {name: live-a, path: /nodes/}}}")
    assert "replace" in live.apply("nodeGroups: {system: {}, a: {role: {name: live-b, path: /nodes/}}}")
    assert live.managed_group("a")["nodeRole"].endswith(":role/nodes/live-b")
    live.apply("nodeGroups: {system: {}}")


def test_a_new_image_waits_to_be_asked_for(live, web):
    web.start({"type": "selfManaged"})
    old = live.instance_ids("web"), live.instance_ids("system")
    live.sandbox.publish_images(live.region)
    live.run("plan", "--check")
    with web.stays_up():
        live.apply(None, "--refresh-images", "--only", "web")
    assert not live.instance_ids("web") & old[0] and live.instance_ids("system") == old[1]


def test_an_upgrade_over_two_minors(live, web):
    live.edit("nodeGroups: {system: {}, own: {type: selfManaged, labels: {pool: web}}}")
    web.start({})
    live.sandbox.set_insights("live", [{"name": "Deprecated APIs removed in 1.35", "status": "ERROR"}])
    assert "Deprecated APIs" in live.refused("version: '1.36'")
    live.sandbox.set_insights("live", [])
    with web.stays_up():
        live.apply("version: '1.36'")
    assert live.cluster()["version"] == "1.36"
    assert [node["status"]["nodeInfo"]["kubeletVersion"][:6] for node in live.ready_nodes()] == ["v1.36."] * 6
    assert (
        live.aws("eks")
        .describe_addon(clusterName="live", addonName="kube-proxy")["addon"]["addonVersion"]
        .startswith("v1.36.")
    )
    assert "cluster-autoscaler:v1.36." in json.dumps(live.kubectl("get", "deployments", "-n", "kube-system"))


def test_a_control_plane_that_eks_upgraded(live):
    version = live.sandbox.force_upgrade("live")
    assert f'version: "{version}"' in live.refused()
    assert "EKS has upgraded the control plane" in live.apply(f"version: '{version}'")
    assert live.managed_group("system")["version"] == version
