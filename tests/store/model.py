"""What the store must hold and answer, in a few dictionaries."""

from dataclasses import dataclass, replace

from delayqueue.item import show_delivery

FUTURE = 1 << 44
START, EVERY = 1000, 1000  # of every series, whose runs are all long due


@dataclass
class Scheduling:
    id: str
    body: bytes
    nonce: bytes
    due: int
    next_try: int
    attempts: int = 0
    maybe_sent: bool = False
    lease: object = None
    tags: tuple = ()
    run: int | None = None  # its number in its series
    runs: int = 0  # that its series has in all
    is_lone: bool = False  # a run that its series has left behind
    is_parked: bool = False  # until the run from before an edit has ended

    @classmethod
    def of(cls, draft):
        item, due = draft.item, draft.when.ms
        made = cls(item.id, item.body, item.nonce, due, due, tags=item.extras.tags)
        return replace(made, run=0, runs=item.extras.repeat.count) if item.extras.repeat else made

    def as_run(self, run):
        due = START + run * EVERY
        made = Scheduling(self.id, self.body, self.nonce, due, due, tags=self.tags)
        return replace(made, run=run, runs=self.runs)

    @property
    def has_next_run(self):
        return self.run + 1 < self.runs

    @property
    def repeats(self):
        return self.run is not None and not self.is_lone

    @property
    def delivery(self):
        return show_delivery(self.due, self.nonce)

    @property
    def state(self):
        is_waiting = self.is_parked or self.next_try == FUTURE
        return "inFlight" if self.lease else "scheduled" if is_waiting else "due"


class Model:
    def __init__(self):
        self.pending = {}  # by id
        self.earlier = []  # still being tried, though a later scheduling has the id
        self.letters = []
        self.endings = {}  # id to (outcome, delivery, attempts)
        self.bookmarks = {}  # id to how many runs its series has had

    def alive(self):
        return [*self.pending.values(), *self.earlier]

    def put(self, new):
        """The status of a POST."""
        old = self.pending.get(new.id)
        if old and old.repeats:
            return 409
        if old and (old.body, old.due) == (new.body, new.due):
            return 200
        if old and not (old.lease or (old.maybe_sent and old.body == new.body)):
            return 409
        if old:
            self.earlier.append(old)
        self.pending[new.id] = new
        return 201

    def replace(self, new):
        gone = self._take(new.id, spares_runs=new.repeats)
        self.pending[new.id] = replace(new, is_parked=self._has_earlier_run(new.id))
        return 200 if gone else 201

    def declare(self, new):
        """The status of a PUT of a series."""
        old = self.pending.get(new.id)
        if not (old and old.repeats):
            run = self.bookmarks.get(new.id, 0)
            return self.replace(new.as_run(run)) if run < new.runs else 200
        if old.nonce == new.nonce:
            return 200
        if old.run >= new.runs:
            return 409
        if old.is_parked or old.due == FUTURE:
            times = {"run": old.run, "due": old.due, "next_try": old.due}
            self.pending[new.id] = replace(new, **times, is_parked=old.is_parked)
        elif old.run + 1 < new.runs:
            self.earlier.append(old)
            self.pending[new.id] = replace(new.as_run(old.run + 1), is_parked=True)
        else:
            return 409
        return 200

    def _has_earlier_run(self, item_id):
        return any(each.repeats for each in _newest_first(self.earlier, item_id))

    def _leave_bookmark(self, gone):
        if gone.repeats:
            self.bookmarks[gone.id] = gone.run + bool(gone.lease or gone.maybe_sent)

    def with_tag(self, tag):
        """Of each id the pending item comes first, and then the rest by their deliveries."""
        others = sorted([*self.earlier, *self.letters], key=lambda each: each.delivery)
        return [each for each in (*self.pending.values(), *others) if tag in each.tags]

    def cancel_tag(self, tag):
        outcomes = []
        for each in self.with_tag(tag):
            was_sent = each.lease or each.maybe_sent or each in self.earlier
            outcomes.append("stopped" if was_sent else "cancelled")
            self._remove(each)
            self.end(each, outcomes[-1])
        return outcomes

    def cancel(self, item_id):
        had_earlier = bool(_newest_first(self.earlier, item_id))
        if not (gone := self._take(item_id)):
            return None
        was_sent = had_earlier or any(each.lease or each.maybe_sent for each in gone)
        outcome = "stopped" if was_sent else "cancelled"
        self.end(gone[0], outcome)
        return outcome

    def reschedule(self, item_id, due):
        if (found := self.pending.get(item_id)) and not found.lease:
            found.due = found.next_try = due
            return due
        if found or _newest_first(self.earlier, item_id):
            return "inFlight"
        return "dead" if _newest_first(self.letters, item_id) else "unknown"

    def settle(self, scheduling, step, next_try):
        scheduling.lease, scheduling.maybe_sent = None, True
        scheduling.attempts += 1
        scheduling.next_try = next_try
        if step == "release":
            return
        goes_on = self.pending.get(scheduling.id) is scheduling and scheduling.repeats
        self._remove(scheduling)
        if goes_on and scheduling.has_next_run:
            self.pending[scheduling.id] = scheduling.as_run(scheduling.run + 1)
        if step == "bury":
            scheduling.is_lone = scheduling.run is not None
            self.letters.append(scheduling)
        else:
            self.end(scheduling, "delivered")

    def end(self, scheduling, outcome):
        self.endings[scheduling.id] = outcome, scheduling.delivery, scheduling.attempts

    def _remove(self, scheduling):
        pending = self.pending.get(scheduling.id)
        if pending is scheduling:
            self._leave_bookmark(self.pending.pop(scheduling.id))
        elif scheduling in self.letters:
            self.letters.remove(scheduling)
        else:
            self.earlier.remove(scheduling)
            if pending and not self._has_earlier_run(pending.id):
                pending.is_parked = False

    def _take(self, item_id, *, spares_runs=False):
        """All that is pending under the id or, with nothing pending, its newest dead letter."""
        gone = [self.pending.pop(item_id)] if item_id in self.pending else []
        if gone:
            self._leave_bookmark(gone[0])

        def unspared(schedulings):
            return [each for each in schedulings if not spares_runs or each.run is None]

        gone += unspared(_newest_first(self.earlier, item_id))
        gone = gone or unspared(_newest_first(self.letters, item_id)[:1])
        self.earlier = [each for each in self.earlier if each not in gone]
        self.letters = [each for each in self.letters if each not in gone]
        return gone


def _newest_first(schedulings, item_id):
    own = [each for each in schedulings if each.id == item_id]
    return sorted(own, key=lambda each: each.delivery, reverse=True)
