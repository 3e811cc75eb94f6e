"""`delayqueue run` as real processes."""

import asyncio
import json
import os
import random
import signal
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from delayqueue.util import times
from tests.support.processes import eventually, free_port
from tests.support.receiver import Receiver
from tests.support.run import DELAYQUEUE, Run, queue_manifest

pytestmark = pytest.mark.slow


def item(item_id, delay="0s"):
    return {"id": item_id, "delay": delay, "body": "x"}


async def test_two_processes_deliver_each_item_once_none_early_and_none_cancelled(
    tmp_path, redis_server
):
    chance = random.Random(7)
    sink = {"redisStream": {"url": redis_server.url, "stream": "out"}}
    manifest = queue_manifest(sink=sink, redis={"url": redis_server.url})
    async with Run(tmp_path, manifest) as first, Run(tmp_path, manifest) as second:
        await first.schedule([item(n, f"{chance.randrange(3000)}ms") for n in range(6000)])
        await first.schedule([item("far off", "1h")])
        assert (await second.call("DELETE", "/items/far off"))[0] == 200
        answers = {
            f"{n}": (await second.call("DELETE", f"/items/{n}"))[0] for n in range(0, 6000, 6)
        }
        await eventually(first.is_empty)
        for run in first, second:
            metrics = await (await run.http.get(f"{run.root}/metrics")).text()
            assert 'outcome="delivered",queue="orders"} 0.0' not in metrics
            assert 'outcome="delivered",queue="orders"}' in metrics

    entries = redis_server.client.xrange("out")
    cancelled = {item_id for item_id, status in answers.items() if status == 200}
    assert sorted(fields[b"id"].decode() for _, fields in entries) == sorted(
        {f"{n}" for n in range(6000)} - cancelled
    )
    for entry_id, fields in entries:
        assert int(entry_id.split(b"-")[0]) >= times.parse(fields[b"dueAt"].decode())


async def test_a_backlog_reaches_a_stream_in_order(tmp_path, redis_server):
    sink = {"redisStream": {"url": redis_server.url, "stream": "out"}}
    async with Run(tmp_path, queue_manifest(sink=sink, suspend=True)) as run:
        sizes = [2000 if n // 500 % 2 == 0 else 1 for n in range(10_000)]
        past = int(time.time() - 60) * 1000
        await run.schedule(
            [
                {"id": n, "at": times.show(past + n), "body": "x" * size}
                for n, size in enumerate(sizes)
            ]
        )
        run.write(queue_manifest(sink=sink, suspend=False))
        await eventually(run.is_empty)

    assert [int(fields[b"id"]) for _, fields in redis_server.client.xrange("out")] == [
        *range(10_000)
    ]


async def test_its_own_redis_keeps_items_through_a_kill_and_opens_no_port(tmp_path):
    async with Run(tmp_path, queue_manifest()) as run:
        await run.schedule([item("kept", "1h")])
        log = (tmp_path / ".delayqueue/default/orders/redis.log").read_text()
        assert "port=0" in log
        await run.kill()
        await run.start()

        assert (await run.call("PATCH", "/items/kept", {"delay": "0s"}))[0] == 200
        assert [line["id"] for line in await eventually(run.printed)] == ["kept"]


async def test_its_own_redis_is_started_again_if_it_dies(tmp_path):
    async with Run(tmp_path, queue_manifest()) as run:
        await run.schedule([item("kept", "1h")])
        log = (tmp_path / ".delayqueue/default/orders/redis.log").read_text()
        os.kill(int(log.partition(":")[0]), signal.SIGKILL)

        async def is_back():
            return (await run.call("GET", "/items/kept"))[0] == 200

        await eventually(is_back)


async def test_sigterm_finishes_the_send_under_way(tmp_path, redis_server):
    gate = asyncio.Event()

    async def answer(request):
        await gate.wait()
        return 200

    async with Receiver(answer) as receiver:
        sink = {"http": {"url": receiver.url, "timeout": "1m", "concurrency": 1}}
        async with Run(tmp_path, queue_manifest(sink=sink, redis={"url": redis_server.url})) as run:
            await run.schedule([item("a"), item("b")])
            await eventually(lambda: receiver.requests)
            run.process.terminate()
            await eventually(lambda: "Finishing" in run.stderr.read_text())
            gate.set()
            assert await run.exited() == 0
            assert len(receiver.requests) == 1

            await run.start()
            await eventually(run.is_empty)

    assert [request.headers["delayqueue-id"] for request in receiver.requests] == ["a", "b"]


@pytest.mark.parametrize(("ending", "lease"), [(signal.SIGTERM, "1h"), (signal.SIGKILL, "1s")])
async def test_a_send_that_does_not_finish_is_repeated_as_the_same_delivery(
    tmp_path, redis_server, ending, lease
):
    async with Receiver(lambda request: asyncio.Event().wait()) as receiver:
        sink = {"http": {"url": receiver.url, "timeout": "1m"}}
        manifest = queue_manifest(sink=sink, redis={"url": redis_server.url}, lease=lease)
        async with Run(tmp_path, manifest, options=["--drain-timeout", "100ms"]) as run:
            await run.schedule([item("a")])
            await eventually(lambda: receiver.requests)
            run.process.send_signal(ending)
            await run.exited()
            receiver.answer = lambda request: 200

            await run.start()
            await eventually(run.is_empty)

    assert len(receiver.accepted) == 1
    assert len({request.headers["delayqueue-delivery"] for request in receiver.requests}) == 1


async def test_secrets_come_from_the_file_or_a_directory_and_are_followed(tmp_path, redis_server):
    redis_server.client.config_set("requirepass", "hunter2")
    redis = {"url": redis_server.url, "passwordFrom": {"name": "redis", "key": "password"}}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "redis"}}
    secret["stringData"] = {"password": "hunter2"}
    async with Run(tmp_path, queue_manifest(redis=redis), secret) as run:
        await eventually(lambda: run.has_reason("Delivering"))

    (tmp_path / "secrets/redis").mkdir(parents=True)
    options = ["--secrets-dir", "secrets"]
    async with Run(tmp_path, queue_manifest(redis=redis), options=options) as run:
        assert await run.has_reason("SecretMissing")
        (tmp_path / "secrets/redis/password").write_text("hunter2\n")
        await eventually(lambda: run.has_reason("Delivering"))


