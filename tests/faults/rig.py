"""One run: a Redis, a sink and some pods, the faults that befall them, and its history."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from random import Random

import aiohttp

from delayqueue.spec.queue import HistorySpec
from delayqueue.store.keys import Keys
from tests.faults import backends, recorders, workload
from tests.faults.client import Client
from tests.faults.history import Fault, History, Left, now, version_in
from tests.faults.pod import Pod
from tests.support.processes import eventually
from tests.support.run import queue_manifest

KEYS = Keys("dq:default:orders")
GIVE_UP_AFTER = 120  # seconds; only the checker judges whether something came soon enough
REQUEST_TIMEOUT = 30
LOOK_UP_EVERY = 20  # of the ids that were only scheduled; any other is always looked up
LOOK_UPS_AT_ONCE = 16


@dataclass(frozen=True, kw_only=True)
class Scenario:
    faults: Sequence[Callable]  # in a seeded order, once in each round
    rounds: int = 1
    finale: Sequence[Callable] = ()  # faults that cannot be undone
    items: int = 0  # the least that the load schedules
    rate: int = 0  # its items a second; 0 for no load
    backend: Callable = backends.plain
    sink: Callable = recorders.stream
    pods: int = 3
    lease: int = 2  # seconds
    packs: bool = False  # whether pods pack even the items that are a moment away
    spec: dict = field(default_factory=dict)
    prepare: Callable | None = None  # given the rig, before the pods start


class Rig:
    def __init__(self, scenario, directory, *, seed, scale):
        self.history = History()
        self.notes = []  # what a fault has measured
        self.random = Random(seed)
        self.directory = directory
        self.scale = scale
        self.lease = scenario.lease
        self.pods = []

    def scaled(self, count):
        return max(round(count * self.scale), 1)

    @asynccontextmanager
    async def fault(self, name, *, may_repeat=True):
        began = now()
        yield
        self.history.faults.append(Fault(name, began, now(), may_repeat))

    async def until(self, check):
        return await eventually(check, timeout=GIVE_UP_AFTER)

    async def arrived(self, ids, *, due=0):
        """`due` names the run of a series to wait for."""
        waiting, arrivals = list(ids), self.history.arrivals

        async def all_are_in():
            await self.sink.collect()
            while waiting and any(a.confirmed and a.due >= due for a in arrivals[waiting[-1]]):
                waiting.pop()
            return not waiting

        await self.until(all_are_in)

    async def resumed(self):
        """Until new items get through. They are in the history, so the checker times them."""
        ids = self.client.new_ids("probe", 100)
        async with asyncio.timeout(GIVE_UP_AFTER):
            await self.client.schedule(ids, delay=0)
        await self.arrived(ids)

    @asynccontextmanager
    async def suspended(self):
        for pod in self.pods:
            pod.write(queue_manifest(**self.spec, suspend=True))
        for pod in self.pods:
            await self.until(lambda: pod.has_reason("Suspended"))  # noqa: B023
        yield
        for pod in self.pods:
            pod.write(queue_manifest(**self.spec))

    def write_secret(self, name, value):
        """Returns its reference."""
        path = self.directory / "secrets" / name / "password"
        path.parent.mkdir(exist_ok=True)
        path.with_suffix(".new").write_text(value)
        path.with_suffix(".new").replace(path)
        return {"name": name, "key": "password"}

    async def drain(self):
        async def nothing_is_near():
            _, report = await self.pods[0].call("GET", "?step=30s&steps=1")
            near = report.get("forecast", {}).get("counts")
            return (report.get("due"), report.get("inFlight"), near) == (0, 0, [0])

        await self.until(nothing_is_near)
        self.history.ended, query = now(), {"limit": 1000}
        while query.get("cursor", True):
            status, page = await self.pods[0].call("GET", "/items", params=query)
            assert status == 200, page
            for item in page["items"]:
                version = version_in(item.get("body", ""), item["id"], item.get("headers"))
                self.history.left[item["id"]] = Left(version, item["state"])
            query["cursor"] = page["cursor"]
        await self.sink.collect()
        for tag, group in self.history.groups.items():
            _, group.indexed = await self.client.with_tag(tag)

    async def read_endings(self):
        """Asks the queue's own history about the run's ids."""
        stories = self.history.calls
        if len(stories) > HistorySpec().max_items // 2:  # a shard may have reached its share
            self.history.kept_from = now()
        ids = (
            item_id
            for n, (item_id, calls) in enumerate(stories.items())
            if len(calls) > 1 or n % LOOK_UP_EVERY == 0
        )

        async def look_up():
            for item_id in ids:
                await self.client.look_up(item_id)

        await asyncio.gather(*(look_up() for _ in range(LOOK_UPS_AT_ONCE)))


async def play(scenario, directory, *, seed, scale=1.0, without=""):
    """Returns the rig, once the queue has drained and every process has ended."""
    rig = Rig(scenario, directory, seed=seed, scale=scale)
    async with AsyncExitStack() as stack:
        await _set_up(rig, scenario, stack, without)
        async with AsyncExitStack() as loaded:
            if scenario.rate:
                rate, least = max(int(scenario.rate * min(scale, 1)), 200), scenario.items * scale
                load = workload.load(
                    rig.client, rig.sink, rig.history, seed=seed, rate=rate, at_least=least
                )
                await loaded.enter_async_context(load)
            await rig.resumed()
            rounds = (scenario.faults for _ in range(rig.scaled(scenario.rounds)))
            plan = [fault for each in rounds for fault in rig.random.sample(each, len(each))]
            for fault in [*plan, *scenario.finale]:
                await fault(rig)
                await rig.resumed()
        await rig.drain()
        await rig.read_endings()
        for pod in rig.pods:
            assert pod.process.poll() is None, pod.stderr.read_text()
    return rig


async def _set_up(rig, scenario, stack, without):
    (rig.directory / "secrets").mkdir(parents=True)
    rig.redis = await stack.enter_async_context(scenario.backend(rig.directory))
    rig.sink = await stack.enter_async_context(scenario.sink(rig.history, rig.directory))
    rig.spec = {"redis": rig.redis.spec, "sink": rig.sink.spec, "lease": f"{rig.lease}s"}
    rig.spec |= scenario.spec
    if scenario.prepare:
        scenario.prepare(rig)
    for _ in range(scenario.pods):
        pod = Pod(rig.directory, queue_manifest(**rig.spec), without=without, packs=scenario.packs)
        rig.pods.append(await stack.enter_async_context(pod))
    for pod in rig.pods:
        await rig.until(lambda: pod.has_reason("Delivering"))  # noqa: B023
    rig.history.kept_from = now()
    http = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=REQUEST_TIMEOUT))
    await stack.enter_async_context(http)
    rig.client = Client(rig.history, http, list(rig.pods), Random(rig.random.random()))
