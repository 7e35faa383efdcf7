"""Runs the rows that are named, or all, and prints each one's figures as Markdown."""

import argparse
import os
import platform
import re
import time
from collections.abc import Callable
from pathlib import Path

from . import drain, modelled, offline, placement, plan, tokens, wide

ROWS: dict[str, Callable[[], None]] = {
    "synth": offline.synth,
    "validate": offline.validate,
    "plan": plan.run,
    "placement": placement.run,
    "drain": drain.run,
    "token": tokens.run,
    "create": modelled.create,
    "roll": modelled.roll,
    "wide-offline": wide.offline,
    "wide-online": wide.online,
    "library": wide.library,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    names = parser.parse_args().rows or list(ROWS)
    if unknown := [name for name in names if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}; the rows are {', '.join(ROWS)}")

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{os.cpu_count()} cores, {model[1] if model else platform.machine()}, load {os.getloadavg()[0]:.1f}")
    for name in names:
        began = time.monotonic()
        print(f"\n## {name}", flush=True)
        ROWS[name]()
        print(f"\n({name} took {time.monotonic() - began:.0f} s)", flush=True)


if __name__ == "__main__":
    main()
