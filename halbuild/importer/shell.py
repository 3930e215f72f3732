"""As much of a POSIX shell's syntax as build logs have. Nothing is expanded or run."""

import re
from dataclasses import dataclass, field

# Some generators print their arguments unquoted, so parentheses that pair up are part of a word.
_PIECE = re.compile(
    r"""(?P<space>\s+)
      | (?P<redirect>(?:(?<!\S)\d|&)?(?:>>?|<)&?)
      | (?P<operator>&&|\|\||[;|&])
      | '(?P<single>[^']*)'
      | "(?P<double>(?:[^"\\]|\\.)*)"
      | \\(?P<escaped>.)
      | (?P<bare>[()]|[^\s'"\\;|&<>()]+)
      | (?P<stray>.)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(r'\\([$`"\\])')
_EXPANSION = re.compile(r"\$|`")


class UnexpandedWord(str):
    """A word with a `$variable` or a `command` in it, whose meaning only the shell knew."""


@dataclass
class SimpleCommand:
    """A command between operators."""

    words: list[str] = field(default_factory=list)
    stdout: str | None = None
    opens: int = 0
    """The number of subshells that start before the command."""
    closes: int = 0
    """The number of subshells that end after the command."""


def split(line: str) -> list[SimpleCommand]:
    """Raises `ValueError` if a quote is not closed."""
    commands = [SimpleCommand()]
    word: str | None = None
    redirect, expands, unpaired = "", False, 0
    for piece in _PIECE.finditer(line + " "):
        kind, command = piece.lastgroup, commands[-1]
        text = piece[kind or 0]
        if kind == "stray":
            raise ValueError(f"the quote {text} is not closed")
        if kind == "bare" and word is None and text.startswith("#"):
            break
        if kind == "bare" and text == "(" and word is None and not command.words:
            command.opens += 1
        elif kind == "bare" and text == ")" and not unpaired:
            command.closes += 1
        elif kind not in ("space", "redirect", "operator"):
            if kind == "bare":
                unpaired += (text == "(") - (text == ")")
            if kind in ("bare", "double") and _EXPANSION.search(_ESCAPE.sub("", text)):
                expands = True
            word = (word or "") + (_ESCAPE.sub(r"\1", text) if kind == "double" else text)
        else:
            if word is not None:
                if not redirect:
                    command.words.append(UnexpandedWord(word) if expands else word)
                elif redirect in (">", "1>"):
                    command.stdout = word
                word, redirect, expands = None, "", False
            if kind == "redirect":
                redirect = text
            elif kind == "operator":
                commands.append(SimpleCommand())
    return commands
