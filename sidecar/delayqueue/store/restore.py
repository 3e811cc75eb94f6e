"""Loads the parts of an import, in such a way that any part can be sent again."""

import asyncio
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from delayqueue.item import Draft, Saved, When
from delayqueue.redis_client.connection import Argument
from delayqueue.store import progress, record
from delayqueue.store.declaring import begin_each
from delayqueue.store.entries import note_delay, read_entry
from delayqueue.store.errors import QueueFull, Upgrading
from delayqueue.store.history import file_all
from delayqueue.store.keys import full_name
from delayqueue.store.layout import Layout
from delayqueue.store.repeats import Verdict, judge
from delayqueue.store.scripts import bounded, when_argument
from delayqueue.store.shard import Shard

# What became of a line. The last three are conflicts with the pending item that has its id.
Restored = Literal["added", "there", "ended", "body", "time", "overtaken"]


class Part(NamedTuple):
    """The parts of a run must come in order, as each shard remembers only how far it has come."""

    run: str
    first: int  # how many items come before this part
    dry_run: bool = False
    include_ended: bool = False


async def restore(layout: Layout, items: Sequence[Saved], part: Part) -> list[Restored]:
    groups: dict[Shard, list[tuple[int, Saved]]] = {}
    for number, each in enumerate(items, part.first + 1):
        groups.setdefault(layout.home(each.draft.item.id), []).append((number, each))
    results: dict[int, Restored] = {}
    for found in await asyncio.gather(*(_restore(*group, part) for group in groups.items())):
        results |= found
    return [result for _, result in sorted(results.items())]


async def received(layout: Layout, run: str, *, forget: bool, request: bytes) -> int:
    """How many of a run's items the store knows of. Fewer than were sent means Redis lost some."""
    counts = [shard.run("received", run, int(forget), request) for shard in layout.shards]
    return sum(count for count, _ in await asyncio.gather(*counts))


async def _restore(
    shard: Shard, items: Sequence[tuple[int, Saved]], part: Part
) -> dict[int, Restored]:
    keep_ms = 0 if part.include_ended else shard.history.keep_ms
    options = part.run, int(not part.dry_run), keep_ms, int(shard.history.dedupe_room > 0)
    results: dict[int, Restored] = {}
    await file_all(shard)
    if unbegun := [each for _, each in items if _is_new_series(each)]:
        drafts = [each.draft for each in unbegun]
        firsts = await begin_each(shard, drafts, afresh=part.include_ended)
        for each, first in zip(unbegun, firsts, strict=True):
            if isinstance(first, Draft):
                each.draft = first
    for piece in bounded(items, lambda each: record.weight(each[1].draft.item)):
        rows = [(number, saved, b"") for number, saved in piece]
        while rows:
            args: list[Argument] = []
            for row in rows:
                args += _arguments(*row)
            now, replies = await shard.run("restore", *shard.wake, *options, *args, shard.max_items)
            again = []
            for (number, saved, _), reply in zip(rows, replies, strict=False):
                result = "added" if reply == b"added" else _result(saved, reply, now)
                if isinstance(result, bytes):
                    again.append((number, saved, result))
                else:
                    results[number] = result
            rows = again + rows[len(replies) :]
    return results


def _is_new_series(saved: Saved) -> bool:
    """Whether it was written by hand, and has no run yet."""
    return bool((repeat := saved.draft.item.extras.repeat) and not repeat.run_at)


def _arguments(number: int, saved: Saved, to_replace: bytes) -> tuple[Argument, ...]:
    item, when = note_delay(saved.draft), saved.draft.when
    item.due = when.ms if when.ms > 0 else 0
    kind = "dead" if saved.dead else "earlier" if saved.earlier else "item"
    if _is_new_series(saved):  # so `begin_each` found none to store
        kind, when = "over", When(0, relative=False)
    name = full_name(item.id, item.delivery) if saved.has_delivery or saved.dead else b""
    data, retry_at = record.pack(item), saved.retry_at or 0
    last = name, saved.exported_at or "", to_replace
    return number, item.id, when_argument(when), data, retry_at, kind, *last


def _result(saved: Saved, reply: Any, now: int) -> Restored | bytes:
    """Bytes name the pending series whose place the line takes, once it is sent again with them."""
    if reply == b"early":
        raise Upgrading
    if reply == b"no room":
        raise QueueFull
    if isinstance(reply, bytes):
        word: Restored = reply.decode()  # type: ignore[assignment]
        return word
    if reply[0] == b"series":
        _, entry, state, has_ended = reply
        item = saved.draft.item
        decision = progress.decide(item, read_entry(item.id, entry, now), has_ended=bool(has_ended))
        return bytes(state) if decision == "replace" else decision
    entry, was_sent_before = reply
    pending = read_entry(saved.draft.item.id, entry, now)
    # If the run has had this line before, an item in flight is the line's own.
    verdict = judge(saved.draft, pending, now, exact=True, allow_next=not was_sent_before)
    if verdict is Verdict.SAME:
        return "there"
    return "body" if verdict is Verdict.OTHER_BODY else "time"
