"""Figures as Markdown."""

from collections.abc import Iterable, Sequence

from .measure import Cost


def seconds(value: float) -> str:
    """Three significant digits, in a unit that suits."""
    if value < 0.9995:
        return f"{value * 1000:.3g} ms"
    return f"{value:.3g} s" if value < 100 else f"{value:,.0f} s"


def times(ratio: float) -> str:
    return f"{ratio:.1f}x" if ratio < 100 else f"{ratio:.0f}x"


def columns(cost: Cost) -> list[str]:
    """Time, CPU time and memory."""
    return [seconds(cost.wall), seconds(cost.cpu), f"{cost.megabytes:.0f} MB"]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def comparison(ours: tuple[str, Cost], *theirs: tuple[str, Cost]) -> None:
    """Each program's cost, and how many times ours it is."""
    base = ours[1]
    table(
        ["Program", "Time", "CPU", "Memory", "Time ratio", "CPU ratio"],
        [[ours[0], *columns(base), "", ""]]
        + [[name, *columns(cost), times(cost.wall / base.wall), times(cost.cpu / base.cpu)] for name, cost in theirs],
    )


def target(goal: str, reached: str, is_met: bool) -> None:
    """A missed target is a figure like any other, and fails nothing."""
    print(f"\nTarget {'met' if is_met else 'MISSED'}: {goal}. Reached: {reached}.", flush=True)
