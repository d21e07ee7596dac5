"""Known failures and the user's causes, from the command line."""

from tests.project import target


def lay_out(project, **env):
    cause = {"id": "gave-up", "pattern": r"^giving up at \w+$", "blame": "device"}
    project.configure({"pc": target(env=env)}, expectations="known.yaml", causes=[cause])


def test_a_drafted_entry_excuses_its_failure_and_nothing_else(project):
    project.bundle("scripted")
    known = project.folder / "known.yaml"
    known.write_text("# No newline follows.")
    lay_out(project, FAIL_AT="two")
    assert project.run().status == 1

    known.write_text(known.read_text() + project.farm("expect").stdout)
    run = project.run("--label", "nightly")
    assert (run.status, run.result("two")["flags"]) == (0, ["expected"])
    assert project.farm("expect").stdout == ""

    lay_out(project, CRASH_AT="two")
    run = project.run()
    crash = run.result("two")
    assert (run.status, crash["flags"], crash["cause"]) == (1, [], "gave-up")
    assert crash["blame"] == "device"
    assert "known.yaml:2 no longer matches" in project.farm("expect").stderr

    lay_out(project)
    run = project.run("--fail-on", "flaky,unexpected-pass")
    assert (run.status, run.result("two")["flags"]) == (1, ["unexpected_pass"])
    assert project.stored().report["exit_code"] == 1


def test_fail_on_takes_only_flags(project):
    refused = project.farm("run", "--fail-on", "flakey")
    assert (refused.status, "flaky" in refused.stderr) == (2, True)
