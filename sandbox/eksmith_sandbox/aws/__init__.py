"""The services. Importing one registers its operations, which take the place of moto's."""

from ..moto_bridge import SERVICES as _MOTO_SERVICES
from . import ec2, functions, identity, images, instances, ssm
from .autoscaling import api as autoscaling_api
from .cloudformation import api as cloudformation_api
from .eks import access, addons, cluster_updates, clusters, nodegroup_updates, nodegroups, tags, workloads

SERVICES = (*_MOTO_SERVICES, "autoscaling", "cloudformation", "eks", "lambda", "ssm", "sts")

__all__ = [
    "SERVICES",
    "access",
    "addons",
    "autoscaling_api",
    "cloudformation_api",
    "cluster_updates",
    "clusters",
    "ec2",
    "functions",
    "identity",
    "images",
    "instances",
    "nodegroup_updates",
    "nodegroups",
    "ssm",
    "tags",
    "workloads",
]
