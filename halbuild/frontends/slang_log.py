"""What Slang says about a source, as diagnostics."""

import re
from collections.abc import Mapping
from dataclasses import replace

from halbuild.errors import Diagnostic, Location

# A line of -enable-machine-readable-diagnostics: code, kind, file, start, end and text.
_RECORD = re.compile(r"E(\d*)\t([a-z ]+)\t(.*?)\t(\d+)\t(\d+)\t\d+\t\d+\t(.*)")
_TOKEN = re.compile(r'"[^"]*"|<[\w./]+>|\d[\w.]*|\w+')
# These only say that an earlier error has stopped the compiler.
_NOISE = re.compile(r"compilation ceased|import failed due to compilation error|abort compilation")


def parse_slang_log(log: str, texts: Mapping[str, str]) -> list[Diagnostic]:
    """`texts` has the files that were read, by the paths that the log uses."""
    diagnostics: list[Diagnostic] = []
    previous = ""
    for line in filter(str.strip, log.split("\n")):
        if not (found := _RECORD.fullmatch(line)):
            if not _NOISE.search(line):
                diagnostics.append(Diagnostic(line, about="source"))
            continue
        _, kind, path, number, column, text = found.groups()
        where = _place(path, int(number), int(column), texts)
        if _NOISE.search(text) and diagnostics:
            kind = "noise"
        elif kind.endswith(("error", "warning")):
            diagnostic = Diagnostic(text, where, about="" if where else "entry_point source")
            severity = "warning" if kind == "warning" else "error"
            diagnostics.append(replace(diagnostic, severity=severity))  # type: ignore[arg-type]
        elif diagnostics and text and previous != "noise":
            diagnostics[-1] = _amended(diagnostics[-1], text, where, previous + " " + kind)
        previous = kind
    # After a syntax error, the parser's other complaints about the same token mislead.
    first = {(each.where or each, each.severity): each for each in reversed(diagnostics)}
    return [each for each in dict.fromkeys(diagnostics) if each in first.values()]


def _amended(last: Diagnostic, text: str, where: Location | None, kinds: str) -> Diagnostic:
    """The span right after a title says the same in full. Notes and other spans become hints."""
    text = text.removesuffix(".")
    if kinds.endswith(("error span", "warning span")):
        return replace(last, message=text)
    note = text if where in (None, last.where) else f"{text} ({where.path}:{where.line})"  # type: ignore[union-attr]
    return replace(last, hint="\n        ".join(filter(None, [last.hint, note])))


def _place(path: str, number: int, column: int, texts: Mapping[str, str]) -> Location | None:
    """The log gives every span the width 1, so the width is that of the token there."""
    if not number or (path not in texts and not re.search(r"\.\w+$", path)):
        return None  # It is in a define, or in Slang's own core module.
    line = "".join(texts.get(path, "").split("\n")[number - 1 : number])
    token = _TOKEN.match(line, max(column - 1, 0))
    return Location(path, number, column, len(token[0]) if token else 1)
