"""Checks an EKS token as aws-iam-authenticator and STS do between them."""

import base64
import functools
import hmac
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, urlsplit

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.loaders import create_loader

PREFIX = "k8s-aws-v1."
CLUSTER_HEADER = "x-k8s-aws-id"
LIFETIME = timedelta(minutes=15)
REQUIRED_PARAMETERS = {"Action", "Version"} | {
    f"X-Amz-{name}" for name in ("Algorithm", "Credential", "Date", "Expires", "SignedHeaders", "Signature")
}


@dataclass(frozen=True)
class Identity:
    """Whom an access key belongs to: an IAM user, or a role with its path."""

    principal_arn: str
    session_name: str
    secret_key: str


def verify(token: str, cluster: str, identify: Callable[[str], Identity | None]) -> Identity:
    """Returns who signed the token, or raises `ValueError` with what is wrong with it."""
    _require(token.startswith(PREFIX) and len(token) <= 4096, "not an EKS token")
    encoded = token.removeprefix(PREFIX)
    _require(re.fullmatch(r"[\w-]+", encoded) is not None, "not unpadded URL-safe base64")
    url = urlsplit(base64.urlsafe_b64decode(encoded + "==").decode())
    pairs = parse_qsl(url.query, keep_blank_values=True)
    query = dict(pairs)
    _require(
        len(query) == len(pairs) and query.keys() - {"X-Amz-Security-Token"} == REQUIRED_PARAMETERS,
        "missing, repeated or unknown query parameters",
    )
    _require(query["Action"] == "GetCallerIdentity", "not a GetCallerIdentity request")
    _require(query["X-Amz-SignedHeaders"] == f"host;{CLUSTER_HEADER}", f"{CLUSTER_HEADER} is not signed")
    _require(0 <= int(query["X-Amz-Expires"]) <= 900, "X-Amz-Expires is out of range")
    signed_at = datetime.strptime(query["X-Amz-Date"], "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)
    _require(abs(datetime.now(UTC) - signed_at) <= LIFETIME, "the token has expired")
    access_key, _, region, _, _ = query["X-Amz-Credential"].split("/")
    _require((url.scheme, url.path) == ("https", "/") and url.netloc in _sts_hosts(region), "not a URL of STS")
    identity = identify(access_key)
    if identity is None:
        raise ValueError("unknown access key")

    claimed = query.pop("X-Amz-Signature")
    request = AWSRequest("GET", f"https://{url.netloc}/", headers={CLUSTER_HEADER: cluster}, params=query)
    request.context["timestamp"] = query["X-Amz-Date"]
    signer = SigV4Auth(Credentials(access_key, identity.secret_key), "sts", region)
    expected = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    _require(hmac.compare_digest(claimed.encode(), expected.encode()), "the signature does not match")
    return identity


def _require(holds: bool, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


@functools.cache
def _sts_hosts(region: str) -> set[str]:
    hosts = {
        f"sts.{region}.{partition['outputs']['dnsSuffix']}"
        for partition in create_loader().load_data("partitions")["partitions"]
        if re.match(partition["regionRegex"], region)
    }
    return hosts | {"sts.amazonaws.com"} if region == "us-east-1" else hosts
