"""One sandbox for each test process."""

from collections.abc import Iterator

import pytest

from eksmith_sandbox import Sandbox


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
