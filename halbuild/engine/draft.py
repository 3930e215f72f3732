"""The ledger of a build that reads the specs. It takes over what still holds of the last one."""

import marshal
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from halbuild.engine.executor import Executor
from halbuild.engine.ledger import Amendments, Ledger, Plan, Users, vouched_for
from halbuild.engine.saved_graph import Page, paged
from halbuild.engine.snapshot import Snapshot, Standing
from halbuild.model.action import Action, Digest


class Draft:
    """A task is *trusted* if the last plan had its page as it is, with the same tools, none of its
    files has changed, and the same goes for all that it needs. The executor never looks at it."""

    def __init__(self, executor: Executor, last: Ledger | None) -> None:
        # A task that the state has lost must claim its outputs again, or nothing would remove them.
        if not last or not last.products.keys() <= executor.state.tasks():
            last = None
            executor.state.read_all()
        self._executor = executor
        self._last = last
        self._last_pages = {pickled for _, pickled, _ in last.plan.pages} if last else set()
        self._pages: list[Page] = []
        self._trusted: set[str] = set()

    def add(self, wave: Iterable[Action]) -> list[Action]:
        """Add these to the executor's graph, and return those that are not trusted."""
        added = self._executor.graph.add(wave)
        for actions, page in paged(added):
            self._pages.append(page)
            _, pickled, _ = page
            if self._last and pickled in self._last_pages:
                self._trust(self._last, actions)
        return [action for action in added if action.id not in self._trusted]

    def _trust(self, last: Ledger, actions: Sequence[Action]) -> None:
        tools = {tool for each in {action.tools for action in actions} for tool in each}
        if self._executor.tools.are_as_in(last.amendments.tools, tools):
            for action in actions:
                if action.id not in last.touched and self._trusted.issuperset(action.needs):
                    self._trusted.add(action.id)
                    self._executor.products[action.id] = last.products[action.id]

    @cached_property
    def trusted_files(self) -> Users:
        """Once every wave has been added."""
        if not (last := self._last):
            return {}
        users = ((path, last.users.get(path, ())) for path in last.unchanged)
        kept = ((path, [t for t in tasks if t in self._trusted]) for path, tasks in users)
        return {path: tasks for path, tasks in kept if tasks}

    def save(
        self, snapshot: Snapshot, specs: Mapping[str, Digest], packages: tuple[str, ...]
    ) -> None:
        executor, tools = self._executor, self._executor.tools
        if not (seen := vouched_for(executor, {**tools.files, **specs})):
            return
        footprint, stamps = seen
        users = dict(self.trusted_files)
        if self._last:  # should a file have changed since, its trusted tasks have not seen that
            stamps |= {path: self._last.unchanged[path] for path in users}
        for path, tasks in footprint.tasks.items():
            users[path] = users.get(path, []) + tasks
        plan = Plan(executor.graph.needs, self._pages, executor.products, users)
        snapshot.plan.write(marshal.dumps(tuple(plan)))
        amendments = Amendments(set(specs), tools.versions, {}, {})
        snapshot.save(Standing(packages, stamps, set(tools.files), amendments.encode()))
