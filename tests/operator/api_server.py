"""A stand-in API server over HTTP, for tests with no cluster and for faults on demand.

It keeps one Lease, lists and watches DelayQueues across the cluster, and passes every other call
within a namespace to an ObjectStore.
"""

import asyncio
import json
import re
from collections import defaultdict
from contextlib import asynccontextmanager

from aiohttp import web
from kubernetes.aio.client.api_client import ApiClient
from kubernetes.aio.client.configuration import Configuration

from delayqueue_operator.kube.client import KubeClient
from delayqueue_operator.kube.objects import CHILD_KINDS, CLAIM, POD, POOL, QUEUE, REPLICA_SET, Kind
from tests.operator.object_store import ObjectStore

NAMESPACES = Kind("v1", "Namespace", "namespaces")
KINDS = (QUEUE, POOL, *CHILD_KINDS.values(), CLAIM, REPLICA_SET, POD, NAMESPACES)


class ApiServer:
    def __init__(self):
        self.objects = ObjectStore()
        self.lease = None
        self.version = 1
        self.queues = []
        self.watches = []  # Of DelayQueues. Each is a list of events still to send.
        self.silenced = 0  # So many of the first watches get nothing more, not even their end.
        self.cut_off = set()  # The clients whose calls hang.
        self.refusals = 0
        self.late_renewals = 0  # So many releases of the Lease find that a renewal has just landed.
        self.groups = set()  # The API groups that it has besides those of KINDS.

    def add_queue(self, name):
        self.version += 1
        metadata = {"namespace": "shop", "name": name, "uid": name}
        self.queues.append({"metadata": metadata | {"resourceVersion": str(self.version)}})

    @asynccontextmanager
    async def kube(self, client="anyone"):
        async with ApiClient(Configuration(host=self.url), "Client", client) as api:
            yield KubeClient(api)

    async def handle(self, request):
        if request.headers.get("Client") in self.cut_off:
            await asyncio.Event().wait()
        if "/leases" in request.path:
            return await self._lease(request)
        if "/namespaces/" in request.path:
            return await self.objects.handle(request)
        if found := _discovery().get(request.path):
            return web.json_response(found)
        if group := re.fullmatch("/apis/([^/]+)", request.path):
            known = group[1] in self.groups
            return web.json_response({"kind": "APIGroup"}) if known else _error(404)
        queues = request.path.endswith(QUEUE.plural)
        if "watch" not in request.query:
            listed = self.queues if queues else []
            return web.json_response(
                {"metadata": {"resourceVersion": str(self.version)}, "items": listed}
            )
        if not queues:
            await asyncio.Event().wait()
        if self.refusals:
            self.refusals -= 1
            return web.json_response({}, status=503)
        return await self._watch(request)

    async def _lease(self, request):
        if request.method == "GET":
            return web.json_response(self.lease, status=200) if self.lease else _error(404)
        sent = await request.json()
        if self.late_renewals and "holderIdentity" not in sent["spec"]:
            self.late_renewals -= 1
            self.lease["metadata"]["resourceVersion"] += "+"
        held = self.lease and self.lease["metadata"]["resourceVersion"]
        if sent["metadata"].get("resourceVersion") != held:
            return _error(409)
        self.version += 1
        sent["metadata"]["resourceVersion"] = str(self.version)
        self.lease = sent
        return web.json_response(sent)

    async def _watch(self, request):
        response, events, number = web.StreamResponse(), [], len(self.watches)
        self.watches.append(events)
        await response.prepare(request)
        since = int(request.query["resourceVersion"])
        while number >= self.silenced:
            for queue in self.queues:
                if int(queue["metadata"]["resourceVersion"]) > since:
                    events.append({"type": "ADDED", "object": queue})
            since = self.version
            while events:
                await response.write(json.dumps(events.pop(0)).encode() + b"\n")
            await asyncio.sleep(0.01)
        return await asyncio.Event().wait()


def _error(status):
    return web.json_response({"message": str(status)}, status=status)


def _discovery():
    resources, groups = defaultdict(list), {}
    for kind in KINDS:
        group, _, version = kind.api_version.rpartition("/")
        resources[f"/{'apis' if group else 'api'}/{kind.api_version}"].append(
            {
                "name": kind.plural,
                "kind": kind.name,
                "singularName": "",
                "namespaced": kind != NAMESPACES,
                "verbs": ["list", "watch", "patch"],
            }
        )
        if group:
            only = {"version": version}
            groups[group] = {"name": group, "preferredVersion": only, "versions": [only]}
    found = {path: {"resources": each} for path, each in resources.items()}
    return found | {"/api": {"versions": ["v1"]}, "/apis": {"groups": list(groups.values())}}


@asynccontextmanager
async def api_server(tls=None):
    server = ApiServer()
    runner = web.ServerRunner(
        web.Server(server.handle, handler_cancellation=True), shutdown_timeout=0.1
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        server.port = runner.addresses[0][1]
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.port}"
        yield server
    finally:
        await runner.cleanup()


@asynccontextmanager
async def running(coroutine):
    async with asyncio.TaskGroup() as tasks:
        task = tasks.create_task(coroutine)
        yield task
        task.cancel()
