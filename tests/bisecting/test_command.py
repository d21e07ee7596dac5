"""`farm bisect` on real repositories, with real builds and runs.

A commit's build wraps the scripted test binary in the settings that the commit has.
"""

import json
import shlex
import shutil
import signal

import pytest

from tests.bisecting.commits import Source
from tests.project import NATIVE, eventually, target

BUILD = """
echo >>"$COUNT"
. ./settings
cp "$BINARY" "$FARM_OUT/real"; touch "$FARM_OUT/farm-model-runner"
{ echo '#!/bin/sh'; cat settings */settings 2>/dev/null || :
  echo 'exec "$(dirname "$0")/real" "$@"'; } >"$FARM_OUT/DelegateUnitTests"
chmod +x "$FARM_OUT/DelegateUnitTests"
"""
FAILS, CRASHES, BROKEN = "export FAIL_AT=one\n", "export CRASH_AT=one\n", "exit 9\n"
OLD = """sed -i /FAIL_AT/d "$FARM_OUT/DelegateUnitTests" """


@pytest.fixture
def lab(project):
    binary = shutil.move(project.bundle("scripted") / "delegate/DelegateUnitTests", project.folder)
    shutil.rmtree(project.folder / "builds")
    project.source = Source(project.folder / "src")
    count = project.folder / "count"

    def configure(source="src", command=BUILD, **keys):
        env = {"BINARY": str(binary), "COUNT": str(count)}
        build = {"source": source, "command": command, "env": env}
        project.configure({"desk": target()}, build=build, **keys)

    def history(*settings, file="settings"):
        commit = project.source.commit
        return [commit(f"Change {n}", {file: text}) for n, text in enumerate(settings)]

    def bisect(*arguments):
        done = project.farm("bisect", "--case", "one", "--no-docker", "--format=json", *arguments)
        done.report = json.loads(done.stdout or "{}")
        return done

    project.set, project.history, project.bisect = configure, history, bisect
    project.between = lambda good, bad: bisect("--good", good, "--bad", bad)
    project.builds = lambda: len(count.read_text())
    configure()
    return project


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_finds_the_commit_touches_nothing_and_keeps_its_builds(lab):
    commits = lab.history(*[""] * 5, *[FAILS] * 3)
    (lab.source.folder / "settings").write_text("work in progress")
    hook = lab.source.folder / ".git/hooks/post-checkout"
    hook.write_text(f"#!/bin/sh\ntouch '{lab.folder}/hooked'\n")
    hook.chmod(0o755)
    lab.source.git("config", "core.hooksPath", hook.parent)
    before = files_of(lab.source.folder)

    done = lab.between(commits[0], "main")

    assert (done.status, done.report["first_bad"]) == (0, commits[5])
    assert done.report["candidates"] == [commits[5]]
    assert done.report["commit"]["files"] == ["settings"]
    assert done.report["builds"] == lab.builds() == 5
    assert files_of(lab.source.folder) == before
    assert not any((lab.folder / name).exists() for name in ("builds", "hooked"))
    assert "No runs are stored" in lab.farm("report").stderr

    ends = ("--good", commits[0], "--bad", "main")
    again = lab.farm("bisect", "--case", "one", "--no-docker", *ends, "--format", "markdown")
    assert again.stdout.startswith(f"## The first bad commit is {commits[5][:12]} Change 5\n")
    assert f"- good: {commits[4][:12]}" in again.stdout
    assert lab.builds() == 5
    assert "bisecting" not in lab.farm("gc").stdout
    assert "bisecting: removed 5 builds" in lab.farm("gc", "--bundle-days", "0").stdout


def test_it_steps_around_what_gives_no_evidence_and_else_gives_the_range(lab):
    commits = lab.history("", "", BROKEN, "", BROKEN, CRASHES, FAILS, FAILS)
    done = lab.between(commits[0], commits[-1])
    assert (done.status, done.report["first_bad"]) == (3, None)
    assert done.report["candidates"] == commits[4:7]


def test_ends_that_are_alike_or_do_not_build_start_no_search(lab):
    commits = lab.history("", "", "", BROKEN)
    alike = lab.between(commits[0], commits[2])
    assert (alike.status, len(alike.report["steps"]), alike.report["candidates"]) == (1, 2, [])
    broken = lab.between(commits[0], commits[3])
    assert broken.status == 3
    assert "The bad end does not build" in broken.report["reason"]


def test_a_merged_branch_and_a_submodule_below_a_subfolder(lab, tmp_path_factory):
    library, source = Source(tmp_path_factory.mktemp("library")), lab.source
    sound = library.commit("Start", {"settings": ""})
    source.git("submodule", "add", "-q", library.folder, "delegate/lib")
    good = source.commit("Start", {"delegate/settings": ""})
    source.git("checkout", "-qb", "side")
    faulty = library.commit("Fail", {"settings": FAILS})
    source.git("-C", "delegate/lib", "pull", "-q")
    culprit = source.commit("Update the library")
    source.commit("Go on")
    source.git("checkout", "-q", "--recurse-submodules", "main")
    beside = source.commit("Meanwhile", {"other": ""})
    source.git("merge", "-q", "side", "-m", "Merge")
    shutil.rmtree(library.folder)
    lab.set("src/delegate")

    done = lab.between(good, "main")
    assert done.report["first_bad"] == culprit
    moved = f"delegate/lib from {sound[:12]} to {faulty[:12]}"
    assert done.report["commit"]["submodules"] == [moved]
    assert lab.between(beside, "side").report["first_bad"] == culprit


