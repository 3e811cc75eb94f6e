"""A large lease is kept as one batch, and every answer is as if its items were leased singly."""

import asyncio

import pytest

from delayqueue.item import Repeat, Selection
from delayqueue.store import Wanted
from delayqueue.store.scripts import BATCH_FROM
from tests.support import stores
from tests.support.stores import HOUR, PAST, acknowledge, command, draft, list_all

IDS = [f"order-{n}" for n in range(BATCH_FROM)]


@pytest.fixture
async def store(any_redis):
    store = stores.new_store(any_redis.spec, shards=1)
    await store.put([*map(draft, IDS), draft("waits", HOUR)])
    yield store
    await store.close()


async def batches(store):
    return await command(store, "waits", "ZCARD", "batches")


async def claim_batch(store, *, length=60):
    before, lease = await batches(store), await stores.claim(store, "waits", length=length)
    assert await batches(store) == before + 1
    return lease


async def test_a_batch_counts_as_in_flight_and_ends_in_the_history(store):
    lease = await claim_batch(store)
    assert (await stores.count(store)).in_flight == len(IDS)

    await acknowledge(store, lease)
    await acknowledge(store, lease)  # as after a lost reply

    counts = await stores.count(store)
    assert (counts.scheduled, counts.in_flight, counts.delivered) == (1, 0, len(IDS))
    assert (await store.past(IDS[-1])).ending.outcome == "delivered"


async def test_requests_for_other_items_leave_it_whole(store):
    await claim_batch(store)

    assert (await store.get("waits")).state == "scheduled"
    await store.replace(draft("new", HOUR))
    assert (await store.cancel("waits")).outcome == "cancelled"
    assert (await store.cancel("unknown")).outcome is None

    assert await batches(store) == 1


async def test_a_step_on_another_lease_leaves_it_whole(store):
    await claim_batch(store)
    await store.put([draft("single")])

    await acknowledge(store, await stores.claim(store, "single"))

    assert await batches(store) == 1


@pytest.mark.parametrize("write", ["put", "replace"])
async def test_its_acknowledgement_spares_an_id_that_was_scheduled_again(store, write):
    lease, again = await claim_batch(store), draft(IDS[3], HOUR, b"again")
    await (store.put([again]) if write == "put" else store.replace(again))

    await acknowledge(store, lease)

    assert sorted(each.item.id for each in await list_all(store)) == [IDS[3], "waits"]


async def test_cancelling_all_stops_it(store):
    await claim_batch(store)

    totals = (await store.cancel_many(Selection())).totals

    assert totals == {"stopped": len(IDS), "cancelled": 1}
    assert await stores.is_empty(store)


async def test_its_end_is_waited_for_and_then_fences_its_holder_off(store):
    first = await claim_batch(store, length=0.2)
    while not (claim := await store.claim(0, Wanted(500), length=60)).lease:
        assert claim.wait <= 0.21
        await asyncio.sleep(claim.wait)
    assert len(claim.lease.items) == len(IDS)

    await acknowledge(store, first)
    counts = await stores.count(store)
    assert (counts.in_flight, counts.delivered) == (len(IDS), 0)
    await acknowledge(store, claim.lease)
    assert (await stores.count(store)).in_flight == 0


async def test_no_script_has_to_split_more_than_a_few(store):
    await store.put([draft(f"more-{n}", PAST) for n in range(20 * BATCH_FROM)])

    for _ in range(20):
        await stores.claim(store, "waits", limit=BATCH_FROM)

    assert await batches(store) == 16
    assert (await stores.count(store)).in_flight == 20 * BATCH_FROM


async def test_each_series_in_a_batch_goes_on_to_its_own_next_run(store):
    start = (await stores.count(store)).now - 1000
    hours = {f"series-{n}": n % 3 + 1 for n in range(30)}
    repeats = {name: Repeat(every=f"{count}h") for name, count in hours.items()}
    repeats["last"] = Repeat(every="1h", count=1)
    await store.put(
        [
            draft(name, stores.at(start), name.encode(), repeat=each)
            for name, each in repeats.items()
        ]
    )
    lease = await claim_batch(store)

    for _ in range(2):  # as after a lost reply; and sends may end in any order
        await store.acknowledge([(lease, lease.items[::-1])])

    assert await command(store, "waits", "ZCARD", "unfiled") == 1, "it was split"
    left = {e.item.id: (e.item.body.decode(), e.item.due) for e in await list_all(store)}
    del left["waits"]
    assert left == {name: (name, start + count * 3_600_000) for name, count in hours.items()}
    assert await command(store, "waits", "ZCARD", "tagged") == len(hours)
    assert (await store.past("last")).ending.due == start


@pytest.mark.parametrize("change", ["edit", "cancel"])
async def test_a_series_that_changes_during_its_batch_is_not_brought_back_as_it_was(store, change):
    start, hourly = stores.at((await stores.count(store)).now - 1000), Repeat(every="1h")
    await store.put([draft(name, start, b"old", repeat=hourly) for name in ("changed", "other")])
    lease, edit = await claim_batch(store), draft("changed", start, b"new", repeat=hourly)
    await (store.replace(edit) if change == "edit" else store.cancel("changed"))

    await acknowledge(store, lease)

    left = {e.item.id: e.item.body for e in await list_all(store) if e.item.extras.repeat}
    assert left == {"other": b"old"} | ({"changed": b"new"} if change == "edit" else {})
    assert (await stores.count(store)).in_flight == 0
