"""The ledger of a build that reads the specs. It takes over what still holds of the last one."""

import marshal
from collections.abc import Iterable, Mapping
from functools import cached_property

from halbuild.engine.executor import Executor
from halbuild.engine.ledger import Amendments, Ledger, Plan, Users, vouched_for
from halbuild.engine.saved_graph import Page, paged
from halbuild.engine.snapshot import Snapshot, Standing
from halbuild.model.action import Action, Digest


class Draft:
    """A task is *trusted* if the last plan had it as it is, none of its files has changed, and the
    same goes for all that it needs. The executor never looks at it."""

    def __init__(self, executor: Executor, last: Ledger | None) -> None:
        # A task that the state has lost must claim its outputs again, or nothing would remove them.
        self._last = last if last and last.products.keys() <= executor.state.tasks() else None
        self._executor = executor
        self._pages: list[Page] = []
        self._last_pages: set[bytes] = set()
        self._trusted: set[str] = set()
        if self._last:
            self._last_pages = {actions for _, actions, _ in self._last.plan.pages}
            executor.tools.versions |= self._last.amendments.tools
        else:
            executor.state.read_all()

    def add(self, wave: Iterable[Action]) -> list[Action]:
        """Add these to the executor's graph, and return those that are not trusted."""
        last, trusted, suspects = self._last, self._trusted, []
        for actions, page in paged(self._executor.graph.add(wave)):
            self._pages.append(page)
            if not (last and page[1] in self._last_pages):
                suspects += actions
                continue
            for action in actions:
                if action.id in last.touched or not trusted.issuperset(action.needs):
                    suspects.append(action)
                else:
                    trusted.add(action.id)
                    self._executor.products[action.id] = last.products[action.id]
        return suspects

    @cached_property
    def trusted_files(self) -> Users:
        """Once every wave has been added."""
        users = self._last.users.items() if self._last else ()
        kept = ((path, [*filter(self._trusted.__contains__, tasks)]) for path, tasks in users)
        return {path: tasks for path, tasks in kept if tasks}

    def save(
        self, snapshot: Snapshot, specs: Mapping[str, Digest], packages: tuple[str, ...]
    ) -> None:
        executor, users = self._executor, dict(self.trusted_files)
        if not (seen := vouched_for(executor, {**executor.tools.files, **specs})):
            return
        (footprint, stamps), tool_files = seen, set(executor.tools.files)
        if last := self._last:  # a stamp speaks for all that use the file, so the older one stands
            tool_files |= last.tool_files
            stamps |= {path: last.unchanged[path] for path in (*users, *last.tool_files)}
        for path, tasks in footprint.tasks.items():
            users[path] = users.get(path, []) + tasks
        plan = Plan(executor.graph.needs, self._pages, executor.products, users)
        snapshot.plan.write(marshal.dumps(tuple(plan)))
        amendments = Amendments(set(specs), executor.tools.versions, {}, {})
        snapshot.save(Standing(packages, stamps, tool_files, amendments.encode()))
