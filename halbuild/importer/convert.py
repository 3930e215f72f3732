"""Converting the commands of a build log into one spec."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

from halbuild.errors import Diagnostic, Location, UsageError, display_path
from halbuild.importer.compilation import CommandLine, Compilation, Environment
from halbuild.importer.entries import SOURCE, Key, Keys, Value, common_start, unused_name
from halbuild.importer.external import OWN_WORDS, read_dxc, read_slangc
from halbuild.importer.glslang import read_glslang
from halbuild.importer.glslc import read_glslc
from halbuild.importer.grouping import EntryGrouper
from halbuild.importer.headers import Headers
from halbuild.importer.logs import BuildLog, Command, ImportMessages, decode
from halbuild.importer.native import without_compiler
from halbuild.importer.sharing import lift_rules, share_axes, share_defines
from halbuild.importer.spirv_opt import CompilerOutputs
from halbuild.importer.writer import (
    ANCHORS,
    Tree,
    axis_tree,
    document,
    entry_tree,
    keys_tree,
    rules_tree,
)
from halbuild.model.source import LANGUAGE_BY_SUFFIX
from halbuild.spec.placeholders import PLACEHOLDER

_LONG_FOLDER = 16
"""A common folder with a shorter path is not worth a variable."""
_SUFFIXES = re.compile(r"(?<=.)(\.(comp|glsl|hlsl|slang|spv|spirv))*(\.[A-Za-z]\w*)?$")
_READERS: dict[str, Callable[[CommandLine], None]] = {
    "dxc": read_dxc,
    "glslang": read_glslang,
    "glslc": read_glslc,
    "slangc": read_slangc,
}


@dataclass(frozen=True)
class ImportResult:
    spec: str
    compilations: dict[str, list[Compilation]]
    """Executable -> its compilations, one for each target."""
    warnings: list[Diagnostic]


_PRINTERS = {
    "makefile": "make -nB",
    "gnumakefile": "make -nB",
    "build.ninja": "ninja -t commands",
    "cmakelists.txt": "cmake --build build --clean-first --verbose",
}
"""A file that is easily given by mistake -> the command that prints what should be given."""


class _Attempt(NamedTuple):
    found: list[Compilation]
    messages: ImportMessages
    problems: int


def import_commands(
    data: bytes,
    path: str,
    *,
    spec_folder: str,
    ran_in: str | None = None,
    ignored_flags: Collection[str] = (),
    keep_going: bool = False,
    keep_compilers: bool = False,
) -> ImportResult:
    """`data` was read from `path`. The spec's paths will be relative to `spec_folder`.

    Without `ran_in`, the commands ran in the working folder, or in the log's own if more of the
    sources are there. With `keep_going`, a command that a spec cannot express is left out. With
    `keep_compilers`, the spec runs dxc and slangc even where halbuild could do their work.
    """
    attempts = []
    folders = [ran_in] if ran_in else [".", os.path.dirname(path)]
    for folder in dict.fromkeys(map(os.path.abspath, folders)):
        messages = ImportMessages()
        commands = BuildLog(path, messages).commands(decode(data), folder)
        found = _compilations(commands, ignored_flags, keep_compilers, spec_folder, messages)
        missing = sum(not os.path.isfile(each.source) for each in found)
        attempts.append(_Attempt(found, messages, problems=len(messages.errors()) + missing))
        if not attempts[-1].problems:
            break
    found, messages, _ = min(attempts, key=lambda attempt: attempt.problems)
    refused = messages.errors() and not keep_going
    if (refused or not found) and (printer := _PRINTERS.get(os.path.basename(path).lower())):
        message = "this file describes a build, and the importer reads the commands that one runs"
        raise UsageError(message, Location(path), hint=f"give it what `{printer}` prints")
    if refused:
        last = Diagnostic("no spec was written", hint="-k leaves these commands out")
        raise UsageError.of([*messages.errors(), last])
    if not found:
        hint = "give it what `ninja -t commands` or `make -nB` prints"
        message = "found no glslc, glslangValidator, dxc or slangc command for a compute shader"
        raise UsageError.of([*messages.diagnostics(), Diagnostic(message, Location(path), hint)])

    named = _name_executables(_existing(found, messages), messages)
    spec = _spec(named, spec_folder, _debug_level(found, messages))
    return ImportResult(spec, named, [_as_warning(each) for each in messages.diagnostics()])


def _as_warning(diagnostic: Diagnostic) -> Diagnostic:
    if diagnostic.severity == "warning":
        return diagnostic
    return replace(diagnostic, message=f"left out: {diagnostic.message}", severity="warning")


def _compilations(
    commands: Iterable[Command],
    ignored: Collection[str],
    keep_compilers: bool,
    spec_folder: str,
    messages: ImportMessages,
) -> list[Compilation]:
    outputs, headers = CompilerOutputs(), Headers()
    for command in commands:
        line = CommandLine(command, messages, headers)
        try:
            if command.program == "spirv-opt":
                outputs.read_spirv_opt(line)
                continue
            _READERS[command.program](line)
            outputs.add(line, [])  # Even a command that is left out overwrites its output.
            found = line.compilations(ignored)
            if line.generate and not keep_compilers:
                found = [without_compiler(each, line) for each in found]
            for each in found:
                _check_no_placeholder(each, spec_folder)
        except UsageError as error:
            problem = error.diagnostics[0]
            messages.add(problem.message, problem.where, problem.hint, severity="error")
            continue
        for each in found:
            _warn_of_differences(line, each)
        outputs.add(line, found)
    return outputs.remaining()


def _warn_of_differences(line: CommandLine, each: Compilation) -> None:
    if line.program == "glslang":
        line.warn("halbuild compiles as glslc does, so its bytes differ from glslang's")
    if each.language == "hlsl" and line.program != "dxc":
        message = f"halbuild gives HLSL the meaning that it has to DXC, not to {line.program}"
        line.warn(message, "check the bindings and offsets that `halbuild inspect` shows")
    if line.program == "dxc" and each.generate:
        hint = "keep `inputs` complete, or a build will miss an edit to a header"
        line.warn("dxc cannot list its headers while it compiles, so the spec does", hint)


def _check_no_placeholder(each: Compilation, spec_folder: str) -> None:
    for word in (*each.generate[1:], each.entry_point):
        if (braces := PLACEHOLDER.search(word)) and word not in OWN_WORDS:
            raise UsageError(f"a spec would take '{braces[0]}' for a placeholder", each.where)
    for path in (each.source, *each.include_dirs, *each.inputs, *each.generate[:1]):
        if "{" in path and (braces := PLACEHOLDER.search(_relative(path, spec_folder))):
            raise UsageError(f"a spec would take '{braces[0]}' in a path for an axis", each.where)


def _existing(found: list[Compilation], messages: ImportMessages) -> Iterator[Compilation]:
    """Drop the include folders that do not exist: the compilers ignore them, but a spec fails."""
    for each in found:
        if not os.path.isfile(each.source):
            hint = "if the commands ran in another folder, name it with -C"
            message = f"there is no file '{display_path(each.source)}'"
            messages.add(message, each.where, hint, kind="source")
            yield each
            continue
        folders = tuple(filter(os.path.isdir, each.include_dirs))
        for folder in (folder for folder in each.include_dirs if folder not in folders):
            messages.add(f"-I is dropped: there is no folder '{display_path(folder)}'", each.where)
        yield replace(each, include_dirs=folders)


def _name_executables(
    compilations: Iterable[Compilation], messages: ImportMessages
) -> dict[str, list[Compilation]]:
    """Commands with one stem that differ only in their target are one executable."""
    by_stem: dict[str, dict[Compilation, list[Compilation]]] = defaultdict(dict)
    for each in compilations:
        anywhere = replace(each, environment=Environment(), debug_level=1)
        targets = by_stem[_stem(each.output)].setdefault(anywhere, [])
        if all(each.environment != other.environment for other in targets):
            targets.append(each)

    named: dict[str, list[Compilation]] = {}
    taken: set[str] = set()  # some disks do not tell cases apart
    # Executables whose stems are unique are named first, so that they keep their stems.
    for stem, same_stem in sorted(by_stem.items(), key=lambda item: len(item[1]) > 1):
        folders = [os.path.dirname(targets[0].output) for targets in same_stem.values()]
        common = os.path.commonpath(folders)
        for folder, targets in zip(folders, same_stem.values(), strict=True):
            name = _clean("_".join([*filter(None, folder[len(common) :].split("/")), stem]))
            name += unused_name(name.casefold(), taken).removeprefix(name.casefold())
            taken.add(name.casefold())
            named[name] = targets
            if name != stem:
                message = f"'{stem}' is taken or cannot be a name, so this executable is '{name}'"
                messages.add(message, targets[0].where, kind="name")
    return named


def _stem(output: str) -> str:
    """`add` for add.spv, add.comp.spv and add.spv.h."""
    return _SUFFIXES.sub("", os.path.basename(output), count=1)


def _clean(name: str) -> str:
    name = "".join(c if c.isprintable() and c not in "\\{}" else "_" for c in name)
    return name if name.strip(".") else "shader"


def _debug_level(found: list[Compilation], messages: ImportMessages) -> int:
    """Another compiler's debug information is up to the flags that it keeps."""
    own = [each for each in found if not each.generate]
    level = Counter(each.debug_level for each in own).most_common(1)[0][0] if own else 1
    for each in own:
        if each.debug_level != level:
            message = f"a spec has one `debug_level`: this command's {each.debug_level} is {level}"
            messages.add(message + " there, as for most of the others", each.where)
    return level


