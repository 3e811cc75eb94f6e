"""The operator undoes what others do to a queue's children, and otherwise keeps still."""

import time

import pytest

from tests.e2e.cluster import OPERATOR_NAMESPACE, Namespace, leader, until, wait_for_operator
from tests.e2e.queues import Queue

NAME = "dq-mended"


@pytest.fixture(scope="module")
def queue(namespace, external_redis):
    # The API server respells these quantities, which must not look like an edit.
    pod = {"resources": {"requests": {"cpu": "0.05"}, "limits": {"memory": "1024Mi"}}}
    return Queue(namespace, "mended", redis={"url": external_redis}, pod=pod).apply().wait_ready()


def test_a_settled_queue_causes_no_writes_even_from_a_new_operator(queue, namespace):
    def versions():
        found = namespace.find("dq,deployments,services,configmaps,pdb,secrets,pods")
        return [each["metadata"]["resourceVersion"] for each in found], queue.events()

    # Counts and the event can come a moment after Ready.
    until(lambda: "scheduled" in queue.status() and ("Normal", "Delivering") in queue.events())
    operator = Namespace(OPERATOR_NAMESPACE)
    operator.kubectl("rollout", "restart", "deployment/delayqueue-operator")
    before = versions()
    wait_for_operator()
    # Once it has seen to a new queue, it has been through the ones it listed before.
    Queue(namespace, "witness", redis=queue.spec["redis"], replicas=0).apply()
    Queue(namespace, "witness").wait_reason("ScaledToZero")
    Queue(namespace, "witness").delete("--cascade=foreground")
    time.sleep(5)  # More than one round of reports.
    until(lambda: versions() == before, timeout=30)
    log = operator.kubectl("logs", leader())
    assert f"{namespace.name}/witness" in log
    assert f"{namespace.name}/mended" not in log
    metadata = namespace.get("dq", "mended")["metadata"]
    assert "finalizers" not in metadata
    assert list(metadata["annotations"]) == ["kubectl.kubernetes.io/last-applied-configuration"]


@pytest.mark.parametrize(
    ("kind", "part", "change"),
    [
        ("service", "spec", {"selector": {"extra": "label"}}),
        ("service", "spec", {"ports": [{"name": "http", "port": 80}]}),
        ("configmap", "data", {"queue.yaml": "spoilt"}),
        ("pdb", "spec", {"maxUnavailable": 0}),
        ("deployment", "spec", {"paused": True, "replicas": 2}),
    ],
)
def test_an_edited_child_is_put_back(queue, namespace, kind, part, change):
    before = namespace.get(kind, NAME)[part]
    namespace.merge(kind, NAME, {part: change})
    until(lambda: namespace.get(kind, NAME)[part] == before)


def test_deleted_children_come_back(queue, namespace):
    pods = queue.pod_uids()
    namespace.kubectl("delete", "deployment,service,configmap,pdb", NAME)
    until(
        lambda: (
            len(namespace.find("deployment,service,configmap,pdb", "-ldelayqueue.io/queue")) == 4
        )
    )
    until(lambda: queue.pod_uids().isdisjoint(pods))
    assert queue.wait_ready().request("GET", "")[0] == 200


def test_a_deleted_token_is_replaced(queue, namespace):
    before = queue.token()
    namespace.kubectl("delete", "secret", NAME)
    # Else the kubelet takes a minute or more to see that the Secret has gone.
    running = [pod["metadata"]["name"] for pod in queue.pods()]  # an ended one may go meanwhile
    namespace.kubectl("annotate", "pods", *running, "--overwrite", "hurry=token")
    assert queue.token() != before
    until(lambda: queue.request("GET", "")[0] == 200)


def test_a_restart_by_hand_is_not_undone(queue, namespace):
    before = queue.pod_uids()
    namespace.kubectl("rollout", "restart", f"deployment/{NAME}")
    namespace.kubectl("scale", f"deployment/{NAME}", "--replicas=2")
    until(lambda: namespace.get("deployment", NAME)["spec"]["replicas"] == 1)
    template = namespace.get("deployment", NAME)["spec"]["template"]
    assert "kubectl.kubernetes.io/restartedAt" in template["metadata"]["annotations"]
    until(lambda: len(now := queue.pod_uids()) == 1 and now != before)


def test_suspend_and_a_rate_limit_apply_with_no_roll(queue):
    pods = queue.wait_ready().pod_uids()
    queue.edit(suspend=True, rateLimit={"perSecond": 100}).wait_ready()
    assert queue.condition("Ready")["reason"] == "Suspended"
    queue.schedule("held", delay="0s")
    until(lambda: queue.status().get("due") == 1)
    assert queue.delivered() == []

    queue.edit(suspend=False)
    assert until(queue.delivered) == ["held"]
    assert queue.pod_uids() == pods


def test_a_queue_takes_back_the_children_that_it_left(queue, namespace):
    pods = queue.pod_uids()
    queue.delete("--cascade=orphan")
    queue.apply().wait_ready()
    [owner] = namespace.get("deployment", NAME)["metadata"]["ownerReferences"]
    assert owner["uid"] == namespace.get("dq", "mended")["metadata"]["uid"]
    assert queue.pod_uids() == pods
