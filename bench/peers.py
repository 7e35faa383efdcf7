"""Where the programs are. Peers are installed under target/bench when first used, from the pins in peers/."""

import os
import shutil
import subprocess
import sys
import venv
from collections.abc import Callable
from functools import cache
from pathlib import Path

from install import INSTALL_TOOLS

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ROOT / "bench" / "peers"
HOME = ROOT / "target" / "bench"
RELEASE = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"
EKSMITH = RELEASE / "eksmith"

# Telemetry, update checks and notices.
QUIET = {
    "CHECKPOINT_DISABLE": "1",
    "CDK_DISABLE_CLI_TELEMETRY": "true",
    "CDK_DISABLE_VERSION_CHECK": "true",
    "JSII_DEPRECATED": "quiet",
    "TF_IN_AUTOMATION": "1",
    "TF_INPUT": "0",
}


def tool(name: str) -> Path:
    """A program from conda-forge."""
    return _installed("tools.txt", "tools", _install_tools) / "bin" / name


def tofu_home() -> Path:
    """Holds bin/tofu, and the AWS provider under plugins/."""
    return _installed("opentofu.txt", "tofu", _install_tools)


def node() -> tuple[Path, Path]:
    """Node.js, and the folder of its packages."""
    return _node_home() / "bin" / "node", _installed("package.json", "node", _install_node_packages) / "node_modules"


def aws_cli() -> Path:
    return _installed("requirements.txt", "awscli", _install_python_packages) / "bin" / "aws"


def _node_home() -> Path:
    return _installed("nodejs.txt", "nodejs", _install_tools)


@cache
def _installed(pin_file: str, part: str, install: Callable[[Path, Path], None]) -> Path:
    pins, home = SOURCES / pin_file, HOME / part
    record = home / "installed-from.txt"
    if not record.exists() or record.read_text() != pins.read_text():
        print(f"Installing bench/peers/{pin_file} into {home}", file=sys.stderr)
        home.mkdir(parents=True, exist_ok=True)
        install(pins, home)
        shutil.copy(pins, record)
    return home


def _install_tools(pins: Path, home: Path) -> None:
    subprocess.run([sys.executable, "-c", INSTALL_TOOLS, home, *pins.read_text().split()], check=True)


def _install_node_packages(pins: Path, home: Path) -> None:
    shutil.copy(pins, home)
    path = os.pathsep.join([str(_node_home() / "bin"), os.environ["PATH"]])
    flags = ["--no-audit", "--no-fund", "--no-update-notifier", "--ignore-scripts", "--loglevel=error"]
    subprocess.run(["npm", "install", *flags], cwd=home, env=os.environ | {"PATH": path}, stdout=sys.stderr, check=True)


def _install_python_packages(pins: Path, home: Path) -> None:
    venv.create(home, with_pip=True, symlinks=True)
    pip = [str(home / "bin" / "python"), "-m", "pip", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--quiet", "--requirement", pins], check=True)