def _spec(named: dict[str, list[Compilation]], folder: str, debug_level: int) -> str:
    """`named` has each executable's compilations, which differ only in their target."""
    firsts = [each[0] for each in named.values()]
    environments = sorted({c.environment for each in named.values() for c in each}, reverse=True)
    paths = {path for each in firsts for path in (each.source, *each.include_dirs)}
    relative = {path: _relative(path, folder) for path in paths}
    # Braces in a define stay literal only if no axis or variable has the name between them.
    braced = (PLACEHOLDER.finditer(value) for each in firsts for _, value in each.defines)
    reserved = {"executable", "target", "backend", *(found[1] for each in braced for found in each)}
    if any(each.generate for each in firsts):
        reserved.update(found[1] for found in PLACEHOLDER.finditer(" ".join(OWN_WORDS)))
    sources, variables = _abbreviated({c.source: relative[c.source] for c in firsts}, reserved)
    reserved.update(variables)

    # An executable's include folders come before the module's, so only a common tail can move up.
    tail = common_start([each.include_dirs[::-1] for each in firsts])[::-1]
    rows = {}
    for name, (first, *others) in named.items():
        own_folders = first.include_dirs[: len(first.include_dirs) - len(tail)]
        rows[name] = _keys(first, sources[first.source], [relative[path] for path in own_folders])
        if first.generate:
            rows[name][Key("generate")] = _generate(first, folder)
        if len(environments) > 1:
            used = {each.environment for each in (first, *others)}
            rows[name][Key("targets")] = tuple(target_name(e) for e in environments if e in used)
    inherited = _inherited(list(rows.values()))
    rules = lift_rules(rows, inherited)
    entries = EntryGrouper(rows, inherited, reserved).shortest()
    axes, anchors = share_axes(entries), share_defines(entries)

    implicit: Keys = {Key("optimize"): "performance", Key("flags"): ()}
    defaults = keys_tree({k: v for k, v in inherited.items() if implicit.get(k) != v})
    defaults |= {"vars": variables, "when": rules_tree(rules)}
    sections: dict[str, Tree] = {
        "debug_level": str(debug_level) if debug_level != 1 else None,
        "include_dirs": [relative[path] for path in tail],
        "defines": defaults.pop("defines", None),
        "targets": {target_name(each): _target(each) for each in environments},
        "defaults": {key: value for key, value in defaults.items() if value},
        ANCHORS: {name: keys_tree(keys)["defines"] for name, keys in anchors.items()},
        "axes": {name: axis_tree(labels) for name, labels in axes.items()},
        "executables": {entry.name: entry_tree(entry) for entry in entries},
    }
    return document({key: value for key, value in sections.items() if value})


