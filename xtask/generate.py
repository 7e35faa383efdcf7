"""Writes the catalog's tables and docs/permissions.md from the AWS data that moto and cfn-lint publish.

usage: generate.py [--check]
"""

import argparse
import gzip
import json
import sys
from collections.abc import Iterator
from importlib import metadata, resources
from typing import Any

from cfnlint.schema import PROVIDER_SCHEMA_MANAGER
from moto.iam.aws_managed_policies import aws_managed_policies_data

import permissions

DATA = permissions.ROOT / "crates/eksmith-core/src/catalog/data"

RESOURCE_TYPES = {
    "AutoScaling": "AutoScalingGroup",
    "EC2": "EIP EgressOnlyInternetGateway InternetGateway KeyPair LaunchTemplate NatGateway Route RouteTable "
    "SecurityGroup SecurityGroupEgress SecurityGroupIngress Subnet SubnetRouteTableAssociation VPC VPCCidrBlock "
    "VPCEndpoint VPCGatewayAttachment",
    "EKS": "AccessEntry Addon Cluster FargateProfile Nodegroup PodIdentityAssociation",
    "Events": "Rule",
    "IAM": "InstanceProfile ManagedPolicy OIDCProvider Role",
    "Lambda": "Function Permission",
    "Logs": "LogGroup",
    "S3": "Bucket BucketPolicy",
    "SQS": "Queue QueuePolicy",
}


def accelerator(instance: dict[str, Any]) -> str:
    makers = {gpu["Manufacturer"] for gpu in instance.get("GpuInfo", {}).get("Gpus", [])}
    if "NVIDIA" in makers:
        return "nvidia"
    # Annapurna Labs makes Trainium, which EC2 lists as a GPU on some types.
    return "neuron" if "NeuronInfo" in instance or "Annapurna" in makers else "-"


def instance_types() -> Iterator[str]:
    yield "# name, architecture, accelerator, vCPUs, MiB, interfaces, addresses per interface, platform"
    packed = resources.files("moto.ec2").joinpath("resources/instance_types.json.gz").read_bytes()
    for name, instance in sorted(json.loads(gzip.decompress(packed)).items()):
        network = instance["NetworkInfo"]
        cards = {card["NetworkCardIndex"]: card for card in network["NetworkCards"]}
        # Mac instances have architectures of their own, and no EKS image.
        for architecture in {"x86_64", "arm64"} & set(instance["ProcessorInfo"]["SupportedArchitectures"]):
            row = [
                name,
                architecture,
                accelerator(instance),
                instance["VCpuInfo"]["DefaultVCpus"],
                instance["MemoryInfo"]["SizeInMiB"],
                cards[network["DefaultNetworkCardIndex"]]["MaximumNetworkInterfaces"],
                network["Ipv4AddressesPerInterface"],
                "xen" if instance.get("Hypervisor") == "xen" else "nitro",
            ]
            yield " ".join(map(str, row))


def create_only() -> Iterator[str]:
    yield "# resource type, then each property whose change replaces the resource"
    for service, names in RESOURCE_TYPES.items():
        for kind in (f"AWS::{service}::{name}" for name in names.split()):
            schema = PROVIDER_SCHEMA_MANAGER.get_resource_schema("us-east-1", kind).schema
            pointers = (pointer.removeprefix("/properties") for pointer in schema.get("createOnlyProperties", []))
            yield " ".join([kind, *sorted(pointers)])


def policy_paths() -> Iterator[str]:
    yield "# AWS managed policy, and its path; only those that have one and can be attached to a role"
    for name, policy in sorted(json.loads(aws_managed_policies_data).items()):
        if policy["Path"] in ("/service-role/", "/job-function/"):
            yield f"{name} {policy['Path']}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail if a file is out of date, and write nothing")
    check = parser.parse_args().check
    files = {permissions.ROOT / "docs/permissions.md": permissions.page()}
    for table, source in ((instance_types, "moto"), (create_only, "cfn-lint"), (policy_paths, "moto")):
        header = f"# Written by `cargo xtask generate` from {source} {metadata.version(source)}. Do not edit."
        files[DATA / f"{table.__name__}.txt"] = "\n".join([header, *table(), ""])
    stale = False
    for path, text in files.items():
        if not check:
            path.write_text(text, newline="\n")
        elif path.read_text() != text:
            print(f"{path.name} is out of date: run `cargo xtask generate`", file=sys.stderr)
            stale = True
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
