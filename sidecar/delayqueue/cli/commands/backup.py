"""delayqueue export and import"""

import os
import sys
from collections import Counter
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

from typer import Argument, Option

from delayqueue.cli.checks import one_tag
from delayqueue.cli.csv_options import Column, Encoding, TimeZone, csv_reading
from delayqueue.cli.options import Output, WithTag, reading, seconds
from delayqueue.cli.output.errors import no_such_tag
from delayqueue.cli.output.terminal import counted, progress, say, say_json, warn, write_json
from delayqueue.client.failure import ExitCode, Failure

if TYPE_CHECKING:
    from delayqueue.client.csv_file import Reading
    from delayqueue.client.queue import Queue
    from delayqueue.client.restore import Checked, Run
    from delayqueue.spec.report import Report

RetryFor = Annotated[str, Option(metavar="DURATION", help="How long an outage may last.")]

# What can become of a line, by its name in -o json.
_BY_STATUS = {201: "imported", 200: "alreadyThere", 409: "conflicts"}
_NOT_IMPORTED = {
    "alreadyThere": "already there",
    "conflicts": "left out as conflicts",
    "ended": "passed over as ended",
}


def export(
    queue: "Queue",
    *,
    file: Annotated[
        Path, Option("--file", "-f", metavar="FILE", help="- is standard output.")
    ] = Path("-"),
    tags: WithTag = None,
    force: Annotated[
        bool, Option("--force", help="Replace the file, whatever items it holds.")
    ] = False,
    retry_for: RetryFor = "2m",
) -> ExitCode:
    """Write every item and dead letter as JSON Lines.

    $ delayqueue export first -f first.jsonl
    $ delayqueue export first | gzip > first.jsonl.gz
    $ delayqueue export first --tag user:42
    """
    from delayqueue.client import overwrite
    from delayqueue.client.export import export, whole_file

    queue.retry_for = seconds(retry_for, "--retry-for")
    to_stdout = file in (Path("-"), Path("/dev/stdout"))  # or a file behind >> would be replaced
    wanted = sys.stderr.isatty() and not (to_stdout and sys.stdout.isatty())
    tag = one_tag(tags)
    size = queue.count_tagged(tag) if tag else _size(queue) if wanted else None
    if tag and not size:
        return no_such_tag(tag)
    first = None if to_stdout or force else overwrite.first_page(queue, file, tag=tag)
    with (
        nullcontext(write_json) if to_stdout else whole_file(file) as write,
        progress("Exporting", size, wanted=wanted) as advance,
    ):
        count = export(queue, write, advance, tag=tag, first=first)
    warn(f"Exported {counted(count, 'item')}.")
    queue.retry_for = 0  # the backup is whole, whatever happens now
    report = _report(queue)
    if report and report.in_redisson and not tag:
        warn(f"Not in this backup: {counted(report.in_redisson, 'item')} still in Redisson's keys.")
    if report and report.store_lost:
        warn(f"Redis lost the queue's items at {report.store_lost.at}; this is what it holds now.")
    return ExitCode.OK


def restore(
    queue: "Queue",
    file: Annotated[Path, Argument(metavar="FILE", help="JSON Lines or CSV. - is standard input.")],
    *,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would happen.")] = False,
    include_ended: Annotated[
        bool,
        Option(
            "--include-ended",
            help="Also bring back what was delivered or cancelled, a series' runs included.",
        ),
    ] = False,
    column: Column = None,
    time_zone: TimeZone = None,
    encoding: Encoding = None,
    retry_for: RetryFor = "2m",
    output: Output = "table",
) -> ExitCode:
    """Load an export, or new items as JSON Lines or CSV. If interrupted, run it again.

    $ delayqueue import first first.jsonl --dry-run
    $ delayqueue import first first.jsonl
    $ gunzip < first.jsonl.gz | delayqueue import first -
    """
    from delayqueue.client.restore import Run

    queue.retry_for = seconds(retry_for, "--retry-for")
    with ExitStack() as stack:
        source, checked = _check(stack, file, csv_reading(column, time_zone, encoding))
        if not checked.items:
            warn("The file holds no items: it is the backup of an empty queue, or no backup.")
        _warn_of_other_queues(queue, checked)
        run = Run(queue, source, checked, dry_run, include_ended)
        if include_ended:
            run.forget()  # or it would pass over whatever an interrupted import has had
        counts = _send_until_whole(run)

    if output == "json":
        say_json({name: counts[name] for name in ("imported", *_NOT_IMPORTED)})
    else:
        rest = [
            f"{counts[name]:,} {words}" for name, words in _NOT_IMPORTED.items() if counts[name]
        ]
        added = f"{'Would import' if dry_run else 'Imported'} {counted(counts['imported'], 'item')}"
        say(f"{', '.join([added, *rest])}.")
        if counts["ended"]:
            say("--include-ended brings back what was delivered, cancelled or purged.")
    return ExitCode.CONFLICT if counts["conflicts"] else ExitCode.OK


