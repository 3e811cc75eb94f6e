"""delayqueue get and reschedule"""

from typing import TYPE_CHECKING

from delayqueue.cli import one_item
from delayqueue.cli.checks import check, when
from delayqueue.cli.options import At, Delay, Id, Output
from delayqueue.cli.output.terminal import say
from delayqueue.client.failure import ExitCode, Failure

if TYPE_CHECKING:
    from delayqueue.cli.output.tables import Shown
    from delayqueue.client.queue import Queue


def get(queue: "Queue", item_id: Id, *, output: Output = "table") -> ExitCode:
    """Show an id's pending item, or its newest dead letter, or else how it ended (exit 3).

    $ delayqueue get first order-1
    $ delayqueue get first order-1 -o json
    """
    return one_item.look_up(queue, item_id, output)


def reschedule(
    queue: "Queue", item_id: Id, *, delay: Delay = None, at: At = None, output: Output = "table"
) -> ExitCode:
    """Give an item, or a series' pending run, a new due time.

    $ delayqueue reschedule first order-1 --delay 2h
    $ delayqueue reschedule first order-1 --at 2030-01-01T09:00:00Z
    """
    from delayqueue.cli.output import tables
    from delayqueue.protocol.requests import read_reschedule

    def tell(item: tables.Shown) -> None:
        say(f"{item_id}: rescheduled, due {tables.due(item)}")
        if item.repeat:
            say("Only the series' pending run is moved. Any runs that it passes are skipped.")
            say(_following_run(queue, item))

    request = when(delay, at)
    check(request, read_reschedule)
    return one_item.show(queue, "PATCH", item_id, request, output, tell)


def _following_run(queue: "Queue", moved: "Shown") -> str:
    """Only a look-up has a series' next runs. By then, the moved run may have been sent."""
    from delayqueue.cli.output import tables
    from delayqueue.client.queue import item_path

    try:
        pending = queue.call("GET", item_path(moved.id), tables.Shown).value
    except Failure as failure:  # the run is moved all the same
        if failure.code is not ExitCode.NOT_FOUND:
            return f"The following run could not be looked up: {failure}"
    else:
        if pending.repeat and pending.due_at != moved.due_at:
            return f"The following run is due {tables.due(pending)}"
        if pending.next_runs:
            return f"The following run is due {tables.when(pending.next_runs[0])}"
    return "No run follows it."
