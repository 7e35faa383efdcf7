"""One sandbox for each test process."""

import zipfile
from collections.abc import Iterator

import pytest

from eksmith_sandbox import Sandbox
from harness import BINARIES, Project
from harness.programs import run


@pytest.fixture(scope="session")
def sandbox() -> Iterator[Sandbox]:
    with Sandbox() as running:
        yield running


@pytest.fixture(autouse=True)
def _undisturbed(request: pytest.FixtureRequest) -> Iterator[None]:
    """Keeps one test's faults, time scale and recorded calls from the next."""
    if "sandbox" not in request.fixturenames:
        yield
        return
    running: Sandbox = request.getfixturevalue("sandbox")
    running.reset_calls()
    yield
    running.reset_faults()
    running.set_time_scale(0)


@pytest.fixture
def project(sandbox, tmp_path):
    """Whatever the test leaves of its cluster is destroyed."""
    project = Project(sandbox, tmp_path)
    yield project
    sandbox.reset_faults()
    sandbox.set_time_scale(0)
    project.run("destroy", "--yes", status=None)


@pytest.fixture(scope="session")
def drainer_package(tmp_path_factory):
    """The Lambda package, made from the debug build."""
    folder = tmp_path_factory.mktemp("package")
    run("strip", "-o", folder / "bootstrap", BINARIES / "eksmith-drainer")
    with zipfile.ZipFile(folder / "drainer.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as package:
        package.write(folder / "bootstrap", "bootstrap")
    return folder / "drainer.zip"
