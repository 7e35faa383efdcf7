"""A cluster and its parts. Each `record` has the form of the operation that describes it."""

import contextlib
import traceback
import uuid
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

from ...clock import now
from ...cloud import Region, page
from ...errors import AwsError
from ...kube import KubeCluster
from ...names import Json

T = TypeVar("T")


@dataclass
class Entry:
    """An access entry, which is tied to the role that had its ARN when it was made."""

    record: Json
    role_id: str | None
    policies: dict[str, Json] = field(default_factory=dict)


@dataclass(eq=False)
class Nodegroup:
    """A managed group, with the resources that EKS makes for it."""

    record: Json
    # Names its Auto Scaling group, its copy of the launch template and its instance profile.
    uid: str
    image_id: str
    # What new nodes carry, which is ahead of the record during an update.
    source_template: Json | None
    join_failure: Json | None = None
    updates: list[Json] = field(default_factory=list)


@dataclass(eq=False)
class Addon:
    """An add-on. The sandbox runs none of its pods."""

    record: Json
    updates: list[Json] = field(default_factory=list)


@dataclass(eq=False)
class Cluster:
    """A control plane."""

    record: Json
    kube: KubeCluster
    creator: str
    has_network_plugin: bool
    is_running: bool = False
    interfaces: list[str] = field(default_factory=list)
    nodes: set[str] = field(default_factory=set)
    updates: list[Json] = field(default_factory=list)
    insights: list[Json] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)
    nodegroups: dict[str, Nodegroup] = field(default_factory=dict)
    addons: dict[str, Addon] = field(default_factory=dict)
    fargate_profiles: dict[str, Json] = field(default_factory=dict)
    associations: dict[str, Json] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """The cluster's name."""
        return str(self.record["name"])

    @property
    def version(self) -> str:
        """The control plane's version."""
        return str(self.record["version"])

    @property
    def authentication_mode(self) -> str:
        """CONFIG_MAP, API_AND_CONFIG_MAP or API."""
        return str(self.record["accessConfig"]["authenticationMode"])

    @contextlib.contextmanager
    def while_it_runs(self) -> Iterator[None]:
        """For calls to Kubernetes, which fail by right once the control plane is being deleted."""
        try:
            yield
        except Exception:
            if self.is_running:
                traceback.print_exc()


def invalid(message: str) -> AwsError:
    """EKS's error for a bad parameter."""
    return AwsError("InvalidParameterException", message)


def in_use(message: str) -> AwsError:
    """EKS's error for a conflict."""
    return AwsError("ResourceInUseException", message)


def look_up(table: dict[str, T], kind: str, name: str) -> T:
    """An object by its name, or EKS's error for a missing one."""
    if name not in table:
        raise AwsError("ResourceNotFoundException", f"No {kind} found for name: {name}.")
    return table[name]


def find_cluster(region: Region, name: str) -> Cluster:
    """A cluster in any state."""
    return look_up(region.table(Cluster), "cluster", name)


def usable_cluster(region: Region, name: str) -> Cluster:
    """A cluster that has been created and is not being deleted."""
    cluster = find_cluster(region, name)
    if not cluster.is_running:
        raise AwsError("InvalidRequestException", f"Cluster '{name}' is not in ACTIVE status")
    return cluster


def list_page(items: list[T], key: str, params: Json) -> Json:
    """One page of a list, as EKS pages."""
    return page(items, key, params, size=params.get("maxResults", 100), token="nextToken")


def is_updating(updates: list[Json]) -> bool:
    """Whether the latest update is still running."""
    return bool(updates) and updates[-1]["status"] == "InProgress"


def start_update(region: Region, updates: list[Json], kind: str, work: Callable[[], Awaitable[None]]) -> Json:
    """Runs an update in the background, which fails if `work` raises AwsError."""
    update = {"id": str(uuid.uuid4()), "status": "InProgress", "type": kind, "createdAt": now(), "errors": []}
    updates.append(update)

    async def run() -> None:
        try:
            await work()
            update["status"] = "Successful"
        except AwsError as error:
            update.update(status="Failed", errors=[{"errorCode": error.code, "errorMessage": error.message}])

    region.clock.spawn(run())
    return {"update": update}
