"""The Kubernetes side of the sandbox: a real control plane per cluster, with simulated nodes."""

from .access import Grant
from .cluster import KubeCluster
from .tokens import Identity
from .user_data import Registration, read_user_data
from .workloads import Workloads

__all__ = ["Grant", "Identity", "KubeCluster", "Registration", "Workloads", "read_user_data"]