def test_a_fix_that_only_the_good_end_has_blames_no_commit(lab):
    base, _, bad = lab.history(FAILS, FAILS, FAILS)
    lab.source.git("checkout", "-qb", "mended", base)
    done = lab.between(*lab.history(""), bad)
    assert (done.status, done.report["first_bad"]) == (3, None)
    assert "bad already" in done.report["reason"]


def test_a_branch_from_before_an_earlier_fix_is_not_blamed(lab):
    source = lab.source
    lab.history(FAILS)
    source.git("checkout", "-qb", "side")
    for number in range(3):
        source.commit("Harmless", {"notes": str(number)})
    source.git("checkout", "-q", "main")
    [good] = lab.history("")
    source.git("merge", "-q", "side", "-m", "Merge")
    [culprit] = lab.history(FAILS)

    done = lab.between(good, culprit)
    assert (done.status, done.report["first_bad"]) == (3, None)
    assert culprit in done.report["candidates"]
    assert "before an earlier fix" in done.report["reason"]
    assert lab.between("main~", culprit).report["first_bad"] == culprit


def test_after_a_red_night_the_case_is_enough_and_the_offers_work(lab):
    lab.set(tflite=["2.5", "2.7"], command=f"{BUILD}[ $TFLITE_VERSION = 2.7 ] || {OLD}")
    night = ("--build", "--no-docker", "--case", "one", "--label", "nightly")
    lab.history("")
    assert lab.run(*night).status == 0
    commits = lab.history("", FAILS, FAILS)
    (lab.source.folder / "settings").write_text(f"{FAILS}# not committed\n")
    gate = lab.run(*night, "--baseline", "nightly")

    done = lab.bisect()
    assert done.report["first_bad"] == commits[1]
    assert "Searching on desk 2.7 CpuRef" in done.stderr
    assert "not committed" in done.stderr

    reports = [gate, lab.farm("diff"), lab.farm("diff", "--format", "markdown")]
    offers = [
        line.strip() for each in reports for line in each.stdout.splitlines() if " bisect " in line
    ]
    assert offers == offers[:1] * 3
    pasted = lab.farm(*shlex.split(offers[0])[1:])
    assert pasted.stdout.endswith(f"The first bad commit is {commits[1][:12]} Change 1\n")


def test_bundles_are_searched_in_the_order_given(lab):
    for name, settings in {"c": "", "a": "", "d": FAILS, "b": FAILS}.items():
        lab.history(settings)
        lab.farm("build", "--no-docker")
        shutil.make_archive(lab.folder / name, "tar", lab.folder / f"builds/{NATIVE}/2.7")
    done = lab.bisect("--bundles", "c.tar", "a.tar", "d.tar", "b.tar")
    assert (done.status, done.report["first_bad"], done.report["builds"]) == (0, "d.tar", 0)


def test_a_killed_search_goes_on_without_the_half_made_build_tree(lab):
    began = lab.folder / "began"
    half = '"$FARM_WORK/half"'
    hangs_once = f"[ -e '{began}' ] || {{ touch {half} '{began}'; sleep 60; }}\n"
    lab.set(command=f"[ ! -e {half} ]\n{BUILD}")
    commits = lab.history("", hangs_once + FAILS, FAILS)
    before = files_of(lab.source.folder)
    ends = ("--good", commits[0], "--bad", commits[2])
    with lab.start("bisect", "--case", "one", "--no-docker", *ends) as process:
        eventually(began.exists)
        process.send_signal(signal.SIGKILL)
    assert files_of(lab.source.folder) == before
    done = lab.bisect(*ends)
    assert (done.report["first_bad"], done.report["builds"]) == (commits[1], 1)


def test_a_mistyped_case_is_a_mistake_as_in_a_run(lab):
    good, bad = lab.history("", FAILS)
    done = lab.farm("bisect", "--case", "eno", "--no-docker", "--good", good, "--bad", bad)
    assert (done.status, "matches no case" in done.stderr) == (2, True)


def test_mistakes_are_named_before_anything_is_built(lab):
    old, new = lab.history("", FAILS)
    for arguments, words in [
        ((), "give --good and --bad"),
        (("--good", new, "--bad", old), "Are they swapped?"),
        (("--good", old, "--bad", old), "the same commit"),
        (("--good", "v9", "--bad", new), "has no such commit"),
        (("--bundles", "src"), "at least two"),
        (("--bundles", "src", "gone"), "nothing at gone"),
        (("--bundles", "src", "x", "--good", old), "either --bundles"),
    ]:
        done = lab.bisect(*arguments)
        assert (done.status, words in done.stderr) == (2, True), done.stderr
    model = lab.farm("bisect", "--model", "zz", "--no-docker", "--good", old, "--bad", new)
    assert (model.status, "No model matches" in model.stderr) == (2, True)
    lab.set(tflite=["2.5", "2.7"])
    assert "Choose with --target" in lab.between(old, new).stderr
    assert not (lab.folder / "count").exists()
