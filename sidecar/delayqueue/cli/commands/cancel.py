"""delayqueue cancel"""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from delayqueue.cli.checks import one_tag
from delayqueue.cli.options import Output, WithTag, reading
from delayqueue.cli.output.cancels import OUTCOMES, Result, show_results, show_totals, summary
from delayqueue.cli.output.errors import near_id, no_such_tag, too_old
from delayqueue.cli.output.terminal import agreed, counted, progress, warn
from delayqueue.client.failure import ExitCode, Failure, bad_input

if TYPE_CHECKING:
    from delayqueue.client.queue import Queue

EXPLAINED = 100  # of the ids that are not found; each takes two more requests


def cancel(
    queue: "Queue",
    ids: Annotated[
        list[str] | None, Argument(metavar="ID...", help="After -- if one starts with a dash.")
    ] = None,
    *,
    ids_file: Annotated[
        Path | None, Option(metavar="FILE", help="One id to a line. - is standard input.")
    ] = None,
    tags: WithTag = None,
    everything: Annotated[bool, Option("--all", help="Empty the queue.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would happen.")] = False,
    yes: Annotated[bool, Option("--yes", help="With --tag or --all: do not ask first.")] = False,
    output: Output = "table",
) -> ExitCode:
    """Cancel items by id, by tag, or all. Exits 3 if not found, and 4 if one may have been sent.

    $ delayqueue cancel first order-1
    $ echo nightly | delayqueue cancel first --ids-file -
    $ delayqueue cancel first --tag user:42 --yes
    $ delayqueue cancel first --all --dry-run
    """
    from delayqueue.client.id_list import read_ids

    if [bool(ids), ids_file is not None, bool(tags), everything].count(True) != 1:
        raise bad_input("choose items with exactly one of ID..., --ids-file, --tag and --all")
    if ids_file:
        with reading(ids_file) as stream:
            ids = read_ids(stream)
    try:
        if tags or everything:
            return _cancel_matching(queue, one_tag(tags), dry_run=dry_run, yes=yes, output=output)
        return _cancel_ids(queue, ids or [], dry_run=dry_run, output=output)
    except Failure as failure:
        if failure.is_too_old_for("path"):
            option = "--tag" if tags else "--all" if everything else "--dry-run"
            raise bad_input(too_old(f"cancel {option}")) from None
        raise


def _cancel_ids(queue: "Queue", ids: list[str], *, dry_run: bool, output: str) -> ExitCode:
    from delayqueue.client import cancelling
    from delayqueue.client.queue import item_path

    ids = list(dict.fromkeys(ids))  # an id given twice would name its dead letter the second time
    for each in ids:
        item_path(each)  # a bad id is refused before any is cancelled
    results: dict[str, Result] = {}
    label = "Counting" if dry_run else "Cancelling"
    try:
        with progress(label, len(ids), wanted=len(ids) > 1) as advance:
            for step in cancelling.by_ids(queue, ids, dry_run=dry_run):
                results |= {each: Result.of(step[each], dry_run=dry_run) for each in step}
                advance(len(step))
        missing = [each for each in results if results[each].outcome == "notFound"]
        results |= {each: _why_missing(queue, each) for each in missing[:EXPLAINED]}
    finally:  # printed last, so that a closed pipe leaves no item uncancelled
        if results or not ids:
            show_results(queue.name, results, dry_run=dry_run, output=output)
        if results and (left := len(ids) - len(results)):
            warn(f"Broke off with {counted(left, 'id')} unanswered. Run it again for those.")
    return max((OUTCOMES[each.outcome].code for each in results.values()), default=ExitCode.OK)


def _why_missing(queue: "Queue", item_id: str) -> Result:
    from delayqueue.cli.output.endings import story
    from delayqueue.client import cancelling, history

    if near := cancelling.near(queue, item_id):
        return Result("nearId", near_id(near), {"pending": near})
    past = history.look_up(queue, item_id)
    ending: dict[str, object] = {"ending": past.ending} if past.ending else {}
    return Result("notFound", f"not found; {story(past)}", ending)


def _cancel_matching(
    queue: "Queue", tag: str | None, *, dry_run: bool, yes: bool, output: str
) -> ExitCode:
    """Cancels the items with the tag, or with none every item."""
    from delayqueue.client import cancelling

    totals, expected = Counter[str](), None
    if dry_run or not yes or sys.stderr.isatty():
        found = cancelling.count(queue, tag)
        expected = found.cancelled + found.stopped
    if dry_run or expected == 0:
        totals.update(cancelled=found.cancelled, stopped=found.stopped, declared=found.declared)
    else:
        if expected and not yes:
            _confirm(queue, tag, expected)
        totals = _cancel_in_steps(queue, tag, expected)
    show_totals(queue.name, totals, dry_run=dry_run, output=output)
    if tag and not totals.total():
        return no_such_tag(tag)
    return ExitCode.STOPPED if totals["stopped"] else ExitCode.OK


def _confirm(queue: "Queue", tag: str | None, count: int) -> None:
    which = f"with the tag {tag} in {queue.name}" if tag else f"and so empty {queue.name}"
    if not agreed(f"Cancel {counted(count, 'item')} {which}, dead letters included?"):
        raise Failure(ExitCode.FAILED, "nothing was cancelled; in a script, pass --yes")


def _cancel_in_steps(queue: "Queue", tag: str | None, expected: int | None) -> Counter[str]:
    from delayqueue.client import cancelling

    totals = Counter[str]()
    try:
        with progress("Cancelling", expected) as advance:
            for step in cancelling.in_steps(queue, tag):
                totals.update(cancelled=step.cancelled, stopped=step.stopped)
                totals["declared"] = max(totals["declared"], step.declared)  # steps meet the same
                advance(step.cancelled + step.stopped)
    except BaseException:
        if totals.total():
            warn(summary(queue.name, totals, dry_run=False))
            warn("Then it broke off, in a step that may have taken more. Run it again to go on.")
        raise
    return totals
