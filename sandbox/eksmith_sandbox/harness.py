"""Starts and stops the sandbox's server process."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Self

from .controls_client import Controls
from .names import ACCOUNT, DEFAULT_ACCESS_KEY, DEFAULT_REGION, SECRET_KEY, TOOLS_BIN, VENV_BIN

# moto reads these while it is being imported.
_SERVER_SETTINGS = {
    "PYTHONPATH": str(Path(__file__).parents[1]),
    "MOTO_ACCOUNT_ID": ACCOUNT,
    "MOTO_EC2_LOAD_DEFAULT_AMIS": "false",
    "MOTO_IAM_LOAD_MANAGED_POLICIES": "true",
}


class Sandbox(Controls):
    """An empty AWS account on a loopback port, for the length of a `with` block."""

    def __init__(self) -> None:
        super().__init__(endpoint="")
        self._cleanup = contextlib.ExitStack()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup:
            self.directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="eksmith-sandbox-")))
            # The server stops when its standard input closes, which also happens if this process is killed.
            server = subprocess.Popen(
                [sys.executable, "-m", "eksmith_sandbox.server", self.directory],
                env=self._isolated_environment() | _SERVER_SETTINGS,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
            cleanup.callback(_stop, server)
            assert server.stdout is not None
            self.endpoint = server.stdout.readline().strip()
            if not self.endpoint:
                raise RuntimeError("the sandbox did not start: its error is on standard error")
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def env(self) -> dict[str, str]:
        """A whole environment for a command that should reach the sandbox and no real account or cluster."""
        return self._isolated_environment() | {
            "AWS_ENDPOINT_URL": self.endpoint,
            # With no kubeconfig, kubectl would otherwise try whatever listens on localhost:8080.
            "KUBERNETES_MASTER": self.endpoint,
            "AWS_ACCESS_KEY_ID": DEFAULT_ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": DEFAULT_REGION,
            "AWS_DEFAULT_REGION": DEFAULT_REGION,
        }

    def _isolated_environment(self) -> dict[str, str]:
        hidden = ("AWS_", "KUBERNETES_", "MOTO_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
        no_proxy = ",".join(filter(None, ["127.0.0.1", "localhost", inherited.get("NO_PROXY")]))
        return inherited | {
            "AWS_CONFIG_FILE": str(self.directory / "aws-config"),
            "AWS_SHARED_CREDENTIALS_FILE": str(self.directory / "aws-credentials"),
            "AWS_EC2_METADATA_DISABLED": "true",
            "KUBECONFIG": str(self.directory / "kubeconfig"),
            "KUBECACHEDIR": str(self.directory / "kube-cache"),
            "NO_PROXY": no_proxy,
            "no_proxy": no_proxy,
            "PATH": os.pathsep.join([str(TOOLS_BIN), str(VENV_BIN), inherited.get("PATH", os.defpath)]),
        }


def _stop(server: subprocess.Popen[str]) -> None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        server.communicate(timeout=20)
    # The server leads a process group of its own, which holds whatever it started.
    with contextlib.suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)
    server.wait()
