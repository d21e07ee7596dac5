"""The commands around a run: list, exec, shell, init, schema and completion."""

import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest
import yaml

from farm.config import load_config
from farm.core.errors import DeviceFault
from farm.engine.first_config import platform_from
from tests.lab.daemon import LOOPBACK
from tests.project import NATIVE, target

ROOT = Path(__file__).parents[2]
FARM = str(Path(sys.executable).with_name("farm"))


def on_a_terminal(project, *arguments, typed=b"", env=None):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    env = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | (env or {})
    process = subprocess.Popen([FARM, *arguments], cwd=project.folder, env=env, **streams)
    os.close(theirs)
    shown = b""
    with os.fdopen(ours, "r+b", buffering=0) as terminal, suppress(OSError):
        while data := terminal.read(65536):
            shown += data
            # mksh drops what is typed before its prompt.
            if typed and re.search(rb"[#$] (\x1b\S*)?$", shown):
                typed = typed[terminal.write(typed) :]
    return process.wait(), shown.decode()


def test_list_names_the_cases_and_stores_no_run(project):
    project.bundle("scripted")
    project.configure({"desk": target()}, tflite=["2.7", "2.9"])
    done = project.farm("list", "--suite", "Add*")
    assert done.status == 3 and "bundle-missing" in done.stderr
    assert done.stdout.splitlines() == [
        "desk 2.7 CpuRef: Add_CpuRefTests / one",
        "desk 2.7 CpuRef: Add_CpuRefTests / two",
        "desk 2.7 CpuAcc: Add_CpuAccTests / three",
    ]
    listed = project.farm("list", "--tflite", "2.7", "--case", "seven", "--format", "json")
    assert [case["backend"] for case in json.loads(listed.stdout)["cases"]] == ["common"]
    assert project.farm("list", "--tflite", "2.7", "--case", "typo").status == 2
    assert "No runs" in project.farm("runs").stderr


def test_exec_gives_only_the_bundle_s_programs_the_launcher(project, sshd):
    project.bundle("scripted", "linux-aarch64")
    project.configure({"rpi4": target(sshd, "linux-aarch64", env={"NOTE": "a secret"})})
    done = project.farm("exec", "rpi4", "-v", "--", "DelegateUnitTests", "-tc=one")
    assert (
        done.status == 0 and "NOTE=a secret" in done.stdout and "/files/delegate\n" in done.stdout
    )
    assert "export NOTE=..." in done.stderr and "secret" not in done.stderr
    plain = project.farm("exec", "RPI4", "--", "sh", "-c", 'ls; echo "$1"; exit 7', "sh", "$(id)")
    assert (plain.status, plain.stdout) == (7, "delegate\n$(id)\n")
    assert project.farm("exec", "rpi4", "--timeout", "0.1s", "sleep", "100").status == 124
    assert "There are: rpi4" in project.farm("exec", "rpi5", "true").stderr


def test_shell_is_a_terminal_in_the_bundle(project, machine):
    project.bundle("scripted")
    project.configure({"board": target(machine, env={"NOTE": "it's here"})})
    typed = b'[ -t 0 ] && echo "$NOTE: $(echo *)"; exit 5\n'
    status, shown = on_a_terminal(project, "shell", "board", typed=typed)
    assert status == 5 and "it's here: delegate" in shown


def test_no_color_is_honoured(project):
    project.bundle("scripted")
    project.configure({"desk": target()})
    assert "32m" in on_a_terminal(project, "run")[1]
    assert "32m" not in on_a_terminal(project, "report", env={"NO_COLOR": "1"})[1]


def test_init_probes_each_device_and_overwrites_nothing(project, sshd, adbd, monkeypatch):
    (project.folder / ".ssh").mkdir()
    (project.folder / ".ssh/config").write_text(
        f"Host pi\nHostName {LOOPBACK}\nPort {sshd.port}\nIdentityFile {sshd.identity_file}\n"
        f"UserKnownHostsFile {sshd.known_hosts}\n"
    )
    monkeypatch.setenv("HOME", str(project.folder))
    monkeypatch.setenv("ADB_SERVER_SOCKET", f"tcp:{adbd.settings['adb_server']}")
    refused = project.farm("init", "--ssh", "nobody@pi")
    assert refused.status == 3 and not (project.folder / "farm.yaml").exists()
    assert "hunter2" not in project.farm("init", "--ssh", "pi:hunter2@pi").stderr

    login = f"farm@pi:{sshd.port}"
    assert project.farm("init", "--ssh", login, "--adb", adbd.serial, "--local").status == 0
    targets = load_config(project.folder / "farm.yaml").targets
    assert targets[1].devices[0].port == sshd.port
    assert [(each.name, each.transport, each.platform) for each in targets] == [
        ("desktop", "local", NATIVE),
        ("pi", "ssh", NATIVE),
        ("phone", "adb", NATIVE),
    ]
    assert "there already" in project.farm("init").stderr


def test_the_platform_is_that_of_the_system_and_not_of_the_kernel():
    assert platform_from("pi", "/aarch64/ 002") == "linux-aarch64"
    assert platform_from("pi", "/aarch64/ 001") == "linux-armv7"
    assert platform_from("yocto", "/aarch64/0000000 002\n0000001") == "linux-aarch64"
    assert platform_from("phone", "armeabi-v7a/armv8l/") == "android-armv7"
    assert platform_from("phone", "arm64-v8a/aarch64/ 002") == "android-aarch64"
    with pytest.raises(DeviceFault, match="linux-riscv64"):
        platform_from("board", "/riscv64/ 002")


def test_completion_knows_the_targets(project):
    project.configure({"rpi4": target(), "rpi5": target(), "phone": target()})
    script = f"""
        eval "$({FARM} completion bash)"
        try() {{ COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMPREPLY=(); _farm_completion {FARM}
            echo "${{COMPREPLY[*]}}"; }}
        try farm run --target phone,r; try farm shell p; cd /; try farm run --target ''
        try farm --config {project.folder}/farm.yaml run --tflite ''
    """
    shown = subprocess.check_output(["bash", "-c", script], cwd=project.folder, text=True)
    assert shown.split("\n") == ["phone,rpi4 phone,rpi5", "phone", "", "2.7", ""]


def test_the_schema_takes_the_example_lab_and_refuses_a_typo(project):
    schema = json.loads(project.farm("schema").stdout)
    assert schema == json.loads((ROOT / "configs/farm.schema.json").read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    lab = yaml.safe_load((ROOT / "configs/farm.yaml").read_text())
    for file in (ROOT / "configs/targets").iterdir():
        lab["targets"] |= yaml.safe_load(file.read_text())["targets"]
    jsonschema.validate(lab, schema)
    lab["targets"]["desktop"]["slot"] = 2
    with pytest.raises(jsonschema.ValidationError, match="'slot'"):
        jsonschema.validate(lab, schema)
