"""One build, from its specs to its packages."""

from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from halbuild.engine.draft import Draft
from halbuild.engine.events import Ending, Listener, Relay
from halbuild.engine.executor import Executor
from halbuild.engine.folder import BuildFolder
from halbuild.engine.ledger import Ledger
from halbuild.engine.pool import Pool
from halbuild.engine.schedule import bring_up_to_date, stale
from halbuild.engine.snapshot import Snapshot, Stamps, Standing
from halbuild.errors import Diagnostic
from halbuild.findings import BuildFailed, Findings
from halbuild.model.action import Action
from halbuild.model.graph import Graph
from halbuild.model.request import Manner, Request, Result
from halbuild.plan.reuse import in_first_wave, second_wave_holds

if TYPE_CHECKING:
    from halbuild.cache.remote import RemoteCache


class _Tally(Relay):
    def __init__(self, listener: Listener) -> None:
        super().__init__(listener)
        self.endings: dict[str, Ending] = {}
        self.findings = Findings()

    def ended(self, action: Action, ending: Ending, diagnostics: Sequence[Diagnostic]) -> None:
        if ending != "fresh":
            self.endings[action.id] = ending
            self.findings.add(action.id, diagnostics)
        super().ended(action, ending, diagnostics)


class Pipeline:
    """The folder must be locked. A build raises BuildFailed if a task fails."""

    def __init__(
        self,
        request: Request,
        manner: Manner,
        folder: BuildFolder,
        listener: Listener,
        pool: Pool,
        remote: "RemoteCache | None" = None,
    ) -> None:
        self._request = request
        self._manner = manner
        self._folder = folder
        self._pool = pool
        self._remote = remote
        self._snapshot = Snapshot(folder, request)
        self._tally = _Tally(listener)
        self.executor: Executor | None = None
        """Once it has built or failed, all that the build knew."""

    def build(self, standing: Standing | None, changed: set[str]) -> Result:
        """By the shortest way that will do, given the last build and the files changed since."""
        # Without a cache, only a build that sees every task can tell which blobs to let go.
        if not standing or not self._manner.cache or self._manner.dry_run:
            return self.from_specs()
        last = Ledger.recall(self._snapshot, standing, changed)
        result = self._from_ledger(last) if last and last.plan_holds else None
        return self.from_specs(last) if result is None else result

    def from_specs(self, last: Ledger | None = None) -> Result:
        """Plan everything, and look at every task that the `last` ledger does not vouch for."""
        from halbuild.plan.planner import Planner  # with YAML, the backends and their compilers

        planner, graph = Planner(self._request), Graph()
        if not self._manner.dry_run:
            self._snapshot.discard()
        executor = self._executor(graph)
        with closing(executor.state):
            draft = Draft(executor, last)
            ok = self._wave(executor, draft.add(planner.first_wave()))
            if ok or self._manner.keep_going:
                second = planner.second_wave(executor, guess=self._manner.dry_run)
                ok &= self._wave(executor, draft.add(second))
            packages = tuple(
                self._folder / p for t, p in planner.packages() if t in executor.products
            )
            if not ok:
                for path, digest in planner.files().items():
                    executor.files.was_read(path, digest)
                raise self._failure(executor, last.unchanged if last else {})
            result = self._result(graph, packages)
            if not self._manner.dry_run:
                if self._request.whole:  # only then is it known what is no longer wanted
                    spared = draft.trusted_files
                    executor.outputs.sweep(planner.owners(), graph, executor.records, spared)
                draft.save(self._snapshot, planner.files(), packages)
        return result

    def _from_ledger(self, ledger: Ledger) -> Result | None:
        """Use the last plan, and look only at what follows from the changed files.

        None if that will not do. Whatever it has built by then is kept.
        """
        graph, suspects = ledger.graph, ledger.suspects
        ledger.brief(executor := self._executor(graph))
        with closing(executor.state):
            first = list(filter(in_first_wave, suspects))
            ok = self._wave(executor, first)
            if ok and second_wave_holds(first, ledger.products, executor):
                ok = self._wave(executor, [a for a in suspects if not in_first_wave(a)])
            elif ok or self._manner.keep_going:
                return None
            if not ok:
                raise self._failure(executor, ledger.unchanged)
            if executor.outputs.abandoned:
                return None
            ledger.amend(self._snapshot, executor)
        return self._result(graph, ledger.packages)

    def _executor(self, graph: Graph) -> Executor:
        executor = Executor(
            graph, self._folder, self._tally, self._manner, self._pool, self._remote
        )
        if self.executor:  # a shortcut that would not do is part of the same build
            executor.began = self.executor.began
        self.executor = executor
        return executor

    def _wave(self, executor: Executor, actions: Sequence[Action]) -> bool:
        if self._manner.dry_run:
            self._tally.endings.update((action.id, "ran") for action in stale(actions, executor))
            return True
        bring_up_to_date(actions, executor, keep_going=self._manner.keep_going)
        return all(action.id in executor.products for action in actions)

    def _result(self, graph: Graph, packages: tuple[str, ...] = ()) -> Result:
        endings = self._tally.endings
        ended = [task for task in graph.needs if task in endings]
        ran, cached, failed = (
            tuple(task for task in ended if endings[task] == ending)
            for ending in ("ran", "cached", "failed")
        )
        return Result(ran, cached, failed, packages)

    def _failure(self, executor: Executor, others: Stamps) -> BuildFailed:
        stamps = others | executor.files.seen()
        return BuildFailed(self._result(executor.graph), self._tally.findings, stamps)
