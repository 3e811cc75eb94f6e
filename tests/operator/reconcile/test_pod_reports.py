import asyncio
from contextlib import suppress

import msgspec
import pytest
from aiohttp import web

from delayqueue_operator.kube.objects import Key
from delayqueue_operator.reconcile.pod_reports import MAX_BYTES, Horizon, PodReports, pod_session
from tests.operator.samples import pod, report
from tests.support.processes import eventually
from tests.support.receiver import Receiver

KEY = Key("shop", "orders")


def answer(*reports, padding=0):
    return lambda _: web.Response(body=msgspec.json.encode(reports) + b" " * padding)


@pytest.fixture
async def receiver():
    async with Receiver(answer(report())) as made:
        yield made


@pytest.fixture
def woken():
    return []


@pytest.fixture
async def reports(receiver, woken):
    async with pod_session() as session:
        made = PodReports(session, on_change=woken.append, port=receiver.port, max_age=0)
        made.poll_fast(KEY, True)
        task = asyncio.create_task(made.run())
        yield made
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def test_a_queue_is_woken_only_when_a_report_changes(reports, receiver, woken):
    assert await reports.follow(KEY, [pod("a")]) == {"a": report()}
    await eventually(lambda: len(receiver.accepted) >= 3)
    assert woken == []
    receiver.answer = answer(report(due=9))
    assert await eventually(lambda: woken) == [KEY]
    assert (await reports.follow(KEY, [pod("a")]))["a"].due == 9


async def test_a_pod_is_asked_at_once_when_it_is_first_seen_and_when_it_turns_ready(receiver):
    async with pod_session() as session:
        reports = PodReports(session, on_change=print, port=receiver.port)  # and never polls
        receiver.answer = lambda _: 503
        for _ in range(2):
            assert await reports.follow(KEY, [pod("a", conditions=[])]) == {}
        receiver.answer = answer(report())
        for _ in range(2):
            assert await reports.follow(KEY, [pod("a")]) == {"a": report()}
    assert len(receiver.requests) == 2


async def test_one_pod_is_asked_for_the_forecast_and_a_quiet_queue_is_woken(receiver, woken):
    async with pod_session() as session:
        reports = PodReports(session, on_change=woken.append, port=receiver.port)
        reports.request_forecast(KEY, Horizon(2.5, 180))
        await reports.follow(KEY, [pod("a"), pod("b")])
        targets = sorted(request.target for request in receiver.requests)
        assert targets == ["/status", "/status?step=2500ms&steps=180"]
        assert reports.latest_forecast(KEY).report == report()

        polling = asyncio.create_task(reports.run())
        await eventually(lambda: woken)
        polling.cancel()
        await asyncio.wait([polling])
        reports.forget(KEY)
        assert reports.latest_forecast(KEY) is None


async def test_the_counts_of_a_pod_that_falls_silent_are_dropped(reports, receiver, woken):
    assert await reports.follow(KEY, [pod("a")])
    receiver.answer = lambda _: 500
    await eventually(lambda: woken)
    assert await reports.follow(KEY, [pod("a")]) == {}


@pytest.mark.parametrize(
    "wrong",
    [
        answer(report(name="another")),
        answer(report(), padding=MAX_BYTES),
        lambda _: web.Response(text="<html>"),
        lambda _: web.Response(body=b'[{"name": "\xff"}]'),
        lambda _: web.Response(body=b'[{"more": ' + b"[" * 100_000),
        lambda request: (
            answer(report())(request)
            if request.target == "/moved"
            else web.Response(status=302, headers={"Location": "/moved"})
        ),
    ],
    ids=["another queue", "too large", "not a report", "not UTF-8", "too deep", "a redirect"],
)
async def test_a_wrong_answer_is_no_report(reports, receiver, wrong):
    receiver.answer = wrong
    assert await reports.follow(KEY, [pod("a")]) == {}
    assert receiver.requests
