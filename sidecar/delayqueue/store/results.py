"""What the store answers to a request that adds an item."""

from typing import Literal

import msgspec

from delayqueue.item import Entry, Past

Conflict = Literal[
    "body",  # the id is pending with another body
    "time",  # the id is pending with the same body, for another time
    "key",  # the Idempotency-Key was first used for another time
    "crowded",  # too many earlier schedulings of the id are still being tried
    "no run",  # the series has no run left before its end
    "overtaken",  # the series has gone on without runs that an import would restore
    "declared",  # the id is one of spec.schedules
]


class Stored(msgspec.Struct, gc=False):
    """It has exactly one of `entry`, `past` and `conflict`."""

    entry: Entry | None = None
    created: bool = False  # by this request, now or on an earlier try
    repeated: bool = False  # so nothing has changed this time
    past: Past | None = None  # the ending that kept it out: under dedupe, or of a finished series
    conflict: Conflict | None = None
