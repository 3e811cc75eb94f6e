"""Applications with an injected sidecar, and the webhook that gives it to them."""

import base64
import json
import os
import socket
import ssl
import time
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from delayqueue_operator.inject.certificate import ServingCertificate
from tests.e2e.applications import RESTRICTED, container, pod, statuses, wait
from tests.e2e.cluster import (
    OPERATOR_NAMESPACE,
    TIMEOUT,
    Namespace,
    install_chart,
    run,
    until,
    wait_for_operator,
)
from tests.e2e.queues import Queue
from tests.support.markdown import blocks

HOME = Namespace(OPERATOR_NAMESPACE)
WEBHOOK = "delayqueue-webhook"
HOST = f"{WEBHOOK}.{OPERATOR_NAMESPACE}.svc"


def admit(namespace, manifest=None):
    command = ("kubectl", "-n", namespace.name, "create", "--dry-run=server", "-ojson", "-f", "-")
    return run(*command, stdin=json.dumps(manifest or pod("trial", "orders")), check=False)


def injects(namespace):
    return "delayqueue-sidecar" in admit(namespace).stdout


@pytest.fixture(scope="module")
def orders(namespace, external_redis):
    return Queue(namespace, "orders", redis={"url": external_redis}).apply().wait_ready()


def test_the_documented_job_finishes_and_its_very_first_calls_succeed(namespace, orders):
    job = yaml.safe_load(blocks("docs/reference/sidecar.md", "yaml")[0].text)
    spec = job["spec"]["template"]["spec"]
    spec["containers"][0] |= {"image": os.environ["E2E_IMAGE"], "securityContext": RESTRICTED}
    spec["initContainers"] = [container("early", "orders", "schedule()")]
    namespace.apply(job)

    wait(namespace, "job/checkout", "condition=Complete")
    [only] = namespace.find("pods", "-ljob-name=checkout")
    for name in "early", "checkout":
        assert namespace.kubectl("logs", only["metadata"]["name"], "-c", name) == "201\n"


def test_a_steady_producer_sees_no_error_while_the_queue_rolls_and_scales(namespace, orders):
    script = "while call('GET', '/items/stop') == 404: schedule(); time.sleep(0.02)"
    before = orders.counts()["scheduled"]
    namespace.apply(pod("steady", "orders", script))
    until(lambda: orders.counts()["scheduled"] > before)

    first = orders.scale(2).wait_ready().pod_uids()
    assert orders.edit(lease="45s").wait_ready().pod_uids().isdisjoint(first)
    orders.scale(1).wait_ready()
    until(lambda: len(orders.pods()) == 1)
    assert namespace.get("pod", "steady")["status"]["phase"] == "Running"
    orders.schedule("stop", delay="1h")

    got = statuses(namespace, "steady")
    assert set(got) <= {"200", "201"}
    assert orders.counts()["scheduled"] == before + len(got) + 1
    print(f"{len(got)} calls, no error")


def test_a_pod_waits_out_a_queue_that_does_not_exist_and_holds_only_its_token(namespace):
    script = "while schedule() == 503: time.sleep(0.5)\ntime.sleep(600)"
    waiting = pod("waiting", "later", script)
    waiting["spec"]["terminationGracePeriodSeconds"] = 0
    namespace.apply(waiting)
    wait(namespace, "pod/waiting", "condition=Ready")
    assert set(until(lambda: namespace.kubectl("logs", "waiting").split())) == {"503"}

    Queue(namespace, "later").apply().wait_ready()
    ready = time.monotonic()
    until(lambda: "201" in namespace.kubectl("logs", "waiting"))
    print(f"it worked {time.monotonic() - ready:.1f} s after the queue was ready")
    live = namespace.get("pod", "waiting")
    assert live["metadata"]["annotations"]["delayqueue.io/refresh"].startswith("later/")

    def inside(name, script):
        return namespace.kubectl("exec", "waiting", "-c", name, "--", "sh", "-c", script)

    files = "find -L /etc/delayqueue /var/run/secrets -type f ! -path '*/..*' || true"
    assert inside("delayqueue-sidecar", files).split() == ["/etc/delayqueue/tokens/later"]
    assert "/etc/delayqueue" not in inside("app", files)
    password = base64.b64decode(namespace.get("secret", "dqredis-later")["data"]["password"])
    assert password.decode() not in json.dumps(live) + inside("delayqueue-sidecar", "env")
    assert "dqredis" not in json.dumps(live)

    copy = pod("copy", "later") | {"spec": live["spec"]}
    again = json.loads(admit(namespace, copy).stdout)["spec"]
    assert again["initContainers"] == live["spec"]["initContainers"]
    namespace.kubectl("delete", "pod/waiting", "dq/later", "--wait=false")


