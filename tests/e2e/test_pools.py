"""A hundred queues on two pods, and one queue's way through a pool under load."""

import base64
import os
import signal
import time
from datetime import UTC, datetime, timedelta

import pytest
from redis import Redis
from yarl import URL

from tests.e2e.applications import pod, statuses
from tests.e2e.cluster import TIMEOUT, Namespace, process_of, until
from tests.e2e.queues import Queue
from tests.e2e.test_plugin import plugin

NAMES = [f"queue-{number}" for number in range(100)]
ON_TIME = 5  # seconds; generous, as one busy machine runs the whole cluster

ONE_FOR_EACH = """
for sys.argv[1] in sys.argv[1].split(","):
    item = '{"id": "by-sidecar", "delay": "1s", "body": "close"}'
    print(call("POST", "/items", item), flush=True)
"""
STEADY = """
import itertools
for n in itertools.count():
    item = f'{{"id": "load-{n}", "delay": "{n % 3}s", "body": "x"}}'
    print(call("POST", "/items", item), flush=True)
    if n % 10 == 0 and call("GET", "/items/stop") == 200:
        break
    time.sleep(0.05)
"""


def apply_pool(namespace, name, **spec):
    start = {"apiVersion": "delayqueue.io/v1alpha1", "kind": "DelayQueuePool"}
    namespace.apply({**start, "metadata": {"name": name}, "spec": spec})


def wait_rolled_out(namespace, name):
    for state in "Ready", "Reconciling=False":
        namespace.kubectl(
            "wait", f"dqpool/{name}", f"--for=condition={state}", f"--timeout={TIMEOUT}s"
        )


def rollouts(namespace, name):
    annotations = namespace.get("deployment", f"dqpool-{name}")["metadata"]["annotations"]
    return int(annotations["deployment.kubernetes.io/revision"])


def all_ready(namespace):
    rows = namespace.kubectl("get", "dq", "--no-headers").splitlines()
    return all(row.split()[1] == "True" for row in rows)


@pytest.fixture
def streams(external_redis):
    """A sink for each queue, and what has come to it, each entry with its lateness."""
    address = URL(external_redis)
    with Redis(
        "127.0.0.1", address.port, password=address.password, decode_responses=True
    ) as redis:

        def received(name):
            return [
                (
                    each["id"],
                    int(at[:13]) / 1000 - datetime.fromisoformat(each["dueAt"]).timestamp(),
                )
                for at, each in redis.xrange(f"pooled-{name}")
            ]

        yield (
            lambda name: {"redisStream": {"url": external_redis, "stream": f"pooled-{name}"}},
            received,
        )


def test_a_hundred_members_on_two_pods(streams, namespace):
    sink, received = streams
    namespace = Namespace(f"{namespace.name}-many").create()
    try:
        check_a_hundred_members(namespace, sink, received)
    finally:
        namespace.delete(wait=True)  # Else its hundred Services hold up the next test's endpoints.


