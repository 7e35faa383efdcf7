"""What a user sees when a run goes wrong, and that the next run puts it right."""

import json
import signal
import socket

import pytest

from eksmith_sandbox.kube.workloads import wait_until
from harness import Project, finish, read_until

REGION = "eu-north-1"
KMS = "Client.InvalidKMSKey.InvalidState: The KMS key provided is in an incorrect state"


class Site(Project):
    """A cluster with the managed group `web` and the self-managed group `own`."""

    def __init__(self, sandbox, directory):
        super().__init__(sandbox, directory, "faults", REGION)
        self.started = []
        self.edit("""
            network: {zones: 2}
            drainer: none
            nodeGroups:
              web: {size: {min: 1, desired: 1, max: 3}}
              own: {type: selfManaged, size: {min: 1, desired: 2, max: 2}}
        """)

    def start(self, *arguments, **options):
        self.started.append(super().start(*arguments, **options))
        return self.started[-1]

    def edited(self, **groups):
        """The flags that lay these settings over the spec, so that a plain apply takes them back."""
        (self.directory / "edit.yaml").write_text(json.dumps({"nodeGroups": groups}))
        return "-f", "eksmith.yaml", "-f", "edit.yaml"

    def failed_apply(self, *flags):
        return self.run("apply", "--yes", *flags, status=1).stderr

    def start_stuck_apply(self):
        """An apply that holds the lease and waits for a node that never joins."""
        self.sandbox.block_joins()
        process = self.start("apply", "--yes", *self.edited(own={"labels": {"edit": str(len(self.started))}}))
        read_until(process, "0 of 1 nodes Ready")
        return process

    def assert_own_is_settled(self):
        group = self.scaling_group("own")
        assert (group["MinSize"], group["DesiredCapacity"], group["MaxSize"]) == (1, 2, 2)
        assert group["SuspendedProcesses"] == []
        assert not {"eksmith:paused", "eksmith:rolling"} & {tag["Key"] for tag in group["Tags"]}


def assert_one_message(said, *words):
    """The cause on one line and the way out on the next, and nothing else."""
    lines = said.splitlines()
    assert len(lines) == 2 and lines[0].startswith("error: ") and "{" not in said, said
    assert all(word in said for word in words), said


@pytest.fixture
def bare(sandbox, tmp_path):
    return Site(sandbox, tmp_path)


@pytest.fixture(scope="module")
def created(sandbox, tmp_path_factory):
    before = sandbox.leftovers(REGION, iam=False)
    site = Site(sandbox, tmp_path_factory.mktemp("site"))
    site.apply()
    yield site
    site.run("destroy", "--yes")
    assert sandbox.leftovers(REGION, iam=False) == before


@pytest.fixture
def site(created):
    """Whatever a test has done to the cluster, a plain apply must bring it back."""
    created.sandbox.reset_calls()
    yield created
    for process in created.started:
        process.kill()
        process.wait()
    created.sandbox.reset_faults()
    created.sandbox.set_time_scale(0)
    created.run("unlock")
    created.apply()
    created.assert_own_is_settled()


