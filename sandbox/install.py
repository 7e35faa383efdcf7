#!/usr/bin/env python3
"""Installs what the sandbox, the tests and the linters need, under target/sandbox.

Each of the two parts records what it was installed from, so a second run does nothing.
"""

import fcntl
import subprocess
import sys
import venv
from collections.abc import Callable
from pathlib import Path

SOURCE = Path(__file__).resolve().parent
HOME = (SOURCE.parent / "target" / "sandbox").resolve()
PYTHON = HOME / "venv" / "bin" / "python"

# Runs in the virtual environment, which is where rattler is.
INSTALL_TOOLS = """
import asyncio, sys
from rattler import VirtualPackage, install, solve

async def main(prefix, *specs):
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)

asyncio.run(main(*sys.argv[1:]))
"""


def install_packages(pins: list[str]) -> None:
    if not PYTHON.exists():
        venv.create(HOME / "venv", with_pip=True, symlinks=True)
    subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", *pins], check=True)


def install_tools(pins: list[str]) -> None:
    subprocess.run([PYTHON, "-c", INSTALL_TOOLS, HOME / "tools", *pins], check=True)


def ensure(part: str, pin_file: str, install: Callable[[list[str]], None]) -> None:
    lines = (SOURCE / pin_file).read_text().splitlines()
    pins = [line for line in lines if line and not line.startswith("#")]
    record = HOME / part / "installed-from.txt"
    if record.exists() and record.read_text().splitlines() == pins:
        return
    print(f"Installing sandbox/{pin_file} into {HOME / part}", file=sys.stderr)
    install(pins)
    record.write_text("\n".join(pins))


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("The sandbox needs Python 3.11 or later.")
    HOME.mkdir(parents=True, exist_ok=True)
    with (HOME / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        ensure("venv", "requirements.txt", install_packages)
        ensure("tools", "tools.txt", install_tools)


if __name__ == "__main__":
    main()
