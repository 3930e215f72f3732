"""A module's tasks after translation: link and serialize for each bucket, then the package."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from halbuild.backends.base import find_backend
from halbuild.errors import Diagnostic, SpecError
from halbuild.model.action import Action, Digest, Owner, PlanJob, Step
from halbuild.model.bucket import Destination
from halbuild.model.library import Library, Target
from halbuild.model.module import Interface, decode_interface
from halbuild.model.skipped import Skipped
from halbuild.model.source import stored_source
from halbuild.model.stage import VARIANT_STAGES, Stage, TaskId
from halbuild.package import manifest
from halbuild.plan import names
from halbuild.plan.bucket_steps import Bundle, CopyBinaries, Link, Member, Serialize
from halbuild.plan.dumps import dump_action
from halbuild.plan.executables import ExecutableVariants, Translated, by_backend, check_exports
from halbuild.plan.package_step import ExportLabels, Outline, WritePackage, manifest_variant
from halbuild.plan.retain_step import Retain
from halbuild.plan.selection import Selection
from halbuild.plan.tuning import built_picks, tuned_actions
from halbuild.plan.variants import backend_tools, step_code

Ordinals = dict[str, dict[str, int]]
"""Export -> each of the manifest's executables that has it -> its ordinal there."""

ProgramActions = Callable[[Ordinals], tuple[list[Action], list[str]]]


def module_actions(job: PlanJob, selection: Selection, library: Library) -> Iterator[Action]:
    request, translated = selection.request, _translated(job, library)
    whole = len(translated) == len(library.variants)
    skipped = [each for each in translated if each.interface.skipped]
    translated = [each for each in translated if not each.interface.skipped]
    job.skipped += (_skipped(library, each) for each in skipped)
    if request.compile_to in VARIANT_STAGES:
        return
    withheld = []
    if not whole:  # After a failure there is no package, and no library with a kernel missing.
        backends = {t.backend for t in library.targets if find_backend(t.backend).separate_binaries}
        withheld = [each for each in translated if each.variant.target.backend not in backends]
        translated = [each for each in translated if each.variant.target.backend in backends]
    program = None
    if whole and library.program.functions:
        from halbuild.plan.programs import Programs  # It imports NumPy.

        partial, guess = request.partial, job.guessing
        program = Programs(library, translated, skipped, partial=partial, guess=guess).actions
    if library.program.strip_unused:
        used = library.program.exports()
        translated = [each for each in translated if used.intersection(each.exports)]
    buckets = _Buckets(library, translated, selection.file_names)
    actions = list(buckets.actions(request.compile_to))
    packaged = whole and request.compile_to == "package" and (translated or not request.partial)
    actions += buckets.package(program, skipped) if packaged else ()
    yield from actions
    if packaged:  # Another debug level than the spec's gives other code.
        yield from tuned_actions(library, translated, compares_code=request.debug_level is None)
    if packaged and (
        library.embed or library.rendered or any(target.formats for target in library.targets)
    ):
        from halbuild.plan.c_files import c_actions, check_skipped

        if skipped and not (job.guessing or request.partial):
            check_skipped(library, translated, skipped)
        yield from c_actions(library, translated, actions, selection.file_names)
    yield from _dumps(actions, selection.dump_folder(library), request.dump_binaries_to)
    if library.cases:
        from halbuild.plan.cases import Tests

        spare = _Buckets(library, withheld, selection.file_names)
        yield from spare.bundles()
        if not packaged:
            yield from filter(None, map(buckets.retain, [*translated, *withheld]))
        binaries = buckets.serializations("serialize") | spare.serializations("bundle")
        tests = Tests(library, request, [*translated, *withheld, *skipped], binaries, actions)
        if whole and not (request.partial or job.guessing):
            tests.check_patterns()
        yield from tests.actions(complete=whole and not request.only)


def _translated(job: PlanJob, library: Library) -> list[Translated]:
    """Variants that failed are left out. A dry run guesses at any that was never translated."""

    def load(digests: Iterable[Digest]) -> dict[Digest, Interface]:
        return {digest: decode_interface(data) for digest, data in job.load_all(digests).items()}

    interfaces, found = load(observed[1] for observed in job.inputs if observed), []
    for variant, observed in zip(library.variants, job.inputs, strict=True):
        if observed and (made := interfaces.get(observed[1])):
            configured = load(observed[:1]).values() if len(made.entry_points) > 1 else ()
            own = tuple(entry.name for each in configured for entry in each.entry_points)
            found.append(Translated(variant, observed[2], _judged(made, variant.target), own))
        elif job.guessing:
            found.append(Translated(variant, (variant.target.name,), Interface("")))
    return found


