"""Creating, describing and deleting control planes."""

import base64
import secrets
import traceback
from contextlib import suppress
from ipaddress import ip_network

from ...clock import now
from ...cloud import CALLER, Region, operation, tag_list
from ...errors import AwsError
from ...kube import Identity, KubeCluster
from ...names import SECRET_KEY, TOOLS_BIN, Json
from .. import ec2
from ..identity import trusts
from . import access, versions
from .state import Cluster, find_cluster, in_use, invalid, list_page

LOG_TYPES = ("api", "audit", "authenticator", "controllerManager", "scheduler")

_REFUSED_ZONES = ("use1-az3", "usw1-az2", "cac1-az3")
_PRIVATE_RANGES = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")
_KEPT_AS_GIVEN = (
    "encryptionConfig",
    "zonalShiftConfig",
    "remoteNetworkConfig",
    "computeConfig",
    "storageConfig",
    "controlPlaneScalingConfig",
)


def check_network(region: Region, network: Json) -> str:
    """Checks a cluster's subnets, security groups and endpoint, and returns its VPC."""
    subnets = [ec2.subnet(region, subnet_id) for subnet_id in network.get("subnetIds", [])]
    if not all(subnets):
        raise invalid(f"The subnet ID '{network['subnetIds'][subnets.index(None)]}' does not exist")
    if len({subnet.availability_zone for subnet in subnets}) < 2:
        raise invalid("Subnets specified must be in at least two different AZs")
    if len({subnet.vpc_id for subnet in subnets}) > 1:
        raise invalid("Subnets specified must belong to the same VPC")
    for subnet in subnets:
        if subnet.availability_zone_id in _REFUSED_ZONES:
            message = f"EKS does not support creating control plane instances in {subnet.availability_zone}."
            raise AwsError("UnsupportedAvailabilityZoneException", message)
    groups, vpc_id = ec2.security_groups(region), str(subnets[0].vpc_id)
    for group_id in network["securityGroupIds"]:
        if group_id not in groups or groups[group_id].vpc_id != vpc_id:
            raise invalid(f"Security group {group_id} is not in the same VPC as the subnets")
    if len(network["securityGroupIds"]) > 5 or len(network["publicAccessCidrs"]) > 40:
        raise invalid("A cluster can have at most 5 security groups and 40 public access CIDRs")
    if not (network["endpointPublicAccess"] or network["endpointPrivateAccess"]):
        raise invalid("Private and public endpoint access cannot be false")
    return vpc_id


def check_auto_mode(region: Region, request: Json, authentication_mode: str) -> None:
    """Auto Mode's three parts are switched together."""
    compute = request.get("computeConfig", {})
    parts = (
        compute,
        request.get("storageConfig", {}).get("blockStorage", {}),
        request.get("kubernetesNetworkConfig", {}).get("elasticLoadBalancing", {}),
    )
    if len({bool(part.get("enabled")) for part in parts}) > 1:
        raise invalid(
            "For EKS Auto Mode, please ensure that all required configs, including computeConfig, "
            "kubernetesNetworkConfig, and blockStorage are all either fully enabled or fully disabled."
        )
    if compute.get("enabled") and authentication_mode == "CONFIG_MAP":
        raise invalid("EKS Auto Mode is only supported for API_AND_CONFIG_MAP or API authentication mode.")
    if bool(compute.get("nodePools")) != bool(compute.get("nodeRoleArn")):
        raise invalid("The Compute Config's nodePools and nodeRoleArn must be given together.")
    if "nodeRoleArn" in compute and not trusts(region, compute["nodeRoleArn"], "ec2"):
        raise invalid(f"The role {compute['nodeRoleArn']} does not exist or does not trust EC2.")


def check_support(version: str, policy: Json) -> None:
    """A version in extended support cannot have the standard policy."""
    if policy.get("supportType") == "STANDARD" and versions.in_extended_support(version):
        raise invalid(f"Version {version} is in extended support, so supportType cannot be STANDARD")


def logging_after(logging: Json, change: Json) -> Json:
    """A cluster's `logging` once a request has switched some types on or off."""
    enabled: set[str] = set()
    for setup in [*logging.get("clusterLogging", []), *change.get("clusterLogging", [])]:
        types = set(setup.get("types", []))
        enabled = enabled | types if setup.get("enabled") else enabled - types
    setups = [{"types": [t for t in LOG_TYPES if (t in enabled) == on], "enabled": on} for on in (True, False)]
    return {"clusterLogging": [setup for setup in setups if setup["types"]]}


