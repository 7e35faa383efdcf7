"""Access entries and their policies."""

import re
import uuid

from ...clock import now
from ...cloud import Region, operation
from ...errors import AwsError
from ...kube import Grant
from ...names import ACCOUNT, Json
from ..identity import find_role, role_named
from .state import Cluster, Entry, find_cluster, in_use, invalid, list_page, look_up

_NODE_USERNAME = "system:node:{{EC2PrivateDNSName}}"
# The username and groups that EKS gives each type of entry but STANDARD.
_NODE_TYPES = {
    "EC2_LINUX": (_NODE_USERNAME, ["system:nodes"]),
    "EC2_WINDOWS": (_NODE_USERNAME, ["system:nodes", "eks:kube-proxy-windows"]),
    "EC2": ("system:node:{{SessionName}}", ["system:nodes"]),
    "FARGATE_LINUX": ("system:node:{{SessionName}}", ["system:nodes", "system:node-proxier"]),
    "HYBRID_LINUX": ("system:node:{{SessionName}}", ["system:nodes"]),
}
_PRINCIPAL = re.compile(r"arn:([a-z-]+):iam::(\d{12}):(root|(?:role|user)/.+)")


def _admin_policy(region: Region) -> Json:
    arn = f"arn:{region.partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
    return {"policyArn": arn, "accessScope": {"type": "cluster", "namespaces": []}}


def find_grant(region: Region, cluster: Cluster, principal: str) -> Grant | None:
    """What the authenticator makes of a principal. The API server's webhook calls this from its own threads."""
    if cluster.authentication_mode == "CONFIG_MAP":
        return (
            Grant(username="kubernetes-admin", policies=[_admin_policy(region)])
            if principal == cluster.creator
            else None
        )
    entry, role = cluster.entries.get(principal), find_role(region, principal)
    if entry is None or (entry.role_id and entry.role_id != (role and role.id)):
        return None
    record = entry.record
    return Grant(record["type"], record["username"], record["kubernetesGroups"], list(entry.policies.values()))


def enable_entries(region: Region, cluster: Cluster, creator_is_admin: bool) -> None:
    """Makes the entries that EKS makes when a cluster first takes any."""
    linked_role = "role/aws-service-role/eks.amazonaws.com/AWSServiceRoleForAmazonEKS"
    ensure_entry(region, cluster, f"arn:{region.partition}:iam::{ACCOUNT}:{linked_role}", "STANDARD")
    if creator_is_admin:
        policy = _admin_policy(region)
        ensure_entry(region, cluster, cluster.creator, "STANDARD").policies[policy["policyArn"]] = policy
    for group in cluster.nodegroups.values():
        ensure_entry(region, cluster, group.record["nodeRole"], node_entry_type(group.record["amiType"]))


def node_entry_type(ami_type: str) -> str:
    """The type of entry that a managed group's role needs."""
    return "EC2_WINDOWS" if ami_type.startswith("WINDOWS") else "EC2_LINUX"


def ensure_entry(region: Region, cluster: Cluster, principal: str, kind: str) -> Entry:
    """The principal's entry, which is made with EKS's defaults if there is none."""
    if principal not in cluster.entries:
        account, resource = principal.split(":")[4:]
        name = resource.rpartition("/")[2]
        session = f"arn:{region.partition}:sts::{account}:assumed-role/{name}/{{{{SessionName}}}}"
        username, groups = _NODE_TYPES.get(kind, (session if resource.startswith("role/") else principal, []))
        record = {
            "clusterName": cluster.name,
            "principalArn": principal,
            "accessEntryArn": region.arn(
                "eks", f"access-entry/{cluster.name}/{resource.partition('/')[0]}/{account}/{name}/{uuid.uuid4()}"
            ),
            "type": kind,
            "username": username,
            "kubernetesGroups": groups,
            "createdAt": now(),
            "modifiedAt": now(),
            "tags": {},
        }
        role = find_role(region, principal)
        cluster.entries[principal] = Entry(record, role.id if role else None)
    return cluster.entries[principal]


def _cluster_with_entries(region: Region, params: Json) -> Cluster:
    cluster = find_cluster(region, params["clusterName"])
    if cluster.authentication_mode == "CONFIG_MAP":
        message = "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP]"
        raise AwsError("InvalidRequestException", f"{message} to perform this operation.")
    return cluster


