"""What a user sees when a run goes wrong, and that the next run puts it right."""

import json
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from eksmith_sandbox.kube import Workloads
from eksmith_sandbox.kube.workloads import wait_until

BINARY = Path(__file__).parent.parent / "target/debug/eksmith"
REGION = "eu-north-1"
KMS = "Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state"


class Site:
    """A cluster with the managed group `web` and the self-managed group `own`. Edits are overlay files."""

    def __init__(self, sandbox, folder):
        self.sandbox, self.folder, self.started = sandbox, folder, []
        groups = {"web": {"size": {"min": 1, "desired": 1, "max": 3}}}
        groups["own"] = {"type": "selfManaged", "size": {"min": 1, "desired": 2, "max": 2}}
        spec = {"name": "faults", "region": REGION, "version": "1.36", "drainer": "none", "nodeGroups": groups}
        (folder / "eksmith.yaml").write_text(json.dumps(spec | {"network": {"zones": 2}}))

    def start(self, *command, groups=None, env=None):
        files = ["-f", "eksmith.yaml"]
        if groups:
            (self.folder / "edit.yaml").write_text(json.dumps({"nodeGroups": groups}))
            files += ["-f", "edit.yaml"]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = subprocess.Popen([BINARY, *command, *files], cwd=self.folder, env=env or self.sandbox.env, **pipes)
        self.started.append(process)
        return process

    def run(self, *command, status=0, **options):
        return finish(self.start(*command, **options), status)

    def apply(self, **options):
        return self.run("apply", "--yes", **options)

    def start_stuck_apply(self):
        """An apply that holds the lease and waits for a node that never joins."""
        self.sandbox.block_joins()
        process = self.start("apply", "--yes", groups={"own": {"labels": {"edit": str(len(self.started))}}})
        read_until(process, "0 of 1 nodes Ready")
        return process

    def own(self):
        groups = self.sandbox.client("autoscaling", REGION).describe_auto_scaling_groups()["AutoScalingGroups"]
        [group] = [group for group in groups if group["AutoScalingGroupName"].startswith("faults-own-")]
        return group

    def own_instances(self):
        return {it["InstanceId"] for it in self.own()["Instances"] if it["LifecycleState"] == "InService"}

    def assert_own_is_settled(self):
        group = self.own()
        assert (group["MinSize"], group["DesiredCapacity"], group["MaxSize"]) == (1, 2, 2)
        assert group["SuspendedProcesses"] == []
        assert not {"eksmith:paused", "eksmith:rolling"} & {tag["Key"] for tag in group["Tags"]}

    def writes(self):
        return [call.operation for call in self.sandbox.calls() if call.is_write]


def finish(process, status):
    process.out, process.err = process.communicate(timeout=120)
    assert process.returncode == status, process.err
    return process


def read_until(process, text):
    seen = []
    for line in process.stderr:
        seen.append(line)
        if text in line:
            return line
    pytest.fail(f"it ended without saying {text!r}:\n{''.join(seen)}")


def assert_one_message(process, *words):
    """The cause on one line and the way out on the next, and nothing else."""
    lines = process.err.splitlines()
    assert len(lines) == 2 and lines[0].startswith("error: ") and "{" not in process.err, process.err
    assert all(word in process.err for word in words), process.err


@pytest.fixture
def bare(sandbox, tmp_path):
    return Site(sandbox, tmp_path)


@pytest.fixture(scope="module")
def created(sandbox, tmp_path_factory):
    site = Site(sandbox, tmp_path_factory.mktemp("site"))
    site.apply()
    yield site
    site.run("destroy", "--yes")
    assert sandbox.leftovers(REGION, iam=False) == []


@pytest.fixture
def site(created):
    """Whatever a test has done to the cluster, a plain apply must bring it back."""
    created.sandbox.reset_calls()
    yield created
    for process in created.started:
        process.kill()
        process.wait()
    created.sandbox.reset_faults()
    created.run("unlock")
    created.apply()
    created.assert_own_is_settled()


@pytest.fixture
def workloads(site):
    workloads = Workloads(site.sandbox.admin_kubeconfig("faults", REGION), "shop")
    yield workloads
    for collection in (
        "apis/policy/v1/namespaces/shop/poddisruptionbudgets",
        "apis/apps/v1/namespaces/shop/deployments",
    ):
        workloads.api.call("DELETE", f"/{collection}")
    wait_until(lambda: not workloads.pods(), "the pods to go")
    workloads.api.close()


