"""CloudFormation's operations."""

import re
import uuid
from dataclasses import dataclass

from ...clock import now
from ...cloud import Region, operation, page, tag_list, tag_map
from ...errors import AwsError
from ...names import Json
from . import types  # noqa: F401 (registers the resource types)
from .changes import changes_the_stack_itself, list_changes
from .stack import Stack
from .template import Template, refusal

_NAME = "[a-zA-Z][-a-zA-Z0-9]{0,127}"
_UPDATABLE = ("CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_ROLLBACK_COMPLETE")
_NO_CHANGES = "The submitted information didn't contain changes. Submit different information to create a change set."


@dataclass
class ChangeSet:
    """`record` has the form of DescribeChangeSet."""

    stack: Stack
    template: Template
    record: Json
    creation_token: str | None


def _look_up(region: Region, name: str) -> Stack | None:
    """A deleted stack is found only by its id."""
    stacks = region.table(Stack)
    return stacks.get(name) or next(
        (s for s in stacks.values() if s.name == name and s.status != "DELETE_COMPLETE"), None
    )


def _find(region: Region, params: Json) -> Stack:
    stack = _look_up(region, params["StackName"])
    if stack is None:
        raise refusal(f"Stack with id {params['StackName']} does not exist")
    return stack


def _check_name(name: str, kind: str) -> None:
    if not re.fullmatch(_NAME, name):
        constraint = f"Member must satisfy regular expression pattern: {_NAME}"
        raise refusal(
            f"1 validation error detected: Value '{name}' at '{kind}' failed to satisfy constraint: {constraint}"
        )


def _read_template(region: Region, stack_id: str, params: Json, previous: Template | None) -> Template:
    body = previous.body if previous and params.get("UsePreviousTemplate") else params.get("TemplateBody")
    if body is None:
        raise refusal("Either Template URL or Template Body must be specified, and the sandbox takes only a body.")
    submitted = {"region": region.name, "stack": stack_id.split("/")[1], "body": body}
    region.cloud.templates.setdefault((region.name, body), submitted)
    tags = previous.tags if previous and "Tags" not in params else tag_map(params.get("Tags"))
    if any(key.startswith("aws:") for key in tags):
        raise refusal("aws: prefixed tag key names are not allowed for external use.")
    template = Template(
        region, stack_id, body, params.get("Parameters", []), previous.parameters if previous else {}, tags
    )
    template.check_capabilities(params.get("Capabilities", []))
    return template


def _new_stack(region: Region, params: Json) -> Stack:
    name = params["StackName"]
    _check_name(name, "stackName")
    if _look_up(region, name):
        raise AwsError("AlreadyExistsException", f"Stack [{name}] already exists")
    stack_id = region.arn("cloudformation", f"stack/{name}/{uuid.uuid4()}")
    stack = Stack(
        region, stack_id, name, _read_template(region, stack_id, params, None), params.get("Capabilities", [])
    )
    region.table(Stack)[stack_id] = stack
    return stack


def _updatable(region: Region, params: Json) -> Stack:
    stack = _look_up(region, params["StackName"])
    if stack is None:
        raise refusal(f"Stack [{params['StackName']}] does not exist")
    if stack.status not in _UPDATABLE:
        raise refusal(f"Stack:{stack.id} is in {stack.status} state and can not be updated.")
    return stack


def _repeated(region: Region, params: Json) -> Stack | None:
    """The stack, if this request is a retry of its latest operation."""
    stack = _look_up(region, params["StackName"])
    return stack if stack and stack.token and stack.token == params.get("ClientRequestToken") else None


def _start_update(region: Region, stack: Stack, template: Template, params: Json, executed: str = "") -> None:
    for change_set_id, change_set in list(region.table(ChangeSet).items()):
        if change_set.stack is stack and change_set_id != executed:
            del region.table(ChangeSet)[change_set_id]
    if stack.status == "REVIEW_IN_PROGRESS":
        stack.template = template
        stack.start_create(params.get("ClientRequestToken"))
    else:
        stack.start_update(template, params.get("ClientRequestToken"))


