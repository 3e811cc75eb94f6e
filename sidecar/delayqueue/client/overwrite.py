"""Keeps an export from replacing a backup with less: after a loss, or with one tag's items."""

from pathlib import Path
from typing import IO

import msgspec

from delayqueue.client import lines
from delayqueue.client.export import ExportPage, read_first_page
from delayqueue.client.failure import ExitCode, Failure
from delayqueue.client.queue import Queue
from delayqueue.client.restore import Run, check
from delayqueue.protocol.export_lines import Origin


class _Tagged(msgspec.Struct):
    tags: tuple[str, ...] = ()


def first_page(queue: Queue, path: Path, *, tag: str | None = None) -> ExportPage | None:
    """Raises unless an export may replace the file.

    Returns the page that it judged by, if any. An export that goes on from there is of that store.
    """
    if not path.is_file():
        return None
    with path.open("rb") as file:
        if tag and not _has_only(tag, file):
            raise Failure(
                ExitCode.FAILED,
                f"{path} is left as it was: it holds more than items with the tag {tag}. "
                "Export to another file, or pass --force to replace it",
            )
        if not (origin := _origin(file)):
            return None
        page = read_first_page(queue, tag=tag)
        if not (cause := _why_in_doubt(origin, page)):
            return page
        if _is_restored(queue, file):
            # The restore may have ended after the first reading.
            again = read_first_page(queue, tag=tag)
            if again.store_id == page.store_id:
                return again
    raise Failure(
        ExitCode.FAILED,
        f"{path} is left as it was: {cause}, and the file has items that the queue lacks. "
        "Import it first, export to another file, or pass --force to replace it",
    )


def _has_only(tag: str, file: IO[bytes]) -> bool:
    """Whether every line is an item with the tag."""
    decode = msgspec.json.Decoder(_Tagged).decode
    try:
        return all(tag in decode(line.text).tags for line in lines.read(file))
    except (Failure, msgspec.DecodeError, UnicodeError, RecursionError):
        return False


def _origin(file: IO[bytes]) -> Origin | None:
    """None if the file is empty, or is no backup."""
    try:
        file.seek(0)
        for line in lines.read(file):
            return lines.check(line)
    except Failure:
        pass
    return None


def _why_in_doubt(origin: Origin, page: ExportPage) -> str | None:
    if page.store_id in (None, origin.store_id):
        return None
    if origin.queue not in (None, page.queue):
        return f"it is a backup of {origin.queue}, not of {page.queue}"
    if page.lost_at:
        return f"Redis lost the queue's items at {page.lost_at}"
    if origin.store_id:
        return "it is a backup of another store, so Redis was emptied since or is another Redis"
    return None


def _is_restored(queue: Queue, file: IO[bytes]) -> bool:
    """Whether an import would add nothing, as each id is pending or is known to have ended."""
    try:
        file.seek(0)
        run = Run(queue, file, check(file, lambda _: None), dry_run=True)
        return all(result.status != 201 for _, result in run.send())
    except Failure as failure:
        if failure.code is not ExitCode.BAD_INPUT:
            raise
        return False  # a damaged backup may still be the only one
