"""The files that a build leaves in its folder.

An output with an absolute path is in a folder that the user named for dumps. It is kept up to date
like any other, but never removed.
"""

import filecmp
import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace

from halbuild.cache.store import LostBlob, Store
from halbuild.engine.files import Files
from halbuild.engine.folder import BuildFolder
from halbuild.engine.state import State
from halbuild.engine.worker import Failure, Reply, WriteRequest
from halbuild.errors import Diagnostic, HalbuildError, Location, display_path
from halbuild.host.files import Stamp, free_in_background, stamp_of
from halbuild.model.action import Action, Digest, Owner, Record
from halbuild.model.source import stored_source, with_template_names

Write = Callable[[WriteRequest], Iterable[Reply]]


class Outputs:
    def __init__(self, state: State, files: Files, store: Store) -> None:
        self._folder = state.folder
        self._state = state
        self._files = files
        self._store = store
        self._private = Store(self._folder.store)

    def wrong(self, action: Action, record: Record) -> dict[str, Digest]:
        """The outputs that are missing or differ."""
        outputs = record.outputs(action).items()
        return {path: d for path, d in outputs if self._files.digest(self._folder / path) != d}

    def untouched(self, last: Record | None) -> dict[str, tuple[str, Stamp | None]]:
        """The path and stamp of each file that is still as a task's last run left it."""
        return {
            path: (absolute, self._files.stamps[absolute])
            for path, digest in (last.files.items() if last else ())
            if self._files.digest(absolute := self._folder / path) == digest
        }

    def publish(
        self, action: Action, record: Record, last: Record | None, write: Write
    ) -> list[Diagnostic]:
        """Put a task's outputs in place, and warn if they replace those of another spec. Outputs
        that are right already keep their times."""
        outputs, wrong = record.outputs(action).keys(), self.wrong(action, record)
        rivals = self._state.other_specs(wrong, action.owner)
        if not os.path.isabs(action.dump_prefix):
            # A dump's last record does not say which folder the dump was written to.
            claimed = last.outputs(action) if last and not (action.dump_prefix or rivals) else {}
            self._state.claim(outputs - claimed.keys(), action.owner)
        if wrong:
            self._write(action, {self._folder / path: d for path, d in wrong.items()}, write)
        spec = action.owner.spec
        return [
            Diagnostic(
                f"its outputs replace those of {display_path(rival)}",
                Location(spec),
                hint="give each spec its own `module`, or its own build folder with -o",
                severity="warning",
            )
            for rival in sorted(rivals)
            if os.path.isfile(rival) and not os.path.samefile(rival, spec)  # It may have moved.
        ]

    def _write(self, action: Action, wrong: dict[str, Digest], write: Write) -> None:
        if action.cached or action.dump_prefix:
            scratch = "" if os.path.isabs(action.dump_prefix) else self._private.scratch
            (reply,) = write(WriteRequest(wrong, self._store.folder, scratch))
            if isinstance(reply.outcome, Failure):
                raise reply.outcome.error
            assert isinstance(reply.outcome, list)
            stamps = reply.outcome
        else:
            stamps = [self._move_out(digest, path) for path, digest in wrong.items()]
        for (path, digest), stamp in zip(wrong.items(), stamps, strict=True):
            self._files.wrote(path, stamp, digest, action.id)

    def in_templates(self, root: str, diagnostics: Iterable[Diagnostic]) -> Iterator[Diagnostic]:
        """Point those of a task's diagnostics that are in generated text into its template.

        Of the errors in one such line, only the first is kept. The others follow from it, and name
        types that differ between variants, so each would be shown for itself.
        """
        lines = set()
        for diagnostic in diagnostics:
            where = diagnostic.where
            if where and diagnostic.severity == "error" and stored_source(where.path):
                if (where.path, where.line) in lines:
                    continue
                lines.add((where.path, where.line))
            yield self._in_template(root, diagnostic)

    def _in_template(self, root: str, diagnostic: Diagnostic) -> Diagnostic:
        """The generated text is also written where the user can open it."""
        diagnostic = replace(diagnostic, message=with_template_names(diagnostic.message))
        where = diagnostic.where
        if not (where and (stored := stored_source(where.path))):
            return diagnostic
        from halbuild.engine.templates import place_in_template

        name = os.path.basename(stored.template).partition(".")[0] + stored.suffix
        copy = os.path.join(self._folder.private, "generated", stored.digest[:12], name)
        try:
            self._private.write(copy, [text := self._store.load(stored.digest)])
            with open(os.path.join(root, stored.template), "rb") as template:
                place = place_in_template(stored.template, template.read(), text, where)
        except (LostBlob, OSError):
            message = f"in line {where.line} of the generated source: {diagnostic.message}"
            return replace(diagnostic, message=message, where=Location(stored.template))
        return replace(diagnostic, where=place, generated=replace(where, path=copy))

    def sweep(self, owners: Iterable[Owner], is_kept: Callable[[str], bool]) -> None:
        """Remove what these owners made before and make no longer, and forget the tasks that are
        not kept. Each of their tasks in the graph must be up to date."""
        state = self._state
        used = state.used_files()
        for owner in owners:
            _remove(state, [p for p in state.outputs(owner) if self._folder / p not in used])
            state.forget_tasks([task for task in state.tasks(owner) if not is_kept(task)])
            state.set_spec(owner)
        state.commit()

    def trim_store(self) -> None:
        """With no cache, the folder's own store keeps only what some record names."""
        if self._store.folder != self._private.folder:
            shutil.rmtree(self._private.folder, ignore_errors=True)
        else:
            records = self._state.records(self._state.tasks()).values()
            self._private.keep_only({digest for record in records for digest in record.products})

    def _move_out(self, digest: Digest, path: str) -> Stamp | None:
        free = free_in_background(path)
        try:
            self._private.move_out(digest, path)
        finally:
            free()
        return stamp_of(path)


