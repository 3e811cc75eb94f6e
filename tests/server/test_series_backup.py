"""A series that is exported and imported goes on from where it was."""

import pytest

from delayqueue.store.packing import packer
from delayqueue.store.scripts import PARKED
from delayqueue.util import times
from tests.support import stores
from tests.support.series import MONTHLY, NIGHTLY, START, look, run_once, series


async def exported(api):
    lines, query = [], ""
    while query is not None:
        page = (await api("GET", f"/export{query}")).json
        lines, query = lines + page["items"], page["cursor"] and f"?cursor={page['cursor']}"
    return lines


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
