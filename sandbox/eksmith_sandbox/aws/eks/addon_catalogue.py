"""The add-ons on offer. Their version numbers are made up, and their schemas hold the common settings only."""

import json
from dataclasses import dataclass, field

from ...cloud import Region, operation
from ...names import Json
from .state import invalid, list_page
from .versions import CREATABLE, minor

_TEXT, _FLAG, _COUNT, _OBJECT, _LIST = ({"type": t} for t in ("string", "boolean", "integer", "object", "array"))


def _closed(**properties: Json) -> Json:
    return {"type": "object", "additionalProperties": False, "properties": properties}


_PLACEMENT: Json = {
    "affinity": _OBJECT,
    "nodeSelector": _OBJECT,
    "podAnnotations": _OBJECT,
    "podLabels": _OBJECT,
    "resources": _OBJECT,
    "tolerations": _LIST,
}
_CNI_VARIABLES = """
    ADDITIONAL_ENI_TAGS ANNOTATE_POD_IP AWS_MANAGE_ENIS_NON_SCHEDULABLE AWS_VPC_CNI_NODE_PORT_SUPPORT AWS_VPC_ENI_MTU
    AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG AWS_VPC_K8S_CNI_EXCLUDE_SNAT_CIDRS AWS_VPC_K8S_CNI_EXTERNALSNAT
    AWS_VPC_K8S_CNI_LOGLEVEL AWS_VPC_K8S_CNI_RANDOMIZESNAT AWS_VPC_K8S_PLUGIN_LOG_LEVEL CLUSTER_ENDPOINT DISABLE_METRICS
    ENABLE_BANDWIDTH_PLUGIN ENABLE_POD_ENI ENABLE_PREFIX_DELEGATION ENABLE_SUBNET_DISCOVERY ENABLE_V4_EGRESS
    ENABLE_V6_EGRESS ENI_CONFIG_ANNOTATION_DEF ENI_CONFIG_LABEL_DEF MAX_ENI MINIMUM_IP_TARGET
    NETWORK_POLICY_ENFORCING_MODE POD_SECURITY_GROUP_ENFORCING_MODE WARM_ENI_TARGET WARM_IP_TARGET WARM_PREFIX_TARGET
"""
_ENI_SUBNET = _closed(id=_TEXT, securityGroups={"type": "array", "items": _TEXT}) | {"required": ["id"]}
_CNI = _closed(
    **_PLACEMENT,
    env=_closed(**dict.fromkeys(_CNI_VARIABLES.split(), _TEXT)),
    eniConfig=_closed(create=_FLAG, region=_TEXT, subnets={"type": "object", "additionalProperties": _ENI_SUBNET})
    | {"required": ["create", "region", "subnets"]},
    enableNetworkPolicy=_TEXT,
    enableWindowsIpam=_TEXT,
    enableWindowsPrefixDelegation=_TEXT,
    init=_OBJECT,
    nodeAgent=_OBJECT,
)
_DNS = _closed(
    **_PLACEMENT,
    autoScaling=_closed(enabled=_FLAG, minReplicas=_COUNT, maxReplicas=_COUNT),
    computeType=_TEXT,
    corefile=_TEXT,
    podDisruptionBudget=_OBJECT,
    replicaCount=_COUNT,
    topologySpreadConstraints=_LIST,
)
_PROXY = _closed(**_PLACEMENT, mode={"type": "string", "enum": ["iptables", "ipvs", "nftables"]}, ipvs=_OBJECT)
_DRIVER = _closed(controller=_OBJECT, node=_OBJECT, sidecars=_OBJECT, defaultStorageClass=_closed(enabled=_FLAG))


@dataclass(frozen=True)
class Offer:
    """An add-on. Each Kubernetes version defaults to the next of its minor versions, from `first_minor` on."""

    pattern: str
    first_minor: int
    schema: Json = field(default_factory=lambda: _OBJECT)
    # An add-on with a Deployment stays degraded until the cluster has a node.
    needs_nodes: bool = True
    service_account: str | None = None
    policy: str | None = None
    namespace: str = "kube-system"
    # How many later minor versions than its default a cluster may run.
    lead: int = 1

    def versions(self, kubernetes: str) -> list[str]:
        """The versions that work on a Kubernetes version, newest first."""
        default = self._default_minor(kubernetes)
        return [self.pattern.format(number) for number in range(default + self.lead, default - 3, -1)]

    def default(self, kubernetes: str) -> str:
        """The version that a cluster gets if it names none."""
        return self.pattern.format(self._default_minor(kubernetes))

    def every_version(self) -> list[str]:
        """All versions, newest first."""
        return list(dict.fromkeys(v for kubernetes in reversed(CREATABLE) for v in self.versions(kubernetes)))

    def _default_minor(self, kubernetes: str) -> int:
        return self.first_minor + minor(kubernetes) - minor(CREATABLE[0])


