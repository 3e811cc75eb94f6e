"""The consumer forwards leased items to the sink, and decides what becomes of each."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from delayqueue.delivery.burials import Burials
from delayqueue.delivery.counters import Counters
from delayqueue.delivery.failures import Failures
from delayqueue.delivery.isolation import isolate
from delayqueue.delivery.outage import Outage
from delayqueue.delivery.retry import fate_of
from delayqueue.delivery.settler import Settlers
from delayqueue.delivery.timetable import Timetable
from delayqueue.item import Item, When, show_delivery
from delayqueue.series import fault_in, latest_run
from delayqueue.sinks.base import (
    DELIVERED,
    Delivered,
    Failure,
    Inconclusive,
    Message,
    OnStall,
    Outcome,
    Sink,
    Unavailable,
)
from delayqueue.spec.duration import milliseconds
from delayqueue.spec.queue import QueueSpec
from delayqueue.store import MAX_ITEMS, Lease, Release
from delayqueue.util import times
from delayqueue.util.deadline import Deadline

MAX_HELD_BYTES = 16 << 20
BYTES_PER_SEND = 32 << 10  # for its task and its connection
GATHER_TURNS = 4
RETRIES_SHARE = 0.75  # of the sends under way; the rest are kept for untried items
UNREADABLE_RULE_WAIT = When(10_000, relative=True)  # for a pod that can read it, or an edit
EXPIRED = "expired: it could not be sent within expireAfter of its due time"

log = logging.getLogger(__name__)


class Consumer:
    """Runs the sends of one queue, and passes each item's outcome to its shard's settler."""

    def __init__(
        self,
        *,
        sink: Sink,
        spec: QueueSpec,
        decode: Callable[[Item], str | None],
        settlers: Settlers,
        outage: Outage,
        failures: Failures,
        burials: Burials,
        counters: Counters,
        tasks: asyncio.TaskGroup,
        timetable: Timetable,
    ) -> None:
        """`decode` gives an item from a source its real body, or returns why it cannot."""
        self.batch_seconds = 0.0  # how long the last send took, if the sink takes batches
        self._sink = sink
        self._retry = spec.retry
        self._expire_after = milliseconds(spec.expire_after) if spec.expire_after else None
        self._decode = decode
        self._settlers = settlers
        self._outage = outage
        self._failures = failures
        self._burials = burials
        self._counters = counters
        self._tasks = tasks
        self._timetable = timetable
        self._deadline = Deadline(sink.timeout)
        self._sends: dict[asyncio.Task[None], tuple[Lease, list[Item]]] = {}
        self._running = 0  # the sends that have not stalled
        self._held_bytes = 0
        self._retry_room = max(int(sink.concurrency * RETRIES_SHARE), 1)  # in sends

    def room(self) -> int:
        """How many items could start at once. Leasing more would send them after a cancel."""
        if self._held_bytes >= MAX_HELD_BYTES:
            return 0
        free = max(self._sink.concurrency - self._running, 0)
        return min(free * self._sink.batch_size, MAX_ITEMS)

    def held_bytes(self) -> int:
        return self._held_bytes + BYTES_PER_SEND * len(self._sends)

    def room_for_retries(self) -> int:
        return min(max(self._retry_room, 0) * self._sink.batch_size, MAX_ITEMS)

    async def let_room_gather(self) -> None:
        """Yields a few times while quick sends end, so that one claim can replace them all."""
        for _ in range(GATHER_TURNS):
            if len(self._sends) <= self._sink.concurrency // 2 or self._sink.batch_size > 1:
                return
            await asyncio.sleep(0)

    def pause(self) -> float:
        return self._outage.pause()

    def keeps_up_with(self, shard: int) -> bool:
        return not self._settlers.of(shard).is_behind()

    def consume(self, lease: Lease) -> int:
        """Start sending a claim. Returns how many of its items are being sent."""
        if lease.has_ended():  # this process was frozen, and another may have them by now
            return 0
        self._settlers.of(lease.shard).hold(lease)
        for item in lease.damaged:
            self._bury(lease, item)
        items, room, step = self._sendable(lease), self.room(), self._sink.batch_size
        self._put_back(lease, items[room:])  # a quicker shard took the room meanwhile
        del items[room:]

        for start in range(0, len(items), step):
            self._start(lease, items[start : start + step])
        return len(items)

    async def finish(self) -> None:
        if self._sends:
            await asyncio.wait(self._sends)

    async def hand_back(self) -> None:
        for send in self._sends:
            send.cancel()
        await self.finish()
        while self._sends:
            self._put_back(*self._sends.popitem()[1])
        await self._settlers.close()

    def _sendable(self, lease: Lease) -> list[Item]:
        now = lease.redis_now()
        sendable = []
        has_letters = self._burials.has_waiting()
        checks_all = self._expire_after or has_letters
        for item in lease.items:
            extras = item.extras
            if not (extras.repeat or extras.codec or extras.expire_after or checks_all):
                sendable.append(item)
                continue
            # A run that is redriven keeps its due time, and would only expire again.
            allowed = not extras.lone_run and (extras.expire_after or self._expire_after)
            if extras.repeat and not item.alias and (fault := fault_in(extras.repeat)):
                held = replace(item, last_error=fault)
                self._settlers.of(lease.shard).release(Release(lease, held, UNREADABLE_RULE_WAIT))
            elif has_letters and (letter := self._burials.letter_for(item)):
                self._bury(lease, letter)
            elif extras.repeat and (latest := latest_run(item, now)):
                # It keeps its place in line, or behind a backlog it would be passed over for ever.
                when = When(item.due, relative=False)
                self._settlers.of(lease.shard).release(Release(lease, item, when, latest))
            elif allowed and now > item.due + allowed:
                self._bury(lease, replace(item, last_error=EXPIRED))
            elif extras.codec and (fault := self._decode(item)):
                self._bury(lease, replace(item, last_error=fault))
            else:
                sendable.append(item)
        return sendable

    def _start(self, lease: Lease, items: list[Item]) -> None:
        has_retries = bool(items[0].last_error or items[-1].last_error)  # they are at one end

        async def forward() -> None:
            """If it is cancelled, the send stays on record for `hand_back`."""
            began_at = lease.redis_now()
            known_up = self._outage.last_known_up(began_at)
            left: list[int] | None = None  # the places of the items that have stalled

            def on_stall(known: Mapping[int, Outcome]) -> None:
                nonlocal left
                left = [index for index in range(len(items)) if index not in known]
                self._sends[send] = lease, [items[index] for index in left]
                done = [items[index] for index in known]
                self._decide(lease, done, list(known.values()), began_at, known_up)
                self._make_room(has_retries)
                self._timetable.wake()

            outcomes = await self._send(items, on_stall)
            if left is not None:
                outcomes = [outcomes[index] for index in left]
            self._decide(lease, self._sends.pop(send)[1], outcomes, began_at, known_up)
            if left is None:
                self._make_room(has_retries)
            self._timetable.wake()

        send = self._tasks.create_task(forward())
        self._sends[send] = lease, items
        self._running += 1
        self._held_bytes += sum([len(item.body) for item in items])
        self._retry_room -= has_retries

    def _make_room(self, had_retries: bool) -> None:
        self._running -= 1
        self._retry_room += had_retries
        if had_retries and self._retry_room == 1:
            self._timetable.look_everywhere()  # the last claims passed over their retries

    def _decide(
        self,
        lease: Lease,
        items: list[Item],
        outcomes: Sequence[Outcome],
        began_at: int,
        known_up: int,
    ) -> None:
        now = lease.redis_now()
        size = sum([len(item.body) for item in items])
        self._held_bytes -= size
        if self._sink.batch_size > 1:
            self.batch_seconds = (now - began_at) / 1000
        delivered, failed = _sort_out(items, outcomes)
        if delivered:
            if self._outage.is_down():
                self._failures.forget()  # they were the outage's, and it is over
            self._outage.note_delivery(began_at)
            self._failures.note_deliveries(len(delivered))
            self._settlers.of(lease.shard).acknowledge(lease, delivered, size)
            self._counters.delivered(delivered, now=now)
        for item, failure in failed:
            self._fail(lease, item, failure, 0 if self._outage.is_down() else known_up)
        if failed and not delivered:
            has_first_try = not all(item.last_error for item in items)
            self._outage.note_failures([each for _, each in failed], has_first_try=has_first_try)

    async def _send(self, items: Sequence[Item], on_stall: OnStall) -> Sequence[Outcome]:
        messages = [
            Message(
                item.id,
                show_delivery(item.due, item.nonce),
                times.show(item.due),
                item.attempts + 1,
                item.body,
                item.extras.key,
                item.extras.headers_to_send(),
                item.form,
            )
            for item in items
        ]
        try:
            with self._deadline:
                outcomes = await self._sink.send_or_step_aside(messages, on_stall)
                if len(messages) > 1:
                    return await isolate(self._sink, messages, outcomes)
                return outcomes
        except TimeoutError:
            failure: Failure = Inconclusive(
                f"the sink did not answer within {self._sink.timeout:g} s"
            )
        except Exception as error:
            # Our fault, not the items': they must not die of it.
            log.exception("The sink raised an error", extra={"action": "sink.error"})
            failure = Unavailable(f"the sink raised {type(error).__name__}")
        return [failure] * len(items)

    def _fail(self, lease: Lease, item: Item, failure: Failure, known_up: int) -> None:
        self._failures.note_failure(
            item, failure, delivered_at=self._outage.delivered_at, known_up=known_up
        )
        fate = fate_of(item, failure, retry=self._retry, known_up=known_up, now=lease.redis_now())
        if fate.wait is None:
            self._bury(lease, fate.item)
            return
        release = Release(lease, fate.item, When(fate.wait, relative=True))
        self._settlers.of(lease.shard).release(release)
        self._counters.outcomes["failed" if fate.spent_attempt else "unavailable"] += 1

    def _bury(self, lease: Lease, item: Item) -> None:
        # An earlier holder of the lease may have sent it and died.
        self._settlers.of(lease.shard).bury(lease, replace(item, maybe_sent=True))

    def _put_back(self, lease: Lease, items: Sequence[Item]) -> None:
        for item in items:
            tried, when = replace(item, maybe_sent=True), When(item.due, relative=False)
            self._settlers.of(lease.shard).release(Release(lease, tried, when))


def _sort_out(
    items: list[Item], outcomes: Sequence[Outcome]
) -> tuple[list[Item], list[tuple[Item, Failure]]]:
    if outcomes.count(DELIVERED) == len(items):
        return items, []
    pairs = list(zip(items, outcomes, strict=True))
    return (
        [item for item, outcome in pairs if isinstance(outcome, Delivered)],
        [(item, outcome) for item, outcome in pairs if not isinstance(outcome, Delivered)],
    )
