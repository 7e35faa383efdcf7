"""The reference job as an eksmith spec. peers/ has the same job for each peer."""

from pathlib import Path

import yaml

from eksmith_sandbox import ACCOUNT, Sandbox
from eksmith_sandbox.names import DEFAULT_REGION, Json

from .measure import Cost, Shell
from .peers import EKSMITH

GROUPS = 30
KEY_PAIR = "ops"
SPEC = "eksmith.yaml"


def base(name: str = "shop") -> Json:
    """A cluster with no groups."""
    return {"name": name, "region": DEFAULT_REGION, "version": "1.35", "network": {"zones": 2}}


def reference(groups: int) -> Json:
    """The three add-ons are eksmith's defaults."""
    spot = {"type": "selfManaged", "spot": True, "instanceTypes": ["m5.large", "m5a.large"]}
    return base() | {
        "controlPlane": {"logs": "all"},
        "access": {"admins": [f"arn:aws:iam::{ACCOUNT}:role/admin"]},
        "nodeGroups": {"spot": spot} | {f"team-{number}": _managed(f"team-{number}") for number in range(groups)},
    }


def _managed(team: str) -> Json:
    return {
        "instanceTypes": ["m5.large"],
        "size": {"min": 1, "desired": 1, "max": 3},
        "role": {"managedPolicies": ["AmazonS3ReadOnlyAccess"]},
        "labels": {"team": team},
        "taints": [f"team={team}:NoSchedule"],
        "kubelet": {"maxPods": 29},
        "bootstrap": {"before": f"echo {team} > /etc/team\n"},
        # No security group can exist before its VPC does, so the extra one is the one that this makes.
        "ssh": {"keyName": KEY_PAIR, "cidrs": ["10.0.0.0/16"]},
        "volume": {"size": 50, "encrypted": True},
    }


def prepare(sandbox: Sandbox) -> None:
    """Makes what the job names and does not create."""
    sandbox.client("ec2").create_key_pair(KeyName=KEY_PAIR)
    sandbox.add_caller("admin")


def write(shell: Shell, spec: Json, name: str = SPEC) -> Path:
    path = shell.directory / name
    path.write_text(yaml.safe_dump(spec, sort_keys=False))
    return path


def apply(shell: Shell, spec: Json) -> Cost:
    write(shell, spec)
    return shell.once(EKSMITH, "apply", "--yes")
