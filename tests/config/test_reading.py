"""What every YAML file of farm's has in common."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from farm.config import Section, When, parse_duration, read_yaml
from farm.config.document import MAX_BYTES
from farm.core.errors import ConfigError


class Entry(Section):
    when: When
    reason: str


def test_scalars_stay_as_typed(write):
    path = write("a.yaml", "[2.10, 0123, no, null, ~, 1e3, 12:30, 2022-01-01, !!str 1]")
    typed = ["2.10", "0123", "no", "null", "~", "1e3", "12:30", "2022-01-01", "1"]
    assert read_yaml(path, list[str]) == typed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_line_ends_and_byte_order_marks_read_the_same(write, encoding, newline):
    text = "a: é\nb: |\n  one\n  two\n".replace("\n", newline)
    path = write("a.yaml", text.encode(encoding))
    assert read_yaml(path, dict[str, str]) == {"a": "é", "b": "one\ntwo\n"}


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later(write):
    text = """
        x-first: &first {a: 1, b: 1}
        x-second: &second {a: 2, b: 2, c: 2}
        a: 0
        <<: [*first, *second]
    """
    assert read_yaml(write("a.yaml", text), dict[str, int]) == {"a": 0, "b": 1, "c": 2}


def test_document_markers_around_one_document_are_fine(write):
    assert read_yaml(write("a.yaml", "---\na: b\n...\n---\n"), dict[str, str]) == {"a": "b"}


def test_any_type_gets_located_errors(write):
    path = write("known.yaml", "- {when: {}, reason: a}\n- when: {}\n  reasn: b\n")
    with pytest.raises(ConfigError, match=r"known.yaml:3: \[1\]: .*Did you mean `reason`"):
        read_yaml(path, list[Entry])


def bomb(level):
    rows = [f"x-{n + 1}: &n{n + 1} {level(', '.join([f'*n{n}'] * 9))}" for n in range(20)]
    return "\n".join(["x-0: &n0 {a: b}", *rows])


BROKEN = {
    "empty": ("", 1, "empty"),
    "only comments": ("# soon\n", 1, "empty"),
    "binary": (b"\x7fELF\x02\x01\x00\xff", 1, "UTF-8"),
    "latin-1": (b"a: b\nc: caf\xe9 noir\n", 2, "UTF-8"),
    "tab": ("a:\n\tb: c\n", 2, "not tabs"),
    "no-break space": ("a: b\nc:\u00a0d\ne: f\n", 2, "no-break space"),
    "Markdown fence": ("```yaml\na: b\n```\n", 1, "Markdown fence"),
    "two documents": ("a: b\n---\nc: d\n", 3, "second YAML document"),
    "open bracket": ("a: [b\nc: d\n", 2, "starts on line 1"),
    "open quote": ("a: 'b\n", 1, "quotes"),
    "repeated key": ("a: b\nc: d\na: e\n", 3, "repeated from line 1"),
    "bare glob": ("a: b\nc: *CpuAcc*\n", 2, "Quote a glob"),
    "bare placeholder": ("a: {bundle}/lib\n", 1, "Quote a value"),
    "unknown alias": ("a: *b\n", 1, "Define the anchor"),
    "alias to itself": ("a: &a [*a]\n", 1, "Define the anchor"),
    "merge of text": ("a:\n  <<: b\n", 2, "merges mappings"),
    "mapping as a key": ("a: {{b}}\n", 1, "must be text"),
    "tag": ("a: !!python/name:os.getcwd\n", 1, "no tags"),
    "NUL": ('a: b\nc: "\\0"\n', 2, "NUL"),
    "list at the top": ("- a\n", 1, "expected a mapping"),
    "deep": ("[" * 500_000, 1, "32 levels"),
    "deep in blocks": ("- " * 100_000, 1, "32 levels"),
    "deep by aliases": (f"a: &a {'[' * 20}{']' * 20}\nb: {'[' * 20}*a{']' * 20}", 2, "32 levels"),
    "alias bomb": (bomb("[{}]".format), 6, "100,000 values"),
    "text bomb": (f"a: &a {'x' * 500_000}\nb: [{'*a, ' * 100}]", 2, "100,000 values"),
    "large": ("#" * (MAX_BYTES + 1), None, "1 MiB"),
}


@pytest.mark.parametrize(("content", "line", "says"), BROKEN.values(), ids=BROKEN)
def test_a_broken_file_is_refused_with_its_line(write, content, line, says):
    path = write("a.yaml", content)
    with pytest.raises(ConfigError, match=says) as caught:
        read_yaml(path, dict[str, object])
    assert (caught.value.file, caught.value.line) == (path, line)


@pytest.mark.parametrize(("name", "says"), [(".", "folder"), ("gone.yaml", "No such file")])
def test_what_is_no_file_is_refused(tmp_path, name, says):
    with pytest.raises(ConfigError, match=says):
        read_yaml(tmp_path / name, dict[str, str])


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("0.5", 0.5), ("250ms", 0.25), ("2M", 120), ("2 min", 120), ("1h30m", 5400)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "soon", "0", "-1", "nan", "inf", "1:30", "1m30", "501h"])
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(ValueError, match="Write"):
        parse_duration(text)


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(1, 99), st.integers(0, 59), st.integers(0, 59))
def test_the_parts_of_a_duration_add_up(hours, minutes, seconds):
    assert parse_duration(f"{hours}h {minutes}m{seconds}s") == hours * 3600 + minutes * 60 + seconds
