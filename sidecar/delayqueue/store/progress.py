"""Decides what becomes of an exported series when the store has a series under its id.

That may be the same series at another run. In a new store, spec.schedules or an application will
often have declared it before the import, knowing nothing of its runs so far.
"""

from typing import Literal

from delayqueue import series
from delayqueue.item import Entry, Item, Repeat

MOST_RUNS_CHECKED = 100  # a series that has had more since is taken to have missed none

Decision = Literal["replace", "there", "ended", "body", "overtaken"]


def decide(exported: Item, pending: Entry, *, has_ended: bool) -> Decision:
    """`has_ended` if the store knows of the end of the exported run, or of a later one."""
    theirs, ours = exported.extras.repeat, pending.item.extras.repeat
    # They are the same if declaring the pending one over the exported one would change nothing.
    if not (theirs and ours and series.is_same(series.request_for(pending.item), exported)):
        return "ended" if has_ended else "body"
    is_tried = pending.item.maybe_sent or pending.state == "inFlight"
    is_further = (theirs.done, exported.maybe_sent) > (ours.done, is_tried)
    if theirs.run_at >= ours.run_at and not is_further:
        return "there"
    if not (ours.done or is_tried):  # so any ending is from before it was declared anew
        return "ended" if has_ended else "replace"
    if theirs.run_at >= ours.run_at:
        return "replace" if theirs.done > ours.done else "there"
    return "there" if ours.latest_only or _has_had_each_run(ours, theirs) else "overtaken"


def _has_had_each_run(later: Repeat, earlier: Repeat) -> bool:
    """Whether `later` has had runs enough for all those from `earlier`'s to its own."""
    had = later.done - earlier.done
    if not 0 < had <= MOST_RUNS_CHECKED:
        return had > 0
    runs = series.rule_for(earlier).runs_after(earlier.run_at, earlier.start, had)
    return len(runs) < had or runs[-1] >= later.run_at
