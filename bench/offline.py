"""`synth` against the CDK and EKS Blueprints, and `validate` against OpenTofu."""

import shutil
from pathlib import Path

from eksmith_sandbox import Sandbox

from . import job, peers, report
from .measure import Cost, Shell, expect, scratch
from .opentofu import OpenTofu
from .peers import EKSMITH

OUR_RUNS = 51
PEER_RUNS = 3


def synth() -> None:
    # Nothing here should call AWS. If a peer does, it reaches the sandbox.
    with Sandbox() as sandbox, scratch(sandbox.env) as shell:
        job.write(shell, job.reference(job.GROUPS))
        ours = _synth(shell, OUR_RUNS, EKSMITH, "synth", "--out", "out")
        again = shell.median(OUR_RUNS, EKSMITH, "synth", "--out", "out")
        node, packages = peers.node()
        # The app alone, without the `cdk` command that would start it: the best case for both.
        app = Shell(shell.directory, {**shell.env, "NODE_PATH": str(packages), "CDK_OUTDIR": "out"})
        arguments = (str(job.GROUPS), job.KEY_PAIR)
        cdk = _synth(app, PEER_RUNS, node, peers.SOURCES / "cdk.js", *arguments)
        blueprints = _synth(app, PEER_RUNS, node, "--no-opt", peers.SOURCES / "blueprints.js", *arguments)
    report.comparison(("`eksmith synth`", ours), ("CDK, aws-eks-v2", cdk), ("EKS Blueprints", blueprints))
    print(f"\nInto a directory that already has the templates, `eksmith synth` takes {report.seconds(again.wall)}.")
    ratio = min(min(peer.wall / ours.wall, peer.cpu / ours.cpu) for peer in (cdk, blueprints))
    report.target(
        "50x the faster peer, under 30 MB",
        f"{report.times(ratio)}, {ours.megabytes:.0f} MB",
        ratio >= 50 and ours.megabytes < 30,
    )


def _synth(shell: Shell, runs: int, *command: str | Path) -> Cost:
    out = shell.directory / "out"
    cost = shell.median(runs, *command, before=lambda: shutil.rmtree(out, ignore_errors=True))
    groups = sum(path.read_text().count('"AWS::EKS::Nodegroup"') for path in out.glob("*.template.json"))
    expect(groups == job.GROUPS, f"{job.GROUPS} managed groups in the templates, not {groups}")
    return cost


def validate() -> None:
    with Sandbox() as sandbox, scratch(sandbox.env) as shell:
        job.write(shell, job.reference(job.GROUPS))
        ours = shell.median(OUR_RUNS, EKSMITH, "validate")
        our_synth = _synth(shell, OUR_RUNS, EKSMITH, "synth", "--out", "out")
        tofu = OpenTofu(shell, job.GROUPS).median(PEER_RUNS, "validate")
    report.comparison(("`eksmith validate`", ours), ("`tofu validate`", tofu))
    reached = f"{report.seconds(ours.wall)} against {report.seconds(our_synth.wall)}"
    report.target("under the time of `synth`", reached, ours.wall < our_synth.wall)
