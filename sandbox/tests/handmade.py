"""Stacks and a cluster made with boto3 alone, to test the sandbox without the product."""

import json
import subprocess
import time

import pytest
from botocore.exceptions import ClientError

from eksmith_sandbox import Sandbox


def eventually(read, timeout=120):
    deadline = time.monotonic() + timeout
    while not (value := read()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def refused(call, **params) -> str:
    with pytest.raises(ClientError) as caught:
        call(**params)
    return "{Code}: {Message}".format(**caught.value.response["Error"])


def ref(name):
    return {"Ref": name}


def att(name, attribute):
    return {"Fn::GetAtt": [name, attribute]}


def resource(kind, after=(), **properties):
    return {"Type": f"AWS::{kind}", "Properties": properties, "DependsOn": list(after)}


def role(service, *policies, **properties):
    statement = {
        "Effect": "Allow",
        "Principal": {"Service": f"{service}.amazonaws.com"},
        "Action": ["sts:AssumeRole", "sts:TagSession"],
    }
    arns = [{"Fn::Sub": "arn:${AWS::Partition}:iam::aws:policy/" + name} for name in policies]
    trust = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    return resource("IAM::Role", AssumeRolePolicyDocument=trust, ManagedPolicyArns=arns, **properties)


class Stack:
    def __init__(self, sandbox: Sandbox, name: str, resources: dict, outputs=None, region="eu-west-1"):
        self.api = sandbox.client("cloudformation", region)
        self.name, self.resources, self.outputs = name, resources, outputs or {}
        self.id = self.api.create_stack(**self._request(), Tags=[{"Key": "team", "Value": "a"}])["StackId"]

    def _request(self):
        template = {"Resources": self.resources, "Outputs": {k: {"Value": v} for k, v in self.outputs.items()}}
        return {"StackName": self.name, "TemplateBody": json.dumps(template), "Capabilities": ["CAPABILITY_NAMED_IAM"]}

    def describe(self):
        return self.api.describe_stacks(StackName=self.id)["Stacks"][0]

    def __getitem__(self, output):
        return next(item["OutputValue"] for item in self.describe()["Outputs"] if item["OutputKey"] == output)

    def failures(self) -> str:
        events = self.api.describe_stack_events(StackName=self.id)["StackEvents"]
        return "\n".join(e["ResourceStatusReason"] for e in events if e["ResourceStatus"].endswith("FAILED"))

    def reaches(self, status):
        eventually(lambda: not self.describe()["StackStatus"].endswith("IN_PROGRESS"))
        assert self.describe()["StackStatus"] == status, self.failures()
        return self

    def propose(self):
        name = self.api.create_change_set(**self._request(), ChangeSetName=f"c{time.monotonic_ns()}")["Id"]
        eventually(lambda: self.api.describe_change_set(ChangeSetName=name)["Status"] != "CREATE_IN_PROGRESS")
        return self.api.describe_change_set(ChangeSetName=name)

    def update(self):
        self.api.execute_change_set(ChangeSetName=self.propose()["ChangeSetId"])
        return self

    def delete(self, status="DELETE_COMPLETE"):
        self.api.delete_stack(StackName=self.id)
        return self.reaches(status)


def network(region="eu-west-1"):
    subnets = {
        f"Subnet{zone.upper()}": resource(
            "EC2::Subnet", VpcId=ref("Vpc"), CidrBlock=f"10.0.{number}.0/24", AvailabilityZone=region + zone
        )
        for number, zone in enumerate("ab")
    }
    return {"Vpc": resource("EC2::VPC", CidrBlock="10.0.0.0/16", EnableDnsHostnames=True), **subnets}


def cluster(name, version, mode="API"):
    return network() | {
        "ClusterRole": role("eks", "AmazonEKSClusterPolicy"),
        "NodeRole": role("ec2", "AmazonEKSWorkerNodePolicy"),
        "Profile": resource("IAM::InstanceProfile", Roles=[ref("NodeRole")]),
        "Cluster": resource(
            "EKS::Cluster",
            Name=name,
            Version=version,
            RoleArn=att("ClusterRole", "Arn"),
            ResourcesVpcConfig={"SubnetIds": [ref("SubnetA"), ref("SubnetB")]},
            AccessConfig={"AuthenticationMode": mode},
        ),
    }


def kubectl(sandbox: Sandbox, cluster_name: str, arguments: str) -> str:
    command = ["kubectl", "--kubeconfig", sandbox.admin_kubeconfig(cluster_name), *arguments.split()]
    return subprocess.check_output(command, env=sandbox.env, text=True)


def nodes(sandbox: Sandbox, cluster_name: str, selector: str) -> list[dict]:
    return json.loads(kubectl(sandbox, cluster_name, f"get nodes -ojson -l {selector}"))["items"]
