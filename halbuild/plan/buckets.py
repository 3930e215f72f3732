"""The second wave: link and serialize for each bucket and target, then the package."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from halbuild.backends.base import find_backend
from halbuild.errors import SpecError
from halbuild.model.action import Action, Owner, Step
from halbuild.model.bucket import Destination
from halbuild.model.library import Library
from halbuild.model.stage import Stage
from halbuild.model.target import Target
from halbuild.package import manifest
from halbuild.plan import names
from halbuild.plan.bucket_steps import Link, Member, Serialize
from halbuild.plan.executables import Executable, Translated, by_backend, check_exports
from halbuild.plan.package_step import Outline, Package
from halbuild.plan.variants import backend_tools
from halbuild.toolchain.tools import HALBUILD

Ordinals = dict[str, dict[str, int]]
"""Export -> each of the manifest's executables that has it -> its ordinal there."""

ProgramActions = Callable[[Ordinals], tuple[list[Action], list[str]]]


class _Unit(Struct, frozen=True):
    """What is serialized together: a bucket, or an executable that is in none."""

    label: str
    """For file names, which have the module's name already."""
    name: str
    executables: Sequence[Executable]

    @property
    def linked(self) -> bool:
        return len(self.executables) > 1


class Buckets:
    def __init__(
        self, library: Library, translated: Sequence[Translated], file_names: names.FileNames
    ) -> None:
        check_exports(translated)
        self._library = library
        self._file_names = file_names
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

    def package(self, program: ProgramActions | None = None) -> Iterator[Action]:
        """The package, after whatever its functions need."""
        library, needs = self._library, dict[str, int]()
        rank = {target.name: index for index, target in enumerate(library.targets)}
        found = defaultdict(list)
        for unit in self._units:
            for name, executables in self._manifest_executables(unit):
                for index, (first, flavour) in enumerate(executables[0].merged):
                    target = first.variant.target
                    variant = manifest.Variant(
                        target.backend,
                        target.device,
                        flavour.targets,
                        flavour.architecture,
                        flavour.requires,
                        target.condition,
                        exports=(),
                    )
                    exports = tuple(n for e in executables for n in e.merged[index][0].exports)
                    need = names.task_id("serialize", library, unit.name, target)
                    found[name].append((variant, exports, needs.setdefault(need, len(needs))))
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
        yield Action(
            names.package_id(library),
            self._owner,
            Package(library.module, names.package_path(library), tuple(rank), outlines, len(needs)),
            (HALBUILD,),
            (*needs, *program_needs),
            dump_prefix=names.dump_prefix("package", library, library.module),
            cached=False,
        )

    def _split(self, backend: str, executables: Sequence[Executable]) -> Iterator[_Unit]:
        left = {executable.name: executable for executable in executables}
        if linking := self._library.linking:
            candidates = [each.candidate() for each in executables if not each.prebuilt]
            for label, members in find_backend(backend).buckets(candidates, linking).items():
                if len(members) > 1:
                    name = f"{self._library.module}_{label}"
                    self._check_unused(name)
                    yield _Unit(label, name, [left.pop(member) for member in members])
        yield from (_Unit(name, name, [executable]) for name, executable in left.items())

    def _check_unused(self, name: str) -> None:
        if variant := self._by_name.get(name):
            raise SpecError(f"'{name}' is the name of a bucket", variant.origins[""])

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
                names.INTERMEDIATES if library.dump_intermediates else None,
                target.formats,
            )
            alone = None if unit.linked else link
            step = Serialize(target.backend, library.module, unit.label, destination, alone)
            yield self._action("serialize", unit, target, step, needs)

    def _action(
        self, stage: Stage, unit: _Unit, target: Target, step: Step, needs: Sequence[str]
    ) -> Action:
        library = self._library
        tools = backend_tools(target.backend, stage)
        if not unit.linked:
            tools = tuple(dict.fromkeys(tools + backend_tools(target.backend, "link")))
        return Action(
            names.task_id(stage, library, unit.name, target),
            self._owner,
            step,
            tools,
            tuple(needs),
            target.name,
            names.dump_prefix(stage, library, library.base_name(unit.label, target)),
            origins={} if unit.linked else unit.executables[0].variants[0].variant.origins,
        )

    @staticmethod
    def _manifest_executables(unit: _Unit) -> list[tuple[str, list[Executable]]]:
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
