"""What eksmith says about AWS, held against the data that AWS publishes through cfn-lint and moto."""

import json
import re
import sys

import botocore.session
import pytest
from moto.iam.aws_managed_policies import aws_managed_policies_data

from harness import ROOT, Directory, descend
from harness.node import eksmith
from harness.programs import run
from permissions import exists

POLICIES = {policy["Path"] + name for name, policy in json.loads(aws_managed_policies_data).items()}


def judge(folder):
    """Checks the actions and AWS managed policies of the templates in `folder`, and returns both."""
    templates = [json.loads(path.read_text())["Resources"] for path in folder.glob("*.template.json")]
    statements = [node for node in descend(templates) if isinstance(node, dict) and "Effect" in node]
    actions = {action for node in statements for action in descend(node.get("Action")) if isinstance(action, str)}
    policies = set(re.findall(r':iam::aws:policy(/[^"]+)', json.dumps(templates)))
    assert [action for action in actions if not exists(action)] == []
    assert policies - POLICIES == set()
    return actions, policies


def test_the_generated_tables_are_current():
    run(sys.executable, ROOT / "xtask/generate.py", "--check")


def test_presets_name_real_actions_and_policies(tmp_path):
    source = (ROOT / "crates/eksmith-core/src/catalog/presets.rs").read_text()
    accounts = {f"apps/{name.lower()}": {"presets": [name]} for name in re.findall(r'\("(\w+)", Permissions::', source)}
    eksmith(["synth", "--out", tmp_path], serviceAccounts=accounts, nodeGroups={"a": {}})
    actions, policies = judge(tmp_path)
    assert {"wafv2:AssociateWebACL", "route53:GetChange"} <= actions
    assert "/service-role/AmazonEFSCSIDriverPolicy" in policies


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.yaml")), ids=lambda path: path.stem)
def test_examples_name_real_actions_and_policies(tmp_path, example):
    Directory(tmp_path).run("synth", "--out", tmp_path, "-f", example)
    actions, _ = judge(tmp_path)
    assert "sts:AssumeRole" in actions


def test_every_eks_image_can_be_had(tmp_path):
    groups = [{"os": "al2023", "instanceTypes": ["inf2.xlarge"]}]
    for kind in ("m6i.large", "m6g.large", "g5.xlarge", "g5g.xlarge"):
        systems = [{"os": "al2023"}, {"os": "bottlerocket"}, {"os": "bottlerocket", "fips": True}]
        groups += [system | {"instanceTypes": [kind]} for system in systems]
    groups += [{"os": f"windows{year}", "variant": kind} for year in (2019, 2022, 2025) for kind in ("core", "full")]
    al2 = [{"os": "al2", "instanceTypes": [kind]} for kind in ("m6i.large", "m6g.large", "g5.xlarge")]
    found = set()
    for version, some in (("1.36", groups), ("1.32", al2)):
        named = {f"g{index}": group for index, group in enumerate(some)}
        eksmith(["synth", "--out", tmp_path / version], version=version, nodeGroups=named)
        templates = [json.loads(path.read_text()) for path in (tmp_path / version).glob("*.template.json")]
        found |= {node["AmiType"] for node in descend(templates) if isinstance(node, dict) and "AmiType" in node}
    published = botocore.session.get_session().get_service_model("eks").shape_for("AMITypes").enum
    assert found == set(published) - {"CUSTOM"}
