"""Logging in, retrying, and reading nodes."""

import base64
import json
import select
import socket
import ssl
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import botocore.session
import pytest

from eksmith_sandbox.kube.certificates import write_certificates
from eksmith_sandbox.kube.workloads import wait_until
from harness.bare_cluster import Outcome, botocore_token, role_arn, shared_cluster


@pytest.fixture
def scene():
    with shared_cluster().scene() as scene:
        yield scene


def signed_request(token):
    url = urlsplit(base64.urlsafe_b64decode(token.removeprefix("k8s-aws-v1.") + "==").decode())
    return url.scheme, url.netloc, url.path, parse_qs(url.query)


def test_tokens_equal_botocores_in_every_partition():
    cluster, session, now = shared_cluster(), "a+b/c= d~*", datetime(2027, 1, 2, 3, 4, 5, tzinfo=UTC)
    partitions = botocore.session.get_session().get_data("partitions")["partitions"]
    assert len(partitions) >= 8
    for partition in partitions:
        region = next(name for name in partition["regions"] if "global" not in name)
        host = f"sts.{region}.{partition['outputs']['dnsSuffix']}"
        overrides = {"AWS_REGION": region, "AWS_SESSION_TOKEN": session, "AWS_ENDPOINT_URL": "http://127.0.0.1:1"}
        ours = cluster.ok("token", now.timestamp(), **overrides)
        assert signed_request(ours) == signed_request(
            botocore_token("admin", session=session, region=region, host=host, now=now)
        )


def test_a_rejected_token_is_replaced_once():
    cluster = shared_cluster()
    cluster.ok("probe", key="stale,admin")
    outcome = cluster.run("probe", key="stale,staler,admin")
    assert outcome.last["denied"] and "needs an access entry" in outcome.error


def test_new_access_is_awaited():
    cluster = shared_cluster()
    assert cluster.run("await-access", 0.2, key="stranger").last["denied"]
    process = cluster.spawn("await-access", 60, key="newcomer")
    wait_until(lambda: cluster.logins.count("newcomer") > 2, "a first refusal")
    cluster.grants[role_arn("newcomer")] = cluster.grants[role_arn("admin")]
    assert Outcome(process).error is None


def test_a_closed_port_and_an_untrusted_server_are_unreachable(tmp_path):
    cluster = shared_cluster()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        assert cluster.run("probe", CLUSTER_URL=f"https://127.0.0.1:{closed.getsockname()[1]}").last["unreachable"]
    outcome = cluster.run("probe", CLUSTER_CA=base64.b64encode(write_certificates(tmp_path)).decode())
    assert outcome.last["unreachable"] and "certificate" in outcome.error


def test_a_bad_endpoint_is_refused_before_any_call():
    cluster = shared_cluster()
    assert "only sent over HTTPS" in cluster.run("probe", CLUSTER_URL=cluster.endpoint.replace("https", "http")).error
    assert "not base64 of PEM" in cluster.run("probe", CLUSTER_CA="").error


@contextmanager
def scripted_server(directory, *replies):
    """Answers requests with `replies` in turn, to show what a healthy server never does."""
    script, paths = iter(replies), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            status, body = next(script)
            if status:
                self.send_response_only(status)
                self.send_header("Content-Length", str(len(json.dumps(body))))
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

    authority = base64.b64encode(write_certificates(directory)).decode()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(directory / "server.crt", directory / "server.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield {"CLUSTER_URL": f"https://127.0.0.1:{server.server_port}", "CLUSTER_CA": authority}, paths
        server.shutdown()


def test_https_proxy_is_used_with_its_login_unless_no_proxy_exempts_the_cluster(tmp_path):
    tunnels = []

    class Proxy(BaseHTTPRequestHandler):
        def do_CONNECT(self):
            tunnels.append((self.path, self.headers["Proxy-Authorization"]))
            with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as server:
                self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                other = {server: self.connection, self.connection: server}
                while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                    other[source].sendall(data)

    with (
        scripted_server(tmp_path, (200, {}), (200, {})) as (endpoint, paths),
        ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy,
    ):
        threading.Thread(target=proxy.serve_forever, args=(0.02,), daemon=True).start()
        for exempt in ("localhost", "127.0.0.0/8"):
            url = f"http://ann:p%40ss@127.0.0.1:{proxy.server_port}"
            shared_cluster().ok("probe", HTTPS_PROXY=url, NO_PROXY=exempt, **endpoint)
        proxy.shutdown()
    assert len(paths) == 2
    assert tunnels == [(urlsplit(endpoint["CLUSTER_URL"]).netloc, "Basic " + base64.b64encode(b"ann:p@ss").decode())]


def ready_node(name, version="1"):
    return {
        "metadata": {"name": name, "resourceVersion": version},
        "spec": {"providerID": f"aws:///eu-west-1a/i-{name}"},
        "status": {"conditions": [{"type": "Ready", "status": "True"}]},
    }


def test_lists_are_paged_through_throttling_faults_and_dropped_connections(tmp_path):
    first = {"metadata": {"continue": "a+b"}, "items": [ready_node("one")]}
    last = {"metadata": {}, "items": [ready_node("two")]}
    replies = (429, "slow down"), (200, first), (503, "later"), (None, None), (200, last)
    with scripted_server(tmp_path, *replies) as (endpoint, paths):
        assert [node["name"] for node in shared_cluster().ok("nodes", **endpoint)] == ["one", "two"]
    assert paths[-1] == "/api/v1/nodes?limit=500&continue=a%2Bb"


def test_a_watch_resumes_where_it_ended_and_lists_again_when_that_is_too_old(tmp_path):
    replies = (
        (200, {"metadata": {"resourceVersion": "1"}, "items": []}),
        (200, {"type": "ADDED", "object": ready_node("one", "7")}),
        (200, {"type": "ERROR", "object": {"kind": "Status", "code": 410}}),
        (200, {"metadata": {"resourceVersion": "9"}, "items": [ready_node("one"), ready_node("two")]}),
    )
    with scripted_server(tmp_path, *replies) as (endpoint, paths):
        shared_cluster().ok("await-ready", ["i-one", "i-two"], 2, 60, **endpoint)
    assert "resourceVersion=7&" in paths[2]


def test_nodes_are_described_cordoned_and_uncordoned(scene):
    cluster = scene.cluster
    cluster.add_node("big", "i-big", "eu-west-1a", "m5.large", "v1.34.1-eks-1", {"team": "data"}, [], max_pods=1000)
    scene.add_node("other")
    assert cluster.ok("cordon", ["i-big", "i-absent"]) == scene.cordoned() == ["big"]
    big, _ = cluster.ok("nodes")
    assert big.pop("labels")["team"] == "data"
    assert big == {
        "name": "big",
        "instance_id": "i-big",
        "ready": True,
        "cordoned": True,
        "kubelet_version": "v1.34.1-eks-1",
        "pod_capacity": 1000,
    }
    assert cluster.ok("uncordon", ["i-big", "i-other"]) == ["big"]
    assert scene.cordoned() == []


def test_waiting_for_nodes_names_those_that_are_missing(scene):
    ids = ["i-one", "i-two", "i-three"]
    scene.add_node("one")
    process = scene.cluster.spawn("await-ready", ids, 2, 60)
    error = scene.cluster.run("await-ready", ids, 2, 0.3).error
    assert error == "only 1 of 2 nodes were Ready after 1s; not Ready: i-two, i-three"
    assert process.poll() is None
    scene.add_node("three")
    assert Outcome(process).error is None
