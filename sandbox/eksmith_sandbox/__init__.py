"""A local stand-in for AWS with a real Kubernetes API server. See docs/sandbox.md."""

from .controls_client import Call, Controls, Credentials
from .harness import Sandbox
from .names import ACCOUNT

__all__ = ["ACCOUNT", "Call", "Controls", "Credentials", "Sandbox"]
