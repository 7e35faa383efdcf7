"""A file of each format is imported, and applied as it comes out."""

import base64

from harness import Account, tags
from harness.account import first_subnets

EKSCTL = """
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: from-eksctl, region: eu-west-1, version: "1.36"}
iam:
  withOIDC: true
  serviceAccounts:
    - metadata: {name: reports, labels: {app: reports}}
      attachPolicyARNs: [arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess]
managedNodeGroups:
  - name: web
    desiredCapacity: 1
    labels: {role: web}
    preBootstrapCommands: ['echo "${HOSTNAME}" > /etc/motd']
"""

COMPONENT = """
cluster_name: ${EnvironmentName}-media
eks_version: "1.36"
volume_size: 60
extra_tags: {Environment: "${EnvironmentName}"}
"""


def take(project, file, text, *options):
    (project.directory / file).write_text(text)
    project.write(project.run("import", file, "--strict", *options).stdout)


def test_eksctl(project):
    take(project, "cluster.yaml", EKSCTL)
    project.apply()
    group, launch = project.managed_group("web"), project.launch_data("web")
    assert sorted(group["subnets"]) == sorted(project.outputs()["network"]["publicSubnetIds"])
    assert (group["instanceTypes"], launch["MetadataOptions"]["HttpPutResponseHopLimit"]) == (["m5.large"], 2)
    assert 'echo "${HOSTNAME}" > /etc/motd' in base64.b64decode(launch["UserData"]).decode()
    assert [node["metadata"]["labels"]["role"] for node in project.ready_nodes()] == ["web"]
    assert project.kubectl("get", "serviceaccount", "reports")["metadata"]["labels"]["app"] == "reports"


def test_terraform(sandbox, project):
    ids = Account(sandbox, "eu-west-2").scenario_network()
    Account(sandbox, "eu-west-2").cluster("from-terraform", first_subnets(ids))
    inputs = f"""
        cluster_name   = "from-terraform"
        subnet_ids     = ["{ids["subnet-0123456789abcdef0"]}"]
        min_size       = 1
        desired_size   = 1
        bootstrap_args = "--kubelet-extra-args '--node-labels=role=batch'"
    """
    take(project, "nodes.tfvars", inputs, "--region", "eu-west-2", "--attach", "batch")
    project.apply()
    group = project.scaling_group("nodes")
    assert (group["MinSize"], group["MaxSize"]) == (1, 4)
    assert "k8s.io/cluster-autoscaler/enabled" in tags(group["Tags"])
    assert [node["metadata"]["labels"]["role"] for node in project.ready_nodes()] == ["batch"]


def test_component(sandbox, project, drainer_package):
    ids = Account(sandbox, "eu-west-3").scenario_network()
    parameters = {
        "EnvironmentName": "staging",
        "VPCId": ids["vpc-0123456789abcdef0"],
        "SubnetIds": ",".join(first_subnets(ids)),
        "InstanceType": "m6i.large",
    }
    settings = [f"--set={name}={value}" for name, value in parameters.items()]
    take(project, "eks.config.yaml", COMPONENT, "--region", "eu-west-3", *settings)
    # A debug build has no package beside it.
    project.apply(f"drainer: {{kind: {project.spec['drainer']}, package: {drainer_package}}}")
    assert (project.name, project.cluster()["tags"]["Environment"]) == ("staging-media", "staging")
    assert project.launch_data("nodes")["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"] == 60
    assert project.outputs()["cluster"]["drainerRoleArn"] and len(project.ready_nodes()) == 1


def test_strict_fails_on_a_loss_and_still_prints_the_spec(project):
    (project.directory / "cluster.yaml").write_text(EKSCTL + "gitops: {flux: {gitProvider: github}}\n")
    lenient, strict = project.run("import", "cluster.yaml"), project.run("import", "cluster.yaml", "--strict", status=2)
    assert "cluster.yaml:15: not carried: gitops: " in lenient.stderr
    assert strict.stdout == lenient.stdout and "line 15: not carried: gitops: " in strict.stdout
