"""Tags on everything that EKS has."""

from ...cloud import Region, operation
from ...errors import AwsError
from ...names import Json
from .state import Cluster

_ARN_FIELDS = ("arn", "nodegroupArn", "addonArn", "accessEntryArn", "fargateProfileArn", "associationArn")


def _tags_of(region: Region, arn: str) -> dict[str, str]:
    for cluster in region.table(Cluster).values():
        for record in (
            cluster.record,
            *(group.record for group in cluster.nodegroups.values()),
            *(addon.record for addon in cluster.addons.values()),
            *(entry.record for entry in cluster.entries.values()),
            *cluster.fargate_profiles.values(),
            *cluster.associations.values(),
        ):
            if any(record.get(field) == arn for field in _ARN_FIELDS):
                tags: dict[str, str] = record["tags"]
                return tags
    raise AwsError("NotFoundException", f"The resource {arn} was not found")


@operation("eks")
def tag_resource(region: Region, params: Json) -> Json:
    _tags_of(region, params["resourceArn"]).update(params["tags"])
    return {}


@operation("eks")
def untag_resource(region: Region, params: Json) -> Json:
    tags = _tags_of(region, params["resourceArn"])
    for key in params["tagKeys"]:
        tags.pop(key, None)
    return {}


@operation("eks")
def list_tags_for_resource(region: Region, params: Json) -> Json:
    return {"tags": _tags_of(region, params["resourceArn"])}
