"""Lambda: runs a package's `bootstrap` on this machine, one process per invocation, behind the runtime API."""

import asyncio
import contextlib
import io
import tempfile
import time
import uuid
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from .. import web
from ..cloud import Caller, Region, operation
from ..errors import AwsError
from ..names import SECRET_KEY, Json
from . import ec2
from .identity import issue_key, trusts

_SETTINGS = ("Role", "Runtime", "Handler", "Description", "Timeout", "MemorySize", "Environment", "VpcConfig")
_RESERVED = {"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"}
_ATTEMPTS = 3


@dataclass
class Function:
    """A function, with its settings in the form of GetFunctionConfiguration."""

    arn: str
    settings: Json
    code: Path
    tags: dict[str, str]
    permissions: dict[str, Json] = field(default_factory=dict)
    interfaces: list[str] = field(default_factory=list)

    def allows(self, principal: str, source_arn: str) -> bool:
        """Whether a service may invoke it on behalf of a resource."""
        grants = self.permissions.values()
        return any(g["Principal"] == principal and g.get("SourceArn", source_arn) == source_arn for g in grants)


def log_file(region: Region) -> Path:
    """Where the output of the region's functions goes."""
    return region.cloud.directory / f"functions-{region.name}.log"


def _invalid(message: str) -> AwsError:
    return AwsError("InvalidParameterValueException", message)


def _find(region: Region, params: Json) -> Function:
    name = params["FunctionName"].rpartition("function:")[2].partition(":")[0]
    if name not in region.table(Function):
        raise AwsError("ResourceNotFoundException", f"Function not found: {params['FunctionName']}")
    return region.table(Function)[name]


def _download(region: Region, code: Json) -> bytes:
    bucket = region.backend("s3").buckets.get(code["S3Bucket"])
    if bucket is None or bucket.region_name != region.name or code["S3Key"] not in bucket.keys:
        raise _invalid(f"Error occurred while GetObject: no {code['S3Key']} in a bucket of this region.")
    return bytes(bucket.keys[code["S3Key"]].value)


def _unpack(region: Region, code: Json) -> Path:
    try:
        archive = zipfile.ZipFile(io.BytesIO(code.get("ZipFile") or _download(region, code)))
    except zipfile.BadZipFile:
        raise _invalid("Could not unzip uploaded file. Please check your file, then try to upload again.") from None
    directory = Path(tempfile.mkdtemp(prefix="function-", dir=region.cloud.directory))
    for entry in archive.infolist():
        # A `bootstrap` that was zipped without its execute bit fails on Lambda too.
        Path(archive.extract(entry, directory)).chmod(entry.external_attr >> 16 & 0o777 or 0o644)
    return directory


def _configure(region: Region, function: Function, params: Json) -> None:
    settings = function.settings | {name: params[name] for name in _SETTINGS if name in params}
    if not trusts(region, settings["Role"], "lambda"):
        raise _invalid("The role defined for the function cannot be assumed by Lambda.")
    if reserved := _RESERVED & set(settings.get("Environment", {}).get("Variables", {})):
        raise _invalid(f"The environment variables contain reserved keys: {', '.join(sorted(reserved))}")
    network = settings.get("VpcConfig", {})
    subnets, groups = network.get("SubnetIds", []), network.get("SecurityGroupIds", [])
    if not all(ec2.subnet(region, subnet) for subnet in subnets) or set(groups) - set(ec2.security_groups(region)):
        raise _invalid("A subnet or security group of the function does not exist.")
    ec2.release_interfaces(region, function.interfaces)
    function.interfaces = ec2.hold_interfaces(region, subnets, groups, f"AWS Lambda VPC ENI-{settings['FunctionName']}")
    function.settings = settings


@operation("lambda")
def create_function(region: Region, params: Json) -> Json:
    name = params["FunctionName"]
    if name in region.table(Function):
        raise AwsError("ResourceConflictException", f"Function already exist: {name}")
    arn = region.arn("lambda", f"function:{name}")
    settings = {"FunctionName": name, "FunctionArn": arn, "Timeout": 3, "MemorySize": 128, "State": "Active"}
    settings |= {"Architectures": params.get("Architectures", ["x86_64"]), "LastUpdateStatus": "Successful"}
    function = Function(arn, settings, _unpack(region, params["Code"]), params.get("Tags", {}))
    _configure(region, function, params)
    region.table(Function)[name] = function
    return function.settings


@operation("lambda")
def update_function_configuration(region: Region, params: Json) -> Json:
    function = _find(region, params)
    _configure(region, function, params)
    return function.settings


