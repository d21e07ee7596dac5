"""The difference between what a device holds and what it should. No I/O."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from farm.bundles import Symlink
from farm.targets.deploy.describing import Found
from farm.targets.deploy.home import batches
from farm.targets.deploy.image import Item


class Repairs(Struct):
    strays: list[str] = []
    """What does not belong, or is not what its name promises."""
    modes: dict[str, int] = {}
    """The right mode of what is right in all else."""
    missing: list[Item] = []
    """What will be absent once the strays are gone."""

    @property
    def paths(self) -> list[str]:
        return [*self.strays, *self.modes, *(item.path for item in self.missing)]

    def tidying(self) -> Iterator[str]:
        """Commands for all but `missing`. They leave no link for a later write to go through."""
        strays = set(self.strays)
        topmost = (path for path in self.strays if posixpath.dirname(path) not in strays)
        for batch in batches(topmost):
            yield f"rm -rf -- {batch}"
        by_mode = defaultdict(list)
        for path, mode in self.modes.items():
            by_mode[mode].append(path)
        for mode, paths in by_mode.items():
            for batch in batches(paths):
                yield f"chmod {mode:03o} {batch}"


def compare(image: Sequence[Item], found: Mapping[str, Found]) -> Repairs:
    repairs = Repairs()
    kept = set()
    for item in image:
        there = found.get(item.path)
        if there is None or not there.holds(item):
            repairs.missing.append(item)
            continue
        kept.add(item.path)
        if not isinstance(item, Symlink) and there.mode != item.mode:
            repairs.modes[item.path] = item.mode
    repairs.strays = [path for path in found if path not in kept]
    return repairs
