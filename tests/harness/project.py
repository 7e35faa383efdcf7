"""A user's directory with a spec in it, and the real binary pointed at the sandbox."""

import json
import re
import textwrap

import yaml

from eksmith_sandbox.kube.workloads import Workloads
from eksmith_sandbox.names import DEFAULT_REGION

from .directory import Directory, lines_lacking
from .programs import ROOT


class Project(Directory):
    def __init__(self, sandbox, directory, name="shop", region=DEFAULT_REGION):
        super().__init__(directory)
        self.sandbox = sandbox
        self.spec = {"name": name, "region": region, "version": "1.36"}
        self.env["KUBECONFIG"] = str(self.directory / "kubeconfig")
        self._first_spec = dict(self.spec)

    def inherited_env(self):
        return self.sandbox.env

    @property
    def name(self):
        return self.spec["name"]

    @property
    def region(self):
        return self.spec["region"]

    def write(self, text):
        self.spec = yaml.safe_load(text)
        return super().write(text)

    def write_completed(self, text):
        """Writes the text with its lines where they are, and after it the name, region, version and group it lacks."""
        text = textwrap.dedent(text).lstrip("\n").rstrip() + "\n"
        usual = {key: json.dumps(value) for key, value in self._first_spec.items()} | {"nodeGroups": "{a: }"}
        if "attach:" in text:
            del usual["version"]
        return self.write(text + lines_lacking(text, usual))

    def edit(self, text):
        """Replaces top-level keys of the spec. `key: null` takes one out."""
        merged = self.spec | yaml.safe_load(text)
        kept = {key: value for key, value in merged.items() if value is not None}
        return self.write(yaml.safe_dump(kept, sort_keys=False))

    def scenario(self, name, ids=None):
        """Takes a file of tests/scenarios as it is written, with real ids for those that stand in."""
        text = (ROOT / "tests" / "scenarios" / f"{name}.yaml").read_text()
        return self.write(re.sub(r"\b(vpc|subnet|sg)-0123456789abcdef\d\b", lambda found: ids[found[0]], text))

    def apply(self, edit=None, *flags):
        """Applies, sees that nothing is left to do, and returns the plan's text."""
        if edit:
            self.edit(edit)
        shown = self.run("apply", "--yes", *flags).stdout
        self.run("plan", "--check")
        return shown

    def refusal(self, *arguments, **options):
        """Sees that a command ends with exit status 2 and no write, and returns what it said."""
        self.sandbox.reset_calls()
        said = self.run(*arguments, status=2, **options).stderr
        assert self.writes() == []
        return said

    def refused(self, edit=None, *flags):
        """Sees that an apply is refused with no write, and returns what it said. The edit is taken back."""
        before = self.spec
        if edit:
            self.edit(edit)
        said = self.refusal("apply", "--yes", *flags)
        self.spec = before
        self.edit("{}")
        return said

    def refused_here(self, text, code, says="", command=("apply", "--yes"), env=None):
        """Sees that the text, completed, is refused at its line that ends in `# here`, and for nothing else."""
        lines = (self.write_completed(text).directory / "eksmith.yaml").read_text().splitlines()
        [line] = [number for number, each in enumerate(lines, 1) if each.endswith("# here")]
        said = self.refusal(*command, env=env)
        assert error_codes(said) == {code}, said
        assert re.search(rf"error\[{code}\]: .*{says}.*\n *--> eksmith.yaml:{line}:", said), said

    def findings(self, text, *flags, env=None):
        """The codes that come with the plan for the text, completed. That plan may go ahead."""
        found = self.write_completed(text).report("plan", *flags, env=env)["findings"]
        return sorted({finding["code"] for finding in found})

    def destroy(self):
        return self.run("destroy", "--yes")

    def changes(self, *flags):
        """What a plan would do, by part."""
        return {change["part"]: change for change in self.report("plan", *flags)["changes"]}

    def outputs(self):
        return self.report("outputs")

    def kubectl(self, *arguments):
        """As the caller, through the kubeconfig that eksmith writes."""
        self.run("kubeconfig")
        return json.loads(self.run(*arguments, "-o", "json", program="kubectl").stdout)

    def kubectl_with(self, kubeconfig, *arguments, **options):
        return self.run("--kubeconfig", kubeconfig, *arguments, program="kubectl", **options).stdout

    def kubectl_as_admin(self, *arguments, **options):
        return self.kubectl_with(self.sandbox.admin_kubeconfig(self.name, self.region), *arguments, **options)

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


def error_codes(said):
    return set(re.findall(r"^error\[(.*?)\]", said, re.M))


def tag_list(pairs):
    return [{"Key": key, "Value": value} for key, value in pairs.items()]


def tags(listed):
    return {tag["Key"]: tag["Value"] for tag in listed}
