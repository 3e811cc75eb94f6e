"""Reads a whole cron expression, and settles what Kubernetes, Spring and Quartz disagree on."""

import re

from delayqueue.recurrence import fields
from delayqueue.recurrence.cron import Cron
from delayqueue.recurrence.days import Days
from delayqueue.recurrence.fields import Field, month_days, numbers, week_days
from delayqueue.recurrence.pattern import Pattern
from delayqueue.recurrence.rule import RuleError
from delayqueue.recurrence.zone import Zone

DIALECTS = ("spring", "quartz")
MACROS = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * SUN",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}

_CRONTAB = "crontab"  # five fields, as Kubernetes reads them
_WEEKS = {_CRONTAB: fields.CRONTAB_WEEK, "spring": fields.SPRING_WEEK, "quartz": fields.QUARTZ_WEEK}


def read_cron(text: str, zone: Zone, dialect: str | None) -> Cron:
    if text.startswith("@"):
        if text.lower() not in MACROS:
            raise RuleError("cron", f'"{text}" is unknown; use {", ".join(MACROS)} or @every')
        text, dialect = MACROS[text.lower()], None
    words = text.upper().split()
    dialect = _dialect_of(words, dialect)
    if dialect == _CRONTAB:
        words.insert(0, "0")
    second, minute, hour, day, month, weekday, year = [*words, "*"][:7]
    wraps = dialect in ("quartz", None)
    pattern = Pattern(
        seconds=numbers(second, fields.SECOND, wraps=wraps),
        minutes=numbers(minute, fields.MINUTE, wraps=wraps),
        hours=numbers(hour, fields.HOUR, wraps=wraps),
        months=numbers(month, fields.MONTH, wraps=wraps),
        days=Days(
            month_days(day, wraps=wraps),
            week_days(weekday, _week_of(weekday, dialect), wraps=wraps),
            either=_takes_either(day, weekday, dialect),
        ),
        years=() if year == "*" else numbers(year, fields.YEAR, wraps=False),
    )
    if pattern.first_from(0) is None:
        months = "those months" if year == "*" else f"in {year}, those months"
        raise RuleError("cron", f"can never fire: {months} have no such day; L is the last day")
    return Cron(zone, pattern, both_hours=_repeats_within_day(pattern, second, minute, hour))


def _dialect_of(words: list[str], given: str | None) -> str | None:
    """Whose rules apply. With None, only what Spring and Quartz read alike is taken."""
    if not 5 <= len(words) <= 7:
        forms = 'five, like "30 2 * * *", or six with seconds first'
        raise RuleError("cron", f"has {len(words)} field{'s' * (len(words) != 1)}; give {forms}")
    if len(words) == 5:
        if given:
            cause = f"{given} has six fields, and this expression has five"
            raise RuleError("dialect", f"{cause}; put seconds first, or leave dialect out")
        return _CRONTAB
    if any("?" in word for place, word in enumerate(words) if place not in (3, 5)):
        remedy = "if this is from AWS, with the year last, put a 0 in front for the seconds"
        raise RuleError("cron", f"? belongs in a day field, the fourth or sixth; {remedy}")
    if len(words) == 6 and re.match("[12][0-9]{3}", words[5]):
        raise RuleError("cron", "the sixth field is a year; put a 0 in front for the seconds")
    if len(words) == 7 and given == "spring":
        raise RuleError("dialect", "spring has no seventh field; drop the year, or use quartz")
    return "quartz" if len(words) == 7 and "?" in words else given


def _week_of(weekday: str, dialect: str | None) -> Field:
    """How the days of the week are numbered."""
    if dialect in ("spring", None) and re.search("(SUN|7)-(SUN|7)", weekday):
        raise RuleError("cron", f'Spring reads "{weekday}" as the whole week; write SUN or *')
    if dialect:
        return _WEEKS[dialect]
    # A number, a bare L, or a step with no end: each depends on where the week starts.
    if re.search(r"(^|[,-])[0-9]|(^|,)(L(,|$)|[^,-]*/0*[2-7])", weekday):
        cause = f'the day of the week "{weekday}" is ambiguous: Spring counts from Monday'
        remedy = "set dialect to spring or quartz, or list the days by name, such as MON,WED,FRI"
        raise RuleError("dialect", f"{cause} and Quartz from Sunday; {remedy}")
    return fields.QUARTZ_WEEK


def _takes_either(day: str, weekday: str, dialect: str | None) -> bool:
    """Whether a day need match only one of the two day fields."""
    if _is_open(day) or _is_open(weekday) or dialect == "spring":
        return False
    if dialect == _CRONTAB:
        return True
    if dialect == "quartz":
        raise RuleError("cron", "sets both day fields, which Quartz refuses; put ? in one of them")
    cause = "both day fields are set, which Kubernetes reads as either and Spring as both"
    remedy = "write five fields for either, or set dialect to spring for both"
    raise RuleError("dialect", f"{cause}; {remedy}")


def _is_open(text: str) -> bool:
    return any(term in ("*", "?", "*/1", "?/1") for term in text.split(","))


def _repeats_within_day(pattern: Pattern, *texts: str) -> bool:
    """Whether it gives a rate, with a * or a step, and not particular times of the day."""
    clock = zip(texts, (pattern.seconds, pattern.minutes, pattern.hours), strict=True)
    return len(pattern.hours) == 24 or any(
        len(values) > 1 and re.search("[*?/]", text) for text, values in clock
    )