def test_a_malformed_annotation_is_refused_with_the_right_form(namespace):
    said = admit(namespace, pod("bad", "Orders;Refunds")).stderr
    assert 'as in delayqueue.io/queues: "orders,refunds"' in said


def certificate():
    secret = HOME.get("secret", WEBHOOK)
    return secret and base64.b64decode(secret["data"]["tls.crt"]).decode()


def ca_bundle():
    found = HOME.get("mutatingwebhookconfiguration", WEBHOOK)
    return found and found["webhooks"][0]["clientConfig"].get("caBundle")


def served():
    """What each replica presents, which must pass against the caBundle as it was just before."""
    tls = ssl.create_default_context(cadata=base64.b64decode(ca_bundle()).decode())
    found = []
    for replica in HOME.find("pods"):
        with (
            socket.create_connection((replica["status"]["podIP"], 10250), timeout=30) as link,
            tls.wrap_socket(link, server_hostname=HOST) as secured,
        ):
            found.append(ssl.DER_cert_to_PEM_cert(secured.getpeercert(binary_form=True)))
    return found


def scale_operator(replicas):
    HOME.kubectl("scale", "deployment/delayqueue-operator", f"--replicas={replicas}")
    HOME.kubectl("rollout", "status", "deployment/delayqueue-operator", f"--timeout={TIMEOUT}s")
    until(lambda: len(HOME.find("pods")) == replicas)


@pytest.mark.skipif(os.environ.get("E2E_DIRECT") != "1", reason="it connects to each replica")
def test_two_replicas_start_at_once_and_renew_with_no_pod_refused(namespace):
    try:
        scale_operator(0)
        assert "failed calling webhook" in admit(namespace).stderr
        unlabelled = pod("plain", "orders") | {"metadata": {"name": "plain"}}
        assert admit(namespace, unlabelled).returncode == 0
        HOME.kubectl("delete", "secret", WEBHOOK)
        scale_operator(2)
        assert served() == [certificate()] * 2
        until(lambda: injects(namespace))

        aged = ServingCertificate.make(HOST, datetime.now(UTC) - timedelta(days=300))
        for spoil in (
            lambda: HOME.merge("secret", WEBHOOK, {"data": aged.data()}),
            lambda: HOME.kubectl("delete", "secret", WEBHOOK),
        ):
            old = certificate()
            spoil()

            def renewed(old=old):
                assert injects(namespace)
                return served() == [certificate()] * 2 != [old] * 2

            until(renewed)
    finally:
        scale_operator(2)


def test_a_deleted_webhook_lets_pods_start_until_an_upgrade_brings_it_back(namespace):
    try:
        HOME.kubectl("delete", "mutatingwebhookconfiguration", WEBHOOK)
        # Only a replica that has seen the deletion can become ready after it.
        HOME.kubectl("rollout", "restart", "deployment/delayqueue-operator")
        wait_for_operator()
        assert HOME.get("mutatingwebhookconfiguration", WEBHOOK) is None
        assert "initContainers" not in json.loads(admit(namespace).stdout)["spec"]
    finally:
        install_chart()
    until(lambda: injects(namespace))


def test_an_upgrade_keeps_the_ca_bundle():
    before = until(ca_bundle)
    install_chart()
    assert ca_bundle() == before


def test_turning_the_webhook_off_leaves_nothing_behind(namespace):
    try:
        install_chart("webhook.enabled=false")
        until(lambda: not ca_bundle() and not certificate())
        assert "initContainers" not in json.loads(admit(namespace).stdout)["spec"]
    finally:
        install_chart()
    until(lambda: injects(namespace))