def _report(queue: "Queue") -> "Report | None":
    from delayqueue.spec.report import Report

    try:
        return queue.call("GET", "?steps=0", Report).value
    except Failure:
        return None  # the export or import itself will meet the error and report it


def _size(queue: "Queue") -> int | None:
    """About how many items an export will hold."""
    if not (report := _report(queue)):
        return None
    counts = report.scheduled, report.due, report.in_flight, report.dead
    return sum(count or 0 for count in counts) - (report.in_redisson or 0) or None


def _warn_of_other_queues(queue: "Queue", checked: "Checked") -> None:
    if checked.queues and (report := _report(queue)):
        ours = f"{report.namespace}/{report.name}"
        if others := sorted(checked.queues - {ours}):
            warn(f"Warning: the file was exported from {' and '.join(others)}, and this is {ours}.")


def _check(stack: ExitStack, file: Path, as_csv: "Reading") -> tuple[IO[bytes], "Checked"]:
    """The file as JSON Lines that can be read again, and what checking all of it found."""
    from delayqueue.client.restore import check

    source = stack.enter_context(reading(file))
    is_plain_file = file != Path("-") and file.is_file()
    try:
        source = _as_lines(stack, source, as_csv, is_plain_file=is_plain_file)
        size = source.seek(0, os.SEEK_END)
        source.seek(0)
        with progress("Checking", size) as advance:
            return source, check(source, advance)
    except Failure as failure:
        raise Failure(failure.code, f"nothing was imported: {failure}") from None


def _as_lines(
    stack: ExitStack, source: IO[bytes], as_csv: "Reading", *, is_plain_file: bool
) -> IO[bytes]:
    from delayqueue.client import csv_file, lines

    if not is_plain_file:
        pipe, source = source, _scratch(stack)
        lines.copy(pipe, source)
        source.seek(0)
    head = source.read(csv_file.HEAD)
    source.seek(0)
    if not (any(as_csv) or csv_file.is_csv(head)):
        return source
    converted = _scratch(stack)
    if left_out := csv_file.convert(source, converted, as_csv):
        warn(f"Warning: these columns give no field, and are left out: {', '.join(left_out)}.")
    return converted


def _scratch(stack: ExitStack) -> IO[bytes]:
    import tempfile

    return stack.enter_context(tempfile.TemporaryFile())


def _send_until_whole(run: "Run") -> Counter[str]:
    """Sends the file, and once more if Redis has lost any of it by the end."""
    for is_last in False, True:
        counts, lost = _send(run), run.count_lost()
        run.forget()
        if not lost:
            return counts
        loss = f"Redis lost {lost:,} of the {run.checked.items:,} items during the import"
        if not is_last:
            warn(f"{loss}, so the file is sent again.")
    raise Failure(ExitCode.FAILED, f"{loss}; run it again once Redis keeps its data")


def _send(run: "Run") -> Counter[str]:
    counts, total = Counter[str](), run.checked.items
    try:
        with progress("Comparing" if run.dry_run else "Importing", total) as advance:
            for number, result in run.send():
                counts["ended" if result.ended else _BY_STATUS[result.status]] += 1
                advance(1)
                if result.status == 409:
                    warn(f"line {number}: {result.id} is pending with another body or time")
    except (Failure, KeyboardInterrupt):
        if counts and not run.dry_run:
            done = f"{counts.total():,} of {total:,}"
            warn(f"Stopped after {done} items. Run the same import again to go on from there.")
        raise
    return counts
