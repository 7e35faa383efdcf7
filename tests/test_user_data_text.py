"""Awkward text goes through every renderer and is read back unchanged. Each case is made from its seed."""

import random
import tomllib

import pytest
import yaml

from harness.node import SCRIPT, Linux, boot_windows, node_config, parts, user_data

PLAIN = [
    *"'\"\\`$%#&;:,=[]{}*!- \t\n",
    *["${HOME}", "${AWS::Region}", "$(id)", "{{", "{{ .Values }}", "'''", '"""', "\\u0041", "\\x41", "yes", "1.10"],
]
AWKWARD = [
    *["{{resolve:ssm:/x}}", "{{{resolve:", "größe", "日本", "🦀", "\u2019", "\u2028", "\x85", "\x7f", "\x1b", "\r "],
    *["\n--==EKSMITH==\n", "\n--==EKSMITH==--\n", "\n--//\n", "\nEKSMITH_END\n", "\n'@\n", "</powershell>"],
]
SEEDS = range(2 * len(AWKWARD))
OWN = {"type": "selfManaged"}


def text_of(seed):
    """Each hazard comes once by itself, since another would have it encoded anyway, and once with others."""
    chance = random.Random(seed)
    words = [*chance.choices(PLAIN, k=12), AWKWARD[seed % len(AWKWARD)]]
    words += chance.choices(AWKWARD, k=3 * (seed // len(AWKWARD)))
    chance.shuffle(words)
    return "x" + "".join(words) + "x"


TEXTS = [*map(text_of, SEEDS), "x" + "".join(PLAIN) + "x"]
each_text = pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))


@each_text
def test_al2023(tmp_path, text):
    cloud_config = "#cloud-config\n" + yaml.safe_dump({"final_message": text}, default_style='"', allow_unicode=True)
    settings = {"instance": {"environment": {"default": {text: text}}}}
    bootstrap = {"before": text, "after": text, "cloudInit": cloud_config, "settings": settings}
    document = user_data(OWN | {"bootstrap": bootstrap, "kubelet": {"config": {"resolvConf": text}}})

    spec = node_config(document)
    assert (spec["instance"], spec["kubelet"]["config"]["resolvConf"]) == (settings["instance"], text)
    assert parts(document)[1:3] == [("text/cloud-config", cloud_config), (SCRIPT, f"#!/bin/bash\n{text}\n")]
    node = Linux(tmp_path)
    node.boot(document)
    assert node.read("etc/eksmith/after") == f"#!/bin/bash\n{text}\n"


@each_text
def test_al2(tmp_path, text):
    group = {"bootstrap": {"args": ["--containerd-config-file", text]}, "kubelet": {"config": {"resolvConf": text}}}
    node = Linux(tmp_path)
    node.boot(user_data(OWN | group | {"os": "al2"}))
    assert node.arguments("etc/eks/bootstrap.sh")[-1] == text
    assert yaml.safe_load(node.read("etc/eksmith/kubelet/50-eksmith.conf"))["resolvConf"] == text


@each_text
def test_bottlerocket(text):
    own = {"motd": text, "pki": {text: {text: [text, {text: text}]}}}
    settings = tomllib.loads(user_data(OWN | {"os": "bottlerocket", "bootstrap": {"settings": own}}))["settings"]
    assert {key: settings[key] for key in own} == own


@pytest.mark.parametrize(
    "text", [TEXTS[0], TEXTS[5], *TEXTS[len(AWKWARD) - 2 : len(AWKWARD) + 1], TEXTS[-1]], ids=range(6)
)
def test_windows(tmp_path, text):
    script = f"exit <#\n{text.replace('#>', '')}\n#>\n"
    bootstrap = {"before": script, "args": ["-KubeProxyExtraArgs", text]}
    given = boot_windows(user_data(OWN | {"os": "windows2022", "bootstrap": bootstrap}), tmp_path)
    assert given["KubeProxyExtraArgs"] == text
    assert (tmp_path / "before.ps1").read_bytes().decode("utf-8-sig") == script
