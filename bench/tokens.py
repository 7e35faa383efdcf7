"""`token`, which kubectl runs on every call, against the AWS CLI."""

import json

from eksmith_sandbox import Sandbox
from eksmith_sandbox.names import DEFAULT_REGION

from . import peers, report
from .measure import expect, scratch


def run() -> None:
    region = ("--region", DEFAULT_REGION)
    with Sandbox() as sandbox, scratch(sandbox.env) as shell:
        ours = shell.median(51, peers.EKSMITH, "token", "--cluster", "shop", *region)
        theirs = shell.median(5, peers.aws_cli(), "eks", "get-token", "--cluster-name", "shop", *region)
    for cost in (ours, theirs):
        expect(json.loads(cost.output)["status"]["token"].startswith("k8s-aws-v1."), "a token")
    report.comparison(("`eksmith token`", ours), ("`aws eks get-token`", theirs))
    ratio = theirs.wall / ours.wall
    report.target("20x", report.times(ratio), ratio >= 20)
