"""A stack's life: creation, updates, rollback and deletion, with resources in parallel as their order allows."""

import asyncio
import copy
import re
import traceback
import uuid
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ...clock import now
from ...cloud import Region
from ...errors import AwsError
from ...faults import first_match
from ...names import Json
from . import schemas
from .resource import TYPES, Resource, tags_in
from .template import Template

_NOT_FOUND = re.compile("NotFound|NoSuch|NonExistent|DoesNotExist")
# CloudFormation keeps trying to delete what something else still uses.
_DEPENDENCY_TIMEOUT = 300
_POLICIES = ("DeletionPolicy", "UpdateReplacePolicy", "CreationPolicy", "UpdatePolicy", "Metadata")


class _Failed(Exception):
    """A step has failed and has recorded its event."""


@dataclass(eq=False)
class Stack:
    """A stack, which stays on record after it is deleted."""

    region: Region
    id: str
    name: str
    template: Template
    capabilities: list[str]
    status: str = "REVIEW_IN_PROGRESS"
    reason: str | None = None
    is_protected: bool = False
    on_failure: str = "ROLLBACK"
    times: dict[str, datetime] = field(default_factory=lambda: {"CreationTime": now()})
    resources: dict[str, Resource] = field(default_factory=dict)
    outputs: list[Json] = field(default_factory=list)
    events: list[Json] = field(default_factory=list)
    # The ClientRequestToken of the latest operation.
    token: str | None = None
    # What an update has replaced, until it is cleaned up or put back.
    _replaced: dict[str, Resource] = field(default_factory=dict)
    _discarded: list[Resource] = field(default_factory=list)
    _previous: Template | None = None
    _operation: asyncio.Task[None] | None = None

    def known_resources(self) -> Json:
        """The resources in the form in which templates refer to them."""
        return {
            name: {
                "PhysicalResourceId": item.id,
                "Attributes": item.current_attributes(),
                "ResourceType": item.type_name,
            }
            for name, item in self.resources.items()
        }

    def start_create(self, token: str | None) -> None:
        """Begins to create the stack."""
        self._begin("CREATE_IN_PROGRESS", token, self._create())

    def start_update(self, template: Template, token: str | None) -> None:
        """Begins to move the stack to another template."""
        self._previous, self.template = self.template, template
        self.times["LastUpdatedTime"] = now()
        self._begin("UPDATE_IN_PROGRESS", token, self._update())

    def continue_rollback(self, skipped: list[str], token: str | None) -> None:
        """Begins another attempt at a rollback that failed."""
        self._begin("UPDATE_ROLLBACK_IN_PROGRESS", token, self._roll_back(skipped))

    def start_delete(self, retained: list[str], token: str | None) -> None:
        """Begins to delete the stack, cancelling its creation if need be."""
        self.times["DeletionTime"] = now()
        self._begin("DELETE_IN_PROGRESS", token, self._delete(self._operation, retained))

    def _begin(self, status: str, token: str | None, work: Coroutine[Any, Any, None]) -> None:
        self.token = token
        self._set_status(status, "User Initiated")
        self._operation = self.region.clock.spawn(work)

    async def _create(self) -> None:
        failure = await self._converge()
        if failure is None:
            self._set_status("CREATE_COMPLETE")
        elif self.on_failure == "DO_NOTHING":
            self._set_status("CREATE_FAILED", failure)
        else:
            phase = "DELETE" if self.on_failure == "DELETE" else "ROLLBACK"
            self._set_status(f"{phase}_IN_PROGRESS", f"{failure} {phase.title()} requested by user.")
            failure = await self._delete_all(list(self.resources.values()), never_served=True)
            self._set_status(f"{phase}_FAILED" if failure else f"{phase}_COMPLETE", failure)

    async def _update(self) -> None:
        if failure := await self._converge():
            self._set_status("UPDATE_ROLLBACK_IN_PROGRESS", failure)
            assert self._previous
            self.template = self._previous
            self._discarded += [self.resources[name] for name in self._replaced]
            self.resources |= self._replaced
            self._replaced = {}
            await self._roll_back([])
        else:
            await self._clean_up("UPDATE_COMPLETE")

    async def _roll_back(self, skipped: list[str]) -> None:
        if failure := await self._converge(skipped):
            self._set_status("UPDATE_ROLLBACK_FAILED", failure)
        else:
            await self._clean_up("UPDATE_ROLLBACK_COMPLETE")

    async def _clean_up(self, status: str) -> None:
        """A deletion that fails here leaves the resource behind, and the update succeeds all the same."""
        self._set_status(f"{status}_CLEANUP_IN_PROGRESS")
        for resource in self._replaced.values():
            resource.definition["DeletionPolicy"] = resource.definition.get("UpdateReplacePolicy")
        dropped = [self.resources.pop(name) for name in list(self.resources) if name not in self.template.resources]
        unwanted, self._replaced, self._discarded = [*dropped, *self._replaced.values(), *self._discarded], {}, []
        failure = await self._delete_all(unwanted, never_served="ROLLBACK" in status)
        self._set_status(status, failure and "Update successful. One or more resources could not be deleted.")

    async def _delete(self, running: asyncio.Task[None] | None, retained: list[str]) -> None:
        if running and running.cancel():
            await asyncio.wait([running])
        for name in retained:
            self.resources[name].definition["DeletionPolicy"] = "Retain"
        failure = await self._delete_all([*self.resources.values(), *self._discarded])
        self._set_status("DELETE_FAILED" if failure else "DELETE_COMPLETE", failure)

    async def _converge(self, skipped: list[str] | None = None) -> str | None:
        """Brings every resource to the template, and says what failed. `skipped` marks a rollback."""
        template, tasks = self.template, dict[str, asyncio.Task[None]]()

        async def step(name: str) -> None:
            for dependency in template.dependencies(name):
                await asyncio.shield(tasks[dependency])
            if name not in (skipped or []):
                await self._converge_one(name, is_rollback=skipped is not None)

        first_event = len(self.events)
        try:
            async with asyncio.TaskGroup() as group:
                for name in template.order:
                    tasks[name] = group.create_task(step(name))
        except ExceptionGroup as failures:
            if unexpected := failures.split(_Failed)[1]:
                traceback.print_exception(unexpected)
            return self._summary(first_event) or repr(failures)
        try:
            self.outputs = self.evaluate_outputs(template)
        except AwsError as error:
            return error.message
        return None

    def evaluate_outputs(self, template: Template) -> list[Json]:
        """A template's outputs over the present resources."""
        outputs, known = [], self.known_resources()
        for name, output in template.outputs.items():
            value = template.evaluate(output["Value"], known)
            if not isinstance(value, str | int):
                raise AwsError(
                    "ValidationError", f"Template format error: the output {name} must evaluate to a String."
                )
            outputs.append({"OutputKey": name, "OutputValue": str(value), "Description": output.get("Description")})
        return outputs

    async def _converge_one(self, name: str, is_rollback: bool) -> None:
        template, live, known = self.template, self.resources.get(name), self.known_resources()
        resource_type = template.resources[name]["Type"]
        fresh = TYPES[resource_type](self.region, self.id, name)
        try:
            policies = {key: value for key, value in template.resources[name].items() if key in _POLICIES}
            fresh.definition, fresh.dependencies = template.evaluate(policies, known), template.dependencies(name)
            fresh.properties = template.properties(name, known)
            if live is None or live.properties != fresh.properties:
                _check(resource_type, fresh.properties)
        except AwsError as error:
            self._record(live or fresh, "UPDATE_FAILED" if live else "CREATE_FAILED", error.message)
            raise _Failed from None

        if live is None:
            self.resources[name] = fresh
            await self._attempt(fresh, "CREATE", fresh.create)
        elif schemas.differing(resource_type, "createOnlyProperties", live.properties, fresh.properties):
            self._replaced[name], self.resources[name] = live, fresh
            reason = "Requested update requires the creation of a new physical resource; hence creating one."
            await self._attempt(fresh, "UPDATE", lambda: _replace(live, fresh), reason)
        else:
            live.definition, live.dependencies, live.is_rolling_back = fresh.definition, fresh.dependencies, is_rollback
            if live.properties != fresh.properties or (is_rollback and live.status == "UPDATE_FAILED"):
                await self._attempt(live, "UPDATE", lambda: _update(live, fresh.properties))

    async def _delete_all(self, resources: list[Resource], never_served: bool = False) -> str | None:
        """Deletes each resource after those that depend on it. A failure holds back only what it depends on."""
        first_event, done = len(self.events), {resource: asyncio.Future[bool]() for resource in resources}
        kept = ("Retain",) if never_served else ("Retain", "RetainExceptOnCreate")

        async def step(resource: Resource) -> None:
            users = [done[other] for other in resources if resource.logical_id in other.dependencies]
            try:
                if not all(await asyncio.gather(*users)):
                    raise _Failed
                if resource.definition.get("DeletionPolicy") in kept:
                    self._record(resource, "DELETE_SKIPPED")
                else:
                    await self._attempt(resource, "DELETE", lambda: _delete(resource))
            except _Failed:
                done[resource].set_result(False)
                return
            if self.resources.get(resource.logical_id) is resource:
                del self.resources[resource.logical_id]
            done[resource].set_result(True)

        await asyncio.gather(*map(step, resources))
        return self._summary(first_event)

    async def _attempt(
        self, resource: Resource, verb: str, work: Callable[[], Awaitable[None]], reason: str | None = None
    ) -> None:
        clock = self.region.clock
        self._record(resource, f"{verb}_IN_PROGRESS", reason)
        try:
            async with clock.taking(resource.creation_seconds if verb != "DELETE" and not resource.id else 3):
                await clock.sleep(0)
                names = (self.name, resource.logical_id, resource.type_name, verb.lower())
                if injected := first_match(self.region.cloud.faults.resources, *names):
                    raise AwsError("InvalidRequest", injected)
                await work()
        except asyncio.CancelledError:
            self._record(
                resource, f"{verb}_FAILED", f"Resource {'creation' if verb == 'CREATE' else 'update'} cancelled"
            )
            raise
        except Exception as error:
            if not isinstance(error, AwsError):
                traceback.print_exc()
            self._record(resource, f"{verb}_FAILED", _handler_message(resource, error))
            raise _Failed from None
        self._record(resource, f"{verb}_COMPLETE")

    def _summary(self, first_event: int) -> str | None:
        sentences = []
        for verb in ("create", "update", "delete"):
            failed = [
                e["LogicalResourceId"]
                for e in self.events[first_event:]
                if e["ResourceStatus"] == f"{verb.upper()}_FAILED"
            ]
            if failed:
                sentences.append(f"The following resource(s) failed to {verb}: [{', '.join(failed)}].")
        return " ".join(sentences) or None

    def _set_status(self, status: str, reason: str | None = None) -> None:
        self.status, self.reason = status, reason
        self._add_event(self.name, self.id, "AWS::CloudFormation::Stack", status, reason)

    def _record(self, resource: Resource, status: str, reason: str | None = None) -> None:
        resource.status = status
        self._add_event(resource.logical_id, resource.id, resource.type_name, status, reason)

    def _add_event(self, logical_id: str, physical_id: str, kind: str, status: str, reason: str | None) -> None:
        self.region.clock.changed()
        self.events.append(
            {
                "StackId": self.id,
                "StackName": self.name,
                "EventId": str(uuid.uuid4()),
                "LogicalResourceId": logical_id,
                "PhysicalResourceId": physical_id,
                "ResourceType": kind,
                "Timestamp": now(),
                "ResourceStatus": status,
                "ResourceStatusReason": reason,
                "ClientRequestToken": self.token,
            }
        )


