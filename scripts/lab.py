"""Start the tests' loopback lab, and write a farm.yaml that points at it."""

import argparse
import signal
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.lab import Adbd, Dropbear, Local, Machine, Sshd, Unavailable

TARGETS = {
    "desktop": (Local, "linux-x86_64", ["CpuRef"]),
    "rpi4": (Sshd, "linux-aarch64", ["CpuRef", "CpuAcc"]),
    "tiny-board": (Dropbear, "linux-aarch64", ["CpuRef", "CpuAcc"]),
    "phone": (Adbd, "linux-armv7", ["CpuRef", "CpuAcc"]),
}
BUNDLES = "farm-demo/builds/{platform}/tflite-{tflite}"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundles", type=Path, default=BUNDLES, help="default: %(default)s")
    parser.add_argument("--tflite", nargs="+", default=["2.5", "2.7", "2.9"], metavar="VERSION")
    return parser.parse_args()


def describe(machine: Machine, platform: str, backends: list[str]) -> dict[str, object]:
    target = {
        **machine.settings,
        "platform": platform,
        "backends": backends,
        "workdir": machine.new_workdir(),
    }
    launcher = machine.launcher(platform)
    return {**target, "launcher": launcher} if launcher else target


def serve(bundles: Path, tflite: list[str]) -> None:
    with ExitStack() as stack:
        targets = {}
        for name, (kind, platform, backends) in TARGETS.items():
            try:
                targets[name] = describe(stack.enter_context(kind()), platform, backends)
            except Unavailable as missing:
                print(f"Leaving out {name}: {missing}", file=sys.stderr)

        config = {"tflite": tflite, "bundle": {"path": str(bundles.absolute())}, "targets": targets}
        text = yaml.safe_dump(config, sort_keys=False, default_flow_style=None)
        file = Path(stack.enter_context(TemporaryDirectory(prefix="farm-lab-")), "farm.yaml")
        file.write_text(text)
        print(f"{text}\n# Try: farm run --config {file}\n# Ctrl-C stops the lab.", flush=True)
        signal.pause()


if __name__ == "__main__":
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        serve(arguments.bundles, arguments.tflite)
