"""The tasks of `halbuild test`: one for each device, one for each test, and the comparisons."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import msgspec

from halbuild.errors import SpecError, UsageError, suggest
from halbuild.model.action import Action, Owner, digest_of
from halbuild.model.cases import CaseSpec
from halbuild.model.library import Library, Target
from halbuild.model.program import FunctionSpec
from halbuild.model.stage import TaskId
from halbuild.model.tool import Tool
from halbuild.options import Request
from halbuild.plan.bucket_steps import Link
from halbuild.plan.case_steps import CompareVariants, IdentifyDevice, RunCases, SkipCases
from halbuild.plan.comparisons import ChooseComparisons, Group
from halbuild.plan.excerpts import Excerpt
from halbuild.plan.executables import Translated, flavour_of
from halbuild.plan.names import task_id
from halbuild.plan.package_step import ExportLabels, Outline, manifest_variant
from halbuild.plan.tuning import built_picks
from halbuild.plan.variants import backend_tools
from halbuild.registry import DEVICES, JIT_COMPILER
from halbuild.spec.cases import FUNCTION_MARK
from halbuild.spec.names import is_wild, matching, selects
from halbuild.toolchain.code import code_of
from halbuild.toolchain.tools import PYTHON

Serializations = Mapping[tuple[str, str], str]
"""An executable and a target -> the task that wrote the variant's binary."""


def device_actions(library: Library, request: Request, surroundings: str) -> Iterator[Action]:
    """These need no other task, so drivers start while the kernels are being compiled."""
    owner, digest = Owner(library.module, library.spec), digest_of(surroundings.encode())
    for kind in dict.fromkeys(variant.target.device for variant in library.variants):
        name = _device_name(kind, request)
        step = IdentifyDevice(name, digest, required=name in request.devices)
        yield Action(_device_id(library, kind), owner, step, device_tools(kind), cached=False)


def check_devices(request: Request, libraries: Iterable[Library]) -> None:
    kinds = dict.fromkeys(target.device for library in libraries for target in library.targets)
    named = [name.partition(":")[0] for name in request.devices]
    for name, kind in zip(request.devices, named, strict=True):
        if kind not in kinds:
            raise UsageError(f"no target runs on --device {name}", hint=suggest(kind, kinds))
        if named.count(kind) > 1:
            raise UsageError(f"--device names more than one {kind} device")


@dataclass(frozen=True)
class _Subject:
    """What one test is of."""

    name: str
    target: Target
    exports: tuple[str, ...]
    cases: Sequence[CaseSpec]
    function: FunctionSpec | None = None


