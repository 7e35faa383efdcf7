"""What a test can ask of a running sandbox."""

import http.client
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from .names import CONTROL_PATH, DEFAULT_REGION, OBSERVER_ACCESS_KEY, SECRET_KEY, Json


@dataclass(frozen=True)
class Call:
    """One request that reached the front port."""

    service: str
    operation: str
    is_write: bool
    region: str
    caller: str
    params: Json
    error: str | None


@dataclass(frozen=True)
class Credentials:
    """The access key of an identity that the sandbox knows."""

    access_key: str
    principal_arn: str

    @property
    def env(self) -> dict[str, str]:
        """The variables that make a command act as this identity."""
        return {"AWS_ACCESS_KEY_ID": self.access_key, "AWS_SECRET_ACCESS_KEY": SECRET_KEY}


class Controls:
    """The controls of the sandbox at `endpoint`. Patterns are regular expressions that match a whole name."""

    def __init__(self, endpoint: str) -> None:
        self.endpoint = endpoint
        self._clients: dict[tuple[str, str, str], Any] = {}

    def client(self, service: str, region: str = DEFAULT_REGION, caller: Credentials | None = None) -> Any:
        """A boto3 client that never retries. Without `caller`, its calls are neither recorded nor disturbed."""
        import boto3  # Slow to import, and the command line has no use for it.
        from botocore.config import Config

        access_key = caller.access_key if caller else OBSERVER_ACCESS_KEY
        if (service, region, access_key) not in self._clients:
            self._clients[service, region, access_key] = boto3.client(
                service,
                region_name=region,
                endpoint_url=self.endpoint,
                aws_access_key_id=access_key,
                aws_secret_access_key=SECRET_KEY,
                config=Config(retries={"total_max_attempts": 1}, proxies={}, defaults_mode="standard"),
            )
        return self._clients[service, region, access_key]

    def calls(self) -> list[Call]:
        """The calls since the last reset, oldest first."""
        return [Call(**call) for call in self._control("calls")]

    def reset_calls(self) -> None:
        """Forgets the recorded calls."""
        self._control("reset_calls")

    def reset_faults(self) -> None:
        """Ends throttling, latency, a cut-off, every injected failure, and slow starts and detachments."""
        self._control("reset_faults")

    def throttle(self, fraction: float, seed: int = 0) -> None:
        """Answers a share of all calls with the service's throttling error."""
        self._control("throttle", fraction=fraction, seed=seed)

    def fail_calls(
        self,
        service: str = ".*",
        operation: str = ".*",
        error: str = "AccessDenied",
        *,
        containing: str = "",
        times: int | None = None,
    ) -> None:
        """Fails matching calls, or only those whose parameters hold the text `containing`.

        AccessDenied, ExpiredToken, InvalidClientTokenId, Throttling and InternalFailure are spelt as each
        service spells them. Any other `error` is sent as it is.
        """
        self._control(
            "fail_calls", service=service, operation=operation, error=error, containing=containing, times=times
        )

    def set_latency(self, seconds: float) -> None:
        """Delays every call."""
        self._control("set_latency", seconds=seconds)

    def cut_off_after(self, writes: int) -> None:
        """Applies that many more writes, withholds the last reply, and hangs every call until `reset_faults`."""
        self._control("cut_off_after", writes=writes)

    def is_cut_off(self) -> bool:
        """Whether the cut-off has been reached."""
        return bool(self._control("is_cut_off"))

    def fail_resource(
        self,
        *,
        stack: str = ".*",
        logical_id: str = ".*",
        resource_type: str = ".*",
        action: Literal["create", "update", "delete"] = "create",
        reason: str = "The sandbox was told to fail this resource",
        times: int | None = 1,
    ) -> None:
        """Fails a stack resource. An update that fails twice fails its rollback too."""
        self._control("fail_resource", names=[stack, logical_id, resource_type, action], reason=reason, times=times)

    def fail_launches(self, group: str = ".*", message: str | None = None, *, zone: str = ".*") -> None:
        """Fails the launches of matching Auto Scaling groups in matching zones, by default for lack of capacity."""
        self._control("fail_launches", group=group, message=message, zone=zone)

    def block_joins(self, group: str = ".*") -> None:
        """Keeps new instances of matching Auto Scaling groups from becoming Nodes."""
        self._control("block_joins", group=group)

    def start_pods(
        self,
        cluster: str,
        start: float | Literal["never", "crash"],
        region: str = DEFAULT_REGION,
        *,
        app: str = ".*",
        group: str = ".*",
        node_labels: dict[str, str] | None = None,
        new_nodes_only: bool = False,
    ) -> None:
        """Has the pods that start from now on turn Ready after that many real seconds, or never, or crash.

        It can be kept to pods with a matching `app` label, to the nodes of matching Auto Scaling groups, to nodes with
        some labels, and to nodes that are yet to join. After `reset_faults` the pods that it holds back recover.
        """
        rule = {"start": start, "app": app, "group": group, "node_labels": node_labels or {}}
        self._control("start_pods", region=region, cluster=cluster, new_nodes_only=new_nodes_only, **rule)

    def set_detach_time(self, cluster: str, seconds: float, region: str = DEFAULT_REGION) -> None:
        """Keeps a volume attached for that many real seconds after its pod is gone."""
        self._control("set_detach_time", region=region, cluster=cluster, seconds=seconds)

    def ended_with_volumes(self, cluster: str, region: str = DEFAULT_REGION) -> list[Json]:
        """The `node`, `instance_id` and `volume` of each VolumeAttachment that was there when its instance ended."""
        return list(self._control("ended_with_volumes", region=region, cluster=cluster))

    def refused_dials(self, cluster: str, region: str = DEFAULT_REGION) -> list[str]:
        """Each `host:port` that a cluster's API server was kept from reaching."""
        return list(self._control("refused_dials", region=region, cluster=cluster))

    def set_time_scale(self, scale: float, timeouts: float | None = None) -> None:
        """Sets the real seconds per modelled second: for work, and for AWS's timeouts."""
        self._control("set_time_scale", scale=scale, timeouts=timeouts)

    def set_insights(self, cluster: str, insights: list[Json], region: str = DEFAULT_REGION) -> None:
        """Replaces a cluster's insights. Each has `name` and `status`, and may have `reason` and `category`."""
        self._control("set_insights", region=region, cluster=cluster, insights=insights)

    def force_upgrade(self, cluster: str, region: str = DEFAULT_REGION) -> str:
        """Moves a control plane up one version, as EKS does when support ends, and returns that version."""
        return str(self._control("force_upgrade", region=region, cluster=cluster))

    def publish_images(self, region: str = DEFAULT_REGION) -> None:
        """Publishes a newer release of every EKS image."""
        self._control("publish_images", region=region)

    def age_parameters(self, seconds: float, region: str = DEFAULT_REGION) -> None:
        """Makes SSM parameters read as written that much earlier, so that a lease expires with no wait."""
        self._control("age_parameters", region=region, seconds=seconds)

    def add_image(
        self,
        region: str = DEFAULT_REGION,
        *,
        architecture: str = "x86_64",
        root_device: str = "/dev/xvda",
        size: int = 20,
        windows: bool = False,
    ) -> str:
        """Makes an image of the account's own and returns its id."""
        return str(
            self._control(
                "add_image", region=region, architecture=architecture, devices={root_device: size}, windows=windows
            )
        )

    def add_caller(
        self, name: str, *, path: str = "/", kind: Literal["role", "user"] = "role", session: str = "session"
    ) -> Credentials:
        """Makes an IAM role or user, unless it exists, and returns credentials for it."""
        return Credentials(**self._control("add_caller", name=name, path=path, kind=kind, session=session))

    def default_caller(self) -> Credentials:
        """Who commands act as unless they are given other credentials."""
        return Credentials(**self._control("default_caller"))

    def templates(self) -> list[Json]:
        """Every distinct template that was submitted, as `region`, `stack` and `body`."""
        return list(self._control("templates"))

    def leftovers(self, region: str = DEFAULT_REGION, *, iam: bool = True) -> list[str]:
        """`kind name` for all that exists in a region. IAM is shared by the regions, so it can be left out."""
        return list(self._control("leftovers", region=region, iam=iam))

    def admin_kubeconfig(self, cluster: str, region: str = DEFAULT_REGION) -> Path:
        """A kubeconfig with full rights that needs no access entry."""
        return Path(self._control("admin_kubeconfig", region=region, cluster=cluster))

    def join_refusals(self, region: str = DEFAULT_REGION) -> dict[str, str]:
        """Why running instances are not Nodes, by instance id."""
        return dict(self._control("join_refusals", region=region))

    def function_log(self, region: str = DEFAULT_REGION) -> str:
        """What the region's Lambda functions have printed."""
        return str(self._control("function_log", region=region))

    def _control(self, control: str, /, **arguments: Any) -> Any:
        connection = http.client.HTTPConnection(urlsplit(self.endpoint).netloc, timeout=120)
        try:
            connection.request("POST", CONTROL_PATH + control, json.dumps(arguments))
            response = connection.getresponse()
            body = response.read().decode()
        finally:
            connection.close()
        if response.status != 200:
            raise RuntimeError(f"the sandbox refused {control}: {body}")
        return json.loads(body)
