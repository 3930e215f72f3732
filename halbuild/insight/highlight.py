"""Listings in the terminal's own colours."""

import os
import sys
from typing import ClassVar

import pygments
from pygments import token
from pygments.formatters.terminal import TerminalFormatter
from pygments.lexer import RegexLexer
from pygments.lexers import get_lexer_by_name

_LEXERS = {"ll": "llvm", "s": "gas", "slang": "hlsl"} | {
    name: name for name in ("c", "diff", "glsl", "hlsl", "json", "ptx")
}


class _SpirvLexer(RegexLexer):
    tokens: ClassVar = {
        "root": [
            (r";.*", token.Comment),
            (r'"(?:\\.|[^"\\])*"', token.String),
            (r"%\w+", token.Name.Variable),
            (r"\bOp\w+", token.Keyword),
            (r"-?\d[\w.+-]*", token.Number),
            (r"\w+|\s+|.", token.Text),
        ]
    }


def show(text: str, kind: str, when: str) -> None:
    """`kind` is a dump's extension, or `diff`. `when` is `always`, `never` or `auto`."""
    on_terminal = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    if when == "always" or (when == "auto" and on_terminal):
        name = _LEXERS.get(kind.rpartition(".")[2], "text")
        lexer = _SpirvLexer() if kind == "spvasm" else get_lexer_by_name(name)
        lexer.stripnl = False
        text = pygments.highlight(text, lexer, TerminalFormatter())
    sys.stdout.write(text)
