"""The messages of `debugPrintfEXT`, formatted as Vulkan's validation layer does."""

import re
import struct
from collections.abc import Iterator, Sequence
from itertools import islice

from halbuild.model.checks import CheckSite

_SPECIFIER = re.compile(
    r"%%|%([-+ #0]*\d{0,3}(?:\.\d{0,3})?)(?:v([234]))?[hljzt]{0,2}([diuoxXaAeEfFgGp])(?:(?<=u)l)?"
)
"""A value has its own width, so a length is passed over. The validation layer also takes `%ul`."""


def messages(sites: Sequence[CheckSite], words: Sequence[int]) -> Iterator[str]:
    """Each ends in a new line. The words are a site's number and its values, again and again."""
    rest = iter(words)
    for number in rest:
        site = sites[number]
        text = _formatted(
            site.text, zip(site.widths, [*islice(rest, len(site.widths))], strict=True)
        )
        yield text.removesuffix("\n") + "\n"


def _formatted(format: str, values: Iterator[tuple[int, int]]) -> str:
    def filled(specifier: re.Match[str]) -> str:
        flags, count, letter = specifier.groups()
        if not letter:
            return "%"
        own = islice(values, int(count or 1))
        return ", ".join(_scalar(flags, letter, *value) for value in own) or specifier[0]

    return _SPECIFIER.sub(filled, format)


def _scalar(flags: str, letter: str, width: int, bits: int) -> str:
    """A value of the wrong type for its specifier is shown as what it is."""
    if not width:
        (number,) = struct.unpack("<d", bits.to_bytes(8, "little"))
        if letter in "aA":
            text = re.sub(r"\.?0*p", "p", float(number).hex())
            return text.upper() if letter == "A" else text
        return f"%{flags}{letter if letter in 'eEfFgG' else 'g'}" % float(number)
    if letter in "di" and width > 1 and bits >> (width - 1):
        bits -= 1 << width
    if letter == "o" and "#" in flags:  # Python's prefix is `0o`.
        return f"%{flags.replace('#', '').partition('.')[0]}s" % (f"0{bits:o}" if bits else "0")
    return f"{bits:#x}" if letter == "p" else f"%{flags}{letter if letter in 'oxX' else 'd'}" % bits