def check_a_hundred_members(namespace, sink, received):
    queues = [Queue(namespace, name, pool="shop", sink=sink(name)) for name in NAMES]
    apply_pool(namespace, "shop")
    namespace.apply(*(queue.manifest() for queue in queues[:60]))
    until(lambda: all_ready(namespace))
    before = rollouts(namespace, "shop")
    namespace.apply(*(queue.manifest() for queue in queues[60:]))
    until(lambda: all_ready(namespace))
    wait_rolled_out(namespace, "shop")
    assert rollouts(namespace, "shop") - before <= 2
    # A pod's object stays a moment after its process has ended.
    until(lambda: len(namespace.find("pods", "-l", "app.kubernetes.io/component=queue")) == 2)
    columns = ["True", "Serving", "2", "100", "100"]
    until(lambda: namespace.kubectl("get", "dqpool", "shop").split()[8:13] == columns)

    secrets = {each["metadata"]["name"]: each["data"] for each in namespace.find("secrets")}
    tokens = {name: base64.b64decode(secrets[f"dq-{name}"]["token"]).decode() for name in NAMES}
    item = {"id": "by-service", "delay": "1s", "body": "close"}
    for queue, neighbour in zip(queues, NAMES[1:] + NAMES[:1], strict=True):
        with queue.reach() as url:
            assert queue.call(url, tokens[neighbour], "POST", "/items", item)[0] == 401
            assert queue.call(url, tokens[queue.name], "POST", "/items", item)[0] == 201
    halves = {"first": NAMES[:50], "second": NAMES[50:]}  # A sidecar takes 50 queues.
    namespace.apply(*(pod(app, ",".join(names), ONE_FOR_EACH) for app, names in halves.items()))
    assert [status for app in halves for status in statuses(namespace, app)] == ["201"] * 100
    until(lambda: all(len(received(name)) >= 2 for name in NAMES))
    for name in NAMES:
        assert [id for id, _ in received(name)] == ["by-service", "by-sidecar"]
    lateness = [late for name in NAMES for _, late in received(name)]
    assert 0 <= min(lateness) <= max(lateness) < ON_TIME
    until(lambda: queues[0].condition("Durable")["status"] == "True")

    began = time.monotonic()
    Queue(namespace, "one-more", pool="shop").apply().wait_ready()
    took = time.monotonic() - began
    print(f"at most {max(lateness):.3f} s late, and one more member was ready in {took:.0f} s")

    needs_secret = {"http": {"url": "http://x", "bearerTokenFrom": {"name": "absent", "key": "k"}}}
    Queue(namespace, "worst", pool="shop", sink=needs_secret).apply().wait_reason("SecretMissing")
    wait_rolled_out(namespace, "shop")

    def is_alone_at_the_top():
        _, *rows = map(str.split, plugin(namespace, "status").stdout.splitlines()[:103])
        reasons = [row[1] for row in rows]
        return rows[0][0] == "worst" and reasons == ["SecretMissing"] + ["Delivering"] * 101

    until(is_alone_at_the_top)  # Each member's status follows the pool's.


def test_a_queue_joins_scales_and_leaves_under_load_with_no_failed_request(
    streams, namespace, external_redis
):
    sink, received = streams
    queue = Queue(
        namespace, "orders", sink=sink("orders"), redis={"url": external_redis}, lease="5s"
    )
    answers, burst = go_through_a_pool(queue, lambda: received("orders"))
    assert set(answers) <= {"200", "201"}  # 200 is for a repeat, after a connection broke.

    expected = {f"load-{n}" for n in range(len(answers))} | burst
    until(lambda: {id for id, _ in received("orders")} == expected)
    entries = received("orders")
    assert min(late for _, late in entries) >= 0
    print(f"{len(answers)} requests, {len(entries) - len(expected)} repeated deliveries")


def go_through_a_pool(queue, delivered):
    """Returns the status of each request through the sidecar, and the ids of the burst."""
    namespace = queue.namespace
    apply_pool(namespace, "shared", redis=queue.spec["redis"])
    queue.apply().wait_ready()
    namespace.apply(pod("steady", queue.name, STEADY))
    until(delivered)

    queue.edit(pool="shared", autoscaling={"maxReplicas": 3, "targetLateness": "1s"})
    until(lambda: not queue.pods())
    queue.wait_ready()
    wait_rolled_out(namespace, "shared")

    # A pod of this sink is counted on for 1,600 items a second.
    due = datetime.now(UTC) + timedelta(seconds=35)
    burst = [{"id": f"burst-{n}", "at": due.isoformat(), "body": "x"} for n in range(4000)]
    for start in range(0, len(burst), 1000):
        assert queue.request("POST", "/batch", {"items": burst[start : start + 1000]})[0] == 200
    until(lambda: queue.status()["readyReplicas"] == 3)
    assert datetime.now(UTC) < due
    assert len(queue.pods()) == 2

    victim, _ = namespace.find("pods", "-l", "delayqueue.io/pool=shared")
    os.kill(process_of(victim["metadata"]["name"], "delayqueue"), signal.SIGKILL)
    namespace.kubectl("delete", "pod", victim["metadata"]["name"], "--force")
    until(lambda: datetime.now(UTC) > due + timedelta(seconds=2))

    # The autoscaler would take five minutes to come to the same size.
    queue.edit(autoscaling={"maxReplicas": 1})
    until(lambda: not queue.pods())
    queue.wait_ready()

    queue.edit(pool=None, autoscaling=None)
    until(lambda: "orders" not in namespace.get("configmap", "dqpool-shared")["data"]["queue.yaml"])
    assert len(queue.wait_ready().pods()) == 1
    queue.schedule("stop", delay="30d")
    warnings = {reason for kind, reason in queue.events() if kind == "Warning"}
    assert warnings <= {"NoAppendOnlyFile", "TargetAtRisk"}  # For the tests' Redis, and the burst.
    return statuses(namespace, "steady"), {item["id"] for item in burst}