def _check(resource_type: str, properties: Json) -> None:
    schemas.validate(resource_type, properties)
    tags = tags_in(properties)
    if len(tags) != len(properties.get("Tags", [])) or len(tags) > 50 or any(key.startswith("aws:") for key in tags):
        raise AwsError(
            "InvalidRequest", "A resource has at most 50 tags, with distinct keys and none starting with aws:"
        )


async def _replace(old: Resource, new: Resource) -> None:
    identifier = schemas.paths(new.type_name, "primaryIdentifier")
    names = [[schemas.value_at(item.properties, path) for path in identifier] for item in (old, new)]
    if schemas.schema(new.type_name).get("replacementStrategy") == "delete_then_create":
        await _delete(old)
        old.id = ""
    elif all(names[0]) and names[0] == names[1]:
        message = "CloudFormation cannot update a stack when a custom-named resource requires replacing."
        raise AwsError("InvalidRequest", f"{message} Rename {old.id} and update the stack again.")
    await new.create()


async def _update(resource: Resource, properties: Json) -> None:
    old, resource.properties = resource.properties, copy.deepcopy(properties)
    try:
        if old != properties:
            await resource.update(old)
    except AwsError:
        if not resource.updates_in_steps:
            resource.properties = old
        raise


async def _delete(resource: Resource) -> None:
    pause = 0.25
    for attempts_left in range(int(_DEPENDENCY_TIMEOUT * resource.clock.timeout_scale / pause), -1, -1):
        try:
            if resource.id:
                await resource.delete()
            return
        except AwsError as error:
            if _NOT_FOUND.search(error.code):
                return
            if error.code != "DependencyViolation" or not attempts_left:
                raise
        await resource.clock.sleep(pause)


def _handler_message(resource: Resource, error: Exception) -> str:
    """A failure in the words of CloudFormation's resource handlers."""
    code, message = (error.code, error.message) if isinstance(error, AwsError) else ("InternalFailure", repr(error))
    if code not in ("InvalidRequest", "NotStabilized", "NotUpdatable", "GeneralServiceException", "InternalFailure"):
        message += f" (Service: {resource.service.title()}, Status Code: 400, Request ID: {uuid.uuid4()})"
        code = "AlreadyExists" if re.search("Exists|InUse|Duplicate", code) else "InvalidRequest"
    return f'Resource handler returned message: "{message}" (RequestToken: {uuid.uuid4()}, HandlerErrorCode: {code})'
