"""Making the example lab: its source, recordings, bundles, models and configs."""

from collections.abc import Callable, Sequence
from pathlib import Path

from farm.build import build_all, plan_builds
from farm.build.compilers import host_platform
from farm.config import load_config
from farm.core.errors import RuntimeFault
from farm.core.selection import Selection
from farm.demo.configs import write_configs
from farm.demo.folder import LabFolder, fingerprint, one_at_a_time, open_lab_folder
from farm.demo.targets import DemoTarget, find_targets
from farm.demo.toolchains import doctest_header
from farm.engine.planning import select_cells
from farm.fetching import provide_model_libraries
from farm.models.runtimes import Runtime, provide_runtime

VERSIONS = ("2.5", "2.7", "2.9")

_HERE = Path(__file__).parent
_RECORDER = [_HERE / name for name in ("cases.py", "recordings.py", "run_models.py")]
MODEL_SOURCES = [_HERE / name for name in ("cases.py", "networks.py")]


def create_lab(folder: Path, progress: Callable[[str], None]) -> Path:
    """Make a lab in the folder, or bring an earlier one up to date, and return its farm.yaml.

    `progress` hears of each slow step, from one thread at a time. Raises UsageError for a folder
    that holds something else, and RuntimeFault where a download or a build fails.
    """
    progress = one_at_a_time(progress)
    with open_lab_folder(folder.absolute(), progress) as lab:
        runtimes = _provide_runtimes(progress)
        versions = [runtime.tflite for runtime in runtimes]
        targets = find_targets(progress)
        _copy_example(lab, progress)
        for runtime in runtimes:
            _record(lab, runtime, progress)
        lab.make("models", fingerprint(*MODEL_SOURCES), _write_models)
        write_configs(lab, targets, versions, progress)
        _build_bundles(lab.root / "farm.yaml", targets, progress)
        return lab.root / "farm.yaml"


def _provide_runtimes(progress: Callable[[str], None]) -> list[Runtime]:
    runtimes = []
    for version in VERSIONS:
        try:
            runtimes.append(provide_runtime(version, host_platform(), progress))
        except RuntimeFault as fault:
            # An aarch64 host has no wheel of the oldest, and can still compare the others.
            if fault.cause != "no-runtime" or version != VERSIONS[0]:
                raise
            progress(f"Leaving out TFLite {version}, which is not published for this machine.")
    return runtimes


def _copy_example(lab: LabFolder, progress: Callable[[str], None]) -> None:
    for source in sorted((_HERE / "example").rglob("*")):
        if source.is_file():
            lab.copy(source, str(source.relative_to(_HERE)))
    lab.copy(doctest_header(progress), "example/third_party/doctest.h")


def _record(lab: LabFolder, runtime: Runtime, progress: Callable[[str], None]) -> None:
    def fill(folder: Path) -> None:
        provide_model_libraries()
        from farm.demo.recordings import record

        progress(f"Recording what TFLite {runtime.tflite} computes")
        folder.mkdir()
        record(runtime, folder)

    lab.make(f"example/recordings/tflite-{runtime.tflite}", fingerprint(*_RECORDER), fill)


def _write_models(folder: Path) -> None:
    provide_model_libraries()
    from farm.demo.networks import write_models

    folder.mkdir()
    write_models(folder)


def _build_bundles(
    path: Path, targets: Sequence[DemoTarget], progress: Callable[[str], None]
) -> None:
    """As `farm build --no-docker` does, but for no platform that the user has added."""
    config = load_config(path)
    if not any(target.build for target in config.targets):
        return
    jobs = plan_builds(config, select_cells(config, Selection()))
    jobs = [job for job in jobs if job.platform in {target.platform for target in targets}]
    state_dir = path.parent / ".farm"
    for built in build_all(config, jobs, state_dir, progress, docker=False, at_once=len(targets)):
        if built.fault:
            raise RuntimeFault("build-failed", f"The example does not build for {built.job}.")
