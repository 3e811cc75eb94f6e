"""Random runs on a real store, checked after each step against the model."""

import asyncio
import copy
import itertools
import os
from collections import Counter

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from delayqueue import series
from delayqueue.item import Choice, Repeat, Selection, show_delivery
from delayqueue.store import Wanted, leases
from delayqueue.store.packing import archive, packer, pages, unpacking
from tests.store.model import EVERY, FUTURE, START, Model, Scheduling
from tests.support import stores

pytestmark = pytest.mark.slow

IDS = ["a", "ab", "订/单"]
ids = st.sampled_from(IDS)
TAGS = {b"": (), b"one": ("t",), b"\xfftwo": ("t", "tt")}  # by body
bodies = st.sampled_from(list(TAGS))
tags = st.sampled_from(["t", "tt"])
times = st.sampled_from([5, 6, 7, FUTURE])
counts = st.sampled_from([3, 3, 2, 1])  # of a series' runs
keyed = st.booleans()


def draft_of(item_id, due, body):
    tagged = {"tags": TAGS[body]} if TAGS.get(body) else {}
    return stores.draft(item_id, stores.at(due), body, **tagged)


def status_of(stored):
    return 409 if stored.conflict else 201 if stored.created else 200


class StoreMachine(RuleBasedStateMachine):
    def __init__(self, store):
        super().__init__()
        self.runner = asyncio.Runner()
        self.do = self.runner.run
        self.store, self.model = store, Model()
        self.leases = []  # every lease ever granted, so that stale ones are tried too
        self.serials = itertools.count()
        self.has_just_claimed = False
        self.answered = []  # each keyed request, with its first answer

    def teardown(self):
        self.do(self.store.close())
        self.runner.close()

    def ask(self, send, expected, has_key, *, is_kept=True):
        """`send` takes the name of the request. Only a refusal is not kept for its repeats."""
        request = os.urandom(16) if has_key else b""
        assert send(request) == expected
        if has_key and is_kept:
            self.answered.append((lambda: send(request), expected))

    def post(self, batch, has_key):
        drafts = [draft_of(item_id, due, body) for item_id, due, body in batch]

        def send(request):
            for position, draft in enumerate(drafts):
                draft.request, draft.position = request, position
            return list(map(status_of, self.do(self.store.put(copy.deepcopy(drafts)))))

        expected = [self.model.put(Scheduling.of(draft)) for draft in drafts]
        self.ask(send, expected, has_key, is_kept=409 not in expected)

    @rule(
        batch=st.lists(
            st.tuples(ids, times, bodies), min_size=1, max_size=3, unique_by=lambda each: each[0]
        ),
        has_key=keyed,
    )
    def put(self, batch, has_key):
        self.post(batch, has_key)

    @precondition(lambda self: any(each.lease for each in self.model.alive()))
    @rule(due=times, has_key=keyed)
    def a_receiver_schedules_again(self, due, has_key):
        received = next(each for each in self.model.alive() if each.lease)
        self.post([(received.id, due, received.body)], has_key)

    @precondition(lambda self: self.answered)
    @rule(age=st.integers(1, 5))
    def repeat_a_request(self, age):
        """The model does nothing, so the invariant shows that the store did nothing either."""
        send, first = self.answered[-min(age, len(self.answered))]
        assert send() == first

    @rule(item_id=ids, due=times, body=bodies, has_key=keyed)
    def replace(self, item_id, due, body, has_key):
        draft = draft_of(item_id, due, body)

        def send(request):
            draft.request = request
            return status_of(self.do(self.store.replace(draft)))

        self.ask(send, self.model.replace(Scheduling.of(draft)), has_key)

    def put_series(self, item_id, body, tags, count, *, replicas=1):
        repeat = Repeat(every=f"{EVERY}ms", count=count)
        draft = stores.draft(item_id, stores.at(START), body, tags=tags, repeat=repeat)
        draft.item.nonce = series.digest(draft, self.store.keys.prefix)

        async def at_once():
            drafts = [copy.deepcopy(draft) for _ in range(replicas)]
            return await asyncio.gather(*map(self.store.replace, drafts))

        expected = [self.model.declare(Scheduling.of(draft)) for _ in range(replicas)]
        assert sorted(map(status_of, self.do(at_once()))) == sorted(expected)

    @rule(item_id=ids, like=bodies, count=counts, replicas=st.sampled_from([1, 1, 1, 2, 3, 50]))
    def declare_or_edit(self, item_id, like, count, replicas):
        self.put_series(item_id, b"%d" % next(self.serials), TAGS[like], count, replicas=replicas)

    @precondition(lambda self: any(each.repeats for each in self.model.pending.values()))
    @rule(new_count=st.none() | counts)
    def declare_again(self, new_count):
        old = next(each for each in self.model.pending.values() if each.repeats)
        body = b"%d" % next(self.serials) if new_count else old.body
        self.put_series(old.id, body, old.tags, new_count or old.runs)

    @rule(tag=tags, has_key=keyed)
    def cancel_tag(self, tag, has_key):
        def send(request, dry_run=False):
            chosen = Selection(tag=tag, dry_run=dry_run)
            return self.do(self.store.cancel_many(chosen, request=request)).totals

        expected = Counter(self.model.cancel_tag(tag))
        assert send(b"", dry_run=True) == expected
        self.ask(send, expected, has_key)

    @rule(item_id=ids, has_key=keyed)
    def cancel(self, item_id, has_key):
        def send(request):
            return self.do(self.store.cancel(item_id, request=request)).outcome

        self.ask(send, self.model.cancel(item_id), has_key)

    @rule(item_id=ids, due=times, has_key=keyed)
    def reschedule(self, item_id, due, has_key):
        if (found := self.model.pending.get(item_id)) and found.repeats and due != FUTURE:
            due += 10 * found.run  # two runs that are moved to one instant would share a delivery

        def send(request):
            moved = self.do(self.store.reschedule(item_id, stores.at(due), request=request))
            return moved if isinstance(moved, str) else moved.item.due

        self.ask(send, self.model.reschedule(item_id, due), has_key)

    @rule(step=st.sampled_from(["pack", "pack", "archive", "unpack"]))
    def pack(self, step):
        """The model does nothing, as no answer may change."""
        if step == "pack":
            self.do(self.store.pack())
        for shard in self.do(stores.shards_of(self.store)):
            if step == "archive":
                self.do(archive.archive(shard))
            elif step == "unpack":
                self.do(unpacking.unpack(shard, all_of_them=True))

    @rule(ends_at_once=st.booleans())
    def claim(self, ends_at_once):
        claimable = {
            each.delivery: each
            for each in self.model.alive()
            if each.state == "due" or (each.lease and each.lease.length < 0)
        }
        for shard in self.do(stores.shards_of(self.store)):
            self.do(unpacking.unpack(shard))
            claim = leases.claim(shard, Wanted(500), length=-1 if ends_at_once else 3600)
            if lease := self.do(claim).lease:
                self.leases.append(lease)
                for item in lease.items:
                    claimable.pop(item.delivery).lease = lease
        assert not claimable
        self.has_just_claimed = True

    @precondition(lambda self: self.leases)
    @rule(
        age=st.integers(1, 3),
        step=st.sampled_from(["acknowledge", "release", "bury", "renew"]),
        due=times,
    )
    def settle(self, age, step, due):
        lease = self.leases[-min(age, len(self.leases))]
        if step == "renew":
            if lease.unsettled:
                lease.length = 3600
                self.do(self.store.renew(lease))
            return
        items = copy.deepcopy(lease.items)
        if step != "acknowledge":
            for item in items:
                item.attempts, item.maybe_sent, item.last_error = item.attempts + 1, True, "failed"
        if step == "release":
            rows = [leases.Release(lease, item, stores.at(due)) for item in items]
        elif step == "bury":
            rows = [(lease, item) for item in items]
        else:
            rows = [(lease, items)]
        replaced = [item for item in items if self.is_replaced(item, lease)]
        self.do(getattr(self.store, step)(rows))
        for item in replaced[::-1] if step == "acknowledge" else ():  # of one id, the first counts
            self.model.endings[item.id] = "delivered", item.delivery, item.attempts + 1
        held = {each.delivery: each for each in self.model.alive() if each.lease is lease}
        # What was given an alias during its send is settled last.
        moved = {each.delivery for each in self.model.earlier}
        for item in sorted(items, key=lambda item: not item.alias and item.delivery in moved):
            if item.delivery in held:
                self.model.settle(held[item.delivery], step, due)

    def is_replaced(self, item, lease):
        """Whether it lost its lease, another has its id, and nothing has ended since it was due."""
        if any(
            each.lease is lease and each.delivery == item.delivery for each in self.model.alive()
        ):
            return False
        pending, last = self.model.pending.get(item.id), self.do(self.store.past(item.id)).ending
        return pending and pending.nonce != item.nonce and not (last and last.at >= item.due)

    @rule(chosen=st.none() | st.lists(ids, max_size=2), purge=st.booleans())
    def handle_letters(self, chosen, purge):
        model = self.model
        letters = [each for each in model.letters if chosen is None or each.id in chosen]
        letters.sort(key=lambda each: each.delivery)
        if purge:
            assert self.do(self.store.purge(Choice(ids=chosen))) == len(letters)
            for letter in letters:
                model.letters.remove(letter)
                model.end(letter, "purged")
            return
        redriven, blocked = self.do(self.store.redrive(Choice(ids=chosen)))
        for letter in reversed(letters):
            if letter.is_lone:
                redriven -= 1
                model.letters.remove(letter)
                model.earlier.append(letter)
                letter.attempts = letter.next_try = 0
            elif letter.id in model.pending:
                blocked -= 1
            else:
                redriven -= 1
                model.letters.remove(letter)
                model.pending[letter.id] = letter
                letter.due = self.do(self.store.get(letter.id)).item.due
                letter.attempts = letter.next_try = 0
        assert (redriven, blocked) == (0, 0)

    @invariant()
    def agrees_with_the_model(self):
        """A listing splits the batches, so after a claim the next step gets to meet them."""
        self.counts_what_the_model_holds()
        self.the_history_tells_what_happened()
        if not self.has_just_claimed:
            self.lists_what_the_model_holds()
            self.the_index_has_each_tag_and_nothing_else()
        self.has_just_claimed = False

    def states(self):
        states = [(each, each.state) for each in self.model.alive()]
        return states + [(each, "dead") for each in self.model.letters]

    def lists_what_the_model_holds(self):
        listed = [(e.item, e.state) for e in self.do(stores.list_all(self.store, limit=2))]
        found, expected = (
            sorted((i.id, state, i.delivery, i.body, i.attempts) for i, state in side)
            for side in (listed, self.states())
        )
        assert found == expected

    def counts_what_the_model_holds(self):
        counts = self.do(stores.count(self.store))
        names = [state for _, state in self.states()]
        assert counts[:4] == tuple(map(names.count, ("scheduled", "due", "inFlight", "dead")))
        assert self.model.alive() or counts.lateness == 0

    def the_index_has_each_tag_and_nothing_else(self):
        model = self.model
        listed = [each.item.delivery for each in self.do(self.store.tagged("t", limit=500)).entries]
        assert sorted(listed) == sorted(each.delivery for each in model.with_tag("t"))
        members = sum(len(each.tags) + each.repeats for each in (*model.alive(), *model.letters))
        assert self.do(stores.index_size(self.store)) == members

    def the_history_tells_what_happened(self):
        for item_id in IDS:
            end = self.do(self.store.past(item_id)).ending
            told = end and (end.outcome, show_delivery(end.due, end.nonce), end.attempts)
            assert told == self.model.endings.get(item_id)


@pytest.fixture
def tiny_pages_and_batches(monkeypatch):
    """Whatever waits is packed, even if it is due, but only when a rule says so."""
    for name, value in {
        "LOOK_AFTER": 3600,
        "FEWEST_LOOSE": 1,
        "FEWEST_STALE": 1,
        "REST": 0,
    }.items():
        monkeypatch.setattr(packer, name, value)
    monkeypatch.setattr(pages, "MAX_COUNT", 2)
    stores.edit_scripts(monkeypatch, "shared/pages", "3 * 3600 * 1000", "-now")
    with stores.batches_from(1):
        yield
    stores.forget_scripts(monkeypatch)


def test_the_store_agrees_with_its_model(any_redis, tiny_pages_and_batches):
    # On a Cluster, two shards keep each step cheap and still span two primaries.
    shards = 2 if any_redis.spec.get("cluster") else 1
    run_state_machine_as_test(
        lambda: StoreMachine(stores.new_store(any_redis.spec, shards=shards)),
        # Shrinking a failure would outlast the test's time limit, and so hide it.
        settings=settings(max_examples=30, stateful_step_count=40, phases=[Phase.generate]),
    )
