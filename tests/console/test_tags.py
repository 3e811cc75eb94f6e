"""Series, tags, and cancelling many."""

from playwright.async_api import expect

from tests.console.conftest import IN_BROWSER, PAST
from tests.support import stores

pytestmark = IN_BROWSER

TAG = "<img src=x onerror=alert(1)> &tag=#é"


async def test_a_series_is_shown_in_its_own_zone_across_a_change_of_the_clocks(console):
    repeat = {"cron": "30 2 * * *", "timeZone": "Europe/Berlin", "count": 3}
    await console.schedule({"id": "nightly", "at": "2030-03-30T00:00:00Z", "repeat": repeat})
    await console.open()

    await console.click("nightly")

    await console.shows("#facts", "30 2 * * *, in Europe/Berlin, at most 3 runs")
    await console.shows("#facts", "Sat 30 Mar 2030 07:00:00 UTC+05:30")
    await console.shows("#facts", "Sat 30 Mar 2030 02:30:00 UTC+01:00")
    await console.shows("#facts", "Sun 31 Mar 2030 03:00:00 UTC+02:00")
    await console.click("Cancel series")
    await console.shows("#consequence", "The whole series ends")


async def test_a_tag_stays_text_and_is_listed_counted_and_cancelled(console):
    await console.bury("refused", {"id": "dead", "tags": [TAG]})
    await console.schedule(*({"id": f"c{n}", "delay": "1h", "tags": [TAG]} for n in range(24)))
    await console.schedule({"id": "other", "delay": "1h"})
    await console.open()
    await console.find("c1")

    await console.page.get_by_role("link", name=TAG).click()
    await console.shows("#tagged", f"25 items with the tag “{TAG}”")
    await console.page.reload()
    await console.click("Cancel all with this tag")
    await console.shows("#question", "Cancel 25 items in orders?")
    await console.click("Go back")
    await console.shows("#scheduled", "25")
    await console.click("Cancel all with this tag")
    await console.click("Cancel them")

    await console.shows("#notices", f"orders / tag “{TAG}”Cancelled 24 items, and stopped 1 that")
    await console.shows("#no-rows", "No item has this tag.")
    await console.click("Clear tag")
    await expect(console.page.locator("#rows button")).to_have_text(["other"])


async def test_only_the_selected_ids_are_cancelled(console):
    await console.schedule(*({"id": f"c{n:02}", "delay": f"{n + 1}h"} for n in range(22)))
    await console.open()
    await console.shows("#rows", "c00")
    await console.page.check("#select-page")
    await console.page.get_by_label("Select c03").uncheck()
    await console.click("Next")
    await console.page.get_by_label("Select c21").check()

    await console.click("Cancel 20 selected")
    await console.click("Cancel them")

    await console.shows("#notices", "orders / selected itemsCancelled 20 ids.")
    await console.click("Previous")
    await expect(console.page.locator("#rows button")).to_have_text(["c03", "c20"])


async def test_emptying_goes_in_steps_and_a_failure_says_how_far_it_came(console):
    steps = []

    async def two_at_a_time(route):
        request = route.request.post_data_json
        if "limit" not in request:
            return await route.continue_()
        steps.append(await console.page.inner_text("#notices"))
        if len(steps) == 2:
            return await route.abort()
        return await route.continue_(post_data=request | {"limit": 2})

    await console.schedule(*[{"delay": "1h"}] * 5)
    await console.page.route("**/cancel", two_at_a_time)
    await console.open()

    for result in "Before that: Cancelled 2 items.", "orders / all itemsCancelled 3 items.":
        await console.click("Empty the queue")
        await console.click("Empty it")
        await console.shows("#notices", result)

    assert "Cancelling… 2 of 5" in steps[1]
    await console.shows("#no-rows", "Nothing is scheduled.")


async def test_an_older_pod_is_said_to_have_no_tags(console):
    refusal = {"status": 400, "detail": "tag: unknown field", "field": "tag"}
    await console.page.route(
        lambda url: "&tag=" in url, lambda route: route.fulfill(status=400, json=refusal)
    )
    await console.open()

    await console.find_tag("spring")

    await console.shows("#no-rows", "too old for this")


async def test_a_tags_list_goes_on_after_its_focused_row_has_gone(console):
    await console.schedule(*({"id": each, "delay": "1h", "tags": ["t"]} for each in "ab"))
    await console.open()
    await console.find_tag("t")

    await console.click("a")
    await console.click("Cancel item")
    await console.click("Cancel it")

    await expect(console.page.locator("#rows button")).to_have_text(["b"])
    await expect(console.page.locator("#tagged-count")).to_be_focused()


async def test_a_tags_list_names_states_in_words(console):
    await console.bury("refused", {"id": "a", "tags": ["t"]})
    await console.schedule({"id": "b", "at": PAST, "tags": ["t"]})
    await console.in_store(stores.claim_all)
    await console.open()

    await console.find_tag("t")

    await expect(console.page.locator("#rows .mark")).to_have_text(["dead letter", "in flight"])
