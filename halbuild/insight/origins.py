"""The source line that each line of a listing came from, for `show --source` and the report.

A listing says so itself, with `OpLine`, `DebugLine`, `!dbg`, `.loc` or `#line`. Below debug level 2
most do not. Such a listing borrows the lines of the same listing at level 2, wherever the two have
the same instructions. The text that is shown is always the listing's own.
"""

import codecs
import difflib
import os
import posixpath
import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Final, NamedTuple

LINES: Final = 2
"""The debug level from which listings have source lines."""


class FileLine(NamedTuple):
    path: str
    """From the spec's folder. It is empty for the variant's own source, if that goes unnamed."""
    line: int


class Unplaced(IntEnum):
    CODE = 0
    """An instruction whose source line is not known."""
    DEBUG = 1
    """Debug information, such as the directives that give the lines."""
    OTHER = 2
    """A label, a declaration or a comment."""


Origin = FileLine | Unplaced
_CODE, _DEBUG, _OTHER = Unplaced

_QUOTED = r'"((?:\\.|[^"\\])*)"'
_LINE_MARKER = re.compile(r'(?:(#line)|#|// line) (\d+)(?: "(.*)")?')
_SPIRV_STRING = re.compile(rf" *(%\w+) = Op(?:String|ExtInstImport) {_QUOTED}")
_RUN = 4
"""So many lines in a row must be alike before they count as the same code."""

# Debug information changes the names and numbers of values, labels and symbols, and nothing else.
_HASH = r"[_.][0-9a-f]{16}(?:_[a-z]+\d+)?"
_INCIDENTAL = {
    "spvasm": re.compile(r"%\w+"),
    "ll": re.compile(rf",? ![\w.]+ !\d+|%[\w.]+|#\d+|(?m:^[\w.]+:.*)|{_HASH}"),
    "s": re.compile(rf"\.L\w+|{_HASH}"),
    "ptx": re.compile(rf"%[a-z]+\d+|\$L\w+|{_HASH}"),
}


def origins(text: str, kind: str) -> list[Origin]:
    """One for each line of `text.split("\\n")`. `kind` is the dump's extension."""
    lines = text.split("\n")
    return list(_READERS[kind](lines)) if kind in _READERS else [_OTHER] * len(lines)


def can_borrow(own: list[Origin], kind: str) -> bool:
    return kind in _INCIDENTAL and FileLine not in map(type, own)


def borrowed(text: str, own: list[Origin], lender: str, kind: str) -> list[Origin]:
    """The origins for `text`, with the lines of `lender` wherever the two have the same code."""
    theirs = origins(lender, kind)
    first = next((index for index, each in enumerate(theirs) if type(each) is FileLine), None)
    if first is None:
        return own
    to, shapes = _shapes(text, own, kind, 0)
    source, their_shapes = _shapes(lender, theirs, kind, first)
    result = list(own)
    for start, their_start, length in _alike(shapes, their_shapes):
        pairs = zip(to[start : start + length], source[their_start:], strict=False)
        for index, their_index in pairs:
            result[index] = theirs[their_index]
    return result


def _shapes(text: str, found: list[Origin], kind: str, first: int) -> tuple[list[int], list[str]]:
    """The index of each instruction from the line `first` on, and its text without the names."""
    lines = _INCIDENTAL[kind].sub("", text).split("\n")
    code = [n for n, each in enumerate(found[first:], first) if each not in (_DEBUG, _OTHER)]
    return code, [lines[index].strip() for index in code]


def _alike(ours: list[str], theirs: list[str]) -> list[tuple[int, int, int]]:
    """Runs of equal lines, as a start in each list and a length."""
    if ours[-len(theirs) :] == theirs:
        return [(len(ours) - len(theirs), 0, len(theirs))]
    a, b = (list(zip(*(each[n:] for n in range(_RUN)), strict=False)) for each in (ours, theirs))
    blocks = difflib.SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
    return [(start, their_start, size + _RUN - 1) for start, their_start, size in blocks if size]


def _at(path: str | None, line: str) -> Origin:
    """Compilers give line 0 to code that belongs to no one line."""
    return _CODE if path is None or line == "0" else FileLine(path, int(line))


def _unescaped(text: str) -> str:
    """A C string's contents."""
    return os.fsdecode(codecs.decode(text.encode(), "unicode_escape").encode("latin-1"))


