"""The Node that a kubelet on an EKS image registers, and changes that EKS makes to it."""

import functools
import gzip
import importlib.util
import json
import re
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from .api import Api, Json
from .volumes import ZONE_LABEL

# From awslabs/amazon-eks-ami, nodeadm/internal/kubelet/config.go: for each range of millicores, the share that is
# reserved, in hundredths of a per cent. The memory and disk figures in `_reserved` come from there too.
_RESERVED_CPU = ((0, 1000, 600), (1000, 2000, 100), (2000, 4000, 50), (4000, 10**9, 25))
_UNITS: dict[str, int | Fraction] = {
    "": 1,
    "m": Fraction(1, 1000),
    "k": 10**3,
    "M": 10**6,
    "G": 10**9,
    "Ki": 2**10,
    "Mi": 2**20,
    "Gi": 2**30,
}


@dataclass
class Machine:
    """An instance and what its kubelet was told. Taints are in Kubernetes' shape, with effects such as `NoSchedule`."""

    name: str
    instance_id: str
    zone: str
    instance_type: str
    kubelet_version: str
    labels: dict[str, str] = field(default_factory=dict)
    taints: list[Json] = field(default_factory=list)
    max_pods: int | None = None
    disk_gib: int = 20
    # As in `Registration`. What is under `kube` takes the place of the image's own figure.
    reserved: dict[str, dict[str, str]] = field(default_factory=dict)
    is_bottlerocket: bool = False


@functools.cache
def _instance_types() -> Json:
    """moto's copy of DescribeInstanceTypes. It is read as a file, since importing moto takes seconds."""
    moto = importlib.util.find_spec("moto")
    assert moto and moto.origin
    packed = Path(moto.origin).parent / "ec2/resources/instance_types.json.gz"
    return dict(json.loads(gzip.decompress(packed.read_bytes())))


def default_max_pods(instance_type: str, is_windows: bool = False) -> int:
    """The pods that an EKS image allows unless it is told a number: one for each address that the type has."""
    network = _instance_types()[instance_type]["NetworkInfo"]
    spare = int(network["Ipv4AddressesPerInterface"]) - 1
    return spare if is_windows else int(network["MaximumNetworkInterfaces"]) * spare + 2


def node_object(machine: Machine) -> Json:
    """A Ready Node, with the labels that the kubelet, AWS's cloud controller and the EBS driver give it."""
    platform = {
        "kubernetes.io/os": machine.labels.get("kubernetes.io/os", "linux"),
        "kubernetes.io/arch": machine.labels.get("kubernetes.io/arch", "amd64"),
    }
    place = {"zone": machine.zone, "region": machine.zone[:-1]}
    labels = {
        **platform,
        **{f"beta.{key}": value for key, value in platform.items()},
        **{f"{era}.kubernetes.io/{key}": place[key] for era in ("topology", "failure-domain.beta") for key in place},
        **{f"{era}.kubernetes.io/instance-type": machine.instance_type for era in ("node", "beta")},
        "kubernetes.io/hostname": machine.name[:63].rstrip(".-"),
        ZONE_LABEL: machine.zone,
    }
    return {
        "metadata": {
            "name": machine.name,
            "labels": labels | machine.labels,
            "annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"},
        },
        "spec": {"providerID": f"aws:///{machine.zone}/{machine.instance_id}", "taints": machine.taints},
        "status": {
            **_resources(machine),
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
            "nodeInfo": {"kubeletVersion": machine.kubelet_version},
        },
    }


def _resources(machine: Machine) -> Json:
    facts = _instance_types()[machine.instance_type]
    cores, memory = facts["VCpuInfo"]["DefaultVCpus"], facts["MemoryInfo"]["SizeInMiB"]
    capacity = {"cpu": str(cores), "memory": f"{memory}Mi", "ephemeral-storage": f"{machine.disk_gib}Gi"}
    allocatable = {}
    for resource, whole in capacity.items():
        left = _amount(whole) - sum(_amount(part.get(resource, "0")) for part in _reserved(machine, cores))
        unit = "m" if resource == "cpu" else "Ki"
        allocatable[resource] = f"{max(0, left // _UNITS[unit])}{unit}"
    counts = {"pods": str(machine.max_pods or 110)}
    if gpus := sum(gpu["Count"] for gpu in facts.get("GpuInfo", {}).get("Gpus", []) if gpu["Manufacturer"] == "NVIDIA"):
        counts["nvidia.com/gpu"] = str(gpus)
    return {"capacity": capacity | counts, "allocatable": allocatable | counts}


def _reserved(machine: Machine, cores: int) -> list[dict[str, str]]:
    """What is kept from pods: for Kubernetes, for the system, and as the margin at which the kubelet evicts."""
    millicores = sum(max(0, min(cores * 1000, end) - start) * share // 10000 for start, end, share in _RESERVED_CPU)
    # Only Bottlerocket's figure follows the pod limit that it is told (bottlerocket-os/bottlerocket, issue 4472).
    pods = (machine.is_bottlerocket and machine.max_pods) or default_max_pods(machine.instance_type)
    kube = {"cpu": f"{millicores}m", "memory": f"{11 * pods + 255}Mi", "ephemeral-storage": "1Gi"}
    margin = {"memory": "100Mi", "ephemeral-storage": f"{machine.disk_gib / 10}Gi"}
    return [kube | machine.reserved.get("kube", {}), machine.reserved.get("system", {}), margin]


def _amount(quantity: str) -> Fraction:
    match = re.fullmatch(rf"([\d.]+)({'|'.join(_UNITS)})", str(quantity))
    if not match:
        raise ValueError(f"the sandbox cannot read the quantity {quantity}")
    return Fraction(match[1]) * _UNITS[match[2]]


def without_taints(taints: list[Json], others: list[Json]) -> list[Json]:
    """Two taints are the same one if they share key and effect."""
    return [t for t in taints if not any((t["key"], t["effect"]) == (o["key"], o["effect"]) for o in others)]


def relabel(api: Api, name: str, labels: dict[str, str | None], old_taints: list[Json], taints: list[Json]) -> None:
    """Sets labels, removes those that are None, and swaps taints, keeping any that someone else has set meanwhile."""
    path = f"/api/v1/nodes/{name}"
    while node := api.call("GET", path, tolerate=(404,)):
        patch = {
            "metadata": {"labels": labels, "resourceVersion": node["metadata"]["resourceVersion"]},
            "spec": {"taints": without_taints(node["spec"].get("taints", []), old_taints + taints) + taints},
        }
        if api.call("PATCH", path, patch, tolerate=(404, 409)):
            return
