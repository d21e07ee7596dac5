"""What `Shell.run` and `Shell.feed` promise on every transport."""

import os
import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from shlex import quote

import pytest

from farm.config import LocalSpec
from farm.targets import connect
from farm.targets.shell import Completed, Shell
from farm.targets.workdir import prepare_workdir

NOISE = bytes(range(256)) + random.Random(0).randbytes(3_000_000) + b"\r\n~.\n@"


def test_errors_count_only_where_a_script_fails(shell):
    script = "echo a; echo b >&2; printf c; exit"
    assert shell.run(f"{script} 0") == Completed(0, b"a\nc")
    for status in (1, 127, 255):
        assert shell.run(f"{script} {status}") == Completed(status, b"a\nc", "b")


def test_any_bytes_travel_both_ways_at_once(shell):
    assert shell.feed("cat", [NOISE]) == Completed(0, NOISE)


@pytest.mark.parametrize("size", [0, 1000, 200_000])
def test_feeding_quickly_carries_any_bytes_and_the_status(shell, size):
    pieces = [NOISE[: size // 2], b"", NOISE[size // 2 : size]]
    assert shell.feed_quickly("cat; exit 3", pieces) == Completed(3, NOISE[:size])


def test_feeding_quickly_needs_no_base64(tmp_path, monkeypatch):
    (tmp_path / "base64").symlink_to(shutil.which("false"))
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with closing(connect(LocalSpec(name="desk"))) as device, Shell(device) as shell:
        assert shell.run("echo eA== | base64 -d").status
        assert shell.feed_quickly("cat", [NOISE[:300]]) == Completed(0, NOISE[:300])


def test_scripts_that_go_together_each_have_their_own_ending(shell):
    assert shell.run_all(["printf a; echo b >&2; exit 2", "printf c"]) == [
        Completed(2, b"a", "b"),
        Completed(0, b"c"),
    ]


def test_a_script_longer_than_a_command_line(shell):
    assert shell.run(f"x={'a' * 300_000}; echo ${{#x}}").text == "300000"


def test_a_syntax_error_costs_only_that_script(shell):
    for script in ("if", "echo 'open", ")", "echo $("):
        done = shell.run(script)
        assert done.status != 0
        assert done.errors
    assert shell.run("echo fine").text == "fine"


def test_scripts_share_nothing_and_have_no_input(shell):
    before = shell.run("pwd; umask")
    assert shell.run("x=1; cd /dev; umask 777; set -e; cat; exec >&-") == Completed(0, b"")
    assert shell.run('printf %s "$x"; pwd; umask') == before


def test_odd_text_stays_text(shell):
    text = "a b\t'c' \"d\" $(echo e) `echo f` $HOME; * \\n \\ ! #\n-é\r\x01\x7f\udcff"
    script = f"printf %s {quote(text)}"
    expected = text.encode(errors="surrogateescape")
    assert shell.run(script).output == expected
    assert b"".join(shell.start(script).read_to_end(30)) == expected


def test_feeding_nothing(shell):
    assert shell.feed("wc -c", []).text == "0"


@pytest.mark.parametrize("lines", [1, 300_000])
def test_input_that_a_script_leaves_is_not_run(machine, shell, lines):
    witness = machine.new_workdir()
    done = shell.feed("echo early; exit 3", [f": > {witness}\n".encode() * lines])
    assert done == Completed(3, b"early\n")
    assert shell.run(f"test -e {witness}").status == 1


def test_many_can_prepare_one_workdir_at_once(machine, device):
    spec = LocalSpec(name=machine.name, workdir=machine.new_workdir())

    def prepare(_):
        with Shell(device) as shell:
            return {prepare_workdir(shell, spec) for _ in range(10)}

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(prepare, range(4))) == [{spec.workdir}] * 4
    assert [path.name for path in machine.host_path(spec.workdir).iterdir()] == ["tmp"]


def test_twelve_shells_at_once(device):
    all_open = threading.Barrier(12)

    def work(number):
        with Shell(device) as shell:
            job = shell.start(f"echo {number}")
            all_open.wait(60)
            return int(b"".join(job.read_to_end(30))), int(shell.feed("cat", [b"%d" % number]).text)

    with ThreadPoolExecutor(12) as pool:
        assert list(pool.map(work, range(12))) == [(number, number) for number in range(12)]
