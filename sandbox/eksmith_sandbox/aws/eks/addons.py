"""A cluster's add-ons."""

import uuid

import yaml
from jsonschema import Draft6Validator

from ...clock import now
from ...cloud import Region, operation
from ...names import Json
from .addon_catalogue import OFFERS
from .state import Addon, Cluster, find_cluster, in_use, invalid, list_page, look_up, start_update, usable_cluster

_NO_REPLICAS = {
    "code": "InsufficientNumberOfReplicas",
    "message": "The add-on is unhealthy because all deployments have all pods unscheduled: no nodes available",
}


def _find(region: Region, params: Json) -> Addon:
    return look_up(find_cluster(region, params["clusterName"]).addons, "addon", params["addonName"])


def _checked_settings(cluster: Cluster, params: Json) -> Json:
    offer = OFFERS[params["addonName"]]
    if params.get("addonVersion", offer.default(cluster.version)) not in offer.versions(cluster.version):
        raise invalid("Addon version specified is not supported")
    try:
        configuration = yaml.safe_load(params.get("configurationValues", "")) or {}
    except yaml.YAMLError:
        raise invalid("ConfigurationValue provided in request is not valid JSON or YAML") from None
    for error in Draft6Validator(offer.schema).iter_errors(configuration):
        reason = f"Json schema validation failed with error: [{error.json_path}: {error.message}]"
        raise invalid(f"ConfigurationValue provided in request is not supported: {reason}")
    for association in params.get("podIdentityAssociations", []):
        if association["serviceAccount"] != offer.service_account:
            raise invalid(f"Service account {association['serviceAccount']} is not supported by this addon")
    keys = ("addonVersion", "configurationValues", "serviceAccountRoleArn")
    return {key: params[key] or None for key in keys if key in params} | {"modifiedAt": now()}


def _set_associations(region: Region, cluster: Cluster, record: Json, wanted: list[Json]) -> None:
    for association_id, association in list(cluster.associations.items()):
        if association.get("ownerArn") == record["addonArn"]:
            del cluster.associations[association_id]
    record["podIdentityAssociations"] = []
    for item in wanted:
        place = {"clusterName": cluster.name, "namespace": record["namespaceConfig"]["namespace"]}
        association = region.call("eks", "create_pod_identity_association", **place, **item)["association"]
        association["ownerArn"] = record["addonArn"]
        record["podIdentityAssociations"].append(association["associationArn"])


def _can_run_pods(cluster: Cluster, namespace: str) -> bool:
    selectors = [selector for profile in cluster.fargate_profiles.values() for selector in profile["selectors"]]
    return bool(
        cluster.nodes
        or cluster.record.get("computeConfig", {}).get("nodePools")
        or any(selector.get("namespace") in (namespace, "*") for selector in selectors)
    )


async def _roll_out(region: Region, cluster: Cluster, record: Json) -> None:
    name, offer = record["addonName"], OFFERS[record["addonName"]]
    await region.clock.elapse(45 if name == "coredns" else 25)
    cluster.has_network_plugin |= name == "vpc-cni"

    def can_stop_waiting() -> bool:
        return record["status"] != "DEGRADED" or not cluster.is_running or _can_run_pods(cluster, offer.namespace)

    async def recover() -> None:
        await region.clock.until(can_stop_waiting)
        if record["status"] == "DEGRADED":
            record.update(status="ACTIVE", health={"issues": []})

    if record["status"] == "DELETING":
        return
    if offer.needs_nodes and not _can_run_pods(cluster, offer.namespace):
        record.update(status="DEGRADED", health={"issues": [_NO_REPLICAS]})
        region.clock.spawn(recover())
    else:
        record.update(status="ACTIVE", health={"issues": []})


@operation("eks")
def create_addon(region: Region, params: Json) -> Json:
    cluster, name = usable_cluster(region, params["clusterName"]), params["addonName"]
    if name not in OFFERS:
        raise invalid(f"Addon {name} specified is not supported in {cluster.version} kubernetes version")
    if params.get("resolveConflicts") == "PRESERVE":
        raise invalid("Resolve conflicts option PRESERVE is not supported for operation CreateAddon")
    if name in cluster.addons:
        raise in_use("Addon already exists.")
    record = {
        "addonName": name,
        "clusterName": cluster.name,
        "addonArn": region.arn("eks", f"addon/{cluster.name}/{name}/{uuid.uuid4()}"),
        "addonVersion": OFFERS[name].default(cluster.version),
        "namespaceConfig": params.get("namespaceConfig") or {"namespace": OFFERS[name].namespace},
        "status": "CREATING",
        "health": {"issues": []},
        "createdAt": now(),
        "tags": params.get("tags", {}),
    } | _checked_settings(cluster, params)
    _set_associations(region, cluster, record, params.get("podIdentityAssociations", []))
    cluster.addons[name] = Addon(record)
    region.clock.spawn(_roll_out(region, cluster, record))
    return {"addon": record}


@operation("eks")
def update_addon(region: Region, params: Json) -> Json:
    cluster, addon = usable_cluster(region, params["clusterName"]), _find(region, params)
    if addon.record["status"] not in ("ACTIVE", "DEGRADED"):
        raise in_use(
            f"Addon {params['addonName']} cannot be updated as it is currently in {addon.record['status']} state"
        )
    settings = _checked_settings(cluster, params)
    if "podIdentityAssociations" in params:
        _set_associations(region, cluster, addon.record, params["podIdentityAssociations"])
    addon.record |= settings | {"status": "UPDATING"}
    return start_update(region, addon.updates, "AddonUpdate", lambda: _roll_out(region, cluster, addon.record))


@operation("eks")
def describe_addon(region: Region, params: Json) -> Json:
    return {"addon": _find(region, params).record}


@operation("eks")
def list_addons(region: Region, params: Json) -> Json:
    return list_page(sorted(find_cluster(region, params["clusterName"]).addons), "addons", params)


@operation("eks")
def delete_addon(region: Region, params: Json) -> Json:
    cluster, record = find_cluster(region, params["clusterName"]), _find(region, params).record

    async def remove() -> None:
        await region.clock.elapse(3)
        _set_associations(region, cluster, record, [])
        del cluster.addons[params["addonName"]]

    if record["status"] != "DELETING":
        record["status"] = "DELETING"
        region.clock.spawn(remove())
    return {"addon": record}
