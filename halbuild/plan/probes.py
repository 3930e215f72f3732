"""Probes: the tasks that decide an option by whether a source compiles."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from halbuild.backends.base import find_backend
from halbuild.errors import CompileError, Diagnostic, SpecError
from halbuild.frontends import find_frontend
from halbuild.model.action import Action, Digest, Owner, Step, Workspace
from halbuild.model.library import NO, YES, Configuration, Library, Probe
from halbuild.model.source import Dialect
from halbuild.model.stage import TaskId
from halbuild.plan.dumps import dump_action
from halbuild.plan.steps import Configure, Materialize, Translate
from halbuild.plan.variants import backend_tools, frontend_tools
from halbuild.toolchain.code import code_of

if TYPE_CHECKING:
    from halbuild.plan.selection import Selection


class TryCompiling(Struct, frozen=True):
    """Its one product is `yes` or `no`. A refusal is a result, so it is cached like any other."""

    steps: tuple[Step, ...]

    def run(self, job: Workspace) -> Sequence[Digest]:
        try:
            for step in self.steps:
                job.inputs = [step.run(job)]
        except CompileError as error:
            said = [_as_line(each) for each in error.diagnostics]
            job.dump("log", lambda: "".join(said))
            return (job.store(NO.encode()),)
        job.dump("log", lambda: "")
        return (job.store(YES.encode()),)


def _as_line(diagnostic: Diagnostic) -> str:
    """The path stays as it is from the spec's folder, so that the log is the same anywhere."""
    where = diagnostic.where
    return (f"{where.path}:{where.line}: " if where else "") + f"{diagnostic.message}\n"


def probe_action(owner: Owner, probe: Probe) -> Action:
    frontend, target = find_frontend(probe.source.language), probe.target
    tools = code_of(__name__) + frontend_tools(probe.source.language)
    if not target and frontend.format != "spirv":
        message = f"a probe in {probe.source.language} needs a `target` to be compiled for"
        raise SpecError(message, probe.where)
    dialect = find_backend(target.backend).dialect(target.options) if target else Dialect()
    steps: list[Step] = [Materialize(*frontend.relevant(probe.source, dialect), 1)]
    if target and frontend.format not in find_backend(target.backend).formats:
        raise SpecError(f"the target '{target.name}' cannot build this language", probe.where)
    if target and frontend.format == "spirv":  # Native code would need a layout to go on.
        steps.append(Configure(target.backend, Configuration(), target.options, 1))
        steps.append(Translate(target.backend, "none", 1))
        tools += backend_tools(target.backend, "configure", "spirv")
        tools += backend_tools(target.backend, "translate", "spirv")
    return Action(
        str(TaskId("probe", owner.module, probe.option)),
        owner,
        TryCompiling(tuple(steps)),
        tuple(dict.fromkeys(tools)),
        target=target.name if target else "",
        origins={"": probe.where},
        early=True,
    )


def probe_dumps(
    selection: "Selection", libraries: Iterable[Library], probes: Sequence[Action]
) -> Iterator[Action]:
    """A probe's intermediate is what the compiler said."""
    for library in libraries:
        for probe in probes if (folder := selection.dump_folder(library)) else ():
            if probe.owner.spec == library.spec:
                prefix = f"{folder}/{library.module}_{TaskId.parse(probe.id).name}"
                yield dump_action(probe, prefix, [probe])
