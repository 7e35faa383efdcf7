"""Stands in for every kubelet: a pod that has a node runs, turns Ready, and goes when told to."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from http.client import HTTPException

from .api import Api, ApiError, Json, Watch, has_finished, is_ready, pod_path
from .starts import RUN_SECONDS, STOP_SECONDS, Start, StartRule, annotation, own_start
from .volumes import EbsDriver

_MOUNT_POLL_SECONDS = 0.1
_JOB_FINALIZER = "batch.kubernetes.io/job-tracking"


def remove_pod(api: Api, pod: Json) -> None:
    """Confirms that a pod has stopped, as its kubelet would, or the pod garbage collector once its node is gone."""
    uid = {"uid": pod["metadata"]["uid"]}
    # Only a Job reads the last phase of a pod, so the others are spared the write.
    if _JOB_FINALIZER in pod["metadata"].get("finalizers", []) and not has_finished(pod):
        failed = {"metadata": uid, "status": _status(pod, "failed")}
        api.call("PATCH", f"{pod_path(pod)}/status", failed, tolerate=(404, 409, 422))
    api.call("DELETE", pod_path(pod), {"gracePeriodSeconds": 0, "preconditions": uid}, tolerate=(404, 409))


@dataclass
class _Life:
    """What is known of a pod beyond its object. Times are monotonic."""

    pod: Json
    start: Start | None = None
    is_imposed: bool = False
    started_at: float = 0
    was_ready: bool = False
    deleted_at: float | None = None
    timer: threading.Timer | None = None


class PodRunner:
    """`groups` gives each node's Auto Scaling group. `need_scheduler` is called for each pod that has no node."""

    def __init__(self, api: Api, volumes: EbsDriver, need_scheduler: Callable[[], None]) -> None:
        self.groups: dict[str, str] = {}
        self._api = api
        self._volumes = volumes
        self._need_scheduler = need_scheduler
        self._lock = threading.Lock()
        self._nodes: dict[str, Json] = {}
        self._lost_nodes: set[str] = set()
        self._lives: dict[str, _Life] = {}
        self._rules: list[StartRule] = []
        self._writers = ThreadPoolExecutor(max_workers=8)
        self._watches = [Watch(api, "/api/v1/nodes", self._on_node), Watch(api, "/api/v1/pods", self._on_pod)]

    def stop(self) -> None:
        for watch in self._watches:
            watch.stop()
        with self._lock:
            self._lives.clear()
        self._writers.shutdown(cancel_futures=True)

    def impose(self, rule: StartRule) -> None:
        """Applies to the pods that start from now on, ahead of earlier rules."""
        with self._lock:
            self._rules.insert(0, rule)

    def lift_rules(self) -> None:
        """The pods that a rule keeps from being Ready start again, in their own way."""
        with self._lock:
            self._rules.clear()
            for life in self._lives.values():
                if life.is_imposed and not life.was_ready:
                    self._begin(life)
                    self._advance(life)

    def _on_node(self, node: Json, exists: bool) -> None:
        name = node["metadata"]["name"]
        with self._lock:
            is_new = name not in self._nodes
            if exists:
                self._nodes[name] = node
                self._lost_nodes.discard(name)
            else:
                del self._nodes[name]
                self._lost_nodes.add(name)
            if is_new or not exists:
                for life in self._lives.values():
                    if life.pod["spec"].get("nodeName") == name:
                        self._advance(life)

    def _on_pod(self, pod: Json, exists: bool) -> None:
        uid = pod["metadata"]["uid"]
        with self._lock:
            if exists:
                life = self._lives.setdefault(uid, _Life(pod))
                life.pod = pod
                life.was_ready |= is_ready(pod)
                self._advance(life)
            elif (gone := self._lives.pop(uid, None)) and gone.timer:
                gone.timer.cancel()

    def _advance(self, life: _Life) -> None:
        pod, node = life.pod, life.pod["spec"].get("nodeName")
        self._volumes.notice(pod)
        if not node:
            self._need_scheduler()
        elif "deletionTimestamp" in pod["metadata"] or node in self._lost_nodes:
            self._end(life, at_once=node in self._lost_nodes)
        elif not has_finished(pod):
            if life.start is None:
                # The scheduler may hear of a node first, and a rule cannot be judged without it.
                if self._rules and node not in self._nodes:
                    return
                if not self._volumes.are_mounted(pod):
                    return self._return_in(_MOUNT_POLL_SECONDS, life)
                self._begin(life)
            self._run(life)

    def _begin(self, life: _Life) -> None:
        name = life.pod["spec"]["nodeName"]
        rules = (rule for rule in self._rules if rule.covers(life.pod, self._nodes[name], self.groups.get(name, "")))
        rule = next(rules, None)
        life.start, life.is_imposed = (rule.start, True) if rule else (own_start(life.pod), False)
        life.started_at = time.monotonic()

    def _run(self, life: _Life) -> None:
        assert life.start is not None
        is_pending = life.pod["status"]["phase"] == "Pending"
        if isinstance(life.start, str):
            if is_pending:
                self._report(life.pod, "crashing" if life.start == "crash" else "starting")
        elif not self._has_come(life.started_at + life.start, life):
            if is_pending:
                self._report(life.pod, "starting")
        elif not life.was_ready:
            self._report(life.pod, "ready")
        elif (seconds := annotation(life.pod, RUN_SECONDS)) and self._has_come(
            life.started_at + life.start + float(seconds), life
        ):
            self._report(life.pod, "succeeded")

    def _end(self, life: _Life, at_once: bool) -> None:
        grace = life.pod["metadata"].get("deletionGracePeriodSeconds")
        if grace == 0:
            return
        life.deleted_at = life.deleted_at or time.monotonic()
        if at_once or self._has_come(
            life.deleted_at + min(grace, float(annotation(life.pod, STOP_SECONDS) or 0)), life
        ):
            self._write(remove_pod, self._api, life.pod)

    def _has_come(self, moment: float, life: _Life) -> bool:
        """If it has not, the pod is looked at again then."""
        left = moment - time.monotonic()
        if left > 0:
            self._return_in(left, life)
        return left <= 0

    def _return_in(self, seconds: float, life: _Life) -> None:
        def look_again() -> None:
            with self._lock:
                if life.pod["metadata"]["uid"] in self._lives:
                    self._advance(life)

        if life.timer:
            life.timer.cancel()
        life.timer = threading.Timer(seconds, look_again)
        life.timer.daemon = True
        life.timer.start()

    def _report(self, pod: Json, stage: str) -> None:
        # The version keeps this from overwriting a later state; that state's event brings us back here.
        patch = {"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": _status(pod, stage)}
        self._write(self._api.call, "PATCH", f"{pod_path(pod)}/status", patch, (404, 409))

    def _write(self, request: Callable[..., object], *arguments: object) -> None:
        def send() -> None:
            try:
                request(*arguments)
            except (ApiError, OSError, HTTPException):
                logging.getLogger(__name__).exception("a simulated kubelet's request failed")

        self._writers.submit(send)


