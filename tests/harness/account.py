"""Things that someone made by hand in the sandbox's account, without eksmith."""

import json
from dataclasses import dataclass

from eksmith_sandbox.kube.workloads import wait_until
from eksmith_sandbox.names import DEFAULT_REGION

NODE_POLICIES = ("AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly", "AmazonEKS_CNI_Policy")


def document(principal, action="sts:AssumeRole", **more):
    statement = {"Effect": "Allow", "Principal": principal, "Action": action} | more
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


@dataclass
class Network:
    """`table` is the route table of `subnets`."""

    vpc: str
    subnets: list[str]
    table: str


class Account:
    def __init__(self, sandbox, region=DEFAULT_REGION):
        self.sandbox, self.region = sandbox, region
        self.ec2, self.eks, self.iam, self.kms = (sandbox.client(name, region) for name in ("ec2", "eks", "iam", "kms"))

    def network(self, zones="ab", route="nat", size=24, dns=True):
        """A subnet in each zone, with a default route by `nat`, `internet` or `transit`, or with none."""
        vpc = self.vpc("10.0.0.0/16", dns)
        subnets = [self.subnet(vpc, zone, f"10.0.{number}.0/{size}") for number, zone in enumerate(zones)]
        # The main table, which holds for subnets that are associated with none.
        tables = self.ec2.describe_route_tables(Filters=[{"Name": "vpc-id", "Values": [vpc]}])["RouteTables"]
        table = tables[0]["RouteTableId"]
        if route == "nat":
            self.route(table, NatGatewayId=self.nat_gateway(self.subnet(vpc, zones[0], "10.0.200.0/24")))
        elif route == "internet":
            self.route(table, GatewayId=self.internet_gateway(vpc))
        elif route == "transit":
            self.route(table, TransitGatewayId=self.ec2.create_transit_gateway()["TransitGateway"]["TransitGatewayId"])
        return Network(vpc, subnets, table)

    def scenario_network(self):
        """Four private subnets over two zones behind a NAT gateway, a security group, and the key pair `ops`.

        Returns the real ids by those that stand for them in tests/scenarios.
        """
        vpc = self.vpc("10.8.0.0/16")
        *private, public = (self.subnet(vpc, zone, f"10.8.{16 * at}.0/20") for at, zone in enumerate("ababa"))
        self.route(self.route_table(vpc, [public]), GatewayId=self.internet_gateway(vpc))
        self.route(self.route_table(vpc, private), NatGatewayId=self.nat_gateway(public))
        if not self.ec2.describe_key_pairs(Filters=[{"Name": "key-name", "Values": ["ops"]}])["KeyPairs"]:
            self.ec2.create_key_pair(KeyName="ops", KeyType="ed25519")
        subnets = {f"subnet-0123456789abcdef{number}": each for number, each in enumerate(private)}
        return {"vpc-0123456789abcdef0": vpc, "sg-0123456789abcdef0": self.security_group(vpc, "bastion")} | subnets

    def vpc(self, cidr, dns=True):
        vpc = self.ec2.create_vpc(CidrBlock=cidr)["Vpc"]["VpcId"]
        self.ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsHostnames={"Value": dns})
        return vpc

    def subnet(self, vpc, zone, cidr):
        made = self.ec2.create_subnet(VpcId=vpc, CidrBlock=cidr, AvailabilityZone=self.region + zone)
        return made["Subnet"]["SubnetId"]

    def internet_gateway(self, vpc):
        gateway = self.ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
        self.ec2.attach_internet_gateway(VpcId=vpc, InternetGatewayId=gateway)
        return gateway

    def nat_gateway(self, subnet):
        address = self.ec2.allocate_address(Domain="vpc")["AllocationId"]
        return self.ec2.create_nat_gateway(SubnetId=subnet, AllocationId=address)["NatGateway"]["NatGatewayId"]

    def route_table(self, vpc, subnets):
        table = self.ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"]
        for subnet in subnets:
            self.ec2.associate_route_table(RouteTableId=table, SubnetId=subnet)
        return table

    def route(self, table, **target):
        self.ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", **target)

    def security_group(self, vpc, name="extra"):
        return self.ec2.create_security_group(VpcId=vpc, GroupName=name, Description=name)["GroupId"]

    def role(self, name, service="ec2", policies=NODE_POLICIES, path="/", action="sts:AssumeRole"):
        """Returns its ARN. One of that name which an earlier test made is left as it is."""
        trust = document({"Service": f"{service}.amazonaws.com"}, action)
        try:
            self.iam.create_role(RoleName=name, Path=path, AssumeRolePolicyDocument=trust)
        except self.iam.exceptions.EntityAlreadyExistsException:
            pass
        else:
            for policy in policies:
                self.iam.attach_role_policy(RoleName=name, PolicyArn=f"arn:aws:iam::aws:policy/{policy}")
        return self.iam.get_role(RoleName=name)["Role"]["Arn"]

    def instance_profile(self, name, role_name):
        self.iam.create_instance_profile(InstanceProfileName=name)
        self.iam.add_role_to_instance_profile(InstanceProfileName=name, RoleName=role_name)
        return name

    def launch_template(self, name, **data):
        made = self.ec2.create_launch_template(LaunchTemplateName=name, LaunchTemplateData=data)
        return made["LaunchTemplate"]["LaunchTemplateId"]

    def cluster(self, name, subnets, mode="API", creator_is_admin=True):
        """A control plane whose creator is the default caller."""
        self.sandbox.client("eks", self.region, self.sandbox.default_caller()).create_cluster(
            name=name,
            version="1.36",
            roleArn=self.role("their-control-plane", "eks", ["AmazonEKSClusterPolicy"]),
            resourcesVpcConfig={"subnetIds": subnets},
            accessConfig={"authenticationMode": mode, "bootstrapClusterCreatorAdminPermissions": creator_is_admin},
        )
        wait_until(lambda: self.eks.describe_cluster(name=name)["cluster"]["status"] == "ACTIVE", "the control plane")


def first_subnets(ids):
    """One in each zone of a `scenario_network`."""
    return [ids["subnet-0123456789abcdef0"], ids["subnet-0123456789abcdef1"]]
