"""An edit of a series applies from its next run, and sending the edit again changes nothing."""

import pytest

from delayqueue.util import times
from tests.support import stores
from tests.support.processes import eventually
from tests.support.series import MONTHS, START, look, plan, run_once, run_to_the_end, series

FEBRUARY = "2020-02-29T01:00:00.000Z"


async def test_an_edit_keeps_the_next_time_unless_it_is_of_the_times(api):
    first = (await api("PUT", "/items/a", series())).json

    new_body = (await api("PUT", "/items/a", series(body="new"))).json
    new_times = (await api("PUT", "/items/a", series({"every": "1h"}, body="new"))).json

    assert (new_body["body"], new_body["dueAt"]) == ("new", first["dueAt"])
    assert new_times["dueAt"] < first["dueAt"]
    assert (await api("POST", "/items", series())).json["code"] == "IdTaken"
    assert await api.totals() == (1, 0, 0, 0)


@pytest.mark.parametrize("settle", [stores.acknowledge, stores.bury])
async def test_edits_during_a_send_leave_that_run_alone_and_follow_it(api, settle):
    await api("PUT", "/items/a", series(at=START))
    lease = await stores.claim(api.store, "a")

    for body in ("second", "third"):
        assert (await api("PUT", "/items/a", series(at=START, body=body))).status == 200
        assert await stores.claim(api.store, "a") is None, "two runs overlap"
    await settle(api.store, lease)

    [following] = await run_once(api)
    assert (following.body, times.show(following.due)[:10]) == (b"third", "2020-02-29")


async def test_neither_a_reschedule_nor_a_redrive_lets_an_edited_series_overlap(api):
    await api("PUT", "/items/a", series(at=START))
    [died] = await run_once(api, stores.bury)
    lease = await stores.claim(api.store, "a")
    await api("PUT", "/items/a", series(at=START, body="new"))

    await api("PATCH", "/items/a", {"at": START})
    await api("POST", "/dead/redrive", {"all": True})
    assert [each.delivery for each in await run_once(api)] == [died.delivery]
    assert await stores.claim(api.store, "a") is None

    await stores.acknowledge(api.store, lease)
    assert [each.body for each in await run_once(api)] == [b"new"]


async def test_an_edit_while_missed_runs_are_passed_over_does_not_hold_the_series_up(api):
    latest = {"every": "1s", "catchUp": "latest"}
    await api("PUT", "/items/a", series(latest, at=START))
    lease = await stores.claim(api.store, "a", length=3600)
    await api("PUT", "/items/a", series(latest, at=START, body="new"))

    api.worker.consumer.consume(lease)

    await eventually(lambda: not lease.unsettled)
    assert [(each.body, times.show(each.due)) for each in await run_once(api)] == [
        (b"renew", START)
    ]
    assert [each.body for each in await run_once(api)] == [b"new"]


@pytest.mark.parametrize("body", ["renew", "new"])
@pytest.mark.parametrize("body_again", ["renew", "new"])
async def test_the_time_of_an_earlier_run_as_its_start_keeps_the_day_and_count(
    api, body, body_again
):
    await api("PUT", "/items/a", plan(5))
    await run_once(api)
    await api("PUT", "/items/a", plan(5, at=FEBRUARY, body=body))
    await run_once(api)

    again = plan(5, at=FEBRUARY, body=body_again)
    assert (await api("POST", "/items", again)).status == (200 if body == body_again else 409)
    assert (await api("PUT", "/items/a", again)).status == 200

    assert await run_to_the_end(api) == MONTHS[2:]
    assert (await api("PUT", "/items/a", again)).json["outcome"] == "delivered"


@pytest.mark.parametrize("method", ["POST", "PUT"])
async def test_an_edit_that_gave_the_time_of_a_moved_run_can_be_sent_again(api, method):
    await api("PUT", "/items/a", plan(3))
    moved = (await api("PATCH", "/items/a", {"at": "2020-02-03T00:00:00Z"})).json["dueAt"]
    await api("PUT", "/items/a", plan(3, at=moved, body="new"))
    await run_once(api)

    path = "/items" if method == "POST" else "/items/a"
    assert (await api(method, path, plan(3, at=moved, body="new"))).status == 200

    assert await run_to_the_end(api) == MONTHS[1:3]


@pytest.mark.parametrize("count", [1, 2])
async def test_an_edit_that_leaves_no_further_run_is_refused(api, count):
    await api("PUT", "/items/a", plan(3))
    await run_once(api)

    assert (await api("PUT", "/items/a", plan(count))).problem == (400, "repeat")
    assert await run_to_the_end(api) == MONTHS[1:3]


@pytest.mark.parametrize("method", ["POST", "PUT"])
async def test_one_that_is_declared_anew_waits_for_the_run_before(api, method):
    await api("PUT", "/items/a", plan(3))
    lease = await stores.claim(api.store, "a")
    await api("PUT", "/items/a", plan(3, tags=["new"]))
    await api("POST", "/cancel", {"tag": "new"})

    assert (await api(method, "/items" if method == "POST" else "/items/a", plan(3))).status == 201

    assert await stores.claim(api.store, "a") is None, "two runs overlap"
    await stores.acknowledge(api.store, lease)
    assert await run_to_the_end(api) == MONTHS[1:3]


async def test_a_cancel_by_tag_answers_for_the_run_before_an_edit_as_one_by_id_does(api):
    await api("PUT", "/items/a", plan(3))
    await api("PUT", "/items/a", plan(3, body="new"))

    for dry_run in True, False:
        reply = (await api("POST", "/cancel", {"tag": "user:42", "dryRun": dry_run})).json
        assert (reply["cancelled"], reply["stopped"]) == (1, 1)


async def test_a_rollback_to_the_times_before_keeps_their_count(api):
    await api("PUT", "/items/a", plan(3))
    await api("PUT", "/items/a", series({"every": "1h"}))
    await run_once(api)  # which was due already

    await api("PUT", "/items/a", plan(3))

    assert len((await look(api))["nextRuns"]) == 1


async def test_a_rollback_does_not_revive_a_series_that_has_finished(api):
    await api("PUT", "/items/a", plan(2))
    await run_to_the_end(api)
    await api("PUT", "/items/a", series({"every": "1h"}))

    assert (await api("PUT", "/items/a", plan(2))).problem == (400, "repeat")
    assert (await look(api))["repeat"] == {"every": "1h"}


async def test_a_rollback_leaves_a_bookmark_of_the_times_that_it_leaves(api):
    yearly = series({"every": "P1Y", "count": 3}, at=START)
    for each in plan(99), yearly, plan(99):
        await api("PUT", "/items/a", each)
        await api("PATCH", "/items/a", {"at": START})
        await run_once(api)

    await api("PUT", "/items/a", series({"every": "P1Y", "count": 3}, at=START))

    assert len((await look(api))["nextRuns"]) == 1
