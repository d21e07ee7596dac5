"""When the scheduler tries a case alone that was running as its machine went down."""

import pytest

from farm.core.errors import DeviceLost
from farm.engine import messages as m
from tests.engine.scheduled import Lab


def lab_that_lost_both(folder, boots):
    lab = Lab(folder, "ab", "timing: 0")
    for device, assignments in enumerate([lab.connect(*each) for each in enumerate(boots)]):
        cut_off = (
            m.BatchEnded(each.number, m.Interruption(m.Stage.IN_CASE, each.batch.cases[0]))
            for each in assignments
        )
        lab.hear(m.InstallingEnded(device), m.LinkLost(device, DeviceLost("It went.")), *cut_off)
    return lab


@pytest.mark.parametrize("comes_back", [True, False])
def test_after_a_restart_it_waits_for_a_neighbour_that_is_reconnecting(tmp_path, comes_back):
    lab = lab_that_lost_both(tmp_path, ["boot", "boot"])
    assert lab.connect(0, "next boot") == lab.hear(m.InstallingEnded(0)) == []
    if comes_back:
        assert lab.connect(1, "next boot") == []
        [suspect] = lab.hear(m.InstallingEnded(1))
    else:
        [suspect] = lab.hear(m.DeviceFailed(1, DeviceLost("It stayed away.")))
    assert (suspect.device, suspect.alone) == (0, True)


@pytest.mark.parametrize(("theirs", "ours"), [("elsewhere", "next boot"), ("boot", "boot")])
def test_it_waits_neither_for_another_machine_nor_without_a_restart(tmp_path, theirs, ours):
    lab = lab_that_lost_both(tmp_path, ["boot", theirs])
    lab.connect(0, ours)
    [suspect] = lab.hear(m.InstallingEnded(0))
    assert (suspect.device, suspect.alone) == (0, True)
