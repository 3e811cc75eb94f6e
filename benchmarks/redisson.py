"""Taking items from Redisson's keys, beside Redisson's own way of doing it."""

import asyncio
import random
import statistics
import time
from functools import partial

from benchmarks.figures import Figure, percentile, ratios
from benchmarks.rig import (
    BODY,
    arrivals,
    fresh_redis,
    interleaved,
    lateness_of,
    queue_on,
    scaled,
    until_arrived,
)
from tests.support.redisson import Producer, member

PENDING = scaled(100_000)
NOT_DUE = PENDING // 5
STEADY = PENDING // 25


def shuffled(start, count=PENDING):
    dues = [start + n % 1000 for n in range(count)]
    random.Random(1).shuffle(dues)
    return {member(BODY): due for due in dues}


def slowest_script(redis):
    """In ms."""
    return max((entry["duration"] for entry in redis.client.slowlog_get(-1)), default=0) / 1000


async def drain(*, behind=0):
    """Seconds from the first due time to the last arrival, and the slowest script.

    Due times are shuffled over one second. `behind` more items, never due, are mixed in.
    """
    with fresh_redis("--slowlog-log-slower-than", "1000", "--slowlog-max-len", "100000") as redis:
        java = Producer(redis.client, "ORDERS")
        async with queue_on(redis, redisson={"queue": java.name}):
            start = java.now() + 4000
            dues = [*shuffled(start).items(), *((member(BODY), start * 2) for _ in range(behind))]
            random.Random(2).shuffle(dues)
            java.offer_all(dict(dues))
            assert java.now() < start, "loading ran past the due time"
            redis.client.slowlog_reset()
            await until_arrived(redis, PENDING)
            slowest = slowest_script(redis)
        assert len(java.waiting()) == behind
        return (max(at for _, at in arrivals(redis)) - start) / 1000, slowest


def seconds_for_each_lrem(left):
    """Redisson's transfer alone, with no sink, while that many items are left."""
    with fresh_redis() as redis:
        java = Producer(redis.client, "ORDERS")
        java.offer_all(shuffled(1, left))
        started = time.monotonic()
        moved = sum(java.transfer() for _ in range(5))
        return (time.monotonic() - started) / moved


async def drain_by_lrem():
    """Seconds for the whole, extrapolated from the middle of each fifth: it would take minutes."""
    lefts = [PENDING * tenths // 10 for tenths in (9, 7, 5, 3, 1)]
    return PENDING * statistics.mean(map(seconds_for_each_lrem, lefts))


async def steady(count=STEADY):
    """p99 lateness in ms, with an offer each millisecond and a delay of 100 s."""
    with fresh_redis() as redis:
        java = Producer(redis.client, "ORDERS")
        async with queue_on(redis, redisson={"queue": java.name}):
            start = java.now() + 3000
            java.offer_all({member(BODY): start + n for n in range(PENDING)})
            for due in range(start, start + count):
                if (early := due / 1000 - time.time()) > 0:
                    await asyncio.sleep(early)
                java.offer(member(BODY), due + PENDING)
            await until_arrived(redis, count)
        return percentile(lateness_of(redis)[:count], 0.99)


async def measure():
    trials = [drain, drain_by_lrem, partial(drain, behind=NOT_DUE), steady]
    plain, baseline, mixed, p99s = (await interleaved(dict(enumerate(trials)))).values()
    seconds, slowest = zip(*plain, strict=True)
    mixed_seconds, mixed_slowest = zip(*mixed, strict=True)
    return [
        Figure(
            f"{PENDING:,} in random due order: one `LREM` each, no sink (extrapolated)",
            baseline,
            "s",
        ),
        Figure("The same, delivered by us", seconds, "s"),
        Figure("Speed-up", ratios(baseline, seconds), "times", at_least=20),
        Figure("Slowest script", slowest, "ms", at_most=10),
        Figure(f"The same, mixed with {NOT_DUE:,} that are not due", mixed_seconds, "s"),
        Figure("Slowest script then", mixed_slowest, "ms"),
        Figure(f"p99 lateness at 1,000/s, one delay, {PENDING:,} pending", p99s, "ms", at_most=50),
    ]
