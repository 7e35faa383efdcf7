"""etcd, the API server, the controller manager and the scheduler of one cluster."""

import base64
import contextlib
import json
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Callable
from functools import partial
from http.client import HTTPException
from pathlib import Path

from . import egress
from .api import Api, ApiError, kubeconfig
from .certificates import write_certificates

# Runs a program beside a watchdog that ends both once our end of their standard input closes,
# which the kernel sees to however this process dies.
TIED_TO_PARENT = 'exec 3<&0; (read -r _ <&3; kill -9 0) & exec "$@"'
START_TIMEOUT_SECONDS = 120
CONTROLLERS = (
    "daemonset",
    "deployment",
    "disruption",
    "garbage-collector",
    "job",
    "namespace",
    "node-lifecycle",
    "persistentvolume-attach-detach",
    "persistentvolume-binder",
    "persistentvolume-protection",
    "persistentvolumeclaim-protection",
    "replicaset",
    "statefulset",
    "taint-eviction",
)
REQUESTS_PER_SECOND = 10000


def _reserve_port() -> socket.socket:
    """Holds a free port without listening, so that only a server that asks to share it can have it."""
    holder = socket.socket()
    holder.bind(("127.0.0.1", 0))
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    return holder


class ControlPlane:
    def __init__(self, tools_bin: Path, directory: Path) -> None:
        self._tools_bin = tools_bin
        self._directory = directory
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._holder = _reserve_port()
        self._port = self._holder.getsockname()[1]
        self.endpoint = f"https://127.0.0.1:{self._port}"
        self.certificate_authority = base64.b64encode(write_certificates(directory)).decode()
        token = secrets.token_hex(16)
        (directory / "tokens.csv").write_text(f"{token},sandbox,sandbox,system:masters\n")
        self.kubeconfig = directory / "admin.kubeconfig"
        server = {"server": self.endpoint, "certificate-authority-data": self.certificate_authority}
        self.kubeconfig.write_text(kubeconfig(server, {"token": token}))
        self.api = Api(self.kubeconfig)
        self.egress = egress.Egress(directory)

    def start(self, webhook_url: str) -> None:
        # Socket files in the working directory, which etcd wants named like a host and a port.
        etcd, peer = "unix://localhost:1", "unix://localhost:2"
        for hook in ("authenticate", "authorize"):
            (self._directory / f"{hook}.kubeconfig").write_text(kubeconfig({"server": f"{webhook_url}/{hook}"}, {}))
        self._spawn(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={etcd}",
            f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
            "--heartbeat-interval=50",
            "--election-timeout=250",
            "--log-level=error",
        )
        # The API server backs off for a second when its first connection fails.
        self._await((self._directory / "localhost:1").stat)
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            "--permit-port-sharing",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--service-account-key-file=server.key",
            "--service-account-signing-key-file=server.key",
            f"--service-account-issuer={self.endpoint}",
            "--service-cluster-ip-range=172.20.0.0/16",
            "--endpoint-reconciler-type=none",
            f"--egress-selector-config-file={egress.CONFIGURATION}",
            # The proxy to a node looks its name up in DNS before it dials (kubernetes/kubernetes,
            # pkg/registry/core/node/strategy.go). No kubelet listens, so no kind of address counts as one's.
            "--kubelet-preferred-address-types=None",
            # No controller makes service accounts, and a node is Ready from the start.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
            "--allow-privileged",
            "--token-auth-file=tokens.csv",
            "--authentication-token-webhook-config-file=authenticate.kubeconfig",
            "--authentication-token-webhook-version=v1",
            "--authentication-token-webhook-cache-ttl=0s",
            # The server remembers a good token for ten seconds whatever the flags say. The webhook goes
            # first so that it can turn away a principal whose access has been revoked meanwhile.
            "--authorization-mode=Webhook,RBAC",
            "--authorization-webhook-config-file=authorize.kubeconfig",
            "--authorization-webhook-version=v1",
            "--authorization-webhook-cache-authorized-ttl=100ms",
            "--authorization-webhook-cache-unauthorized-ttl=100ms",
            "--enable-priority-and-fairness=false",
            "--max-requests-inflight=0",
            "--max-mutating-requests-inflight=0",
            "--profiling=false",
        )
        self._await(lambda: self.api.call("GET", "/readyz"))
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig.name}",
            f"--controllers={','.join(f'{name}-controller' for name in CONTROLLERS)}",
            "--leader-elect=false",
            "--secure-port=0",
            f"--kube-api-qps={REQUESTS_PER_SECOND}",
            f"--kube-api-burst={REQUESTS_PER_SECOND}",
            # The simulated kubelets send no heartbeats.
            "--node-monitor-grace-period=8760h",
            # It would otherwise make this directory under /usr.
            "--flex-volume-plugin-dir=volume-plugins",
        )
        for namespace in ("default", "kube-system"):
            self._await(partial(self.api.call, "GET", f"/api/v1/namespaces/{namespace}"))

    def start_scheduler(self) -> None:
        """Unless it runs already. Most clusters never have a pod, and are spared its cost."""
        if "kube-scheduler" in self._processes:
            return
        configuration = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {
                "kubeconfig": self.kubeconfig.name,
                "qps": REQUESTS_PER_SECOND,
                "burst": REQUESTS_PER_SECOND,
            },
            "leaderElection": {"leaderElect": False},
            "podMaxBackoffSeconds": 1,
        }
        (self._directory / "scheduler.json").write_text(json.dumps(configuration))
        self._spawn("kube-scheduler", "--config=scheduler.json", "--secure-port=0")

    def stop(self) -> None:
        for process in self._processes.values():
            assert process.stdin
            process.stdin.close()
            process.wait()
        self.api.close()
        self.egress.stop()
        self._holder.close()

    def _spawn(self, program: str, *flags: str) -> None:
        with (self._directory / f"{program}.log").open("wb") as log:
            self._processes[program] = subprocess.Popen(
                ["sh", "-c", TIED_TO_PARENT, "sh", self._tools_bin / program, *flags],
                cwd=self._directory,
                # Fewer garbage collections make for a quicker start.
                env={"PATH": os.defpath, "GOGC": "300"},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _await(self, attempt: Callable[[], object]) -> None:
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(OSError, HTTPException, ApiError):
                attempt()
                return
            for program, process in self._processes.items():
                if process.poll() is not None:
                    log = (self._directory / f"{program}.log").read_text(errors="replace")
                    raise RuntimeError(f"{program} exited with status {process.returncode}:\n{log[-2000:]}")
            time.sleep(0.05)
        raise TimeoutError(f"the control plane did not start; its logs are in {self._directory}")
