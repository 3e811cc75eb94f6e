"""Turns stored items into the JSON that the API shows."""

import msgspec

from delayqueue import series
from delayqueue.item import NO_EXTRAS, Ending, Entry, Form, Item, Repeat, show_delivery
from delayqueue.protocol.schema import SavedRepeat, ShownEnding, ShownItem
from delayqueue.redisson import members
from delayqueue.spec import duration
from delayqueue.util import times

NEXT_RUNS = 5

_TEXT, _JSON = Form.TEXT, Form.JSON  # an enum's members are slow to look up
_LF, _CR = b"\n\r"  # as numbers, which are found several times as fast


def show(entry: Entry) -> ShownItem:
    item = entry.item
    shown = ShownItem(
        id=item.id,
        state=entry.state,
        due_at=times.show(item.due),
        attempts=item.attempts,
        last_error=item.last_error or None,
    )
    if item.extras is not NO_EXTRAS:
        _show_extras(item, shown)
    if entry.retry_at:
        shown.retry_at = times.show(entry.retry_at)
    if entry.state == "dead":
        shown.delivery = item.delivery
    elif item.alias:
        shown.earlier = True
    if entry.lacks_body:
        return shown
    if item.form == _JSON:
        shown.body = msgspec.Raw(item.body)
    elif item.form == _TEXT:
        shown.body = item.body.decode(errors="replace")
    else:
        shown.body_base64 = item.body
    return shown


def _show_extras(item: Item, shown: ShownItem) -> None:
    members.decode(item)
    extras = item.extras
    shown.content_type, shown.key, shown.headers = extras.content_type, extras.key, extras.headers
    shown.tags = extras.tags
    if extras.expire_after:
        shown.expire_after = duration.show(extras.expire_after)
    if extras.repeat:
        shown.repeat = _show_repeat(extras.repeat)


def show_with_next_runs(entry: Entry) -> ShownItem:
    shown, run = show(entry), entry.item
    if (repeat := run.extras.repeat) and not run.alias:
        shown.next_runs = []
        while len(shown.next_runs) < NEXT_RUNS and (following := series.next_run(run)):
            run = following
            shown.next_runs.append(series.rule_for(repeat).show(run.due))
    return shown


def _show_repeat(repeat: Repeat) -> SavedRepeat:
    return SavedRepeat(
        cron=repeat.cron,
        every=repeat.every,
        time_zone=repeat.time_zone,
        dialect=repeat.dialect,
        until=times.show(repeat.until) if repeat.until else None,
        count=repeat.count,
        catch_up="latest" if repeat.latest_only else None,
    )


def show_whole(entry: Entry) -> ShownItem:
    """For an export: all that an import needs, on one line."""
    shown, item = show(entry), entry.item
    shown.delivery, shown.codec = show_delivery(item.due, item.nonce), item.extras.codec
    shown.earlier, shown.lone_run = item.alias != b"", item.extras.lone_run
    if shown.repeat and (repeat := item.extras.repeat):
        shown.repeat.start, shown.repeat.run_at = (
            times.show(repeat.start),
            times.show(repeat.run_at),
        )
        shown.repeat.done, shown.repeat.delay_ms = repeat.done, item.extras.delay
    shown.maybe_sent = item.maybe_sent or entry.state == "inFlight"
    if item.form == _JSON and (_LF in item.body or _CR in item.body):
        shown.body = item.body.decode()  # as a string it is delivered as the same bytes
    return shown


def show_ending(item_id: str, ending: Ending, since: int) -> ShownEnding:
    shown = ShownEnding(
        id=item_id,
        outcome=ending.outcome,
        at=times.show(ending.at),
        attempts=ending.attempts,
        by=ending.by or None,
        since=times.show(since),
    )
    if ending.due is not None:
        shown.due_at = times.show(ending.due)
        shown.delivery = show_delivery(ending.due, ending.nonce)
    return shown
