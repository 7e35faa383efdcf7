"""An account in which things were made by hand, for the tests of what eksmith reads there."""

import json
import re
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

from eksmith_sandbox.kube import Workloads
from eksmith_sandbox.kube.workloads import wait_until

BINARY = Path(__file__).parent.parent / "target/debug/eksmith"
NODE_POLICIES = ("AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly", "AmazonEKS_CNI_Policy")


def document(principal, action="sts:AssumeRole", **more):
    statement = {"Effect": "Allow", "Principal": principal, "Action": action} | more
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


@dataclass
class Network:
    vpc: str
    subnets: list[str]
    table: str


class Account:
    def __init__(self, sandbox, folder, region="eu-west-1"):
        self.sandbox, self.folder, self.region = sandbox, folder, region
        self.ec2, self.eks, self.iam, self.kms = (sandbox.client(name, region) for name in ("ec2", "eks", "iam", "kms"))

    def spec(self, text, name="new"):
        """Writes eksmith.yaml. A name, region, version and group follow the text, unless it has its own."""
        text = textwrap.dedent(text).lstrip("\n").rstrip() + "\n"
        usual = {"name": name, "region": self.region} | ({} if "attach:" in text else {"version": '"1.36"'})
        usual |= {"nodeGroups": "{a: }"}
        text += "".join(f"{key}: {value}\n" for key, value in usual.items() if not re.search(f"^{key}:", text, re.M))
        (self.folder / "eksmith.yaml").write_text(text)
        return text

    def run(self, *arguments, status=0, env=None):
        self.sandbox.reset_calls()
        ran = subprocess.run(
            [BINARY, *arguments],
            cwd=self.folder,
            env={k: v for k, v in (self.sandbox.env | {"NO_COLOR": "1"} | (env or {})).items() if v is not None},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=180,
        )
        assert ran.returncode == status, ran.stdout + ran.stderr
        return ran

    def report(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--format", "json", **options).stdout)

    def apply(self, text, name="new"):
        self.spec(text, name)
        self.run("apply", "--yes")

    def refuses(self, text, code, says="", name="new", command=("apply", "--yes"), env=None):
        """The error is shown at the line marked `# here`, no other kind is, and nothing is written."""
        line = marked_line(self.spec(text, name))
        shown = self.run(*command, status=2, env=env).stderr
        assert set(re.findall(r"^error\[(.*?)\]", shown, re.M)) == {code}, shown
        assert re.search(rf"error\[{code}\]: .*{says}.*\n *--> eksmith.yaml:{line}:", shown), shown
        assert [call.operation for call in self.sandbox.calls() if call.is_write] == []

    def findings(self, text, *flags, name="new", env=None):
        """The codes that a plan which may go ahead comes with."""
        self.spec(text, name)
        return sorted({finding["code"] for finding in self.report("plan", *flags, env=env)["findings"]})

    def network(self, zones="ab", route="nat", size=24, dns=True):
        vpc = self.ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
        self.ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsHostnames={"Value": dns})
        subnets = [self.subnet(vpc, zone, f"10.0.{number}.0/{size}") for number, zone in enumerate(zones)]
        # The main table, which holds for subnets that are associated with none.
        tables = self.ec2.describe_route_tables(Filters=[{"Name": "vpc-id", "Values": [vpc]}])["RouteTables"]
        table, target = tables[0]["RouteTableId"], None
        if route == "nat":
            nat = self.ec2.create_nat_gateway(SubnetId=self.subnet(vpc, zones[0], "10.0.200.0/24"))
            target = {"NatGatewayId": nat["NatGateway"]["NatGatewayId"]}
        elif route == "internet":
            target = {"GatewayId": self.ec2.create_internet_gateway()["InternetGateway"]["InternetGatewayId"]}
            self.ec2.attach_internet_gateway(VpcId=vpc, InternetGatewayId=target["GatewayId"])
        elif route == "transit":
            target = {"TransitGatewayId": self.ec2.create_transit_gateway()["TransitGateway"]["TransitGatewayId"]}
        if target:
            self.ec2.create_route(RouteTableId=table, DestinationCidrBlock="0.0.0.0/0", **target)
        return Network(vpc, subnets, table)

    def subnet(self, vpc, zone, cidr):
        made = self.ec2.create_subnet(VpcId=vpc, CidrBlock=cidr, AvailabilityZone=self.region + zone)
        return made["Subnet"]["SubnetId"]

    def security_group(self, vpc, name="extra"):
        return self.ec2.create_security_group(VpcId=vpc, GroupName=name, Description=name)["GroupId"]

    def role(self, name, service="ec2", policies=NODE_POLICIES, path="/", action="sts:AssumeRole"):
        trust = document({"Service": f"{service}.amazonaws.com"}, action)
        arn = self.iam.create_role(RoleName=name, Path=path, AssumeRolePolicyDocument=trust)["Role"]["Arn"]
        for policy in policies:
            self.iam.attach_role_policy(RoleName=name, PolicyArn=f"arn:aws:iam::aws:policy/{policy}")
        return arn

    def launch_template(self, name, **data):
        made = self.ec2.create_launch_template(LaunchTemplateName=name, LaunchTemplateData=data)
        return made["LaunchTemplate"]["LaunchTemplateId"]

    def cluster(self, name, network):
        """A cluster that eksmith did not make and the default caller cannot enter."""
        self.eks.create_cluster(
            name=name,
            version="1.36",
            roleArn=self.role(f"{name}-control-plane", "eks", ["AmazonEKSClusterPolicy"]),
            resourcesVpcConfig={"subnetIds": network.subnets},
            accessConfig={"authenticationMode": "API", "bootstrapClusterCreatorAdminPermissions": False},
        )
        wait_until(lambda: self.eks.describe_cluster(name=name)["cluster"]["status"] == "ACTIVE", "the cluster")

    def workloads(self, cluster):
        return Workloads(self.sandbox.admin_kubeconfig(cluster, self.region))

    def kubectl(self, kubeconfig, *arguments, env=None):
        command = ["kubectl", "--kubeconfig", kubeconfig, *arguments]
        ran = subprocess.run(command, env=env or self.sandbox.env, capture_output=True, text=True, timeout=60)
        assert ran.returncode == 0, ran.stderr
        return ran.stdout


def marked_line(text):
    (line,) = (number for number, line in enumerate(text.splitlines(), 1) if line.endswith("# here"))
    return line