@operation("cloudformation")
def create_stack(region: Region, params: Json) -> Json:
    stack = _repeated(region, params)
    if stack is None:
        stack = _new_stack(region, params)
        stack.is_protected = params.get("EnableTerminationProtection", False)
        stack.on_failure = "DO_NOTHING" if params.get("DisableRollback") else params.get("OnFailure", "ROLLBACK")
        stack.start_create(params.get("ClientRequestToken"))
    return {"StackId": stack.id}


@operation("cloudformation")
def update_stack(region: Region, params: Json) -> Json:
    stack = _repeated(region, params)
    if stack is None:
        stack = _updatable(region, params)
        template = _read_template(region, stack.id, params, stack.template)
        if not list_changes(stack, template) and not changes_the_stack_itself(stack, template):
            raise refusal("No updates are to be performed.")
        _start_update(region, stack, template, params)
    return {"StackId": stack.id}


@operation("cloudformation")
def delete_stack(region: Region, params: Json) -> Json:
    stack = _look_up(region, params["StackName"])
    if stack is None or stack.status in ("DELETE_IN_PROGRESS", "DELETE_COMPLETE"):
        return {}
    if stack.is_protected:
        raise refusal(f"Stack [{stack.name}] cannot be deleted while TerminationProtection is enabled")
    if stack.status.endswith("_IN_PROGRESS") and stack.status not in ("CREATE_IN_PROGRESS", "REVIEW_IN_PROGRESS"):
        raise refusal(f"Stack [{stack.id}] cannot be deleted while in status {stack.status}")
    retained = params.get("RetainResources", [])
    if params.get("DeletionMode") == "FORCE_DELETE_STACK":
        retained = [name for name, resource in stack.resources.items() if resource.status == "DELETE_FAILED"]
    if retained and (stack.status != "DELETE_FAILED" or set(retained) - stack.resources.keys()):
        raise refusal("Resources to retain must belong to the stack, which must be in the DELETE_FAILED state.")
    stack.start_delete(retained, params.get("ClientRequestToken"))
    return {}


@operation("cloudformation")
def update_termination_protection(region: Region, params: Json) -> Json:
    stack = _find(region, params)
    if stack.status in ("DELETE_IN_PROGRESS", "DELETE_COMPLETE"):
        raise refusal(f"Termination protection cannot be updated while the stack is in status {stack.status}")
    stack.is_protected = params["EnableTerminationProtection"]
    return {"StackId": stack.id}


@operation("cloudformation")
def continue_update_rollback(region: Region, params: Json) -> Json:
    stack = _find(region, params)
    if not _repeated(region, params):
        if stack.status != "UPDATE_ROLLBACK_FAILED":
            raise refusal(f"ContinueUpdateRollback cannot be called from current stack status {stack.status}")
        stack.continue_rollback(params.get("ResourcesToSkip", []), params.get("ClientRequestToken"))
    return {}


def _summary(stack: Stack) -> Json:
    return stack.times | {
        "StackId": stack.id,
        "StackName": stack.name,
        "StackStatus": stack.status,
        "StackStatusReason": stack.reason,
    }


def _description(stack: Stack) -> Json:
    return _summary(stack) | {
        "Description": stack.template.document.get("Description"),
        "Parameters": stack.template.described_parameters or None,
        "Outputs": stack.outputs or None,
        "Tags": tag_list(stack.template.tags),
        "Capabilities": stack.capabilities or None,
        "DisableRollback": stack.on_failure == "DO_NOTHING",
    }


@operation("cloudformation")
def describe_stacks(region: Region, params: Json) -> Json:
    if "StackName" in params:
        stack = _find(region, params)
        # AWS reports termination protection only for a stack that is asked for by name.
        return {"Stacks": [_description(stack) | {"EnableTerminationProtection": stack.is_protected}]}
    stacks = [stack for stack in reversed(region.table(Stack).values()) if stack.status != "DELETE_COMPLETE"]
    reply = page(stacks, "Stacks", params, size=100)
    return reply | {"Stacks": list(map(_description, reply["Stacks"]))}


