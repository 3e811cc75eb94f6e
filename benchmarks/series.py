"""What repeats and tags cost: a burst of series, catching up, declaring, and cancelling by tag."""

import random
import statistics
import time
from contextlib import AsyncExitStack
from functools import partial

from msgspec.structs import replace

from benchmarks.accepting import in_batches, post_batches
from benchmarks.burst import drain_rate
from benchmarks.contender import DAY
from benchmarks.figures import Figure, ratios
from benchmarks.ours import Ours
from benchmarks.rig import (
    BODY,
    fresh_redis,
    interleaved,
    last_arrival,
    now,
    queue_on,
    scaled,
    until_arrived,
)
from delayqueue.item import Extras, Repeat
from delayqueue.util import times
from tests.faults.backlog import LIMIT_MS, Meter, Step

DEPTHS = scaled(1000), scaled(5_000_000)
SMALL_TAG, LARGE_TAG = 10, scaled(100_000)
CANCELS = 50
MISSED = scaled(2000)
DECLARED = scaled(20_000)
SHAPES = {
    "plain": lambda n: {"delay": "1h"},
    "two tags": lambda n: {"delay": "1h", "tags": [f"user:{n}", "campaign:1"]},
    "the same cron expression": lambda n: {"repeat": {"cron": "0 3 * * *"}},
    "a cron expression of its own": lambda n: {
        "repeat": {"cron": f"{n % 60} {n // 60 % 24} {n // 1440 % 28 + 1} * *"}
    },
    "a monthly repeat from its own past start": lambda n: {
        "at": times.show(now() - DAY - n * 1000),
        "repeat": {"every": "P1M", "timeZone": "Europe/Paris"},
    },
}


class Renewals(Ours):
    """A calendar interval in a zone is the rule that takes longest to work out."""

    extras = Extras(repeat=Repeat(every="P1M", time_zone="Europe/Paris"))
    _pace = None


class TaggedRenewals(Ours):
    """No two are alike, as each has its own tag and its own end."""

    _pace = None

    def extras_of(self, id_):
        until = now() + 400 * DAY + random.randrange(DAY)
        return Extras(repeat=replace(Renewals.extras.repeat, until=until), tags=(f"user:{id_}",))


async def catching_up():
    """Runs a second, of one series that has missed many."""
    repeat = {"every": "1s", "count": MISSED}
    with fresh_redis() as redis:
        async with Ours(redis) as queue, queue.worker():
            started = now()
            missed = {"body": "tick", "at": times.show(started - DAY), "repeat": repeat}
            await queue.runs[0].schedule([missed])
            await until_arrived(redis, MISSED)
            return MISSED * 1000 / (last_arrival(redis) - started)


async def declaring(fields):
    """The µs for each item of batches that go in through the API."""
    items = [{"id": f"plan-{n}", "body": BODY, **fields(n)} for n in range(DECLARED)]
    with fresh_redis() as redis:
        async with queue_on(redis, suspend=True) as run:
            seconds = await post_batches(run, in_batches(items))
            report = await run.report()
            assert report["scheduled"] + report["due"] == DECLARED
    return seconds * 1e6 / DECLARED


async def add_tagged(queue, count, tags):
    queue.extras = Extras(tags=tuple(sorted(tags)))
    await queue.add(count, now() + DAY)


async def cancel(queue, tag, count):
    """The seconds that it takes."""
    started = time.perf_counter()
    _, reply = await queue.runs[0].call("POST", "/cancel", {"tag": tag})
    assert reply == {"cancelled": count, "stopped": 0}, reply
    return time.perf_counter() - started


async def small_tags(queue):
    """The median µs to cancel one."""
    for n in range(CANCELS):
        await add_tagged(queue, SMALL_TAG, [f"user:{n}"])
    return 1e6 * statistics.median(
        [await cancel(queue, f"user:{n}", SMALL_TAG) for n in range(CANCELS)]
    )


async def large_tag(queue, tags_each):
    """The seconds to cancel it, and the ms of the slowest script."""
    await add_tagged(queue, LARGE_TAG, [f"campaign:{n}" for n in range(tags_each)])
    meter = Meter(queue.redis.client)
    meter.read()
    meter.steps.append(step := Step("cancel"))
    seconds = await cancel(queue, "campaign:0", LARGE_TAG)
    meter.read()
    return seconds, step.slowest


async def measure_repeats():
    trials = {kind: partial(drain_rate, kind) for kind in (Ours, Renewals, TaggedRenewals)}
    runs = await interleaved(trials | {"catching up": catching_up})
    count, tagged = scaled(Ours.burst), ratios(runs[TaggedRenewals], runs[Ours])
    return [
        Figure(f"Drain rate, {count:,} plain items", runs[Ours], "items/s"),
        Figure(f"Drain rate, {count:,} monthly series", runs[Renewals], "items/s"),
        Figure("Series against plain", ratios(runs[Renewals], runs[Ours]), "times", at_least=0.5),
        Figure("The same, each with its own tag and end", tagged, "times", at_least=0.5),
        Figure(f"One series catching up {MISSED:,} runs", runs["catching up"], "runs/s"),
    ]


async def measure_declaring():
    runs = await interleaved({name: partial(declaring, each) for name, each in SHAPES.items()})
    plain = runs.pop("plain")
    return [
        Figure("A plain item through `POST /batch`", plain, "µs"),
        *(
            Figure(f"With {name}, against that", ratios(runs[name], plain), "times")
            for name in runs
        ),
    ]


async def measure_tags():
    async with AsyncExitStack() as stack:
        queues = {}
        for depth in DEPTHS:
            queue = await stack.enter_async_context(Ours(stack.enter_context(fresh_redis())))
            for first in range(0, depth, 10_000):  # so that the index is as deep as the queue
                await add_tagged(queue, min(10_000, depth - first), [f"shop:{first}"])
            await stack.enter_async_context(queue.worker())
            queues[depth] = queue
        shallow, deep = DEPTHS
        small = await interleaved({depth: partial(small_tags, queues[depth]) for depth in DEPTHS})
        large = await interleaved({n: partial(large_tag, queues[deep], n) for n in (1, 8)})

    figures = [
        *(Figure(f"Cancel a tag of {SMALL_TAG}, {n:,} pending", small[n], "µs") for n in DEPTHS),
        Figure("Cost of that cancel", ratios(small[deep], small[shallow]), "times", at_most=1.5),
    ]
    for tags_each, runs in large.items():
        seconds, slowest = map(list, zip(*runs, strict=True))
        name = f"Cancel a tag of {LARGE_TAG:,}, {deep:,} pending, {tags_each} on each"
        figures.append(Figure(name, seconds, "s", at_most=10))
        figures.append(Figure("Its slowest script", slowest, "ms", at_most=LIMIT_MS))
    return figures


async def measure():
    return [*await measure_repeats(), *await measure_declaring(), *await measure_tags()]
