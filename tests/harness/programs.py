"""Finds and runs the programs under test."""

import os
import subprocess
from pathlib import Path

from eksmith_sandbox.names import TOOLS_BIN

ROOT = Path(__file__).parents[2]
BINARIES = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug"
EKSMITH = BINARIES / "eksmith"
TOOLS = TOOLS_BIN


def start(program, *arguments, **options):
    """By default it has no input, and its output is captured as text. The options are those of `Popen`."""
    usual = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([program, *arguments], **usual | options)


def finish(process, status=0, input=None):
    """Waits for the end, and sees that it has this exit status. With `None`, any will do."""
    with process:
        try:
            stdout, stderr = process.communicate(input, timeout=300)
        except subprocess.TimeoutExpired:
            process.kill()
            raise AssertionError("it hung:\n{}{}".format(*process.communicate())) from None
    assert status in (None, process.returncode), f"exit status {process.returncode}:\n{stdout}{stderr}"
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def run(program, *arguments, status=0, input=None, **options):
    piped = {} if input is None else {"stdin": subprocess.PIPE}
    return finish(start(program, *arguments, **piped | options), status, input)


def read_until(process, text):
    """Follows a running program's progress up to the line that holds this text, and returns that line."""
    seen = []
    for line in process.stderr:
        seen.append(line)
        if text in line:
            return line
    raise AssertionError(f"it ended without saying {text!r}:\n{''.join(seen)}")
