"""Recording and disturbing calls, identities, and the command line."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from botocore.exceptions import ConnectionClosedError
from handmade import eventually, refused

from eksmith_sandbox import Controls, Credentials


@pytest.mark.parametrize(
    ("service", "operation", "throttled", "denied"),
    [
        ("cloudformation", "list_stacks", "Throttling", "AccessDenied"),
        ("ec2", "describe_vpcs", "RequestLimitExceeded", "UnauthorizedOperation"),
        ("eks", "list_clusters", "TooManyRequestsException", "AccessDeniedException"),
        ("logs", "describe_log_groups", "ThrottlingException", "AccessDeniedException"),
        ("s3", "list_buckets", "SlowDown", "AccessDenied"),
        ("elb", "describe_load_balancers", "Throttling", "AccessDenied"),
        ("elbv2", "describe_load_balancers", "Throttling", "AccessDenied"),
    ],
)
def test_errors_are_spelt_as_each_service_spells_them(sandbox, service, operation, throttled, denied):
    call = getattr(sandbox.client(service, caller=sandbox.default_caller()), operation)
    sandbox.fail_calls(service, times=1)
    assert refused(call).startswith(f"{denied}:")
    call()
    sandbox.throttle(1)
    assert refused(call).startswith(f"{throttled}:")
    getattr(sandbox.client(service), operation)()
    assert [(c.service, c.error) for c in sandbox.calls()] == [(service, denied), (service, None), (service, throttled)]


def test_a_cut_off_applies_the_last_write_and_no_later_one(sandbox):
    ssm = sandbox.client("ssm", caller=sandbox.default_caller())
    sandbox.cut_off_after(2)
    ssm.put_parameter(Name="/cut/1", Value="v", Type="String")
    with ThreadPoolExecutor() as pool:
        withheld = pool.submit(ssm.put_parameter, Name="/cut/2", Value="v", Type="String")
        eventually(sandbox.is_cut_off)
        assert sandbox.leftovers() == ["parameter /cut/1", "parameter /cut/2"]
        assert not withheld.done()
        sandbox.reset_faults()
        assert isinstance(withheld.exception(), ConnectionClosedError)
    assert [call.is_write for call in sandbox.calls()] == [True, True]


def test_the_access_key_decides_the_caller(sandbox):
    caller = sandbox.add_caller("alice", path="/sso/", session="laptop")
    arn = sandbox.client("sts", caller=caller).get_caller_identity()["Arn"]
    assert arn == "arn:aws:sts::111122223333:assumed-role/alice/laptop"
    assert sandbox.client("iam").get_role(RoleName="alice")["Role"]["Arn"] == caller.principal_arn
    stranger = sandbox.client("sts", caller=Credentials("UNKNOWN", ""))
    assert refused(stranger.get_caller_identity).startswith("InvalidClientTokenId")


@pytest.mark.parametrize(
    ("folder", "architecture", "root"),
    [
        ("eks/optimized-ami/1.36/amazon-linux-2023/arm64/nvidia/recommended", "arm64", "/dev/xvda"),
        ("bottlerocket/aws-k8s-1.33-nvidia-fips/x86_64/latest", "x86_64", "/dev/xvda"),
        ("ami-windows-latest/Windows_Server-2025-English-Core-EKS_Optimized-1.35", "x86_64", "/dev/sda1"),
    ],
)
def test_public_parameters_name_images_that_exist(sandbox, folder, architecture, root):
    def newest():
        return sandbox.client("ssm").get_parameter(Name=f"/aws/service/{folder}/image_id")["Parameter"]["Value"]

    first = newest()
    sandbox.publish_images()
    assert newest() != first
    (image,) = sandbox.client("ec2").describe_images(ImageIds=[first])["Images"]
    assert (image["Architecture"], image["RootDeviceName"]) == (architecture, root)


def test_the_command_line_hides_the_users_settings_and_passes_the_status_on():
    script = 'test -z "$AWS_PROFILE" && test "$KUBECONFIG" != mine && exit 7'
    environment = {"AWS_PROFILE": "mine", "KUBECONFIG": "mine", "PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-m", "eksmith_sandbox", "--", "sh", "-c", script]
    assert subprocess.run(command, env=environment).returncode == 7


def test_the_server_ends_when_its_parent_is_killed():
    script = (
        "from eksmith_sandbox import Sandbox\nwith Sandbox() as s: print(s.endpoint, s.directory, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[1], **pipes) as parent:
        endpoint, directory = parent.stdout.readline().split()
        assert Controls(endpoint).calls() == []
        parent.kill()
    eventually(lambda: not Path(directory).exists())
    with pytest.raises(ConnectionError):
        while True:
            Controls(endpoint).calls()
