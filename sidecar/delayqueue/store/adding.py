"""Adds items, and answers truly when an id is pending, has ended or was sent before."""

import asyncio
import struct
from collections.abc import Awaitable, Iterator, Sequence
from functools import partial
from itertools import repeat
from operator import attrgetter
from typing import Any

import msgspec
from msgspec.structs import replace

from delayqueue.item import Draft, Past, When
from delayqueue.redis_client.connection import Argument
from delayqueue.redis_client.errors import Refusal, StoreError
from delayqueue.store import history, record
from delayqueue.store.declaring import begin_unless_pending
from delayqueue.store.entries import entry_of, note_delay, read_entry
from delayqueue.store.errors import HistoryFull, QueueFull, Upgrading
from delayqueue.store.keys import full_name
from delayqueue.store.layout import Layout
from delayqueue.store.repeats import Verdict, is_same_time, judge
from delayqueue.store.results import Conflict, Stored
from delayqueue.store.scripts import MAX_BYTES, MAX_ITEMS, bounded, when_argument
from delayqueue.store.shard import Shard
from delayqueue.util.batcher import Batcher

_ADDED = 1  # as lua/put.lua answers
_NOTE = struct.Struct(">HBB")
_repeat_of = attrgetter("item.extras.repeat")
_CONFLICTS: dict[Verdict, Conflict] = {Verdict.OTHER_BODY: "body", Verdict.OTHER_TIME: "time"}


class _Row(msgspec.Struct, gc=False):
    """A draft on its way through put.lua, with the verdict on the pending item that it met."""

    draft: Draft
    met: Stored | None = None  # the answer, if that item is the draft's own
    stamp: bytes = b""  # that item's delivery
    alias: bytes = b""  # the name to move that item to, if the draft is the next scheduling

    def note(self) -> bytes:
        """position 2 | request's size 1 | stamp's size 1 | request | stamp | alias"""
        request, stamp = self.draft.request, self.stamp
        if not (request or stamp):
            return b""
        head = _NOTE.pack(self.draft.position, len(request), len(stamp))
        return head + request + stamp + self.alias


_Reply = tuple[int, Any]  # the time in Redis, and a result of lua/put.lua


class Adder:
    """Sends drafts to their shards. Concurrent callers share one script call on each."""

    def __init__(self) -> None:
        self._batchers: dict[Shard, Batcher[_Row, _Reply]] = {}

    def put(self, layout: Layout, drafts: Sequence[Draft]) -> Awaitable[list[Stored | StoreError]]:
        if len(layout.shards) == 1:
            return self._put_on(layout.shards[0], drafts)
        return self._spread(layout, drafts)

    async def _spread(self, layout: Layout, drafts: Sequence[Draft]) -> list[Stored | StoreError]:
        homes = [layout.home(draft.item.id) for draft in drafts]
        groups: dict[Shard, list[Draft]] = {}
        for home, draft in zip(homes, drafts, strict=True):
            groups.setdefault(home, []).append(draft)

        async def put_group(shard: Shard) -> Iterator[Stored | StoreError]:
            try:
                return iter(await self._put_on(shard, groups[shard]))
            except StoreError as error:
                return repeat(error.with_traceback(None))

        results = dict(zip(groups, await asyncio.gather(*map(put_group, groups)), strict=True))
        return [next(results[home]) for home in homes]

    async def _put_on(self, shard: Shard, drafts: Sequence[Draft]) -> list[Stored | StoreError]:
        """Most rows are answered at once. One that meets a pending item may go round again."""
        outcomes: list[Any] = list(map(_Row, drafts))
        open_places: Sequence[int] = range(len(drafts))
        if any(map(_repeat_of, drafts)):
            outcomes = await _begin_series(shard, drafts)
            open_places = [place for place in open_places if type(outcomes[place]) is _Row]
        nonces: set[bytes] = set()
        while open_places:
            replies = await self._submit(shard, list(map(outcomes.__getitem__, open_places)))
            again = []
            for place, (now, result) in zip(open_places, replies, strict=True):
                if result == _ADDED:
                    outcomes[place] = Stored(entry_of(outcomes[place].draft, now), True)
                    continue
                if result == b"changed":  # the series has run and ended since it was looked up
                    [outcomes[place]] = await _begin_series(shard, [drafts[place]])
                else:
                    nonces = nonces or {draft.item.nonce for draft in drafts}
                    outcomes[place] = _read(shard, outcomes[place], now, result, nonces)
                if type(outcomes[place]) is _Row:
                    again.append(place)
            open_places = again
        return outcomes

    def _submit(self, shard: Shard, rows: Sequence[_Row]) -> Awaitable[Sequence[_Reply]]:
        if shard not in self._batchers:
            self._batchers[shard] = Batcher(
                partial(_run, shard),
                size=lambda row: len(row.draft.item.body),  # _run goes by whole records
                max_count=MAX_ITEMS,
                max_size=MAX_BYTES,
                lanes=2,
            )
        return self._batchers[shard].submit(rows)


