"""Old bundles and runs go, and nothing that farm did not make."""

import subprocess
import sys
from datetime import timedelta

from farm.core.selection import Selection
from farm.store import Store
from tests.builders import CELL, STARTED
from tests.lab.host import with_private_mounts
from tests.project import target


def test_bundles_go_by_their_age_and_a_user_s_files_stay(project, machine):
    bundle = project.bundle("scripted")
    keys = target(machine)
    workdir = machine.host_path(keys["workdir"])
    theirs = [workdir / path for path in ("notes", "tmp/farm-notes", f"bundles/{'a' * 32}/mine")]
    for file in [*theirs, workdir / "tmp/farm-0123456789ab/report.xml"]:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    project.configure({"board": keys})

    def deploy(build):
        (bundle / "build").write_text(build)
        return project.run("--case", "one").report["cells"][0]["bundle"]

    def there():
        return {path.name for path in (workdir / "bundles").iterdir()} - {"a" * 32}

    old, recent = deploy("old"), deploy("recent")
    (workdir / "used" / old).unlink()
    (workdir / "used" / old).symlink_to(str(int(STARTED.timestamp())))
    assert "would remove 1 bundle" in project.farm("gc", "--dry-run").stdout
    assert there() == {old, recent}
    new = deploy("new")
    assert there() == {recent, new}
    assert "removed 2 bundles" in project.farm("gc", "--bundle-days", "0").stdout
    assert there() == set()
    assert all(file.exists() for file in theirs)
    assert [path.name for path in (workdir / "tmp").iterdir()] == ["farm-notes"]


def test_a_bundle_that_does_not_fit_pushes_out_the_unused(project):
    bundle, disk = project.bundle("scripted"), project.folder / "disk"
    disk.mkdir()
    project.configure({"desk": target(workdir=str(disk))})
    run = f"head -c 6000000 /dev/urandom >{bundle}/data; {sys.executable} -m farm run --case one"
    mount = ["mount", "-t", "tmpfs", "-o", "size=10m", "tmpfs", disk]
    command = with_private_mounts(
        [mount], ["sh", "-ec", f"{run}; {run}; ls {disk}/bundles | wc -l"]
    )
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()[-1]) == (0, "1")


def test_old_runs_go_but_not_the_last_thirty_nor_one_under_way(tmp_path):
    days = iter(range(1000))
    with Store(tmp_path, lambda: STARTED + timedelta(days=next(days))) as store:
        ids = []
        for night in range(35):
            recorder = store.begin(Selection(), [CELL])
            ids.append(recorder.run_id)
            if night != 1:
                recorder.finish()
        assert store.prune(400) == []
        assert sorted(store.prune(0, dry_run=True)) == sorted(store.prune(0)) == [ids[0], *ids[2:5]]
        store.compact()
        assert [run.id for run in store.runs(99)][::-1] == [ids[1], *ids[5:]]
