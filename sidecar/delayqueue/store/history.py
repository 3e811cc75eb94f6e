"""Each id's last ending. Only this and lua/shared/history.lua know its layout.

    ended at 6 | outcome 1 | due 6 | nonce 8 | attempts 2 | the caller, in UTF-8

Numbers are big-endian. Each member of a shard's `endings` is a serial number of 6 bytes, and then
ids that ended together, each followed by the byte 255. Older endings move to the archive, which
lua/shared/archive.lua describes.
"""

import struct
from collections.abc import Sequence

from delayqueue.item import Ending, Item, Outcome, Past
from delayqueue.redis_client.errors import try_each
from delayqueue.store.packing.archive import trim
from delayqueue.store.shard import Shard

# When Redis is short of memory, each shard forgets a tenth of its endings, or at least this many.
LEAST_GIVEN_UP = 2000

_OUTCOMES: tuple[Outcome, ...] = ("delivered", "cancelled", "stopped", "purged", "cancelled")
_FORESTALLED = 4  # a cancel that came before any item
_SUMMARY = struct.Struct(">7sHI8sH")
_NO_LIMIT = 1 << 48


def delivered(items: Sequence[Item], at: int) -> list[bytes]:
    """The endings of items that the sink has confirmed. The send that did so is an attempt."""
    start, pack = at.to_bytes(6) + b"\0", _SUMMARY.pack
    return [
        pack(start, item.due >> 32, item.due & 0xFFFFFFFF, item.nonce, item.attempts + 1)
        for item in items
    ]


def unpack(data: bytes) -> Ending:
    start, high, low, nonce, attempts = _SUMMARY.unpack_from(data)
    return Ending(
        outcome=_OUTCOMES[start[6]],
        at=int.from_bytes(start[:6]),
        due=None if start[6] == _FORESTALLED else high << 32 | low,
        nonce=nonce,
        attempts=attempts,
        by=data[_SUMMARY.size :].decode(errors="replace"),
    )


async def look_up(shard: Shard, item_id: str) -> Past:
    if not (found := await shard.run("past", item_id, shard.history.keep_ms, 0)):
        await file_all(shard)
        found = await shard.run("past", item_id, shard.history.keep_ms, 1)
    ending, since = found
    return Past(unpack(ending) if ending else None, since)


async def file_all(shard: Shard) -> None:
    """Files the endings that a burst has left waiting until now. Do it before reading any."""
    until = b""
    while until := await shard.run("file", until):
        pass


async def tidy(shards: Sequence[Shard]) -> bool:
    """Holds each history to its limits. Returns whether dedupe has run out of room in any."""

    async def tidy_one(shard: Shard) -> bool:
        if room := shard.history.dedupe_room:
            await file_all(shard)  # from before dedupe was turned on
        left = await _forget_beyond(shard, _NO_LIMIT if room else shard.history.max_items)
        return 0 < room <= left

    full, _ = await try_each([tidy_one(shard) for shard in shards])
    return any(full)


async def give_way(shards: Sequence[Shard]) -> bool:
    """Frees memory for pending items, unless dedupe forbids it. Returns whether any was freed."""

    async def shrink(shard: Shard) -> bool:
        if shard.history.dedupe_room:
            return False
        before = await _forget_beyond(shard, _NO_LIMIT)
        if before:
            await _forget_beyond(shard, before - max(before // 10, LEAST_GIVEN_UP))
            await trim(shard, "archive")
        return before > 0

    freed, _ = await try_each([shrink(shard) for shard in shards])
    return any(freed)


async def _forget_beyond(shard: Shard, most: int) -> int:
    """Returns how many endings are left."""
    more = True
    while more:
        left, more = await shard.run("tidy", shard.history.keep_ms, max(most, 0))
    return int(left)
