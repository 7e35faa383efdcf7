"""The API server's only way out: an HTTP CONNECT proxy that leads to loopback and nowhere else.

Webhooks named by URL use the `controlplane` selection. Webhooks named by Service, aggregated APIs, kubelets and
the proxy subresources use `cluster`. The API server hands over the host as it was written, with no DNS look-up
(kubernetes/kubernetes: `pkg/util/webhook/authentication.go` and `pkg/server/egressselector` in k8s.io/apiserver).
"""

import contextlib
import json
import os
import select
import socket
import threading
from ipaddress import ip_address
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingUnixStreamServer

CONFIGURATION = "egress.json"
_SOCKET = "egress.sock"


class Egress(ThreadingUnixStreamServer):
    """`relayed` and `refused` hold the `host:port` of each connection that the API server asked for."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, directory: Path) -> None:
        self.relayed: list[str] = []
        self.refused: list[str] = []
        # A socket's path may have 107 bytes at most, however deep its directory is.
        handle = os.open(directory, os.O_PATH)
        try:
            super().__init__(f"/proc/self/fd/{handle}/{_SOCKET}", _Tunnel)
        finally:
            os.close(handle)
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": _SOCKET}}}
        configuration = {
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": name, "connection": connection} for name in ("cluster", "controlplane")],
        }
        (directory / CONFIGURATION).write_text(json.dumps(configuration))
        threading.Thread(target=self.serve_forever, args=(0.2,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


def loopback_address(target: str) -> tuple[str, int] | None:
    """The host and port, if the host is a loopback IP address. A name never is: looking it up would reach out."""
    host, _, port = target.rpartition(":")
    try:
        address = ip_address(host.strip("[]"))
        return (str(address), int(port)) if address.is_loopback else None
    except ValueError:
        return None


class _Tunnel(StreamRequestHandler):
    server: Egress

    def handle(self) -> None:
        with contextlib.suppress(OSError):
            target = self.rfile.readline().decode("latin-1").removeprefix("CONNECT ").partition(" ")[0]
            while self.rfile.readline().strip():
                pass
            if address := loopback_address(target):
                self.server.relayed.append(target)
                self._relay(address)
            else:
                self.server.refused.append(target)
                self._reply("403 The sandbox reaches only loopback addresses")

    def _reply(self, status: str) -> None:
        self.wfile.write(f"HTTP/1.1 {status}\r\n\r\n".encode())

    def _relay(self, address: tuple[str, int]) -> None:
        try:
            far_end = socket.create_connection(address)
        except OSError as error:
            return self._reply(f"502 {error.strerror}")
        with far_end:
            far_end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._reply("200 OK")
            routes = {near.fileno(): (near, far) for near, far in ((self.request, far_end), (far_end, self.request))}
            readable = select.poll()
            for descriptor in routes:
                readable.register(descriptor, select.POLLIN)
            while True:
                for descriptor, _ in readable.poll():
                    source, sink = routes[descriptor]
                    if not (data := source.recv(65536)):
                        return None
                    sink.sendall(data)
