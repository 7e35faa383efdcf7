"""The library's examples, run from end to end."""

from harness import BINARIES


def example(project, name, *flags, status=0):
    return project.run("eksmith.yaml", *flags, program=BINARIES / "examples" / name, status=status)


def test_one_call_applies_and_one_destroys(sandbox, project):
    project.edit("{region: eu-central-1, nodeGroups: {workers: {}}}")
    before = sandbox.leftovers(project.region, iam=False)
    declined = example(project, "apply", "--dry-run").stdout
    assert "planned: create group/workers" in declined and declined.endswith("Declined\n")
    assert project.writes() == []

    applied = example(project, "apply").stdout
    assert "done: create group/workers" in applied and applied.endswith("Done\n")
    first, *_, last = project.writes()
    assert (first.operation, last.operation) == ("PutParameter", "DeleteParameter")

    sandbox.reset_calls()
    assert example(project, "apply").stdout == "NothingToDo\n"
    assert project.writes() == []
    assert [call.operation for call in sandbox.calls()].count("GetParameter") == 1

    assert example(project, "apply", "--destroy").stdout.endswith("Done\n")
    assert sandbox.leftovers(project.region, iam=False) == before


def test_a_refused_spec_is_an_error_and_nothing_is_written(project):
    project.edit("nodeGroups: {workers: {ssh: {keyName: none}}}")
    said = example(project, "apply", status=1).stderr
    assert "SpecRefused" in said and "key pair `none`" in said
    assert project.writes() == []


def test_the_parts_of_a_run_can_be_called_one_by_one(project):
    project.edit("nodeGroups: {workers: {}}")
    assert "done: create group/workers" in example(project, "step_by_step").stdout
    project.run("plan", "--check")