@pytest.fixture
def workloads(site):
    workloads = site.workloads("shop")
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
    bare.env |= {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    assert_one_message(bare.failed_apply(), "no AWS credentials", "--profile")
    assert bare.sandbox.calls() == []


def test_a_profile_beats_keys_in_the_environment(bare):
    assert_one_message(bare.failed_apply("--profile", "ci"), "`ci`")
    assert bare.sandbox.calls() == []

    keys = bare.sandbox.add_caller("pipeline").env
    (bare.directory / "keys").write_text("[ci]\n" + "".join(f"{name.lower()} = {key}\n" for name, key in keys.items()))
    bare.env["AWS_SHARED_CREDENTIALS_FILE"] = "keys"
    bare.run("unlock", "--profile", "ci")
    [call] = bare.sandbox.calls()
    assert "pipeline" in call.caller


@pytest.mark.parametrize(("error", "words"), [("ExpiredToken", "have expired"), ("InvalidClientTokenId", "invalid")])
def test_credentials_that_aws_rejects(bare, error, words):
    bare.sandbox.fail_calls(error=error)
    assert_one_message(bare.failed_apply(), words, "ign in again")
    operations = [call.operation for call in bare.sandbox.calls()]
    assert operations.count("GetCallerIdentity") <= 1


def test_a_denied_call_names_its_iam_action(bare):
    bare.sandbox.fail_calls("eks", "DescribeCluster")
    assert_one_message(bare.failed_apply(), "Allow eks:DescribeCluster")
    assert bare.writes() == []


def test_an_endpoint_that_does_not_answer(bare):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        bare.env["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        assert_one_message(bare.failed_apply(), "cannot reach AWS", "refused", "AWS_ENDPOINT_URL")


def test_a_failed_stack_is_reported_by_its_first_cause_and_healed(site):
    edit = site.edited(bad={"size": {"min": 1, "desired": 1}}, web={"size": {"max": 5}})
    site.sandbox.fail_resource(stack=".*-bad-.*", logical_id="LaunchTemplate", reason="Too many launch templates")
    log, error = site.failed_apply(*edit).split("error: ")
    assert error.startswith("create group/bad: LaunchTemplate (AWS::EC2::LaunchTemplate): Too many launch templates")
    assert "done resize group/web" in log

    site.sandbox.throttle(0.2)
    site.run("apply", "--yes", *edit)
    site.run("plan", "--check", *edit)


def test_a_launch_failure_is_named_while_the_stack_is_still_waiting(site):
    site.sandbox.fail_launches("eks-faults-locked-.*", KMS)
    site.sandbox.set_time_scale(0, timeouts=0.006)
    process = site.start("apply", "--yes", *site.edited(locked={}))
    assert KMS in read_until(process, "warning create group/locked")
    assert "AWSServiceRoleForAutoScaling" in process.stderr.readline()
    stacks = site.sandbox.client("cloudformation", REGION).describe_stacks()["Stacks"]
    assert [stack["StackStatus"] for stack in stacks if "-locked-" in stack["StackName"]] == ["CREATE_IN_PROGRESS"]
    read_until(process, "error: create group/locked")
    assert "key policy" in process.stderr.read()
    assert process.wait() == 1


def test_a_second_apply_is_turned_away_until_a_killed_run_expires(site):
    first = site.start_stuck_apply()
    site.sandbox.reset_calls()
    assert_one_message(site.failed_apply(), f"(process {first.pid})", "eksmith unlock")
    first.kill()
    first.wait()
    site.failed_apply()
    assert site.writes() == []

    site.sandbox.age_parameters(60, REGION)
    site.sandbox.reset_faults()
    site.apply()
    assert "No run holds" in site.run("unlock").stderr


def test_of_two_applies_that_claim_an_expired_lease_one_wins(site):
    dead = site.start_stuck_apply()
    dead.kill()
    dead.wait()
    site.sandbox.age_parameters(60, REGION)
    site.sandbox.reset_faults()
    site.run("plan", "--out", "saved.plan")
    site.sandbox.set_latency(0.5)
    site.sandbox.reset_calls()
    rivals = [site.start("apply", "--yes", "--plan", "saved.plan") for _ in range(2)]
    wait_until(lambda: any(rival.poll() is not None for rival in rivals), "one of them to give up")
    site.sandbox.set_latency(0)
    loser, winner = sorted(rivals, key=lambda rival: rival.returncode is None)
    assert f"(process {winner.pid})" in finish(loser, 1).stderr
    finish(winner)
    assert "No run holds" in site.run("unlock").stderr


def test_a_run_that_is_unlocked_stops(site):
    process = site.start_stuck_apply()
    assert f"(process {process.pid})" in site.run("unlock").stderr
    assert "someone unlocked the cluster" in finish(process, 1).stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_roll_resumes_processes_and_frees_the_cluster(site, stop):
    serving = site.instance_ids("own")
    process = site.start_stuck_apply()
    assert [it["ProcessName"] for it in site.scaling_group("own")["SuspendedProcesses"]] == ["AZRebalance"]
    process.send_signal(stop)
    assert "error: interrupted" in finish(process, 1).stderr
    assert site.scaling_group("own")["SuspendedProcesses"] == []
    assert serving < site.instance_ids("own")
    assert "No run holds" in site.run("unlock").stderr


def test_old_nodes_keep_serving_when_new_ones_never_join(site):
    serving = site.instance_ids("own")
    site.sandbox.block_joins()
    failed = site.failed_apply(*site.edited(own={"labels": {"a": "b"}, "update": {"readyTimeout": "1s"}}))
    assert "only 0 of 1 nodes were Ready" in failed and "old nodes are still serving" in failed
    assert site.instance_ids("own") == serving
    site.assert_own_is_settled()


def test_a_roll_that_a_budget_blocks_leaves_the_node_serving_until_forced(site, workloads):
    serving = site.instance_ids("own")
    deploy_on_own(site, workloads, "db", 1, min_available=1)
    edit = site.edited(own={"labels": {"a": "c"}, "update": {"batch": 2, "drainTimeout": "1s"}})
    assert "held by disruption budget shop/db" in site.failed_apply(*edit).split("error: ")[1]
    [pod] = workloads.pods("db")
    [host] = [node for node in workloads.nodes() if node["metadata"]["name"] == pod["spec"]["nodeName"]]
    assert host["spec"]["providerID"].rpartition("/")[2] in serving & site.instance_ids("own")
    assert cordoned(workloads) == []

    assert "by force" in site.run("apply", "--yes", "--force", *edit).stderr
    assert not serving & site.instance_ids("own")
    site.assert_own_is_settled()


def test_drain_keeps_a_budget_and_can_be_undone(site, workloads):
    deploy_on_own(site, workloads, "api", 4, max_unavailable=1)
    site.sandbox.reset_calls()
    with workloads.watch_availability("api") as api:
        report = site.report("drain", "own")
    assert api.lowest == 3
    assert len(report["nodes"]) == len(cordoned(workloads)) == 2
    assert len([pod for pod in report["evicted"] if pod.startswith("shop/")]) == 4
    assert len(site.sandbox.calls()) == 3

    headline = site.run("status").stdout.splitlines()[0]
    assert headline.startswith("Not healthy: ") and "group own has 2 of 2 nodes cordoned" in headline

    # With nowhere left to go, the first pod's replacement never turns Ready.
    blocked = site.run("drain", "web", "--timeout", "1s", status=1)
    assert "held by disruption budget shop/api" in blocked.stderr.split("error: ")[1]
    assert site.run("drain", "own", "web", "--undo").stdout == "Uncordoned 3 nodes.\n"
    assert cordoned(workloads) == []


def test_drain_suggests_the_group_that_was_meant(bare):
    assert "`web`" in bare.run("drain", "wbe", status=2).stderr
    assert bare.sandbox.calls() == []


def test_a_blocked_deletion_sweeps_what_is_ours_and_names_the_rest(site):
    edit = site.edited(ssh={"size": {"min": 0, "desired": 0}, "ssh": {"cidrs": ["10.0.0.0/16"]}})
    site.run("apply", "--yes", *edit)
    outputs = site.report("outputs", *edit)
    held = outputs["nodeGroups"]["ssh"]["remoteAccessSecurityGroupId"]
    ec2 = site.sandbox.client("ec2", REGION)
    where = {"SubnetId": outputs["network"]["privateSubnetIds"][0], "Groups": [held]}
    ec2.create_network_interface(Description="aws-K8S-i-0123", **where)
    foreign = ec2.create_network_interface(Description="appliance", **where)["NetworkInterface"]["NetworkInterfaceId"]

    site.sandbox.set_time_scale(0, timeouts=0.003)
    assert f"{held} is held by {foreign} (appliance). Remove that" in site.failed_apply()
    ec2.delete_network_interface(NetworkInterfaceId=foreign)


def test_destroy_sweeps_what_the_cluster_made_and_nothing_else(project):
    project.apply("{name: swept, region: eu-west-3, network: {zones: 2}, nodeGroups: {web: {}}}")
    outputs = project.outputs()
    vpc, subnets = outputs["network"]["vpcId"], outputs["network"]["privateSubnetIds"]
    ec2, elb, elbv2 = map(project.aws, ["ec2", "elb", "elbv2"])
    owned = [{"Key": "kubernetes.io/cluster/swept", "Value": "owned"}]

    def tagged(kind, **more):
        tags = owned + [{"Key": key, "Value": value} for key, value in more.items()]
        return {"TagSpecifications": [{"ResourceType": kind, "Tags": tags}]}

    group = ec2.create_security_group(GroupName="k8s-elb", Description="-", VpcId=vpc, **tagged("security-group"))
    rule = {"IpProtocol": "-1", "UserIdGroupPairs": [{"GroupId": group["GroupId"]}]}
    ec2.authorize_security_group_ingress(GroupId=outputs["cluster"]["securityGroupId"], IpPermissions=[rule])
    ports = {"Listeners": [{"Protocol": "tcp", "LoadBalancerPort": 80, "InstancePort": 80}]}
    inside = {"Subnets": subnets, "SecurityGroups": [group["GroupId"]], "Tags": owned}
    elb.create_load_balancer(LoadBalancerName="classic", **ports, **inside)
    elbv2.create_load_balancer(Name="current", **inside)
    elbv2.create_target_group(Name="targets", Protocol="HTTP", Port=80, VpcId=vpc, Tags=owned)
    ec2.create_network_interface(SubnetId=subnets[0], **tagged("network-interface"))
    image = project.sandbox.add_image(project.region)
    node = tagged("instance", **{"karpenter.sh/nodepool": "default"})
    ec2.run_instances(ImageId=image, MinCount=1, MaxCount=1, SubnetId=subnets[0], **node)
    volume = ec2.create_volume(AvailabilityZone="eu-west-3a", Size=7, **tagged("volume"))["VolumeId"]
    # The same tag in another VPC is another cluster's.
    other = ec2.create_vpc(CidrBlock="10.9.0.0/16")["Vpc"]["VpcId"]
    elbv2.create_target_group(Name="elsewhere", Protocol="HTTP", Port=80, VpcId=other, Tags=owned)

    assert f"kept volume {volume} (7 GiB)" in project.destroy().stderr
    assert ec2.describe_vpcs(Filters=[{"Name": "vpc-id", "Values": [vpc]}])["Vpcs"] == []
    assert elb.describe_load_balancers()["LoadBalancerDescriptions"] == []
    assert elbv2.describe_load_balancers()["LoadBalancers"] == []
    assert [group["TargetGroupName"] for group in elbv2.describe_target_groups()["TargetGroups"]] == ["elsewhere"]
    running = ec2.describe_instances(Filters=[{"Name": "instance-state-name", "Values": ["running"]}])
    assert running["Reservations"] == []
