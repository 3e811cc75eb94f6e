"""Items, as people read them."""

import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

import msgspec

from delayqueue.cli.output.terminal import counted, printable, table
from delayqueue.spec.duration import show_rounded
from delayqueue.util import times

if TYPE_CHECKING:
    from delayqueue.recurrence.zone import Zone

_EXCERPT = 48


class Repeat(msgspec.Struct, rename="camel"):
    cron: str | None = None
    every: str | None = None
    time_zone: str | None = None
    dialect: str | None = None
    until: str | None = None
    count: int | None = None
    catch_up: str | None = None


class Shown(msgspec.Struct, rename="camel", kw_only=True):
    """The API's ShownItem, with its body left as typed."""

    id: str
    state: str
    due_at: str
    attempts: int
    last_error: str | None = None
    body: msgspec.Raw = msgspec.Raw()
    body_base64: bytes = b""
    content_type: str | None = None
    key: str | None = None
    headers: dict[str, str] | None = None
    expire_after: str | None = None
    tags: tuple[str, ...] = ()
    repeat: Repeat | None = None
    next_runs: list[str] | None = None
    retry_at: str | None = None
    delivery: str | None = None


def when(instant: str) -> str:
    try:
        ahead = times.parse(instant) / 1000 - time.time()
    except ValueError:  # a Redisson producer can name a year of five digits
        return instant
    distance = show_rounded(abs(ahead))
    return f"{instant} (in {distance})" if ahead > 0 else f"{instant} ({distance} ago)"


def due(item: Shown) -> str:
    """A series' run is shown in the series' own zone."""
    return when(_in_zone(item.due_at, item.repeat) if item.repeat else item.due_at)


def _in_zone(instant: str, repeat: Repeat) -> str:
    zone = _zone(repeat)
    return zone.show(times.parse(instant)) if zone else instant


def _zone(repeat: Repeat) -> "Zone | None":
    from delayqueue.recurrence import RuleError, rule_of

    try:
        return rule_of(repeat.cron, repeat.every, repeat.time_zone, repeat.dialect).zone
    except RuleError:  # the queue may know a zone that this version does not
        return None


def rule(repeat: Repeat) -> str:
    zone_name = zone.name if (zone := _zone(repeat)) else repeat.time_zone
    parts = [
        repeat.cron or f"every {repeat.every}",
        repeat.dialect and f"read as in {repeat.dialect.title()}",
        zone_name and f"in {zone_name}",
        repeat.until and f"until {_in_zone(repeat.until, repeat)}",
        f"at most {counted(repeat.count, 'run')}" if repeat.count else None,
        "sending only the latest missed run" if repeat.catch_up == "latest" else None,
    ]
    return ", ".join(filter(None, parts))


def _next_runs(runs: list[str] | None) -> list[tuple[str, str]]:
    if runs is None:
        return []
    first, *rest = list(map(when, runs)) or ["none; this run is the last"]
    return [("Next runs", first), *(("", run) for run in rest)]


def one(item: Shown) -> None:
    rows = [
        ("Id", item.id),
        ("State", item.state),
        ("Due", due(item)),
        ("Repeats", rule(item.repeat) if item.repeat else None),
        *_next_runs(item.next_runs),
        *(("Tag", tag) for tag in item.tags),
        ("Expires after", item.expire_after),
        ("Attempts", str(item.attempts)),
        ("Next try", item.retry_at and when(item.retry_at)),
        ("Last error", item.last_error),
        ("Delivery", item.delivery),
        ("Content type", item.content_type),
        ("Key", item.key),
        *(("Header", f"{name}={value}") for name, value in (item.headers or {}).items()),
        ("Body", _body(item)),
    ]
    table([(name, value) for name, value in rows if value is not None])


def row(item: Shown, *, with_delivery: bool = False) -> tuple[str, ...]:
    error, body = _excerpt(item.last_error or "-"), _excerpt(_body(item))
    name = (item.delivery or "-") if with_delivery else item.id
    state = f"{item.state},repeats" if item.repeat else item.state  # one word, for awk
    return name, state, when(item.due_at), str(item.attempts), error, body


def many(rows: Iterable[tuple[str, ...]], *, with_delivery: bool = False) -> None:
    """`with_delivery` is for the dead letters of one id, which only their delivery tells apart."""
    table(
        [
            (
                "DELIVERY" if with_delivery else "ID",
                "STATE",
                "DUE",
                "ATTEMPTS",
                "LAST ERROR",
                "BODY",
            ),
            *rows,
        ]
    )


def _body(item: Shown) -> str:
    if not item.body:
        return f"({counted(len(item.body_base64), 'byte')} of binary)"
    typed = bytes(item.body)
    return msgspec.json.decode(typed, type=str) if typed.startswith(b'"') else typed.decode()


def _excerpt(text: str) -> str:
    text = printable(text[: _EXCERPT + 1])
    return text if len(text) <= _EXCERPT else f"{text[: _EXCERPT - 1]}…"
