"""Changing a control plane, one kind of change at a time, and its insights."""

import uuid

from ...clock import now
from ...cloud import Region, operation
from ...names import Json
from .. import ec2
from . import access, clusters, versions
from .state import Cluster, find_cluster, in_use, invalid, is_updating, list_page, look_up, start_update, usable_cluster

_KINDS = {
    "logging": "LoggingUpdate",
    "accessConfig": "AccessConfigUpdate",
    "upgradePolicy": "UpgradePolicyUpdate",
    "zonalShiftConfig": "ZonalShiftConfigUpdate",
    "computeConfig": "AutoModeUpdate",
    "storageConfig": "AutoModeUpdate",
    "kubernetesNetworkConfig": "AutoModeUpdate",
    "remoteNetworkConfig": "RemoteNetworkConfigUpdate",
    "deletionProtection": "DeletionProtectionUpdate",
    "controlPlaneScalingConfig": "ControlPlaneScalingConfigUpdate",
    "subnetIds": "VpcConfigUpdate",
    "securityGroupIds": "VpcConfigUpdate",
    "endpointPublicAccess": "EndpointAccessUpdate",
    "endpointPrivateAccess": "EndpointAccessUpdate",
    "publicAccessCidrs": "EndpointAccessUpdate",
}
_MODES = ["CONFIG_MAP", "API_AND_CONFIG_MAP", "API"]
_KUBELET_SKEW = 3


def _idle_cluster(region: Region, name: str) -> Cluster:
    cluster = usable_cluster(region, name)
    if is_updating(cluster.updates):
        raise in_use(
            f"Cannot update because cluster {name} currently has update {cluster.updates[-1]['id']} in progress"
        )
    return cluster


def _start(region: Region, cluster: Cluster, kind: str, seconds: float, changes: Json) -> Json:
    async def work() -> None:
        await region.clock.elapse(seconds)
        had_entries = cluster.authentication_mode != "CONFIG_MAP"
        cluster.record |= changes | {"status": "ACTIVE"}
        if not had_entries and cluster.authentication_mode != "CONFIG_MAP":
            access.enable_entries(region, cluster, creator_is_admin=True)
        clusters.apply_side_effects(region, cluster)

    cluster.record["status"] = "UPDATING"
    return start_update(region, cluster.updates, kind, work)


@operation("eks")
def update_cluster_config(region: Region, params: Json) -> Json:
    cluster = _idle_cluster(region, params["name"])
    kinds = {_KINDS[key] for key in [*params, *params.get("resourcesVpcConfig", {})] if key in _KINDS}
    if len(kinds) != 1:
        raise invalid(
            "Only one type of update can be allowed." if kinds else "The type for cluster update was not provided."
        )
    record = cluster.record
    changes = {key: value for key, value in params.items() if key in _KINDS}
    if "logging" in params:
        changes["logging"] = clusters.logging_after(record["logging"], params["logging"])
    if "resourcesVpcConfig" in params:
        changes["resourcesVpcConfig"] = _changed_network(
            region, record["resourcesVpcConfig"], params["resourcesVpcConfig"]
        )
    if kinds == {"AutoModeUpdate"}:
        clusters.check_auto_mode(region, params, cluster.authentication_mode)
        roles = {config.get("computeConfig", {}).get("nodeRoleArn") for config in (record, params)}
        if len(roles - {None}) > 1:
            raise invalid("The node role of EKS Auto Mode cannot be changed.")
        balancing = params.get("kubernetesNetworkConfig", {}).get("elasticLoadBalancing", {"enabled": False})
        changes["kubernetesNetworkConfig"] = record["kubernetesNetworkConfig"] | {"elasticLoadBalancing": balancing}
    if all(record.get(key) == value for key, value in changes.items()):
        raise invalid("No changes needed for the cluster config provided")
    if "accessConfig" in params:
        old, new = cluster.authentication_mode, params["accessConfig"]["authenticationMode"]
        if _MODES.index(new) != _MODES.index(old) + 1:
            raise invalid(f"Unsupported authentication mode update from {old} to {new}")
    clusters.check_support(cluster.version, params.get("upgradePolicy", {}))
    return _start(region, cluster, kinds.pop(), 3, changes)


