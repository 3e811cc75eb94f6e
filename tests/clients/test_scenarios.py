"""What every client does, directly and through a sidecar."""

import json
from base64 import b64encode
from datetime import UTC, datetime, timedelta

import pytest

from tests.clients.drivers import Failed
from tests.support.processes import eventually

pytestmark = [pytest.mark.asyncio(loop_scope="package"), pytest.mark.xdist_group("clients")]

YEAR = datetime.now(UTC).year + 2
LATER = datetime(YEAR, 1, 31, 1, tzinfo=UTC)


async def test_an_item_is_scheduled_moved_replaced_and_cancelled(client, id):
    extras = {"key": "customer-7", "headers": {"tenant": "eu"}, "tags": ["a", "b"]}
    extras["content_type"] = "text/csv"
    item = {"id": id, "body": "close", "at": f"{YEAR}-01-31T09:00:00+08:00", "expire_after": 60}

    assert await client.schedule(**item, **extras) == {
        "id": id,
        "outcome": "created",
        "due_at": LATER,
    }
    assert (await client.schedule(**item, **extras)).outcome == "unchanged"
    got = await client.get(id=id)
    assert (got.state, got.body, got.due_at, got.attempts) == ("scheduled", b"close", LATER, 0)
    assert {name: got[name] for name in extras} == extras
    assert (await client.counts()).scheduled >= 1

    next_day = LATER + timedelta(days=1)
    assert (await client.reschedule(id=id, at=next_day.isoformat())).due_at == next_day
    assert (await client.replace(id=id, body="remind", delay=3600)).body == b"remind"
    assert await client.history(id=id) is None

    assert await client.cancel(id=id) == "cancelled"
    assert (await client.history(id=id)).outcome == "cancelled"
    assert await client.cancel(id=id) == "not_found"
    assert await client.get(id=id) is None
    assert await client.reschedule(id=id, delay=1) is None


async def test_a_listing_by_state_needs_the_role_read(client, queue, id):
    await client.schedule(id=id, body="close", delay=3600)

    with pytest.raises(Failed, match=r"RoleNeeded.*needs the role read"):
        await client.items(state="scheduled", limit=1)
    support = client.using(url=queue.root, token="read of orders")
    assert len(await support.items(state="scheduled", limit=1)) == 1


async def test_any_id_names_only_its_own_item(client, id):
    odd = "a/b", "a b", "a+b", "a%2Fb", "a?b#c", 'a"\\', "订单😀", "a\tb", "*~", "../x"
    ids = [".", "..", *(id + each for each in odd)]
    for each in ids:
        await client.schedule(id=each, body=each, delay=3600)

    for each in ids:
        assert (await client.get(id=each)).body == each.encode()
        assert await client.cancel(id=each) == "cancelled"
        assert (await client.history(id=each)).id == each


@pytest.mark.parametrize("bad", ["", "x" * 257, "half\ud83d"], ids=["empty", "long", "surrogate"])
async def test_an_impossible_id_is_never_taken_for_one_that_is_gone(client, bad):
    with pytest.raises(Failed) as caught:
        await client.cancel(id=bad)

    assert caught.value.code == "BadArgument"


async def test_an_empty_id_is_not_replaced_with_one_that_the_caller_never_learns(client):
    with pytest.raises(Failed, match="1 to 256 bytes"):
        await client.schedule(id="", body="close", delay=3600)


async def test_bodies_arrive_as_they_were_given(client, receiver, id):
    text, raw = '{"total": 19.90, "to": "café 😀"}\n\x00', bytes(range(256))
    await client.schedule(id=f"{id}-text", body=text, delay=-5)
    await client.schedule(id=f"{id}-raw", bytes=b64encode(raw).decode(), delay=3600)
    assert (await client.get(id=f"{id}-raw")).body == raw
    await client.reschedule(id=f"{id}-raw", delay=0)

    def arrived():
        bodies = {got.body for got in receiver.requests if id in got.headers["delayqueue-id"]}
        return bodies == {text.encode(), raw}

    await eventually(arrived)


async def test_a_delay_is_rounded_up(client, front, id):
    await client.schedule(id=id, body="close", delay=3600.000001)

    assert json.loads(front.seen[0].body)["delay"] == "3600001ms"


async def test_an_item_that_is_being_sent_is_stopped_not_cancelled(client, receiver, id):
    await client.schedule(id=id, body="hold", delay=0)
    await eventually(lambda: id in [got.headers["delayqueue-id"] for got in receiver.requests])

    with pytest.raises(Failed) as caught:
        await client.reschedule(id=id, delay=60)
    assert caught.value.code == "InFlight"
    assert await client.cancel(id=id) == "stopped"


