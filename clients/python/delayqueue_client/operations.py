"""The methods of `Queue` and `AsyncQueue`, each written once, as steps."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import count
from typing import Literal, Unpack
from urllib.parse import urlencode

from delayqueue_client.address import id_in_path
from delayqueue_client.calls import KEY_HEADER, RUN_HEADER, Steps, call, new_key, not_a_queue
from delayqueue_client.client import Client
from delayqueue_client.errors import QueueError, Unavailable
from delayqueue_client.items import (
    Id,
    NewItem,
    Options,
    duration_text,
    encode,
    id_text,
    id_texts,
    time_text,
)
from delayqueue_client.replies import (
    CancelCounts,
    CancelOutcome,
    Counts,
    Ending,
    Fields,
    Item,
    Scheduled,
    State,
)

MAX_BATCH = 1000
MAX_REQUEST = 16 << 20
PART_BYTES = 4 << 20  # well under MAX_REQUEST, so that a part holds up no other upload for long


def schedule(
    self: Client,
    id: "Id | None",
    body: object,
    *,
    idempotency_key: "Id | None" = None,
    **options: Unpack[Options],
) -> Steps[Scheduled]:
    """Schedules an item, or raises Conflict if the id is another's. With no id, it gets one."""
    item, headers = NewItem(id, body, **options), _own_key(idempotency_key)
    status, reply = yield from _ask(self, "POST", "/items", item.json, headers, has="attempts")
    return Scheduled.read(status, reply)


def schedule_many(
    self: Client, items: Iterable[NewItem], *, idempotency_key: "Id | None" = None
) -> Steps[list[Scheduled]]:
    """Schedules any number of items, in parts. An id in use shows in its result, as CONFLICT."""
    done: list[Scheduled] = []
    for number, part in enumerate(_parts(items)):
        body = b'{"items":[%b]}' % b",".join(part)
        headers = _own_key(idempotency_key, f"/{number}")
        try:
            _, reply = yield from _ask(self, "POST", "/batch", body, headers, has="results")
        except QueueError as error:
            error.done = done
            if error.index is not None:
                error.index += len(done)
            raise
        done += [Scheduled.read(each["status"], each) for each in reply["results"]]
    return done


def replace(self: Client, id: Id, body: object, **options: Unpack[Options]) -> Steps[Item | None]:
    """Schedules an item in place of any that has its id. None for a series that has finished."""
    item = NewItem(None, body, **options)
    _, reply = yield from _ask(self, "PUT", _path(id), item.json, has="attempts")
    return None if "outcome" in reply else Item.read(reply)


def reschedule(
    self: Client, id: Id, *, delay: timedelta | None = None, at: datetime | None = None
) -> Steps[Item | None]:
    """Moves an item. None if there is none, and Conflict while it is in flight or dead."""
    body = encode({"delay": duration_text(delay), "at": time_text(at)})
    reply = yield from _unless_missing(self, "PATCH", _path(id), body, has="attempts")
    return None if reply is None else Item.read(reply)


def get(self: Client, id: Id) -> Steps[Item | None]:
    """The id's pending item or newest dead letter, or None."""
    reply = yield from _unless_missing(self, "GET", _path(id), has="attempts")
    return None if reply is None else Item.read(reply)


def history(self: Client, id: Id) -> Steps[Ending | None]:
    """How the id last ended, or None if the history has no ending of it."""
    reply = yield from _unless_missing(self, "GET", _path(id, "/history"), has="outcome")
    return None if reply is None else Ending.read(reply)


def cancel(self: Client, id: Id) -> Steps[CancelOutcome]:
    """Cancels an item, or ends a series. Only CANCELLED means that it never arrives."""
    reply = yield from _unless_missing(self, "DELETE", _path(id), has="outcome")
    return CancelOutcome.NOT_FOUND if reply is None else CancelOutcome(reply["outcome"])


def cancel_many(self: Client, ids: Iterable[Id]) -> Steps[dict[str, CancelOutcome]]:
    """Cancels any number of ids, and gives the outcome of each."""
    distinct, run = list(dict.fromkeys(id_texts(ids))), new_key()
    outcomes: dict[str, CancelOutcome] = {}
    for start in range(0, len(distinct), MAX_BATCH):
        chosen = {"ids": distinct[start : start + MAX_BATCH]}
        reply = yield from _cancel(self, chosen, run, has_begun=start > 0)
        outcomes |= {each["id"]: CancelOutcome(each["outcome"]) for each in reply["results"]}
    return outcomes


