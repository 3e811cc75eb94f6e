"""The election, on a stand-in API server. tests/e2e/test_resilience.py has it on a real one."""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest

from delayqueue_operator.kube.client import ApiError
from delayqueue_operator.kube.leader import LEASE, LeaderElector, Timing
from tests.operator.api_server import api_server, running
from tests.support.processes import eventually

QUICK = Timing(period=0.05, attempt=0.3, term=0.6, duration=1)
PATIENT = Timing(period=0.05, attempt=60, term=500, duration=600)


class Replicas:
    def __init__(self, server):
        self.server = server
        self.electors = {}
        self.working = {}

    @asynccontextmanager
    async def replica(self, name, timing=QUICK):
        async def work(kube):
            assert not any(e.leading() for n, e in self.electors.items() if n != name)
            self.working[name] = kube
            try:
                await asyncio.Event().wait()
            finally:
                del self.working[name]

        async with self.server.kube(name) as kube:
            elector = self.electors[name] = LeaderElector(kube, "home", "lease", name, timing)
            async with running(elector.run(work)):
                await eventually(lambda: elector.has_read_lease)
                yield elector

    async def led_by(self, name):
        await eventually(lambda: list(self.working) == [name])


@pytest.fixture
async def replicas():
    async with api_server() as server:
        yield Replicas(server)


async def test_a_leader_that_stops_hands_over_without_the_wait(replicas):
    first = replicas.replica("a", PATIENT)
    await first.__aenter__()
    await replicas.led_by("a")
    async with replicas.replica("b", PATIENT):
        renewals = replicas.server.version
        await eventually(lambda: replicas.server.version > renewals + 3)
        assert list(replicas.working) == ["a"]
        await first.__aexit__(None, None, None)
        await replicas.led_by("b")
        assert replicas.server.lease["spec"]["leaseTransitions"] == 1


async def test_the_lease_is_released_even_if_a_last_renewal_lands_meanwhile(replicas):
    async with replicas.replica("a", PATIENT):
        await replicas.led_by("a")
        replicas.server.late_renewals = 1
    assert "holderIdentity" not in replicas.server.lease["spec"]


async def test_a_leader_whose_calls_hang_stops_before_another_starts_and_can_lead_again(replicas):
    async with replicas.replica("a") as a:
        await replicas.led_by("a")
        replicas.server.cut_off.add("a")
        async with replicas.replica("b"):
            await replicas.led_by("b")
            assert not a.stuck()
            replicas.server.cut_off = {"b"}
            await replicas.led_by("a")


async def test_a_leader_that_wakes_from_a_pause_writes_nothing(replicas):
    async with replicas.replica("a"):
        await replicas.led_by("a")
        kube = replicas.working["a"]
        time.sleep(QUICK.term)
        with pytest.raises(ApiError, match="no longer leads"):
            await kube.replace(LEASE, replicas.server.lease)


@pytest.mark.parametrize("year", [1999, 2999])
async def test_the_holders_clock_neither_shortens_nor_lengthens_the_wait(replicas, year):
    spec = {"holderIdentity": "x", "leaseDurationSeconds": 1, "renewTime": f"{year}-01-01T00:00Z"}
    metadata = {"namespace": "home", "name": "lease", "resourceVersion": "1"}
    replicas.server.lease, started = {"metadata": metadata, "spec": spec}, time.monotonic()
    async with replicas.replica("a"):
        await replicas.led_by("a")
    assert time.monotonic() - started >= 1


async def test_a_deleted_lease_stays_with_its_holder(replicas):
    async with replicas.replica("a", PATIENT):
        await replicas.led_by("a")
        async with replicas.replica("b", PATIENT):
            for _ in range(5):
                replicas.server.lease = None
                made = await eventually(lambda: replicas.server.lease)
                assert made["spec"]["holderIdentity"] == "a"
