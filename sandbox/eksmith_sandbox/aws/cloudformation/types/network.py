"""VPCs and what is in them."""

from typing import ClassVar

from ....cloud import tag_list
from ....errors import AwsError
from ....names import Json
from ... import ec2
from ..resource import Resource


class Ec2Resource(Resource):
    """Made by `create_<noun>` and removed by `delete_<noun>`. The reply holds it under `key`, with `<key>Id`."""

    service = "ec2"
    noun: ClassVar[str]
    key: ClassVar[str]

    async def create(self) -> None:
        made = self.send(f"create_{self.noun}", self.request())[self.key]
        self.id = made[f"{self.key}Id"]
        self.attributes = {name: value for name, value in made.items() if isinstance(value, str)} | {"Id": self.id}
        await self.update({})

    async def update(self, old: Json) -> None:
        self.retag(self.id, old)

    async def delete(self) -> None:
        self.send(f"delete_{self.noun}", {f"{self.key}Id": self.id})

    def request(self) -> Json:
        """What to create it with."""
        return self.properties

    def retag(self, resource_id: str, old: Json) -> None:
        """Brings the tags in line with the properties."""
        if dropped := self.dropped_tags(old):
            self.send("delete_tags", Resources=[resource_id], Tags=[{"Key": key} for key in dropped])
        self.send("create_tags", Resources=[resource_id], Tags=tag_list(self.tags | self.stack_tags))

    def set_flags(self, operation: str, old: Json, defaults: dict[str, bool]) -> None:
        """Sends each boolean attribute that has changed, one to a call."""
        for name in self.changed(old) & defaults.keys():
            value = self.properties.get(name, defaults[name])
            self.send(operation, {f"{self.key}Id": self.id, name: {"Value": value}})


class Vpc(Ec2Resource, type_name="AWS::EC2::VPC"):
    noun, key = "vpc", "Vpc"

    async def update(self, old: Json) -> None:
        self.set_flags("modify_vpc_attribute", old, {"EnableDnsSupport": True, "EnableDnsHostnames": False})
        groups = ec2.security_groups(self.region).values()
        self.attributes["DefaultSecurityGroup"] = next(
            g.id for g in groups if (g.vpc_id, g.name) == (self.id, "default")
        )
        await super().update(old)

    def current_attributes(self) -> Json:
        # Its IPv6 block comes from another resource, after the VPC is complete.
        vpc = self.region.backend("ec2").vpcs.get(self.id)
        blocks = vpc.get_cidr_block_association_set(ipv6=True) if vpc else []
        live = [block["cidr_block"] for block in blocks if block["cidr_block_state"]["state"] == "associated"]
        return self.attributes | {"Ipv6CidrBlocks": live}


class VpcCidrBlock(Ec2Resource, type_name="AWS::EC2::VPCCidrBlock"):
    async def create(self) -> None:
        reply = self.send("associate_vpc_cidr_block", self.properties)
        block = reply[
            "Ipv6CidrBlockAssociation" if self.properties.get("AmazonProvidedIpv6CidrBlock") else "CidrBlockAssociation"
        ]
        self.id = block["AssociationId"]
        self.attributes = {"Id": self.id, "Ipv6CidrBlock": block.get("Ipv6CidrBlock", "")}

    async def delete(self) -> None:
        self.send("disassociate_vpc_cidr_block", AssociationId=self.id)


class Subnet(Ec2Resource, type_name="AWS::EC2::Subnet"):
    noun, key = "subnet", "Subnet"

    async def update(self, old: Json) -> None:
        block = self.properties.get("Ipv6CidrBlock")
        if old and "Ipv6CidrBlock" in self.changed(old):
            if "Ipv6CidrBlock" in old:
                raise AwsError("NotUpdatable", "The sandbox cannot change the IPv6 block of a subnet")
            self.send("associate_subnet_cidr_block", SubnetId=self.id, Ipv6CidrBlock=block)
        self.attributes["Ipv6CidrBlocks"] = [block] if block else []
        flags = {"MapPublicIpOnLaunch": False, "AssignIpv6AddressOnCreation": False}
        self.set_flags("modify_subnet_attribute", old, flags)
        await super().update(old)