@operation("cloudformation")
def list_stacks(region: Region, params: Json) -> Json:
    wanted = params.get("StackStatusFilter")
    stacks = [stack for stack in reversed(region.table(Stack).values()) if not wanted or stack.status in wanted]
    reply = page(stacks, "StackSummaries", params, size=100)
    return reply | {"StackSummaries": list(map(_summary, reply["StackSummaries"]))}


@operation("cloudformation")
def get_template(region: Region, params: Json) -> Json:
    source = _find_change_set(region, params) if "ChangeSetName" in params else _find(region, params)
    body = source.template.body.encode("ascii", "replace").decode()
    return {"TemplateBody": body, "StagesAvailable": ["Original", "Processed"]}


@operation("cloudformation")
def describe_stack_events(region: Region, params: Json) -> Json:
    return page(_find(region, params).events[::-1], "StackEvents", params, size=100)


def _resources(stack: Stack, time_field: str) -> list[Json]:
    times = {event["LogicalResourceId"]: event["Timestamp"] for event in stack.events}
    return [
        {
            "LogicalResourceId": name,
            "PhysicalResourceId": resource.id,
            "ResourceType": resource.type_name,
            "ResourceStatus": resource.status,
            time_field: times[name],
        }
        for name, resource in sorted(stack.resources.items())
    ]


@operation("cloudformation")
def describe_stack_resources(region: Region, params: Json) -> Json:
    stack, wanted = _find(region, params), params.get("LogicalResourceId")
    found = [item for item in _resources(stack, "Timestamp") if wanted in (None, item["LogicalResourceId"])]
    return {"StackResources": [item | {"StackName": stack.name, "StackId": stack.id} for item in found[:100]]}


@operation("cloudformation")
def list_stack_resources(region: Region, params: Json) -> Json:
    return page(_resources(_find(region, params), "LastUpdatedTimestamp"), "StackResourceSummaries", params, size=100)


@operation("cloudformation")
def signal_resource(region: Region, params: Json) -> Json:
    stack = _find(region, params)
    resource = stack.resources.get(params["LogicalResourceId"])
    if resource is None or not resource.status.endswith("_IN_PROGRESS"):
        raise refusal(f"Resource {params['LogicalResourceId']} of stack {stack.id} cannot be signaled in its state")
    resource.signals[params["UniqueId"]] = params["Status"]
    return {}


def _look_up_change_set(region: Region, params: Json) -> ChangeSet | None:
    change_sets, name = region.table(ChangeSet), params["ChangeSetName"]
    stack = _look_up(region, params.get("StackName", ""))
    named = (item for item in change_sets.values() if item.stack is stack and item.record["ChangeSetName"] == name)
    return change_sets.get(name) or next(named, None)


def _find_change_set(region: Region, params: Json) -> ChangeSet:
    change_set = _look_up_change_set(region, params)
    if change_set is None:
        raise AwsError("ChangeSetNotFound", f"ChangeSet [{params['ChangeSetName']}] does not exist")
    return change_set