def deploy_on_own(site, workloads, name, replicas, **budget):
    site.run("drain", "web")
    workloads.deploy(name, replicas, **budget)
    workloads.await_ready(name)
    site.run("drain", "web", "--undo")


def cordoned(workloads):
    return [node for node in workloads.nodes() if node["spec"].get("unschedulable")]


def test_missing_credentials(bare):
    env = {name: value for name, value in bare.sandbox.env.items() if "ACCESS_KEY" not in name}
    assert_one_message(bare.run("plan", env=env, status=1), "no AWS credentials", "--profile")
    assert bare.sandbox.calls() == []


def test_a_profile_beats_keys_in_the_environment(bare):
    assert_one_message(bare.run("plan", "--profile", "ci", status=1), "`ci`")
    assert bare.sandbox.calls() == []

    keys = bare.sandbox.add_caller("pipeline").env
    (bare.folder / "keys").write_text("[ci]\n" + "".join(f"{name.lower()} = {key}\n" for name, key in keys.items()))
    bare.run("unlock", "--profile", "ci", env=bare.sandbox.env | {"AWS_SHARED_CREDENTIALS_FILE": "keys"})
    [call] = bare.sandbox.calls()
    assert "pipeline" in call.caller


@pytest.mark.parametrize(("error", "words"), [("ExpiredToken", "have expired"), ("InvalidClientTokenId", "invalid")])
def test_credentials_that_aws_rejects(bare, error, words):
    bare.sandbox.fail_calls(error=error)
    assert_one_message(bare.apply(status=1), words, "ign in again")
    operations = [call.operation for call in bare.sandbox.calls()]
    assert operations.count("GetCallerIdentity") <= 1


def test_a_denied_call_names_its_iam_action(bare):
    bare.sandbox.fail_calls("eks", "DescribeCluster")
    assert_one_message(bare.apply(status=1), "Allow eks:DescribeCluster")
    assert bare.writes() == []


def test_an_endpoint_that_does_not_answer(bare):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        env = bare.sandbox.env | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{not_listening.getsockname()[1]}"}
        assert_one_message(bare.run("plan", env=env, status=1), "cannot reach AWS", "refused", "AWS_ENDPOINT_URL")


def test_a_failed_stack_is_reported_by_its_first_cause_and_healed(site):
    groups = {"bad": {"size": {"min": 1, "desired": 1}}, "web": {"size": {"max": 5}}}
    site.sandbox.fail_resource(stack=".*-bad-.*", logical_id="LaunchTemplate", reason="Too many launch templates")
    log, error = site.apply(groups=groups, status=1).err.split("error: ")
    assert error.startswith("create group/bad: LaunchTemplate (AWS::EC2::LaunchTemplate): Too many launch templates")
    assert "done resize group/web" in log

    site.sandbox.throttle(0.2)
    site.apply(groups=groups)
    site.run("plan", "--check", groups=groups)


def test_a_launch_failure_is_named_while_the_stack_is_still_waiting(site):
    site.sandbox.fail_launches("eks-faults-locked-.*", KMS)
    site.sandbox.set_time_scale(0, timeouts=0.006)
    process = site.start("apply", "--yes", groups={"locked": {}})
    assert KMS in read_until(process, "warning create group/locked")
    assert "AWSServiceRoleForAutoScaling" in process.stderr.readline()
    stacks = site.sandbox.client("cloudformation", REGION).describe_stacks()["Stacks"]
    assert [stack["StackStatus"] for stack in stacks if "-locked-" in stack["StackName"]] == ["CREATE_IN_PROGRESS"]
    read_until(process, "error: create group/locked")
    assert "key policy" in process.stderr.read()
    assert process.wait() == 1
    site.sandbox.set_time_scale(0)


def test_a_second_apply_is_turned_away_until_a_killed_run_expires(site):
    first = site.start_stuck_apply()
    site.sandbox.reset_calls()
    assert_one_message(site.apply(status=1), f"(process {first.pid})", "eksmith unlock")
    first.kill()
    first.wait()
    site.apply(status=1)
    assert site.writes() == []

    site.sandbox.age_parameters(60, REGION)
    site.sandbox.reset_faults()
    site.apply()
    assert "No run holds" in site.run("unlock").err


