"""Freestanding C to LLVM bitcode, with clang."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from halbuild.errors import CompileError, Diagnostic, Location
from halbuild.host.libraries import SEARCH_VARIABLE
from halbuild.toolchain.depfile import dependencies
from halbuild.toolchain.tools import CLANG

if TYPE_CHECKING:
    from halbuild.toolchain.llvm import Machine

_MESSAGE = re.compile(r"^(.*?)(?::(\d+):(\d+))?: (?:fatal )?(error|warning): (.*)", re.MULTILINE)
_ESCAPES = {byte: f"\\{byte:03o}" for byte in range(256) if not 32 <= byte < 127}
_ESCAPES |= str.maketrans({"\\": r"\\", '"': r"\"", "\t": r"\t", "\n": r"\n"})


@dataclass(frozen=True)
class ClangResult:
    output: bytes
    files: list[str]
    """Every file that was read, as clang spells its path."""
    warnings: list[Diagnostic]


def run(folder: str, flags: Sequence[str], source: str, text: bytes | None = None) -> ClangResult:
    """If there is `text`, the source need not exist."""
    with tempfile.TemporaryDirectory(prefix="halbuild-") as scratch:
        depfile = Path(scratch, "depfile")
        inputs = [os.path.join(".", source)]  # A name may start with - or @.
        if text is not None:
            overlay = _overlay(scratch, os.path.join(os.path.realpath(folder), source), text)
            inputs = ["-ivfsoverlay", overlay, "-include", *inputs, os.devnull]
        command: list[str | Path] = [
            *map(str, CLANG.files()),
            *("-fno-caret-diagnostics", "-MD", "-MT", "out", "-MF", str(depfile), *flags),
            *("-o", "-", "-x", "c", *inputs),
        ]
        # CPATH and its like would be inputs that no key knows of.
        environment = {SEARCH_VARIABLE: os.environ.get(SEARCH_VARIABLE, "")}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
        log = os.fsdecode(done.stderr)
        diagnostics = [_diagnostic(*found) for found in _MESSAGE.findall(log)]
        if done.returncode or not done.stdout:
            raise CompileError.of(diagnostics or [Diagnostic(f"clang failed: {log}".strip())])
        files = dependencies(os.fsdecode(depfile.read_bytes()))
    return ClangResult(done.stdout, [file for file in files if file != os.devnull], diagnostics)


def escaped(path: str) -> str:
    """A path as clang spells it in the line markers of preprocessed text."""
    return "".join(_ESCAPES.get(byte, chr(byte)) for byte in os.fsencode(path))


def _overlay(scratch: str, path: str, text: bytes) -> str:
    """The description of a file system in which `path` has this text."""
    content, overlay = Path(scratch, "content"), Path(scratch, "overlay.json")
    content.write_bytes(text)
    file = {"type": "file", "name": os.path.normpath(path), "external-contents": str(content)}
    tree = {"version": 0, "use-external-names": False, "roots": [file]}
    overlay.write_bytes(os.fsencode(json.dumps(tree, ensure_ascii=False)))
    return str(overlay)


def flags_for(machine: "Machine") -> list[str]:
    """The flags by which clang's compiler and its assembler, not its driver, take a machine."""
    flags = ["-triple", machine.triple, "-target-cpu", machine.cpu]
    for feature in filter(None, machine.features.split(",")):
        flags += ["-target-feature", feature]
    return [*flags, "-target-abi", machine.abi] if machine.abi else flags


def assemble(text: str, path: str, machine_flags: Sequence[str]) -> bytes:
    """Assemble text into an object file. Errors name `path` as its source."""
    flags = ["-cc1as", "-filetype", "obj", *machine_flags, "-o", "-", "-"]
    done = subprocess.run([*CLANG.files(), *flags], input=text.encode(), capture_output=True)
    if done.returncode:
        log = os.fsdecode(done.stderr)
        diagnostics = [_diagnostic(path, *found[1:]) for found in _MESSAGE.findall(log)]
        raise CompileError.of(diagnostics or [Diagnostic(f"clang failed: {log}".strip())])
    return done.stdout


def _diagnostic(path: str, line: str, column: str, severity: str, message: str) -> Diagnostic:
    where = Location(path, int(line), int(column)) if line and not path.startswith("<") else None
    about = "defines" if line else "source"
    return Diagnostic(message, where, about=about, severity=severity)  # type: ignore[arg-type]
