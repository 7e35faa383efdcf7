"""A user's directory with a spec in it, and the real binary pointed at the sandbox."""

import json
import os
import re
import subprocess
from pathlib import Path

import yaml

from eksmith_sandbox.kube.workloads import Workloads
from eksmith_sandbox.names import DEFAULT_REGION

ROOT = Path(__file__).parents[1]
BINARIES = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "debug"


class Project:
    def __init__(self, sandbox, directory, name="shop", region=DEFAULT_REGION):
        self.sandbox, self.directory = sandbox, Path(directory)
        self.directory.mkdir(exist_ok=True)
        self.spec = {"name": name, "region": region, "version": "1.36"}
        self.env = {"KUBECONFIG": str(self.directory / "kubeconfig"), "RUST_BACKTRACE": "0"}

    @property
    def name(self):
        return self.spec["name"]

    @property
    def region(self):
        return self.spec["region"]

    def edit(self, text):
        """Replaces top-level keys of the spec. `key: null` takes one out."""
        merged = self.spec | yaml.safe_load(text)
        self.spec = {key: value for key, value in merged.items() if value is not None}
        (self.directory / "eksmith.yaml").write_text(yaml.safe_dump(self.spec, sort_keys=False))
        return self

    def scenario(self, name, ids=None):
        """Takes a file of tests/scenarios as it is written, with real ids for those that stand in."""
        text = (ROOT / "tests" / "scenarios" / f"{name}.yaml").read_text()
        text = re.sub(r"\b(vpc|subnet|sg)-0123456789abcdef\d\b", lambda found: ids[found[0]], text)
        self.spec = yaml.safe_load(text)
        (self.directory / "eksmith.yaml").write_text(text)
        return self

    def start(self, *arguments, program=BINARIES / "eksmith"):
        return subprocess.Popen(
            [program, *arguments],
            cwd=self.directory,
            env=self.sandbox.env | self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, status=0, program=BINARIES / "eksmith"):
        with self.start(*arguments, program=program) as process:
            try:
                stdout, stderr = process.communicate(timeout=300)
            except subprocess.TimeoutExpired:
                process.kill()
                raise AssertionError("it hung:\n" + "".join(process.communicate())) from None
        assert process.returncode == status, stdout + stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def apply(self, edit=None, *flags):
        """Applies, sees that nothing is left to do, and returns the plan's text."""
        if edit:
            self.edit(edit)
        shown = self.run("apply", "--yes", *flags).stdout
        self.run("plan", "--check")
        return shown

    def refused(self, edit=None, *flags):
        """Sees that an apply is refused with no write, and returns what it said. The edit is taken back."""
        before = self.spec
        if edit:
            self.edit(edit)
        self.sandbox.reset_calls()
        said = self.run("apply", "--yes", *flags, status=2).stderr
        assert self.writes() == []
        self.spec = before
        self.edit("{}")
        return said

    def destroy(self):
        return self.run("destroy", "--yes")

    def changes(self, *flags):
        """What a plan would do, by part."""
        plan = json.loads(self.run("plan", "--format", "json", *flags).stdout)
        return {change["part"]: change for change in plan["changes"]}

    def outputs(self):
        return json.loads(self.run("outputs", "--format", "json").stdout)

    def kubectl(self, *arguments):
        """As the caller, through the kubeconfig that eksmith writes."""
        self.run("kubeconfig")
        return json.loads(self.run(*arguments, "-o", "json", program="kubectl").stdout)

    def ready_nodes(self):
        nodes = self.kubectl("get", "nodes")["items"]
        ready = {"type": "Ready", "status": "True"}.items()
        return [node for node in nodes if any(ready <= each.items() for each in node["status"]["conditions"])]

    def workloads(self, namespace="default"):
        return Workloads(self.sandbox.admin_kubeconfig(self.name, self.region), namespace)

    def aws(self, service):
        return self.sandbox.client(service, self.region)

    def writes(self):
        return [call for call in self.sandbox.calls() if call.is_write]

    def leftovers(self):
        return self.sandbox.leftovers(self.region)

    def cluster(self):
        return self.aws("eks").describe_cluster(name=self.name)["cluster"]

    def managed_group(self, key):
        name = self.outputs()["nodeGroups"][key]["name"]
        return self.aws("eks").describe_nodegroup(clusterName=self.name, nodegroupName=name)["nodegroup"]

    def scaling_group(self, key):
        names = self.outputs()["nodeGroups"][key]["autoScalingGroups"]
        return self.aws("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=names)["AutoScalingGroups"][0]

    def instance_ids(self, key):
        return {
            each["InstanceId"] for each in self.scaling_group(key)["Instances"] if each["LifecycleState"] == "InService"
        }

    def launch_data(self, key):
        template = self.outputs()["nodeGroups"][key]["launchTemplateId"]
        versions = self.aws("ec2").describe_launch_template_versions(LaunchTemplateId=template)[
            "LaunchTemplateVersions"
        ]
        return max(versions, key=lambda version: version["VersionNumber"])["LaunchTemplateData"]

    def attached_policies(self, role_name):
        attached = self.aws("iam").list_attached_role_policies(RoleName=role_name)["AttachedPolicies"]
        return {policy["PolicyName"] for policy in attached}


def tags(listed):
    return {tag["Key"]: tag["Value"] for tag in listed}
