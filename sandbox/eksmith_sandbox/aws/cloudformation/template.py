"""A template with its parameters. ministack evaluates it, so that the sandbox does not judge by our own reading."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import yaml
from ministack.core.responses import set_request_account_id, set_request_region
from ministack.services.cloudformation import engine

from ...cloud import Region
from ...errors import AwsError
from ...names import ACCOUNT, Json
from ..identity import as_list
from . import schemas
from .resource import TYPES

_BODY_LIMIT = 51_200
_DYNAMIC_REFERENCE = re.compile(r"\{\{resolve:([^}]*)\}\}")
_NAME_PROPERTIES = {"RoleName", "InstanceProfileName", "ManagedPolicyName"}


def refusal(message: str) -> AwsError:
    """CloudFormation's error for nearly everything."""
    return AwsError("ValidationError", message)


@contextmanager
def _as_template_error() -> Iterator[None]:
    try:
        yield
    except (ValueError, KeyError, IndexError, yaml.YAMLError) as error:
        message = str(error)
        raise refusal(message if message.startswith("Template") else f"Template error: {message}") from None


class Template:
    """What a stack is to become: the body, the parameters' values and the stack's tags."""

    def __init__(
        self, region: Region, stack_id: str, body: str, given: list[Json], previous: Json, tags: dict[str, str]
    ) -> None:
        if len(body.encode()) > _BODY_LIMIT:
            limit = f"Member must have length less than or equal to {_BODY_LIMIT}"
            raise refusal(f"1 validation error detected: Value at 'templateBody' failed to satisfy constraint: {limit}")
        self.region, self.stack_id, self.body, self.tags = region, stack_id, body, tags
        with _as_template_error():
            self.document: Json = self._with_partition(engine._parse_template(body))
            engine._validate_template_limits(self.document)
            self.parameters: Json = self._read_parameters(given, previous)
            self.conditions = _Conditions(self)
            self.resources = self._active("Resources")
            self.outputs = self._active("Outputs")
            self._check_references()
            self.order: list[str] = engine._topological_sort(self.resources, self.conditions)

    @cached_property
    def described_parameters(self) -> list[Json]:
        """The parameters as DescribeStacks gives them."""
        return [{"ParameterKey": key, "ParameterValue": item["Value"]} for key, item in self.parameters.items()]

    def check_capabilities(self, granted: list[str]) -> None:
        """IAM resources need acknowledging, and those with names of their own more so."""
        iam = [item for item in self.resources.values() if item["Type"].startswith("AWS::IAM::")]
        named = any(_NAME_PROPERTIES & item.get("Properties", {}).keys() for item in iam)
        needed = "CAPABILITY_NAMED_IAM" if named else "CAPABILITY_IAM"
        if iam and not {needed, "CAPABILITY_NAMED_IAM"} & set(granted):
            raise AwsError("InsufficientCapabilitiesException", f"Requires capabilities : [{needed}]")

    def dependencies(self, logical_id: str) -> set[str]:
        """The resources that must come before one."""
        return set(engine._extract_deps(self.resources[logical_id], set(self.resources)))

    def references(self, value: Any) -> list[tuple[str, str | None]]:
        """Each name that an expression refers to, with the attribute if it is a Fn::GetAtt."""
        return list(engine._intrinsic_references(value))

    def evaluate(self, value: Any, resources: Json) -> Any:
        """The value of an expression. `resources` has each one's `PhysicalResourceId` and `Attributes`."""
        set_request_region(self.region.name)
        set_request_account_id(ACCOUNT)
        stack_name, mappings = self.stack_id.split("/")[1], self.document.get("Mappings", {})
        with _as_template_error():
            return engine._resolve_refs(
                value, resources, self.parameters, self.conditions, mappings, stack_name, self.stack_id
            )

    def properties(self, logical_id: str, resources: Json) -> Json:
        """A resource's properties as its handler gets them, with the stack's tags."""
        definition = self.resources[logical_id]
        # Before Fn::Base64 can hide a dynamic reference, and after Fn::Join can have made one.
        written = _map_text(definition.get("Properties", {}), self._resolve_dynamic)
        resolved = _map_text(self.evaluate(written, resources), self._resolve_dynamic)
        return schemas.coerce(definition["Type"], self._with_stack_tags(definition["Type"], resolved))

    def _with_stack_tags(self, resource_type: str, properties: Json) -> Json:
        is_map = schemas.tags_are_a_map(resource_type)
        if is_map is None or not self.tags:
            return properties
        if is_map:
            return properties | {"Tags": self.tags | properties.get("Tags", {})}
        own = properties.get("Tags", [])
        extra: Json = {"PropagateAtLaunch": True} if resource_type == "AWS::AutoScaling::AutoScalingGroup" else {}
        taken = {tag.get("Key") for tag in own}
        inherited = [{"Key": key, "Value": value} | extra for key, value in self.tags.items() if key not in taken]
        return properties | {"Tags": own + inherited}

    def _resolve_dynamic(self, text: str) -> str:
        def look_up(reference: re.Match[str]) -> str:
            service, _, name = reference[1].partition(":")
            found = self.region.call("ssm", "get_parameters", Names=[name or "-"])["Parameters"]
            if service != "ssm" or not found:
                raise refusal(f"Unable to resolve the dynamic reference {reference[0]}")
            return str(found[0]["Value"])

        return _DYNAMIC_REFERENCE.sub(look_up, text)

    def _with_partition(self, node: Any) -> Any:
        """ministack knows only the commercial partition."""
        pseudo = {"AWS::Partition": self.region.partition, "AWS::URLSuffix": self.region.url_suffix}
        if isinstance(node, list):
            return [self._with_partition(item) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(node.get("Ref"), str) and node["Ref"] in pseudo:
            return pseudo[node["Ref"]]
        if "Fn::Sub" in node:
            text, *variables = as_list(node["Fn::Sub"])
            return {"Fn::Sub": [text, pseudo | self._with_partition(dict(*variables))]}
        return {key: self._with_partition(item) for key, item in node.items()}

    def _read_parameters(self, given: list[Json], previous: Json) -> Json:
        declared, keys = self.document.get("Parameters", {}), [item["ParameterKey"] for item in given]
        if unknown := [key for key in keys if key not in declared]:
            raise refusal(f"Parameters: [{', '.join(unknown)}] do not exist in the template")
        if missing := [key for key, item in declared.items() if key not in keys and "Default" not in item]:
            raise refusal(f"Parameters: [{', '.join(missing)}] must have values")
        provided = []
        for key, item in zip(keys, given, strict=True):
            if item.get("UsePreviousValue") and key not in previous:
                raise refusal(f"Invalid input for parameter key {key}. Cannot specify usePreviousValue as true "
                              "for a parameter key not in the previous template")  # fmt: skip
            value = previous[key]["Value"] if item.get("UsePreviousValue") else item.get("ParameterValue", "")
            provided.append({"Key": key, "Value": value})
        return dict(engine._resolve_parameters(self.document, provided))

    def _active(self, section: str) -> dict[str, Json]:
        items = self.document.get(section, {}).items()
        if bad := [name for name, _ in items if not re.fullmatch("[A-Za-z0-9]+", name)]:
            raise refusal(f"Template format error: {section} name {bad[0]} is non alphanumeric.")
        return {
            name: self._chosen_branches(item)
            for name, item in items
            if "Condition" not in item or self.conditions.get(item["Condition"])
        }

    def _chosen_branches(self, node: Any) -> Any:
        """What a branch that is not taken refers to is no dependency."""
        if isinstance(node, list):
            return [self._chosen_branches(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "Fn::If" in node:
            condition, then, otherwise = node["Fn::If"]
            return self._chosen_branches(then if self.conditions.get(condition) else otherwise)
        return {key: self._chosen_branches(item) for key, item in node.items()}

    def _check_references(self) -> None:
        if not self.document.get("Resources"):
            raise refusal("Template format error: At least one Resources member must be defined.")
        if unknown := sorted({item["Type"] for item in self.resources.values()} - TYPES.keys()):
            raise refusal(f"Template format error: Unrecognized resource types: [{', '.join(unknown)}]")
        references = self.references([self.resources, self.outputs])
        references += [(name, None) for item in self.resources.values() for name in as_list(item.get("DependsOn", []))]
        for name, attribute in references:
            if name not in self.resources and (attribute or not (name in self.parameters or name.startswith("AWS::"))):
                raise refusal(f"Template format error: Unresolved resource dependencies [{name}] in the template")
            if attribute and attribute.split(".")[0] not in schemas.schema(self.resources[name]["Type"])["properties"]:
                raise refusal(
                    f"Template error: resource {name} does not support attribute type {attribute} in Fn::GetAtt"
                )


class _Conditions:
    """Evaluated on demand, since conditions refer to one another."""

    def __init__(self, template: Template) -> None:
        self._template = template

    def get(self, name: str, _: bool = False) -> bool:
        """Whether a condition holds."""
        if name not in self._template.document.get("Conditions", {}):
            raise refusal(f"Template format error: Unresolved dependencies [{name}]: no such condition")
        return bool(self._template.evaluate(self._template.document["Conditions"][name], {}))


def _map_text(node: Any, change: Callable[[str], str]) -> Any:
    if isinstance(node, dict):
        return {key: _map_text(item, change) for key, item in node.items()}
    if isinstance(node, list):
        return [_map_text(item, change) for item in node]
    return change(node) if isinstance(node, str) else node
