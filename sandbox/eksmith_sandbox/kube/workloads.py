"""For tests: put workloads on a sandbox cluster and see what happens to them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict, Unpack

from .api import Api, Json, Watch, is_ready
from .history import History, Record
from .starts import RUN_SECONDS, START, STOP_SECONDS, Start
from .volumes import DRIVER, STORAGE

STORAGE_CLASS = "ebs"


def wait_until(condition: Callable[[], object], what: str, timeout: float = 60) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.03)


class Options(TypedDict, total=False):
    """What any kind of workload takes. Its pods are labelled `app=NAME`."""

    # Either one makes a disruption budget of the workload's name.
    min_available: int | str | None
    max_unavailable: int | str | None
    # A node selector.
    selector: dict[str, str]
    tolerations: list[Json]
    # Such as {"cpu": "500m", "memory": "1Gi"}.
    requests: dict[str, str]
    affinity: Json
    # A node label, such as kubernetes.io/hostname, of which no two of its pods may share a value.
    one_per: str
    # A node label over whose values its pods must spread, with a skew of one at most.
    spread_over: str
    start: Start
    run_seconds: float
    stop_seconds: float
    # An EBS volume: one for each replica of a StatefulSet, and one in all for any other kind.
    volume: bool
    annotations: dict[str, str] | None
    # Laid over the pod's spec last.
    pod_spec: Json | None


class Workloads:
    """Works in one namespace, as the cluster's administrator. `api` reaches everything else."""

    def __init__(self, kubeconfig: Path, namespace: str = "default") -> None:
        self.api = Api(Path(kubeconfig))
        self.namespace = namespace
        self.api.call("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}}, tolerate=(409,))

    def deploy(self, name: str, replicas: int, **options: Unpack[Options]) -> None:
        """Creates a Deployment."""
        spec = {"replicas": replicas, "selector": _selector(name), "template": self._prepare(name, options)}
        self._create("apis/apps", "deployments", name, spec)

    def stateful_set(self, name: str, replicas: int, **options: Unpack[Options]) -> None:
        """Creates a StatefulSet whose pods start side by side."""
        claims = [{"metadata": {"name": "data"}, "spec": self._claim()}] if options.pop("volume", False) else []
        spec = {"replicas": replicas, "selector": _selector(name), "template": self._prepare(name, options)}
        spec |= {"podManagementPolicy": "Parallel", "volumeClaimTemplates": claims}
        self._create("apis/apps", "statefulsets", name, spec)

    def daemon_set(self, name: str, **options: Unpack[Options]) -> None:
        """Creates a DaemonSet."""
        spec = {"selector": _selector(name), "template": self._prepare(name, options)}
        self._create("apis/apps", "daemonsets", name, spec)

    def job(self, name: str, parallelism: int = 1, **options: Unpack[Options]) -> None:
        """Creates a Job, which runs for good unless `run_seconds` is given."""
        template = self._prepare(name, options)
        template["spec"].setdefault("restartPolicy", "Never")
        spec = {"parallelism": parallelism, "completions": parallelism, "template": template}
        self._create("apis/batch", "jobs", name, spec)

    def bare_pod(self, name: str, **options: Unpack[Options]) -> None:
        """Creates a pod that no controller would make again."""
        pod = self._prepare(name, options)
        pod["metadata"]["name"] = name
        self.api.call("POST", self._path("api", "pods"), pod)

    def await_ready(self, name: str, timeout: float = 60) -> None:
        """Waits until every replica of any kind of workload is Ready, and its budget, if any, has counted them."""

        def ready() -> bool:
            replicas, budget = self._replicas(name), self._read("apis/policy", "poddisruptionbudgets", name)
            counted = not budget or budget["status"]["currentHealthy"] == replicas
            return bool(counted and sum(map(is_ready, self.pods(name))) == replicas)

        try:
            wait_until(ready, f"all replicas of {name} to be Ready", timeout)
        except TimeoutError as error:
            error.add_note(f"Pending: {self.pending()}")
            raise

    def nodes(self) -> list[Json]:
        return self.api.items("/api/v1/nodes")

    def pods(self, name: str | None = None) -> list[Json]:
        """The pods of one workload, or all in the namespace."""
        return self.api.items(self._path("api", "pods") + (f"?labelSelector=app={name}" if name else ""))

    def pending(self) -> dict[str, str]:
        """The pods that are Pending now, by name, with the scheduler's message if it has found no place for them."""
        history = History()
        for pod in self.pods():
            history.note(pod, True)
        return history.pending

    def attachments(self) -> list[Json]:
        """The cluster's VolumeAttachments."""
        return self.api.items(f"{STORAGE}/volumeattachments")

    @contextmanager
    def watch(self) -> Iterator[History]:
        """Sees every change to the namespace's pods. Read the history after the block."""
        history = History()
        watch = Watch(self.api, self._path("api", "pods"), history.note, after_listing=history.begin)

        def caught_up() -> bool:
            listed = {pod["metadata"]["uid"]: pod["metadata"]["resourceVersion"] for pod in self.pods()}
            return listed == history.versions

        try:
            yield history
            wait_until(caught_up, "the watch to catch up")
        finally:
            watch.stop()

    @contextmanager
    def watch_availability(self, name: str) -> Iterator[Record]:
        """`watch`, for one workload."""
        with self.watch() as history:
            yield history.workloads.setdefault(name, Record())

    def _prepare(self, name: str, options: Options) -> Json:
        """Creates the budget and the claim that the options ask for, and returns the pod template."""
        if unknown := options.keys() - Options.__annotations__.keys():
            raise TypeError(f"a workload has no option {min(unknown)}")
        bounds = {"minAvailable": options.get("min_available"), "maxUnavailable": options.get("max_unavailable")}
        if any(bound is not None for bound in bounds.values()):
            self._create("apis/policy", "poddisruptionbudgets", name, {"selector": _selector(name)} | bounds)
        template = _template(name, options)
        if options.get("volume"):
            self._create("api", "persistentvolumeclaims", name, self._claim())
            claim = {"name": "data", "persistentVolumeClaim": {"claimName": name}}
            template["spec"]["volumes"] = [*template["spec"].get("volumes", []), claim]
        return template

    def _claim(self) -> Json:
        """The spec of a claim, whose driver and storage class are registered on first use."""
        self.api.call("POST", f"{STORAGE}/csidrivers", {"metadata": {"name": DRIVER}, "spec": {}}, tolerate=(409,))
        waiting = {"provisioner": DRIVER, "volumeBindingMode": "WaitForFirstConsumer"}
        self.api.call("POST", f"{STORAGE}/storageclasses", {"metadata": {"name": STORAGE_CLASS}} | waiting, (409,))
        size = {"requests": {"storage": "1Gi"}}
        return {"storageClassName": STORAGE_CLASS, "accessModes": ["ReadWriteOnce"], "resources": size}

    def _replicas(self, name: str) -> int | None:
        """How many pods a workload should have, or None until its controller has said."""
        for plural in ("deployments", "statefulsets"):
            if found := self._read("apis/apps", plural, name):
                return int(found["spec"]["replicas"])
        if found := self._read("apis/apps", "daemonsets", name):
            return found["status"]["desiredNumberScheduled"] if "observedGeneration" in found["status"] else None
        if found := self._read("apis/batch", "jobs", name):
            return int(found["spec"]["parallelism"])
        self.api.call("GET", f"{self._path('api', 'pods')}/{name}")
        return 1

    def _path(self, group: str, plural: str) -> str:
        return f"/{group}/v1/namespaces/{self.namespace}/{plural}"

    def _create(self, group: str, plural: str, name: str, spec: Json) -> None:
        self.api.call("POST", self._path(group, plural), {"metadata": {"name": name}, "spec": spec})

    def _read(self, group: str, plural: str, name: str) -> Json:
        return self.api.call("GET", f"{self._path(group, plural)}/{name}", tolerate=(404,))


def _selector(name: str) -> Json:
    return {"matchLabels": {"app": name}}


def _template(name: str, options: Options) -> Json:
    timings = {START: "start", RUN_SECONDS: "run_seconds", STOP_SECONDS: "stop_seconds"}
    annotations = {key: str(options.get(option)) for key, option in timings.items() if option in options}
    spec: Json = {
        "containers": [{"name": "app", "image": "app", "resources": {"requests": options.get("requests")}}],
        "nodeSelector": options.get("selector"),
        "tolerations": options.get("tolerations"),
        "affinity": options.get("affinity"),
    }
    if "one_per" in options:
        apart = [{"labelSelector": _selector(name), "topologyKey": options["one_per"]}]
        required = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}
        spec["affinity"] = options.get("affinity", {}) | required
    if "spread_over" in options:
        even = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": _selector(name)}
        spec["topologySpreadConstraints"] = [even | {"topologyKey": options["spread_over"]}]
    return {
        "metadata": {"labels": {"app": name}, "annotations": annotations | (options.get("annotations") or {})},
        "spec": spec | (options.get("pod_spec") or {}),
    }
