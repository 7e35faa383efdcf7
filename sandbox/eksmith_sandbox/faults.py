"""The trouble that a test has asked for."""

import random
import re
from dataclasses import dataclass, field

from .errors import AwsError

# One kind of error, as the services of each protocol spell it.
_SPELLINGS = {
    "Throttling": {
        "query": ("Throttling", 400),
        "ec2": ("RequestLimitExceeded", 503),
        "json": ("ThrottlingException", 400),
        "rest-json": ("TooManyRequestsException", 429),
        "rest-xml": ("SlowDown", 503),
    },
    "AccessDenied": {
        "query": ("AccessDenied", 403),
        "ec2": ("UnauthorizedOperation", 403),
        "json": ("AccessDeniedException", 400),
        "rest-json": ("AccessDeniedException", 403),
        "rest-xml": ("AccessDenied", 403),
    },
    "ExpiredToken": {
        "query": ("ExpiredToken", 403),
        "ec2": ("RequestExpired", 400),
        "json": ("ExpiredTokenException", 400),
        "rest-json": ("ExpiredTokenException", 403),
        "rest-xml": ("ExpiredToken", 400),
    },
    "InvalidClientTokenId": {
        "query": ("InvalidClientTokenId", 403),
        "ec2": ("AuthFailure", 401),
        "json": ("UnrecognizedClientException", 400),
        "rest-json": ("UnrecognizedClientException", 403),
        "rest-xml": ("InvalidAccessKeyId", 403),
    },
    "InternalFailure": {
        "query": ("InternalFailure", 500),
        "ec2": ("InternalError", 500),
        "json": ("InternalFailure", 500),
        "rest-json": ("InternalFailure", 500),
        "rest-xml": ("InternalError", 500),
    },
}
_MESSAGES = {
    "Throttling": "Rate exceeded",
    "AccessDenied": "User: {caller} is not authorized to perform: {action} "
    "because no identity-based policy allows the {action} action",
    "ExpiredToken": "The security token included in the request is expired",
    "InvalidClientTokenId": "The security token included in the request is invalid.",
}


def common_error(kind: str, protocol: str, caller: str = "", action: str = "") -> AwsError:
    """An error that any service can answer with."""
    code, status = _SPELLINGS.get(kind, {}).get(protocol, (kind, None))
    message = _MESSAGES.get(kind, "The sandbox was told to fail {action}")
    return AwsError(code, message.format(caller=caller, action=action), status)


@dataclass
class Rule:
    """Gives `outcome` for names that match `patterns`, a number of times or for good."""

    patterns: list[str]
    outcome: str
    times: int | None = None


def first_match(rules: list[Rule], *names: str) -> str | None:
    """The outcome of the first rule that applies, which uses up one of its times."""
    for rule in rules:
        if rule.times != 0 and all(re.fullmatch(p, name, re.S) for p, name in zip(rule.patterns, names, strict=True)):
            if rule.times is not None:
                rule.times -= 1
            return rule.outcome
    return None


@dataclass
class Faults:
    """A reset replaces the whole object."""

    latency: float = 0.0
    throttled_share: float = 0.0
    dice: random.Random = field(default_factory=random.Random)
    writes_until_cut_off: int | None = None
    calls: list[Rule] = field(default_factory=list)
    resources: list[Rule] = field(default_factory=list)
    launches: list[Rule] = field(default_factory=list)
    joins: list[Rule] = field(default_factory=list)
