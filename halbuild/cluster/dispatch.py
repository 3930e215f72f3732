"""Gathering requests into batches, and keeping every worker supplied with them."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field

from halbuild.cluster.batch import Batch, BatchItem, ItemResult
from halbuild.cluster.client import DaskClient, DaskWorker, WorkerLost
from halbuild.cluster.worker import Refusal
from halbuild.errors import HalbuildError
from halbuild.model.tool import Tool

# A call through Dask costs several milliseconds, which is as much as a small task does.
_BATCH_SECONDS = 0.4
_CALLS_PER_SECOND = 25  # so on a large cluster, batches are longer
_BATCH_ITEMS = 16
_LINGER_SECONDS = 0.05
_BATCHES_PER_THREAD = 2  # one runs while the next is on its way

_ATTEMPTS = 3  # after which the task itself may be what kills the workers
_POLL_SECONDS = 0.5
_START_SECONDS = 10


@dataclass
class _Ticket:
    item: BatchItem
    outcome: Future[ItemResult] = field(default_factory=Future)
    issued: float = field(default_factory=time.monotonic)
    attempts: int = 0

    @property
    def kind(self) -> tuple[type, str]:
        """Requests of one kind take about as long."""
        return type(self.item.request.items[0].step), self.item.request.target


@dataclass
class _Peer:
    worker: DaskWorker
    accepted: bool = False
    refusal: str = ""
    batches: dict[int, list[_Ticket]] = field(default_factory=dict)

    @property
    def load(self) -> float:
        return len(self.batches) / self.worker.threads


class Dispatcher:
    """One build's use of a cluster. Workers may come and go meanwhile.

    Each batch goes to one named worker, since Dask cannot know which have the right tools. So it is
    also for this class to send a lost worker's requests to another.
    """

    def __init__(
        self, client: DaskClient, tools: Mapping[Tool, str], note: Callable[[str], None]
    ) -> None:
        self._client = client
        self._tools = tools
        self._note = note
        self._build = os.urandom(16).hex()
        self._changed = threading.Condition()
        self._members: dict[DaskWorker, _Peer] = {}
        self._waiting: deque[_Ticket] = deque()
        self._seconds: dict[tuple[type, str], float] = {}
        self._backlog = 0.0
        """The seconds that the requests in hand are expected to take."""
        self._reported: set[tuple[DaskWorker, str]] = set()
        self._started = False
        self._stopped = threading.Event()

    def start(self) -> int:
        """Wait for a worker that will do, and say how many threads the workers have."""
        _in_background(self._follow_roster)
        members = self._members.values()

        def all_answered() -> bool:
            return all(member.accepted or member.refusal for member in members)

        with self._changed:
            self._changed.wait_for(lambda: members and all_answered(), _START_SECONDS)
            self._changed.wait_for(lambda: self._usable() or all_answered())  # tools take time
            if not self._usable():
                refusals = "".join(f"\n  {m.worker}: {m.refusal}" for m in members)
                raise HalbuildError(
                    f"every Dask worker is refused{refusals}" if members else "Dask has no worker",
                    hint="run `dask worker ADDRESS` with this machine's halbuild and toolchain",
                )
            self._started = True
            for member in members:
                self._report(member)
            threads = sum(member.worker.threads for member in members if not member.refusal)
        _in_background(self._dispatch)
        return threads

    def submit(self, item: BatchItem) -> Future[ItemResult]:
        """The result is empty if the cluster could not run the item."""
        ticket = _Ticket(item)
        with self._changed:
            seconds = self._seconds.get(ticket.kind, 0)
            self._backlog += seconds

            def end(_: object) -> None:  # A result is only ever set under the lock.
                self._backlog -= seconds

            ticket.outcome.add_done_callback(end)
            self._enqueue([ticket])
        return ticket.outcome

    def stop(self, *, wait: bool) -> None:
        """Turn away the requests that have not been sent. Without `wait`, turn away all."""
        with self._changed:
            self._stopped.set()
            if not wait:
                for member in self._members.values():
                    self._recall(member)
            self._enqueue([])

    def _usable(self) -> list[_Peer]:
        return [member for member in self._members.values() if member.accepted]

    def _enqueue(self, tickets: list[_Ticket]) -> None:
        self._waiting += tickets
        if self._stopped.is_set() or not self._usable():
            while self._waiting:
                self._waiting.popleft().outcome.set_result(ItemResult())
        self._changed.notify_all()

    def _dispatch(self) -> None:
        with self._changed:
            while not self._stopped.is_set():
                member = min(self._usable(), key=lambda member: member.load, default=None)
                if not (self._waiting and member and member.load < _BATCHES_PER_THREAD):
                    self._changed.wait()
                    continue
                count = self._full_batch()
                linger = self._waiting[0].issued + _LINGER_SECONDS - time.monotonic()
                if not count and (linger > 0 or member.load >= 1):  # with none idle, why hurry
                    self._changed.wait(linger if linger > 0 else None)
                    continue
                batch = [self._waiting.popleft() for _ in range(count or len(self._waiting))]
                member.batches[id(batch)] = batch
                _in_background(self._send, member, batch)

    def _full_batch(self) -> int:
        """How many of the waiting requests make one, or 0 if they are too few."""
        threads = sum(member.worker.threads for member in self._usable())
        # The backlog shrinks as the build ends, and so the workers finish together.
        share = self._backlog / threads / (_BATCHES_PER_THREAD + 1)
        length = max(_BATCH_SECONDS, min(threads / _CALLS_PER_SECOND, share))
        seconds = 0.0
        for count, ticket in enumerate(self._waiting, 1):
            seconds += self._seconds.get(ticket.kind, length)
            if seconds >= length or count == _BATCH_ITEMS:
                return count
        return 0

    def _send(self, member: _Peer, batch: list[_Ticket]) -> None:
        """An empty batch asks only whether the worker will do."""
        items = [ticket.item for ticket in batch]
        try:
            outcomes = self._client.call(member.worker, Batch(self._build, self._tools, items))
        except (WorkerLost, Refusal) as error:
            with self._changed:
                self._dismiss(member, str(error))
            return
        with self._changed:
            if not batch and not member.refusal:
                member.accepted = True
            # A batch that was recalled is another worker's by now.
            for ticket, outcome in zip(member.batches.pop(id(batch), ()), outcomes, strict=False):
                if seconds := sum(reply.span.seconds for reply in outcome.replies if reply.span):
                    usual = self._seconds.get(ticket.kind, seconds)
                    self._seconds[ticket.kind] = 0.9 * usual + 0.1 * seconds
                ticket.outcome.set_result(outcome)
            self._changed.notify_all()

    def _follow_roster(self) -> None:
        while True:
            present = set(self._client.workers())
            with self._changed:
                for worker in self._members.keys() - present:
                    self._dismiss(self._members[worker], "")
                for worker in present - self._members.keys():
                    self._members[worker] = _Peer(worker)
                    _in_background(self._send, self._members[worker], [])
                # Even after a stop, a worker can be lost with requests that someone is waiting for.
                if self._stopped.is_set() and not any(m.batches for m in self._members.values()):
                    return
            time.sleep(_POLL_SECONDS)

    def _dismiss(self, member: _Peer, refusal: str) -> None:
        """Without a refusal it was lost, and is asked afresh if it comes back."""
        if self._members.get(member.worker) is not member or member.refusal:
            return
        member.accepted, member.refusal = False, refusal
        if not refusal:
            del self._members[member.worker]
        self._recall(member)
        self._report(member)

    def _recall(self, member: _Peer) -> None:
        tickets = [ticket for batch in member.batches.values() for ticket in batch]
        member.batches.clear()
        for ticket in tickets:
            ticket.attempts += 1
            if ticket.attempts == _ATTEMPTS:
                ticket.outcome.set_result(ItemResult())
        self._enqueue([ticket for ticket in tickets if ticket.attempts < _ATTEMPTS])

    def _report(self, member: _Peer) -> None:
        lost = member.worker not in self._members
        if self._started and not self._stopped.is_set() and (lost or member.refusal):
            fate = "was lost" if lost else f"is refused: {member.refusal}"
            rest = "" if self._usable() else "; with none left, this machine compiles"
            if (member.worker, fate) not in self._reported:  # a late roster brings back the lost
                self._reported.add((member.worker, fate))
                self._note(f"warning: the Dask worker {member.worker} {fate}{rest}")


def _in_background(function: Callable[..., None], *arguments: object) -> None:
    threading.Thread(target=function, args=arguments, daemon=True).start()
