"""How strongly counts of failures speak for one thing against another. Arithmetic alone.

Odds here are Bayes factors, which stay valid however often one looks before stopping. No rate is
taken as known: before any run, it is as likely as not that a bad build always fails and that a good
one never does, and otherwise every rate is as likely as any other.
"""

from math import exp, lgamma, log

from msgspec import Struct

_LARGEST_LOG = 700.0


class RunCounts(Struct, frozen=True):
    failures: int = 0
    passes: int = 0

    def __add__(self, other: "RunCounts") -> "RunCounts":
        return RunCounts(self.failures + other.failures, self.passes + other.passes)

    @property
    def runs(self) -> int:
        return self.failures + self.passes

    @property
    def rate(self) -> float:
        return self.failures / self.runs if self.runs else 0.0


def odds_of_differing(good: RunCounts, bad: RunCounts) -> float:
    """That each has a rate of its own, against their sharing one."""
    both = good + bad
    shared = _log_chance(both, is_steady=not (both.failures and both.passes))
    return _exp(_if_good(good) + _if_bad(bad) - shared)


def odds_of_bad(candidate: RunCounts, good: RunCounts, bad: RunCounts) -> float:
    """That a candidate has the rate of the bad builds, against that of the good ones."""
    as_bad = _if_bad(bad + candidate) + _if_good(good)
    as_good = _if_bad(bad) + _if_good(good + candidate)
    return _exp(as_bad - as_good)


def odds_against_a_coin(heads: int, tosses: int) -> float:
    return _exp(_log_chance_at_any_rate(RunCounts(heads, tosses - heads)) + tosses * log(2))


def rate_ruled_out(passes: int, confidence: float) -> float:
    """A failure any more frequent would have shown in so many runs."""
    return 1 - exp(log(1 - confidence) / passes)


def _if_good(tally: RunCounts) -> float:
    return _log_chance(tally, is_steady=not tally.failures)


def _if_bad(tally: RunCounts) -> float:
    return _log_chance(tally, is_steady=not tally.passes)


def _log_chance(tally: RunCounts, *, is_steady: bool) -> float:
    """`is_steady` says that a build which always does the same could have given this tally."""
    flaky = _log_chance_at_any_rate(tally)
    return (log(1 + exp(flaky)) if is_steady else flaky) - log(2)


def _log_chance_at_any_rate(tally: RunCounts) -> float:
    return lgamma(tally.failures + 1) + lgamma(tally.passes + 1) - lgamma(tally.runs + 2)


def _exp(power: float) -> float:
    return exp(max(-_LARGEST_LOG, min(power, _LARGEST_LOG)))
