"""The front port: finds the service and the caller, records the call, injects faults, and routes it."""

import asyncio
import json
import re
import traceback
from typing import Any, NoReturn
from urllib.parse import unquote

from botocore import xform_name
from moto.core.utils import get_service_model
from werkzeug.exceptions import NotFound

from . import controls, moto_bridge, wire
from .aws import SERVICES
from .cloud import CALLER, HANDLERS, Caller, Cloud, Region
from .errors import AwsError
from .faults import common_error, first_match
from .names import CONTROL_PATH, Json
from .web import Request, Response

_CREDENTIAL = re.compile(r"Credential=([^/]*)/\d{8}/([a-z0-9-]+)/([a-z0-9-]+)/aws4_request")
_READS = ("Describe", "Get", "Head", "List", "Simulate", "Test", "Validate", "AssumeRole")


async def answer(cloud: Cloud, request: Request) -> Response:
    """Answers one request."""
    if request.target.startswith(CONTROL_PATH):
        return controls.answer(cloud, request)
    signed = _CREDENTIAL.search(request.headers.get("authorization") or unquote(request.target))
    if signed is None:
        return wire.write_error("sts", AwsError("MissingAuthenticationToken", "The request is not signed", 403))
    access_key, region, service = signed.groups()
    if service == "elasticloadbalancing":
        service = "elbv2" if b"Version=2015-12-01" in request.body else "elb"
    if service not in SERVICES:
        return wire.write_error("sts", AwsError("InvalidAction", f"The sandbox does not serve {service}"))
    try:
        if access_key not in cloud.callers:
            raise common_error("InvalidClientTokenId", get_service_model(service).protocol)
        return await _admit(cloud.region(region), cloud.callers[access_key], service, request)
    except AwsError as error:
        return wire.write_error(service, error)
    except (NotFound, NotImplementedError):
        return wire.write_error(service, AwsError("InvalidAction", f"The sandbox lacks this call to {service}"))
    except ConnectionError:
        raise
    except Exception as error:
        traceback.print_exc()
        # Not a 500, which clients would retry and so hide.
        return wire.write_error(service, AwsError("SandboxBug", repr(error)))


async def _admit(region: Region, caller: Caller, service: str, request: Request) -> Response:
    cloud, faults = region.cloud, region.cloud.faults
    model, params = wire.read_request(service, region.name, request)
    CALLER.set(caller)
    if caller.origin == "test":
        return _route(region, model, params, request)

    if faults.latency:
        await asyncio.sleep(faults.latency)
    can_be_cut_off = caller.origin == "command" and faults.writes_until_cut_off is not None
    if can_be_cut_off and faults.writes_until_cut_off == 0:
        await _hang(cloud)
    text = json.dumps(params, default=lambda value: str(value)[:200], ensure_ascii=False)
    call = {
        "service": service,
        "operation": model.name,
        "is_write": not model.name.startswith(_READS),
        "region": region.name,
        "caller": caller.arn(region.partition),
        "params": json.loads(text),
        "error": None,
    }
    cloud.calls.append(call)

    throttled = faults.dice.random() < faults.throttled_share
    if kind := "Throttling" if throttled else first_match(faults.calls, service, model.name, text):
        action = f"{model.service_model.signing_name}:{model.name}"
        error = common_error(kind, model.service_model.protocol, call["caller"], action)
        call["error"] = error.code
        raise error

    response = _route(region, model, params, request)
    if response.status >= 400:
        call["error"] = moto_bridge.parse(model, response)["Error"]["Code"]
    if can_be_cut_off and call["is_write"] and faults.writes_until_cut_off:
        faults.writes_until_cut_off -= 1
        if faults.writes_until_cut_off == 0:
            await _hang(cloud)
    return response


def _route(region: Region, model: Any, params: Json, request: Request) -> Response:
    service, name = model.service_model.service_name, xform_name(model.name)
    if (service, name) not in HANDLERS:
        return moto_bridge.forward(service, region.name, request)
    try:
        return wire.write_result(model, region.call(service, name, **params))
    except AwsError as error:
        return wire.write_error(service, error)


async def _hang(cloud: Cloud) -> NoReturn:
    await cloud.clock.until(lambda: cloud.faults.writes_until_cut_off != 0)
    raise ConnectionAbortedError
