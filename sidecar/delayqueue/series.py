"""The runs of a repeating item: which is first, which is next, and whether two requests agree.

Each time comes from the last run's own, never from when that was sent, so a series cannot drift.
"""

from hashlib import blake2b

import msgspec
from msgspec.structs import replace

from delayqueue.item import NO_START, Draft, Extras, Item, Repeat, When
from delayqueue.recurrence import Rule, RuleError, rule_of

_TRACE_HEADERS = ("traceparent", "tracestate")  # these differ on each request


def rule_for(repeat: Repeat) -> Rule:
    return rule_of(repeat.cron, repeat.every, repeat.time_zone, repeat.dialect)


def fault_in(repeat: Repeat) -> str | None:
    """Why a stored rule cannot be read, as when another version's zone data accepted it."""
    try:
        rule_for(repeat)
    except RuleError as error:
        return f"this version cannot read its repeat.{error.field}: {error}"
    return None


def first_run(
    draft: Draft, now: int, *, after: int = -1, done: int = 0, start: int | None = None
) -> Item | None:
    """The series' first run that is later than `after`, if it has any."""
    item, when, repeat = draft.item, draft.when, _repeat_of(draft.item)
    if start is None:
        start = now if when == NO_START else when.after(now)
    due = rule_for(repeat).next_after(max(after, start - (when != NO_START)), start)
    delay = max(when.ms, 0) if when.relative else None
    extras = replace(item.extras, delay=delay, repeat=replace(repeat, start=start))
    return _run(replace(item, extras=extras), due, done=done)


def has_end(draft: Draft) -> bool:
    repeat = _repeat_of(draft.item)
    return bool(repeat.count or repeat.until)


def next_run(item: Item) -> Item | None:
    """The run after this one. A run that was put back by a reschedule skips those in between."""
    repeat = _repeat_of(item)
    try:
        due = rule_for(repeat).next_after(max(item.due, repeat.run_at), repeat.start)
    except RuleError:  # such a run is sent only once an edit has taken the series over
        return None
    return _run(item, due, done=repeat.done + 1)


def latest_run(item: Item, now: int) -> Item | None:
    """The latest run that is due, if this one is to be passed over for it."""
    repeat = _repeat_of(item)
    if not repeat.latest_only or item.maybe_sent or item.alias:
        return None
    due = rule_for(repeat).last_until(min(now, repeat.until or now), repeat.start)
    return _run(item, due, done=repeat.done) if due and due > max(item.due, repeat.run_at) else None


def edited(pending: Item, draft: Draft) -> Item | None:
    """The pending run with the draft's content and ends, unless it is past those."""
    old, new = _repeat_of(pending), _repeat_of(draft.item)
    delay = pending.extras.delay if draft.when.relative else None
    extras = replace(draft.item.extras, delay=delay, repeat=replace(new, start=old.start))
    if run := _run(replace(draft.item, extras=extras), old.run_at, done=old.done):
        run.due = pending.due
    return run


def as_lone_run(item: Item) -> Item:
    """A run for the dead letters, whose redrive must not start a second series."""
    return replace(item, extras=replace(item.extras, repeat=None, lone_run=True))


def continues(draft: Draft, old: Repeat, *, up_to: int) -> bool:
    """Whether it has the old rule, and its `at` is the old start or a run no later than `up_to`."""
    at = (draft.start or draft.when).ms
    if not _has_rule_of(draft, old):
        return False
    return at == old.start or (
        old.start < at <= up_to and rule_for(old).last_until(at, old.start) == at
    )


def has_same_times(draft: Draft, pending: Item) -> bool:
    """A request that gives no start, or the time of any run so far, keeps the series' own."""
    old, when = pending.extras.repeat, draft.start or draft.when
    if not (old and _has_rule_of(draft, old)):
        return False
    if when.relative:
        return when in (NO_START, When(pending.extras.delay or 0, relative=True))
    # A reschedule moves a run off its rule. The nonce knows a request that gave that time before.
    if when.ms == pending.due or draft.item.nonce == pending.nonce:
        return True
    return continues(draft, old, up_to=old.run_at)


def is_same(draft: Draft, pending: Item) -> bool:
    return has_same_times(draft, pending) and _content(draft.item) == _content(pending)


def request_for(run: Item) -> Draft:
    """A request that would begin the run's series."""
    at = When(_repeat_of(run).start, relative=False)
    return Draft(run, at if run.extras.delay is None else NO_START)


def digest(draft: Draft, salt: str) -> bytes:
    """Equal for requests that declare the same series. `salt` names the store.

    It is the series' nonce, so one that is declared anew after a loss gives each run the delivery
    that it had before.
    """
    repeat, when = _repeat_of(draft.item), draft.when
    times = repeat.cron, repeat.every, repeat.time_zone, repeat.dialect
    whole = salt, draft.item.id, times, None if when.relative else when.ms, _content(draft.item)
    return blake2b(msgspec.msgpack.encode(whole), digest_size=8).digest()


def _has_rule_of(draft: Draft, old: Repeat) -> bool:
    new = draft.item.extras.repeat
    try:
        return new is not None and rule_for(old) == rule_for(new)
    except RuleError:  # a stored rule that this version cannot read
        return False


def _content(item: Item) -> tuple[object, ...]:
    extras, repeat = item.extras, _repeat_of(item)
    headers = [
        each for each in (extras.headers or {}).items() if each[0].lower() not in _TRACE_HEADERS
    ]
    ends = repeat.until, repeat.count, repeat.latest_only
    chosen = extras.key, extras.expire_after, extras.tags, extras.content_type
    return item.content(), sorted(headers), chosen, ends


def _run(item: Item, due: int | None, *, done: int) -> Item | None:
    """An untried run of the item's series, or None if that is past the series' end."""
    repeat = _repeat_of(item)
    if due is None or done >= (repeat.count or done + 1) or due > (repeat.until or due):
        return None
    extras: Extras = replace(
        item.extras, failed_at=0, put_off=0, repeat=replace(repeat, run_at=due, done=done)
    )
    return Item(item.id, item.body, item.form, item.nonce, extras, due)


def _repeat_of(item: Item) -> Repeat:
    assert item.extras.repeat
    return item.extras.repeat
