"""The plan's verdict on running pods, held against the sandbox's real scheduler. The tests share one cluster."""

import json
import re

import pytest

from eksmith_sandbox.kube.workloads import wait_until
from harness import Project

HOSTNAME = "kubernetes.io/hostname"
POOL = {"pool": "web"}
KINDS = ["managed", "selfManaged"]
SYSTEM = {"size": {"min": 1}}
# What replaces the nodes of either type of group.
NEW_NODES = {"instanceTypes": ["m6i.large"]}


@pytest.fixture(scope="module")
def cluster(sandbox, tmp_path_factory):
    project = Project(sandbox, tmp_path_factory.mktemp("placement"), "placement")
    project.apply(json.dumps({"drainer": "none", "nodeGroups": {"system": SYSTEM}}))
    yield project
    project.destroy()


class Shop:
    """A group `web` beside the cluster's own, and a namespace for the test's pods."""

    def __init__(self, project, namespace):
        self.project, self.namespace, self.pods = project, namespace, project.workloads(namespace)
        self.group = {}

    def spec(self, **edit):
        return json.dumps({"nodeGroups": {"system": SYSTEM, "web": self.group | edit}})

    def start(self, kind, nodes=2, **settings):
        size = {"min": 0, "desired": nodes, "max": 4}
        self.group = {"type": kind, "instanceTypes": ["m5.large"], "labels": POOL, "size": size} | settings
        self.project.apply(self.spec())

    def deploy(self, name, replicas, **options):
        self.pods.deploy(name, replicas, **{"selector": POOL} | options)
        self.pods.await_ready(name)

    def sized(self, nodes):
        return self.group["size"] | {"desired": nodes}

    def findings(self, edit, *flags, status=2):
        """What `plan` finds in an edit, which is then taken back."""
        before = self.project.spec
        report = self.project.edit(edit).run("plan", "--format", "json", *flags, status=status).stdout
        self.project.spec = before
        self.project.edit("{}")
        return {each["code"]: each | {"path": ".".join(each["path"])} for each in json.loads(report)["findings"]}

    def is_served(self, edit, *names):
        self.project.apply(edit)
        for name in names:
            self.pods.await_ready(name)

    def is_stranded(self, edit):
        """Carries out an edit that was refused, and returns why the scheduler finds no node."""
        self.project.apply(edit, "--allow-disruption")
        wait_until(lambda: any(self.pods.pending().values()), "the scheduler to give up on a pod")
        return " ".join(self.pods.pending().values())

    def clear(self):
        for group, plurals in {
            "apis/policy": "poddisruptionbudgets",
            "apis/apps": "deployments statefulsets daemonsets",
            "api": "pods persistentvolumeclaims",
        }.items():
            for plural in plurals.split():
                self.pods.api.call("DELETE", f"/{group}/v1/namespaces/{self.namespace}/{plural}")
        wait_until(lambda: not self.pods.pods(), "the pods to go")


@pytest.fixture
def shop(cluster, request):
    shop = Shop(cluster, re.sub("[^a-z]+", "-", request.node.name.lower())[-30:].strip("-"))
    yield shop
    shop.clear()
    cluster.apply(json.dumps({"nodeGroups": {"system": SYSTEM}, "addons": None}), "--allow-disruption")


@pytest.mark.parametrize("kind", KINDS)
def test_a_typo_in_a_selected_label_is_refused(shop, kind):
    shop.start(kind)
    shop.deploy("web", 6)
    for labels in {"pool": "wbe"}, {"poll": "web"}:
        said = shop.project.refused(shop.spec(labels=labels, **NEW_NODES))
        assert "no-place-for-pods" in said and f"deployment {shop.namespace}/web" in said
        assert "nodeSelector `pool=web`" in said and "--allow-disruption" in said

    typo = shop.spec(labels={"pool": "wbe"}, **NEW_NODES)
    assert shop.findings(typo)["no-place-for-pods"]["path"] == "nodeGroups.web.labels"
    assert "disruption-allowed" in shop.findings(typo, "--allow-disruption", status=0)
    assert "node affinity/selector" in shop.is_stranded(typo)


@pytest.mark.parametrize("kind", KINDS)
def test_leaving_the_zone_of_a_volume_is_refused(shop, kind):
    first, second = (shop.project.region + letter for letter in "ab")
    shop.start(kind, 1, zones=[first])
    shop.deploy("db", 1, volume=True)
    refusal = shop.findings(shop.spec(zones=[second]))["no-place-for-pods"]
    assert refusal["path"] == "nodeGroups.web.zones" and f"zone={first}" in refusal["message"]
    assert "PersistentVolume" in shop.is_stranded(shop.spec(zones=[second]))


