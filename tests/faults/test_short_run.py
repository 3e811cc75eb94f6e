"""A short run of the fault suite, and proof on real processes that its checker can fail."""

import pytest

from tests.faults import backends, checker, recorders
from tests.faults.inject import bursts, failover, pods, server, sink
from tests.faults.rig import GIVE_UP_AFTER, Scenario, play

pytestmark = pytest.mark.timeout(3 * GIVE_UP_AFTER)

# Each safeguard, the fault that it is there for, and what that fault does without it.
SAFEGUARDS = {
    "fencing": (pods.frozen("acknowledge"), checker.STALE),
    "leases": (pods.killed("claim"), checker.LOST),
    "WAIT": (failover.lagging_replica_promoted, checker.LOST),
}


async def verdict_of(directory, *, without="", scale=1, **scenario):
    scenario = Scenario(backend=backends.behind_a_proxy, pods=2, **scenario)
    rig = await play(scenario, directory, seed=1, scale=scale, without=without)
    # A busy machine can stall a pod at any time, so how soon and how near are for the long run.
    return checker.check(rig.history, resume=GIVE_UP_AFTER * 1000, around=GIVE_UP_AFTER * 1000)


async def test_every_promise_holds_through_faults(tmp_path):
    verdict = await verdict_of(
        tmp_path,
        faults=[server.reply_lost("put"), server.reply_lost("claim"), server.scripts_flushed],
        finale=[fault for fault, _ in SAFEGUARDS.values()],
        items=2000,
        rate=500,
    )

    assert not verdict.violations
    assert verdict.counts["accepted"] >= 2000
    assert all(
        verdict.counts[each] for each in ("follow-ups", "repeats", "endings", "runs", "tags")
    )


async def test_a_rollout_under_load_repeats_nothing(tmp_path):
    verdict = await verdict_of(
        tmp_path, sink=recorders.http, faults=[pods.rolled], items=500, rate=500, lease=60
    )

    assert not verdict.violations
    assert verdict.counts["accepted"] >= 500
    assert verdict.counts["follow-ups"]


async def test_every_promise_holds_through_kills_in_packing(tmp_path):
    faults = [pods.killed(step) for step in pods.PACKING_STEPS]

    verdict = await verdict_of(tmp_path, faults=faults, packs=True, items=500, rate=500)

    assert not verdict.violations
    assert verdict.counts["accepted"] >= 500


async def test_series_that_are_settled_in_batches_neither_stop_nor_double(tmp_path):
    verdict = await verdict_of(tmp_path, faults=[bursts.series_together], scale=0.05)

    assert not verdict.violations
    assert (verdict.counts["series"], verdict.counts["runs"]) == (1000, 3000)


async def test_bad_answers_bring_few_sends(tmp_path):
    faults = [sink.flawed, sink.throttled, sink.poisoned(sink.HANG_UP, 5)]

    verdict = await verdict_of(
        tmp_path, sink=recorders.http, spec={"retry": sink.RETRY}, faults=faults
    )

    assert not verdict.violations


@pytest.mark.parametrize("safeguard", SAFEGUARDS)
async def test_the_checker_fails_without(safeguard, tmp_path):
    fault, harm = SAFEGUARDS[safeguard]

    verdict = await verdict_of(tmp_path, faults=[fault], without=safeguard)

    assert harm in verdict.violations
