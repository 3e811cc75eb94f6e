"""Signing in, health, charts and polling."""

import asyncio

from playwright.async_api import expect

from tests.console.conftest import IN_BROWSER, PAST, TOKEN

pytestmark = IN_BROWSER

SET_HIDDEN = """hidden => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


async def test_it_asks_for_the_token_and_keeps_it_in_the_tab_alone(console):
    page = console.page
    response = await page.goto(console.run.root)
    assert "default-src 'none'" in response.headers["content-security-policy"]
    assert response.headers["x-content-type-options"] == "nosniff"

    await page.fill("#token", "wrong")
    await page.keyboard.press("Enter")
    await console.shows("#token-error", "refused")
    await page.fill("#token", TOKEN)
    await page.keyboard.press("Enter")

    await page.get_by_role("link", name="orders").click()
    await console.shows("#headline", "orders is not delivering: it is suspended")
    await console.shows("#no-rows", "Nothing is scheduled.")
    kept = await page.evaluate("[sessionStorage.token, localStorage.length, document.cookie]")
    assert kept == [TOKEN, 0, ""]
    assert TOKEN not in "".join(console.requests)


async def test_nothing_can_be_typed_before_the_script_that_reads_it_has_loaded(console):
    page, held = console.page, asyncio.Future()
    await page.route("**/main.js", lambda route: held.set_result(route))

    await page.goto(f"{console.origin}/?queue=orders#token={TOKEN}", wait_until="commit")

    await expect(page.locator("#notices")).to_be_attached()  # the last element
    await console.shows("#freshness", "Connecting")
    assert await page.locator("input:visible, button:visible").count() == 0
    await (await held).continue_()
    await expect(page.locator("#find-tag")).to_be_visible()


async def test_each_queue_says_why_it_is_late(console):
    await console.schedule(*[{"at": PAST}] * 1000, queue="limited")
    await console.schedule(*[{"at": PAST}] * 20, queue="down")
    await console.open("live")
    await console.shows("#headline", "live is on time")
    assert TOKEN not in console.page.url

    await console.page.select_option("#queues", "limited")
    await console.shows("#headline", "late: its rate limit of 2 a second holds it back")
    await console.shows("#rate-now", "/s")
    await console.page.select_option("#queues", "down")
    await console.shows("#headline", "the sink is unavailable")


async def test_a_lost_store_takes_the_headline(console):
    await console.open("unlucky")
    client = console.run.redis.client

    client.delete(*client.keys("dq:default:unlucky:*"))

    await console.shows("#health.bad #headline", "unlucky lost its items at")
    await console.shows("#reason", "Import the last backup")


async def test_an_older_pod_is_never_green_and_still_has_its_load_drawn(console):
    changed = {}

    async def as_an_older_pod(route):
        if "from=" in route.request.url:
            await route.fulfill(status=400, json={"detail": "from: unknown field"})
            return
        report = await (await route.fetch()).json()
        for name in "diagnosis", "now", "retrying", "oldestRetryingSeconds":
            del report[name]
        await route.fulfill(json=report | changed)

    await console.schedule({"delay": "30m"})
    await console.page.route(lambda url: "steps=" in url, as_an_older_pod)
    await console.open()
    await console.shows("#headline", "orders reports Suspended")
    await console.shows("#reason", "wait until suspend is false")
    await console.shows("#forecast", "1 item in the next 1h")

    changed["health"] = {"ready": True, "reason": "Delivering", "message": "All is well."}
    changed["latenessSeconds"] = 420
    await console.shows("#health.neutral #headline", "orders is 7m late")
    await console.page.unroute_all(behavior="ignoreErrors")


async def test_what_was_found_in_redisson_is_shown_as_text(console):
    found = {"seen": True, "message": "The sample had <b>Orders</b>.", "values": []}

    async def with_findings(route):
        await route.fulfill(json=await (await route.fetch()).json() | {"redisson": found})

    await console.page.route(lambda url: "steps=" in url, with_findings)
    await console.open()
    await console.shows("#caveat", found["message"])
    await console.page.unroute_all(behavior="ignoreErrors")


async def test_old_figures_are_marked_until_the_queue_answers_again(console):
    page = console.page
    await page.clock.install()
    await console.open()

    await page.route("**/v1/**", lambda route: route.abort())
    await console.polls(1)
    await console.shows("main.stale", "The figures below are from")
    await page.unroute("**/v1/**")
    await console.polls(1)
    await console.shows("main:not(.stale)", "it is suspended")


async def test_polling_keeps_the_focus_and_stops_in_a_hidden_tab(console):
    page = console.page
    await console.schedule({"id": "a", "delay": "1h"})
    await page.clock.install()
    await console.open()
    await page.focus("#rows button")
    await console.polls(5)
    await expect(page.locator("#rows button")).to_be_focused()

    await page.evaluate(SET_HIDDEN, True)
    await page.clock.run_for(4000)
    before = console.reports()
    await page.clock.run_for(60_000)
    assert console.reports() == before
    await console.shows("#freshness", "Paused")
    assert await page.title() == "delayqueue"
    await page.evaluate(SET_HIDDEN, False)
    await console.polls(2)
    await console.shows("#freshness", "Live")


async def test_it_follows_the_colour_scheme(console):
    await console.open()
    body = console.page.locator("body")
    await expect(body).to_have_css("background-color", "rgb(246, 247, 249)")
    await console.page.emulate_media(color_scheme="dark")
    await expect(body).to_have_css("background-color", "rgb(15, 17, 22)")
