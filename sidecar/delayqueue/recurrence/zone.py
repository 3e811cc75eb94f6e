"""Time zones, from the tzdata package alone, so that pods agree whatever their system has.

Times here are in seconds. An instant counts from the epoch. A wall time is what the zone's clocks
show, counted as if it were UTC.
"""

from bisect import bisect_left
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from typing import NamedTuple

DAY = 86_400

_EPOCH = datetime(1970, 1, 1)
_SECOND = timedelta(seconds=1)
EPOCH_ORDINAL = _EPOCH.toordinal()


class Change(NamedTuple):
    """A change of the clocks: its instant, and the offsets from UTC on either side."""

    at: int
    before: int
    after: int


@dataclass(frozen=True, eq=False)
class Zone:
    """Turns instants into wall times and back. `load` makes only one for each name."""

    name: str
    info: tzinfo = field(repr=False)

    def wall(self, instant: int) -> int:
        return instant + self._offset(datetime.fromtimestamp(instant, self.info))

    def instant(self, wall: int) -> int:
        """When the clocks first show `wall`, or the end of the gap if they skip it."""
        instant = wall - self._offset(_EPOCH + _SECOND * wall)
        if self.wall(instant) != wall and (change := self.change_around(wall)):
            return change.at
        return instant

    def change_around(self, wall: int) -> Change | None:
        """The change that skips or repeats `wall`, if one does."""
        local = _EPOCH + _SECOND * wall
        before, after = self._offset(local), self._offset(local.replace(fold=1))
        if before == after:
            return None
        span = range(wall - max(before, after), wall - min(before, after) + 1)
        index = bisect_left(span, True, key=lambda instant: self.wall(instant) - instant == after)
        return Change(span[index], before, after)

    def show(self, epoch_ms: int) -> str:
        second, ms = divmod(epoch_ms, 1000)
        # RFC 3339 cannot write an offset with seconds, which some zones had until 1972.
        info = UTC if (self.wall(second) - second) % 60 else self.info
        local = datetime.fromtimestamp(second, info).replace(microsecond=ms * 1000)
        text = local.isoformat(timespec="milliseconds" if ms else "seconds")
        return text.replace("+00:00", "Z") if info is UTC else text

    def _offset(self, local: datetime) -> int:
        offset = self.info.utcoffset(local)
        return offset.days * DAY + offset.seconds if offset else 0


UNIVERSAL = Zone("UTC", UTC)


@cache
def names() -> dict[str, str]:
    """Every IANA name, by its lower case."""
    from importlib.resources import files

    listed = files("tzdata").joinpath("zones").read_text().split()
    return {name.lower(): name for name in listed if name != "Factory"}


@cache
def load(name: str) -> Zone:
    """The zone with one of `names`."""
    from importlib.resources import files
    from zoneinfo import ZoneInfo

    if name in ("UTC", "Etc/UTC"):
        return UNIVERSAL
    with files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as file:
        return Zone(name, ZoneInfo.from_file(file, key=name))
