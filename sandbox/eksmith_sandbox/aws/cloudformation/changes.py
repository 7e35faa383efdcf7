"""What an update would do, worked out as a change set works it out: before any new value is known."""

from ...errors import AwsError
from ...names import Json
from . import schemas
from .resource import Resource
from .stack import Stack
from .template import Template, refusal

_SECTIONS_THAT_COUNT = ("DeletionPolicy", "UpdateReplacePolicy", "Metadata")


def list_changes(stack: Stack, template: Template) -> list[Json]:
    """Each resource's change, in the form of DescribeChangeSet's `ResourceChange`."""
    changes: dict[str, Json] = {}
    for name in template.order:
        kind, live = template.resources[name]["Type"], stack.resources.get(name)
        if live is None:
            changes[name] = {"Action": "Add", "LogicalResourceId": name, "ResourceType": kind}
        elif live.type_name != kind:
            raise refusal(
                f"Update of resource type is not permitted. The new template modifies resource type of [{name}]"
            )
        elif details := _details(stack, template, live, changes):
            scope = sorted({detail["Target"]["Attribute"] for detail in details})
            changes[name] = _about(live, "Modify") | {
                "Replacement": _replacement(details),
                "Scope": scope,
                "Details": details,
            }
    for name, live in stack.resources.items():
        if name not in template.resources:
            fate = "Retain" if str(live.definition.get("DeletionPolicy")).startswith("Retain") else "Delete"
            changes[name] = _about(live, "Remove") | {"PolicyAction": fate}
    return [change for _, change in sorted(changes.items())]


def changes_the_stack_itself(stack: Stack, template: Template) -> bool:
    """Outputs, parameters and tags are reason enough for an update."""
    old = stack.template
    return (old.outputs, old.parameters, old.tags) != (template.outputs, template.parameters, template.tags)


def _about(resource: Resource, action: str) -> Json:
    return {
        "Action": action,
        "LogicalResourceId": resource.logical_id,
        "PhysicalResourceId": resource.id,
        "ResourceType": resource.type_name,
    }


def _details(stack: Stack, template: Template, live: Resource, earlier: dict[str, Json]) -> list[Json]:
    name, kind, known = live.logical_id, live.type_name, stack.known_resources()
    written = template.resources[name].get("Properties", {})
    # A new resource is known by a stand-in, which differs from whatever the property held before.
    for other in template.dependencies(name) - known.keys():
        attributes = dict.fromkeys(schemas.schema(template.resources[other]["Type"])["properties"], other)
        known[other] = {"PhysicalResourceId": other, "Attributes": attributes}
    try:
        new = template.properties(name, known)
    except AwsError:
        # A function such as Fn::Cidr cannot work on a stand-in.
        if not template.dependencies(name) & earlier.keys():
            raise
        new = live.properties

    details = []
    for key in sorted(live.properties.keys() | new.keys() | written.keys()):
        if live.properties.get(key) != new.get(key):
            kinds = {"createOnlyProperties": "Always", "conditionalCreateOnlyProperties": "Conditionally"}
            recreation = next(
                (word for k, word in kinds.items() if key in schemas.differing(kind, k, live.properties, new)), "Never"
            )
            details.append(_detail(key, recreation, "Static", "DirectModification"))
        for other, attribute in dict.fromkeys(template.references(written.get(key))):
            # An attribute of any changed resource may change, but a Ref only if the resource is replaced.
            if other in earlier and (attribute or earlier[other].get("Replacement") != "False"):
                source, cause = (
                    ("ResourceAttribute", f"{other}.{attribute}") if attribute else ("ResourceReference", other)
                )
                is_certain = not attribute and earlier[other].get("Replacement") == "True"
                recreation = _recreation_through(template, kind, written, key, other)
                details.append(_detail(key, recreation, "Static" if is_certain else "Dynamic", source, cause))
    for section in _SECTIONS_THAT_COUNT:
        if stack.template.resources[name].get(section) != template.resources[name].get(section):
            target = {"Attribute": section, "RequiresRecreation": "Never"}
            details.append({"Target": target, "Evaluation": "Static", "ChangeSource": "DirectModification"})
    return details


def _recreation_through(template: Template, kind: str, written: Json, key: str, other: str) -> str:
    for listed, word in (("createOnlyProperties", "Always"), ("conditionalCreateOnlyProperties", "Conditionally")):
        for path in schemas.paths(kind, listed):
            if path[0] == key and any(
                name == other for name, _ in template.references(schemas.value_at(written, path))
            ):
                return word
    return "Never"


def _detail(key: str, recreation: str, evaluation: str, source: str, cause: str | None = None) -> Json:
    target = {"Attribute": "Tags"} if key == "Tags" else {"Attribute": "Properties", "Name": key}
    target["RequiresRecreation"] = recreation
    return {"Target": target, "Evaluation": evaluation, "ChangeSource": source, "CausingEntity": cause}


def _replacement(details: list[Json]) -> str:
    kinds = {(detail["Target"]["RequiresRecreation"], detail["Evaluation"]) for detail in details}
    if ("Always", "Static") in kinds:
        return "True"
    return "Conditional" if any(recreation != "Never" for recreation, _ in kinds) else "False"
