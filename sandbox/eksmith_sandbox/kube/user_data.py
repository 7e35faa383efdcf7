"""What a node would make of its user data, for each operating system."""

import email
import gzip
import re
import shlex
import tomllib
from dataclasses import dataclass, field

import yaml

from .api import Json

# The labels under kubernetes.io and k8s.io that a kubelet may set. Given any other, it refuses to start.
RESERVED_LABEL = re.compile(r"(.*\.)?(kubernetes|k8s)\.io/.*")
KUBELET_LABEL = re.compile(
    r"(.*\.)?(kubelet|node)\.kubernetes\.io/.*"
    r"|kubernetes\.io/(hostname|os|arch)"
    r"|beta\.kubernetes\.io/(os|arch|instance-type)"
    r"|(topology|failure-domain\.beta)\.kubernetes\.io/(zone|region)"
)
SIGNAL = re.compile(r"^[^#\n]*(cfn-signal|signal-resource|Send-CFNResourceSignal)", re.MULTILINE)
POWERSHELL_ARGUMENT = re.compile(r"""-(\w+)[ :]+(?:'((?:[^']|'')*)'|"((?:[^"`]|`.)*)"|([^\s-]\S*))""")


@dataclass
class Registration:
    """`complete` says that the node could join on this user data alone, with nothing merged in by EKS."""

    cluster_name: str | None = None
    endpoint: str | None = None
    certificate_authority: str | None = None
    complete: bool = False
    labels: dict[str, str] = field(default_factory=dict)
    taints: list[Json] = field(default_factory=list)
    signals: bool = False
    max_pods: int | None = None
    # The quantities under `kube` and `system`, by resource.
    reserved: dict[str, dict[str, str]] = field(default_factory=dict)


def read_user_data(raw: bytes) -> Registration:
    """User data that a node could not parse gives an empty registration."""
    try:
        node = _read(_text(raw))
    except (ValueError, AttributeError, TypeError, OSError, yaml.YAMLError):
        return Registration()
    node.complete = (
        node.complete
        and all((node.cluster_name, node.endpoint, node.certificate_authority))
        and all(KUBELET_LABEL.fullmatch(key) or not RESERVED_LABEL.fullmatch(key) for key in node.labels)
    )
    return node


def _text(raw: bytes) -> str:
    return (gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw).decode()


def _read(text: str) -> Registration:
    if text.lstrip().startswith("<powershell>"):
        return _windows(text)
    if text.startswith("#!"):
        return _amazon_linux([("text/x-shellscript", text)])
    message = email.message_from_bytes(text.encode())
    if message.is_multipart():
        # nodeadm does not descend into nested multiparts, which have no payload of their own.
        payloads = [(part.get_content_type(), part.get_payload(decode=True)) for part in message.get_payload()]  # type: ignore[union-attr]
        return _amazon_linux([(kind, _text(body)) for kind, body in payloads if isinstance(body, bytes)])
    if "node.eks.aws/" in text and "NodeConfig" in text:
        return _amazon_linux([("application/node.eks.aws", text)])
    return _bottlerocket(tomllib.loads(text).get("settings", {}))


def _amazon_linux(parts: list[tuple[str, str]]) -> Registration:
    scripts = "\n".join(body for kind, body in parts if kind in ("text/x-shellscript", "text/cloud-config"))
    configs = [yaml.safe_load(body) for kind, body in parts if kind == "application/node.eks.aws"]
    node = _nodeadm(configs) if configs else _bootstrap_script(scripts)
    node.signals = SIGNAL.search(scripts) is not None
    return node


