"""A series that is exported and imported goes on from where it was."""

import asyncio
import secrets

import pytest

from delayqueue.store import history
from delayqueue.store.packing import packer
from delayqueue.store.scripts import PARKED
from delayqueue.util import times
from tests.support import stores
from tests.support.series import (
    MONTHLY,
    MONTHS,
    NIGHTLY,
    START,
    follow,
    look,
    plan,
    run_once,
    run_to_the_end,
    series,
)
from tests.support.stores import any_redis  # noqa: F401


async def exported(api):
    lines, query = [], ""
    while query is not None:
        page = (await api("GET", f"/export{query}")).json
        lines += [each | {"exportedAt": page["exportedAt"]} for each in page["items"]]
        query = page["cursor"] and f"?cursor={page['cursor']}"
    return lines


async def load(api, lines, **options):
    """The status of each line, or "ended"."""
    part = {"run": secrets.token_hex(4), "first": 0, "items": lines, **options}
    results = (await api("POST", "/import", part)).json["results"]
    return ["ended" if each.get("ended") else each["status"] for each in results]


async def test_an_export_carries_a_series_on_from_where_it_was(open_api):
    old, new = await open_api(), await open_api()
    await old("PUT", "/items/a", series(MONTHLY | {"count": 3}, at=START, tags=["t"]))
    await run_once(old, stores.bury)
    lines = await exported(old)
    by_hand = [series(NIGHTLY, id="b"), series(NIGHTLY | {"until": START}, id="c")]

    reply = await new("POST", "/import", {"run": "r", "first": 0, "items": lines + by_hand})

    assert [each["status"] for each in reply.json["results"]] == [201, 201, 201, 200]
    assert (await new("GET", "/items?tag=t")).json == (await old("GET", "/items?tag=t")).json
    for _ in range(2):
        assert await run_once(new) == await run_once(old)
    assert await new.totals() == (1, 0, 0, 1)


@pytest.mark.parametrize("order", [1, -1])
async def test_an_edited_series_that_is_imported_still_waits_for_its_earlier_run(open_api, order):
    old, new = await open_api(), await open_api()
    await old("PUT", "/items/a", series(at=START))
    await old("PUT", "/items/a", series(at=START, body="new"))
    lines = await exported(old)

    await new("POST", "/import", {"run": "r", "first": 0, "items": lines[::order]})

    for body in b"renew", b"new":
        assert [each.body for each in await run_once(new)] == [body]


async def test_an_imported_series_that_was_packed_waits_for_its_earlier_run(open_api, monkeypatch):
    monkeypatch.setattr(packer, "FEWEST_LOOSE", 1)
    old, new = await open_api(), await open_api()
    began = times.show(times.parse((await old("GET")).json["now"]) - 1000)
    await old("PUT", "/items/a", series(at=began))
    await old("PUT", "/items/a", series(at=began, body="new"))
    edited, earlier = await exported(old)

    await new("POST", "/import", {"run": "r", "first": 0, "items": [edited]})
    await new.store.pack()
    assert await stores.command(new.store, "a", "ZCARD", "pages") == 1
    await new("POST", "/import", {"run": "r", "first": 1, "items": [earlier]})

    assert await stores.command(new.store, "a", "ZSCORE", "due", "a") == b"%d" % PARKED
    assert [each.body for each in await run_once(new)] == [b"renew"]
    assert (await look(new))["dueAt"] == edited["dueAt"]


@pytest.mark.parametrize("start", [{}, {"delay": "1h"}, {"at": START}])
async def test_declaring_an_imported_series_again_changes_nothing(open_api, start):
    old, new = await open_api(), await open_api()
    await old("PUT", "/items/a", series(**start))
    await new("POST", "/import", {"run": "r", "first": 0, "items": await exported(old)})

    assert (await new("POST", "/items", series(**start))).status == 200
    assert (await new.store.get("a")).item == (await old.store.get("a")).item


@pytest.mark.parametrize("is_packed", [False, True])
async def test_a_spec_series_in_a_new_store_gets_the_runs_that_it_is_owed(
    open_api, monkeypatch, is_packed
):
    old, new = await open_api(), await open_api()
    await old("PUT", "/items/a", plan(4))
    await run_once(old)
    lines = await exported(old)
    await follow(new, 1, plan(4))  # which begins from now
    if is_packed:
        monkeypatch.setattr(packer, "FEWEST_LOOSE", 1)
        await new("PATCH", "/items/a", {"delay": "30d"})
        await new.store.pack()
        assert await stores.command(new.store, "a", "ZCARD", "pages") == 1

    assert await load(new, lines, dryRun=True) == [201]
    assert await new.totals() == (1, 0, 0, 0)
    assert await load(new, lines) == [201]

    assert await run_once(new) == await run_once(old)
    assert await load(new, lines) == [200]
    await follow(new, 2, plan(4))
    assert await run_to_the_end(new) == MONTHS[2:4]
    assert await stores.index_size(new.store) == 0


@pytest.mark.parametrize("start", [{}, {"delay": "1h"}])
async def test_one_with_no_fixed_start_gets_its_day_and_count_back(open_api, start):
    old, new = await open_api(), await open_api()
    thrice = series(MONTHLY | {"count": 3}, **start)
    await old("PUT", "/items/a", thrice)
    await old("PATCH", "/items/a", {"at": START})
    await run_once(old)
    await new("PUT", "/items/a", thrice)

    assert await load(new, await exported(old)) == [201]

    assert (await new("PUT", "/items/a", thrice)).status == 200
    assert await look(new) == await look(old)


