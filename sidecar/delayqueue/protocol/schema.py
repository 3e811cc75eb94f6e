"""The JSON of the API, and its limits."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from msgspec import UNSET, Meta, Raw, Struct, UnsetType, field

from delayqueue.item import Listed, Outcome, State
from delayqueue.protocol.problems import ProblemBody
from delayqueue.spec.common import Codec
from delayqueue.spec.report import Report

MAX_ID = 256
MAX_BODY = 1 << 20
MAX_NESTING = 200
MAX_KEY = 1024
MAX_HEADERS = 64
MAX_HEADER_BYTES = 16 << 10
MAX_AHEAD_MS = 3653 * 86_400_000  # ten years
MAX_TAGS = 8
MAX_TAG = 256  # bytes
MAX_BATCH = 1000
MAX_REQUEST = 16 << 20
MAX_PAGE = 1000
MAX_CALLER = 64  # characters; the rest is cut off


ABSENT = Raw()
Blank = Literal[""] | tuple[()] | None  # what serialisers write in place of an object

Attempts = Annotated[int, Meta(ge=0, le=0xFFFF)]
Delivery = Annotated[str, Meta(pattern="^[0-9a-f]{28}$", max_length=28)]


@dataclass(frozen=True, eq=False)
class As:
    """A field's type in the OpenAPI document, where it is decoded more loosely, then checked."""

    type: Any


def about(description: str, *examples: object) -> Meta:
    return Meta(description=description, examples=list(examples) or None)


class Request(Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True, gc=False):
    example: ClassVar[str] = ""  # shown to a caller who sends something else


class Reschedule(Request):
    """Exactly one of delay and at."""

    example: ClassVar[str] = '{"delay": "30m"}'

    delay: Annotated[str | float | None, As(str), about("From now.", "30m", "PT1H30M")] = None
    at: Annotated[
        str | float | None, As(str), about("RFC 3339, with an offset.", "2030-01-01T09:00:00Z")
    ] = None


class NewRepeat(Request):
    """Exactly one of cron and every."""

    example: ClassVar[str] = '{"cron": "0 3 * * *", "timeZone": "Europe/Paris"} or {"every": "1h"}'

    cron: Annotated[str | None, about("Five fields, or six with seconds.", "0 3 * * *")] = None
    every: Annotated[str | None, about("Counted from the first run.", "1h", "P1M")] = None
    time_zone: Annotated[str | None, about("An IANA name; UTC by default.", "Asia/Shanghai")] = None
    dialect: Annotated[str | None, about("Whose numbers six fields use for weekdays.")] = None
    until: Annotated[str | float | None, As(str), about("No run is later than this.")] = None
    count: Annotated[int, Meta(ge=0, le=1 << 31), about("The most runs.")] | None = None
    catch_up: Annotated[
        Literal["all", "latest", ""] | None,
        As(Literal["all", "latest"]),
        about("Which of the runs that were missed are sent."),
    ] = None


class SavedRepeat(NewRepeat):
    """In an export, with how far the series has come."""

    start: str | None = None
    run_at: str | None = None
    done: Annotated[int, Meta(ge=0, le=1 << 48)] = 0
    delay_ms: Annotated[int, Meta(ge=0, le=1 << 48)] | None = None  # unless it gave an `at`


class NewItem(Reschedule):
    """Exactly one of body and bodyBase64. Exactly one of delay and at, unless it repeats."""

    example: ClassVar[str] = '{"body": "hello", "delay": "30m"}'

    id: Annotated[str | int | None, about("Your own key, up to 256 bytes.", "order-1")] = None
    body: Annotated[
        Raw, As(Any), about("A string is delivered as its text, other JSON as typed.", "close")
    ] = ABSENT
    body_base64: Annotated[str | None, As(bytes), about("A body of any bytes.")] = None
    key: Annotated[str | int | None, about("The broker's message key; by default the id.")] = None
    headers: Annotated[Raw, As(dict[str, str]), about("Passed on to the sink.")] = ABSENT
    expire_after: Annotated[
        str | float | None, As(str), about("Not sent later than this after its due time.", "1h")
    ] = None
    tags: Annotated[
        Raw,
        As(Annotated[list[str | int], Meta(max_length=MAX_TAGS)]),
        about("To list and cancel it by.", ["user:42"]),
    ] = ABSENT
    repeat: Annotated[NewRepeat | Blank, As(NewRepeat)] = None
    content_type: Annotated[
        str | None, about("By default, one that is true of the body.", "application/xml")
    ] = None


