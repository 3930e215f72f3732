"""Symbol names that every linker and assembler accepts."""

import re

from halbuild.model.action import digest_of
from halbuild.model.library import Optimize
from halbuild.model.module import Module

HASH_DIGITS = 16


def symbol_name(*words: str) -> str:
    """The words joined by `_`, with each byte that C would not take spelt `$xx`."""
    text = "_".join(words).encode()
    return re.sub(rb"\W|^\d", lambda match: b"$%02x" % ord(match[0]), text).decode()


def symbol_hash(module: Module, optimize: Optimize) -> str:
    """A suffix that keeps a translated module's symbols apart from those of different code."""
    return digest_of(module.code + repr((module.interface, optimize)).encode())[:HASH_DIGITS]
