"""Keeps a store fit for use: checks it and its Redis, and holds its history to its limits."""

import time
from collections.abc import Sequence
from contextlib import suppress

from delayqueue.redis_client import durability
from delayqueue.redis_client.errors import RedisEvicts, RedisFull, RedisUnsupported, StoreError
from delayqueue.redis_client.routing import Link
from delayqueue.redis_client.settings import Server
from delayqueue.spec.queue import HistorySpec
from delayqueue.spec.report import Durability
from delayqueue.store import bookmarks, counts, fitness, history, upgrade
from delayqueue.store.errors import HistoryFull
from delayqueue.store.keys import Keys
from delayqueue.store.layout import Layout
from delayqueue.store.opening import Opener
from delayqueue.store.packing.packer import Packer
from delayqueue.store.scripts import FORMAT
from delayqueue.store.shard import Access, Shard
from delayqueue.store.tenancy import Tenant
from delayqueue.util.shared import Shared

# The history gives way from this share of maxmemory, so that other queues on the same Redis,
# which cannot make it do so, still find room.
TIGHT_FROM = 0.9
EASE_FOR = 3.0  # seconds that one inspection spends on that; the next goes on
# A dead letter takes up to twice the memory of its item, and a full Redis lets it. So from this
# share of maxmemory no more are made, and the memory is looked at again after so many.
NO_LETTERS_FROM = 1.1
LETTERS_PER_LOOK = 1000


class Upkeep:
    """Inspects one store, and holds what the last inspection found."""

    def __init__(
        self,
        link: Link,
        keys: Keys,
        *,
        tenant: Tenant,
        history_spec: HistorySpec,
        max_items: int | None,
        wait_for_replicas: int | None,
        new_shards: int | None,
    ) -> None:
        self.access = Access(
            link=link,
            keys=keys,
            reopen=self._reopen,
            make_room=self._make_room,
            history=history_spec,
            max_items=max_items,
        )
        self.opener = Opener(self.access, tenant, new_shards=new_shards)
        self.packer = Packer(self._shards, link.chores)
        self.durability: Durability | None = None
        self.evicts: RedisEvicts | None = None  # set while Redis's policy may evict our keys
        self.is_at_max_items = False
        self._link = link
        self._keys_to_check = fitness.state_keys(link, keys)
        self._letters_allowed = LETTERS_PER_LOOK
        self._wait_for_replicas = wait_for_replicas
        self._was_replicated = False  # whether this Cluster has ever had a replica
        self._is_tight = False
        self._history_is_full = False
        self._is_cleaned_up = False
        self._reopening = Shared(lambda: self.opener.open(remirror=True))
        self._giving_way = Shared(self._give_way)

    @property
    def layout(self) -> Layout | None:
        """None until an inspection has also found how many replicas a write must wait for."""
        return self.opener.layout if self.durability else None

    async def inspect(self) -> StoreError | None:
        """Raises if all of the store is unusable. Returns any lesser fault."""
        fault = await self._inspect()
        stop_at = time.monotonic() + EASE_FOR
        while self._is_tight and time.monotonic() < stop_at and await self._give_way(can_wait=True):
            fault = await self._inspect()
        if self.access.max_items and (layout := self.layout):
            with suppress(StoreError):  # a shard that is down is in `fault`
                async with self._link.chores:
                    self.is_at_max_items = (await counts.count(layout.shards)).is_full
        return fault or (HistoryFull() if self._history_is_full else None)

    async def has_room_to_bury(self, count: int) -> bool:
        if count > self._letters_allowed:
            servers, _ = await self._link.examine()
            if any(each.memory_used >= NO_LETTERS_FROM for each in servers):
                return False
            self._letters_allowed = LETTERS_PER_LOOK
        self._letters_allowed -= count
        return True

    async def tidy(self) -> None:
        """Never raises: whatever fails here, an inspection reports."""
        if not (layout := self.opener.layout):
            return
        async with self._link.chores:
            self._history_is_full = await history.tidy(layout.shards)
            await bookmarks.tidy(layout.shards)
        if not self._is_cleaned_up and self.opener.meta["format"] == str(FORMAT):
            with suppress(StoreError):
                await upgrade.clean_up(layout.shards)
                self._is_cleaned_up = True
                self.packer.nudge()  # for what was stored before this process, or this format

    async def _inspect(self) -> StoreError | None:
        try:
            servers, node_error = await self._examine_nodes()
            async with self._link.chores:
                await fitness.require_fit(self._link, self._keys_to_check, servers)
        except RedisUnsupported:
            # This closes a store that was open, and has it inspected until the server is mended.
            self.durability = self.opener.settled_meta = None
            raise
        async with self._link.chores:
            meta_error = await self.opener.open(replicated=self._was_replicated)
        self._was_replicated |= "replicated" in self.opener.meta
        self._is_tight = isinstance(meta_error, RedisFull) or any(
            each.memory_used >= TIGHT_FROM for each in servers
        )
        awaited = self.access.replicas = self._replicas_to_await(servers)
        can_fail_over = self._was_replicated or self._link.kind == "sentinel"
        self.durability = durability.judge(servers, awaited=awaited, can_fail_over=can_fail_over)
        shortfall = durability.shortfall(servers, awaited=awaited)
        return node_error or shortfall or self.evicts or meta_error

    async def _examine_nodes(self) -> tuple[list[Server], StoreError | None]:
        """The primaries that answer, and why another does not. Raises if none does."""
        in_cluster = self._link.kind == "cluster"
        servers, errors = await self._link.examine()
        if errors:
            self.opener.distrust_silence()
        if not servers:
            raise errors[0].with_traceback(None)  # other stores may raise it too
        policy = next((each.evicts_under for each in servers if each.evicts_under), None)
        self.evicts = RedisEvicts(policy) if policy else None
        has_replicas = self._link.lists_replicas() or any(each.has_replica for each in servers)
        self._was_replicated |= in_cluster and has_replicas
        return servers, next(iter(errors), None)

    def _replicas_to_await(self, servers: Sequence[Server]) -> int:
        if self._wait_for_replicas is not None:
            return self._wait_for_replicas
        return durability.replicas_to_await(
            self._link, servers, was_replicated=self._was_replicated
        )

    async def _reopen(self) -> None:
        await self._reopening.run()

    async def _make_room(self) -> bool:
        return await self._giving_way.run()

    async def _give_way(self, *, can_wait: bool = False) -> bool:
        packed = await self.packer.make_room(can_wait=can_wait)
        return packed or await history.give_way(self._shards())

    def _shards(self) -> Sequence[Shard]:
        return self.opener.layout.shards if self.opener.layout else ()
