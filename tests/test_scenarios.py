"""The files of tests/scenarios, from plan to destroy, read back through AWS's APIs and Kubernetes."""

import base64
import json
from contextlib import contextmanager

from eksmith_sandbox.kube.workloads import wait_until
from harness import BINARIES, Account, tags
from harness.account import first_subnets


@contextmanager
def whole_life(project, *overlay):
    sandbox, before = project.sandbox, project.leftovers()
    files = ["-f", "eksmith.yaml", *overlay]
    sandbox.reset_calls()
    shown = project.run("plan", "--check", *files, status=3).stdout
    assert f"{project.name} in {project.region}, account 111122223333" in shown
    assert "--yes" in project.run("apply", *files, status=2).stderr
    assert project.writes() == []
    project.run("apply", "--yes", *files)
    sandbox.reset_calls()
    assert "Nothing to change" in project.run("apply", "--yes", *files).stdout
    assert project.writes() == []
    yield project.outputs()
    project.destroy()
    assert project.leftovers() == before
    assert "Nothing to change" in project.destroy().stdout


def test_node_roles(sandbox, project):
    legacy = Account(sandbox).role("legacy-nodes", path="/platform/")
    with whole_life(project.scenario("node-roles")) as outputs:
        roles = {key: project.managed_group(key)["nodeRole"] for key in outputs["nodeGroups"]}
        shared = "arn:aws:iam::111122223333:role/roles-demo-queue-workers"
        assert (roles["ingest"], roles["export"], roles["legacy"]) == (shared, shared, legacy)
        assert outputs["roles"]["queue-workers"] == {"roleName": "roles-demo-queue-workers", "roleArn": shared}
        assert {"AmazonSQSFullAccess", "AmazonEKSWorkerNodePolicy"} <= project.attached_policies(
            "roles-demo-queue-workers"
        )
        reports = outputs["nodeGroups"]["reports"]["roleName"]
        policy = project.aws("iam").get_role_policy(RoleName=reports, PolicyName="read-reports")["PolicyDocument"]
        assert policy["Statement"][0]["Resource"] == "arn:aws:s3:::reports-demo/*"
        assert project.managed_group("ingest")["amiType"] == "AL2023_ARM_64_STANDARD"
        assert project.launch_data("ingest")["MetadataOptions"]["HttpPutResponseHopLimit"] == 2
        subnets = project.aws("ec2").describe_subnets(SubnetIds=outputs["network"]["privateSubnetIds"])["Subnets"]
        assert sorted(subnet["AvailabilityZone"] for subnet in subnets) == ["ap-northeast-2a", "ap-northeast-2c"]
        assert len(project.ready_nodes()) == 4


def test_groups_by_name(project):
    with whole_life(project.scenario("groups-by-name")) as outputs:
        assert sorted(outputs["nodeGroups"]) == ["canary", "group1", "group2"]
        assert project.cluster()["resourcesVpcConfig"]["publicAccessCidrs"] == ["203.0.113.0/24"]
        group = project.managed_group("group2")
        assert (group["capacityType"], group["instanceTypes"]) == ("SPOT", ["c5.xlarge", "c5a.xlarge", "c6i.xlarge"])
        assert group["labels"] == {"environment": "test", "workload": "batch"}
        disk = project.launch_data("group2")["BlockDeviceMappings"][0]["Ebs"]
        assert (disk["VolumeSize"], disk["Throughput"], disk["Encrypted"]) == (50, 250, True)
        [reservation, *_] = project.aws("ec2").describe_instances(InstanceIds=[*project.instance_ids("group2")])[
            "Reservations"
        ]
        for found in (
            group["tags"],
            tags(project.scaling_group("group2")["Tags"]),
            tags(reservation["Instances"][0]["Tags"]),
        ):
            assert {"cost-centre": "4711", "owner": "data"}.items() <= found.items()
        assert project.managed_group("canary")["scalingConfig"] == {"minSize": 0, "desiredSize": 0, "maxSize": 2}
        labels = [node["metadata"]["labels"] for node in project.ready_nodes()]
        assert sorted(each.get("workload", "") for each in labels) == ["", "", "batch", "batch"]


