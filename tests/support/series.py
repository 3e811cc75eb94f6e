"""A series with the id "a", for tests of the API."""

import json

from delayqueue.protocol import requests
from delayqueue.util import times
from tests.support import stores

START = "2020-01-31T01:00:00.000Z"
MONTHLY = {"every": "P1M", "timeZone": "Asia/Shanghai"}
MONTHS = ["2020-01-31", "2020-02-29", "2020-03-31", "2020-04-30", "2020-05-31"]
NIGHTLY = {"cron": "0 3 * * *", "timeZone": "Europe/Paris"}


def series(repeat=MONTHLY, **fields):
    return {"id": "a", "body": "renew", "repeat": repeat} | fields


def plan(count, **fields):
    """It runs on the first `count` of MONTHS."""
    return series(MONTHLY | {"count": count}, at=START, tags=["user:42"]) | fields


async def run_once(api, settle=stores.acknowledge):
    """Sends whatever is due, and returns it."""
    lease = await stores.claim(api.store, "a")
    await settle(api.store, lease)
    return lease.items


async def run_to_the_end(api, settle=stores.acknowledge):
    """Returns the day of each run."""
    days = []
    while any((await api.totals())[:3]):
        days += [times.show(each.due)[:10] for each in await run_once(api, settle)]
    return days


async def follow(api, generation, *entries):
    """Makes these the queue's spec.schedules."""
    drafts = [requests.read_item(json.dumps(each).encode()) for each in entries]
    await api.store.follow_schedules(drafts, created=1, generation=generation)


async def look(api):
    return (await api("GET", "/items/a")).json
