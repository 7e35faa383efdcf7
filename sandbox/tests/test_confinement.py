"""The API server dials only through the sandbox's proxy, which leads only to loopback.

Every address here is a listener of the test's own, so a dial that got past the proxy would still stay on the machine.
"""

import contextlib
import socket
import threading

import pytest

from eksmith_sandbox.kube.api import ApiError
from eksmith_sandbox.kube.egress import loopback_address
from eksmith_sandbox.kube.workloads import wait_until


class Listener:
    """Counts connections, and hangs up on them."""

    def __init__(self):
        self.socket = socket.create_server(("127.0.0.1", 0))
        self.port, self.connections = self.socket.getsockname()[1], 0
        threading.Thread(target=self._count, daemon=True).start()

    def _count(self):
        with contextlib.suppress(OSError):
            while True:
                with self.socket.accept()[0]:
                    self.connections += 1


@pytest.fixture
def listener():
    listener = Listener()
    with listener.socket:
        yield listener
        listener.socket.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def registered(stage, collection, name, **fields):
    stage.api.call("POST", collection, {"metadata": {"name": name}} | fields)
    try:
        yield
    finally:
        stage.api.call("DELETE", f"{collection}/{name}")


def alias(stage, host, port):
    """Kubernetes refuses endpoints on loopback, so this is the one kind of Service that can lead there."""
    spec = {"type": "ExternalName", "externalName": host, "ports": [{"port": port}]}
    stage.api.call(
        "POST", f"/api/v1/namespaces/{stage.namespace}/services", {"metadata": {"name": "hook"}, "spec": spec}
    )
    return {"namespace": stage.namespace, "name": "hook", "port": port}


def failure(stage, method, path, body=None):
    try:
        stage.api.call(method, path, body)
    except ApiError as error:
        return str(error)
    return ""


@contextlib.contextmanager
def admission_webhook(stage, client):
    """Gives a function that has the API server call it, and returns the error."""
    hook = {
        "name": "check.example.com",
        "clientConfig": client,
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    secrets = f"/api/v1/namespaces/{stage.namespace}/secrets?dryRun=All"
    with registered(stage, hooks, stage.namespace, webhooks=[hook]):
        yield lambda: failure(stage, "POST", secrets, {"metadata": {"name": "probe"}})


def webhook_by_url(stage, host, port):
    return admission_webhook(stage, {"url": f"https://{host}:{port}/"})


def webhook_by_service(stage, host, port):
    return admission_webhook(stage, {"service": alias(stage, host, port)})


@contextlib.contextmanager
def conversion_webhook(stage, host, port):
    group, schema = f"{stage.namespace}.example.com", {"openAPIV3Schema": {"type": "object"}}
    webhook = {"clientConfig": {"url": f"https://{host}:{port}/"}, "conversionReviewVersions": ["v1"]}
    spec = {
        "group": group,
        "scope": "Cluster",
        "names": {"plural": "things", "kind": "Thing"},
        "versions": [{"name": v, "served": True, "storage": v == "v1", "schema": schema} for v in ("v1", "v2")],
        "conversion": {"strategy": "Webhook", "webhook": webhook},
    }
    thing = {"apiVersion": f"{group}/v2", "kind": "Thing", "metadata": {"name": "probe"}}
    with registered(stage, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", f"things.{group}", spec=spec):
        yield lambda: failure(stage, "POST", f"/apis/{group}/v2/things", thing)


@contextlib.contextmanager
def aggregated_api(stage, host, port):
    group = f"{stage.namespace}.example.com"
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1}
    spec |= {"service": alias(stage, host, port), "insecureSkipTLSVerify": True}
    with registered(stage, "/apis/apiregistration.k8s.io/v1/apiservices", f"v1.{group}", spec=spec):
        yield lambda: failure(stage, "GET", f"/apis/{group}/v1")


WAYS_OUT = [webhook_by_url, webhook_by_service, conversion_webhook, aggregated_api]


@pytest.mark.parametrize("way_out", WAYS_OUT)
def test_a_dial_to_loopback_goes_through_the_proxy(stage, listener, way_out):
    with way_out(stage, "127.0.0.1", listener.port) as provoke:
        wait_until(lambda: provoke() and listener.connections, "a connection")
    # The proxy notes a dial before it makes it, so any connection beyond its count came directly.
    assert listener.connections <= stage.cluster.egress.relayed.count(f"127.0.0.1:{listener.port}")


# Neither is a loopback IP address, yet on Linux a direct dial to either would end at the listener.
@pytest.mark.parametrize("host", ["localhost", "0.0.0.0"])
@pytest.mark.parametrize("way_out", WAYS_OUT)
def test_any_other_dial_is_refused_and_recorded(stage, listener, way_out, host):
    with way_out(stage, host, listener.port) as provoke:
        wait_until(lambda: provoke() and f"{host}:{listener.port}" in stage.cluster.egress.refused, "a refusal")
    assert listener.connections == 0


@pytest.mark.parametrize("path", ["nodes/own/proxy/", "namespaces/{}/pods/app/log", "namespaces/{}/pods/app/proxy/"])
def test_kubelets_and_pods_have_no_address_to_look_up_or_dial(stage, listener, path):
    stage.add_node("own")
    addresses = [{"type": "Hostname", "address": "localhost"}, {"type": "InternalIP", "address": "127.0.0.1"}]
    status = {"addresses": addresses, "daemonEndpoints": {"kubeletEndpoint": {"Port": listener.port}}}
    stage.api.call("PATCH", "/api/v1/nodes/own/status", {"status": status})
    stage.bare_pod("app")
    stage.await_ready("app")
    expected = "address not allowed" if "app/proxy" in path else "no preferred addresses found"
    assert expected in failure(stage, "GET", f"/api/v1/{path.format(stage.namespace)}")
    assert listener.connections == 0


def test_only_loopback_ip_addresses_count_as_loopback():
    assert loopback_address("127.0.0.1:443") == ("127.0.0.1", 443)
    assert loopback_address("[::1]:443") == ("::1", 443)
    others = ["192.0.2.1:443", "[2001:db8::1]:443", "127.0.0.1.example.com:443", "127.0.0.1", "127.0.0.1:https", ""]
    assert [loopback_address(target) for target in others] == [None] * len(others)
