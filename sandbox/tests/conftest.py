"""One sandbox for each test file."""

import pytest

from eksmith_sandbox import Sandbox


@pytest.fixture(scope="module")
def running():
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def sandbox(running):
    """Without the faults, time scale and recorded calls of the test before."""
    running.reset_faults()
    running.set_time_scale(0)
    running.reset_calls()
    return running