@pytest.mark.parametrize("kind", KINDS)
def test_a_shrink_goes_as_far_as_the_pods_fit(shop, kind):
    shop.start(kind, 3)
    # Two of these fill an m5.large to the last thousandth of a core.
    shop.deploy("web", 4, requests={"cpu": "965m"})
    refusal = shop.findings(shop.spec(size=shop.sized(1)))["no-place-for-pods"]
    assert refusal["path"] == "nodeGroups.web.size" and "at most 2 will fit" in refusal["message"]
    shop.is_served(shop.spec(size=shop.sized(2)), "web")
    assert "Insufficient cpu" in shop.is_stranded(shop.spec(size=shop.sized(1)))


@pytest.mark.parametrize("kind", KINDS)
def test_smaller_nodes_are_refused_just_when_a_pod_no_longer_fits(shop, kind):
    shop.start(kind, 1, instanceTypes=["m5.xlarge"])
    shop.pods.daemon_set("logs", requests={"cpu": "130m"})
    shop.pods.await_ready("logs")
    shop.deploy("web", 1, requests={"cpu": "1800m"})
    shop.deploy("extra", 1, requests={"cpu": "1m"})
    assert "1.801 CPU, and at most 1.8 CPU" in shop.project.refused(shop.spec(**NEW_NODES))
    shop.pods.api.call("DELETE", f"/apis/apps/v1/namespaces/{shop.namespace}/deployments/extra")
    wait_until(lambda: not shop.pods.pods("extra"), "the pod to go")
    shop.is_served(shop.spec(**NEW_NODES), "web", "logs")


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_taint_and_too_few_nodes_to_keep_apart_are_refused(shop, kind):
    shop.start(kind)
    shop.deploy("web", 2, one_per=HOSTNAME)
    assert "`gpu=yes:NoSchedule`" in shop.project.refused(shop.spec(taints=["gpu=yes:NoSchedule"], **NEW_NODES))
    assert "keeps 2 pods apart" in shop.project.refused(shop.spec(size=shop.sized(1)))
    shop.is_served(shop.spec(taints=["gpu=yes:PreferNoSchedule"], **NEW_NODES), "web")


@pytest.mark.parametrize("kind", KINDS)
def test_pods_that_do_not_run_block_nothing_and_others_may_change_group(shop, kind):
    shop.start(kind)
    shop.deploy("free", 2, selector={})
    shop.pods.deploy("waits", 1, selector={"pool": "none"})
    shop.pods.deploy("crashes", 1, selector=POOL, start="crash")
    wait_until(lambda: any(pod["spec"].get("nodeName") for pod in shop.pods.pods("crashes")), "a node for the pod")
    shop.is_served(json.dumps({"nodeGroups": {"system": SYSTEM}}), "free")


@pytest.mark.parametrize("kind", KINDS)
def test_a_doubt_is_no_error(shop, kind):
    shop.start(kind, 1)
    for node in shop.pods.nodes():
        if node["metadata"]["labels"].get("pool") == "web":
            patch = {"metadata": {"labels": {"added": "later"}}}
            shop.pods.api.call("PATCH", f"/api/v1/nodes/{node['metadata']['name']}", patch)
    shop.deploy("web", 2, selector={"added": "later"}, requests={"cpu": "900m"})
    assert "no-place-for-pods" not in shop.findings(shop.spec(**NEW_NODES), status=0)

    shop.pods.daemon_set("logs", requests={"cpu": "100m"})
    shop.pods.await_ready("logs")
    tight = {"kubelet": {"maxPods": 2}} | NEW_NODES
    assert "limit on pods" in shop.findings(shop.spec(**tight))["no-place-for-pods"]["message"]
    assert "no-place-for-pods" not in shop.findings(shop.spec(autoscale=True, **tight), status=0)
    for room in {"autoscaler": "karpenter"}, {"fargateProfiles": {"shop": {"selectors": [{"namespace": "*"}]}}}:
        edit = json.dumps(json.loads(shop.spec(**tight)) | room)
        assert "no-place-for-pods" not in shop.findings(edit, status=0)


@pytest.mark.parametrize("kind", KINDS)
def test_pods_that_cannot_be_evicted_are_named_before_anything_is_made(shop, kind):
    shop.start(kind, 1)
    shop.pods.bare_pod("debug", selector=POOL)
    shop.pods.await_ready("debug")
    said = shop.project.refused(shop.spec(**NEW_NODES), "--allow-disruption")
    assert "pod-stops-drain" in said and f"pod {shop.namespace}/debug" in said and "--force" in said

    shop.deploy("web", 2, max_unavailable=1)
    second = {"metadata": {"name": "also"}, "spec": {"selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": 1}}
    shop.pods.api.call("POST", f"/apis/policy/v1/namespaces/{shop.namespace}/poddisruptionbudgets", second)
    assert f"{shop.namespace}/web (budgets also, web)" in shop.project.refused(shop.spec(**NEW_NODES))

    workloads = shop.project.edit(shop.spec(**NEW_NODES)).changes("--force")["group/web"]["workloads"]
    assert workloads["hasNoController"] == [f"pod {shop.namespace}/debug"]
    assert workloads["hasSeveralBudgets"] == [f"deployment {shop.namespace}/web"]


