"""What each way of writing a schedule means, and what is refused."""

from contextlib import suppress
from random import Random

import pytest

from delayqueue.recurrence import RuleError, rule_of
from delayqueue.util import times
from tests.recurrence.expressions import MONTHS, WEEKDAYS, field

NOW = times.parse("2030-01-01T00:00:00Z")  # a Tuesday


def rule(cron=None, every=None, zone=None, dialect=None):
    return rule_of(cron, every, zone, dialect)


def shown(rule, start, count):
    start = times.parse(start)
    return [rule.show(run) for run in rule.runs_after(start, start, count)]


@pytest.mark.parametrize(
    ("cron", "dialect", "days"),
    [
        ("0 0 * * 1", None, "01-07 01-14"),
        ("0 0 0 * * 1", "spring", "01-07 01-14"),
        ("0 0 0 ? * 1", "quartz", "01-06 01-13"),
        ("0 0 0 ? * 1 *", None, "01-06 01-13"),
        ("0 0 * * 6-7", None, "01-05 01-06 01-12"),
        ("0 0 * * SAT-SUN", None, "01-05 01-06 01-12"),
        ("0 0 0 * * SUN-MON", "spring", "01-06 01-07 01-13"),
        ("0 0 0 * * 0-1", "spring", "01-06 01-07 01-13"),
        ("0 0 0 * * */2", "spring", "01-02 01-04 01-06 01-07"),
        ("0 0 0 ? * */2", "quartz", "01-03 01-05 01-06 01-08"),
        ("0 0 13 * FRI", None, "01-04 01-11 01-13"),
        ("0 0 0 13 * FRI", "spring", "09-13 12-13"),
        ("0 0 0 1W,L 6 *", None, "06-03 06-30"),
        ("0 0 0 31W * ?", None, "01-31 03-29 05-31"),
        ("0 0 0 L-30 * ?", None, "03-01 05-01"),
        ("0 0 * * 5#5", None, "03-29 05-31"),
        ("0 0 * april,july 5L", None, "04-26 07-26"),
    ],
)
def test_the_days_that_an_expression_picks(cron, dialect, days):
    runs = shown(rule(cron, dialect=dialect), "2030-01-01T00:00:00Z", len(days.split()))
    assert runs == [f"2030-{day}T00:00:00Z" for day in days.split()]


def test_a_rare_day_is_found_across_a_century():
    leap_monday = rule("0 0 0 29 2 MON", dialect="spring")
    assert shown(leap_monday, "2072-03-01T00:00:00Z", 1) == ["2112-02-29T00:00:00Z"]


def test_a_year_bounds_the_runs_at_both_ends():
    once = rule("0 0 0 1 1 ? 2030")
    assert (once.last_until(NOW - 1, 0), once.next_after(0, 0)) == (None, NOW)
    assert (once.last_until(2 * NOW, 0), once.next_after(NOW, 0)) == (NOW, None)


def test_the_31st_comes_back_after_february():
    runs = shown(rule(every="P1M", zone="Asia/Shanghai"), "2032-01-31T07:00:00+08:00", 3)
    assert runs == [f"2032-{day}T07:00:00+08:00" for day in ("02-29", "03-31", "04-30")]
    runs = shown(rule(every="1y"), "2032-02-29T00:00:00.250Z", 4)
    assert runs[2:] == ["2035-02-28T00:00:00.250Z", "2036-02-29T00:00:00.250Z"]


@pytest.mark.parametrize(("every", "hour"), [("1d", 12), ("P1D", 12), ("24h", 13), ("PT24H", 13)])
def test_a_day_follows_the_calendar_and_24_hours_do_not(every, hour):
    runs = shown(rule(every=every, zone="Europe/Berlin"), "2030-03-30T12:00:00+01:00", 1)
    assert runs == [f"2030-03-31T{hour}:00:00+02:00"]


