"""One run that workers are carrying out: its attempts, its events and its end."""

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from farm.core.errors import Fault
from farm.core.events import (
    CaseFinished,
    DeviceBusy,
    Event,
    IncidentNoted,
    ProblemFound,
)
from farm.core.results import Problem, Result
from farm.core.runs import ExitStatus, Run
from farm.lab.checking import order_from_json
from farm.lab.errors import BadMessage, NotYours, OutOfDate
from farm.lab.orders import Order, order_to_json, share_of
from farm.lab.protocol import Acknowledged, Attempt, Events
from farm.reports.wording import duration
from farm.runs.steps import RunSteps
from farm.server.hub.feed import for_display, retold
from farm.server.hub.part import Part
from farm.store import Recorder, Store
from farm.store.orders import Orders, Share, ShareState


class OpenRun:
    """Its methods block, and are for one thread at a time. Any thread may read its properties.

    Each change is committed before it is remembered here, so a server that is killed at any moment
    can `reopen` the run and answer as this one would have.
    """

    def __init__(self, store: Store, recorder: Recorder, order: Order) -> None:
        self.id = recorder.run_id
        self.order = order
        self._store = store
        self._recorder = recorder
        with store.orders() as orders:
            kept = orders.load(self.id)
        self._accepted = kept.accepted
        self._stopped_with = kept.stopped_with
        self._shares = {each.worker: each for each in kept.shares if each.worker in order.workers}
        self._parts = {worker: Part(share_of(order, worker)) for worker in self._shares}
        self._activities: dict[tuple[str, str], DeviceBusy] = {}
        self._news: list[Event] = []

    @classmethod
    def reopen(cls, state_dir: Path, run_id: str) -> Self:
        with Store(state_dir) as store, store.orders() as orders:
            order = order_from_json(orders.load(run_id).text)
        store = Store(state_dir, config=order.config_name)
        try:
            return cls(store, store.resume(run_id, as_it_is=True), order)
        except BaseException:
            store.close()
            raise

    @property
    def open_shares(self) -> list[str]:
        """By their workers' names."""
        return [worker for worker, share in self._shares.items() if share.state.is_open]

    @property
    def must_stop(self) -> bool:
        return self._stopped_with is not None or self._recorder.trouble is not None

    @property
    def wait(self) -> float:
        """Seconds that a worker has to come."""
        deadline = self.order.deadline
        return self.order.wait if deadline is None else min(self.order.wait, max(deadline, 0))

    def gives_file(self, worker: str, digest: str) -> bool:
        share = self._shares.get(worker)
        return share is not None and share.state.is_open and digest in self._parts[worker].files

    def take_news(self) -> list[Event]:
        """What followers have not been told yet."""
        news, self._news = self._news, []
        return news

    def retell(self) -> list[Event]:
        return [*retold(self._store.load(self.id)), *self._activities.values()]

    def note_absence(self, worker: str) -> None:
        if self._shares[worker].state is ShareState.WAITING:
            words = f"waiting up to {duration(self.wait)} for worker {worker}, which is offline"
            targets = self._parts[worker].targets
            self._show([DeviceBusy(target, target, words, notable=True) for target in targets])

    def begin_attempt(self, worker: str) -> Attempt:
        share, part = self._share_of(worker), self._parts[worker]
        if not share.state.is_open:
            return Attempt(share.attempt)
        stored = self._store.load_part(self.id, part.order.cells)
        order = part.rest(stored, was_interrupted=share.state is ShareState.RUNNING)
        if self.must_stop or not order.cells:
            state = ShareState.CUT_SHORT if order.cells else ShareState.ENDED
            self._commit(replace(share, state=state))
            return Attempt(share.attempt)
        if order.deadline is not None:
            spent = (datetime.now(UTC) - self._accepted).total_seconds()
            order = replace(order, deadline=order.deadline - spent)
        begun = Share(worker, ShareState.RUNNING, share.attempt + 1, stored=0)
        targets = list(dict.fromkeys(cell.target for cell in order.cells))
        again = Fault("worker-retried", f"Worker {worker} was interrupted, and went on from there.")
        notes = targets if share.state is ShareState.RUNNING and share.stored else []
        self._commit(
            begun,
            [IncidentNoted(Problem.of(target, again)) for target in notes],
            lambda orders: orders.overcome_problems(self.id, targets),
        )
        stale = [each for each in self._activities.values() if each.target in part.targets]
        self._show([DeviceBusy(each.target, each.device, "") for each in stale])
        return Attempt(begun.attempt, order_to_json(order))

    def take_events(self, worker: str, group: Events) -> Acknowledged:
        share, part = self._share_of(worker), self._parts[worker]
        end = group.first + len(group.events)
        is_repeat = group.last and end == share.stored and not share.state.is_open
        if group.attempt != share.attempt or not (share.state is ShareState.RUNNING or is_repeat):
            raise OutOfDate(f"Attempt {group.attempt} of {worker} at run {self.id} is over.")
        if share.state is ShareState.RUNNING and group.first <= share.stored <= end:
            events = list(group.events[share.stored - group.first :])
            for event in events:
                if what := part.foreign_in(event):
                    raise NotYours(f"{what} is not in the share of {worker} in run {self.id}.")
                if isinstance(event, CaseFinished):
                    _check_times(event.result)
            share = replace(share, stored=end)
            if group.last and group.failure:
                message = f"Worker {worker} gave up: {group.failure.message}"
                events += _problems(part.targets, Fault(group.failure.cause, message))
                share = replace(share, state=ShareState.CUT_SHORT)
            elif group.last:
                share = replace(share, state=ShareState.ENDED)
            if events or group.last:
                self._commit(share, events)
        return Acknowledged(share.stored, stop=self.must_stop)

    def stop(self, status: ExitStatus) -> None:
        """Workers learn of it with their next acknowledgement."""
        if self._stopped_with is None and self.open_shares:
            self._recorder.commit((), lambda orders: orders.stop(self.id, status))
            self._stopped_with = status

    def end_unbegun_shares(self) -> None:
        for share in self._shares.values():
            if share.state is ShareState.WAITING:
                self._commit(replace(share, state=ShareState.CUT_SHORT))

    def give_up(self, worker: str) -> None:
        """End the share of a worker that never came, or never came back."""
        share, part = self._shares[worker], self._parts[worker]
        if share.state.is_open:
            left = _unfinished_targets(self._store.load_part(self.id, part.order.cells))
            problems = _problems(left or part.targets, self._why_open(share))
            self._commit(replace(share, state=ShareState.CUT_SHORT), problems)

    def finish(self) -> None:
        """Shares that are still open are given up. After a StoreError it may be tried again."""
        for worker in self.open_shares:
            self.give_up(worker)
        is_cut_short = any(each.state is ShareState.CUT_SHORT for each in self._shares.values())
        is_in_doubt = is_cut_short or self._recorder.trouble
        run = self._store.load(self.id) if is_in_doubt else self._store.load_part(self.id, ())
        unfinished = _unfinished_targets(run)
        if trouble := self._recorder.trouble:
            message = f"On the server: {trouble} Then `farm run --resume {self.id}` runs the rest."
            problems = _problems(unfinished, Fault("store-full", message))
            self._recorder.commit(problems, lambda orders: None)
            self._show(problems)
        steps = RunSteps(self._store, run.criteria, run.label)
        if self.order.models:
            steps.flag_setbacks(self._recorder)
        # Its cells may all look complete, with a retry or a timing still to come.
        doubt = ExitStatus.INCOMPLETE if is_cut_short and not unfinished else None
        steps.finish(self._recorder, self._stopped_with or doubt)
        self._close_order()

    def abandon(self, status: ExitStatus) -> None:
        """For when `finish` cannot work."""
        self._recorder.finish(status)
        self._close_order()

    def close(self) -> None:
        self._store.close()

    def _close_order(self) -> None:
        with self._store.orders("write") as orders:
            orders.close(self.id)

    def _why_open(self, share: Share) -> Fault:
        go_on = f"`farm run --resume {self.id}` runs the rest."
        if share.state is ShareState.WAITING:
            return Fault(
                "worker-absent",
                f"Worker {share.worker} did not come within {duration(self.wait)}. Start "
                f"`farm worker` on its host, with the token of that name. Then {go_on}",
            )
        return Fault(
            "worker-lost", f"Worker {share.worker} fell silent before it had finished. {go_on}"
        )

    def _share_of(self, worker: str) -> Share:
        if worker not in self._shares:
            raise NotYours(f"Run {self.id} has no share for {worker}.")
        return self._shares[worker]

    def _commit(
        self,
        share: Share,
        events: Sequence[Event] = (),
        also: Callable[[Orders], None] = lambda orders: None,
    ) -> None:
        def note(orders: Orders) -> None:
            orders.keep_share(self.id, share)
            also(orders)

        self._recorder.commit(events, note)
        self._shares[share.worker] = share
        self._show(events)

    def _show(self, events: Sequence[Event]) -> None:
        self._news += for_display(events)
        for event in events:
            if isinstance(event, DeviceBusy):
                self._activities[event.target, event.device] = event


def _check_times(result: Result) -> None:
    times = [result.seconds, *(attempt.seconds for attempt in result.attempts)]
    if not all(map(math.isfinite, times)):
        raise BadMessage(f"The result of {result.case} has a time that is not finite.")


def _problems(targets: Iterable[str], fault: Fault) -> list[Event]:
    return [ProblemFound(Problem.of(target, fault)) for target in targets]


def _unfinished_targets(run: Run) -> list[str]:
    return list(dict.fromkeys(each.cell.target for each in run.cells if each.status.is_unfinished))
