"""Specs that put node groups on a cluster that is someone else's."""

import json

import pytest
import yaml

from harness import Account, Project
from harness.account import first_subnets

REGION = "ca-central-1"
AWS_AUTH = "/api/v1/namespaces/kube-system/configmaps/aws-auth"


@pytest.fixture(scope="module")
def network(sandbox):
    return Account(sandbox, REGION).scenario_network()


@pytest.fixture
def their_cluster(sandbox, network):
    """Makes a cluster by hand, and deletes it afterwards."""
    eks = sandbox.client("eks", REGION)
    yield lambda name, mode: Account(sandbox, REGION).cluster(name, first_subnets(network), mode)
    for name in eks.list_clusters()["clusters"]:
        eks.delete_cluster(name=name)


def attach(sandbox, directory, cluster, owner, region=REGION):
    project = Project(sandbox, directory / owner, cluster, region)
    return project.edit(f"""
      version: null
      attach: {{owner: {owner}}}
      defaults: {{size: {{min: 1}}, labels: {{team: {owner}}}, update: {{drainTimeout: 2s}}}}""")


def teams(project):
    return sorted(node["metadata"]["labels"]["team"] for node in project.ready_nodes())


def test_aws_auth_gains_and_loses_only_our_roles(sandbox, their_cluster, tmp_path):
    their_cluster("legacy", "CONFIG_MAP")
    project = attach(sandbox, tmp_path, "legacy", "data")
    api = project.workloads().api
    theirs = {"rolearn": "arn:aws:iam::111122223333:role/ops", "username": "ops:{{SessionName}}", "groups": ["ops"]}
    users = "- userarn: arn:aws:iam::111122223333:user/dana # On call.\n  username: dana\n"
    data = {"mapRoles": yaml.safe_dump([theirs]), "mapUsers": users}
    api.call("POST", AWS_AUTH.rsplit("/", 1)[0], {"metadata": {"name": "aws-auth"}, "data": data})

    def ours():
        found = api.call("GET", AWS_AUTH)["data"]
        first, *others = yaml.safe_load(found["mapRoles"])
        assert (first, found["mapUsers"]) == (theirs, users)
        return sorted(each["rolearn"] for each in others)

    project.apply("""
      roles: {workers: {name: legacy-workers, path: /data/}}
      nodeGroups: {a: {role: workers}, b: {role: workers, type: selfManaged}, c: {type: selfManaged}}""")
    shared = "arn:aws:iam::111122223333:role/legacy-workers"
    assert ours() == sorted([shared, project.outputs()["nodeGroups"]["c"]["roleArn"]])
    assert teams(project) == ["data"] * 3

    # EKS unmaps a role with the last managed group that has it.
    project.apply("nodeGroups: {b: {role: workers, type: selfManaged}}")
    assert (ours(), teams(project)) == ([shared], ["data"])
    project.destroy()
    assert (ours(), teams(project)) == ([], [])
    assert project.cluster()["accessConfig"]["authenticationMode"] == "CONFIG_MAP"


def test_two_files_on_one_cluster_keep_to_their_own(sandbox, their_cluster, tmp_path):
    their_cluster("common", "API")
    role = Account(sandbox).role("common-nodes")
    data, web = (attach(sandbox, tmp_path, "common", owner) for owner in ("data", "web"))
    for project in data, web:
        owner = project.spec["attach"]["owner"]
        groups = {"workers": {"role": role}, "own": {"type": "selfManaged"}}
        project.edit(json.dumps({"nodeGroups": groups, "serviceAccounts": {f"{owner}/app": {"via": "irsa"}}}))

    def objects():
        found = web.kubectl("get", "serviceaccounts,deployments,clusterroles", "-A", "-l", "eksmith.io/owner")["items"]
        return {each["metadata"]["uid"]: each["metadata"]["annotations"]["eksmith.io/digest"] for each in found}

    data.apply("autoscaler: clusterAutoscaler")
    web.edit("{}")
    of_data = objects()
    assert "other-autoscaler" in web.refused("autoscaler: clusterAutoscaler")
    web.apply()
    of_web = dict(objects().items() - of_data.items())
    assert (objects(), data.changes()) == (of_data | of_web, {})
    assert of_web
    assert teams(web) == ["data", "data", "web", "web"]
    nodes_of_web = web.instance_ids("workers") | web.instance_ids("own")

    # The cluster lives on, so a budget holds the nodes.
    workloads = data.workloads()
    workloads.deploy("jobs", 1, min_available=1, pod_spec={"nodeSelector": {"team": "data"}})
    workloads.await_ready("jobs")
    [pod] = workloads.pods("jobs")
    assert "no-place-for-pods" in data.refusal("destroy", "--yes")
    assert "jobs" in data.run("destroy", "--yes", "--allow-disruption", status=1).stderr
    assert [each["metadata"]["uid"] for each in workloads.pods("jobs")] == [pod["metadata"]["uid"]]
    workloads.api.call("DELETE", "/apis/policy/v1/namespaces/default/poddisruptionbudgets/jobs")

    # The first file made the role's access entry, the OIDC provider and the Pod Identity agent, which both use.
    data.run("destroy", "--yes", "--allow-disruption")
    assert (objects(), teams(web), web.changes()) == (of_web, ["web", "web"], {})
    assert web.instance_ids("workers") | web.instance_ids("own") == nodes_of_web
    assert role in web.aws("eks").list_access_entries(clusterName="common")["accessEntries"]
    web.destroy()
    assert (objects(), teams(web), web.aws("cloudformation").describe_stacks()["Stacks"]) == ({}, [], [])
    provider = web.cluster()["identity"]["oidc"]["issuer"].replace(
        "https://", "arn:aws:iam::111122223333:oidc-provider/"
    )
    web.aws("iam").delete_open_id_connect_provider(OpenIDConnectProviderArn=provider)


def test_a_cluster_is_not_destroyed_under_someone_who_is_attached(sandbox, project, tmp_path):
    before = project.leftovers()
    project.apply("nodeGroups: {system: {size: {min: 1}, labels: {team: platform}}}")
    guest = attach(sandbox, tmp_path, project.name, "data", project.region)
    guest.apply("nodeGroups: {system: {}}")
    assert (teams(project), project.changes()) == (["data", "platform"], {})

    sandbox.reset_calls()
    said = project.run("destroy", "--yes", status=2).stderr
    assert "other-owners-attached" in said and "data" in said
    assert project.writes() == []
    guest.destroy()
    assert teams(project) == ["platform"]
    project.destroy()
    assert project.leftovers() == before
