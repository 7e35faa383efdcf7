"""Stands in for the scheduler and every kubelet: pods get a node, turn Ready, and go when told to."""

import logging
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from http.client import HTTPException

from .api import Api, ApiError, Json, Watch, pod_path
from .placement import fits

# A pod with this annotation runs but never turns Ready, like one that crashes in a loop.
NEVER_READY = "sandbox/never-ready"


def removal(pod: Json) -> Json:
    """The DeleteOptions with which a kubelet confirms that a pod has stopped."""
    return {"gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}}


class PodRunner:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._lock = threading.Lock()
        self._nodes: dict[str, Json] = {}
        self._lost_nodes: set[str] = set()
        self._pods: dict[str, Json] = {}
        self._node_of: dict[str, str] = {}
        self._load: Counter[str] = Counter()
        self._writers = ThreadPoolExecutor(max_workers=8)
        self._watches = [Watch(api, "/api/v1/nodes", self._on_node), Watch(api, "/api/v1/pods", self._on_pod)]

    def stop(self) -> None:
        for watch in self._watches:
            watch.stop()
        self._writers.shutdown(cancel_futures=True)

    def _on_node(self, node: Json, exists: bool) -> None:
        name = node["metadata"]["name"]
        with self._lock:
            if exists:
                self._nodes[name] = node
                self._lost_nodes.discard(name)
            else:
                del self._nodes[name]
                self._lost_nodes.add(name)
            for uid, pod in self._pods.items():
                if uid not in self._node_of or (not exists and self._node_of[uid] == name):
                    self._advance(pod)

    def _on_pod(self, pod: Json, exists: bool) -> None:
        uid = pod["metadata"]["uid"]
        with self._lock:
            if exists:
                self._pods[uid] = pod
                self._advance(pod)
            else:
                del self._pods[uid]
                if uid in self._node_of:
                    self._load[self._node_of.pop(uid)] -= 1

    def _advance(self, pod: Json) -> None:
        metadata, node = pod["metadata"], pod["spec"].get("nodeName")
        if node:
            self._assign(pod, node)
        if "deletionTimestamp" in metadata or node in self._lost_nodes:
            if metadata.get("deletionGracePeriodSeconds") != 0:
                self._write("DELETE", pod_path(pod), removal(pod))
        elif node and pod["status"]["phase"] == "Pending":
            self._run(pod)
        elif metadata["uid"] not in self._node_of:
            self._schedule(pod)

    def _assign(self, pod: Json, node: str) -> None:
        if pod["metadata"]["uid"] not in self._node_of:
            self._node_of[pod["metadata"]["uid"]] = node
            self._load[node] += 1

    def _schedule(self, pod: Json) -> None:
        candidates = [
            name
            for name, node in self._nodes.items()
            if self._load[name] < int(node["status"]["allocatable"]["pods"]) and fits(pod, node)
        ]
        if candidates:
            node = min(candidates, key=lambda name: (self._load[name], name))
            self._assign(pod, node)
            binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": node}}
            self._write("POST", f"{pod_path(pod)}/binding", binding)

    def _run(self, pod: Json) -> None:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        ready = NEVER_READY not in pod["metadata"].get("annotations", {})
        status = {
            "phase": "Running",
            "startTime": now,
            "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": now}],
        }
        # The version keeps this from overwriting a later state; that state's event brings us back here.
        unchanged = {"resourceVersion": pod["metadata"]["resourceVersion"]}
        self._write("PATCH", f"{pod_path(pod)}/status", {"metadata": unchanged, "status": status})

    def _write(self, method: str, path: str, body: Json) -> None:
        def send() -> None:
            try:
                self._api.call(method, path, body, tolerate=(404, 409))
            except (ApiError, OSError, HTTPException):
                logging.getLogger(__name__).exception("a simulated kubelet's request failed")

        self._writers.submit(send)
