"""Which faults meet which set-up, how often, and under what load."""

from tests.faults import backends, recorders
from tests.faults.inject import bursts, failover, pods, server, sink
from tests.faults.rig import Scenario

_IN_PACKING = [harm(step) for harm in (pods.killed, pods.frozen) for step in pods.PACKING_STEPS]

SCENARIOS = {
    "rollouts": Scenario(faults=[pods.rolled], rounds=4, items=150_000, rate=15_000, lease=30),
    "pods": Scenario(
        faults=[harm(step) for harm in (pods.killed, pods.frozen) for step in pods.STEPS],
        rounds=3,
        items=160_000,
        rate=4000,
    ),
    "network": Scenario(
        backend=backends.behind_a_proxy,
        faults=list(map(server.reply_lost, server.SCRIPTS)),
        rounds=5,
        finale=[server.black_hole, failover.lagging_replica_promoted],
        items=80_000,
        rate=4000,
    ),
    "idle": Scenario(backend=backends.behind_a_proxy, faults=[server.black_hole], pods=2),
    "server": Scenario(
        backend=backends.on_disk,
        prepare=server.require_passwords,
        faults=[server.busy, server.restarted, *map(server.password_rotated, ("store", "broker"))],
        rounds=3,
        items=80_000,
        rate=4000,
    ),
    "data": Scenario(
        faults=[
            server.scripts_flushed,
            server.full,
            server.evicting,
            server.corrupt_records,
            server.missing_records,
        ],
        rounds=3,
        items=100_000,
        rate=6000,
    ),
    "sentinel": Scenario(
        backend=backends.sentinel,
        faults=[
            failover.sentinel_primary_killed,
            failover.sentinel_primary_frozen,
            failover.sentinel_primary_demoted,
        ],
        rounds=2,
        items=130_000,
        rate=4000,
    ),
    "cluster": Scenario(
        backend=backends.cluster,
        faults=[
            failover.cluster_primary_killed,
            failover.cluster_primary_frozen,
            failover.cluster_primary_demoted,
            failover.slots_migrated,
            pods.frozen("acknowledge"),
        ],
        rounds=2,
        items=130_000,
        rate=3000,
    ),
    "packed-sentinel": Scenario(
        backend=backends.sentinel,
        faults=[*_IN_PACKING, failover.sentinel_primary_killed, failover.sentinel_primary_frozen],
        packs=True,
        items=40_000,
        rate=2000,
    ),
    "packed-cluster": Scenario(
        backend=backends.cluster,
        faults=[*_IN_PACKING, failover.cluster_primary_killed, failover.slots_migrated],
        packs=True,
        items=40_000,
        rate=2000,
    ),
    "sink": Scenario(
        sink=recorders.http,
        spec={"retry": sink.RETRY},
        faults=[
            *(sink.gone, sink.flapping, sink.slow, sink.throttled, sink.flawed),
            *map(sink.outage, (503, sink.HANG_UP)),
            *map(sink.poisoned, (410, 500, 503, sink.HANG_UP)),
        ],
        rate=200,
    ),
    "clocks": Scenario(
        faults=[skew(sign) for skew in (pods.pod_clock, pods.client_clock) for sign in (1, -1)],
        items=60_000,
        rate=6000,
    ),
    "bursts": Scenario(
        faults=[bursts.one_millisecond, bursts.leases_ending_together, bursts.large_bodies], pods=1
    ),
    "series": Scenario(faults=[bursts.series_together], pods=2),
}
