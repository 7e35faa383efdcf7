"""For tests: put workloads on a sandbox cluster and see what happens to them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from .api import Api, Json, Watch, is_ready


def wait_until(condition: Callable[[], object], what: str, timeout: float = 60) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.03)


@dataclass
class Availability:
    """`lowest` is the fewest pods that were Ready, and not being deleted, at any one time."""

    lowest: int = 0
    ready: set[str] = field(default_factory=set)

    def record(self, pod: Json, exists: bool) -> None:
        if exists and is_ready(pod):
            self.ready.add(pod["metadata"]["uid"])
        else:
            self.ready.discard(pod["metadata"]["uid"])
        self.lowest = min(self.lowest, len(self.ready))


class Workloads:
    """Works in one namespace, as the cluster's administrator. `api` reaches everything else."""

    def __init__(self, kubeconfig: Path, namespace: str = "default") -> None:
        self.api = Api(Path(kubeconfig))
        self.namespace = namespace
        self.api.call("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}}, tolerate=(409,))

    def deploy(
        self,
        name: str,
        replicas: int,
        *,
        min_available: int | str | None = None,
        max_unavailable: int | str | None = None,
        pod_spec: Json | None = None,
        annotations: dict[str, str] | None = None,
    ) -> None:
        """Creates a Deployment of pods labelled `app=name`, and a budget of that name if a bound is given."""
        selector = {"matchLabels": {"app": name}}
        template = {
            "metadata": {"labels": {"app": name}, "annotations": annotations},
            "spec": {"containers": [{"name": "app", "image": "app"}]} | (pod_spec or {}),
        }
        deployment = {"replicas": replicas, "selector": selector, "template": template}
        self.api.call("POST", self._path("apis/apps", "deployments"), {"metadata": {"name": name}, "spec": deployment})
        if min_available is not None or max_unavailable is not None:
            budget = {"selector": selector, "minAvailable": min_available, "maxUnavailable": max_unavailable}
            self.api.call("POST", self._budgets(), {"metadata": {"name": name}, "spec": budget})

    def await_ready(self, name: str, timeout: float = 60) -> None:
        """Waits until every replica is Ready and the budget, if there is one, has counted them."""
        replicas = self.api.call("GET", f"{self._path('apis/apps', 'deployments')}/{name}")["spec"]["replicas"]

        def ready() -> bool:
            budget = self.api.call("GET", f"{self._budgets()}/{name}", tolerate=(404,))
            counted = not budget or budget["status"]["currentHealthy"] == replicas
            return bool(counted and sum(map(is_ready, self.pods(name))) == replicas)

        wait_until(ready, f"{replicas} ready replicas of {name}", timeout)

    def nodes(self) -> list[Json]:
        return self.api.items("/api/v1/nodes")

    def pods(self, name: str | None = None) -> list[Json]:
        """The pods of one Deployment, or all in the namespace."""
        return self.api.items(self._pods(name))

    @contextmanager
    def watch_availability(self, name: str) -> Iterator[Availability]:
        """Sees every change to a Deployment's pods. Read `lowest` after the block."""
        availability = Availability()
        watch = Watch(self.api, self._pods(name), availability.record)
        availability.lowest = len(availability.ready)

        def caught_up() -> bool:
            return availability.ready == {pod["metadata"]["uid"] for pod in self.pods(name) if is_ready(pod)}

        try:
            yield availability
            wait_until(caught_up, "the watch to catch up")
        finally:
            watch.stop()

    def _path(self, group: str, plural: str) -> str:
        return f"/{group}/v1/namespaces/{self.namespace}/{plural}"

    def _budgets(self) -> str:
        return self._path("apis/policy", "poddisruptionbudgets")

    def _pods(self, name: str | None) -> str:
        return self._path("api", "pods") + (f"?labelSelector=app={name}" if name else "")
