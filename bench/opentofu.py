"""The reference job for OpenTofu, with the provider from a mirror on disk."""

import json
import shutil

from . import job, peers
from .measure import Cost, Shell


class OpenTofu:
    """An initialised working directory inside a shell's own."""

    def __init__(self, shell: Shell, groups: int) -> None:
        directory, mirror = shell.directory / "opentofu", peers.tofu_home() / "plugins"
        directory.mkdir()
        shutil.copy(peers.SOURCES / "main.tf", directory)
        source = str(next(mirror.glob("*/hashicorp/aws")).relative_to(mirror))
        providers = {"terraform": {"required_providers": {"aws": {"source": source}}}}
        (directory / "providers.tf.json").write_text(json.dumps(providers))
        (directory / "terraform.tfvars.json").write_text(json.dumps({"groups": groups, "key_pair": job.KEY_PAIR}))
        # With no `direct` block, no registry is ever asked.
        settings = directory / "settings.tfrc"
        settings.write_text(f"provider_installation {{\n  filesystem_mirror {{ path = {json.dumps(str(mirror))} }}\n}}")
        self._shell = Shell(directory, {**shell.env, "TF_CLI_CONFIG_FILE": str(settings)})
        self._program = peers.tofu_home() / "bin" / "tofu"
        self.once("init")

    def once(self, *arguments: str) -> Cost:
        return self._shell.once(self._program, *arguments, "-no-color")

    def median(self, runs: int, *arguments: str) -> Cost:
        return self._shell.median(runs, self._program, *arguments, "-no-color")
