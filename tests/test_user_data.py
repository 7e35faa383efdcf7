"""User data, read by Python's parsers and run by bash and PowerShell."""

import configparser
import subprocess
import tomllib
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText

import pytest
import yaml

from harness.node import SCRIPT, Linux, boot_windows, node_config, parts, user_data

SELF_MANAGED = {"type": "selfManaged"}
PLACED = {"labels": {"example.com/tier": "web"}, "taints": ["gpu=yes:NoSchedule", "gpu:NoExecute"]}
PLACEMENT_FLAGS = ["--node-labels=example.com/tier=web", "--register-with-taints=gpu:NoExecute,gpu=yes:NoSchedule"]
SIGNALLING = {"update": {"strategy": "cloudFormation"}}
WIDE_RANGE = {"serviceCidr": "172.16.0.0/12"}
SIGNAL = "--stack sample-stack --resource Group --region eu-west-1"


def options(arguments):
    return dict(zip(arguments[::2], arguments[1::2], strict=True))


@pytest.mark.parametrize("own", [SELF_MANAGED, {"ami": "ami-0123456789abcdef0"}])
def test_al2023_joins_by_itself(own):
    spec = node_config(user_data(own | PLACED | {"os": "al2023"}, network=WIDE_RANGE))
    assert spec["cluster"].keys() == {"name", "apiServerEndpoint", "certificateAuthority", "cidr"}
    assert (spec["cluster"]["name"], spec["cluster"]["cidr"]) == ("demo", "172.16.0.0/12")
    assert spec["kubelet"] == {"config": {"clusterDNS": ["172.16.0.10"]}, "flags": PLACEMENT_FLAGS}


def test_a_managed_group_adds_only_its_own_settings():
    kubelet = {"maxPods": 12, "args": ["--v=3"], "config": {"evictionHard": {"memory.available": "5%"}}}
    settings = {"instance": {"localStorage": {"strategy": "RAID0"}}}
    spec = node_config(user_data(PLACED | {"kubelet": kubelet, "bootstrap": {"settings": settings}}))
    assert spec == settings | {"kubelet": {"config": kubelet["config"] | {"maxPods": 12}, "flags": ["--v=3"]}}


def test_al2_passes_its_arguments_to_the_bootstrap_script(tmp_path):
    kubelet = {"maxPods": 12, "args": ["--eviction-hard=nodefs.available<5%"], "config": {"podPidsLimit": 99}}
    group = SELF_MANAGED | PLACED | {"os": "al2", "kubelet": kubelet, "bootstrap": {"args": ["--local-disks", "raid0"]}}
    node = Linux(tmp_path)
    node.boot(user_data(group, network=WIDE_RANGE))
    name, *arguments = node.arguments("etc/eks/bootstrap.sh")
    given = options(arguments)
    assert (name, given["--dns-cluster-ip"], given["--local-disks"]) == ("demo", "172.16.0.10", "raid0")
    assert given["--apiserver-endpoint"].startswith("https://")
    assert given["--kubelet-extra-args"].split() == [
        *PLACEMENT_FLAGS,
        "--eviction-hard=nodefs.available<5%%",
        "--max-pods=12",
        "--config-dir=/etc/eksmith/kubelet",
    ]
    assert yaml.safe_load(node.read("etc/eksmith/kubelet/50-eksmith.conf"))["podPidsLimit"] == 99


def test_al2_under_eks_puts_its_flags_after_those_of_eks(tmp_path):
    node = Linux(tmp_path)
    unit = "etc/eks/containerd/kubelet-containerd.service"
    node.write(unit, "ExecStart=/usr/bin/kubelet $KUBELET_ARGS \\\n    $KUBELET_EXTRA_ARGS\n")
    node.boot(user_data({"os": "al2", "kubelet": {"maxPods": 12}}))
    assert node.read(unit).split()[-2:] == ["$KUBELET_EXTRA_ARGS", "$EKSMITH_KUBELET_ARGS"]
    assert "'EKSMITH_KUBELET_ARGS=--max-pods=12'" in node.read("etc/systemd/system/kubelet.service.d/90-eksmith.conf")
    assert not (tmp_path / "etc/eks/bootstrap.sh.called").exists()


