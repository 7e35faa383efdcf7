"""The real kubelet judges the flags and configuration that user data gives it."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from harness import TOOLS
from harness.node import Linux, eksmith, node_config, user_data

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the kubelet is a Linux program")

KUBELET = TOOLS / "kubelet"
HEADER = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
NOBODY = 65534
GROUP = {
    "type": "selfManaged",
    "labels": {"example.com/tier": "web", "node.kubernetes.io/pool": "a.b_c-d", "empty": ""},
    "taints": ["gpu=yes:NoSchedule", "example.com/spot:PreferNoSchedule", "gpu:NoExecute"],
    "kubelet": {
        "maxPods": 12,
        "args": ["--v", "3", "--system-reserved=cpu=100m,memory=1Gi"],
        "config": {"podPidsLimit": 4096, "evictionHard": {"memory.available": "5%"}, "shutdownGracePeriod": "30s"},
    },
}


def complaint(flags, config):
    """What the kubelet has against these settings. Unprivileged and offline, it stops once it has checked them."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        (folder / "config.json").write_text(json.dumps(HEADER))
        (folder / "50.conf").write_text(config)
        files = [f"--config={folder}/config.json", f"--config-dir={folder}", "--cert-dir=/dev/null/stop"]
        ran = subprocess.run(
            ["unshare", "--user", "--net", KUBELET, *flags, *files],
            user=NOBODY if os.geteuid() == 0 else None,
            capture_output=True,
            text=True,
            timeout=60,
        )
    passed = "failed to construct kubelet dependencies" in ran.stderr and "strict decoding" not in ran.stderr
    return None if passed else ran.stderr


def test_it_accepts_what_al2023_gives_it():
    kubelet = node_config(user_data(GROUP))["kubelet"]
    assert complaint(" ".join(kubelet["flags"]).split(), json.dumps(HEADER | kubelet["config"])) is None


def test_it_accepts_what_al2_gives_it(tmp_path):
    node = Linux(tmp_path)
    node.boot(user_data(GROUP | {"os": "al2"}))
    flags = node.arguments("etc/eks/bootstrap.sh")[-1].split()
    assert complaint(flags, node.read("etc/eksmith/kubelet/50-eksmith.conf")) is None


@pytest.mark.parametrize(
    ("group", "flags"),
    [
        ({"labels": {"node-role.kubernetes.io/worker": "a"}}, ["--node-labels=node-role.kubernetes.io/worker=a"]),
        ({"taints": ["a=b c:NoSchedule"]}, ["--register-with-taints=a=b c:NoSchedule"]),
        ({"kubelet": {"args": ["--pod-max-pid=1"]}}, ["--pod-max-pid=1"]),
        ({"kubelet": {"args": ["--v=3", "stray"]}}, ["--v=3", "stray"]),
        ({"kubelet": {"config": {"podPidsLimit": "many"}}}, []),
        ({"kubelet": {"config": {"kubeReserved": {"cpu": 1}}}}, []),
        ({"kubelet": {"config": {"clusterDNS": "10.0.0.10"}}}, []),
    ],
)
def test_what_it_would_refuse_is_refused_first(group, flags):
    assert complaint(flags, json.dumps(HEADER | group.get("kubelet", {}).get("config", {})))
    eksmith(["validate"], status=2, nodeGroups={"a": {"type": "selfManaged"} | group})


def test_none_of_its_flags_is_taken_for_a_slip():
    usage = subprocess.run([KUBELET, "--help"], capture_output=True, text=True, check=True).stdout
    flags = re.findall(r"(?m)^ +(?:-., )?(--[a-z0-9-]+)", usage)
    assert len(flags) > 100
    ran = eksmith(["validate"], status=2, nodeGroups={"a": {"kubelet": {"args": [f"{flag}=1" for flag in flags]}}})
    assert b"bootstrap-conflict" in ran.stderr
    assert b"bad-node-setting" not in ran.stderr