async def test_errors_are_told_by_code(client, id):
    await client.schedule(id=id, body="close", delay=3600)
    failing = {
        "IdTaken": client.schedule(id=id, body="other", delay=3600),
        "Invalid": client.schedule(id=id, body="close"),
        "TooLarge": client.schedule(id=id, body="x" * (17 << 20), delay=1),
        "UnknownQueue": client.using(queue="odrers").cancel(id=id),
    }

    for code, call in failing.items():
        with pytest.raises(Failed) as caught:
            await call
        assert (caught.value.code, caught.value.in_doubt) == (code, False)


async def test_a_used_id_is_reported_with_dedupe(client, id):
    once, item = client.using(queue="once"), {"id": id, "body": "close", "delay": 3600}
    await once.schedule(**item)
    await once.cancel(id=id)

    assert (await once.schedule(**item)).outcome == "ended"
    assert [each.outcome for each in await once.schedule_many(items=[item])] == ["ended"]


async def test_many_items_go_in_parts_and_are_found_and_cancelled_by_tag(client, front, id):
    tag = f"{id} & 标签"
    ids = [f"{id}-{n:04}" for n in range(1003)]
    items = [{"id": each, "body": "close", "delay": 3600, "tags": [tag]} for each in ids]
    await client.schedule(**items[1001] | {"body": "other"})

    results = await client.schedule_many(items=items)

    assert [len(json.loads(seen.body)["items"]) for seen in front.seen[1:]] == [1000, 3]
    assert [each.id for each in results] == ids
    assert [each.outcome for each in results] == ["created"] * 1001 + ["conflict", "created"]
    assert [each.id for each in await client.items(tag=tag)] == ids
    assert await client.cancel_many(ids=[ids[0], ids[0]]) == {ids[0]: "cancelled"}
    assert await client.cancel_tag(tag=tag) == {"cancelled": 1002, "stopped": 0}
    assert await client.cancel_many(ids=ids) == dict.fromkeys(ids, "not_found")
    assert await client.schedule_many(items=[]) == []


async def test_a_cancel_in_parts_leaves_one_log_line(client, queue, id):
    def lines():
        return queue.stderr.read_text().count("orders: cancel (")

    ids, before = [f"{id}-{n}" for n in range(1001)], lines()
    await client.schedule_many(
        items=[{"id": n, "body": "", "delay": 60, "tags": [id]} for n in ids]
    )

    await client.cancel_tag(tag=id)
    await client.cancel_many(ids=ids)
    await client.cancel_tag(tag=id)

    assert lines() - before == 3


async def test_a_series_with_no_run_left_is_no_conflict(client, id):
    over = {"every": 60, "until": f"{YEAR - 3}-01-01T00:00:00Z"}

    [result] = await client.schedule_many(items=[{"id": id, "body": "renew", "repeat": over}])

    assert result.outcome == "refused"


async def test_a_bad_item_among_large_ones_is_named_by_its_place_in_the_whole(client, id):
    items = [{"id": f"{id}-{n}", "body": "x" * 1_000_000, "delay": 3600} for n in range(5)]

    with pytest.raises(Failed) as caught:
        await client.schedule_many(items=[*items, {"id": id, "body": "no time"}])

    assert (caught.value.code, caught.value.index, caught.value.done) == ("Invalid", 5, 4)
    assert "item 5 of all" in str(caught.value)
    outcomes = await client.cancel_many(ids=[each["id"] for each in items])
    assert list(outcomes.values()) == ["cancelled"] * 4 + ["not_found"]


@pytest.mark.parametrize(
    ("repeat", "runs"),
    [
        ({"every": "P2M", "time_zone": "Asia/Shanghai", "count": 2}, ["03-31T09:00+08:00"]),
        ({"every": 5400, "until": f"{YEAR}-01-31T03:00:00Z"}, ["01-31T02:30Z"]),
        (
            {"cron": "0 0 1 L * ?", "dialect": "quartz", "catch_up": "latest", "count": 1},
            [],
        ),
    ],
    ids=["calendar", "exact", "cron"],
)
async def test_a_series_has_its_runs(client, id, repeat, runs):
    await client.schedule(id=id, body="renew", at=LATER.isoformat(), repeat=repeat)

    got = await client.get(id=id)
    assert got.due_at == LATER
    assert got.next_runs == [datetime.fromisoformat(f"{YEAR}-{run}") for run in runs]


async def test_a_series_that_has_finished_can_be_declared_again(client, id):
    began = (datetime.now(UTC) - timedelta(minutes=1)).isoformat()
    once = {"id": id, "body": "renew", "at": began, "repeat": {"every": 3600, "count": 1}}
    assert (await client.replace(**once)).id == id
    await eventually(lambda: client.history(id=id))

    assert await client.replace(**once) is None
    assert (await client.schedule(**once)).outcome == "ended"
