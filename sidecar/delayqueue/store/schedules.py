"""Keeps the series of spec.schedules as the spec has them.

Each shard records the version of the spec that it holds, so an older pod changes nothing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from delayqueue import series
from delayqueue.item import NO_START, Draft
from delayqueue.redis_client.connection import Argument
from delayqueue.store import declaring
from delayqueue.store.cancelling import policy_of
from delayqueue.store.layout import Layout
from delayqueue.store.shard import Shard

BY = "spec.schedules"  # in the history


class Version(NamedTuple):
    """Orders the specs of one owner. Those of two owners cannot be compared."""

    owner: str
    created: int  # of the resource, in epoch ms; outside Kubernetes, when its file was saved
    generation: int = 0


async def follow(
    layout: Layout, drafts: Sequence[Draft], version: Version, spared: Sequence[str]
) -> bool:
    try:
        for shard in layout.hashed:
            own = [draft for draft in drafts if layout.home(draft.item.id) is shard]
            await _follow_on(shard, own, version, spared)
    except declaring.Outdated:
        return False
    return True


async def _follow_on(
    shard: Shard, drafts: Sequence[Draft], version: Version, spared: Sequence[str]
) -> None:
    mine = msgspec.json.encode(version).decode()
    seen, held = await _run(shard)
    while seen != mine:
        theirs = msgspec.json.decode(seen, type=Version) if seen else None
        if theirs and theirs.owner == version.owner and theirs > version:
            raise declaring.Outdated
        seen, held = await _run(shard, seen, mine)
    for draft in drafts:
        digest = series.digest(draft, shard.prefix)
        if draft.when.relative and draft.when != NO_START:  # which that digest leaves out
            digest += b"%d" % draft.when.ms
        if held.pop(draft.item.id, None) != digest or await _is_missing(shard, draft):
            stored = await declaring.declare(shard, draft, declaring.FromSpec(mine, digest))
            if not stored.entry:
                await _run(shard, mine, mine, draft.item.id, digest)
    if removed := held.keys() - spared:
        await _run(shard, mine, mine, *(arg for item_id in removed for arg in (item_id, b"")))


async def _is_missing(shard: Shard, draft: Draft) -> bool:
    """A series with no end is gone only if its record was damaged."""
    if series.has_end(draft):
        return False
    _, [found] = await shard.run("look", draft.item.id)
    return not found


async def _run(shard: Shard, *args: Argument) -> tuple[str, dict[str, bytes]]:
    version, fields = await shard.run("declared", *policy_of(shard, BY), *args)
    return version.decode(), dict(zip(map(bytes.decode, fields[::2]), fields[1::2], strict=True))
