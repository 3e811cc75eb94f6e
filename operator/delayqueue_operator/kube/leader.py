"""Elects the one replica that reconciles, through a Lease.

No replica reads another's clock. A leader counts its term from before it sent its last renewal,
and a rival counts a longer wait from after it saw that renewal, each on its own monotonic clock.
So the leader has stopped before the rival may start.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus

from delayqueue_operator.kube.client import ApiError, KubeClient
from delayqueue_operator.kube.objects import Kind, Object

log = logging.getLogger(__name__)

LEASE = Kind("coordination.k8s.io/v1", "Lease", "leases")

Work = Callable[[KubeClient], Coroutine[None, None, None]]


@dataclass(frozen=True, kw_only=True)
class Timing:
    """In seconds. The gap from `term` to `duration` lets the old leader's last writes land."""

    period: float = 2  # between attempts
    attempt: float = 4  # the timeout of one attempt
    term: float = 9  # how long the leader works after a renewal
    duration: int = 13  # how long a rival waits after it sees a renewal


class LeaderElector:
    """Competes for the Lease for one replica, and runs the leader's work while it wins."""

    def __init__(
        self,
        kube: KubeClient,
        namespace: str,
        name: str,
        identity: str,
        timing: Timing | None = None,
    ) -> None:
        self.has_read_lease = False
        self._kube = kube
        self._namespace = namespace
        self._name = name
        self._identity = identity
        self._timing = timing or Timing()
        self._seen: Object = {}
        self._seen_at = self._term_ends = 0.0
        self._tried_at = time.monotonic()

    def leading(self) -> bool:
        return time.monotonic() < self._term_ends

    def stuck(self) -> bool:
        """Whether attempts have stopped. They go on while the API server is down."""
        return time.monotonic() - self._tried_at > 5 * self._timing.duration

    async def run(self, work: Work) -> None:
        """Runs `work` during each term, on a KubeClient that cannot write outside one."""
        try:
            while True:
                await self._attempt()
                if self.leading():
                    await self._lead(work)
                else:
                    await asyncio.sleep(self._timing.period)
        finally:
            await self._release()

    async def _lead(self, work: Work) -> None:
        log.info("%s leads", self._identity, extra={"action": "lead"})
        async with asyncio.TaskGroup() as tasks:
            working = tasks.create_task(work(self._kube.fenced(self.leading)))
            try:
                async with asyncio.timeout(self._term_ends - time.monotonic()) as term:
                    while self.leading():
                        term.reschedule(self._term_ends)
                        await asyncio.sleep(self._timing.period)
                        await self._attempt()
            except TimeoutError:
                pass
            finally:
                self._term_ends = 0
                working.cancel()
        log.warning("%s could not renew the Lease", self._identity, extra={"action": "yield"})

    async def _attempt(self) -> None:
        self._tried_at = time.monotonic()
        try:
            async with asyncio.timeout(self._timing.attempt):
                await self._take()
        except (ApiError, TimeoutError) as error:
            if getattr(error, "status", None) != HTTPStatus.CONFLICT:
                log.warning("Cannot reach the Lease: %r", error, extra={"action": "retry"})

    async def _take(self) -> None:
        """Take or renew the Lease, unless a rival holds it."""
        live = await self._kube.get(LEASE, self._namespace, self._name)
        self.has_read_lease = True
        # Deleting the Lease does not stop its holder, so the last one seen still counts.
        if live and live["spec"] != self._seen:
            self._seen, self._seen_at = live["spec"], time.monotonic()
        holder = self._seen.get("holderIdentity")
        if holder and holder != self._identity:
            self._term_ends = 0
            duration = self._seen.get("leaseDurationSeconds", self._timing.duration)
            if time.monotonic() - self._seen_at < duration:
                return
        sent_at, spec = time.monotonic(), self._claim()
        if live:
            written: Object | None = await self._kube.replace(LEASE, live | {"spec": spec})
        else:
            metadata = {"namespace": self._namespace, "name": self._name}
            written = await self._kube.create(LEASE, {"metadata": metadata, "spec": spec})
        if written:
            self._seen, self._term_ends = written["spec"], sent_at + self._timing.term

    def _claim(self) -> Object:
        # Rivals never parse these times. They only notice that the text has changed.
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        claim = {"renewTime": now, "leaseDurationSeconds": self._timing.duration}
        if self._seen.get("holderIdentity") != self._identity:
            claim |= {
                "holderIdentity": self._identity,
                "acquireTime": now,
                "leaseTransitions": self._seen.get("leaseTransitions", -1) + 1,
            }
        return self._seen | claim

    async def _release(self) -> None:
        """Give up the Lease, so that a rival need not wait. The work has ended by now."""
        self._term_ends = 0
        try:
            async with asyncio.timeout(self._timing.attempt):
                try:
                    await self._clear_holder()
                except ApiError:  # A renewal that was cut short may have landed meanwhile.
                    await self._clear_holder()
        except (ApiError, TimeoutError) as error:
            log.warning("The Lease is left to expire: %r", error, extra={"action": "release"})

    async def _clear_holder(self) -> None:
        live = await self._kube.get(LEASE, self._namespace, self._name)
        if live and live["spec"].pop("holderIdentity", None) == self._identity:
            await self._kube.replace(LEASE, live)
            log.info("Released the Lease", extra={"action": "release"})
