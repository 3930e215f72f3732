"""GLSL without its comments, blank lines and indentation."""

import re
from functools import lru_cache
from typing import NamedTuple

from halbuild.frontends.files import as_plain
from halbuild.model.action import Digest, digest_of

_COMMENT_OR_QUOTED = re.compile(
    rb'//[^\r\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*"?|#[ \t]*include[ \t]*<[^>\n]*>)', re.DOTALL
)
_CONTINUED_COMMENT = re.compile(rb"//.*\\\n")
# A backslash that is now at the end of its line would join the next, and a NUL means UTF-16.
_UNMOVABLE = (b"__LINE__", b"\\\n", b"\0")


class Bare(NamedTuple):
    text: bytes
    digest: Digest


@lru_cache(maxsize=256)  # thousands of variants share a few headers
def bare(text: bytes) -> Bare | None:
    """None if the text would not mean the same with its lines moved."""
    text = as_plain(text)
    if _CONTINUED_COMMENT.search(text):  # which the compiler should get to warn of
        return None
    code = _COMMENT_OR_QUOTED.sub(lambda found: found[1] or b" ", text.replace(b"\\\n", b""))
    code = b"".join([line + b"\n" for line in map(bytes.strip, code.split(b"\n")) if line])
    return None if any(mark in code for mark in _UNMOVABLE) else Bare(code, digest_of(code))
