"""Starts and edits series. Declaring one again changes nothing, and an edit spares a begun run."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from delayqueue import series
from delayqueue.item import Draft, Entry, Item, Past, When
from delayqueue.store import history, record
from delayqueue.store.entries import entry_of, read_entry
from delayqueue.store.errors import QueueFull
from delayqueue.store.keys import full_name
from delayqueue.store.results import Stored
from delayqueue.store.shard import Shard

MOST_LOOKED_AT = 200  # ids in one script

Step = Literal["replace", "edit", "follow", "keep"]  # as lua/declare.lua describes them


class FromSpec(NamedTuple):
    """Marks a series as one of spec.schedules."""

    version: str = ""
    digest: bytes = b""


class Outdated(Exception):
    """The store has a newer version of spec.schedules than this pod."""


async def begin_unless_pending(
    shard: Shard, drafts: Sequence[Draft], now: int
) -> list[Draft | Stored]:
    """For a POST. What looks like a series that is over may be one that is under way."""
    begun = await begin_each(shard, drafts, now)
    places = [place for place, each in enumerate(begun) if isinstance(each, Stored)]
    while places:
        now, entries = await shard.run(
            "look", *(drafts[n].item.id for n in places[:MOST_LOOKED_AT])
        )
        for place, found in zip(places, entries, strict=False):
            if found:
                pending = read_entry(drafts[place].item.id, found, now)
                is_same = series.is_same(drafts[place], pending.item)
                begun[place] = (
                    Stored(pending, repeated=True) if is_same else Stored(conflict="body")
                )
        del places[: len(entries)]
    return begun


async def begin_each(shard: Shard, drafts: Sequence[Draft], now: int) -> list[Draft | Stored]:
    """Gives each series its first run. One with an old start passes over those that it has had."""
    ids = [each.item.id for each in drafts if _has_old_start(each, now)]
    pasts = dict(zip(ids, await history.look_up(shard, ids), strict=True))
    return [
        _begin(each, now, salt=shard.prefix, past=pasts.get(each.item.id))
        if each.item.extras.repeat
        else each
        for each in drafts
    ]


def _has_old_start(draft: Draft, now: int) -> bool:
    return bool(draft.item.extras.repeat) and not draft.when.relative and draft.when.ms <= now


def _begin(
    draft: Draft, now: int, *, salt: str, past: Past | None = None, after: int = -1
) -> Draft | Stored:
    """The draft of a new series' first run, or the answer if there is none to store."""
    end, done = past and past.ending, 0
    if end and end.due and _has_old_start(draft, now) and end.due >= draft.when.ms:
        is_same = end.nonce == series.digest(draft, salt)
        # A series with no end has not come to it: another item took its place.
        if is_same and end.outcome == "delivered" and series.has_end(draft):
            return Stored(past=past)
        after = min(end.due - (end.outcome == "cancelled"), now)
        done = series.counted_until(draft, after) if is_same else 0
    run = series.first_run(draft, now, salt=salt, after=after, done=done)
    return _draft_of(run, draft) if run else Stored(conflict="no run")


async def declare(shard: Shard, draft: Draft, from_spec: FromSpec = FromSpec()) -> Stored:  # noqa: B008
    """A PUT of a series. It looks, chooses a step, and looks again if the series has moved on."""
    item_id = draft.item.id
    while True:
        now, [found] = await shard.run("look", item_id)
        pending = read_entry(item_id, found, now) if found else None
        step, run = await _choose(shard, draft, pending, now, from_spec)
        if isinstance(run, Stored):
            return run
        stamp = record.stamp_of(found[0]) if found else b""
        alias = full_name(item_id, pending.item.delivery) if pending else b""
        args = draft.request, item_id, stamp, step, record.pack(run), alias, *from_spec
        match await shard.run("declare", *shard.wake, *args, shard.max_items):
            case [b"no room"]:
                raise QueueFull
            case [b"outdated"]:
                raise Outdated
            case [b"declared"]:
                return Stored(conflict="declared")
            case [[due, replaced], repeated_at]:
                entry = pending if step == "keep" else entry_of(_draft_of(run, draft), now, due=due)
                return Stored(entry, created=not replaced, repeated=bool(repeated_at))


async def _choose(
    shard: Shard, draft: Draft, pending: Entry | None, now: int, from_spec: FromSpec
) -> tuple[Step, Item | Stored]:
    if not (pending and pending.item.extras.repeat):
        if from_spec.version:  # its start may be years past, which is no reason to send every run
            first = _begin(draft, now, salt=shard.prefix, after=now - 1)
        else:
            [first] = await begin_each(shard, [draft], now)
        return "replace", first.item if isinstance(first, Draft) else first
    old, has_begun = pending.item, pending.state != "scheduled" or pending.retry_at is not None
    if series.is_same(draft, old):
        return "keep", old
    if series.has_same_times(draft, old):
        run = series.edited(old, draft, salt=shard.prefix)
        run = series.next_run(run) if run and has_begun else run
    else:
        after = max(now - 1, old.due if has_begun else 0)
        run = series.first_run(draft, now, salt=shard.prefix, after=after)
    return "follow" if has_begun else "edit", run or Stored(conflict="no run")


def _draft_of(run: Item, asked: Draft) -> Draft:
    return replace(asked, item=run, when=When(run.due, relative=False), start=asked.when)
