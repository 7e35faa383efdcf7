"""Security groups and their rules."""

from typing import ClassVar

from ....cloud import random_suffix
from ....names import Json
from .network import Ec2Resource

_ALL_TRAFFIC_OUT = {"IpProtocol": "-1", "CidrIp": "0.0.0.0/0"}


def _permission(rule: Json) -> Json:
    """A rule of a template as one of EC2's IpPermissions."""
    peers = {
        "CidrIp": ("IpRanges", "CidrIp"),
        "CidrIpv6": ("Ipv6Ranges", "CidrIpv6"),
        "SourceSecurityGroupId": ("UserIdGroupPairs", "GroupId"),
        "DestinationSecurityGroupId": ("UserIdGroupPairs", "GroupId"),
        "SourcePrefixListId": ("PrefixListIds", "PrefixListId"),
        "DestinationPrefixListId": ("PrefixListIds", "PrefixListId"),
    }
    permission = {name: rule.get(name) for name in ("IpProtocol", "FromPort", "ToPort")}
    for name, (group, key) in peers.items():
        if name in rule:
            permission[group] = [{key: rule[name], "Description": rule.get("Description")}]
    return permission


class _WithRules(Ec2Resource):
    def change_rule(self, verb: str, direction: str, group_id: str, rule: Json) -> None:
        self.send(f"{verb}_security_group_{direction}", GroupId=group_id, IpPermissions=[_permission(rule)])


class SecurityGroup(_WithRules, type_name="AWS::EC2::SecurityGroup"):
    async def create(self) -> None:
        name, description = self.name("GroupName", 255), self.properties["GroupDescription"]
        self.id = self.send("create_security_group", self.properties, GroupName=name, Description=description)[
            "GroupId"
        ]
        self.attributes = {"GroupId": self.id, "Id": self.id, "VpcId": self.properties.get("VpcId", "")}
        await self.update({})

    async def update(self, old: Json) -> None:
        # A group that lists no egress has EC2's rule that lets everything out.
        for direction, default in (("ingress", []), ("egress", [_ALL_TRAFFIC_OUT])):
            before, after = (
                side.get(f"SecurityGroup{direction.title()}") or default for side in (old, self.properties)
            )
            for verb, rules, others in (("revoke", before, after), ("authorize", after, before)):
                for rule in rules:
                    if rule not in others:
                        self.change_rule(verb, direction, self.id, rule)
        await super().update(old)

    async def delete(self) -> None:
        self.send("delete_security_group", GroupId=self.id)


class _Rule(_WithRules):
    direction: ClassVar[str]

    async def create(self) -> None:
        self.change_rule("authorize", self.direction, self.properties["GroupId"], self.properties)
        self.id = "sgr-" + random_suffix(17).lower()
        self.attributes = {"Id": self.id}

    async def update(self, old: Json) -> None:
        self.change_rule("revoke", self.direction, old["GroupId"], old)
        self.change_rule("authorize", self.direction, self.properties["GroupId"], self.properties)

    async def delete(self) -> None:
        self.change_rule("revoke", self.direction, self.properties["GroupId"], self.properties)


class Ingress(_Rule, type_name="AWS::EC2::SecurityGroupIngress"):
    direction = "ingress"


class Egress(_Rule, type_name="AWS::EC2::SecurityGroupEgress"):
    direction = "egress"
