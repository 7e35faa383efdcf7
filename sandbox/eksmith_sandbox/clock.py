"""Modelled time, and waiting for state to change.

All state belongs to one event loop, so it changes only in a request or when a task resumes from one of
these waits. Each of those wakes the tasks that wait on a condition, and nothing polls.
"""

import asyncio
import contextlib
import time
import traceback
from collections.abc import AsyncIterator, Callable, Coroutine
from datetime import UTC, datetime
from typing import Any, TypeVar

T = TypeVar("T")

# Timeouts race against real programs (the API server, the product), so they cannot shrink to nothing.
LEAST_TIMEOUT_SCALE = 0.03


def now() -> datetime:
    """The time for records and replies, which is never scaled."""
    return datetime.now(UTC)


class Clock:
    """Turns modelled seconds into real ones."""

    def __init__(self) -> None:
        self.scale = 0.0
        self.timeout_scale = LEAST_TIMEOUT_SCALE
        self._waiting: list[tuple[Callable[[], object], asyncio.Future[None]]] = []
        self._check_is_due = False
        self._tasks: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Runs work in the background."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)
        return task

    def changed(self) -> None:
        """Has every awaited condition checked, once the running task has made its changes."""
        if not self._check_is_due:
            self._check_is_due = True
            asyncio.get_running_loop().call_soon(self._check)

    async def sleep(self, real_seconds: float) -> None:
        """Waits in real time."""
        await asyncio.sleep(real_seconds)
        self.changed()

    async def elapse(self, seconds: float) -> None:
        """Waits for as long as work of that many modelled seconds takes."""
        await self.sleep(seconds * self.scale)

    @contextlib.asynccontextmanager
    async def taking(self, seconds: float) -> AsyncIterator[None]:
        """Makes a block last at least that many modelled seconds."""
        end = time.monotonic() + seconds * self.scale
        yield
        await self.sleep(end - time.monotonic())

    async def until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Waits until a condition holds, or for `timeout` modelled seconds, and says whether it holds."""
        self.changed()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(None if timeout is None else timeout * self.timeout_scale):
                while not condition():
                    met = asyncio.get_running_loop().create_future()
                    self._waiting.append((condition, met))
                    await met
        self.changed()
        return bool(condition())

    async def blocking(self, work: Callable[..., T], *arguments: Any) -> T:
        """Runs a call that blocks, such as one to Kubernetes, on a thread."""
        try:
            return await asyncio.to_thread(work, *arguments)
        finally:
            self.changed()

    def _check(self) -> None:
        for condition, met in self._waiting:
            try:
                if not met.done() and condition():
                    met.set_result(None)
            except Exception as error:
                met.set_exception(error)
        self._waiting = [(condition, met) for condition, met in self._waiting if not met.done()]
        # Only now: a condition may describe something, and every call counts as a change, so this would spin.
        self._check_is_due = False

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self.changed()
        if not task.cancelled() and (error := task.exception()):
            traceback.print_exception(error)
