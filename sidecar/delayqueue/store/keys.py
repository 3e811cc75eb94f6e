"""Every Redis key and channel of a queue is named here."""

import itertools
import re
from binascii import crc32

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from delayqueue.item import SOURCE_ID_PREFIX

SHARD_KEYS = (
    "due",  # sorted set: id by the epoch ms of its next try, in the two lanes of scripts.py
    "items",  # hash: id to record, for every item that is scheduled, due or in flight
    "leases",  # sorted set: id by lease token, which is also the lease's end in epoch µs
    "batches",  # sorted set: the ids of each large lease, by its token; see lua/shared/batches.lua
    "held",  # sorted set: id by due time, for items that are being retried; gives their age
    "dead",  # sorted set: letter name by due time
    "names",  # sorted set: letter names in byte order, to find an id's dead letters
    "letters",  # hash: letter name to record
    "earlier",  # sorted set: in byte order, the aliases of items whose id was scheduled again
    "tagged",  # sorted set: in byte order, each tag and the name of an item or letter that has it
    "declared",  # hash: the id of each of spec.schedules, to a digest of it
    "bookmarks",  # hash: the id of a series that has ended, to where it left off; see bookmarks.py
    "bookmarked",  # sorted set: those ids by when they ended, to forget the oldest first
    "pages",  # sorted set: in byte order, the key of each page of packed items; see packing/
    "contents",  # hash: a page's key to its compressed ids and records
    "outlines",  # hash: a page's key to the due times of the items that are still in it
    "worn",  # sorted set: the keys of pages that have lost many items
    "hints",  # hash: a bucket's number to the fingerprints of packed ids, with their due times
    "history",  # hash: id to its last ending
    "endings",  # sorted set: lists of ids by when they ended, to forget the oldest first
    "unfiled",  # sorted set: the endings of whole leases, not yet in `history`; see complete.lua
    "archive",  # hash: a bucket's number to older endings; see lua/shared/archive.lua
    "groups",  # sorted set: how many of those ended by when, and their callers
    "answers",  # hash: a request that had an Idempotency-Key, to what it was answered
    "answered",  # sorted set: those requests by when their answer may be forgotten
    "state",  # hash: counters, the rate limit's clock and how far each import has come
)
ABSENT = "absent"  # never written: see Shard.run_script

FORMAT_1_RECEIPTS = "receipts"  # emptied when the format is raised

# An id can have several dead letters and earlier schedulings. Each is known by a full name: the
# id, a byte that UTF-8 never has, and its delivery.
NAME_SEPARATOR = b"\xff"


_ROLES = (*SHARD_KEYS, ABSENT, FORMAT_1_RECEIPTS)


class Keys:
    """The names of one queue's keys."""

    def __init__(self, prefix: str) -> None:
        self.prefix = f"{prefix}:"
        self.meta = f"{self.prefix}meta"  # hash: see meta.py
        self.wake = f"{self.prefix}wake"  # channel

    def under(self, tag: str) -> dict[str, str]:
        return {role: f"{self.prefix}{{{tag}}}:{role}" for role in _ROLES}

    def shard_tag(self, index: int, count: int) -> str:
        """A hash tag in this shard's own part of the slots, so shards spread over a Cluster."""
        tags = (f"{index}.{salt}" for salt in itertools.count(crc32(self.prefix.encode()) % 1000))
        share = REDIS_CLUSTER_HASH_SLOTS // count
        return next(tag for tag in tags if key_slot(tag.encode()) // share == index)

    def annex_tag(self, slot: int) -> str:
        tags = (f"annex.{salt}" for salt in itertools.count())
        return next(tag for tag in tags if key_slot(tag.encode()) == slot)


def annex_id_prefix(name: str) -> str:
    """Part of the stored format: it leads an id to its annex, even once the source is gone."""
    return f"{SOURCE_ID_PREFIX}{name}-"


def full_name(item_id: str, delivery: str) -> bytes:
    return item_id.encode() + NAME_SEPARATOR + delivery.encode()


def is_full_name(member: bytes) -> bool:
    return bool(re.fullmatch(b"[^\xff]+\xff[0-9a-f]{28}", member))


def id_of(member: bytes) -> str:
    """The id in a member of any index, full names included."""
    return member.partition(NAME_SEPARATOR)[0].decode("utf-8", "replace")
