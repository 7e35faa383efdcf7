"""Callers, STS, the questions that other services ask of IAM, and what moto's IAM and KMS lack."""

import json
from datetime import timedelta
from typing import Any

from ..clock import now
from ..cloud import CALLER, Caller, Cloud, Region, operation, random_suffix
from ..errors import AwsError
from ..names import ACCOUNT, DEFAULT_ACCESS_KEY, DEFAULT_REGION, OBSERVER_ACCESS_KEY, SECRET_KEY, Json

# A role with a path, as those of single sign-on have, since STS leaves the path out.
_DEFAULT_PRINCIPAL = "role/sandbox/people/operator"
_A_REGION_OF_EACH_PARTITION = (DEFAULT_REGION, "cn-north-1", "us-gov-west-1")


def add_default_callers(cloud: Cloud) -> None:
    """Makes the identity that commands and tests start with."""
    cloud.callers[DEFAULT_ACCESS_KEY] = Caller(_DEFAULT_PRINCIPAL, "developer")
    cloud.callers[OBSERVER_ACCESS_KEY] = Caller(_DEFAULT_PRINCIPAL, "developer", "test")
    add_principal(cloud, cloud.callers[DEFAULT_ACCESS_KEY])


def add_principal(cloud: Cloud, caller: Caller) -> None:
    """Makes a caller's role or user in each partition that lacks it."""
    kind, *folders, name = caller.principal.split("/")
    path = "/".join(["", *folders, ""])
    for region in map(cloud.region, _A_REGION_OF_EACH_PARTITION):
        if kind == "user" and name not in region.backend("iam").users:
            region.call("iam", "create_user", UserName=name, Path=path)
        if kind == "role" and not role_named(region, name):
            principal = {"AWS": f"arn:{region.partition}:iam::{ACCOUNT}:root"}
            statement = {"Effect": "Allow", "Principal": principal, "Action": "sts:AssumeRole"}
            trust = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
            region.call("iam", "create_role", RoleName=name, Path=path, AssumeRolePolicyDocument=trust)


def issue_key(cloud: Cloud, caller: Caller) -> str:
    """A new access key for a caller."""
    access_key = "SANDBOX" + random_suffix(13)
    cloud.callers[access_key] = caller
    return access_key


def role_named(region: Region, name: str) -> Any:
    """moto's record of a role, or None."""
    return next((role for role in list(region.backend("iam").roles.values()) if role.name == name), None)


def find_role(region: Region, arn: str) -> Any:
    """moto's record of the role with exactly this ARN, or None."""
    role = role_named(region, arn.rpartition("/")[2])
    return role if role and role.arn == arn else None


def trusts(region: Region, arn: str, service: str, actions: tuple[str, ...] = ("sts:AssumeRole",)) -> bool:
    """Whether a role exists and allows a service, such as `ec2`, all these actions."""
    role = find_role(region, arn)
    if role is None:
        return False
    names = {f"{service}.amazonaws.com", f"{service}.{region.url_suffix}"}
    allowed = {
        action
        for statement in as_list(json.loads(role.assume_role_policy_document)["Statement"])
        if statement["Effect"] == "Allow"
        and isinstance(statement["Principal"], dict)
        and names & set(as_list(statement["Principal"].get("Service", [])))
        for action in as_list(statement["Action"])
    }
    return allowed >= set(actions) or "sts:*" in allowed


def as_list(value: Any) -> list[Any]:
    """Policies and templates take one value in the place of a list."""
    return value if isinstance(value, list) else [value]


@operation("iam")
def list_instance_profile_tags(region: Region, params: Json) -> Json:
    profile = region.call("iam", "get_instance_profile", InstanceProfileName=params["InstanceProfileName"])
    return {"Tags": profile["InstanceProfile"].get("Tags", []), "IsTruncated": False}


@operation("kms")
def describe_key(region: Region, params: Json) -> Json:
    result = region.call_moto("kms", "describe_key", params)
    # moto reports AWS's own keys as the customer's.
    if "alias/aws/" in params["KeyId"]:
        region.backend("kms").keys[result["KeyMetadata"]["KeyId"]].key_manager = "AWS"
        result["KeyMetadata"]["KeyManager"] = "AWS"
    return result


@operation("sts")
def get_caller_identity(region: Region, _: Json) -> Json:
    caller = CALLER.get()
    role = find_role(region, caller.principal_arn(region.partition))
    user_id = f"{role.id}:{caller.session}" if role else "AIDASANDBOXUSER000000"
    return {"Account": ACCOUNT, "Arn": caller.arn(region.partition), "UserId": user_id}


@operation("sts")
def assume_role(region: Region, params: Json) -> Json:
    role = find_role(region, params["RoleArn"])
    if role is None:
        user = CALLER.get().arn(region.partition)
        message = f"User: {user} is not authorized to perform: sts:AssumeRole on resource: {params['RoleArn']}"
        raise AwsError("AccessDenied", message, 403)
    caller = Caller(role.arn.rpartition(":")[2], params["RoleSessionName"])
    credentials = {
        "AccessKeyId": issue_key(region.cloud, caller),
        "SecretAccessKey": SECRET_KEY,
        "SessionToken": "sandbox",
        "Expiration": now() + timedelta(seconds=params.get("DurationSeconds", 3600)),
    }
    user_record = {"Arn": caller.arn(region.partition), "AssumedRoleId": f"{role.id}:{caller.session}"}
    return {"Credentials": credentials, "AssumedRoleUser": user_record}
