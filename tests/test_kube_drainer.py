"""The Lambda function, run with just its RBAC rights against a real API server and a stand-in for AWS."""

import json
import queue
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

import pytest

from harness import BINARIES
from harness.bare_cluster import SECRET, shared_cluster
from harness.programs import start

READ = ["get", "list", "watch"]
RIGHTS = {"nodes": [*READ, "patch"], "pods": READ, "pods/eviction": ["create"], "poddisruptionbudgets": READ}
RIGHTS |= {"services": ["list"], "targetgroupbindings": ["list"]}
COMPLETE, HEARTBEAT = "CompleteLifecycleAction", "RecordLifecycleActionHeartbeat"


class Aws(ThreadingHTTPServer):
    """Lambda's runtime API, and the four AWS calls that the function makes."""

    def __init__(self, scene):
        super().__init__(("127.0.0.1", 0), Handler)
        self.scene = scene
        self.invocations, self.results = queue.Queue(), queue.Queue()
        self.calls, self.handed_over = [], []
        self.cluster_exists = self.action_is_active = True
        self.left_at_completion = None

    def invoke(self, event, seconds=900):
        self.invocations.put((event, seconds))
        assert self.results.get(timeout=60) == "response"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        aws, cluster = self.server, self.server.scene.cluster
        if self.path.endswith("/invocation/next"):
            event, seconds = aws.invocations.get()
            context = {
                "Lambda-Runtime-Aws-Request-Id": "request",
                "Lambda-Runtime-Deadline-Ms": str(int((time.time() + seconds) * 1000)),
                "Lambda-Runtime-Invoked-Function-Arn": "arn:aws:lambda:eu-west-1:111122223333:function:drainer",
            }
            self.reply(200, json.dumps(event), context)
        elif self.path == "/clusters/bare" and aws.cluster_exists:
            described = {"endpoint": cluster.endpoint, "certificateAuthority": {"data": cluster.certificate_authority}}
            self.reply(200, json.dumps({"cluster": described}))
        else:
            self.reply(404, "{}", {"x-amzn-ErrorType": "ResourceNotFoundException"})

    def do_POST(self):
        aws, body = self.server, self.rfile.read(int(self.headers["Content-Length"])).decode()
        if "/runtime/" in self.path:
            self.reply(202, "")
            aws.results.put(self.path.rpartition("/")[2])
        elif self.path.endswith("drainer/invocations") and self.headers["X-Amz-Invocation-Type"] == "Event":
            aws.handed_over.append(json.loads(body))
            self.reply(202, "")
        else:
            self.auto_scaling(dict(parse_qsl(body)))

    def auto_scaling(self, call):
        aws, action = self.server, call["Action"]
        aws.calls.append(action)
        named = (call["AutoScalingGroupName"], call["LifecycleHookName"], call["LifecycleActionToken"])
        if not aws.action_is_active or named != ("group", "hook", "token"):
            error = "<Code>ValidationError</Code><Message>No active Lifecycle Action found</Message>"
            return self.reply(400, f"<ErrorResponse><Error>{error}</Error></ErrorResponse>")
        if action == COMPLETE:
            aws.action_is_active = False
            aws.left_at_completion = aws.scene.placement().count("old")
        self.reply(200, f"<{action}Response><{action}Result/></{action}Response>")

    def reply(self, status, body, headers=None):
        self.send_response_only(status)
        for name, value in ({"Content-Length": str(len(body))} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())


@pytest.fixture
def aws():
    with shared_cluster().scene() as scene, Aws(scene) as aws:
        scene.grant("drainer", RIGHTS)
        scene.add_node("old")
        threading.Thread(target=aws.serve_forever, args=(0.02,), daemon=True).start()
        environment = {
            "CLUSTER_NAME": "bare",
            "AWS_REGION": "eu-west-1",
            "AWS_ACCESS_KEY_ID": "drainer",
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{aws.server_port}",
            "AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{aws.server_port}",
            "AWS_LAMBDA_FUNCTION_NAME": "drainer",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "128",
            "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
        }
        with start(BINARIES / "eksmith-drainer", env=environment, stdout=None, stderr=None) as function:
            yield aws
            function.kill()
        aws.shutdown()


def termination(instance="i-old", drain_timeout=900):
    detail = {
        "LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING",
        "EC2InstanceId": instance,
        "AutoScalingGroupName": "group",
        "LifecycleHookName": "hook",
        "LifecycleActionToken": "token",
        "NotificationMetadata": str(drain_timeout),
    }
    return {"time": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"), "detail": detail}


def block(scene):
    scene.deploy("db", 1, min_available=1)
    scene.await_ready("db")


def test_the_action_is_completed_after_the_drain_and_a_second_delivery_is_harmless(aws):
    scene = aws.scene
    scene.deploy("web", 3, max_unavailable=1, pod_spec={"volumes": [{"name": "tmp", "emptyDir": {}}]})
    scene.await_ready("web")
    scene.add_pod("stray", "old")
    scene.add_node("new")
    with scene.watch_availability("web") as web:
        aws.invoke(termination())
    assert (aws.calls, aws.left_at_completion, web.lowest) == ([COMPLETE], 0, 2)
    aws.invoke(termination())
    assert (aws.calls, aws.handed_over) == ([COMPLETE] * 2, [])


@pytest.mark.parametrize(("targets", "waits"), [("instance", True), ("ip", False)])
def test_a_node_that_may_be_a_load_balancers_target_is_excluded_and_waited_for(aws, targets, waits):
    scene, services = aws.scene, f"/api/v1/namespaces/{aws.scene.namespace}/services"
    annotations = {"service.beta.kubernetes.io/aws-load-balancer-nlb-target-type": targets}
    spec = {"type": "LoadBalancer", "ports": [{"port": 80}]}
    scene.api.call("POST", services, {"metadata": {"name": "web", "annotations": annotations}, "spec": spec})
    try:
        aws.invoke(termination(), seconds=4)
    finally:
        scene.api.call("DELETE", f"{services}/web")
    [node] = scene.nodes()
    assert ("node.kubernetes.io/exclude-from-external-load-balancers" in node["metadata"]["labels"]) == waits
    assert (aws.action_is_active, len(aws.handed_over)) == (waits, int(waits))


def test_an_instance_that_never_joined_is_let_go(aws):
    aws.invoke(termination("i-absent"))
    assert (aws.action_is_active, aws.scene.cordoned()) == (False, [])


def test_an_instance_whose_cluster_is_gone_is_let_go(aws):
    aws.cluster_exists = False
    aws.invoke(termination())
    assert not aws.action_is_active


def test_a_blocked_instance_is_let_go_when_the_drain_timeout_is_up(aws):
    block(aws.scene)
    aws.invoke(termination(drain_timeout=2))
    assert (aws.calls, aws.left_at_completion, aws.handed_over) == ([COMPLETE], 1, [])


@pytest.mark.parametrize(("drain_timeout", "calls"), [(900, []), (9000, [HEARTBEAT])])
def test_a_long_drain_goes_on_in_a_new_invocation(aws, drain_timeout, calls):
    block(aws.scene)
    event = termination(drain_timeout=drain_timeout)
    aws.invoke(event, seconds=2)
    assert (aws.calls, aws.handed_over) == (calls, [event])
    aws.scene.api.call("DELETE", f"/apis/policy/v1/namespaces/{aws.scene.namespace}/poddisruptionbudgets/db")
    aws.invoke(event)
    assert aws.left_at_completion == 0
