"""A plan holds what is left to do, and checks only what that needs."""

import json
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest

from eksmith_sandbox import Sandbox
from eksmith_sandbox.kube.workloads import wait_until
from harness import Account, Project, tags
from harness.project import error_codes

OWN = {"type": "selfManaged"}
SMALL = {"drainer": "none", "defaults": {"size": {"min": 1, "max": 3}}}


@pytest.fixture(scope="module")
def sandbox():
    """Its own, since the clusters are never destroyed."""
    with Sandbox() as running:
        yield running


def stack_statuses(project):
    """By part."""
    pages = project.aws("cloudformation").get_paginator("describe_stacks").paginate()
    stacks = [(tags(stack["Tags"]), stack["StackStatus"]) for stack in pages.search("Stacks")]
    return {found["eksmith:part"]: status for found, status in stacks if found["eksmith:owner"] == project.name}


@contextmanager
def creating(project, parts):
    """A first apply, held where CloudFormation is at work on these parts."""
    sandbox = project.sandbox
    # The control plane then takes a minute and a half, and the network would take hours.
    sandbox.set_time_scale({"network": 1000, "cluster": 0.2}.get(parts[0], 0), timeouts=1)
    sandbox.fail_launches(f".*{project.name}.*")

    def is_held():
        has_cluster = project.name in project.aws("eks").list_clusters()["clusters"]
        statuses = stack_statuses(project)
        return all(statuses.get(part) == "CREATE_IN_PROGRESS" for part in parts) and has_cluster != ("network" in parts)

    with project.start("apply", "--yes") as process:
        try:
            wait_until(is_held, f"the creation of {parts}")
            yield
            assert is_held() and process.poll() is None
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("parts", "security_group"),
    [
        (["network"], "separate"),
        (["cluster"], "cluster"),
        (["cluster"], "separate"),
        (["group/managed", "group/own"], "separate"),
    ],
    ids=["network", "control-plane", "control-plane-with-separate-groups", "node-groups"],
)
def test_a_plan_during_the_first_create_holds_what_is_left(request, sandbox, tmp_path, parts, security_group):
    project = Project(sandbox, tmp_path, request.node.callspec.id)
    network = {"zones": 2, "nodeSecurityGroup": security_group}
    project.edit(json.dumps(SMALL | {"network": network, "nodeGroups": {"managed": {}, "own": OWN}}))
    operator, colleague = sandbox.default_caller(), sandbox.add_caller("colleague")
    whole = {caller: project.report("plan", env=caller.env)["changes"] for caller in (operator, colleague)}

    with creating(project, parts):
        for caller in operator, colleague:
            before = stack_statuses(project)
            # Until the cluster's stack records its creator, that would be whoever applies.
            creator = operator if "cluster" in before else caller
            every_part = {change["part"] for change in whole[creator]}
            plan = project.report("plan", "--out", "saved.plan", env=caller.env)
            not_begun = every_part - stack_statuses(project).keys()
            done = {part for part, status in before.items() if status == "CREATE_COMPLETE"}

            changes = {change["part"]: change for change in plan["changes"]}
            assert not_begun and not_begun <= changes.keys() <= every_part - done
            for part, change in changes.items():
                assert change["effect"] in (["create"] if part in not_begun else ["create", "inPlace"]), json.dumps(
                    change
                )
                assert (change["drift"], change["drains"]) == ([], 0), json.dumps(change)
                assert change["effect"] == "create" or change["settings"] == [], json.dumps(change)
            saved = (project.directory / "saved.plan").read_text()
            written = {step["part"] for step in json.loads(saved)["steps"] if stack_actions(step)}
            assert written & before.keys() == set()
            assert (colleague.principal_arn in saved) == (creator == colleague)


def stack_actions(step):
    return {"createStack", "updateStack", "deleteStack"} & set(step["action"])


class Site:
    """A live cluster in a network that was made by hand. Its group `other` names nothing that goes."""

    def __init__(self, sandbox, folder):
        self.account, self.project = Account(sandbox), Project(sandbox, folder, "losses")
        self.network, self.spares = self.account.network(), 0
        self.account.role("losses-nodes")
        self.groups = {"other": {}, "model": OWN | {"instanceProfile": self.profile("model")}}
        self.spec = SMALL | {
            "defaults": SMALL["defaults"] | {"subnets": self.network.subnets},
            "network": {"vpc": self.network.vpc, "privateSubnets": self.network.subnets},
            "controlPlane": {"subnets": self.network.subnets},
            "access": None,
        }
        self.write().apply()

    def write(self, groups=None, **keys):
        return self.project.edit(json.dumps(self.spec | keys | {"nodeGroups": self.groups | (groups or {})}))

    def profile(self, name):
        return self.account.instance_profile(name, "losses-nodes")

    def spare_subnets(self, zones):
        first, self.spares = self.spares, self.spares + len(zones)
        return [
            self.account.subnet(self.network.vpc, zone, f"10.0.{at}.0/24") for at, zone in enumerate(zones, first + 9)
        ]

    def delete_a_vacant_subnet(self, subnets):
        """Returns its id. EC2 keeps the one that the group's node is in."""
        in_use = {each["SubnetId"] for each in self.account.ec2.describe_network_interfaces()["NetworkInterfaces"]}
        vacant = next(subnet for subnet in subnets if subnet not in in_use)
        self.account.ec2.delete_subnet(SubnetId=vacant)
        return vacant

    def instances(self):
        return {key: self.project.instance_ids(key) for key in self.project.spec["nodeGroups"]}


