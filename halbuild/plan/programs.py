"""The tasks for a library's functions and constants, which need its exports' layouts.

This imports NumPy, which a library without functions should not wait for.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from halbuild.errors import Location, SpecError
from halbuild.model.action import Action, Owner, Step
from halbuild.model.layout import Layout, SpecConstant
from halbuild.model.library import Library
from halbuild.model.program import FunctionSpec
from halbuild.model.stage import TaskId
from halbuild.model.tuning import Pick
from halbuild.plan import names
from halbuild.plan import program_steps as steps
from halbuild.plan.executables import Translated
from halbuild.plan.tuning import built_picks
from halbuild.plan.variants import step_code
from halbuild.program.check import Checked, FunctionChecker, unchecked, uses
from halbuild.program.specializations import check_specializations
from halbuild.program.uses import Use
from halbuild.toolchain.tools import PythonTool

_NUMPY = PythonTool("numpy", "version.py")


class Programs:
    def __init__(
        self,
        library: Library,
        translated: Sequence[Translated],
        skipped: Sequence[Translated],
        *,
        partial: bool,
        guess: bool,
    ) -> None:
        """A `partial` build leaves out each function whose exports it lacks. In a dry run the
        layouts are a `guess`, so a dispatch that does not fit one is no error."""
        self._library, self._program = library, library.program
        self._layouts: dict[str, dict[str, Layout]] = defaultdict(dict)
        self._exports: dict[str, set[str]] = defaultdict(set)
        """The exports that each device has."""
        self._constants: dict[str, dict[str, tuple[SpecConstant, ...]]] = defaultdict(dict)
        for each in translated:
            target = each.variant.target
            self._exports[target.device].update(each.exports)
            for name, entry in zip(each.exports, each.interface.entry_points, strict=False):
                self._layouts[name][target.name] = entry.layout or Layout()
                self._constants[name][target.name] = entry.spec_constants
        for name, picks in built_picks(library, translated).items():
            self._add_tuned(name, picks)
        self._skipped = [(name, each) for each in skipped for name in each.exports]
        if not (partial or guess):
            self._program.check_exports({*self._layouts, *(name for name, _ in self._skipped)})
        self._constant_uses: dict[Use, Location] = {}
        self._warnings: list[tuple[str, Location]] = []
        functions = [f for f in self._program.functions if not partial or self._runs_somewhere(f)]
        self._checked = [self._check(function, guess) for function in functions]

    def _add_tuned(self, name: str, picks: Sequence[Pick]) -> None:
        """A dispatch of a tuned name must fit each export that the name may stand for."""
        for pick in picks:
            self._exports[pick.device].add(name)
            for target, layout in self._layouts[pick.export].items():
                self._layouts[name][label := f"{pick.export}/{target}"] = layout
                self._constants[name][label] = self._constants[pick.export][target]

    def _runs_somewhere(self, function: FunctionSpec) -> bool:
        needed = {dispatch.export for dispatch in function.dispatches}
        return any(needed <= exports for exports in self._exports.values())

    def _check(self, function: FunctionSpec, guess: bool) -> Checked:
        if guess and not all(d.export in self._layouts for d in function.dispatches):
            return unchecked(function)
        try:
            if not self._runs_somewhere(function):
                raise self._scattered(function)
            checked = FunctionChecker(self._program, function).check(self._layouts)
            check_specializations(self._program, function, self._constants)
        except SpecError:
            if guess:
                return unchecked(function)
            raise
        tensors = function.tensors()
        for use, where in uses(self._program, function, self._layouts).items():
            if use.resource not in tensors:
                self._constant_uses.setdefault(use, where)
            elif message := use.type_warning(tensors[use.resource].dtype):
                self._warnings.append((message, where))
        return checked

    def _scattered(self, function: FunctionSpec) -> SpecError:
        needed = {dispatch.export for dispatch in function.dispatches}
        for name, each in self._skipped:
            target, why = each.variant.target, each.interface.skipped
            if why and name in needed and name not in self._exports.get(target.device, ()):
                index = [dispatch.export for dispatch in function.dispatches].index(name)
                return SpecError(
                    f"no device can run '{function.name}', since '{name}' is skipped for the "
                    f"target '{target.name}': {why.message}",
                    self._program.origins["functions", function.name, "dispatches", index],
                    hint="add a target that can do all of the function's kernels",
                )
        lacks = (f"{d} lacks {', '.join(sorted(needed - has))}" for d, has in self._exports.items())
        return SpecError(
            f"no one device has all the exports of '{function.name}': {'; '.join(lacks)}",
            self._program.origins["functions", function.name],
        )

    def actions(self, ordinals: Mapping[str, dict[str, int]]) -> tuple[list[Action], list[str]]:
        """Every action, and the ids of those that the package needs: the layout analysis, the
        pools, and then each function."""
        if not self._checked:
            return [], []
        functions = [checked.function for checked in self._checked]
        actions = [
            self._analyse(functions),
            self._pool(sorted({name for function in functions for name in function.constants()})),
        ]
        needed = [action.id for action in actions]
        for checked in self._checked:
            function, name = checked.function, checked.function.name
            own = {d.export: ordinals.get(d.export, {}) for d in function.dispatches}
            scheduled = self._action("schedule", name, steps.Schedule(checked))
            packed = self._action("pack", name, steps.Pack(function.transients), scheduled)
            step = steps.Resolve(
                name, function.signature, own, function.require, function.parameters
            )
            actions += scheduled, packed, self._action("resolve", name, step, scheduled, packed)
            needed.append(actions[-1].id)
        return actions, needed

    def _analyse(self, functions: Sequence[FunctionSpec]) -> Action:
        step = steps.Analyse(tuple(functions), tuple(message for message, _ in self._warnings))
        origins = {str(index): where for index, (_, where) in enumerate(self._warnings)}
        return replace(self._action("analyse", "", step), origins=origins)

    def _pool(self, used: Sequence[str]) -> Action:
        program = self._program
        declared = {constant.name: constant for constant in program.constants}
        prefix = f"{names.BINARIES}/{self._library.module}_constants_"
        entries = tuple((name, declared[name.partition(".")[0]]) for name in used)
        origins = {
            str(index): program.origins["uses" if "." in name else "constants", name]
            for index, name in enumerate(used)
        }
        # Sorted, so that moving a dispatch writes no pool again.
        ordered = tuple(sorted(self._constant_uses, key=repr))
        origins |= {f"use{index}": self._constant_uses[use] for index, use in enumerate(ordered)}
        step = steps.PoolConstants(prefix, entries, program.max_pool_bytes, ordered)
        action = self._action("pool", "", step)
        return replace(action, tools=(*action.tools, _NUMPY), origins=origins)

    def _action(self, stage: str, function: str, step: Step, *needs: Action) -> Action:
        library = self._library
        return Action(
            str(TaskId(stage, library.module, function)),
            Owner(library.module, library.spec),
            step,
            step_code(type(step)),
            tuple(need.id for need in needs),
        )
