"""Repeating items: no run is skipped or doubled, and declaring a series again changes nothing."""

import asyncio

import pytest
from msgspec.structs import replace

from delayqueue.delivery import consumer, settler
from delayqueue.store import record
from delayqueue.store.packing import packer
from delayqueue.util import times
from tests.support import stores
from tests.support.api import item
from tests.support.processes import eventually
from tests.support.series import MONTHLY, NIGHTLY, START, look, run_once, series


async def test_each_run_has_its_nominal_time_and_its_own_delivery_until_the_count_ends(open_api):
    api = await open_api(suspend=False)
    await api("POST", "/items", series(MONTHLY | {"count": 3}, at=START))
    await eventually(api.is_empty)

    runs = api.sink.messages
    assert [each.due_at[:13] for each in runs] == [
        "2020-01-31T01",
        "2020-02-29T01",
        "2020-03-31T01",
    ]
    assert len({each.delivery for each in runs}) == 3
    assert not await stores.command(api.store, "a", "EXISTS", "tagged")

    again = await api("PUT", "/items/a", series(MONTHLY | {"count": 3}, at=START))
    assert (again.status, again.json["outcome"]) == (200, "delivered")
    assert await api.is_empty()


async def test_with_no_start_the_first_run_is_the_next_one_and_a_look_up_shows_more(api):
    before = times.parse((await api("GET")).json["now"])
    hourly = await api("POST", "/items", series({"every": "1h"}, id="hourly"))
    await api("POST", "/items", series(NIGHTLY))

    assert 0 <= times.parse(hourly.json["dueAt"]) - before - 3_600_000 < 60_000
    found = await look(api)
    assert found["repeat"] == NIGHTLY
    assert [each[11:21] for each in found["nextRuns"]] == ["03:00:00+0"] * 5


@pytest.mark.parametrize("start", [{}, {"at": START}, {"delay": "1h"}])
@pytest.mark.parametrize("method", ["POST", "PUT"])
async def test_fifty_replicas_that_declare_it_at_once_and_again_change_nothing(api, method, start):
    def declare():
        return api(method, "/items" if method == "POST" else "/items/a", series(**start))

    replies = await asyncio.gather(*(declare() for _ in range(50)))
    assert sorted(each.status for each in replies) == [200] * 49 + [201]
    if "at" in start:
        await run_once(api)
        await stores.claim(api.store, "a")
    before = await stores.export(api.store)

    assert (await declare()).status == 200
    assert await stores.export(api.store) == before


async def test_a_plain_post_from_its_receiver_cannot_end_a_series(api):
    await api("PUT", "/items/a", series(at=START))
    await stores.claim(api.store, "a")

    assert (await api("POST", "/items", item(body="renew"))).status == 409


async def test_a_cancel_during_a_send_ends_the_series(api):
    await api("PUT", "/items/a", series(at=START))
    lease = await stores.claim(api.store, "a")

    assert (await api("DELETE", "/items/a")).status == 202
    await stores.acknowledge(api.store, lease)

    assert await api.is_empty()


async def test_a_run_that_dies_is_redriven_beside_the_series_under_its_own_delivery(api):
    await api("PUT", "/items/a", series(MONTHLY | {"count": 2}, at=START))
    [died] = await run_once(api, stores.bury)
    assert await api.totals() == (0, 1, 0, 1)

    assert (await api("POST", "/dead/redrive", {"all": True})).json["redriven"] == 1

    assert died.delivery in [each.delivery for each in await run_once(api)]
    assert await api.is_empty()


async def test_a_reschedule_moves_one_run_and_not_the_series(api):
    first = (await api("PUT", "/items/a", series(NIGHTLY))).json
    following = (await look(api))["nextRuns"][0]

    await api("PATCH", "/items/a", {"at": START})
    await run_once(api)

    assert times.parse((await look(api))["dueAt"]) == times.parse(following)
    assert times.parse(following) > times.parse(first["dueAt"])


