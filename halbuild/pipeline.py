"""One build, from its specs to its packages."""

from collections.abc import Sequence
from contextlib import closing
from typing import TYPE_CHECKING

from halbuild.engine.events import Ending, Listener, Relay
from halbuild.engine.executor import Executor
from halbuild.engine.folder import BuildFolder
from halbuild.engine.ledger import Ledger, open_ledger
from halbuild.engine.pool import Pool
from halbuild.engine.schedule import bring_up_to_date, stale
from halbuild.engine.snapshot import Snapshot, Stamp, Standing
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
    """The folder must be locked. Both ways of building raise BuildFailed."""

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

    def from_specs(self) -> Result:
        """Plan everything, and look at every task."""
        from halbuild.plan.planner import Planner  # with YAML, the backends and their compilers

        planner, graph = Planner(self._request), Graph()
        if not self._manner.dry_run:
            self._snapshot.discard()
        executor = self._executor(graph)
        with closing(executor.state):
            executor.state.read_all()
            ok = self._wave(executor, graph.add(planner.first_wave()))
            if ok or self._manner.keep_going:
                second = planner.second_wave(executor, guess=self._manner.dry_run)
                ok &= self._wave(executor, graph.add(second))
            packages = tuple(
                self._folder / p for t, p in planner.packages() if t in executor.products
            )
            if not ok:
                for path, digest in planner.files().items():
                    executor.files.was_read(path, digest)
                raise self._failure(executor, {})
            result = self._result(graph, packages)
            if not self._manner.dry_run:
                if self._request.whole:  # only then is it known what is no longer wanted
                    executor.outputs.sweep(planner.owners(), graph, executor.records)
                open_ledger(self._snapshot, executor, planner.files(), packages)
        return result

    def from_snapshot(self, standing: Standing, changed: set[str]) -> Result | None:
        """Use the last plan, and look only at what follows from the changed files.

        None if that will not do. Whatever it has built by then is kept.
        """
        if not (ledger := Ledger.recall(self._snapshot, standing, changed)):
            return None
        graph, suspects = ledger.graph, ledger.suspects
        ledger.brief(executor := self._executor(graph))
        with closing(executor.state):
            first = list(filter(in_first_wave, suspects))
            ok = self._wave(executor, first)
            if ok and second_wave_holds(first, ledger.products, executor):
                ok = self._wave(executor, [a for a in suspects if not in_first_wave(a)])
            elif ok or self._manner.keep_going:
                return None
            unchanged = {p: stamp for p, stamp in standing.stamps.items() if p not in changed}
            if not ok:
                raise self._failure(executor, unchanged)
            if executor.outputs.abandoned:
                return None
            ledger.amend(self._snapshot, executor, unchanged, standing.packages)
        return self._result(graph, standing.packages)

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

    def _failure(self, executor: Executor, others: dict[str, Stamp | None]) -> BuildFailed:
        stamps = others | executor.files.seen()
        return BuildFailed(self._result(executor.graph), self._tally.findings, stamps)
