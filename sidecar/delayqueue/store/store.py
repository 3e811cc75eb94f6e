"""The store's one door. Everything outside this package goes through `Store`."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import Any, NoReturn

from delayqueue.item import Choice, Draft, Entry, Item, Listed, Past, Saved, Selection, When
from delayqueue.redis_client.connection import Argument
from delayqueue.redis_client.errors import StoreError
from delayqueue.redis_client.routing import Link
from delayqueue.spec.queue import HistorySpec
from delayqueue.spec.report import Durability
from delayqueue.store import (
    cancelling,
    counts,
    dead,
    declaring,
    export,
    forecast,
    history,
    leases,
    listing,
    pending,
    record,
    restore,
    schedules,
    tags,
)
from delayqueue.store.adding import Adder
from delayqueue.store.errors import StoreChanged, Upgrading
from delayqueue.store.keys import Keys
from delayqueue.store.layout import Layout
from delayqueue.store.packing.unpacking import unpack
from delayqueue.store.patrol import Member, Patrol, Read, Sign, first_item_of
from delayqueue.store.results import Stored
from delayqueue.store.scripts import Lua
from delayqueue.store.shard import Annex, Shard, annex_index
from delayqueue.store.tenancy import Tenant
from delayqueue.store.upkeep import Upkeep


class Store:
    """One queue's items in Redis. It opens when first used, and every failure is a StoreError.

    Outside this package a shard is only a number. Where a method takes `request`, that names a
    request with an Idempotency-Key, whose repeat changes nothing and gets the first answer.
    """

    def __init__(
        self,
        link: Link,
        prefix: str,
        *,
        tenant: Tenant,
        history: HistorySpec,
        max_items: int | None = None,
        wait_for_replicas: int | None = None,
        new_shards: int | None = None,
        patrol: Patrol | None = None,
    ) -> None:
        """A `patrol` is that of a link which other stores use too, and which it closes."""
        self.link = link
        self.keys = Keys(prefix)
        self._upkeep = Upkeep(
            link,
            self.keys,
            tenant=tenant,
            history_spec=history,
            max_items=max_items,
            wait_for_replicas=wait_for_replicas,
            new_shards=new_shards,
        )
        self._opener = self._upkeep.opener
        self._adder = Adder()
        self._patrol = patrol
        self._member: Member | None = None
        self._annex_signs: list[Sign] = []

    # The store itself.

    @property
    def id(self) -> str | None:
        return self._opener.meta.get("id")

    @property
    def last_loss(self) -> tuple[int, str] | None:
        """When Redis was last found to have lost items, in epoch ms, and the id until then."""
        meta = self._opener.meta
        return (int(meta["lostAt"]), meta["lostId"]) if "lostAt" in meta else None

    @property
    def durability(self) -> Durability | None:
        return self._upkeep.durability

    @property
    def is_at_max_items(self) -> bool:
        """As of the last count or inspection."""
        return self._upkeep.is_at_max_items

    @property
    def shard_numbers(self) -> Sequence[int]:
        """Empty until the store is open."""
        return list(self._upkeep.layout.by_index) if self._upkeep.layout else ()

    async def inspect(self) -> StoreError | None:
        """Open or check the store. Raises if all of it is unusable; returns any lesser fault."""
        return await self._upkeep.inspect()

    def is_about_to_settle(self) -> bool:
        """Whether a few more seconds of inspections will probably make all of it ours to use."""
        return self._opener.is_about_to_settle()

    async def tidy(self) -> None:
        """Forgets old endings and answers."""
        await self._upkeep.tidy()

    async def pack(self) -> None:
        """Does now what the packer would soon do in the background."""
        await self._upkeep.packer.pack()

    def is_patrolled(self) -> bool:
        """Whether a change would be noticed with no poll of its own. It must be listening."""
        is_on = self._member is not None and self._patrol is not None and self._patrol.is_on()
        return is_on and self.link.subscriber.hears(self.keys.wake)

    async def until_changed(self) -> None:
        """While it is patrolled, waits until an inspection may find something new."""
        if self._member and self.is_patrolled():
            await self._member.needs_inspection.wait()
            self._member.needs_inspection.clear()

    async def close(self) -> None:
        await self._upkeep.packer.close()
        if not self._patrol:
            await self.link.close()

    # What callers do.

    async def put(self, drafts: Sequence[Draft]) -> Sequence[Stored]:
        stored = await self.put_each(drafts)
        for result in stored:
            if isinstance(result, StoreError):
                raise result
        return stored  # type: ignore[return-value]

    async def put_each(self, drafts: Sequence[Draft]) -> Sequence[Stored | StoreError]:
        """Like `put`, but a fault that concerns only some of the drafts fails only those."""
        stored = await self._adder.put(await self._admitting(drafts), drafts)
        self._upkeep.packer.nudge()
        return stored

    async def replace(self, draft: Draft) -> Stored:
        shard = (await self._admitting([draft])).home(draft.item.id)
        put = declaring.declare if draft.item.extras.repeat else pending.replace
        stored = await put(shard, draft)
        self._upkeep.packer.nudge()
        return stored

    async def follow_schedules(
        self, drafts: Sequence[Draft], *, created: int, generation: int, spared: Sequence[str] = ()
    ) -> bool:
        """Makes the declared series these and the `spared`. False if a newer spec has the say."""
        layout = await (self._admitting(drafts) if drafts else self._layout())
        version = schedules.Version(self._opener.meta.get("owner", ""), created, generation)
        return await schedules.follow(layout, drafts, version, spared)

    async def reschedule(
        self, item_id: str, when: When, *, request: bytes = b""
    ) -> Entry | pending.Unmoved:
        moved = await pending.reschedule(await self._home(item_id), item_id, when, request=request)
        self._upkeep.packer.nudge()
        return moved

    async def cancel(
        self, item_id: str, *, request: bytes = b"", by: str = ""
    ) -> cancelling.Cancel:
        done = await cancelling.cancel(await self._home(item_id), item_id, request=request, by=by)
        self._upkeep.packer.nudge()
        return done

    async def cancel_many(
        self, chosen: Selection, *, request: bytes = b"", by: str = ""
    ) -> cancelling.Cancelled:
        layout = await self._layout()
        repeated = True

        def act() -> Awaitable[cancelling.Cancelled]:
            nonlocal repeated
            repeated = False
            return cancelling.cancel_many(layout, chosen, by=by)

        done = await dead.once(layout, request, cancelling.Cancelled, act)
        done.repeated = repeated
        self._upkeep.packer.nudge()
        return done

    async def tagged(self, tag: str, *, after: bytes = b"", limit: int) -> tags.Page:
        return await tags.page((await self._layout()).shards, tag, after=after, limit=limit)

    async def has_answered(self, item_id: str, request: bytes) -> bool:
        """Whether a keyed request for this id would be a repeat."""
        return bool(request and await (await self._home(item_id)).run("answer", request))

    async def past(self, item_id: str) -> Past:
        return await history.look_up(await self._home(item_id), item_id)

    async def get(self, item_id: str) -> Entry | None:
        return await pending.get(await self._home(item_id), item_id)

    async def page(
        self,
        *,
        state: Listed | None,
        after: listing.Cursor | None,
        limit: int,
        only: listing.Filter = listing.EVERY,
    ) -> listing.Page:
        shards = (await self._layout()).shards
        return await listing.page(shards, state=state, after=after, limit=limit, only=only)

    async def count(
        self, *, step_ms: int = 0, steps: int = 0, start: int | None = None
    ) -> counts.Counts:
        shards = (await self._layout()).shards
        async with self.link.chores:
            found = await counts.count(shards, step_ms=step_ms, steps=steps, start=start)
        self._upkeep.is_at_max_items = found.is_full
        if not steps:
            return found
        later = await forecast.later_runs(
            shards, now=found.now, start=start, step_ms=step_ms, steps=steps
        )
        return found._replace(coming=list(map(sum, zip(found.coming, later, strict=True))))

    async def redrive(self, choice: Choice, *, request: bytes = b"") -> dead.Redriven:
        layout = await self._layout()
        act = partial(dead.redrive, layout, choice)
        return await dead.once(layout, request, dead.Redriven, act)

    async def purge(self, choice: Choice, *, request: bytes = b"", by: str = "") -> int:
        layout = await self._layout()
        return await dead.once(layout, request, int, partial(dead.purge, layout, choice, by=by))

    async def count_errors(self, choice: Choice) -> dead.Errors:
        return await dead.count_errors(await self._layout(), choice)

    async def export(self, after: export.Cursor | None, *, tag: str | None = None) -> export.Page:
        """Raises StoreChanged if Redis has lost the store since the first page."""
        shards = (await self._layout()).shards
        after = after or await export.start(self.link, shards, await self._current_id())
        page = await (
            export.page_with(tag, shards, after) if tag else export.page(self.link, shards, after)
        )
        if await self._current_id() != after.store_id:
            raise StoreChanged
        return page

    async def restore(self, items: Sequence[Saved], part: restore.Part) -> list[restore.Restored]:
        layout = await self._admitting([each.draft for each in items])
        restored = await restore.restore(layout, items, part)
        self._upkeep.packer.nudge()
        return restored

    async def received(self, run: str, *, forget: bool = False, request: bytes = b"") -> int:
        """How many items of an import the store has had."""
        return await restore.received(await self._layout(), run, forget=forget, request=request)

    # What delivery does. The rows of one call are all of one shard.

    async def claim(self, shard: int, wanted: leases.Wanted, *, length: float) -> leases.Claim:
        found = await self._shard(shard)
        if found.wants_unpacking:
            await unpack(found)
            self._upkeep.packer.nudge()
        return await leases.claim(found, wanted, length=length)

    async def shard_of_newest(self) -> int | None:
        return await leases.shard_of_newest((await self._layout()).shards)

    async def renew(self, lease: leases.Lease) -> None:
        await leases.renew(await self._shard(lease.shard), lease)

    async def acknowledge(self, rows: Sequence[leases.Delivered]) -> None:
        await leases.acknowledge(await self._shard(rows[0][0].shard), rows)
        self._upkeep.packer.nudge()

    async def release(self, rows: Sequence[leases.Release]) -> None:
        await leases.release(await self._shard(rows[0].lease.shard), rows)

    async def bury(self, rows: Sequence[leases.Leased]) -> bool:
        """False if Redis is well past its memory limit, so that they wait instead."""
        has_room = await self._upkeep.has_room_to_bury(len(rows))
        step = leases.bury if has_room else leases.put_off
        await step(await self._shard(rows[0][0].shard), rows)
        return has_room

    async def permit(self, *, per_second: int, wanted: int, depth: float = 0) -> tuple[int, float]:
        """How many sends the queue-wide rate limit grants now, and the seconds until more.

        `depth` is for how many seconds, at most, unused sends may have been saved up.
        """
        return await leases.permit((await self._layout()).shards, per_second, wanted, depth)

    async def listen(self, wake: Callable[[int, float], None]) -> NoReturn:
        """Calls `wake` with a shard and a wait in seconds, whenever it has a new first item."""

        def hear(message: bytes | None) -> None:
            if message is None:
                for shard in self.shard_numbers:
                    wake(shard, 0)
                return
            with suppress(ValueError, OverflowError):  # anyone can publish anything
                shard, wait_us = map(int, message.split())
                if shard in self.shard_numbers:
                    wake(shard, wait_us / 1e6)

        self._member = Member(self._upkeep, self._signs, wake)
        with self._patrol.including(self._member) if self._patrol else nullcontext():
            await self.link.subscriber.listen(self.keys.wake, hear)

    # What a source of items does.

    def add_annex(self, slot: int, signs: Sequence[Read] = ()) -> int:
        """Asks for a shard in that Cluster slot, before the store opens. Returns its number.

        `signs` are cheap reads whose answers change when the source has something new.
        """
        self._annex_signs += [Sign(annex_index(slot), each) for each in signs]
        self._opener.annex_slots.append(slot)
        return annex_index(slot)

    async def fill_annex(
        self,
        shard: int,
        script: Lua,
        keys: Mapping[str, str],
        args: Sequence[Argument],
        templates: Sequence[Item],
    ) -> Any:
        """Runs a source's script on its own keys and the annex's.

        Its arguments are the prefix for new ids, `args`, and the record of each template.
        """
        annex = await self._shard(shard)
        assert isinstance(annex, Annex)
        given = [annex.id_prefix, *args, *map(record.pack, templates)]
        return await annex.run_script(script, {**annex.keys, **keys}, given)

    def _signs(self) -> list[Sign]:
        layout = self._upkeep.layout
        return [*map(first_item_of, layout.shards), *self._annex_signs] if layout else []

    async def _layout(self) -> Layout:
        if not self._upkeep.layout:
            await self.inspect()
            await self.tidy()  # which starts a new store's history
        assert self._upkeep.layout
        return self._upkeep.layout

    async def _current_id(self) -> str:
        await self._opener.open()
        return self._opener.meta["id"]

    async def _admitting(self, drafts: Sequence[Draft]) -> Layout:
        """The layout, if Redis and the store's format are fit to take these."""
        layout = self._upkeep.layout or await self._layout()
        if self._opener.meta["format"] == "1" and any(
            record.is_marked(draft.item.extras) for draft in drafts
        ):
            raise Upgrading
        if self._upkeep.evicts:
            raise self._upkeep.evicts.with_traceback(None)
        return layout

    async def _home(self, item_id: str) -> Shard:
        return (await self._layout()).home(item_id)

    async def _shard(self, number: int) -> Shard:
        return (await self._layout()).by_index[number]
