"""Writes `recorded/` from what a binary does on the sandbox. It was run once, with the binary of commit 568e032:

PYTHONPATH=sandbox:tests target/sandbox/venv/bin/python -m format_1.record PATH_OF_EKSMITH
"""

import json
import sys
from pathlib import Path

from eksmith_sandbox import Sandbox

from . import EDITED, FILES, RECORDED, SPECS, project_of
from .snapshot import applied_objects, snapshot, synthesized

# How deep the resources of a recorded stack lie.
DEEPEST_BREAK = 5
WIDTH = 160


def laid_out(value, depth=0):
    """JSON with short values, and each resource of a template, on one line."""
    line = json.dumps(value)
    too_deep = depth >= DEEPEST_BREAK and isinstance(value, dict) and "Resources" not in value
    if len(line) <= WIDTH or not isinstance(value, dict | list) or too_deep:
        return line
    if isinstance(value, dict):
        items, ends = [f"{json.dumps(key)}: {laid_out(item, depth + 1)}" for key, item in value.items()], "{}"
    else:
        items, ends = [laid_out(item, depth + 1) for item in value], "[]"
    indent = "\n" + " " * depth
    return f"{ends[0]}{indent} " + f",{indent} ".join(items) + indent + ends[1]


def write(name, value):
    RECORDED.mkdir(exist_ok=True)
    (RECORDED / f"{name}.json").write_text(laid_out(value) + "\n")


def record(sandbox, program):
    projects = {file: project_of(sandbox, sandbox.directory, file) for file in FILES}
    store, seen = projects["store"], set()
    store.run("apply", "--yes", "-f", "eksmith.yaml", "-f", SPECS / "store.earlier.yaml", program=program)
    for file, project in projects.items():
        project.run("apply", "--yes", program=program)
        project.run("plan", "--check", program=program)
        objects = applied_objects(project)
        [manager] = objects.keys() - seen
        seen.add(manager)
        kubernetes = {"fieldManager": manager, "objects": objects[manager]}
        write(file, snapshot(project) | kubernetes | {"synth": synthesized(project, program=program)})
    store.run("plan", *EDITED, "--out", "saved.plan", program=program)
    write("store.plan", json.loads((store.directory / "saved.plan").read_text()))


if __name__ == "__main__":
    with Sandbox() as running:
        record(running, Path(sys.argv[1]).resolve())
