"""Preprocessed HLSL as a list of tokens that can be edited. A place in it is a token's index."""

import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from halbuild.errors import CompileError, Diagnostic
from halbuild.frontends.glslang_log import token_place

DXC_HINT = (
    "halbuild's own HLSL compiler is glslang, which has Shader Model 5 and the wave intrinsics; "
    "for anything newer, run DXC through `generate`"
)

_TOKEN = re.compile(
    r"""[A-Za-z_]\w* | 0[xX]\w+ | \.?\d(?:[eE][-+]|[\w.])* | "(?:\\.|[^"\\])*"
      | <<=? | >>=? | \+\+ | -- | && | \|\| | :: | [-+*/%&|^<>=!]= | \S""",
    re.VERBOSE,
)
_LINE = re.compile(r'#line (\d+)(?: "(.*)")?')
_PACK_MATRIX = re.compile(r"(?i)#pragma pack_matrix ?\( ?(row_major|column_major)")
# shaderc puts this before a text with includes, and its line number is one too low.
_HEADER = re.compile(r"\A#extension GL_GOOGLE_include_directive.*\n#line 0 .*\n")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class _Line(NamedTuple):
    path: str
    number: int
    first: int
    directive: str


class Tokens:
    """`texts` never changes, so edits do not disturb each other or what was found before."""

    def __init__(self, preprocessed: bytes, path: str, files: Mapping[str, bytes]) -> None:
        """`files` has the texts that went into the preprocessor, for the columns of messages."""
        self.texts: list[str] = []
        self._files = files
        self._lines: list[_Line] = []
        self._packing: list[tuple[int, str]] = []
        self._replaced: dict[int, str] = {}
        self._wraps: list[tuple[range, str, str]] = []
        self._has_pragma_once = False
        self._split(_HEADER.sub("", os.fsdecode(preprocessed)), path)
        self.all = range(len(self.texts))
        self.partner = self._pair_brackets()
        """For a bracket, the one that goes with it. Any other token is its own partner."""

    def _split(self, text: str, path: str) -> None:
        number = 1
        for line in text.split("\n"):
            directive = line.strip() if line.lstrip().startswith("#") else ""
            if directive == "#pragma once":
                self._has_pragma_once, directive, line = True, "", ""
            self._lines.append(_Line(path, number, len(self.texts), directive))
            number += 1
            if not directive:
                self.texts += _TOKEN.findall(line)
            elif moved := _LINE.match(directive):
                number, path = int(moved[1]), moved[2] or path
            elif packing := _PACK_MATRIX.match(directive):
                self._packing.append((len(self.texts), packing[1].lower()))

    def _pair_brackets(self) -> list[int]:
        partner, opened = list(self.all), list[int]()
        for at, text in enumerate(self.texts):
            if text in _CLOSERS:
                opened.append(at)
            elif opened and text == _CLOSERS[self.texts[opened[-1]]]:
                partner[at] = opened.pop()
                partner[partner[at]] = at
        return partner

    def __getitem__(self, at: int) -> str:
        return self.texts[at] if at in self.all else ""

    def after(self, at: int) -> int:
        """The place after a token, or after all that it opens."""
        return max(at, self.partner[at]) + 1 if at in self.all else at + 1

    def inside(self, opener: int) -> range:
        return range(opener + 1, self.after(opener) - 1)

    def opener(self, at: int) -> int:
        """The innermost bracket around a token, or -1."""
        return next((n for n in reversed(range(at)) if self.partner[n] > at), -1)

    def outermost(self, span: range) -> Iterator[int]:
        """The places in a span that are not inside its brackets."""
        at = span.start
        while at < span.stop:
            yield at
            at = self.after(at)

    def find(self, span: range, wanted: Collection[str]) -> int:
        """The first of these tokens outside brackets, or the span's end."""
        return next((at for at in self.outermost(span) if self[at] in wanted), span.stop)

    def items(self, span: range) -> list[range]:
        """The parts between a span's commas."""
        commas = [at for at in self.outermost(span) if self[at] == ","]
        starts = [span.start, *(comma + 1 for comma in commas)]
        return list(map(range, starts, [*commas, span.stop])) if span else []

    def packing(self, at: int) -> str:
        """The qualifier that `#pragma pack_matrix` makes the default there, if the text has one."""
        earlier = (name for start, name in reversed(self._packing) if start <= at)
        return next(earlier, "column_major" if self._packing else "")

    def message(self, at: int, message: str, hint: str) -> Diagnostic:
        line = self._lines[bisect_right(self._lines, at, key=lambda line: line.first) - 1]
        where = token_place(line.path, line.number, self[at], self._files.get(line.path, b""))
        return Diagnostic(message, where, hint)

    def error(self, at: int, message: str, hint: str = DXC_HINT) -> CompileError:
        return CompileError.of([self.message(at, message, hint)])

    def replace(self, at: int, text: str) -> None:
        self._replaced[at] = text

    def remove(self, span: range) -> None:
        self._replaced |= dict.fromkeys(span, "")

    def wrap(self, span: range, before: str, after: str) -> None:
        if span:
            self._wraps.append((span, before, after))

    def spelling(self, span: range) -> str:
        """The span with the edits that lie within it."""
        return " ".join(self._edited(span))

    def edited_text(self) -> bytes | None:
        """The text to compile, with every line where it was. None if the source will do."""
        if not (self._replaced or self._wraps or self._has_pragma_once):
            return None
        texts, ends = self._edited(self.all), [line.first for line in self._lines[1:]]
        lines = (
            line.directive or " ".join(texts[line.first : end])
            for line, end in zip(self._lines, [*ends, len(texts)], strict=True)
        )
        # The preprocessor drops the # of 1.#INF.
        return os.fsencode(re.sub(r"\b1\.INF\b", "1.#INF", "\n".join(lines)))

    def _edited(self, span: range) -> list[str]:
        texts = [self._replaced.get(at, self.texts[at]) for at in span]
        by_length = defaultdict(list)
        for wrap in self._wraps:
            if wrap[0][0] in span and wrap[0][-1] in span:
                by_length[len(wrap[0])].append(wrap)
        # The shortest go on first, and so end up innermost.
        for length in sorted(by_length):
            for inner, before, after in by_length[length]:
                first, last = inner[0] - span.start, inner[-1] - span.start
                texts[first] = f"{before} {texts[first]}"
                texts[last] = f"{texts[last]} {after}"
        return texts
