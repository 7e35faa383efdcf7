"""What a run does when AWS turns out otherwise than the plan expected. The tests share one cluster."""

import json
import time

import pytest

from eksmith_sandbox.kube.workloads import wait_until
from harness import Project, tags
from harness.clock import SkippingClock

GROUPS = {"web": {}, "own": {"type": "selfManaged"}}
# A little longer than a run takes to renew its lease, and far less than the lease lasts.
STEP = 21


@pytest.fixture(scope="module")
def shared(sandbox, tmp_path_factory):
    project = Project(sandbox, tmp_path_factory.mktemp("safeguards"), "safeguards", "eu-north-1")
    project.edit("{network: {zones: 2}, drainer: none, defaults: {size: {min: 1, max: 2}}}")
    with_groups(project).apply()
    yield project
    project.destroy()


@pytest.fixture
def live(shared):
    yield shared
    shared.sandbox.reset_faults()
    shared.sandbox.set_time_scale(0)
    shared.run("unlock")
    with_groups(shared).apply()


def with_groups(project, **groups):
    return project.edit(json.dumps({"nodeGroups": GROUPS | groups}))


def count_calls(project, operation):
    return [call.operation for call in project.sandbox.calls()].count(operation)


@pytest.mark.parametrize(
    "edit", [{"added": {}}, {"own": GROUPS["own"] | {"labels": {"tier": "new"}}}], ids=["new-managed", "roll"]
)
def test_instances_that_run_for_minutes_without_joining_are_named_while_it_waits(live, sandbox, tmp_path, edit):
    clock, log = SkippingClock(tmp_path), tmp_path / "log"
    sandbox.block_joins()
    sandbox.set_time_scale(0, timeouts=1)
    with_groups(live, **edit)
    with log.open("w") as said, live.start("apply", "--yes", env=clock.env, stderr=said) as process:
        try:
            wait_until(lambda: sandbox.join_refusals(live.region), "an instance that does not join")
            [stuck] = sandbox.join_refusals(live.region)
            started = time.monotonic()
            while "Likely cause" not in log.read_text():
                assert process.poll() is None and clock.skipped < 600, log.read_text()
                renewals = count_calls(live, "PutParameter")
                clock.skip(process, STEP)
                wait_until(lambda seen=renewals: count_calls(live, "PutParameter") > seen, "the lease's renewal")
                time.sleep(0.1)
            assert process.poll() is None
        finally:
            process.kill()
    assert clock.skipped + time.monotonic() - started >= 240
    *_, warning, cause = (line for line in log.read_text().splitlines() if "warning" in line or "Likely" in line)
    assert (
        warning.endswith(f"after minutes of running, not Ready nodes: {stuck}")
        and f"group/{next(iter(edit))}" in warning
    )
    assert "cannot reach the cluster" in cause and "get-console-output" in cause


def group_stack(project, key):
    stacks = project.aws("cloudformation").describe_stacks()["Stacks"]
    ours = {"eksmith:owner": project.name, "eksmith:part": f"group/{key}"}.items()
    [stack] = [each for each in stacks if ours <= tags(each["Tags"]).items()]
    return stack


def saved_update(project):
    """A saved plan, and its one stack update."""
    project.run("plan", "--out", "saved.plan")
    plan = json.loads((project.directory / "saved.plan").read_text())
    [update] = [step["action"]["updateStack"] for step in plan["steps"] if "updateStack" in step["action"]]
    return plan, update


def assert_stops(project, plan, loss):
    stack, nodes = group_stack(project, "own"), project.instance_ids("own")
    (project.directory / "edited.plan").write_text(json.dumps(plan))
    project.sandbox.reset_calls()
    said = project.run("apply", "--yes", "--plan", "edited.plan", status=1).stderr
    assert f"the update would {loss}, which the plan did not show" in said
    assert f"Stack {stack['StackName']} is unchanged" in said
    assert (count_calls(project, "CreateChangeSet"), count_calls(project, "ExecuteChangeSet")) == (1, 0)
    assert project.aws("cloudformation").list_change_sets(StackName=stack["StackName"])["Summaries"] == []
    assert (group_stack(project, "own"), project.instance_ids("own")) == (stack, nodes)


def test_an_update_stops_at_a_replacement_that_the_plan_did_not_show(live):
    plan, update = saved_update(with_groups(live, own=GROUPS["own"] | {"asgTags": {"rota": "ops"}}))
    update["deployment"]["template"]["Resources"]["Group"]["Properties"]["AutoScalingGroupName"] = "another"
    assert_stops(live, plan, "replace Group (AWS::AutoScaling::AutoScalingGroup)")


def test_an_update_removes_a_resource_only_if_the_plan_showed_it(live):
    api, stack = live.aws("cloudformation"), group_stack(live, "own")
    template = api.get_template(StackName=stack["StackName"])["TemplateBody"]
    template["Resources"]["ByHand"] = {"Type": "AWS::SQS::Queue"}
    # A plan reads only those templates whose digest differs.
    template["Outputs"]["EksmithDigest"]["Value"] = "another"
    kept = [{"ParameterKey": each["ParameterKey"], "UsePreviousValue": True} for each in stack["Parameters"]]
    api.update_stack(StackName=stack["StackName"], TemplateBody=json.dumps(template), Parameters=kept)
    wait_until(lambda: group_stack(live, "own")["StackStatus"] == "UPDATE_COMPLETE", "the update")

    plan, update = saved_update(live)
    assert update["mayLose"] == ["ByHand"]
    update["mayLose"] = []
    assert_stops(live, plan, "remove ByHand (AWS::SQS::Queue)")
    live.run("apply", "--yes", "--plan", "saved.plan")
    assert "ByHand" not in api.get_template(StackName=stack["StackName"])["TemplateBody"]["Resources"]
