"""Pages of items in order of due time, merged across shards and lanes."""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple

from delayqueue.item import Entry, Listed
from delayqueue.store.entries import read_named
from delayqueue.store.packing.pages import Row, key_of
from delayqueue.store.packing.reading import place_of, rows_of
from delayqueue.store.scripts import MAX_BYTES, MAX_ITEMS, RETRY_LANE
from delayqueue.store.shard import Shard

MAX_PAGE_BYTES = 4 * MAX_BYTES

# For each state: its index, the hash of its records, and the part of the index that it takes.
_PLACES: dict[Listed, tuple[str, str, str]] = {
    "dead": ("dead", "letters", "all"),
    "inFlight": ("leases", "items", "leased"),
    "due": ("due", "items", "due"),
    "scheduled": ("due", "items", "scheduled"),
    "retrying": ("held", "items", "retrying"),
}
_STATES = [each for each in _PLACES if each != "retrying"]  # every item is in just one of these


class Filter(NamedTuple):
    """Narrows a listing. What is empty lets every item through."""

    id: str = ""  # for dead letters alone
    reason: str = ""  # a part of the last error
    error: str = ""  # the whole of it


EVERY = Filter()


class Cursor(NamedTuple):
    """The last row seen. It stays valid when that item is gone."""

    state: Listed
    score: int | None = None
    member: bytes = b""


class Page(NamedTuple):
    entries: list[Entry]
    cursor: Cursor | None


class _Part(NamedTuple):
    """What one lane of one shard gives towards a page."""

    now: int
    rows: list[list[Any]]  # score, member, and the entry unless it was filtered out
    unseen: list[Any] | None  # the score and member of its next row


async def page(
    shards: Sequence[Shard],
    *,
    state: Listed | None,
    after: Cursor | None,
    limit: int,
    only: Filter = EVERY,
) -> Page:
    """With no state, every item: the dead, then those in flight, due and scheduled."""
    entries: list[Entry] = []
    cursor: Cursor | None = after or Cursor(state or _STATES[0])
    size = 0
    while cursor and len(entries) < limit and size < MAX_PAGE_BYTES:
        found, more = await _step(shards, cursor, min(limit - len(entries), MAX_ITEMS), only)
        entries += found
        size += sum(len(entry.item.body) for entry in found)
        cursor = more or (None if state else _next_state(cursor.state))
    return Page(entries, cursor)


def _next_state(state: Listed) -> Cursor | None:
    return Cursor(_STATES[_STATES.index(state) + 1]) if state in _STATES[:-1] else None


async def _step(shards: Sequence[Shard], after: Cursor, limit: int, only: Filter) -> Page:
    lanes = (0, RETRY_LANE) if _PLACES[after.state][0] == "due" else (0,)
    sources = [(shard, lane) for shard in shards for lane in lanes]
    # Shares keep what is read to about one page, however many shards there are.
    share = MAX_PAGE_BYTES // len(sources)
    parts = await asyncio.gather(*(_read(*source, after, only, limit, share) for source in sources))
    while True:
        rows: list[tuple[Any, ...]] = sorted(
            (*row, part.now) for part in parts for row in part.rows
        )
        # Only rows before the first one that is unseen are sure to be in order.
        ends = [(tuple(part.unseen), n) for n, part in enumerate(parts) if part.unseen]
        horizon, its_source = min(ends, default=(None, 0))
        kept = [row for row in rows[:limit] if horizon is None or row[:2] < horizon]
        if kept or horizon is None:
            break
        # The very first row is larger than its source's share.
        parts[its_source] = await _read(*sources[its_source], after, only, limit=1, share=None)

    place = after.state.encode() if after.state in ("dead", "inFlight") else None
    entries = [
        read_named(member, (entry[0], place or entry[1]), now)
        for _, member, entry, now in kept
        if entry
    ]
    is_last = horizon is None and len(kept) == len(rows)
    return Page(entries, None if is_last else Cursor(after.state, *kept[-1][:2]))


async def _read(
    shard: Shard, lane: int, after: Cursor, only: Filter, limit: int, share: int | None
) -> _Part:
    index, records, part = _PLACES[after.state]
    if only.id:
        index = "names"
    args = part, limit, "" if after.score is None else after.score, after.member, share or ""
    *found, pages, next_key = await shard.run(
        "list", *args, lane, *only, index=index, records=records
    )
    loose = _Part(*found)
    return _with_packed(loose, await rows_of(shard, pages), next_key, after) if pages else loose


def _with_packed(
    loose: _Part, packed: Sequence[Row], next_key: bytes | None, after: Cursor
) -> _Part:
    def is_listed(place: tuple[int, bytes]) -> bool:
        is_next = after.score is None or place > (after.score, after.member)
        return is_next and (place[0] <= loose.now) == (after.state == "due")

    places = [(place_of(key_of(row)), row[1]) for row in packed]
    rows = [[*place, (record, place[0])] for place, record in places if is_listed(place)]
    ends = [loose.unseen] if loose.unseen else []
    if next_key and is_listed(place_of(next_key)):
        ends.append(list(place_of(next_key)))
    return _Part(loose.now, loose.rows + rows, min(ends, default=None))