def test_the_plan_says_what_moves_pauses_and_loses_data(shop):
    shop.start("selfManaged")
    shop.deploy("web", 2)
    shop.deploy("cache", 1, pod_spec={"volumes": [{"name": "scratch", "emptyDir": {}}]})
    web, cache = (f"deployment {shop.namespace}/{name}" for name in ("web", "cache"))
    project = shop.project.edit(shop.spec(**NEW_NODES))
    workloads = project.changes()["group/web"]["workloads"]
    assert workloads == {"moves": [cache, web], "pauses": [cache], "losesLocalData": [cache]}
    for form in "text", "markdown":
        shown = project.run("plan", "--format", form).stdout
        assert f"moves: {cache}, {web}" in shown
        assert f"pauses, having one replica: {cache}" in shown and f"loses data kept on the node: {cache}" in shown
    assert web in project.edit(shop.spec(size=shop.sized(1))).changes()["group/web"]["workloads"]["mayMove"]


def test_pods_are_read_only_for_a_plan_that_drains(shop):
    shop.start("managed", 1)
    for edit, drains in ({}, False), ({"size": shop.sized(2)}, False), (NEW_NODES, True):
        assert ("/api/v1/pods" in shop.project.edit(shop.spec(**edit)).run("plan", "-v").stderr) == drains


def test_a_roll_by_eks_names_the_pods_that_tolerate_every_taint(shop):
    shop.start("managed", 1, update={"strategy": "eks"})
    shop.deploy("agent", 1, tolerations=[{"operator": "Exists"}])
    change = shop.project.edit(shop.spec(volume={"size": 60})).changes()["group/web"]
    assert change["workloads"]["toleratesEveryTaint"] == [f"deployment {shop.namespace}/agent"]


def test_a_saved_plan_records_that_disruption_is_allowed(shop):
    shop.start("selfManaged", 1)
    shop.deploy("web", 1)
    project = shop.project.edit(json.dumps({"nodeGroups": {"system": SYSTEM}}))
    project.run("plan", "--out", "saved.plan", "--allow-disruption")
    assert '"allowDisruption":true' in (project.directory / "saved.plan").read_text().replace(" ", "")
    project.run("apply", "--yes", "--plan", "saved.plan")
    wait_until(lambda: any(shop.pods.pending().values()), "the pod to be left without a node")


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_that_has_lost_its_groups_and_addons_is_refused(shop, kind):
    shop.project.edit("addons: {aws-ebs-csi-driver: {}}")
    shop.start(kind, 1)
    shop.deploy("db", 1, volume=True)
    said = shop.project.refused("{nodeGroups: null, addons: null}")
    assert f"no nodes left for deployment {shop.namespace}/db" in said
    assert f"without a driver: {shop.namespace}/db" in said
    # The autoscaler that could grow `spare` would have no node to run on.
    empty = {"size": {"min": 0, "desired": 0, "max": 4}}
    groups = {"system": empty, "web": shop.group | empty, "spare": empty | {"autoscale": True, "labels": POOL}}
    assert "no nodes left" in shop.project.refused(json.dumps({"nodeGroups": groups}))


@pytest.mark.parametrize("addon", ["coredns", "kube-proxy", "vpc-cni"])
def test_what_every_pod_needs_goes_only_with_the_flag(shop, addon):
    shop.deploy("web", 1, selector={})
    edit = json.dumps({"addons": {addon: False}})
    refusal = shop.findings(edit)["pods-depend-on-it"]
    assert refusal["path"] == f"addons.{addon}" and f"deployment {shop.namespace}/web" in refusal["message"]
    assert shop.project.edit(edit).changes("--allow-disruption")[f"addon/{addon}"]["effect"] == "remove"


def test_a_driver_with_no_bound_volume_may_go(shop):
    shop.deploy("web", 1, selector={})
    shop.project.apply("addons: {aws-efs-csi-driver: {}}")
    shop.is_served("addons: null", "web")


def test_an_attached_spec_is_destroyed_only_if_its_pods_have_a_place(shop, tmp_path):
    guest = Project(shop.project.sandbox, tmp_path, shop.project.name)
    group = {"labels": POOL, "size": {"min": 1}}
    guest.apply(json.dumps({"version": None, "attach": {"owner": "guest"}, "nodeGroups": {"web": group}}))
    shop.deploy("web", 1)
    try:
        assert "nodeSelector `pool=web`" in guest.refusal("destroy", "--yes")
    finally:
        guest.run("destroy", "--yes", "--allow-disruption")
    wait_until(lambda: any(shop.pods.pending().values()), "the pod to be left without a node")
