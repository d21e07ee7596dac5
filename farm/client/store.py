"""A server's stored runs, read as those of this host are."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from pathlib import Path

from msgspec.structs import replace

from farm.client.server import Server
from farm.core.cells import Cell
from farm.core.errors import UsageError
from farm.core.history import Past, RunSummary
from farm.core.runs import Run
from farm.core.selection import Selection
from farm.lab import questions
from farm.lab.errors import Refused
from farm.lab.protocol import encode
from farm.lab.questions import Asking, Question, Reply, SentPast, SentSummary, Value
from farm.store import StoreError
from farm.store.series import RunEntry


class RemoteStore:
    """It is `StoredRuns`. Labels name the runs of `config`, whose file here is `config_file`."""

    def __init__(
        self, server: Server, config: str | None = None, config_file: Path | None = None
    ) -> None:
        self.met_damage = False
        self._server = server
        self._config = config
        self._config_file = config_file

    def load(self, name: str | None = None) -> Run:
        run = self._ask(questions.Load(name), Reply[Run])
        return replace(run, server=self._server.url, config_file=self._config_file)

    def has(self, run_id: str) -> bool:
        return any(each.id == run_id for each in self.entries())

    def is_live(self, run_id: str) -> bool:
        return self._ask(questions.IsLive(run_id), Reply[bool])

    def entries(self) -> Sequence[RunEntry]:
        return self._ask(questions.Entries(), Reply[list[RunEntry]])

    def runs(self, limit: int, label: str | None = None) -> Sequence[RunSummary]:
        return self._summaries(questions.Runs(limit, label))

    def trend(self, run: Run) -> Sequence[RunSummary]:
        return self._summaries(questions.Trend(run.id))

    def past_of(self, run: Run) -> Mapping[Cell, Past]:
        return self._pasts(questions.PastOf(run.id))

    def troubled_cases(self, run: Run) -> Mapping[Cell, Past]:
        return self._pasts(questions.TroubledCases(run.id))

    def past_of_cases(
        self, globs: Sequence[str], where: Selection, label: str | None = None
    ) -> Mapping[Cell, Past]:
        return self._pasts(questions.PastOfCases(tuple(globs), where, label))

    def _summaries(self, question: Question) -> list[RunSummary]:
        return [each.received() for each in self._ask(question, Reply[list[SentSummary]])]

    def _pasts(self, question: Question) -> dict[Cell, Past]:
        return {each.cell: each.received() for each in self._ask(question, Reply[list[SentPast]])}

    def _ask(self, question: Question, kind: type[Reply[Value]]) -> Value:
        asking = encode(Asking(question, self._config)).decode()
        try:
            reply = self._server.call(lambda api: api.get(questions.STORED, kind, asking=asking))
        except Refused as error:
            if error.status == HTTPStatus.BAD_REQUEST:
                raise UsageError(f"On the server: {error}") from error
            if error.status == HTTPStatus.INTERNAL_SERVER_ERROR:
                raise StoreError(f"On the server: {error}") from error
            raise
        if reply.met_damage and not self.met_damage:
            self.met_damage = True
            logging.getLogger(__name__).warning(
                "Part of the server's store is damaged, and is left out. Its log says which."
            )
        return reply.value
