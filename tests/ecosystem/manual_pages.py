"""The README and the pages under docs/, and the examples in them."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# Other lines install farm, set up a host or only show a shell's syntax.
_PROGRAMS = re.compile(r"(farm|pytest|adb|curl|sed) ")
_ANSWER = re.compile(r"^([A-Z][A-Z ]+):", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    command: str
    status: int
    """What its comment `# exits N` says, or else 0."""
    answer: str | None
    """The last verdict in the output that is shown, such as `GATE FAILED`."""


def name_of(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/").removesuffix(".md")


def blocks(page, language):
    fenced = rf"^( *)```(?:{language})\n(.*?)^\1```"
    found = re.findall(fenced, page.read_text(), re.DOTALL | re.MULTILINE)
    return [textwrap.dedent(text) for _, text in found]


def examples(page, language="sh|console"):
    found = []
    for block in blocks(page, language):
        block = block.replace("\\\n", "")
        has_output = block.startswith("$ ")
        for entry in re.split(r"^\$ " if has_output else "\n", block, flags=re.MULTILINE):
            command, _, output = entry.partition("\n")
            if _PROGRAMS.match(command):
                status = re.search(r"# exits (\d+)", command)
                found.append(Example(command, int(status[1]) if status else 0, answer_in(output)))
    return found


def answer_in(output):
    answers = _ANSWER.findall(output)
    return answers[-1] if answers else None


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    titles = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """The file and the anchor of each link within the project."""
    found = re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text())
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]
