"""Editing and linking PTX, which is text: a header, then declarations one after another."""

import re
from collections.abc import Iterable, Mapping

_HEADER = re.compile(r".*?^\.address_size 64\n", re.DOTALL | re.MULTILINE)
_STORE = re.compile(r"^\t(?P<start>st\.\S*?b(?P<width>\d+)\s+\[.*\], )(?P<data>.*);$", re.MULTILINE)
_REGISTER_WIDTHS = {"rs": 16, "r": 32, "rd": 64}


def renamed(ptx: str, symbols: Mapping[str, str]) -> str:
    """Rename kernels, and the parameters and variables whose names begin with theirs.

    A `$` follows the kernel's name in those, so that none can be the name of another kernel.
    """

    def new_name(match: re.Match[str]) -> str:
        return symbols[match[1]] + (f"$_{match[2][1:]}" if match[2] else "")

    return re.sub(rf"({'|'.join(symbols)})(\w*)", new_name, ptx)


def directives(ptx: str) -> list[str]:
    """The lines of the header, without its comments."""
    header = _HEADER.match(ptx)
    return re.findall(r"^\..*", header[0], re.MULTILINE) if header else []


def joined(modules: Iterable[str]) -> str:
    """The modules must be for one architecture."""
    first, *others = modules
    return "".join([first, *(_HEADER.sub("", module, count=1) for module in others)])


def with_explicit_truncations(ptx: str) -> str:
    """Cut each register down to size before a store that is narrower than it.

    PTX says that such a store takes the low bits. But if a floating-point instruction wrote the
    register, ptxas (12.9 and 13.0) converts its value to an integer instead.
    """

    def rewritten(store: re.Match[str]) -> str:
        width, cuts = int(store["width"]), list[str]()
        held = max(width, 16)  # PTX has no smaller registers.

        def narrowed(register: re.Match[str]) -> str:
            if (own := _REGISTER_WIDTHS[register[1]]) <= width:
                return register[0]
            name = f"%low{len(cuts)}"
            cuts.append(f".reg .b{held} {name}; cvt.u{width}.u{own} {name}, {register[0]}; ")
            return name

        data = re.sub(r"%(rs|rd|r)\d+", narrowed, store["data"])
        return f"\t{{ {''.join(cuts)}{store['start']}{data}; }}" if cuts else store[0]

    return _STORE.sub(rewritten, ptx)
