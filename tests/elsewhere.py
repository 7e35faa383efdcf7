"""Things that someone made without eksmith."""

import json

from eksmith_sandbox.kube.workloads import wait_until

NODE_POLICIES = ["AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryReadOnly"]


def role(sandbox, name, service="ec2", policies=NODE_POLICIES, path="/"):
    iam = sandbox.client("iam")
    statement = {"Effect": "Allow", "Principal": {"Service": f"{service}.amazonaws.com"}, "Action": "sts:AssumeRole"}
    trust = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    try:
        iam.create_role(RoleName=name, Path=path, AssumeRolePolicyDocument=trust)
    except iam.exceptions.EntityAlreadyExistsException:
        pass
    else:
        for policy in policies:
            iam.attach_role_policy(RoleName=name, PolicyArn=f"arn:aws:iam::aws:policy/{policy}")
    return iam.get_role(RoleName=name)["Role"]["Arn"]


def network(sandbox, region):
    """Four private subnets over two zones behind a NAT gateway, a security group, and the key pair `ops`.

    Returns the real ids by those that stand for them in tests/scenarios.
    """
    ec2 = sandbox.client("ec2", region)
    vpc = ec2.create_vpc(CidrBlock="10.8.0.0/16")["Vpc"]["VpcId"]
    ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsHostnames={"Value": True})

    def subnet(number):
        zone = region + "ab"[number % 2]
        return ec2.create_subnet(VpcId=vpc, CidrBlock=f"10.8.{16 * number}.0/20", AvailabilityZone=zone)["Subnet"][
            "SubnetId"
        ]

    def route(subnets, **target):
        table = ec2.create_route_table(VpcId=vpc)["RouteTable"]["RouteTableId"]
        ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", **target)
        for each in subnets:
            ec2.associate_route_table(RouteTableId=table, SubnetId=each)

    *private, public = map(subnet, range(5))
    gateway = ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]
    ec2.attach_internet_gateway(VpcId=vpc, InternetGatewayId=gateway)
    route([public], GatewayId=gateway)
    address = ec2.allocate_address(Domain="vpc")["AllocationId"]
    route(
        private,
        NatGatewayId=ec2.create_nat_gateway(SubnetId=public, AllocationId=address)["NatGateway"]["NatGatewayId"],
    )
    if not ec2.describe_key_pairs(Filters=[{"Name": "key-name", "Values": ["ops"]}])["KeyPairs"]:
        ec2.create_key_pair(KeyName="ops", KeyType="ed25519")
    group = ec2.create_security_group(VpcId=vpc, GroupName="bastion", Description="bastion")["GroupId"]
    subnets = {f"subnet-0123456789abcdef{number}": each for number, each in enumerate(private)}
    return {"vpc-0123456789abcdef0": vpc, "sg-0123456789abcdef0": group} | subnets


def cluster(sandbox, name, region, ids, mode="API"):
    """A control plane whose creator, and so admin, is the default caller."""
    eks = sandbox.client("eks", region, sandbox.default_caller())
    eks.create_cluster(
        name=name,
        version="1.36",
        roleArn=role(sandbox, "their-control-plane", "eks", ["AmazonEKSClusterPolicy"]),
        resourcesVpcConfig={"subnetIds": [ids["subnet-0123456789abcdef0"], ids["subnet-0123456789abcdef1"]]},
        accessConfig={"authenticationMode": mode},
    )
    wait_until(lambda: eks.describe_cluster(name=name)["cluster"]["status"] == "ACTIVE", "the control plane")
