"""export and import."""

import io
import json
import stat
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from delayqueue.client import lines
from delayqueue.client.failure import ExitCode, Failure
from delayqueue.client.queue import Queue
from delayqueue.item import Form
from delayqueue_client.calls import Response
from tests.support import stores

GOOD = b'{"id": "a", "at": "2030-01-01T09:00:00Z", "body": " x\xe2\x80\xa8#\xc2\x85 "}'
OTHER = GOOD.replace(b'"a"', b'"b"')


def exported(dq, queue):
    return without_origin(dq("export", queue).stdout_bytes)


def without_origin(backup):
    return sorted(line[: line.rindex(b',"queue":')] for line in backup.splitlines())


def new_items(count, body="x"):
    items = ({"id": f"{n}", "delay": "1h", "body": body} for n in range(count))
    return "".join(f"{json.dumps(item)}\n" for item in items)


def test_an_import_takes_back_whatever_an_export_wrote(dq, server, tmp_path):
    worn, text = stores.draft("worn"), stores.draft("text", body="é".encode() * (1 << 20))
    worn.item.attempts, text.item.form = 10_000, Form.TEXT
    huge = stores.draft("huge", body=b"\xff" * (3 << 20), codec="auto")
    server.put("orders", worn, text, huge, stores.draft("twice"), dead="refused")
    server.put("orders", stores.draft("twice", body=b""), stores.draft("damaged"), dead="again")
    letters = server.key("orders", "letters")
    [damaged] = [name for name in server.redis.client.hkeys(letters) if b"damaged" in name]
    server.redis.client.hset(letters, damaged, b"junk")
    extras = {"key": "k", "headers": {"a": "é\u2028"}, "expire_after": 1500}
    server.put("orders", stores.draft("订单/1", stores.HOUR, bytes(range(256)), **extras))
    server.put("orders", stores.draft("far off", stores.at((1 << 48) - 1)))
    dq("import", "orders", "-", stdin=GOOD + b'\n{"body": {"a": 19.90,\t"b": []}, "delay": "1d"}')
    file = tmp_path / "backup.jsonl"

    dq("export", "orders", "-f", file)

    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert dq("import", "spare", file).stdout == "Imported 10 items.\n"
    assert exported(dq, "spare") == without_origin(file.read_bytes())


def test_a_damaged_pending_record_comes_back_as_a_dead_letter_not_a_message(dq, server):
    server.put("orders", stores.draft("a"))
    server.redis.client.hset(server.key("orders", "items"), "a", b"junk")

    dq("import", "spare", "-", stdin=dq("export", "orders").stdout_bytes)

    assert dq.json("get", "spare", "a")["state"] == "dead"


def test_an_export_refuses_an_item_that_no_import_could_take(dq, server):
    server.put("orders", stores.draft("vast", body=bytes(13 << 20)))

    assert "vast is over 16 MiB" in dq("export", "orders", code=1).stderr


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf%b\r\n%b\r\n",
        b"\n# orders\n%b\n \t\r\n  // more\n%b",
        b"\xef\xbb\xbf# joined\r\n%b\n\xef\xbb\xbf %b \n\n",
    ],
)
def test_a_file_as_people_save_it_is_the_same_as_a_clean_one(dq, content):
    dq("import", "orders", "-", stdin=content % (GOOD, OTHER))

    found = [(item["id"], item["body"]) for item in dq.json("list", "orders")["items"]]
    assert found == [("a", " x\u2028#\x85 "), ("b", " x\u2028#\x85 ")]


