"""Pages of the items that have a tag, in the order of their ids, merged across shards."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from delayqueue.item import Entry
from delayqueue.store.entries import read_named
from delayqueue.store.listing import MAX_PAGE_BYTES
from delayqueue.store.scripts import MAX_BYTES, MAX_ITEMS
from delayqueue.store.shard import Shard


class Page(NamedTuple):
    entries: list[Entry]
    after: bytes | None  # where the next page starts, if there is one
    total: int
    at: int  # Redis's clock


async def page(shards: Sequence[Shard], tag: str, *, after: bytes, limit: int) -> Page:
    # Twice an even share is nearly always enough, and a short page costs only another request.
    most = min(limit, 2 * limit // len(shards) + 4, MAX_ITEMS)
    size = min(MAX_PAGE_BYTES // len(shards), MAX_BYTES)
    parts = await asyncio.gather(
        *(shard.run("tagged", tag, after, most, size, index="tagged") for shard in shards)
    )
    rows = sorted((name, found, now) for now, _, own, _ in parts for name, found in own)
    # Past the last row of a shard that has more, another shard's rows may be out of order.
    horizon = min((own[-1][0] for _, _, own, has_more in parts if has_more), default=None)
    kept = [row for row in rows[:limit] if horizon is None or row[0] <= horizon]
    entries = [read_named(*row) for row in kept]
    is_last = horizon is None and len(kept) == len(rows)
    total, at = sum(part[1] for part in parts), min(part[0] for part in parts)
    return Page(entries, None if is_last else kept[-1][0], total, at)