def _judged(interface: Interface, target: Target) -> Interface:
    """A variant's own tasks do not know its target's formats, which may have limits too."""
    backend = find_backend(target.backend)
    if target.skips_unsupported and (reason := backend.unserializable(interface, target.formats)):
        return Interface("", interface.entry_points, skipped=Diagnostic(reason))
    return interface


def _skipped(library: Library, each: Translated) -> Skipped:
    variant, why = each.variant, each.interface.skipped
    assert why
    skipped = Skipped(library.module, variant.executable, variant.target.name, why.message)
    if not why.where:
        return skipped
    stored = stored_source(why.where.path)  # Its lines are not those of the template.
    file, line = (stored.template, 0) if stored else (why.where.path, why.where.line)
    path = os.path.normpath(os.path.join(library.root, file))
    return skipped._replace(file=path, line=line or None)


def _dumps(actions: Sequence[Action], texts: str, binaries: str | None) -> Iterator[Action]:
    for action in actions:
        task, step = TaskId.parse(action.id), action.step
        name = step.bucket if isinstance(step, Link | Serialize) else task.name
        base_name = "_".join(filter(None, [task.module, name, task.target]))
        if texts and not isinstance(step, Retain):  # It would repeat the dump of `materialize`.
            replay = () if hasattr(step, "dump") else [action]
            yield dump_action(action, f"{texts}/{base_name}", replay)
        if binaries and isinstance(step, Serialize):
            yield replace(
                action,
                id=str(task._replace(stage="copy")),
                step=CopyBinaries(),
                needs=(action.id,),
                dump_prefix=f"{binaries}/{base_name}",
                cached=False,
            )


class _Unit(Struct, frozen=True):
    """What is serialized together: a bucket, or an executable that is in none."""

    label: str
    """The name without the module's, which file names have already."""
    name: str
    executables: Sequence[ExecutableVariants]

    @property
    def linked(self) -> bool:
        return len(self.executables) > 1


