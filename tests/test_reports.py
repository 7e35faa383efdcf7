"""outputs, status, kubeconfig and token, and what a plan with nothing to change reads."""

import base64
import json
import os
import stat
from datetime import UTC, datetime, timedelta

import pytest

from eksmith_sandbox import Sandbox
from eksmith_sandbox.kube.workloads import wait_until
from eksmith_sandbox.names import SECRET_KEY
from harness import EKSMITH, Account, Project, finish

SPEC = """
    network: {{zones: 2}}
    oidc: true
    roles:
      shared: {{name: shop-shared}}
    serviceAccounts:
      apps/web:
    defaults:
      size: {{min: 1, max: 2}}
    nodeGroups:
      web:
        role: shared
        ssh: {{keyName: ops, cidrs: [203.0.113.0/24]}}
      own_image:
        type: selfManaged
        os: al2023
        ami: {image}
"""


@pytest.fixture(scope="module")
def sandbox():
    """Its own, since the cluster is never destroyed."""
    with Sandbox() as running:
        yield running


@pytest.fixture(scope="module")
def account(sandbox):
    return Account(sandbox)


@pytest.fixture(scope="module")
def project(sandbox, account, tmp_path_factory):
    project = Project(sandbox, tmp_path_factory.mktemp("shop"))
    account.ec2.create_key_pair(KeyName="ops")
    project.write_completed(SPEC.format(image=sandbox.add_image(account.region, root_device="/dev/sdq"))).apply()
    return project


def test_outputs_are_what_aws_has(project, account, sandbox):
    outputs = project.report("outputs")
    cluster = account.eks.describe_cluster(name="shop")["cluster"]
    for key in ("name", "arn", "version", "endpoint"):
        assert outputs["cluster"][key] == cluster[key]
    assert outputs["cluster"]["certificateAuthority"] == cluster["certificateAuthority"]["data"]
    assert outputs["cluster"]["securityGroupId"] == cluster["resourcesVpcConfig"]["clusterSecurityGroupId"]
    providers = account.iam.list_open_id_connect_providers()["OpenIDConnectProviderList"]
    assert providers == [{"Arn": outputs["cluster"]["oidcProviderArn"]}]
    assert set(outputs["network"]["privateSubnetIds"]) == set(cluster["resourcesVpcConfig"]["subnetIds"])
    assert len(outputs["network"]["publicSubnetIds"]) == 2

    web, own = outputs["nodeGroups"]["web"], outputs["nodeGroups"]["own_image"]
    managed = account.eks.describe_nodegroup(clusterName="shop", nodegroupName=web["name"])["nodegroup"]
    assert (web["arn"], web["roleArn"]) == (managed["nodegroupArn"], managed["nodeRole"])
    assert web["autoScalingGroups"] == [group["name"] for group in managed["resources"]["autoScalingGroups"]]
    assert web["launchTemplateId"] == managed["launchTemplate"]["id"]
    assert web["securityGroupIds"] == [outputs["cluster"]["nodeSecurityGroupId"], web["remoteAccessSecurityGroupId"]]
    assert outputs["roles"] == {"shared": {"roleName": "shop-shared", "roleArn": managed["nodeRole"]}}
    profile = account.iam.get_instance_profile(InstanceProfileName=own["instanceProfile"])["InstanceProfile"]
    assert (own["type"], own["roleArn"]) == ("selfManaged", profile["Roles"][0]["Arn"])
    for arn in (outputs["serviceAccounts"]["apps/web"]["roleArn"], outputs["cluster"]["drainerRoleArn"]):
        assert account.iam.get_role(RoleName=arn.rpartition("/")[2])["Role"]["Arn"] == arn

    assert f"nodeGroups.web.roleArn = {managed['nodeRole']}" in project.run("outputs").stdout.splitlines()
    assert not any(call.is_write for call in sandbox.calls())


