"""Packed items give the same answers as loose ones, in less memory."""

import asyncio
import json
import random
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from delayqueue.item import Choice, Selection
from delayqueue.store import Wanted, record
from delayqueue.store.packing import packer, pages
from delayqueue.store.scripts import lua
from tests.support import stores
from tests.support.processes import eventually
from tests.support.stores import at, command, count, draft, list_all, new_store, totals

DAY = 86_400_000
TOMORROW = time.time_ns() // 10**6 + DAY


@pytest.fixture(autouse=True)
def by_hand(monkeypatch):
    """Each test packs when it chooses to, and then packs everything."""
    monkeypatch.setattr(packer, "LOOK_AFTER", 3600)
    monkeypatch.setattr(packer, "FEWEST_LOOSE", 1)
    monkeypatch.setattr(packer, "LOOSE_SHARE", 0)
    monkeypatch.setattr(packer, "REST", 0)


def orders(number, *, first=0, spread=DAY, **extras):
    pick = random.Random(first)
    drafts = []
    for n in range(first, first + number):
        body = {"order": n, "user": pick.randrange(10**7), "note": "close it unless it is paid" * 5}
        due = at(TOMORROW + pick.randrange(spread))
        drafts.append(draft(f"order-{n:06}", due, json.dumps(body).encode(), **extras))
    return drafts


async def fill(store, drafts):
    for start in range(0, len(drafts), 1000):
        await store.put(drafts[start : start + 1000])


async def size_of(store, name, role):
    shards = await stores.shards_of(store)
    nodes = [await store.link.node_for(shard.keys[role]) for shard in shards]
    return sum([await node.call(name, s.keys[role]) for node, s in zip(nodes, shards, strict=True)])


async def loose(store):
    return await size_of(store, "ZCARD", "due")


async def answers(store):
    """All that a caller can ask about the whole queue."""
    forecast = await count(store, step_ms=600_000, steps=360, start=TOMORROW - 1234)
    exported = {each.item.id: each for each in await stores.export(store)}
    tagged = await store.tagged("spring", limit=1000)
    return forecast[:8], forecast.coming, await list_all(store, limit=700), exported, tagged[:3]


@pytest.fixture
def travel(monkeypatch):
    """Moves the clock of every script ahead, by so many ms."""

    def travel(ms):
        stores.edit_scripts(monkeypatch, "shared/clock", "time[2]\n", f"time[2] + {ms}e3\n")

    yield travel
    stores.forget_scripts(monkeypatch)


@given(st.dictionaries(st.text(min_size=1).map(str.encode), st.binary(max_size=900), min_size=1))
def test_a_page_gives_back_its_rows(bodies):
    rows = [(name, record.pack(draft("", body=body).item)) for name, body in bodies.items()]
    built = [pages.build(part) for part in pages.split(rows)]

    opened = [pages.Contents(each._replace(outline=bytes(6) + each.outline)) for each in built]

    assert [row for each in opened for row in each.rows()] == rows


@given(st.integers(0, 1000), st.integers(1, 255))
def test_a_page_with_any_byte_changed_is_known_to_be_damaged_or_reads_the_same(place, bits):
    rows = [(each.item.id.encode(), record.pack(each.item)) for each in orders(5)]
    page = pages.build(rows)
    contents = bytearray(page.contents)
    contents[place % len(contents)] ^= bits

    try:
        opened = pages.Contents(pages.Page(page.key, bytes(6) + page.outline, bytes(contents)))
    except pages.Damaged:
        return
    assert opened.rows() == rows


@pytest.mark.parametrize("spread", [DAY, 1])
async def test_listings_counts_forecasts_tags_and_exports_do_not_change(store, spread):
    await fill(store, orders(1200, spread=spread) + orders(30, first=5000, tags=("spring",)))
    await store.put([draft("soon", stores.HOUR), draft("huge", at(TOMORROW), b"x" * 20_000)])
    await store.pack()
    await fill(store, orders(400, first=2000, spread=spread))
    before = await answers(store)
    assert await loose(store) == 402

    await command_everywhere(store, "HDEL", "state", "packer")
    await store.pack()

    assert await loose(store) == 2
    assert await answers(store) == before
    assert len(before[2]) == len(before[3]) == sum(before[1]) + 1 == 1632


async def command_everywhere(store, name, role, *args):
    for shard in await stores.shards_of(store):
        await (await store.link.node_for(shard.keys[role])).call(name, shard.keys[role], *args)


