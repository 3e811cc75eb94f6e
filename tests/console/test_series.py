"""Series, and ids that have more than one row."""

import pytest
from playwright.async_api import expect

from delayqueue.store.leases import Release
from tests.console.conftest import IN_BROWSER, PAST
from tests.support import stores

pytestmark = IN_BROWSER

MONTHLY = {"every": "P1M", "timeZone": "Asia/Shanghai"}
RENEWAL = {"id": "a", "at": "2030-01-31T09:00:00+08:00", "repeat": MONTHLY, "tags": ["t"]}


async def stored(console):
    _, page = await console.run.call("GET", "/items?tag=t")
    return [(item["id"], item["state"]) for item in page["items"]]


async def due_of(console):
    return (await console.run.call("GET", "/items/a"))[1]["dueAt"]


async def with_dead_run(console):
    await console.schedule(RENEWAL)
    await console.run.call("PATCH", "/items/a", json={"at": PAST})
    await console.in_store(stores.bury_all, "HTTP 410")


async def with_redriven_run(console):
    await with_dead_run(console)
    await console.run.call("POST", "/dead/redrive", json={"all": True})
    await console.in_store(stores.fail_all, "HTTP 500")


async def with_run_from_before_an_edit(console):
    await console.schedule(RENEWAL)
    await console.run.call("PATCH", "/items/a", json={"at": PAST})
    await console.in_store(stores.fail_all, "HTTP 500")
    await console.run.call("PUT", "/items/a", json=RENEWAL | {"body": "edited"})


async def with_earlier_scheduling(console):
    async def schedule_while_in_flight(store):
        [lease] = await stores.claim_all(store)
        await console.schedule({"id": "a", "delay": "1d", "tags": ["t"]})
        [item] = lease.items
        item.last_error, item.attempts = "HTTP 500", 1
        await store.release([Release(lease, item, stores.HOUR)])

    await console.schedule({"id": "a", "at": PAST, "tags": ["t"]})
    await console.in_store(schedule_while_in_flight)


@pytest.mark.parametrize("view", ["state=retrying", "tag=t"])
@pytest.mark.parametrize(
    ("arrange", "button", "effect"),
    [
        (with_redriven_run, "Cancel series", "The whole series ends"),
        (with_run_from_before_an_edit, "Cancel series", "The whole series ends"),
        (with_earlier_scheduling, "Cancel all with this id", "under the same id is stopped too"),
    ],
)
async def test_an_earlier_row_opens_as_itself(console, view, arrange, button, effect):
    page = console.page
    await arrange(console)
    await console.open(view=view)

    await console.click("a", "#rows tr:has-text('HTTP 500')")

    for is_reloaded in False, True:
        if is_reloaded:
            await page.reload()
        await expect(page.locator("#item button:visible")).to_have_text(["Close", button])
        await console.shows("#facts", "2020-01-01T00:00:00.000Z")
        await console.shows("#facts", "cannot be moved, or cancelled alone")
    await console.click(button)
    await console.shows("#consequence", effect)


async def test_an_earlier_row_that_goes_does_not_turn_into_the_series(console):
    await with_redriven_run(console)
    await console.open(view="state=retrying")
    await console.shows("#rows .mark", "earlier")
    await console.click("a")
    await console.shows("#item-actions", "Cancel series")

    await console.run.call("PUT", "/items/a", json={"body": "another", "delay": "1h"})

    await console.shows("#facts", "It has left this page of the list")


async def test_a_row_that_has_changed_says_so_and_its_buttons_follow(console):
    await console.schedule({"id": "a", "delay": "1h"})
    await console.open()
    await console.page.hover("#rows button")  # which keeps the list as it is
    await console.run.call("PUT", "/items/a", json={"body": "another", "delay": "2h"})

    await console.click("a")

    await console.shows("#facts", "The row that you chose has changed")
    await console.shows("#item-actions", "Cancel item")
    await console.run.call("PUT", "/items/a", json=RENEWAL | {"body": "renew"})
    await console.shows("#item-actions", "Cancel series")


