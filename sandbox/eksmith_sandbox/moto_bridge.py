"""Runs moto in this process, for the services that it emulates well enough."""

import importlib
import re
from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import urlencode

from botocore.parsers import create_parser
from botocore.serialize import create_serializer
from moto.backends import get_backend
from werkzeug.exceptions import HTTPException

from . import wire
from .errors import AwsError
from .names import ACCOUNT, Json
from .web import Request, Response

SERVICES = ("ec2", "elb", "elbv2", "events", "iam", "kms", "logs", "s3", "sqs")


def backend(service: str, place: str) -> Any:
    """moto's state for a service in a region, or in a partition if the service is global."""
    return get_backend(service)[ACCOUNT][place]


def forward(service: str, region: str, request: Request) -> Response:
    """moto's own answer to a request."""
    if service not in SERVICES:
        raise NotImplementedError
    parsed = wire.as_moto_request(service, region, request)
    dispatch = next(handler for pattern, handler in _routes(service) if pattern.match(parsed.raw_path))
    try:
        status, headers, body = dispatch(parsed, parsed.raw_url, parsed.headers)
    except HTTPException as error:
        status, headers, body = error.code, dict(error.get_headers()), error.get_body()
    kept = {name.lower(): str(value) for name, value in headers.items() if name != "status"}
    return Response(int(status), body.encode() if isinstance(body, str) else body or b"", kept)


def call(region: str, model: Any, params: Json) -> Json:
    """Calls moto as a client would, but with no socket in between."""
    service = model.service_model
    sent = create_serializer(service.protocol).serialize_to_request(params, model)
    body = urlencode(sent["body"]) if isinstance(sent["body"], dict) else sent["body"]
    target = sent["url_path"] + ("?" + urlencode(sent["query_string"], doseq=True) if sent["query_string"] else "")
    headers = {name.lower(): value for name, value in sent["headers"].items()}
    # Some of moto's services look for the region here.
    headers["authorization"] = f"AWS4-HMAC-SHA256 Credential=internal/0/{region}/{service.signing_name}/aws4_request"
    request = Request(sent["method"], target, headers, body.encode() if isinstance(body, str) else body)
    result = parse(model, forward(service.service_name, region, request))
    if error := result.get("Error"):
        raise AwsError(error["Code"], error["Message"], result["ResponseMetadata"]["HTTPStatusCode"])
    del result["ResponseMetadata"]
    return result


def parse(model: Any, response: Response) -> Json:
    """A reply as botocore reads it."""
    reply = {"status_code": response.status, "headers": response.headers, "body": response.body}
    return dict(create_parser(model.service_model.protocol).parse(reply, model.output_shape))


@cache
def _routes(service: str) -> list[tuple[re.Pattern[str], Callable[..., Any]]]:
    paths = importlib.import_module(f"moto.{service}.urls").url_paths
    return [(re.compile(pattern.replace("{0}", "")), handler) for pattern, handler in paths.items()]
