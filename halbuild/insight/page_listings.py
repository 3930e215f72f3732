"""Each variant's source files and listings as the report holds them: packed, with their origins."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

from halbuild.errors import Diagnostic
from halbuild.insight.listings import VariantStage, ranked
from halbuild.insight.origins import FileLine, Origin, Unplaced, borrowed, can_borrow, origins
from halbuild.insight.packing import Packed, Packer
from halbuild.insight.sources import SourceFile, VariantSources, source_file
from halbuild.insight.survey import Survey
from halbuild.model.library import Library, VariantSpec
from halbuild.model.stage import VARIANT_STAGES
from halbuild.model.views import path_of


class PageListings:
    """`lender` is the same build at debug level 2, from which listings borrow their lines."""

    def __init__(self, built: Survey, lender: Survey | None) -> None:
        self._built, self._lender = built, lender
        self.packer = Packer()
        self._files: dict[SourceFile, int] = {}

    @cached_property
    def _read_by_build(self) -> set[str]:
        """An error can name any file, with `#line`, and the page must not give that away."""
        return {os.path.normpath(path_of(n)) for n in self._built.executor.state.used_files()}

    def files(self) -> list[tuple[str, Packed]]:
        """Every source file. Variants and origins refer to them by index."""
        return [(file.name, self.packer.add(file.text, "source")) for file in self._files]

    def of(
        self, library: Library, variant: VariantSpec, diagnostics: Sequence[Diagnostic]
    ) -> dict[str, Any]:
        """The variant's `files`, its `listings`, and the `marks` that its diagnostics leave."""
        sources = VariantSources(self._built, library, variant)
        own = _OwnFiles(sources, self._files)
        places = [VariantStage(library, variant, stage) for stage in VARIANT_STAGES]
        marks = [
            (os.path.relpath(each.where.path, library.root), each.where.line, each)
            for each in diagnostics
            if each.where and each.where.path not in library.files
        ]
        if not self._built.dumps(places[0].task):
            # A task that fails leaves no record of its files. The page opens the first of these.
            for name in [*(name for name, _, _ in marks), variant.source.path]:
                path = os.path.normpath(os.path.join(library.root, name))
                with suppress(OSError):
                    if path in self._read_by_build:
                        own.add(name, source_file(os.path.normpath(name), Path(path).read_bytes()))
        own.index("")
        made: dict[tuple[str, str], tuple[Packed, Packed]] = {}
        listings = []
        for place in places:
            dumps = self._built.dumps(place.task)
            for kind in ranked(dumps, place):
                if (key := (kind, dumps[kind][1])) not in made:
                    made[key] = self._listing(place, kind, dumps[kind][0], own)
                listings.append((place.stage, kind, *made[key]))
        return {
            "listings": listings,
            "marks": [(own.index(name), n, each.severity, each.message) for name, n, each in marks],
            "files": own.indices(),
        }

    def _listing(
        self, place: VariantStage, kind: str, path: str, own: "_OwnFiles"
    ) -> tuple[Packed, Packed]:
        found = origins(text := Path(path).read_bytes().decode(), kind)
        lent = self._lender.dumps(place.task).get(kind) if self._lender else None
        if lent and can_borrow(found, kind):
            found = borrowed(text, found, Path(lent[0]).read_bytes().decode(), kind)
        group, runs = f"{place.stage}.{kind}", "\n".join(_runs(found, own))
        return self.packer.add(text, group), self.packer.add(runs, f"origins of {group}")


class _OwnFiles:
    """One variant's files, as indices into those of the whole page."""

    def __init__(self, sources: VariantSources, every: dict[SourceFile, int]) -> None:
        self._sources, self._every = sources, every
        self._by_path: dict[str, int | None] = {}

    def add(self, path: str, file: SourceFile | None) -> None:
        self._by_path[path] = self._every.setdefault(file, len(self._every)) if file else None

    def index(self, path: str) -> int | None:
        if path not in self._by_path:
            self.add(path, self._sources.find(path))
        return self._by_path[path]

    def indices(self) -> list[int]:
        return [index for index in dict.fromkeys(self._by_path.values()) if index is not None]


def _runs(found: Iterable[Origin], own: _OwnFiles) -> Iterator[str]:
    """`count file line` for lines from one source line, `count debug`, or else just `count`."""
    for origin, lines in groupby(found):
        count = len(list(lines))
        if isinstance(origin, FileLine) and (file := own.index(origin.path)) is not None:
            yield f"{count} {file} {origin.line}"
        else:
            yield f"{count} debug" if origin is Unplaced.DEBUG else f"{count}"
