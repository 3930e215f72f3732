"""Linking PTX, which is text: a header, then declarations that can simply follow one another."""

import re
from collections.abc import Iterable, Mapping

_HEADER = re.compile(r".*?^\.address_size 64\n", re.DOTALL | re.MULTILINE)


def renamed(ptx: str, symbols: Mapping[str, str]) -> str:
    """Rename kernels, and the parameters and variables whose names begin with theirs.

    A `$` follows the kernel's name in those, so that none can be the name of another kernel.
    """

    def new_name(match: re.Match[str]) -> str:
        return symbols[match[1]] + (f"$_{match[2][1:]}" if match[2] else "")

    return re.sub(rf"({'|'.join(symbols)})(\w*)", new_name, ptx)


def joined(modules: Iterable[str]) -> str:
    """The modules must be for one architecture."""
    first, *others = modules
    return "".join([first, *(_HEADER.sub("", module, count=1) for module in others)])
