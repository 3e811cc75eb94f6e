"""A cron expression in a time zone: what happens to its runs when the clocks change."""

from dataclasses import dataclass, field

from delayqueue.recurrence.pattern import Pattern
from delayqueue.recurrence.rule import EARLIEST, LATEST, Rule

_NEVER = LATEST // 1000


@dataclass(slots=True)
class _Lull:
    """A run, and an earlier second since which there is no other."""

    since: int = 0
    run: int = 0


@dataclass(frozen=True)
class Cron(Rule):
    """Runs when the zone's clocks show a time that the pattern matches."""

    pattern: Pattern
    both_hours: bool  # it runs again in the hour that comes twice
    # The last answer of each method, since items that fall due together ask the same question.
    _ahead: _Lull = field(default_factory=_Lull, compare=False, repr=False)
    _behind: _Lull = field(default_factory=_Lull, compare=False, repr=False)

    def next_after(self, after: int, start: int) -> int | None:
        second, lull = after // 1000, self._ahead
        if not lull.since <= second < lull.run:
            lull.since, lull.run = second, self._next(second)
        return lull.run * 1000 if lull.run < _NEVER else None

    def last_until(self, now: int, start: int) -> int | None:
        """Looks ever further back for any run, then halves the time between it and `now`."""
        end, reach = min(now // 1000, _NEVER - 1), 1
        if self._behind.since <= end < self._behind.run:
            return self._behind.since * 1000
        while (run := self._next(max(end - reach, EARLIEST // 1000))) > end:
            if end - reach <= EARLIEST // 1000:
                return None
            reach *= 16
        while (following := self._next(run)) <= end:
            middle = (following + end) // 2
            later = self._next(middle)
            run, end = (later, end) if later <= end else (following, middle)
        self._behind.since, self._behind.run = run, following
        return run * 1000

    def _next(self, instant: int) -> int:
        """The first run after `instant`, in seconds."""
        wall = self.zone.wall(instant) + 1
        if change := self.zone.change_around(wall - 1):  # the clocks show this time twice
            end = change.at + change.before
            if instant < change.at and (match := self._match(wall)) < end:
                return match - change.before
            again = max(instant + 1, change.at) + change.after
            if self.both_hours and (match := self._match(again)) < end:
                return match - change.after
            wall = end
        match = self._match(wall)
        # What runs every hour keeps its pace over a skipped hour, so there is no run to make up.
        gap = self.zone.change_around(match) if len(self.pattern.hours) == 24 else None
        if gap and gap.after - gap.before == 3600:
            match = self._match(gap.at + gap.after)
        return self.zone.instant(match) if match < _NEVER else _NEVER

    def _match(self, wall: int) -> int:
        match = self.pattern.first_from(wall)
        return _NEVER if match is None else match
