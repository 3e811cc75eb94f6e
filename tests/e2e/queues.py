"""A DelayQueue on the cluster, handled as its users would."""

import base64
import json
import urllib.error
import urllib.request

from redis import Redis
from yarl import URL

from delayqueue.spec.roles import Role
from tests.e2e.cluster import TIMEOUT, until

LOG = {"log": {}}
STATES = "scheduled", "due", "inFlight", "dead"
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Queue:
    def __init__(self, namespace, name, **spec):
        self.namespace = namespace
        self.name = name
        self.spec = {"sink": LOG, **spec}
        self.meta_key = f"dq:{namespace.name}:{name}:meta"

    def manifest(self):
        start = {"apiVersion": "delayqueue.io/v1alpha1", "kind": "DelayQueue"}
        return {**start, "metadata": {"name": self.name}, "spec": self.spec}

    def apply(self):
        self.namespace.apply(self.manifest())
        return self

    def edit(self, **spec):
        self.namespace.merge("dq", self.name, {"spec": spec})
        return self

    def scale(self, replicas):
        self.namespace.kubectl("scale", f"dq/{self.name}", f"--replicas={replicas}")
        return self

    def delete(self, *flags):
        self.namespace.kubectl("delete", "dq", self.name, *flags)

    def wait_ready(self):
        command = ("wait", "--for=condition=Ready", f"dq/{self.name}", f"--timeout={TIMEOUT}s")
        try:
            self.namespace.kubectl(*command)
        except AssertionError as error:
            error.add_note(str(self.status()))
            raise
        return self

    def wait_reason(self, reason):
        """Wait until `kubectl get dq` shows the reason, and return the Ready condition."""
        try:
            until(lambda: reason in self.namespace.kubectl("get", "dq", self.name).split())
        except AssertionError as error:
            error.add_note(str(self.status()))
            raise
        return self.condition("Ready")

    def status(self):
        return self.namespace.get("dq", self.name).get("status", {})

    def condition(self, kind):
        return next((c for c in self.status().get("conditions", []) if c["type"] == kind), {})

    def events(self):
        chosen = f"involvedObject.kind=DelayQueue,involvedObject.name={self.name}"
        found = self.namespace.find("events", f"--field-selector={chosen}")
        return [(event["type"], event["reason"]) for event in found]

    def pods(self, component="queue"):
        selector = f"delayqueue.io/queue={self.name},app.kubernetes.io/component={component}"
        # A pod's object stays a moment after its process has ended.
        unfinished = "--field-selector=status.phase!=Succeeded,status.phase!=Failed"
        return self.namespace.find("pods", "-l", selector, unfinished)

    def pod_uids(self, component="queue"):
        return {pod["metadata"]["uid"] for pod in self.pods(component)}

    def store(self):
        """What the store in the queue's own Redis says of itself."""
        password = "REDISCLI_AUTH=`cat /etc/delayqueue/redis/password`"
        script = f"{password} redis-cli hgetall '{self.meta_key}'"
        words = self.namespace.kubectl("exec", f"dqredis-{self.name}-0", "--", "sh", "-c", script)
        return dict(zip(words.split()[::2], words.split()[1::2], strict=True))

    def external_store(self, url):
        """The same for a queue on the tests' own Redis."""
        address = URL(url)
        with Redis(
            "127.0.0.1", address.port, password=address.password, decode_responses=True
        ) as redis:
            return redis.hgetall(self.meta_key)

    def token(self, role="admin"):
        secret = until(lambda: self.namespace.get("secret", Role(role).secret(self.name)))
        return base64.b64decode(secret["data"]["token"]).decode()

    def reach(self):
        return self.namespace.reach(f"dq-{self.name}", 7480)

    def call(self, url, token, method, path, body=None):
        """The status and JSON of one request through the Service, or 0 if it got no answer."""
        request = urllib.request.Request(
            f"{url}/v1/queues/{self.name}{path}",
            method=method,
            data=None if body is None else json.dumps(body).encode(),
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
        )
        try:
            with _DIRECT.open(request, timeout=30) as answer:
                return answer.status, json.load(answer)
        except urllib.error.HTTPError as answer:
            with answer:
                return answer.status, json.load(answer)
        except OSError as error:
            return 0, str(error)

    def request(self, method, path, body=None):
        """It tries until there is an answer, as a pod or its Redis may be restarting."""

        def answer():
            with self.reach() as url:
                status, content = self.call(url, self.token(), method, path, body)
            return status not in (0, 503) and (status, content)

        return until(answer)

    def counts(self):
        """The items in each state. It asks again while the report has none, as under load."""

        def counted():
            status, report = self.request("GET", "")
            assert status == 200, report
            return "scheduled" in report and {state: report[state] for state in STATES}

        return until(counted)

    def schedule(self, *ids, delay):
        items = [{"id": id, "delay": delay, "body": f"close {id}"} for id in ids]
        status, answer = self.request("POST", "/batch", {"items": items})
        assert status == 200, answer

    def delivered(self):
        """The ids that the `log` sink of the present pods has printed."""
        names = (pod["metadata"]["name"] for pod in self.pods())
        lines = "".join(self.namespace.kubectl("logs", name) for name in names).splitlines()
        return [json.loads(line)["id"] for line in lines if '"delivery":' in line]
