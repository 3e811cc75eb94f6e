"""Calls the API as an application does, and writes down what it was told."""

import asyncio
import itertools
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import aiohttp

from tests.faults.history import ROUND_HEADER, Call, Ending, Past, body_of, epoch_ms, now

HOUR = 3_600_000
BODY_SIZE = 100
_EPOCH = datetime.fromtimestamp(0, UTC)
# Each verb's method, and the statuses that it may get.
_VERBS = {
    "schedule": ("POST", (200, 201, 409)),
    "follow up": ("POST", (200, 201, 409)),
    "replace": ("PUT", (200, 201)),
    "reschedule": ("PATCH", (200, 404, 409)),
    "cancel": ("DELETE", (200, 202, 404)),
}


class Request(NamedTuple):
    """A write that can be sent any number of times. Its answers go into `call`."""

    call: Call
    path: str
    json: dict | None
    key: str | None  # its Idempotency-Key


class Client:
    """Each request goes to any of `pods`. A time is `delay` or `at`, in milliseconds."""

    def __init__(self, history, http, pods, random):
        self.pods = pods
        self.refusals = 0  # 507s
        self._history = history
        self._http = http
        self._random = random
        self._serials = itertools.count()

    def new_ids(self, kind, count):
        return [f"{kind}-{next(self._serials)}" for _ in range(count)]

    async def schedule(
        self, ids, *, size=BODY_SIZE, via=None, retry=True, keyed=True, tags=None, **when
    ):
        """One batch. With a key it is sent again until it is answered, unless `retry` is off."""
        call, fields = _timed("schedule", 1, **when)
        fields |= {"tags": tags} if tags else {}
        for item_id in ids:
            self._history.calls[item_id].append(call)
        batch = {"items": [{"id": each, "body": body_of(each, 1, size), **fields} for each in ids]}
        request = Request(call, "/batch", batch, ids[0] if keyed else None)
        return await self._send(request, via=via, retry=retry and keyed)

    async def write(self, verb, item_id, *, keyed=False, **when):
        """A request about one id. With a key it is sent again until it is answered."""
        calls, path = self._history.calls[item_id], f"/items/{item_id}"
        version = (calls[-1].version if calls else 0) + (verb not in ("reschedule", "cancel"))
        call, fields = _timed(verb, version, **when)
        if verb == "replace":
            fields["body"] = body_of(item_id, version, BODY_SIZE)
        elif verb in ("schedule", "follow up"):
            # Every round has the same body, which is what makes it look like a repeat.
            path, headers = "/items", {ROUND_HEADER: str(version)} if version > 1 else None
            fields |= {"id": item_id, "body": body_of(item_id, 1, BODY_SIZE), "headers": headers}
        calls.append(call)
        key = f"{item_id}/{len(calls)}" if keyed else None
        return await self._send(Request(call, path, fields or None, key), retry=keyed)

    async def declare(self, item_id, story, version, *, replica=0):
        call, fields = _timed("replace", version, at=story.start)
        fields |= {"body": body_of(item_id, version), "repeat": {"every": f"{story.every}ms"}}
        key = f"{item_id}/{version}/{replica}"
        await self._send(Request(call, f"/items/{item_id}", fields, key), retry=True)
        return call

    async def declare_many(self, ids, story, tag):
        call, fields = _timed("schedule", 1, at=story.start)
        fields |= {"repeat": {"every": f"{story.every}ms"}, "tags": [tag]}
        batch = {"items": [{"id": each, "body": body_of(each, 1), **fields} for each in ids]}
        await self._send(Request(call, "/batch", batch, ids[0]), retry=True)
        return call

    async def end(self, item_id):
        """Cancels a series."""
        call = Call("cancel", 2, now())
        await self._send(Request(call, f"/items/{item_id}", None, f"{item_id}/end"), retry=True)
        return call

    async def with_tag(self, tag):
        """The ids that are listed, and the total."""
        ids, cursor = [], ""
        while cursor is not None:
            if not (answer := await self._request("GET", f"/items?tag={tag}&cursor={cursor}")):
                await asyncio.sleep(0.2)
                continue
            status, page = answer
            assert status == 200, page
            ids, cursor = ids + [each["id"] for each in page["items"]], page["cursor"]
        return ids, page["total"]

    async def cancel_tag(self, tag, ids):
        """The counts, if it is answered. They do not say what became of any one id."""
        call = Call("cancel", 1, now())
        for item_id in ids:
            self._history.calls[item_id].append(call)
        answer = await self._request("POST", "/cancel", {"tag": tag})
        assert not answer or answer[0] == 200, answer
        return answer and answer[1]

    async def repeat(self, request):
        """Sends an answered request once more, as a caller who missed the answer would."""
        if answer := await self._try(request):
            request.call.answers.append(answer)

    async def look_up(self, item_id):
        """Asks the queue's history how the id ended."""
        while not (answer := await self._request("GET", f"/history/{item_id}")):
            await asyncio.sleep(0.2)
        (status, reply), ending = answer, None
        assert status in (200, 404), answer
        if status == 200:
            times = epoch_ms(reply["at"]), epoch_ms(reply["dueAt"])
            ending = Ending(reply["outcome"], *times, reply["delivery"])
        since = epoch_ms(reply["since"]) if "since" in reply else 0
        self._history.pasts[item_id] = Past(ending, since, asked=now())

    def is_certain(self, item_id):
        """Otherwise a request may yet land, after any that we send now."""
        return all(call.status for call in self._history.calls[item_id])

    async def _send(self, request, *, retry, via=None):
        while not (answer := await self._try(request, via)):
            if not retry:
                return request
            await asyncio.sleep(0.2)
        call, (status, content) = request.call, answer
        assert status in _VERBS[call.verb][1], answer
        call.status, call.ended = status, now()
        call.answers.append(answer)
        if "dueAt" in content:
            call.told_due = epoch_ms(content["dueAt"])
        return request

    async def _try(self, request, via=None):
        """The status and whatever else a repeat must match, or None if the outcome is unknown."""
        method, headers = _VERBS[request.call.verb][0], {}
        if request.key:
            headers["Idempotency-Key"] = request.key
        if not (answer := await self._request(method, request.path, request.json, via, headers)):
            return None
        status, reply = answer
        if request.path == "/batch":
            assert status == 200, reply
            return max({each["status"] for each in reply["results"]} - {201}, default=201), {}
        # A problem's detail tells the id's latest ending, so it may change.
        return status, reply if status < 400 else {"code": reply.get("code")}

    async def _request(self, method, path, json=None, via=None, headers=None):
        url = (via or self._random.choice(self.pods)).url + path
        try:
            async with self._http.request(method, url, json=json, headers=headers) as response:
                reply = await response.json(content_type=None)
        except (aiohttp.ClientError, TimeoutError):
            return None
        self.refusals += response.status == 507
        return None if response.status in (408, 503, 507) else (response.status, reply)


def _timed(verb, version, *, delay=None, at=None):
    call = Call(verb, version, now(), due=at, told_due=at)
    if at is not None:
        return call, {"at": (_EPOCH + timedelta(milliseconds=at)).isoformat()}
    if delay is not None:
        call.due = call.started + delay
        return call, {"delay": f"{delay}ms"}
    return call, {}
