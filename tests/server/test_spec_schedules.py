"""The series of spec.schedules follow the newest spec, and nothing else changes them."""

import pytest

from delayqueue.store import leases
from delayqueue.util import times
from tests.support import stores
from tests.support.api import item
from tests.support.processes import eventually
from tests.support.series import START, follow, look, plan, run_once, series


async def declare(api, generation, **bodies):
    hourly = [series({"every": "1h"}, id=name, body=body) for name, body in bodies.items()]
    await follow(api, generation, *hourly)
    return {each.item.id: each.item.body.decode() for each in await stores.list_all(api.store)}


async def test_declared_schedules_follow_the_newest_spec_alone(api):
    assert await declare(api, 1, a="one", b="one") == {"a": "one", "b": "one"}
    assert await declare(api, 2, a="two") == {"a": "two"}
    assert await declare(api, 1, a="one", b="one") == {"a": "two"}
    assert (await api("GET", "/history/b")).json["by"] == "spec.schedules"
    assert await declare(api, 3) == {}
    assert await declare(api, 2, a="two") == {}


async def test_only_the_spec_changes_a_declared_schedule(api):
    await declare(api, 1, a="one")
    await api.put_in("scheduled", "other")

    for method, body in ("DELETE", None), ("PUT", item()), ("PUT", series()):
        assert (await api(method, "/items/a", body)).json["code"] == "Declared"
    for dry_run in True, False:
        reply = await api("POST", "/cancel", {"all": True, "dryRun": dry_run})
        assert (reply.json["cancelled"], reply.json["declared"]) == (1, 1)
    assert (await look(api))["body"] == "one"


async def test_a_declared_schedule_whose_record_was_damaged_is_declared_again(api):
    await declare(api, 1, a="one")
    await stores.command(api.store, "a", "HDEL", "items", "a")

    assert await declare(api, 1, a="one") == {"a": "one"}


async def test_an_edit_of_a_declared_delay_moves_the_start(api):
    dues = []
    for generation, delay in enumerate(["1h", "1h", "5h"], 1):
        await follow(api, generation, series({"every": "1d"}, delay=delay))
        dues.append(times.parse((await look(api))["dueAt"]))

    assert dues[0] == dues[1] <= dues[2] - 4 * 3_600_000


async def begin_a_run(api, **repeat):
    """Declares an hourly series, and returns the lease of its first run."""
    await follow(api, 1, series({"every": "1h"} | repeat))
    await api("PATCH", "/items/a", {"delay": "0s"})
    return await eventually(lambda: stores.claim(api.store, "a"))


@pytest.mark.parametrize(
    ("before", "edits"),
    [
        ({}, [{"count": 1}]),
        ({"count": 1}, [{"count": 1}]),
        ({}, [{}, {"count": 1}]),
        ({}, [{"count": 1}, {"until": START}]),
        ({}, [{"until": START}]),
        ({}, [{"every": "2h", "until": START}]),
    ],
)
async def test_an_edit_that_leaves_no_further_run_lets_a_begun_one_finish(api, before, edits):
    lease = await begin_a_run(api, **before)

    for generation, repeat in enumerate(edits, 2):
        await follow(api, generation, series({"every": "1h"} | repeat, body=generation))
    await api.store.release([leases.Release(lease, lease.items[0], stores.at(1))])

    assert [each.body for each in await run_once(api)] == [b"renew"]
    assert await api.is_empty()


async def test_removing_an_entry_stops_its_last_run_too(api):
    await begin_a_run(api)
    await follow(api, 2, series({"every": "1h", "count": 1}))

    await follow(api, 3)

    assert await api.is_empty()
    assert (await api("GET", "/history/a")).json["outcome"] == "stopped"


@pytest.mark.parametrize("repeat", [{}, {"count": 1}])
async def test_no_request_stops_the_run_that_an_edit_has_left_to_finish(api, repeat):
    await begin_a_run(api)
    await follow(api, 2, series({"every": "1h"} | repeat, body="new"))
    before = await api.totals()

    assert (await api("POST", "/cancel", {"all": True})).json["declared"] == 1
    assert (await api("PUT", "/items/a", series())).json["code"] == "Declared"

    assert await api.totals() == before


@pytest.mark.parametrize(
    ("settle", "outcome"), [(stores.acknowledge, "delivered"), (stores.bury, "stopped")]
)
async def test_the_last_run_that_an_edit_leaves_tells_how_it_ended(api, settle, outcome):
    await follow(api, 1, plan(3))
    await api("PATCH", "/items/a", {"at": START})
    lease = await stores.claim(api.store, "a")
    await follow(api, 2, plan(1))

    found = await look(api)
    assert (found["state"], found["earlier"], found.get("nextRuns")) == ("inFlight", True, None)
    await settle(api.store, lease)

    await follow(api, 3)
    ending = (await api("PUT", "/items/a", plan(1))).json
    assert (ending["outcome"], ending["delivery"]) == (outcome, lease.items[0].delivery)
