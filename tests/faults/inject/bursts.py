"""Much at one instant. Each is laid while the queue is suspended, so that all of it is there."""

import asyncio
from dataclasses import replace

from delayqueue.spec import quantity
from delayqueue_operator.resources.deployment import _QUEUE_SIZE
from tests.faults.client import HOUR
from tests.faults.history import Call, Series, now
from tests.faults.rig import KEYS
from tests.support import stores
from tests.support.stores import shards_of

MIB = 1 << 20
POD_MEMORY = quantity.amount(_QUEUE_SIZE.limits["memory"])


async def _schedule(rig, count, *, per_batch=1000, **options):
    ids, at = rig.client.new_ids("burst", count), now()
    for start in range(0, count, per_batch):
        await rig.client.schedule(ids[start : start + per_batch], at=at, **options)
    return ids


async def one_millisecond(rig):
    count = rig.scaled(100_000)
    async with rig.fault(f"{count:,} due in one millisecond", may_repeat=False), rig.suspended():
        ids = await _schedule(rig, count)
    await rig.arrived(ids)


async def leases_ending_together(rig):
    """We lease them ourselves, as pods that then die would have."""
    count = rig.scaled(10_000)
    _, namespace, name, _ = KEYS.prefix.split(":")
    store = stores.new_store(rig.redis.server.url, namespace=namespace, name=name)
    async with rig.fault(f"{count:,} leases ending together", may_repeat=False), rig.suspended():
        ids = await _schedule(rig, count)
        await stores.claim_all(store)
        await store.page(state="inFlight", after=None, limit=1)  # which splits the batches
        key, client = (await shards_of(store))[0].keys["leases"], rig.redis.server.client
        assert (
            client.zadd(key, dict.fromkeys(ids, (now() + 1500) * 1000), xx=True, ch=True) == count
        )
        await store.close()
    await rig.arrived(ids)


async def large_bodies(rig):
    count = rig.scaled(500)
    async with rig.fault(f"{count} bodies of 1 MiB", may_repeat=False), rig.suspended():
        ids = await _schedule(rig, count, per_batch=15, size=MIB)
    await rig.arrived(ids)
    peak = max(pod.peak_memory() for pod in rig.pods)
    rig.notes.append(
        f"With {count} bodies of 1 MiB due at once, the pod's memory peaked at "
        f"{peak // MIB} MiB of its {POD_MEMORY // MIB:.0f} MiB."
    )
    assert peak < POD_MEMORY, rig.notes[-1]


async def series_together(rig):
    """Each has missed three runs. Both pods stop as they settle a batch, and one wakes too late."""
    count, start = rig.scaled(20_000), now() - 2 * HOUR
    ids, story = rig.client.new_ids("series", count), Series(start, HOUR, awaited=start + 2 * HOUR)
    killed, frozen = rig.pods
    async with rig.fault(f"{count:,} series due together"):
        async with rig.suspended():
            for first in range(0, count, 1000):
                some = ids[first : first + 1000]
                call = await rig.client.declare_many(some, story, tag=ids[0])
                rig.history.series |= {each: replace(story, declarations=[call]) for each in some}
            for pod in rig.pods:
                pod.set_trap("acknowledge")
        for pod in rig.pods:
            await rig.until(pod.caught_with)
        await killed.kill()
        await killed.start()
        await asyncio.sleep(rig.lease + 0.3)
        await frozen.thaw()
    await rig.arrived(ids, due=story.awaited)
    assert sum((await rig.client.cancel_tag(ids[0], ())).values()) == count
    for each in ids:
        rig.history.series[each].cancel = Call("cancel", 1, now(), status=200, ended=now())
