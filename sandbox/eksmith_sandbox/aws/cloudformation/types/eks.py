"""EKS's resource types."""

from typing import ClassVar

from ....cloud import random_suffix
from ....errors import AwsError
from ....names import Json
from ...eks.clusters import LOG_TYPES
from ..resource import Resource

_ROLLING = {"Version", "ReleaseVersion", "LaunchTemplate"}
_ADDON_TIMEOUT = 1200
_NETWORK_DEFAULTS = {
    "SecurityGroupIds": [],
    "EndpointPublicAccess": True,
    "EndpointPrivateAccess": False,
    "PublicAccessCidrs": ["0.0.0.0/0"],
}


class _EksResource(Resource):
    """Served by `create_<noun>`, `describe_<noun>` and `delete_<noun>`, whose replies hold it under `key`."""

    service = "eks"
    noun: ClassVar[str]
    key: ClassVar[str]
    # The parameters that name it, and its ARN, once it exists.
    which: Json
    arn: str

    def make(self, properties: Json, arn_field: str, **which: str) -> Json:
        """Sends the create call."""
        tags = self.tags | self.stack_tags if len(self.tags) <= 47 else self.tags
        record: Json = self.send(f"create_{self.noun}", properties | which, Tags=tags)[self.key]
        self.which, self.arn = dict(which), record[arn_field]
        self.id = "|".join(which.values())
        self.attributes = {"Arn": self.arn}
        return record

    def describe(self) -> Json:
        """The live record."""
        return dict(self.send(f"describe_{self.noun}", self.which)[self.key])

    def status_now(self) -> str | None:
        """The live status, or None once it is gone."""
        try:
            return str(self.describe().get("status"))
        except AwsError:
            return None

    async def settle(self) -> None:
        """Waits until EKS is no longer working on it."""
        await self.clock.until(lambda: self.status_now() not in ("CREATING", "UPDATING", "DELETING"))

    async def finish(self, reply: Json) -> None:
        """Waits for an update, and fails if that does."""
        update = reply["update"]
        await self.clock.until(lambda: update["status"] != "InProgress")
        for error in update["errors"]:
            raise AwsError("GeneralServiceException", f"[{error['errorCode']}: {error['errorMessage']}]")

    def require_active(self) -> None:
        """Fails with the health issues of a resource that did not come up."""
        record = self.describe()
        if record["status"] != "ACTIVE":
            issues = [
                f"Issue(Code={i['code']}, Message={i['message']}, ResourceIds=[{', '.join(i.get('resourceIds', []))}])"
                for i in record["health"]["issues"]
            ]
            raise AwsError("GeneralServiceException", f"[{', '.join(issues) or record['status']}]")

    async def update(self, old: Json) -> None:
        if dropped := self.dropped_tags(old):
            self.send("untag_resource", resourceArn=self.arn, tagKeys=dropped)
        if self.tags and "Tags" in self.changed(old):
            self.send("tag_resource", resourceArn=self.arn, tags=self.tags)

    async def delete(self) -> None:
        await self.settle()
        self.send(f"delete_{self.noun}", self.which)
        await self.clock.until(lambda: self.status_now() is None)


def _logging(properties: Json) -> Json:
    enabled = [item["Type"] for item in properties.get("Logging", {}).get("ClusterLogging", {}).get("EnabledTypes", [])]
    disabled = [name for name in LOG_TYPES if name not in enabled]
    return {"clusterLogging": [{"types": enabled, "enabled": True}, {"types": disabled, "enabled": False}]}


