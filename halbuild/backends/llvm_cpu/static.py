"""A static library: the objects of all a module's targets, with a table to choose from.

serialize   binaries/blas_linked_cpu_avx2.o, whose symbols clash with nothing
combine     c/libblas_x86_64.a, which shows only the table, and c/blas_cpu.h, which reads it
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from halbuild.backends.llvm_cpu import ir_text, library
from halbuild.backends.llvm_cpu.linkers import linker_for
from halbuild.backends.llvm_cpu.options import CpuOptions, baseline
from halbuild.backends.llvm_cpu.static_features import shown_features
from halbuild.backends.llvm_cpu.static_header import StaticKernel, header
from halbuild.backends.llvm_cpu.systems import architecture_of, system_of
from halbuild.backends.symbols import symbol_name
from halbuild.embed.catalogue import Catalogue, prefix_of
from halbuild.embed.text import filled
from halbuild.host import cpu_features
from halbuild.model.action import Workspace
from halbuild.model.bucket import Bucket, Serialized
from halbuild.model.image_descriptors import kernel_words
from halbuild.model.layout import Layout
from halbuild.model.library import DebugLevel
from halbuild.model.module import Interface

_THREADS = Path(__file__).with_name("threads.h")
_SCHEDULER = Path(__file__).with_name("support") / "scheduler.h"
_TYPES = f"""
%target = type {{ ptr, [{cpu_features.WORDS} x i32], i32 }}
%kernel = type {{ ptr, ptr, i32, i32, i32, i32, i32 }}
%export = type {{ ptr, ptr }}
%library = type {{ ptr, ptr, ptr, [{cpu_features.WORDS + 1} x i32] }}"""


def isolated(job: Workspace, bucket: Bucket, path: str, debug_level: DebugLevel) -> bytes:
    """The bucket's code, which is to be written to `path`."""
    return linker_for(library.triple_of(bucket)).isolated(
        library.objects(job, bucket),
        [entry.name for _, entry in bucket.exports()],
        _namespace(prefix_of(bucket.module), path),
        library.readable_names(bucket, debug_level),
        debug_level,
    )


def file_names(prefix: str, targets: Sequence[CpuOptions]) -> list[str]:
    archives = dict.fromkeys(_archive_name(prefix, options.triple) for options in targets)
    return [f"{prefix}_cpu.h", f"{prefix}_threads.h", *archives]


def combine(job: Workspace, module: Catalogue, buckets: Sequence[Serialized], folder: str) -> None:
    exports, triples = defaultdict(list), defaultdict(list)
    for bucket in buckets:
        for name, (interface, index) in bucket.exports.items():
            entry = interface.entry_points[index]
            exports[name].append(StaticKernel(bucket, entry, entry.layout or Layout()))
        triples[_interface(bucket).architecture].append(bucket)
    kernels, prefix = dict(sorted(exports.items())), module.prefix
    job.emit(f"{folder}/{prefix}_cpu.h", job.store(header(module, kernels).encode()))
    threads = filled(_THREADS, prefix, scheduler=_SCHEDULER.read_text())
    job.emit(f"{folder}/{prefix}_threads.h", job.store(threads.encode()))
    for triple, own in triples.items():
        text = "\n".join(_table(prefix, own, kernels))
        table = job.load(library.compiled(job, text, baseline(triple)))
        code = [job.load(each.files[_object(each)]) for each in own]
        archive = linker_for(triple).archive(code, table, f"{prefix}_cpu_library")
        job.emit(f"{folder}/{_archive_name(prefix, triple)}", job.store(archive))


def _archive_name(prefix: str, triple: str) -> str:
    return "_".join([f"lib{prefix}", architecture_of(triple), *system_of(triple).requires]) + ".a"


def _object(bucket: Serialized) -> str:
    extension = linker_for(_interface(bucket).architecture).isolated_extension
    return next(path for path in bucket.files if path.endswith(f".{extension}"))


def _interface(bucket: Serialized) -> Interface:
    """Any export's interface will do, since all have the target's architecture and features."""
    interface, _ = next(iter(bucket.exports.values()))
    return interface


def _namespace(prefix: str, path: str) -> str:
    """A prefix for symbols. Its dots keep them apart from every C identifier."""
    return f"{prefix}.{symbol_name(os.path.basename(path).rpartition('.')[0])}."


def _table(
    prefix: str, buckets: Sequence[Serialized], exports: dict[str, list[StaticKernel]]
) -> Iterator[str]:
    """static.h's `halbuild_cpu_table`, for the buckets of one triple.

    It lists even those exports that it has no code for.
    """
    strings, targets = ir_text.Strings(), defaultdict(list)
    for bucket in buckets:
        targets[bucket.target].append(bucket)
    yield _TYPES
    for number, kernels in enumerate(exports.values()):
        rows = []
        for kernel in kernels:
            if kernel.bucket.target in targets:
                name = _namespace(prefix, _object(kernel.bucket)) + kernel.entry.name
                yield ir_text.kernel_declaration(name)
                rows.append(_kernel(kernel, name, list(targets).index(kernel.bucket.target)))
        yield ir_text.array(f"@kernels.{number}", "%kernel", rows)
    rows = [f"{{ ptr {strings.symbol(name)}, ptr @kernels.{n} }}" for n, name in enumerate(exports)]
    yield ir_text.array("@exports", "%export", rows)
    yield ir_text.array("@targets", "%target", [_target(b, strings) for b in targets.values()])
    yield from strings.definitions()
    words = f"[{cpu_features.WORDS + 1} x i32] zeroinitializer"
    fields = f"ptr @exports, ptr @targets, ptr null, {words}"
    yield f"@{prefix}_cpu_library = global %library {{ {fields} }}"


def _kernel(kernel: StaticKernel, name: str, target_index: int) -> str:
    target = f"getelementptr (%target, ptr @targets, i32 {target_index})"
    counts = len(kernel.layout.descriptors), 4 * kernel_words(kernel.layout)
    numbers = ", ".join(f"i32 {n}" for n in (*kernel.entry.workgroup_size, *counts))
    return f"{{ ptr {target}, ptr {ir_text.symbol(name)}, {numbers} }}"


def _target(buckets: Sequence[Serialized], strings: ir_text.Strings) -> str:
    bucket = buckets[-1]
    interface = _interface(bucket)
    architecture, system = (
        architecture_of(interface.architecture),
        system_of(interface.architecture),
    )
    features = set(interface.requires).difference(system.requires)
    shown = features & shown_features(architecture, system)
    masks = cpu_features.masks(architecture, shown)
    needs = f"[{len(masks)} x i32] [{', '.join(f'i32 u{mask:#x}' for mask in masks)}]"
    only_if_forced = bool(bucket.condition.device_name) or not all(map(_has_allowed_size, buckets))
    only_if_forced |= shown != features
    return f"{{ ptr {strings.symbol(bucket.target)}, {needs}, i32 {only_if_forced:d} }}"


def _has_allowed_size(bucket: Serialized) -> bool:
    allowed = bucket.condition.subgroup_size
    return not allowed or _interface(bucket).entry_points[0].subgroup_size in allowed
