"""delayqueue schedule"""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from delayqueue.cli.checks import check, when
from delayqueue.cli.options import At, Cron, Delay, Dialect, Every, Output, TimeZone, reading
from delayqueue.cli.output.errors import OPTIONS, about_item
from delayqueue.cli.output.terminal import say, write_json
from delayqueue.client.failure import ExitCode, Failure, bad_input

if TYPE_CHECKING:
    from delayqueue.client.queue import Queue


def schedule(
    queue: "Queue",
    *,
    item_id: Annotated[
        str | None, Option("--id", metavar="ID", help="Your own key. By default a random one.")
    ] = None,
    delay: Delay = None,
    at: At = None,
    body: Annotated[str | None, Option(metavar="TEXT", help="Delivered as typed.")] = None,
    body_file: Annotated[
        Path | None, Option(metavar="FILE", help="Any bytes. - is standard input.")
    ] = None,
    content_type: Annotated[
        str | None, Option(metavar="TYPE", help="By default, one that is true of the body.")
    ] = None,
    key: Annotated[str | None, Option(metavar="TEXT", help="The broker's message key.")] = None,
    header: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="For the sink. May be repeated.")
    ] = None,
    expire_after: Annotated[
        str | None,
        Option(metavar="DURATION", help="A dead letter if not sent this long after due."),
    ] = None,
    tag: Annotated[
        list[str] | None, Option(metavar="TEXT", help="To list and cancel it by. Up to 8.")
    ] = None,
    cron: Cron = None,
    every: Every = None,
    time_zone: TimeZone = None,
    dialect: Dialect = None,
    until: Annotated[str | None, Option(metavar="TIME", help="No run is later than this.")] = None,
    count: Annotated[int | None, Option(min=1, metavar="N", help="The most runs.")] = None,
    catch_up: Annotated[
        Literal["all", "latest"] | None, Option(help="Which missed runs are sent; all by default.")
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Replace an item with this id.")] = False,
    output: Output = "table",
) -> ExitCode:
    """Schedule an item. With --cron or --every it repeats, and --delay or --at is its start.

    $ delayqueue schedule first --id order-1 --delay 30m --body '{"total": 19.90}'
    $ echo close | delayqueue schedule first --delay 1h --body-file -
    $ delayqueue schedule first --id nightly --cron '0 3 * * *' --body settle
    $ delayqueue schedule first --every P1M --tag user:42 --body renew
    """
    import msgspec

    from delayqueue.cli.output import endings, tables
    from delayqueue.client.history import Past
    from delayqueue.client.queue import item_path
    from delayqueue.protocol.ids import new_id
    from delayqueue.protocol.problems import Code
    from delayqueue.protocol.requests import read_item
    from delayqueue.protocol.schema import ShownEnding

    item_id = new_id() if item_id is None else item_id
    path = item_path(item_id)
    item = {"id": item_id, "key": key, "headers": _headers(header), "expireAfter": expire_after}
    rule = {"cron": cron, "every": every, "timeZone": time_zone, "dialect": dialect}
    timing = _timing(delay, at, {**rule, "until": until, "count": count, "catchUp": catch_up})
    tags = {"tags": tag} if tag else {}  # an older pod refuses the field
    request = {**item, **tags, **timing, **_body(body, body_file)}
    if content_type:  # an older pod refuses the field, even if it is null
        request["contentType"] = content_type
    check(request, read_item)
    try:
        method, path = ("PUT", path) if replace else ("POST", "/items")
        answer = queue.call(method, path, dict[str, msgspec.Raw], request)
    except Failure as failure:
        code = failure.problem and failure.problem.code  # an older pod gives none
        if failure.code is ExitCode.CONFLICT and code in (Code.ID_TAKEN, None):
            raise Failure(failure.code, _taken(queue, item_id)) from None
        if code == Code.NEAR_ID:
            raise about_item(item_id, failure) from None
        if failure.code is ExitCode.UNREACHABLE:
            raise Failure(failure.code, f"{failure} (to try again, use --id {item_id})") from None
        raise
    if output == "json":
        write_json(answer.json + b"\n")
    elif "outcome" in answer.value:
        story = endings.story(Past(msgspec.json.decode(answer.json, type=ShownEnding)))
        why = "the series has ended" if cron or every else "history.dedupe uses an id once"
        say(f"{item_id}: not scheduled, since {why} and {story}")
    else:
        shown = msgspec.json.decode(answer.json, type=tables.Shown)
        again = "replaced" if replace else "was already scheduled"
        done = "scheduled" if answer.status == 201 else again
        say(f"{item_id}: {done}, due {tables.due(shown)}")
        if shown.repeat:
            say(f"It repeats: {tables.rule(shown.repeat)}")
    return ExitCode.OK


def _taken(queue: "Queue", item_id: str) -> str:
    from delayqueue.cli.output import tables
    from delayqueue.client.queue import item_path

    due = ""
    with suppress(Failure):
        pending = queue.call("GET", item_path(item_id), tables.Shown).value
        due = f", due {tables.due(pending)}"
    return (
        f"{item_id} is pending with another body or time{due}; --replace replaces it, "
        "`reschedule` moves it, and a further item needs an --id of its own"
    )


def _timing(delay: str | None, at: str | None, repeat: dict[str, object]) -> dict[str, object]:
    """A series needs no start."""
    given = {name: value for name, value in repeat.items() if value is not None}
    if not given:
        return {**when(delay, at)}
    for name, value in given.items():
        if not str(value).strip():  # an unset variable must not change what the series means
            raise bad_input(f"{OPTIONS[f'repeat.{name}']}: cannot be empty")
    if not given.keys() & {"cron", "every"}:
        raise bad_input(f"{OPTIONS[f'repeat.{next(iter(given))}']} needs --cron or --every")
    if given.keys() >= {"cron", "every"}:
        raise bad_input("give only one of --cron and --every")
    return {"repeat": given, **({} if delay is None and at is None else when(delay, at))}


def _body(text: str | None, file: Path | None) -> dict[str, str | bytes]:
    from delayqueue.protocol.schema import MAX_BODY

    if text is not None and file is None:
        body = os.fsencode(text)
    elif file is not None and text is None:
        with reading(file) as stream:
            body = stream.read(MAX_BODY + 1)
    else:
        raise bad_input("give exactly one of --body and --body-file")
    if len(body) > MAX_BODY:
        raise bad_input("the body is over 1 MiB; store it elsewhere and send a reference")
    try:
        return {"body": body.decode()}
    except UnicodeDecodeError:
        return {"bodyBase64": body}


def _headers(given: list[str] | None) -> dict[str, str]:
    headers: dict[str, str] = {}
    for each in given or ():
        name, equals, value = each.partition("=")
        if not equals or ":" in name:
            raise bad_input("--header: write it like tenant=eu")
        if name in headers:
            raise bad_input(f"--header: {name} is given twice, which is ambiguous; give it once")
        headers[name] = value
    return headers
