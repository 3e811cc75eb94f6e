"""An item as Redis holds it. Only this and lua/shared/record.lua know the layout.

    due 6 | nonce 8 | attempts 2 | flags 1 | error's size 1 | extras' size 2 | error | extras | body

Numbers are big-endian. The flags hold the body's form, plus 4 once the item may have been sent,
plus 8 if scripts must read its extras: for its tags, or because it is a run of a series.
The error is UTF-8 and the extras are MessagePack.
"""

import struct
from collections.abc import Sequence

import msgspec

from delayqueue.item import NO_EXTRAS, Extras, Form, Item, damaged_item

DUE_SIZE, STAMP_SIZE = 6, 14

_HEADER = struct.Struct(">HI8sHBBH")
_MAYBE_SENT = 4
_MARKED = 8
_FLAGS = {
    form | sent | marked: (int(form), bool(sent))
    for form in Form
    for sent in (0, _MAYBE_SENT)
    for marked in (0, _MARKED)
}
_MAX_ERROR = 255
_INDEXED_WEIGHT, _TAG_WEIGHT = 2048, 512
_extras = msgspec.msgpack.Decoder(Extras)


class Damaged(Exception):
    """The bytes are not a record."""


def pack(item: Item) -> bytes:
    error = _shorten(item.last_error) if item.last_error else b""
    extras = b"" if item.extras is NO_EXTRAS else msgspec.msgpack.encode(item.extras)
    flags = item.form | _MAYBE_SENT if item.maybe_sent else item.form
    if extras and is_marked(item.extras):
        flags |= _MARKED
    high, low = divmod(item.due, 1 << 32)
    header = _HEADER.pack(high, low, item.nonce, item.attempts, flags, len(error), len(extras))
    return b"".join((header, error, extras, item.body))


def is_marked(extras: Extras) -> bool:
    """Pods that know only format 1 cannot read such a record."""
    return bool(extras.tags or extras.repeat or extras.lone_run)


def stamp_of(data: bytes) -> bytes:
    """What tells one scheduling's record from another's, as `stamp_of` in record.lua gives it."""
    return data[:STAMP_SIZE]


def summaries_of(records: Sequence[bytes]) -> bytes:
    """What `summary_of` in record.lua gives for each, joined."""
    return b"".join([each[: STAMP_SIZE + 2] for each in records])


def is_untried(data: bytes) -> bool:
    """Whether it is a record, and has no last error."""
    return len(data) >= _HEADER.size and data[17] == 0


def weight(item: Item) -> int:
    """Its size, plus its `index_weight`."""
    extras = 0 if item.extras is NO_EXTRAS else len(msgspec.msgpack.encode(item.extras))
    return _HEADER.size + extras + len(item.body) + index_weight(item.extras)


def index_weight(extras: Extras) -> int:
    """As many bytes as would keep a script as busy as the item's members in the tag index do."""
    if not (extras.tags or extras.repeat):
        return 0
    return _INDEXED_WEIGHT + _TAG_WEIGHT * (len(extras.tags) + 2 * bool(extras.repeat))


def unpack(item_id: str, data: bytes | None) -> Item:
    if data is None:
        raise Damaged
    try:
        high, low, nonce, attempts, flags, error_size, extras_size = _HEADER.unpack_from(data)
        form, maybe_sent = _FLAGS[flags]
        body_at, error, extras = _HEADER.size, "", NO_EXTRAS
        if error_size or extras_size:
            extras_at = body_at + error_size
            error = data[body_at:extras_at].decode()
            body_at = extras_at + extras_size
            if body_at > len(data):
                raise Damaged
            if extras_size:
                extras = _extras.decode(data[extras_at:body_at])
    except (struct.error, KeyError, ValueError, RecursionError, msgspec.DecodeError):
        raise Damaged from None
    due = high << 32 | low
    return Item(item_id, data[body_at:], form, nonce, extras, due, attempts, error, maybe_sent)


def salvage(item_id: str, data: bytes | None) -> Item:
    """For showing an item: a damaged record appears as its bytes."""
    try:
        return unpack(item_id, data)
    except Damaged:
        return damaged_item(item_id, data)


def _shorten(error: str) -> bytes:
    return error.encode(errors="replace")[:_MAX_ERROR].decode(errors="ignore").encode()
