"""The downloads of a release, packed from the debug build and used as their users would."""

import platform
import re
import shutil
import sys
import tarfile
import venv
import zipfile
from pathlib import Path

import pytest

from harness import BINARIES, EKSMITH, ROOT, TOOLS, Project
from harness.programs import run

PACKAGE = "eksmith-drainer.zip"

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the Lambda function is built on x86_64")


def dist(binaries: Path, out: Path, *arguments: object, status: int | None = 0):
    return run(sys.executable, ROOT / "xtask/dist.py", "--binaries", binaries, "--out", out, *arguments, status=status)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory) -> Path:
    """A program that runs on Lambda whichever glibc this host has, as the debug build may not."""
    program = tmp_path_factory.mktemp("tiny") / "tiny"
    run("cc", "-x", "c", "-o", program, "-", input="int main(void) { return 0; }")
    return program


def folder_of(folder: Path, eksmith: Path, drainer: Path) -> Path:
    (folder / "eksmith").symlink_to(eksmith)
    (folder / "eksmith-drainer").symlink_to(drainer)
    return folder


@pytest.fixture(scope="module")
def packed(tmp_path_factory, tiny) -> Path:
    folder = tmp_path_factory.mktemp("packed")
    # As in a release; the symbols are most of the time that packing takes.
    run("strip", "-o", folder / "stripped", EKSMITH)
    dist(folder_of(folder, folder / "stripped", tiny), folder / "dist")
    return folder / "dist"


def check_installed(eksmith: Path, home: Path, sandbox) -> None:
    """It runs outside the checkout, and finds the Lambda package that came with it."""
    spec = "{name: packed, region: eu-west-1, version: 1.36, drainer: lambda, nodeGroups: {a: {type: selfManaged}}}"
    project = Project(sandbox, home).write(spec)
    project.run("plan", program=eksmith)
    next(home.rglob(PACKAGE)).unlink()
    project.run("plan", program=eksmith, status=2)


def test_the_wheel_installs(packed, tmp_path, sandbox):
    venv.create(tmp_path / "venv")
    (wheel,) = packed.glob("eksmith-*-py3-none-manylinux_2_*_x86_64.whl")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python"]
    run(*pip, "install", "--quiet", "--no-index", wheel)
    assert (tmp_path / "venv/share/eksmith" / PACKAGE).read_bytes() == (packed / PACKAGE).read_bytes()
    # pipx puts a link on the PATH.
    (tmp_path / "link").symlink_to(tmp_path / "venv/bin/eksmith")
    check_installed(tmp_path / "link", tmp_path, sandbox)


def test_the_archive_unpacks(packed, tmp_path, sandbox):
    (archive,) = packed.glob("eksmith-*-linux-x86_64.tar.gz")
    with tarfile.open(archive) as opened:
        opened.extractall(tmp_path, filter="data")
    (folder,) = tmp_path.iterdir()
    names = {path.name for path in folder.iterdir()}
    assert names == {"eksmith", PACKAGE, "README.md", "LICENSE-APACHE", "LICENSE-MIT"}
    check_installed(folder / "eksmith", tmp_path, sandbox)


def test_equal_binaries_give_equal_files_also_from_a_ready_package(tiny, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    dist(folder_of(tmp_path, tiny, tiny), first)
    (tmp_path / "eksmith-drainer").unlink()
    (tmp_path / "eksmith").unlink()
    shutil.copyfile(tiny, tmp_path / "eksmith")
    dist(tmp_path, second, "--lambda-package", first / PACKAGE)
    files = [{path.name: path.read_bytes() for path in out.iterdir()} for out in (first, second)]
    assert files[0] == files[1] and len(files[0]) == 3
    with zipfile.ZipFile(first / PACKAGE) as package:
        (entry,) = package.infolist()
    assert (entry.filename, entry.external_attr >> 16, entry.date_time[0]) == ("bootstrap", 0o100755, 1980)


def test_the_real_function_is_judged_as_objdump_would(tiny, tmp_path):
    drainer = BINARIES / "eksmith-drainer"
    listing = run("objdump", "-p", drainer).stdout
    newest = max(map(int, re.findall(r"GLIBC_2\.(\d+)", listing)))
    ran = dist(folder_of(tmp_path, tiny, drainer), tmp_path / "dist", status=None)
    assert (ran.returncode == 0) == (newest <= 34), ran.stderr


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [(b"GLIBC_2.2.5", b"GLIBC_2.38\0", "needs glibc 2.38"), (b"\x7fELF", b"#!/b", "not built for x86_64 Linux")],
)
def test_a_function_that_lambda_cannot_start_is_refused(tiny, tmp_path, old, new, reason):
    (tmp_path / "other").write_bytes(tiny.read_bytes().replace(old, new))
    said = dist(folder_of(tmp_path, tiny, tmp_path / "other"), tmp_path / "dist", status=1).stderr
    assert reason in said and "--lambda-package" in said
    assert not (tmp_path / "dist").exists()


def test_the_workflows_pass_actionlint():
    workflows = sorted((ROOT / ".github/workflows").iterdir())
    assert run(TOOLS / "actionlint", *workflows, cwd=ROOT).stdout == ""
