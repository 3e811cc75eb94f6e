"""One queue as a process serves it, through edits: a new worker opens before the old one stops."""

import asyncio
import logging
from collections.abc import Callable

from msgspec.structs import replace

from delayqueue.delivery.worker import Worker
from delayqueue.protocol.problems import unavailable
from delayqueue.server.definition import Definition
from delayqueue.server.supervisor import Supervisor
from delayqueue.spec.reasons import Reason
from delayqueue.spec.report import Health, Report

# In seconds.
LOOK_AGAIN = 0.5  # at an edit that could not take over
KEEP_ORDER_FOR = 1.0  # the new worker waits this long for the sends of the old one

_WOULD_STRAND = Health(
    False,
    Reason.INVALID_SPEC,
    "The edit leads to another store, and would leave items behind in this one. Export them, or "
    "let them drain, or restart to leave them.",
)

log = logging.getLogger(__name__)


class ServedQueue:
    """The worker that answers for a queue now, and the one that an edit has asked for."""

    def __init__(
        self,
        definition: Definition,
        supervise: Callable[[Definition], Supervisor],
        *,
        pooled: bool,
    ) -> None:
        self.name = definition.queue.name
        self.current = supervise(definition)
        self.current.deliver()
        self._supervise = supervise
        self._pooled = pooled
        self._successor: Supervisor | None = None
        self._handing_over: asyncio.Task[None] | None = None
        self._obstacle: Health | None = None  # why the successor has not taken over
        self._store_with_items: str | None = None  # the id of the last that may have had any

    async def worker(self) -> Worker:
        """For a request. It waits for a queue that is starting, and is a 503 for a broken one."""
        while not (worker := self.current.worker):
            if self.current.tried.is_set():
                health = self.current.health()
                raise unavailable(health.message, health.reason)
            await self.current.tried.wait()
        return worker

    async def report(self, *, step_ms: int = 0, steps: int = 0, start: int | None = None) -> Report:
        if not (worker := self.current.worker):
            return self.report_without_counts()
        return self._with_edit(await worker.report(step_ms=step_ms, steps=steps, start=start))

    def report_without_counts(self) -> Report:
        if worker := self.current.worker:
            return self._with_edit(worker.report_without_counts())
        namespace = self.current.definition.queue.namespace
        report = Report(namespace=namespace, name=self.name, health=self.current.health())
        return self._with_edit(report)

    def edit(self, definition: Definition) -> None:
        self.current.follow(definition)
        if self._successor:
            self._successor.follow(definition)
            if self._successor.definition == definition:
                return
            self._drop_successor()
        if self.current.definition != definition:
            self._successor = self._supervise(definition)
            self._handing_over = asyncio.create_task(self._hand_over(self._successor))

    def stop_editing(self) -> None:
        """Gives up an edit that has not taken over, or has yet to deliver."""
        if self._handing_over:
            self._handing_over.cancel()
        self._drop_successor()

    def _with_edit(self, report: Report) -> Report:
        """In a pool, adds how the last edit has fared. A queue's own pods are replaced instead."""
        if not self._pooled or (self._successor and not self._obstacle):
            return report
        report = replace(report, fingerprint=self.current.definition.queue.fingerprint)
        # The store is still that of the manifest before the edit.
        return replace(report, health=self._obstacle, store_id=None) if self._obstacle else report

    def _drop_successor(self) -> None:
        if self._successor and self._handing_over:
            self._handing_over.cancel()
            self._successor.close()
        self._successor = self._obstacle = None

    async def _hand_over(self, successor: Supervisor) -> None:
        await successor.tried.wait()
        while obstacle := await self._obstacle_to(successor):
            self._note(obstacle)
            await asyncio.sleep(LOOK_AGAIN)
        self._warn_of_items_left(successor)
        former, self.current = self.current, successor
        self._successor = self._obstacle = None
        former.retire()
        extra = {"action": "queue.edited", "queue": self.name}
        log.info("%s: the edit is in effect", self.name, extra=extra)
        await asyncio.wait([former.task], timeout=KEEP_ORDER_FOR)
        successor.deliver()

    async def _obstacle_to(self, successor: Supervisor) -> Health | None:
        """Like a rollout, an edit must not replace a worker that works with one that cannot."""
        old, new = self.current.worker, successor.worker
        if not old:
            return None
        if not self.current.store_is_up():
            self._store_with_items = old.store.id or self._store_with_items  # it cannot be asked
            return None
        if successor.definition.missing_pool:
            self._store_with_items = old.store.id if await _holds_items(old) else None
            return None
        if not new or not successor.store_is_up():
            return successor.health()
        if missing := new.monitor.missing_secret():
            return missing
        # An API server has refused such an edit already.
        if not successor.definition.is_admitted and new.store.id != old.store.id:
            return _WOULD_STRAND if await _holds_items(old) else None
        return None

    def _warn_of_items_left(self, successor: Supervisor) -> None:
        """For an edit that cannot be refused, as it may be the way out of a Redis that is gone."""
        left, before, after = self._store_with_items, self.current.definition, successor.definition
        if store := successor.worker.store.id if successor.worker else None:
            self._store_with_items = None
            has_moved = store != left
        else:
            has_moved = (before.queue.spec.redis, before.data_path) != (
                after.queue.spec.redis,
                after.data_path,
            )
        if left and has_moved:
            message = (
                "%s: the edit leaves store %s, and any items in it. Undo the edit to reach them."
            )
            log.warning(
                message, self.name, left, extra={"action": "queue.store_left", "queue": self.name}
            )

    def _note(self, obstacle: Health) -> None:
        message = f"{obstacle.message.rstrip('.')}. The queue runs as it did before the edit."
        if not self._obstacle or self._obstacle.reason != obstacle.reason:
            extra = {"action": "queue.edit_waits", "queue": self.name, "reason": obstacle.reason}
            log.warning("%s: %s", self.name, message, extra=extra)
        self._obstacle = Health(False, obstacle.reason, message)


async def _holds_items(worker: Worker) -> bool:
    """Also if they cannot be counted."""
    found = await worker.report()
    return (found.scheduled, found.due, found.in_flight, found.dead) != (0, 0, 0, 0)
