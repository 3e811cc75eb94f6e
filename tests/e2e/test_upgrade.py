"""`helm upgrade` from the released version to this checkout, under load from a released sidecar."""

import os
import time
from collections import Counter
from datetime import datetime

import pytest
from redis import Redis
from yarl import URL

from tests.e2e.applications import pod, statuses
from tests.e2e.cluster import (
    OPERATOR_NAMESPACE,
    Namespace,
    install_chart,
    uid_of,
    uninstall_chart,
    until,
)
from tests.e2e.queues import Queue

# In seconds. Pods may change the store's format a while after the last released pod has gone.
LOAD_AFTER_ROLLOUT = 15

# It prints "action:id:status" for each request. Each cancel comes ten rounds after its item was
# scheduled, so some items are written by a released pod and cancelled by a new one.
LOAD = """
import itertools, json
def request(action, id, method, path, **item):
    status = call(method, path, json.dumps({"id": id, "body": id, **item}) if item else None)
    print(f"{action}:{id}:{status}", flush=True)
    return status
def cancel(n):
    request("cancel", f"unwanted-{n}", "DELETE", f"/items/unwanted-{n}")
for n in itertools.count():
    request("schedule", f"load-{n}", "POST", "/items", delay=f"{n % 4}s")
    request("schedule", f"unwanted-{n}", "POST", "/items", delay="30s")
    if n >= 10:
        cancel(n - 10)
    if request("poll", "stop", "GET", "/items/stop") == 200:
        break
    time.sleep(0.05)
for left in range(max(n - 9, 0), n + 1):
    cancel(left)
"""
# A 200 to a POST is the answer to a repeat, which the sidecar sends if a connection breaks.
GOOD_STATUSES = {"schedule": {"200", "201"}, "cancel": {"200"}, "poll": {"200", "404"}}

# Four fall due each second for a minute, so before, during and after the rollout.
SOON = [{"id": f"soon-{n}", "delay": f"{n * 250}ms", "body": f"soon-{n}"} for n in range(240)]
FAR = [
    {"id": f"far-{n}", "delay": "30d", "body": f"far-{n}", "key": "k", "headers": {"tenant": "eu"}}
    for n in range(50)
]
EXPIRED = {"id": "dead", "at": "2020-01-01T00:00:00Z", "expireAfter": "1h", "body": "dead"}


@pytest.fixture
def released_image():
    """Puts the released chart in place of this checkout's, for one test."""
    image, chart = os.environ["E2E_RELEASED_IMAGE"], os.environ["E2E_RELEASED_CHART"]
    try:
        uninstall_chart()
        until(lambda: not Namespace(OPERATOR_NAMESPACE).find("pods"))
        install_chart(chart=chart, image=image)
        yield image
    finally:
        install_chart()


@pytest.fixture
def received(namespace, external_redis):
    """The entries in the sink, each with the time at which it came."""
    address = URL(external_redis)
    with Redis("127.0.0.1", address.port, password=address.password, decode_responses=True) as sink:
        yield lambda: [
            fields | {"came": int(entry.partition("-")[0]) / 1000}
            for entry, fields in sink.xrange(namespace.name)
        ]


@pytest.fixture
def queue(released_image, namespace, external_redis):
    sink = {"redisStream": {"url": external_redis, "stream": namespace.name}}
    made = Queue(namespace, "orders", sink=sink, replicas=2).apply()
    yield made.wait_ready()
    made.delete("--wait=false")


@pytest.fixture
def neighbour(released_image, namespace, external_redis):
    """A queue on an external Redis, whose store the cluster comes to own."""
    made = Queue(namespace, "coupons", redis={"url": external_redis}).apply()
    yield made.wait_ready()
    made.delete("--wait=false")


def ask(queue, method, path, body=None):
    status, answer = queue.request(method, path, body)
    assert status == 200, answer
    return answer


def stored(queue):
    """The far items and the dead letter, by id."""
    pages = (ask(queue, "GET", f"/items?state={s}&limit=1000") for s in ("scheduled", "dead"))
    wanted = {item["id"] for item in (*FAR, EXPIRED)}
    return {item["id"]: item for page in pages for item in page["items"] if item["id"] in wanted}


def images(queue):
    return [each["spec"]["containers"][0]["image"] for each in queue.pods()]


def redis_process(queue):
    [redis] = queue.pods("redis")
    return redis["status"]["containerStatuses"][0]["containerID"]


