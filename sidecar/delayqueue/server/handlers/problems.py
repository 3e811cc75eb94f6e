"""The problems that the store's answers become."""

from collections.abc import Iterator
from contextlib import contextmanager

from delayqueue.item import Past
from delayqueue.protocol.problems import Code, Problem, unavailable
from delayqueue.redis_client.errors import StoreError
from delayqueue.spec.reasons import Trait
from delayqueue.store import Conflict, StoreChanged
from delayqueue.util import times

_CONFLICTS: dict[Conflict, tuple[Code, str, str]] = {
    "body": (
        Code.ID_TAKEN,
        "id",
        "is pending with another body, key, expireAfter, tags or repeat; PUT replaces it",
    ),
    "time": (
        Code.ID_TAKEN,
        "id",
        "is pending for another time; PATCH moves it, PUT replaces it, and a further item needs "
        "an id of its own",
    ),
    "key": (
        Code.KEY_REUSED,
        "Idempotency-Key",
        "was used for the same item at another time; give each request a key of its own",
    ),
    "no run": (
        Code.INVALID,
        "repeat",
        "has no run left before its until or count, beyond any that its id has had; "
        "DELETE ends a series",
    ),
    "overtaken": (
        Code.ID_TAKEN,
        "id",
        "is a series that has gone on to later runs without all those since the export; they are "
        "not restored, so schedule them under other ids",
    ),
    "declared": (Code.DECLARED, "id", "is one of spec.schedules; change or remove it there"),
    "crowded": (Code.IN_FLIGHT, "id", "has 100 earlier schedulings that are still being tried"),
}


def conflict(kind: Conflict) -> Problem:
    code, field, detail = _CONFLICTS[kind]
    return Problem(code, detail, field=field)


def store_problem(error: StoreError, *, in_doubt: bool) -> Problem:
    # Its frames hold the request in a cycle, so an outage would pile up large batches.
    error.__traceback__ = error.__cause__ = error.__context__ = None
    if isinstance(error, StoreChanged):
        return Problem(Code.STORE_CHANGED, str(error))
    detail = str(error).rstrip(".")
    if in_doubt:
        detail += (
            ". The request may have taken effect. It is safe to send again if it has an "
            "Idempotency-Key, or while its ids are still waiting."
        )
    if error.reason.has(Trait.DRAINS):
        return Problem(Code.NO_ROOM, detail, reason=error.reason, in_doubt=in_doubt)
    return unavailable(detail, error.reason, in_doubt=in_doubt)


@contextmanager
def in_steps() -> Iterator[None]:
    """For a write that takes many scripts, of which the first may have run whatever the error."""
    try:
        yield
    except StoreError as error:
        raise store_problem(error, in_doubt=True) from None


def no_such_item(past: Past) -> Problem:
    since = times.show(past.since)
    if ending := past.ending:
        by = f" by {ending.by}" if ending.by else ""
        story = f"it was {ending.outcome}{by} at {times.show(ending.at)}"
    else:
        story = f"it was never scheduled, or was delivered or cancelled before {since}"
    return Problem(Code.NO_SUCH_ITEM, f"no such item: {story}", field="id", since=since)


def no_ending(past: Past) -> Problem:
    since = times.show(past.since)
    detail = f"nothing with this id has ended since {since}, where the history begins"
    return Problem(Code.NO_ENDING, detail, field="id", since=since)


def near_id(pending: str) -> Problem:
    detail = (
        f'no such item, but "{pending}" is pending; percent-encode an id exactly once, '
        "with %20 for a space and no slash at its end"
    )
    return Problem(Code.NEAR_ID, detail, field="id", item_id=pending)
