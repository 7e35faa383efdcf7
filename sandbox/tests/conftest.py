"""One sandbox for each test file, and one bare cluster for them all."""

import pytest
from one_cluster import Stage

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


@pytest.fixture
def stage():
    stage = Stage()
    yield stage
    stage.clear()