@pytest.mark.parametrize("every", ["1s", "1.5s", "7h", "1d", "2w", "1mo", "P1M15D", "P10Y"])
def test_an_interval_gives_the_same_runs_from_wherever_it_is_asked(every):
    random, interval = Random(every), rule(every=every, zone="America/Santiago")
    for _ in range(10):
        start = NOW + random.randrange(10**11)
        runs = interval.runs_after(start - 1, start, 100)
        assert (interval.last_until(start - 1, start), runs[0]) == (None, start)
        for n in range(99):
            time = random.randrange(runs[n], runs[n + 1])
            assert interval.last_until(time, start) == runs[n]
            assert interval.next_after(time, start) == runs[n + 1]


def test_an_answer_does_not_depend_on_what_was_asked_before():
    random, hourly = Random(4), rule("0 * * * *")
    for _ in range(500):
        now = NOW + random.randrange(-3, 3) * 3_600_000 + random.choice([-1, 0, 1, 1_800_000])
        last = now - now % 3_600_000
        assert (hourly.last_until(now, 0), hourly.next_after(now, 0)) == (last, last + 3_600_000)


def test_the_last_run_of_any_expression_is_the_one_before_the_next():
    random = Random(3)
    for _ in range(300):
        clock = " ".join(field(random, 0, high) for high in (59, 59, 23))
        days = (
            f"{field(random, 1, 28)} {field(random, 1, 12, MONTHS)} {field(random, 0, 6, WEEKDAYS)}"
        )
        with_both = rule(
            f"{clock} {days.replace('SUN-SUN', 'SUN')}", None, "Africa/Cairo", "spring"
        )
        now = NOW + random.randrange(10**11)
        last = with_both.last_until(now, 0)
        assert with_both.next_after(last - 1, 0) == last <= now < with_both.next_after(last, 0)


@pytest.mark.parametrize(
    "pasted",
    [
        "  30\t2 * *  mon-fri\r\n",
        '"30 2 * * 1-5"',
        "\u201c30 2 * * 1\u20135\u201d",
        "\ufeff30\u00a02\u3000\uff0a * 1,2\uff0c3-5\u200b",
        "0 30 02 ? * Monday-Friday",
        "TZ=UTC 30 2 * * 1-5",
    ],
)
def test_pasted_text_is_the_same_rule_as_clean_text(pasted):
    assert rule(pasted) == rule("30 2 * * 1-5") != rule("30 2 * * 1-5", zone="Asia/Tokyo")


def test_other_spellings_are_the_same_rule():
    assert rule(every="1H 30m") == rule(every="pt90m") == rule("@every 1h30m0s")
    assert rule(every="1w") == rule(every="P7D") != rule(every="168h")
    assert rule("@DAILY", zone=" america/new york") == rule("CRON_TZ=America/New_York 0 0 * * *")


