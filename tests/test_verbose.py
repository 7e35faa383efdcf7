"""`-v`, and the request ids by which a failure can be reported."""

import json
import re
from collections import Counter

import pytest

from harness import BINARIES

# All that a line may hold.
CALL = re.compile(
    r"^\d{4}-\S+Z (?P<service>[A-Z][\w ]+?) (?P<operation>[A-Z]\w+|[A-Z]+ /[\w./:%-]+) "
    r"status=(?P<status>\d{3}|cancelled|unanswered) ms=\d+(?: request_id=(?P<id>[\w-]+))?$",
    re.MULTILINE,
)
SECRETS = {"aws_secret_access_key": "secret-key-of-the-test", "aws_session_token": "session-token-of-the-test"}


def logged(said):
    return [found.groupdict() for found in CALL.finditer(said)]


def id_in_error(said):
    return re.search(r"\[request id ([\w-]+)\]", said.split("error: ")[1])[1]


def through_a_role(project):
    """Signs in by a profile that assumes a role, so that a credential provider has a call to make."""
    source, role = project.sandbox.add_caller("source"), project.sandbox.add_caller("assumed")
    keys = "".join(f"{name} = {value}\n" for name, value in SECRETS.items())
    (project.directory / "config").write_text(
        f"[profile source]\naws_access_key_id = {source.access_key}\n{keys}"
        f"[profile ci]\nsource_profile = source\nrole_arn = {role.principal_arn}\n"
    )
    project.env["AWS_CONFIG_FILE"] = "config"
    return "--profile", "ci"


def test_every_call_of_a_create_is_logged_and_no_secret(sandbox, project):
    project.edit("nodeGroups: {own: {type: selfManaged, labels: {only-in: user-data}}}")
    project.env["RUST_LOG"] = "trace"
    profile = through_a_role(project)
    sandbox.fail_calls("cloudformation", "CreateStack", "Throttling", times=2)
    said = project.run("apply", "--yes", "-v", *profile).stderr

    assert said.startswith(project.run("--version").stdout.strip() + " (")
    calls = logged(said)
    to_aws = [call for call in calls if call["service"] != "Kubernetes"]
    received = Counter(call.operation for call in sandbox.calls())
    # A poll that was cancelled may or may not have arrived.
    answered = Counter(call["operation"] for call in to_aws if call["status"] != "cancelled")
    assert answered <= received <= Counter(call["operation"] for call in to_aws)
    assert [call["status"] for call in calls if call["operation"] == "CreateStack"].count("400") == 2
    assert (calls[0]["service"], calls[0]["operation"]) == ("Credentials", "AssumeRole")
    assert "GET /api/v1/nodes" in {call["operation"] for call in calls if call["service"] == "Kubernetes"}
    assert [call for call in calls if call["status"] != "cancelled" and not call["id"]] == []

    # The sandbox's word is the secret key and the session token of the assumed role.
    for secret in (*SECRETS.values(), "sandbox", "SANDBOX", "k8s-aws-v1.", "X-Amz-", "only-in"):
        assert secret not in said
    progress = re.compile(r"$|\S+Z +(start|done|wait) |Applied in ")
    assert [line for line in said.splitlines()[1:] if not CALL.match(line) and not progress.match(line)] == []

    assert project.run("plan", "--check", *profile).stderr == ""
    assert json.loads(project.run("-v", "outputs", "--format", "json", *profile).stdout)["cluster"]["name"] == "shop"

    # The cluster knows only the role that made it.
    said = project.run("drain", "own", "-v", status=1).stderr
    last = logged(said)[-1]
    assert (last["service"], last["status"], last["id"]) == ("Kubernetes", "401", id_in_error(said))


@pytest.mark.parametrize(
    ("operation", "error"),
    [
        ("DescribeCluster", "AccessDenied"),
        ("DescribeAvailabilityZones", "AccessDenied"),
        ("DescribeStacks", "ValidationError"),
        ("GetParameter", "ExpiredToken"),
        ("GetCallerIdentity", "InvalidClientTokenId"),
        ("AssumeRole", "AccessDenied"),
    ],
)
def test_a_failed_calls_message_has_the_id_that_the_log_has(sandbox, project, operation, error):
    project.edit("nodeGroups: {web: {}}")
    profile = through_a_role(project)
    sandbox.fail_calls(operation=operation, error=error)
    said = project.run("apply", "--yes", "-v", *profile, status=1).stderr
    assert [call["operation"] for call in logged(said) if call["id"] == id_in_error(said)] == [operation]
    quiet = project.run("apply", "--yes", *profile, status=1).stderr
    assert logged(quiet) == [] and id_in_error(quiet)


def test_a_check_that_is_skipped_is_reported_once_with_a_calls_id(sandbox, project):
    project.edit("nodeGroups: {a: {ssh: {keyName: one}}, b: {ssh: {keyName: other}}}")
    sandbox.fail_calls("ec2", "DescribeKeyPairs")
    said = project.run("plan", "-v").stderr
    denied = {call["id"] for call in logged(said) if call["operation"] == "DescribeKeyPairs"}
    [shown] = re.findall(r"not checked: .*\[request id ([\w-]+)\]", said)
    assert len(denied) == 2 and shown in denied


def test_a_failed_step_has_its_calls_id_or_cloudformations_whole_reason(sandbox, project):
    project.edit("nodeGroups: {web: {}}")
    sandbox.fail_calls("cloudformation", "CreateStack")
    said = project.run("apply", "--yes", "-v", status=1).stderr
    assert id_in_error(said) in {call["id"] for call in logged(said) if call["operation"] == "CreateStack"}

    sandbox.reset_faults()
    sandbox.fail_resource(resource_type="AWS::EC2::VPC", reason="Too many VPCs")
    error = project.run("apply", "--yes", status=1).stderr.split("error: ")[1]
    stack = re.search(r"Stack (\S+) is now ROLLBACK_COMPLETE", error)[1]
    events = project.aws("cloudformation").describe_stack_events(StackName=stack)["StackEvents"]
    [reason] = [each["ResourceStatusReason"] for each in events if "Too many" in each.get("ResourceStatusReason", "")]
    assert error.splitlines()[0].endswith(": Too many VPCs")
    assert "RequestToken" in reason and reason in error


def test_on_a_terminal_each_call_has_a_line_of_its_own_above_the_progress(project):
    project.edit("nodeGroups: {web: {}}")
    project.env["TERM"] = "xterm"
    on_a_terminal = "import pty, sys; sys.exit(pty.spawn(sys.argv[1:]) and 1)"
    shown = project.run("-c", on_a_terminal, BINARIES / "eksmith", "apply", "--yes", "-v", program="python").stdout
    assert "steps done" in shown
    # What is left of a line once the progress has been erased from it.
    lines = [line.rpartition("\x1b[2K")[2] for line in shown.splitlines() if " ms=" in line]
    assert lines and [line for line in lines if not CALL.match(re.sub(r"\x1b\[\d+[AB]", "", line))] == []