def _spirv(lines: list[str]) -> Iterator[Origin]:
    texts: dict[str, str] = {}
    """By id: a string, the name of an imported set, a constant, or the path of a DebugSource."""
    current: Origin = _OTHER
    in_function = in_string = False
    for line in lines:
        if in_string or '"' in line:  # At debug level 3, a string holds the whole source.
            was_in_string = in_string
            in_string ^= re.sub(r"\\.", "", line).count('"') % 2 == 1
            if named := not was_in_string and _SPIRV_STRING.match(line):
                texts[named[1]] = re.sub(r"\\(.)", r"\1", named[2])
            is_source = was_in_string or line.lstrip().startswith(("OpSource", "OpModuleProcessed"))
            yield _DEBUG if is_source else _OTHER
            continue
        match line.split():
            case ["OpLine", file, number, _]:
                current = _at(texts.get(file), number)
                yield _DEBUG
            case ["OpNoLine"]:
                current = _CODE
                yield _DEBUG
            case [id, _, "OpExtInst" | "OpExtInstWithForwardRefsKHR", _, library, *rest] if (
                texts.get(library, "").startswith("NonSemantic.Shader.DebugInfo.")
            ):
                match rest:
                    case ["DebugSource", file, *_] if file in texts:
                        texts[id] = texts[file]
                    case ["DebugLine", source, number, *_]:
                        current = _at(texts.get(source), texts.get(number, "0"))
                    case ["DebugNoLine"]:
                        current = _CODE
                yield _DEBUG
            case [id, _, "OpConstant", _, number] if number.isdecimal():
                texts[id] = number
                yield _OTHER
            case [_, _, "OpLabel"] | ["OpFunctionEnd"]:
                current, in_function = _CODE, line.endswith("Label")
                yield _OTHER
            case [] | [_, _, "OpPhi", *_]:
                yield _OTHER
            case _:
                yield current if in_function else _OTHER


def _llvm(lines: list[str]) -> Iterator[Origin]:
    """A listing may hold several modules, each of which numbers its metadata from 0."""
    starts = [0, *(n for n, line in enumerate(lines) if line.startswith("source_filename"))]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        yield from _llvm_module(lines[start:end])


def _llvm_module(lines: list[str]) -> Iterator[Origin]:
    nodes = dict(line.partition(" = ")[::2] for line in lines if line.startswith("!"))

    def field(node: str, name: str) -> str:
        found = re.search(rf"[( ]{name}: (?:{_QUOTED}|([!\d]+))", nodes.get(node, ""))
        return (found[1] or found[2] or "") if found else ""

    def place(node: str) -> Origin:
        file = field(field(node, "scope"), "file")
        path = posixpath.join(field(file, "directory"), field(file, "filename"))
        path = _unescaped(re.sub(r"\\([0-9A-F]{2}|\\)", r"\\x\1", path).replace("\\x\\", "\\\\"))
        return _at(path or None, field(node, "line") or "0")

    for line in lines:
        if line.startswith("    #dbg_") or (line.startswith("!") and " !DI" in line):
            yield _DEBUG
        elif not line.startswith("  ") or " = phi " in line:
            yield _OTHER
        else:
            yield place(found[1]) if (found := re.search(r", !dbg (!\d+)", line)) else _CODE


def _assembly(lines: list[str]) -> Iterator[Origin]:
    """For CPUs and for PTX, which has its `.file` directives last."""
    named = (re.match(rf"\s*\.file\s+(\d+)(?:\s+{_QUOTED})?\s+{_QUOTED}", line) for line in lines)
    files = {each[1]: _unescaped(posixpath.join(each[2] or "", each[3])) for each in named if each}
    current: Origin = _CODE
    in_debug_section = False
    for line in lines:
        word, *others = line.split() or [""]
        if word in (".section", ".text", ".data", ".visible"):
            in_debug_section = ".debug_" in line
        if word == ".loc":
            current = _at(files.get(others[0]), others[1])
        elif word in (".type", ".visible"):  # Another function begins.
            current = _CODE
        if in_debug_section or re.match(r"\.(loc|file)$|\.cfi_|(\.L|\$L__)(tmp|func_)", word):
            yield _DEBUG
        else:
            yield current if re.match(r"\t[a-z@]", line) else _OTHER


def _preprocessed(lines: list[str]) -> Iterator[Origin]:
    """glslang writes `#line 3 "path"` with no escapes, and clang `# 3 "path"` with them. A dump
    has `// line 3` where it leaves out blank lines."""
    path, number = "", 1
    for line in lines:
        if line.startswith("#extension GL_GOOGLE_include") and not path:
            yield _OTHER  # shaderc adds it.
            number += 1
        elif moved := _LINE_MARKER.match(line):
            number = int(moved[2])
            if moved[3] is not None:
                path = moved[3] if moved[1] else _unescaped(moved[3])
            yield _OTHER if moved[3] else _DEBUG
        else:
            yield FileLine(path, number) if line.strip() else _OTHER
            number += 1


def _lowered(lines: list[str]) -> Iterator[Origin]:
    """halbuild's own IR. After the line itself come the calls that it was inlined from."""
    for line in lines:
        found = re.match(rf'(?:{_QUOTED}|[^";])*; (.*?):(\d+)(?: in |, from |$)', line)
        yield _at(found[2], found[3]) if found else _OTHER


def _remarks(lines: list[str]) -> Iterator[Origin]:
    for line in lines:
        yield _at(found[1], found[2]) if (found := re.match(r"(\S.*?):(\d+): ", line)) else _OTHER


_READERS: dict[str, Callable[[list[str]], Iterator[Origin]]] = {
    "spvasm": _spirv,
    "ll": _llvm,
    "ir": _lowered,
    "s": _assembly,
    "ptx": _assembly,
    "glsl": _preprocessed,
    "hlsl": _preprocessed,
    "c": _preprocessed,
    "vectorisation.txt": _remarks,
}
