"""The two planning tasks: reading the specs, and choosing a module's buckets.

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
    from halbuild.plan.selection import Selection


def root_action(id: str, request: Request, surroundings: str) -> Action:
    return Action(id, Owner("", ""), ReadSpecs(request, surroundings), ())


class ReadSpecs(Struct, frozen=True):
    """Gives each variant's tasks, and then a `ChooseBuckets` for each module."""

    request: Request
    surroundings: str

    def observe(self, inputs: Sequence[Sequence[Digest]]) -> Sequence[Sequence[Digest]]:
        return ()

    def plan(self, job: PlanJob) -> Iterator[Action]:
        from halbuild.plan.names import task_id
        from halbuild.plan.variants import variant_actions
        from halbuild.toolchain.tools import HALBUILD, PythonTool

        selection = _selection(job, self.request)
        job.reads.update(selection.reads)
        yield from variant_actions(selection)
        last = STAGES.index(self.request.compile_to)
        links = last > STAGES.index("translate")
        for library in selection.libraries:
            # A build that stops early has no buckets, but must still say what it skips.
            skips = last > 0 and any(target.skips_unsupported for target in library.targets)
            variants = library.variants if links or skips else ()
            needs = tuple(
                task_id(stage, library, variant.executable, variant.target)
                for variant in variants
                for stage in ("configure", "translate" if links else self.request.compile_to)
            )
            executables = tuple(variant.executable for variant in variants)
            step = ChooseBuckets(self, library.spec, _digest(selection), executables)
            tools = HALBUILD, *map(PythonTool, selection.plug_ins)
            owner = Owner(library.module, library.spec)
            yield Action(str(TaskId("bucket", library.module)), owner, step, tools, needs)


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

        selection = _selection(job, self.root.request)
        if _digest(selection) != self.selection:
            message = "the spec changed during the build"
            raise SpecError(message, Location(self.spec), hint="build again")
        if self.executables or selection.request.compile_to not in VARIANT_STAGES:
            (library,) = (each for each in selection.libraries if each.spec == self.spec)
            yield from module_actions(job, selection, library)


def _selection(job: PlanJob, request: Request) -> "Selection":
    from halbuild.plan.selection import select

    return job.shared(request, lambda: select(request))


def _digest(selection: "Selection") -> Digest:
    targets = [library.targets for library in selection.libraries]
    return digest_of(ascii((selection.reads, targets)).encode())