def _abbreviated(
    sources: dict[str, str], reserved: Collection[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Replace the sources' common folder by a variable. Returns the sources and the `vars`."""
    common = "/".join(common_start([path.split("/")[:-1] for path in sources.values()]))
    if len(common) < _LONG_FOLDER or len(sources) <= 2:
        return sources, {}
    variable = unused_name("src", reserved)
    short = {key: f"{{{variable}}}{path.removeprefix(common)}" for key, path in sources.items()}
    return short, {variable: common}


def _keys(each: Compilation, source: str, include_dirs: Sequence[str]) -> Keys:
    keys: Keys = {SOURCE: source, Key("optimize"): each.optimize, Key("flags"): each.flags}
    if LANGUAGE_BY_SUFFIX.get(os.path.splitext(source)[1].lower()) != each.language:
        keys[Key("language")] = each.language
    if each.entry_point != ("" if each.language == "slang" else "main"):
        keys[Key("entry_point")] = each.entry_point
    if each.register_shifts:
        shifts = asdict(each.register_shifts).items()
        keys[Key("register_shifts")] = frozenset((letter, str(n)) for letter, n in shifts if n)
    if include_dirs:
        keys[Key("include_dirs")] = tuple(include_dirs)
    return keys | {Key("defines", name): value for name, value in each.defines}


def _generate(each: Compilation, folder: str) -> Value:
    program, *arguments = each.generate
    if os.path.isabs(program):
        program = os.path.join(".", _relative(program, folder))
    arguments = [
        _relative(word, folder) if os.path.isabs(word) and os.path.isfile(word) else word
        for word in arguments
    ]
    command, inputs = (program, *arguments), tuple(_relative(path, folder) for path in each.inputs)
    return frozenset({("command", command), ("inputs", inputs)}) if inputs else command


def _inherited(rows: list[Keys]) -> Keys:
    """The keys for the top of the spec: defines that all rows share, and the commonest settings."""
    counts = Counter(item for row in rows for item in row.items())
    inherited: Keys = {}
    for (key, value), count in counts.most_common():
        everywhere = key.name == "defines" and count == len(rows) > 1
        if everywhere or key.name in ("optimize", "flags", "targets"):
            inherited.setdefault(key, value)
    return inherited


def target_name(environment: Environment) -> str:
    spirv = "" if environment.has_usual_spirv else f"-spv{environment.spirv}"
    return f"vk{environment.vulkan}{spirv}".replace(".", "")


def _target(environment: Environment) -> Tree:
    target = {"backend": "vulkan-spirv", "env": f"vulkan{environment.vulkan}"}
    return target if environment.has_usual_spirv else target | {"spirv": environment.spirv}


def _relative(path: str, folder: str) -> str:
    """`path` relative to the spec's folder, or absolute if the two share only the root."""
    for base in (os.path.abspath(folder), os.path.realpath(folder)):
        relative = os.path.relpath(path, base)
        same = os.path.realpath(os.path.join(base, relative)) == os.path.realpath(path)
        if same and (base == "/" or os.path.commonpath([path, base]) != "/"):
            return relative
    return path
