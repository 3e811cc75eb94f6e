"""What happened to an id, and the limits within which that is remembered."""

import asyncio

import pytest

from delayqueue.store.packing import packer
from tests.support import stores
from tests.support.api import PAST, item
from tests.support.processes import eventually

DEDUPE = {"dedupe": True}


async def deliver(api, *ids):
    await api.store.put([stores.draft(each) for each in ids])
    for lease in await stores.claim_all(api.store):
        await stores.acknowledge(api.store, lease)


async def remembered(api, ids):
    return [each for each in ids if (await api.store.past(each)).ending]


async def test_a_delivery_is_told_as_the_receiver_saw_it(open_api):
    api = await open_api(suspend=False)
    await api("POST", "/items", item(at=PAST))
    await eventually(api.is_empty)

    ending = (await api("GET", "/history/a")).json

    assert ending.pop("since") <= ending["at"]
    assert f"delivered at {ending.pop('at')}" in (await api("GET", "/items/a")).json["detail"]
    assert ending == {
        "id": "a",
        "outcome": "delivered",
        "dueAt": PAST,
        "delivery": api.sink.messages[0].delivery,
        "attempts": 1,
    }


@pytest.mark.parametrize(
    ("state", "path", "body", "outcome"),
    [
        ("scheduled", "/items/a", None, "cancelled"),
        ("inFlight", "/items/a", None, "stopped"),
        ("dead", "/dead", {"all": True}, "purged"),
    ],
)
async def test_any_other_ending_names_its_caller(api, state, path, body, outcome):
    await api.put_in(state)

    await api("DELETE", path, body, headers={"Delayqueue-Caller": "checkout-7"})

    ending = (await api("GET", "/history/a")).json
    assert (ending["outcome"], ending["by"]) == (outcome, "admin: checkout-7 (127.0.0.1)")


async def test_with_no_ending_the_answer_says_how_far_back_it_knows(api):
    await api.put_in("scheduled")

    reply = await api("GET", "/history/a")

    assert (reply.status, reply.json["code"]) == (404, "NoEnding")
    assert reply.json["since"] in reply.json["detail"]


@pytest.mark.parametrize("count", [30, 1300])
async def test_the_oldest_endings_make_way_and_since_says_so(open_api, count):
    api = await open_api(history={"maxItems": 10})
    ids = [f"{n:04}" for n in range(count)]
    await deliver(api, *ids[:1])
    ended_at = (await api.store.past(ids[0])).ending.at
    await deliver(api, *ids[1:-300])
    await asyncio.sleep(0.002)  # batches that end in the same millisecond have no order
    await deliver(api, *ids[1:][-300:])

    await api.store.tidy()

    assert await remembered(api, ids) == ids[-10:]
    assert (await api.store.past(ids[0])).since > ended_at


async def test_nothing_is_left_once_keep_has_passed(open_api):
    api = await open_api(history={"keep": "50ms"})
    await deliver(api, "a", "b")

    async def is_gone():
        await api.store.tidy()
        return not await stores.command(api.store, "a", "EXISTS", "history")

    await eventually(is_gone)
    assert not await stores.command(api.store, "a", "EXISTS", "endings")


async def test_an_id_that_ends_again_outlives_its_first_ending(open_api):
    api = await open_api(history={"maxItems": 100})
    others = [f"other-{n}" for n in range(99)]
    await deliver(api, "a", *others)
    await api.put_in("scheduled")
    await api("DELETE", "/items/a")

    await api.store.tidy()

    assert (await api.store.past("a")).ending.outcome == "cancelled"


async def test_with_the_history_off_nothing_is_written(open_api):
    api = await open_api(history={"keep": "0s"})
    await deliver(api, "a")
    await api.put_in("scheduled", "b")
    await api("DELETE", "/items/b")

    assert not await stores.command(api.store, "a", "EXISTS", "history")
    assert (await api("GET", "/history/a")).status == 404


@pytest.mark.parametrize(("history", "status"), [({}, 201), (DEDUPE, 507)])
async def test_the_history_gives_way_in_a_full_redis_unless_dedupe_needs_it(
    open_api, redis_server, history, status
):
    api = await open_api(redis_server.url, history=history)
    await deliver(api, *(f"{n:0200}" for n in range(8000)))
    used = redis_server.client.info("memory")["used_memory"]
    redis_server.client.config_set("maxmemory", used - 1_000_000)

    assert (await api("POST", "/items", item())).status == status
    assert bool(await remembered(api, [f"{0:0200}"])) == bool(history)


async def test_dedupe_uses_an_id_once(open_api):
    api = await open_api(history=DEDUPE)
    await deliver(api, "a")

    single = await api("POST", "/items", item())
    batch = await api("POST", "/batch", {"items": [item()]})

    assert (single.status, single.json["outcome"]) == (200, "delivered")
    assert batch.json["results"] == [{"id": "a", "status": 200, "ended": True}]
    assert await api.is_empty()


