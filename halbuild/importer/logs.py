"""Finding the shader compilers' commands in a build log, a script or a compile_commands.json."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import msgspec

from halbuild.errors import Diagnostic, Location, UsageError
from halbuild.importer import shell

_MAX_NESTING = 8

_TOOL = r"glslc|glslang(?:validator)?|spirv-opt|dxc|slangc"
# These make or change shaders too, but in ways that are not read here.
_OTHER_TOOL = re.compile(
    r"(?i)\b(clspv|fxc|naga|shadercross|spirv-(?:as|link|remap)|tint)(?:\.exe)?(?![\w.-])"
)
_SHADER = re.compile(r"(?i)[^-].*\.(cl|comp|glsl|hlsl|slang|spvasm|wgsl)")
_CHANGE_FOLDER = re.compile(r"(cd|pushd|popd)(?!\S)")
_MENTION = re.compile(rf"(?i){_TOOL}|\.spv\b")
_PROGRAM = re.compile(rf"(?i)(?:.*[/\\])?({_TOOL})(?:\.exe)?")
# $GLSLC or glslc.sh, but no "glslc: error".
_LOOKALIKE = re.compile(rf"(?i)(\$\W?)?({_TOOL})[^:]*$")
_COLOUR = re.compile(r"\x1b\[[\d;]*[A-Za-z]")
# [12/345], [ 45%], a CI's time stamp, the + of `set -x`, a prompt, make's @.
_PREFIX = re.compile(r"(?:\s|\[[^\]]*\]|\d{4}-\d\d-\d\dT\S+|(?:\++|\$)(?=\s)|@)*")
_FOLDER = re.compile(r"\S+: (Entering|Leaving) directory [`'\"\u2018](.*)['\"\u2019]\s*")
_ASSIGNMENT = re.compile(r"\w+=.*", re.DOTALL)
_WRAPPERS = {"ccache", "command", "env", "exec", "nice", "sccache", "time"}
_KEYWORDS = {"!", "{", "do", "else", "if", "then"}
_SHELLS = {"bash", "cmd.exe", "dash", "sh", "zsh"}


@dataclass(frozen=True)
class Command:
    program: str
    """`glslc`, `glslang`, `dxc`, `slangc` or `spirv-opt`."""
    typed_program: str
    arguments: tuple[str, ...]
    folder: str
    where: Location
    stdout: str | None = None

    def expanded(self) -> Iterator[str]:
        """The arguments, with each `@file` replaced by the arguments in that response file."""
        return self._expand(self.arguments, 0)

    def _expand(self, words: Sequence[str], depth: int) -> Iterator[str]:
        for word in words:
            if not word.startswith("@"):
                yield word
                continue
            if depth == _MAX_NESTING:
                raise UsageError(f"the response file '{word[1:]}' includes itself", self.where)
            try:
                text = decode(Path(self.folder, word[1:]).read_bytes()).replace("\\\n", "")
                inner = [str(word) for simple in shell.split(text) for word in simple.words]
            except (OSError, ValueError) as error:
                reason = error.strerror if isinstance(error, OSError) else error
                message = f"cannot read the response file '{word[1:]}': {reason}"
                hint = "Ninja deletes them unless it is run with `-d keeprsp`"
                raise UsageError(message, self.where, hint=hint) from None
            yield from self._expand(inner, depth + 1)


@dataclass(frozen=True)
class _DatabaseEntry:
    """An entry of a compilation database."""

    directory: str = "."
    arguments: tuple[str, ...] = ()
    command: str = ""


def decode(data: bytes) -> str:
    return re.sub(r"\r\n?", "\n", data.decode("utf-8-sig", "surrogateescape"))


class ImportMessages:
    """Errors and warnings. A log repeats itself, so each is reported once, at its first line."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[Diagnostic, int]] = {}

    def add(
        self,
        message: str,
        where: Location | None,
        hint: str = "",
        *,
        kind: str = "",
        severity: Literal["error", "warning"] = "warning",
    ) -> None:
        """Messages of one `kind` count as the same."""
        new = Diagnostic(message, where, hint, severity=severity)
        first, count = self._seen.get(kind or message, (new, 0))
        self._seen[kind or message] = first, count + 1

    def errors(self) -> list[Diagnostic]:
        return [each for each in self.diagnostics() if each.severity == "error"]

    def diagnostics(self) -> list[Diagnostic]:
        return [
            replace(first, message=f"{first.message} (and {count - 1:,} more like it)")
            if count > 1
            else first
            for first, count in self._seen.values()
        ]


