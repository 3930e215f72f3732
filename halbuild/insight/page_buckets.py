"""The report's buckets: those that were built or blocked, and what keeps them apart."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import TypeVar

from halbuild.backends.base import find_backend
from halbuild.errors import SpecError
from halbuild.insight.survey import Survey
from halbuild.model.action import Action, Digest
from halbuild.model.bucket import Candidate
from halbuild.model.library import Library, Linking
from halbuild.model.module import decode_interface
from halbuild.model.skipped import Skipped
from halbuild.model.stage import TaskId
from halbuild.plan.buckets import module_actions
from halbuild.plan.executables import ExecutableVariants, Translated, by_backend
from halbuild.plan.selection import Selection

T = TypeVar("T")

_PEERS_LISTED = 8


@dataclass
class BucketRow:
    library: Library
    name: str
    target: str
    members: list[str]
    tasks: list[str]
    """Its link and serialize. A bucket that is blocked has none."""
    blockers: list[str] = field(default_factory=list)
    """The variants whose failure keeps it from being built."""
    apart: list[tuple[str, str]] = field(default_factory=list)
    """Other buckets for its target that require the same, each with what keeps the two apart."""

    @property
    def id(self) -> str:
        return f"{self.library.module}/{self.name}/{self.target}"


def bucket_rows(built: Survey, selection: Selection) -> list[BucketRow]:
    """An executable that is in no bucket has a row of its own."""
    rows: list[BucketRow] = []
    alike: dict[Hashable, list[tuple[BucketRow, ExecutableVariants]]] = defaultdict(list)
    for library in selection.libraries:
        translated = list(_translated(built, library))
        executables = {
            (executable.name, each.variant.target.name): (executable, each.interface)
            for group in by_backend(t for t in translated if not t.interface.skipped).values()
            for executable in group
            for each in executable.variants
        }
        own = list(_rows(library, built.executor.graph))
        if len(translated) < len(library.variants):
            own += _blocked(built, selection, library, own)
        for row in own:
            if first := executables.get((row.members[0], row.target)):
                alike[row.target, first[1].requires].append((row, first[0]))
        rows += own
    for peers in alike.values():
        for row, ours in peers:
            near = (p for p in peers if p[0].library is row.library and p[0] is not row)
            far = (p for p in peers if p[0].library is not row.library)
            others = islice(chain(near, far), _PEERS_LISTED)
            row.apart = [(other.id, _why(row, ours, other, theirs)) for other, theirs in others]
    return rows


def _translated(built: Survey, library: Library) -> Iterator[Translated]:
    for variant in library.variants:
        task = TaskId("translate", library.module, variant.executable, variant.target.name)
        if record := built.executor.records.get(str(task)):
            (described,) = built.executor.load_all(record.products[:1]).values()
            yield Translated(variant, record.products, decode_interface(described))


def _rows(library: Library, actions: Iterable[Action]) -> Iterator[BucketRow]:
    by_id = {action.id: action for action in actions}
    for action in by_id.values():
        stage, module, name, target, _ = TaskId.parse(action.id)
        if (stage, module) == ("serialize", library.module):
            tasks = [*(n for n in action.needs if TaskId.parse(n).stage == "link"), action.id]
            members = [TaskId.parse(need).name for need in by_id[tasks[0]].needs]
            yield BucketRow(library, name, target, members, tasks)


def _blocked(
    built: Survey, selection: Selection, library: Library, planned: Sequence[BucketRow]
) -> list[BucketRow]:
    """After a failure the planner leaves out every library, so it is asked to guess at them, as in
    a dry run. Where each binary is a file of its own, only the variants that failed are missing."""
    graph, records = built.executor.graph, built.executor.records
    planner = graph[str(TaskId("bucket", library.module))]
    products = [records[need].products if need in records else () for need in planner.needs]
    job = _Guess(planner.step.observe(products), built.executor.load_all)
    failed = [v for v, observed in zip(library.variants, job.inputs, strict=True) if not observed]
    separate = {t.name for t in library.targets if find_backend(t.backend).separate_binaries}
    rows = []
    with suppress(SpecError):  # The exports that it guesses at may clash.
        guessed = _rows(library, module_actions(job, selection, library))
        rows = [row for row in guessed if row.target not in separate]
    for row in rows:
        row.tasks = []
        row.blockers = [f"{library.module}/{v.executable}/{v.target.name}" for v in failed]
    housed = {(member, row.target) for row in [*planned, *rows] for member in row.members}
    for variant in failed:
        if (name := variant.executable, target := variant.target.name) not in housed:
            rows.append(alone := BucketRow(library, name, target, [name], []))
            alone.blockers = [alone.id]
    return rows


@dataclass
class _Guess:
    """A `PlanJob` for which the variants that failed are still to be built."""

    inputs: Sequence[Sequence[Digest]]
    loader: Callable[[Iterable[Digest]], Mapping[Digest, bytes]]
    guessing: bool = True
    reads: dict[str, Digest | None] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)

    def load_all(self, products: Iterable[Digest]) -> Mapping[Digest, bytes]:
        return self.loader(products)

    def shared(self, key: Hashable, compute: Callable[[], T]) -> T:
        return compute()


def _why(
    row: BucketRow, ours: ExecutableVariants, other: BucketRow, theirs: ExecutableVariants
) -> str:
    if row.library is not other.library:
        return "each module has buckets of its own"
    if not (linking := row.library.linking):
        return "linking is off"
    if prebuilt := [each.name for each in (ours, theirs) if each.prebuilt]:
        return f"{prebuilt[0]} lists `objects`, and so joins no bucket"
    candidates = [ours.candidate(), theirs.candidate()]
    backend = find_backend(ours.variants[0].variant.target.backend)
    if any(len(members) == 2 for members in backend.buckets(candidates, Linking()).values()):
        return f"`max_exports` is {linking.max_exports}"
    here, there = map(_traits, candidates)
    if here["built for"] != there["built for"]:
        here, there = ({"built for": traits["built for"]} for traits in (here, there))
    return "; ".join(
        f"{trait}: {here.get(trait) or 'none'} here, and {there.get(trait) or 'none'} there"
        for trait in here | there
        if here.get(trait) != there.get(trait)
    )


def _traits(candidate: Candidate) -> dict[str, str]:
    """All that a backend can tell executables apart by, in words."""
    flavours = candidate.flavours
    traits = {
        "built for": " ".join(sorted(target for each in flavours for target in each.targets)),
        "targets with equal code": ", ".join(
            " = ".join(f.targets) for f in flavours if f.targets[1:]
        ),
    }
    for flavour in flavours:
        fields = {"requires": flavour.requires} | vars(flavour.needs) | vars(flavour.condition)
        for target in flavour.targets:
            for name, value in fields.items():
                words = " ".join(map(str, value)) if isinstance(value, tuple) else str(value)
                traits[f"{name.replace('_', ' ')} for {target}"] = words
    return traits
