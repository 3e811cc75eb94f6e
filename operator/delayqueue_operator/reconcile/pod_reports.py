"""Asks pods for their counts and health, and wakes their queue or pool when those change."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import aiohttp
import msgspec
from yarl import URL

from delayqueue.spec.children import OPS_PORT
from delayqueue.spec.pool import MAX_MEMBERS
from delayqueue.spec.report import Report
from delayqueue_operator.kube.objects import Key, Object, is_ready
from delayqueue_operator.kube.workqueue import WorkQueue

INTERVAL = 4.0
FAST_INTERVAL = 1.0
MAX_BYTES = 256 * 1024
MAX_BYTES_OF_POOL = MAX_MEMBERS * 8 * 1024

Reports = dict[str, Report]  # one pod's, by the name of the queue


@dataclass(eq=False)
class _Pod:
    url: URL
    reports: Reports | None = None
    heard_at: float = 0.0
    is_ready: bool = False

    def has_counts(self, queue: str) -> bool:
        report = (self.reports or {}).get(queue)
        return report is not None and report.due is not None


class Horizon(NamedTuple):
    """How far ahead a forecast looks."""

    step: float  # seconds
    steps: int


class ForecastReport(NamedTuple):
    """A report that has a forecast, and when it came."""

    heard_at: float
    report: Report


class PodReports:
    """Polls the pods of every queue and pool, and keeps the latest reports from each.

    A pool's pod is asked once for all its members.

    It has workers of its own, so that a pod which never answers holds up no reconcile.
    """

    def __init__(
        self,
        session: aiohttp.ClientSession,
        *,
        on_change: Callable[[Key], None],
        port: int = OPS_PORT,
        max_age: float = 12.0,
    ) -> None:
        self._session = session
        self._on_change = on_change
        self._port = port
        self._max_age = max_age
        self._work = WorkQueue()
        self._pods: dict[Key, dict[str, _Pod]] = {}
        self._polled_fast: set[Key] = set()
        self._horizons: dict[Key, Horizon] = {}
        self._pools: dict[Key, Key] = {}  # of the members that want a forecast
        self._forecasts: dict[Key, ForecastReport] = {}

    async def run(self) -> None:
        await self._work.run(self._poll, workers=64)

    async def follow(self, key: Key, pods: list[Object]) -> dict[str, Report]:
        """Follow just these pods from now on, and return their latest reports by uid."""
        heard = await self.follow_pool(key, pods)
        return {uid: reports[key.name] for uid, reports in heard.items() if key.name in reports}

    async def follow_pool(self, key: Key, pods: list[Object]) -> dict[str, Reports]:
        """The same for pods that serve any number of queues."""
        known = self._pods.get(key, {})
        following, new = {}, []
        for pod in pods:
            uid, host = pod["metadata"]["uid"], pod["status"]["podIP"]
            url = URL.build(scheme="http", host=host, port=self._port, path="/status")
            followed = known[uid] if uid in known and known[uid].url == url else _Pod(url)
            if uid not in known or (is_ready(pod) and not followed.is_ready):
                new.append(followed)
            following[uid], followed.is_ready = followed, is_ready(pod)
        self._pods[key] = following
        if new:
            # Asked at once, or each start of the operator or of a pod could briefly show NoReport.
            await self._ask_all(key, new)
            self._work.wake(key)
        return {uid: pod.reports for uid, pod in following.items() if pod.reports is not None}

    def poll_fast(self, key: Key, wanted: bool) -> None:
        """Ask more often while a change is under way."""
        if not wanted:
            self._polled_fast.discard(key)
        elif key not in self._polled_fast:
            self._polled_fast.add(key)
            self._work.wake(key)

    def request_forecast(self, key: Key, horizon: Horizon | None, pool: Key | None = None) -> None:
        """Ask one pod for a forecast from now on, and wake the queue after each round."""
        if (horizon, pool) != (self._horizons.get(key), self._pools.get(key)):
            self._pools.pop(key, None)
            self._horizons.pop(key, None)
            self._forecasts.pop(key, None)
            if pool:
                self._pools[key] = pool
            if horizon:
                self._horizons[key] = horizon
                self._work.wake(key)

    def latest_forecast(self, key: Key) -> ForecastReport | None:
        latest = self._forecasts.get(key)
        return latest if latest and time.monotonic() - latest.heard_at < self._max_age else None

    def forget(self, key: Key) -> None:
        self.request_forecast(key, None)
        self._pods.pop(key, None)
        self._polled_fast.discard(key)

    async def _poll(self, key: Key) -> float | None:
        pods = list(self._pods.get(key, {}).values())
        if not pods and key not in self._pools:
            return None
        before = [pod.reports for pod in pods]
        await self._ask_all(key, pods)
        # The autoscaler runs after every poll, since a burst nears even if no count changes.
        if key in self._horizons or before != [pod.reports for pod in pods]:
            self._on_change(key)
        return FAST_INTERVAL if key in self._polled_fast else INTERVAL

    async def _ask_all(self, key: Key, pods: list[_Pod]) -> None:
        """All pods see the same items, so one is asked for the forecast: one that has counts."""
        shared = self._pods.get(self._pools[key], {}).values() if key in self._pools else ()
        counting = [pod for pod in (*pods, *shared) if pod.has_counts(key.name)]
        forecaster, horizon = next(iter(counting or pods), None), self._horizons.get(key)
        asks = [self._ask(key, pod, horizon if pod is forecaster else None) for pod in pods]
        if forecaster and forecaster not in pods:
            asks.append(self._ask(key, _Pod(forecaster.url.with_query(queue=key.name)), horizon))
        await asyncio.gather(*asks)

    async def _ask(self, key: Key, pod: _Pod, horizon: Horizon | None) -> None:
        url = pod.url
        if horizon:
            url = url.update_query(step=f"{horizon.step * 1000:.0f}ms", steps=horizon.steps)
        if (reports := await self._fetch(key, url)) is not None:
            if horizon and horizon == self._horizons.get(key) and key.name in reports:
                self._forecasts[key] = ForecastReport(time.monotonic(), reports[key.name])
            # Without what differs at every call, and would look like a change.
            pod.reports = {
                name: msgspec.structs.replace(report, forecast=None, now=None)
                for name, report in reports.items()
            }
            pod.heard_at = time.monotonic()
        elif time.monotonic() - pod.heard_at >= self._max_age:
            pod.reports = None

    async def _fetch(self, key: Key, url: URL) -> Reports | None:
        most = MAX_BYTES_OF_POOL if key.is_pool else MAX_BYTES
        try:
            async with asyncio.timeout(3), self._session.get(url, allow_redirects=False) as answer:
                if answer.status != 200 or (answer.content_length or most) >= most:
                    return None
                reports = msgspec.json.decode(await answer.read(), type=list[Report])
        except (aiohttp.ClientError, OSError, msgspec.DecodeError, RecursionError):
            return None
        # The address may by now belong to a pod of another namespace.
        return {each.name: each for each in reports if each.namespace == key.namespace}


def pod_session() -> aiohttp.ClientSession:
    """A session with no keep-alive, which would hold a connection to each pod."""
    connector = aiohttp.TCPConnector(limit=256, force_close=True)
    plain = {"Accept-Encoding": "identity"}
    return aiohttp.ClientSession(connector=connector, auto_decompress=False, headers=plain)