class InternetGateway(Ec2Resource, type_name="AWS::EC2::InternetGateway"):
    noun, key = "internet_gateway", "InternetGateway"


class EgressOnlyGateway(Ec2Resource, type_name="AWS::EC2::EgressOnlyInternetGateway"):
    noun, key = "egress_only_internet_gateway", "EgressOnlyInternetGateway"


class RouteTable(Ec2Resource, type_name="AWS::EC2::RouteTable"):
    noun, key = "route_table", "RouteTable"


class NatGateway(Ec2Resource, type_name="AWS::EC2::NatGateway"):
    noun, key = "nat_gateway", "NatGateway"
    creation_seconds = 103


class VpcEndpoint(Ec2Resource, type_name="AWS::EC2::VPCEndpoint"):
    noun, key = "vpc_endpoint", "VpcEndpoint"

    def request(self) -> Json:
        return {"VpcEndpointType": "Gateway"} | self.properties

    async def update(self, old: Json) -> None:
        for name in ("RouteTableIds", "SubnetIds", "SecurityGroupIds"):
            lost, gained = self.list_changes(old, name)
            if old and (lost or gained):
                self.send(
                    "modify_vpc_endpoint",
                    {f"Remove{name}": lost or None, f"Add{name}": gained or None},
                    VpcEndpointId=self.id,
                )
        await super().update(old)

    async def delete(self) -> None:
        self.send("delete_vpc_endpoints", VpcEndpointIds=[self.id])


class GatewayAttachment(Ec2Resource, type_name="AWS::EC2::VPCGatewayAttachment"):
    async def create(self) -> None:
        self.send("attach_internet_gateway", self.properties)
        self.id = f"IGW|{self.properties['VpcId']}"

    async def delete(self) -> None:
        self.send("detach_internet_gateway", self.properties)


class Address(Ec2Resource, type_name="AWS::EC2::EIP"):
    async def create(self) -> None:
        address = self.send("allocate_address", Domain="vpc")
        self.id = address["PublicIp"]
        self.attributes = {"PublicIp": self.id, "AllocationId": address["AllocationId"]}
        await self.update({})

    async def update(self, old: Json) -> None:
        self.retag(self.attributes["AllocationId"], old)

    async def delete(self) -> None:
        self.send("release_address", AllocationId=self.attributes["AllocationId"])


class Route(Ec2Resource, type_name="AWS::EC2::Route"):
    async def create(self) -> None:
        gateway = self.region.backend("ec2").internet_gateways.get(self.properties.get("GatewayId"))
        if gateway and not gateway.vpc:
            raise AwsError(
                "InvalidParameterValue", "The route table and the network gateway belong to different networks"
            )
        self.send("create_route", self.properties)
        destination = next(value for name, value in self.properties.items() if name.startswith("Destination"))
        self.id = f"{self.properties['RouteTableId']}|{destination}"

    async def update(self, old: Json) -> None:
        # moto's ReplaceRoute keeps the old target beside the new one.
        self.send("delete_route", old)
        await self.create()

    async def delete(self) -> None:
        self.send("delete_route", self.properties)


class RouteTableAssociation(Ec2Resource, type_name="AWS::EC2::SubnetRouteTableAssociation"):
    async def create(self) -> None:
        # A subnet has one table, so a replacement takes the place of the old association.
        for table in self.region.backend("ec2").route_tables.values():
            for association, subnet in list(table._associations.items()):
                if subnet == self.properties["SubnetId"]:
                    self.send("disassociate_route_table", AssociationId=association)
        self.id = self.send("associate_route_table", self.properties)["AssociationId"]
        self.attributes = {"Id": self.id}

    async def delete(self) -> None:
        self.send("disassociate_route_table", AssociationId=self.id)
