"""The manual's examples run as it says, and its links lead somewhere."""

import json
import re
import shlex
import subprocess
import sys

import click
import jsonschema
import pytest
import yaml

from farm import cli
from tests.ecosystem.manual_lab import ManualLab as Lab
from tests.ecosystem.manual_pages import (
    PAGES,
    ROOT,
    anchors,
    answer_in,
    blocks,
    examples,
    links,
    name_of,
)

# These take minutes, never end or need a server. tests/runs/test_demo.py, tests/armnn,
# tests/server, tests/client and tests/rooms run such commands.
ONLY_PARSED = re.compile(r"farm (demo|serve|worker)|--server|--detach")

# What a page's reader is taken to have already.
PREPARATIONS = {
    "guides/first-board": [Lab.a_failing_case],
    "guides/phone": [Lab.a_failing_case],
    "guides/wrong-model": [Lab.models],
    "guides/nightly": [Lab.source, Lab.a_night, Lab.a_bad_commit],
    "guides/pull-request": [Lab.source],
    "guides/finding-the-commit": [
        *(Lab.releases, Lab.source, Lab.a_night, Lab.a_bad_commit, Lab.a_built_night)
    ],
    "axes": [Lab.axes],
    "bundles": [Lab.source],
    "client": [Lab.a_night],
    "commands": [Lab.models],
    "demo": [Lab.models],
    "gate": [Lab.a_night],
    "history": [Lab.a_night, Lab.a_night],
    "import": [Lab.a_night, Lab.nights_reports, Lab.logs],
    "json": [Lab.a_night],
    "known-failures": [Lab.a_failing_case, Lab.a_night],
    "models": [Lab.models],
    "reports": [Lab.a_night],
    "running": [Lab.a_night],
    "serve": [Lab.a_night],
}


def each_page_with(find):
    # `farm check --local` has one workdir, in farm's cache, which tests/cli uses too.
    group = pytest.mark.xdist_group("check")
    pages = [
        pytest.param(page, id=name_of(page), marks=[group] if uses_check(page) else [])
        for page in filter(find, PAGES)
    ]
    return pytest.mark.parametrize("page", pages)


def uses_check(page):
    return any(each.command.startswith("farm check") for each in examples(page))


def runnable(page):
    return [each for each in examples(page) if not ONLY_PARSED.search(each.command)]


@pytest.fixture
def lab(project, request):
    with Lab(project, request.getfixturevalue) as lab:
        yield lab


@each_page_with(runnable)
def test_each_command_ends_as_the_page_says(page, lab):
    for prepare in PREPARATIONS.get(name_of(page), []):
        prepare(lab)
    for example in runnable(page):
        done = lab.run(example.command)
        said = f"{example.command}\n{done.stdout}{done.stderr}"
        assert done.status == example.status, said
        assert example.answer in (None, answer_in(done.stdout)), said


def test_each_command_that_is_not_run_parses(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FARM_SERVER", "https://farm.example")
    for page in PAGES:
        for example in {*examples(page, "sh|console|bash")} - {*runnable(page)}:
            _, name, *arguments = shlex.split(example.command, comments=True)
            for file in re.findall(r"--tls-\w+ (\S+)", example.command):
                (tmp_path / file).touch()
            cli.farm.commands[name].make_context(name, arguments, click.Context(cli.farm))


def test_the_python_examples_run(lab):
    test, script = blocks(ROOT / "docs/python.md", "python")
    subprocess.run([sys.executable, "-c", script], cwd=lab.folder, check=True)
    assert lab.project.stored().outcomes == {"Sub_Fp32_CpuAcc_Test": "passed"}
    (lab.folder / "test_example.py").write_text(test)
    done = lab.project.pytest("--farm", "farm.yaml", "--farm-target", "rpi4", "test_example.py")
    assert done.status == 0 and "4 passed" in done.stdout


@each_page_with(
    lambda page: blocks(page, "yaml") and page.stem not in ("model-bundles", "known-failures")
)
def test_each_piece_of_a_config_fits_the_schema(page):
    schema = json.loads((ROOT / "configs/farm.schema.json").read_text()) | {"required": []}
    for example in blocks(page, "yaml"):
        jsonschema.validate(yaml.safe_load(example), schema)


def test_every_link_leads_somewhere():
    broken = [
        (name_of(page), file.name, anchor)
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_every_page_that_code_or_a_config_names_exists():
    named = {
        page
        for folder in ("farm", "configs", "scripts", "dockerfiles")
        for file in (ROOT / folder).rglob("*")
        if file.is_file()
        for page in re.findall(r"\bdocs/[\w/-]+\.md", file.read_text(errors="replace"))
    }
    assert named and {page for page in named if not (ROOT / page).exists()} == set()


def test_every_page_can_be_reached_from_the_readme():
    listed = {file for file, _ in links(ROOT / "README.md")}
    assert [name_of(page) for page in PAGES[1:] if page not in listed] == []


def test_ci_calls_the_readmes_test_command():
    command = "python3 scripts/dev.py test"
    assert command in "".join(blocks(ROOT / "README.md", "sh"))
    assert command in (ROOT / ".ci/run").read_text()
