"""Today's eksmith on an account that the first release made: it reads all of it, and replaces no node.

The tests share the account. Those that change it come last.
"""

import json
import re

import pytest

from eksmith_sandbox import Sandbox
from format_1 import EDITED, FILES, project_of, recorded, template_body
from format_1.rebuild import NewIds, rebuild, running_instances
from format_1.snapshot import applied_objects, basis, snapshot, synthesized
from harness import tags

KINDS = """network egress logs cluster oidc role node-access access addon service-account fargate-role fargate packages
    drainer autoscaler group"""
SYSTEMS = ["al2023", "al2", "bottlerocket", "windows2019", "windows2022", "windows2025"]


class Rebuilt:
    """A sandbox of its own with the recorded clusters. The attached file comes and goes with each test."""

    def __init__(self, sandbox):
        self.sandbox, self.ids = sandbox, NewIds()
        self.store, self.legacy, self.guest = (project_of(sandbox, sandbox.directory, file) for file in FILES)
        self.before = sandbox.leftovers()
        for file in "store", "legacy":
            rebuild(getattr(self, file), recorded(file), self.ids)


@pytest.fixture(scope="module")
def account():
    with Sandbox() as sandbox:
        rebuilt = Rebuilt(sandbox)
        # A pin that is lost would now show as a roll.
        sandbox.publish_images()
        yield rebuilt


@pytest.fixture
def guest(account):
    """Rebuilds the attached file from a recording, and sees that a destroy takes just that away again."""
    theirs = running_instances(account.store)

    def attach(state):
        rebuild(account.guest, state, account.ids)
        return account.guest

    yield attach
    account.guest.destroy()
    assert (snapshot(account.guest)["stacks"], running_instances(account.store)) == ({}, theirs)


@pytest.fixture(params=FILES)
def rebuilt(request, account, guest):
    """Each file's project, with its recording."""
    state = recorded(request.param)
    return guest(state) if request.param == "guest" else getattr(account, request.param), state


def by_part(state):
    return {stack["tags"]["eksmith:part"]: stack for stack in state["stacks"].values()}


def assert_apply_leaves_alone(project):
    instances = running_instances(project)
    project.sandbox.reset_calls()
    project.run("apply", "--yes")
    assert running_instances(project) == instances, "nodes were replaced"
    assert project.writes() == []


def test_the_recording_covers_every_kind_of_part_group_and_os(sandbox, tmp_path):
    parts = {part for file in FILES for part in by_part(recorded(file))}
    assert {part.split("/")[0] for part in parts} == set(KINDS.split())
    assert {"drainer/handler", "drainer/lambda", "autoscaler/clusterAutoscaler", "autoscaler/karpenter"} <= parts
    groups = set()
    for file in FILES:
        spec, stacks = project_of(sandbox, tmp_path, file).spec, by_part(recorded(file))
        for key, group in spec["nodeGroups"].items():
            system = (spec["defaults"] | (group or {})).get("os", "al2023")
            groups.add((stacks[f"group/{key}"]["outputs"]["GroupType"], system))
    assert groups == {(kind, system) for kind in ("managed", "selfManaged") for system in SYSTEMS}


@pytest.mark.parametrize("file", FILES)
def test_synth_writes_the_same_bytes(sandbox, tmp_path, file):
    assert synthesized(project_of(sandbox, tmp_path, file)) == recorded(file)["synth"]


@pytest.mark.parametrize("file", FILES)
def test_a_new_cluster_gets_the_same_names_tags_and_templates(request, sandbox, tmp_path, file):
    # Only the attached file needs a cluster to plan against.
    project = request.getfixturevalue("account").guest if file == "guest" else project_of(sandbox, tmp_path, file)
    project.run("plan", "--out", "new.plan")
    steps = json.loads((project.directory / "new.plan").read_text())["steps"]
    planned = [step["action"]["createStack"] for step in steps if "createStack" in step["action"]]
    stored = {re.sub(r"-2$", "-1", name): stack for name, stack in recorded(file)["stacks"].items()}
    assert sorted(each["stack"] for each in planned) == sorted(stored)
    for new in planned:
        old = stored[new["stack"]]
        assert (new["tags"], new["protected"], new["template"]) == (old["tags"], old["protected"], old["template"])
        assert template_body(new["template"]) == template_body(old["template"])


