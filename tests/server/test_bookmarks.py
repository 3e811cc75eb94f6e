"""However a series has ended, it sends none of its runs again when it is declared anew."""

import asyncio

import pytest

from delayqueue.store import history
from delayqueue.store.scripts import lua
from delayqueue.util import times
from tests.support import stores
from tests.support.api import item
from tests.support.processes import eventually
from tests.support.series import (
    MONTHLY,
    MONTHS,
    START,
    follow,
    look,
    plan,
    run_once,
    run_to_the_end,
    series,
)

DAY = 86_400_000


async def count_bookmarks(api):
    sizes = [("HLEN", "bookmarks"), ("ZCARD", "bookmarked")]
    [count] = {await stores.command(api.store, "a", *each) for each in sizes}
    return count


async def test_a_subscriber_who_comes_back_on_another_plan_is_not_sent_past_runs_again(api):
    await api("PUT", "/items/a", series(at=START))
    await run_once(api)
    await api("DELETE", "/items/a")

    again = await api("PUT", "/items/a", series(at=START, body="another plan"))

    assert (again.status, again.json["dueAt"][:10]) == (201, "2020-02-29")


async def test_a_series_that_a_plain_item_replaced_can_be_declared_again(api):
    await api("PUT", "/items/a", series(at=START))
    await run_once(api)
    await api("PUT", "/items/a", item())

    await api("PUT", "/items/a", series(at=START))

    found = await look(api)
    assert (found.get("repeat"), found["dueAt"][:10]) == (MONTHLY, "2020-02-29")


async def test_a_series_that_is_declared_again_after_a_cancel_keeps_to_its_count(api):
    twice = series(MONTHLY | {"count": 2}, at=START)
    await api("PUT", "/items/a", twice)
    await run_once(api)
    await api("DELETE", "/items/a")

    await api("PUT", "/items/a", twice)

    assert [times.show(each.due)[:10] for each in await run_once(api)] == ["2020-02-29"]
    assert await api.is_empty()


@pytest.mark.parametrize("has_finished", [True, False])
@pytest.mark.parametrize(
    "request_",
    [
        ("DELETE", "/dead", {"all": True}),
        ("POST", "/dead/redrive", {"all": True}),
        ("DELETE", "/items/a"),
        ("POST", "/cancel", {"tag": "user:42"}),
    ],
)
async def test_the_end_of_an_old_dead_run_does_not_take_it_back(api, request_, has_finished):
    await api("PUT", "/items/a", plan(5))
    await run_once(api, stores.bury)
    for _ in range(4 if has_finished else 2):
        await run_once(api)
    if not has_finished:
        await api("DELETE", "/items/a")
    assert (await api(*request_)).status in (200, 202)
    await run_to_the_end(api)

    await api("PUT", "/items/a", plan(5))

    assert await run_to_the_end(api) == ([] if has_finished else MONTHS[3:])


@pytest.mark.parametrize("method", ["POST", "PUT"])
@pytest.mark.parametrize(
    ("settle", "outcome"), [(stores.acknowledge, "delivered"), (stores.bury, "stopped")]
)
async def test_it_stays_finished_once_the_history_has_forgotten(open_api, method, settle, outcome):
    api = await open_api(history={"keep": "1s"})
    await api("PUT", "/items/a", plan(3))
    assert await run_to_the_end(api, settle) == MONTHS[:3]

    async def is_forgotten():
        await api.store.tidy()
        return (await api("GET", "/history/a")).status == 404

    await eventually(is_forgotten)
    again = await api(method, "/items" if method == "POST" else "/items/a", plan(3))

    assert (again.status, again.json["outcome"]) == (200, outcome)
    assert again.json["dueAt"][:10] == MONTHS[2]
    assert await run_to_the_end(api) == []


@pytest.mark.parametrize("is_redriven", [False, True])
async def test_a_dead_run_is_not_lost_when_the_series_is_declared_again(api, is_redriven):
    await api("PUT", "/items/a", plan(2))
    await run_once(api, stores.bury)
    await api("DELETE", "/items/a")
    if is_redriven:
        await api("POST", "/dead/redrive", {"all": True})

    assert (await api("PUT", "/items/a", plan(2))).status == 201

    await api("POST", "/dead/redrive", {"all": True})
    assert sorted(await run_to_the_end(api)) == MONTHS[:2]


async def test_an_edit_after_its_end_keeps_the_count_unless_it_is_of_the_times(api):
    await api("PUT", "/items/a", plan(2))
    await run_to_the_end(api)

    assert (await api("PUT", "/items/a", plan(2, body="new"))).json["outcome"] == "delivered"
    await api("PUT", "/items/a", plan(3))
    assert await run_to_the_end(api) == MONTHS[2:3]
    await api("PUT", "/items/a", plan(2, repeat={"every": "1d", "count": 2}))
    assert await run_to_the_end(api) == ["2020-04-01", "2020-04-02"]


async def test_it_is_remembered_through_an_edit_to_other_times(api):
    await api("PUT", "/items/a", plan(3))
    await run_once(api)
    await api("PUT", "/items/a", series({"every": "1h"}))
    await run_once(api)  # which was due already
    await api("DELETE", "/items/a")

    await api("PUT", "/items/a", plan(3))

    assert await run_to_the_end(api) == MONTHS[2:3]


