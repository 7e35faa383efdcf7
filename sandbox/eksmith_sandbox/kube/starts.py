"""How a simulated pod behaves: what its annotations ask for, and what a test has imposed on new pods."""

import re
from dataclasses import dataclass, field
from typing import Literal

from .api import Json

# Seconds from running to Ready. With `never` a pod runs and is not Ready, and with `crash` it is in CrashLoopBackOff.
Start = float | Literal["never", "crash"]

START = "sandbox/start"
# The same as a start of `never`, whatever its value.
NEVER_READY = "sandbox/never-ready"
# Seconds from Ready until the pod has succeeded. Without it, a pod runs for good.
RUN_SECONDS = "sandbox/run-seconds"
# Seconds from a deletion until the pod has stopped, within its grace period.
STOP_SECONDS = "sandbox/stop-seconds"


def annotation(pod: Json, key: str) -> str | None:
    value: str | None = pod["metadata"].get("annotations", {}).get(key)
    return value


def own_start(pod: Json) -> Start:
    """The start that a pod's annotations ask for."""
    wanted = annotation(pod, START) or "0"
    if wanted == "never" or annotation(pod, NEVER_READY) is not None:
        return "never"
    return "crash" if wanted == "crash" else float(wanted)


@dataclass
class StartRule:
    """Overrides the start of some pods. `app` is a pattern for their label, `group` for their Auto Scaling group."""

    start: Start
    app: str = ".*"
    group: str = ".*"
    node_labels: dict[str, str] = field(default_factory=dict)
    spared_nodes: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        # So that a bad rule fails the test that gave it.
        re.compile(self.app), re.compile(self.group)
        if self.start not in ("never", "crash"):
            self.start = float(self.start)

    def covers(self, pod: Json, node: Json, group: str) -> bool:
        """Whether it applies to a pod on a node. `spared_nodes` holds uids, since a name can come back."""
        return bool(
            re.fullmatch(self.app, pod["metadata"].get("labels", {}).get("app", ""))
            and re.fullmatch(self.group, group)
            and self.node_labels.items() <= node["metadata"].get("labels", {}).items()
            and node["metadata"]["uid"] not in self.spared_nodes
        )