def _changed_network(region: Region, old: Json, change: Json) -> Json:
    new = old | change
    old_zones, new_zones = (
        {getattr(ec2.subnet(region, subnet), "availability_zone", None) for subnet in network["subnetIds"]}
        for network in (old, new)
    )
    if clusters.check_network(region, new) != old["vpcId"] or new_zones != old_zones:
        raise invalid("Provided subnets must belong to the VPC and the exact set of AZs given at cluster creation.")
    return new


@operation("eks")
def update_cluster_version(region: Region, params: Json) -> Json:
    cluster, version = _idle_cluster(region, params["name"]), params["version"]
    if version not in versions.CREATABLE:
        raise invalid(f"unsupported Kubernetes version {version}")
    step = versions.minor(version) - versions.minor(cluster.version)
    is_rollback = step == -1 and any(u["type"] == "VersionUpdate" for u in cluster.updates[-1:])
    if step != 1 and not is_rollback:
        raise invalid(f"Unsupported Kubernetes minor version update from {cluster.version} to {version}")
    for name, group in cluster.nodegroups.items():
        lag = versions.minor(version) - versions.minor(group.record["version"])
        if group.record["amiType"] != "CUSTOM" and not 0 <= lag <= _KUBELET_SKEW:
            raise invalid(f"Nodegroup {name} is at {group.record['version']} and must be updated before the cluster")
    return _start(region, cluster, "VersionRollback" if is_rollback else "VersionUpdate", 600, {"version": version})


def force_upgrade(cluster: Cluster) -> str:
    """Moves only the control plane up one version, at once."""
    cluster.record["version"] = versions.CREATABLE[versions.CREATABLE.index(cluster.version) + 1]
    return cluster.version


def _updates_of(region: Region, params: Json) -> list[Json]:
    cluster = find_cluster(region, params["name"])
    if "nodegroupName" in params:
        return look_up(cluster.nodegroups, "node group", params["nodegroupName"]).updates
    return look_up(cluster.addons, "addon", params["addonName"]).updates if "addonName" in params else cluster.updates


@operation("eks")
def list_updates(region: Region, params: Json) -> Json:
    return list_page([update["id"] for update in _updates_of(region, params)], "updateIds", params)


@operation("eks")
def describe_update(region: Region, params: Json) -> Json:
    updates = {update["id"]: update for update in _updates_of(region, params)}
    return {"update": look_up(updates, "update", params["updateId"])}


def set_insights(cluster: Cluster, insights: list[Json]) -> None:
    """Gives a cluster these findings about its next version."""
    cluster.insights = [
        {
            "id": str(uuid.uuid4()),
            "name": insight["name"],
            "category": insight.get("category", "UPGRADE_READINESS"),
            "kubernetesVersion": f"1.{versions.minor(cluster.version) + 1}",
            "lastRefreshTime": now(),
            "lastTransitionTime": now(),
            "description": insight.get("description", insight["name"]),
            "insightStatus": {"status": insight["status"], "reason": insight.get("reason", "")},
        }
        for insight in insights
    ]


@operation("eks")
def list_insights(region: Region, params: Json) -> Json:
    wanted = params.get("filter", {})

    def is_wanted(insight: Json) -> bool:
        values = {
            "categories": insight["category"],
            "kubernetesVersions": insight["kubernetesVersion"],
            "statuses": insight["insightStatus"]["status"],
        }
        return all(values[name] in allowed for name, allowed in wanted.items() if allowed)

    return list_page(list(filter(is_wanted, find_cluster(region, params["clusterName"]).insights)), "insights", params)


@operation("eks")
def describe_insight(region: Region, params: Json) -> Json:
    insights = {insight["id"]: insight for insight in find_cluster(region, params["clusterName"]).insights}
    return {"insight": look_up(insights, "insight", params["id"])}
