"""What the queue answers, as Python's values. Members that a later version adds are ignored."""

from binascii import a2b_base64
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import Enum
from typing import Any, Literal, Self

Fields = Mapping[str, Any]
State = Literal["scheduled", "due", "inFlight", "dead"]


class CancelOutcome(Enum):
    """Only CANCELLED is true, so `if queue.cancel(id)` means that the item never arrives."""

    CANCELLED = "cancelled"  # what was pending never reached the sink, and never will
    STOPPED = "stopped"  # it may have been sent, and no further send starts
    NOT_FOUND = "notFound"  # it has ended, or never existed
    DECLARED = "declared"  # it is one of spec.schedules, and stays

    def __bool__(self) -> bool:
        return self is CancelOutcome.CANCELLED


class ScheduleOutcome(Enum):
    CREATED = "created"
    UNCHANGED = "unchanged"  # the same item was pending already
    ENDED = "ended"  # with history.dedupe: the id has been used, so nothing was stored
    CONFLICT = "conflict"  # in a batch: the id is another item's, so nothing was stored
    REFUSED = "refused"  # in a batch: it cannot be stored, as a series with no run left


_BY_STATUS = {
    201: ScheduleOutcome.CREATED,
    200: ScheduleOutcome.UNCHANGED,
    409: ScheduleOutcome.CONFLICT,
}


@dataclass(frozen=True)
class Scheduled:
    """What became of a new item."""

    id: str
    outcome: ScheduleOutcome
    due_at: datetime | None  # a batch does not tell it

    @classmethod
    def read(cls, status: int, fields: Fields) -> Self:
        if fields.get("ended") or "outcome" in fields:
            outcome = ScheduleOutcome.ENDED
        else:
            outcome = _BY_STATUS.get(status, ScheduleOutcome.REFUSED)
        return cls(fields["id"], outcome, _time(fields.get("dueAt")))


@dataclass(frozen=True, kw_only=True)
class Item:
    """A pending item or a dead letter."""

    id: str
    state: State
    due_at: datetime
    body: Any  # text, bytes or a JSON value
    attempts: int
    last_error: str | None
    retry_at: datetime | None
    tags: list[str]
    key: str | None
    headers: dict[str, str]
    content_type: str | None
    next_runs: list[datetime]  # of a series, after `due_at`; only `get` tells them

    @classmethod
    def read(cls, fields: Fields) -> Self:
        return cls(
            id=fields["id"],
            state=fields["state"],
            due_at=datetime.fromisoformat(fields["dueAt"]),
            body=a2b_base64(fields["bodyBase64"]) if "bodyBase64" in fields else fields.get("body"),
            attempts=fields["attempts"],
            last_error=fields.get("lastError"),
            retry_at=_time(fields.get("retryAt")),
            tags=fields.get("tags", []),
            key=fields.get("key"),
            headers=fields.get("headers", {}),
            content_type=fields.get("contentType"),
            next_runs=[datetime.fromisoformat(each) for each in fields.get("nextRuns", [])],
        )


@dataclass(frozen=True, kw_only=True)
class Ending:
    """How an id's last scheduling finished."""

    id: str
    outcome: Literal["delivered", "cancelled", "stopped", "purged"]
    at: datetime
    due_at: datetime | None
    delivery: str | None
    attempts: int
    by: str | None

    @classmethod
    def read(cls, fields: Fields) -> Self:
        return cls(
            id=fields["id"],
            outcome=fields["outcome"],
            at=datetime.fromisoformat(fields["at"]),
            due_at=_time(fields.get("dueAt")),
            delivery=fields.get("delivery"),
            attempts=fields["attempts"],
            by=fields.get("by"),
        )


@dataclass(frozen=True)
class CancelCounts:
    """How many items had each outcome. Those that were `stopped` may have been sent."""

    cancelled: int
    stopped: int


@dataclass(frozen=True, kw_only=True)
class Counts:
    """How many items are in each state."""

    scheduled: int
    due: int
    in_flight: int
    dead: int
    lateness: timedelta  # the age of the oldest due item

    @classmethod
    def read(cls, fields: Fields) -> Self:
        return cls(
            scheduled=fields["scheduled"],
            due=fields["due"],
            in_flight=fields["inFlight"],
            dead=fields["dead"],
            lateness=timedelta(seconds=fields["latenessSeconds"]),
        )


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
