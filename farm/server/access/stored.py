"""Answering what a client asks of the stored runs."""

from collections.abc import Mapping
from typing import assert_never

from msgspec.structs import replace
from starlette.requests import Request
from starlette.responses import Response

from farm.core.cells import Cell
from farm.core.history import Past
from farm.lab import questions
from farm.lab.protocol import decode
from farm.lab.questions import Asking, Question, Reply, SentPast, SentSummary
from farm.server.access.messages import message_response
from farm.server.sources import sources_of
from farm.store import Store, StoredRuns


def answer_question(request: Request) -> Response:
    asking = decode(request.query_params.get("asking", "").encode(), Asking)
    # The server's own config has no say in what a client's labels mean.
    with Store(sources_of(request).state_dir, config=asking.config, read_only=True) as store:
        return message_response(Reply(_answer(asking.question, store), store.met_damage))


def _answer(question: Question, store: StoredRuns) -> object:
    match question:
        case questions.Load(name):
            return replace(store.load(name), state_dir=None, config_file=None)
        case questions.IsLive(run):
            return store.has(run) and store.is_live(run)
        case questions.Entries():
            return store.entries()
        case questions.Runs(limit, label):
            return [*map(SentSummary.of, store.runs(limit, label))]
        case questions.Trend(run):
            return [*map(SentSummary.of, store.trend(store.load(run)))]
        case questions.PastOf(run):
            return _sent(store.past_of(store.load(run)))
        case questions.TroubledCases(run):
            return _sent(store.troubled_cases(store.load(run)))
        case questions.PastOfCases(globs, where, label):
            return _sent(store.past_of_cases(globs, where, label))
        case _:
            assert_never(question)


def _sent(pasts: Mapping[Cell, Past]) -> list[SentPast]:
    return [SentPast.of(cell, past) for cell, past in pasts.items()]
