"""Makes a recorded account again through AWS's and Kubernetes's own APIs, with no eksmith."""

import json
import re

from eksmith_sandbox.kube.api import is_ready
from eksmith_sandbox.kube.workloads import wait_until
from harness import tag_list

from . import lambda_package, template_body
from .snapshot import control_plane, outputs_of, scaling_group


class NewIds:
    """What stands in the rebuilt account for each id of the recorded one."""

    def __init__(self):
        self.by_recorded = {}

    def learn(self, recorded, rebuilt):
        assert rebuilt.keys() == recorded.keys()
        for key, value in recorded.items():
            pairs = zip(value.split(","), rebuilt[key].split(","), strict=True)
            self.by_recorded |= {old: new for old, new in pairs if old != new}

    def within(self, value):
        """A JSON value with the new ids."""
        longest_first = sorted(self.by_recorded, key=len, reverse=True)
        pattern = "|".join(map(re.escape, longest_first)) or "(?!)"
        return json.loads(re.sub(pattern, lambda found: self.by_recorded[found[0]], json.dumps(value)))

    def stack(self, recorded):
        """A recorded stack with the new ids. Format 1 lists an attached cluster's subnets in the order of their ids."""
        stack = self.within(recorded)
        if "/" in stack["tags"]["eksmith:owner"] and "Subnets" in stack["parameters"]:
            stack["parameters"]["Subnets"] = ",".join(sorted(stack["parameters"]["Subnets"].split(",")))
        return stack


def rebuild(project, state, ids):
    """Creates the stacks in their recorded order, in which each comes after those that it needs, and the rest."""
    for name, stack in state["stacks"].items():
        parameters = ids.stack(stack)["parameters"]
        publish_inputs(project, parameters)
        outputs = create_stack(project, name, stack, parameters)
        ids.learn(stack["outputs"], outputs)
        if stack["tags"]["eksmith:part"] == "cluster":
            ids.learn(state["cluster"], control_plane(project))
        if tags := stack.get("group", {}).get("asgTags"):
            tag_scaling_group(project, outputs, tags)
    apply_objects(project, state["fieldManager"], ids.within(state["objects"]))
    await_nodes(project)


def publish_inputs(project, parameters):
    """What a stack's parameters name outside any stack."""
    if "/aws/service/" in parameters.get("PinnedFor", ""):
        # The sandbox makes an EKS image when its parameter is first read.
        project.aws("ssm").get_parameter(Name=parameters["PinnedFor"].split()[1])
    if "PackageKey" in parameters:
        [bucket] = [value for key, value in parameters.items() if key.endswith("Bucket")]
        project.aws("s3").put_object(Bucket=bucket, Key=parameters["PackageKey"], Body=lambda_package())


def create_stack(project, name, stack, parameters):
    """Returns its outputs."""
    api = project.aws("cloudformation")
    api.create_stack(
        StackName=name,
        TemplateBody=template_body(stack["template"]),
        Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()],
        Tags=tag_list(stack["tags"]),
        Capabilities=["CAPABILITY_NAMED_IAM"],
        EnableTerminationProtection=stack["protected"],
    )

    def described():
        return api.describe_stacks(StackName=name)["Stacks"][0]

    wait_until(lambda: not described()["StackStatus"].endswith("_IN_PROGRESS"), name)
    made = described()
    assert made["StackStatus"] == "CREATE_COMPLETE", api.describe_stack_events(StackName=name)["StackEvents"]
    return outputs_of(made)


def tag_scaling_group(project, outputs, tags):
    scaling, _ = scaling_group(project, outputs)
    on = {"ResourceId": scaling["AutoScalingGroupName"], "ResourceType": "auto-scaling-group"}
    listed = [on | {"Key": key, "Value": value, "PropagateAtLaunch": False} for key, value in tags.items()]
    project.aws("autoscaling").create_or_update_tags(Tags=listed)


def apply_objects(project, field_manager, objects):
    for namespace in {each["metadata"].get("namespace", "default") for each in objects}:
        project.workloads(namespace)
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    project.kubectl_as_admin("apply", "--server-side", "--field-manager", field_manager, "-f", "-", input=listed)


def running_instances(project):
    """The ids of the cluster's instances, whichever file made them."""
    filters = [
        {"Name": "tag-key", "Values": [f"kubernetes.io/cluster/{project.name}"]},
        {"Name": "instance-state-name", "Values": ["pending", "running"]},
    ]
    reservations = project.aws("ec2").describe_instances(Filters=filters)["Reservations"]
    return {instance["InstanceId"] for each in reservations for instance in each["Instances"]}


def await_nodes(project):
    workloads = project.workloads()
    wait_until(lambda: sum(map(is_ready, workloads.nodes())) == len(running_instances(project)), "the nodes")
