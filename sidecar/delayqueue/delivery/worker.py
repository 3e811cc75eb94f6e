"""One queue at work in this process: its store, mover, consumer and sink, put together."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import NoReturn

from msgspec.structs import replace

from delayqueue.delivery.alarm import Alarm
from delayqueue.delivery.burials import Burials
from delayqueue.delivery.claimer import Claimer
from delayqueue.delivery.consumer import Consumer
from delayqueue.delivery.counters import Counters
from delayqueue.delivery.failures import Failures
from delayqueue.delivery.health import Monitor
from delayqueue.delivery.holdings import Holdings
from delayqueue.delivery.mover import Mover
from delayqueue.delivery.outage import Outage
from delayqueue.delivery.rate_limit import RateLimit
from delayqueue.delivery.sending import Sending
from delayqueue.delivery.settler import Settlers
from delayqueue.delivery.source import decoder_of, source_of
from delayqueue.delivery.throughput import SAMPLE_EVERY, ThroughputMeter
from delayqueue.delivery.timetable import Timetable
from delayqueue.redis_client.errors import StoreError
from delayqueue.sinks.base import Sink
from delayqueue.spec.duration import seconds
from delayqueue.spec.queue import DelayQueue, QueueSpec
from delayqueue.spec.reasons import Trait
from delayqueue.spec.report import Forecast, Report
from delayqueue.store import Counts, Store
from delayqueue.util import times
from delayqueue.util.secrets import Secrets

COUNT_WITHIN = 1.5  # seconds, so that a report comes promptly even when Redis hangs


class Worker:
    """Builds the parts that deliver one queue, hands each its collaborators, and stops them."""

    def __init__(
        self,
        queue: DelayQueue,
        *,
        store: Store,
        sink: Sink,
        secrets: Secrets,
        tasks: asyncio.TaskGroup,
        holdings: Holdings,
    ) -> None:
        spec = queue.spec
        self.namespace = queue.namespace
        self.name = queue.name
        self.store = store
        self.source = source_of(spec, store)
        self.counters = Counters()
        self.outage = Outage(sink.concurrency)
        self.meter = ThroughputMeter()
        failures = Failures()
        self._alarm = Alarm()  # the mover's
        self.timetable = Timetable(self._alarm)
        self._rate_limit = RateLimit(store, spec.rate_limit)
        burials = Burials(queue.name, self.counters)
        self._settlers = Settlers(store, tasks, burials=burials, on_progress=self._alarm.ring)
        self.consumer = Consumer(
            sink=sink,
            spec=spec,
            decode=decoder_of(spec),
            settlers=self._settlers,
            outage=self.outage,
            failures=failures,
            burials=burials,
            counters=self.counters,
            tasks=tasks,
            timetable=self.timetable,
        )
        self._claimer = Claimer(
            store=store,
            source=self.source,
            consumer=self.consumer,
            outage=self.outage,
            rate_limit=self._rate_limit,
            lease_length=seconds(spec.lease),
        )
        self.mover = Mover(
            store=store,
            claimer=self._claimer,
            consumer=self.consumer,
            timetable=self.timetable,
            alarm=self._alarm,
            holdings=holdings,
            suspended=spec.suspend,
        )
        self.monitor = Monitor(
            queue,
            store=store,
            sink=sink,
            source=self.source,
            mover=self.mover,
            alarm=self._alarm,
            settlers=self._settlers,
            sending=Sending(store=store, outage=self.outage, failures=failures),
            secrets=secrets,
        )
        self._tasks = tasks
        self._moving: asyncio.Task[None] | None = None

    def start(self) -> None:
        """Begin to deliver. Call it last, as a start-up that fails later would cut sends short."""
        self._moving = self._tasks.create_task(self.mover.run())

    def follow(self, spec: QueueSpec) -> None:
        """Take up the two settings that change without a restart."""
        queue = self.monitor.queue
        spec = replace(queue.spec, suspend=spec.suspend, rate_limit=spec.rate_limit)
        self.monitor.queue = replace(queue, spec=spec)
        self._rate_limit.spec = spec.rate_limit
        self.mover.suspend(spec.suspend)

    async def rest(self, seconds: float) -> None:
        """Sleeps that long, or up to a minute while the queue is idle and is not edited."""
        await self._alarm.keep_pace(seconds)

    def is_stuck(self) -> bool:
        return self._alarm.is_stuck() or self._settlers.is_stuck()

    def report_without_counts(self) -> Report:
        limit = self.monitor.queue.spec.rate_limit
        return Report(
            namespace=self.namespace,
            name=self.name,
            health=self.monitor.health(),
            store_lost=self.monitor.store_loss(),
            redisson=self.source.findings if self.source else None,
            rate_limit=limit.per_second if limit else None,
            max_items=self.monitor.queue.spec.max_items,
        )

    async def report(self, *, step_ms: int = 0, steps: int = 0, start: int | None = None) -> Report:
        report = self.report_without_counts()
        with suppress(StoreError, TimeoutError):
            async with asyncio.timeout(COUNT_WITHIN):
                if not self.monitor.store_is_up:
                    await self.store.inspect()  # raises, unless Redis has come back since
                # Items move from Redisson to the store, so counting in this order misses none.
                outside = (
                    [await self.source.count(step_ms=step_ms, steps=steps, start=start)]
                    if self.source
                    else []
                )
                inside = await self.store.count(step_ms=step_ms, steps=steps, start=start)
            found = Counts.total([*outside, inside])
            # Items that wait out a backoff are late too, unless the fault is their own.
            is_failing = self.monitor.delivery_health().reason.has(Trait.SINK)
            return replace(
                report,
                health=self.monitor.health(),  # counting shows whether it is full
                durability=self.store.durability,
                store_id=self.store.id,
                store_lost=self.monitor.store_loss(),  # counting may just have found it
                scheduled=found.scheduled,
                due=found.due,
                in_flight=found.in_flight,
                dead=found.dead,
                in_redisson=next((each.scheduled + each.due for each in outside), None),
                delivered=found.delivered,
                retrying=found.retrying,
                oldest_retrying_seconds=found.oldest_retrying,
                lateness_seconds=max(found.lateness, found.oldest_retrying if is_failing else 0),
                now=times.show(found.now),
                forecast=Forecast(step_ms / 1000, list(found.coming)) if steps else None,
            )
        return report

    async def watch_throughput(self) -> NoReturn:
        """Feeds the meter while there is a backlog, so that a diagnosis need not wait for it."""
        while True:
            await self.rest(SAMPLE_EVERY)
            if self._claimer.has_backlog() or not self.consumer.room():
                self.meter.measure(await self.report(), time.monotonic())

    async def finish(self) -> None:
        """Lease no more, and wait for the sends under way."""
        await self._stop_moving()
        await self.consumer.finish()

    async def hand_back(self) -> None:
        """Lease no more, cut the sends under way short, and settle everything that is held."""
        await self._stop_moving()
        await self.consumer.hand_back()

    async def _stop_moving(self) -> None:
        self.mover.stop()
        if self._moving:
            await asyncio.wait([self._moving])


@asynccontextmanager
async def working(
    queue: DelayQueue,
    *,
    store: Store,
    sink: Sink,
    secrets: Secrets,
    holdings: Holdings | None = None,
) -> AsyncIterator[Worker]:
    """Yields an open worker, and fails if any of its tasks does. Leaving hands back leases."""
    async with AsyncExitStack() as stack:
        stack.push_async_callback(store.close)
        stack.push_async_callback(sink.close)
        tasks = await stack.enter_async_context(asyncio.TaskGroup())
        worker = Worker(
            queue,
            store=store,
            sink=sink,
            secrets=secrets,
            tasks=tasks,
            holdings=holdings or Holdings(),
        )
        await worker.monitor.open_store()
        monitor, wake = worker.monitor, worker.timetable.look_within
        loops = [monitor.watch_store(), monitor.watch_sink(), monitor.keep_tidy()]
        loops += [store.listen(wake), worker.watch_throughput()]
        if worker.source:
            loops.append(worker.source.listen(partial(wake, worker.source.shard, 0)))
        for loop in loops:
            stack.callback(tasks.create_task(loop).cancel)
        try:
            yield worker
        finally:
            await worker.hand_back()
