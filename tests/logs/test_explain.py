import pytest

MODEL_RUN = """ERROR: Operator TAN [1] is not supported by armnn_delegate.
ERROR: CONV2D: not supported by any specified backend
INFO: Replacing 7 out of 9 node(s) with delegate (Npu) node, yielding 3 partitions for the graph.
"""


def test_a_models_log_gives_its_cause_operators_and_share(desk):
    text = desk.explain(MODEL_RUN + "(Pad: no.) caught from LoadNetwork.\nAborted (core dumped)\n")
    assert text.startswith("backend-refused-late (blame: delegate) | (Pad: no.) caught from")
    assert "Remedy: Try another backend" in text
    assert text.endswith("TAN, CONV2D Delegated: 7 of 9 nodes to Npu, which leaves 3 partitions")
    assert "abort" not in text
    assert not (desk.folder / ".farm").exists()


def test_a_signal_is_the_cause_where_nothing_came_before(desk):
    text = desk.explain(MODEL_RUN + "run.sh: line 4:  812 Illegal instruction     ./model\n")
    assert text.startswith("illegal-instruction (blame: bundle)")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("01-14 03:15:00.1 12 12 F libc    : Fatal signal 11 (SIGSEGV), code 1", "segfault"),
        ("qemu: uncaught target signal 4 (Illegal instruction) - core dumped", "illegal-instr"),
        ("Fatal Python error: Aborted", "abort"),
    ],
)
def test_a_signal_is_read_from_logcat_qemu_and_python(desk, line, cause):
    assert desk.explain(f"{MODEL_RUN}{line}\n").startswith(cause)


def test_finding_nothing_is_said_plainly(desk):
    harmless = "Can't load libOpenCL.so: cannot open shared object file\n"
    assert desk.explain(harmless + MODEL_RUN).startswith("No cause that farm knows")


def test_a_test_log_gives_each_cause_once_with_its_failures(desk, talkative):
    text = desk.explain(talkative("-ts=Wall*"))
    assert text.startswith("xnnpack-first (blame: bundle), 100 failures")
    assert text.count("blame:") == 1


def test_a_cause_far_down_a_long_log_is_found_and_stays_text(desk):
    text = desk.explain("a line\n" * 40_000 + "[bold]\x07sh: Exec format error\n")
    assert text.startswith(r"wrong-cpu (blame: bundle) | [bold]\x07sh: Exec format error")
