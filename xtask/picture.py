"""Draws docs/terminal.svg from a real plan and apply: `cargo xtask sandbox -- python xtask/picture.py`."""

import itertools
import os
import pty
import tempfile
from pathlib import Path
from xml.sax.saxutils import escape

import pyte

ROOT = Path(__file__).resolve().parent.parent
COLUMNS, CELL_WIDTH, LINE_HEIGHT, MARGIN = 84, 8.4, 19, 16
COLOURS = {"brightgreen": "#7ee787", "brightcyan": "#79c0ff", "brightbrown": "#e3b341", "brightred": "#ff7b72"}
SPEC = """\
name: shop
region: eu-west-1
version: "1.36"
nodeGroups:
  web: {{instanceTypes: [{web}], size: {{min: 3, max: 9}}}}
  batch: {{labels: {{queue: {queue}}}}}
"""


def run_on_terminal(*arguments: str) -> bytes:
    """All that eksmith writes to a terminal, cursor movements included."""
    process, terminal = pty.fork()
    if process == 0:
        os.execve(ROOT / "target/debug/eksmith", ["eksmith", *arguments], os.environ | {"TERM": "xterm-256color"})
    written = b""
    try:
        while chunk := os.read(terminal, 65536):
            written += chunk
    except OSError:
        pass  # Linux's way to say that the other end has closed.
    if os.waitpid(process, 0)[1] != 0:
        raise RuntimeError(written.decode())
    return written


def draw(screen: pyte.Screen) -> str:
    rows = max(number for number, line in enumerate(screen.display) if line.strip()) + 1
    width, height = round(COLUMNS * CELL_WIDTH) + 2 * MARGIN, rows * LINE_HEIGHT + 2 * MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" xml:space="preserve" '
        'font-family="ui-monospace, Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="14">',
        f'<rect width="{width}" height="{height}" rx="8" fill="#0d1117"/>',
    ]
    for row in range(rows):
        cells = [screen.buffer[row][column] for column in range(len(screen.display[row].rstrip()))]
        spans = "".join(
            f'<tspan fill="{COLOURS.get(colour, "#e6edf3")}" font-weight="{"bold" if bold else "normal"}">'
            f"{escape(''.join(cell.data for cell in run))}</tspan>"
            for (colour, bold), run in itertools.groupby(cells, lambda cell: (cell.fg, cell.bold))
        )
        parts.append(f'<text x="{MARGIN}" y="{MARGIN + 14 + row * LINE_HEIGHT}">{spans}</text>')
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    screen = pyte.Screen(COLUMNS, 80)
    stream = pyte.ByteStream(screen)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("eksmith.yaml").write_text(SPEC.format(web="m6i.large", queue="reports"))
        run_on_terminal("apply", "--yes")
        Path("eksmith.yaml").write_text(SPEC.format(web="m7g.large", queue="exports"))
        for arguments in ("apply", "--yes"), ("plan",):
            stream.feed(f"\x1b[92m$\x1b[0m eksmith {' '.join(arguments)}\r\n".encode())
            stream.feed(run_on_terminal(*arguments) + b"\r\n")
    (ROOT / "docs/terminal.svg").write_text(draw(screen))


if __name__ == "__main__":
    main()
