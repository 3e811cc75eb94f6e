"""The runs of series that follow their pending ones, which the forecast must count too."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from delayqueue import series
from delayqueue.item import Item
from delayqueue.recurrence import RuleError
from delayqueue.store import record
from delayqueue.store.shard import Shard

SAMPLE = 256  # series; more than this are estimated from as many
MOST_STEPS = 4000  # runs that are worked out one by one; the rest follow the pace of those


async def later_runs(
    shards: Sequence[Shard], *, now: int, start: int | None, step_ms: int, steps: int
) -> list[int]:
    """How many fall in each interval, as lua/shared/forecast.lua draws those."""
    before = now if start is None else start - 1
    most = max(SAMPLE // len(shards), 1)
    samples = await asyncio.gather(*(s.run("sample_series", most, index="tagged") for s in shards))
    alike: dict[object, tuple[Item, float]] = {}  # those with the same runs share the work
    for total, records in samples:
        for packed in records:
            with suppress(record.Damaged):
                item = record.unpack("", packed)
                item.due = max(item.due, now)  # the runs until now are due already
                _, weight = alike.get(key := _times_of(item), (item, 0))
                alike[key] = item, weight + total / len(records)
    counts, each_may = [0.0] * steps, MOST_STEPS // max(len(alike), 1)
    for item, weight in alike.values():
        with suppress(RuleError):
            _add_runs(counts, item, before, step_ms, weight=weight, most=each_may)
    return list(map(round, counts))


def _times_of(item: Item) -> object:
    """Equal for series whose later runs are the same."""
    if not (repeat := item.extras.repeat):
        return None
    start, done = repeat.start if repeat.every else 0, repeat.done if repeat.count else 0
    return item.due, replace(repeat, start=start, done=done)


def _add_runs(
    counts: list[float], item: Item, start: int, step_ms: int, *, weight: float, most: int
) -> None:
    """Each interval leaves out its first instant, and takes in its last."""
    repeat, end = item.extras.repeat, start + step_ms * len(counts)
    if not repeat:
        return
    rule, end = series.rule_for(repeat), min(end, repeat.until or end)
    left = repeat.count - repeat.done - 1 if repeat.count else float("inf")
    runs, at = [], max(item.due, repeat.run_at, start)
    for _ in range(int(min(most, left))):
        if (due := rule.next_after(at, repeat.start)) is None or due > end:
            return
        counts[(due - start - 1) // step_ms] += weight
        runs.append(at := due)
    if left > most:
        gap, so_far = (at - runs[0]) / (most - 1), 0.0
        for n in range((at - start) // step_ms, len(counts)):
            by_its_end = min((min(start + (n + 1) * step_ms, end) - at) // gap, left - most)
            counts[n] += weight * (by_its_end - so_far)
            so_far = by_its_end