def _status(pod: Json, stage: str) -> Json:
    """What a kubelet reports of a pod that is starting, ready, crashing, succeeded or failed."""
    now, ready = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"), stage == "ready"
    started = pod["status"].get("startTime", now)
    states: dict[str, tuple[str, Json]] = {
        "crashing": ("Running", {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s restarting"}}),
        "succeeded": ("Succeeded", {"terminated": {"exitCode": 0, "reason": "Completed", "finishedAt": now}}),
        "failed": ("Failed", {"terminated": {"exitCode": 143, "reason": "Error", "finishedAt": now}}),
    }
    phase, state = states.get(stage, ("Running", {"running": {"startedAt": started}}))
    container: Json = {"imageID": "", "ready": ready, "started": "running" in state, "state": state, "restartCount": 0}
    if stage == "crashing":
        container |= {"restartCount": 3, "lastState": {"terminated": {"exitCode": 1, "reason": "Error"}}}
    readiness = {"status": str(ready), "lastTransitionTime": now}
    if not ready:
        readiness["reason"] = "ContainersNotReady" if phase == "Running" else "PodCompleted"
    ours = ("ContainersReady", "Ready")
    others = [condition for condition in pod["status"].get("conditions", []) if condition["type"] not in ours]
    return {
        "phase": phase,
        "startTime": started,
        "conditions": others + [{"type": kind} | readiness for kind in ours],
        "containerStatuses": [container | {"name": c["name"], "image": c["image"]} for c in pod["spec"]["containers"]],
    }
