"""Reads what one spec file has in the account, with no help from eksmith."""

import hashlib
import json

from eksmith_sandbox.names import ACCOUNT
from harness import tags

from . import template_body

OBJECT_KINDS = "serviceaccounts,clusterroles,clusterrolebindings,roles,rolebindings,deployments"
EFFECTS = {"NO_SCHEDULE": "NoSchedule", "PREFER_NO_SCHEDULE": "PreferNoSchedule", "NO_EXECUTE": "NoExecute"}


def snapshot(project):
    """The control plane, and the file's stacks in the order of their creation."""
    owner = "/".join([project.name, *project.spec.get("attach", {}).values()])
    pages = project.aws("cloudformation").get_paginator("describe_stacks").paginate()
    ours = [stack for stack in pages.search("Stacks") if tags(stack["Tags"]).get("eksmith:owner") == owner]
    ours.sort(key=lambda stack: stack["CreationTime"])
    stacks = {stack["StackName"]: read_stack(project, stack["StackName"]) for stack in ours}
    # boto3 parses a template, so this shows that its bytes can be had back.
    sent = {each["body"] for each in project.sandbox.templates()}
    assert [name for name, stack in stacks.items() if template_body(stack["template"]) not in sent] == []
    return {"cluster": control_plane(project), "stacks": stacks}


def control_plane(project):
    cluster = project.cluster()
    return {key: cluster[key] for key in ("arn", "version", "endpoint")} | {
        "certificateAuthority": cluster["certificateAuthority"]["data"],
        "securityGroupId": cluster["resourcesVpcConfig"]["clusterSecurityGroupId"],
        "oidcIssuer": cluster["identity"]["oidc"]["issuer"].removeprefix("https://"),
    }


def outputs_of(stack):
    return {each["OutputKey"]: each["OutputValue"] for each in stack.get("Outputs", [])}


def read_stack(project, name):
    api = project.aws("cloudformation")
    [stack] = api.describe_stacks(StackName=name)["Stacks"]
    outputs = outputs_of(stack)
    return {
        "id": stack["StackId"],
        "status": stack["StackStatus"],
        "changedAt": int(stack.get("LastUpdatedTime", stack["CreationTime"]).timestamp()),
        "protected": stack["EnableTerminationProtection"],
        "tags": tags(stack["Tags"]),
        "parameters": {each["ParameterKey"]: each["ParameterValue"] for each in stack.get("Parameters", [])},
        "outputs": outputs,
        "template": json.loads(json.dumps(api.get_template(StackName=name)["TemplateBody"])),
    } | ({"group": read_group(project, outputs)} if "GroupName" in outputs else {})


def scaling_group(project, outputs):
    """The Auto Scaling group of a group's stack, and the EKS node group if it has one."""
    name, managed = outputs["GroupName"], None
    if outputs["GroupType"] == "managed":
        managed = project.aws("eks").describe_nodegroup(clusterName=project.name, nodegroupName=name)["nodegroup"]
        name = managed["resources"]["autoScalingGroups"][0]["name"]
    [scaling] = project.aws("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=[name])[
        "AutoScalingGroups"
    ]
    return scaling, managed


def read_group(project, outputs):
    scaling, managed = scaling_group(project, outputs)
    group = {"arn": scaling["AutoScalingGroupARN"], "min": scaling["MinSize"], "max": scaling["MaxSize"]}
    if not managed:
        return group | {"version": None, "labels": {}, "taints": []}
    taints = [{"value": ""} | taint | {"effect": EFFECTS[taint["effect"]]} for taint in managed.get("taints", [])]
    return group | {
        "arn": managed["nodegroupArn"],
        "version": managed["version"],
        "labels": managed.get("labels", {}),
        "taints": sorted(taints, key=lambda taint: (taint["key"], taint["value"])),
        # No stack holds these. EKS's own tags propagate.
        "asgTags": tags(tag for tag in scaling["Tags"] if not tag["PropagateAtLaunch"]),
    }


def applied_objects(project):
    """The Kubernetes objects that eksmith applied to the cluster, by field manager, with just their own fields."""
    flags = "-A", "-l", "eksmith.io/owner", "-o", "json", "--show-managed-fields"
    found = {}
    for item in json.loads(project.kubectl_as_admin("get", OBJECT_KINDS, *flags))["items"]:
        [entry] = [each for each in item["metadata"]["managedFields"] if each["operation"] == "Apply"]
        applied = {key: item[key] for key in ("apiVersion", "kind")} | managed_part(item, entry["fieldsV1"])
        applied["metadata"] |= {key: item["metadata"][key] for key in ("name", "namespace") if key in item["metadata"]}
        found.setdefault(entry["manager"], []).append(applied)
    return found


def managed_part(value, fields):
    """What a `fieldsV1` tree names of a value: `f:` is a field, and `k:` a list item by its keys."""
    if fields and isinstance(value, dict):
        return {key: managed_part(item, fields[f"f:{key}"]) for key, item in value.items() if f"f:{key}" in fields}
    keyed = [(json.loads(key[2:]), inner) for key, inner in fields.items() if key.startswith("k:")]
    if keyed:
        return [managed_part(item, inner) for item in value for keys, inner in keyed if keys.items() <= item.items()]
    return value


def basis(state):
    """Format 1's digest of a snapshot, by which a saved plan knows that the account has not changed since."""
    stacks = [state["stacks"][name] for name in sorted(state["stacks"])]
    groups = [stack["group"] for stack in stacks if "group" in stack]
    relied_on = [
        ACCOUNT,
        [[it["id"], it["status"], it["changedAt"], it["parameters"], it["outputs"]["EksmithDigest"]] for it in stacks],
        [[it[key] for key in ("arn", "min", "max", "version", "labels", "taints")] for it in groups],
        [state["cluster"]["arn"], state["cluster"]["version"]],
    ]
    text = json.dumps(relied_on, separators=(",", ":"), sort_keys=True, ensure_ascii=False)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def synthesized(project, **options):
    """The SHA-256 of each template that `synth` writes. They differ from those deployed where AWS has a say."""
    project.synthesize(**options)
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in project.template_files()}
