"""Who a principal is inside the cluster, and what EKS's access policies let it do."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from .api import Api, Json
from .aws_auth import NODE_GROUPS, NODE_USERNAME, AwsAuth
from .tokens import Identity, verify

NODE_ENTRY_TYPES = {"EC2", "EC2_LINUX", "EC2_WINDOWS"}
# EKS documents these policies as Kubernetes' own view, edit and admin roles.
BUILT_IN_ROLES = {
    "AmazonEKSViewPolicy": ("view",),
    "AmazonEKSEditPolicy": ("view", "edit"),
    "AmazonEKSAdminPolicy": ("view", "edit", "admin"),
}


@dataclass(frozen=True)
class Grant:
    """An access entry. `policies` has the shape of the EKS API's `associatedAccessPolicies`."""

    type: str = "STANDARD"
    username: str | None = None
    groups: list[str] = field(default_factory=list)
    policies: list[Json] = field(default_factory=list)


class Access:
    def __init__(
        self,
        cluster: str,
        api: Api,
        identify: Callable[[str], Identity | None],
        find_grant: Callable[[str], Grant | None],
        uses_aws_auth: Callable[[], bool],
    ) -> None:
        self._cluster = cluster
        self._api = api
        self._identify = identify
        self._find_entry = find_grant
        self._uses_aws_auth = uses_aws_auth
        self._rules = functools.cache(self._read_rules)

    def node_may_join(self, role_arn: str) -> bool:
        grant = self._grant(role_arn)
        return grant is not None and "system:nodes" in grant.groups and grant.username == NODE_USERNAME

    def authenticate(self, review: Json) -> Json:
        """Answers the `spec` of a TokenReview with its `status`."""
        try:
            identity = verify(review["token"], self._cluster, self._identify)
        except ValueError as fault:
            return {"authenticated": False, "error": str(fault)}
        grant = self._grant(identity.principal_arn)
        if grant is None:
            return {"authenticated": False, "error": f"{identity.principal_arn} has no access"}
        username = grant.username or identity.principal_arn
        for placeholder in ("{{SessionName}}", "{{SessionNameRaw}}", "{{EC2PrivateDNSName}}"):
            username = username.replace(placeholder, identity.session_name)
        user = {"username": username, "groups": grant.groups, "extra": {"principal": [identity.principal_arn]}}
        return {"authenticated": True, "user": user}

    def authorize(self, review: Json) -> Json:
        """Answers the `spec` of a SubjectAccessReview. What it neither allows nor denies goes on to RBAC."""
        principals = review.get("extra", {}).get("principal")
        if not principals:
            return {"allowed": False}
        grant = self._grant(principals[0])
        if grant is None:
            return {"allowed": False, "denied": True, "reason": f"{principals[0]} has lost its access"}
        request = review.get("resourceAttributes") or review["nonResourceAttributes"]
        return {"allowed": any(self._allows(policy, request) for policy in grant.policies)}

    def _grant(self, principal_arn: str) -> Grant | None:
        entry = self._find_entry(principal_arn)
        if entry and entry.type in NODE_ENTRY_TYPES:
            return Grant(entry.type, NODE_USERNAME, NODE_GROUPS)
        if entry or not self._uses_aws_auth():
            return entry
        mapping = AwsAuth(self._api).find(principal_arn)
        return Grant(username=mapping.get("username"), groups=mapping.get("groups", [])) if mapping else None

    def _allows(self, policy: Json, request: Json) -> bool:
        scope, namespace = policy["accessScope"], request.get("namespace")
        if scope["type"] == "namespace" and not (
            namespace and any(fnmatchcase(namespace, pattern) for pattern in scope["namespaces"])
        ):
            return False
        name = policy["policyArn"].rpartition("/")[2]
        if name == "AmazonEKSClusterAdminPolicy":
            return True
        if name == "AmazonEKSAdminViewPolicy":
            return request["verb"] in ("get", "list", "watch")
        resource = "/".join(request[part] for part in ("resource", "subresource") if part in request)
        return any(
            request["verb"] in rule["verbs"]
            and request.get("group", "") in rule["apiGroups"]
            and resource in rule["resources"]
            for role in BUILT_IN_ROLES.get(name, ())
            for rule in self._rules(role)
        )

    def _read_rules(self, role: str) -> list[Json]:
        path = f"/apis/rbac.authorization.k8s.io/v1/clusterroles/system:aggregate-to-{role}"
        return list(self._api.call("GET", path)["rules"])
