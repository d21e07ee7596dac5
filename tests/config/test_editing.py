"""Removing items from a YAML list without touching the rest."""

import itertools

import pytest
import yaml

from farm.config.editing import ListFile

KNOWN = """\
# Für später.
---
- when: {name: "a#1"}  # Inline.
  # Within.
  reason: |  # On the header.
    Text,
    # and no comment.

-
  when:
    name:
    - b
  reason: 😀 it
    goes on

# About c.
- {when: {name: [c, d]}, reason: 'x'}
"""


def without(text, *positions):
    return ListFile(text.encode()).without(positions).decode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_comments_layout_line_endings_and_encoding_stay(encoding, newline):
    def saved(text):
        return text.replace("\n", newline).encode(encoding)

    left = "# Für später.\n---\n# Inline.\n# Within.\n# On the header.\n\n"
    left += KNOWN[KNOWN.index("# About c") :]
    assert ListFile(saved(KNOWN)).without([0, 1]) == saved(left)


@pytest.mark.parametrize(
    "text", [KNOWN, KNOWN.rstrip(), "[{a: 1}, {b: 2}, # Two.\n {c: [3, 4]}]", "  - a\n  - b\n  - c"]
)
def test_just_the_chosen_items_go(text):
    items = yaml.safe_load(text)
    for kept in itertools.product([False, True], repeat=3):
        left = without(text, *(position for position in range(3) if not kept[position]))
        assert (yaml.safe_load(left) or []) == list(itertools.compress(items, kept))


@pytest.mark.parametrize(
    ("position", "left"),
    [(0, "- b # B.\n\n- c\n"), (1, "- a\n\n# B.\n\n- c\n"), (2, "- a\n\n- b # B.\n")],
)
def test_no_empty_lines_pile_up(position, left):
    assert without("- a\n\n- b # B.\n\n- c\n", position) == left


def test_an_anchor_stays_while_it_is_used():
    file = ListFile(b"- &a {x: 1}\n- &b {<<: *a}\n- *b\n")
    assert (file.removable([0, 1]), file.removable([0, 1, 2])) == (set(), {0, 1, 2})