def test_status_counts_ready_nodes_and_names_what_is_missing(project, sandbox):
    status = project.report("status")
    assert (status["healthy"], status["version"], status["heldBy"], status["stacks"]) == (True, "1.36", None, [])
    assert {key: group["ready"] for key, group in status["nodeGroups"].items()} == {"own_image": 1, "web": 1}
    assert status["addons"]["coredns"]["status"] == "ACTIVE"
    assert project.run("status").stdout.startswith("Healthy: shop in eu-west-1")

    outsider = project.report("status", env=sandbox.add_caller("outsider").env)
    assert outsider["nodeGroups"]["web"]["ready"] is None
    assert "access entry" in outsider["kubernetesError"]

    (project.directory / "more.yaml").write_text("nodeGroups: {later: }")
    status = project.report("status", "-f", "eksmith.yaml", "-f", "more.yaml")
    assert (status["healthy"], status["missing"]) == (False, ["group/later"])


def test_status_names_a_run_under_way_and_a_stack_that_failed(sandbox, tmp_path):
    project = Project(sandbox, tmp_path, "failing").write_completed("")
    sandbox.set_time_scale(0.02)
    sandbox.fail_resource(resource_type="AWS::EC2::NatGateway")
    with project.start("apply", "--yes") as run:
        wait_until(lambda: f"process {run.pid}" in (project.report("status")["heldBy"] or ""), "the lease")
        sandbox.set_time_scale(0)
        finish(run, status=1)
    status = project.report("status")
    assert (run.returncode, status["healthy"], status["heldBy"]) == (1, False, None)
    assert [(stack["part"], stack["status"]) for stack in status["stacks"]] == [("egress", "ROLLBACK_COMPLETE")]
    assert "ROLLBACK_COMPLETE" in project.run("status").stdout


def test_without_a_cluster_there_is_one_clear_message(project):
    (project.directory / "other.yaml").write_text("name: other")
    files = ("-f", "eksmith.yaml", "-f", "other.yaml")
    for command in ("outputs", "kubeconfig"):
        assert "no cluster other in eu-west-1" in project.run(command, *files, status=1).stderr
    assert project.report("status", *files)["status"] is None


def test_a_settled_plan_is_cheap_and_the_same_whoever_runs_it_and_whatever_has_gone(project, account, sandbox):
    project.run("plan", "--check")
    assert len(sandbox.calls()) <= 2 + 15, [call.operation for call in sandbox.calls()]
    project.run("plan", "--check", env=sandbox.add_caller("colleague").env)
    account.ec2.delete_key_pair(KeyName="ops")
    account.ec2.deregister_image(ImageId=project.spec["nodeGroups"]["own_image"]["ami"])
    project.run("plan", "--check")


def test_outputs_have_what_karpenter_is_installed_with(project, account, sandbox):
    (project.directory / "karpenter.yaml").write_text("autoscaler: karpenter")
    files = ("-f", "eksmith.yaml", "-f", "karpenter.yaml")
    assert project.report("outputs", *files)["karpenter"] is None
    project.run("apply", "--yes", *files)
    karpenter = project.report("outputs", *files)["karpenter"]
    queue = karpenter["helmValues"]["settings"]["interruptionQueue"]
    assert sandbox.client("sqs", account.region).get_queue_url(QueueName=queue)["QueueUrl"].endswith(queue)
    role = account.iam.get_role(RoleName=karpenter["nodeRoleName"])["Role"]["Arn"]
    assert role in account.eks.list_access_entries(clusterName="shop")["accessEntries"]
    project.run("apply", "--yes")


def test_a_stack_from_a_newer_eksmith_says_to_upgrade(project, account, sandbox):
    template = {
        "Resources": {"Nothing": {"Type": "AWS::CloudFormation::WaitConditionHandle"}},
        "Outputs": {"EksmithFormat": {"Value": "2"}},
    }
    tags = [{"Key": "eksmith:owner", "Value": "future"}, {"Key": "eksmith:part", "Value": "network"}]
    stacks = sandbox.client("cloudformation", account.region)
    stacks.create_stack(StackName="future", TemplateBody=json.dumps(template), Tags=tags)
    stacks.get_waiter("stack_create_complete").wait(StackName="future", WaiterConfig={"Delay": 0.1})
    (project.directory / "future.yaml").write_text("name: future")
    assert "Upgrade eksmith" in project.run("plan", "-f", "eksmith.yaml", "-f", "future.yaml", status=1).stderr


