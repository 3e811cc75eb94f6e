"""What a cancel did, or would do."""

from collections import Counter
from typing import NamedTuple

from delayqueue.cli.output.terminal import counted, say, say_json, warn
from delayqueue.client.failure import ExitCode


class Outcome(NamedTuple):
    code: ExitCode
    words: str


OUTCOMES = {
    "cancelled": Outcome(
        ExitCode.OK,
        "cancelled; what was pending never reached the sink, but any past runs may have",
    ),
    "stopped": Outcome(
        ExitCode.STOPPED, "stopped; it may have been sent, and no further send starts"
    ),
    "notFound": Outcome(ExitCode.NOT_FOUND, "not found"),
    "nearId": Outcome(ExitCode.CONFLICT, "a mangled form of a pending id"),
    "declared": Outcome(ExitCode.CONFLICT, "left alone; remove it from spec.schedules"),
}


class Result(NamedTuple):
    """What became of one id."""

    outcome: str
    words: str
    fields: dict[str, object]  # for -o json

    @classmethod
    def of(cls, outcome: str, *, dry_run: bool) -> "Result":
        words = f"would be {outcome}" if dry_run and outcome in ("cancelled", "stopped") else None
        return cls(outcome, words or OUTCOMES[outcome].words, {})


def show_results(queue: str, results: dict[str, Result], *, dry_run: bool, output: str) -> None:
    totals = Counter(each.outcome for each in results.values())
    if output == "json":
        rows = [{"id": key, "outcome": one.outcome, **one.fields} for key, one in results.items()]
        say_json({"results": rows, "cancelled": totals["cancelled"], "stopped": totals["stopped"]})
        return
    say(*(f"{item_id}: {each.words}" for item_id, each in results.items()))
    if len(results) != 1:  # on stderr, so that stdout is a line for each id
        warn(summary(queue, totals, dry_run=dry_run))


def show_totals(queue: str, totals: Counter[str], *, dry_run: bool, output: str) -> None:
    if output == "json":
        say_json({name: totals[name] for name in ("cancelled", "stopped", "declared")})
    else:
        say(summary(queue, totals, dry_run=dry_run))


def summary(queue: str, totals: Counter[str], *, dry_run: bool) -> str:
    verbs = ("would cancel", "stop", "leave") if dry_run else ("cancelled", "stopped", "left")
    cancel, stop, leave = verbs
    parts = [f"{cancel} {counted(totals['cancelled'], 'item')}"]
    if stopped := totals["stopped"]:
        parts.append(f"{stop} {stopped:,} that may have been sent")
    if declared := totals["declared"]:
        parts.append(f"{leave} {declared:,} of spec.schedules alone")
    missing = totals["notFound"] + totals["nearId"]
    return f"{queue}: {', and '.join(parts)}{f'; {missing:,} not found' if missing else ''}."
