"""What a pod does to items: lease them, then acknowledge, release or bury each one.

Every step after the claim is fenced by the lease's token, so a late one changes nothing.
"""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple

from msgspec.structs import replace

from delayqueue import series
from delayqueue.item import Item, When, damaged_item
from delayqueue.redis_client.connection import Argument
from delayqueue.redis_client.errors import StoreError, Unconfirmed, try_each
from delayqueue.store import history, keys, record
from delayqueue.store.scripts import BATCH_FROM, MAX_ITEMS, MAX_LETTERS, bounded, when_argument
from delayqueue.store.shard import Shard

PUT_OFF_FOR = 60.0  # seconds
MOST_LATE = 100  # endings of replaced items in one script


@dataclass(eq=False, kw_only=True)
class Lease:
    """The items of one claim, which are this pod's to send until the lease ends."""

    shard: int
    token: bytes
    items: list[Item]
    damaged: list[Item]  # leased too, but unreadable, so they can only become dead letters
    size: int  # how many names it has
    summaries: bytes  # of all, for the history
    unsettled: set[str | bytes]  # the alias or id of each item whose outcome is not yet written
    length: float  # seconds
    renewed: float  # time.monotonic() just before Redis last granted it
    clock_offset: float  # Redis's clock less time.monotonic(), in seconds; never an overestimate
    renewal: tuple[bytes, float] | None = None  # the next token and `renewed`, until confirmed

    def redis_now(self) -> int:
        return int((time.monotonic() + self.clock_offset) * 1000)

    def holds(self, item: Item) -> bool:
        return (item.alias or item.id) in self.unsettled

    def let_go(self, items: Sequence[Item]) -> None:
        if len(items) == self.size:
            self.unsettled.clear()
        else:
            self.unsettled -= {item.alias or item.id for item in items}

    def has_ended(self) -> bool:
        return not self.unsettled or time.monotonic() >= self.renewed + self.length


class Wanted(NamedTuple):
    """What a claim may take."""

    items: int
    retries: int = MAX_ITEMS  # how many of those may be retries
    first: Literal["oldest", "newest", "retries"] = "oldest"  # the first two are of the untried


class Claim(NamedTuple):
    lease: Lease | None
    backlog: int  # how many more could be leased now
    wait: float  # seconds until there is more


class Release(NamedTuple):
    """An item with a last error goes to the lane of retries."""

    lease: Lease
    item: Item
    when: When
    later_run: Item | None = None  # takes its place, unless an edit has set it aside meanwhile


Leased = tuple[Lease, Item]
Delivered = tuple[Lease, Sequence[Item]]
_Row = tuple[Lease, Item, tuple[Argument, ...]]  # with what a script takes after name and token


async def claim(shard: Shard, wanted: Wanted, *, length: float) -> Claim:
    started = time.monotonic()
    args = wanted.items, _ms(length), wanted.retries, wanted.first
    try:
        reply = await shard.run("claim", *args, index="due")
    except Unconfirmed as error:
        if error.reply:  # its items must not be sent, but need not wait for the lease to end
            token, members = error.reply[3:5]
            await shard.run("abandon", *(arg for each in members for arg in (each, token)))
        raise
    now, wait, backlog, token, members, records, shard.wants_unpacking = reply
    clock_offset = now / 1000 - time.monotonic()
    items, damaged, junk = _sort_out(members, records, token, now)
    if junk:
        with suppress(StoreError):  # they come up again when the lease ends
            await shard.run("bury", *shard.wake, *junk)
    lease = None
    if items or damaged:
        lease = Lease(
            shard=shard.index,
            token=token,
            items=items,
            damaged=damaged,
            size=len(members),
            summaries=b"" if damaged or junk else record.summaries_of(records),
            unsettled={item.alias or item.id for item in (*items, *damaged)},
            length=length,
            renewed=started,
            clock_offset=clock_offset,
        )
    return Claim(lease, backlog, math.inf if wait < 0 else wait / 1e6)


async def shard_of_newest(shards: Sequence[Shard]) -> int | None:
    """The shard with the untried item that fell due last, if any has one."""

    async def newest(shard: Shard) -> tuple[int | None, int]:
        return await shard.run("newest"), shard.index

    found, _ = await try_each([newest(shard) for shard in shards])
    return max(((due, index) for due, index in found if due is not None), default=(0, None))[1]


def _sort_out(
    members: Sequence[bytes], records: Sequence[bytes | None], token: bytes, now: int
) -> tuple[list[Item], list[Item], list[Argument]]:
    """A claim's readable items, its damaged ones, and rows for bury.lua of those with no id."""
    items, damaged = [], []
    junk: list[Argument] = []
    for member, packed in zip(members, records, strict=True):
        try:
            item_id, alias = member.decode(), b""
        except UnicodeDecodeError:
            if not keys.is_full_name(member):
                junk += member, token, *_letter_for_junk(member, packed, now), b""
                continue
            item_id, alias = keys.id_of(member), member
        try:
            item = record.unpack(item_id, packed)
            items.append(item)
        except record.Damaged:
            item = replace(damaged_item(item_id, packed), due=now)
            damaged.append(item)
        item.alias = alias
    return items, damaged, junk


