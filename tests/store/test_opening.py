"""Whose a store is, whether Redis has lost it, and how its format is raised."""

import os

import pytest
from redis.crc import key_slot

from delayqueue.store import StoreChanged, StoreTaken, silence
from delayqueue.store.errors import Upgrading
from delayqueue.store.packing import packer
from tests.store.test_packing import fill, loose, orders
from tests.support.processes import eventually
from tests.support.stores import (
    HOUR,
    claim,
    draft,
    dump,
    list_all,
    new_store,
    only_on,
    shard_for,
    totals,
)


@pytest.fixture
async def open_store(any_redis):
    """Opens stores of one name, unless given another."""
    opened, own_name = [], os.urandom(6).hex()

    def open_store(cluster="local", name=own_name, former=None, **redis):
        opened.append(new_store(any_redis.spec | redis, name=name, cluster=cluster, former=former))
        return opened[-1]

    yield open_store
    for store in opened:
        await store.close()


@pytest.fixture
def time_passes(monkeypatch):
    return lambda: monkeypatch.setattr(silence, "SILENT_AFTER", 0)


def client_of(redis, key):
    return redis.primary_of(key_slot(key.encode())).client


@pytest.mark.parametrize("intruder", ["staging", "local"])
async def test_another_environment_is_refused_and_changes_nothing(open_store, any_redis, intruder):
    own = open_store("production")
    await own.put([draft("a")])
    before = dump(any_redis, f"{own.keys.prefix}*")
    other = open_store(intruder)

    for attempt in (other.put([draft("b")]), other.cancel("a"), claim(other, "a")):
        with pytest.raises(StoreTaken, match=r"redis\.takeOverFrom: production"):
            await attempt

    assert dump(any_redis, f"{own.keys.prefix}*") == before


async def test_a_store_that_is_taken_over_stops_its_last_owner(open_store):
    old = open_store("old")
    await old.put([draft("a")])

    assert await open_store("new", takeOverFrom="old").get("a")

    with pytest.raises(StoreTaken):
        await old.inspect()
    with pytest.raises(StoreTaken):
        await claim(old, "a")


async def test_a_renamed_cluster_takes_over_its_own_stores_and_no_others(open_store):
    await open_store("east").put([draft("a")])

    with pytest.raises(StoreTaken):
        await open_store("west", former="north").inspect()
    assert await open_store("west", former="east", takeOverFrom="south").get("a")
    assert await open_store("west").get("a")


async def test_a_shared_store_serves_both(open_store):
    blue, green = open_store("blue"), open_store("green", shareWith="blue")
    await blue.put([draft("a")])
    await green.put([draft("b")])

    await blue.inspect()
    assert await totals(blue) == await totals(green) == (0, 2, 0, 0)


async def test_a_key_prefix_keeps_environments_apart(open_store):
    await open_store("production").put([draft("a")])

    assert not await open_store("staging", keyPrefix=os.urandom(6).hex()).get("a")


async def test_a_renamed_queue_gets_its_items_once_the_old_name_has_stopped(
    open_store, time_passes
):
    old = open_store()
    await old.put([draft("a")])
    renamed = open_store(name="renamed", keyPrefix=old.keys.prefix.removesuffix(":"))
    with pytest.raises(StoreTaken, match="is using this store"):
        await renamed.get("a")

    time_passes()

    assert await renamed.get("a")


async def test_a_redis_that_comes_back_empty_is_noticed_and_told_to_later_pods(
    own_store, redis_server
):
    await own_store.put([draft("a")])
    first_id = own_store.id
    assert own_store.last_loss is None
    redis_server.client.flushall()

    await own_store.put([draft("b")])

    later = new_store(redis_server.url, name="orders")
    await later.inspect()
    await later.close()
    assert own_store.last_loss == later.last_loss
    assert own_store.last_loss[1] == first_id != own_store.id


@only_on("cluster")
async def test_the_loss_of_one_shard_is_noticed(store, any_redis):
    await store.put([draft("a")])
    await store.inspect()
    keys = (await shard_for(store, "a")).keys
    client_of(any_redis, keys["state"]).delete(*keys.values())

    assert await totals(store) == (0, 0, 0, 0)
    assert store.last_loss


async def test_an_export_that_spans_a_loss_fails(own_store, redis_server):
    await own_store.put([draft(f"{n}", HOUR) for n in range(1500)])
    page = await own_store.export(None)
    redis_server.client.flushall()

    with pytest.raises(StoreChanged):
        await own_store.export(page.cursor)


async def test_format_1_is_served_and_raised_only_once_its_pods_have_stopped(
    open_store, any_redis, time_passes
):
    store = open_store("production")
    meta, client = store.keys.meta, client_of(any_redis, store.keys.meta)
    shards = 16 if any_redis.spec.get("cluster") else 1
    client.hset(meta, mapping={"format": 1, "id": "old", "shards": shards})
    await store.put([draft("a")])
    await claim(store, "a")

    for _ in range(3):
        assert client.hsetnx(meta, "shards", shards)  # as a released pod does every two seconds
        await store.inspect()
        with pytest.raises(Upgrading):
            await store.put([draft("a", HOUR)])
    assert client.hget(meta, "format") == b"1"

    time_passes()
    await store.inspect()

    assert client.hmget(meta, "format", "id", "owner") == [b"2", b"old", b"production"]
    assert (await store.put([draft("a", HOUR)]))[0].created


async def test_the_far_items_of_format_1_are_packed_while_it_serves(
    open_store, any_redis, time_passes, monkeypatch
):
    monkeypatch.setattr(packer, "LOOK_AFTER", 0.01)
    store = open_store("production")
    meta, shards = store.keys.meta, 16 if any_redis.spec.get("cluster") else 1
    client_of(any_redis, meta).hset(meta, mapping={"format": 1, "id": "old", "shards": shards})
    drafts = orders(200 * shards)
    await fill(store, drafts)
    await store.pack()
    assert await loose(store) == len(drafts), "the pods of format 1 cannot read pages"
    before = await list_all(store)
    await eventually(store._upkeep.packer._task.done)  # so no write's nudge is left to pack them

    time_passes()
    await store.inspect()
    await store.tidy()

    async def serves_until_packed():
        assert await store.get(before[0].item.id) == before[0]
        return not await loose(store)

    await eventually(serves_until_packed)
    assert await list_all(store) == before


@pytest.mark.parametrize(("back_ms", "is_lost"), [(60_000, True), (2000, False)])
async def test_a_redis_that_comes_back_from_an_old_snapshot_is_noticed(
    own_store, redis_server, back_ms, is_lost
):
    await own_store.inspect()
    first = own_store.id
    redis_server.client.hincrby(own_store.keys.meta, "usedAt", -back_ms)

    await own_store.inspect()

    assert (own_store.id != first) == is_lost
    assert (own_store.last_loss or (0, None))[1] == (first if is_lost else None)


async def test_a_guest_that_finds_a_lost_store_first_does_not_make_it_its_own(redis_server):
    owner = new_store(redis_server.url, name="orders", cluster="blue")
    guest = new_store(
        {"url": redis_server.url, "shareWith": "blue"}, name="orders", cluster="green"
    )
    await owner.inspect()
    await guest.inspect()
    redis_server.client.flushall()

    await guest.put([draft("a")])

    assert await owner.inspect() is None
    await owner.close()
    await guest.close()
