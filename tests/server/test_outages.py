"""503 and 507."""

import pytest

from delayqueue.delivery import health
from tests.support.api import item
from tests.support.processes import free_port

WRITES = [
    ("POST", "/items", item("b")),
    ("PUT", "/items/b", item("b")),
    ("POST", "/batch", {"items": [item("b")]}),
]


@pytest.mark.parametrize(
    ("limit", "policy", "reason"),
    [("1", "noeviction", "RedisFull"), ("1gb", "allkeys-lru", "RedisEvicts")],
)
async def test_a_redis_that_is_full_or_evicts_refuses_items_and_still_cancels(
    open_api, redis_server, limit, policy, reason
):
    api = await open_api(redis_server.url)
    await api.put_in("scheduled")
    redis_server.client.config_set("maxmemory-policy", policy)
    redis_server.client.config_set("maxmemory", limit)
    await api.worker.monitor.inspect_store()
    for request in WRITES:
        reply = await api(*request)
        assert (reply.problem, reply.json["reason"]) == ((507, None), reason)
        assert "maxmemory" in reply.json["detail"]
    assert (await api("GET", "/readyz", under="")).status == 200
    assert (await api("DELETE", "/items/a")).status == 200
    assert await api.is_empty()


async def test_while_redis_is_down_requests_are_503_and_can_be_sent_again(open_api, redis_server):
    redis_server.client.config_set("appendfsync", "always")
    redis_server.client.config_set("requirepass", "hunter2")
    api = await open_api(redis_server.url.replace("//", "//:hunter2@"))
    await api.put_in("scheduled")
    redis_server.kill()
    for request in [
        *WRITES,
        *[("GET", "/items"), ("GET", "/items/a"), ("DELETE", "/items/a")],
        ("PATCH", "/items/a", {"delay": "1h"}),
        ("POST", "/dead/redrive", {"all": True}),
        ("DELETE", "/dead", {"all": True}),
    ]:
        reply = await api(*request)
        assert (reply.problem, reply.json["reason"]) == ((503, None), "RedisUnavailable")
        assert reply.headers["Retry-After"] == "1"
        assert b"hunter2" not in reply.raw
        assert ".." not in reply.json["detail"]
        assert ("may have taken effect" in reply.json["detail"]) == (request[0] != "GET")

    await api.worker.monitor.inspect_store()
    report = await api("GET")
    assert (report.status, report.json["health"]["reason"]) == (200, "RedisUnavailable")
    assert "scheduled" not in report.json
    assert (await api("GET", "/readyz", under="")).status == 503
    assert (await api("GET", "/healthz", under="")).status == 200

    redis_server.start().client.config_set("requirepass", "hunter2")
    assert (await api("POST", "/items", item())).status == 200
    assert (await api("POST", "/items", item("b"))).status == 201


async def test_the_counts_are_back_with_redis_and_before_its_next_inspection(
    open_api, redis_server, monkeypatch
):
    for pause in "STORE_EVERY", "STORE_RETRY":
        monkeypatch.setattr(health, pause, 3600)
    redis_server.client.config_set("appendfsync", "always")
    api = await open_api(redis_server.url)
    await api.put_in("scheduled")
    redis_server.kill()
    await api.worker.monitor.inspect_store()

    redis_server.start()

    assert (await api("GET", "/items/a")).status == 200
    assert (await api("GET")).json["scheduled"] == 1


async def test_a_primary_that_has_become_a_replica_gives_no_counts(open_api, redis_server):
    api = await open_api(redis_server.url)
    await api.put_in("scheduled")
    redis_server.client.replicaof("127.0.0.1", free_port())
    await api.worker.monitor.inspect_store()

    report = (await api("GET")).json

    assert report["health"]["reason"] == "RedisUnavailable"
    assert "scheduled" not in report


async def test_a_refusal_is_in_doubt_only_if_part_of_the_request_was_stored(open_api, redis_server):
    api = await open_api(redis_server.url)
    used = redis_server.client.info("memory")["used_memory"]
    redis_server.client.config_set("maxmemory", used + 5_000_000)
    batch = {"items": [item(f"{n}", body="x" * 8000) for n in range(1000)]}

    part = await api("POST", "/batch", batch)
    redis_server.client.config_set("maxmemory", 1)
    none = await api("POST", "/items", item("one more"))

    assert 0 < (await api.totals())[0] < 1000
    assert [(each.status, each.json["inDoubt"]) for each in (part, none)] == [
        (507, True),
        (507, False),
    ]
