"""Intervals: an exact length of time, or a step of the calendar. Both count from the first run."""

import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from delayqueue.recurrence.days import month_length
from delayqueue.recurrence.rule import LATEST, Rule, RuleError
from delayqueue.recurrence.zone import DAY, EPOCH_ORDINAL, Zone
from delayqueue.spec import duration

EXAMPLES = '"90s", "1h30m", "1d", "P1W", "P1M" or "P1Y"'

_DAY_MS = DAY * 1000
_MEAN_MONTH_MS = 2_629_746_000
_LEAST_MS = 1000
_MOST_MS = 3653 * _DAY_MS

_COUNT = "([0-9]{1,15})"
_SHORT = re.compile("".join(f"(?:{_COUNT}{unit})?" for unit in ("y", "mo", "w", "d")))
_ISO = re.compile("P" + "".join(f"(?:{_COUNT}{unit})?" for unit in "YMWD"))


@dataclass(frozen=True)
class Exact(Rule):
    """Runs a fixed time apart, whatever the clocks do."""

    ms: int

    def next_after(self, after: int, start: int) -> int | None:
        run = start if after < start else after + self.ms - (after - start) % self.ms
        return run if run < LATEST else None

    def last_until(self, now: int, start: int) -> int | None:
        return None if now < start else now - (now - start) % self.ms


@dataclass(frozen=True)
class Calendar(Rule):
    """Runs at the first run's local time, on its day of the month or the last of a shorter one."""

    months: int
    days: int

    def next_after(self, after: int, start: int) -> int | None:
        run = start
        if after >= start:
            _, run = _around(after, start, self.zone, self.months, self.days)
        return run if run < LATEST else None

    def last_until(self, now: int, start: int) -> int | None:
        return None if now < start else _around(now, start, self.zone, self.months, self.days)[0]


@lru_cache(maxsize=4096)  # series that fall due together mostly ask the same
def _around(time: int, start: int, zone: Zone, months: int, days: int) -> tuple[int, int]:
    """A calendar step's last run at or before `time`, and its first after it."""
    first_day, clock = divmod(zone.wall(start // 1000), DAY)
    first = date.fromordinal(EPOCH_ORDINAL + first_day)

    def run(steps: int) -> int:
        if steps == 0:
            return start  # which may be the second of two equal local times
        years, month = divmod(first.month - 1 + steps * months, 12)
        year, month = first.year + years, month + 1
        day = date(year, month, min(first.day, month_length(year, month))).toordinal()
        wall = (day - EPOCH_ORDINAL + steps * days) * DAY + clock
        return zone.instant(wall) * 1000 + start % 1000

    steps = round((time - start) / (months * _MEAN_MONTH_MS + days * _DAY_MS))
    while (last := run(steps)) > time:
        steps -= 1
    while (following := run(steps + 1)) <= time:
        steps, last = steps + 1, following
    return last, following


def read_every(text: str, zone: Zone) -> Rule:
    """Whole days, weeks, months and years follow the calendar. Anything else is exact."""
    text = re.sub("(?<=[A-Za-z]) | (?=[A-Za-z])", "", text)
    if re.fullmatch("[0-9.]+M", text):
        raise RuleError("every", f'write "{text.lower()}" for minutes, or "P{text}" for months')
    if re.fullmatch("[0-9.]+", text):
        raise RuleError("every", f"a bare number is ambiguous; write it like {EXAMPLES}")
    text = text.upper() if text.startswith(("P", "p")) else text.lower()
    if (match := _SHORT.fullmatch(text) or _ISO.fullmatch(text)) and match.lastindex:
        years, months, weeks, days = map(int, match.groups("0"))
        rule = Calendar(zone, 12 * years + months, 7 * weeks + days)
        _check_length(rule.months * _MEAN_MONTH_MS + rule.days * _DAY_MS)
        return rule
    try:
        ms = duration.milliseconds(text)
    except ValueError:
        raise RuleError("every", f"not an interval; write it like {EXAMPLES}") from None
    _check_length(ms)
    return Exact(zone, ms)


def _check_length(ms: int) -> None:
    if not _LEAST_MS <= ms <= _MOST_MS:
        raise RuleError("every", "must be from 1 second to 10 years")
