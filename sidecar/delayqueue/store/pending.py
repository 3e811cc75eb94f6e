"""What callers do to one pending id: replace, reschedule and look up.

`request` names a request that has an Idempotency-Key. Its repeat gets the first answer.
"""

from typing import Literal

from delayqueue.item import Draft, Entry, When
from delayqueue.store import record
from delayqueue.store.entries import entry_of, note_delay, read_entry, read_named
from delayqueue.store.errors import QueueFull
from delayqueue.store.repeats import is_same_time
from delayqueue.store.results import Stored
from delayqueue.store.scripts import when_argument
from delayqueue.store.shard import Shard

Unmoved = Literal["inFlight", "dead", "unknown", "key"]  # why an item was not rescheduled


async def replace(shard: Shard, draft: Draft) -> Stored:
    args = draft.item.id, when_argument(draft.when), record.pack(note_delay(draft))
    answer, repeated_at = await shard.run(
        "replace", *shard.wake, draft.request, *args, shard.max_items
    )
    if answer == b"no room":
        raise QueueFull
    if answer == b"declared":
        return Stored(conflict="declared")
    at, due, replaced = answer
    if repeated_at and not is_same_time(draft.when, repeated_at, due=due, delay=due - at):
        return Stored(conflict="key")
    return Stored(entry_of(draft, at, due=due), created=not replaced, repeated=bool(repeated_at))


async def reschedule(shard: Shard, item_id: str, when: When, *, request: bytes) -> Entry | Unmoved:
    args = request, item_id, when_argument(when)
    answer, repeated_at = await shard.run("reschedule", *shard.wake, *args)
    if isinstance(answer, bytes):
        unmoved: Unmoved = answer.decode()  # type: ignore[assignment]
        return unmoved
    at, packed, lacks_body = answer
    entry = read_entry(item_id, (packed, 0), at)
    entry.lacks_body, due = bool(lacks_body), entry.item.due
    if repeated_at and not is_same_time(when, repeated_at, due=due, delay=due - at):
        return "key"
    return entry


async def get(shard: Shard, item_id: str) -> Entry | None:
    found = await shard.run("get", item_id)
    return read_named(*found) if found else None
