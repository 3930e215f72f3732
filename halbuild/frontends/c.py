"""C, written for the CPU kernel ABI of `<halbuild/kernel.h>`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from halbuild.errors import CompileError, Diagnostic, Location
from halbuild.frontends.files import read_text
from halbuild.frontends.llvm import module_of
from halbuild.model.job import Job
from halbuild.model.library import DebugLevel
from halbuild.model.module import Module
from halbuild.model.source import Dialect, Source, stored_source
from halbuild.toolchain import clang
from halbuild.toolchain.depfile import included_names
from halbuild.toolchain.tools import CLANG

_OWN_HEADERS = Path(__file__).parents[1] / "include"

# Optimising is left to `translate`, but at -O0 clang would forbid it.
_EMIT = ("-c", "-emit-llvm", "-O2", "-Xclang", "-disable-llvm-passes", "-fno-discard-value-names")
_FREESTANDING = (
    "-ffreestanding",
    "-nostdlibinc",
    "-fno-stack-protector",
    "-fno-math-errno",
)
_DEBUG: dict[DebugLevel, list[str]] = {2: ["-g"], 3: ["-g", "-gembed-source"]}
_HEADER_NAME = re.compile(r'(?=["<]([^"<>\n\0]+)[">])')
_PROBE = re.compile(rf"__has_(?:include|include_next|embed)\s*\(\s*(?:{_HEADER_NAME.pattern})?")
_STRINGIFIES = re.compile(r"(?m)^\s*#\s*define\s+\w+\(.*[^#\n]# *\w")


def read_c(job: Job, source: Source, dialect: Dialect, debug_level: DebugLevel) -> Module:
    """clang opens files itself, so it runs twice: to find them, then once the job has read them."""
    text = read_text(job, source.path)
    made = text if stored_source(source.path) else None
    (builtin_headers,) = CLANG.files()[0].resolve().parents[1].glob("lib/clang/*/include")
    system = [PurePosixPath(_OWN_HEADERS), PurePosixPath(builtin_headers)]
    flags = [*_flags(source, dialect, system), *_DEBUG.get(debug_level, [])]

    try:
        preprocessed = clang.run(job.root, [*flags, "-E"], source.path, made)
    except CompileError as error:  # There is no depfile, and `watch` must see the error mended.
        _record_reads(job, source, [source.path, *_named_files(error)], system)
        raise
    job.dump("c", lambda: _without_folders(preprocessed.output.decode(errors="replace"), system))
    own = _record_reads(job, source, preprocessed.files, system)
    compiled = clang.run(job.root, [*flags, *_EMIT], source.path, made)
    on_disk = (path for path in own if not made or path != source.path)
    changed = [path for path in on_disk if Path(job.root, path).read_bytes() != job.read(path)]
    if changed or compiled.files != preprocessed.files:
        where = Location([*changed, source.path][0])
        raise CompileError("the file changed while it was compiled", where, hint="build again")
    for warning in compiled.warnings:
        job.warn(warning)
    return module_of(job, source, compiled.output)


def _flags(source: Source, dialect: Dialect, system: list[PurePosixPath]) -> list[str]:
    machine = ["-target-cpu", dialect.cpu]
    for feature in dialect.features:
        machine += ["-target-feature", feature]
    return [
        *("--no-default-config", "-fno-ident", f"--target={dialect.triple}", *_FREESTANDING),
        *["-fPIC"] * ("windows" not in dialect.triple),  # There it is the only way, and no flag.
        *(flag for word in machine for flag in ("-Xclang", word)),
        *(f"-D{name}={value}" for name, value in source.defines),
        *(f"-I{PurePosixPath(folder)}/" for folder in source.include_dirs),
        *(f"-isystem{folder}" for folder in system),
        *(f"-ffile-prefix-map={folder}/=" for folder in system),
        *("-fdebug-compilation-dir=.", "-Werror=date-time"),
        *["-w"] * ("no-warnings" in source.flags),
        *["-Werror"] * ("warnings-as-errors" in source.flags),
    ]


def _record_reads(
    job: Job, source: Source, files: list[str], system: list[PurePosixPath]
) -> list[str]:
    """Make inputs of the user's files, and of every place where a new one could hide a header."""
    own = [file for file in files if not any(map(PurePosixPath(file).is_relative_to, system))]
    searched = {*map(PurePosixPath, source.include_dirs), *(PurePosixPath(f).parent for f in own)}
    names = included_names(files[1:], [*searched, *system]) | _sought_names(job, source, own)
    for path in sorted({folder / name for folder in searched for name in names}):
        job.read(str(path))
    return own


def _named_files(error: CompileError) -> Iterator[str]:
    """The files that have the errors, and the headers that those lack."""
    for each in error.diagnostics:
        if each.where:
            yield each.where.path
            for name in re.findall(r"^'(.+)' file not found", each.message):
                yield os.path.join(os.path.dirname(each.where.path), name)


def _sought_names(job: Job, source: Source, files: list[str]) -> set[PurePosixPath]:
    """The names that `__has_include` may have sought. clang reports only those that it found."""
    texts = [job.read(file) or b"" for file in files]
    text = os.fsdecode(b"\n".join(texts)) + "".join(f"\n{value}" for _, value in source.defines)
    text = re.sub(r"\\\r?\n", "", text)
    names = _PROBE.findall(text)
    if not all(names):  # A macro gives the name, which may then be any string.
        names = _HEADER_NAME.findall(text)
        if _STRINGIFIES.search(text):
            message = "`__has_include` may seek a name that `#` makes, which cannot be an input"
            hint = "give the macro the name in quotes, so that a new file is noticed"
            job.warn(Diagnostic(message, hint=hint, about="source", severity="warning"))
    return set(map(PurePosixPath, names))


def _without_folders(text: str, system: list[PurePosixPath]) -> str:
    for folder in system:
        text = text.replace(clang.escaped(f"{folder}/"), "")
    return text
