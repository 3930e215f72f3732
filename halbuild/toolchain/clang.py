"""Freestanding C to LLVM bitcode, with clang."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from halbuild.errors import CompileError, Diagnostic, Location
from halbuild.toolchain.tools import CLANG

_MESSAGE = re.compile(r"^(.*?)(?::(\d+):(\d+))?: (?:fatal )?(error|warning): (.*)", re.MULTILINE)
_DEPENDENCY = re.compile(r"(?:\\[ #]|\\(?!\n)|[^\s\\])+")


@dataclass(frozen=True)
class Result:
    output: bytes
    files: list[str]
    """All that was read, as clang spells the paths."""
    warnings: list[Diagnostic]


def run(folder: str, flags: Sequence[str], source: str) -> Result:
    with tempfile.TemporaryDirectory(prefix="halbuild-") as scratch:
        depfile = Path(scratch, "depfile")
        command = [
            *CLANG.files(),
            *("-fno-caret-diagnostics", "-MD", "-MT", "out", "-MF", depfile, *flags),
            *("-o", "-", "-x", "c", os.path.join(".", source)),  # a name may start with - or @
        ]
        # CPATH and its like would be inputs that no key knows of.
        environment = {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
        log = os.fsdecode(done.stderr)
        diagnostics = [_diagnostic(*found) for found in _MESSAGE.findall(log)]
        if done.returncode or not done.stdout:
            raise CompileError.of(diagnostics or [Diagnostic(f"clang failed: {log}".strip())])
        words = _DEPENDENCY.findall(os.fsdecode(depfile.read_bytes()))[1:]
    files = [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]
    return Result(done.stdout, files, diagnostics)


def _diagnostic(path: str, line: str, column: str, severity: str, message: str) -> Diagnostic:
    where = Location(path, int(line), int(column)) if line and not path.startswith("<") else None
    about = "defines" if line else "source"
    return Diagnostic(message, where, about=about, severity=severity)  # type: ignore[arg-type]