def test_kubeconfig_keeps_the_file_and_its_link_and_kubectl_gets_in(project, tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    project.kubectl_with(real, "config", "set-cluster", "lab", "--server=https://lab.example")
    project.kubectl_with(real, "config", "set-credentials", "me", "--token=0123")
    real.write_text("# Mine.\n" + real.read_text())
    real.chmod(0o644)
    link.symlink_to("real")
    listed = {"KUBECONFIG": os.pathsep.join(["", str(link), str(tmp_path / "second")])}
    project.run("kubeconfig", env=listed)

    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "real"]
    assert link.is_symlink() and stat.S_IMODE(real.stat().st_mode) == 0o600
    assert real.read_text().startswith("# Mine.\n")
    config = json.loads(project.kubectl_with(link, "config", "view", "--raw", "-o", "json"))
    assert {"name": "me", "user": {"token": "0123"}} in config["users"]
    assert len(config["clusters"]) == 2
    assert len(project.kubectl_with(link, "get", "nodes", "-o", "name").split()) == 2
    first = real.read_text()
    project.run("kubeconfig", env=listed)
    assert real.read_text() == first


def test_kubeconfig_goes_home_or_to_standard_output(project, tmp_path):
    homely = {"KUBECONFIG": None, "HOME": str(tmp_path)}
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/eksmith").symlink_to(EKSMITH)
    homely["PATH"] = str(tmp_path / "bin")
    printed = project.run("kubeconfig", "--print", env=homely).stdout
    assert f"command: {tmp_path}/bin/eksmith" in printed and not (tmp_path / ".kube").exists()
    project.run("kubeconfig", env=homely)
    assert (tmp_path / ".kube/config").read_text() == printed


@pytest.mark.parametrize("by", ["flag", "variable"])
def test_kubeconfig_remembers_the_profile(project, sandbox, tmp_path, by):
    keys = f"aws_access_key_id = {sandbox.default_caller().access_key}\naws_secret_access_key = {SECRET_KEY}\n"
    (sandbox.directory / "aws-credentials").write_text(f"[prod]\n{keys}")
    keyless = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
    flags, variables = (["--profile", "prod"], {}) if by == "flag" else ([], {"AWS_PROFILE": "prod"})
    project.run("kubeconfig", "--out", tmp_path / "config", *flags, env=keyless | variables)
    assert project.kubectl_with(tmp_path / "config", "get", "nodes", "-o", "name", env=keyless)


def test_kubeconfig_leaves_alone_what_is_not_one(project, tmp_path):
    notes, pipe = tmp_path / "notes", tmp_path / "pipe"
    notes.write_text("users: [unclosed")
    os.mkfifo(pipe)
    for path in (notes, pipe, tmp_path):
        assert "is left as it is" in project.run("kubeconfig", "--out", path, status=2).stderr
    assert notes.read_text() == "users: [unclosed" and pipe.is_fifo()


def test_token_needs_no_spec_and_makes_no_call(sandbox, tmp_path):
    nowhere, command = Project(sandbox, tmp_path), ("token", "--cluster", "shop", "--region", "cn-north-1")
    credential = json.loads(nowhere.run(*command).stdout)
    assert sandbox.calls() == []
    assert (credential["kind"], credential["apiVersion"]) == ("ExecCredential", "client.authentication.k8s.io/v1")
    url = base64.urlsafe_b64decode(credential["status"]["token"].removeprefix("k8s-aws-v1.") + "==")
    assert url.startswith(b"https://sts.cn-north-1.amazonaws.com.cn/")
    expires = datetime.strptime(credential["status"]["expirationTimestamp"], "%Y-%m-%dT%H:%M:%S%z")
    assert timedelta(0) < expires - datetime.now(UTC) < timedelta(minutes=15)

    beta = "client.authentication.k8s.io/v1beta1"
    asked = {"KUBERNETES_EXEC_INFO": json.dumps({"apiVersion": beta})}
    assert json.loads(nowhere.run(*command, env=asked).stdout)["apiVersion"] == beta
    keyless = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
    assert "no AWS credentials" in nowhere.run(*command, status=1, env=keyless).stderr
