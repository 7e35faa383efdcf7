"""The resource types. Importing a module registers its types."""

from . import compute, eks, iam, messaging, network, security_groups

__all__ = ["compute", "eks", "iam", "messaging", "network", "security_groups"]
