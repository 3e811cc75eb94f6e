"""kubectl and helm, and the one place that knows how to reach a Service."""

import asyncio
import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from tests.support.processes import free_port, wait_for_port

CHART = Path(__file__).parents[2] / "charts" / "delayqueue"
OPERATOR_NAMESPACE = "delayqueue-e2e"
OPERATOR_ACCOUNT = f"system:serviceaccount:{OPERATOR_NAMESPACE}:delayqueue-operator"
TIMEOUT = 180


def run(*command, stdin=None, check=True):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    assert not check or done.returncode == 0, f"{' '.join(command)}\n{done.stdout}{done.stderr}"
    return done


def install_chart(*settings, chart=CHART, image=None):
    """Install or upgrade, by default to this checkout's chart and image."""
    repository, _, tag = (image or os.environ["E2E_IMAGE"]).rpartition(":")
    values = [
        f"image.repository={repository}",
        f"image.tag={tag}",
        f"redis.image={os.environ['E2E_REDIS_IMAGE']}",
        *settings,
    ]
    flags = [f"--set={value}" for value in values]
    run("helm", "upgrade", "--install", "delayqueue", str(chart), "-n", OPERATOR_NAMESPACE, *flags)
    wait_for_operator()


def wait_for_operator():
    """Until its earlier pods have gone, one of them may lead."""
    home, deployment = Namespace(OPERATOR_NAMESPACE), "deployment/delayqueue-operator"
    home.kubectl("rollout", "status", deployment, f"--timeout={TIMEOUT}s")
    until(lambda: not any("deletionTimestamp" in pod["metadata"] for pod in home.find("pods")))


def uid_of(namespace):
    return Namespace(namespace).get("namespace", namespace)["metadata"]["uid"]


def holder():
    """Who holds the operator's Lease: a pod's name, and a suffix for each start."""
    lease = Namespace(OPERATOR_NAMESPACE).get("lease", "delayqueue-operator")
    return lease and lease["spec"].get("holderIdentity")


def leader():
    return until(holder).partition("_")[0]


def process_of(pod, program):
    """The id of a pod's process. Only the private cluster's can be seen, from within it."""
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            ours = f"HOSTNAME={pod}".encode() in (process / "environ").read_bytes().split(b"\0")
            if ours and program.encode() in (process / "cmdline").read_bytes():
                return int(process.name)
    raise AssertionError(f"{pod} runs no {program}")


def uninstall_chart():
    run("helm", "uninstall", "delayqueue", "-n", OPERATOR_NAMESPACE, "--ignore-not-found")


def until(check, timeout=TIMEOUT):
    """Like `eventually`, but slower-paced, since each check here starts a kubectl."""
    deadline = time.monotonic() + timeout
    while not (result := check()):
        assert time.monotonic() < deadline, f"still {result!r} after {timeout} s"
        time.sleep(0.5)
    return result


def accepts(host, port):
    with socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((host, port)) == 0


async def meanwhile(step, *arguments):
    """Run a blocking step while the test's producers and receivers go on."""
    return await asyncio.to_thread(step, *arguments)


class Namespace:
    def __init__(self, name):
        self.name = name

    def create(self):
        """Every pod of these tests has to pass the `restricted` Pod Security level."""
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        metadata = {"name": self.name, "labels": labels}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        return self

    def delete(self, *, wait=False):
        flags = [f"--wait={wait}", f"--timeout={TIMEOUT}s", "--ignore-not-found"]
        self.kubectl("delete", "namespace", self.name, *flags)

    def kubectl(self, *arguments, stdin=None):
        return run("kubectl", "-n", self.name, *arguments, stdin=stdin).stdout

    def apply(self, *objects):
        self.kubectl("apply", "-f", "-", stdin=yaml.safe_dump_all(objects))

    def get(self, kind, name):
        """The object, or None."""
        return json.loads(self.kubectl("get", kind, name, "-ojson", "--ignore-not-found") or "null")

    def find(self, kinds, *flags):
        return json.loads(self.kubectl("get", kinds, "-ojson", *flags))["items"]

    def merge(self, kind, name, change):
        self.kubectl("patch", kind, name, "--type=merge", "-p", json.dumps(change))

    @contextmanager
    def reach(self, service, port):
        """The URL of a Service, once it accepts connections.

        Without E2E_DIRECT it leads to one pod, and dies with that pod.
        """
        if os.environ.get("E2E_DIRECT") == "1":
            address = self.get("service", service)["spec"]["clusterIP"]
            # kube-proxy routes to a pod up to a second after the pod is ready.
            until(lambda: accepts(address, port))
            yield f"http://{address}:{port}"
            return
        local = free_port()
        command = ["kubectl", "-n", self.name, "port-forward", f"svc/{service}", f"{local}:{port}"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as forward:
            try:
                wait_for_port(local, forward)
                yield f"http://127.0.0.1:{local}"
            finally:
                forward.terminate()
