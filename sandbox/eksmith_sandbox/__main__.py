"""Runs a command, or a shell, against a fresh sandbox."""

import argparse
import os
import signal
import subprocess
import sys

from .harness import Sandbox


def main() -> int:
    parser = argparse.ArgumentParser(prog="cargo xtask sandbox", description=__doc__)
    parser.add_argument("--time-scale", type=float, default=0.0, help="real seconds per second of the time model")
    parser.add_argument("--latency", type=float, default=0.0, help="seconds added to every call")
    parser.add_argument("command", nargs="*", help="what to run, after --; a shell if left out")
    arguments = parser.parse_args()
    command = arguments.command or [os.environ.get("SHELL", "sh")]

    with Sandbox() as sandbox:
        sandbox.set_time_scale(arguments.time_scale)
        sandbox.set_latency(arguments.latency)
        if not arguments.command:
            print(f"The sandbox is at {sandbox.endpoint}. Leave this shell to stop it.", file=sys.stderr)
        try:
            child = subprocess.Popen(command, env=sandbox.env)
        except OSError as error:
            print(f"Cannot run {command[0]}: {error.strerror}", file=sys.stderr)
            return 127
        # The terminal sends Ctrl-C to the command too, which may need the sandbox while it winds down.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: child.terminate())
        status = child.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    sys.exit(main())
