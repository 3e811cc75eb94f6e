"""Local times, the queue's clock, the coming load and the picker."""

import random
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from delayqueue.spec.duration import show_rounded
from tests.console.conftest import IN_BROWSER, ZONE

pytestmark = IN_BROWSER

NEXT_YEAR = (datetime.now(UTC) + timedelta(days=1)).year + 1  # also in a zone ahead of UTC
HOUR, DAY = timedelta(hours=1), timedelta(days=1)


def midnight(zone, days):
    return (datetime.now(ZoneInfo(zone)) + days * DAY).replace(
        hour=0, minute=0, second=0, microsecond=0
    )


def changes(zone):
    """The days of next year on which the zone's clocks change, in order."""
    days = [datetime(NEXT_YEAR, 1, 1, tzinfo=ZoneInfo(zone)) + n * DAY for n in range(365)]
    return [day for day in days if day.utcoffset() != (day + DAY).utcoffset()]


def day_of(at):
    year = "" if at.year == datetime.now(at.tzinfo).year else f" {at.year}"
    return f"{at:%a} {at.day} {at:%b}{year}"


async def due_of(console, item_id):
    return datetime.fromisoformat((await console.run.call("GET", f"/items/{item_id}"))[1]["dueAt"])


async def test_durations_are_written_as_the_server_writes_them(console):
    rng = random.Random(1)
    cases = [0, 0.0004, 0.0005, 0.35, 0.9996, 1, 2.5, 3.5, 59.5, 60, 3600, 3601, 5400, 86_460]
    cases += [round(10 ** rng.uniform(-3, 8), rng.randrange(4)) for _ in range(1000)]
    await console.open()

    written = await console.page.evaluate(
        "async cases => cases.map((await import('/console/words.js')).span)", cases
    )

    assert written == [show_rounded(each) for each in cases]


async def test_times_are_local_with_utc_at_hand(console):
    await console.schedule({"id": "a", "at": f"{NEXT_YEAR}-06-01T18:30:00Z"})
    await console.open()
    await console.shows("#clock", "UTC+05:30")
    await console.shows("#rows", f"2 Jun {NEXT_YEAR} 00:00:00")
    await console.click("a")
    await console.shows("#facts", f"2 Jun {NEXT_YEAR} 00:00:00 UTC+05:30 (in ")
    await console.shows("#facts", f"{NEXT_YEAR}-06-01T18:30:00.000Z")
    await console.click("Close")

    await console.click("UTC")

    await console.shows("#rows", f"1 Jun {NEXT_YEAR} 18:30:00")


async def test_relative_times_and_the_past_follow_the_queues_clock(console):
    await console.page.clock.install(time=time.time() + 10 * 86_400)
    await console.schedule({"id": "a", "delay": "3d30m"})
    await console.open()
    await console.shows("#rows", "in 3d")

    await console.click("a")
    await console.page.fill("#at", f"{midnight(ZONE, 2):%Y-%m-%dT%H:%M}")
    await console.click("Reschedule")

    await console.shows("#notices", "Rescheduled")
    assert await due_of(console, "a") == midnight(ZONE, 2)


async def test_a_spike_at_midnight_reads_as_midnight_at_every_zoom(console):
    page, spike = console.page, midnight(ZONE, 3)
    await console.schedule(*[{"at": spike.isoformat()}] * 5)
    await console.open()
    await console.shows("#forecast", "Nothing falls due in the next 1h.")
    await console.click("28d")

    for end in "12:00", "03:00", "00:30", "00:05", "00:01":
        await console.shows("#forecast", f"The peak is 5, {day_of(spike)} 00:00 to {end}.")
        await page.locator('#forecast rect[height="100"]').click(force=True)
        await page.mouse.move(0, 0)
    await console.shows("#forecast", f"The peak is 5, {day_of(spike)} 00:00:00 to 00:00:10.")
    await console.shows("#forecast .axis", f"00:00\n{day_of(spike)}")

    await page.reload()
    await console.shows("#forecast", "00:00:00 to 00:00:10.")
    await console.click("Zoom out")
    await console.shows("#forecast", "00:00 to 00:01.")
    await page.locator('#forecast rect[height="100"]').hover(force=True)
    await console.shows("#forecast", "00:00 to 00:01 UTC+05:30 (from 18:30 UTC)")
    await page.press("#forecast", "ArrowRight")
    await console.shows("#forecast", f"0 items due {day_of(spike)} 00:01 to 00:02")
    await console.click("From now")
    await console.shows("#forecast", "Nothing falls due in the next 1h.")


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "America/Santiago"])
async def test_bars_stay_on_round_hours_across_daylight_saving(console, zone):
    await console.open()
    for size, day in enumerate(changes(zone), 2):
        spike = day + 2 * DAY
        before = spike - timedelta(milliseconds=1)
        await console.schedule({"at": before.isoformat()}, *[{"at": spike.isoformat()}] * size)
        start = (day - 2 * DAY).astimezone(UTC)

        await console.page.goto(f"{console.origin}/?queue=orders#range=7d&from={start:%FT%TZ}")

        await console.shows("#forecast", f"The peak is {size}, {day_of(spike)} 00:00 to 03:00.")
        await console.shows("#forecast", f"{size + 1} items from")
    assert size == 3


@pytest.mark.parametrize("zone", ["Europe/Berlin"])
async def test_the_picker_refuses_a_time_that_is_skipped_or_comes_twice(console, zone):
    page, (spring, autumn) = console.page, changes(zone)
    await console.schedule({"id": "a", "delay": "1h"})
    due = await due_of(console, "a")
    await console.open()
    await console.click("a")

    for field, text, words in [
        ("#at", f"{spring:%F}T02:30", "The clocks skip 02:30"),
        ("#when", f"{NEXT_YEAR}-02-30 09:00", "That is no time"),
        ("#at", f"{autumn:%F}T02:30", f"Type {autumn:%F}T02:30+02:00 or {autumn:%F}T02:30+01:00"),
    ]:
        await page.fill(field, text)
        await console.click("Reschedule")
        await console.shows("#when-means.error", words)
    assert await due_of(console, "a") == due

    await page.fill("#when", f"{autumn:%F}T02:30+01:00")
    await console.click("Reschedule")
    await console.shows("#notices", "02:30:00 UTC+01:00")
    assert await due_of(console, "a") == autumn.replace(hour=1, minute=30, tzinfo=UTC)


@pytest.mark.parametrize("field", ["#at", "#when"])
async def test_a_past_time_is_asked_about_first(console, field):
    await console.schedule({"id": "a", "delay": "1h"})
    await console.open()
    await console.click("a")
    await console.page.fill(field, f"{datetime.now(ZoneInfo(ZONE)) - HOUR:%Y-%m-%dT%H:%M}")

    await console.click("Reschedule")
    await console.shows("#confirm", "Send a in orders now?")
    await console.click("Go back")
    assert (await console.run.report())["due"] == 0

    await console.click("Reschedule")
    await console.click("Send it now")
    await console.shows("#due", "1")
