"""Runs the binary's commands that need no AWS."""

import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).parent.parent
BINARY = ROOT / "target/debug/eksmith"
NO_AWS = {"NO_COLOR": "1", "AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": "http://127.0.0.1:9"}


def run_offline(spec, folder, *command):
    (folder / "spec.yaml").write_bytes(spec.encode())
    return subprocess.run(
        [BINARY, *command, "-f", "spec.yaml"],
        cwd=folder,
        env=NO_AWS | {"HOME": str(folder)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=60,
    )


def synthesize(spec, folder):
    """The spec's templates, by file name."""
    ran = run_offline(spec, folder, "synth", "--out", "out")
    assert ran.returncode == 0, ran.stderr
    templates = {path.name: json.loads(path.read_text()) for path in sorted(folder.glob("out/*.template.json"))}
    assert templates
    return templates
