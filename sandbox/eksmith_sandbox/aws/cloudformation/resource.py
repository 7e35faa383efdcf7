"""One physical resource of a stack. Each resource type is a subclass."""

from typing import Any, ClassVar

from ... import shapes, wire
from ...cloud import Region, random_suffix, tag_map
from ...errors import AwsError
from ...names import Json

TYPES: dict[str, type["Resource"]] = {}


class Resource:
    """`create` sets `id` as soon as there is something to delete. `update` finds the new properties in place."""

    type_name: ClassVar[str]
    service: ClassVar[str]
    creation_seconds: ClassVar[float] = 3
    # Whether a failed update may have changed something that the rollback must send back.
    updates_in_steps: ClassVar[bool] = False

    def __init_subclass__(cls, type_name: str = "") -> None:
        if type_name:
            cls.type_name = type_name
            TYPES[type_name] = cls

    def __init__(self, region: Region, stack_id: str, logical_id: str) -> None:
        self.region, self.clock = region, region.clock
        self.stack_id, self.logical_id = stack_id, logical_id
        self.id = ""
        self.status = ""
        self.attributes: Json = {}
        self.properties: Json = {}
        # The template's entry for it, with the policies resolved.
        self.definition: Json = {}
        self.dependencies: set[str] = set()
        self.signals: dict[str, str] = {}
        self.is_rolling_back = False

    async def create(self) -> None:
        """Makes the resource, and waits until it is stable."""
        raise NotImplementedError

    async def update(self, old: Json) -> None:
        """Sends what has changed since the `old` properties, and waits until the resource is stable."""
        raise AwsError("NotUpdatable", f"The sandbox cannot update {sorted(self.changed(old))} of {self.type_name}")

    async def delete(self) -> None:
        """Removes the resource. An error that says that it is not found counts as success."""
        raise NotImplementedError

    def current_attributes(self) -> Json:
        """What Fn::GetAtt finds."""
        return self.attributes

    def send(self, operation: str, properties: Json | None = None, /, **more: Any) -> Json:
        """Calls the type's service with whichever of the given properties the operation takes."""
        shape = wire.operation_model(self.service, operation).input_shape
        return self.region.call(self.service, operation, **shapes.fit((properties or {}) | more, shape))

    def changed(self, old: Json) -> set[str]:
        """The names of the properties that differ."""
        return {key for key in old.keys() | self.properties.keys() if old.get(key) != self.properties.get(key)}

    def list_changes(self, old: Json, key: str) -> tuple[list[Any], list[Any]]:
        """The items that a list property has lost, and those that it has gained."""
        before, after = old.get(key, []), self.properties.get(key, [])
        return [item for item in before if item not in after], [item for item in after if item not in before]

    def name(self, key: str, limit: int) -> str:
        """The name in a property, or else one generated from the stack's name and the logical id."""
        if key in self.properties:
            return str(self.properties[key])
        stack, room = self.stack_id.split("/")[1], limit - 14
        logical_id = self.logical_id[: max(room // 2, room - len(stack))]
        return f"{stack[: room - len(logical_id)]}-{logical_id}-{random_suffix(12)}"

    @property
    def stack_tags(self) -> dict[str, str]:
        """The tags with which CloudFormation marks what it made."""
        return {
            "aws:cloudformation:stack-name": self.stack_id.split("/")[1],
            "aws:cloudformation:stack-id": self.stack_id,
            "aws:cloudformation:logical-id": self.logical_id,
        }

    @property
    def tags(self) -> dict[str, str]:
        """The `Tags` property as a map."""
        return tags_in(self.properties)

    def dropped_tags(self, old: Json) -> list[str]:
        """The keys of the tags that it no longer has."""
        return [key for key in tags_in(old) if key not in self.tags]


def tags_in(properties: Json) -> dict[str, str]:
    """The `Tags` property as a map, whichever form the type gives it."""
    tags = properties.get("Tags", {})
    return dict(tags) if isinstance(tags, dict) else tag_map(tags)
