"""Export and import, and the other requests that the sidecar and the command line stand on."""

import json

import pytest

from delayqueue.item import Extras
from tests.support import stores
from tests.support.api import PAST, item
from tests.support.processes import eventually


async def export(api):
    """Each item as its own JSON text."""
    lines, query = [], ""
    while True:
        page = await api("GET", f"/export{query}")
        lines += [json.dumps(each) for each in page.json["items"]]
        if not page.json["cursor"]:
            return sorted(set(lines))
        query = f"?cursor={page.json['cursor']}"


async def restore(api, lines, *, first=0, done=False):
    head = json.dumps({"run": "r", "first": first, "done": done}).removesuffix("}")
    body = f'{head}, "items": [{",".join(lines)}]}}'
    return await api("POST", "/import", body)


def statuses(reply):
    return [result["status"] for result in reply.json["results"]]


async def test_an_import_gives_back_what_was_exported(open_api):
    old, new = await open_api(), await open_api()
    await old.put_in("dead", "twice", body="first")
    await old.put_in("dead", "twice", body="second")
    undecodable = stores.draft("from java", body=b"\x03\xff")
    undecodable.item.extras = Extras(codec="auto")
    await old.store.put([undecodable])
    await stores.bury_all(old.store)
    await old.put_in("due", "due", key="k", headers={"a": "é"}, expireAfter="36500ms")
    await old("POST", "/items", {"id": "binary", "bodyBase64": "AP8=", "delay": "1h"})
    await old("POST", "/items", '{"id": "pretty", "delay": "1h", "body": {\n "a": 19.90}}')
    await old.store.put([stores.draft(f"{n}", stores.HOUR) for n in range(900)])

    lines = await export(old)

    assert statuses(await restore(new, lines)) == [201] * 906
    assert await export(new) == lines
    assert await new.totals() == await old.totals() == (902, 1, 0, 3)
    assert (await stores.get(new.store, "pretty")).item.body == b'{\n "a": 19.90}'


async def test_an_item_in_flight_is_imported_as_due_and_perhaps_sent(open_api):
    old, new = await open_api(), await open_api()
    await old.put_in("inFlight")

    await restore(new, await export(old))

    assert await new.totals() == (0, 1, 0, 0)
    assert (await new("DELETE", "/items/a")).status == 202


async def test_running_an_import_again_brings_back_nothing_that_has_gone_since(open_api):
    api = await open_api()
    lines = [json.dumps(each) for each in (item("a"), {"body": "no id", "delay": "1h"}, item("c"))]
    await restore(api, lines[:2])
    await api("DELETE", "/items/a")

    assert statuses(await restore(api, lines)) == [200, 200, 201]
    assert await api.totals() == (2, 0, 0, 0)

    await restore(api, [], done=True)
    assert statuses(await restore(api, [lines[0], json.dumps(item("c", body="other"))])) == [
        201,
        409,
    ]


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"dueAt": PAST}, "dueAt"),
        ({"state": "dead"}, "dueAt"),
        ({"retryAt": "soon"}, "retryAt"),
        ({"delivery": "xyz"}, "delivery"),
        ({"attemps": 1}, "attemps"),
    ],
)
async def test_a_bad_line_names_its_field_and_stores_nothing(open_api, fields, field):
    api = await open_api()

    reply = await restore(api, [json.dumps(item()), json.dumps(item("b", **fields))])

    assert reply.problem == (400, f"items[1].{field}")
    assert await api.is_empty()


async def test_dead_letters_are_counted_and_chosen_by_their_error(open_api):
    api = await open_api()
    for error, count in {"HTTP 500": 3, "HTTP 501": 2, "expired": 1}.items():
        await api.store.put([stores.draft(f"{error}{n}") for n in range(count)])
        await stores.bury_all(api.store, error)

    assert (await api("GET", "/dead")).json["errors"][0] == {"error": "HTTP 500", "count": 3}
    for method, path in ("POST", "/dead/redrive"), ("DELETE", "/dead"):
        assert (await api(method, path, {"reason": "HTTP 5", "dryRun": True})).json["matched"] == 5
    assert (await api("DELETE", "/dead", {"error": "HTTP 5"})).json == {"purged": 0}
    assert (await api("POST", "/dead/redrive", {"error": "HTTP 501"})).json["redriven"] == 2
    assert (await api("DELETE", "/dead", {"reason": ""})).status == 400
    assert await api.totals() == (0, 2, 0, 4)


async def test_a_batch_with_an_idempotency_key_is_stored_once_even_after_delivery(open_api):
    api = await open_api()
    batch = {"items": [item("a", at=PAST), item("b")]}
    headers = {"Idempotency-Key": "k1", "Prefer": "return=representation"}
    first = await api("POST", "/batch", batch, headers=headers)
    await stores.acknowledge(api.store, await stores.claim(api.store, "a"))

    again = await api("POST", "/batch", batch, headers=headers)

    assert (statuses(first), statuses(again)) == ([201, 201], [201, 201])
    assert [each["item"] for each in again.json["results"]] == [
        each["item"] for each in first.json["results"]
    ]
    assert await api.totals() == (1, 0, 0, 0)
    assert statuses(await api("POST", "/batch", batch, headers={"Idempotency-Key": "k2"})) == [
        201,
        200,
    ]


async def test_a_keyed_repeat_of_a_pending_item_does_not_bring_it_back_later(open_api):
    api = await open_api()
    await api.put_in("due")
    retry = {"body": {"items": [item(at=PAST)]}, "headers": {"Idempotency-Key": "k"}}
    assert statuses(await api("POST", "/batch", **retry)) == [200]
    await stores.acknowledge(api.store, await stores.claim(api.store, "a"))

    await api("POST", "/batch", **retry)

    assert await api.is_empty()


async def test_another_batch_under_the_same_key_is_stored(api):
    for name in "ab":
        batch = {"items": [item(name, at=PAST)]}
        await api("POST", "/batch", batch, headers={"Idempotency-Key": "k"})

    assert await api.totals() == (0, 2, 0, 0)


async def test_a_key_gives_items_with_no_id_the_same_ones_on_each_try(api):
    batch = {"items": [item(None), item(None)]}
    first, again, other = [
        await api("POST", "/batch", batch, headers={"Idempotency-Key": key}) for key in "kkl"
    ]

    assert first.json == again.json != other.json
    assert await api.totals() == (4, 0, 0, 0)


async def test_an_export_misses_nothing_when_redis_restarts_between_pages(open_api, redis_server):
    redis_server.client.config_set("appendfsync", "always")
    api = await open_api(redis_server.url)
    await api.store.put([stores.draft(f"{n}", stores.HOUR) for n in range(1500)])
    page = (await api("GET", "/export")).json
    found = {each["id"] for each in page["items"]}
    redis_server.kill()
    redis_server.start()

    async def has_ended():
        reply = await api("GET", f"/export?cursor={page['cursor']}")
        if reply.status == 200:
            page.update(reply.json)
            found.update(each["id"] for each in page["items"])
        return page["cursor"] is None

    await eventually(has_ended)
    assert len(found) == 1500


async def test_an_export_works_where_info_is_hidden(open_api, redis_server):
    api = await open_api(redis_server.url)
    await api.put_in("scheduled")
    redis_server.client.execute_command("ACL", "SETUSER", "default", "-info")

    assert len(await export(api)) == 1
