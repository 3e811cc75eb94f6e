"""Finding, reading and changing items and dead letters."""

import json
import random
from datetime import datetime
from zoneinfo import ZoneInfo

from playwright.async_api import expect

from tests.console.conftest import IN_BROWSER, PAST, ZONE
from tests.support import stores

pytestmark = IN_BROWSER

MARKUP = '<img src=x onerror="alert(1)"></td><script>alert(1)</script>'


async def test_bodies_keep_their_numbers_and_escapes(console):
    typed = r'{"n":19.90,"id":9007199254740993,"s":"\u00e9\",}","body":[]}'
    indented = (
        '{\n  "n": 19.90,\n  "id": 9007199254740993,\n  "s": "\\u00e9\\",}",\n  "body": []\n}'
    )
    bodies = {
        f'"body": {typed}': indented,
        f'"body": {json.dumps(typed)}': indented,
        '"body": "plain, {text"': "plain, {text",
        '"body": null': "null",
        '"bodyBase64": "AP9B"': f"000000  {'00 ff 41':47}  ..A\n",
    }
    await console.open()
    for field, shown in bodies.items():
        item = f'{{"delay": "1h", "headers": {{"body": "x"}}, {field}}}'
        await console.run.call("PUT", "/items/a%2Fb%3F", data=item)
        await console.find("a/b?")
        await console.shows("#facts", "body: x")
        assert await console.page.text_content("#body") == shown
        await console.page.keyboard.press("Escape")


async def test_any_json_is_indented_as_python_would(console):
    rng = random.Random(1)

    def value(depth):
        text = "".join(rng.choices(['"', "\\", "{", "]", ",", ":", " ", "é", "body"], k=3))
        size = range(rng.randrange(4))
        match rng.randrange(3) if depth else 0:
            case 1:
                return [value(depth - 1) for _ in size]
            case 2:
                return {rng.choice([text, "body"]): value(depth - 1) for _ in size}
        return rng.choice([text, None, 2**63 + 1, -1.5e-9])

    bodies = [value(4) for _ in range(300)]
    await console.open()
    shown = await console.page.evaluate(
        """async text => {
          const { indent, parseKeepingBodies } = await import("/console/json.js");
          return parseKeepingBodies(text, 3).items.map(item => indent(item.body, 1e6));
        }""",
        json.dumps({"items": [{"body": body} for body in bodies]}),
    )
    assert shown == [json.dumps(body, indent=2) for body in bodies]


async def test_markup_stays_text_and_long_text_fits_a_phone(console):
    page, item_id = console.page, MARKUP + "w" * 180
    item = {"id": item_id, "body": MARKUP + "w" * 900_000, "headers": {"note": MARKUP}}
    await console.bury(MARKUP + "w" * 100, item)
    await page.set_viewport_size({"width": 360, "height": 700})
    await console.open()
    await console.show_state("Dead letters")
    await console.shows("#errors", MARKUP)
    await console.click(item_id)

    for part in "#item-id", "#facts", "#body":
        await console.shows(part, MARKUP)
    await console.shows("#body-cut", "Only the start")
    assert await page.locator("main img, dialog img, body script").count() == 0
    for part in "html", "#item":
        assert await page.locator(part).evaluate("it => it.scrollWidth <= it.clientWidth")


async def test_the_keyboard_alone_reschedules_and_cancels(console):
    page = console.page

    async def tab_to(selector):
        await expect(page.locator(selector)).to_be_visible()
        for _ in range(30):
            await page.keyboard.press("Tab")
            if await page.locator(f"{selector}:focus").count():
                return
        raise AssertionError(f"Tab never reaches {selector}")

    await console.schedule({"id": "a", "delay": "1h"})
    await console.open()
    await tab_to("#find-id")
    await page.keyboard.type("a\n")
    await tab_to("#when")
    await page.keyboard.type("2d\n")
    await console.shows("#notices", "Rescheduled")
    due = (await console.run.call("GET", "/items/a"))[1]["dueAt"]
    local = datetime.fromisoformat(due).astimezone(ZoneInfo(ZONE))
    await console.shows("#notices", f"{local:%H:%M:%S} UTC+05:30")

    for control in None, "#item-actions button", "#agree":
        if control:
            await tab_to(control)
        await page.keyboard.press("Enter")
    await console.shows("#notices", "never reached the sink")
    assert (await console.run.call("GET", "/items/a"))[0] == 404


