"""The demo, as a new user meets it."""

from tests.demo.shared_lab import private_lab
from tests.project import Project, target


def verdicts(run, name):
    return {(r["tflite"], r["id"]): r["outcome"] for r in run.results if r["target"] == name}


def test_the_demo_runs_and_then_one_suite_gives_three_versions(tmp_path_factory):
    lab = Project(private_lab(tmp_path_factory))
    demo = lab.farm("demo", ".")
    assert demo.status == 0
    assert "TFLite 2.5   TFLite 2.7   TFLite 2.9" in demo.stdout

    run = lab.run("--target", "rpi4", "--suite", "*CpuAcc*")
    failing = {(r["tflite"], r["name"][:4]) for r in run.results if r["outcome"] != "passed"}
    assert failing == {
        ("2.5", "Gelu"),
        ("2.7", "Gelu"),
        ("2.7", "Prod"),
        ("2.9", "Prod"),
        ("2.9", "Prel"),
    }


def test_its_bundles_give_the_same_verdicts_on_every_transport(
    tmp_path_factory, local, sshd, dropbear, adbd
):
    lab = Project(private_lab(tmp_path_factory))
    targets = {
        f"{machine.name}-{platform}": target(machine, platform)
        for machine in (local, sshd, dropbear, adbd)
        for platform in ("linux-aarch64", "linux-armv7")
    }
    bundle = {"path": "builds/{platform}/tflite-{tflite}"}
    lab.configure(targets, tflite=["2.5", "2.7", "2.9"], bundle=bundle)
    run = lab.run()
    expected = verdicts(run, "local-linux-aarch64")
    assert run.status == 1 and set(expected.values()) == {"passed", "failed"}
    assert [name for name in targets if verdicts(run, name) != expected] == []
