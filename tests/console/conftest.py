"""One Chromium and one `delayqueue run` serve all these tests."""

import asyncio
import os
import shutil

import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from tests.cli.conftest import empty_stores
from tests.support import stores
from tests.support.processes import free_port
from tests.support.redis_server import RedisServer
from tests.support.run import Run, queue_manifest

TOKEN = "s3cret-token"
PAST = "2020-01-01T00:00:00Z"
ZONE = "Asia/Kolkata"  # half an hour off, and on another date than UTC for part of the day
IN_BROWSER = [pytest.mark.xdist_group("console"), pytest.mark.asyncio(loop_scope="session")]
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]

expect.set_options(timeout=30_000)


@pytest_asyncio.fixture(scope="package", loop_scope="session")
async def browser():
    program = shutil.which("chromium")
    assert program, "these tests need chromium on the PATH"
    async with async_playwright() as playwright:
        yield await playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest_asyncio.fixture(scope="package", loop_scope="session")
async def running(tmp_path_factory):
    directory = tmp_path_factory.mktemp("console")
    specs = {
        "orders": {"suspend": True},
        "live": {},
        "unlucky": {},
        "limited": {"rateLimit": {"perSecond": 2}},
        "down": {"sink": {"http": {"url": f"http://127.0.0.1:{free_port()}/"}}},
    }
    with RedisServer(directory / "redis") as redis:
        queues = [queue_manifest(name, redis={"url": redis.url}, **specs[name]) for name in specs]
        async with Run(directory, *queues, env=os.environ | {"DELAYQUEUE_TOKEN": TOKEN}) as run:
            run.http.headers["Authorization"] = f"Bearer {TOKEN}"
            run.redis = redis
            yield run


class Console:
    """A tab, and the queues behind it."""

    def __init__(self, page, run):
        self.page, self.run = page, run
        self.requests, self.faults = [], []
        page.on("request", lambda request: self.requests.append(request.url))
        page.on("pageerror", self.faults.append)
        page.on("console", self._note)

    def _note(self, message):
        # Chromium reports a breach of the policy here, and also every 4xx.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    async def open(self, queue="orders", *, view=""):
        await self.page.goto(f"{self.run.root}/?queue={queue}#token={TOKEN}&{view}".rstrip("&"))
        await self.shows("#freshness", "Live")

    async def schedule(self, *items, queue="orders"):
        url = f"{self.run.root}/v1/queues/{queue}/batch"
        items = [{"body": "close"} | item for item in items]
        async with self.run.http.post(url, json={"items": items}) as response:
            assert response.status == 200, await response.text()

    async def in_store(self, change, *arguments):
        store = stores.new_store(self.run.redis.url, name="orders", namespace="default")
        await change(store, *arguments)
        await store.link.close()

    async def bury(self, error, *items):
        await self.schedule(*({"at": PAST} | item for item in items))
        await self.in_store(stores.bury_all, error)

    async def find(self, item_id):
        await self.page.fill("#find-id", item_id)
        await self.page.press("#find-id", "Enter")

    async def find_tag(self, tag):
        await self.page.fill("#find-tag", tag)
        await self.page.press("#find-tag", "Enter")

    async def click(self, name, within="body"):
        await self.page.locator(within).get_by_role("button", name=name, exact=True).click()

    async def show_state(self, name):
        await self.click(name, "#states")

    async def shows(self, selector, text):
        await expect(self.page.locator(selector)).to_contain_text(text)
        await expect(self.page.locator(selector)).to_be_visible()

    async def polls(self, times):
        """Moves the page's clock on, which a test must have installed, poll by poll."""
        wanted = self.reports() + times
        async with asyncio.timeout(60):
            while self.reports() < wanted:
                await self.page.clock.run_for(1000)

    def reports(self):
        return sum(url.endswith("?steps=0") for url in self.requests)


@pytest.fixture
def zone():
    return ZONE


@pytest_asyncio.fixture(loop_scope="session")
async def console(browser, running, zone):
    """Every test also fails on a script error, a breach of the policy or a foreign request."""
    empty_stores(running.redis.client)
    async with await browser.new_context(timezone_id=zone) as context:
        tab = Console(await context.new_page(), running)
        tab.origin = running.root
        yield tab
    assert tab.faults == []
    assert [url for url in tab.requests if not url.startswith(f"{tab.origin}/")] == []
