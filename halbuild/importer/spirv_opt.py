"""A run of spirv-opt, as the `optimize` of the compilation that it reads."""

import os
import re
from dataclasses import replace

from halbuild.errors import display_path
from halbuild.importer.compilation import CommandLine, Compilation
from halbuild.model.library import Optimize

_USUAL = {"performance": ("-O",), "size": ("-Os",), "none": ()}
# These change what spirv-opt checks or prints, or keep what no host can see.
_NO_EFFECT = re.compile(
    r"--(before-hlsl-legalization|max-id-bound=.*|preserve-interface|preserve-spec-constants"
    r"|print-all|relax-(block-layout|logical-pointer|struct-store)|skip-(block-layout|validation)"
    r"|target-env=.*|time-report|validate-after-all|(workgroup-)?scalar-block-layout)"
)
_PASS = re.compile(
    r"-Os?|--(?!freeze-spec-const|set-spec-const)[a-z][a-z0-9-]*(=[\w.:-]+)?", re.ASCII
)


class CompilerOutputs:
    """The compilations so far, and which of them a run of spirv-opt would read."""

    def __init__(self) -> None:
        self._found: list[Compilation] = []
        self._consumed: set[int] = set()
        self._writers: dict[str, int | None] = {}
        """A path, or "" for a pipe -> the latest command to write it, unless that is left out."""

    def add(self, line: CommandLine, found: list[Compilation]) -> None:
        self._writers[line.output_path()] = len(self._found) if len(found) == 1 else None
        self._found += found

    def remaining(self) -> list[Compilation]:
        """The compilations, without those whose outputs only fed spirv-opt."""
        return [each for index, each in enumerate(self._found) if index not in self._consumed]

    def read_spirv_opt(self, line: CommandLine) -> None:
        inputs, passes, preserve = [], [], False
        for word in line:
            if word in ("--version", "--help", "-h"):
                return
            if word.startswith("-o"):
                line.output = line.value(word, "-o")
            elif word == "--preserve-bindings":
                preserve = True
            elif word == "-" or not word.startswith("-"):
                inputs.append(word)
            elif not _NO_EFFECT.fullmatch(word):
                passes.append(word)
        found = []
        if odd := next((flag for flag in passes if not _PASS.fullmatch(flag)), None):
            line.warn(f"this run of spirv-opt is not carried over: `optimize` cannot have '{odd}'")
        elif len(inputs) > 1 or (index := self._writer(line, *inputs)) is None:
            line.warn(
                "this run of spirv-opt is not carried over: no imported command makes its input"
            )
        else:
            found = [self._optimized(line, index, passes, preserve)]
        self.add(line, found)

    def _writer(self, line: CommandLine, typed: str = "-") -> int | None:
        if typed != "-":
            return self._writers.get(line.path(typed))
        index = self._writers.get("")
        return index if index is not None and self._found[index].where == line.where else None

    def _optimized(
        self, line: CommandLine, index: int, passes: list[str], preserve: bool
    ) -> Compilation:
        first = self._found[index]
        before = _USUAL[first.optimize] if isinstance(first.optimize, str) else first.optimize
        if before and isinstance(first.optimize, str) and first.debug_level == 1:
            before = ("--strip-debug", *before)
        flags = set(first.flags)
        if preserve and first.generate:
            line.warn("'--preserve-bindings' is dropped: `flags` are only for GLSL and HLSL")
        elif preserve:
            flags.add("preserve-bindings")
        output = line.output_path() or first.output
        self._consumed.add(index)
        is_renamed = os.path.basename(output) != os.path.basename(first.output)
        if is_renamed and first.output != first.source:
            message = f"'{display_path(first.output)}' is built only as what spirv-opt makes of it"
            line.warn(message, kind="optimised")
        optimize: Optimize | tuple[str, ...] = (*before, *passes) or "none"
        return replace(
            first, optimize=optimize, flags=tuple(sorted(flags)), output=output, where=line.where
        )
