"""Starts and edits series. Declaring one again changes nothing, and an edit spares a begun run."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from delayqueue import series
from delayqueue.item import Draft, Entry, Item, Past, When
from delayqueue.store import bookmarks, record
from delayqueue.store.bookmarks import Bookmark
from delayqueue.store.entries import entry_of, read_entry
from delayqueue.store.errors import QueueFull
from delayqueue.store.keys import full_name
from delayqueue.store.results import Stored
from delayqueue.store.shard import Shard

MOST_LOOKED_AT = 200  # ids in one script

Step = Literal["replace", "edit", "follow", "end", "keep", "none"]  # see lua/declare.lua


class FromSpec(NamedTuple):
    """Marks a series as one of spec.schedules."""

    version: str = ""
    digest: bytes = b""


class Outdated(Exception):
    """The store has a newer version of spec.schedules than this pod."""


async def begin_unless_pending(shard: Shard, drafts: Sequence[Draft]) -> list[Draft | Stored]:
    """For a POST. A series that has no run left must still be compared with what has its id."""
    begun = await begin_each(shard, drafts)
    places = [place for place, each in enumerate(begun) if isinstance(each, Stored)]
    while places:
        ids = [drafts[place].item.id for place in places[:MOST_LOOKED_AT]]
        now, entries = await shard.run("look", *ids)
        for place, item_id, found in zip(places, ids, entries, strict=False):
            if found:
                begun[place] = _compare(drafts[place], read_entry(item_id, found, now))
        del places[: len(entries)]
    return begun


def _compare(draft: Draft, pending: Entry) -> Stored:
    is_same = series.is_same(draft, pending.item)
    return Stored(pending, repeated=True) if is_same else Stored(conflict="body")


async def begin_each(
    shard: Shard, drafts: Sequence[Draft], *, after: int = -1, afresh: bool = False
) -> list[Draft | Stored]:
    """For each series the draft of its first run, or the answer if there is none to store.

    That run is later than `after` and, unless `afresh`, than the runs that its id has had.
    """
    ids = [each.item.id for each in drafts if each.item.extras.repeat and not each.when.relative]
    now, found = await bookmarks.read(shard, [] if afresh else ids)
    return [
        _begin(_with_nonce(shard, each), found.get(each.item.id), now, after)
        if each.item.extras.repeat
        else each
        for each in drafts
    ]


def _with_nonce(shard: Shard, draft: Draft) -> Draft:
    return replace(draft, item=replace(draft.item, nonce=series.digest(draft, shard.prefix)))


def _begin(draft: Draft, left_off: Bookmark | None, now: int, after: int) -> Draft | Stored:
    done, start, answer = 0, None, Stored(conflict="no run")
    if left_off and not draft.when.relative:
        old, reached = left_off.repeat, left_off.reached
        if left_off.ending.nonce == draft.item.nonce or series.continues(draft, old, up_to=reached):
            after, done, start = max(after, reached), left_off.runs_had(), old.start
            answer = Stored(past=Past(left_off.ending, left_off.since))
        else:
            after = max(after, left_off.last_run())
    run = series.first_run(draft, now, after=after, done=done, start=start)
    return _draft_of(run, draft) if run else answer


async def declare(shard: Shard, draft: Draft, from_spec: FromSpec = FromSpec()) -> Stored:  # noqa: B008
    """A PUT of a series. It looks, chooses a step, and looks again if the series has moved on."""
    item_id, draft = draft.item.id, _with_nonce(shard, draft)
    while True:
        now, [found] = await shard.run("look", item_id)
        pending = read_entry(item_id, found, now) if found else None
        step, run = await _choose(shard, draft, pending, now, from_spec)
        answer = Stored()
        if isinstance(run, Stored):
            if not draft.request:
                return run
            # This very request may have started the series, and must then get its first answer.
            step, answer, run = "none", run, draft.item
        stamp = record.stamp_of(found[0]) if found else b""
        alias = full_name(item_id, pending.item.delivery) if pending else b""
        args = draft.request, item_id, stamp, step, record.pack(run), alias, *from_spec
        match await shard.run("declare", *shard.wake, *args, shard.max_items):
            case [b"new"]:
                return answer
            case [b"no room"]:
                raise QueueFull
            case [b"outdated"]:
                raise Outdated
            case [b"declared"]:
                return Stored(conflict="declared")
            case [[due, replaced], repeated_at]:
                is_new = step not in ("keep", "end")
                entry = entry_of(_draft_of(run, draft), now, due=due) if is_new else pending
                return Stored(entry, created=not replaced, repeated=bool(repeated_at))


async def _choose(
    shard: Shard, draft: Draft, pending: Entry | None, now: int, from_spec: FromSpec
) -> tuple[Step, Item | Stored]:
    if not (pending and pending.item.extras.repeat):
        # Git may give a start that is years past, which is no reason to send every run since.
        [first] = await begin_each(shard, [draft], after=now - 1 if from_spec.version else -1)
        return "replace", first.item if isinstance(first, Draft) else first
    old, has_begun = pending.item, pending.state != "scheduled" or pending.retry_at is not None
    if series.is_same(draft, old):
        return "keep", old
    if series.has_same_times(draft, old):
        run = series.edited(old, draft)
        run = series.next_run(run) if run and has_begun else run
    else:
        [first] = await begin_each(shard, [draft], after=max(now - 1, old.due if has_begun else 0))
        run = first.item if isinstance(first, Draft) else None
    if run:
        return "follow" if has_begun else "edit", run
    if has_begun and from_spec.version:  # a request can be refused, but the spec must apply
        return "end", old
    return "none", Stored(conflict="no run")


def _draft_of(run: Item, asked: Draft) -> Draft:
    return replace(asked, item=run, when=When(run.due, relative=False), start=asked.when)