async def test_catching_up_with_the_latest_sends_one_run(open_api):
    api = await open_api(suspend=False)
    until = "2026-01-01T00:00:00.000Z"
    repeat = {"every": "1s", "catchUp": "latest", "until": until}

    await api("POST", "/items", series(repeat, at=START))

    await eventually(api.is_empty)
    assert [each.due_at for each in api.sink.messages] == [until]


async def test_the_forecast_counts_every_coming_run(api):
    each = [series({"every": "10m"}, id=n, delay="5m") for n in range(600)]
    await api("POST", "/batch", {"items": each})
    assert (await api("GET", "?step=20m&steps=3")).json["forecast"]["counts"] == [1200] * 3


@pytest.mark.parametrize("delay", ["0s", "200ms", "900ms", "1m"])
async def test_the_forecast_of_a_steady_series_is_exact_even_where_it_extrapolates(api, delay):
    await api("POST", "/items", series({"every": "1s"}, delay=delay))
    assert (await api("GET", "?step=1h&steps=6")).json["forecast"]["counts"][1:] == [3600] * 5


@pytest.mark.parametrize(
    ("repeat", "field"),
    [
        ('{"cron": "0 0 30 2 *"}', "repeat.cron"),
        ('{"every": "1h", "timeZone": "Mars/Base"}', "repeat.timeZone"),
        ('{"every": "1h", "until": "2020-01-01T00:00:00Z"}', "repeat"),
        ('{"every": "1h", "count": 0}', "repeat.count"),
        ('{"every": "1h", "timezone": "UTC"}', "repeat.timezone"),
        ('{"every": "1h", "every": "2h"}', "repeat.every"),
    ],
)
async def test_a_bad_repeat_names_its_field(api, repeat, field):
    reply = await api("POST", "/items", f'{{"body": 1, "repeat": {repeat}}}')

    assert reply.problem == (400, field)
    assert await api.is_empty()


async def test_a_post_of_a_series_that_is_under_way_answers_with_its_pending_run(api):
    await api("POST", "/items", series(at=START))
    await run_once(api)

    assert (await api("POST", "/items", series(at=START))).json["dueAt"][:10] == "2020-02-29"
    await api("PUT", "/items/a", series(at=START, body="new"))
    assert (await api("POST", "/items", series(at=START))).status == 409


async def test_many_dead_runs_are_redriven_a_hundred_at_a_time(api):
    await api("PUT", "/items/a", series({"every": "1s", "count": 103}, at=START))
    died = {(await run_once(api, stores.bury))[0].delivery for _ in range(103)}

    for redriven, blocked in (100, 3), (3, 0):
        reply = (await api("POST", "/dead/redrive", {"all": True})).json
        assert (reply["redriven"], reply.get("blocked", 0)) == (redriven, blocked)
        died -= {each.delivery for each in await run_once(api)}

    assert not died


async def test_a_rule_that_cannot_be_read_waits_for_an_edit_and_stops_no_other(api, monkeypatch):
    monkeypatch.setattr(consumer, "UNREADABLE_RULE_WAIT", stores.after(100))
    await api("PUT", "/items/a", series(at=START))
    run = (await api.store.get("a")).item
    run.extras = replace(run.extras, repeat=replace(run.extras.repeat, time_zone="Mars/Base"))
    await stores.command(api.store, "a", "HSET", "items", "a", record.pack(run))
    api.worker.mover.suspend(False)

    async def is_held():
        return "Mars/Base" in ((await look(api))["lastError"] or "")

    await eventually(is_held)
    assert (await api("GET", "?step=1h&steps=1")).status == 200
    await api("POST", "/items", item("b", at=START))
    await eventually(lambda: [each.id for each in api.sink.messages] == ["b"])

    assert (await api("PUT", "/items/a", series())).status == 200
    await eventually(lambda: len(api.sink.messages) == 2, timeout=60)
    assert api.sink.messages[1].due_at == START


