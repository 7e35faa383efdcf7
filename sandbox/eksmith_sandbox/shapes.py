"""Holds parameters to the limits in AWS's API models, and turns resource properties into parameters."""

import json
from collections.abc import Iterator
from typing import Any

from .errors import AwsError
from .names import Json

_CODES = {
    "query": "ValidationError",
    "ec2": "InvalidParameterValue",
    "json": "ValidationException",
    "rest-json": "InvalidParameterException",
}


def check_input(model: Any, params: Json) -> None:
    """Refuses a missing member, and a value outside its enumeration, length or range."""
    if model.input_shape is None:
        return
    for problem in _problems(model.input_shape, params, ""):
        raise AwsError(_CODES[model.service_model.protocol], f"1 validation error detected: {problem}")


def _problems(shape: Any, value: Any, path: str) -> Iterator[str]:
    failed = f"Value at '{path}' failed to satisfy constraint: Member must"
    if shape.type_name == "structure":
        for name in shape.required_members:
            if name not in value and not shape.members[name].metadata.get("idempotencyToken"):
                yield f"Value null at '{name}' failed to satisfy constraint: Member must not be null"
        for name, item in value.items():
            yield from _problems(shape.members[name], item, f"{path}.{name}".lstrip("."))
        return
    if shape.type_name == "list":
        for index, item in enumerate(value, 1):
            yield from _problems(shape.member, item, f"{path}.{index}")
    if shape.type_name == "map":
        for key, item in value.items():
            yield from _problems(shape.key, key, f"{path} key")
            yield from _problems(shape.value, item, f"{path}.{key}")
    # EC2 adds instance types and the like faster than its model does.
    if shape.type_name == "string" and shape.enum and value not in shape.enum and shape.name != "InstanceType":
        yield f"{failed} satisfy enum value set: [{', '.join(shape.enum)}]"
    if shape.type_name in ("string", "list", "map", "integer", "long"):
        measure, size = ("value", value) if isinstance(value, int) else ("length", len(value))
        if size < shape.metadata.get("min", size):
            yield f"{failed} have {measure} greater than or equal to {shape.metadata['min']}"
        if size > shape.metadata.get("max", size):
            yield f"{failed} have {measure} less than or equal to {shape.metadata['max']}"


def fit(value: Any, shape: Any) -> Any:
    """A resource property in the form of an API shape: names match in any case, and others are left out."""
    match shape.type_name:
        case "structure":
            names = {name.lower(): name for name in shape.members}
            known = {names[key.lower()]: item for key, item in value.items() if key.lower() in names}
            return {name: fit(item, shape.members[name]) for name, item in known.items() if item is not None}
        case "list":
            return [fit(item, shape.member) for item in value]
        case "map" if isinstance(value, list):
            return {tag["Key"]: tag.get("Value", "") for tag in value}
        case "integer" | "long":
            return int(value)
        case "string" if isinstance(value, list):
            return ",".join(value)
        case "string":
            return value if isinstance(value, str) else json.dumps(value)
    return value
