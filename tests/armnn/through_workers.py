"""The real Arm NN through a server and two workers. `scripts/dev.py armnn` runs it."""

import pytest
import yaml

from farm.boards import Board
from farm.demo.armnn.packages import debian_root
from tests.armnn.real_lab import qemu_target, real_lab
from tests.armnn.test_on_board import FILES
from tests.rooms.rig import two_rooms, verdicts_in

pytestmark = pytest.mark.timeout(7200)


def test_cases_and_models_end_as_in_a_local_run(tmp_path):
    with real_lab(tmp_path / "lab", FILES) as lab, two_rooms(tmp_path) as rig:
        file = lab.folder / "farm.yaml"
        config = yaml.safe_load(file.read_text())
        config["targets"]["rpi4"]["worker"] = "room-a"
        config["targets"]["emulated"] = {**qemu_target(debian_root(), "CpuAcc"), "worker": "room-b"}
        file.write_text(yaml.safe_dump(config))
        chosen = ("--tflite", "2.14", "--suite", "*CpuAcc*", "--model", "boxes")
        local = lab.run(*chosen)
        # It starts again in room-a, since that is where the next login comes from.
        Board(lab.folder / "board").cut_power()
        for room in rig.rooms:
            room.process.end()
            room.env["FARM_CONFIG"] = str(file)
        rig.mend()

        far = rig.start_run("far", "--config", file, *chosen).wait(seconds=3600)

        assert far.status == local.status == 0, far.stdout + far.stderr
        assert verdicts_in(rig.report("far")) == verdicts_in(local.report)
        ended = {(each["target"], each["kind"], each["outcome"]) for each in local.results}
        kinds = [("test", "passed"), ("test", "failed"), ("model", "failed")]
        assert ended == {(target, *kind) for target in config["targets"] for kind in kinds}
