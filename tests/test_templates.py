"""Templates against AWS's own resource schemas and IAM data, as cfn-lint has them."""

import json
import re

import pytest
from cfnlint import api

from harness import ROOT, Directory

FEATURES = sorted(ROOT.glob("crates/eksmith-core/tests/synth/specs/*.yaml"))
EXAMPLES = sorted(ROOT.glob("examples/*.yaml"))
PARTITIONS = {"eu-west-1": "aws", "cn-north-1": "aws-cn", "us-gov-west-1": "aws-us-gov"}
# It advises a typed parameter for an image id. CloudFormation then refuses every update of a stack whose pinned image
# has been withdrawn.
IGNORED = ["W2506"]


def faults(folder, region):
    """One run for all of a spec's templates, since loading the rules takes longer than applying them."""
    config = api.ManualArgs(
        templates=[str(path) for path in folder.glob("out/*.template.json")], regions=[region], ignore_checks=IGNORED
    )
    return [f"{match.rule.id} {match.filename}: {match.message}" for match in api.lint_by_config(config)]


@pytest.mark.parametrize("region", PARTITIONS)
@pytest.mark.parametrize("path", FEATURES, ids=lambda path: path.stem)
def test_every_feature_in_every_partition(path, region, tmp_path):
    partition = PARTITIONS[region]
    spec = path.read_text().replace("eu-west-1", region).replace("arn:aws:", f"arn:{partition}:")
    if partition == "aws-us-gov":
        # GovCloud has no Fargate for EKS, and the spec's checks say so.
        spec = re.sub(r"(?m)^fargateProfiles:\n(  .*\n)+", "", spec)
    templates = Directory(tmp_path).write(spec).synthesize()
    assert faults(tmp_path, region) == []
    assert set(re.findall(r"arn:([\w-]+):", json.dumps(templates))) == {partition}


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_examples(path, tmp_path):
    spec = path.read_text()
    Directory(tmp_path).write(spec).synthesize()
    assert faults(tmp_path, re.search(r"(?m)^region: *([\w-]+)", spec)[1]) == []


def test_the_linter_sees_a_wrong_property_and_a_wrong_action(tmp_path):
    Directory(tmp_path).write(FEATURES[0].read_text()).synthesize()
    for path in tmp_path.glob("out/*.template.json"):
        text = path.read_text().replace("VPCZoneIdentifier", "VPCZoneIdentifiers")
        path.write_text(text.replace("sqs:ReceiveMessage", "sqs:Receive"))
    assert {"E3002", "W3037"} <= {fault.split()[0] for fault in faults(tmp_path, "eu-west-1")}