def test_kubelet_on_managed(sandbox, project):
    ids = Account(sandbox, "eu-central-1").scenario_network()
    developer = sandbox.add_caller("developer").principal_arn
    with whole_life(project.scenario("kubelet-on-managed", ids)) as outputs:
        cluster, eks = project.cluster(), project.aws("eks")
        access = cluster["resourcesVpcConfig"]
        assert (access["endpointPublicAccess"], access["endpointPrivateAccess"]) == (False, True)
        assert sorted(access["subnetIds"]) == sorted(ids[f"subnet-0123456789abcdef{n}"] for n in (0, 1))
        assert cluster["kubernetesNetworkConfig"]["serviceIpv4Cidr"] == "172.20.0.0/16"
        assert [len(each["types"]) for each in cluster["logging"]["clusterLogging"] if each["enabled"]] == [5]
        provider = project.aws("iam").get_open_id_connect_provider(
            OpenIDConnectProviderArn=outputs["cluster"]["oidcProviderArn"]
        )
        assert cluster["identity"]["oidc"]["issuer"].endswith(provider["Url"])
        [policy] = eks.list_associated_access_policies(clusterName=project.name, principalArn=developer)[
            "associatedAccessPolicies"
        ]
        assert policy["policyArn"].endswith("/AmazonEKSEditPolicy")
        assert policy["accessScope"] == {"type": "namespace", "namespaces": ["apps"]}

        cni = json.loads(
            eks.describe_addon(clusterName=project.name, addonName="vpc-cni")["addon"]["configurationValues"]
        )
        assert cni["env"]["ENABLE_PREFIX_DELEGATION"] == cni["env"]["AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG"] == "true"
        pods = {
            "eu-central-1a": {"id": ids["subnet-0123456789abcdef2"]},
            "eu-central-1b": {"id": ids["subnet-0123456789abcdef3"]},
        }
        assert cni["eniConfig"]["subnets"] == pods
        launch = project.launch_data("workers")
        assert sorted(launch["SecurityGroupIds"]) == sorted(
            [access["clusterSecurityGroupId"], ids["sg-0123456789abcdef0"]]
        )
        user_data = base64.b64decode(launch["UserData"]).decode()
        for setting in "169.254.20.10", "--v=3", "sysctl -w vm.max_map_count=262144":
            assert setting in user_data
        assert tags(project.scaling_group("workers")["Tags"])["rota"] == "platform"
        assert project.managed_group("workers")["instanceTypes"] == ["m6i.large"]
        assert [node["status"]["capacity"]["pods"] for node in project.workloads().nodes()] == ["110", "110"]
        assert "MaxPods" not in project.run("status").stdout
        (project.directory / "fewer.yaml").write_text("nodeGroups: {workers: {kubelet: {maxPods: 12}}}")
        status = project.run("status", "-f", "eksmith.yaml", "-f", "fewer.yaml", status=None)
        assert "nodes take 110 pods, and `kubelet.maxPods` is 12" in status.stdout


def test_self_managed_cluster_whose_function_drains_before_an_instance_ends(sandbox, project, drainer_package):
    ids = Account(sandbox, "ap-southeast-2").scenario_network()
    admins = [sandbox.add_caller(name).principal_arn for name in ("platform-admin", "on-call")]
    project.scenario("self-managed-cluster", ids)
    assert "cargo xtask dist" in project.run("apply", "--yes", status=2).stderr
    (project.directory / "package.yaml").write_text(f"drainer: {{kind: lambda, package: {drainer_package}}}")
    with whole_life(project, "-f", "package.yaml") as outputs:
        assert set(admins) <= set(project.aws("eks").list_access_entries(clusterName="staging")["accessEntries"])
        assert outputs["cluster"]["drainerRoleArn"].startswith("arn:aws:iam::111122223333:role/")
        launch = project.launch_data("nodes")
        assert launch["SecurityGroupIds"] == [outputs["cluster"]["nodeSecurityGroupId"]]
        assert (launch["KeyName"], launch["Monitoring"]) == ("ops", {"Enabled": True})
        assert "AmazonSSMManagedInstanceCore" in project.attached_policies(outputs["nodeGroups"]["nodes"]["roleName"])
        assert len(project.ready_nodes()) == 2

        # While a budget holds the pods, the instance waits for the function.
        workloads, scaling = project.workloads(), project.aws("autoscaling")
        workloads.deploy("web", 4, min_available=4)
        workloads.await_ready("web")
        node = next(
            node
            for node in workloads.nodes()
            if node["metadata"]["name"] == workloads.pods("web")[0]["spec"]["nodeName"]
        )
        instance = node["spec"]["providerID"].rsplit("/", 1)[1]

        def states():
            return {each["InstanceId"]: each["LifecycleState"] for each in project.scaling_group("nodes")["Instances"]}

        with workloads.watch_availability("web") as availability:
            scaling.terminate_instance_in_auto_scaling_group(InstanceId=instance, ShouldDecrementDesiredCapacity=True)
            wait_until(lambda: any(each["spec"].get("unschedulable") for each in workloads.nodes()), "the cordon")
            assert states()[instance] == "Terminating:Wait"
            budget = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/web"
            workloads.api.call("PATCH", budget, {"spec": {"minAvailable": 3}})
            wait_until(lambda: instance not in states(), "the instance to end")
            workloads.await_ready("web")
        assert availability.lowest == 3
        [completed] = [call for call in sandbox.calls() if call.operation == "CompleteLifecycleAction"]
        assert completed.caller.split("/")[1] == outputs["cluster"]["drainerRoleArn"].split("/")[-1]


