"""Counting, redriving and purging dead letters, a bounded page at a time."""

from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import NamedTuple, TypeVar

import msgspec

from delayqueue.item import Choice
from delayqueue.store.keys import NAME_SEPARATOR, full_name
from delayqueue.store.layout import Layout
from delayqueue.store.scripts import MAX_LETTERS
from delayqueue.store.shard import Shard

T = TypeVar("T")

MAX_ERRORS = 1000  # different texts in an answer
MAX_TRACKED = 20_000  # different texts in memory while counting


class Redriven(NamedTuple):
    redriven: int
    blocked: int  # left as dead letters, because their id is pending


class Errors(NamedTuple):
    total: int  # dead letters
    commonest: list[tuple[str, int]]  # last errors, and how many have each
    complete: bool  # no error is left out of those


async def redrive(layout: Layout, choice: Choice) -> Redriven:
    """An id can be pending only once, so the newest of its chosen letters is the one sent."""
    found = redriven = 0
    async for shard, letters in _pages(layout, choice, newest_first=True):
        found += len(letters)
        redriven += await shard.run("redrive", *shard.wake, *letters)
    return Redriven(redriven, found - redriven)


async def purge(layout: Layout, choice: Choice, *, by: str) -> int:
    purged = 0
    async for shard, letters in _pages(layout, choice):
        purged += await shard.run("purge", shard.history.keep_ms, by, *letters)
    return purged


async def once(layout: Layout, request: bytes, kind: type[T], act: Callable[[], Awaitable[T]]) -> T:
    """Runs `act`, unless the request has an Idempotency-Key and has run to its end before."""
    if not request:
        return await act()
    shard = layout.home(request.hex())
    if first := await shard.run("answer", request):
        return msgspec.msgpack.decode(first, type=kind)
    answer = await act()
    await shard.run("answer", request, msgspec.msgpack.encode(answer))
    return answer


async def count_errors(layout: Layout, choice: Choice) -> Errors:
    """Goes through every chosen letter.

    Where errors quote an id or a time, each may be different. The rarest are then forgotten along
    the way, to bound the memory, and a second pass counts the commonest exactly.
    """
    errors, total, has_forgotten = Counter[str](), 0, False
    async for _, letters in _pages(layout, choice):
        total += len(letters)
        errors.update(letters.values())
        if len(errors) > MAX_TRACKED:
            errors, has_forgotten = Counter(dict(errors.most_common(MAX_TRACKED // 2))), True
    complete = len(errors) <= MAX_ERRORS and not has_forgotten
    if has_forgotten:
        kept, errors = dict(errors.most_common(MAX_ERRORS)), Counter()
        async for _, letters in _pages(layout, choice):
            errors.update(error for error in letters.values() if error in kept)
    return Errors(total, errors.most_common(MAX_ERRORS), complete)


async def _pages(
    layout: Layout, choice: Choice, *, newest_first: bool = False
) -> AsyncIterator[tuple[Shard, dict[bytes, str]]]:
    """The chosen letters, as names with their last errors."""
    for shard, low, high in _ranges(layout, choice):
        first, last = (high, low) if newest_first else (low, high)
        while page := await shard.run("letters", first, last, MAX_LETTERS, int(newest_first)):
            errors = ((name, error.decode(errors="replace")) for name, error in page)
            if letters := {name: error for name, error in errors if choice.admits(error)}:
                yield shard, letters
            first = b"(" + page[-1][0]


def _ranges(layout: Layout, choice: Choice) -> Iterator[tuple[Shard, bytes, bytes]]:
    """Where the chosen letters are: the lowest and highest name, as ZRANGEBYLEX takes them."""
    if choice.ids is None:
        yield from ((shard, b"-", b"+") for shard in layout.shards)
    for item_id in dict.fromkeys(choice.ids or ()):
        low = b"[" + full_name(item_id, choice.delivery or "")
        yield layout.home(item_id), low, low + NAME_SEPARATOR