def _find(region: Region, params: Json) -> Entry:
    return look_up(_cluster_with_entries(region, params).entries, "access entry", params["principalArn"])


def _identity_in(params: Json, kind: str) -> Json:
    if kind != "STANDARD" and (params.get("username") or params.get("kubernetesGroups")):
        raise invalid(f"An access entry of type {kind} cannot have a username or Kubernetes groups")
    if params.get("username", "").startswith(("system:", "eks:", "aws:", "amazon:", "iam:")):
        raise invalid(f"The username {params['username']} has a reserved prefix")
    for group in params.get("kubernetesGroups", []):
        if group.startswith("system:"):
            raise invalid(f"The kubernetes group name {group} is invalid, it cannot start with system:")
    return {key: params[key] for key in ("username", "kubernetesGroups") if key in params}


@operation("eks")
def create_access_entry(region: Region, params: Json) -> Json:
    cluster, principal = _cluster_with_entries(region, params), params["principalArn"]
    kind, parts = params.get("type", "STANDARD"), _PRINCIPAL.fullmatch(principal)
    if parts is None or parts[1] != region.partition or "/aws-service-role/" in principal:
        raise invalid(f"The principalArn parameter format is not valid: {principal}")
    if kind != "STANDARD" and kind not in _NODE_TYPES:
        raise invalid(f"The type {kind} is not valid")
    # A person's role need not exist here, so that any spec can be tried. One that does must be named exactly.
    is_known = parts[2] == ACCOUNT and ":role/" in principal and role_named(region, principal.rpartition("/")[2])
    if (kind != "STANDARD" or is_known) and not find_role(region, principal):
        raise invalid("The specified principalArn is invalid: invalid principal.")
    if principal in cluster.entries:
        raise in_use("The specified access entry resource is already in use on this cluster.")
    given = _identity_in(params, kind)
    entry = ensure_entry(region, cluster, principal, kind)
    entry.record |= {key: value for key, value in given.items() if value} | {"tags": params.get("tags", {})}
    return {"accessEntry": entry.record}


@operation("eks")
def update_access_entry(region: Region, params: Json) -> Json:
    entry = _find(region, params)
    entry.record |= _identity_in(params, entry.record["type"]) | {"modifiedAt": now()}
    return {"accessEntry": entry.record}


@operation("eks")
def describe_access_entry(region: Region, params: Json) -> Json:
    return {"accessEntry": _find(region, params).record}


@operation("eks")
def delete_access_entry(region: Region, params: Json) -> Json:
    del find_cluster(region, params["clusterName"]).entries[_find(region, params).record["principalArn"]]
    return {}


@operation("eks")
def list_access_entries(region: Region, params: Json) -> Json:
    policy, entries = params.get("associatedPolicyArn"), _cluster_with_entries(region, params).entries
    principals = sorted(arn for arn, entry in entries.items() if policy is None or policy in entry.policies)
    return list_page(principals, "accessEntries", params)


@operation("eks")
def associate_access_policy(region: Region, params: Json) -> Json:
    entry, arn, scope = _find(region, params), params["policyArn"], {"namespaces": []} | params["accessScope"]
    if entry.record["type"] not in ("STANDARD", "EC2"):
        raise invalid('This operation can only be performed on Access Entries with a type of "STANDARD".')
    if not re.fullmatch(rf"arn:{region.partition}:eks::aws:cluster-access-policy/Amazon\w+Policy", arn):
        raise AwsError("ResourceNotFoundException", f"The specified policyArn could not be found: {arn}")
    if (scope.get("type") == "namespace") != bool(scope["namespaces"]):
        raise invalid("An access scope has namespaces exactly when its type is namespace")
    entry.policies[arn] = {"policyArn": arn, "accessScope": scope, "associatedAt": now(), "modifiedAt": now()}
    return _about(entry) | {"associatedAccessPolicy": entry.policies[arn]}


@operation("eks")
def disassociate_access_policy(region: Region, params: Json) -> Json:
    policies = _find(region, params).policies
    del policies[look_up(policies, "policy", params["policyArn"])["policyArn"]]
    return {}


@operation("eks")
def list_associated_access_policies(region: Region, params: Json) -> Json:
    entry = _find(region, params)
    return _about(entry) | list_page(list(entry.policies.values()), "associatedAccessPolicies", params)


def _about(entry: Entry) -> Json:
    return {key: entry.record[key] for key in ("clusterName", "principalArn")}