class _Filter:
    """pytest may name thousands of tests, so a plain name is looked up instead of matched."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._ruled_out = [pattern for pattern in patterns if pattern.startswith("!")]
        self._wanted = {*patterns} - {*self._ruled_out}
        self._wild = [pattern for pattern in self._wanted if is_wild(pattern)]

    def selects(self, names: Sequence[str]) -> bool:
        if self._ruled_out and not selects(self._ruled_out, *names):
            return False
        is_named = not self._wanted or not self._wanted.isdisjoint(names)
        return is_named or selects(self._wild, *names)


class Tests:
    def __init__(
        self,
        library: Library,
        request: Request,
        translated: Sequence[Translated],
        serializations: Serializations,
        planned: Iterable[Action],
    ) -> None:
        """`translated` includes the skipped variants. `planned` has the module's other tasks."""
        self._library, self._request, self._serializations = library, request, serializations
        self._owner, self._filter = Owner(library.module, library.spec), _Filter(request.filter)
        self._planned = {action.id: action for action in planned}
        self._variants: dict[str, dict[str, Translated]] = defaultdict(dict)
        """An export -> each target that has it -> its variant."""
        for each in translated:
            for name in each.exports:
                self._variants[name][each.variant.target.name] = each
        self._picks = built_picks(library, translated)
        # A specialised variant is tested through the function or the tuned name that it serves.
        self._exports = {
            name: None
            for name, variants in self._variants.items()
            if not any(each.variant.original for each in variants.values())
        } | dict.fromkeys(self._picks)

    def check_patterns(self) -> None:
        """A test that silently matched nothing would pass for ever."""
        functions = [function.name for function in self._library.program.functions]
        for case in self._library.cases:
            names = functions if case.of_functions else self._exports
            if not (case.may_match_nothing or matching(case.pattern, names)):
                kind = "function" if case.of_functions else "export"
                hint = suggest(case.pattern, names if case.of_functions else [*names, *functions])
                raise SpecError(f"no {kind} matches '{case.pattern}'", case.where, hint=hint)
            for name in (name for name in case.uses if name not in self._exports):
                if not self._library.options:
                    hint = suggest(name, self._exports)
                    raise SpecError(f"`uses` names no export '{name}'", case.where, hint=hint)

    def actions(self, *, complete: bool) -> Iterator[Action]:
        """Unless the build is `complete`, a kernel may be missing through no fault of the spec's,
        and then a test that needs it is left out."""
        groups: dict[str, list[Action]] = defaultdict(list)
        for subject in (*self._export_subjects(), *self._function_subjects()):
            label = subject.name
            if subject.function and label in self._exports:
                label += FUNCTION_MARK
            id = TaskId("test", self._library.module, label, subject.target.name)
            if self._is_wanted(id) and (action := self._action(str(id), subject, complete)):
                yield action
                if isinstance(action.step, RunCases):
                    groups[label].append(action)
        if groups:
            yield self._comparisons(groups)

    def _is_wanted(self, id: TaskId) -> bool:
        if not self._request.filter:
            return True
        group = id._replace(stage="agree", target="")
        names = id.name, f"{id.name}/{id.target}", id.subject, str(id), group.subject, str(group)
        return self._filter.selects(names)

    def _cases_by_name(self, names: Iterable[str], of_functions: bool) -> dict[str, list[CaseSpec]]:
        found: dict[str, list[CaseSpec]] = {name: [] for name in names}
        for case in self._library.cases:
            for name in matching(case.pattern, found) if case.of_functions == of_functions else ():
                found[name].append(case)
        return found

    def _export_subjects(self) -> Iterator[_Subject]:
        for name, cases in self._cases_by_name(self._exports, of_functions=False).items():
            for target in self._library.targets:
                if (own := _for_target(cases, target)) and self._behind(name, target):
                    yield _Subject(name, target, (name,), own)

    def _behind(self, name: str, target: Target) -> dict[str, Translated]:
        """The export of this name, or those that a tuned name may stand for, on one target."""
        exports = [pick.export for pick in self._picks.get(name, ())] or [name]
        found = ((export, self._variants.get(export, {}).get(target.name)) for export in exports)
        return {export: each for export, each in found if each}

    def _function_subjects(self) -> Iterator[_Subject]:
        functions = {function.name: function for function in self._library.program.functions}
        targets = {variant.target.name: variant.target for variant in self._library.variants}
        for name, cases in self._cases_by_name(functions, of_functions=True).items():
            exports = tuple(dispatch.export for dispatch in functions[name].dispatches)
            for target in targets.values() if self._program_id("resolve", name) else ():
                if own := _for_target(cases, target):
                    yield _Subject(name, target, exports, own, functions[name])

    def _program_id(self, stage: str, function: str = "") -> str | None:
        id = str(TaskId(stage, self._library.module, function))
        return id if id in self._planned else None

    def _action(self, id: str, subject: _Subject, complete: bool) -> Action | None:
        target, used = subject.target, (name for case in subject.cases for name in case.uses)
        variants: dict[str, Translated] = {}
        for name in (names := tuple(dict.fromkeys([*subject.exports, *used]))):
            if not (behind := self._behind(name, target)):
                reason = f"'{name}' is not built for {target.name}"
                return self._skip(id, reason) if complete else None
            built = {export: each for export, each in behind.items() if not each.interface.skipped}
            if not built and (why := next(iter(behind.values())).interface.skipped):
                return self._skip(id, f"the build skipped it: {why.message}")
            variants |= built
        step, needs = self._step(subject, names, variants)
        jit = any(each.is_jit for each in variants.values())
        tools = _test_tools(target.device, target.backend, jit=jit)
        origins = {"": subject.cases[0].where}
        return Action(id, self._owner, step, tools, needs, target.name, origins=origins)

    def _skip(self, id: str, reason: str) -> Action:
        return Action(id, self._owner, SkipCases(reason), code_of(SkipCases.__module__))

    def _step(
        self, subject: _Subject, names: tuple[str, ...], variants: Mapping[str, Translated]
    ) -> tuple[RunCases, tuple[str, ...]]:
        library, target = self._library, subject.target
        keyed, unkeyed = [_device_id(library, target.device)], list[str]()
        binaries, retained = {}, {}
        for name, each in variants.items():
            executable = each.variant.executable
            keyed.append(task_id("translate", library, executable, target))
            binaries[name] = self._serializations[executable, target.name]
            # Only `serialize` reads an executable's `objects`, and such a one has no neighbours.
            (keyed if each.variant.prebuilt else unkeyed).append(binaries[name])
            retained[name] = [task_id("retain", library, executable, target)] * each.is_jit
            keyed += retained[name]
        resolve = pools = defined = None
        if function := subject.function:
            resolve = self._program_id("resolve", function.name)
            assert resolve
            # Its ordinals are those of the buckets, so its product stays out of the key.
            keyed += self._planned[resolve].needs
            unkeyed.append(resolve)
            defined = msgspec.structs.replace(self._planned[resolve].step, ordinals={})
            pools = self._program_id("pool") if function.constants() else None
            keyed += filter(None, [pools])
        keyed = list(dict.fromkeys(keyed))
        # An unkeyed input is listed for each use, so the step does not show what shares a bucket.
        needs = *keyed, *unkeyed
        places = iter(range(len(keyed), len(needs)))

        def index(task: str) -> int:
            return keyed.index(task) if task in keyed else next(places)

        outlines = tuple(
            _outline(name, each, index(binaries[name]), tuple(map(index, retained[name])))
            for name, each in variants.items()
        )
        indices = (index(task) if task else None for task in (resolve, pools))
        tuned = {
            name: tuple(pick for pick in self._picks[name] if pick.device == target.device)
            for name in names
            if name in self._picks
        }
        step = RunCases(
            subject.name,
            tuple(dict.fromkeys(name for case in subject.cases for name in case.functions)),
            _device_name(target.device, self._request),
            self._request.seed,
            Excerpt(library.module, target.name, outlines, names, tuned, *indices),
            len(keyed),
            defined,
            max((case.timeout for case in subject.cases if case.timeout), default=None),
        )
        return step, needs

    def _comparisons(self, tests: Mapping[str, Sequence[Action]]) -> Action:
        groups = tuple(
            Group(label, tuple(each.target for each in own), own[0].step.context)
            for label, own in tests.items()
        )
        needs = tuple(each.id for own in tests.values() for each in own)
        id, step = (
            str(TaskId("compare", self._library.module)),
            ChooseComparisons(self._owner, groups),
        )
        return Action(id, self._owner, step, code_of(CompareVariants.__module__), needs)


