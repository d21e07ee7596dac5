"""Installing conda-forge's packages for any Linux platform, without root and without conda."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from platform import libc_ver

from farm.core.errors import RuntimeFault
from farm.core.platforms import Platform, canonical_arch
from farm.fetching import provide_rattler

SUBDIRS = {Platform.LINUX_X86_64: "linux-64", Platform.LINUX_AARCH64: "linux-aarch64"}
"""The platforms that conda-forge builds for, with its names for them."""

# The oldest system that the packages must run on. It may be a board, so the host is not asked.
_SYSTEM = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"}
_DEADLINE = 1800


def conda_host() -> Platform | None:
    """This machine's platform, if conda-forge's programs for it can run here. They need glibc."""
    host = os.uname()
    name = f"{host.sysname.lower()}-{canonical_arch(host.machine)}"
    return Platform(name) if name in SUBDIRS and libc_ver()[0] == "glibc" else None


def install_conda_packages(
    specs: Sequence[str], platform: Platform, prefix: Path, *, final_prefix: Path | None = None
) -> None:
    """Install into `prefix`. Files that record their place get `final_prefix`, if there is one."""
    provide_rattler()
    from rattler import exceptions

    wanted = f"{', '.join(specs)} for {platform}"
    download_errors = (
        exceptions.FetchRepoDataError,
        exceptions.GatewayError,
        exceptions.InstallerError,
        exceptions.IoError,
        TimeoutError,
    )
    installation = _install(specs, SUBDIRS[platform], prefix, final_prefix)
    try:
        asyncio.run(asyncio.wait_for(installation, _DEADLINE))
    except exceptions.SolverError as error:
        raise RuntimeFault("no-runtime", f"conda-forge has no {wanted}: {error}") from error
    except download_errors as error:
        raise RuntimeFault(
            "download-failed",
            f"could not download {wanted} from conda-forge. Check the network, the proxy and the "
            f"free disk space, then try again.\n{str(error) or f'It took over {_DEADLINE} s.'}",
        ) from error


async def _install(
    specs: Sequence[str], subdir: str, prefix: Path, final_prefix: Path | None
) -> None:
    import rattler

    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in _SYSTEM.items()
    ]
    platform = rattler.Subdir(subdir)
    records = await rattler.solve(
        ["conda-forge"], specs, platforms=[platform, "noarch"], virtual_packages=system
    )
    await rattler.install(
        records,
        prefix,
        platform=platform,
        alternative_target_prefix=final_prefix,
        execute_link_scripts=False,
        show_progress=False,
    )
