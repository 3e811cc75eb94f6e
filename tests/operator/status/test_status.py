import re
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import msgspec
import pytest

import delayqueue_operator
from delayqueue.spec.reasons import Reason, Trait
from delayqueue.spec.status import QueueStatus
from delayqueue_operator.kube.objects import condition
from delayqueue_operator.reconcile.pods import Workloads
from delayqueue_operator.resources.claim import redis_claim
from delayqueue_operator.status.build import status
from delayqueue_operator.status.events import transitions
from delayqueue_operator.status.observed import Observed, not_ready
from delayqueue_operator.status.ready import assess
from tests.operator.samples import EXTERNAL, NOW, pod, queue, report

FRESH = {
    "kind": "DelayQueue",
    "metadata": {
        "namespace": "shop",
        "name": "orders",
        "uid": "queue-uid",
        "generation": 1,
        "creationTimestamp": "2030-01-01T11:59:50Z",
    },
}


def observed(*reports, body=FRESH, pods=None, outdated=(), conditions=(), **spec):
    made = queue(**{"redis": EXTERNAL, **spec})
    pods = [pod(f"pod-{n}") for n in range(len(reports))] if pods is None else pods
    counts = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas"), len(pods))
    deployment = {
        "metadata": {"generation": 1},
        "spec": {"replicas": made.spec.replicas},
        "status": {"observedGeneration": 1, "conditions": list(conditions), **counts},
    }
    return Observed(
        body=body,
        queue=made,
        workloads=Workloads(deployment=deployment, current=pods, outdated=list(outdated)),
        reports={f"pod-{n}": each for n, each in enumerate(reports) if each},
        now=NOW,
    )


def written(seen, readiness=None):
    return seen.body | {"status": status(seen, readiness or assess(seen))}


def edited(body):
    return body | {"metadata": body["metadata"] | {"generation": 2}}


def told(before, after):
    return [(event["type"], event["reason"]) for event in transitions(before, after, NOW)]


def waiting(reason, **more):
    container = {"image": "dq:1", "state": {"waiting": {"reason": reason}}, **more}
    return [pod("pod-0", conditions=[], containerStatuses=[container])]


READY = written(observed(report()))
CRASHED = {"terminated": {"reason": "OOMKilled", "exitCode": 137}}
TIMED_OUT = [{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]


@pytest.mark.parametrize(
    ("seen", "ready", "reason"),
    [
        (observed(report()), True, "Delivering"),
        (observed(report("Suspended"), suspend=True), True, "Suspended"),
        (observed(report(), suspend=True), False, "Progressing"),
        (observed(report("Starting")), False, "Progressing"),
        (observed(report(), report("SinkUnavailable"), replicas=2), False, "SinkUnavailable"),
        (observed(report("RedisUnavailable")), False, "RedisUnavailable"),
        (observed(report("RedisUnavailable"), redis={}), False, "Progressing"),
        (observed(report("RedisUnavailable"), redis={}, body=READY), False, "RedisUnavailable"),
        (observed(None), None, "NoReport"),
        (observed(replicas=0), False, "ScaledToZero"),
        (observed(pods=waiting("ImagePullBackOff")), False, "ImageUnavailable"),
        (observed(pods=waiting("CrashLoopBackOff", lastState=CRASHED)), False, "PodFailing"),
        (observed(pods=waiting("ContainerCreating")), False, "Progressing"),
        (observed(pods=waiting("ContainerCreating"), conditions=TIMED_OUT), False, "RolloutStuck"),
    ],
)
def test_the_reason_names_the_cause(seen, ready, reason):
    readiness = assess(seen)
    assert (readiness.ready, readiness.reason) == (ready, reason)
    assert not (readiness.reconciling and readiness.stalled)
    msgspec.convert(status(seen, readiness), QueueStatus)


def test_a_new_generation_is_not_ready_until_earlier_pods_have_gone():
    old = pod("old")
    assert assess(observed(report(), body=edited(READY), outdated=[old])).ready is False
    old["metadata"]["deletionTimestamp"] = "2030-01-01T11:00:00Z"  # On a node that is lost.
    assert assess(observed(report(), body=edited(READY), outdated=[old])).ready


def test_a_first_start_brings_no_warning_when_the_store_answers_before_the_health_does():
    trailing = report("RedisUnavailable", store_id="first")
    first = written(observed(trailing, redis={}))
    assert told(first, written(observed(trailing, redis={}, body=first))) == []


def test_a_queue_that_was_ready_stays_so_while_one_pod_is_replaced():
    readiness = assess(observed(report(), body=READY, replicas=2))
    assert (readiness.ready, readiness.reconciling) == (True, True)


def test_a_queue_stays_ready_in_the_moment_after_it_is_scaled():
    for body, ready in (READY, True), (edited(READY), False):
        seen = observed(report(), body=body, pods=[], outdated=[pod("pod-0")], replicas=8)
        seen.workloads.deployment["metadata"]["generation"] = 2
        assert assess(seen).ready is ready


def test_a_volume_that_is_smaller_than_the_spec_is_told():
    seen = observed(report(), redis={"storage": {"size": "5Gi"}})
    seen.workloads.claim = redis_claim(queue())
    assert "has 2Gi, not 5Gi" in assess(seen).message


def test_the_same_findings_later_change_nothing_and_tell_nothing():
    later = written(replace(observed(report(), body=READY), now=NOW + timedelta(hours=1)))
    assert later == READY
    assert told(FRESH, READY) == [("Normal", "Delivering")]
    assert told(READY, written(observed(report(due=3), body=READY))) == []


def test_lateness_alone_is_written_only_when_its_short_form_changes():
    held = written(observed(report(due=1, lateness_seconds=600.5)))
    assert written(observed(report(due=1, lateness_seconds=604.5), body=held)) == held
    later = written(observed(report(due=1, lateness_seconds=661.0), body=held))["status"]
    assert (later["late"], later["latenessSeconds"]) == ("11m", 661.0)


def test_a_pod_that_keeps_ending_is_failing_also_in_the_moments_when_it_runs():
    def reason(**container):
        running = waiting(
            "", state={"running": {"startedAt": "now"}}, lastState=CRASHED, **container
        )
        return assess(observed(pods=running)).reason

    assert reason(restartCount=3, started=False) == "PodFailing"
    assert reason(restartCount=3, started=True) == "Progressing"
    assert reason(restartCount=1, started=False) == "Progressing"


def test_a_first_volume_gets_time_to_be_made():
    seen = observed(report("RedisUnavailable"), redis={})
    unbound = {"type": "PodScheduled", "reason": "Unschedulable", "message": "unbound claims"}
    seen.workloads.claim = redis_claim(queue())
    seen.workloads.redis_pods = [pod("redis", phase="Pending", conditions=[unbound])]
    assert assess(seen).reason == "Progressing"
    assert "unbound claims" in assess(seen).message
    assert assess(replace(seen, now=NOW + timedelta(minutes=2))).reason == "Unschedulable"


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ('persistentvolumeclaim "dqredis-orders" not found', "Progressing"),
        ("pod has unbound immediate PersistentVolumeClaims", "Progressing"),
        ("1 Insufficient memory", "Unschedulable"),
    ],
)
def test_the_scheduler_gets_time_to_see_that_a_first_volume_is_bound(message, reason):
    seen = observed(report("RedisUnavailable"), redis={})
    refused = {"type": "PodScheduled", "reason": "Unschedulable", "message": message}
    seen.workloads.claim = redis_claim(queue()) | {"status": {"phase": "Bound"}}
    seen.workloads.redis_pods = [pod("redis", phase="Pending", conditions=[refused])]
    assert assess(seen).reason == reason


