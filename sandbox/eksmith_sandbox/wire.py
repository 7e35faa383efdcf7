"""AWS's wire protocols, driven by botocore's models. moto reads requests; replies are written here for speed."""

import base64
import json
import uuid
from datetime import datetime
from functools import cache
from typing import Any
from xml.sax.saxutils import escape

from botocore import xform_name
from moto.core.parse import PROTOCOL_PARSERS
from moto.core.request import Request as MotoRequest
from moto.core.routing import get_service_router
from moto.core.utils import get_service_model

from .errors import AwsError
from .names import Json
from .web import Request, Response


def operation_model(service: str, operation: str) -> Any:
    """botocore's model of an operation that is named in snake case."""
    return get_service_model(service).operation_model(_operation_names(service)[operation])


@cache
def _operation_names(service: str) -> dict[str, str]:
    return {xform_name(name): name for name in get_service_model(service).operation_names}


def as_moto_request(service: str, region: str, request: Request) -> Any:
    """The request as if it had gone to the service's own host, which is how moto learns the region."""
    host = f"{service}.{region}.amazonaws.com"
    headers = request.headers | {"host": host}
    return MotoRequest.from_primitives(request.method, f"https://{host}{request.target}", headers, request.body)


def read_request(service: str, region: str, request: Request) -> tuple[Any, Json]:
    """The operation's model and its parameters."""
    parsed = as_moto_request(service, region, request)
    model, url_params = get_service_router(service).match(parsed)
    if service == "s3":
        return model, dict(url_params)
    parts = {
        "method": parsed.method,
        "values": parsed.values,
        "headers": parsed.headers,
        "body": request.body,
        "url_path": parsed.path,
        "url_params": url_params,
    }
    return model, PROTOCOL_PARSERS[model.service_model.protocol](model).parse(parts)


def write_result(model: Any, result: Json) -> Response:
    """A successful reply. A member that the model lacks is a bug of ours, and raises KeyError."""
    protocol, shape, request_id = model.service_model.protocol, model.output_shape, uuid.uuid4()
    if protocol in ("json", "rest-json"):
        if shape is not None and "payload" in shape.serialization:
            return _reply(result["StatusCode"], "", protocol)
        body = json.dumps(_to_json(shape, result) if shape is not None else {})
        return _reply(model.http.get("responseCode", 200), body, protocol)
    members = _to_xml(shape, result) if shape is not None else ""
    if protocol == "ec2":
        inner = f"<requestId>{request_id}</requestId>{members}"
    else:
        inner = f"<{model.name}Result>{members}</{model.name}Result>" if shape is not None else ""
        inner += f"<ResponseMetadata><RequestId>{request_id}</RequestId></ResponseMetadata>"
    return _reply(200, f"<{model.name}Response>{inner}</{model.name}Response>", protocol)


def write_error(service: str, error: AwsError) -> Response:
    """An error reply."""
    model = get_service_model(service)
    status = error.status or status_of(service, error.code)
    if model.protocol in ("json", "rest-json"):
        body = json.dumps({"__type": error.code, "message": error.message})
        response = _reply(status, body, model.protocol)
        response.headers["x-amzn-errortype"] = error.code
        return response
    fields = f"<Code>{error.code}</Code><Message>{escape(error.message)}</Message>"
    request_id = uuid.uuid4()
    if model.protocol == "ec2":
        body = f"<Response><Errors><Error>{fields}</Error></Errors><RequestID>{request_id}</RequestID></Response>"
    elif model.protocol == "rest-xml":
        body = f"<Error>{fields}<RequestId>{request_id}</RequestId></Error>"
    else:
        body = f"<ErrorResponse><Error><Type>Sender</Type>{fields}</Error>"
        body += f"<RequestId>{request_id}</RequestId></ErrorResponse>"
    return _reply(status, body, model.protocol)


def status_of(service: str, code: str) -> int:
    """The HTTP status that a service's model gives an error."""
    shape = get_service_model(service).shape_for_error_code(code)
    return int(shape.metadata.get("error", {}).get("httpStatusCode", 400)) if shape else 400


def _reply(status: int, body: str, protocol: str) -> Response:
    content_type = {"json": "application/x-amz-json-1.1", "rest-json": "application/json"}.get(protocol, "text/xml")
    return Response(status, body.encode(), {"content-type": content_type, "x-amzn-requestid": str(uuid.uuid4())})


def _to_json(shape: Any, value: Any) -> Any:
    match shape.type_name:
        case "structure":
            members = ((shape.members[name], name, item) for name, item in value.items() if item is not None)
            return {member.serialization.get("name", name): _to_json(member, item) for member, name, item in members}
        case "list":
            return [_to_json(shape.member, item) for item in value]
        case "map":
            return {key: _to_json(shape.value, item) for key, item in value.items()}
        case "timestamp":
            return round(value.timestamp(), 3)
        case "blob":
            return base64.b64encode(value).decode()
    return value


def _to_xml(shape: Any, value: Any) -> str:
    match shape.type_name:
        case "structure":
            return "".join(_element(shape.members[name], name, v) for name, v in value.items() if v is not None)
        case "list":
            return "".join(_element(shape.member, "member", item) for item in value)
        case "boolean":
            return "true" if value else "false"
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(timespec="milliseconds") + "Z"
    return escape(str(value), {"\r": "&#13;"})


def _element(shape: Any, default_name: str, value: Any) -> str:
    name = shape.serialization.get("name", default_name)
    return f"<{name}>{_to_xml(shape, value)}</{name}>"