def test_it_is_read_whole_and_left_alone(account, rebuilt):
    project, state = rebuilt
    stacks = {part: account.ids.stack(stack) for part, stack in by_part(state).items()}
    found = by_part(snapshot(project))
    for key in "tags", "parameters", "outputs", "template", "protected":
        assert {part: it[key] for part, it in found.items()} == {part: it[key] for part, it in stacks.items()}

    project.run("plan", "--check")
    status, outputs = project.report("status"), project.outputs()
    assert (status["healthy"], status["missing"], status["stacks"]) == (True, [], []), json.dumps(status)
    ready = {key: group["ready"] for key, group in status["nodeGroups"].items()}
    assert ready == dict.fromkeys(project.spec["nodeGroups"], 1)
    assert outputs["cluster"]["endpoint"] == account.ids.within(state["cluster"]["endpoint"])
    for key in project.spec["nodeGroups"]:
        stored, shown = stacks[f"group/{key}"]["outputs"], outputs["nodeGroups"][key]
        assert (shown["name"], shown["roleArn"]) == (stored["GroupName"], stored["RoleArn"])
    for key in project.spec.get("serviceAccounts", {}):
        assert outputs["serviceAccounts"][key]["roleArn"] == stacks[f"service-account/{key}"]["outputs"]["RoleArn"]

    assert_apply_leaves_alone(project)
    assert applied_objects(project)[state["fieldManager"]] == account.ids.within(state["objects"])


def test_a_launch_template_that_differs_would_be_noticed(guest):
    state = recorded("guest")
    stack = by_part(state)["group/own"]
    data = stack["template"]["Resources"]["LaunchTemplate"]["Properties"]["LaunchTemplateData"]
    data["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"] += 1
    stack["template"]["Outputs"]["EksmithDigest"]["Value"] = stack["outputs"]["EksmithDigest"] = "another"
    project = guest(state)
    assert "group/own" in project.changes()
    with pytest.raises(AssertionError, match="nodes were replaced"):
        assert_apply_leaves_alone(project)


def test_the_basis_of_the_saved_plan_is_that_of_the_recording():
    assert basis(recorded("store")) == recorded("store.plan")["basis"]


def test_the_saved_plan_applies_and_replaces_no_node(account):
    store, plan = account.store, account.ids.within(recorded("store.plan"))
    saved, instances = store.directory / "saved.plan", running_instances(store)
    saved.write_text(json.dumps(plan))
    assert "has changed since" in store.run("apply", "--yes", "--plan", saved, status=2).stderr
    saved.write_text(json.dumps(plan | {"basis": basis(snapshot(store))}))
    store.run("apply", "--yes", "--plan", saved)
    store.run("plan", "--check", *EDITED)

    stacks = by_part(snapshot(store))
    assert instances < running_instances(store) and len(running_instances(store) - instances) == 1
    assert stacks.keys() ^ by_part(recorded("store")).keys() == {
        "group/added",
        "service-account/apps/reports",
        "oidc",
        "fargate/jobs",
        "fargate-role",
    }
    assert store.managed_group("web")["labels"] == {"tier": "front"}
    assert [tags(store.scaling_group(key)["Tags"])["rota"] for key in ("web", "batch")] == ["front", "batch"]
    assert store.scaling_group("batch")["MaxSize"] == 5
    assert "scheduler" in store.cluster()["logging"]["clusterLogging"][0]["types"]


def test_destroy_removes_all_of_it(account):
    account.store.destroy()
    account.legacy.destroy()
    assert account.sandbox.leftovers() == account.before