async def test_find_says_how_an_id_ended_and_who_ended_it(console):
    page, writes = console.page, []
    page.on("request", lambda request: request.method == "GET" or writes.append(request.headers))
    await console.schedule({"id": MARKUP, "at": "2030-01-01T09:00:00Z"}, {"id": "b", "delay": "1h"})
    await console.open()
    await console.find(MARKUP)
    await console.click("Cancel item")
    await console.click("Cancel it")
    await console.shows("#notices", "Cancelled")

    await console.find(MARKUP)

    await console.shows("#item-id", MARKUP)
    for fact in "Cancelled. What was pending", "console (127.0.0.1)", "2030-01-01T09:00":
        await console.shows("#facts", fact)
    await expect(page.locator("#item > :not(#notices) button:visible, #body:visible")).to_have_text(
        ["Close"]
    )
    await console.click("Close")
    await console.find("%62")
    await console.shows("#find-result", 'No such item, but "b" is pending.')
    await console.find("c")
    await console.shows("#find-result", "ended before the history begins, at ")
    await console.find("b")
    await console.shows("#body", "close")
    await console.click("Send now")
    await console.shows("#notices", "It is due now.")
    first, second = (headers["idempotency-key"] for headers in writes)
    assert first != second


async def test_an_item_sent_now_and_leased_can_only_be_stopped(console):
    await console.schedule({"id": "a", "delay": "1h"})
    await console.open()
    await console.click("a")
    await console.page.fill("#when", "soon")
    await console.click("Reschedule")
    await console.shows("#notices", "Not rescheduled. delay")
    await console.click("Send now")
    await console.shows("#due", "1")

    await console.in_store(stores.claim_all)
    await console.find("a")
    await console.click("Cancel item")
    await console.click("Cancel it")
    await console.shows("#notices", "It may have been sent")
    await console.find("unknown")
    await console.shows("#find-result", "orders / unknown: No such item")


async def test_dead_letters_go_by_exact_error_after_a_counted_confirmation(console):
    await console.bury("HTTP 5", {}, {})
    await console.bury("HTTP 500", {}, {}, {})
    await console.open()
    await console.show_state("Dead letters")

    await console.click("Purge", "#errors li:has-text('All dead')")
    await console.shows("#question", "Purge 5 dead letters in orders?")
    await console.click("Go back")
    await console.click("Purge", "#errors li:has(:text-is('HTTP 5'))")
    await console.shows("#question", "Purge 2 dead letters in orders?")
    await console.click("Purge", "#confirm")
    await expect(console.page.locator("#errors li")).to_have_count(1)
    await console.click("Redrive", "#errors")
    await console.click("Redrive", "#confirm")

    await console.shows("#notices", "Redrove 3 dead letters.")
    await console.shows("#no-rows", "There are no dead letters.")
    assert (await console.run.report())["dead"] == 0


async def test_a_purge_asks_again_when_more_have_died_meanwhile(console):
    await console.bury("HTTP 500", {}, {})
    await console.open()
    await console.show_state("Dead letters")
    await console.click("Purge", "#errors")
    await console.shows("#question", "Purge 2 dead letters in orders?")

    await console.bury("HTTP 500", {})
    await console.click("Purge", "#confirm")
    await console.shows("#question", "Purge 3 dead letters in orders?")
    assert (await console.run.report())["dead"] == 3
    await console.click("Purge", "#confirm")
    await console.shows("#notices", "Purged 3 dead letters.")


async def test_a_large_queue_costs_one_page_at_a_time(console):
    await console.run.schedule([{"id": f"{n:04}", "body": n, "at": PAST} for n in range(5000)])
    await console.open()
    await console.show_state("Due")
    await console.shows("#rows tr:first-child", "0000")
    await console.click("Next")
    await console.shows("#rows tr:first-child", "0020")
    await console.click("Previous")
    await console.shows("#rows tr:first-child", "0000")

    assert await console.page.locator("*").count() < 600
    assert sum("/items" in url for url in console.requests) <= 4 + console.reports()
