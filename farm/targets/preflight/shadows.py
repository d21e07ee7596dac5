"""Libraries on a device that would be loaded in place of a bundle's own."""

from shlex import join, quote

from farm.bundles import Bundle
from farm.bundles.linkage import detours
from farm.core.errors import BundleFault
from farm.targets.shell import SLOW_DISK, Shell


def refuse_shadows(shell: Shell, root: str, bundle: Bundle, program: str) -> None:
    """Asks the device only if the program or a library names a place outside the bundle."""
    found = list(detours(bundle, program))
    if not found:
        return
    script = "\n".join(
        f'for f in {join(detour.places)}; do [ -f "$f" ] || continue\n'
        f'cmp -s "$f" {quote(f"{root}/{detour.library}")} || {{ echo; echo {n} "$f"; exit 1; }}\n'
        "break; done"
        for n, detour in enumerate(found)
    )
    done = shell.run(f"exec 2>/dev/null\n{script}\nexit 0", SLOW_DISK)
    if done.status:
        number, _, place = done.text.partition(" ")
        detour = found[int(number)]
        raise BundleFault(
            "library-shadowed",
            f"{place} on {shell.device.name} would be loaded in place of the bundle's "
            f"{detour.library}, and differs from it. {detour.named_by} has that place built in, "
            f"which wins over LD_LIBRARY_PATH. {detour.remedy}, or remove the device's copy.",
        )
