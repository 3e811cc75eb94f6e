"""What one pod delivers, learnt from pairs of samples."""

import math
from dataclasses import dataclass, replace

from delayqueue_operator.autoscale.sample import Policy, Sample

MIN_SPAN = 3.0  # seconds between the two samples of a measurement
BEHIND = 1.0  # seconds of lateness, from which the pods are taken to be going flat out
CLOCK_SLACK = 0.5  # seconds by which a sample may be older than it says
CEILING_LASTS = 600.0


@dataclass(frozen=True, kw_only=True)
class Capacity:
    rate: float | None = None  # items a second from one pod
    measured_on: int = 0  # how many pods there were
    ceiling: int | None = None  # more pods than this brought no more throughput
    ceiling_until: float = 0.0
    throughput: float | None = None  # of the whole queue, lately
    surprise: float = 0.0  # items a second that lately fell due without being in the forecast
    last: Sample | None = None

    def pod_rate(self, policy: Policy) -> float:
        return self.rate or policy.assumed_rate


def learn(known: Capacity, policy: Policy, now: Sample) -> Capacity:
    if known.ceiling and now.at > known.ceiling_until:
        known = replace(known, ceiling=None, measured_on=0)  # the sink may have grown since
    before = known.last
    if before is None or now.delivered < before.delivered:
        return replace(known, last=now)
    span = now.at - before.at
    if span < MIN_SPAN:
        return known

    throughput = (now.delivered - before.delivered) / span
    fell_due = throughput * span + now.due + now.in_flight - before.due - before.in_flight
    foreseen = sum(before.coming[: math.ceil((span + CLOCK_SLACK) / policy.step)])
    # Of items with short delays, a forecast shows the first moments' worth and none after. So
    # where some gave no notice, others that did are counted with them.
    unannounced = max(min(4 * (fell_due - foreseen), fell_due), 0)
    surprise = (known.surprise + unannounced / span) / 2
    known = replace(known, last=now, throughput=throughput, surprise=surprise)
    if not (throughput and before.pods == now.pods > 0 and before.delivering and now.delivering):
        return known

    each = throughput / now.pods
    limited = policy.rate_limit and throughput >= 0.9 * policy.rate_limit
    if limited or min(before.lateness, now.lateness) < BEHIND or not now.due:
        # With time to spare, they can do at least this much.
        return replace(known, rate=each) if each > known.pod_rate(policy) else known
    if known.rate and 0 < known.measured_on < now.pods:
        hoped = known.rate * (now.pods - known.measured_on)
        if throughput - known.rate * known.measured_on < hoped / 3:
            # The limit lies elsewhere. Dividing by idle pods would only ask for more of them.
            ceiling = min(math.ceil(throughput / known.rate) + 1, now.pods)
            return replace(known, ceiling=ceiling, ceiling_until=now.at + CEILING_LASTS)
    return replace(known, rate=each, measured_on=now.pods, ceiling=None)