@operation("cloudformation")
def create_change_set(region: Region, params: Json) -> Json:
    name = params["ChangeSetName"]
    _check_name(name, "changeSetName")
    existing = _look_up_change_set(region, params)
    if existing and existing.record["ExecutionStatus"] in ("AVAILABLE", "UNAVAILABLE"):
        if existing.creation_token is None or existing.creation_token != params.get("ClientToken"):
            raise AwsError("AlreadyExistsException", f"ChangeSet [{name}] already exists")
        return {"Id": existing.record["ChangeSetId"], "StackId": existing.stack.id}
    if params.get("ChangeSetType") == "CREATE":
        stack = _look_up(region, params["StackName"])
        stack = stack if stack and stack.status == "REVIEW_IN_PROGRESS" else _new_stack(region, params)
    else:
        stack = _updatable(region, params)
    template = _read_template(region, stack.id, params, stack.template)
    changes = list_changes(stack, template)
    record = {
        "ChangeSetName": name,
        "ChangeSetId": region.arn("cloudformation", f"changeSet/{name}/{uuid.uuid4()}"),
        "StackId": stack.id,
        "StackName": stack.name,
        "Description": params.get("Description"),
        "CreationTime": now(),
        "Status": "CREATE_IN_PROGRESS",
        "ExecutionStatus": "UNAVAILABLE",
        "Parameters": template.described_parameters,
        "Tags": tag_list(template.tags),
        "Changes": [],
    }
    if existing:
        del region.table(ChangeSet)[existing.record["ChangeSetId"]]
    region.table(ChangeSet)[record["ChangeSetId"]] = ChangeSet(stack, template, record, params.get("ClientToken"))
    is_update = bool(changes) or changes_the_stack_itself(stack, template)

    async def finish() -> None:
        await region.clock.elapse(3)
        if is_update:
            listed = [{"Type": "Resource", "ResourceChange": change} for change in changes]
            record.update(Status="CREATE_COMPLETE", ExecutionStatus="AVAILABLE", Changes=listed)
        else:
            record.update(Status="FAILED", StatusReason=_NO_CHANGES)

    region.clock.spawn(finish())
    return {"Id": record["ChangeSetId"], "StackId": stack.id}


@operation("cloudformation")
def describe_change_set(region: Region, params: Json) -> Json:
    record = _find_change_set(region, params).record
    return record | page(record["Changes"], "Changes", params, size=100)


@operation("cloudformation")
def list_change_sets(region: Region, params: Json) -> Json:
    stack, fields = _find(region, params), ("ChangeSetName", "ChangeSetId", "StackId", "Status", "ExecutionStatus")
    records = [item.record for item in region.table(ChangeSet).values() if item.stack is stack]
    pending = [record for record in records if not record["ExecutionStatus"].startswith("EXECUTE")]
    return {"Summaries": [{field: record[field] for field in fields} for record in pending]}


@operation("cloudformation")
def execute_change_set(region: Region, params: Json) -> Json:
    change_set = _find_change_set(region, params)
    stack, record = change_set.stack, change_set.record
    if record["ExecutionStatus"].startswith("EXECUTE") and _repeated(region, params | {"StackName": stack.id}):
        return {}
    if record["ExecutionStatus"] != "AVAILABLE":
        state = record["ExecutionStatus"] if record["Status"] == "CREATE_COMPLETE" else record["Status"]
        message = f"ChangeSet [{record['ChangeSetId']}] cannot be executed in its current status of [{state}]"
        raise AwsError("InvalidChangeSetStatus", message)
    if stack.status != "REVIEW_IN_PROGRESS":
        _updatable(region, {"StackName": stack.id})
    record["ExecutionStatus"] = "EXECUTE_IN_PROGRESS"
    _start_update(region, stack, change_set.template, params, record["ChangeSetId"])

    async def follow() -> None:
        await region.clock.until(lambda: not stack.status.endswith("_IN_PROGRESS"))
        succeeded = stack.status in ("CREATE_COMPLETE", "UPDATE_COMPLETE")
        record["ExecutionStatus"] = "EXECUTE_COMPLETE" if succeeded else "EXECUTE_FAILED"

    region.clock.spawn(follow())
    return {}


@operation("cloudformation")
def delete_change_set(region: Region, params: Json) -> Json:
    if change_set := _look_up_change_set(region, params):
        record = change_set.record
        if "CREATE_IN_PROGRESS" in record.values() or "EXECUTE_IN_PROGRESS" in record.values():
            raise AwsError("InvalidChangeSetStatus", "A change set cannot be deleted while it is in progress")
        del region.table(ChangeSet)[record["ChangeSetId"]]
    return {}
