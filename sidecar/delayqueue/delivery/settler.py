"""Keeps leases alive, and writes what became of their items back to the store.

A renewal changes a lease's token, so each shard has one settler that makes one call at a time.
Whatever is decided during a call goes into the next, which keeps the calls few and large.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from delayqueue.delivery.alarm import Alarm
from delayqueue.delivery.burials import Burials
from delayqueue.item import Item
from delayqueue.redis_client.errors import StoreError
from delayqueue.store import MAX_BYTES, MAX_ITEMS, Lease, Leased, Release, Store

MAX_WAITING = 4  # claims that are decided but not yet written
LINGER = 0.005  # lets the next claim reach Redis first, and small sends share a call
RETRY_AFTER = 0.2
IDLE_TURN = 60.0
CLOSE_WITHIN = 8.0

log = logging.getLogger(__name__)
Row = TypeVar("Row", Leased, Release)


class Settler:
    """Renews one shard's leases, and writes their items' outcomes in batches."""

    def __init__(self, store: Store, burials: Burials, on_progress: Callable[[], None]) -> None:
        self.alarm = Alarm()
        self.error: StoreError | None = None
        self._store = store
        self._burials = burials
        self._on_progress = on_progress
        self._leases: set[Lease] = set()
        self._delivered: dict[Lease, list[Item]] = {}
        self._released: list[Release] = []
        self._buried: list[Leased] = []
        self._waiting = self._waiting_bytes = 0  # of the items in those three
        self._closing = False

    def hold(self, lease: Lease) -> None:
        self._leases.add(lease)
        self.alarm.ring()

    def acknowledge(self, lease: Lease, items: Sequence[Item], size: int) -> None:
        """`size` is about that of their bodies."""
        self._delivered.setdefault(lease, []).extend(items)
        self._decided(len(items), size)

    def release(self, release: Release) -> None:
        self._released.append(release)
        self._decided(1, len(release.item.body))

    def bury(self, lease: Lease, item: Item) -> None:
        self._buried.append((lease, item))
        self._decided(1, len(item.body))

    def is_behind(self) -> bool:
        return (
            self.error is not None
            or self._waiting >= MAX_WAITING * MAX_ITEMS
            or self._waiting_bytes >= MAX_WAITING * MAX_BYTES
        )

    def close(self) -> None:
        self._closing = True
        self.alarm.ring()

    async def run(self) -> None:
        """Returns after `close`, once every lease is settled."""
        while self._leases or not self._closing:
            await self.alarm.sleep(RETRY_AFTER if self.error else self._until_renewal())
            await asyncio.sleep(LINGER if self._should_linger() else 0)
            try:
                await self._renew()
                count, size = self._waiting, self._waiting_bytes
                await self._acknowledge()
                await self._write(self._store.release, self._released)
                await self._write(self._bury, self._buried)
                self._waiting, self._waiting_bytes = (
                    self._waiting - count,
                    self._waiting_bytes - size,
                )
                self._leases = {lease for lease in self._leases if lease.unsettled}
            except StoreError as error:
                self.error = error  # every step is fenced, so trying it again is safe
            else:
                self.error = None
                self._on_progress()

    def _should_linger(self) -> bool:
        """Not if the call is full already, or if all that waits for it is a series' next run."""
        has_only_a_run = len(self._leases) <= 1 and all(
            len(lease.items) == 1 and lease.items[0].extras.repeat for lease in self._leases
        )
        return self._waiting < MAX_ITEMS and not has_only_a_run

    def _decided(self, count: int, size: int) -> None:
        self._waiting += count
        self._waiting_bytes += size
        self.alarm.ring()

    async def _acknowledge(self) -> None:
        if not (rows := [(lease, items[:]) for lease, items in self._delivered.items()]):
            return
        await self._store.acknowledge(rows)
        for lease, items in rows:
            lease.let_go(items)
            del self._delivered[lease][: len(items)]
            if not self._delivered[lease]:
                del self._delivered[lease]

    async def _write(
        self, step: Callable[[Sequence[Row]], Awaitable[None]], waiting: list[Row]
    ) -> None:
        if not (rows := waiting[:]):
            return
        await step(rows)
        del waiting[: len(rows)]
        for row in rows:
            row[0].let_go([row[1]])

    async def _bury(self, rows: Sequence[Leased]) -> None:
        items = [item for _, item in rows]
        if await self._store.bury(rows):
            self._burials.note_buried(items)
        else:
            self._burials.note_put_off(items)

    def _until_renewal(self) -> float:
        soonest = min((_renewal_time(lease) for lease in self._leases), default=None)
        return IDLE_TURN if soonest is None else min(max(soonest - time.monotonic(), 0), IDLE_TURN)

    async def _renew(self) -> None:
        now = time.monotonic()
        for lease in [lease for lease in self._leases if _renewal_time(lease) <= now]:
            await self._store.renew(lease)


def _renewal_time(lease: Lease) -> float:
    return lease.renewed + lease.length / 3


class Settlers:
    """A settler for each shard, started when first needed."""

    def __init__(
        self,
        store: Store,
        tasks: asyncio.TaskGroup,
        *,
        burials: Burials,
        on_progress: Callable[[], None],
    ) -> None:
        self._store = store
        self._tasks = tasks
        self._burials = burials
        self._on_progress = on_progress
        self._settlers: dict[int, Settler] = {}
        self._running: list[asyncio.Task[None]] = []

    def of(self, shard: int) -> Settler:
        if shard not in self._settlers:
            settler = self._settlers[shard] = Settler(self._store, self._burials, self._on_progress)
            self._running.append(self._tasks.create_task(settler.run()))
        return self._settlers[shard]

    def error(self) -> StoreError | None:
        return next((each.error for each in self._settlers.values() if each.error), None)

    def is_stuck(self) -> bool:
        return any(settler.alarm.is_stuck() for settler in self._settlers.values())

    async def close(self) -> None:
        for settler in self._settlers.values():
            settler.close()
        running, self._running = self._running, []
        try:
            async with asyncio.timeout(CLOSE_WITHIN):
                await asyncio.gather(*running)
        except TimeoutError:
            log.warning(
                "Items still leased will be sent again when their lease ends: %s",
                self.error() or "Redis did not answer",
                extra={"action": "settle.abandoned"},
            )
