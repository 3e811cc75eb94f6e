"""Each way in which the checks of series, tags and sends fail, next to a history that passes."""

from dataclasses import replace

import pytest

from tests.faults import series, tags
from tests.faults.checker import DUPLICATE, OVERSENT, STALLED, check
from tests.faults.history import Arrival, Call, Fault, Group, History, Left, Series


def call(verb, status, at, due=None):
    return Call(verb, 1, at, due=due, status=status, ended=at + 1, told_due=due)


def run(due, *, late=5, version=1, delivery=None, confirmed=True):
    return Arrival(version, due + late, delivery or f"d{due}", due, confirmed)


CREATED, KEPT = call("replace", 201, 0), call("replace", 200, 0)
STORY = Series(
    1000, 1000, [CREATED, KEPT], call("replace", 200, 2500), 3000, call("cancel", 202, 4001)
)
FIRST, SECOND, THIRD = RUNS = run(1000), run(2000), run(3000, version=2)


def broken(**parts):
    history = History(**parts)
    return set(check(history, resume=1000, around=100).violations)


@pytest.mark.parametrize(
    ("arrivals", "changes", "demands"),
    [
        (RUNS, {}, []),
        ([*RUNS, run(4000, version=2, confirmed=False)], {}, []),
        ([FIRST, THIRD], {}, [series.SKIPPED]),
        ([FIRST, SECOND], {}, [series.SKIPPED]),
        ([FIRST, run(2000, confirmed=False), THIRD], {}, [series.SKIPPED]),
        ([*RUNS, run(2000, late=1, confirmed=False)], {}, []),
        ([*RUNS, run(2000, late=1, confirmed=False, delivery="x")], {}, [series.DOUBLED]),
        ([FIRST, run(2000, late=-1), THIRD], {}, [series.UNTIMELY]),
        ([*RUNS, run(2001)], {}, [series.UNTIMELY]),
        ([run(1000, late=1000), run(2000, late=0), THIRD], {}, []),
        (
            [run(1000, late=1000), run(2000, late=-1), THIRD],
            {},
            [series.OVERLAPPED, series.UNTIMELY],
        ),
        ([FIRST, run(2000, late=1006), THIRD], {}, [series.OVERLAPPED, STALLED]),
        ([FIRST, SECOND, run(3000, version=2, late=1001)], {}, [STALLED]),
        ([*RUNS, run(1000, late=1500)], {}, [DUPLICATE]),
        ([FIRST, SECOND, run(3000)], {}, [series.UNEDITED]),
        ([FIRST, run(2000, version=2), THIRD], {}, [series.UNEDITED]),
        ([*RUNS, run(4000, version=2), run(5000, version=2)], {}, [series.UNENDED]),
        ([FIRST, SECOND, run(3000)], {"edit": None}, []),
        (RUNS, {"edit": None}, [series.UNEDITED]),
        (RUNS, {"cancel": call("cancel", 404, 4001)}, [series.UNENDED]),
        (RUNS, {"declarations": [CREATED, CREATED]}, [series.REDECLARED]),
        (RUNS, {"edit": call("replace", 201, 2500)}, [series.REDECLARED]),
    ],
)
def test_a_series(arrivals, changes, demands):
    assert broken(series={"s": replace(STORY, **changes)}, arrivals={"s": arrivals}) == set(demands)


def test_a_series_that_is_still_listed_has_not_ended():
    left = {"s": Left(2, "scheduled")}
    assert broken(series={"s": STORY}, arrivals={"s": RUNS}, left=left) == {series.UNENDED}


def test_a_fault_excuses_a_late_copy_of_a_run():
    arrivals, faults = {"s": [*RUNS, run(1000, late=1500)]}, [Fault("frozen", 2400, 2450, True)]
    assert not broken(series={"s": STORY}, arrivals=arrivals, faults=faults)


GROUP = Group({"sent": 100, "waiting": 900}, ["waiting"], listed_at=200, cancelled=1)


@pytest.mark.parametrize(
    ("changes", "demand"),
    [
        ({}, None),
        ({"listed": ["sent", "waiting"], "stopped": 1}, None),
        ({"listed": []}, tags.MISLISTED),
        ({"listed": ["waiting", "another"]}, tags.MISLISTED),
        ({"listed": ["waiting", "waiting"]}, tags.MISLISTED),
        ({"cancelled": 2}, tags.MISCOUNTED),
        ({"cancelled": 0}, tags.MISCOUNTED),
        ({"cancelled": 0, "is_certain": False}, None),
        ({"indexed": 1}, tags.STILL_INDEXED),
    ],
)
def test_a_tag(changes, demand):
    calls, arrivals = {"sent": [call("schedule", 201, 0, 100)]}, {"sent": [run(100)]}
    groups = {"t": replace(GROUP, **changes)}
    assert broken(groups=groups, calls=calls, arrivals=arrivals) == {demand} - {None}


def test_an_item_that_outlives_the_cancel_of_its_tag():
    groups = {"t": replace(GROUP, dues={"waiting": 900})}
    assert broken(groups=groups, left={"waiting": Left(1, "scheduled")}) == {tags.UNCANCELLED}


@pytest.mark.parametrize(("most", "demands"), [(3, set()), (2, {OVERSENT})])
def test_sends_that_fail_count_towards_the_bound(most, demands):
    arrivals = {
        "a": [run(100, confirmed=False), run(100, late=6, confirmed=False), run(100, late=7)]
    }
    calls = {"a": [call("schedule", 201, 0, 100)]}
    assert broken(calls=calls, arrivals=arrivals, most_sends={"a": most}) == demands