def clean(
    folder: BuildFolder,
    owners: Iterable[Owner] | None,
    on_wait: Callable[[str], None],
    *,
    dry_run: bool,
) -> list[str]:
    """Remove what these owners made, or all that halbuild wrote, and return the paths."""
    if not os.path.isdir(folder.private):
        return []
    with folder.locked(on_wait):
        return _clean(folder, owners, dry_run)


def _clean(folder: BuildFolder, owners: Iterable[Owner] | None, dry_run: bool) -> list[str]:
    state = State(folder, read_only=dry_run)
    chosen: list[Owner | None] = [None] if owners is None else list(owners)
    paths = sorted({path for owner in chosen for path in state.outputs(owner)})
    present = [folder / path for path in paths if os.path.lexists(folder / path)]
    if not dry_run:
        _remove(state, paths)
        for owner in filter(None, chosen):
            state.forget_tasks(state.tasks(owner))
        state.commit()
    root_tasks = state.tasks(Owner("", ""))
    nothing_left = owners is None or not (state.tasks() - root_tasks or state.outputs())
    state.close()
    if not dry_run and nothing_left:
        shutil.rmtree(folder.private, ignore_errors=True)
        with suppress(OSError):
            os.rmdir(folder.path)
    return present


def compare(
    folder: BuildFolder, clean: BuildFolder, specs: Collection[str], *, surplus: bool
) -> None:
    """Raises an error that names each output which differs from that of a build from nothing."""

    def outputs(of: BuildFolder) -> set[str]:
        with closing(State(of, read_only=True)) as state:
            return {path for spec in specs for path in state.outputs(Owner("", spec))}

    expected = outputs(clean)
    unexpected = outputs(folder) - expected if surplus else set()
    faults = dict.fromkeys(unexpected, "a clean build does not make it")
    for path in expected:
        if not os.path.isfile(folder / path):
            faults[path] = "a clean build makes it, and it is missing"
        elif not filecmp.cmp(folder / path, clean / path, shallow=False):
            faults[path] = "a clean build gives other bytes"
    if faults:
        found = [Diagnostic(faults[path], Location(folder / path)) for path in sorted(faults)]
        hint = "either the cache holds a wrong result, or a compiler's output varies between runs"
        raise HalbuildError.of([*found, Diagnostic(f"{len(found):,} files differ", hint=hint)])


def _remove(state: State, paths: Collection[str]) -> None:
    for path in paths:
        with suppress(FileNotFoundError):
            os.unlink(state.folder / path)
    for parent in sorted({os.path.dirname(path) for path in paths} - {""}, reverse=True):
        with suppress(OSError):  # The folder is not empty.
            os.rmdir(state.folder / parent)
    state.forget_outputs(paths)
