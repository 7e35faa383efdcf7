"""An account as the first release left it on the sandbox, and a plan that it saved.

`record.py` wrote `recorded/` from `specs/`. Both stand for what users have, so neither may be changed to suit a test.
"""

import io
import json
import zipfile
from pathlib import Path

from harness import Project

SPECS = Path(__file__).with_name("specs")
RECORDED = Path(__file__).with_name("recorded")
# In an order that they can be applied in.
FILES = ["store", "legacy", "guest"]
EDITED = ("-f", "eksmith.yaml", "-f", SPECS / "store.edit.yaml")


def recorded(name):
    return json.loads((RECORDED / f"{name}.json").read_text())


def template_body(template):
    """The bytes that format 1 sends to CloudFormation."""
    return json.dumps(template, separators=(",", ":"))


def lambda_package():
    """Always the same bytes, since its digest is stored. No test ends a node that it would drain."""
    package = io.BytesIO()
    with zipfile.ZipFile(package, "w") as opened:
        opened.writestr(zipfile.ZipInfo("bootstrap"), "#!/bin/sh\n")
    return package.getvalue()


def project_of(sandbox, folder, file):
    """A directory with one of the specs, in an account that has the roles which the specs name."""
    for role in "platform", "developer":
        sandbox.add_caller(role)
    project = Project(sandbox, folder / file).write((SPECS / f"{file}.yaml").read_text())
    (project.directory / "drainer.zip").write_bytes(lambda_package())
    return project
