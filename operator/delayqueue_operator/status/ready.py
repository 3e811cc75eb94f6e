"""Decides whether a queue is ready, and names the cause when it is not."""

from datetime import datetime, timedelta

from delayqueue.spec.children import OPS_PORT
from delayqueue.spec.quantity import amount
from delayqueue.spec.reasons import Reason, Trait
from delayqueue_operator.kube.objects import Object, condition, dig, is_ready
from delayqueue_operator.reconcile import pods
from delayqueue_operator.resources.claim import requested, usable_bytes, wanted_size
from delayqueue_operator.resources.common import Owner
from delayqueue_operator.status.observed import Found, Observed, Readiness, not_ready

SCALED_TO_ZERO = Readiness(
    False, Reason.SCALED_TO_ZERO, "With no pods, nothing is accepted or delivered"
)
NO_REPORT = Readiness(
    None, Reason.NO_REPORT, f"The operator gets no report from port {OPS_PORT} of the pods", True
)

_FIRST_START = timedelta(minutes=2)


def assess(observed: Observed) -> Readiness:
    """By the queue's own pods. Root causes come first: a Redis pod that cannot run, say."""
    workloads, queue = observed.workloads, observed.queue
    reports = observed.reports_of(workloads.current)
    rollout = awaited_rollout(observed)

    if failure := pod_failure(observed):
        return failure
    if queue.own_replicas == 0 and not rollout:
        return SCALED_TO_ZERO

    for health in (report.health for report in reports):
        starting = health.reason == Reason.STARTING or (
            health.reason == Reason.REDIS_UNAVAILABLE and queue.has_own_redis and is_new(observed)
        )
        if not health.ready and not starting:
            reconciling = bool(rollout) and not health.reason.has(Trait.NEEDS_PERSON)
            awaited = health.reason == Reason.REDIS_UNAVAILABLE and awaited_redis(observed)
            return Readiness(False, health.reason, awaited or health.message, reconciling)

    if stuck := stuck_rollout(observed):
        return stuck
    if workloads.deployment and not pods.status_is_current(workloads.deployment):
        # Until the status catches up, every pod counts as outdated, even after a mere scaling.
        reports = observed.reports_of(workloads.outdated)
    serving = [report.health for report in reports if report.health.ready]
    if rollout:
        # A spec that has been rolled out stays ready while its pods are replaced.
        if serving and was_ready(observed.body):
            return Readiness(True, serving[0].reason, rollout, reconciling=True)
        return not_ready(Reason.PROGRESSING, rollout)
    if not reports:
        return NO_REPORT
    if len(serving) < len(reports) and not (serving and was_ready(observed.body)):
        return not_ready(Reason.PROGRESSING, "Waiting for the pods to start")
    if any((health.reason == Reason.SUSPENDED) != queue.spec.suspend for health in serving):
        change = "stop" if queue.spec.suspend else "resume"
        return not_ready(Reason.PROGRESSING, f"Waiting for the pods to {change} delivering")
    return Readiness(True, serving[0].reason, serving[0].message + volume_note(observed, queue))


def assess_paused(observed: Observed) -> Readiness:
    """For a paused queue. The reason is Paused only once every pod reports that it has stopped."""
    running, shared = observed.workloads.running(), observed.sharing.pods()
    reports = observed.reports_of(running) + [pod.report for pod in shared if pod.report]
    healths = [report.health for report in reports]
    if len(healths) < len(running) + len(shared) or any(
        _may_deliver(each.reason) for each in healths
    ):
        return not_ready(
            Reason.PROGRESSING, "Waiting for every pod to say that it has stopped delivering"
        )
    if unready := next((health for health in healths if not health.ready), None):
        return Readiness(False, unready.reason, unready.message)
    message = "Nothing is delivered, and no edit applies, until delayqueue.io/paused is removed"
    return Readiness(False, Reason.PAUSED, message)


def _may_deliver(reason: Reason) -> bool:
    """Whether a pod that reports this may not have seen the suspend yet."""
    return reason in (Reason.STARTING, Reason.DELIVERING) or reason.has(Trait.SINK)


