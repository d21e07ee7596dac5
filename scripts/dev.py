#!/usr/bin/env python3
"""Set up whatever is missing, then run a development command.

  demo [ARGS]   run `farm demo`
  test [ARGS]   run pytest with xdist
  armnn [ARGS]  test the whole of Arm NN's DelegateUnitTests, and GpuAcc on software OpenCL
  lint          run ruff, mypy and import-linter
  pin [ARGS]    rewrite constraints.txt and the hashes of what farm fetches; see --upgrade

It needs Python 3.11 or later, and nothing outside the standard library.
"""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from urllib.parse import unquote

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
BIN = VENV / "bin"
PYTHON = BIN / "python"
PYPROJECT = ROOT / "pyproject.toml"
CONSTRAINTS = ROOT / "constraints.txt"
OLDEST_PYTHON = (3, 11)
FETCHED = ("ai-edge-litert", "numpy", "py-rattler", "uv")
FETCHED_WHEELS = ROOT / "farm/fetching/wheels.sha256"

# None of these has a service. The servers do, so the lab unpacks them and never installs them.
DEBIAN_PACKAGES = (
    "adb",
    "busybox",
    "chromium",
    "doctest-dev",
    "g++",
    "g++-aarch64-linux-gnu",
    "g++-arm-linux-gnueabihf",
    "gdb-multiarch",
    "iproute2",
    "libgtest-dev",
    "mmdebstrap",
    "openssh-client",
    "procps",
    "qemu-user-static",
    "shellcheck",
)


def demo(arguments):
    install_project(".")  # As a user installs it.
    become(BIN / "farm", "demo", *arguments)


def test(arguments):
    install_project()
    install_debian_packages()
    os.chdir(ROOT)
    # Else the workers and each `farm` that they fork compile every module that they import.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    workers = (os.cpu_count() or 1) + 2  # Many tests wait for a download or a deadline.
    become(PYTHON, "-m", "pytest", "-n", str(workers), *arguments)


def armnn(arguments):
    # In one process, as the tests share one build and one board.
    files = (
        *("whole_binary", "changed_source", "bisected_source", "planted_crash", "board_models"),
        "through_workers",
    )
    test(["-n0", *(f"tests/armnn/{name}.py" for name in files), *arguments])


def lint(arguments):
    if arguments:
        sys.exit("lint takes no arguments")
    install_project()
    checks = [
        [BIN / "ruff", "check", "."],
        [BIN / "ruff", "format", "--check", "."],
        [BIN / "mypy", "farm"],
        [BIN / "lint-imports", "--no-logo"],
    ]
    failed = [check[0].name for check in checks if subprocess.call(check, cwd=ROOT)]
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


def pin(arguments):
    oldest = ".".join(map(str, OLDEST_PYTHON))
    run(
        *(provide_uv(), "pip", "compile", PYPROJECT, "--extra", "dev"),
        *("--python", PYTHON, "--universal", "--python-version", oldest),
        *("--quiet", "--no-header", "--no-annotate", "--output-file", CONSTRAINTS),
        *arguments,
    )
    pin_fetched_wheels(oldest)


def pin_fetched_wheels(python):
    """List the wheels of the versions that constraints.txt names, as sha256sum would."""
    import tomllib  # An old Python lacks it, and must get as far as being told so.

    with tempfile.TemporaryDirectory() as scratch:
        wanted, lock = Path(scratch, "wanted.txt"), Path(scratch, "pylock.toml")
        wanted.write_text("\n".join(FETCHED))
        run(
            *(provide_uv(), "pip", "compile", wanted, "--constraint", CONSTRAINTS.name),
            *("--python", PYTHON, "--universal", "--python-version", python),
            *("--quiet", "--no-deps", "--output-file", lock),
        )
        packages = tomllib.loads(lock.read_text())["packages"]
    wheels = {
        unquote(wheel["url"].rpartition("/")[2]): wheel["hashes"]["sha256"]
        for package in packages
        for wheel in package["wheels"]
    }
    lines = (f"{wheels[file]}  {file}\n" for file in sorted(wheels) if "-win" not in file)
    FETCHED_WHEELS.write_text("".join(lines))


def install_project(requirement=".[dev]"):
    stamp = VENV / ("installed-from" if requirement == "." else "installed-for-development")
    # The folder counts too, because an editable install points at it.
    inputs = bytes(ROOT) + PYPROJECT.read_bytes() + CONSTRAINTS.read_bytes()
    wanted = hashlib.sha256(inputs).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    say(f"Installing farm into {VENV}")
    run(
        *(provide_uv(), "pip", "install", "--quiet", "--python", PYTHON),
        *("--constraint", CONSTRAINTS.name, "--editable", requirement),
    )
    stamp.write_text(wanted)


def provide_uv():
    """Make the virtual environment if need be, and give a uv that can fill it."""
    if not PYTHON.exists():
        venv.create(VENV, symlinks=True)
    if (BIN / "uv").exists():
        return BIN / "uv"

    # Debian ships ensurepip apart from Python, so any other installer will do as well.
    if importlib.util.find_spec("ensurepip"):
        run(PYTHON, "-m", "ensurepip", stdout=subprocess.DEVNULL)
        pip = [PYTHON, "-m", "pip"]
    elif shutil.which("uv"):
        return shutil.which("uv")
    elif importlib.util.find_spec("pip"):
        pip = [sys.executable, "-m", "pip", "--python", PYTHON]
    else:
        sys.exit("This Python cannot install packages. Run: sudo apt-get install python3-venv")
    run(*pip, "install", "--quiet", "--constraint", CONSTRAINTS, "uv")
    return BIN / "uv"


def install_debian_packages():
    if not shutil.which("apt-get"):
        say("There is no apt here, so the tests that need Debian's packages will skip.")
        return
    missing = [package for package in DEBIAN_PACKAGES if not is_installed(package)]
    if not missing:
        return
    install = ["install", "--yes", "--no-install-recommends", *missing]
    if os.geteuid() == 0:
        sudo = []
    elif shutil.which("sudo") and output_of("sudo", "-n", "id", "-u") == "0":
        sudo = ["sudo", "-n"]
    else:
        say(f"Some tests will skip until you run: sudo apt-get {' '.join(install)}")
        return

    say(f"Installing {' '.join(missing)}")
    apt = [*sudo, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    subprocess.call([*apt, "update"])  # One broken source need not stop the install.
    if subprocess.call([*apt, *install], stdout=subprocess.DEVNULL):
        say("apt failed. The tests that need those packages will say so.")


def is_installed(package):
    return output_of("dpkg-query", "--show", "-f", "${db:Status-Status}", package) == "installed"


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.strip()


def run(*command, stdout=None):
    if subprocess.call(command, cwd=ROOT, stdout=stdout):
        sys.exit(f"Failed: {' '.join(map(str, command))}")


def become(*command):
    """Hand over the process, so that signals and the exit status are the command's own."""
    os.execv(command[0], command)


def say(message):
    print(message, file=sys.stderr, flush=True)


def main(name="", *arguments):
    commands = {command.__name__: command for command in (demo, test, armnn, lint, pin)}
    if name in ("-h", "--help"):
        print(__doc__)
    elif name not in commands:
        sys.exit(__doc__)
    elif sys.version_info < OLDEST_PYTHON:
        sys.exit("farm needs Python 3.11 or later")
    else:
        commands[name](arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
