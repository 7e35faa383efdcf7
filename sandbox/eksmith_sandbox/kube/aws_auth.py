"""The aws-auth ConfigMap, as the authenticator reads it and as EKS edits it for managed groups."""

import re
from collections.abc import Callable

import yaml

from .api import Api, Json

CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"
NODE_USERNAME = "system:node:{{EC2PrivateDNSName}}"
NODE_GROUPS = ["system:bootstrappers", "system:nodes"]


def _without_path(arn: str) -> str:
    return re.sub(r":role/.*/", ":role/", arn)


class AwsAuth:
    def __init__(self, api: Api) -> None:
        self._api = api

    def find(self, principal_arn: str) -> Json | None:
        """A session's ARN has lost its role's path, so a mapping that keeps the path matches nobody."""
        key, field = ("mapRoles", "rolearn") if ":role/" in principal_arn else ("mapUsers", "userarn")
        try:
            mappings = _mappings(self._read(), key)
        except yaml.YAMLError:  # As on EKS, a broken list admits nobody.
            return None
        wanted = _without_path(principal_arn).lower()
        return next((entry for entry in reversed(mappings) if entry.get(field, "").lower() == wanted), None)

    def add_node_role(self, role_arn: str) -> None:
        mapping = {"groups": NODE_GROUPS, "rolearn": _without_path(role_arn), "username": NODE_USERNAME}
        self._edit(lambda roles: roles if self.find(role_arn) else [*roles, mapping])

    def remove_role(self, role_arn: str) -> None:
        self._edit(lambda roles: [role for role in roles if role.get("rolearn") != _without_path(role_arn)])

    def _read(self) -> Json:
        return self._api.call("GET", f"{CONFIG_MAPS}/aws-auth", tolerate=(404,))

    def _edit(self, change: Callable[[list[Json]], list[Json]]) -> None:
        while True:
            live = self._read()
            before = _mappings(live, "mapRoles")
            after = change(before)
            if after == before:
                return
            edited = live or {"metadata": {"name": "aws-auth"}}
            edited.setdefault("data", {})["mapRoles"] = yaml.safe_dump(after)
            method, path = ("PUT", f"{CONFIG_MAPS}/aws-auth") if live else ("POST", CONFIG_MAPS)
            if self._api.call(method, path, edited, tolerate=(409,)):
                return


def _mappings(config_map: Json, key: str) -> list[Json]:
    return list(yaml.safe_load(config_map.get("data", {}).get(key, "")) or [])
