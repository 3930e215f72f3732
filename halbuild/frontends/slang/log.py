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
# With no place, these warn of an entry point that takes both buffers and numbers, which is usual.
_MIXED_PARAMETERS = ("31106", "31107")
_HINTS = {
    "00001": "modules are looked for beside the file that imports them, then in `include_dirs`",
    "15300": "headers are looked for beside the file that includes them, then in `include_dirs`",
    "38014": 'give the arguments in the spec, as in `entry_point: "reduce<float, 64>"`',
}


def parse_slang_log(log: str, texts: Mapping[str, str]) -> list[Diagnostic]:
    """`texts` has the files that were read, by the paths that the log uses."""
    diagnostics: list[Diagnostic] = []
    previous = ""
    for line in filter(str.strip, log.split("\n")):
        if not (found := _RECORD.fullmatch(line)):
            if diagnostics and not _NOISE.search(line):  # A message may have several lines.
                last = diagnostics.pop()
                diagnostics.append(replace(last, message=f"{last.message}\n{line}"))
            continue
        code, kind, path, number, column, text = found.groups()
        where = _place(path, int(number), int(column), texts)
        if (diagnostics and _NOISE.search(text)) or (code in _MIXED_PARAMETERS and not where):
            continue
        if kind.endswith(("error", "warning")):
            about = "" if where else "defines source" if int(number) else "entry_point source"
            diagnostic = Diagnostic(text, where, _HINTS.get(code, ""), about)
            diagnostics.append(
                replace(diagnostic, severity="warning" if kind == "warning" else "error")
            )
        elif diagnostics and text:
            last, text = diagnostics.pop(), text.removesuffix(".")
            # The span right after a title says the same in full. Notes and other spans are hints.
            if kind == "span" and previous.endswith(("error", "warning")):
                diagnostics.append(replace(last, message=text))
            else:
                text += f" ({where.path}:{where.line})" if where and where != last.where else ""
                hint = "\n        ".join(filter(None, [last.hint, text]))
                diagnostics.append(replace(last, hint=hint))
        previous = kind
    # After a syntax error, the parser's other complaints about the same token mislead.
    first = {(each.where or each, each.severity): each for each in reversed(diagnostics)}
    return [each for each in dict.fromkeys(diagnostics) if each in first.values()]


def _place(path: str, number: int, column: int, texts: Mapping[str, str]) -> Location | None:
    """The log gives every span the width 1, so the width is that of the token there."""
    if not number or (path not in texts and not re.search(r"\.\w+$", path)):
        return None  # It is in a define, or in Slang's own core module.
    line = "".join(texts.get(path, "").split("\n")[number - 1 : number])
    token = _TOKEN.match(line, max(column - 1, 0))
    return Location(path, number, column, len(token[0]) if token else 1)
