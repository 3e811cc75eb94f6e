"""Lines of an export, read back. `delayqueue import` checks a file with this before sending it."""

import binascii
from functools import lru_cache
from itertools import count
from typing import Any

import msgspec
from msgspec import UNSET
from msgspec.json import Decoder
from msgspec.structs import replace

from delayqueue.item import Draft, Form, Repeat, Saved, When, damaged_item, read_delivery
from delayqueue.protocol import ids, schema
from delayqueue.protocol.decoding import (
    decode,
    elements,
    may_repeat,
    prepare,
    refuse_repeats,
    short_list,
)
from delayqueue.protocol.problems import invalid
from delayqueue.protocol.requests import for_each, refuse_twice_given, to_draft
from delayqueue.protocol.when import is_unset, read_due, read_time
from delayqueue.util import times

_MOST_ATTEMPTS = 10_000  # that a retry policy allows


class Origin(msgspec.Struct, gc=False):
    """A line's id, and where it was exported from. New items and older exports do not say where."""

    queue: str | None = None
    store_id: str | None = None
    id: str = ""  # empty if the line gives none


# Every exported line gives these two, mostly at their defaults. If encoding it again left them out,
# `may_repeat` would send each line through the slow search for a name given twice.
_ALWAYS_GIVEN = [("attempts", schema.Attempts, UNSET), ("last_error", str | None, UNSET)]
_line: Decoder[schema.SavedItem] = Decoder(
    msgspec.defstruct("Line", _ALWAYS_GIVEN, bases=(schema.SavedItem,))
)
_import: Decoder[Any] = Decoder(schema.Import)
_text = Decoder(str)
_lines = Decoder(short_list(msgspec.Raw))


def read_import(data: bytes) -> tuple[schema.Import, list[Saved]]:
    data = prepare(data)
    part = decode(data, _import)
    refuse_repeats(data)
    lines = elements(decode(part.items, _lines, field="items"))
    # An id decides the shard, and each shard knows which numbers it has had. So a line with no id
    # must get the same one every time, or a repeat would lose some lines and double others.
    seed, numbers = part.run.encode(), count(part.first)
    return part, for_each(lines, lambda line: read_line(line, numbered=(seed, next(numbers))))


def read_line(line: bytes | msgspec.Raw, *, numbered: tuple[bytes, int] = (b"", 0)) -> Saved:
    """`numbered` is the run and the line's place in it, from which a missing id is derived."""
    return _saved(_decoded(line), numbered)


def check_line(line: bytes) -> Origin:
    """Raises what `read_line` would, and says where the line is from."""
    _saved(given := _decoded(line), (b"", 0))
    return Origin(given.queue, given.store_id, "" if given.id is None else str(given.id))


def _decoded(line: bytes | msgspec.Raw) -> schema.SavedItem:
    given = decode(line, _line)
    if may_repeat(line, given):
        refuse_twice_given(line)
    return given


def _saved(given: schema.SavedItem, numbered: tuple[bytes, int]) -> Saved:
    due, nonce = read_delivery(given.delivery) if given.delivery else (None, b"")
    if given.due_at:
        if given.delay or not is_unset(given.at):
            raise invalid("dueAt", "give exactly one of dueAt, delay and at")
        draft = _draft(given, _due(given.due_at, due))
    else:
        draft = to_draft(given)
    dead = given.state == "dead" or _is_damaged(draft, given.delivery)
    if dead and draft.when.relative:
        raise invalid("dueAt", "a dead letter needs the time at which it was due")

    item, attempts = draft.item, given.attempts or 0
    item.attempts = attempts if dead or attempts < _MOST_ATTEMPTS else _MOST_ATTEMPTS
    item.last_error = given.last_error or ""
    item.maybe_sent = given.maybe_sent or attempts > 0 or given.state in ("dead", "inFlight")
    item.nonce = nonce or item.nonce
    if given.codec:
        item.extras = replace(item.extras, codec=given.codec)
    if given.lone_run:
        item.extras = replace(item.extras, lone_run=True)
    if given.repeat and item.extras.repeat:
        repeat = _progress(given, item.extras.repeat)
        item.extras = replace(item.extras, repeat=repeat, delay=given.repeat.delay_ms)
    if given.id in (None, ""):
        item.id = ids.derived(numbered[0])(numbered[1])
    if given.earlier and (draft.when.relative or not given.delivery):
        raise invalid("earlier", "needs the dueAt and delivery that the export gave it")
    retry_at = read_time(given.retry_at, "retryAt") if given.retry_at else None
    exported_at = _exported_at(given.exported_at) if given.exported_at else None
    return Saved(draft, dead, retry_at, due is not None, given.earlier, exported_at)


def _progress(given: schema.SavedItem, repeat: Repeat) -> Repeat:
    """How far an exported series had come. One that was written by hand has not begun."""
    assert given.repeat
    if given.repeat.start is None or given.repeat.run_at is None or given.due_at is None:
        if given.delivery or given.state == "dead":
            raise invalid("repeat", "needs the dueAt, start and runAt that the export gave it")
        return repeat
    try:
        start, run_at = times.parse(given.repeat.start), times.parse(given.repeat.run_at)
    except ValueError as error:
        raise invalid("repeat", str(error)) from None
    return replace(repeat, start=start, run_at=run_at, done=given.repeat.done)


@lru_cache(maxsize=16)  # the lines of a page share it
def _exported_at(text: str) -> int:
    return read_time(text, "exportedAt")


def _due(due_at: str, in_delivery: int | None) -> int:
    """The due time. Any is taken if it matches the line's delivery, since a store has held it."""
    if in_delivery is None:
        return read_due(due_at, "dueAt")
    return in_delivery if times.show(in_delivery) == due_at else read_time(due_at, "dueAt")


def _draft(given: schema.SavedItem, due: int) -> Draft:
    given.delay = "0s"
    # Redisson's items and damaged records can be larger than anything that the API takes anew.
    if given.delivery and len(given.body_base64 or given.body) > schema.MAX_BODY:
        draft = _oversize(given)
    else:
        draft = to_draft(given)
    draft.when = When(due, False)
    return draft


def _oversize(given: schema.SavedItem) -> Draft:
    if given.body_base64 is not None and not given.body:
        try:
            body, form = binascii.a2b_base64(given.body_base64, strict_mode=True), Form.BINARY
        except ValueError as error:
            raise invalid("bodyBase64", f"not standard base64 with padding: {error}") from None
    elif given.body_base64 is None and bytes(given.body).startswith(b'"'):
        body, form = decode(given.body, _text, field="body").encode(), Form.TEXT
    else:
        return to_draft(given)
    draft = to_draft(replace(given, body=schema.ABSENT, body_base64=""))
    draft.item.body, draft.item.form = body, form
    return draft


def _is_damaged(draft: Draft, delivery: str | None) -> bool:
    """Whether the line is the export of a damaged record, which must not be sent as a message."""
    item = draft.item
    return draft.when.ms == 0 and delivery == damaged_item(item.id, item.body).delivery
