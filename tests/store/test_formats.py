"""Stores that earlier versions left behind. formats/README.md says how to add one."""

import json

import pytest
from redis.crc import key_slot

from delayqueue.item import Choice
from delayqueue.store.errors import FormatUnknown
from delayqueue.store.keys import SHARD_KEYS
from delayqueue.store.scripts import FORMAT
from tests.delivery.conftest import ScriptedSink, work_on  # noqa: F401
from tests.store.formats.recorder import (
    FOLDER,
    FOR_EVER,
    NAME,
    finished_series,
    shown,
    shown_ending,
)
from tests.support.processes import eventually
from tests.support.stores import (
    PAST,
    cancel,
    draft,
    dump,
    get,
    is_empty,
    list_all,
    new_store,
    reschedule,
)


def read(file):
    """Its commands, and the items that they make."""
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    commands = [[word.encode("latin-1") for word in each] for each in lines if type(each) is list]
    return commands, [each for each in lines if type(each) is dict]


@pytest.fixture
def recorded(any_redis, file):
    commands, items = read(file)
    for command in commands:
        any_redis.primary_of(key_slot(command[1])).client.execute_command(*command)
    yield items
    for key in dump(any_redis, f"dq:test:{NAME}:*"):
        any_redis.primary_of(key_slot(key)).client.delete(key)


@pytest.mark.parametrize(
    ("any_redis", "file"),
    [
        pytest.param(file.stem.partition("-")[2], file, id=file.stem)
        for file in sorted(FOLDER.glob("*.jsonl"))
    ],
    indirect=["any_redis"],
)
@pytest.mark.slow
async def test_a_recorded_store_opens_and_delivers(any_redis, recorded, file, work_on):  # noqa: F811
    redis, sink = any_redis.spec | {"waitForReplicas": 0}, ScriptedSink()
    store = new_store(redis, name=NAME, history=FOR_EVER)
    while "ended" in recorded[-1]:
        assert await shown_ending(store, recorded[-1]["ended"]) == recorded.pop()
    if ":bookmarks" in file.read_text():
        assert (await store.replace(finished_series())).past.ending.outcome == "delivered"
    assert [shown(each) for each in await list_all(store)] == recorded
    for each in recorded:
        assert await get(store, each["id"]), "the id leads to another shard"

    async with work_on(redis, sink, name=NAME):
        for each in recorded:
            if each["state"] == "scheduled":
                await reschedule(store, each["id"], PAST)

        async def drain():
            await store.redrive(Choice())
            return await is_empty(store)

        await eventually(drain)
    await store.close()

    bodies = [each["body"].encode("latin-1") for each in recorded]
    unwrapped = [b"a member" if body.endswith(b"a member") else body for body in bodies]
    assert sorted(message.body for message in sink.tries) == sorted(unwrapped)
    kept = {each["delivery"] for each in recorded if each["state"] in ("due", "inFlight")}
    assert kept <= {message.delivery for message in sink.tries}


@pytest.mark.parametrize("topology", ["plain", "cluster"])
def test_the_current_format_is_recorded_with_every_key(topology):
    files = FOLDER.glob(f"{FORMAT}*-{topology}.jsonl")
    commands = [command for file in files for command in read(file)[0]]

    assert {key.decode().rpartition(":")[2] for _, key, *_ in commands} == {"meta", *SHARD_KEYS}


async def test_a_newer_format_is_refused_untouched(store, any_redis, work_on):  # noqa: F811
    await store.put([draft("a")])
    meta, name = store.keys.meta, store.keys.prefix.split(":")[2]
    any_redis.primary_of(key_slot(meta.encode())).client.hset(meta, "format", FORMAT + 1)
    before = dump(any_redis, f"{store.keys.prefix}*")

    with pytest.raises(FormatUnknown, match=f"format {FORMAT + 1}"):
        await store.inspect()
    with pytest.raises(FormatUnknown):
        await store.put([draft("b")])
    with pytest.raises(FormatUnknown):
        await cancel(store, "a")
    spec = {"name": name, "redisson": {"queue": name}}
    async with work_on(any_redis.spec, ScriptedSink(), **spec) as worker:
        assert (await worker.report()).health.reason == "FormatUnknown"

    await store.close()
    assert dump(any_redis, f"{store.keys.prefix}*") == before