def _letter_for_junk(member: bytes, packed: bytes | None, now: int) -> tuple[bytes, int, bytes]:
    """A member that is not UTF-8 has no id to be settled by, so it is buried at once."""
    item = damaged_item(member.decode(errors="backslashreplace"), packed)
    item.due, item.last_error = now, "its id in Redis is not UTF-8"
    return _full_name(item), now, record.pack(item)


async def renew(shard: Shard, lease: Lease) -> None:
    """The token changes, so no other step may be taken on the lease until this has succeeded."""
    if lease.renewal is None:
        started = time.monotonic()
        lease.renewal = await shard.run("token", _ms(lease.length)), started
    # The script passes over a name that is not leased, so each item goes by both of its names.
    held = [item for item in (*lease.items, *lease.damaged) if lease.holds(item)]
    names = {name for item in held for name in (item.alias or item.id, _full_name(item))}
    args = [arg for name in names for arg in (name, lease.token)]
    if args and await shard.run("renew", lease.renewal[0], *args):
        lease.token, lease.renewed = lease.renewal
    else:
        lease.unsettled.clear()
    lease.renewal = None


async def acknowledge(shard: Shard, delivered: Sequence[Delivered]) -> None:
    rows: list[_Row] = []
    for lease, items in delivered:
        if await _complete(shard, lease, items):
            continue
        if shard.history.keep_ms:
            endings = history.delivered(items, lease.redis_now())
        else:
            endings = [b""] * len(items)
        pairs = zip(items, endings, strict=True)
        rows += [(lease, item, (ending, _next_record(item))) for item, ending in pairs]
    missed = await _settle(shard, "acknowledge", rows)
    late = [(item.id, ending) for _, item, (ending, _) in missed if ending]
    for piece in bounded(late, lambda each: len(each[0]), most=MOST_LATE):
        await shard.run("remember_replaced", *chain(*piece))


async def _complete(shard: Shard, lease: Lease, items: Sequence[Item]) -> bool:
    """Acknowledges a batch at once, if all of it was delivered and nothing has split it."""
    if len(items) < max(BATCH_FROM, lease.size):
        return False
    if [item for item in items if item.alias]:
        return False
    filing = "" if not shard.history.keep_ms else "now" if shard.history.dedupe_room else "later"
    has_runs = [item for item in items if item.extras.repeat]
    next_runs = map(_next_record, lease.items) if has_runs else ()  # in the batch's order
    args = lease.token, filing, lease.summaries
    return bool(await shard.run("complete", *shard.wake, *args, *next_runs))


async def release(shard: Shard, releases: Sequence[Release]) -> None:
    def row(release: Release, item: Item) -> _Row:
        rest = when_argument(release.when), record.pack(item), item.due if item.last_error else ""
        return release.lease, item, rest

    missed = await _write(shard, "release", [row(e, e.later_run or e.item) for e in releases])
    aside = [row(releases[place], releases[place].item) for place in missed]
    await _write(shard, "release", aside, by_full_name=True)


async def bury(shard: Shard, burials: Sequence[Leased]) -> None:
    rows: list[_Row] = []
    for lease, item in burials:
        letter = record.pack(series.as_lone_run(item) if item.extras.repeat else item)
        rows.append((lease, item, (_full_name(item), item.due, letter, _next_record(item))))
    await _settle(shard, "bury", rows, most=MAX_LETTERS)


async def put_off(shard: Shard, rows: Sequence[Leased]) -> None:
    """For items that Redis has no room to bury. They come up again as they were."""
    await _settle(shard, "put_off", [(lease, item, (_ms(PUT_OFF_FOR),)) for lease, item in rows])


def _next_record(item: Item) -> bytes:
    run = series.next_run(item) if item.extras.repeat else None
    return record.pack(run) if run else b""


async def _settle(
    shard: Shard, script: str, rows: Sequence[_Row], *, most: int = MAX_ITEMS
) -> Sequence[_Row]:
    """Returns the rows that were no longer leased.

    An item that is not found under its id may have been given an alias during its send.
    """
    for by_full_name in False, True:
        missed = await _write(shard, script, rows, by_full_name=by_full_name, most=most)
        rows = [rows[place] for place in missed]
    return rows


async def _write(
    shard: Shard,
    script: str,
    rows: Sequence[_Row],
    *,
    by_full_name: bool = False,
    most: int = MAX_ITEMS,
) -> list[int]:
    """Returns the places of the rows that were not leased under that name."""
    missed, start = [], 0
    # Freeing large records takes Redis time too, so even acknowledgements are bounded by size.
    for piece in bounded(rows, lambda row: record.weight(row[1]), most=most):
        args: list[Argument] = []
        for lease, item, rest in piece:
            name = _full_name(item) if by_full_name else item.alias or item.id
            args += name, lease.token, *rest
        missed += [start + number for number in await shard.run(script, *shard.wake, *args)]
        start += len(piece)
    return missed


def _full_name(item: Item) -> bytes:
    return keys.full_name(item.id, item.delivery)


async def permit(
    shards: Sequence[Shard], per_second: int, wanted: int, depth: float
) -> tuple[int, float]:
    """Draws on the rate limit, which every pod keeps in the first shard that is up."""
    for shard in shards:
        try:
            granted, wait_us = await shard.run("permit", per_second, wanted, str(depth))
        except StoreError:
            if shard is shards[-1]:
                raise
        else:
            break
    return granted, wait_us / 1e6


def _ms(seconds: float) -> int:
    return math.ceil(seconds * 1000)
