"""What the end-to-end tests share.

| Module | Holds |
|---|---|
| `programs` | where the binaries are, and the one way to run them |
| `directory` | a user's directory with a spec in it, cut off from AWS |
| `project` | such a directory on the sandbox, and what can be read back from there |
| `account` | things that someone made by hand in the sandbox's account |
| `bare_cluster` | a Kubernetes control plane with no AWS behind it |
| `node` | a group's user data, and the programs that a node reads it with |
| `clock` | minutes that pass at once for one program |
"""

from .account import Account
from .directory import Directory, descend
from .programs import BINARIES, EKSMITH, ROOT, TOOLS, finish, read_until
from .project import Project, tag_list, tags

__all__ = [
    "BINARIES",
    "EKSMITH",
    "ROOT",
    "TOOLS",
    "Account",
    "Directory",
    "Project",
    "descend",
    "finish",
    "read_until",
    "tag_list",
    "tags",
]
