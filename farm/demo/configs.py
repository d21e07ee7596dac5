"""The lab's farm.yaml and known.yaml, and xnnpack.yaml for TFLite's own delegate."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from farm.core.errors import RuntimeFault
from farm.core.platforms import Platform
from farm.demo.folder import LabFolder
from farm.demo.targets import BUNDLE_PATH, DemoTarget
from farm.models.runtimes import provide_runtime

_FARM = """\
# A lab made by `farm demo`. Edit it freely: the demo keeps your changes.
#
# The TFLite versions are real. The library under test, in example/, is an example and not Arm NN.
# Some cases and models fail, because these versions of TFLite really do differ. Try:
#
#   farm run --target rpi4 --suite '*CpuAcc*'
#   farm run --case 'Prod*'
#   farm run --model classifier
#   farm run --config xnnpack.yaml

tflite: [{versions}]
timeout: 2m

bundle:
  path: {bundle_path}

# After a change to example/: farm run --build --no-docker
build:
  source: example
  command: sh build.sh

models: [models/*]
delegate: libexample.so

# Without this line, the failures count as new and `farm run` exits 1.
expectations: known.yaml

causes:
  - id: differs-from-tflite
    pattern: 'logged: element \\d+ is .* in TFLite'
    explanation: The library and this TFLite compute different numbers.
    remedy: If the other versions agree with the library, try `farm run --config xnnpack.yaml`.

# Every target is this machine. For a real board, replace `launcher` with its `host`, and set
# `transport: ssh`.
targets:
{targets}
overrides:
  - when: {{target: rpi4, kind: model}}
    skip: Python is slow under emulation, so only the classifier runs here, on CpuAcc
  - when: {{target: rpi4, backend: CpuAcc, name: classifier}}
    skip: false
    timing: 0  # A latency under emulation says nothing of a board.
"""

_KNOWN = """\
# The failures that are understood. Each entry excuses one cause, so it hides nothing new.

- when: {tflite: [2.5, 2.7], name: "Gelu*"}
  outcome: failed
  cause: tflite-too-old
  reason: These versions of TFLite have no GELU.

- when: {tflite: [2.7, 2.9], name: ["Prod_Fp32_Cpu*", "Prod_Uint8_*", prod]}
  outcome: failed
  cause: tflite-kernel-failed
  reason: From 2.7, TFLite's REDUCE_PROD refuses uint8 and float32 tensors that carry a scale.

- when: {tflite: 2.9, name: "Prelu_Fp32_ConstAlpha_*"}
  outcome: failed
  cause: differs-from-tflite
  reason: TFLite 2.9 applies XNNPACK by default, and its PRELU is wrong for an alpha of one value.
"""

_XNNPACK = """\
# TFLite's default delegate in place of the example. One version of it gets PRELU wrong, and a
# version that has no default delegate gives `not-delegated`.
#
#   farm run --config xnnpack.yaml

tflite: [{versions}]
timeout: 2m

models: [models/prelu.tflite]
delegate: xnnpack

targets:
{targets}"""


def write_configs(
    lab: LabFolder,
    targets: Sequence[DemoTarget],
    versions: Sequence[str],
    progress: Callable[[str], None],
) -> None:
    def render(template: str, chosen: Sequence[DemoTarget]) -> str:
        return template.format(
            versions=", ".join(versions),
            bundle_path=BUNDLE_PATH,
            targets="\n".join(map(_render_target, chosen)),
        )

    config = render(_FARM, targets)

    # Finding that a wheel does not exist takes the network, so it waits until the file is written.
    def fill(path: Path) -> None:
        path.write_text(config + _render_skips(targets, versions, progress), encoding="utf-8")

    lab.make("farm.yaml", config, fill)
    lab.write("known.yaml", _KNOWN)
    lab.write("xnnpack.yaml", render(_XNNPACK, targets[:1]))


def _render_target(target: DemoTarget) -> str:
    lines = [
        f"  {target.name}:",
        "    transport: local",
        f"    platform: {target.platform}",
        f"    backends: [{', '.join(target.backends)}]",
        "    slots: 2",
        f"    workdir: .farm/devices/{target.name}",
    ]
    if launcher := target.launcher:
        lines.append(f"    launcher: {json.dumps(launcher, ensure_ascii=False)}")  # JSON is YAML.
    return "".join(f"{line}\n" for line in lines)


def _render_skips(
    targets: Sequence[DemoTarget], versions: Sequence[str], progress: Callable[[str], None]
) -> str:
    text = ""
    for target in targets:
        if target.platform is Platform.LINUX_ARMV7:  # Its Python takes apt, and the demo does not.
            text += f"  - when: {{target: {target.name}, kind: model}}\n"
            text += "    skip: delete this override to run models here, with Debian's Python\n"
            continue
        lacking = ", ".join(each for each in versions if not _has_runtime(target, each, progress))
        if lacking:
            text += f"  - when: {{target: {target.name}, tflite: [{lacking}], kind: model}}\n"
            text += f"    skip: farm cannot provide this TFLite for {target.platform}\n"
    return text


def _has_runtime(target: DemoTarget, version: str, progress: Callable[[str], None]) -> bool:
    try:
        provide_runtime(version, target.platform, progress)
    except RuntimeFault as fault:
        if fault.cause != "no-runtime":
            raise
        return False
    return True
