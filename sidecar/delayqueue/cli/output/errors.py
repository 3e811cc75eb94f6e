"""The command line's words for a queue's problems, chosen by their `code` and `field`."""

from delayqueue.cli.output.terminal import warn
from delayqueue.client.failure import ExitCode, Failure

# The option that sets each field of the API.
OPTIONS = {
    "delay": "--delay",
    "at": "--at",
    "key": "--key",
    "headers": "--header",
    "expireAfter": "--expire-after",
    "contentType": "--content-type",
    "tag": "--tag",
    "tags": "--tag",
    "repeat": "--cron or --every",
    "repeat.cron": "--cron",
    "repeat.every": "--every",
    "repeat.timeZone": "--time-zone",
    "repeat.dialect": "--dialect",
    "repeat.until": "--until",
    "repeat.count": "--count",
    "repeat.catchUp": "--catch-up",
    "step": "--ahead",
    "dryRun": "--dry-run",
    "includeEnded": "--include-ended",
}


def describe(failure: Failure) -> str:
    """The failure's message, after the option that the queue refused, if there is one."""
    option = OPTIONS.get(failure.problem.field or "") if failure.problem else None
    if failure.is_too_old_for("tag", "tags", "repeat", "contentType"):
        return too_old(str(option))
    return f"the queue refused {option}: {failure}" if option else str(failure)


def too_old(feature: str) -> str:
    return f"the queue's pod or sidecar is too old for {feature}; upgrade it. Nothing has changed"


def no_such_tag(tag: str) -> ExitCode:
    warn(f"No item has the tag {tag}.")
    return ExitCode.NOT_FOUND


def near_id(pending: str | None) -> str:
    return f'no such item, but "{pending}" is pending; give the id as it is, with no URL encoding'


def about_item(item_id: str, failure: Failure) -> Failure:
    """The failure of a request for one item, with the remedy as a command."""
    from delayqueue.protocol.problems import Code

    if not failure.problem or failure.problem.field != "id":
        return failure
    replace = "`schedule --replace` schedules it anew"
    match failure.problem.code:
        case Code.NEAR_ID:
            cause = near_id(failure.problem.id)
        case Code.IN_FLIGHT:
            cause = f"is being sent now; {replace}"
        case Code.DEAD_LETTER:
            cause = f"is a dead letter; `redrive` sends it again, and {replace}"
        case None if failure.code is ExitCode.CONFLICT:  # an older pod gives no code
            cause = f"is being sent now, or is a dead letter; {replace}"
        case _:
            cause = str(failure)
    return Failure(failure.code, f"{item_id}: {cause}")
