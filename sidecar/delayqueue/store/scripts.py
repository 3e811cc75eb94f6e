"""Loads Lua scripts, and cuts work into pieces that a script may take at once.

A script says `-- uses: clock, record` to get those files of lua/shared/ and those that they use.
It writes `KEYS.due` for a key, which becomes the literal `KEYS[n]` that some Clusters insist on.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import TypeVar

from delayqueue.item import When
from delayqueue.redis_client.connection import Script

FORMAT = 2  # the newest format that these scripts know

# Redis serves nobody else while a script runs. A script stops at the item that passes MAX_BYTES.
MAX_ITEMS = 500
MAX_BYTES = 1 << 20
MAX_LETTERS = 250  # dead letters, as each takes several commands
BATCH_FROM = 100  # items; a lease this large is kept as one batch, as lua/shared/batches.lua says

# A shard's `due` has two lanes, so that items which keep failing cannot hold up the others. An
# untried item is scored by its due time, and a retry by this plus the time of its next try.
RETRY_LANE = 1 << 48
# The score of a series' next run while it waits for the run before an edit to end.
PARKED = RETRY_LANE - 1

_CONSTANTS = (
    f"local FORMAT, MAX_ITEMS, MAX_BYTES = {FORMAT}, {MAX_ITEMS}, {MAX_BYTES}\n"
    f"local BATCH_FROM, RETRY_LANE, PARKED = {BATCH_FROM}, {RETRY_LANE}, {PARKED}"
)

T = TypeVar("T")


class Lua(Script):
    """A script with its shared parts put in. `roles` names its keys, in the order of KEYS."""

    def __init__(self, source: str, *, fenced: bool = True) -> None:
        names = dict.fromkeys([*(["format"] if fenced else []), *_parts_of(source)])
        self.finds_packed = "packed" in names
        source = "\n".join([_CONSTANTS, *(_read(f"shared/{name}") for name in names), source])
        self.roles = list(dict.fromkeys(re.findall(r"KEYS\.(\w+)", source)))
        super().__init__(
            re.sub(r"KEYS\.(\w+)", lambda key: f"KEYS[{self.roles.index(key[1]) + 1}]", source)
        )

    def keys_from(self, by_role: Mapping[str, str]) -> list[str]:
        return [by_role[role] for role in self.roles]


@cache
def lua(name: str, *, fenced: bool = True) -> Lua:
    # These make the store and record its format, so they cannot depend on it.
    return Lua(_read(name), fenced=fenced and name not in ("open", "amend", "mirror"))


def when_argument(when: When) -> str:
    """The form that `due_at` in lua/shared/clock.lua reads."""
    return f"+{when.ms}" if when.relative else str(when.ms)


def bounded(
    things: Sequence[T], size: Callable[[T], int], *, most: int = MAX_ITEMS
) -> Iterator[Sequence[T]]:
    start = total = 0
    for end, thing in enumerate(things, 1):
        total += size(thing)
        if total >= MAX_BYTES or end - start == most or end == len(things):
            yield things[start:end]
            start, total = end, 0


def _read(name: str) -> str:
    return files(__package__).joinpath("lua", f"{name}.lua").read_text("utf-8")


def _parts_of(source: str) -> Iterator[str]:
    """The shared parts that a source needs, each after those that it needs itself."""
    uses = re.search(r"^-- uses: (.+)$", source, re.MULTILINE)
    for name in uses[1].split(", ") if uses else ():
        yield from _parts_of(_read(f"shared/{name}"))
        yield name
