"""Roles, instance profiles, policies and OIDC providers."""

from ....cloud import tag_list
from ....names import Json
from ...identity import role_named
from ..resource import Resource


class _IamResource(Resource):
    service = "iam"

    def retag(self, noun: str, which: Json, old: Json) -> None:
        if dropped := self.dropped_tags(old):
            self.send(f"untag_{noun}", which, TagKeys=dropped)
        if self.tags and "Tags" in self.changed(old):
            self.send(f"tag_{noun}", which, Tags=tag_list(self.tags))


class Role(_IamResource, type_name="AWS::IAM::Role"):
    updates_in_steps = True

    async def create(self) -> None:
        role = self.send("create_role", self.properties, RoleName=self.name("RoleName", 64))["Role"]
        self.id = role["RoleName"]
        self.attributes = {"Arn": role["Arn"], "RoleId": role["RoleId"]}
        self._set_policies({})

    async def update(self, old: Json) -> None:
        changed, role = self.changed(old), {"RoleName": self.id}
        if "AssumeRolePolicyDocument" in changed:
            self.send("update_assume_role_policy", role, PolicyDocument=self.properties["AssumeRolePolicyDocument"])
        if changed & {"Description", "MaxSessionDuration"}:
            self.send("update_role", {"Description": "", "MaxSessionDuration": 3600} | self.properties | role)
        if "PermissionsBoundary" in changed:
            verb = "put" if "PermissionsBoundary" in self.properties else "delete"
            self.send(f"{verb}_role_permissions_boundary", self.properties | role)
        self.retag("role", role, old)
        self._set_policies(old)

    async def delete(self) -> None:
        """Removes what the template attached. IAM refuses if anything else is attached, a profile included."""
        self._remove_policies(self.properties.get("ManagedPolicyArns", []), self.properties.get("Policies", []))
        self.send("delete_role", RoleName=self.id)

    def _set_policies(self, old: Json) -> None:
        (lost_arns, gained_arns), (lost, gained) = (
            self.list_changes(old, k) for k in ("ManagedPolicyArns", "Policies")
        )
        self._remove_policies(lost_arns, lost)
        for arn in gained_arns:
            self.send("attach_role_policy", RoleName=self.id, PolicyArn=arn)
        for policy in gained:
            self.send("put_role_policy", policy, RoleName=self.id)

    def _remove_policies(self, arns: list[str], inline: list[Json]) -> None:
        role = role_named(self.region, self.id)
        for arn in arns:
            if role and arn in role.managed_policies:
                self.send("detach_role_policy", RoleName=self.id, PolicyArn=arn)
        for policy in inline:
            if role and policy["PolicyName"] in role.policies:
                self.send("delete_role_policy", policy, RoleName=self.id)


class InstanceProfile(_IamResource, type_name="AWS::IAM::InstanceProfile"):
    creation_seconds = 130

    async def create(self) -> None:
        name = self.name("InstanceProfileName", 128)
        profile = self.send("create_instance_profile", self.properties, InstanceProfileName=name)["InstanceProfile"]
        self.id = name
        self.attributes = {"Arn": profile["Arn"]}
        await self.update({})

    async def update(self, old: Json) -> None:
        self._empty()
        for role in self.properties["Roles"]:
            self.send("add_role_to_instance_profile", InstanceProfileName=self.id, RoleName=role)

    async def delete(self) -> None:
        self._empty()
        self.send("delete_instance_profile", InstanceProfileName=self.id)

    def _empty(self) -> None:
        for role in self.send("get_instance_profile", InstanceProfileName=self.id)["InstanceProfile"]["Roles"]:
            self.send("remove_role_from_instance_profile", InstanceProfileName=self.id, RoleName=role["RoleName"])


class ManagedPolicy(_IamResource, type_name="AWS::IAM::ManagedPolicy"):
    async def create(self) -> None:
        policy = self.send("create_policy", self.properties, PolicyName=self.name("ManagedPolicyName", 128))["Policy"]
        self.id = policy["Arn"]
        self.attributes = {"PolicyArn": self.id, "PolicyId": policy["PolicyId"]}
        await self.update({"PolicyDocument": self.properties["PolicyDocument"]})

    async def update(self, old: Json) -> None:
        if "PolicyDocument" in self.changed(old):
            replaced = self.send("get_policy", PolicyArn=self.id)["Policy"]["DefaultVersionId"]
            self.send("create_policy_version", self.properties, PolicyArn=self.id, SetAsDefault=True)
            self.send("delete_policy_version", PolicyArn=self.id, VersionId=replaced)
        for verb, roles in zip(("detach", "attach"), self.list_changes(old, "Roles"), strict=True):
            for role in roles:
                self.send(f"{verb}_role_policy", RoleName=role, PolicyArn=self.id)

    async def delete(self) -> None:
        for role in self.send("list_entities_for_policy", PolicyArn=self.id)["PolicyRoles"]:
            if role["RoleName"] in self.properties.get("Roles", []):
                self.send("detach_role_policy", RoleName=role["RoleName"], PolicyArn=self.id)
        self.send("delete_policy", PolicyArn=self.id)


class InlinePolicy(_IamResource, type_name="AWS::IAM::Policy"):
    async def create(self) -> None:
        self.id = self.name("Id", 128)
        await self.update({})

    async def update(self, old: Json) -> None:
        self._remove(old)
        for role in self.properties["Roles"]:
            self.send("put_role_policy", self.properties, RoleName=role)

    async def delete(self) -> None:
        self._remove(self.properties)

    def _remove(self, properties: Json) -> None:
        for role in properties.get("Roles", []):
            self.send("delete_role_policy", properties, RoleName=role)


class OidcProvider(_IamResource, type_name="AWS::IAM::OIDCProvider"):
    async def create(self) -> None:
        self.id = self.send("create_open_id_connect_provider", self.properties)["OpenIDConnectProviderArn"]
        self.attributes = {"Arn": self.id}

    async def update(self, old: Json) -> None:
        if self.changed(old) != {"Tags"}:
            await super().update(old)
        self.retag("open_id_connect_provider", {"OpenIDConnectProviderArn": self.id}, old)

    async def delete(self) -> None:
        self.send("delete_open_id_connect_provider", OpenIDConnectProviderArn=self.id)
