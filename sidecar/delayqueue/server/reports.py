"""The reports of many queues at once, so that one slow Redis does not hold up the rest."""

import asyncio
from collections.abc import Sequence

from delayqueue.server.served import ServedQueue
from delayqueue.spec.report import Report

STRAGGLERS_WITHIN = 0.5  # seconds after the last count that came


async def gather_reports(
    queues: Sequence[ServedQueue], *, step_ms: int = 0, steps: int = 0, start: int | None = None
) -> list[Report]:
    """A queue whose Redis falls silent while others answer is reported without its counts."""

    async def report(queue: ServedQueue) -> Report:
        if not queue.current.store_is_up():
            return queue.report_without_counts()  # a poll comes again, so it need not wait
        return await queue.report(step_ms=step_ms, steps=steps, start=start)

    tasks = [asyncio.create_task(report(each)) for each in queues]
    waiting = set(tasks)
    try:
        while waiting:
            done, waiting = await asyncio.wait(waiting, timeout=STRAGGLERS_WITHIN)
            if not done and any(task.done() and task.result().now for task in tasks):
                break
        return [
            task.result() if task.done() else queue.report_without_counts()
            for queue, task in zip(queues, tasks, strict=True)
        ]
    finally:
        for task in waiting:
            task.cancel()
