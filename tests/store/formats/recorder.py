"""Records a store of the current format, with every key and every shape of record."""

import asyncio
import json
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import msgspec

from delayqueue.item import Choice, Extras, Form, Repeat, Saved, Selection
from delayqueue.redisson.source import RedissonSource
from delayqueue.spec.queue import RedissonSpec
from delayqueue.store import ImportPart, leases
from delayqueue.store.packing import packer
from delayqueue.store.scripts import FORMAT
from tests.support.redis_cluster import RedisCluster
from tests.support.redis_server import RedisServer
from tests.support.redisson import member
from tests.support.stores import (
    acknowledge,
    at,
    batches_from,
    bury_all,
    claim,
    claim_all,
    draft,
    list_all,
    new_store,
    producer,
    reschedule,
)

FOLDER = Path(__file__).parent
NAME = "recorded"
FOR_EVER = {"keep": "36500d"}  # a history that will not have expired when the test is run
ENDED = ("delivered", "cancelled", "purged", "not filed", "not archived")

# Far from any clock that will run the test, so that no state changes with time.
PAST, FUTURE = 1_000_000_000_000, 1 << 44
LONG_ENDED = -20 * 365 * 86_400


def finished_series():
    return draft("finished", at(PAST), repeat=Repeat(every="1h", count=1))


def shown(entry):
    item = entry.item
    return {
        "id": item.id,
        "state": entry.state,
        "delivery": item.delivery,
        "retryAt": entry.retry_at,
        "body": item.body.decode("latin-1"),
        "form": item.form,
        "extras": msgspec.json.decode(msgspec.json.encode(item.extras)),
        "attempts": item.attempts,
        "lastError": item.last_error,
        "maybeSent": item.maybe_sent,
    }


async def shown_ending(store, item_id):
    return {"ended": item_id, **msgspec.to_builtins((await store.past(item_id)).ending)}


async def fill(store, redis):
    java = producer(redis, "ORDERS")
    source = RedissonSource(RedissonSpec(java.name), store)

    for n, body in enumerate([b"died first", b"died again"]):
        await store.put([draft("twice dead", at(PAST + n), body, key="k")])
        await bury_all(store, f"HTTP 41{n} é")
    await _put_back(store, "retried", attempts=3)
    await _put_back(store, "put off", attempts=0)
    await _end_each_way(store)
    imported = Saved(draft("imported", at(FUTURE), b""), False, None)
    await store.restore([imported], ImportPart("unfinished", 0))
    await _pack(store)
    await store.put([draft("leased", at(PAST), b"leased")])
    await store.put([draft("scheduled again", at(PAST), b"earlier")])
    held = await claim_all(store)
    await store.put([draft("scheduled again", at(FUTURE), b"later")])
    await store.put([draft("in a batch", at(PAST), b"in a batch")])
    with batches_from(1):
        await claim(store, "in a batch", length=LONG_ENDED)
    for lease in held:  # only now, or that claim would have taken them too
        lease.length = LONG_ENDED
        await store.renew(lease)

    extras = {"key": "k", "headers": {"traceparent": "é"}, "expire_after": FUTURE}
    text, document = draft("订单/1", at(PAST), "订单".encode()), draft("json", at(PAST), b"19.90")
    text.item.form, text.request, document.item.form = Form.TEXT, b"k" * 16, Form.JSON
    await store.put([text, document, draft("extras", at(PAST), b"\0\xff", **extras)])
    await store.put([draft(f"order-{n}", at(FUTURE), b"%d" % n) for n in range(40)])
    await store.put([draft("tagged", at(FUTURE), b"tagged", tags=("user:42", "活动"))])
    nightly = draft("nightly", at(FUTURE), b"nightly", repeat=Repeat(every="1d", count=1))
    await store.follow_schedules([nightly], created=PAST, generation=1)
    await store.permit(per_second=10, wanted=1)

    java.offer(member("a member"), PAST)
    java.client.rpush(java.name, "a payload")
    await source.take()
    due = await list_all(store, state="due")  # to list those in flight would split the batch
    [payload] = [each.item for each in due if each.item.body == b"a payload"]
    await reschedule(store, payload.id, at(PAST))


async def _pack(store):
    """Leaves a worn page, and endings that are archived, filed and not yet filed."""
    await store.put([draft(f"packed-{n}", at(FUTURE + n), b"packed %d" % n) for n in range(60)])
    with patch.multiple(packer, FEWEST_LOOSE=1, MOST_FRESH=0):
        await store.pack()
    await store.put([draft("not filed", at(PAST)), draft("not archived", at(FUTURE))])
    await store.cancel_many(Selection(ids=["not archived", *(f"packed-{n}" for n in range(30))]))
    with batches_from(1):
        await acknowledge(store, await claim(store, "not filed"))


async def _end_each_way(store):
    await store.put([draft("purged", at(PAST))])
    await bury_all(store)
    await store.purge(Choice(ids=["purged"]), by="support")
    await store.put([draft("delivered", at(PAST)), draft("cancelled", at(FUTURE))])
    await acknowledge(store, await claim(store, "delivered"))
    await store.cancel("cancelled", request=b"c" * 16, by="checkout")
    await store.put([finished_series()])
    await acknowledge(store, await claim(store, "finished"))


async def _put_back(store, item_id, *, attempts):
    await store.put([draft(item_id, at(PAST), item_id.encode())])
    lease = await claim(store, item_id)
    [item] = lease.items
    item.attempts, item.last_error, item.maybe_sent = attempts, "HTTP 500", True
    item.extras = Extras(failed_at=PAST, put_off=int(not attempts))
    await store.release([leases.Release(lease, item, at(FUTURE))])


def commands(client):
    for key in sorted(client.keys("dq:*")):
        if client.type(key) == b"hash":
            yield from ((b"HSET", key, *pair) for pair in sorted(client.hgetall(key).items()))
        else:
            rows = client.zrange(key, 0, -1, withscores=True, score_cast_func=bytes)
            yield from ((b"ZADD", key, score, name) for name, score in rows)


async def record(redis, file):
    store = new_store(redis.spec, name=NAME, history=FOR_EVER)
    await fill(store, redis)
    lines = [
        [word.decode("latin-1") for word in command]
        for server in redis.servers
        if server.is_primary()
        for command in commands(server.client)
    ]
    lines += map(shown, await list_all(store))
    lines += [await shown_ending(store, item_id) for item_id in ENDED]
    await store.close()
    with file.open("x") as new:
        new.writelines(f"{json.dumps(line)}\n" for line in lines)


if __name__ == "__main__":
    name = "+".join([str(FORMAT), *sys.argv[1:]])
    packer.LOOK_AFTER = 3600  # so that it does nothing in the background
    with tempfile.TemporaryDirectory() as scratch:
        with RedisServer(Path(scratch)) as server:
            asyncio.run(record(server, FOLDER / f"{name}-plain.jsonl"))
        with RedisCluster(Path(scratch), replicas=1) as cluster:
            asyncio.run(record(cluster, FOLDER / f"{name}-cluster.jsonl"))
