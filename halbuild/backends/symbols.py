"""Names that every linker and assembler takes."""

import re


def symbol_name(*words: str) -> str:
    """The words joined by `_`, with each byte that C would not take spelt `$xx`."""
    text = "_".join(words).encode()
    return re.sub(rb"\W|^\d", lambda match: b"$%02x" % ord(match[0]), text).decode()
