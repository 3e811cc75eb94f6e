"""Requests that export and import."""

from aiohttp import web

from delayqueue.delivery.worker import Worker
from delayqueue.http.query import read_cursor, read_query, read_tag, show_cursor
from delayqueue.http.responses import reply
from delayqueue.protocol import export_lines, idempotency, schema
from delayqueue.protocol.replies import show_whole
from delayqueue.server.handlers import problems
from delayqueue.server.handlers.bulk_log import log_bulk
from delayqueue.server.handlers.caller import key_of
from delayqueue.store import ExportCursor, ImportPart, Restored
from delayqueue.util import times


async def export(worker: Worker, request: web.BaseRequest, body: bytes) -> web.Response:
    after = read_cursor(read_query(request, schema.Paging).cursor, ExportCursor)
    page = await worker.store.export(after, tag=(tag := read_tag(request)))
    if after is None:
        log_bulk(worker, request, "export", "tag" if tag else "all")
    loss = worker.store.last_loss
    return reply(
        schema.ExportPage(
            items=list(map(show_whole, page.entries)),
            cursor=show_cursor(page.cursor),
            queue=f"{worker.namespace}/{worker.name}",
            store_id=page.store_id,
            exported_at=times.show(page.at),
            lost_at=times.show(loss[0]) if loss else None,
        )
    )


async def restore(worker: Worker, request: web.BaseRequest, body: bytes) -> web.Response:
    given, items = export_lines.read_import(body)
    part = ImportPart(given.run, given.first, given.dry_run, given.include_ended)
    if items and given.first == 0 and not given.dry_run:
        log_bulk(worker, request, "import", "file", idempotency.name_of(key_of(request), given.run))
    with problems.in_steps():
        restored = await worker.store.restore(items, part)
    received = None
    if (given.done or not items) and not given.dry_run:
        name = idempotency.name_of(key_of(request), "done", given.run) if given.done else b""
        received = await worker.store.received(given.run, forget=given.done, request=name)
    results = [
        _result(each.draft.item.id, outcome) for each, outcome in zip(items, restored, strict=True)
    ]
    return reply(schema.Imported(results=results, received=received))


def _result(item_id: str, restored: Restored) -> schema.Result:
    if restored == "added":
        return schema.Result(item_id, 201)
    if restored in ("body", "time", "overtaken"):
        return schema.Result(item_id, 409, problem=problems.conflict(restored).body())
    return schema.Result(item_id, 200, ended=restored == "ended")