@pytest.mark.parametrize(("os", "starter"), [("al2023", "nodeadm-run.service"), ("al2", "cloud-final.service")])
@pytest.mark.parametrize("status", [0, 7])
def test_after_runs_from_a_unit_and_its_status_is_signalled(tmp_path, os, starter, status):
    document = user_data(SELF_MANAGED | SIGNALLING | {"os": os, "bootstrap": {"after": f"exit {status}"}})
    node = Linux(tmp_path)
    node.boot(document)
    assert node.arguments("bin/systemctl") == ["start", "--no-block", "eksmith-after.service"]
    assert not (tmp_path / "opt/aws/bin/cfn-signal.called").exists()

    unit = configparser.ConfigParser()
    unit.read_string(node.read("etc/systemd/system/eksmith-after.service"))
    assert unit["Unit"]["After"] == starter
    node.run(unit["Service"]["ExecStart"])
    assert node.arguments("bin/curl")[-1].endswith(":10248/healthz")
    assert node.arguments("opt/aws/bin/cfn-signal") == ["--exit-code", str(status), *SIGNAL.split()]


@pytest.mark.parametrize("os", ["al2023", "al2"])
def test_nested_documents_come_flat_and_every_script_is_valid_bash(os):
    inner, outer = MIMEMultipart(), MIMEMultipart()
    inner.attach(MIMEText("echo größe\r\n", "x-shellscript", "utf-8"))
    outer.attach(MIMEText("packages: [htop]\n", "cloud-config"))
    outer.attach(inner)
    bootstrap = {"cloudInit": outer.as_string(), "before": "if true; then\r\n  echo one\r\nfi", "after": "echo two"}
    found = parts(user_data({"os": os, "bootstrap": bootstrap}))
    assert found[:3] == [
        ("text/cloud-config", "#cloud-config\npackages: [htop]\n"),
        (SCRIPT, "#!/bin/bash\necho größe\n"),
        (SCRIPT, "#!/bin/bash\nif true; then\n  echo one\nfi\n"),
    ]
    for _, script in found[1:]:
        subprocess.run(["bash", "-n"], input=script.encode(), check=True)


def test_bottlerocket_is_one_tree():
    mirrors = [{"registry": "docker.io", "endpoint": ["https://mirror.example.com"]}]
    own = {"kubernetes": {"cpu-manager-policy": "static"}, "container-registry": {"mirrors": mirrors}}
    group = {"os": "bottlerocket", "bootstrap": {"settings": own}, "kubelet": {"config": {"kubeAPIQPS": 20}}}
    settings = tomllib.loads(user_data(SELF_MANAGED | PLACED | SIGNALLING | group, network=WIDE_RANGE))["settings"]
    kubernetes = settings.pop("kubernetes")
    assert kubernetes.pop("api-server") and kubernetes.pop("cluster-certificate")
    assert kubernetes == {
        "cluster-name": "demo",
        "cluster-dns-ip": "172.16.0.10",
        "cpu-manager-policy": "static",
        "kube-api-qps": 20,
        "node-labels": {"example.com/tier": "web"},
        "node-taints": {"gpu": [":NoExecute", "yes:NoSchedule"]},
    }
    assert settings == {
        "container-registry": {"mirrors": mirrors},
        "cloudformation": {"should-signal": True, "stack-name": "sample-stack", "logical-resource-id": "Group"},
    }


@pytest.mark.parametrize(("ending", "status"), [("", 0), ("exit 3", 1), ("throw 'no'", 1)])
def test_windows_runs_its_steps_in_order(tmp_path, ending, status):
    bootstrap = {
        "before": 'Add-Content "$env:ProgramFiles/order" before; exit 1',
        "after": f'Add-Content "$env:ProgramFiles/order" after; {ending}',
        "args": ["-ExcludedSnatCIDRs", "10.1.0.0/16,10.2.0.0/16"],
    }
    group = {"os": "windows2022", "bootstrap": bootstrap, "kubelet": {"config": {"kubeAPIQPS": 20}}}
    given = boot_windows(user_data(SELF_MANAGED | PLACED | SIGNALLING | group, network=WIDE_RANGE), tmp_path)
    order = (tmp_path / "order").read_text().splitlines()
    assert order == ["before", "bootstrap", "probe", "after", f"signal --exit-code {status} {SIGNAL}"]
    assert (given["ServiceCIDR"], given["DNSClusterIP"]) == ("172.16.0.0/12", "172.16.0.10")
    assert given["ExcludedSnatCIDRs"] == ["10.1.0.0/16", "10.2.0.0/16"]
    assert given["KubeletExtraArgs"].split() == [*PLACEMENT_FLAGS, f"--config-dir={tmp_path}\\kubelet"]
    assert yaml.safe_load((tmp_path / "kubelet/50-eksmith.conf").read_text())["kubeAPIQPS"] == 20