@pytest.mark.parametrize(
    ("given", "field", "cause"),
    [
        ({}, "cron", "exactly one"),
        ({"cron": "@daily", "every": "1d"}, "cron", "exactly one"),
        ({"cron": "* * * *"}, "cron", "has 4 fields"),
        ({"cron": "0 0 * * * /bin/backup"}, "cron", "cannot be read"),
        ({"cron": "60 * * * *"}, "cron", 'minute "60" is out of range'),
        ({"cron": "0 0 0 * *"}, "cron", "use 1 to 31"),
        ({"cron": "0 0 * * FRY"}, "cron", "is unknown"),
        ({"cron": "1,,2 * * * *"}, "cron", "cannot be read"),
        ({"cron": "*/0 * * * *"}, "cron", "step from 1 to 60"),
        ({"cron": "0 22-2 * * *"}, "cron", "write 22-23,0-2"),
        ({"cron": "H/15 * * * *"}, "cron", "hashed"),
        ({"cron": "0 0 31 4,6 *"}, "cron", "never fire"),
        ({"cron": "0 0 0 29 2 ? 2031"}, "cron", "never fire"),
        ({"cron": "0 0 0 1 * MON#2", "dialect": "spring"}, "cron", "never fire"),
        ({"cron": "0 0 0 ? * MON#6"}, "cron", "#1 to #5"),
        ({"cron": "0 0 0 L-31 * ?"}, "cron", "L-30"),
        ({"cron": "0 0 * * L"}, "cron", "names no day"),
        ({"cron": "0 0 0 * * SUN-SUN"}, "cron", "whole week"),
        ({"cron": "0 0 1 1 * 2030"}, "cron", "sixth field is a year"),
        ({"cron": "0 0 0 ? * 2"}, "dialect", "Quartz from Sunday"),
        ({"cron": "0 0 0 ? * 6#3"}, "dialect", "Quartz from Sunday"),
        ({"cron": "0 0 0 * * */2"}, "dialect", "Quartz from Sunday"),
        ({"cron": "0 0 0 * * 2 *"}, "dialect", "Quartz from Sunday"),
        ({"cron": "0 0 0 13 * FRI"}, "dialect", "both day fields"),
        ({"cron": "0 0 0 13 * FRI", "dialect": "quartz"}, "cron", "both day fields"),
        ({"cron": "0 0 0 ? * 0", "dialect": "quartz"}, "cron", "use 1 to 7"),
        ({"cron": "0 0 * * 1", "dialect": "quartz"}, "dialect", "has five"),
        ({"cron": "0 0 0 * * ? *", "dialect": "spring"}, "dialect", "no seventh"),
        ({"cron": "@daily", "dialect": "aws"}, "dialect", "spring or quartz"),
        ({"cron": "TZ=Asia/Tokyo @daily", "zone": "UTC"}, "cron", "give the zone once"),
        ({"cron": "0 0 * * \u4e00"}, "cron", "ASCII"),
        ({"cron": "1," * 300}, "cron", "at most 512"),
        ({"cron": "@every 1ms"}, "cron", "from 1 second"),
        ({"every": "999ms"}, "every", "from 1 second"),
        ({"every": "P0D"}, "every", "from 1 second"),
        ({"every": "11y"}, "every", "10 years"),
        ({"every": "60"}, "every", "bare number"),
        ({"every": "1M"}, "every", '"P1M" for months'),
        ({"every": "P1MT1H"}, "every", "not an interval"),
        ({"every": "1d", "dialect": "spring"}, "dialect", "only to cron"),
        ({"every": "1d", "zone": "CST"}, "timeZone", "abbreviation"),
        ({"every": "1d", "zone": "EST"}, "timeZone", "abbreviation"),
        ({"every": "1d", "zone": "+08:00"}, "timeZone", "offset"),
        ({"every": "1d", "zone": "GMT+8"}, "timeZone", "offset"),
        ({"every": "1d", "zone": "Shanghai"}, "timeZone", 'mean "Asia/Shanghai"'),
        ({"every": "1d", "zone": "Europe/Berln"}, "timeZone", 'mean "Europe/Berlin"'),
        ({"every": "1d", "zone": "../zones"}, "timeZone", "no time zone"),
    ],
)
def test_a_refusal_names_the_field_and_the_cause(given, field, cause):
    with pytest.raises(RuleError) as refusal:
        rule(**given)
    assert refusal.value.field == field
    assert cause in str(refusal.value)


def test_any_text_is_refused_or_has_a_next_run():
    random, taken = Random(4), 0
    pieces = [*"*****?,-/#LW0127 ", "31", "SUN", "FEB", "@", "TZ=", "\u0663", "9" * 30, "P", "d"]
    for _ in range(5000):
        words = ["*"] * random.randint(5, 6)
        words[random.randrange(len(words))] = junk = "".join(
            random.choices(pieces, k=random.randint(1, 4))
        )
        dialect = random.choice([None, None, "spring", "quartz"])
        for given in (" ".join(words), None, None, dialect), (None, junk), ("@daily", None, junk):
            with suppress(RuleError):
                assert rule(*given).next_after(NOW, NOW) > NOW
                taken += 1
    assert taken > 300
