"""What glslang says about a shader, as diagnostics."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace

from halbuild.errors import Diagnostic, Location

_MESSAGE = re.compile(r"(.*?):(?:(\d+):)? ?(error|warning): (.*)")
_NOISE = re.compile(
    r"\d+ (error|warning)s?( and \d+ errors?)? generated\.|.*compilation terminated"
    r"|.*HLSL parsing failed"
)
_TOKEN = re.compile(r"'(.+?)' : ")
_STRAY_BYTE = re.compile("'\N{REPLACEMENT CHARACTER}' : unexpected token")
# By a message's end. None has a define's value, so that variants still share one error.
_HINTS = {
    "syntax error, unexpected IDENTIFIER": "a type here may be misspelt, lack its #extension, or "
    "be a macro that `defines` leaves out or gives a wrong value",
    "non-es profile with version 420 or above": "start GLSL with `#version 450`; if this is HLSL, "
    "set `language: hlsl`",
}


def parse_log(log: str, texts: Mapping[str, bytes]) -> list[Diagnostic]:
    """`texts` has the files that were read, by the paths that the log uses."""
    diagnostics: list[Diagnostic] = []
    for line in log.splitlines():
        if not line.strip() or _NOISE.match(line):
            continue
        if match := _MESSAGE.fullmatch(line):
            path, number, severity, message = match.groups()
            message = re.sub(r"^'' : +", "", message).strip()
            where = _place(path, int(number or 0), message, texts[path]) if path in texts else None
            if where and _STRAY_BYTE.match(message):
                message, where = _stray_character(where, texts[path]) or (message, where)
            if not where and number and re.search(r"\.\w+$", path):  # named by a #line directive
                where = Location(path, int(number))
            hint = next((hint for end, hint in _HINTS.items() if message.endswith(end)), "")
            diagnostic = Diagnostic(message, where, hint, about="" if where else "defines")
            diagnostics.append(replace(diagnostic, severity=severity))  # type: ignore[arg-type]
        elif diagnostics:
            last = diagnostics.pop()
            diagnostics.append(replace(last, message=f"{last.message}\n{line}"))
        else:
            diagnostics.append(Diagnostic(line, about="source"))
    return _without_consequences(list(dict.fromkeys(diagnostics)))


def _without_consequences(diagnostics: list[Diagnostic]) -> list[Diagnostic]:
    """glslang goes on without a header that it cannot have, and then blames each use of what the
    header declares. Only another missing header is news."""
    kept: list[Diagnostic] = []
    lacks_header = False
    for each in diagnostics:
        is_header = each.message.startswith("'#include' : ") and "for header name" in each.message
        if is_header or not lacks_header:
            kept.append(each)
        lacks_header |= is_header
    return kept


def _place(path: str, number: int, message: str, text: bytes) -> Location:
    """glslang gives no column, but quotes a token, which often stands only once in its line."""
    token = _TOKEN.match(message)
    return token_place(path, number, token[1], text) if token else Location(path, number)


def token_place(path: str, number: int, token: str, text: bytes) -> Location:
    """A line of `text`, with the column of a token if that stands only once in the line."""
    found = list(re.finditer(rf"(?<!\w){re.escape(token)}(?!\w)", _line(text, number)))
    if len(found) == 1:
        return Location(path, number, found[0].start() + 1, len(token))
    return Location(path, number)


def _stray_character(where: Location, text: bytes) -> tuple[str, Location] | None:
    """glslang quotes only its first byte, and the character itself may be invisible."""
    code = re.sub(r"/\*.*?\*/|//.*", lambda comment: " " * len(comment[0]), _line(text, where.line))
    if not (found := re.search(r"[^\0-\x7f]", code)):
        return None
    name = f"U+{ord(found[0]):04X} {unicodedata.name(found[0], '')}".strip()
    return f"{name} may stand only in a comment", replace(where, column=found.start() + 1, width=1)


def _line(text: bytes, number: int) -> str:
    return b"".join(text.split(b"\n")[number - 1 : number]).decode(errors="replace")
