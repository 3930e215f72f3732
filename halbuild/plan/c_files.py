"""The tasks that write files for C programs, if a spec asks for them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from halbuild.backends.base import find_backend
from halbuild.embed import writer
from halbuild.embed.catalogue import prefix_of
from halbuild.errors import SpecError
from halbuild.model.action import Action
from halbuild.model.library import Cell, Library, Target
from halbuild.model.stage import TaskId
from halbuild.plan.bucket_steps import Serialize
from halbuild.plan.c_function_steps import EmbedConstants, HostFunctions
from halbuild.plan.c_steps import Combine, Embed, RenderFile
from halbuild.plan.executables import Translated
from halbuild.plan.names import C_FILES, FileNames
from halbuild.plan.package_step import WritePackage
from halbuild.plan.variants import backend_tools, step_code
from halbuild.toolchain.tools import JINJA


def c_files(library: Library) -> list[str]:
    """What a whole build will write for C programs, by path under the build folder."""
    return _own_files(library) + rendered_files(library)


def rendered_files(library: Library) -> list[str]:
    return [f"{C_FILES}/{file.name}" for file in library.rendered]


def _own_files(library: Library) -> list[str]:
    prefix = prefix_of(library.module)
    names = [*writer.file_names(prefix, library.embed)] if library.embed else []
    for backend, targets in _combined(library).items():
        names += find_backend(backend).combined_files(prefix, [each.options for each in targets])
    if drivers := _drivers(library):
        suffixes = "module.h", "functions.h", "functions.c", "functions.inc", "constants.c"
        names += (f"{prefix}_{each}" for each in (*suffixes, *(f"on_{d}.h" for d in drivers)))
        names.append(writer.blob_file(f"{prefix}_constants", library.embed or "c"))
    return [f"{C_FILES}/{name}" for name in names]


def _drivers(library: Library) -> tuple[str, ...]:
    """The devices on which C can call the functions: those whose code the program has."""
    if not library.program.functions:
        return ()
    embedded = {variant.target.device for variant in library.variants if library.embed}
    static = any(t.device == "local" for targets in _combined(library).values() for t in targets)
    return *["cpu"] * static, *sorted(embedded & {"cuda", "vulkan"})


def c_actions(
    library: Library, translated: Sequence[Translated], earlier: Sequence[Action], names: FileNames
) -> Iterator[Action]:
    """`earlier` has the module's other tasks after translation. Its last task is the package."""
    for path in _own_files(library):
        names.claim_c_file(library, path)
    action, package = earlier[-1], earlier[-1].step
    assert isinstance(package, WritePackage)
    base = replace(action, needs=action.needs[: package.serializations])
    if library.embed:
        cells = {name: each.variant.cell for each in translated[::-1] for name in each.exports}
        cells |= {name: Cell(name) for name, _ in package.tuned}
        wanted = tuple(target.name for target in library.targets if _is_packaged(target))
        step = Embed(package, library.embed, cells, wanted)
        yield replace(
            base, id=str(TaskId("embed", library.module)), step=step, tools=step_code(Embed)
        )
    if drivers := _drivers(library):
        host = HostFunctions(package, drivers)
        constants = EmbedConstants(prefix_of(library.module), library.embed or "c")
        pools = action.needs[package.serializations + 1 :][:1]
        for stage, each, needs in ("host", host, action.needs), ("constants", constants, pools):
            id, tools = str(TaskId(stage, library.module)), step_code(type(each))
            yield replace(base, id=id, step=each, tools=tools, needs=needs)
    for file, path in zip(library.rendered, rendered_files(library), strict=True):
        yield replace(
            base,
            id=str(TaskId("render", library.module, file.name)),
            step=RenderFile(package, path, file.template, file.include_dirs),
            tools=(*step_code(RenderFile), JINJA),
            origins={"": file.where},
        )
    serializations = [each for each in earlier if isinstance(each.step, Serialize)]
    for backend, targets in _combined(library).items():
        if own := [(t, each) for t in targets for each in serializations if each.target == t.name]:
            yield replace(
                base,
                id=str(TaskId("combine", library.module, backend)),
                step=Combine(package, backend, tuple((t.name, t.condition) for t, _ in own)),
                tools=backend_tools(backend, "serialize", step=Combine),
                needs=(*base.needs, *(each.id for _, each in own)),
                cached=True,
            )


def check_skipped(
    library: Library, translated: Sequence[Translated], skipped: Sequence[Translated]
) -> None:
    """CMake is told of each combined library in advance, so none may be left without kernels."""
    built = {each.variant.target.name for each in translated}
    for name, targets in _combined(library).items():
        files = partial(find_backend(name).combined_files, prefix_of(library.module))
        written = files([target.options for target in targets if target.name in built])
        for each in skipped:
            target, why = each.variant.target, each.interface.skipped
            if why and target in targets and (empty := set(files([target.options])) - {*written}):
                raise SpecError(
                    f"every kernel of the target '{target.name}' is skipped, so "
                    f"{', '.join(sorted(empty))} would be empty",
                    target.where,
                    hint=f"'{each.variant.executable}' is skipped because {why.message}",
                )


def _is_packaged(target: Target) -> bool:
    """Whether the format that the package holds is one that the target lists."""
    return not target.formats or find_backend(target.backend).binary_formats[0] in target.formats


def _combined(library: Library) -> dict[str, list[Target]]:
    """For each backend, the targets whose binaries it joins into one library."""
    used, found = {variant.target.name for variant in library.variants}, defaultdict(list)
    for target in library.targets:
        if target.name in used and find_backend(target.backend).combined_format in target.formats:
            found[target.backend].append(target)
    return found
