"""The Kubernetes side of the sandbox: a real control plane per cluster, with simulated nodes."""

from .access import Grant
from .cluster import KubeCluster
from .nodes import Machine
from .starts import StartRule
from .tokens import Identity
from .user_data import Registration, read_user_data
from .workloads import Workloads

__all__ = ["Grant", "Identity", "KubeCluster", "Machine", "Registration", "StartRule", "Workloads", "read_user_data"]
