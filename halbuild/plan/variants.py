"""The tasks of each variant: materialize, configure and translate, and their dumps."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from halbuild.backends.base import find_backend
from halbuild.errors import SpecError
from halbuild.frontends import find_frontend, languages_for
from halbuild.model.action import Action, Owner, Step
from halbuild.model.library import Library, VariantSpec
from halbuild.model.stage import STAGES, VARIANT_STAGES, Stage
from halbuild.model.tool import Tool
from halbuild.plan.dumps import Dump, dump_action
from halbuild.plan.names import task_id
from halbuild.plan.render_step import RenderSource
from halbuild.plan.steps import Configure, Materialize, Portable, Skip, Translate
from halbuild.toolchain.code import code_of
from halbuild.toolchain.tools import JINJA, PYTHON, ExternalProgram

if TYPE_CHECKING:
    from halbuild.plan.selection import Selection


def variant_actions(selection: "Selection", libraries: Iterable[Library]) -> Iterator[Action]:
    stages = VARIANT_STAGES[: STAGES.index(selection.request.compile_to) + 1]
    for library in libraries:
        owner, dumps = Owner(library.module, library.spec), selection.dump_folder(library)
        for variant in library.variants:
            name, target = variant.executable, variant.target
            chain: list[Action] = []
            yield from (first := _render_actions(library, variant, owner))
            for stage, (step, tools) in zip(stages, _steps(library, variant), strict=False):
                id = task_id(stage, library, name, target)
                needs = (chain[-1].id,) if chain else tuple(each.id for each in first)
                action = Action(id, owner, step, tools, needs, target.name, origins=variant.origins)
                substitute = selection.substitutes.get(id)
                chain.append(substitute.apply(action) if substitute else action)
            yield from chain
            for index, action in enumerate(chain if dumps else ()):
                is_shown = index == 0 or find_backend(target.backend).renders(stages[index])
                prefix = f"{dumps}/{library.base_name(name, target)}"
                yield dump_action(action, prefix, () if is_shown else chain[1 : index + 1])


def _render_actions(library: Library, variant: VariantSpec, owner: Owner) -> list[Action]:
    """The task that renders a variant's templates, if it has any."""
    source, target = variant.source, variant.target
    paths = tuple(each.path for each in (source, variant.portable) if each and each.is_template)
    if not paths:
        return []
    named = variant.original or variant  # Specialising must not change the source.
    names = ("executable", named.executable), ("target", target.name), ("backend", target.backend)
    seen = named.cell.axes, variant.vars, library.options, source.defines
    step = RenderSource(paths, source.include_dirs, names, *seen)
    id = task_id("render", library, variant.executable, target)
    return [Action(id, owner, step, _render_tools(), (), target.name, origins=variant.origins)]


@cache
def _render_tools() -> tuple[Tool, ...]:
    return *code_of(RenderSource.__module__), JINJA


def _steps(library: Library, variant: VariantSpec) -> list[tuple[Step, tuple[Tool, ...]]]:
    target, debug_level = variant.target, library.debug_level
    backend, frontend = find_backend(target.backend), find_frontend(variant.source.language)
    skips = target.skips_unsupported
    configure = Configure(target.backend, variant.configuration, target.options, debug_level, skips)
    translate = Translate(target.backend, variant.optimize, debug_level, skips)
    if frontend.format not in backend.formats:
        if skips:
            skip = Skip(f"{target.backend} does not take {variant.source.language} sources")
            tools = step_code(Skip, type(backend).__module__)
            return [(skip, tools), (configure, tools), (translate, tools)]
        raise SpecError(
            f"the target '{target.name}' cannot build '{variant.source.path}': {target.backend} "
            f"takes {', '.join(languages_for(backend.formats))}",
            variant.origins["source"],
            hint=f'leave the target out with `targets: ["!{target.backend}"]`, or give it a source '
            f"of its own with `source: {{{target.backend}: FILE, default: FILE}}`",
        )
    source, dialect = frontend.relevant(variant.source, backend.dialect(target.options))
    portable, tools = None, frontend_tools(source.language)
    if variant.portable:
        first = variant.configuration.declared[0]
        size = replace(first, entry_point=None, layout=None, or_only=False)
        portable = Portable(variant.portable, replace(variant.configuration, declared=(size,)))
        tools += frontend_tools(variant.portable.language)
    for each in (source, variant.portable):
        if each and (generator := each.generator):
            program = generator.arguments[:1]
            tools += (ExternalProgram(program[0], library.root) if program else PYTHON,)
    return [
        (Materialize(source, dialect, debug_level, portable), tools),
        (configure, backend_tools(target.backend, "configure", frontend.format)),
        (translate, backend_tools(target.backend, "translate", frontend.format)),
    ]


def step_code(step: type, *modules: str) -> tuple[Tool, ...]:
    """The code that a step or its dump runs. `modules` are those that it imports by name."""
    return code_of(step.__module__, Dump.__module__, *modules)


@cache
def frontend_tools(language: str) -> tuple[Tool, ...]:
    frontend = find_frontend(language)
    return *step_code(Materialize, frontend.module, *frontend.data), *frontend.tools


@cache
def backend_tools(
    name: str, stage: Stage, format: str = "", step: type = Translate
) -> tuple[Tool, ...]:
    """The tools that the backend names, and the code of the step and of the backend itself."""
    backend = find_backend(name)
    code = step_code(step, type(backend).__module__)
    return tuple(dict.fromkeys([*code, *backend.tools(stage, format)]))
