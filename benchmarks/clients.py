"""What the Python and Java clients add to the same requests, sent ready-made one after another."""

import http.client
import json
import time
from datetime import timedelta
from functools import partial

from benchmarks.accepting import encoded_batches
from benchmarks.figures import Figure, ratios
from benchmarks.rig import BODY, ROOT, fresh_redis, interleaved, output_of, queue_on, scaled
from delayqueue_client import AsyncQueue, NewItem, Queue
from tests.support.java import compile_java

SINGLES, MANY = scaled(5000), scaled(100_000)
HOUR = timedelta(hours=1)
BARE = "Ready-made requests, by `http.client`"


def new_items():
    return (NewItem(f"many-{n}", BODY, delay=HOUR) for n in range(MANY))


def seconds_of(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


async def bare(run):
    connection = http.client.HTTPConnection("127.0.0.1", run.port)

    def post(path, bodies):
        for n, body in enumerate(bodies):
            connection.request("POST", run.url + path, body, {"Idempotency-Key": f"{path}-{n}"})
            response = connection.getresponse()
            assert response.status in (200, 201), response.read()
            response.read()

    singles = [{"id": f"single-{n}", "body": BODY, "delay": "1h"} for n in range(SINGLES)]
    return (
        seconds_of(partial(post, "/items", [json.dumps(each).encode() for each in singles])),
        seconds_of(partial(post, "/batch", encoded_batches(MANY, delay="1h"))),
    )


async def plain(run):
    def singles():
        for n in range(SINGLES):
            queue.schedule(f"single-{n}", BODY, delay=HOUR)

    with Queue("orders", url=run.root) as queue:
        return seconds_of(singles), seconds_of(lambda: queue.schedule_many(new_items()))


async def with_asyncio(run):
    async with AsyncQueue("orders", url=run.root) as queue:
        started = time.perf_counter()
        for n in range(SINGLES):
            await queue.schedule(f"single-{n}", BODY, delay=HOUR)
        between = time.perf_counter()
        await queue.schedule_many(new_items())
        return between - started, time.perf_counter() - between


async def java(run):
    """Its second round, when the JVM has compiled the calls."""
    classes = run.directory
    compile_java(
        classes, *ROOT.glob("clients/java/src/main/**/*.java"), ROOT / "benchmarks/Calls.java"
    )
    output = await output_of("java", "-cp", classes, "Calls", run.root, SINGLES, MANY)
    return tuple(map(float, output.splitlines()[-1].split()))


async def on_a_new_queue(client):
    """The µs for a single item, and for one of many."""
    with fresh_redis() as redis:
        async with queue_on(redis) as run:
            singles, many = await client(run)
            assert (await run.report())["scheduled"] == (SINGLES + MANY) * (1 + (client is java))
    return singles * 1e6 / SINGLES, many * 1e6 / MANY


async def measure():
    clients = {BARE: bare, "Python": plain, "Python with asyncio": with_asyncio, "Java": java}
    runs = await interleaved(
        {name: partial(on_a_new_queue, each) for name, each in clients.items()}
    )
    figures = []
    for place, what in enumerate(["one item a call", f"each of {MANY:,} in one call"]):
        micros = {name: [run[place] for run in runs[name]] for name in clients}
        figures.append(Figure(f"{BARE}: {what}", baseline := micros.pop(BARE), "µs"))
        for name, each in micros.items():
            figures.append(Figure(f"{name}, against that", ratios(each, baseline), "times"))
    return figures
