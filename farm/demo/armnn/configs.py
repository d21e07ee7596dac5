"""The farm.yaml and known.yaml of the lab with the real Arm NN."""

import json
from collections.abc import Sequence

from farm.boards import Board
from farm.demo.folder import LabFolder

_FARM = """\
# A lab made by `farm demo --armnn`. Edit it freely: the demo keeps your changes.
#
# It tests Arm NN 23.08's own delegate with its own DelegateUnitTests. Try:
#
#   farm run --target rpi4 --suite '*CpuAcc*'
#   farm run --model '*'

tflite: [{versions}]
timeout: 5m

bundle:
  path: builds/{{platform}}/tflite-{{tflite}}

models: [models/*]
delegate: libarmnnDelegate.so
locate: 10m

# Without this line, the failures count as new and `farm run` exits 1.
expectations: known.yaml

targets:
  # An emulated board with a kernel of its own. It starts when something logs in, as with
  # `ssh -F {ssh_config} rpi4`, and turns itself off when nothing is logged in.
  rpi4:
    transport: ssh
    host: rpi4
    ssh_config: {ssh_config}
    recover: {recover}
    platform: linux-aarch64
    backends: [CpuRef, CpuAcc]
    slots: {slots}

overrides:
  - when: {{tflite: [{wheels}], kind: test}}
    skip: DelegateUnitTests is linked to Debian's TFLite {debian}, so only models run here
  - when: {{tflite: [{wheels}], kind: model, backend: CpuRef}}
    skip: Python is slow under emulation, so these versions run models on CpuAcc only
"""

_KNOWN = """\
# The failures that are understood. Each entry excuses one cause, so it hides nothing new.

- when: {name: "Sum_Uint8_KeepDims_*"}
  outcome: failed
  cause: outputs-differ
  reason: Arm NN is right. TFLite 2.14 gives zeros for these uint8 tensors, which have no scale.

- when: {name: "ArmnnDelegate*Registered"}
  outcome: failed
  cause: operator-without-options
  reason: These cases add an ADD with no options, which TFLite 2.14 refuses.

- when: {kind: model, name: boxes}
  outcome: failed
  cause: wrong-output
  reason: Arm NN 23.08 ignores STRIDED_SLICE's ellipsis mask, and reports no error.
"""


def write_configs(
    lab: LabFolder, board: Board, wheels: Sequence[str], debian: str, slots: int
) -> None:
    """`wheels` are the versions of TFLite that run only models, and `debian` has the tests too."""
    config = _FARM.format(
        versions=", ".join([*wheels, debian]),
        wheels=", ".join(wheels),
        debian=debian,
        ssh_config=board.ssh_config.relative_to(lab.root),
        recover=json.dumps(board.command("reset"), ensure_ascii=False),  # JSON is YAML.
        slots=slots,
    )
    lab.write("farm.yaml", config)
    lab.write("known.yaml", _KNOWN)
