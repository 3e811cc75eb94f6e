"""The console offers only what the token's role may do."""

from playwright.async_api import expect

from tests.console.conftest import IN_BROWSER
from tests.support import stores
from tests.support.api import PAST, item
from tests.support.run import Run, queue_manifest
from tests.support.tokens import as_role, mount_tokens

pytestmark = IN_BROWSER

ACTIONS = {"Reschedule", "Send now", "Cancel item", "Cancel all with this tag"}
ADMIN_ACTIONS = {"Empty the queue", "Redrive", "Purge"}


async def test_each_role_sees_its_own_buttons(console, tmp_path):
    page, url = console.page, console.run.redis.url
    manifest = queue_manifest("roles", suspend=True, redis={"url": url})

    async def buttons_at(role, place, text):
        await page.goto("about:blank")
        await page.goto(f"{run.root}/#token={role} of roles&{place}")
        await expect(page.locator("body")).to_have_attribute("data-role", role)
        await expect(page.get_by_text(text).first).to_be_visible()
        return set(await page.locator("button:visible").all_inner_texts())

    async with Run(
        tmp_path, manifest, options=["--tokens-dir", mount_tokens(tmp_path, "roles")]
    ) as run:
        console.origin = run.root
        run.http.headers.update(as_role("admin", "roles"))
        await run.schedule([item("died", at=PAST), item("waits", tags=["t"], body="the body")])
        store = stores.new_store(url, name="roles", namespace="default")
        await stores.bury_all(store, "HTTP 500")
        await store.link.close()

        for role, expected in ("admin", ACTIONS | ADMIN_ACTIONS), ("app", ACTIONS), ("read", set()):
            dead = "needs the role read" if role == "app" else "died"
            seen = await buttons_at(role, "state=dead", dead)
            if role != "app":
                await expect(page.locator("#errors")).to_contain_text("HTTP 500")
                seen |= set(await page.locator("button:visible").all_inner_texts())
            seen |= await buttons_at(role, "tag=t", "waits")
            assert await page.locator("[type=checkbox]:visible").count() == (2 if expected else 0)
            seen |= await buttons_at(role, "item=waits", "Body:")

            assert seen & (ACTIONS | ADMIN_ACTIONS) == expected
        await expect(page.locator("#role")).to_have_text("Read only")
        await page.goto("about:blank")


async def test_app_follows_a_dead_letter_of_a_tag(console, tmp_path):
    page, url = console.page, console.run.redis.url
    manifest = queue_manifest("roles", suspend=True, redis={"url": url})

    async with Run(
        tmp_path, manifest, options=["--tokens-dir", mount_tokens(tmp_path, "roles")]
    ) as run:
        console.origin = run.root
        run.http.headers.update(as_role("admin", "roles"))
        await run.schedule([item("a", at=PAST, tags=["t"])])
        store = stores.new_store(url, name="roles", namespace="default")
        await stores.bury_all(store, "HTTP 500")
        await store.link.close()
        await run.schedule([item("a", tags=["t"])])
        await page.goto(f"{run.root}/#token=app of roles&tag=t")

        await console.click("a", "#rows tr:has-text('HTTP 500')")

        await expect(page.locator("#item-actions")).not_to_have_attribute("hidden", "")
        await console.shows("#facts", "Dead letter")
        await run.call("DELETE", "/dead", json={"all": True})
        await console.shows("#facts", "It has left this page of the list")
        await expect(page.locator("#item-error")).to_be_empty()
        await page.goto("about:blank")