async def test_under_dedupe_a_cancel_that_comes_first_wins(open_api):
    api = await open_api(history=DEDUPE)

    assert (await api("DELETE", "/items/a")).json == {"outcome": "cancelled"}
    assert (await api("POST", "/items", item())).json["outcome"] == "cancelled"
    assert await api.is_empty()


async def test_dedupe_refuses_items_sooner_than_forget_an_id(open_api):
    api = await open_api(history=DEDUPE | {"maxItems": 2})
    await deliver(api, "a", "b", "c")
    await api.store.tidy()

    refused = await api("POST", "/items", item("d"))

    assert (refused.status, refused.json["reason"]) == (507, "HistoryFull")
    assert (await api.store.inspect()).reason == "HistoryFull"
    assert await remembered(api, "abc") == list("abc")


async def test_an_import_passes_over_what_has_ended_unless_told_otherwise(api):
    for name in "abc":
        await api.put_in("scheduled" if name != "a" else "due", name)
    backup = sorted(await stores.export(api.store), key=lambda each: each.item.id)
    await stores.acknowledge(api.store, await stores.claim(api.store, "a"))
    await api("DELETE", "/items/b")

    assert await stores.restore(api.store, backup) == ["ended", "ended", "there"]
    everything = ["added", "added", "there"]
    options = {"include_ended": True}
    assert await stores.restore(api.store, backup, "dry", dry_run=True, **options) == everything
    assert await api.totals() == (1, 0, 0, 0)
    assert await stores.restore(api.store, backup, "undo", **options) == everything
    assert await api.totals() == (2, 1, 0, 0)


async def test_an_export_keeps_an_earlier_scheduling_beside_its_successor(open_api):
    old, new = await open_api(), await open_api()
    await old.put_in("inFlight", body="first")
    await old.put_in("scheduled", body="second")
    lines = (await old("GET", "/export")).json
    page = (await old("GET", f"/export?cursor={lines['cursor']}")).json

    await new("POST", "/import", {"run": "r", "first": 0, "items": lines["items"] + page["items"]})

    assert await new.totals() == (1, 1, 0, 0)
    assert [each.body for each in (await stores.claim(new.store, "a")).items] == [b"first"]


@pytest.mark.parametrize("is_packed", [False, True])
async def test_a_delivery_is_told_when_its_receiver_put_the_next_round(api, monkeypatch, is_packed):
    await api.put_in("due")
    lease = await stores.claim(api.store, "a")
    following = await api("PUT", "/items/a", item(delay="2d"))
    if is_packed:
        monkeypatch.setattr(packer, "FEWEST_LOOSE", 1)
        await api.store.pack()
        assert await stores.command(api.store, "a", "ZCARD", "pages") == 1

    await stores.acknowledge(api.store, lease)

    ending = (await api("GET", "/history/a")).json
    assert (ending["outcome"], ending["delivery"]) == ("delivered", lease.items[0].delivery)
    assert (await api("GET", "/items/a")).json == following.json


async def test_an_ended_line_is_no_conflict_with_the_next_round(api):
    await api.put_in("due")
    backup = await stores.export(api.store)
    await stores.acknowledge(api.store, await stores.claim(api.store, "a"))
    await api.put_in("scheduled")

    assert await stores.restore(api.store, backup) == ["ended"]


@pytest.mark.parametrize("state", ["dead", "inFlight"])
async def test_a_restored_item_that_is_delivered_at_once_ends_no_other_of_its_id(open_api, state):
    old, new = await open_api(), await open_api()
    await old.put_in(state, body="first")
    await old.put_in("due", body="second")
    page = (await old("GET", "/export")).json
    rest = (await old("GET", f"/export?cursor={page['cursor']}")).json
    [line] = [each | {"exportedAt": page["exportedAt"]} for each in rest["items"]]
    await new("POST", "/import", {"run": "r", "first": 0, "items": page["items"]})
    await stores.acknowledge(new.store, await stores.claim(new.store, "a"))

    reply = await new("POST", "/import", {"run": "r", "first": 1, "items": [line]})

    assert reply.json["results"] == [{"id": "a", "status": 201}]


async def test_a_burst_s_endings_are_found_at_once_and_never_hide_a_later_one(api):
    ids = [f"{n:03}" for n in range(300)]
    await deliver(api, *ids)
    assert await stores.command(api.store, "a", "EXISTS", "unfiled")
    await api.put_in("scheduled", "007")
    await api("DELETE", "/items/007")

    endings = {each: (await api.store.past(each)).ending for each in ids}

    assert endings.pop("007").outcome == "cancelled"
    assert {(each.outcome, each.attempts, each.due) for each in endings.values()} == {
        ("delivered", 1, stores.PAST.ms)
    }
