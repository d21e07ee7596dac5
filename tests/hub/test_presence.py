"""Workers and their devices, and what a follower is told."""

import json

from farm.core.availability import Availability, DeviceStatus
from farm.core.events import ModelsRead
from farm.lab import protocol
from farm.lab.protocol import Presence
from farm.lab.tokens import Role, Tokens
from farm.server.hub.feed import Feed
from farm.server.hub.presence import Workers
from farm.server.sources import Sources

BOARD = DeviceStatus("left", "<pi>", Availability.BUSY, holder="run 7", worker="b", yours=True)


def test_the_json_and_the_page_show_each_worker_with_its_devices(lab):
    lab.api["a"].post(protocol.PRESENCE, Presence("9.9", (BOARD,)))
    lab.api["b"].post(protocol.PRESENCE, Presence("1.0", error="Its config is broken."))
    told = json.loads(lab.api["viewer"].get_bytes("/api/devices"))
    assert [(w["name"], w["online"], w["farm_version"]) for w in told["workers"]] == [
        ("a", True, "9.9"),
        ("b", True, "1.0"),
        ("c", False, None),
    ]
    assert [(d["worker"], d["state"], d["yours"]) for d in told["devices"]] == [
        ("a", "busy", False)
    ]
    page = lab.api["viewer"].get_bytes("/devices").decode()
    for words in ("&lt;pi&gt;", "Its config is broken.", "not since the server started"):
        assert words in page


def test_a_silent_worker_goes_offline_and_a_revoked_one_goes_away(tmp_path):
    now = 0
    Tokens(tmp_path).create("a", Role.WORKER)
    workers = Workers(Sources(tmp_path), lambda: now)
    workers.heard("a", Presence("1.0", (BOARD,)))
    now = 31
    [device] = workers.devices()
    assert (device.state, device.reason) == ("unreachable", "Its worker a is offline.")
    assert [each.online for each in workers.statuses()] == [False]
    Tokens(tmp_path).revoke("a")
    assert workers.devices() == workers.statuses() == []


def test_a_feed_knows_which_cursors_it_cannot_serve():
    feed, events = Feed(kept=2), [ModelsRead(str(n)) for n in range(3)]
    feed.add(events)
    assert feed.after(feed.cursor_at(1)).events == tuple(events[1:])
    assert feed.after(feed.cursor_at(3)).events == ()
    for cursor in (*map(feed.cursor_at, (0, 4, -1, "x", "9" * 5000)), Feed().cursor_at(3), ""):
        assert feed.after(cursor) is None
