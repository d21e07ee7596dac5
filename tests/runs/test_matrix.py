"""Planning, selecting and sharing cases."""

import pytest

from tests.project import target


@pytest.fixture
def bundle(project):
    return project.bundle("scripted")


def printed(result, key):
    return dict(line.split("=", 1) for line in result["output"].splitlines() if "=" in line)[key]


def test_a_target_runs_its_backends_and_common(project, bundle):
    project.configure({"desk": target()})
    run = project.run()
    assert run.status == 0
    assert {r["name"]: r["backend"] for r in run.results} == {
        **dict.fromkeys(["one", "two", "four", "five"], "CpuRef"),
        "three": "CpuAcc",
        "seven": "common",
    }
    assert len({printed(r, "pid") for r in run.results if r["backend"] == "CpuRef"}) == 1
    assert project.stored().report == run.report


def test_options_narrow_each_other_and_globs_add_up(project, bundle):
    project.configure({"desk": target(), "other": target()})
    run = project.run("--target", "DESK", "--suite", "*cpuref*", "--case", "t*,f??r")
    assert set(run.outcomes) == {"two", "four"}
    statuses = {cell["backend"]: cell["status"] for cell in run.report["cells"]}
    assert statuses == {"CpuRef": "complete", "CpuAcc": "empty", "common": "empty"}


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--target", "dsek"], "There are: desk"),
        (["--case", "on"], "NOTHING"),
        (["--case", ""], "empty"),
        (["--json", "farm.yaml/out.json"], "Cannot write"),
    ],
)
def test_a_request_that_cannot_be_met_is_wrong_usage(project, bundle, arguments, says):
    project.configure({"desk": target()})
    finished = project.farm("run", *arguments)
    assert finished.status == 2
    assert says.lower() in (finished.stdout + finished.stderr).lower()


def test_a_binary_runs_in_its_folder_with_its_libraries_and_its_env_as_text(
    project, bundle, machine
):
    # Were it on the path of farm's own commands too, none of them could load.
    (bundle / "libselinux.so.1").write_text("not a library")
    note = "a 'b' \"c\" $(touch pwned) `id`; $HOME \\ {bundle}"
    workdir = machine.new_workdir() + " it's $(x)"
    env = {"NOTE": note, "LD_LIBRARY_PATH": "/vendor/lib"}
    project.configure({"board": target(machine, workdir=workdir, env=env)})
    result = project.run("--case", "one").result("one")
    root = printed(result, "folder").removesuffix("/delegate")
    assert root.startswith(workdir) and root != printed(result, "folder")
    assert printed(result, "NOTE") == note.replace("{bundle}", root)
    assert printed(result, "LD_LIBRARY_PATH") == f"{root}:/vendor/lib"


def test_overrides_reach_only_the_cases_that_they_match(project, bundle):
    overrides = [
        {"when": {"suite": "Mul*"}, "env": {"FAIL_AT": "four"}},
        {"when": {"name": "two"}, "skip": "not today"},
    ]
    project.configure({"desk": target(env={"FAIL_AT": "one"})}, overrides=overrides)
    run = project.run("--backend", "CpuRef")
    assert run.outcomes == {"one": "failed", "two": "skipped", "four": "failed", "five": "passed"}
    assert run.result("two")["output"] == "not today"


def test_a_failure_is_retried_and_counts_once(project, bundle):
    project.configure({"desk": target(env={"FAIL_ONCE_AT": "two", "CRASH_AT": "four"})}, retries=2)
    run = project.run()
    attempts = {r["name"]: [a["outcome"] for a in r["attempts"]] for r in run.results}
    assert attempts["one"] == ["passed"]
    assert attempts["two"] == ["failed", "passed"]
    assert attempts["four"] == ["crashed"] * 3
    assert (run.result("two")["outcome"], run.result("two")["flags"]) == ("passed", ["flaky"])
    assert "the first time" in run.result("two")["output"]


def test_devices_share_a_cell(project, bundle, sshd):
    devices = [{"name": name, "workdir": sshd.new_workdir()} for name in "ab"]
    project.configure({"boards": target(sshd, devices=devices, env={"NAP_MS": 700})})
    run = project.run("--backend", "CpuRef")
    assert list(run.outcomes.values()) == ["passed"] * 4
    assert {a["device"] for r in run.results for a in r["attempts"]} == {"a", "b"}


def test_a_dry_run_and_the_list_of_targets_touch_no_device(project, bundle, sshd):
    keys = target(sshd)
    project.configure({"board": keys}, tflite=["2.7", "2.9"])
    plan = project.farm("run", "--dry-run")
    assert plan.status == 0
    assert "TFLite 2.7: DelegateUnitTests on CpuRef, CpuAcc, common" in plan.stdout
    assert plan.stdout.count("bundle-missing") == 1
    assert project.farm("targets").stdout.splitlines()[1].split()[:2] == ["board", "ssh"]
    assert not sshd.host_path(keys["workdir"]).exists()
    assert not (project.folder / ".farm").exists()


def test_a_mistake_in_the_config_names_its_line(project):
    (project.folder / "farm.yaml").write_text("tflite: [2.7]\ntimeuot: 3s\n")
    finished = project.farm("run")
    assert finished.status == 2
    assert "farm.yaml:2" in finished.stderr and "Traceback" not in finished.stderr


def test_cases_that_depend_on_the_device_are_found_in_every_run(project):
    project.bundle("scripted")
    hidden = project.folder / "hidden"
    script = f'exec "$@" --dt-test-case-exclude=$(cat {hidden})'
    project.configure({"desk": target(launcher=["sh", "-c", script, "sh"], env={"FAIL_AT": "two"})})
    hidden.write_text("two")
    assert project.run().status == 0
    hidden.write_text("none")
    assert project.run().outcomes["two"] == "failed"


def test_the_next_version_is_installed_while_the_current_one_runs(project):
    # The first version's cases and the second's listing each wait for the other to have begun.
    meeting = f"""
        case "$(cat ../version) $*" in
          "2.7 "*--dt-first*) ours=running theirs=listing ;;
          "2.9 "*--dt-list*) ours=listing theirs=running ;;
          *) exec "$@" ;;
        esac
        touch {project.folder}/$ours
        until [ -e {project.folder}/$theirs ]; do sleep 0.05; done
        exec "$@"
    """
    for version in ("2.7", "2.9"):
        (project.bundle("scripted", tflite=version) / "version").write_text(version)
    desk = target(launcher=["sh", "-c", meeting, "sh"])
    project.configure({"desk": desk}, tflite=["2.7", "2.9"], timeout="20s")
    assert project.run().status == 0
    assert (project.folder / "running").exists() and (project.folder / "listing").exists()
