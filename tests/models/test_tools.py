import pytest

from farm.tools import ToolFailed, run_tool


@pytest.mark.parametrize(
    ("command", "timeout", "message"),
    [
        (["sh", "-c", "echo why >&2; exit 3"], 60, "could not work: sh ended with status 3\nwhy"),
        (["sleep", "600"], 0.1, "could not work: sleep took over 0.1 s"),
        (["/no/such/tool"], 60, "could not work: tool: No such file or directory"),
    ],
)
def test_each_way_to_fail_is_explained(command, timeout, message):
    with pytest.raises(ToolFailed) as caught:
        run_tool(command, purpose="work", cause="broken", timeout=timeout)
    assert (caught.value.cause, str(caught.value)) == ("broken", message)