async def test_every_request_finds_a_packed_id(store):
    drafts = orders(600)
    a, b, c, d = (each.item.id for each in drafts[:4])
    await store.put([draft(d)])
    await stores.bury_all(store)
    stored = await store.put(drafts)
    backup = [each for each in await stores.export(store) if each.state != "dead"]
    await command_everywhere(store, "HDEL", "state", "packer")
    await store.pack()

    assert await store.get(a) == stored[0].entry
    assert [each.entry for each in await store.put(orders(600))] == [e.entry for e in stored]
    assert (await store.put([draft(a, body=b"other")]))[0].conflict == "body"
    assert await stores.restore(store, backup) == ["there"] * 600
    assert await store.redrive(Choice()) == (0, 1)
    assert await loose(store) == 0

    assert await stores.cancel(store, a) == "cancelled"
    assert (await store.past(a)).ending.nonce == drafts[0].item.nonce
    assert not (await store.replace(draft(b, body=b"new"))).created
    assert (await store.reschedule(c, stores.PAST)).item.body == drafts[2].item.body
    assert await store.get(a) is None
    assert await totals(store) == (597, 2, 0, 1)


@pytest.mark.parametrize("chosen", [Selection(), Selection(tag="spring")])
async def test_cancelling_many_reaches_packed_items(store, chosen):
    await fill(store, orders(700, tags=("spring",)))
    await store.pack()

    assert (await store.cancel_many(chosen)).totals == {"cancelled": 700}

    await store.pack()
    for role in ("pages", "contents", "outlines", "worn", "hints", "tagged", "items"):
        assert not await size_of(store, "EXISTS", role), role


@pytest.mark.parametrize("spread", [DAY, 1])
async def test_packed_items_leave_in_order_and_only_a_few_are_loose_at_once(
    own_store, travel, spread
):
    drafts = orders(6000, spread=spread)
    await fill(own_store, drafts[:5000])
    await own_store.pack()
    await fill(own_store, drafts[5000:])
    travel(DAY - 3_600_000)
    assert await stores.claim(own_store, "any") is None

    travel(3 * DAY)
    assert (await count(own_store))[:2] == (0, 6000)
    assert (await count(own_store)).lateness > 86_400
    sent = []
    while (claim := await own_store.claim(0, Wanted(500), length=60)).wait == 0 or claim.lease:
        assert await loose(own_store) < 4000
        if claim.lease:
            sent += claim.lease.items
            await stores.acknowledge(own_store, claim.lease)

    assert sent == sorted((each.item for each in drafts), key=lambda item: (item.due, item.id))
    await own_store.pack()
    assert not await size_of(own_store, "EXISTS", "hints")


async def test_requests_that_race_the_packer_all_hold(own_store):
    drafts, pick = orders(3000), random.Random(1)
    await fill(own_store, drafts)
    expected = {each.item.id: each.item.body for each in drafts}

    async def change():
        for each in pick.sample(drafts, 900):
            if pick.random() < 0.5:
                assert await stores.cancel(own_store, each.item.id) == "cancelled"
                del expected[each.item.id]
            else:
                assert not (await own_store.replace(draft(each.item.id, each.when, b"new"))).created
                expected[each.item.id] = b"new"

    changes = asyncio.create_task(change())
    while not changes.done():
        await own_store.pack()
    await changes
    await own_store.pack()

    assert sorted((e.item.id, e.item.body) for e in await list_all(own_store)) == sorted(
        expected.items()
    )
    assert (await totals(own_store), await loose(own_store)) == ((len(expected), 0, 0, 0), 0)


async def test_an_export_misses_nothing_that_is_packed_behind_it(own_store):
    await fill(own_store, orders(1500))
    await own_store.pack()
    await fill(own_store, orders(1500, first=1500))
    is_forced = [True]

    async def pack():
        if is_forced and is_forced.pop():
            await command_everywhere(own_store, "HDEL", "state", "packer")
        await own_store.pack()

    assert len({each.item.id for each in await stores.export(own_store, pack)}) == 3000


async def test_cancelling_nine_in_ten_gives_the_memory_back(own_store, redis_server):
    def used():
        keys = redis_server.client.keys("*")
        return sum(redis_server.client.memory_usage(key, samples=0) for key in keys)

    store = new_store(redis_server.url, history={"keep": "0s"})
    drafts = orders(6000)
    await fill(store, drafts)
    unpacked = used()
    await store.pack()
    packed = used()
    ids = [each.item.id for n, each in enumerate(drafts) if n % 10]
    await store.cancel_many(Selection(ids=ids))
    await store.pack()
    await store.close()

    assert packed < unpacked / 2.5
    assert used() < packed / 4


async def test_a_full_redis_packs_to_make_room_and_still_cancels_and_drains(
    own_store, redis_server, travel
):
    used = redis_server.client.info("memory")["used_memory"]
    redis_server.client.config_set("maxmemory", used + 3_500_000)
    await fill(own_store, orders(10_000))  # which take over 4 MB while they are loose
    await own_store.pack()
    redis_server.client.config_set("maxmemory", 1)

    assert await stores.cancel(own_store, "order-000007") == "cancelled"
    assert await own_store.get("order-000008")
    travel(3 * DAY)
    while not await stores.is_empty(own_store):
        for lease in await stores.claim_all(own_store):
            await stores.acknowledge(own_store, lease)

    assert (await count(own_store)).delivered == 9999


