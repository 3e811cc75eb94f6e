"""Every request under /v1/queues. The router and /openapi.json are both made from this."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from delayqueue.protocol import schema
from delayqueue.protocol.schema import Cancelled, ItemPage, Matched, Results, ShownItem
from delayqueue.spec.report import Report
from delayqueue.spec.roles import Role

QUEUES = "/v1/queues"
QUEUE = QUEUES + "/{name}"

APP, READ = (Role.APP,), (Role.READ,)
BOTH = APP + READ


class Route(NamedTuple):
    """One request of the API: where it goes, what it takes and what it answers."""

    name: str  # of its handler, and its operationId
    method: str
    path: str
    summary: str
    replies: Mapping[int, Any]
    body: type[schema.Request] | None = None
    query: type[schema.Request] | None = None
    # Who may make it besides admin. `server/rights.py` opens a few for some of their requests.
    roles: tuple[Role, ...] = ()


# The one request that names no queue.
NAMES = Route(
    "names",
    "GET",
    "",
    "List the queues served here",
    {200: schema.QueueNames},
    query=schema.Overview,
    roles=BOTH,
)

# fmt: off
ROUTES = [
    Route("schedule", "POST", "/items", "Schedule an item",
          {201: ShownItem, 200: ShownItem | schema.ShownEnding}, body=schema.NewItem, roles=APP),
    Route("schedule_batch", "POST", "/batch", "Schedule up to 1,000 items",
          {200: Results, 207: Results}, body=schema.Batch, roles=APP),
    Route("list_items", "GET", "/items", "List items by due time",
          {200: ItemPage}, query=schema.Listing, roles=READ),
    Route("get", "GET", "/items/{id}", "Look up an item", {200: ShownItem}, roles=BOTH),
    Route("replace", "PUT", "/items/{id}", "Create or replace an item",
          {201: ShownItem, 200: ShownItem | schema.ShownEnding}, body=schema.NewItem, roles=APP),
    Route("reschedule", "PATCH", "/items/{id}", "Give an item a new due time",
          {200: ShownItem}, body=schema.Reschedule, roles=APP),
    Route("cancel", "DELETE", "/items/{id}", "Cancel an item",
          {200: Cancelled, 202: Cancelled}, roles=APP),
    Route("cancel_many", "POST", "/cancel", "Cancel by ids or by tag, or everything",
          {200: schema.CancelledMany}, body=schema.CancelMany),
    Route("history", "GET", "/history/{id}", "Say how an id last ended",
          {200: schema.ShownEnding}, roles=BOTH),
    Route("dead_errors", "GET", "/dead", "Count dead letters by error",
          {200: Matched}, query=schema.ErrorSearch, roles=READ),
    Route("redrive", "POST", "/dead/redrive", "Send dead letters again",
          {200: schema.Redriven | Matched}, body=schema.Selection),
    Route("purge", "DELETE", "/dead", "Delete dead letters",
          {200: schema.Purged | Matched}, body=schema.Selection),
    Route("export", "GET", "/export", "Page through every item, for a backup",
          {200: schema.ExportPage}, query=schema.Paging),
    Route("restore", "POST", "/import", "Load part of a backup",
          {200: schema.Imported}, body=schema.Import),
    Route("preview", "GET", "/preview", "Work out the next runs of a schedule",
          {200: schema.NextRuns}, query=schema.Preview, roles=BOTH),
    Route("report", "GET", "", "Counts, health and the coming load",
          {200: Report}, query=schema.Horizon, roles=BOTH),
]
# fmt: on
