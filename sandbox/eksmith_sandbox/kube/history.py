"""What became of each workload, worked out from the API server's own pod events."""

from collections import deque
from dataclasses import dataclass, field

from .api import Json, has_finished, is_ready


@dataclass
class Record:
    """One workload, for as long as it was watched."""

    # The fewest pods that were Ready, and not being deleted, at any one time.
    lowest: int = 0
    # For each replica, by the name of its first pod, how often it was taken off a node.
    moves: dict[str, int] = field(default_factory=dict)
    # The uids of the pods that are Ready.
    ready: set[str] = field(default_factory=set)
    # The pods that are Pending, by name, with the scheduler's message if it has found no place for them.
    pending: dict[str, str] = field(default_factory=dict)
    _replica_of: dict[str, str] = field(default_factory=dict, repr=False)
    _vacant: deque[str] = field(default_factory=deque, repr=False)

    @property
    def most_moves(self) -> int:
        """How often the replica that moved most did so."""
        return max(self.moves.values(), default=0)

    def note(self, pod: Json, exists: bool) -> None:
        """Takes in one event."""
        uid, name = pod["metadata"]["uid"], pod["metadata"]["name"]
        is_alive = exists and "deletionTimestamp" not in pod["metadata"] and not has_finished(pod)
        if is_alive and is_ready(pod):
            self.ready.add(uid)
        else:
            self.ready.discard(uid)
        self.lowest = min(self.lowest, len(self.ready))

        self.pending.pop(name, None)
        if is_alive and pod["status"]["phase"] == "Pending":
            conditions = pod["status"].get("conditions", [])
            self.pending[name] = next((c.get("message", "") for c in conditions if c["type"] == "PodScheduled"), "")

        if is_alive and uid not in self._replica_of:
            self._replica_of[uid] = self._take_replica(pod)
        elif not is_alive and (replica := self._replica_of.pop(uid, None)):
            self._vacant.append(replica)
            self.moves[replica] += "nodeName" in pod["spec"] and pod["status"]["phase"] != "Succeeded"

    def _take_replica(self, pod: Json) -> str:
        """A StatefulSet's pod comes back by name. Any other succeeds the one that has been gone longest."""
        name: str = pod["metadata"]["name"]
        if self._vacant and "statefulset.kubernetes.io/pod-name" not in pod["metadata"].get("labels", {}):
            return self._vacant.popleft()
        self.moves.setdefault(name, 0)
        return name


class History:
    """A Record for each workload: `history["web"]`. A pod belongs to the workload that its `app` label names."""

    def __init__(self) -> None:
        self.workloads: dict[str, Record] = {}
        # The last resourceVersion of each pod that exists, by uid.
        self.versions: dict[str, str] = {}

    def __getitem__(self, workload: str) -> Record:
        return self.workloads[workload]

    @property
    def lowest(self) -> dict[str, int]:
        """Each workload's lowest number of Ready replicas."""
        return {name: record.lowest for name, record in self.workloads.items()}

    @property
    def pending(self) -> dict[str, str]:
        """The Pending pods of all workloads."""
        return {pod: why for record in self.workloads.values() for pod, why in record.pending.items()}

    def begin(self) -> None:
        """What has been noted so far is the starting point."""
        for record in self.workloads.values():
            record.lowest = len(record.ready)

    def note(self, pod: Json, exists: bool) -> None:
        """Takes in one event."""
        metadata = pod["metadata"]
        workload = metadata.get("labels", {}).get("app", metadata["name"])
        self.workloads.setdefault(workload, Record()).note(pod, exists)
        if exists:
            self.versions[metadata["uid"]] = metadata["resourceVersion"]
        else:
            self.versions.pop(metadata["uid"], None)