def _cluster_settings(properties: Json) -> Json:
    """What UpdateClusterConfig can change, with the value that an absent property stands for."""
    off = {"Enabled": False}
    balancing = properties.get("KubernetesNetworkConfig", {}).get("ElasticLoadBalancing", off)
    network = _NETWORK_DEFAULTS | properties["ResourcesVpcConfig"]
    return {
        "logging": {"Logging": _logging(properties)},
        "access": {
            "AccessConfig": {
                "AuthenticationMode": properties.get("AccessConfig", {}).get("AuthenticationMode", "CONFIG_MAP")
            }
        },
        "support": {"UpgradePolicy": properties.get("UpgradePolicy", {"SupportType": "EXTENDED"})},
        "zonal shift": {"ZonalShiftConfig": properties.get("ZonalShiftConfig", off)},
        "protection": {"DeletionProtection": properties.get("DeletionProtection", False)},
        "remote networks": {"RemoteNetworkConfig": properties.get("RemoteNetworkConfig", {})},
        "scaling": {"ControlPlaneScalingConfig": properties.get("ControlPlaneScalingConfig", {"Tier": "standard"})},
        "endpoint": {"ResourcesVpcConfig": {key: value for key, value in network.items() if not key.endswith("Ids")}},
        "placement": {"ResourcesVpcConfig": {key: value for key, value in network.items() if key.endswith("Ids")}},
        "auto mode": {
            "ComputeConfig": properties.get("ComputeConfig", off),
            "StorageConfig": properties.get("StorageConfig", {"BlockStorage": off}),
            "KubernetesNetworkConfig": {"ElasticLoadBalancing": balancing},
        },
        "version": {"Version": properties.get("Version")},
    }


class Cluster(_EksResource, type_name="AWS::EKS::Cluster"):
    noun = key = "cluster"

    async def create(self) -> None:
        name = self.properties.get("Name") or f"{self.logical_id}-{random_suffix(12)}"
        self.make(self.properties | {"Logging": _logging(self.properties)}, "arn", Name=name)
        await self.settle()
        self.require_active()
        record = self.describe()
        self.attributes |= {
            "Endpoint": record["endpoint"],
            "CertificateAuthorityData": record["certificateAuthority"]["data"],
            "CertificateAuthority.Data": record["certificateAuthority"]["data"],
            "ClusterSecurityGroupId": record["resourcesVpcConfig"]["clusterSecurityGroupId"],
            "OpenIdConnectIssuerUrl": record["identity"]["oidc"]["issuer"],
            "EncryptionConfigKeyArn": "".join(
                item["provider"]["keyArn"] for item in record.get("encryptionConfig", [])
            ),
        }
        if ipv6 := record["kubernetesNetworkConfig"].get("serviceIpv6Cidr"):
            self.attributes["KubernetesNetworkConfig.ServiceIpv6Cidr"] = ipv6

    async def update(self, old: Json) -> None:
        before, after = _cluster_settings(old), _cluster_settings(self.properties)
        kinds = [kind for kind in after if before[kind] != after[kind]]
        if len(kinds) > 1:
            raise AwsError("InvalidRequest", f"Only one type of update can be allowed, not: {', '.join(kinds)}")
        await self.settle()
        if kinds == ["version"]:
            # A rollback leaves the version alone, and EKS may have got there by itself.
            if not self.is_rolling_back and self.properties.get("Version") not in (None, self.describe()["version"]):
                await self.finish(self.send("update_cluster_version", self.properties | self.which))
        elif kinds:
            try:
                await self.finish(self.send("update_cluster_config", after[kinds[0]] | self.which))
            except AwsError as error:
                if not error.message.startswith("No changes needed"):
                    raise
        await super().update(old)