async def test_a_run_that_takes_the_place_of_missed_ones_keeps_their_place_in_line(api):
    await api("PUT", "/items/a", series({"every": "1s", "catchUp": "latest"}, at=START))

    assert api.worker.consumer.consume(await stores.claim(api.store, "a")) == 0

    await eventually(lambda: stores.command(api.store, "a", "EXISTS", "due"))
    assert float(await stores.command(api.store, "a", "ZSCORE", "due", "a")) == times.parse(START)
    assert (await look(api))["dueAt"] > START


async def test_the_forecast_keeps_to_working_hours_for_many_series_alike(api):
    working = {"cron": "*/15 9-17 * * *"}
    for first in range(0, 300, 100):
        await api("POST", "/batch", {"items": [series(working, id=first + n) for n in range(100)]})
    midnight = (times.parse((await api("GET")).json["now"]) // 86_400_000 + 2) * 86_400_000

    found = await api.store.count(step_ms=10_800_000, steps=16, start=midnight)

    assert found.coming == [0, 0, 0, 3600, 3600, 3600, 0, 0] * 2


async def test_a_run_on_the_hour_is_forecast_in_the_hour_that_it_begins(api):
    await api("PUT", "/items/a", series({"cron": "@daily"}))
    first = times.parse((await look(api))["dueAt"])

    found = await api.store.count(step_ms=43_200_000, steps=4, start=first)

    assert found.coming == [1, 0, 1, 0]


async def test_a_series_that_is_catching_up_does_not_wait_to_share_a_call(open_api, monkeypatch):
    monkeypatch.setattr(settler, "LINGER", 3600)
    api = await open_api(suspend=False)

    await api("PUT", "/items/a", series({"every": "1s", "count": 20}, at=START))

    await eventually(api.is_empty)
    assert len(api.sink.messages) == 20


@pytest.mark.parametrize("are_packed", [False, True])
async def test_a_batch_of_old_series_is_declared_again_in_a_few_calls(api, monkeypatch, are_packed):
    began = times.show(times.parse((await api("GET")).json["now"]) - 1000)

    def plan(n, **fields):
        """Every third has only one run, and a few are so large that a look stops at them."""
        body = "x" * 600_000 if n % 150 == 1 else "renew"
        return series(MONTHLY | {"count": n % 3 + 1}, id=f"s{n}", at=began, body=body) | fields

    await api("POST", "/batch", {"items": [plan(n) for n in range(600)]})
    while lease := await stores.claim(api.store, "a"):
        await stores.acknowledge(api.store, lease)
    if are_packed:
        monkeypatch.setattr(packer, "FEWEST_LOOSE", 1)
        await api.store.pack()
        assert await stores.command(api.store, "a", "ZCARD", "pages")
    again, calls, run = [plan(n) for n in range(601)], [], api.store.link.run
    again[2] = plan(2, body="another plan")
    monkeypatch.setattr(api.store.link, "run", lambda *args: calls.append(args) or run(*args))

    results = (await api("POST", "/batch", {"items": again})).json["results"]

    assert len(calls) < 30
    assert [each["status"] for each in results] == [200, 200, 409, *[200] * 597, 201]
    assert ["ended" in each for each in results[3:600]] == [True, False, False] * 199
    assert await api.totals() == (400, 1, 0, 0)


@pytest.mark.parametrize("path", ["/batch", "/import"])
async def test_a_script_takes_fewer_items_the_more_it_must_index(api, monkeypatch, path):
    run, taken = api.store.link.run, []
    monkeypatch.setattr(api.store.link, "run", lambda *call: taken.append(call[2]) or run(*call))
    items = [series(id=f"s{n}", tags=list("abcdefgh")) for n in range(500)]

    await api(
        "POST", path, {"items": items} | ({"run": "r", "first": 0} if path == "/import" else {})
    )

    assert await api.totals() == (500, 0, 0, 0)
    ids = {each["id"] for each in items}
    assert 100 < max(len(ids.intersection(args)) for args in taken) < 200
