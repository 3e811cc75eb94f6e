"""The main job: items go in through the Service and come out of a real RabbitMQ."""

import asyncio
import itertools
import os
import secrets
import threading
import time
from collections import Counter
from datetime import datetime

import aiormq
import pytest

from tests.e2e.cluster import TIMEOUT, meanwhile, until
from tests.e2e.queues import Queue
from tests.support.processes import eventually, free_port
from tests.support.rabbitmq_server import RabbitMqServer

PASSWORD = secrets.token_hex(8)


@pytest.fixture(scope="module")
def broker(tmp_path_factory, host, listen_address):
    port = free_port()
    listener = f"listeners.tcp.pods = {listen_address}:{port}"
    directory = tmp_path_factory.mktemp("rabbitmq")
    with RabbitMqServer(directory, listener, users={"app": PASSWORD}) as server:
        server.url_for_pods = f"amqp://{host}:{port}/"
        yield server


@pytest.fixture
async def received(broker):
    """Each message that reaches the broker's queue `orders`, with the time that it came."""
    messages = []

    async def take(message):
        messages.append((time.time(), message))

    async with aiormq.connect(broker.url) as connection:
        channel = await connection.channel()
        await channel.queue_declare("orders", durable=True)
        await channel.basic_consume("orders", take, no_ack=True)
        yield messages


@pytest.fixture(scope="module")
def orders(namespace, broker):
    namespace.kubectl(
        "create", "secret", "generic", "rabbit", f"--from-literal=password={PASSWORD}"
    )
    sink = {
        "url": broker.url_for_pods,
        "routingKey": "orders",
        "username": "app",
        "passwordFrom": {"name": "rabbit", "key": "password"},
    }
    return Queue(namespace, "orders", sink={"rabbitmq": sink}).apply()


def ids(received):
    return [message.header.properties.headers["delayqueue-id"] for _, message in received]


async def test_an_item_reaches_the_broker_and_not_before_it_is_due(orders, received):
    await meanwhile(orders.wait_ready)
    item = {"id": "order/1", "delay": "2s", "body": "close it"}
    status, stored = await meanwhile(orders.request, "POST", "/items", item)
    assert status == 201

    [(came, message)] = await eventually(lambda: received)
    assert message.body == b"close it"
    assert message.header.properties.headers["delayqueue-id"] == "order/1"
    assert came >= datetime.fromisoformat(stored["dueAt"]).timestamp()
    await meanwhile(until, lambda: orders.condition("Durable")["status"] == "True")


def test_the_service_refuses_a_wrong_token(orders):
    with orders.wait_ready().reach() as url:
        assert orders.call(url, "wrong", "GET", "")[0] == 401


def produce(queue, stop):
    """Schedules some 200 items a second until `stop`. Returns their ids, and each failure."""
    token, accepted, failures = queue.token(), [], []
    numbers = itertools.count()
    while not stop.is_set():
        with queue.reach() as url:
            while not stop.wait(0.1):
                batch = [f"load-{number}" for number in itertools.islice(numbers, 20)]
                items = [{"id": id, "delay": "1s", "body": id} for id in batch]
                status, answer = queue.call(url, token, "POST", "/batch", {"items": items})
                if status != 200:
                    failures.append((status, answer))
                    break
                accepted += batch
    return accepted, failures


def scale_and_roll(queue):
    queue.scale(3).wait_ready()
    assert queue.status()["readyReplicas"] == 3
    before = queue.pod_uids()
    queue.edit(lease="45s").wait_ready()
    assert len(queue.pod_uids() - before) == len(queue.pod_uids()) == 3
    queue.scale(1).wait_ready()
    until(lambda: len(queue.pods()) == 1)


async def test_scaling_and_rolling_under_load_lose_nothing_and_repeat_nothing(orders, received):
    await meanwhile(orders.wait_ready)
    stop = threading.Event()
    producer = asyncio.create_task(meanwhile(produce, orders, stop))
    try:
        await eventually(lambda: received, TIMEOUT)
        await meanwhile(scale_and_roll, orders)
    finally:
        stop.set()
    accepted, failures = await producer

    await meanwhile(until, lambda: not any(orders.counts().values()))
    # The broker keeps order, so any repeat would come before this.
    await meanwhile(lambda: orders.schedule("last", delay="0s"))
    await eventually(lambda: "last" in ids(received[-1:]), TIMEOUT)
    assert set(accepted) - set(ids(received)) == set()
    assert [id for id, times in Counter(ids(received)).items() if times > 1] == []
    if os.environ.get("E2E_DIRECT") == "1":  # A port-forward breaks with each pod.
        assert failures == []
    print(f"{len(accepted)} items were delivered once each")
