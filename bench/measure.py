"""What one command costs."""

import os
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import peers

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    """Seconds, and the peak of the largest single process. CPU time includes the children's."""

    wall: float
    cpu: float
    megabytes: float
    output: str


@dataclass(frozen=True)
class Shell:
    """Runs commands in a directory with a whole environment. Any status but 0 ends the benchmark."""

    directory: Path
    env: Mapping[str, str]

    def once(self, *command: str | Path) -> Cost:
        """Runs under GNU time, as the kernel would count this process's memory into a direct child's peak."""
        with tempfile.NamedTemporaryFile("r") as peak:
            cost = self._spawn([peers.tool("time"), "--format=%M", f"--output={peak.name}", *command])
            return Cost(cost.wall, cost.cpu, int(peak.read()) * 1024 / 1e6, cost.output)

    def median(self, runs: int, *command: str | Path, before: Callable[[], object] = lambda: None) -> Cost:
        """The median of `runs`, after one more that warms the caches and gives the memory."""
        before()
        first = self.once(*command)
        costs = []
        for _ in range(runs):
            before()
            costs.append(self._spawn(command))
        wall, cpu = statistics.median(cost.wall for cost in costs), statistics.median(cost.cpu for cost in costs)
        return Cost(wall, cpu, first.megabytes, first.output)

    def _spawn(self, command: Command) -> Cost:
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            began = time.perf_counter()
            process = subprocess.Popen(
                command, cwd=self.directory, env=self.env, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
            )
            _, status, usage = os.wait4(process.pid, 0)
            wall = time.perf_counter() - began
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            errors.seek(0)
            if process.returncode:
                said = output.read()[-2000:] + errors.read()[-4000:]
                raise RuntimeError(f"{shlex.join(map(str, command))} exited with {process.returncode}:\n{said}")
            return Cost(wall, usage.ru_utime + usage.ru_stime, 0, output.read())


@contextmanager
def scratch(env: Mapping[str, str]) -> Iterator[Shell]:
    """A shell in an empty directory, which is also its home, so that no peer reads the user's settings."""
    with tempfile.TemporaryDirectory(prefix="eksmith-bench-") as directory:
        yield Shell(Path(directory), {**env, **peers.QUIET, "HOME": directory})


def expect(condition: object, what: str) -> None:
    """A figure counts only if the work was done."""
    if not condition:
        raise RuntimeError(f"expected {what}")
