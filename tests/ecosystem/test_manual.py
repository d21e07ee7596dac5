"""The examples in the README and the manual, run in a lab that has the names they use."""

import json
import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import click
import jsonschema
import pytest
import yaml

from farm import cli
from tests.lab.compilers import build_doctest
from tests.project import FIXTURES, Finished, target

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# These need a real host, a server, a source to build, a model or a phone, or never end.
# Other tests run such commands.
ONLY_PARSED = re.compile(
    r"farm (init|bisect|build|check|repro|demo|serve)|--build|--detach|--model|xnnpack|adb logcat"
)
NEEDS_A_SHELL = re.compile(r"[|&;<>()$`*?\[~]")


def examples(page, language):
    found = re.findall(
        rf"^( *)```{language}\n(.*?)^\1```", page.read_text(), re.DOTALL | re.MULTILINE
    )
    return [textwrap.dedent(text) for _, text in found]


def commands(page):
    lines = "".join(examples(page, "sh")).replace("\\\n", "").splitlines()
    return [line for line in lines if re.match(r"farm |pytest |adb .*\| farm", line)]


def those_with(find):
    return pytest.mark.parametrize("page", [*filter(find, PAGES)], ids=lambda page: page.stem)


def run_line(line, project):
    """By a shell, unless it would only split the line into words: forking is much quicker."""
    if not NEEDS_A_SHELL.search(line):
        program, *arguments = shlex.split(line, comments=True)
        return {"farm": project.farm, "pytest": project.pytest}[program](*arguments)
    env = {name: value for name, value in os.environ.items() if "PYTEST" not in name}
    env["PATH"] = f"{Path(sys.executable).parent}:{env['PATH']}"
    done = subprocess.run(
        line, shell=True, cwd=project.folder, env=env, input="", capture_output=True, text=True
    )
    return Finished(done.returncode, done.stdout, done.stderr, {})


@those_with(commands)
def test_each_command_parses_and_runs(page, project):
    project.bundle("scripted")
    targets = {"rpi4": target(env={"FAIL_AT": "one"}), "phone": target()}
    (project.folder / "known.yaml").touch()
    project.configure(targets, expectations="known.yaml")
    script = commands(page)
    if re.search("nightly|report|diff|history|expect", " ".join(script)):
        project.farm("run", "--label", "nightly")
    log = subprocess.run([build_doctest([FIXTURES / "scripted.cpp"])], capture_output=True).stdout
    for version in ("2.5", "2.7"):
        (project.folder / f"tflite-{version}.log").write_bytes(log)

    for line in script:
        if ONLY_PARSED.search(line):
            name, *arguments = shlex.split(line.partition("farm ")[2], comments=True)
            cli.farm.commands[name].make_context(name, arguments, click.Context(cli.farm))
            continue
        line = line.replace("20250114", "nightly").replace("Prod_*", "one")
        done = run_line(line, project)
        assert done.status in (0, 1), f"{line}\n{done.stdout}{done.stderr}"


def test_the_python_examples_run(project):
    project.bundle("scripted")
    project.configure({"rpi4": target()})
    [script], [test] = (
        examples(ROOT / f"docs/{name}.md", "python") for name in ("python", "pytest")
    )
    subprocess.run([sys.executable, "-c", script], cwd=project.folder, check=True)
    assert project.stored().outcomes == {"three": "passed"}
    (project.folder / "test_example.py").write_text(test)
    assert "2 passed" in project.pytest("--farm", "farm.yaml", "test_example.py").stdout


@those_with(
    lambda page: examples(page, "yaml") and page.stem not in ("model-bundles", "known-failures")
)
def test_each_piece_of_a_config_fits_the_schema(page):
    schema = json.loads((ROOT / "configs/farm.schema.json").read_text()) | {"required": []}
    for example in examples(page, "yaml"):
        jsonschema.validate(yaml.safe_load(example), schema)


def test_every_link_leads_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
            linked = page.parent / file if file else page
            assert linked.exists() and (not anchor or anchor in anchors(linked)), (
                page,
                file,
                anchor,
            )
