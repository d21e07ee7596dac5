"""A run that a test can interfere with, because one of its cases hangs."""

from pathlib import Path

from tests.project import eventually, target


def statuses(run, key="target"):
    return {(cell[key], cell["status"]) for cell in run.report["cells"]}


def start_hanging(project, machine, *arguments, **keys):
    """A run whose case `four` hangs once. Gives farm's process, and the test's folder in /proc."""
    project.bundle("scripted")
    workdir = machine.new_workdir()
    script = f"[ -e {workdir}/pid ] || {{ echo $PPID >{workdir}/pid; exec sleep 300; }}"
    env = {"RUN_AT": "four", "RUN": script}
    project.configure({"board": target(machine, workdir=workdir, env=env, **keys)})
    process = project.start("run", "--backend", "CpuRef", *arguments)
    file = machine.host_path(workdir) / "pid"
    pid = eventually(lambda: file.exists() and file.read_text().strip())
    eventually(lambda: project.stored().outcomes.get("two") == "passed")
    return process, Path("/proc", pid)


def is_gone(process_folder):
    try:
        return ") Z " in (process_folder / "stat").read_text()
    except OSError:
        return True
