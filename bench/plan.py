"""`plan` with nothing to change, drift included, against OpenTofu in the same sandbox."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from eksmith_sandbox import Sandbox

from . import job, report
from .measure import Cost, scratch
from .opentofu import OpenTofu
from .peers import EKSMITH


def run() -> None:
    with Sandbox() as sandbox, scratch(sandbox.env) as shell:
        job.prepare(sandbox)
        tofu = OpenTofu(shell, job.GROUPS)
        with ThreadPoolExecutor() as pool:
            theirs_made = pool.submit(tofu.once, "apply", "-auto-approve", "-parallelism=100")
            job.apply(shell, job.reference(job.GROUPS))
            theirs_made.result()

        def counted(runs: int, median: Callable[[int], Cost]) -> tuple[Cost, int]:
            sandbox.reset_calls()
            return median(runs), round(len(sandbox.calls()) / (runs + 1))

        # With these flags, each fails if it finds anything to change.
        ours, our_calls = counted(11, lambda runs: shell.median(runs, EKSMITH, "plan", "--check"))
        theirs, their_calls = counted(1, lambda runs: tofu.median(runs, "plan", "-detailed-exitcode"))
    report.comparison(
        (f"`eksmith plan`, {our_calls} AWS calls", ours), (f"`tofu plan`, {their_calls} AWS calls", theirs)
    )
    ratio, allowed = theirs.wall / ours.wall, 4 * job.GROUPS + 25
    report.target(
        f"10x, at most {allowed} calls, under 60 MB",
        f"{report.times(ratio)}, {our_calls} calls, {ours.megabytes:.0f} MB",
        ratio >= 10 and our_calls <= allowed and ours.megabytes < 60,
    )
