"""The report: one HTML file, which loads nothing from anywhere.

The page's script reads the fields of these classes by name. Users' text is in the file only as JSON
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
from dataclasses import dataclass
from pathlib import Path
from string import Template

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


@dataclass(frozen=True)
class StageFacts:
    name: str
    seconds: float | None
    """None if the result came from the cache, or there is none."""
    listings: list[tuple[str, Digest]]


@dataclass(frozen=True)
class VariantFacts:
    module: str
    executable: str
    target: str
    source: str
    defines: tuple[tuple[str, str], ...]
    bytes: int | None
    """The size of the translated code, or None if the variant failed."""
    architecture: str
    requires: tuple[str, ...]
    workgroups: list[tuple[int, int, int]]
    bucket: str
    messages: list[str]
    stages: list[StageFacts]


@dataclass(frozen=True)
class BucketFacts:
    module: str
    name: str
    target: str
    members: list[str]
    files: int
    bytes: int
    seconds: float | None
    messages: list[str]


@dataclass(frozen=True)
class Timeline:
    began: float
    own: bool
    """Whether the report had to make this build itself."""
    bars: list[tuple[str, int, float, float]]
    """A task, its worker's row, and its start and length in seconds."""


@dataclass(frozen=True)
class Report:
    modules: list[str]
    targets: list[tuple[str, str]]
    """Each target's name and backend."""
    variants: list[VariantFacts]
    buckets: list[BucketFacts]
    timelines: list[Timeline]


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

    def report(self, libraries: Sequence[Library]) -> Report:
        buckets = list(self._buckets())
        homes = {(b.module, name, b.target): b.name for b in buckets for name in b.members}
        variants = [
            self._variant(library, v, homes.get((library.module, v.executable, v.target.name), ""))
            for library in libraries
            for v in library.variants
        ]
        used = {variant.target for variant in variants}
        backends = {t.name: t.backend for each in libraries for t in each.targets if t.name in used}
        modules = [library.module for library in libraries]
        return Report(modules, list(backends.items()), variants, buckets, self._timelines())

    def _variant(self, library: Library, variant: VariantSpec, bucket: str) -> VariantFacts:
        places = [VariantStage(library, variant, stage) for stage in VARIANT_STAGES]
        tasks = [place.task for place in places]
        interface, size = Interface(""), None
        if record := self._executor.records.get(tasks[-1]):
            described, code = map(self._executor.load_all(record.products).get, record.products)
            assert described and code is not None
            interface, size = decode_interface(described), len(code)
        return VariantFacts(
            library.module,
            variant.executable,
            variant.target.name,
            variant.source.path,
            variant.source.defines,
            size,
            interface.architecture,
            interface.requires,
            [entry.workgroup_size for entry in interface.entry_points],
            bucket if bucket != variant.executable else "",
            self._messages(tasks),
            [StageFacts(p.stage, self._seconds([p.task]), self._listings(p)) for p in places],
        )

    def _buckets(self) -> Iterator[BucketFacts]:
        graph = self._executor.graph
        for action in graph:
            stage, module, name, target, _ = TaskId.parse(action.id)
            if stage != "serialize":
                continue
            tasks = [*(n for n in action.needs if TaskId.parse(n).stage == "link"), action.id]
            members = [TaskId.parse(need).name for need in graph[tasks[0]].needs]
            record = self._executor.records.get(action.id)
            paths = record.files if record else ()
            sizes = [os.path.getsize(self._built.folder / path) for path in paths]
            seconds, messages = self._seconds(tasks), self._messages(tasks)
            yield BucketFacts(
                module, name, target, members, len(sizes), sum(sizes), seconds, messages
            )

    def _seconds(self, tasks: Sequence[str]) -> float | None:
        keys = (record.key for task in tasks if (record := self._executor.records.get(task)))
        spans = [self._spans[key] for key in keys if key in self._spans]
        return round(sum(span.seconds for span in spans), 5) if spans else None

    def _messages(self, tasks: Sequence[str]) -> list[str]:
        return [str(each) for task in tasks for each in self._recorder.diagnostics.get(task, ())]

    def _listings(self, place: VariantStage) -> list[tuple[str, Digest]]:
        dumps = self._built.dumps(place.task) if self._has_listings else {}
        self.paths |= {digest: path for path, digest in dumps.values()}
        return [(kind, dumps[kind][1]) for kind in ranked(dumps, place)]

    def _timelines(self) -> list[Timeline]:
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


def _timeline(began: float, spans: Mapping[str, Span], *, own: bool) -> Timeline:
    rows: dict[str, int] = {}
    bars = []
    for task, span in sorted(spans.items(), key=lambda item: item[1].start):
        row = rows.setdefault(span.worker, len(rows))
        bars.append((task, row, round(span.start - began, 5), round(span.seconds, 5)))
    return Timeline(began, own, bars)


def write_page(path: Path, report: Report, listings: Mapping[Digest, str], threads: int) -> None:
    script = "".join((_PAGE / name).read_text("utf-8") for name in _SCRIPTS)
    page = Template((_PAGE / "page.html").read_text("utf-8")).substitute(
        title=html.escape(", ".join(report.modules)),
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
