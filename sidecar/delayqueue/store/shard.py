"""One shard: a set of keys under one hash tag, and the scripts that run on them."""

import math
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from delayqueue.redis_client.connection import Argument
from delayqueue.redis_client.errors import Fenced, RedisFull
from delayqueue.redis_client.node import Confirmation
from delayqueue.redis_client.routing import Link
from delayqueue.spec.duration import milliseconds
from delayqueue.spec.queue import HistorySpec
from delayqueue.store.errors import FormatUnknown
from delayqueue.store.keys import ABSENT, Keys, annex_id_prefix
from delayqueue.store.packing import supply
from delayqueue.store.scripts import Lua, lua

# What callers are told must outlast a failover, and so must a lease, or a cancel could say that an
# item was never sent. Losing any other step only repeats a send.
_WRITES = "put replace reschedule cancel cancel_many declare declared redrive purge restore answer"
_CONFIRMED: dict[str, Callable[[Any], object]] = {
    **dict.fromkeys(_WRITES.split(), lambda reply: not supply.wants_pages(reply)),
    "claim": lambda reply: reply[3],  # only if it leased something
}
# Making room runs these, so one that is refused would wait for itself if it asked for room.
_FREEING = ("packing/", "tidy")


class HistoryLimits(NamedTuple):
    """spec.history, as one shard's scripts take it."""

    keep_ms: int  # 0: there is no history
    max_items: int
    dedupe_room: int  # under dedupe it is `max_items`, and otherwise 0

    @classmethod
    def of(cls, spec: HistorySpec, *, shards: int) -> "HistoryLimits":
        share = math.ceil(spec.max_items / shards)
        return cls(milliseconds(spec.keep), share, share if spec.dedupe else 0)


@dataclass(kw_only=True)
class Access:
    """What all the shards of a store need to run a script."""

    link: Link
    keys: Keys
    reopen: Callable[[], Awaitable[object]]  # opens the store again, or raises why it cannot
    make_room: Callable[[], Awaitable[bool]]  # frees memory, and says whether it could
    history: HistorySpec
    max_items: int | None
    replicas: int = 0  # how many must have a confirmed write
    # Whether a shard's script can read the meta key. If not, it reads the shard's own copy.
    reaches_meta: bool = False


class Shard:
    """Runs scripts on the keys of one hash tag. Each script checks the store's format first."""

    def __init__(
        self, access: Access, *, index: int, tag: str, history: HistoryLimits, max_items: int = 0
    ) -> None:
        self.index = index
        self.history = history
        self.max_items = max_items  # its share of spec.maxItems, or 0 for no limit
        self.prefix = access.keys.prefix
        self.wants_unpacking = False  # as the last claim found
        self.keys = access.keys.under(tag)
        self.keys["format"] = access.keys.meta if access.reaches_meta else self.keys["state"]
        # The first arguments of every script that can make an item due sooner.
        self.wake: tuple[Argument, Argument] = (access.keys.wake, index)
        self._access = access

    async def run(self, name: str, *args: Argument, **aliases: str) -> Any:
        """`aliases` say which keys a general script works on, such as `index="dead"`."""
        keys = self.keys
        if aliases:
            keys = keys | {alias: keys[role] for alias, role in aliases.items()}
        confirmation = None
        if self._access.replicas and name in _CONFIRMED:
            confirmation = Confirmation(self._access.replicas, _CONFIRMED[name], keys["state"])
        script = lua(name)
        if not script.finds_packed:
            frees = name.startswith(_FREEING)
            return await self.run_script(script, keys, args, confirmation, frees=frees)
        supplied: dict[bytes, tuple[Argument, ...]] = {}
        reply = await self.run_script(script, keys, (*args, 0), confirmation)
        while supply.wants_pages(reply):
            supplied |= await supply.rows_for(reply, self.run)
            rows = [arg for item_id, row in supplied.items() for arg in (item_id, *row)]
            reply = await self.run_script(script, keys, (*args, *rows, len(supplied)), confirmation)
        return reply

    async def run_script(
        self,
        script: Lua,
        keys: Mapping[str, str],
        args: Sequence[Argument],
        confirmation: Confirmation | None = None,
        *,
        frees: bool = False,
    ) -> Any:
        link, names = self._access.link, script.keys_from(keys)
        if link.kind == "cluster":
            # While a slot moves, Redis aborts a script that comes back to a key it has emptied,
            # and rolls nothing back. Naming a key that never exists keeps the script from starting.
            names.append(keys[ABSENT])
        reopened = False
        while True:  # after either error the script has done nothing
            try:
                return await link.run(script, names, args, confirmation)
            except RedisFull:
                if frees or not await self._access.make_room():
                    raise
            except Fenced as fenced:
                if reopened:
                    found = str(fenced).split()[1]
                    # A newer version raises the format of a Cluster's shards before the meta key's.
                    raise FormatUnknown(found) if found.isdigit() else fenced from None
                await self._access.reopen()
                reopened = True


class Annex(Shard):
    """A further shard in a chosen Cluster slot, so that a script can fill it from keys there.

    No id hashes to it. It holds the ids that start with its prefix.
    """

    def __init__(self, access: Access, *, slot: int, name: str, history: HistoryLimits) -> None:
        super().__init__(
            access, index=annex_index(slot), tag=access.keys.annex_tag(slot), history=history
        )
        self.id_prefix = annex_id_prefix(name)


def annex_index(slot: int) -> int:
    return -1 - slot
