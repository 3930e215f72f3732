"""Editing and linking PTX, which is text: a header, then declarations one after another."""

import re
from collections.abc import Iterable, Mapping

_HEADER = re.compile(r".*?^\.address_size 64\n", re.DOTALL | re.MULTILINE)
_STORE = re.compile(r"^\t(?P<start>st\.\S*?b(?P<width>\d+)\s+\[.*\], )(?P<data>.*);$", re.MULTILINE)
_FILE = re.compile(r"^[ \t]*\.file\s+(?P<number>\d+)\s+(?P<name>.*)\n", re.MULTILINE)
_FILE_NUMBER = re.compile(r"(\.loc\s+|, inlined_at\s+)(\d+)(?=\s+\d)")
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
    files: dict[str, int] = {}
    first, *others = (_with_files_renumbered(module, files) for module in modules)
    return "".join([first, *(_HEADER.sub("", module, count=1) for module in others)])


def _with_files_renumbered(ptx: str, files: dict[str, int]) -> str:
    """Each module numbers its source files from 1. `files` has those of the modules before it."""
    numbers: dict[str, int] = {}

    def declared(file: re.Match[str]) -> str:
        name = file["name"]
        is_new = name not in files
        number = numbers[file["number"]] = files.setdefault(name, len(files) + 1)
        # ptxas knows no escapes, so a quote would end the name even behind a backslash.
        name = re.sub(r"\\.", lambda escape: r"\042" if escape[0] == r"\"" else escape[0], name)
        return f"\t.file\t{number} {name}\n" if is_new else ""

    def used(use: re.Match[str]) -> str:
        return f"{use[1]}{numbers.get(use[2], use[2])}"

    return _FILE_NUMBER.sub(used, _FILE.sub(declared, ptx)) if ".file" in ptx else ptx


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
