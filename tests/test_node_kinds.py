"""One cluster with a group of every kind. Each becomes a Ready node that is what the spec says."""

import base64
import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from harness import Account, Project, tags

REGION = "us-east-2"
TYPES = {"managed": "managed", "own": "selfManaged"}
KINDS = ["al2023", "al2", "bottlerocket", "windows2022", "image"]
EVERY_GROUP = [f"{prefix}-{kind}" for prefix in TYPES for kind in KINDS] + ["managed-template", "profile", "spot"]


def public_key(seed):
    key = Ed25519PrivateKey.from_private_bytes(bytes([seed]) * 32).public_key()
    return key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


def launch_template(sandbox, name, **data):
    return {"id": Account(sandbox, REGION).launch_template(name, **data), "version": 1}


@pytest.fixture(scope="module")
def live(sandbox, tmp_path_factory):
    account, image = Account(sandbox), sandbox.add_image(REGION, root_device="/dev/sda1")
    account.role("kinds-nodes", path="/platform/")
    account.instance_profile("kinds-profile", "kinds-nodes")
    settings = {
        "al2023": {
            "ssh": {"publicKey": public_key(1)},
            "tags": {"team": "web", "stage": "test"},
            "asgTags": {"rota": "a"},
        },
        "al2": {"os": "al2", "zones": [f"{REGION}b"]},
        "bottlerocket": {
            "os": "bottlerocket",
            "instanceTypes": ["m7g.large"],
            "extraVolumes": {"/dev/xvdf": {"size": 80}},
        },
        "windows2022": {"os": "windows2022"},
        "image": {"os": "al2023", "ami": image, "subnets": "public", "volume": {"size": 40}},
    }
    groups = {f"{prefix}-{kind}": settings[kind] | {"type": TYPES[prefix]} for prefix in TYPES for kind in KINDS}
    groups["managed-template"] = {"launchTemplate": launch_template(sandbox, "theirs", InstanceType="c5.large")}
    groups["profile"] = {"type": "selfManaged", "instanceProfile": "kinds-profile"}
    groups["spot"] = {"type": "selfManaged", "spot": {"onDemandBase": 1, "maxPrice": "0.1"}, "size": {"min": 2}}
    for key, group in groups.items():
        group["labels"] = {"example.com/group": key}
        # One group has to welcome CoreDNS.
        group["taints"] = [f"example.com/group={key}:{'PreferNoSchedule' if key == 'managed-al2' else 'NoSchedule'}"]

    project = Project(sandbox, tmp_path_factory.mktemp("kinds"), "kinds", REGION)
    before = project.leftovers()
    spec = {"version": "1.32", "tags": {"company": "shop"}, "defaults": {"size": {"min": 1}}, "nodeGroups": groups}
    project.apply(json.dumps(spec))
    yield project
    project.destroy()
    assert project.leftovers() == before


def nodes(project, key):
    return project.workloads().api.items(f"/api/v1/nodes?labelSelector=example.com/group={key}")


def instances(project, key):
    """Those of a group's nodes. One that was replaced is cordoned until Kubernetes sees that it has ended."""
    serving = [node["spec"] for node in nodes(project, key) if not node["spec"].get("unschedulable")]
    ids = [node["providerID"].rsplit("/", 1)[1] for node in serving]
    assert ids
    return [each["Instances"][0] for each in project.aws("ec2").describe_instances(InstanceIds=ids)["Reservations"]]


def volumes(project, instance):
    ids = {each["Ebs"]["VolumeId"]: each["DeviceName"] for each in instance["BlockDeviceMappings"]}
    return {ids[each["VolumeId"]]: each for each in project.aws("ec2").describe_volumes(VolumeIds=[*ids])["Volumes"]}


def change(project, **settings):
    """Applies settings to the two groups on AL2023."""
    groups = project.spec["nodeGroups"]
    changed = {key: groups[key] | settings for key in ("managed-al2023", "own-al2023")}
    project.apply(json.dumps({"nodeGroups": groups | changed}))


def test_every_group_has_ready_nodes_with_its_labels_and_taints(live):
    ready = live.ready_nodes()
    keys = [node["metadata"]["labels"]["example.com/group"] for node in ready]
    assert sorted(keys) == sorted([*EVERY_GROUP, "spot"])
    for key, node in zip(keys, ready, strict=True):
        taints = ["{key}={value}:{effect}".format(**taint) for taint in node["spec"]["taints"] if "value" in taint]
        assert taints == live.spec["nodeGroups"][key]["taints"]
        labels = node["metadata"]["labels"]
        assert labels["kubernetes.io/os"] == ("windows" if "windows" in key else "linux")
        assert labels["kubernetes.io/arch"] == ("arm64" if "bottlerocket" in key else "amd64")


