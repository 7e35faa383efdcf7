"""Gets a group's user data from eksmith, and plays the node's part with programs that we did not write."""

import email
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from .directory import Directory
from .programs import TOOLS, run

SCRIPT = "text/x-shellscript"


def eksmith(arguments, status=0, **cluster):
    """Gives it the spec on standard input. Its output stays in bytes, so that line ends are seen as they are."""
    spec = {"name": "demo", "region": "eu-west-1", "version": "1.32"} | cluster
    text = yaml.safe_dump(spec, width=10**6)
    with tempfile.TemporaryDirectory() as folder:
        return Directory(folder).run(*arguments, "-f", "-", input=text.encode(), text=False, status=status)


def user_data(group, **cluster):
    ran = eksmith(["userdata", "a"], nodeGroups={"a": group}, **cluster)
    assert b"{{resolve:" not in ran.stdout
    return ran.stdout.decode("ascii")


def parts(document):
    """The media type and text of each part. Like nodeadm, it reads no nested ones."""
    message = email.message_from_string(document)
    assert message.is_multipart()
    assert not any(part.defects for part in message.walk())
    return [(part.get_content_type(), part.get_payload(decode=True).decode()) for part in message.get_payload()]


def node_config(document):
    [text] = [text for kind, text in parts(document) if kind == "application/node.eks.aws"]
    config = yaml.safe_load(text)
    assert (config["apiVersion"], config["kind"]) == ("node.eks.aws/v1alpha1", "NodeConfig")
    return config["spec"]


@dataclass
class Linux:
    """A folder that stands for a node's disk, with programs that only record how they were called."""

    root: Path

    def __post_init__(self):
        for program in ("etc/eks/bootstrap.sh", "opt/aws/bin/cfn-signal", "bin/systemctl", "bin/curl"):
            path = self.write(program, f"#!/bin/bash\nprintf '%s\\0' \"$@\" > '{self.root / program}.called'\n")
            path.chmod(0o755)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def read(self, name):
        return (self.root / name).read_bytes().decode().replace(str(self.root), "")

    def arguments(self, program):
        return self.read(f"{program}.called").split("\0")[:-1]

    def run(self, script):
        for folder in ("/etc/eks", "/etc/systemd", "/opt/aws"):
            script = script.replace(str(self.root) + folder, folder).replace(folder, str(self.root) + folder)
        environment = {"PATH": f"{self.root}/bin:{os.environ['PATH']}"}
        run("bash", self.write("script", script), env=environment, errors="replace")

    def boot(self, document):
        """Runs eksmith's own scripts, and none of the user's."""
        for kind, text in parts(document):
            if kind == SCRIPT and text.startswith("#!/bin/bash\nset -euo pipefail\n"):
                self.run(text)


STAND_INS = r"""
$env:ProgramFiles = $PSScriptRoot
function Invoke-RestMethod { Add-Content "$PSScriptRoot/order" probe }
"""

WINDOWS_BOOTSTRAP = """
[CmdletBinding()]
param($EKSClusterName, $APIServerEndpoint, $Base64ClusterCA, $ServiceCIDR, $DNSClusterIP, $KubeletExtraArgs,
      $KubeProxyExtraArgs, [string[]]$ExcludedSnatCIDRs)
Add-Content "$env:ProgramFiles/order" bootstrap
ConvertTo-Json $PSBoundParameters -EscapeHandling EscapeNonAscii | Set-Content "$env:ProgramFiles/called"
"""


def boot_windows(document, root):
    """Runs the document in PowerShell, and returns the options that the bootstrap script got."""
    assert document.count("<powershell>") == document.count("</powershell>") == 1
    body = document.strip().removeprefix("<powershell>").removesuffix("</powershell>")
    body = body.replace("C:\\ProgramData\\eksmith", str(root))
    (root / "Amazon/EKS").mkdir(parents=True)
    (root / "Amazon/EKS/Start-EKSBootstrap.ps1").write_text(WINDOWS_BOOTSTRAP)
    signal = root / "Amazon/cfn-bootstrap/cfn-signal.exe"
    signal.parent.mkdir()
    signal.write_text(f'#!/bin/bash\necho signal "$@" >> {root}/order\n')
    signal.chmod(0o755)
    (root / "boot.ps1").write_text(STAND_INS + body)
    quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    command = [TOOLS / "pwsh", "-NoProfile", "-NonInteractive", "-File", root / "boot.ps1"]
    run(*command, env=os.environ | quiet, errors="replace")
    return json.loads((root / "called").read_text())
