"""A small Kubernetes client that logs in with a static token."""

import base64
import contextlib
import json
import socket
import ssl
import threading
from collections.abc import Callable
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]
MERGE_PATCH = "application/merge-patch+json"


class ApiError(Exception):
    """The API server refused a request."""

    def __init__(self, status: int, request: str, body: bytes) -> None:
        super().__init__(f"{request}: {status} {body.decode(errors='replace')}")
        self.status = status


def kubeconfig(server: Json, user: Json) -> str:
    """A kubeconfig with one server and one user."""
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": server}],
            "users": [{"name": "sandbox", "user": user}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "current-context": "sandbox",
        }
    )


def pod_path(pod: Json) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def is_ready(pod_or_node: Json) -> bool:
    conditions = pod_or_node.get("status", {}).get("conditions", [])
    return "deletionTimestamp" not in pod_or_node["metadata"] and any(
        condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions
    )


def has_finished(pod: Json) -> bool:
    return pod["status"]["phase"] in ("Succeeded", "Failed")


class Api:
    """Safe to share between threads: each request borrows a connection."""

    def __init__(self, kubeconfig_path: Path) -> None:
        config = json.loads(kubeconfig_path.read_text())
        server = config["clusters"][0]["cluster"]
        self._address = urlsplit(server["server"]).netloc
        self._tls = ssl.create_default_context(cadata=base64.b64decode(server["certificate-authority-data"]).decode())
        self.authorization = {"Authorization": f"Bearer {config['users'][0]['user']['token']}"}
        self._idle: list[HTTPSConnection] = []

    def connect(self) -> HTTPSConnection:
        connection = HTTPSConnection(self._address, context=self._tls)
        connection.connect()
        return connection

    def call(self, method: str, path: str, body: Json | None = None, tolerate: tuple[int, ...] = ()) -> Json:
        """Returns the reply, or an empty dict for a status in `tolerate`. PATCH is a merge patch."""
        try:
            connection = self._idle.pop()
        except IndexError:
            return self._call_on(self.connect(), method, path, body, tolerate)
        try:
            return self._call_on(connection, method, path, body, tolerate)
        except (OSError, HTTPException):  # The server closes connections that sit idle.
            return self._call_on(self.connect(), method, path, body, tolerate)

    def _call_on(
        self, connection: HTTPSConnection, method: str, path: str, body: Json | None, tolerate: tuple[int, ...]
    ) -> Json:
        headers = self.authorization | {"Content-Type": MERGE_PATCH if method == "PATCH" else "application/json"}
        connection.request(method, path, None if body is None else json.dumps(body).encode(), headers)
        response = connection.getresponse()
        text = response.read()
        self._idle.append(connection)
        if response.status in tolerate:
            return {}
        if response.status >= 400:
            raise ApiError(response.status, f"{method} {path}", text)
        reply: Json = json.loads(text) if text.startswith(b"{") else {}
        return reply

    def items(self, path: str) -> list[Json]:
        return list(self.call("GET", path)["items"])

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


class Watch:
    """Calls `on_change(object, exists)` for what a collection holds now, then from a thread for each change."""

    def __init__(
        self,
        api: Api,
        path: str,
        on_change: Callable[[Json, bool], None],
        after_listing: Callable[[], None] = lambda: None,
    ) -> None:
        self._api = api
        self._path = path
        self._on_change = on_change
        self._stopped = False
        listing = api.call("GET", path)
        for item in listing["items"]:
            on_change(item, True)
        after_listing()
        self._connection = api.connect()
        self._thread = threading.Thread(
            target=self._follow, args=(listing["metadata"]["resourceVersion"],), daemon=True
        )
        self._thread.start()

    def _follow(self, version: str) -> None:
        # The timeout outlasts any sandbox, so the one stream never needs resuming.
        query = f"watch=true&resourceVersion={version}&timeoutSeconds=31536000"
        separator = "&" if "?" in self._path else "?"
        with contextlib.closing(self._connection), contextlib.suppress(OSError, HTTPException):
            self._connection.request("GET", self._path + separator + query, headers=self._api.authorization)
            for line in self._connection.getresponse():
                if self._stopped:
                    return
                event = json.loads(line)
                if event["type"] == "ERROR":
                    raise RuntimeError(f"the watch on {self._path} failed: {event['object']}")
                version = event["object"]["metadata"]["resourceVersion"]
                self._on_change(event["object"], event["type"] != "DELETED")
        # The server drops a watcher that falls behind.
        with contextlib.suppress(OSError):
            if not self._stopped:
                self._connection = self._api.connect()
                self._follow(version)

    def stop(self) -> None:
        self._stopped = True
        with contextlib.suppress(OSError, TypeError):  # Already closed.
            socket.socket.shutdown(self._connection.sock, socket.SHUT_RDWR)
        self._thread.join(timeout=5)
