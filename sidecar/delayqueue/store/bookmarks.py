"""Where a series left off, so that declaring it again sends none of its runs twice.

The history cannot tell that: it soon forgets, and the end of an old dead letter overwrites it.
Only this and lua/shared/bookmarks.lua know a bookmark's layout:

    reached 6 | its last run's ending, with no caller 23 | its `repeat`, as MessagePack
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from delayqueue import series
from delayqueue.item import Ending, Repeat
from delayqueue.redis_client.errors import try_each
from delayqueue.store import history
from delayqueue.store.scripts import MAX_ITEMS
from delayqueue.store.shard import Shard

ENDINGS_PER_BOOKMARK = 10  # so a queue keeps a tenth of history.maxItems

_ENDING_AT, _REPEAT_AT = 6, 29
_repeat = msgspec.msgpack.Decoder(Repeat)


class Bookmark(NamedTuple):
    reached: int  # epoch ms; its runs up to this time were sent, died or were passed over
    ending: Ending  # `stopped` if its last run died
    repeat: Repeat
    since: int  # as the history would say

    def runs_had(self) -> int:
        return self.repeat.done + (self.ending.outcome != "cancelled")

    def last_run(self) -> int:
        """The time of the last run that may have been sent."""
        last: int | None = self.reached
        if self.ending.outcome == "cancelled" and not series.fault_in(self.repeat):
            last = series.rule_for(self.repeat).last_until(self.reached, self.repeat.start)
        return min(last or self.reached, self.ending.at)  # one that was brought forward went early


async def read(shard: Shard, ids: Sequence[str]) -> tuple[int, dict[str, Bookmark]]:
    """The time in Redis, and the bookmarks that there are."""
    bookmarks: dict[str, Bookmark] = {}
    for start in range(0, len(ids) or 1, MAX_ITEMS):
        some = ids[start : start + MAX_ITEMS]
        now, since, found = await shard.run("bookmarks", shard.history.keep_ms, *some)
        pairs = zip(some, found, strict=True)
        bookmarks |= {item_id: _unpack(data, since) for item_id, data in pairs if data}
    return now, bookmarks


async def tidy(shards: Sequence[Shard]) -> None:
    """Forgets the oldest bookmarks beyond the limit, or all of them if the history is off."""

    async def tidy_one(shard: Shard) -> None:
        most = math.ceil(shard.history.max_items / ENDINGS_PER_BOOKMARK)
        while await shard.run("forget_bookmarks", most if shard.history.keep_ms else 0):
            pass

    await try_each([tidy_one(shard) for shard in shards])


def _unpack(data: bytes, since: int) -> Bookmark:
    ending = history.unpack(data[_ENDING_AT:_REPEAT_AT])
    ending.attempts += ending.outcome == "delivered"  # the send that succeeded
    reached = int.from_bytes(data[:_ENDING_AT])
    return Bookmark(reached, ending, _repeat.decode(data[_REPEAT_AT:]), since)