async def test_ticking_a_redriven_run_says_that_its_series_ends(console):
    await with_redriven_run(console)
    await console.open(view="state=retrying")
    await console.page.get_by_label("Select a").check()

    await console.click("Cancel 1 selected")

    await console.shows("#question", "Cancel 1 id in orders?")
    await console.shows("#consequence", "This ends 1 series, with all coming runs: a.")


async def test_a_ticked_series_that_has_ended_keeps_its_dead_run(console):
    await with_dead_run(console)
    await console.open()
    await console.page.get_by_label("Select a").check()
    await console.run.call("DELETE", "/items/a")

    await console.click("Cancel 1 selected")

    await console.shows("#notices", "There is nothing to cancel. 1 had ended or died already.")
    await expect(console.page.locator("#cancel-selected")).to_be_hidden()
    assert await stored(console) == [("a", "dead")]


async def test_a_ticked_item_that_dies_during_the_question_stays_a_dead_letter(console):
    await console.schedule({"id": "a", "at": PAST, "tags": ["t"]})
    await console.schedule({"id": "b", "delay": "1h", "tags": ["t"]})
    await console.open(view="tag=t")
    await console.page.check("#select-page")
    await console.click("Cancel 2 selected")
    await console.shows("#question", "Cancel 2 ids")
    await console.in_store(stores.bury_all)

    await console.click("Cancel them")

    await console.shows("#notices", "Cancelled 1 id. 1 had ended or died already.")
    assert await stored(console) == [("a", "dead")]


async def test_an_open_item_that_dies_during_the_question_stays_a_dead_letter(console):
    await console.schedule({"id": "a", "at": PAST, "tags": ["t"]})
    await console.open(view="item=a")
    await console.click("Cancel item")
    await console.shows("#question", "Cancel a in orders?")
    await console.in_store(stores.bury_all)

    await console.click("Cancel it")

    await console.shows("#notices", "Not cancelled. It is no longer pending.")
    assert await stored(console) == [("a", "dead")]


@pytest.mark.parametrize(
    ("when", "button", "verb"),
    [
        ("", "Send now", "Send it now"),
        ("10d", "Reschedule", "Move it"),
        ("2030-04-15T00:00:00Z", "Reschedule", "Move it"),
        (PAST, "Reschedule", "Send it now"),
    ],
)
async def test_moving_a_run_is_asked_about_first(console, when, button, verb):
    await console.schedule(RENEWAL)
    due = await due_of(console)
    await console.open(view="item=a")
    await console.page.fill("#when", when)

    await console.click(button)

    await console.shows("#consequence", "moves the run of Thu 31 Jan 2030 09:00:00 UTC+08:00")
    await console.shows("#consequence", "are skipped. The next is due Thu 28 Feb 2030 09:00:00")
    await console.click("Go back")
    assert await due_of(console) == due
    await console.click(button)
    await console.click(verb)
    await expect(console.page.locator("#notices .done")).to_be_visible()
    assert await due_of(console) != due


async def test_only_the_run_that_was_asked_about_is_moved(console):
    await console.schedule(RENEWAL)
    await console.run.call("PATCH", "/items/a", json={"at": PAST})
    await console.open(view="item=a")
    await console.click("Send now")
    await console.shows("#question", "Send a in orders now?")
    await console.in_store(stores.bury_all)

    await console.click("Send it now")

    await console.shows("#notices", "Not made due. It has changed meanwhile.")
    assert await due_of(console) == "2030-02-28T01:00:00.000Z"


async def test_a_cancel_does_not_deny_the_past_runs_of_a_series(console):
    await console.schedule(RENEWAL)
    await console.open(view="item=a")

    await console.click("Cancel series")
    await console.click("Cancel it")

    await console.shows("#notices", "Any past runs may have.")
    await console.find("a")
    await console.shows("#facts", "Any past runs may have.")