OFFERS = {
    "vpc-cni": Offer("v1.{}.4-eksbuild.1", 16, _CNI, False, "aws-node", "AmazonEKS_CNI_Policy"),
    "kube-proxy": Offer("v1.{}.0-eksbuild.2", 32, _PROXY, False, lead=0),
    "coredns": Offer("v1.{}.2-eksbuild.1", 10, _DNS),
    "eks-pod-identity-agent": Offer("v1.{}.0-eksbuild.1", 3, _closed(**_PLACEMENT, agent=_OBJECT), False),
    "eks-node-monitoring-agent": Offer("v1.{}.0-eksbuild.1", 2, needs_nodes=False),
    "aws-guardduty-agent": Offer("v1.{}.0-eksbuild.1", 8, needs_nodes=False, namespace="amazon-guardduty"),
    "aws-ebs-csi-driver": Offer(
        "v1.{}.0-eksbuild.1", 46, _DRIVER, True, "ebs-csi-controller-sa", "service-role/AmazonEBSCSIDriverPolicy"
    ),
    "aws-efs-csi-driver": Offer(
        "v2.{}.0-eksbuild.1", 2, _DRIVER, True, "efs-csi-controller-sa", "service-role/AmazonEFSCSIDriverPolicy"
    ),
    "aws-fsx-csi-driver": Offer("v1.{}.0-eksbuild.1", 4, _DRIVER, True, "fsx-csi-controller-sa", "AmazonFSxFullAccess"),
    "aws-mountpoint-s3-csi-driver": Offer("v2.{}.0-eksbuild.1", 2, _DRIVER),
    "amazon-cloudwatch-observability": Offer(
        "v4.{}.0-eksbuild.1", 2, _OBJECT, True, "cloudwatch-agent", "CloudWatchAgentServerPolicy", "amazon-cloudwatch"
    ),
    "external-dns": Offer(
        "v0.{}.0-eksbuild.1", 16, _OBJECT, True, "external-dns", "AmazonRoute53FullAccess", "external-dns"
    ),
    "metrics-server": Offer("v0.{}.0-eksbuild.1", 4, _closed(**_PLACEMENT, replicas=_COUNT)),
    "snapshot-controller": Offer("v8.{}.0-eksbuild.1", 2),
    "cert-manager": Offer("v1.{}.0-eksbuild.1", 15, namespace="cert-manager"),
    "kube-state-metrics": Offer("v2.{}.0-eksbuild.1", 14, namespace="kube-state-metrics"),
    "adot": Offer("v0.{}.0-eksbuild.1", 130, namespace="opentelemetry-operator-system"),
}


@operation("eks")
def describe_addon_versions(_: Region, params: Json) -> Json:
    clusters = [version for version in reversed(CREATABLE) if params.get("kubernetesVersion", version) == version]
    found = []
    for name, offer in OFFERS.items():
        versions = [
            {
                "addonVersion": version,
                "architecture": ["amd64", "arm64"],
                "computeTypes": ["ec2"],
                "compatibilities": [
                    {"clusterVersion": k, "platformVersions": ["*"], "defaultVersion": version == offer.default(k)}
                    for k in compatible
                ],
                "requiresConfiguration": False,
                "requiresIamPermissions": offer.policy is not None,
            }
            for version in offer.every_version()
            if (compatible := [k for k in clusters if version in offer.versions(k)])
        ]
        if versions and params.get("addonName", name) == name:
            about = {"addonName": name, "publisher": "eks", "owner": "aws", "defaultNamespace": offer.namespace}
            found.append(about | {"addonVersions": versions})
    return list_page(found, "addons", params)


@operation("eks")
def describe_addon_configuration(region: Region, params: Json) -> Json:
    offer = OFFERS.get(params["addonName"])
    if offer is None or params["addonVersion"] not in offer.every_version():
        raise invalid("The addon or the addon version specified is not supported")
    schema = {
        "$schema": "http://json-schema.org/draft-06/schema#",
        "$ref": "#/definitions/Configuration",
        "definitions": {"Configuration": offer.schema},
    }
    identity = {
        "serviceAccount": offer.service_account,
        "recommendedManagedPolicies": [f"arn:{region.partition}:iam::aws:policy/{offer.policy}"],
    }
    return params | {
        "configurationSchema": json.dumps(schema),
        "podIdentityConfiguration": [identity] if offer.service_account else [],
    }