def apply_side_effects(region: Region, cluster: Cluster) -> None:
    """Makes what follows from a cluster's settings: its interfaces, its log group and Auto Mode's access."""
    record, network = cluster.record, cluster.record["resourcesVpcConfig"]
    groups = [network["clusterSecurityGroupId"], *network["securityGroupIds"]]
    ec2.release_interfaces(region, cluster.interfaces)
    cluster.interfaces = ec2.hold_interfaces(region, network["subnetIds"], groups, f"Amazon EKS {cluster.name}")
    if any(setup["enabled"] for setup in record["logging"]["clusterLogging"]):
        with suppress(AwsError):
            region.call("logs", "create_log_group", logGroupName=f"/aws/eks/{cluster.name}/cluster")
    if node_role := record.get("computeConfig", {}).get("nodeRoleArn"):
        access.ensure_entry(region, cluster, node_role, "EC2")


def _service_network(region: Region, wanted: Json, vpc_id: str, subnet_ids: list[str]) -> Json:
    if wanted.get("ipFamily") == "ipv6":
        if "serviceIpv4Cidr" in wanted:
            raise invalid("serviceIpv4Cidr cannot be specified with the ipv6 family")
        if not all(ec2.subnet(region, subnet).ipv6_cidr_block_associations for subnet in subnet_ids):
            raise invalid("Subnets specified must have an IPv6 CIDR block")
        return wanted | {"serviceIpv6Cidr": "fd12:3456:789a::/108"}
    vpc = region.call("ec2", "describe_vpcs", VpcIds=[vpc_id])["Vpcs"][0]
    blocks = vpc["CidrBlockAssociationSet"]
    taken = [ip_network(block["CidrBlock"]) for block in blocks if block["CidrBlockState"]["State"] == "associated"]
    default = "172.20.0.0/16" if vpc["CidrBlock"].startswith("10.") else "10.100.0.0/16"
    try:
        services = ip_network(wanted.get("serviceIpv4Cidr", default))
    except ValueError as error:
        raise invalid(str(error)) from None
    if not 12 <= services.prefixlen <= 24 or not any(services.overlaps(ip_network(r)) for r in _PRIVATE_RANGES):
        raise invalid(f"The service CIDR {services} must be a private range between /12 and /24")
    if any(services.overlaps(block) for block in taken):
        raise invalid(f"The service CIDR {services} overlaps a CIDR block of the VPC")
    return wanted | {"ipFamily": "ipv4", "serviceIpv4Cidr": str(services)}


def _make_security_group(region: Region, name: str, vpc_id: str) -> str:
    group_name = f"eks-cluster-sg-{name}-{secrets.randbelow(10**9)}"
    tags = {"Name": group_name, f"kubernetes.io/cluster/{name}": "owned", "aws:eks:cluster-name": name}
    group_id: str = region.call(
        "ec2",
        "create_security_group",
        GroupName=group_name,
        Description="EKS created security group applied to the control plane's interfaces and managed workloads.",
        VpcId=vpc_id,
        TagSpecifications=[{"ResourceType": "security-group", "Tags": tag_list(tags)}],
    )["GroupId"]
    from_members = {"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": group_id}]}
    region.call("ec2", "authorize_security_group_ingress", GroupId=group_id, IpPermissions=[from_members])
    return group_id


def _make_kube(region: Region, name: str) -> KubeCluster:
    def identify(access_key: str) -> Identity | None:
        caller = region.cloud.callers.get(access_key)
        return Identity(caller.principal_arn(region.partition), caller.session, SECRET_KEY) if caller else None

    return KubeCluster(
        name,
        TOOLS_BIN,
        region.cloud.directory,
        identify,
        lambda principal: access.find_grant(region, find_cluster(region, name), principal),
        lambda: find_cluster(region, name).authentication_mode != "API",
    )


