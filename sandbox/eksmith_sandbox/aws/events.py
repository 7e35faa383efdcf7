"""Delivers events to the targets of matching EventBridge rules, where the target's policy allows it."""

import json
import uuid

from ..clock import now
from ..cloud import Region
from ..names import ACCOUNT, Json
from . import functions

_PRINCIPAL = "events.amazonaws.com"


def publish(region: Region, source: str, detail_type: str, resource: str, detail: Json) -> bool:
    """Sends an event, and says whether a Lambda function got it."""
    event = {
        "version": "0",
        "id": str(uuid.uuid4()),
        "detail-type": detail_type,
        "source": source,
        "account": ACCOUNT,
        "time": f"{now():%Y-%m-%dT%H:%M:%SZ}",
        "region": region.name,
        "resources": [resource],
        "detail": detail,
    }
    reached_function = False
    for rule in region.backend("events").event_buses["default"].rules.values():
        if rule.state != "ENABLED" or not rule.event_pattern.matches_event(event):
            continue
        for arn in (target["Arn"] for target in rule.targets):
            name = arn.rpartition(":")[2]
            function = region.table(functions.Function).get(name)
            if function and function.arn == arn and function.allows(_PRINCIPAL, rule.arn):
                region.call("lambda", "invoke", FunctionName=arn, InvocationType="Event", Payload=_bytes(event))
                reached_function = True
            queue = region.backend("sqs").queues.get(name)
            if queue and queue.queue_arn == arn and _PRINCIPAL in (queue.policy or ""):
                region.backend("sqs").send_message(name, json.dumps(event))
    return reached_function


def _bytes(event: Json) -> bytes:
    return json.dumps(event).encode()