def run_load_through_upgrade(queue, received, released_image):
    """Returns the application's requests, each as (action, id, status)."""
    namespace = queue.namespace
    namespace.apply(pod("shop", queue.name, LOAD))
    until(lambda: any(entry["id"] == "load-10" for entry in received()))
    assert images(queue) == [released_image] * 2

    install_chart()
    until(lambda: images(queue) == [os.environ["E2E_IMAGE"]] * 2)
    queue.wait_ready()
    time.sleep(LOAD_AFTER_ROLLOUT)

    application = namespace.get("pod", "shop")
    assert application["status"]["phase"] == "Running", namespace.kubectl("logs", "shop")[-2000:]
    assert application["spec"]["initContainers"][0]["image"] == released_image
    assert application["status"]["initContainerStatuses"][0]["restartCount"] == 0
    queue.schedule("stop", delay="30d")
    requests = [tuple(line.split(":")) for line in statuses(namespace, "shop")]
    ask(queue, "DELETE", "/items/stop")
    return requests


def check_new_sidecars(upgraded, behind, released_image):
    namespace = upgraded.namespace
    namespace.apply(
        pod("least", upgraded.name, "print(call('GET', ''), call('GET', '/export'))"),
        pod("early", behind.name, "schedule()"),
    )
    assert statuses(namespace, "least") == ["200", "403"]
    assert statuses(namespace, "early") == ["201"]
    assert images(behind) == [released_image]
    namespace.kubectl("annotate", "dq", behind.name, "delayqueue.io/paused-")


def test_an_upgrade_under_load_fails_no_request_and_loses_and_repeats_nothing(
    queue, neighbour, received, released_image, external_redis
):
    neighbour.schedule("kept", delay="30d")
    results = ask(queue, "POST", "/batch", {"items": [*SOON, *FAR, EXPIRED]})["results"]
    assert {result["status"] for result in results} == {201}
    until(lambda: queue.counts()["dead"] == 1)
    before, redis = stored(queue), redis_process(queue)
    assert len(before) == len(FAR) + 1

    # A pause keeps the neighbour's pod at the released version, for a new sidecar to meet.
    queue.namespace.kubectl("annotate", "dq", neighbour.name, "delayqueue.io/paused=true")
    requests = run_load_through_upgrade(queue, received, released_image)
    assert [each for each in requests if each[2] not in GOOD_STATUSES[each[0]]] == []
    assert redis_process(queue) == redis
    check_new_sidecars(queue, neighbour, released_image)

    # Both stores have been raised and have an owner, and neither is taken for lost.
    until(lambda: queue.store()["format"] == "2")
    until(lambda: neighbour.external_store(external_redis)["format"] == "2")
    assert queue.store()["owner"] == "own-redis"
    assert neighbour.external_store(external_redis)["owner"] == uid_of("kube-system")
    assert ask(neighbour, "GET", "/items/kept")["id"] == "kept"
    for each in queue, neighbour:
        assert each.condition("StoreLost") == each.condition("StoreChanged") == {}

    # What the released version stored is all still there. A newer version may add fields.
    until(lambda: queue.counts() == {"scheduled": len(FAR), "due": 0, "inFlight": 0, "dead": 1})
    after = stored(queue)
    assert {id: {field: after[id][field] for field in before[id]} for id in before} == before

    # The queue follows `suspend`, and the old items can be moved, cancelled and redriven.
    queue.edit(suspend=True).wait_reason("Suspended")
    ask(queue, "PATCH", "/items/far-0", {"delay": "0s"})
    assert ask(queue, "DELETE", "/items/far-1")["outcome"] == "cancelled"
    until(lambda: queue.status().get("due") == 1)
    assert "far-0" not in [entry["id"] for entry in received()]
    queue.edit(suspend=False).wait_reason("Delivering")
    assert ask(queue, "POST", "/dead/redrive", {"all": True})["redriven"] == 1
    until(lambda: queue.counts() == {"scheduled": len(FAR) - 2, "due": 0, "inFlight": 0, "dead": 0})

    scheduled = {id for action, id, _ in requests if action == "schedule"}
    cancelled = {id for action, id, _ in requests if action == "cancel"}
    expected = (scheduled - cancelled) | {item["id"] for item in SOON} | {"far-0", "dead"}
    entries = received()
    assert Counter(entry["id"] for entry in entries) == Counter(expected)
    for entry in entries:
        assert entry["body"] == entry["id"]
        assert entry["came"] >= datetime.fromisoformat(entry["dueAt"]).timestamp(), entry
    print(f"{len(requests)} requests, {len(entries)} delivered once, {len(cancelled)} cancelled")