class Nodegroup(_EksResource, type_name="AWS::EKS::Nodegroup"):
    noun = key = "nodegroup"

    async def create(self) -> None:
        cluster = self.properties["ClusterName"]
        name = self.properties.get("NodegroupName") or f"{self.logical_id[:50]}-{random_suffix(12)}"
        self.make(self.properties, "nodegroupArn", ClusterName=cluster, NodegroupName=name)
        self.id = f"{cluster}/{name}"
        self.attributes |= self.which | {"Id": self.id}
        await self.settle()
        self.require_active()

    async def update(self, old: Json) -> None:
        changed, new = self.changed(old), self.properties
        if changed & _ROLLING and changed - _ROLLING:
            raise AwsError("InvalidRequest", "Version and ReleaseVersion updates cannot be combined with other updates")
        if self.is_rolling_back:
            await self.settle()
        if changed & _ROLLING:
            pinned = {name: new.get(name) for name in _ROLLING}
            await self.finish(
                self.send("update_nodegroup_version", pinned | self.which, force=new.get("ForceUpdateEnabled"))
            )
        elif change := self._configuration_change(old):
            await self.finish(self.send("update_nodegroup_config", change | self.which))
        await super().update(old)

    def _configuration_change(self, old: Json) -> Json:
        changed, new = self.changed(old), self.properties
        change = {
            name: new[name] for name in changed & new.keys() & {"UpdateConfig", "NodeRepairConfig", "WarmPoolConfig"}
        }
        if sizes := dict(new.get("ScalingConfig", {}).items() - old.get("ScalingConfig", {}).items()):
            change["ScalingConfig"] = sizes
        if "Labels" in changed:
            before, after = old.get("Labels", {}), new.get("Labels", {})
            gained = dict(after.items() - before.items())
            change["Labels"] = {"addOrUpdateLabels": gained, "removeLabels": sorted(before.keys() - after.keys())}
        if "Taints" in changed:
            lost, added = self.list_changes(old, "Taints")
            kept = {(taint["Key"], taint["Effect"]) for taint in added}
            removed = [taint for taint in lost if (taint["Key"], taint["Effect"]) not in kept]
            change["Taints"] = {"addOrUpdateTaints": added, "removeTaints": removed}
        return change


class Addon(_EksResource, type_name="AWS::EKS::Addon"):
    noun = key = "addon"

    async def create(self) -> None:
        self.make(self.properties, "addonArn", **{key: self.properties[key] for key in ("ClusterName", "AddonName")})
        await self._become_active()

    async def update(self, old: Json) -> None:
        unset: Json = {"ConfigurationValues": "", "ServiceAccountRoleArn": "", "PodIdentityAssociations": []}
        wanted = unset | self.properties
        if change := {key: wanted[key] for key in self.changed(old) & wanted.keys() - {"Tags", "PreserveOnDelete"}}:
            await self.settle()
            await self.finish(self.send("update_addon", change | self.which))
            if not self.is_rolling_back:
                await self._become_active()
        await super().update(old)

    async def _become_active(self) -> None:
        await self.settle()
        await self.clock.until(lambda: self.status_now() != "DEGRADED", _ADDON_TIMEOUT)
        self.require_active()


class AccessEntry(_EksResource, type_name="AWS::EKS::AccessEntry"):
    noun, key = "access_entry", "accessEntry"

    async def create(self) -> None:
        which = {key: self.properties[key] for key in ("PrincipalArn", "ClusterName")}
        self.make(self.properties, "accessEntryArn", **which)
        self.id = which["PrincipalArn"]
        self.attributes = {"AccessEntryArn": self.arn}
        self._set_policies({})

    async def update(self, old: Json) -> None:
        if self.changed(old) & {"Username", "KubernetesGroups"}:
            self.send("update_access_entry", {"KubernetesGroups": []} | self.properties)
        self._set_policies(old)
        await super().update(old)

    def _set_policies(self, old: Json) -> None:
        lost, gained = self.list_changes(old, "AccessPolicies")
        for policy in gained:
            self.send("associate_access_policy", policy | self.which)
        for arn in {policy["PolicyArn"] for policy in lost} - {policy["PolicyArn"] for policy in gained}:
            self.send("disassociate_access_policy", self.which, PolicyArn=arn)


class PodIdentityAssociation(_EksResource, type_name="AWS::EKS::PodIdentityAssociation"):
    noun, key = "pod_identity_association", "association"

    async def create(self) -> None:
        record = self.make(self.properties, "associationArn", ClusterName=self.properties["ClusterName"])
        self.which["AssociationId"] = record["associationId"]
        self.id = self.arn
        self.attributes = {"AssociationArn": self.arn, "AssociationId": record["associationId"]}

    async def update(self, old: Json) -> None:
        self.send("update_pod_identity_association", self.properties | self.which)
        await super().update(old)


class FargateProfile(_EksResource, type_name="AWS::EKS::FargateProfile"):
    noun, key = "fargate_profile", "fargateProfile"

    async def create(self) -> None:
        name = self.properties.get("FargateProfileName") or f"{self.logical_id}-{random_suffix(12)}"
        self.make(
            self.properties, "fargateProfileArn", ClusterName=self.properties["ClusterName"], FargateProfileName=name
        )
        await self.settle()
