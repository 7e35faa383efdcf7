"""docs/permissions.md, held against AWS's list of actions, eksmith's own table, and what a cluster's life calls."""

import json
import re

from permissions import ROOT, covers, exists, own_actions, resource_types

PAGE = (ROOT / "docs/permissions.md").read_text()
POLICIES = {name: json.loads(text) for name, text in re.findall(r"## (\w+)\n.*?```json(.*?)```", PAGE, re.DOTALL)}
# Where IAM's names differ from the API's.
PREFIXES = {"elb": "elasticloadbalancing", "elbv2": "elasticloadbalancing"}
RENAMED = {"s3:ListObjectVersions": "s3:ListBucketVersions", "s3:DeleteObject": "s3:DeleteObjectVersion"}


def allowed(*names):
    return {action for name in names for statement in POLICIES[name]["Statement"] for action in statement["Action"]}


def uncovered(sandbox, *names):
    # The function has a role of its own, so only the first caller counts.
    recorded = sandbox.calls()
    calls = [call for call in recorded if call.caller == recorded[0].caller]
    actions = {f"{PREFIXES.get(call.service, call.service)}:{call.operation}" for call in calls}
    assert actions
    return {action for action in actions if not covers(allowed(*names), RENAMED.get(action, action))}


def test_each_policy_names_real_actions_and_fits_a_managed_policy():
    assert list(POLICIES) == ["Read", "Write", "Stacks", "Lambda"]
    assert [action for action in allowed(*POLICIES) if not exists(action)] == []
    for policy in POLICIES.values():
        assert len(json.dumps(policy, separators=(",", ":"))) <= 6144
    assert [action for action in allowed("Read") if not re.search(":(Describe|Get|List)", action)] == []


def test_every_action_that_a_call_can_name_is_allowed():
    named = set(own_actions("Read", "ReadToWrite", "Write"))
    assert {"eks:DescribeCluster", "elasticloadbalancing:DescribeTags"} <= named
    assert named == allowed("Read", "Write")


def test_the_policies_cover_a_clusters_life(sandbox, project, drainer_package):
    earlier = len(sandbox.templates())
    project.apply(f"""
        name: permitted
        controlPlane: {{logs: [api]}}
        drainer: {{kind: lambda, package: {drainer_package}}}
        nodeGroups: {{a: {{size: {{desired: 1}}}}, b: {{type: selfManaged, size: {{desired: 1}}}}}}
    """)
    project.edit("defaults: {labels: {tier: web}}")
    assert uncovered(sandbox, "Read", "Write") == set()

    sandbox.reset_calls()
    for command in "plan", "status", "outputs", "kubeconfig":
        project.run(command)
    assert uncovered(sandbox, "Read") == set()

    project.apply()
    project.destroy()
    assert uncovered(sandbox, "Read", "Write") == set()
    templates = [json.loads(template["body"]) for template in sandbox.templates()[earlier:]]
    deployed = {resource["Type"] for template in templates for resource in template["Resources"].values()}
    assert "AWS::Lambda::Function" in deployed and deployed <= resource_types()
