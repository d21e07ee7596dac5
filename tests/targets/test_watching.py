"""How long a job may have gone on unseen just before its end."""

from types import SimpleNamespace

import pytest

from farm.targets import watching


class ScriptedJob:
    """Each of `arrivals` is the seconds that a poll takes, and the output that it gives."""

    status, pings_unanswered = 0, 0

    def __init__(self, round_trip, arrivals):
        self.round_trip, self.now, self._arrivals = round_trip, 0.0, iter(arrivals)

    def poll(self, timeout):
        seconds, data = next(self._arrivals)
        self.now += seconds
        return data

    def ping(self):
        """The next poll brings the answer."""

    def stop(self):
        pass


@pytest.mark.parametrize(
    ("round_trip", "arrivals", "is_long"),
    [
        (0.01, [(3, b"held back"), (0.5, b"held back too"), (0.01, b"")], True),
        (3, [(0.01, b"held back with the start"), (0.01, b"")], True),
        (3, [(0.1, None), (0.01, None), (0.01, b"")], False),
        (0.01, [(3, b"held back"), *[(0.11, None)] * 4, (0.01, b"")], False),
    ],
)
def test_a_silence_counts_until_a_prompt_answer(monkeypatch, round_trip, arrivals, is_long):
    job = ScriptedJob(round_trip, arrivals)
    monkeypatch.setattr(watching, "time", SimpleNamespace(monotonic=lambda: job.now))
    ending = watching.watch(job, lambda data: None, limit=lambda: 1)
    assert (ending.last_silence > 1) == is_long
