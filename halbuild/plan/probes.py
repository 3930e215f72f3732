"""Probes: the tasks that decide an option by whether a source compiles."""

from collections.abc import Sequence

from msgspec import Struct

from halbuild.backends.base import find_backend
from halbuild.errors import CompileError, SpecError
from halbuild.frontends import find_frontend
from halbuild.model.action import Action, Digest, Owner, Step, Workspace
from halbuild.model.library import NO, YES, Configuration, Probe
from halbuild.model.source import Dialect
from halbuild.model.stage import TaskId
from halbuild.plan.steps import Configure, Materialize, Translate
from halbuild.plan.variants import backend_tools, frontend_tools
from halbuild.toolchain.code import code_of


class TryCompiling(Struct, frozen=True):
    """Its one product is `yes` or `no`. A refusal is a result, so it is cached like any other."""

    steps: tuple[Step, ...]

    def run(self, job: Workspace) -> Sequence[Digest]:
        try:
            for step in self.steps:
                job.inputs = [step.run(job)]
        except CompileError:
            return (job.store(NO.encode()),)
        return (job.store(YES.encode()),)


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
