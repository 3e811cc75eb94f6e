"""Pages of an export.

A listing follows the indexes, between which items move as they are tried. An export scans the
records instead, so it has every item that was pending throughout, even on a busy queue.
"""

import re
from collections.abc import Sequence
from hashlib import sha256
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta
from redis.exceptions import ResponseError

from delayqueue.item import Entry
from delayqueue.redis_client.connection import REDIS_FAILURES
from delayqueue.redis_client.errors import StoreError, explain
from delayqueue.redis_client.node import Node
from delayqueue.redis_client.routing import Link
from delayqueue.store import tags
from delayqueue.store.entries import read_named, waiting
from delayqueue.store.keys import id_of
from delayqueue.store.packing.reading import rows_of
from delayqueue.store.record import salvage
from delayqueue.store.scripts import MAX_ITEMS
from delayqueue.store.shard import Shard

MAX_LAPS = 5


class Place(NamedTuple):
    """How far an export has come.

    One lap of a shard goes through its pages, its loose items, its aliases and its dead letters.
    Items move in that direction, so none slips past. A redrive moves them back, and so does packing
    if it could not wait. A lap that overlaps either is redone.
    """

    shard: Annotated[int, Meta(ge=0)] = 0
    part: Literal["pages", "items", "earlier", "letters"] = "pages"
    after: bytes = b""  # the next page's key, the cursor of a hash's scan, or the last alias
    redrives: int = 0  # changes with each such move; as it was when this lap began
    lap: int = 1


class Cursor(NamedTuple):
    place: Place
    # The Redis processes for which `place` holds. Each orders a hash in its own way, and would
    # skip items if it were given another's cursor.
    servers: bytes
    store_id: str


class Page(NamedTuple):
    entries: list[Entry]
    cursor: Cursor | None
    store_id: str
    at: int  # Redis's clock when the entries were read


async def start(link: Link, shards: Sequence[Shard], store_id: str) -> Cursor:
    return Cursor(Place(), await _servers(link, shards), store_id)


async def page(link: Link, shards: Sequence[Shard], after: Cursor) -> Page:
    place, now = after.place, 0
    entries: list[Entry] = []
    while place.shard < len(shards) and not entries:
        entries, place, now = await _step(shards[place.shard], place)
    if (servers := await _servers(link, shards)) != after.servers:
        return Page(
            [],
            Cursor(Place(after.place.shard), servers, after.store_id),
            after.store_id,
            now,
        )
    cursor = after._replace(place=place) if place.shard < len(shards) else None
    return Page(entries, cursor, after.store_id, now)


async def page_with(tag: str, shards: Sequence[Shard], after: Cursor) -> Page:
    """The index of tags is in the order of ids, which items keep as they are tried."""
    found = await tags.page(shards, tag, after=after.place.after, limit=MAX_ITEMS)
    cursor = after._replace(place=Place(after=found.after)) if found.after else None
    return Page(found.entries, cursor, after.store_id, found.at)


async def _step(shard: Shard, at: Place) -> tuple[list[Entry], Place, int]:
    if at.part == "pages":
        now, pages, next_key, redrives = await shard.run("packing/scan", at.after)
        at = at if at.after else at._replace(redrives=redrives)
        place = at._replace(after=next_key) if next_key else at._replace(part="items", after=b"")
        rows = await rows_of(shard, pages)  # no alias is packed
        return [waiting(salvage(id_of(name), data), 0, now) for name, data in rows], place, now
    if at.part == "earlier":
        now, rows = await shard.run("scan_earlier", at.after)
        place = at._replace(after=rows[-1][0]) if rows else at._replace(part="letters", after=b"")
    else:
        cursor = at.after if at.after.isdigit() else 0
        now, scan, rows, redrives = await shard.run("scan", cursor, MAX_ITEMS, records=at.part)
        place = _after_scan(at, scan, redrives)
    entries = []
    for name, (packed, where) in rows:
        entry = read_named(name, (packed, b"dead" if at.part == "letters" else where), now)
        if at.part == "earlier" or not entry.item.alias:  # or it would come twice
            entries.append(entry)
    return entries, place, now


def _after_scan(at: Place, scan: bytes, redrives: int) -> Place:
    if scan != b"0":
        return at._replace(after=scan)
    if at.part == "items":
        return at._replace(part="earlier", after=b"")
    if redrives == at.redrives:
        return Place(at.shard + 1)
    if at.lap >= MAX_LAPS:
        raise StoreError("items keep being redriven or packed; export again once that has stopped")
    return Place(at.shard, lap=at.lap + 1)


async def _servers(link: Link, shards: Sequence[Shard]) -> bytes:
    nodes = [await link.node_for(shard.keys["items"]) for shard in shards]
    names = {node: await _name(node) for node in set(nodes)}
    return sha256(b" ".join(names[node] for node in nodes)).digest()[:8]


async def _name(node: Node) -> bytes:
    try:
        found = re.search(rb"run_id:\w+", await node.call("INFO", "server"))
    except REDIS_FAILURES as failure:
        if not isinstance(failure, ResponseError) or str(failure).startswith("BUSY"):
            raise explain(failure, server=node.endpoint) from failure
        found = None  # hosted Redis may hide INFO
    return found[0] if found else str(node.endpoint).encode()
