"""Reading debuggerd's dumps, in the layouts that Android's versions write."""

import pytest
from elftools.elf.elffile import ELFFile

from farm.core.stacks import SIGNAL_HANDLER, Frame
from farm.targets.crash_dumps import dumps_in, frames_of
from tests.lab.compilers import compile_cxx
from tests.project import FIXTURES

ARM64 = """\
*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***
ABI: 'arm64'
Cmdline: ./DelegateUnitTests -tc=Add
pid: 700, ppid: 12, tid: 702, name: worker  >>> ./DelegateUnitTests <<<
signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0000000000000000
    lr  0000007000001000  sp  0000007000002000  pc  0000000000000000  pst 0000000080001000
backtrace:
      #00 pc 00000000000005b0  [vdso] (__kernel_rt_sigreturn+0)
      #01 pc 0000000000000000  <unknown>
      #02 pc 0000000000012340  /data/local/tmp/a b/libd.so (d::Add(int) const+52) (BuildId: 0a1b)
      #03 pc 0000000000456780  /vendor/lib64/egl/libGLES_mali.so (BuildId: 2c3d)
deallocated by thread 700:
      #00 pc 0000000000001110  /apex/com.android.runtime/lib64/bionic/libc.so (free+8)
"""
ARM32 = """\
ABI: 'arm'
pid: 800, tid: 800, name: DelegateUnitTes  >>> ./DelegateUnitTests <<<
backtrace:
    #00 pc 0001aa10  /system/lib/libc.so (abort+57)
    #01 pc 00002b31  /data/local/tmp/libd.so (offset 0x1000) (_ZN1d3AddEi+10)
    #02 pc 00000f21  /data/local/tmp/DelegateUnitTests
"""


def logged(dump, writer):
    return [f"01-14 03:15:00.100 {writer:5} {writer:5} F DEBUG   : {x}" for x in dump.splitlines()]


def test_dumps_of_64_and_32_bits_are_told_apart_where_their_lines_are_mixed():
    first, second = logged(ARM64, 710), logged(ARM32, 810)
    log = ["--------- beginning of crash", *first[:9], *second[:4], *first[9:], *second[4:]]

    stacks = {each.pid: frames_of(each, lambda _: None) for each in dumps_in("\r\n".join(log))}

    assert stacks == {
        700: [
            Frame(SIGNAL_HANDLER),
            Frame(),
            Frame("d::Add(int) const", library="libd.so"),
            Frame(library="libGLES_mali.so"),
        ],
        800: [
            Frame("abort", library="libc.so"),
            Frame("d::Add(int)", library="libd.so"),
            Frame(library="DelegateUnitTests"),
        ],
    }


@pytest.mark.parametrize("platform", ["linux-aarch64", "linux-armv7"])
def test_the_host_adds_lines_to_an_arm_library_s_frames(platform):
    library = compile_cxx([FIXTURES / "crashing/library.cpp"], platform, ["-g", "-shared", "-fPIC"])
    with library.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".symtab")
        address = symbols.get_symbol_by_name("_ZN7kernels4readEPKi")[0]["st_value"] + 4
    text = f"pid: 1, tid: 1, name: t  >>> t <<<\n  #00 pc {address:08x}  /data/libd.so"
    [dump] = dumps_in("\n".join(logged(text, 2)))

    [frame] = frames_of(dump, lambda _: library)

    assert (frame.function, frame.line) == ("kernels::read(int const*)", 7)


def test_a_dump_is_of_use_without_binutils(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    [dump] = dumps_in("\n".join(logged(ARM32, 810)))
    names = [each.function for each in frames_of(dump, lambda _: tmp_path)]
    assert names == ["abort", "_ZN1d3AddEi", None]