class BuildLog:
    def __init__(self, path: str, messages: ImportMessages) -> None:
        self._path = path
        self._messages = messages
        self._pushed: list[str] = []

    def commands(self, text: str, folder: str) -> Iterator[Command]:
        """`folder` is where the commands ran, unless the text says otherwise."""
        if "\0" in text:
            where = Location(self._path)
            raise UsageError("this is not UTF-8 text", where, hint="save it as UTF-8")
        if re.match(r'\s*(\[\s*[{\]]|\{\s*")', text):
            return self._database(text, folder)
        return self._lines(text, folder)

    def _database(self, text: str, folder: str) -> Iterator[Command]:
        try:
            records = msgspec.convert(json.loads(text), list[_DatabaseEntry])
        except json.JSONDecodeError as error:
            where = Location(self._path, error.lineno, error.colno)
            raise UsageError(f"invalid JSON: {error.msg}", where) from None
        except (msgspec.ValidationError, RecursionError, UnicodeError) as error:
            message = f"this is not a compilation database: {error}"
            raise UsageError(message, Location(self._path)) from None
        for record, line in zip(records, _record_lines(text), strict=False):
            where, ran_in = Location(self._path, line), os.path.join(folder, record.directory)
            if record.arguments:
                yield from self._run([shell.SimpleCommand(list(record.arguments))], [ran_in], where)
            else:
                yield from self._script(record.command, [ran_in], where)

    def _lines(self, text: str, folder: str) -> Iterator[Command]:
        folders = [folder]
        for number, line in _joined(_COLOUR.sub("", text)):
            line = _PREFIX.sub("", line, count=1)
            if change := _FOLDER.fullmatch(line):
                if change[1] == "Entering":
                    folders.append(os.path.join(folders[-1], change[2]))
                elif len(folders) > 1:
                    folders.pop()
                continue
            # Each line of a log runs in its own shell. A lone `cd` belongs to a script, and so it
            # lasts.
            lasting = re.fullmatch(rf"{_CHANGE_FOLDER.pattern}(>&|[^;&])*(\|\|.*)?", line)
            scope = folders if lasting else folders[-1:]
            yield from self._script(line, scope, Location(self._path, number))

    def _script(self, line: str, folders: list[str], where: Location) -> Iterator[Command]:
        if not (_MENTION.search(line) or _CHANGE_FOLDER.match(line) or _OTHER_TOOL.search(line)):
            return
        if re.search(rf"(?i)({_TOOL})\.exe", line):
            line = re.sub(r"\\(?=[\w.])", "/", line)
        try:
            simples = shell.split(line)
        except ValueError as error:
            if re.search(rf"(?i)(^|[/\s])({_TOOL})(\.exe)?\s.*-\w", line):
                self._messages.add(f"cannot read the command: {error}", where, severity="error")
            return
        yield from self._run(simples, folders, where)

    def _run(
        self, simples: list[shell.SimpleCommand], folders: list[str], where: Location
    ) -> Iterator[Command]:
        """`folders` is a stack, with one entry for each subshell."""
        depth = len(folders)
        for simple in simples:
            folders += folders[-1:] * simple.opens
            words, folder = _unwrapped(simple.words, folders[-1])
            name = os.path.basename(words[0]) if words else ""
            if name == "popd":
                folders[-1] = self._pushed.pop() if self._pushed else folder
            elif name in ("cd", "pushd") and len(words) > 1:
                self._pushed += [folder] * (name == "pushd")
                folders[-1] = os.path.join(folder, os.path.expanduser(words[-1]))
            elif name in _SHELLS and len(words) > 2 and re.fullmatch(r"-\w*c|/[cC]", words[-2]):
                yield from self._script(words[-1], [folder], where)
            elif tool := _PROGRAM.fullmatch(name):
                program = tool[1].lower().removesuffix("validator")
                yield Command(program, words[0], tuple(words[1:]), folder, where, simple.stdout)
            elif _OTHER_TOOL.fullmatch(name):
                hint = "a spec can run it through `generate`"
                self._messages.add(f"left out: cannot import {name}'s commands", where, hint)
            elif _LOOKALIKE.match(name) or _may_compile(words):
                message = f"left out: cannot tell what {name!r} does"
                self._messages.add(message, where, "let the line start with the compiler")
            del folders[max(depth, len(folders) - simple.closes) :]


def _record_lines(database: str) -> Iterator[int]:
    """The line at which each object of a JSON array starts."""
    decoder = json.JSONDecoder()
    start, end, line = 0, 0, 1
    while (following := database.find("{", end)) >= 0:
        line += database.count("\n", start, following)
        yield line
        start = following
        _, end = decoder.raw_decode(database, start)


def _joined(text: str) -> Iterator[tuple[int, str]]:
    """Lines with their continuations, and the number at which each starts."""
    parts: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        line = line.rstrip(" \t") if line.rstrip(" \t").endswith(" \\") else line
        continues = (len(line) - len(line.rstrip("\\"))) % 2 and not line.lstrip().startswith("#")
        parts.append(line[:-1] if continues else line)
        if not continues:
            yield number - len(parts) + 1, "".join(parts)
            parts = []


def _unwrapped(words: list[str], folder: str) -> tuple[list[str], str]:
    """The command that launchers such as `env` and `cmake -E chdir` run, and its folder."""
    while words:
        name = os.path.basename(words[0])
        if name in _WRAPPERS or name in _KEYWORDS or _ASSIGNMENT.fullmatch(words[0]):
            words = words[1:]
        elif name == "cmake" and words[1:3] in (["-E", "env"], ["-E", "time"]):
            words = words[3:]
        elif name == "cmake" and words[1:3] == ["-E", "chdir"] and len(words) > 3:
            words, folder = words[4:], os.path.join(folder, words[3])
        else:
            break
    return words, folder


def _may_compile(words: list[str]) -> bool:
    """Whether a command has two of a compiler, a shader's source, and an output."""
    if words[:1] in (["echo"], ["printf"]) or words[1:3] == ["-E", "echo"]:
        return False
    has_source = any(map(_SHADER.fullmatch, words))
    if any(map(_PROGRAM.fullmatch, words)):
        return has_source or "-o" in words or "-Fo" in words
    return has_source and any(word.endswith(".spv") for word in words)
