"""Choosing the next candidate, for every place of the fault and of a stretch without evidence."""

from pathlib import Path

from farm.bisecting.candidates import Bundles
from farm.bisecting.searching import next_to_try


def search(bundles, first_bad, useless):
    goods, bad, tried = [bundles.good], bundles.bad, {bundles.good, bundles.bad}
    while name := next_to_try(left := bundles.left(goods, bad), tried):
        tried.add(name)
        number = int(Path(name).name)
        if number in useless:
            continue
        if number < first_bad:
            goods.append(name)
        else:
            bad = name
    return [int(Path(name).name) for name in left], len(tried)


def test_it_gets_as_close_as_the_evidence_allows_in_few_steps(tmp_path):
    paths = [tmp_path / str(number) for number in range(32)]
    for path in paths:
        path.touch()
    bundles, stretch = Bundles(paths), range(12, 20)
    for first_bad in range(1, 32):
        left, steps = search(bundles, first_bad, ())
        assert (left, steps <= 7) == ([first_bad], True)
        left, steps = search(bundles, first_bad, stretch)
        if 12 <= first_bad <= 20:
            assert left == [*stretch, 20]
        else:
            assert (left, steps <= 11) == ([first_bad], True), steps
