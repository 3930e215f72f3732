"""The first wave: materialize, configure and translate, for each variant."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from halbuild.backends.base import find_backend
from halbuild.errors import SpecError
from halbuild.frontends import FRONTENDS
from halbuild.model.action import Action, Owner, Step
from halbuild.model.library import Declared, Library, Variant
from halbuild.model.stage import STAGES, Stage
from halbuild.model.tool import Tool
from halbuild.plan.names import dump_prefix, task_id
from halbuild.plan.steps import Configure, Materialize, Portable, Translate
from halbuild.toolchain.tools import HALBUILD, PythonTool
from halbuild.toolchain.tools import ExternalProgram as Program


def variant_actions(library: Library, last: Stage = "package") -> Iterator[Action]:
    owner, count = Owner(library.module, library.spec), STAGES.index(last) + 1
    for variant in library.variants:
        name, target = variant.executable, variant.target
        needs: tuple[str, ...] = ()
        for stage, (step, tools) in zip(STAGES[:count], _steps(library, variant), strict=False):
            id = task_id(stage, library, name, target)
            dumps = dump_prefix(stage, library, library.base_name(name, target))
            yield Action(id, owner, step, tools, needs, target.name, dumps, origins=variant.origins)
            needs = (id,)


def _steps(library: Library, variant: Variant) -> list[tuple[Step, tuple[Tool, ...]]]:
    target, debug_level = variant.target, library.debug_level
    backend, frontend = find_backend(target.backend), FRONTENDS[variant.source.language]
    if frontend.format not in backend.formats:
        taken = [language for language, f in FRONTENDS.items() if f.format in backend.formats]
        raise SpecError(
            f"the target '{target.name}' cannot build '{variant.source.path}': {target.backend} "
            f"takes {', '.join(taken)}",
            variant.origins["source"],
            hint=f'leave the target out with `targets: ["!{target.backend}"]`, or give it a source '
            f"of its own with `source: {{{target.backend}: FILE, default: FILE}}`",
        )
    source, dialect = frontend.relevant(variant.source, backend.dialect(target.options))
    portable, tools = None, (HALBUILD, *frontend.tools)
    if variant.portable:
        size = Declared(workgroup_size=variant.configuration.declared[0].workgroup_size)
        portable = Portable(variant.portable, replace(variant.configuration, declared=(size,)))
        tools += FRONTENDS[variant.portable.language].tools
    for each in (source, variant.portable):
        if each and each.generator:
            tools += (Program(each.generator.arguments[0], library.root),)
    return [
        (Materialize(source, dialect, debug_level, portable), tools),
        (
            Configure(target.backend, variant.configuration, target.options, debug_level),
            backend_tools(target.backend, "configure", frontend.format),
        ),
        (
            Translate(target.backend, variant.optimize, debug_level),
            backend_tools(target.backend, "translate", frontend.format),
        ),
    ]


@cache
def backend_tools(name: str, stage: Stage, format: str = "") -> tuple[Tool, ...]:
    """What the backend names, and the code of halbuild and of the plug-in itself."""
    backend = find_backend(name)
    own = PythonTool(type(backend).__module__.partition(".")[0])
    return tuple(dict.fromkeys([HALBUILD, own, *backend.tools(stage, format)]))