class BatchItem(NewItem):
    """Exactly one of body and bodyBase64. Exactly one of delay and at, unless it repeats."""

    idempotency_key: Annotated[
        str | None, about("Makes it the same request as a POST /items with this Idempotency-Key.")
    ] = None


class Batch(Request):
    example: ClassVar[str] = f'{{"items": [{NewItem.example}]}}'

    items: Annotated[Raw, As(Annotated[list[BatchItem], Meta(max_length=MAX_BATCH)])]


class SavedItem(NewItem):
    """A line of an export. A new item is one too."""

    due_at: Annotated[str | None, about("In place of delay and at.")] = None
    state: State | None = None
    attempts: Attempts = 0
    last_error: str | None = None
    retry_at: str | None = None
    delivery: Delivery | None = None
    maybe_sent: bool = False
    codec: Annotated[Codec | None, about("The body is still in this Redisson codec.")] = None
    earlier: Annotated[bool, about("A later scheduling had taken its id.")] = False
    repeat: Annotated[SavedRepeat | Blank, As(SavedRepeat)] = None
    lone_run: Annotated[bool, about("A run that died, apart from its series.")] = False
    # `delayqueue export` copies these from the page to each line.
    queue: Annotated[str | None, about("The queue that it came from.", "shop/orders")] = None
    store_id: str | None = None
    exported_at: str | None = None


class Import(Request):
    """Part of a file. Items that this run has stored before are passed over, even if delivered."""

    example: ClassVar[str] = f'{{"run": "f3a1", "first": 0, "items": [{NewItem.example}]}}'

    run: Annotated[str, Meta(min_length=1, max_length=64), about("Names the file.", "f3a1")]
    first: Annotated[int, Meta(ge=0, le=1 << 48), about("How many items come before these.")]
    items: Annotated[Raw, As(Annotated[list[SavedItem], Meta(max_length=MAX_BATCH)])]
    done: Annotated[bool, about("Forget the run. Send it last, with no items.")] = False
    dry_run: Annotated[bool, about("Only say what would happen.")] = False
    include_ended: Annotated[bool, about("Also bring back what the history says has ended.")] = (
        False
    )


class Selection(Request):
    """Exactly one of ids, reason, error and all."""

    example: ClassVar[str] = '{"ids": ["order-1"]}, {"reason": "HTTP 500"} or {"all": true}'

    ids: Annotated[Raw, As(Annotated[list[str | int], Meta(max_length=MAX_BATCH)])] = ABSENT
    delivery: Annotated[Delivery | None, about("With one id: only this dead letter of it.")] = None
    reason: Annotated[str | None, about("Those whose last error contains this.")] = None
    error: Annotated[str | None, about("Those whose last error is exactly this.")] = None
    all: bool = False
    dry_run: Annotated[bool, about("Only count them.")] = False


class CancelMany(Request):
    """Exactly one of ids, tag and all."""

    example: ClassVar[str] = '{"ids": ["order-1"]}, {"tag": "user:42"} or {"all": true}'

    ids: Annotated[Raw, As(Annotated[list[str | int], Meta(max_length=MAX_BATCH)])] = ABSENT
    tag: str | int | None = None
    all: bool = False
    limit: Annotated[int, Meta(ge=0), about("With tag or all: stop after this many.")] | None = None
    dry_run: Annotated[bool, about("Only count them.")] = False


class Paging(Request):
    tag: Annotated[str | None, about("Only the items that have it.")] = None
    cursor: Annotated[str | None, about("From the last page.")] = None


class Listing(Paging):
    state: Listed | None = None
    id: Annotated[str | None, about("With state=dead: the dead letters of this id.")] = None
    reason: Annotated[str | None, about("Dead or retrying, with this in the last error.")] = None
    error: Annotated[str | None, about("Dead or retrying, with exactly this last error.")] = None
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 100


