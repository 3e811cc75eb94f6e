"""What a run leaves behind for the checker. Times are epoch milliseconds on Redis's machine."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

ROUND_HEADER = "round"  # a follow-up has the first body, so this gives its version


def now():
    return time.time_ns() // 1_000_000


@lru_cache(maxsize=1024)  # the items of a batch share theirs
def epoch_ms(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


def body_of(item_id, version, size=0):
    return f"{item_id} {version} ".ljust(size, ".")


def version_in(body, item_id, headers):
    """None for a body that was not written for that id."""
    named, _, rest = body.partition(" ")
    if named != item_id:
        return None
    return int((headers or {}).get(ROUND_HEADER) or rest.partition(" ")[0])


@dataclass(slots=True)
class Call:
    """A request about one version of an item. The items of a batch share theirs."""

    verb: str  # schedule, follow up (a further POST), replace, reschedule or cancel
    version: int
    started: int
    due: int | None = None  # the earliest that it allows a send
    status: int | None = None  # None is unknown: a 503, a 507 or no reply
    ended: int | None = None
    told_due: int | None = None  # the exact due time, if the request or its answer gave one
    answers: list = field(default_factory=list)  # the first, and then each repeat's

    def allows(self, due):
        """Whether an item may have got that due time from this call."""
        return due >= self.due if self.told_due is None else due == self.told_due


class Arrival(NamedTuple):
    version: int | None
    at: int
    delivery: str
    due: int
    confirmed: bool = True


class Left(NamedTuple):
    """An item that the queue still lists at the end."""

    version: int | None
    state: str


class Ending(NamedTuple):
    outcome: str
    at: int
    due: int
    delivery: str


class Past(NamedTuple):
    """What the queue's own history said of an id at the end."""

    ending: Ending | None
    since: int
    asked: int


class Fault(NamedTuple):
    name: str
    began: int
    ended: int
    may_repeat: bool  # whether it is a reason for an item to arrive twice


@dataclass
class Series:
    """What was asked of one series. Its body is version 1, and after an edit version 2."""

    start: int
    every: int
    declarations: list[Call] = field(default_factory=list)
    edit: Call | None = None
    awaited: int = 0  # the run that it was given time to reach before its cancel
    cancel: Call | None = None


@dataclass
class Group:
    """The items of one tag, and what a listing and a cancel by that tag said."""

    dues: dict[str, int]  # by id
    listed: list[str] = field(default_factory=list)
    listed_at: int = 0
    cancelled: int = 0
    stopped: int = 0
    is_certain: bool = True  # the first cancel was answered
    indexed: int = 0  # the tag's total once the queue had drained


@dataclass
class History:
    # By id, in order. A call is made once the one before it is known to have taken effect or not.
    calls: dict[str, list[Call]] = field(default_factory=lambda: defaultdict(list))
    arrivals: dict[str, list[Arrival]] = field(default_factory=lambda: defaultdict(list))
    left: dict[str, Left] = field(default_factory=dict)
    pasts: dict[str, Past] = field(default_factory=dict)
    kept_from: int = 0  # the queue has had no reason to forget an ending since then
    doomed: set[str] = field(default_factory=set)  # ids that ought to end as dead letters
    most_sends: dict[str, int] = field(default_factory=dict)  # by id, failed ones included
    series: dict[str, Series] = field(default_factory=dict)  # by id
    groups: dict[str, Group] = field(default_factory=dict)  # by tag
    faults: list[Fault] = field(default_factory=list)
    ended: int = 0
