"""Cancels one id, or many items in bounded steps."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from delayqueue.item import Entry, Selection
from delayqueue.redis_client.connection import Argument
from delayqueue.store import counts, pending
from delayqueue.store.errors import HistoryFull
from delayqueue.store.layout import Layout
from delayqueue.store.packing.unpacking import unpack
from delayqueue.store.shard import Shard

STEP = 100  # items; with eight tags each, a step stays within a few ms

Outcome = Literal["cancelled", "stopped", "declared"]


class Cancel(NamedTuple):
    outcome: Outcome | None
    repeated: bool


class Cancelled(msgspec.Struct):
    """What a cancel of many did, or would do."""

    totals: dict[str, int]  # by outcome
    by_id: dict[str, Outcome | Literal["notFound"]]  # only where ids were given
    more: bool = False  # it stopped at its limit
    repeated: bool = False  # this is the answer that an earlier try got


def policy_of(shard: Shard, by: str) -> tuple[Argument, ...]:
    """The first arguments of each script that uses lua/shared/cancel.lua."""
    return *shard.wake, shard.history.keep_ms, shard.history.dedupe_room, by


async def cancel(shard: Shard, item_id: str, *, request: bytes, by: str) -> Cancel:
    answer, repeated_at = await shard.run("cancel", *policy_of(shard, by), item_id, request)
    if answer == b"full":
        raise HistoryFull
    return Cancel(None if answer == b"notFound" else answer.decode(), bool(repeated_at))


async def cancel_many(layout: Layout, chosen: Selection, *, by: str) -> Cancelled:
    if chosen.ids is not None:
        return await _cancel_ids(layout, chosen.ids, chosen.dry_run, by)
    if chosen.dry_run and chosen.tag is None:
        return await _foretell_all(layout)
    totals = Counter[str]()

    def room() -> int:
        if chosen.limit is None or chosen.dry_run:
            return STEP
        return min(chosen.limit - totals["cancelled"] - totals["stopped"], STEP)

    for shard in layout.shards:
        after = b""
        while room() > 0:
            which = ("all",) if chosen.tag is None else ("tag", chosen.tag, after)
            if rows := await _step(shard, by, chosen.dry_run, room(), *which):
                totals.update(outcome.decode() for _, outcome in rows if outcome != b"notFound")
                after = rows[-1][0]
            elif rows is None:
                await unpack(shard, all_of_them=True)
            else:
                break
    if chosen.tag is None:
        totals.update("declared" for _ in await _declared(layout))
    return Cancelled(dict(totals), {}, more=room() <= 0)


async def _cancel_ids(layout: Layout, ids: Sequence[str], dry_run: bool, by: str) -> Cancelled:
    outcomes: dict[str, Any] = dict.fromkeys(ids)
    groups: dict[Shard, list[str]] = {}
    for item_id in outcomes:
        groups.setdefault(layout.home(item_id), []).append(item_id)

    async def cancel_group(shard: Shard, left: list[str]) -> None:
        while left:
            rows = await _step(shard, by, dry_run, STEP, "ids", *left[:STEP]) or []
            outcomes.update((name.decode(), outcome.decode()) for name, outcome in rows)
            left = left[len(rows) :]

    await asyncio.gather(*(cancel_group(*group) for group in groups.items()))
    if "full" in outcomes.values():
        raise HistoryFull
    return Cancelled(dict(Counter(outcomes.values())), outcomes)


async def _foretell_all(layout: Layout) -> Cancelled:
    """From the counts, since reading every item would take as long as cancelling it."""
    found = await counts.count(layout.shards)
    waiting = found.scheduled + found.due
    tried = min(found.retrying, waiting)
    totals = Counter(cancelled=waiting - tried, stopped=tried + found.in_flight + found.dead)
    for entry in await _declared(layout):
        was_tried = entry.state == "inFlight" or entry.item.last_error
        totals["stopped" if was_tried else "cancelled"] -= 1
        totals["declared"] += 1
    return Cancelled(dict(+totals), {})


async def _declared(layout: Layout) -> list[Entry]:
    """The pending series of spec.schedules, which a cancel of all leaves alone."""
    ids: list[str] = []
    for shard in layout.hashed:
        _, declared = await shard.run("declared", *policy_of(shard, ""))
        ids += map(bytes.decode, declared[::2])
    entries = await asyncio.gather(*(pending.get(layout.home(each), each) for each in ids))
    return [each for each in entries if each and each.item.extras.repeat]


async def _step(
    shard: Shard, by: str, dry_run: bool, most: int, *which: Argument
) -> list[tuple[bytes, bytes]] | None:
    rows: list[tuple[bytes, bytes]] | None = await shard.run(
        "cancel_many", *policy_of(shard, by), int(dry_run), most, *which
    )
    return rows
