"""The state of the account, and the calls that services make to one another."""

import secrets
import string
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeVar

from moto.utilities.utils import get_partition

from . import moto_bridge, shapes, wire
from .clock import Clock
from .faults import Faults
from .names import ACCOUNT, Json

T = TypeVar("T")


@dataclass(frozen=True)
class Caller:
    """Whom an access key stands for. `principal` is `role/path/name` or `user/path/name`."""

    principal: str
    session: str
    origin: Literal["command", "function", "test"] = "command"

    def principal_arn(self, partition: str) -> str:
        """The ARN in IAM, which has the path."""
        return f"arn:{partition}:iam::{ACCOUNT}:{self.principal}"

    def arn(self, partition: str) -> str:
        """The ARN that STS reports, where a role has lost its path."""
        if self.principal.startswith("user/"):
            return self.principal_arn(partition)
        return f"arn:{partition}:sts::{ACCOUNT}:assumed-role/{self.principal.rpartition('/')[2]}/{self.session}"


# Background tasks inherit it, so a stack acts as whoever started it.
CALLER: ContextVar[Caller] = ContextVar("caller")


class Cloud:
    """One account."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.endpoint = ""
        self.clock = Clock()
        self.faults = Faults()
        self.regions: dict[str, Region] = {}
        self.callers: dict[str, Caller] = {}
        self.calls: list[Json] = []
        self.templates: dict[tuple[str, str], Json] = {}

    def region(self, name: str) -> "Region":
        """A region, which comes into being when first used."""
        if name not in self.regions:
            self.regions[name] = Region(self, name)
        return self.regions[name]


class Region:
    """One region of the account."""

    def __init__(self, cloud: Cloud, name: str) -> None:
        self.cloud = cloud
        self.clock = cloud.clock
        self.name = name
        self.partition: str = get_partition(name)
        self.url_suffix = "amazonaws.com.cn" if self.partition == "aws-cn" else "amazonaws.com"
        self.image_release = 0
        self.default_ebs_key = "alias/aws/ebs"
        self._tables: dict[type, dict[str, Any]] = {}

    def table(self, kind: type[T]) -> dict[str, T]:
        """The region's objects of one kind."""
        return self._tables.setdefault(kind, {})

    def arn(self, service: str, resource: str) -> str:
        """The ARN of one of the account's resources in this region."""
        return f"arn:{self.partition}:{service}:{self.name}:{ACCOUNT}:{resource}"

    def backend(self, service: str) -> Any:
        """moto's state for a service, for what its API does not offer or offers too slowly."""
        return moto_bridge.backend(service, self.partition if service in ("iam", "s3") else self.name)

    def call(self, service: str, operation: str, /, **params: Any) -> Json:
        """Calls an operation, named in snake case, with all its checks. Parameters that are None are left out."""
        params = {name: value for name, value in params.items() if value is not None}
        handler = HANDLERS.get((service, operation))
        if handler is None:
            return self.call_moto(service, operation, params)
        shapes.check_input(wire.operation_model(service, operation), params)
        self.clock.changed()
        return handler(self, params)

    def call_moto(self, service: str, operation: str, params: Json) -> Json:
        """Calls moto's version of an operation."""
        return moto_bridge.call(self.name, wire.operation_model(service, operation), params)


Handler = Callable[[Region, Json], Json]
HANDLERS: dict[tuple[str, str], Handler] = {}


def operation(service: str) -> Callable[[Handler], Handler]:
    """Serves the operation that a function is named after."""

    def register(handler: Handler) -> Handler:
        HANDLERS[service, handler.__name__] = handler
        return handler

    return register


def page(items: list[Any], key: str, params: Json, *, size: int, token: str = "NextToken") -> Json:
    """The part of a list that a request asks for, with the token for the rest."""
    start = int(params.get(token) or 0)
    end = start + size
    return {key: items[start:end], token: str(end) if end < len(items) else None}


def random_suffix(length: int) -> str:
    """Capitals and digits, as in the names and keys that AWS generates."""
    return "".join(secrets.choice(string.ascii_uppercase + string.digits) for _ in range(length))


def tag_map(tags: Iterable[Json] | None) -> dict[str, str]:
    """A list of Key and Value as a map."""
    return {tag["Key"]: tag.get("Value", "") for tag in tags or []}


def tag_list(tags: dict[str, str]) -> list[Json]:
    """A map as a list of Key and Value."""
    return [{"Key": key, "Value": value} for key, value in tags.items()]