@dataclass
class Loss:
    """A group's settings that name something, what deletes that and returns its id, and an edit that rolls it."""

    group: dict
    delete: Callable[[], str]
    roll: dict = field(default_factory=lambda: {"volume": {"size": 60}})
    spec: dict = field(default_factory=dict)


def image(site, kind):
    image = site.project.sandbox.add_image(site.account.region, root_device="/dev/sdq")

    def delete():
        site.account.ec2.deregister_image(ImageId=image)
        return image

    return Loss(kind | {"os": "al2023", "ami": image}, delete)


def launch_template(site, kind):
    # An Arm type, so that a managed group's image type rests on what the template said.
    data = {"InstanceType": "m7g.large"}
    if kind == OWN:
        model = site.project.launch_data("model")
        data = {key: model[key] for key in ("ImageId", "IamInstanceProfile", "SecurityGroupIds", "UserData")}
        data["InstanceType"] = "m6i.large"
    template = site.account.launch_template(f"theirs-{data['InstanceType']}", **data)
    site.account.ec2.create_launch_template_version(LaunchTemplateId=template, LaunchTemplateData=data)

    def delete():
        site.account.ec2.delete_launch_template(LaunchTemplateId=template)
        return template

    first, second = ({"launchTemplate": {"id": template, "version": version}} for version in (1, 2))
    return Loss(kind | first, delete, roll=second)


def instance_profile(site, kind):
    name = site.profile("theirs")

    def delete():
        site.account.iam.remove_role_from_instance_profile(InstanceProfileName=name, RoleName="losses-nodes")
        site.account.iam.delete_instance_profile(InstanceProfileName=name)
        return name

    return Loss(kind | {"instanceProfile": name}, delete)


def subnet(site, kind):
    subnets = site.spare_subnets("ab")
    return Loss(kind | {"subnets": subnets}, lambda: site.delete_a_vacant_subnet(subnets))


def subnet_in_zones(site, kind):
    subnets, zones = site.spare_subnets("abc"), [site.account.region + zone for zone in "ab"]
    return Loss(kind | {"subnets": subnets, "zones": zones}, lambda: site.delete_a_vacant_subnet(subnets[:2]))


def subnet_of_the_network(site, kind):
    subnets = site.spare_subnets("ab")
    network = site.spec["network"] | {"privateSubnets": site.network.subnets + subnets}
    return Loss(kind | {"subnets": "private"}, lambda: site.delete_a_vacant_subnet(subnets), spec={"network": network})


LOSSES = [
    (image, {}),
    (image, OWN),
    (launch_template, {}),
    (launch_template, OWN),
    (instance_profile, OWN),
    (subnet, {}),
    (subnet_in_zones, OWN),
    (subnet_of_the_network, {}),
]


@pytest.fixture(scope="module")
def site(sandbox, tmp_path_factory):
    return Site(sandbox, tmp_path_factory.mktemp("losses"))


@pytest.fixture(scope="module", params=LOSSES, ids=lambda it: f"{it[0].__name__}-{it[1].get('type', 'managed')}")
def lost(request, site):
    """The group `bereft` runs, and what it names has been deleted by hand. Afterwards the group is removed."""
    prepare, kind = request.param
    loss = prepare(site, kind)
    site.write({"bereft": loss.group}, **loss.spec).apply()
    yield loss, loss.delete()
    site.write().apply()


def test_an_unchanged_spec_plans_nothing_after_a_deletion(site, lost):
    loss, _ = lost
    site.write({"bereft": loss.group}, **loss.spec).run("plan", "--check")


def test_an_edit_that_does_not_need_what_was_deleted_applies(site, lost, sandbox):
    (loss, deleted), project = lost, site.project
    groups = {"bereft": loss.group}
    site.write(groups, **loss.spec)
    instances = site.instances()

    admin = sandbox.add_caller("new-admin").principal_arn
    keys = loss.spec | {"access": {"admins": [admin]}}
    site.write(groups, **keys).apply()
    assert admin in site.account.eks.list_access_entries(clusterName=project.name)["accessEntries"]

    groups["other"] = {"labels": {"after": deleted}}
    site.write(groups, **keys).apply()
    assert project.managed_group("other")["labels"] == {"after": deleted}

    # Words within a tag's key, such as the `ami` of `family`, say nothing of what the edit needs.
    words = dict.fromkeys(["family", "subnets", "launchTemplate", "instanceProfile", "role", "size"], "x")
    groups["bereft"] = loss.group | {"asgTags": words}
    site.write(groups, **keys).apply()
    assert words.items() <= tags(project.scaling_group("bereft")["Tags"]).items()
    assert site.instances() == instances


def test_an_edit_that_needs_what_was_deleted_is_refused(site, lost):
    loss, deleted = lost
    roll, grow = loss.group | loss.roll, loss.group | {"size": {"min": 2}}
    for groups in {"bereft": roll}, {"bereft": grow}, {"bereft": loss.group, "added": loss.group}:
        said = site.write(groups, **loss.spec).refusal("apply", "--yes")
        assert error_codes(said) == {"not-found"} and f"`{deleted}` was not found" in said, (groups, said)
