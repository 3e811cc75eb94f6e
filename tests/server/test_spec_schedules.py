"""The series of spec.schedules follow the newest spec, and nothing else changes them."""

from delayqueue.protocol import requests
from delayqueue.util import times
from tests.support import stores
from tests.support.api import item
from tests.support.series import look, series


async def follow(api, generation, **bodies):
    drafts = [
        requests.read_item(
            b'{"body": "%s", "repeat": {"every": "1h"}}' % body.encode(), path_id=name
        )
        for name, body in bodies.items()
    ]
    await api.store.follow_schedules(drafts, created=1, generation=generation)
    return {each.item.id: each.item.body.decode() for each in await stores.list_all(api.store)}


async def test_declared_schedules_follow_the_newest_spec_alone(api):
    assert await follow(api, 1, a="one", b="one") == {"a": "one", "b": "one"}
    assert await follow(api, 2, a="two") == {"a": "two"}
    assert await follow(api, 1, a="one", b="one") == {"a": "two"}
    assert (await api("GET", "/history/b")).json["by"] == "spec.schedules"
    assert await follow(api, 3) == {}
    assert await follow(api, 2, a="two") == {}


async def test_only_the_spec_changes_a_declared_schedule(api):
    await follow(api, 1, a="one")
    await api.put_in("scheduled", "other")

    for method, body in ("DELETE", None), ("PUT", item()), ("PUT", series()):
        assert (await api(method, "/items/a", body)).json["code"] == "Declared"
    for dry_run in True, False:
        reply = await api("POST", "/cancel", {"all": True, "dryRun": dry_run})
        assert reply.json["cancelled"] == 1
    assert (await look(api))["body"] == "one"


async def test_a_declared_schedule_whose_record_was_damaged_is_declared_again(api):
    await follow(api, 1, a="one")
    await stores.command(api.store, "a", "HDEL", "items", "a")

    assert await follow(api, 1, a="one") == {"a": "one"}


async def test_an_edit_of_a_declared_delay_moves_the_start(api):
    dues = []
    for generation, delay in enumerate([b"1h", b"1h", b"5h"], 1):
        draft = requests.read_item(
            b'{"id": "a", "body": 1, "delay": "%s", "repeat": {"every": "1d"}}' % delay
        )
        await api.store.follow_schedules([draft], created=1, generation=generation)
        dues.append(times.parse((await look(api))["dueAt"]))

    assert dues[0] == dues[1] <= dues[2] - 4 * 3_600_000