def _nodeadm(configs: list[Json]) -> Registration:
    cluster: Json = {}
    kubelet_config: Json = {}
    flags: list[str] = []
    for config in configs:
        if (config.get("apiVersion"), config.get("kind")) != ("node.eks.aws/v1alpha1", "NodeConfig"):
            raise ValueError("not a NodeConfig")
        spec = config.get("spec", {})
        cluster |= spec.get("cluster", {})
        kubelet_config |= spec.get("kubelet", {}).get("config", {})
        flags += spec.get("kubelet", {}).get("flags", [])
    node = Registration(
        cluster.get("name"),
        cluster.get("apiServerEndpoint"),
        cluster.get("certificateAuthority"),
        complete=bool(cluster.get("cidr")),
        taints=kubelet_config.get("registerWithTaints", []),
        max_pods=kubelet_config.get("maxPods"),
        reserved=_reserved(kubelet_config, "Reserved"),
    )
    return _with_kubelet_flags(node, " ".join(flags))


def _bootstrap_script(scripts: str) -> Registration:
    call = re.search(r"^[^#\n]*/etc/eks/bootstrap\.sh((?:\\\n|.)*)", scripts, re.MULTILINE)
    words = iter(shlex.split(call[1].replace("\\\n", " ")) if call else [])
    options, names = {}, []
    for word in words:
        if word.startswith("--"):
            options[word] = next(words, "")
        else:
            names.append(word)
    node = Registration(
        next(iter(names), None), options.get("--apiserver-endpoint"), options.get("--b64-cluster-ca"), complete=True
    )
    return _with_kubelet_flags(node, options.get("--kubelet-extra-args", ""))


def _windows(text: str) -> Registration:
    lines = re.sub(r"`\r?\n", " ", text).splitlines()
    call = next((line for line in lines if "-EKSClusterName" in line), "")
    options = {
        name.lower(): single.replace("''", "'") or re.sub(r"`(.)", r"\1", double) or bare
        for name, single, double, bare in POWERSHELL_ARGUMENT.findall(call[call.find("-EKSClusterName") :])
    }
    node = Registration(
        options.get("eksclustername"),
        options.get("apiserverendpoint"),
        options.get("base64clusterca"),
        complete="Start-EKSBootstrap.ps1" in text and "</powershell>" in text,
        labels={"kubernetes.io/os": "windows"},
        signals=SIGNAL.search(text) is not None,
    )
    return _with_kubelet_flags(node, options.get("kubeletextraargs", ""))


def _bottlerocket(settings: Json) -> Registration:
    kubernetes, signal = settings.get("kubernetes", {}), settings.get("cloudformation", {})
    return Registration(
        kubernetes.get("cluster-name"),
        kubernetes.get("api-server"),
        kubernetes.get("cluster-certificate"),
        complete=True,
        labels=kubernetes.get("node-labels", {}),
        taints=[
            _taint(f"{key}={value}")
            for key, values in kubernetes.get("node-taints", {}).items()
            for value in ([values] if isinstance(values, str) else values)
        ],
        signals=all(signal.get(key) for key in ("should-signal", "stack-name", "logical-resource-id")),
        max_pods=kubernetes.get("max-pods"),
        reserved=_reserved(kubernetes, "-reserved"),
    )


def _reserved(settings: Json, suffix: str) -> dict[str, dict[str, str]]:
    return {whom: settings[whom + suffix] for whom in ("kube", "system") if whom + suffix in settings}


def _with_kubelet_flags(node: Registration, flags: str) -> Registration:
    known = "node-labels|register-with-taints|max-pods|kube-reserved|system-reserved"
    for flag, value in re.findall(rf"--({known})[= ](\S+)", flags):
        items = value.strip("'\"").split(",")
        if flag == "node-labels":
            node.labels |= dict(item.split("=", 1) for item in items)
        elif flag == "register-with-taints":
            node.taints = [_taint(item) for item in items]
        elif flag.endswith("-reserved"):
            node.reserved[flag.removesuffix("-reserved")] = dict(item.split("=", 1) for item in items)
        else:
            node.max_pods = int(items[0])
    return node


def _taint(text: str) -> Json:
    pair, _, effect = text.rpartition(":")
    if effect not in ("NoSchedule", "PreferNoSchedule", "NoExecute"):
        raise ValueError(f"a kubelet refuses the taint {text}")
    key, _, value = pair.partition("=")
    return {"key": key, "value": value, "effect": effect}
