"""The files through which a C program calls a module's functions."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from halbuild.c_functions.function import CFunction, ModulePlan, obstacle
from halbuild.c_functions.slot_maps import Kernels, SlotMaps
from halbuild.embed.catalogue import Catalogue
from halbuild.embed.tables import SharedArrays
from halbuild.embed.text import braced, distinct, filled, string
from halbuild.embed.vulkan import opening_tables
from halbuild.embed.writer import write_blob
from halbuild.model.action import Digest, Workspace
from halbuild.model.gguf import GGUF_TYPES
from halbuild.model.layout import CUDA_STATIC_SHARED_BYTES
from halbuild.model.library import Embedding
from halbuild.model.program import ParameterTensor, aligned
from halbuild.package.manifest import ConstantPool, Function, PooledConstant, Usage
from halbuild.runtime.weights import gguf, safetensors

_TEMPLATES = Path(__file__).with_name("templates")
_MODULE_PARTS = "types", "lifetime", "parameters", "reader", "safetensors", "gguf", "load"
_DRIVER_PARTS = {
    "cpu": ("driver",),
    "cuda": ("driver",),
    "vulkan": ("state", "memory", "pipelines", "calls", "device"),
}


def write_functions(
    job: Workspace,
    folder: str,
    kernels: Kernels,
    functions: Sequence[Function],
    usage: Mapping[str, Usage],
    constants: Sequence[PooledConstant],
    drivers: Collection[str],
) -> None:
    """No header depends on what a function does, so editing one recompiles no user's file."""
    catalogue, prefix = kernels.catalogue, kernels.catalogue.prefix
    obstacles = {each.name: obstacle(each, kernels) for each in functions}
    exports = (d.export for each in functions if not obstacles[each.name] for d in each.dispatches)
    bound = (parameter for each in functions for parameter in each.parameters)
    parameters = {p.name: p for p in sorted(bound, key=lambda p: (p.key, p.name))}
    pooled = {constant.name: constant for constant in constants}
    plan = ModulePlan(prefix, SlotMaps(kernels, exports), pooled, parameters, usage)
    words = distinct(obstacles)
    made = [CFunction(plan, each, words[each.name], obstacles[each.name]) for each in functions]
    declarations = "".join(each.declaration() for each in made)
    texts = {
        "module.h": _module_header(),
        "functions.h": _text("functions.h", prefix, declarations=declarations),
        "functions.inc": _joined(("numbers", "call")),
        "functions.c": _source(plan, made),
    }
    texts |= {f"on_{name}.h": _driver(name, catalogue) for name in drivers}
    for suffix, text in texts.items():
        with job.emitting(f"{folder}/{prefix}_{suffix}") as file:
            file.write(text.encode())


def write_constants(
    job: Workspace,
    folder: str,
    prefix: str,
    pools: Sequence[tuple[ConstantPool, Digest]],
    embedding: Embedding,
) -> None:
    def chunks() -> Iterator[bytes]:
        for pool, digest in pools:
            yield from job.chunks(digest)
            yield bytes(aligned(pool.bytes) - pool.bytes)
        yield bytes(8)  # Some assemblers warn of an empty file.

    rows, offset = [], 0
    for pool, _ in pools:
        rows.append(f"  {braced(f'CODE({offset})', pool.bytes)},\n")
        offset += aligned(pool.bytes)
    stem = f"{prefix}_constants"
    blob = write_blob(job, f"{folder}/{stem}", stem, chunks(), embedding)
    with job.emitting(f"{folder}/{stem}.c") as file:
        file.write(_text("constants.c", prefix, blob=blob, pools="".join(rows)).encode())


def _text(template: str, prefix: str = "", **parts: object) -> str:
    return filled(_TEMPLATES / template, prefix, **parts)


def _joined(templates: Iterable[str], **parts: object) -> str:
    """Templates that are the same for every module."""
    return "\n".join(_text(f"{name}.h", "", **parts) for name in templates)


def _module_header() -> str:
    def rows(pairs: Iterable[tuple[object, str]]) -> str:
        return "".join(f"      {braced(stored, string(name))},\n" for stored, name in pairs)

    parts = _joined(
        _MODULE_PARTS,
        gguf_types=rows((each.id, name) for name, each in GGUF_TYPES.items()),
        gguf_entries=gguf.MAX_ENTRIES,
        gguf_strings=gguf.MAX_STRINGS,
        gguf_name_bytes=gguf.MAX_NAME_BYTES,
        gguf_rank=gguf.MAX_RANK,
        safetensors_types=rows((string(key), name) for key, name in safetensors.TYPES.items()),
        safetensors_header_bytes=safetensors.MAX_HEADER_BYTES,
        safetensors_rank=safetensors.MAX_RANK,
    )
    return _text("module.h", parts=parts)


def _driver(name: str, catalogue: Catalogue) -> str:
    templates = (f"{name}_{part}" for part in _DRIVER_PARTS[name])
    driver = _joined(templates, static_shared_bytes=CUDA_STATIC_SHARED_BYTES)
    tables = opening_tables(catalogue.variants(name)) if name == "vulkan" else {}
    variants = _text("variants.h")
    return _text(f"{name}.h", catalogue.prefix, driver=driver, variants=variants, **tables)


def _source(plan: ModulePlan, functions: Sequence[CFunction]) -> str:
    arrays = SharedArrays()
    tables = [*plan.maps.lines(arrays), *_parameter_table(plan.parameters.values(), arrays)]
    pool_count = max((constant.pool + 1 for constant in plan.constants.values()), default=0)
    counts = len(plan.maps.ordinals), len(plan.parameters), pool_count, len(functions)
    most = map(max, zip((0, 0, 0), *(each.room() for each in functions), strict=True))
    return _text(
        "functions.c",
        plan.prefix,
        tables="\n".join([*arrays.definitions(), *tables]),
        counts=", ".join(map(str, (*counts, len(plan.maps.tuned), *most))),
        definitions="".join(each.definition(ordinal) for ordinal, each in enumerate(functions)),
    )


def _parameter_table(parameters: Iterable[ParameterTensor], arrays: SharedArrays) -> Iterator[str]:
    yield "static const halbuild_parameter_info parameters[] = {"
    for each in parameters:
        dtype, lengths = each.stored_type
        shape = arrays.named("uint64_t", [", ".join(map(str, lengths or [1]))])
        names = map(string, (each.name, each.key, dtype))
        yield f"  {braced(*names, shape, len(lengths), each.nbytes({}))},"
    yield "  {NULL, NULL, NULL, NULL, 0, 0}\n};"