def test_of_two_applies_that_claim_an_expired_lease_one_wins(site):
    dead = site.start_stuck_apply()
    dead.kill()
    dead.wait()
    site.sandbox.age_parameters(60, REGION)
    site.sandbox.reset_faults()
    site.run("plan", "--out", "saved.plan")
    site.sandbox.set_latency(0.5)
    site.sandbox.reset_calls()
    command = [BINARY, "apply", "--yes", "--plan", "saved.plan"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    rivals = [subprocess.Popen(command, cwd=site.folder, env=site.sandbox.env, **pipes) for _ in range(2)]
    site.started += rivals
    wait_until(lambda: any(rival.poll() is not None for rival in rivals), "one of them to give up")
    site.sandbox.set_latency(0)
    loser, winner = sorted(rivals, key=lambda rival: rival.returncode is None)
    assert f"(process {winner.pid})" in finish(loser, 1).err
    finish(winner, 0)
    assert "No run holds" in site.run("unlock").err


def test_a_run_that_is_unlocked_stops(site):
    process = site.start_stuck_apply()
    assert f"(process {process.pid})" in site.run("unlock").err
    assert "someone unlocked the cluster" in finish(process, 1).err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_roll_resumes_processes_and_frees_the_cluster(site, stop):
    serving = site.own_instances()
    process = site.start_stuck_apply()
    assert [it["ProcessName"] for it in site.own()["SuspendedProcesses"]] == ["AZRebalance"]
    process.send_signal(stop)
    assert "error: interrupted" in finish(process, 1).err
    assert site.own()["SuspendedProcesses"] == []
    assert serving < site.own_instances()
    assert "No run holds" in site.run("unlock").err


def test_old_nodes_keep_serving_when_new_ones_never_join(site):
    serving = site.own_instances()
    site.sandbox.block_joins()
    failed = site.apply(groups={"own": {"labels": {"a": "b"}, "update": {"readyTimeout": "1s"}}}, status=1)
    assert "only 0 of 1 nodes were Ready" in failed.err and "old nodes are still serving" in failed.err
    assert site.own_instances() == serving
    site.assert_own_is_settled()


def test_a_roll_that_a_budget_blocks_leaves_the_node_serving_until_forced(site, workloads):
    serving = site.own_instances()
    deploy_on_own(site, workloads, "db", 1, min_available=1)
    groups = {"own": {"labels": {"a": "c"}, "update": {"batch": 2, "drainTimeout": "1s"}}}
    assert "held by disruption budget shop/db" in site.apply(groups=groups, status=1).err.split("error: ")[1]
    assert serving <= site.own_instances()
    assert cordoned(workloads) == []

    assert "by force" in site.run("apply", "--yes", "--force", groups=groups).err
    assert not serving & site.own_instances()
    site.assert_own_is_settled()


def test_drain_keeps_a_budget_and_can_be_undone(site, workloads):
    deploy_on_own(site, workloads, "api", 4, max_unavailable=1)
    site.sandbox.reset_calls()
    with workloads.watch_availability("api") as api:
        report = json.loads(site.run("drain", "own", "--format", "json").out)
    assert api.lowest == 3
    assert len(report["nodes"]) == len(cordoned(workloads)) == 2
    assert len([pod for pod in report["evicted"] if pod.startswith("shop/")]) == 4
    assert len(site.sandbox.calls()) == 3

    # With nowhere left to go, the first pod's replacement never turns Ready.
    blocked = site.run("drain", "web", "--timeout", "1s", status=1)
    assert "held by disruption budget shop/api" in blocked.err.split("error: ")[1]
    assert site.run("drain", "own", "web", "--undo").out == "Uncordoned 3 nodes.\n"
    assert cordoned(workloads) == []


def test_drain_suggests_the_group_that_was_meant(bare):
    assert "`web`" in bare.run("drain", "wbe", status=2).err
    assert bare.sandbox.calls() == []


def test_a_blocked_deletion_sweeps_what_is_ours_and_names_the_rest(site):
    groups = {"ssh": {"size": {"min": 0, "desired": 0}, "ssh": {"cidrs": ["10.0.0.0/16"]}}}
    site.apply(groups=groups)
    outputs = json.loads(site.run("outputs", "--format", "json", groups=groups).out)
    held = outputs["nodeGroups"]["ssh"]["remoteAccessSecurityGroupId"]
    ec2 = site.sandbox.client("ec2", REGION)
    where = {"SubnetId": outputs["network"]["privateSubnetIds"][0], "Groups": [held]}
    ec2.create_network_interface(Description="aws-K8S-i-0123", **where)
    foreign = ec2.create_network_interface(Description="appliance", **where)["NetworkInterface"]["NetworkInterfaceId"]

    assert f"{held} is held by {foreign} (appliance). Remove that" in site.apply(status=1).err
    ec2.delete_network_interface(NetworkInterfaceId=foreign)
