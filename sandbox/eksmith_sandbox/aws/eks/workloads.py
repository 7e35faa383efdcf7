"""Pod Identity associations and Fargate profiles. The sandbox runs no Fargate pods."""

import uuid

from ...clock import now
from ...cloud import Region, operation, random_suffix
from ...names import Json
from .. import ec2
from ..identity import trusts
from . import access
from .state import find_cluster, in_use, invalid, list_page, look_up, usable_cluster

_CHANGEABLE = ("roleArn", "targetRoleArn", "disableSessionTags", "policy")
_SUMMARY = ("clusterName", "namespace", "serviceAccount", "associationArn", "associationId", "ownerArn")


def _association_settings(region: Region, params: Json) -> Json:
    actions = ("sts:AssumeRole", "sts:TagSession")
    if "roleArn" in params and not trusts(region, params["roleArn"], "pods.eks", actions):
        raise invalid("Trust policy of the role provided is invalid.")
    return {key: params[key] for key in _CHANGEABLE if key in params} | {"modifiedAt": now()}


def _find_association(region: Region, params: Json) -> Json:
    return look_up(find_cluster(region, params["clusterName"]).associations, "association", params["associationId"])


@operation("eks")
def create_pod_identity_association(region: Region, params: Json) -> Json:
    cluster = usable_cluster(region, params["clusterName"])
    account = {key: params[key] for key in ("namespace", "serviceAccount")}
    for other in cluster.associations.values():
        if account.items() <= other.items():
            raise in_use(f"Association already exists: {other['associationId']}")
    association_id = "a-" + random_suffix(17).lower()
    cluster.associations[association_id] = {
        **account,
        **_association_settings(region, params),
        "clusterName": cluster.name,
        "associationId": association_id,
        "associationArn": region.arn("eks", f"podidentityassociation/{cluster.name}/{association_id}"),
        "createdAt": now(),
        "tags": params.get("tags", {}),
    }
    return {"association": cluster.associations[association_id]}


@operation("eks")
def update_pod_identity_association(region: Region, params: Json) -> Json:
    association = _find_association(region, params)
    association |= _association_settings(region, params)
    return {"association": association}


@operation("eks")
def describe_pod_identity_association(region: Region, params: Json) -> Json:
    return {"association": _find_association(region, params)}


@operation("eks")
def delete_pod_identity_association(region: Region, params: Json) -> Json:
    association = _find_association(region, params)
    del find_cluster(region, params["clusterName"]).associations[params["associationId"]]
    return {"association": association}


@operation("eks")
def list_pod_identity_associations(region: Region, params: Json) -> Json:
    wanted = {key: params[key] for key in ("namespace", "serviceAccount") if key in params}
    associations = find_cluster(region, params["clusterName"]).associations.values()
    found = [{key: item.get(key) for key in _SUMMARY} for item in associations if wanted.items() <= item.items()]
    return list_page(found, "associations", params)


def _refuse_while_busy(profiles: dict[str, Json]) -> None:
    for name, profile in profiles.items():
        if profile["status"] != "ACTIVE":
            raise in_use(f"Cannot proceed because Fargate profile {name} is in status {profile['status']}")


def _is_public(region: Region, subnet_id: str) -> bool:
    filters = [{"Name": "association.subnet-id", "Values": [subnet_id]}]
    tables = region.call("ec2", "describe_route_tables", Filters=filters)["RouteTables"]
    return any(route.get("GatewayId", "").startswith("igw-") for table in tables for route in table["Routes"])


@operation("eks")
def create_fargate_profile(region: Region, params: Json) -> Json:
    cluster, name = usable_cluster(region, params["clusterName"]), params["fargateProfileName"]
    if name in cluster.fargate_profiles:
        raise in_use("A Fargate Profile already exists with this name in this cluster.")
    _refuse_while_busy(cluster.fargate_profiles)
    if not trusts(region, params["podExecutionRoleArn"], "eks-fargate-pods"):
        raise invalid("Misconfigured PodExecutionRole Trust Policy; Please add eks-fargate-pods.amazonaws.com")
    if not 1 <= len(params.get("selectors", [])) <= 5:
        raise invalid("A Fargate profile has 1 to 5 selectors")
    subnets = params.get("subnets") or cluster.record["resourcesVpcConfig"]["subnetIds"]
    for subnet in subnets:
        if not ec2.subnet(region, subnet) or _is_public(region, subnet):
            raise invalid(f"Subnet {subnet} provided in Fargate Profile is not a private subnet")
    profile = {key: params[key] for key in ("fargateProfileName", "clusterName", "podExecutionRoleArn", "selectors")}
    profile |= {
        "fargateProfileArn": region.arn("eks", f"fargateprofile/{cluster.name}/{name}/{uuid.uuid4()}"),
        "subnets": subnets,
        "status": "CREATING",
        "createdAt": now(),
        "tags": params.get("tags", {}),
    }
    cluster.fargate_profiles[name] = profile
    if cluster.authentication_mode != "CONFIG_MAP":
        access.ensure_entry(region, cluster, params["podExecutionRoleArn"], "FARGATE_LINUX")

    async def activate() -> None:
        await region.clock.elapse(3)
        profile["status"] = "ACTIVE"

    region.clock.spawn(activate())
    return {"fargateProfile": profile}


@operation("eks")
def describe_fargate_profile(region: Region, params: Json) -> Json:
    profiles = find_cluster(region, params["clusterName"]).fargate_profiles
    return {"fargateProfile": look_up(profiles, "Fargate Profile", params["fargateProfileName"])}


@operation("eks")
def list_fargate_profiles(region: Region, params: Json) -> Json:
    return list_page(
        sorted(find_cluster(region, params["clusterName"]).fargate_profiles), "fargateProfileNames", params
    )


@operation("eks")
def delete_fargate_profile(region: Region, params: Json) -> Json:
    reply, profiles = (
        describe_fargate_profile(region, params),
        find_cluster(region, params["clusterName"]).fargate_profiles,
    )
    _refuse_while_busy(profiles)
    reply["fargateProfile"]["status"] = "DELETING"

    async def remove() -> None:
        await region.clock.elapse(3)
        del profiles[params["fargateProfileName"]]

    region.clock.spawn(remove())
    return reply
