"""Items as callers see them, from a script's reply or from the draft that was just stored."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from delayqueue.item import Draft, Entry, Item
from delayqueue.store import record
from delayqueue.store.keys import id_of, is_full_name
from delayqueue.store.scripts import PARKED, RETRY_LANE


def read_entry(item_id: str, entry: Sequence[Any], now: int) -> Entry:
    """An entry as lua/shared/entry.lua gives it."""
    packed, place = entry
    item = record.salvage(item_id, packed)
    if place == b"inFlight":
        return Entry(item, "inFlight")
    if place == b"dead":
        return Entry(item, "dead")
    if place == PARKED:
        return Entry(item, "scheduled")
    return waiting(item, place % RETRY_LANE, now)


def read_named(name: bytes, entry: Sequence[Any], now: int) -> Entry:
    """The same for an entry that may be under an alias."""
    found = read_entry(id_of(name), entry, now)
    if found.state != "dead" and not name.isascii() and is_full_name(name):
        found.item.alias = name
    return found


def entry_of(draft: Draft, now: int, *, due: int | None = None) -> Entry:
    """The draft as it was stored at `now`."""
    draft.item.due = due = draft.when.after(now) if due is None else due
    return Entry(draft.item, "due" if due <= now else "scheduled")


def note_delay(draft: Draft) -> Item:
    """The draft's item, which from now on knows the delay that it was given."""
    if draft.when.relative:
        draft.item.extras = replace(draft.item.extras, delay=draft.when.ms)
    return draft.item


def waiting(item: Item, next_try: int, now: int) -> Entry:
    """`next_try` may be 0 for its due time."""
    next_try = next_try or item.due
    if next_try <= now:
        return Entry(item, "due")
    return Entry(item, "scheduled", next_try if next_try != item.due else None)