class ErrorSearch(Request):
    reason: Annotated[str, about("Only those whose last error contains this.")] = ""


class Horizon(Request):
    step: Annotated[str, about("The length of each interval of the forecast.", "1m")] = "1m"
    steps: Annotated[int, Meta(ge=0, le=360)] = 60
    start: Annotated[
        str | None, about("When the first interval starts; by default now.", "2030-01-01T00:00:00Z")
    ] = field(default=None, name="from")


class Overview(Horizon):
    reports: Annotated[bool, about("Also give each queue's report.", True)] = False
    steps: Annotated[int, Meta(ge=0, le=360)] = 0


class Preview(Request):
    """Exactly one of cron and every."""

    cron: Annotated[str | None, about("Five fields, or six with seconds first.")] = None
    every: Annotated[str | None, about("An interval, such as 90s, 1d or P1M.")] = None
    time_zone: Annotated[str | None, about("An IANA name; UTC by default.")] = None
    dialect: Annotated[str | None, about("spring or quartz.")] = None
    after: Annotated[str | None, about("List the runs after this time; now by default.")] = None
    at: Annotated[str | None, about("When the series starts; by default, at after.")] = None
    count: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = 5


class Reply(Struct, rename="camel", omit_defaults=True, kw_only=True, gc=False):
    pass


class ShownItem(Reply, kw_only=True):
    id: str
    state: State
    due_at: str
    attempts: int
    last_error: str | None
    body: Annotated[Raw | str | UnsetType, As(Any)] = UNSET
    body_base64: bytes | UnsetType = UNSET
    content_type: str | None = None
    key: str | None = None
    headers: dict[str, str] | None = None
    expire_after: str | None = None
    tags: tuple[str, ...] = ()
    repeat: SavedRepeat | None = None
    next_runs: list[str] | None = None  # after dueAt, in the series' own zone; in a look-up alone
    retry_at: str | None = None
    delivery: str | None = None  # of a dead letter, and of every item in an export
    earlier: bool = False  # still being tried, though a later scheduling or run has taken its id
    # In an export alone:
    maybe_sent: bool = False
    codec: str | None = None
    lone_run: bool = False


class ShownEnding(Reply, kw_only=True):
    """How an id's last scheduling finished."""

    id: str
    outcome: Outcome
    at: str
    due_at: str | None = None  # with `delivery`, absent if a cancel came before any item
    delivery: str | None = None
    attempts: int
    by: str | None = None
    since: str


class ItemPage(Reply):
    items: list[ShownItem]
    cursor: str | None
    total: int | None = None  # with a tag: how many items have it, in any state


class ExportPage(ItemPage, kw_only=True):
    queue: str
    store_id: str
    exported_at: str
    lost_at: str | None = None  # when Redis last lost the queue's items, however long ago


class Result(Reply):
    id: str
    status: int
    item: Any = None  # the item or the ending, with `Prefer: return=representation`
    problem: ProblemBody | None = None  # with `Prefer: continue-on-error`, or for a 409
    ended: bool = False  # nothing was stored, because the history has its ending


class Results(Reply):
    results: list[Result]


class Imported(Results):
    received: int | None = None  # with no items: how many of the run's items the store has had


class NextRuns(Reply):
    next: list[str]  # in the schedule's own zone


class QueueNames(Reply):
    queues: list[str]
    reports: list[Report] | None = None  # only if asked for


class Cancelled(Reply):
    outcome: Literal["cancelled", "stopped"]


class CancelResult(Reply):
    id: str
    outcome: Literal["cancelled", "stopped", "notFound", "declared"]


class CancelledMany(Reply, kw_only=True):
    cancelled: int
    stopped: int
    not_found: int = 0
    declared: int = 0  # left alone, as they are of spec.schedules
    more: bool = False  # it stopped at `limit`
    results: list[CancelResult] | None = None  # for ids


class Redriven(Reply):
    redriven: int
    blocked: int


class Purged(Reply):
    purged: int


class ErrorCount(Reply):
    error: str
    count: int


class Matched(Reply):
    """Dead letters by their last error, the commonest first."""

    matched: int
    errors: list[ErrorCount]
    complete: bool  # false: there are over 1,000 different errors, and the rarest are left out
