"""`kubectl delayqueue`, through the real kubectl."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.request import Request, urlopen

import pytest

from tests.e2e.cluster import run, until
from tests.e2e.queues import Queue

ON_PATH = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def plugin(namespace, *arguments, stdin="", code=0):
    command = ["kubectl", "delayqueue", *map(str, arguments), "-n", namespace.name]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, env=ON_PATH)
    assert done.returncode == code, done.stdout + done.stderr
    return done


def forwards(namespace):
    running = run("ps", "-A", "-ww", "-o", "args=").stdout.splitlines()
    return [line for line in running if "port-forward" in line and namespace.name in line]


@pytest.fixture(scope="module")
def orders(namespace, external_redis):
    return Queue(namespace, "orders", redis={"url": external_redis}).apply().wait_ready()


def test_an_item_is_scheduled_found_and_cancelled_by_the_queues_name(namespace, orders):
    context = run("kubectl", "config", "current-context").stdout.strip()
    plugin(namespace, "schedule", "orders", "--id", "eu/订单 1", "--delay", "1h", "--body", "close")

    found = plugin(namespace, "--context", context, "get", "orders", "eu/订单 1", "-o", "json")

    assert json.loads(found.stdout)["body"] == "close"
    assert f"{namespace.name}/orders is on time" in plugin(namespace, "status", "orders").stdout
    plugin(namespace, "cancel", "orders", "eu/订单 1")
    plugin(namespace, "cancel", "orders", "eu/订单 1", code=3)
    assert forwards(namespace) == []


def test_kubectl_completes_the_queues_name(namespace, orders):
    command = ["kubectl", "__complete", "delayqueue", "status", "-n", namespace.name, "ord"]

    assert subprocess.check_output(command, env=ON_PATH, text=True).split() == ["orders", ":4"]


def test_a_queue_that_does_not_exist_is_named(namespace):
    said = plugin(namespace, "list", "ordres", code=2).stderr

    assert f"no queue ordres in the namespace {namespace.name}" in said


def test_a_queue_with_no_pod_says_so(namespace, external_redis):
    nowhere = {"nodeSelector": {"example.com/node": "none"}}
    queue = Queue(namespace, "unplaced", redis={"url": external_redis}, pod=nowhere).apply()
    until(queue.pods)
    queue.token()

    assert "has no ready pod" in plugin(namespace, "list", "unplaced", code=6).stderr


def test_someone_without_rights_is_told_which_they_need(namespace, orders, tmp_path):
    config = json.loads(run("kubectl", "config", "view", "--minify", "--flatten", "-ojson").stdout)
    config["users"][0]["user"]["as"] = f"system:serviceaccount:{namespace.name}:default"
    file = tmp_path / "config"
    file.touch(0o600)
    file.write_text(json.dumps(config))

    assert "you need" in plugin(namespace, "list", "orders", "--kubeconfig", file, code=1).stderr


def test_an_export_outlives_its_pod(namespace, external_redis):
    queue = Queue(namespace, "moving", redis={"url": external_redis}).apply().wait_ready()
    items = (json.dumps({"id": n, "delay": "1d", "body": "x" * 100}) for n in range(5000))
    plugin(namespace, "import", "moving", "-", stdin="\n".join(items))
    [pod] = queue.pods()

    command = ["kubectl", "delayqueue", "export", "moving", "-n", namespace.name]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=ON_PATH) as export:
        first = export.stdout.readline()  # now it waits for us, on a full pipe
        namespace.kubectl("delete", "pod", pod["metadata"]["name"])
        lines = [first, *export.stdout]

    assert export.returncode == 0
    assert {json.loads(line)["id"] for line in lines} == {f"{n}" for n in range(5000)}
    assert forwards(namespace) == []


def test_the_console_outlives_its_pod(namespace, external_redis):
    queue = Queue(namespace, "watched", redis={"url": external_redis}).apply().wait_ready()
    plugin(namespace, "schedule", "watched", "--id", "a", "--delay", "1h", "--body", "close")
    [pod] = queue.pods()

    command = ["kubectl", "delayqueue", "console", "watched", "--no-browser", "-n", namespace.name]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=ON_PATH) as console:
        try:
            link = next(line for line in console.stdout if "http://" in line)
            origin, key = re.search(r"(http://[\d.:]+).*#key=(\S+)", link).groups()

            def ask(path, method="GET"):
                """As the page would. None if that fails."""
                url, headers = (
                    f"{origin}/v1/queues/watched{path}",
                    {"Authorization": f"Bearer {key}"},
                )
                try:
                    with urlopen(
                        Request(url, headers=headers, method=method), timeout=30
                    ) as answer:
                        return json.load(answer)
                except OSError:
                    return None

            def counts_the_item():
                return (ask("?steps=0") or {}).get("scheduled") == 1

            with urlopen(origin) as page:
                assert b"Coming load" in page.read()
            until(counts_the_item)

            namespace.kubectl("delete", "pod", pod["metadata"]["name"])

            until(counts_the_item)
            assert ask("/items/a", "DELETE") == {"outcome": "cancelled"}
        finally:
            console.terminate()
    assert forwards(namespace) == []