@pytest.mark.parametrize("method", ["POST", "PUT"])
async def test_a_replica_that_is_overtaken_by_the_whole_series_adds_nothing(
    api, monkeypatch, method
):
    run, looked, may_go_on = api.store.link.run, asyncio.Event(), asyncio.Event()

    async def pausing_once(script, *rest):
        reply = await run(script, *rest)
        if script is lua("bookmarks") and not looked.is_set():
            looked.set()
            await may_go_on.wait()
        return reply

    monkeypatch.setattr(api.store.link, "run", pausing_once)
    slow = asyncio.create_task(api(method, "/items" if method == "POST" else "/items/a", plan(1)))
    await looked.wait()
    assert (await api("PUT", "/items/a", plan(1))).status == 201
    await run_to_the_end(api)
    may_go_on.set()

    assert (await slow).json["outcome"] == "delivered"
    assert await api.is_empty()


@pytest.mark.parametrize("start", [{}, {"delay": "0s"}, {"at": "2035-01-01T00:00:00Z"}])
async def test_a_series_with_no_fixed_past_leaves_nothing_and_can_begin_again(api, start):
    for _ in range(2):
        assert (await api("PUT", "/items/a", series(**start))).status == 201
        await api("DELETE", "/items/a")

    assert await count_bookmarks(api) == 0


@pytest.mark.parametrize(("limits", "kept"), [({"maxItems": 30}, 3), ({"keep": "0s"}, 0)])
async def test_the_oldest_are_forgotten_beyond_the_limit(open_api, limits, kept):
    api = await open_api(history=limits)
    for ids in range(600), range(600, 603):
        await api("POST", "/batch", {"items": [plan(1, id=n) for n in ids]})
        await run_to_the_end(api)
        await asyncio.sleep(0.002)  # those that end in the same millisecond have no order

    await api.store.tidy()

    assert await count_bookmarks(api) == kept
    assert (await api("POST", "/items", plan(1, id=602))).status == (200 if kept else 201)


async def test_they_stay_when_the_history_gives_way(api):
    await api("PUT", "/items/a", plan(1))
    await run_to_the_end(api)

    while await history.give_way(await stores.shards_of(api.store)):
        pass

    assert (await api("GET", "/history/a")).status == 404
    assert (await api("PUT", "/items/a", plan(1))).json["outcome"] == "delivered"


@pytest.mark.parametrize("has_run", [True, False])
async def test_a_new_plan_loses_no_run_to_the_time_of_the_old_ones_cancel(api, has_run):
    now = times.parse((await api("GET")).json["now"])
    await api("PUT", "/items/a", series(at=times.show(now - 10 * DAY)))
    if has_run:
        await run_once(api)
    await api("DELETE", "/items/a")

    daily = await api("POST", "/items", series({"every": "24h"}, at=times.show(now - 12 * DAY)))

    assert daily.json["dueAt"] == times.show(now - (9 if has_run else 12) * DAY)


@pytest.mark.parametrize("start", [{"at": START}, {"delay": "0s"}])
async def test_an_edit_that_gave_the_pending_time_can_be_repeated_after_the_end(api, start):
    await api("PUT", "/items/a", series({"every": "1s", "count": 3}, **start))
    await stores.acknowledge(api.store, await eventually(lambda: stores.claim(api.store, "a")))
    edit = series({"every": "1s", "count": 3}, at=(await look(api))["dueAt"], body="new")
    await api("PUT", "/items/a", edit)
    api.worker.mover.suspend(False)
    await eventually(api.is_empty)

    assert (await api("PUT", "/items/a", edit)).json["outcome"] == "delivered"


@pytest.mark.parametrize(("method", "path"), [("POST", "/items"), ("PUT", "/items/a")])
async def test_a_repeated_key_gets_its_first_answer_after_the_end(api, method, path):
    def declare(key):
        return api(method, path, plan(1), headers={"Idempotency-Key": key})

    first = await declare("one")
    await run_to_the_end(api)

    again, other = await declare("one"), await declare("two")

    assert (again.status, again.json["dueAt"]) == (201, first.json["dueAt"])
    assert (other.status, other.json["outcome"]) == (200, "delivered")
    assert await api.is_empty()


async def test_a_declared_schedule_that_has_finished_is_not_restarted_by_an_edit(api):
    began = times.show(times.parse((await api("GET")).json["now"]) - 1000)
    api.worker.mover.suspend(False)

    for generation, body in enumerate(["old", "new"], 1):
        await follow(api, generation, series({"every": "1s", "count": 1}, at=began, body=body))
        await eventually(api.is_empty)

    assert [each.body for each in api.sink.messages] == [b"old"]


@pytest.mark.parametrize(("includes_ended", "days"), [(False, []), (True, MONTHS[:1])])
async def test_an_import_brings_it_back_only_when_asked(api, includes_ended, days):
    await api("PUT", "/items/a", plan(1))
    await run_to_the_end(api)

    part = {"run": "r", "first": 0, "items": [plan(1)], "includeEnded": includes_ended}
    await api("POST", "/import", part)

    assert await run_to_the_end(api) == days
