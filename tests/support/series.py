"""A series with the id "a", for tests of the API."""

from tests.support import stores

START = "2020-01-31T01:00:00.000Z"
MONTHLY = {"every": "P1M", "timeZone": "Asia/Shanghai"}
NIGHTLY = {"cron": "0 3 * * *", "timeZone": "Europe/Paris"}


def series(repeat=MONTHLY, **fields):
    return {"id": "a", "body": "renew", "repeat": repeat} | fields


async def run_once(api, settle=stores.acknowledge):
    """Sends whatever is due, and returns it."""
    lease = await stores.claim(api.store, "a")
    await settle(api.store, lease)
    return lease.items


async def look(api):
    return (await api("GET", "/items/a")).json
