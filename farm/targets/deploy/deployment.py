"""Survey, repair, and survey again, until the device holds exactly the bundle."""

from collections.abc import Sequence

from msgspec import Struct

from farm.bundles import Bundle, File
from farm.targets.deploy.copying import copy, plan_copies
from farm.targets.deploy.home import Home, home_path
from farm.targets.deploy.image import FILES, image_of
from farm.targets.deploy.repairs import compare
from farm.targets.deploy.sending import Progress, send
from farm.targets.deploy.survey import SURVEY, read_survey, survey
from farm.targets.shell import Shell

_ROUNDS = 3
"""One to send and copy, one to set the copies' modes and send what failed to copy, one spare."""


class Deployment(Struct, frozen=True):
    root: str
    """The bundle's top folder on the device."""
    files_sent: int
    bytes_sent: int


def deploy(
    shell: Shell, workdir: str, bundle: Bundle, progress: Progress = lambda sent, total: None
) -> Deployment:
    """Make the device hold `bundle` under the absolute `workdir`, and nothing else in its folder.

    Returns only after a survey that finds nothing wrong. Raises DeviceFault or BundleFault, and
    the next call goes on from whatever that left. Calls for one workdir must not overlap.
    """
    home = Home(shell, workdir, bundle.hash)
    image = image_of(bundle)
    sent: list[File] = []
    rounds = 0
    while (repairs := compare(image, survey(home))).paths:
        if rounds == _ROUNDS:
            raise home.unusable(f"{repairs.paths[0]!r} does not stay as it was written")
        home.change(repairs.tidying())
        # What is still missing after the first round could not be copied, so it is sent.
        copies = plan_copies(home, repairs.missing) if rounds == 0 else {}
        to_send = [item for item in repairs.missing if item.path not in copies]
        home.require_room(sum(i.content.size for i in repairs.missing if isinstance(i, File)))
        send(home, to_send, progress)
        copy(home, copies.values())
        sent += (item for item in to_send if isinstance(item, File))
        rounds += 1
    return Deployment(root_of(workdir, bundle), len(sent), sum(file.content.size for file in sent))


def already_whole(
    shell: Shell, workdir: str, bundles: Sequence[Bundle], before: str = ":"
) -> list[Bundle]:
    """Those that `deploy` would leave as they are, in one round trip with the script `before`."""
    scripts = (Home(shell, workdir, bundle.hash).reading_if_there(SURVEY) for bundle in bundles)
    _, *surveys = shell.run_all([before, *scripts])
    return [
        bundle
        for bundle, done in zip(bundles, surveys, strict=True)
        if not (done.status or compare(image_of(bundle), read_survey(done.output)).paths)
    ]


def root_of(workdir: str, bundle: Bundle) -> str:
    return f"{home_path(workdir, bundle.hash)}/{FILES}"