@operation("eks")
def create_cluster(region: Region, params: Json) -> Json:
    name, version = params["name"], params.get("version", versions.DEFAULT)
    if name in region.table(Cluster):
        raise in_use(f"Cluster already exists with name: {name}")
    if version not in versions.CREATABLE:
        raise invalid(f"unsupported Kubernetes version {version}")
    if not trusts(region, params["roleArn"], "eks"):
        raise invalid(f"Role with arn: {params['roleArn']}, could not be assumed because it does not exist or "
                      "the trusted entity is not correct")  # fmt: skip
    mode = params.get("accessConfig", {}).get("authenticationMode", "CONFIG_MAP")
    creator_is_admin = params.get("accessConfig", {}).get("bootstrapClusterCreatorAdminPermissions", True)
    if mode == "CONFIG_MAP" and not creator_is_admin:
        raise invalid("bootstrapClusterCreatorAdminPermissions must be true if authentication mode is CONFIG_MAP")
    check_auto_mode(region, params, mode)
    check_support(version, params.get("upgradePolicy", {}))
    for encryption in params.get("encryptionConfig", []):
        try:
            region.call("kms", "describe_key", KeyId=encryption["provider"]["keyArn"])
        except AwsError:
            raise invalid(f"The key {encryption['provider']['keyArn']} was not found") from None
    defaults = {"endpointPublicAccess": True, "endpointPrivateAccess": False, "publicAccessCidrs": ["0.0.0.0/0"]}
    network: Json = defaults | {"securityGroupIds": []} | params["resourcesVpcConfig"]
    vpc_id = check_network(region, network)
    services = _service_network(region, params.get("kubernetesNetworkConfig", {}), vpc_id, network["subnetIds"])

    record: Json = {key: params[key] for key in _KEPT_AS_GIVEN if key in params} | {
        "name": name,
        "arn": region.arn("eks", f"cluster/{name}"),
        "createdAt": now(),
        "version": version,
        "platformVersion": "eks.1",
        "roleArn": params["roleArn"],
        "status": "CREATING",
        "resourcesVpcConfig": network
        | {"vpcId": vpc_id, "clusterSecurityGroupId": _make_security_group(region, name, vpc_id)},
        "kubernetesNetworkConfig": {"elasticLoadBalancing": {"enabled": False}} | services,
        "logging": logging_after({}, params.get("logging", {})),
        "accessConfig": {"authenticationMode": mode},
        "upgradePolicy": params.get("upgradePolicy") or {"supportType": "EXTENDED"},
        "deletionProtection": params.get("deletionProtection", False),
        "certificateAuthority": {},
        "health": {"issues": []},
        "tags": params.get("tags", {}),
    }
    creator = CALLER.get().principal_arn(region.partition)
    cluster = Cluster(record, _make_kube(region, name), creator, params.get("bootstrapSelfManagedAddons", True))
    region.table(Cluster)[name] = cluster
    if mode != "CONFIG_MAP":
        access.enable_entries(region, cluster, creator_is_admin)
    apply_side_effects(region, cluster)
    region.clock.spawn(_start(region, cluster))
    return {"cluster": record}


async def _start(region: Region, cluster: Cluster) -> None:
    try:
        async with region.clock.taking(480):
            await region.clock.blocking(cluster.kube.start)
    except Exception:
        traceback.print_exc()
        cluster.record["status"] = "FAILED"
        return
    issuer_id = base64.b16encode(secrets.token_bytes(16)).decode()
    cluster.is_running = True
    cluster.record |= {
        "status": "ACTIVE",
        "endpoint": cluster.kube.endpoint,
        "certificateAuthority": {"data": cluster.kube.certificate_authority},
        "identity": {"oidc": {"issuer": f"https://oidc.eks.{region.name}.{region.url_suffix}/id/{issuer_id}"}},
    }


@operation("eks")
def describe_cluster(region: Region, params: Json) -> Json:
    return {"cluster": find_cluster(region, params["name"]).record}


@operation("eks")
def list_clusters(region: Region, params: Json) -> Json:
    return list_page(sorted(region.table(Cluster)), "clusters", params)


@operation("eks")
def delete_cluster(region: Region, params: Json) -> Json:
    cluster = find_cluster(region, params["name"])
    if cluster.record["deletionProtection"]:
        raise AwsError("InvalidRequestException", f"Cluster {cluster.name} has deletion protection enabled")
    if cluster.nodegroups:
        raise in_use("Cluster has nodegroups attached")
    if cluster.fargate_profiles:
        raise in_use("Cluster has Fargate profiles attached")
    if cluster.record["status"] in ("CREATING", "UPDATING"):
        raise in_use(f"Cannot delete because cluster {cluster.name} currently has an update in progress")
    if cluster.record["status"] != "DELETING":
        cluster.record["status"] = "DELETING"
        cluster.is_running = False
        region.clock.spawn(_remove(region, cluster))
    return {"cluster": cluster.record}


async def _remove(region: Region, cluster: Cluster) -> None:
    async with region.clock.taking(180):
        await region.clock.blocking(cluster.kube.stop)
    ec2.release_interfaces(region, cluster.interfaces)
    # EKS leaves its group behind if anything still uses it, and the group then blocks the VPC.
    with suppress(AwsError):
        group_id = cluster.record["resourcesVpcConfig"]["clusterSecurityGroupId"]
        region.call("ec2", "delete_security_group", GroupId=group_id)
    del region.table(Cluster)[cluster.name]