class _Buckets:
    def __init__(
        self, library: Library, translated: Sequence[Translated], file_names: names.FileNames
    ) -> None:
        check_exports(translated)
        self._library = library
        self._file_names = file_names
        self._picks = built_picks(library, translated)
        self._owner = Owner(library.module, library.spec)
        self._by_name = {variant.executable: variant for variant in library.variants}
        self._units = [
            unit
            for backend, executables in by_backend(translated).items()
            for unit in self._split(backend, executables)
        ]

    def actions(self, last: Stage) -> Iterator[Action]:
        """Link, then serialize unless `last` is link."""
        for unit in self._units:
            by_target = defaultdict(list)
            for executable in unit.executables:
                for each in executable.variants:
                    by_target[each.variant.target.name].append(each)
            for members in by_target.values():
                yield from self._actions_for_target(unit, members, last)

    def bundles(self) -> Iterator[Action]:
        """Like `actions`, but they write no file."""
        for action in self.actions("serialize"):
            if isinstance(action.step, Serialize):
                id = str(TaskId.parse(action.id)._replace(stage="bundle"))
                yield replace(action, id=id, step=Bundle(action.step))
            else:
                yield action

    def serializations(self, stage: str) -> dict[tuple[str, str], str]:
        """An executable and a target -> the task of this stage that has the variant's binary."""
        return {
            (executable.name, target.name): names.task_id(stage, self._library, unit.name, target)
            for unit in self._units
            for executable in unit.executables
            for target in (each.variant.target for each in executable.variants)
        }

    def package(
        self, program: ProgramActions | None, skipped: Sequence[Translated]
    ) -> Iterator[Action]:
        """The tasks of the library's functions, and then the task that writes the package."""
        library, needs = self._library, dict[str, int]()
        rank = {target.name: index for index, target in enumerate(library.targets)}
        found = defaultdict(list)
        for unit in self._units:
            for name, executables in self._manifest_executables(unit):
                for index, (first, flavour) in enumerate(executables[0].merged):
                    target = first.variant.target
                    variant = manifest_variant(target, flavour)
                    exports = tuple(n for e in executables for n in e.merged[index][0].exports)
                    need = names.task_id("serialize", library, unit.name, target)
                    own = [self.retain(e.merged[index][0]) for e in executables]
                    yield from (retains := list(filter(None, own)))
                    inputs = tuple(needs.setdefault(each.id, len(needs)) for each in retains)
                    labels = tuple(
                        ExportLabels(each.variant.cell.axes, each.variant.metadata)
                        for each in (e.merged[index][0] for e in executables)
                        for _ in each.exports
                    )
                    row = variant, exports, needs.setdefault(need, len(needs)), inputs, labels
                    found[name].append(row)
            # A merged variant adds no binary, but the package must change if it stops being equal.
            for each in (each for executable in unit.executables for each in executable.variants):
                need = names.task_id("serialize", library, unit.name, each.variant.target)
                needs.setdefault(need, len(needs))
        outlines = tuple(
            Outline(name, *zip(*sorted(rows, key=lambda row: rank[row[0].targets[0]]), strict=True))
            for name, rows in sorted(found.items(), key=lambda item: _natural(item[0]))
        )
        actions, program_needs = program(_ordinals(outlines)) if program else ([], [])
        yield from actions
        path = names.package_path(library.module)
        absent = tuple(
            manifest.SkippedExport(name, target.name, target.device, why.message)
            for each in skipped
            if (target := each.variant.target) and (why := each.interface.skipped)
            for name in each.exports
        )
        yield Action(
            names.package_id(library.module),
            self._owner,
            WritePackage(
                library.module,
                path,
                tuple(rank),
                outlines,
                len(needs),
                absent,
                library.options,
                compress=library.compress,
                tuned=tuple(self._picks.items()),
            ),
            step_code(WritePackage),
            (*needs, *program_needs),
            cached=False,
        )

    def retain(self, translated: Translated) -> Action | None:
        if not translated.is_jit:
            return None
        library, variant, target = self._library, translated.variant, translated.variant.target
        step = Retain(
            target.backend,
            variant.configuration,
            target.options,
            variant.optimize,
            library.debug_level,
            translated.exports,
            f"{names.BINARIES}/{library.base_name(variant.executable, target)}",
        )
        return Action(
            names.task_id("retain", library, variant.executable, target),
            self._owner,
            step,
            backend_tools(target.backend, "configure", "spirv", Retain),
            (names.task_id("materialize", library, variant.executable, target),),
            target.name,
            origins=variant.origins,
        )

    def _split(self, backend: str, executables: Sequence[ExecutableVariants]) -> Iterator[_Unit]:
        left = {executable.name: executable for executable in executables}
        if linking := self._library.linking:
            candidates = [each.candidate() for each in executables if not each.prebuilt]
            for label, members in find_backend(backend).buckets(candidates, linking).items():
                if len(members) > 1:
                    name = f"{self._library.module}_{label}"
                    if variant := self._by_name.get(name):
                        raise SpecError(f"'{name}' is the name of a bucket", variant.origins[""])
                    yield _Unit(label, name, [left.pop(member) for member in members])
        yield from (_Unit(name, name, [executable]) for name, executable in left.items())

    def _actions_for_target(
        self, unit: _Unit, members: Sequence[Translated], last: Stage
    ) -> Iterator[Action]:
        library, target = self._library, members[0].variant.target
        link = Link(
            target.backend,
            library.module,
            unit.label,
            tuple(Member(m.variant.executable, m.exports, m.variant.objects) for m in members),
        )
        needs = [names.task_id("translate", library, m.executable, target) for m in link.members]
        if unit.linked:
            self._file_names.claim(library, unit.label, target, None)
            yield (linking := self._action("link", unit, target, link, needs))
            needs = [linking.id]
        if last != "link":
            destination = Destination(
                library.debug_level,
                f"{library.module}_",
                f"_{target.name}",
                names.BINARIES,
                None,
                target.formats,
            )
            alone = None if unit.linked else link
            step = Serialize(target.backend, library.module, unit.label, destination, alone)
            yield self._action("serialize", unit, target, step, needs)

    def _action(
        self, stage: Stage, unit: _Unit, target: Target, step: Step, needs: Sequence[str]
    ) -> Action:
        library = self._library
        tools = backend_tools(target.backend, stage, step=Link)
        if stage == "link" or not unit.linked:
            tools += backend_tools(target.backend, "link", step=Link)
            tools += find_backend(target.backend).link_tools(target.options)
        return Action(
            names.task_id(stage, library, unit.name, target),
            self._owner,
            step,
            tuple(dict.fromkeys(tools)),
            tuple(needs),
            target.name,
            origins={} if unit.linked else unit.executables[0].variants[0].variant.origins,
        )

    @staticmethod
    def _manifest_executables(unit: _Unit) -> list[tuple[str, list[ExecutableVariants]]]:
        """A bucket is one executable in the manifest, unless its members differ in their targets.

        Then it is several, which share its binaries, so that every variant has every export.
        """
        alike = defaultdict(list)
        for executable in unit.executables:
            alike[tuple(flavour for _, flavour in executable.merged)].append(executable)
        if len(alike) == 1:
            return [(unit.name, list(unit.executables))]
        return [(f"{unit.name}/{n}", alike[key]) for n, key in enumerate(sorted(alike, key=repr))]


def _ordinals(outlines: Sequence[Outline]) -> Ordinals:
    ordinals: Ordinals = defaultdict(dict)
    for outline in outlines:
        for ordinal, name in enumerate(sorted(outline.exports[0])):
            ordinals[name][outline.name] = ordinal
    return ordinals


def _natural(name: str) -> tuple[str, int, str]:
    """Sorts `_2` before `_10`."""
    return name.rstrip("0123456789"), len(name), name
