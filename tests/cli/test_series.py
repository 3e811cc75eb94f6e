"""Series and tags in schedule, get, list and export."""

import json

import pytest

from delayqueue.cli import plugin
from delayqueue.client.queue import Queue
from delayqueue_client.calls import Response
from tests.cli.conftest import PAST, invoke
from tests.support import stores

START = "--at", "2030-01-31T09:00:00+08:00"
MONTHLY = "--every", "P1M", "--time-zone", "Asia/Shanghai", "--body", "renew"
SOON = "--delay", "1h", "--body", "close"


def test_get_shows_a_series_in_its_own_zone(dq):
    ends = "--count", 3, "--until", "2031-01-01T00:00:00Z", "--catch-up", "latest"
    said = dq("schedule", "orders", "--id", "a", *START, *MONTHLY, *ends, "--tag", "u:42").stdout

    shown = dq("get", "orders", "a").stdout

    assert "due 2030-01-31T09:00:00+08:00" in said
    assert all(f"2030-{day}T09:00:00+08:00" in shown for day in ("01-31", "02-28", "03-31"))
    assert "04-30" not in shown
    assert "every P1M, in Asia/Shanghai, until 2031-01-01T08:00:00+08:00, at most 3 runs" in shown
    item = dq.json("get", "orders", "a")
    assert (item["tags"], item["repeat"]["catchUp"]) == (["u:42"], "latest")


def test_a_series_needs_no_start_and_is_declared_once(dq):
    command = "schedule", "orders", "--id", "a", "--cron", "0 0 9 ? * 2", "--dialect", "quartz"
    dq(*command, "--body", "x")

    assert "already scheduled" in dq(*command, "--body", "x").stdout


def test_a_series_that_has_ended_is_not_scheduled_again(dq, server):
    rule = "--at", "2020-01-01T00:00:00Z", "--every", "1d", "--count", "1"
    command = "schedule", "orders", "--id", "a", *rule, "--body", "x", "--replace"
    dq(*command)
    server.put("orders", dead="HTTP 410")

    assert "since the series has ended and it was stopped" in dq(*command).stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--cron", "0 0 30 2 *"), "--cron: "),
        (("--cron", ""), "--cron: "),
        (("--every", "1M"), "--every: "),
        (("--every", "1h", "--cron", "@daily"), "only one of"),
        (("--every", "1d", "--time-zone", "CST"), "--time-zone: "),
        (("--every", "1d", "--until", "soon"), "--until: "),
        (("--every", "1d", "--until", "2020-01-01T00:00:00Z"), "no run"),
        (("--delay", "1h", "--count", "3"), "--count needs --cron or --every"),
        (("--delay", "1h", "--tag", " "), "--tag: "),
    ],
)
def test_a_bad_series_is_refused_by_its_option(dq, options, cause):
    assert cause in dq("schedule", "orders", "--body", "x", *options, code=2).stderr
    assert dq.json("list", "orders")["items"] == []


def test_a_tag_chooses_what_is_listed_counted_and_exported(dq, server, tmp_path):
    tag, file = "a&b=é #1", tmp_path / "backup"
    server.put("orders", stores.draft("other"))
    for item_id in "abc":
        dq("schedule", "orders", "--id", item_id, "--tag", tag, *SOON)

    found = dq.json("list", "orders", "--tag", tag, "--limit", 2)

    assert ([each["id"] for each in found["items"]], found["total"]) == (["a", "b"], 3)
    assert "is on 3 items" in dq("list", "orders", "--tag", tag).stderr
    for _ in "new", "replaced":
        dq("export", "orders", "--tag", tag, "-f", file)
        assert [json.loads(line)["id"] for line in file.read_bytes().splitlines()] == list("abc")


@pytest.mark.parametrize("command", ["list", "export", "cancel"])
@pytest.mark.parametrize("tags", [("--tag", ""), ("--tag", "a", "--tag", "b")])
def test_an_empty_or_second_tag_is_refused(dq, command, tags):
    assert "--tag" in dq(command, "orders", *tags, code=2).stderr


@pytest.mark.parametrize(
    ("field", "arguments"),
    [
        ("repeat", ("schedule", "orders", *MONTHLY)),
        ("tags", ("schedule", "orders", *SOON, "--tag", "a")),
        ("tag", ("list", "orders", "--tag", "a")),
        ("path", ("cancel", "orders", "--all", "--yes")),
        ("path", ("cancel", "orders", "a", "--dry-run")),
    ],
)
def test_a_pod_of_the_first_release_is_called_too_old(dq, monkeypatch, field, arguments):
    reply = json.dumps({"title": "", "status": 400, "detail": "unknown", "field": field}).encode()
    monkeypatch.setattr(Queue, "_exchange", lambda *_: Response(400, reply))

    assert "too old for" in dq(*arguments, code=2).stderr


def test_the_plugin_previews_with_no_cluster():
    arguments = "-n", "shop", "preview", "--cron", "0 0 L * *", "--after", "2030-02-01T00:00:00Z"

    assert invoke(plugin.app, arguments).stdout.startswith("2030-02-28T00:00:00Z")


def test_a_cancel_does_not_deny_the_past_runs_of_a_series(dq):
    dq("schedule", "orders", "--id", "a", *START, *MONTHLY)

    said = dq("cancel", "orders", "a").stdout

    assert "what was pending never reached the sink, but any past runs may have" in said


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        (("--every", "P1M"), "every P1M, in UTC"),
        (("--cron", "TZ=Asia/Tokyo 0 9 * * *"), "* * *, in Asia/Tokyo"),
    ],
)
def test_the_zone_of_a_series_is_named_though_no_option_gives_it(dq, rule, words):
    said = dq("schedule", "orders", "--id", "a", *START, *rule, "--body", "x").stdout

    assert words in said
    assert words in dq("get", "orders", "a").stdout


def test_a_list_marks_a_series(dq):
    dq("schedule", "orders", "--id", "a", *START, *MONTHLY)
    dq("schedule", "orders", "--id", "b", *SOON)

    _, *rows = dq("list", "orders").stdout.splitlines()

    assert dict(row.split()[:2] for row in rows) == {"a": "scheduled,repeats", "b": "scheduled"}


@pytest.mark.parametrize(
    ("month", "following"),
    [("04", "The following run is due 2030-04-30T09:00:00+08:00"), ("06", "No run follows it.")],
)
def test_a_reschedule_tells_what_becomes_of_the_series(dq, month, following):
    dq("schedule", "orders", "--id", "a", *START, *MONTHLY, "--until", "2030-05-01T00:00:00Z")

    said = dq("reschedule", "orders", "a", "--at", f"2030-{month}-15T00:00:00Z").stdout

    assert "Any runs that it passes are skipped." in said
    assert following in said


def test_a_reschedule_succeeds_though_the_following_run_cannot_be_looked_up(dq, fail):
    dq("schedule", "orders", "--id", "a", *START, *MONTHLY)
    fail(2)

    assert "could not be looked up" in dq("reschedule", "orders", "a", "--delay", "1h").stdout


def test_a_run_that_is_sent_at_once_is_followed_by_the_next(dq, server, monkeypatch):
    dq("schedule", "orders", "--id", "a", *START, *MONTHLY)
    exchange = Queue._exchange

    def settling(*arguments):
        answer = exchange(*arguments)
        server.put("orders", dead="HTTP 410")
        return answer

    monkeypatch.setattr(Queue, "_exchange", settling)

    said = dq("reschedule", "orders", "a", "--at", PAST).stdout

    assert "The following run is due 2030-02-28T09:00:00+08:00" in said
