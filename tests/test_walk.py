"""A seeded random walk of edits, kills and take-backs, held to the promise that workloads stay up.

No workload goes below its budget, none with several replicas loses them all, and no pod that was running is left with
no place. A run that stops leaves every node open to pods, and one that succeeds leaves nothing to do. An edit is
refused only if the real scheduler cannot serve it either.

EKSMITH_WALK_APPLIES sets the length, and EKSMITH_WALK_SEED the seed. The seed fixes every choice, but not the
scheduler's nor the moment of a kill, so two walks of one seed may part. With `-s`, it tells each step.
"""

import os

from stay_up.walk import Walk

APPLIES = int(os.environ.get("EKSMITH_WALK_APPLIES", 12))
SEED = int(os.environ.get("EKSMITH_WALK_SEED", 1))


def test_no_edit_breaks_the_promise(project):
    walk = Walk(project, SEED)
    try:
        while walk.tally.total() - walk.tally["overridden"] < APPLIES:
            walk.step()
    except Exception as error:
        error.add_note(f"EKSMITH_WALK_SEED={SEED}\n{walk.account()}")
        raise
    finally:
        print(f"seed {SEED}: {dict(walk.tally)}")
    assert walk.tally["done"]