@operation("lambda")
def update_function_code(region: Region, params: Json) -> Json:
    function = _find(region, params)
    function.code = _unpack(region, params)
    return function.settings


@operation("lambda")
def get_function(region: Region, params: Json) -> Json:
    function = _find(region, params)
    return {"Configuration": function.settings, "Tags": function.tags}


@operation("lambda")
def get_function_configuration(region: Region, params: Json) -> Json:
    return _find(region, params).settings


@operation("lambda")
def list_functions(region: Region, _: Json) -> Json:
    return {"Functions": [function.settings for function in region.table(Function).values()]}


@operation("lambda")
def delete_function(region: Region, params: Json) -> Json:
    function = _find(region, params)
    ec2.release_interfaces(region, function.interfaces)
    del region.table(Function)[function.settings["FunctionName"]]
    return {}


@operation("lambda")
def add_permission(region: Region, params: Json) -> Json:
    _find(region, params).permissions[params["StatementId"]] = params
    return {}


@operation("lambda")
def remove_permission(region: Region, params: Json) -> Json:
    _find(region, params).permissions.pop(params["StatementId"], None)
    return {}


@operation("lambda")
def invoke(region: Region, params: Json) -> Json:
    function = _find(region, params)
    if params.get("InvocationType") != "Event":
        raise _invalid("The sandbox invokes functions only with InvocationType Event.")
    region.clock.spawn(_deliver(region, function, params.get("Payload", b"{}")))
    return {"StatusCode": 202}


async def _deliver(region: Region, function: Function, event: bytes) -> None:
    for _ in range(_ATTEMPTS):
        if function not in region.table(Function).values():
            return
        try:
            failure = await _run(region, function, event)
        except OSError as error:
            failure = f"Runtime.InvalidEntrypoint: {error}"
        if failure is None:
            return
        with log_file(region).open("a") as log:
            print(f"{function.settings['FunctionName']} failed: {failure}", file=log)
        await region.clock.sleep(60 * region.clock.timeout_scale)


async def _run(region: Region, function: Function, event: bytes) -> str | None:
    """One invocation, in real time. Returns why it failed."""
    timeout = function.settings["Timeout"]
    outcome: asyncio.Queue[str | None] = asyncio.Queue()
    undelivered = [event]
    headers = {
        "content-type": "application/json",
        "lambda-runtime-aws-request-id": str(uuid.uuid4()),
        "lambda-runtime-deadline-ms": str(int((time.time() + timeout) * 1000)),
        "lambda-runtime-invoked-function-arn": function.arn,
    }

    async def runtime_api(request: web.Request) -> web.Response:
        if not request.target.endswith("/invocation/next"):
            outcome.put_nowait(request.body.decode() if request.target.endswith("/error") else None)
            return web.Response(202)
        if not undelivered:
            raise ConnectionAbortedError
        return web.Response(200, undelivered.pop(), headers)

    async def watch(process: asyncio.subprocess.Process) -> None:
        outcome.put_nowait(f"Runtime exited with status {await process.wait()}")

    server, address = await web.listen(runtime_api)
    with contextlib.closing(server), log_file(region).open("a") as log:
        environment = _environment(region, function) | {"AWS_LAMBDA_RUNTIME_API": address}
        process = await asyncio.create_subprocess_exec(
            function.code / "bootstrap", cwd=function.code, env=environment, stdout=log, stderr=log
        )
        region.clock.spawn(watch(process))
        try:
            return await asyncio.wait_for(outcome.get(), timeout)
        except TimeoutError:
            return f"Task timed out after {timeout} seconds"
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()


def _environment(region: Region, function: Function) -> dict[str, str]:
    settings, name = function.settings, function.settings["FunctionName"]
    caller = Caller(settings["Role"].rpartition(":")[2], name, "function")
    return {
        **settings.get("Environment", {}).get("Variables", {}),
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "LAMBDA_TASK_ROOT": str(function.code),
        "_HANDLER": settings.get("Handler", ""),
        "AWS_ENDPOINT_URL": region.cloud.endpoint,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": "/dev/null",
        "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        "AWS_REGION": region.name,
        "AWS_DEFAULT_REGION": region.name,
        "AWS_ACCESS_KEY_ID": issue_key(region.cloud, caller),
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_SESSION_TOKEN": "sandbox",
        "AWS_LAMBDA_FUNCTION_NAME": name,
        "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
        "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(settings["MemorySize"]),
        "AWS_LAMBDA_LOG_GROUP_NAME": f"/aws/lambda/{name}",
        "AWS_LAMBDA_LOG_STREAM_NAME": "sandbox",
    }
