"""AWS's resource schemas, as cfn-lint ships them: what is valid, and what forces a replacement."""

import importlib.util
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import regex
from jsonschema import Draft7Validator, Draft201909Validator, ValidationError, validators

from ...errors import AwsError
from ...names import Json


@cache
def schema(resource_type: str) -> Json:
    """A resource type's schema. cfn-lint is only located, since importing it takes a second."""
    package = importlib.util.find_spec("cfnlint")
    assert package and package.origin
    folder = Path(package.origin).parent / "data" / "schemas"
    file = json.loads((folder / "providers" / "us-east-1.json").read_text())[resource_type]
    return dict(json.loads((folder / "resources" / f"{file}.json").read_text()))


def paths(resource_type: str, kind: str) -> list[list[str]]:
    """The properties in one of a schema's lists, such as `createOnlyProperties`."""
    return [pointer.split("/")[2:] for pointer in schema(resource_type).get(kind, [])]


def value_at(value: Any, path: list[str]) -> Any:
    """A nested property, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def differing(resource_type: str, kind: str, old: Json, new: Json) -> set[str]:
    """The top-level properties under which one of that kind has changed."""
    return {path[0] for path in paths(resource_type, kind) if value_at(old, path) != value_at(new, path)}


def tags_are_a_map(resource_type: str) -> bool | None:
    """The form of the `Tags` property, or None if the type has none."""
    root = schema(resource_type)
    tags = root.get("properties", {}).get("Tags")
    return _follow(root, tags).get("type") == "object" if tags else None


def coerce(resource_type: str, properties: Json) -> Json:
    """Gives scalars the type that the schema names, as CloudFormation does."""
    return dict(_coerce(schema(resource_type), schema(resource_type), properties))


def validate(resource_type: str, properties: Json) -> None:
    """Refuses resolved properties that break the schema."""
    problems = [
        f"{error.json_path}: {error.message[:300]}" for error in _validator(resource_type).iter_errors(properties)
    ]
    if problems:
        raise AwsError("InvalidRequest", f"Properties validation failed with message: [{'; '.join(problems)}]")


def _follow(root: Json, node: Json) -> Json:
    while "$ref" in node:
        node = value_at(root, node["$ref"].split("/")[1:])
    return node


def _coerce(root: Json, node: Json, value: Any) -> Any:
    node = _follow(root, node)
    if isinstance(value, dict):
        rest: Json = next(iter(node.get("patternProperties", {}).values()), {})
        return {key: _coerce(root, node.get("properties", {}).get(key, rest), item) for key, item in value.items()}
    if isinstance(value, list):
        return [_coerce(root, node.get("items", {}), item) for item in value]
    kind, text = node.get("type"), value if isinstance(value, str) else json.dumps(value)
    if kind == "boolean" and text in ("true", "false"):
        return text == "true"
    if kind in ("integer", "number") and regex.fullmatch(r"-?\d+", text):
        return int(text)
    return text if kind == "string" and value is not None else value


def _pattern(_: Any, pattern: str, value: Any, __: Any) -> Iterator[ValidationError]:
    # The schemas use Unicode classes, which Python's own module lacks.
    if isinstance(value, str) and not regex.search(pattern, value):
        yield ValidationError(f"{value!r} does not match {pattern}")


def _required_xor(_: Any, names: list[str], value: Any, __: Any) -> Iterator[ValidationError]:
    if isinstance(value, dict) and len(value.keys() & set(names)) != 1:
        yield ValidationError(f"exactly one of {names} is required")


def _dependent_excluded(_: Any, rules: dict[str, list[str]], value: Any, __: Any) -> Iterator[ValidationError]:
    for name, excluded in rules.items():
        if isinstance(value, dict) and name in value and value.keys() & set(excluded):
            yield ValidationError(f"{name} excludes {excluded}")


@cache
def _validator(resource_type: str) -> Any:
    keywords = {
        "pattern": _pattern,
        "requiredXor": _required_xor,
        "dependentExcluded": _dependent_excluded,
        "dependentRequired": Draft201909Validator.VALIDATORS["dependentRequired"],
    }
    root = {key: value for key, value in schema(resource_type).items() if key != "$schema"}
    return validators.extend(Draft7Validator, keywords)(root)  # type: ignore[no-untyped-call]
