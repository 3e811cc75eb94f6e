"""The default own Redis holds far more items than would fit in it unpacked."""

import asyncio

import aiohttp
import pytest

from benchmarks.packing import batches, in_order, order_id
from tests.e2e.cluster import until
from tests.e2e.queues import Queue

COUNT = 5_000_000
AT_ONCE = 4


async def load(url, token):
    """Each batch must be accepted at the first try."""
    waiting = batches(COUNT, in_order)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    async def post(http):
        for batch in waiting:
            async with http.post(url, data=batch) as answer:
                assert answer.status == 200, await answer.text()
                await answer.read()

    async with aiohttp.ClientSession(headers=headers) as http:
        await asyncio.gather(*(post(http) for _ in range(AT_ONCE)))


@pytest.mark.timeout(1800)
def test_the_default_redis_holds_five_million_orders(namespace):
    queue = Queue(namespace, "deep").apply().wait_ready()
    with queue.reach() as url:
        asyncio.run(load(f"{url}/v1/queues/deep/batch", queue.token()))

    assert queue.counts()["scheduled"] == COUNT
    for pod in (*queue.pods(), *queue.pods("redis")):
        assert not any(each["restartCount"] for each in pod["status"]["containerStatuses"])

    before = queue.pod_uids("redis")
    namespace.kubectl("delete", "pod", "dqredis-deep-0")
    until(lambda: queue.pod_uids("redis") - before)

    for n in (0, COUNT // 2, COUNT - 1):
        status, item = queue.request("GET", f"/items/{order_id(n)}")
        assert status == 200, item
        assert item["body"]["orderId"] == order_id(n)
    assert queue.counts()["scheduled"] == COUNT
    assert queue.request("PATCH", f"/items/{order_id(7)}", {"delay": "0s"})[0] == 200
    assert until(queue.delivered) == [order_id(7)]
    queue.delete()
