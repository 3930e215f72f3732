"""The report: one HTML file, which loads nothing from anywhere.

The page's script reads the JSON that is built here. Users' text is in the file only as JSON
and as gzip, and the script puts it in the page only as text. The listings come last and stay
packed until one is opened, so their size does not delay the table.
"""

import base64
import hashlib
import html
import os
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from string import Template
from typing import Any

import msgspec

from halbuild.engine.keys import Run
from halbuild.errors import Diagnostic
from halbuild.insight.compare import NUMBERED
from halbuild.insight.listings import VariantStage
from halbuild.insight.page_buckets import BucketRow, bucket_rows
from halbuild.insight.page_listings import PageListings
from halbuild.insight.survey import Survey
from halbuild.model.action import Timing, digest_of
from halbuild.model.library import Library, VariantSpec
from halbuild.model.module import Interface, decode_interface
from halbuild.model.stage import VARIANT_STAGES, TaskId
from halbuild.plan.selection import Selection
from halbuild.tuning.outcome import Outcome

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = "dom address search packs syntax diff listing panes table buckets timeline tuning main"

Json = dict[str, Any]


class ReportBuilder:
    """Code and listings come from the scratch build, `built`. A task has one time on the page: that
    of the build folder's `runs` if a task there did the same work, or else its result's own."""

    def __init__(
        self, built: Survey, runs: Mapping[str, Run], listings: PageListings | None
    ) -> None:
        self._built, self._executor, self._listings = built, built.executor, listings
        self._diagnostics: dict[str, list[Diagnostic]] = defaultdict(list)
        for diagnostic, tasks in self._executor.diagnostics.tasks.items():
            for task in tasks:
                self._diagnostics[task].append(diagnostic)
        self._runs = runs
        self._skipped = {each[:3]: each.reason for each in built.result.skipped}
        records, nodes = self._executor.records, self._executor.graph.nodes
        self._work = {t: (records[t].key, records[t].products) for t in nodes if t in records}
        """Tasks that are equal in this did the same work, which was done once."""
        self._timed: dict[Hashable, tuple[str, Timing]] = {}
        for task, work in self._work.items():
            if timing := records[task].timing:
                self._timed.setdefault(work, (task, timing))
        for task, run in runs.items():
            if run.span and (work := (digest_of(run.key_inputs), run.products)) in self._timed:
                named = task if self._work.get(task) == work else self._timed[work][0]
                self._timed[work] = named, run.span.timing(run.build)

    def report(self, selection: Selection, outcomes: Iterable[Outcome] = ()) -> Json:
        libraries = selection.libraries
        every = [(library, variant) for library in libraries for variant in library.variants]
        used = {variant.target.name for _, variant in every}
        backends = {t.name: t.backend for each in libraries for t in each.targets if t.name in used}
        # Listings pack best beside those of the same source.
        order = sorted(range(len(every)), key=lambda n: every[n][1].source.path)
        variants = {index: self._variant(*every[index]) for index in order}
        tuned = {(library.module, each.name) for library in libraries for each in library.tunings}
        searches = [each for each in outcomes if (each.module, each.name) in tuned]
        return {
            "tuning": sorted(searches, key=lambda each: (each.module, each.name, each.device)),
            "modules": [library.module for library in libraries],
            "targets": list(backends.items()),
            "variants": [variants[index] for index in sorted(variants)],
            "files": self._listings.files() if self._listings else [],
            "buckets": list(map(self._bucket, bucket_rows(self._built, selection))),
            "timelines": self._timelines(),
            "numbered": {kind: pattern.pattern for kind, pattern in NUMBERED.items()},
        }

    def _variant(self, library: Library, variant: VariantSpec) -> Json:
        tasks = [VariantStage(library, variant, stage).task for stage in VARIANT_STAGES]
        interface, size = Interface(""), None
        if record := self._executor.records.get(tasks[-1]):
            described, code = map(self._executor.load_all(record.products).get, record.products)
            assert described and code is not None
            interface, size = decode_interface(described), len(code)
        texts: Json = {"files": [], "listings": [], "marks": []}
        if self._listings:
            diagnostics = [each for task in tasks for each in self._diagnostics[task]]
            texts = self._listings.of(library, variant, diagnostics)
        return texts | {
            "module": library.module,
            "executable": variant.executable,
            "target": variant.target.name,
            "source": variant.source.path,
            "defines": variant.source.defines,
            "bytes": size,  # The page takes null to mean that the variant failed.
            "skipped": self._skipped.get(
                (library.module, variant.executable, variant.target.name), ""
            ),
            "architecture": interface.architecture,
            "requires": interface.requires,
            "workgroups": [entry.workgroup_size for entry in interface.entry_points],
            "messages": self._messages(tasks),
            "times": {TaskId.parse(task).stage: self._seconds([task]) for task in tasks},
        }

    def _bucket(self, row: BucketRow) -> Json:
        record = self._executor.records.get(row.tasks[-1]) if row.tasks else None
        paths = record.files if record else ()
        return {
            "module": row.library.module,
            "name": row.name,
            "target": row.target,
            "members": row.members,
            "blockers": row.blockers,
            "apart": row.apart,
            "files": len(paths),
            "bytes": sum(os.path.getsize(self._built.folder / path) for path in paths),
            "seconds": self._seconds(row.tasks),
            "messages": self._messages(row.tasks),
        }

    def _seconds(self, tasks: Sequence[str]) -> float | None:
        """None if no task has a result with a time."""
        found = [self._timed[work][1] for t in tasks if (work := self._work.get(t)) in self._timed]
        return round(sum(timing.seconds for timing in found), 5) if found else None

    def _messages(self, tasks: Sequence[str]) -> list[tuple[str, str]]:
        return [(each.severity, str(each)) for task in tasks for each in self._diagnostics[task]]

    def _timelines(self) -> list[Json]:
        """The builds that made the page's results, latest first, each with the tasks that did."""
        builds: dict[float, dict[str, Timing]] = defaultdict(dict)
        for task, timing in self._timed.values():
            builds[timing.build][task] = timing
        for task, run in self._runs.items():  # The report's own build stops before the package.
            if run.span and run.build in builds and task not in self._executor.graph.nodes:
                builds[run.build][task] = run.span.timing(run.build)
        return [
            {"began": began, "bars": list(_bars(timings))}
            for began, timings in sorted(builds.items(), reverse=True)
            if any(TaskId.parse(task).stage != "dump" for task in timings)
        ]


def _bars(timings: Mapping[str, Timing]) -> Iterator[tuple[str, int, float, float]]:
    """Each task, its worker's row, and its start and length in seconds."""
    rows: dict[int, int] = {}
    for task, timing in sorted(timings.items(), key=lambda item: item[1].start):
        row = rows.setdefault(timing.worker, len(rows))
        yield task, row, round(timing.start, 5), round(timing.seconds, 5)


def write_page(path: Path, report: Json, packs: Sequence[bytes]) -> None:
    script = "".join((_PAGE / f"{name}.js").read_text("utf-8") for name in _SCRIPTS.split())
    page = Template((_PAGE / "page.html").read_text("utf-8")).substitute(
        title=html.escape(", ".join(report["modules"])),
        style=(_PAGE / "page.css").read_text("utf-8"),
        report=msgspec.json.encode(report).decode().replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(page.encode())
        for index, pack in enumerate(map(base64.b64encode, packs)):
            file.write(b'<script type="application/gzip" id="pack%d">%s</script>\n' % (index, pack))
