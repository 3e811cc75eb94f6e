"""Servers that keep nothing, each in a process of its own so that it shares no loop."""

import asyncio
import sys
from collections import deque
from contextlib import asynccontextmanager

import uvloop
from aiohttp import web

from benchmarks.rig import serving
from tests.sinks.rocketmq.stand_in import Answer, StandIn
from tests.support.processes import free_port


@asynccontextmanager
async def server(kind, *arguments):
    """Gives its address."""
    port = free_port()
    async with serving(sys.executable, "-m", "benchmarks.servers", kind, port, *arguments):
        yield f"127.0.0.1:{port}"


async def http(port, seconds=0):
    async def handle(request):
        await request.read()
        if seconds:
            await asyncio.sleep(float(seconds))
        return web.Response(status=201, body=b'{"id":"order"}', content_type="application/json")

    app = web.Application()
    app.router.add_post("/items", handle)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()


class Forgetful(StandIn):
    def _store(self, fields, body):
        """Unpacking each message in Python would make the stand-in the slowest part."""
        return Answer(0)


async def rocketmq(port):
    broker = Forgetful()
    broker.port, broker.requests = port, deque(maxlen=0)
    await broker.start()


async def main(kind, port, *arguments):
    await {"http": http, "rocketmq": rocketmq}[kind](int(port), *arguments)
    print("ready", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