def _for_target(cases: Iterable[CaseSpec], target: Target) -> list[CaseSpec]:
    return [case for case in cases if selects(case.targets, target.name, target.backend)]


def _outline(name: str, each: Translated, binary: int, retained: tuple[int, ...]) -> Outline:
    variant = manifest_variant(each.variant.target, flavour_of([each]))
    labels = ExportLabels(each.variant.cell.axes, each.variant.metadata)
    return Outline(name, (variant,), ((name,),), (binary,), (retained,), ((labels,),))


def _device_name(kind: str, request: Request) -> str:
    return next((name for name in request.devices if name.partition(":")[0] == kind), kind)


def _device_id(library: Library, kind: str) -> str:
    return str(TaskId("device", library.module, kind))


@cache
def device_tools(device: str, *modules: str) -> tuple[Tool, ...]:
    driver = DEVICES.reference(device).partition(":")[0]
    return *code_of(RunCases.__module__, driver, *modules), PYTHON


@cache
def _test_tools(device: str, backend: str, *, jit: bool) -> tuple[Tool, ...]:
    """The binary is not in a test's key, so the tools that make it from the kernel are."""
    own = device_tools(device, *[JIT_COMPILER.partition(":")[0]] * jit)
    linking = (backend_tools(backend, stage, step=Link) for stage in ("link", "serialize"))
    return tuple(dict.fromkeys([*own, *(tool for tools in linking for tool in tools)]))
