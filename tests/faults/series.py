"""Series under faults: fifty replicas declare each, and an edit and a cancel race its runs."""

import asyncio
from collections import defaultdict
from itertools import pairwise

from tests.faults.history import Series, now

SKIPPED = "a run was skipped"
DOUBLED = "a run came under two deliveries"
OVERLAPPED = "a run began before the last had ended"
UNTIMELY = "a run was early, or at no time of its series"
UNEDITED = "a run had another body than the series had"
UNENDED = "a series went on after its cancel"
REDECLARED = "a series was not created exactly once"

EVERY = 1000  # ms
MISSED = 2  # runs that are due as it is declared
DECLARERS = 50
GIVE_UP = 60_000  # ms to wait for a run


async def live(client, history, random):
    """One series, from its declaration to its cancel."""
    [item_id] = client.new_ids("series", 1)
    start = now() + 200 - MISSED * EVERY
    story = history.series[item_id] = Series(start, EVERY)

    async def sleep_until(run):
        await asyncio.sleep(max(start + run * EVERY + random.gauss(1, 3) - now(), 0) / 1000)

    declared = (client.declare(item_id, story, 1, replica=n) for n in range(DECLARERS))
    story.declarations += await asyncio.gather(*declared)
    await sleep_until(MISSED)
    story.edit = await client.declare(item_id, story, 2)
    story.awaited = start + MISSED * EVERY
    give_up = now() + GIVE_UP
    while now() < give_up and not any(
        each.confirmed and each.due >= story.awaited for each in history.arrivals[item_id]
    ):
        await asyncio.sleep(0.02)
    await sleep_until(MISSED + 1)
    story.cancel = await client.end(item_id)


def runs_of(arrivals):
    """Each run's arrivals, with the runs in the order of their times."""
    runs = defaultdict(list)
    for each in sorted(arrivals, key=lambda each: (each.due, each.at)):
        runs[each.due].append(each)
    return runs


def judge(story, arrivals, *, is_left):
    """Yields each demand that the series breaks."""
    runs, edit = runs_of(arrivals), story.edit
    created = [call.status for call in story.declarations].count(201)
    if created != 1 or (edit and edit.status != 200):
        yield REDECLARED
    if any(
        e.at < e.due or e.due < story.start or (e.due - story.start) % story.every for e in arrivals
    ):
        yield UNTIMELY
    if any(len({each.delivery for each in run}) > 1 for run in runs.values()):
        yield DOUBLED
    ended = {due: next((e.at for e in run if e.confirmed), None) for due, run in runs.items()}
    # The cancel may cut the last run short, but no other.
    owed = range(story.start, max(story.awaited + 1, max(runs, default=0)), story.every)
    if any(ended.get(due) is None for due in owed):
        yield SKIPPED
    # A later copy of a run is a duplicate, which only the end of a lease excuses.
    if any(runs[later][0].at < (ended[due] or 0) for due, later in pairwise(runs)):
        yield OVERLAPPED
    for each in arrivals:
        is_old = each.version == 1 and (not edit or each.due <= edit.ended)
        if not (is_old or (edit and each.version == 2 and each.at >= edit.started)):
            yield UNEDITED
    if is_left or story.cancel.status == 404 or any(due > story.cancel.ended for due in runs):
        yield UNENDED
