"""A target's keys, and its devices."""

import pytest

from farm.config import AdbSpec, LocalSpec, SshSpec
from farm.core.errors import ConfigError
from farm.core.platforms import Platform


def test_letter_case_and_aliases_are_understood(load_target):
    target = load_target(
        "serial: 0123",
        "platform: Android-armeabi-v7a",
        "backends: [cpuacc, NNAPI, Common]",
        transport="ADB",
    )
    assert (target.transport, target.platform) == ("adb", Platform.ANDROID_ARMV7)
    assert target.backends == ("CpuAcc", "NNAPI")
    assert target.devices == (AdbSpec(name="0123", serial="0123"),)


def test_a_lab_spells_each_backend_one_way(load):
    config = load("""
        x-local: &local {transport: local, platform: linux-amd64}
        targets:
          a: {<<: *local, backends: EthosN}
          b: {<<: *local, backends: ETHOSN}
    """)
    assert config.target("b").backends == ("EthosN",)
    assert config.known_backends == ("CpuRef", "CpuAcc", "GpuAcc", "EthosN")


@pytest.mark.parametrize(("written", "read"), [("2.7", ("2.7",)), ("[2.7, 2.5]", ("2.5", "2.7"))])
def test_a_target_narrows_the_versions_in_the_labs_order(load_target, written, read):
    assert load_target("host: pi", f"tflite: {written}").tflite == read


def test_env_and_launcher_stay_text(load_target):
    target = load_target(
        "host: pi",
        "env: {B: '{bundle}/lib:${X} $(y)', A: no, C: }",
        "launcher: [taskset, -c, 2-3, '']",
    )
    assert target.env == (("A", "no"), ("B", "{bundle}/lib:${X} $(y)"), ("C", ""))
    assert target.launcher == ("taskset", "-c", "2-3", "")


def test_unset_keys_are_left_to_ssh_config(load_target):
    assert load_target("host: pi").devices == (SshSpec(name="pi", host="pi"),)


def test_devices_inherit_and_replace_the_targets_keys(load_target):
    target = load_target(
        "user: pi",
        "port: 2222",
        "workdir: ~/farm/",
        "devices: [{host: a}, {host: 'root@[::1]', name: b, port: 22, workdir: farm}]",
    )
    assert target.devices == (
        SshSpec(name="a", host="a", user="pi", port=2222, workdir="~/farm"),
        SshSpec(name="b", host="::1", user="root", port=22, workdir="farm"),
    )


def test_devices_behind_one_host_are_numbered(load_target):
    target = load_target("host: gate", "devices: [{port: 1}, {port: 2}, {port: 3}]")
    assert [device.name for device in target.devices] == ["gate", "gate#2", "gate#3"]


def test_a_local_workdir_is_made_absolute(load_target, tmp_path):
    target = load_target("workdir: work", transport="local")
    assert target.devices == (LocalSpec(name="board", workdir=str(tmp_path / "work")),)


@pytest.mark.parametrize(
    ("written", "read"), [("lab:5037", ("lab", 5037)), ("tcp:[::1]:5038", ("::1", 5038))]
)
def test_adb_server(load_target, written, read):
    target = load_target("serial: phone:5555", f"adb_server: {written}", transport="adb")
    assert target.devices == (AdbSpec(name="phone:5555", serial="phone:5555", adb_server=read),)


@pytest.mark.parametrize(
    ("transport", "key", "says"),
    [
        ("ssh", "transport: shh", "Did you mean `ssh`"),
        ("ssh", "platform: linux-arch64", "Did you mean `linux-aarch64`"),
        ("ssh", "hostname: pi", "Did you mean `host`"),
        ("ssh", "host: -v", "one word"),
        ("ssh", "host: pi@-v", "one word"),
        ("ssh", "host: '@pi'", "one word"),
        ("ssh", "host: a b", "one word"),
        ("ssh", "host: pi:22", "`port`"),
        ("ssh", "host: ssh://pi", "not a URL"),
        ("ssh", 'user: "a\\tb"', "one word"),
        ("ssh", "port: 65536", "65535 or less"),
        ("ssh", "serial: a", "`transport: adb`"),
        ("ssh", "workdir: /", "cannot work in `/`"),
        ("ssh", "workdir: //tmp/..", "cannot work in `/`"),
        ("ssh", "workdir: ~", "~/farm"),
        ("ssh", "workdir: ~pi/farm", "~/farm"),
        ("ssh", "workdir: /a:b", "LD_LIBRARY_PATH"),
        ("ssh", 'workdir: "/a\\nb"', "LD_LIBRARY_PATH"),
        ("ssh", "workdir: /tmp/{target}", "takes none"),
        ("ssh", "devices: [{user: pi}]", "needs the key `host`"),
        ("ssh", "devices: [{host: a@pi, user: b}]", "already names the user"),
        ("ssh", "devices: [{host: a}, {host: a}]", "listed twice"),
        ("ssh", "devices: [{host: a}, {host: b, name: a}]", "its own `name`"),
        ("ssh", "devices: [{host: a, slots: 2}]", "unknown key 'slots'"),
        ("ssh", "devices: []", "at least one"),
        ("adb", "serial: -d", "one word"),
        ("adb", "adb_server: lab", "host:port"),
        ("adb", "adb_server: lab:0", "host:port"),
        ("adb", "devices: [{serial: a, port: 1}]", "`transport: ssh`"),
        ("local", "host: pi", "`transport: ssh`"),
        ("local", "workdir: a;b", "LD_LIBRARY_PATH"),
        ("local", "slots: 0", "1 or more"),
        ("local", "tflite: 2.70", "top-level `tflite`"),
        ("local", "backends: [CpuRef, cpuref]", "listed twice"),
        ("local", "env: {A-B: c}", "shell can export"),
        ("local", "env: {1A: c}", "shell can export"),
        ("local", "env: {A: {bundle}}", "Quote"),
        ("local", "env: {A: '{tflite}'}", "{bundle}"),
        ("local", "launcher: '{bundel}/ld.so'", "Did you mean `{bundle}`"),
    ],
)
def test_a_mistake_gives_its_line_and_a_remedy(load_target, transport, key, says):
    with pytest.raises(ConfigError) as caught:
        load_target(key, transport=transport)
    assert says in str(caught.value)
    assert caught.value.line == 3


@pytest.mark.parametrize(
    ("key", "says"),
    [
        ("password: hunter2", "keys or the SSH agent"),
        ("Passphrase: hunter2", "keys or the SSH agent"),
        ("devices: [{password:hunter2}]", "keys or the SSH agent"),
        ("host: pi:hunter2@board", "keys or the SSH agent"),
        ("password: @hunter2", "not valid YAML"),
        ("password: *hunter2", "alias"),
        ("password: !hunter2", "tags"),
    ],
)
def test_a_password_is_refused_and_never_shown(load_target, key, says):
    with pytest.raises(ConfigError, match=says) as caught:
        load_target(key)
    assert "hunter2" not in str(caught.value).replace(str(caught.value.file), "")