def test_attach_node_group(sandbox, project):
    ids = Account(sandbox, "us-east-1").scenario_network()
    Account(sandbox, "us-east-1").cluster("eks-cluster", first_subnets(ids))
    # The Pod Identity agent may serve others by now, and so it stays.
    project.scenario("attach-node-group", ids).apply()
    outputs = project.outputs()["nodeGroups"]["batch"]
    assert len(project.ready_nodes()) == 2
    disk = project.launch_data("batch")["BlockDeviceMappings"][0]["Ebs"]
    assert (disk["VolumeType"], disk["Iops"], disk["KmsKeyId"]) == ("io1", 1000, "alias/aws/ebs")
    [ssh] = project.aws("ec2").describe_security_groups(GroupIds=[outputs["remoteAccessSecurityGroupId"]])[
        "SecurityGroups"
    ]
    [rule] = ssh["IpPermissions"]
    assert (rule["FromPort"], rule["IpRanges"], rule["UserIdGroupPairs"][0]["GroupId"]) == (
        22,
        [],
        ids["sg-0123456789abcdef0"],
    )
    assert tags(project.scaling_group("batch")["Tags"])["team"] == "batch"
    deployments = project.kubectl("get", "deployments", "-n", "kube-system", "-l", "eksmith.io/owner")["items"]
    images = sorted(
        each["spec"]["template"]["spec"]["containers"][0]["image"].rsplit("/", 1)[1] for each in deployments
    )
    assert images[0].startswith("aws-node-termination-handler:") and images[1].startswith("cluster-autoscaler:v1.36.")

    project.destroy()
    assert project.cluster()["status"] == "ACTIVE"
    assert project.kubectl("get", "nodes,deployments,clusterroles", "-A", "-l", "eksmith.io/owner")["items"] == []
    assert project.aws("cloudformation").describe_stacks()["Stacks"] == []
    assert project.aws("eks").list_addons(clusterName=project.name)["addons"] == ["eks-pod-identity-agent"]
    assert "Nothing to change" in project.destroy().stdout


def test_text_beyond_ascii_rolls_no_node_and_add_ons_preserve_only_in_updates(project):
    project.apply("{name: unicode, region: eu-north-1, tags: {site: Zürich}, nodeGroups: {a: {size: {desired: 1}}}}")
    project.edit("{defaults: {labels: {tier: web}}, addons: {kube-proxy: {config: {mode: ipvs}}}}")
    assert project.changes()["group/a"]["effect"] == "inPlace"
    project.apply()
    assert project.managed_group("a")["tags"]["site"] == "Zürich"
    stacks = {
        tags(stack["Tags"])["eksmith:part"]: stack
        for stack in project.aws("cloudformation").describe_stacks()["Stacks"]
    }
    for addon, creating in ("kube-proxy", "false"), ("coredns", "true"):
        assert {"ParameterKey": "Creating", "ParameterValue": creating} in stacks[f"addon/{addon}"]["Parameters"]


def test_the_library_example_applies_a_spec(project):
    project.edit("nodeGroups: {workers: {}}")
    assert "done: create group/workers" in project.run("eksmith.yaml", program=BINARIES / "examples" / "apply").stdout
    project.run("plan", "--check")
