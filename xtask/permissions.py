"""The page of IAM policies: from eksmith's table of actions, and the handlers of the types that synth writes."""

import fnmatch
import json
import os
import subprocess
import tempfile
import textwrap
from collections.abc import Iterable
from functools import cache
from importlib import resources
from pathlib import Path

from cfnlint.schema import PROVIDER_SCHEMA_MANAGER

ROOT = Path(__file__).parent.parent
ACTIONS = ROOT / "crates/eksmith-deploy/iam-actions.txt"
EKSMITH = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug/eksmith"
# Between them they use every feature.
SPECS = [*ROOT.glob("crates/eksmith-core/tests/synth/specs/*.yaml"), *ROOT.glob("examples/*.yaml")]
PUBLISHED = json.loads(resources.files("cfnlint.data.AdditionalSpecs").joinpath("Policies.json").read_text())

ONLY_FOR_LAMBDA = ("AWS::Lambda::", "AWS::S3::", "AWS::IAM::Policy")
# Handlers also list what serves properties that no template has, such as a function's file system.
SERVICES = {"autoscaling", "ec2", "eks", "elasticloadbalancing", "events", "iam", "kms", "logs", "sqs", "ssm"}
LAMBDA_SERVICES = {"ec2", "iam", "kms", "lambda", "s3"}

PAGE = """\
<!-- Written by `cargo xtask generate`. Do not edit. -->
# IAM permissions

| To run | Attach |
|---|---|
| `plan`, `status`, `outputs`, `kubeconfig`, `drain` | [Read](#read) |
| `apply`, `destroy`, `unlock` | Read, [Write](#write) and [Stacks](#stacks) |
| the same, with `drainer: lambda` | those three and [Lambda](#lambda) |

Each fits a managed policy, in any partition. The other commands, `token` included, need no permission.

- Stacks can make a role with any policy and pass it on, so whoever has it can become an administrator.
- A read-only check that is denied is reported as skipped, and does not block a run.
- A KMS key's own policy must admit the caller too.
- Access to Kubernetes comes from an access entry, not from IAM. Applying and draining need `clusterAdmin`.

The policies are tested against the calls that the sandbox receives. AWS has not enforced them on a run.

## Read

{read}

## Write

The calls that eksmith makes itself.

{write}

## Stacks

CloudFormation acts with the caller's rights. These are the ones that AWS's resource schemas list for the types
in eksmith's templates, less those of services that the templates never reach.

{stacks}

## Lambda

The function and the bucket for its package.

{function}
"""


def exists(action: str) -> bool:
    """Whether AWS publishes the action, or one that the pattern matches."""
    service, name = action.lower().split(":")
    return bool(fnmatch.filter(PUBLISHED.get(service, {}).get("Actions", ()), name))


def covers(actions: Iterable[str], action: str) -> bool:
    return any(fnmatch.fnmatchcase(action.lower(), pattern.lower()) for pattern in actions)


def own_actions(*purposes: str) -> dict[str, str]:
    """The actions of eksmith's own calls that have one of these purposes, each with the resources it must reach."""
    rows = (line.split() for line in ACTIONS.read_text().splitlines() if not line.startswith("#"))
    return {action: resource for action, purpose, resource in rows if purpose in purposes}


@cache
def resource_types() -> frozenset[str]:
    """The types in the templates that `eksmith synth` writes."""
    with tempfile.TemporaryDirectory() as out:
        for index, spec in enumerate(SPECS):
            command = [str(EKSMITH), "synth", "-f", str(spec), "--out", f"{out}/{index}"]
            ran = subprocess.run(command, capture_output=True, text=True)
            if ran.returncode != 0:
                raise RuntimeError(ran.stderr)
        templates = [json.loads(path.read_text()) for path in Path(out).glob("*/*.template.json")]
    return frozenset(resource["Type"] for template in templates for resource in template["Resources"].values())


def _handled(kinds: Iterable[str], services: set[str]) -> set[str]:
    actions = set()
    for kind in kinds:
        schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema("us-east-1", kind).schema
        handlers = [handler for name, handler in schema.get("handlers", {}).items() if name != "list"]
        for handler in [*handlers, schema.get("tagging", {})]:
            actions |= set(handler.get("permissions", ()))
    # Some schemas name an API operation for which IAM has no action.
    return {action for action in actions if action.split(":")[0] in services and exists(action)}


def _policy(actions: set[str], reach: dict[str, str]) -> str:
    by_resource: dict[str, list[str]] = {}
    for action in sorted(actions):
        if not covers((other for other in actions if other != action and ("*" in other or other < action)), action):
            resource = next((arn for pattern, arn in reach.items() if covers([pattern], action)), "*")
            by_resource.setdefault(resource, []).append(action)
    statements = (
        f'  {{"Effect": "Allow", "Resource": "{resource}", "Action": [\n'
        + textwrap.fill(json.dumps(listed)[1:-1], 116, initial_indent="    ", subsequent_indent="    ")
        + "\n  ]}"
        for resource, listed in sorted(by_resource.items())
    )
    return '```json\n{"Version": "2012-10-17", "Statement": [\n' + ",\n".join(statements) + "\n]}\n```"


def page() -> str:
    read, write = own_actions("Read"), own_actions("ReadToWrite", "Write")
    for_lambda = {kind for kind in resource_types() if kind.startswith(ONLY_FOR_LAMBDA)}
    stacks = _handled(resource_types() - for_lambda, SERVICES)
    function = {action for action in _handled(for_lambda, LAMBDA_SERVICES) if not covers(stacks, action)}
    return PAGE.format(
        read=_policy(set(read), read),
        write=_policy(set(write), write),
        stacks=_policy(stacks, {}),
        function=_policy(function, {"s3:*": write["s3:PutObject"]}),
    )
