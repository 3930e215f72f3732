"""The files that a build leaves in its folder."""

import os
import shutil
import threading
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress

from halbuild.cache.store import Store
from halbuild.engine.files import Files
from halbuild.engine.folder import BuildFolder
from halbuild.engine.snapshot import Untouched
from halbuild.engine.state import State
from halbuild.model.action import Action, Digest, Owner, Record
from halbuild.model.graph import Graph


class Outputs:
    def __init__(self, folder: BuildFolder, state: State, files: Files, store: Store) -> None:
        self._folder = folder
        self._state = state
        self._files = files
        self._store = store
        self._private = Store(folder.store)
        self._has_snapshots = True
        self.abandoned = False
        """Whether a task has stopped making a file that it made before."""

    def wrong(self, action: Action, record: Record) -> dict[str, Digest]:
        """The outputs that are missing or differ."""
        outputs = record.outputs(action).items()
        return {path: d for path, d in outputs if self._files.digest(self._folder / path) != d}

    def last_files(self, action: Action) -> dict[str, Untouched]:
        """Those of a task's last run that are as it left them."""
        last = self._state.record(action.id)
        files = last.files.items() if last else ()
        found = {path: self._files.untouched(self._folder / path, d) for path, d in files}
        return {path: file for path, file in found.items() if file}

    def publish(self, action: Action, record: Record) -> None:
        """Put a task's outputs in place. Those that are right already keep their times."""
        outputs = record.outputs(action)
        before = last.outputs(action) if (last := self._state.record(action.id)) else {}
        if outputs.keys() != before.keys():
            self.abandoned |= not before.keys() <= outputs.keys()
            self._discard_snapshots()
            self._state.claim(outputs.keys() - before.keys(), action.owner)
        for path, digest in self.wrong(action, record).items():
            if action.cached or path not in record.files:
                self._private.write(self._folder / path, self._store.chunks(digest))
            else:
                with _freed_later(self._folder / path):
                    self._private.move_out(digest, self._folder / path)
            self._files.wrote(self._folder / path, digest)

    def sweep(
        self,
        owners: Iterable[Owner],
        graph: Graph,
        records: Mapping[str, Record],
        spared: Container[str],
    ) -> None:
        """Remove what these owners made before, and the graph does not make.

        `spared` has the absolute paths of the files of any tasks that are not in `records`.
        """
        self._state.commit()
        wanted = {path for task, record in records.items() for path in record.outputs(graph[task])}
        for owner in owners:
            others = self._state.outputs(owner) - wanted
            _remove(
                self._folder, self._state, [p for p in others if self._folder / p not in spared]
            )
            self._state.forget_tasks(self._state.tasks(owner) - graph.needs.keys())
            self._state.moved(owner)
        self._prune(records)

    def _discard_snapshots(self) -> None:
        """A build that went by one would never remove a file that is new, or is made no more."""
        if self._has_snapshots:
            shutil.rmtree(self._folder.snapshots, ignore_errors=True)
            self._has_snapshots = False

    def _prune(self, records: Mapping[str, Record]) -> None:
        """Keep in the build folder's own store only what some task's record names."""
        self._state.commit()
        if self._store.folder != self._private.folder:
            shutil.rmtree(self._private.folder, ignore_errors=True)
            return
        kept = (records.get(task) or self._state.record(task) for task in self._state.tasks())
        self._private.keep_only({digest for r in kept if r for digest in r.products})


def clean(folder: BuildFolder, owners: Iterable[Owner] | None, *, dry_run: bool) -> list[str]:
    """Remove what these owners made, or all that halbuild wrote. The folder must be locked."""
    state = State(folder, read_only=dry_run)
    chosen: list[Owner | None] = [None] if owners is None else list(owners)
    paths = sorted({path for owner in chosen for path in state.outputs(owner)})
    present = [folder / path for path in paths if os.path.lexists(folder / path)]
    if not dry_run:
        _remove(folder, state, paths)
        for owner in filter(None, chosen):
            state.forget_tasks(state.tasks(owner))
        state.commit()
    nothing_left = owners is None or not (state.tasks() or state.outputs())
    state.close()
    if not dry_run:
        shutil.rmtree(folder.private if nothing_left else folder.snapshots, ignore_errors=True)
        with suppress(OSError):
            os.rmdir(folder.path)
    return present


@contextmanager
def _freed_later(path: str) -> Iterator[None]:
    """Freeing a large file's blocks can take as long as writing it. Let no build wait for that."""
    held = os.open(path, os.O_PATH) if os.path.exists(path) else None
    try:
        yield
    finally:
        if held is not None:
            threading.Thread(target=os.close, args=[held]).start()


def _remove(folder: BuildFolder, state: State, paths: Collection[str]) -> None:
    for path in paths:
        with suppress(FileNotFoundError):
            os.unlink(folder / path)
    for parent in sorted({os.path.dirname(path) for path in paths} - {""}, reverse=True):
        with suppress(OSError):  # not empty
            os.rmdir(folder / parent)
    state.forget_outputs(paths)
