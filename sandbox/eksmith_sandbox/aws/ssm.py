"""Parameter Store: the account's parameters, and AWS's public ones for images."""

from dataclasses import dataclass
from datetime import timedelta

from ..clock import now
from ..cloud import Region, operation, tag_list, tag_map
from ..errors import AwsError
from ..names import Json
from .images import public_parameter


@dataclass
class Parameter:
    """One of the account's parameters."""

    record: Json
    tags: dict[str, str]
    earlier: list[Json]


def _look_up(region: Region, name: str) -> Json | None:
    stem, _, version = name.partition(":")
    if own := region.table(Parameter).get(stem):
        return next((kept for kept in [own.record, *own.earlier] if version in ("", str(kept["Version"]))), None)
    value = public_parameter(region, name)
    if value is None:
        return None
    arn = f"arn:{region.partition}:ssm:{region.name}::parameter{name}"
    return _record(name, value, "String", region.image_release + 1, arn)


def _record(name: str, value: str, kind: str, version: int, arn: str) -> Json:
    fields = {"Name": name, "Value": value, "Type": kind, "Version": version, "ARN": arn}
    return fields | {"LastModifiedDate": now(), "DataType": "text"}


def age_parameters(region: Region, seconds: float) -> None:
    """Makes the account's parameters read as written that much earlier."""
    for parameter in region.table(Parameter).values():
        parameter.record["LastModifiedDate"] -= timedelta(seconds=seconds)


@operation("ssm")
def get_parameter(region: Region, params: Json) -> Json:
    if record := _look_up(region, params["Name"]):
        return {"Parameter": record}
    raise AwsError("ParameterNotFound", f"Parameter {params['Name']} not found.")


@operation("ssm")
def get_parameters(region: Region, params: Json) -> Json:
    found = {name: _look_up(region, name) for name in sorted(params["Names"])}
    return {
        "Parameters": [record for record in found.values() if record],
        "InvalidParameters": [name for name, record in found.items() if not record],
    }


@operation("ssm")
def put_parameter(region: Region, params: Json) -> Json:
    name, existing = params["Name"], region.table(Parameter).get(params["Name"])
    if name.lstrip("/").lower().startswith(("aws", "ssm")):
        raise AwsError("AccessDeniedException", f"No access to reserved parameter name: {name}.")
    if "/" in name and not name.startswith("/"):
        raise AwsError("ValidationException", "Parameter name must be a fully qualified name.")
    if not 0 < len(params["Value"]) <= 4096:
        raise AwsError("ValidationException", "Standard tier parameters hold 1 to 4096 characters.")
    if params.get("Overwrite") and params.get("Tags"):
        raise AwsError("ValidationException", "Invalid request: tags and overwrite can't be used together.")
    if existing and not params.get("Overwrite"):
        message = "The parameter already exists. To overwrite this value, set the overwrite option to true."
        raise AwsError("ParameterAlreadyExists", message)
    kind = params.get("Type") or (existing and existing.record["Type"])
    if not kind:
        raise AwsError("ValidationException", "A parameter type is required when you create a parameter.")
    version = existing.record["Version"] + 1 if existing else 1
    record = _record(name, params["Value"], kind, version, region.arn("ssm", f"parameter/{name.lstrip('/')}"))
    tags = existing.tags if existing else tag_map(params.get("Tags"))
    region.table(Parameter)[name] = Parameter(record, tags, [existing.record, *existing.earlier] if existing else [])
    return {"Version": version, "Tier": "Standard"}


@operation("ssm")
def delete_parameter(region: Region, params: Json) -> Json:
    if not region.table(Parameter).pop(params["Name"], None):
        raise AwsError("ParameterNotFound", f"Parameter {params['Name']} not found.")
    return {}


@operation("ssm")
def list_tags_for_resource(region: Region, params: Json) -> Json:
    if params["ResourceId"] not in region.table(Parameter):
        raise AwsError("InvalidResourceId", "The resource ID is not valid.")
    return {"TagList": tag_list(region.table(Parameter)[params["ResourceId"]].tags)}