def test_a_redis_with_no_pod_says_where_to_look():
    seen = observed(report("RedisUnavailable"), redis={}, body=READY)
    seen.workloads.redis = {"metadata": {"name": "dqredis-orders", "generation": 1}}
    assert assess(seen).reason == "RedisUnavailable"
    assert "kubectl describe statefulset dqredis-orders" in assess(seen).message


@pytest.mark.parametrize(
    ("seconds", "late"),
    [
        (0.9, "0s"),
        (119.9, "1m59s"),
        (179, "2m"),
        (7199, "1h59m"),
        (10_799, "2h"),
        (183_700, "2d3h"),
    ],
)
def test_late_counts_seconds_then_minutes_then_hours(seconds, late):
    assert written(observed(report(lateness_seconds=seconds)))["status"]["late"] == late


def test_a_reason_from_a_newer_pod_is_shown_as_it_is():
    after = written(observed(report("NeverHeardOf"), body=READY))
    assert told(READY, after) == [("Warning", "NeverHeardOf")]
    assert condition(after, "Stalled")["status"] == "False"


def test_counts_that_are_unknown_are_absent():
    assert (READY["status"]["scheduled"], READY["status"]["late"]) == (5, "0s")
    down = written(observed(report("RedisUnavailable"), body=READY))
    assert not down["status"].keys() & {"scheduled", "due", "inFlight", "dead", "late"}
    assert condition(down, "Durable")["status"] == "Unknown"
    assert told(READY, down) == [("Warning", "RedisUnavailable")]


def test_another_store_is_told_once_and_shown_for_a_day_even_after_an_outage():
    down = written(observed(report("RedisUnavailable"), body=READY))
    moved = written(observed(report(store_id="second"), body=down))
    assert ("Warning", "StoreChanged") in told(down, moved)
    seen = observed(report(store_id="second"), body=moved)
    assert written(seen) == moved
    assert not condition(written(replace(seen, now=NOW + timedelta(days=1))), "StoreChanged")


def test_a_refusal_that_quotes_a_password_does_not_pass_it_on():
    refusal = not_ready(Reason.REFUSED, "denied: url: redis://app:hunter@2@redis:6379 is plaintext")
    after = written(observed(), refusal)
    assert "redis://***@redis:6379" in condition(after, "Ready")["message"]
    assert "hunter" not in str([after, transitions(FRESH, after, NOW)])


def test_the_reference_explains_every_reason():
    source = "".join(p.read_text() for p in Path(delayqueue_operator.__file__).parent.rglob("*.py"))
    named = {Reason[name] for name in re.findall(r"\bReason\.([A-Z_]+)", source)}
    named.remove(Reason.STARTING)  # The status gives it as Progressing.
    stalling = {reason for reason in Reason if reason.has(Trait.NEEDS_PERSON)}
    page = (Path(__file__).parents[3] / "docs/reference/operator.md").read_text()
    assert len(named) >= 9
    assert [reason for reason in named | stalling if f"| `{reason}` |" not in page] == []
