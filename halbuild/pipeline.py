"""One build, from its specs to its packages."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import cache

from halbuild.backends.base import find_backend
from halbuild.cache.store import LostBlob
from halbuild.engine.events import Ending, Listener
from halbuild.engine.executor import Executor
from halbuild.engine.folder import BuildFolder
from halbuild.engine.schedule import bring_up_to_date, stale
from halbuild.engine.snapshot import Snapshot
from halbuild.errors import Diagnostic
from halbuild.findings import BuildFailed, Findings
from halbuild.model.action import Action, Digest, Owner
from halbuild.model.graph import Graph
from halbuild.model.library import Library, Variant
from halbuild.model.module import Interface
from halbuild.model.request import Manner, Request, Result
from halbuild.model.stage import STAGES, Stage
from halbuild.plan.buckets import Buckets
from halbuild.plan.executables import Translated
from halbuild.plan.names import FileNames, package_id, package_path, task_id
from halbuild.plan.selection import read_libraries
from halbuild.plan.steps import decode_interface
from halbuild.plan.variants import variant_actions


class _Tally(Listener):
    def __init__(self, listener: Listener) -> None:
        self.note, self.scheduled = listener.note, listener.scheduled  # type: ignore[method-assign]
        self.endings: dict[str, Ending] = {}
        self.findings = Findings()
        self._listener = listener

    def ended(self, action: Action, ending: Ending, diagnostics: Sequence[Diagnostic]) -> None:
        self.endings[action.id] = ending
        self.findings.add(action.id, diagnostics)
        self._listener.ended(action, ending, diagnostics)


class Pipeline:
    """The folder must be locked."""

    def __init__(
        self, request: Request, manner: Manner, folder: BuildFolder, listener: Listener
    ) -> None:
        self._request = request
        self._manner = manner
        self._folder = folder
        self._tally = _Tally(listener)
        self._graph = Graph()
        self._file_names = FileNames()
        self._executor = Executor(self._graph, folder, self._tally, manner)
        self._decode = cache(decode_interface)

    def run(self, snapshot: Snapshot) -> Result:
        """Raises BuildFailed."""
        last = self._request.compile_to
        libraries = read_libraries(self._request, self._file_names)
        with closing(self._executor):
            ok = self._wave([a for library in libraries for a in variant_actions(library, last)])
            if STAGES.index(last) > STAGES.index("translate") and (ok or self._manner.keep_going):
                ok &= self._wave([a for library in libraries for a in self._second_wave(library)])
            result = self._result(libraries)
            if not ok:
                raise BuildFailed(result, self._tally.findings)
            if not self._manner.dry_run:
                self._tidy(libraries)
                self._save(snapshot, libraries, result)
        return result

    def _wave(self, actions: Sequence[Action]) -> bool:
        self._graph.add(actions)
        if self._manner.dry_run:
            for action in stale(actions, self._executor):
                self._tally.endings[action.id] = "ran"
            return True
        bring_up_to_date(actions, self._executor, keep_going=self._manner.keep_going)
        return all(action.id in self._executor.records for action in actions)

    def _second_wave(self, library: Library) -> Iterator[Action]:
        translated = [self._translated(library, variant) for variant in library.variants]
        whole = None not in translated
        # After a failure there is no package, and no library with a kernel missing.
        usable = [
            each
            for each in translated
            if each and (whole or find_backend(each.variant.target.backend).separate_binaries)
        ]
        buckets = Buckets(library, usable, self._file_names)
        yield from buckets.actions(self._request.compile_to)
        if (
            whole
            and self._request.compile_to == "package"
            and (usable or not self._request.partial)
        ):
            yield buckets.package()

    def _translated(self, library: Library, variant: Variant) -> Translated | None:
        """None if it failed. A dry run takes the last build's word for it, or else guesses."""
        products, interface = self._made("translate", library, variant)
        if not interface:
            guess = Translated(variant, (variant.target.name,), Interface(""))
            return guess if self._manner.dry_run else None
        several = len(interface.entry_points) > 1
        configured = self._made("configure", library, variant)[1] if several else None
        names = tuple(entry.name for entry in configured.entry_points) if configured else ()
        return Translated(variant, products, interface, names)

    def _made(
        self, stage: Stage, library: Library, variant: Variant
    ) -> tuple[tuple[Digest, ...], Interface | None]:
        task = task_id(stage, library, variant.executable, variant.target)
        if record := self._executor.last_record(task):
            with suppress(LostBlob):
                return record.products, self._decode(self._executor.load(task, record.products[0]))
        return (), None

    def _result(self, libraries: Sequence[Library]) -> Result:
        def ended(ending: Ending) -> tuple[str, ...]:
            return tuple(a.id for a in self._graph if self._tally.endings.get(a.id) == ending)

        built = (library for library in libraries if package_id(library) in self._executor.records)
        packages = tuple(self._folder / package_path(library) for library in built)
        return Result(ended("ran"), ended("cached"), ended("failed"), packages)

    def _tidy(self, libraries: Sequence[Library]) -> None:
        """Only a build of everything knows what is no longer wanted."""
        if self._request.partial or self._request.compile_to != "package":
            return
        for library in libraries:
            owner = Owner(library.module, library.spec)
            actions = [action for action in self._graph if action.owner == owner]
            outputs = {p for a in actions for p in self._executor.records[a.id].outputs(a)}
            self._executor.outputs.sweep(owner, {action.id for action in actions}, outputs)
        self._executor.outputs.prune()

    def _save(self, snapshot: Snapshot, libraries: Sequence[Library], result: Result) -> None:
        if (footprint := self._executor.footprint(self._graph)) is None:
            return
        for library in libraries:
            footprint |= library.files
        if (stamps := self._executor.files.stamps(footprint)) is not None:
            snapshot.save(result.packages, stamps)