def cancel_tag(self: Client, tag: Id) -> Steps[CancelCounts]:
    """Cancels every pending item and dead letter that has the tag."""
    chosen, run = {"tag": id_text(tag), "limit": MAX_BATCH}, new_key()
    cancelled = stopped = 0
    for part in count():
        reply = yield from _cancel(self, chosen, run, has_begun=part > 0)
        cancelled, stopped = cancelled + reply["cancelled"], stopped + reply["stopped"]
        if not reply.get("more"):
            break
    return CancelCounts(cancelled, stopped)


def items(
    self: Client,
    *,
    tag: "Id | None" = None,
    state: State | Literal["retrying"] | None = None,
    limit: int | None = None,
) -> Steps[list[Item]]:
    """The items that have the tag and the state: all, or the first `limit`."""
    only = {"tag": None if tag is None else id_text(tag), "state": state}
    found: list[Item] = []
    cursor = None
    while limit is None or len(found) < limit:
        size = MAX_BATCH if limit is None else min(MAX_BATCH, limit - len(found))
        query = {**only, "limit": size, "cursor": cursor}
        given = urlencode({name: value for name, value in query.items() if value is not None})
        _, page = yield from _ask(self, "GET", f"/items?{given}", has="items")
        found += map(Item.read, page["items"])
        if (cursor := page["cursor"]) is None:
            break
    return found


def counts(self: Client) -> Steps[Counts]:
    """How many items are in each state."""
    _, report = yield from _ask(self, "GET", "?steps=0", has="health")
    if report.get("scheduled") is None:  # Redis is down
        health = report["health"]
        raise Unavailable({"status": 503, "detail": health["message"], "reason": health["reason"]})
    return Counts.read(report)


def _path(id: Id, under: str = "/items") -> str:
    return f"{under}/{id_in_path(id_text(id))}"


def _own_key(key: "Id | None", suffix: str = "") -> dict[str, str]:
    return {} if key is None or key == "" else {KEY_HEADER: id_text(key) + suffix}


def _ask(
    client: Client,
    method: str,
    path: str,
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    *,
    has: str,
    repeatable: bool = True,
) -> Steps[tuple[int, Fields]]:
    """The status and the reply. One that lacks the member `has` is from some other server."""
    if body and len(body) > MAX_REQUEST:  # the queue would hang up, which looks like an outage
        raise QueueError({"status": 413, "detail": "a body is at most 1 MiB", "field": "body"})
    response = yield from call(
        method, path, body, retry_for=client._retry_for, repeatable=repeatable, headers=headers
    )
    try:
        reply = json.loads(response.body)
    except ValueError:
        reply = None
    if not (isinstance(reply, dict) and has in reply):
        error = not_a_queue(response.status)
        error.in_doubt = method != "GET"
        raise error
    return response.status, reply


def _unless_missing(
    client: Client, method: str, path: str, body: bytes | None = None, *, has: str
) -> Steps[Fields | None]:
    try:
        _, reply = yield from _ask(client, method, path, body, has=has)
    except QueueError as error:
        if error.code in ("NoSuchItem", "NoEnding"):
            return None
        raise
    return reply


def _cancel(client: Client, chosen: Fields, run: str, *, has_begun: bool) -> Steps[Fields]:
    """Not repeatable: a repeat of one that broke off would count too few."""
    try:
        _, reply = yield from _ask(
            client,
            "POST",
            "/cancel",
            encode(chosen),
            {RUN_HEADER: run},
            has="cancelled",
            repeatable=False,
        )
    except QueueError as error:
        error.in_doubt |= has_begun
        raise
    return reply


def _parts(items: Iterable[NewItem]) -> Iterator[list[bytes]]:
    part: list[bytes] = []
    size = 0
    for item in items:
        if part and (len(part) == MAX_BATCH or size + len(item.json) > PART_BYTES):
            yield part
            part, size = [], 0
        part.append(item.json)
        size += len(item.json)
    if part:
        yield part