@pytest.mark.parametrize("prefix", TYPES)
def test_instances_have_their_image_place_and_disks(live, prefix):
    ec2 = live.aws("ec2")
    found = {kind: instances(live, f"{prefix}-{kind}")[0] for kind in KINDS}
    sizes = {
        kind: {device: disk["Size"] for device, disk in volumes(live, each).items()} for kind, each in found.items()
    }
    assert sizes["bottlerocket"].pop("/dev/xvda") < 30
    assert sizes == {
        "al2023": {"/dev/xvda": 30},
        "al2": {"/dev/xvda": 30},
        "bottlerocket": {"/dev/xvdb": 30, "/dev/xvdf": 80},
        "windows2022": {"/dev/sda1": 50},
        "image": {"/dev/sda1": 40},
    }
    assert len({each["ImageId"] for each in found.values()}) == len(KINDS)
    assert found["image"]["ImageId"] == live.spec["nodeGroups"]["own-image"]["ami"]
    assert found["al2"]["Placement"]["AvailabilityZone"] == f"{REGION}b"
    subnets = {kind: ec2.describe_subnets(SubnetIds=[each["SubnetId"]])["Subnets"][0] for kind, each in found.items()}
    assert [kind for kind, subnet in subnets.items() if subnet["MapPublicIpOnLaunch"]] == ["image"]


def test_the_users_own_template_and_profile_and_a_share_of_spot(live):
    [instance] = instances(live, "managed-template")
    assert instance["InstanceType"] == "c5.large"
    [instance] = instances(live, "profile")
    assert instance["IamInstanceProfile"]["Arn"].endswith("/kinds-profile")
    assert live.outputs()["nodeGroups"]["profile"]["roleArn"].endswith(":role/platform/kinds-nodes")
    assert sorted(each.get("InstanceLifecycle", "on-demand") for each in instances(live, "spot")) == [
        "on-demand",
        "spot",
    ]
    assert live.scaling_group("spot")["MixedInstancesPolicy"]["InstancesDistribution"]["SpotMaxPrice"] == "0.1"


def test_a_self_managed_group_on_the_users_own_template_is_let_in(live, sandbox):
    [model], groups = instances(live, "profile"), live.spec["nodeGroups"]
    user_data = base64.b64decode(live.launch_data("profile")["UserData"]).replace(b"group=profile", b"group=copy")
    template = launch_template(
        sandbox,
        "copy",
        ImageId=model["ImageId"],
        InstanceType="c5.large",
        IamInstanceProfile={"Name": "kinds-profile"},
        SecurityGroupIds=[each["GroupId"] for each in model["SecurityGroups"]],
        UserData=base64.b64encode(user_data).decode(),
    )
    try:
        live.apply(json.dumps({"nodeGroups": groups | {"copy": {"type": "selfManaged", "launchTemplate": template}}}))
        [instance] = instances(live, "copy")
        assert (instance["InstanceType"], tags(instance["Tags"])["company"]) == ("c5.large", "shop")
    finally:
        live.apply(json.dumps({"nodeGroups": groups}))
        live.aws("ec2").delete_launch_template(LaunchTemplateId=template["id"])
    assert (nodes(live, "copy"), len(nodes(live, "profile"))) == ([], 1)


def test_tags_and_the_ssh_key_reach_everything_and_are_kept_in_step(live):
    ec2 = live.aws("ec2")

    def expect(wanted, on_scaling_group):
        """Returns the fingerprints of the nodes' keys."""
        keys = {each["KeyName"]: each["KeyFingerprint"] for each in ec2.describe_key_pairs()["KeyPairs"]}
        in_use = set()
        for key in "managed-al2023", "own-al2023":
            [instance] = instances(live, key)
            in_use.add(instance["KeyName"])
            ids = [each["NetworkInterfaceId"] for each in instance["NetworkInterfaces"]]
            [interface] = ec2.describe_network_interfaces(NetworkInterfaceIds=ids)["NetworkInterfaces"]
            [volume] = volumes(live, instance).values()
            for listed in instance["Tags"], volume["Tags"], interface["TagSet"]:
                assert users(tags(listed)) == wanted
            assert users(tags(live.scaling_group(key)["Tags"])) == wanted | on_scaling_group
        assert users(live.managed_group("managed-al2023")["tags"]) == wanted
        assert in_use == set(keys)
        return set(keys.values())

    def users(found):
        return {key: value for key, value in found.items() if key in ("company", "team", "stage", "rota", "pager")}

    [first] = expect({"company": "shop", "team": "web", "stage": "test"}, {"rota": "a"})
    change(live, tags={"team": "data", "company": "lab"}, asgTags={"pager": "b"}, ssh={"publicKey": public_key(2)})
    [second] = expect({"company": "lab", "team": "data"}, {"pager": "b"})
    assert first != second
