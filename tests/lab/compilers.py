"""C++ fixtures for any platform, built once for all runs and workers.

The results live in a shared cache: copy one before changing it.
"""

import asyncio
import hashlib
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tests.lab.host import Unavailable, cached, run
from tests.lab.toolchains import NATIVE, compiler

DOCTEST_VERSIONS = ("2.4.8", "2.4.9", "2.5.2")
"""2.4.8 stands for the older ones, whose XML has no `test_case_success`."""

_DEBIAN_DOCTEST = Path("/usr/include/doctest/doctest.h")


def compile_cxx(
    sources: Sequence[Path],
    platform: str = NATIVE,
    flags: Sequence[str] = (),
    name: str = "program",
) -> Path:
    """Build a file called `name`: a program, or with `-shared -fPIC` a library."""
    cxx = compiler(platform)
    sources = [source.resolve() for source in sources]
    folders = sorted({source.parent for source in sources})
    headers = [header for folder in folders for header in sorted(folder.glob("*.h*"))]
    linked = [Path(flag) for flag in flags if flag.startswith("/")]

    digest = hashlib.sha256(repr((run(cxx, "--version"), list(flags), name)).encode())
    for file in filter(Path.is_file, [*sources, *headers, *linked]):
        digest.update(file.name.encode() + hashlib.sha256(file.read_bytes()).digest())

    def build(output: Path) -> None:
        # __FILE__ loses its folder, so equal sources give equal programs wherever they lie.
        bare_names = [f"-fmacro-prefix-map={folder}/=" for folder in folders]
        run(cxx, "-std=c++17", "-pthread", *bare_names, *sources, *flags, "-o", output / name)

    return cached(f"builds/{platform}-{digest.hexdigest()[:20]}", build) / name


def build_doctest(
    sources: Sequence[Path],
    platform: str = NATIVE,
    doctest: str = "2.4.9",
    flags: Sequence[str] = (),
) -> Path:
    """Build a `DelegateUnitTests` from sources that include <doctest/doctest.h> and lack main."""
    folder = cached(f"doctest/{doctest}", lambda draft: _provide_doctest(doctest, draft))
    includes = [f"-I{folder}", f"-I{folder}/doctest"]
    levels = [flag for flag in flags if flag.startswith("-O")]
    main = compile_cxx([folder / "main.cpp"], platform, [*includes, *levels, "-c"], "main.o")
    return compile_cxx(sources, platform, [*includes, str(main), *flags], "DelegateUnitTests")


def _provide_doctest(version: str, folder: Path) -> None:
    (folder / "main.cpp").write_text(
        "#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN\n#include <doctest/doctest.h>\n"
    )
    (folder / "doctest").mkdir()
    if _debian_doctest_version() == version:
        shutil.copy(_DEBIAN_DOCTEST, folder / "doctest")
        return
    with tempfile.TemporaryDirectory() as prefix:
        try:
            asyncio.run(_install_from_conda_forge(version, prefix))
        except Exception as error:  # rattler's errors have no common base.
            raise Unavailable(f"cannot get doctest {version} from conda-forge: {error}") from error
        shutil.copy(Path(prefix, "include/doctest/doctest.h"), folder / "doctest")


def _debian_doctest_version() -> str:
    header = _DEBIAN_DOCTEST.read_text() if _DEBIAN_DOCTEST.exists() else ""
    return ".".join(re.findall(r"#define DOCTEST_VERSION_(?:MAJOR|MINOR|PATCH) (\d+)", header))


async def _install_from_conda_forge(version: str, prefix: str) -> None:
    import rattler  # Slow to load, and needed only on a cold cache.

    records = await rattler.solve(
        ["conda-forge"], [f"doctest=={version}"], virtual_packages=rattler.VirtualPackage.detect()
    )
    header_only = [record for record in records if record.name.normalized == "doctest"]
    await rattler.install(header_only, prefix, show_progress=False)


def build_gtest(source: Path, *flags: str) -> Path:
    """Build an `nnapi_delegate_test` against Debian's GoogleTest."""
    if not Path("/usr/include/gtest/gtest.h").exists():
        raise Unavailable("GoogleTest is missing: apt-get install libgtest-dev")
    return compile_cxx([source], NATIVE, [*flags, "-lgtest_main", "-lgtest"], "nnapi_delegate_test")
