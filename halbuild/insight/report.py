"""The report: one HTML file, which loads nothing from anywhere.

The page's script reads the JSON that is built here. Users' text is in the file only as JSON
and as gzip, and the script puts it in the page only as text. The listings come last and stay
compressed until one is opened, so their size does not delay the table.
"""

import base64
import gzip
import hashlib
import html
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from string import Template
from typing import Any

import msgspec

from halbuild.engine.keys import Run, Span
from halbuild.insight.listings import VariantStage, ranked
from halbuild.insight.survey import Survey
from halbuild.insight.timing import Recorder
from halbuild.model.action import Digest, digest_of
from halbuild.model.library import Library, VariantSpec
from halbuild.model.module import Interface, decode_interface
from halbuild.model.stage import VARIANT_STAGES, TaskId

_PAGE = Path(__file__).with_name("page")
_SCRIPTS = ("dom.js", "listing.js", "variants.js", "buckets.js", "timeline.js", "main.js")


Json = dict[str, Any]


class ReportBuilder:
    """Code and listings come from the scratch build, `built`. Times come from the build folder's
    `runs` where a task there did the same work, and otherwise from the scratch build."""

    def __init__(
        self, built: Survey, recorder: Recorder, runs: Mapping[str, Run], *, listings: bool
    ) -> None:
        self._built, self._recorder, self._has_listings = built, recorder, listings
        self._executor, self._runs = built.executor, runs
        own = self._executor.state.runs()
        self._spans = {
            digest_of(run.key_inputs): run.span
            for run in [*own.values(), *runs.values()]
            if run.span
        }
        self.paths: dict[Digest, str] = {}
        """The file of each listing that the report names."""

    def report(self, libraries: Sequence[Library]) -> Json:
        buckets = list(self._buckets())
        homes = {(b["module"], m, b["target"]): b["name"] for b in buckets for m in b["members"]}
        used = {variant.target.name for library in libraries for variant in library.variants}
        backends = {t.name: t.backend for each in libraries for t in each.targets if t.name in used}
        return {
            "modules": [library.module for library in libraries],
            "targets": list(backends.items()),
            "variants": [
                self._variant(each, v, homes.get((each.module, v.executable, v.target.name), ""))
                for each in libraries
                for v in each.variants
            ],
            "buckets": buckets,
            "timelines": self._timelines(),
        }

    def _variant(self, library: Library, variant: VariantSpec, bucket: str) -> Json:
        places = [VariantStage(library, variant, stage) for stage in VARIANT_STAGES]
        tasks = [place.task for place in places]
        interface, size = Interface(""), None
        if record := self._executor.records.get(tasks[-1]):
            described, code = map(self._executor.load_all(record.products).get, record.products)
            assert described and code is not None
            interface, size = decode_interface(described), len(code)
        return {
            "module": library.module,
            "executable": variant.executable,
            "target": variant.target.name,
            "source": variant.source.path,
            "defines": variant.source.defines,
            "bytes": size,  # The page takes null to mean that the variant failed.
            "architecture": interface.architecture,
            "requires": interface.requires,
            "workgroups": [entry.workgroup_size for entry in interface.entry_points],
            "bucket": bucket if bucket != variant.executable else "",
            "messages": self._messages(tasks),
            "stages": list(map(self._stage, places)),
        }

    def _stage(self, place: VariantStage) -> Json:
        dumps = self._built.dumps(place.task) if self._has_listings else {}
        self.paths |= {digest: path for path, digest in dumps.values()}
        listings = [(kind, dumps[kind][1]) for kind in ranked(dumps, place)]
        return {"name": place.stage, "seconds": self._seconds([place.task]), "listings": listings}

    def _buckets(self) -> Iterator[Json]:
        graph = self._executor.graph
        for action in graph:
            stage, module, name, target, _ = TaskId.parse(action.id)
            if stage != "serialize":
                continue
            tasks = [*(n for n in action.needs if TaskId.parse(n).stage == "link"), action.id]
            record = self._executor.records.get(action.id)
            paths = record.files if record else ()
            yield {
                "module": module,
                "name": name,
                "target": target,
                "members": [TaskId.parse(need).name for need in graph[tasks[0]].needs],
                "files": len(paths),
                "bytes": sum(os.path.getsize(self._built.folder / path) for path in paths),
                "seconds": self._seconds(tasks),
                "messages": self._messages(tasks),
            }

    def _seconds(self, tasks: Sequence[str]) -> float | None:
        """None if every result came from the cache, or there is none."""
        keys = (record.key for task in tasks if (record := self._executor.records.get(task)))
        spans = [self._spans[key] for key in keys if key in self._spans]
        return round(sum(span.seconds for span in spans), 5) if spans else None

    def _messages(self, tasks: Sequence[str]) -> list[str]:
        return [str(each) for task in tasks for each in self._recorder.diagnostics.get(task, ())]

    def _timelines(self) -> list[Json]:
        """The folder's builds, latest first. Each has the tasks that no later build ran again."""
        builds: dict[float, dict[str, Span]] = defaultdict(dict)
        for task, run in self._runs.items():
            if run.span:
                builds[run.build][task] = run.span
        latest_first = sorted(builds, reverse=True)
        found = [_timeline(began, builds[began], own=False) for began in latest_first]
        if self._recorder.spans:
            found.append(_timeline(self._recorder.began, self._recorder.spans, own=True))
        return found


def _timeline(began: float, spans: Mapping[str, Span], *, own: bool) -> Json:
    """Each bar is a task, its worker's row, and its start and length in seconds. A build is the
    report's `own` if the report had to make it."""
    rows: dict[str, int] = {}
    bars = []
    for task, span in sorted(spans.items(), key=lambda item: item[1].start):
        row = rows.setdefault(span.worker, len(rows))
        bars.append((task, row, round(span.start - began, 5), round(span.seconds, 5)))
    return {"began": began, "own": own, "bars": bars}


def write_page(path: Path, report: Json, listings: Mapping[Digest, str], threads: int) -> None:
    script = "".join((_PAGE / name).read_text("utf-8") for name in _SCRIPTS)
    page = Template((_PAGE / "page.html").read_text("utf-8")).substitute(
        title=html.escape(", ".join(report["modules"])),
        style=(_PAGE / "page.css").read_text("utf-8"),
        report=msgspec.json.encode(report).decode().replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, ThreadPoolExecutor(threads) as pool:
        file.write(page.encode())
        file.writelines(pool.map(_element, listings.keys(), listings.values()))


def _element(digest: Digest, path: str) -> bytes:
    packed = base64.b64encode(gzip.compress(Path(path).read_bytes(), compresslevel=6, mtime=0))
    return b'<script type="application/gzip" id="%s">%s</script>\n' % (digest.encode(), packed)
