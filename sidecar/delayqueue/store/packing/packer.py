"""Packs loose items into pages, in short steps between a pod's other work."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from typing import ClassVar, Literal, NamedTuple

from delayqueue.redis_client.errors import StoreError
from delayqueue.store.packing import archive, pages
from delayqueue.store.packing.step import Step, rewrite
from delayqueue.store.shard import Shard

# Adding one item rewrites a whole page, so loose items wait until there are this many, and this
# share of the packed ones. Each costs six times as much memory meanwhile.
FEWEST_LOOSE = 128
LOOSE_SHARE = 0.03
PASSED_OVER_SHARE = 0.5  # and of those that cannot be packed, since a sweep reads them all again
FEWEST_STALE, STALE_SHARE = 1000, 0.1  # of the hints, or of the archive
MOST_FRESH = 4000  # endings in all shards that are not archived
BUCKETS = 1 << 16  # of hints, in all shards. Each costs 70 bytes, and is rewritten whole.

LOOK_AFTER = 1.0  # seconds from a write
ARCHIVE_FOR = 3.0
# While a pod has other work, that keeps most of it: a packer rests for a multiple of each step.
REST = 1.5
BUSY_FOR = 1.0  # seconds from a write


class _Status(NamedTuple):
    loose: int  # of those that are far enough off
    packed: int
    worn: int
    stale_hints: int  # negative if all are, here and below
    fresh: int
    archived: int
    stale_endings: int
    is_exporting: bool


class Packer:
    """Works whenever it is nudged, until nothing is left to do. One pod at a time has a shard."""

    _busy_until: ClassVar[float] = 0  # shared, as all the queues of a pool run in one thread

    def __init__(
        self, shards: Callable[[], Sequence[Shard]], chores: AbstractAsyncContextManager[object]
    ) -> None:
        self._shards = shards
        self._chores = chores  # so that the queues of a pool do not all pack at once
        self._name = os.urandom(8)
        self._task: asyncio.Task[None] | None = None
        self._is_nudged = False
        self._is_urgent = False
        self._is_closed = False  # a write may still finish after that
        self._passed_over = defaultdict[int, int](int)  # by shard: items that cannot be packed
        self._lock = asyncio.Lock()

    def nudge(self) -> None:
        """Call it once a write is done. Any earlier, the packer may look too soon, and rest."""
        self._is_nudged, Packer._busy_until = True, time.monotonic() + BUSY_FOR
        if (not self._task or self._task.done()) and not self._is_closed:
            self._task = asyncio.create_task(self._work())

    async def close(self) -> None:
        self._is_closed = True
        if self._task and self._task.cancel():
            await asyncio.wait([self._task])

    async def make_room(self, *, can_wait: bool = False) -> bool:
        """Packs a little at once, whoever has the shards. Returns whether any item was packed.

        That makes an export start its shard again, so one is spared if the room can wait.
        """
        self._is_urgent = True
        packed = 0
        for shard in self._shards():
            with suppress(StoreError):
                status = await self._status(shard)
                if self._has_loose(shard, status) and not (can_wait and status.is_exporting):
                    packed += await self._sweep(shard, enough=4 * pages.MAX_COUNT) or 0
        return packed > 0

    async def pack(self) -> bool:
        """Does all that is worth doing now. Returns whether anything is left for later."""
        is_left = False
        for shard in self._shards():
            try:
                is_left |= not await self._pack(shard)
            except StoreError:  # which an inspection reports
                is_left = True
        self._is_urgent = False
        return is_left

    async def _work(self) -> None:
        while self._is_nudged:
            await asyncio.sleep(LOOK_AFTER)
            self._is_nudged = False
            if await self.pack():  # `|=` would undo any nudge that came during the call
                self._is_nudged = True

    async def _pack(self, shard: Shard) -> bool:
        """False if another pod has the shard, or an export."""
        status = await self._status(shard)
        if self._has_loose(shard, status, LOOSE_SHARE * status.packed):
            if await self._sweep(shard) is None:
                return False
            self._is_nudged = True  # items may have come behind the sweep, through another pod
        for _ in range(status.worn):
            if await self._step(shard, "worn") is None:
                return False
        if _is_worth_trimming(status.stale_hints, among=status.packed):
            await archive.trim(shard, "hints", rest=0.002)
        if _is_worth_trimming(status.stale_endings, among=status.archived):
            await archive.trim(shard, "archive", rest=0.002)
        if status.fresh > (most_fresh := MOST_FRESH // max(len(self._shards()), 1)):
            await self._archive(shard, status.fresh - most_fresh)
        return True

    def _has_loose(self, shard: Shard, status: _Status, fewest: float = 0) -> bool:
        """Whether enough have come for a sweep."""
        passed_over = self._passed_over[shard.index]
        fewest = max(fewest, FEWEST_LOOSE, PASSED_OVER_SHARE * passed_over)
        return status.loose - passed_over >= fewest

    async def _archive(self, shard: Shard, count: int) -> None:
        """Stops after a while, so that a burst which has begun meanwhile is noticed."""
        stop_at = time.monotonic() + ARCHIVE_FOR
        while count > 0 and (began := time.monotonic()) < stop_at:
            if not await shard.run("file", b""):
                if not (moved := await archive.archive(shard)):
                    return
                count -= moved
            self._is_nudged = True
            await self._rest_after(began)

    async def _rest_after(self, began: float) -> None:
        if not self._is_urgent and (now := time.monotonic()) < Packer._busy_until:
            await asyncio.sleep(min(REST * (now - began), 0.05))

    async def _status(self, shard: Shard) -> _Status:
        status = _Status(*await shard.run("packing/status"))
        self._passed_over[shard.index] = min(self._passed_over[shard.index], status.loose)
        return status

    async def _sweep(self, shard: Shard, *, enough: int | None = None) -> int | None:
        """Goes once through the loose items. Returns how many it packed, or None if kept out."""
        after, packed, passed_over = b"", 0, 0
        while enough is None or packed < enough:
            if (step := await self._step(shard, "loose", after, forced=bool(enough))) is None:
                return None
            if not step.last:
                self._passed_over[shard.index] = passed_over
                break
            after, packed, passed_over = (
                step.last,
                packed + step.packed,
                passed_over + step.passed_over,
            )
        return packed

    async def _step(
        self,
        shard: Shard,
        kind: Literal["loose", "worn"],
        after: bytes = b"",
        *,
        forced: bool = False,
    ) -> Step | None:
        # Two steps at once would only undo each other.
        async with nullcontext() if forced else self._chores, self._lock:
            began = time.monotonic()
            buckets = max(BUCKETS // len(self._shards() or [shard]), 1)
            step = await rewrite(shard, kind, after, b"" if forced else self._name, buckets)
        await self._rest_after(began)
        return step


def _is_worth_trimming(stale: int, *, among: int) -> bool:
    return not 0 <= stale < max(FEWEST_STALE, STALE_SHARE * among)
