"""The devices, and who has each."""

from collections import Counter

from starlette.requests import Request
from starlette.responses import Response

from farm.core.availability import Availability
from farm.reports.wording import Tone
from farm.server.device_polling import device_poller_of
from farm.server.pages.layout import page
from farm.server.sources import sources_of

_REFRESH_ASKING, _REFRESH = 1, 15
_TONES = {
    Availability.FREE: Tone.GOOD,
    Availability.BUSY: Tone.PLAIN,
    Availability.RESERVED: Tone.KNOWN,
    Availability.DISABLED: Tone.DOUBTFUL,
    Availability.UNREACHABLE: Tone.BAD,
}


async def devices(request: Request) -> Response:
    snapshot, is_asking = await device_poller_of(request).at_hand()
    counts = Counter(each.state for each in snapshot.statuses) if snapshot else Counter()
    return page(
        "devices.html",
        refresh=_REFRESH_ASKING if is_asking else _REFRESH,
        snapshot=snapshot,
        completed=sources_of(request).completed,
        is_asking=is_asking,
        counts=[f"{counts[state]} {state}" for state in Availability if counts[state]],
        tones=_TONES,
    )