async def test_with_redis_down_it_is_alive_and_unready_and_shows_no_password(tmp_path):
    ops = free_port()
    manifest = queue_manifest(redis={"url": f"redis://app:hunter2@127.0.0.1:{free_port()}"})
    options = ["--ops-listen", f"127.0.0.1:{ops}", "--log-format", "json"]
    async with Run(tmp_path, manifest, options=options) as run:
        replies = {}
        for path in "healthz", "readyz", "status", "metrics", "v1/queues/orders/items":
            async with run.http.get(f"http://127.0.0.1:{ops}/{path}") as response:
                replies[response.status] = replies.get(response.status, "") + path + " "
                assert "hunter2" not in await response.text()
        status, problem = await run.call("POST", "/items", item("a"))

    assert replies == {
        200: "healthz status metrics ",
        503: "readyz ",
        404: "v1/queues/orders/items ",
    }
    assert (status, problem["reason"]) == (503, "RedisUnavailable")
    assert "hunter2" not in run.stderr.read_text() + json.dumps(problem)
    assert all(json.loads(line)["action"] for line in run.stderr.read_text().splitlines())


TWINS = [queue_manifest(namespace="a"), queue_manifest(namespace="b")]


@pytest.mark.parametrize(
    ("documents", "options", "cause"),
    [
        (None, [], "No such file"),
        ([{"apiVersion": "v1", "kind": "ConfigMap"}], [], "holds no DelayQueue"),
        ([queue_manifest(lease="soon")], [], "spec.lease"),
        (TWINS, [], "two namespaces"),
        ([queue_manifest()], ["--listen", "7480"], "HOST:PORT"),
        ([queue_manifest()], ["--listen", "0.0.0.0:0"], "needs a token"),
        ([queue_manifest()], ["--token-file", "absent"], "cannot read the token"),
        ([queue_manifest()], ["--data-dir", "queue.yaml"], "cannot keep data"),
    ],
)
def test_a_mistake_gets_its_cause_and_no_traceback(tmp_path, documents, options, cause):
    if documents:
        (tmp_path / "queue.yaml").write_text(yaml.safe_dump_all(documents))

    result = run_to_its_end(tmp_path, "-f", "queue.yaml", *options)

    assert result.returncode == 1
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


async def test_a_second_run_is_told_what_the_first_one_holds(tmp_path):
    async with Run(tmp_path, queue_manifest()) as run:
        same_data = run_to_its_end(tmp_path, "-f", run.file)
        listen = f"127.0.0.1:{run.port}"
        same_port = run_to_its_end(tmp_path, "-f", run.file, "--data-dir", "2", "--listen", listen)

    assert "another `delayqueue run` is using" in same_data.stderr
    assert same_port.stderr.endswith(f"cannot listen on {listen}: Address already in use\n")


def run_to_its_end(directory: Path, *args):
    """It takes any free port unless `args` name one, since tests run side by side."""
    command = [*DELAYQUEUE, "run", "--listen", "127.0.0.1:0", *args]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True, timeout=60)
