"""Lets minutes pass for one program, which has no setting for its waits."""

import os
import signal

from .programs import run

# Adds as many seconds to the monotonic clock as the file in SKIPPED_SECONDS has bytes.
LIBRARY = """
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *now) {
    struct stat skipped;
    int failed = syscall(SYS_clock_gettime, clock, now);
    if (!failed && clock == CLOCK_MONOTONIC && stat(getenv("SKIPPED_SECONDS"), &skipped) == 0)
        now->tv_sec += skipped.st_size;
    return failed;
}
"""


class SkippingClock:
    """Start the program with `env`. The time of day stays true, so its signatures and tokens hold."""

    def __init__(self, folder):
        library, self._file, self.skipped = folder / "clock.so", folder / "skipped", 0
        run("cc", "-shared", "-fPIC", "-x", "c", "-o", library, "-", input=LIBRARY)
        self._file.touch()
        self.env = {"LD_PRELOAD": str(library), "SKIPPED_SECONDS": str(self._file)}

    def skip(self, process, seconds):
        self.skipped += seconds
        # Stopping it interrupts its wait (signal(7), on epoll_wait), so it looks at the clock again.
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        os.truncate(self._file, self.skipped)
        process.send_signal(signal.SIGCONT)