@pytest.mark.parametrize(("catch_up", "status"), [("all", 409), ("latest", 200)])
@pytest.mark.parametrize("is_settled", [False, True])
@pytest.mark.parametrize("has_run", [False, True])
async def test_runs_that_a_new_series_has_overtaken_are_told_of(
    open_api, catch_up, status, is_settled, has_run
):
    old, new = await open_api(), await open_api()
    entry = series(MONTHLY | {"catchUp": catch_up}, at=START)
    await old("PUT", "/items/a", entry)
    if has_run:
        await run_once(old)
    await follow(new, 1, entry)
    await new("PATCH", "/items/a", {"at": START})
    lease = await stores.claim(new.store, "a")
    if is_settled:
        await stores.acknowledge(new.store, lease)
    before = await look(new)

    assert await load(new, await exported(old)) == [status]
    assert await look(new) == before


@pytest.mark.parametrize(
    "form",
    [
        {"at": "2020-02-29T01:00:00Z"},
        {"at": None},
        {"repeat": MONTHLY | {"every": "1mo", "count": 4}},
    ],
)
async def test_it_is_the_same_series_in_any_form_that_a_put_takes_for_the_same(open_api, form):
    old, new = await open_api(), await open_api()
    await old("PUT", "/items/a", plan(4))
    await run_once(old)
    await follow(new, 1, plan(4) | form)

    assert await load(new, await exported(old)) == [201]
    assert await run_to_the_end(new) == MONTHS[1:4]


@pytest.mark.parametrize("is_in_flight", [False, True])
async def test_an_export_that_is_further_on_moves_the_series_on(open_api, is_in_flight):
    old, new = await open_api(), await open_api()
    for api, runs in (old, 3), (new, 1):
        await api("PUT", "/items/a", plan(5))
        for _ in range(runs):
            await run_once(api)
    lease = is_in_flight and await stores.claim(new.store, "a")

    assert await load(new, await exported(old)) == [201]

    if lease:
        await stores.acknowledge(new.store, lease)
    assert await run_to_the_end(new) == MONTHS[3:]


async def test_more_series_than_one_call_replaces_are_all_restored(open_api, any_redis):  # noqa: F811
    old, new = await open_api(), await open_api(any_redis.spec)
    items = [series(id=f"s{n}") for n in range(900)]
    for api in old, new:
        await asyncio.sleep(0.002)  # so that they start at different times
        await api("POST", "/batch", {"items": items})
    lines = await exported(old)

    assert await load(new, lines) == [201] * len(items)

    due = [{each["id"]: each["dueAt"] for each in side} for side in (lines, await exported(new))]
    assert due[0] == due[1]


async def test_a_first_run_that_may_have_been_sent_keeps_its_delivery(open_api):
    old, new = await open_api(), await open_api()
    for api in old, new:
        await api("PUT", "/items/a", plan(2))
    [sent] = (await stores.claim(old.store, "a")).items

    assert await load(new, await exported(old)) == [201]
    assert [each.delivery for each in await run_once(new)] == [sent.delivery]


async def test_an_older_backup_undoes_no_edit_of_the_start(api):
    await api("PUT", "/items/a", series(at="2035-01-01T00:00:00Z"))
    lines = await exported(api)
    await api("PUT", "/items/a", series(at="2035-02-01T00:00:00Z"))

    assert await load(api, lines) == [409]


async def test_a_series_that_was_cancelled_and_declared_anew_is_not_taken_back(api):
    await api("PUT", "/items/a", series())
    await api("PATCH", "/items/a", {"at": START})
    await run_once(api)
    lines = await exported(api)
    await api("DELETE", "/items/a")
    await api("PUT", "/items/a", series())

    assert await load(api, lines) == ["ended"]


@pytest.mark.parametrize("has_finished", [True, False])
async def test_an_old_backup_does_not_revive_it_once_the_history_has_forgotten(api, has_finished):
    await api("PUT", "/items/a", plan(2))
    await run_once(api)
    lines = await exported(api)
    await (run_once(api) if has_finished else api("DELETE", "/items/a"))
    while await history.give_way(await stores.shards_of(api.store)):
        pass

    assert await load(api, lines) == ["ended"]
    assert await load(api, lines, includeEnded=True) == [201]


async def test_a_moved_series_that_has_finished_can_be_declared_again(open_api):
    old, new = await open_api(), await open_api()
    await old("PUT", "/items/a", plan(1))
    await load(new, await exported(old))
    await run_to_the_end(new)

    assert (await new("PUT", "/items/a", plan(1))).json["outcome"] == "delivered"


@pytest.mark.parametrize(
    ("apart", "cancel"),
    [
        ("dead", ("POST", "/cancel", {"tag": "user:42"})),
        ("redriven", ("POST", "/cancel", {"tag": "user:42"})),
        ("redriven", ("DELETE", "/items/a")),
        ("edited", ("DELETE", "/items/a")),
    ],
)
async def test_an_import_brings_back_none_of_its_cancelled_runs(api, apart, cancel):
    await api("PUT", "/items/a", plan(5))
    for _ in range(0 if apart == "edited" else 3):
        await run_once(api, stores.bury)
    if apart == "redriven":
        await api("POST", "/dead/redrive", {"all": True})
    if apart == "edited":
        await api("PUT", "/items/a", plan(5, body="new"))
    lines = await exported(api)
    await api(*cancel)

    assert set(await load(api, lines)) == {"ended"}
    assert set(await load(api, lines, includeEnded=True)) == {201}
