"""Runs the command line with a trap in it and, if asked, a wrong clock, eager packing or a
safeguard taken out.

The product has no switch for any of these, so they are patched in from here.
"""

import json
import os
import signal
import time
from pathlib import Path

from delayqueue.cli import main
from delayqueue.delivery.consumer import Consumer
from delayqueue.redis_client.node import Node
from delayqueue.store import leases, scripts
from delayqueue.store.packing import packer
from delayqueue.store.shard import Shard


def set_traps(trap):
    """While the file `trap` names a step, the process freezes there, once."""
    claim, send, acknowledge = leases.claim, Consumer._send, leases.acknowledge
    run = Shard.run

    def spring(step, ids):
        if not (trap.exists() and trap.read_text() == step):
            return False
        trap.with_suffix(".held").write_text(json.dumps(list(dict.fromkeys(ids))))
        trap.write_text("sprung")
        os.kill(os.getpid(), signal.SIGSTOP)
        return True

    async def passing(sprung, step):
        try:
            return await step
        finally:
            if sprung:
                trap.unlink()

    async def trapped_claim(*args, **options):
        claimed = await claim(*args, **options)
        if claimed.lease and spring("claim", (item.id for item in claimed.lease.items)):
            trap.unlink()
        return claimed

    async def trapped_send(self, items, *rest):
        return await passing(spring("send", (item.id for item in items)), send(self, items, *rest))

    async def trapped_acknowledge(shard, delivered):
        sprung = spring("acknowledge", (item.id for _, items in delivered for item in items))
        return await passing(sprung, acknowledge(shard, delivered))

    async def trapped_run(self, name, *args, **aliases):
        given = args if name.startswith("packing/") else ()
        bait = [arg.decode() for arg in given if type(arg) is bytes and arg.startswith(b"bait-")]
        sprung = bait and spring(name.removeprefix("packing/"), bait)
        return await passing(sprung, run(self, name, *args, **aliases))

    Shard.run = trapped_run
    leases.claim, Consumer._send = trapped_claim, trapped_send
    leases.acknowledge = trapped_acknowledge


def skew_clock(seconds):
    true_ns = time.time_ns
    time.time_ns = lambda: true_ns() + seconds * 10**9
    time.time = lambda: time.time_ns() / 1e9


def edit_script(name, old, new):
    read = scripts._read
    assert old in read(name), f"{name}.lua has changed, so the safeguard would stay in"
    scripts._read = lambda each: read(each).replace(old, new) if each == name else read(each)
    scripts.lua.cache_clear()


def pack_eagerly():
    """Packs items that are a moment away, on every pod at once, and archives most endings."""
    edit_script("shared/pages", "3 * 3600 * 1000", "400")
    edit_script("shared/pages", "60 * 1000", "100")
    edit_script("packing/gather", "256, 3000", "256, 0")
    packer.LOOK_AFTER, packer.FEWEST_LOOSE, packer.MOST_FRESH = 0.1, 4, 100


def take_out(safeguard):
    async def confirm_at_once(*_):
        pass

    if safeguard == "fencing":
        edit_script("shared/leased", "if score == ARGV[row + 1] or", "if true or")
    elif safeguard == "leases":
        for leasing in "lease_to(token, names)", "add_batch(token, names)":
            edit_script("claim", leasing, "redis.call('HDEL', KEYS.items, unpack(names))")
    else:
        assert safeguard == "WAIT"
        assert Node._wait
        Node._wait = confirm_at_once


if __name__ == "__main__":
    set_traps(Path(os.environ["FAULTS_TRAP"]))
    if skew := int(os.environ["FAULTS_SKEW"]):
        skew_clock(skew)
    if os.environ["FAULTS_PACKS"]:
        pack_eagerly()
    if without := os.environ["FAULTS_WITHOUT"]:
        take_out(without)
    main()
