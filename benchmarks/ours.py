"""delayqueue as a contender: loaded through the store, and drained by real `delayqueue run`s."""

import asyncio
import itertools
import random
import time
from contextlib import AsyncExitStack, asynccontextmanager

from benchmarks.contender import DAY, Contender
from benchmarks.peers.load import item_id
from benchmarks.rig import BODY, cpu_seconds, now, queue_on, until_quiet
from delayqueue.item import NO_EXTRAS, Draft, Form, Item, When
from tests.support.stores import new_store, shards_of

_BODY = BODY.encode()


class Pods(Contender):
    """A version of delayqueue. While it works, `runs` holds its processes."""

    runs = ()

    def __init__(self, redis, **spec):
        super().__init__(redis)
        self.spec = spec

    def key(self, role):
        raise NotImplementedError

    async def add(self, count, start, per_second=0):
        seconds = await super().add(count, start, per_second)
        self._cpu_when_loaded = self._cpu()
        return seconds

    def cpu_since_loading(self):
        return self._cpu() - self._cpu_when_loaded

    def _cpu(self):
        return sum(cpu_seconds(run.process.pid) for run in self.runs)

    async def until_quiet(self):
        await until_quiet(self.redis)


class Ours(Pods):
    name = "delayqueue"
    extras = NO_EXTRAS  # of the items that it adds

    def __init__(self, redis, *, pods=1, **spec):
        super().__init__(redis, **spec)
        self._pods = pods
        self.store = new_store(redis.spec, name="orders", namespace="default")
        self.store._upkeep.packer.nudge = lambda: None  # background work is left to the pods

    def extras_of(self, id_):
        return self.extras

    async def put(self, load):
        started = time.monotonic()
        await self._put_all((id_, When(due, relative=False)) for id_, due in load)
        return time.monotonic() - started

    async def fill(self, count, *, ahead=DAY):
        start, first = now() + ahead, self.loaded
        self.loaded += count
        seconds = [When(start + n // 10, relative=False) for n in range(0, count, 1000)]
        await self._put_all((item_id(first + n), seconds[n // 1000]) for n in range(count))
        await self.store.pack()

    async def _put_all(self, rows):
        async def loader():
            while batch := list(itertools.islice(rows, 500)):
                drafts = [
                    Draft(
                        Item(id_, _BODY, Form.TEXT, random.randbytes(8), self.extras_of(id_)), when
                    )
                    for id_, when in batch
                ]
                assert all(each.created for each in await self.store.put(drafts))

        await asyncio.gather(loader(), loader(), loader())

    @asynccontextmanager
    async def worker(self):
        async with AsyncExitStack() as stack:
            self.runs = [
                await stack.enter_async_context(queue_on(self.redis, **self.spec))
                for _ in range(self._pods)
            ]
            yield
            self.runs = ()

    def key(self, role):
        return self.shards[0].keys[role]

    def in_flight(self):
        client = self.redis.client
        return client.zcard(self.key("leases")) + client.zcard(self.key("batches"))

    async def __aenter__(self):
        self.shards = await shards_of(self.store)
        return self

    async def __aexit__(self, *_):
        await self.store.close()


class CountedByStore(Pods):
    """For any sink: an item has arrived when the store counts it as delivered."""

    _forgotten = 0

    def arrived(self):
        delivered = self.redis.client.hget(self.key("state"), "delivered")
        return int(delivered or 0) - self._forgotten

    def forget_arrivals(self):
        self._forgotten += self.arrived()

    def finished(self):
        return now()


class OursToSink(CountedByStore, Ours):
    pass