async def _begin_series(shard: Shard, drafts: Sequence[Draft]) -> list[_Row | Stored]:
    begun = await begin_unless_pending(shard, drafts)
    return list(map(_row_for, drafts, begun))


def _row_for(draft: Draft, begun: Draft | Stored) -> _Row | Stored:
    if isinstance(begun, Draft):
        return _Row(begun)
    if not draft.request:
        return begun
    # This very request may have started the series, and must then get its first answer.
    return _Row(replace(draft, when=When(0, relative=False), start=draft.when), begun)


async def _run(shard: Shard, rows: Sequence[_Row]) -> list[_Reply]:
    replies: list[_Reply] = []
    packed = [(row, record.pack(note_delay(row.draft))) for row in rows]
    for piece in bounded(packed, _weight):
        while piece:
            args: list[Argument] = []
            for row, data in piece:
                args += row.draft.item.id, when_argument(row.draft.when), data, row.note()
            policy = shard.history.keep_ms, shard.history.dedupe_room
            try:
                now, results = await shard.run("put", *shard.wake, *policy, *args, shard.max_items)
            except Refusal as error:  # the rows before these are stored, and must be told so
                return replies + [(0, error.with_traceback(None))] * (len(rows) - len(replies))
            replies += zip(repeat(now), results)
            piece = piece[len(results) :]
    return replies


def _weight(packed: tuple[_Row, bytes]) -> int:
    return len(packed[1]) + record.index_weight(packed[0].draft.item.extras)


def _read(
    shard: Shard, row: _Row, now: int, result: Any, nonces: set[bytes]
) -> Stored | StoreError | _Row:
    """The answer for a row that was not simply added, or the row to send again."""
    draft = row.draft
    match result:
        case Refusal():
            return result
        case b"full":
            return HistoryFull()
        case b"no room":
            return QueueFull()
        case [b"pending", entry]:
            return _meet(draft, entry, now, nonces, dedupe=bool(shard.history.dedupe_room))
        case [b"repeat", added, due, asked, answered_at]:
            is_same = is_same_time(draft.when, now, due=asked, delay=asked - answered_at)
            if not (is_same or draft.start):  # a series' first run depends on when it is asked for
                return Stored(conflict="key")
            return Stored(entry_of(draft, answered_at, due=due), created=bool(added), repeated=True)
        case [b"ended", ending, since]:
            return Stored(past=Past(history.unpack(ending), since))
        case b"crowded":
            return Stored(conflict="crowded")
        case b"early":
            return Upgrading()
    assert row.met, result
    return row.met


def _meet(
    draft: Draft, entry: Sequence[Any], now: int, nonces: set[bytes], *, dedupe: bool
) -> Stored | _Row:
    """`nonces` are those of the drafts that came in the same request."""
    pending = read_entry(draft.item.id, entry, now)
    is_sibling = pending.item.nonce in nonces
    # Under dedupe an id has no next scheduling. Nor does one request hold two of them.
    verdict = judge(draft, pending, now, exact=is_sibling, allow_next=not (dedupe or is_sibling))
    if verdict in _CONFLICTS:
        return Stored(conflict=_CONFLICTS[verdict])
    stamp = record.stamp_of(entry[0])
    if verdict is Verdict.NEXT:
        return _Row(draft, stamp=stamp, alias=full_name(draft.item.id, pending.item.delivery))
    same = Stored(pending, repeated=True)
    # The store must keep this answer too, or a repeat after the item has ended would add it anew.
    return _Row(draft, same, stamp) if draft.request else same