@pytest.mark.parametrize("role", ["contents", "outlines"])
async def test_a_damaged_page_becomes_a_dead_letter_with_its_bytes(own_store, travel, role, caplog):
    await fill(own_store, orders(700))
    await own_store.pack()
    [_, key] = await command(own_store, "any", "ZRANGE", "pages", 0, 1)
    lost = pages.Page(key, await command(own_store, "any", "HGET", "outlines", key), b"").count_left
    damaged = (await command(own_store, "any", "HGET", role, key))[:-3]
    await command(own_store, "any", "HSET", role, key, damaged)

    travel(3 * DAY)
    while (await totals(own_store))[:2] != (0, 0):
        await stores.claim_all(own_store)

    [letter] = await list_all(own_store, "dead")
    assert damaged in letter.item.body
    assert "packed items is damaged" in letter.item.last_error
    assert letter.item.id in caplog.text
    assert await totals(own_store) == (0, 0, 700 - lost, 1)


async def test_it_packs_by_itself_soon_after_a_write(own_store, monkeypatch):
    monkeypatch.setattr(packer, "LOOK_AFTER", 0.01)
    await fill(own_store, orders(300))

    async def is_packed():
        return not await loose(own_store)

    await eventually(is_packed)


async def test_it_packs_after_a_write_that_outlasts_a_pass(own_store, monkeypatch):
    monkeypatch.setattr(packer, "LOOK_AFTER", 0.01)
    run = own_store.link.run

    async def slow_to_put(script, *rest):
        if script is lua("put"):
            await eventually(own_store._upkeep.packer._task.done)
        return await run(script, *rest)

    async def is_packed():
        return not await loose(own_store)

    monkeypatch.setattr(own_store.link, "run", slow_to_put)
    await fill(own_store, orders(300))

    await eventually(is_packed)


async def test_what_is_written_as_a_pass_ends_is_packed_by_another(own_store, monkeypatch):
    monkeypatch.setattr(packer, "LOOK_AFTER", 0.01)
    pack, late = packer.Packer.pack, [orders(300, first=1)]

    async def pack_then_write(self):
        is_left = await pack(self)
        if late:
            await fill(own_store, late.pop())
        return is_left

    async def is_packed():
        return (await count(own_store)).scheduled == 301 and not await loose(own_store)

    monkeypatch.setattr(packer.Packer, "pack", pack_then_write)
    await fill(own_store, orders(1))

    await eventually(is_packed)


async def test_archiving_goes_on_by_itself_for_as_many_turns_as_it_takes(own_store, monkeypatch):
    for name, value in {"LOOK_AFTER": 0.01, "ARCHIVE_FOR": 0.001, "MOST_FRESH": 0}.items():
        monkeypatch.setattr(packer, name, value)
    await fill(own_store, [draft(f"order-{n}") for n in range(3000)])
    for lease in await stores.claim_all(own_store):
        await stores.acknowledge(own_store, lease)

    async def is_archived():
        return not any([await size_of(own_store, "EXISTS", key) for key in ("history", "unfiled")])

    await eventually(is_archived)


async def test_archived_endings_read_the_same_and_are_forgotten_oldest_first(
    shared_redis, monkeypatch
):
    monkeypatch.setattr(packer, "MOST_FRESH", 0)
    store = new_store(shared_redis.url, history={"maxItems": 900})
    ids = [f"order-{n:04}" for n in range(1200)]
    await fill(store, [draft(each) for each in ids[:600]])
    for lease in await stores.claim_all(store):
        await stores.acknowledge(store, lease)
    for n, each in enumerate([ids[599], *ids[600:]]):
        await store.put([draft(each, stores.HOUR)])
        await store.cancel(each, by=f"pod-{n % 300}")
    before = [(await store.past(each)).ending for each in ids]

    await store.pack()

    assert not await size_of(store, "EXISTS", "history")
    assert [(await store.past(each)).ending for each in ids] == before
    await store.tidy()
    after = [await store.past(each) for each in ids]
    assert [each.ending for each in after[599:]] == before[599:]
    assert [each.ending for each in after[:500]] == [None] * 500
    assert after[0].since > before[0].at
    await store.close()


async def test_an_archive_that_has_expired_leaves_nothing(own_store, travel, monkeypatch):
    monkeypatch.setattr(packer, "MOST_FRESH", 0)
    await own_store.put([draft("a", stores.HOUR)])
    await own_store.cancel("a")
    await own_store.pack()

    travel(2 * DAY)
    await own_store.tidy()
    await own_store.pack()

    assert not await size_of(own_store, "EXISTS", "archive")
    assert not (await own_store.past("a")).ending
