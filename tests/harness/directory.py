"""A user's directory with a spec in it, for the commands that need no AWS."""

import json
import re
import subprocess
from pathlib import Path

from . import programs

NO_AWS = {"AWS_EC2_METADATA_DISABLED": "true", "AWS_ENDPOINT_URL": "http://127.0.0.1:9"}


class Directory:
    def __init__(self, directory):
        self.directory = Path(directory)
        self.directory.mkdir(exist_ok=True)
        self.env = {"RUST_BACKTRACE": "0"}

    def inherited_env(self):
        return NO_AWS | {"HOME": str(self.directory)}

    def write(self, text):
        """Makes this the spec, byte for byte."""
        (self.directory / "eksmith.yaml").write_bytes(text.encode())
        return self

    def start(self, *arguments, program=programs.EKSMITH, env=None, **options):
        """`env` lies over the directory's own, and a variable that is `None` there is unset."""
        merged = self.inherited_env() | self.env | (env or {})
        whole = {name: value for name, value in merged.items() if value is not None}
        return programs.start(program, *arguments, cwd=self.directory, env=whole, **options)

    def run(self, *arguments, status=0, input=None, **options):
        piped = {} if input is None else {"stdin": subprocess.PIPE}
        return programs.finish(self.start(*arguments, **piped | options), status, input)

    def report(self, *arguments, **options):
        """What a command prints with `--format json`."""
        return json.loads(self.run(*arguments, "--format", "json", **options).stdout)

    def synthesize(self, **options):
        """Runs `synth --out out`, and returns the templates by file name."""
        self.run("synth", "--out", "out", **options)
        templates = {path.name: json.loads(path.read_text()) for path in self.template_files()}
        assert templates
        return templates

    def template_files(self):
        return sorted(self.directory.glob("out/*.template.json"))


def lines_lacking(text, usual):
    """A line for each top-level key of `usual` that a spec's text does not have."""
    return "".join(f"{key}: {value}\n" for key, value in usual.items() if not re.search(f"^{key}:", text, re.M))


def descend(node):
    """A JSON value, and every value within it."""
    yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from descend(child)