def pod_failure(observed: Found) -> Readiness | None:
    """Why a pod cannot be made, or cannot run."""
    workloads = observed.workloads
    refusal = condition(workloads.deployment, "ReplicaFailure")
    if refusal.get("status") == "True":
        return not_ready(
            Reason.REFUSED, f"The API server refused a pod: {refusal.get('message', '')}"
        )
    for pod in workloads.redis_pods + workloads.current:
        if failure := pods.failure(pod):
            reason, message = failure
            # A new Redis pod can be unschedulable only because its volume is still being made.
            routine = reason == Reason.UNSCHEDULABLE and _awaits_first_volume(observed, pod)
            return not_ready(Reason.PROGRESSING if routine else reason, message)
    return None


def stuck_rollout(observed: Found) -> Readiness | None:
    workloads, rollout = observed.workloads, awaited_rollout(observed)
    progress = condition(workloads.deployment, "Progressing")
    if rollout and workloads.current and progress.get("reason") == "ProgressDeadlineExceeded":
        return not_ready(Reason.ROLLOUT_STUCK, f"The rollout passed its deadline. {rollout}")
    return None


def awaited_rollout(observed: Found) -> str | None:
    """What remains to be done before just the wanted pods run, if anything."""
    if awaited := awaited_redis(observed):
        return awaited
    deployment = observed.workloads.deployment
    if dig(deployment, "metadata", "generation") == 1 and dig(deployment, "spec", "replicas") == 0:
        return None  # It has never had a pod, so there is no need to wait for its status.
    if not deployment or not pods.status_is_current(deployment):
        return "Waiting for the rollout to begin"
    wanted = deployment["spec"]["replicas"]
    current = observed.workloads.current
    ready = sum(map(is_ready, current))
    if min(ready, _count(deployment, "updated"), _count(deployment, "ready")) < wanted:
        return f"{ready} of {wanted} pods are up to date and ready"
    # Until an earlier pod has gone, it may deliver to the earlier sink.
    earlier = any(not pods.overdue(pod, observed.now) for pod in observed.workloads.outdated)
    if earlier or (dig(deployment, "status", "replicas") or 0) > wanted:
        return "Waiting for earlier pods to stop"
    return None


def awaited_redis(observed: Found) -> str | None:
    redis = observed.workloads.redis
    if not redis or (
        pods.status_is_current(redis) and _count(redis, "updated") == _count(redis, "ready") == 1
    ):
        return None
    name = redis["metadata"]["name"]
    if observed.workloads.redis_pods:
        return f"Waiting for the pod of StatefulSet {name}"
    # A quota or a policy that refuses the pod shows only in the StatefulSet's events.
    return f"StatefulSet {name} has no pod. If that lasts, see kubectl describe statefulset {name}"


def _awaits_first_volume(observed: Found, pod: Object) -> bool:
    unbound = dig(observed.workloads.claim, "status", "phase") != "Bound"
    # The scheduler blames the claim until its next try, even if that is bound by now.
    is_blamed = "persistentvolumeclaim" in condition(pod, "PodScheduled").get("message", "").lower()
    return pod in observed.workloads.redis_pods and (unbound or is_blamed) and is_new(observed)


def volume_note(observed: Found, owner: Owner) -> str:
    claim, size = observed.workloads.claim, wanted_size(owner)
    if claim is None or int(amount(size)) <= usable_bytes(claim):
        return ""
    subject = f"PersistentVolumeClaim {claim['metadata']['name']}"
    if amount(size) <= amount(requested(claim)):
        return f" {subject} is waiting for its volume to grow to {size}."
    cause = observed.growth_error or "it is not bound"
    return f" {subject} has {requested(claim)}, not {size}, and cannot grow: {cause}"


def _count(workload: Object, state: str) -> int:
    return dig(workload, "status", f"{state}Replicas") or 0


def was_ready(body: Object) -> bool:
    ready = condition(body, "Ready")
    current = ready.get("observedGeneration") == body["metadata"]["generation"]
    return bool(current and ready["status"] == "True")


def is_new(observed: Found) -> bool:
    """Pods usually start before a new queue's Redis does, which is no cause for a warning."""
    created = datetime.fromisoformat(observed.body["metadata"]["creationTimestamp"])
    return not dig(observed.body, "status", "storeId") and observed.now - created < _FIRST_START