BAD = {
    "line 2003: dealy: unknown field": f'{new_items(2000)}\n#\n{{"dealy": "1h"}}'.encode(),
    "line 2: id: is given twice": GOOD + b"\n" + GOOD.replace(b"{", b'{"id": "c", '),
    "line 2: is cut short": GOOD + b"\n" + OTHER[:20],
    "line 1: is cut short": json.dumps(json.loads(GOOD), indent=2).encode(),
    "line 1: starts a JSON array": b"[%b, %b]" % (GOOD, OTHER),
    "line 1: is UTF-16": GOOD.decode().encode("utf-16"),
    "line 1: ends in a lone CR": b"# orders\r%b\r%b\r" % (GOOD, OTHER),
    "line 1: is compressed": b"\x1f\x8b\x08\x00",
    "line 1: body: not valid JSON in UTF-8": GOOD.replace(b" x", b"\xe9"),
    "line 1: body: over 1 MiB": GOOD.replace(b" x", b"x" * (1 << 20)),
    "line 1: body: nested": b'{"delay": "1h", "body": %b}' % (b"[" * 50_000 + b"]" * 50_000),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_line_is_named_before_anything_is_stored(dq, cause):
    assert cause in dq("import", "orders", "-", stdin=BAD[cause], code=2).stderr
    assert exported(dq, "orders") == []


def test_an_empty_queue_has_an_empty_backup_which_import_remarks_on(dq):
    backup = dq("export", "orders").stdout_bytes

    assert "holds no items" in dq("import", "spare", "-", stdin=backup).stderr


def test_an_overlong_line_is_refused_without_being_read():
    file = io.BytesIO(GOOD + b"\n" + b"x" * (40 << 20))

    with pytest.raises(Failure, match="line 2: is over 16 MiB"):
        list(lines.read(file))

    assert file.tell() < 17 << 20


@given(st.integers(0, len(GOOD)), st.integers(0, 5), st.binary(max_size=8))
def test_a_mangled_file_is_read_or_refused_and_never_crashes(at, cut, junk):
    code = ExitCode.BAD_INPUT
    try:
        for line in lines.read(io.BytesIO(GOOD[:at] + junk + GOOD[at + cut :])):
            lines.check(line)
    except Failure as failure:
        code = failure.code
    assert code is ExitCode.BAD_INPUT


def test_conflicts_are_named_by_line_and_the_rest_is_stored(dq):
    dq("schedule", "orders", "--id", "b", "--delay", "1h", "--body", "mine")

    result = dq("import", "orders", "-", "-o", "json", stdin=GOOD + b"\n\n" + OTHER, code=5)

    assert result.stderr == "line 3: b is pending with another body or time\n"
    assert json.loads(result.stdout) == {
        "imported": 1,
        "alreadyThere": 0,
        "conflicts": 1,
        "ended": 0,
    }
    assert dq.json("get", "orders", "b")["body"] == "mine"


def test_a_conflict_is_reported_even_if_the_first_answer_was_lost(dq, fail):
    dq("schedule", "orders", "--id", "b", "--delay", "1h", "--body", "mine")
    fail(1)

    assert "b is pending" in dq("import", "orders", "-", stdin=OTHER, code=5).stderr


def test_an_interrupted_import_goes_on_and_brings_back_nothing_that_has_gone(dq, fail):
    content = new_items(2500)
    fail(2)
    stopped = dq("import", "orders", "-", "--retry-for", "0s", stdin=content, code=6)
    assert "after 1,000 of 2,500" in stopped.stderr
    dq("cancel", "orders", "7")

    again = dq.json("import", "orders", "-", stdin=content.replace("\n", "\r\n"))

    assert again == {"imported": 500, "alreadyThere": 2000, "conflicts": 0, "ended": 0}
    dq("get", "orders", "7", code=3)
    assert dq.json("import", "orders", "-", stdin=content)["imported"] == 1  # a new restore


def test_an_import_rides_out_a_503_and_stores_nothing_twice(dq, fail):
    fail(1, 2, 4)

    dq("import", "orders", "-", stdin='{"delay": "1h", "body": "no id"}\n' * 1500)

    assert dq.json("status", "orders")["scheduled"] == 1500


@pytest.mark.parametrize("request_number", [1, 2])
def test_a_failed_export_leaves_nothing_that_looks_whole(dq, fail, tmp_path, request_number):
    dq("import", "orders", "-", stdin=new_items(1200))
    file = tmp_path / "backup.jsonl"
    file.write_text("yesterday's")
    fail(request_number, 2 * request_number)

    dq("export", "orders", "-f", file, "--retry-for", "0s", code=6)
    piped = dq("export", "orders", "--retry-for", "0s", code=6).stdout_bytes

    assert [each.read_text() for each in tmp_path.iterdir()] == ["yesterday's"]
    assert "no whole backup" in dq("import", "spare", "-", stdin=piped, code=2).stderr


def test_memory_does_not_grow_with_the_queue(dq, server, tmp_path, in_lanes):
    def peak(count):
        server.clear()
        (tmp_path / "in").write_text(new_items(count, "x" * 300))
        tracemalloc.start()
        try:
            dq("import", "orders", tmp_path / "in")
            assert f"{count:,}" in dq("export", "orders", "-f", tmp_path / "out").stderr
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(3000) * 1.2 > peak(15_000)


def test_an_export_says_what_it_leaves_in_redissons_keys(dq, monkeypatch):
    exchange = Queue._exchange

    def with_redisson(*arguments):
        status, reply, _ = exchange(*arguments)
        return Response(status, reply.replace(b'"inFlight":', b'"inRedisson":7,"inFlight":'))

    assert "Redisson" not in dq("export", "orders").stderr
    monkeypatch.setattr(Queue, "_exchange", with_redisson)
    assert "Not in this backup: 7 items" in dq("export", "orders").stderr


@pytest.fixture
def full_backup(dq, server, tmp_path):
    server.put("orders", stores.draft("a", tags=("spring",)), stores.draft("b", tags=("autumn",)))
    dq("export", "orders", "-f", file := tmp_path / "backup.jsonl")
    return file


@pytest.mark.parametrize("options", [(), ("--force",)])
def test_a_tag_that_no_item_has_writes_nothing(dq, full_backup, options):
    before = full_backup.read_bytes()

    for file in full_backup, full_backup.with_name("new"), "-":
        result = dq("export", "orders", "--tag", "nope", "-f", file, *options, code=3)
        assert (result.stdout, result.stderr) == ("", "No item has the tag nope.\n")

    assert [each.read_bytes() for each in full_backup.parent.iterdir()] == [before]


@pytest.mark.parametrize("other", [None, GOOD, GOOD[:20], b"id,delay"])
def test_an_export_by_tag_replaces_other_items_only_by_force(dq, full_backup, other):
    command = "export", "orders", "--tag", "spring"
    if other:
        full_backup.write_bytes(dq(*command).stdout_bytes + other)
    before = full_backup.read_bytes()

    assert "more than items with the tag spring" in dq(*command, "-f", full_backup, code=1).stderr
    assert full_backup.read_bytes() == before
    dq(*command, "-f", full_backup, "--force")
    assert json.loads(full_backup.read_bytes())["id"] == "a"
