"""The runtime for armv7 under qemu-user. `scripts/dev.py armnn` also runs it on a whole board."""

from tests.models.networks import chain
from tests.models.on_armv7 import run_models


def test_a_wrong_operator_is_named_behind_a_launcher(project, local):
    run, version = run_models(project, local, "2.7", net=chain(3, odd_one="TANH", at=1))
    assert (version, run.outcomes) == ("2.7.0", {"net": "failed"})
    assert run.result("net")["details"]["first_bad_op"] == {"index": 1, "name": "TANH"}
