"""What it costs to ask the history as that grows, and to check a caller's role."""

import random
import statistics
import time
from contextlib import AsyncExitStack
from functools import partial

from benchmarks.figures import Figure, ratios
from benchmarks.ours import Ours
from benchmarks.peers.load import item_id
from benchmarks.rig import cpu_seconds, fresh_redis, interleaved, now, scaled
from delayqueue.spec.queue import HistorySpec
from tests.support.processes import eventually
from tests.support.run import Run, queue_manifest
from tests.support.tokens import as_role, mount_tokens

ENDINGS = scaled(1000), scaled(HistorySpec().max_items)
REQUESTS = scaled(2000)


async def look_up(queue):
    """The median µs to ask how one of its ids ended."""
    seconds = []
    for n in random.choices(range(queue.loaded), k=REQUESTS):
        started = time.perf_counter()
        _, reply = await queue.runs[0].call("GET", f"/history/{item_id(n)}")
        seconds.append(time.perf_counter() - started)
        assert reply["outcome"] == "delivered", reply
    return statistics.median(seconds) * 1e6


async def measure_history():
    async with AsyncExitStack() as stack:
        trials = {}
        for count in ENDINGS:
            redis = stack.enter_context(fresh_redis())
            queue = await stack.enter_async_context(Ours(redis))
            await queue.add(count, now())
            await stack.enter_async_context(queue.worker())
            await eventually(queue.runs[0].is_empty, timeout=300)
            await look_up(queue)  # which files the burst's endings
            await queue.until_quiet()
            trials[count] = partial(look_up, queue)
        runs = await interleaved(trials)
    few, many = ENDINGS
    return [
        *(Figure(f"`GET /history/{{id}}`, {n:,} endings", runs[n], "µs") for n in ENDINGS),
        Figure("Cost of that look-up", ratios(runs[many], runs[few]), "times", at_most=1.5),
    ]


async def cpu_of_a_get(*, with_roles):
    """In µs."""
    with fresh_redis() as redis:
        options = ["--tokens-dir", mount_tokens(redis.directory)] if with_roles else []
        async with Run(redis.directory, queue_manifest(redis=redis.spec), options=options) as run:
            run.http.headers.update(as_role("app") if with_roles else {})
            await run.schedule([{"id": "a", "body": 1, "delay": "1h"}])
            before = cpu_seconds(run.process.pid)
            for _ in range(REQUESTS):
                assert (await run.call("GET", "/items/a"))[0] == 200
            return (cpu_seconds(run.process.pid) - before) * 1e6 / REQUESTS


async def measure():
    cpu = await interleaved({has: partial(cpu_of_a_get, with_roles=has) for has in (False, True)})
    return [
        *await measure_history(),
        Figure("The pod's CPU for a `GET` of an item, with no token", cpu[False], "µs"),
        Figure("With a role's token, against that", ratios(cpu[True], cpu[False]), "times"),
    ]
