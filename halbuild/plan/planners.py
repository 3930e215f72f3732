"""The planning tasks: reading the specs, expanding them, and choosing a module's buckets.

Every rebuild checks their keys, so this module imports the code that plans only when it must run.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from halbuild.errors import Location, SpecError
from halbuild.model.action import Action, Digest, Owner, PlanJob, digest_of
from halbuild.model.stage import STAGES, VARIANT_STAGES, TaskId
from halbuild.options import Request

if TYPE_CHECKING:
    from halbuild.plan.selection import ParsedSpecs, Selection

Answers = tuple[tuple[str, str], ...]
"""The id of each probe's task, and what it answered."""

_ANSWERS = {digest_of(answer.encode()): answer for answer in ("yes", "no")}


def root_action(id: str, request: Request, surroundings: str) -> Action:
    return Action(id, Owner("", ""), ReadSpecs(request, surroundings), ())


class ReadSpecs(Struct, frozen=True):
    """Gives each variant's tasks, and then a `ChooseBuckets` for each module. If there are
    probes, it gives those instead, and leaves the rest to an `ExpandSpec` for each module."""

    request: Request
    surroundings: str

    def observe(self, inputs: Sequence[Sequence[Digest]]) -> Sequence[Sequence[Digest]]:
        return ()

    def plan(self, job: PlanJob) -> Iterator[Action]:
        from halbuild.toolchain.tools import HALBUILD

        specs = _parsed(job, self.request)
        job.reads.update(specs.reads)
        if not specs.probes:
            yield from self.expansion(job, (), self.request.specs)
            return
        yield from specs.probes
        needs = tuple(probe.id for probe in specs.probes)
        for owner in specs.owners:
            id, step = str(TaskId("expand", owner.module)), ExpandSpec(self, owner.spec, needs)
            yield Action(id, owner, step, (HALBUILD,), needs, early=True)

    def expansion(self, job: PlanJob, answers: Answers, specs: Sequence[str]) -> Iterator[Action]:
        from halbuild.plan.names import task_id
        from halbuild.plan.probes import probe_dumps
        from halbuild.plan.variants import variant_actions
        from halbuild.toolchain.tools import HALBUILD, PythonTool

        selection = _selection(job, self.request, answers)
        job.reads.update(selection.reads)
        libraries = [library for library in selection.libraries if library.spec in specs]
        yield from variant_actions(selection, libraries)
        yield from probe_dumps(selection, libraries, _parsed(job, self.request).probes)
        if self.request.test:
            from halbuild.plan.cases import check_devices, device_actions

            check_devices(self.request, selection.libraries)
            for library in (library for library in libraries if library.cases):
                yield from device_actions(library, self.request, self.surroundings)
        last = STAGES.index(self.request.compile_to)
        links = last > STAGES.index("translate")
        for library in libraries:
            # A build that stops early has no buckets, but must still say what it skips.
            skips = last > 0 and any(target.skips_unsupported for target in library.targets)
            variants = library.variants if links or skips else ()
            needs = tuple(
                task_id(stage, library, variant.executable, variant.target)
                for variant in variants
                for stage in ("configure", "translate" if links else self.request.compile_to)
            )
            executables = tuple(variant.executable for variant in variants)
            step = ChooseBuckets(self, library.spec, _digest(selection), executables, answers)
            tools = HALBUILD, *map(PythonTool, selection.plug_ins)
            owner = Owner(library.module, library.spec)
            yield Action(str(TaskId("bucket", library.module)), owner, step, tools, needs)


class ExpandSpec(Struct, frozen=True):
    """Gives what `ReadSpecs` would for one module. Its inputs are the probes of all the specs,
    since `--only` and the names of files are checked across them."""

    root: ReadSpecs
    spec: str
    probes: tuple[str, ...]

    def observe(self, inputs: Sequence[Sequence[Digest]]) -> Sequence[Sequence[Digest]]:
        return inputs

    def plan(self, job: PlanJob) -> Iterator[Action]:
        answers = tuple(zip(self.probes, map(answer_in, job.inputs), strict=True))
        return self.root.expansion(job, answers, [self.spec])


def answer_in(products: Sequence[Digest]) -> str:
    """A probe's answer is known by its digest, so no blob need be kept or fetched."""
    return _ANSWERS[products[0]]


class ChooseBuckets(Struct, frozen=True):
    """Gives the rest of a module's tasks, which depend on what its translated variants require.

    Its inputs are each variant's `configure` and `translate`, in turn.
    """

    root: ReadSpecs
    """Its surroundings say where these tasks' tools are found too, such as the linker."""
    spec: str
    selection: Digest
    """A digest of the specs' contents, and of the CPU that `cpu: host` means."""
    executables: tuple[str, ...]
    """The executable of each variant."""
    answers: Answers = ()

    def observe(self, inputs: Sequence[Sequence[Digest]]) -> Sequence[Sequence[Digest]]:
        """For each variant: its two interfaces, and the first variant of its executable that has
        equal code. The code itself is left out, so most edits do not plan again."""
        codes: dict[str, list[Sequence[Digest]]] = defaultdict(list)
        observed: list[Sequence[Digest]] = []
        for name, configured, made in zip(self.executables, inputs[::2], inputs[1::2], strict=True):
            codes[name].append(made)
            first = str(codes[name].index(made))
            observed.append((configured[0], made[0], first) if configured and made else ())
        return observed

    def plan(self, job: PlanJob) -> Iterator[Action]:
        from halbuild.plan.buckets import module_actions

        selection = _selection(job, self.root.request, self.answers)
        if _digest(selection) != self.selection:
            raise _changed_meanwhile(self.spec)
        if self.executables or selection.request.compile_to not in VARIANT_STAGES:
            (library,) = (each for each in selection.libraries if each.spec == self.spec)
            yield from module_actions(job, selection, library)


def _parsed(job: PlanJob, request: Request) -> "ParsedSpecs":
    from halbuild.plan.selection import ParsedSpecs

    return job.shared(request, lambda: ParsedSpecs(request))


def _selection(job: PlanJob, request: Request, answers: Answers) -> "Selection":
    from halbuild.plan.selection import select

    specs = _parsed(job, request)
    if [probe.id for probe in specs.probes] != [task for task, _ in answers]:
        raise _changed_meanwhile(request.specs[0])
    return job.shared((request, answers), lambda: select(specs, dict(answers)))


def _changed_meanwhile(spec: str) -> SpecError:
    return SpecError("the spec changed during the build", Location(spec), hint="build again")


def _digest(selection: "Selection") -> Digest:
    targets = [library.targets for library in selection.libraries]
    return digest_of(ascii((selection.reads, targets)).encode())
