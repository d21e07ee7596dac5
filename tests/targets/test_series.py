"""What a `Series` promises on every transport."""

from shlex import quote

import pytest

from farm.targets.leases import Holder, Lease
from farm.targets.series import Program, Series, how_many_fit
from farm.targets.watching import watch
from tests.targets.test_jobs import dies

ANY_BYTES = b"\0\xff@\r\n@"


def followed(shell, programs, limit=30, **more):
    """The status, the output and the file of each that ran."""
    seen = []
    with Series(shell, programs, **more) as series:
        while series.goes_on and len(seen) < len(programs):
            output = bytearray()
            ending = watch(series, output.extend, lambda: limit)
            seen.append((ending.status, bytes(output), series.finish_program()))
    assert shell.run("echo free").text == "free"
    return seen


def test_each_has_its_own_output_and_file_until_one_fails(machine, shell):
    file = f"{machine.new_workdir()} it's"
    assert not shell.feed(f"cat >{quote(file)}", [ANY_BYTES]).status
    programs = [
        Program("x=1; greet; printf b >&2", file),
        Program('printf "%s@" "$x"', "/no/such/file"),
        Program("echo last; kill 0; sleep 300"),
        Program(f"rm {quote(file)}"),
    ]
    assert followed(shell, programs, functions="greet() { echo a; }\n") == [
        (0, b"a\nb", ANY_BYTES),
        (0, b"@", b""),
        (143, b"last\n", b""),
    ]
    assert shell.run(f"rm {quote(file)}").status == 0


def test_a_hang_ends_it(shell):
    programs = [Program("echo a; sleep 300"), Program("echo b")]
    assert followed(shell, programs, limit=0.5) == [(137, b"a\n", b"")]


def test_a_child_that_is_left_is_killed_and_nothing_starts_beside_it(machine, shell, monkeypatch):
    monkeypatch.setattr("farm.targets.series._TO_LET_GO", 0.3)
    [(status, pid, _)] = followed(shell, [Program("sleep 300 & echo $!"), Program("echo b")])
    assert status == 0
    assert dies(machine, int(pid))


def test_it_can_renew_a_lease_and_ends_once_that_is_lost(machine, shell):
    workdir = machine.new_workdir()
    lease = Lease(shell, workdir, Holder("us"))
    lease.acquire(0, pause=None)
    beat = Program(f"readlink {workdir}/leases/beat.1")
    taking_over = Program(f"ln -s rival {workdir}/leases/2")
    seen = followed(shell, [beat, beat, taking_over, beat], before_each=lease.renewal_script)
    assert [status for status, _, _ in seen] == [0, 0, 0, 1]
    first, second = (output.split() for _, output, _ in seen[:2])
    assert first != second
    assert first[0] == second[0] == shell.run("echo $$").output.strip()


@pytest.mark.parametrize("machine", ["local"], indirect=True)
class TestOnOneTransport:
    def test_none_starts_after_its_turn(self, shell, monkeypatch):
        monkeypatch.setattr("farm.targets.series.TURN", 0)
        assert followed(shell, [Program("echo a"), Program("echo b")]) == [(0, b"a\n", b"")]

    def test_none_starts_after_a_failure_of_what_comes_before_each(self, shell, tmp_path):
        programs = [Program("echo a"), Program("echo b")]
        seen = followed(shell, programs, before_each=f"mkdir {tmp_path}/once")
        assert seen == [(0, b"a\n", b""), (1, b"", b"")]

    def test_as_many_as_fit_can_be_started(self, shell):
        programs = [Program(": " + quote("'" * 500))] * 100
        fitting = programs[: how_many_fit(programs)]
        assert len(fitting) > 1
        assert followed(shell, fitting) == [(0, b"", b"")] * len(fitting)
