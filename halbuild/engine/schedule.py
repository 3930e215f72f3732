"""Bringing many tasks up to date."""

from collections.abc import Sequence

from halbuild.engine.executor import Executor
from halbuild.model.action import Action


def stale(actions: Sequence[Action], executor: Executor) -> list[Action]:
    """Settle all that can be settled without running anything, and return the rest.

    doit costs more for each task than this does, so it is given only these. Some of them will
    prove fresh, when a task before them gives the same products as last time.
    """

    def ready(action: Action) -> bool:
        return all(need in executor.products for need in action.needs)

    left = list(actions)
    while True:
        left = [action for action in left if not (ready(action) and executor.settle(action))]
        if not executor.consult(filter(ready, left)):  # a whole stage at once
            return left


def bring_up_to_date(actions: Sequence[Action], executor: Executor, *, keep_going: bool) -> None:
    """Failures go to the listener, and leave their tasks out of `executor.products`."""
    if left := stale(actions, executor):
        from halbuild.engine.doit_runner import run_with_doit  # a tenth of a second

        executor.announce(left)
        run_with_doit(left, executor, keep_going=keep_going)
    executor.state.commit()
