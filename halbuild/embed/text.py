"""Turning users' names into identifiers and string literals that are valid in both C and C++."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from string import Template

_RESERVED = re.compile(
    "alignas|alignof|and|and_eq|asm|auto|bitand|bitor|bool|break|case|catch|char|class|compl|"
    "concept|const|const_cast|consteval|constexpr|constinit|continue|co_await|co_return|co_yield|"
    "decltype|default|delete|do|double|dynamic_cast|else|enum|explicit|export|extern|false|float|"
    "for|friend|goto|if|inline|int|long|mutable|namespace|new|noexcept|not|not_eq|nullptr|"
    "operator|or|or_eq|private|protected|public|register|reinterpret_cast|requires|restrict|"
    "return|short|signed|sizeof|static|static_assert|static_cast|struct|switch|template|this|"
    "thread_local|throw|true|try|typedef|typeid|typename|typeof|union|unsigned|using|virtual|"
    r"typeof_unqual|void|volatile|while|xor|xor_eq|\w+_t|"
    "NULL|errno|i386|linux|unix"  # macros
)


def mangled(name: str) -> str:
    """A name with `_` for punctuation and `u00e9` for `é`. The result may start with a digit."""
    plain = re.sub(r"[^\0-\x7f]", lambda match: f"u{ord(match[0]):04x}", name)
    return re.sub(r"\W", "_", plain)


def identifier(name: str) -> str:
    """A mangled name that starts with a letter and is not a reserved word."""
    text = mangled(name)
    lead = "" if text[:1].isalpha() else "n"
    return lead + text + ("_" if _RESERVED.fullmatch(text) else "")


def distinct(names: Iterable[str]) -> dict[str, str]:
    """Mangle each name. Where results collide, each name that changed gets a checksum suffix."""
    texts = {name: mangled(name) for name in names}
    uses = Counter(texts.values())
    taken = set(uses)
    for name, text in sorted(texts.items()):
        if uses[text] > 1 and text != name:
            texts[name] = claim(f"{text}_{zlib.crc32(name.encode()):08x}", taken)
    return texts


def claim(wanted: str, taken: set[str]) -> str:
    """Add `wanted` to `taken` and return it, with a number appended if it is already there."""
    name, count = wanted, 1
    while name in taken:
        count += 1
        name = f"{wanted.removesuffix('_')}_{count}"
    taken.add(name)
    return name


def string(text: str) -> str:
    """A C literal. Escapes are octal, as hexadecimal ones run on, and `?` could be a trigraph."""
    data = text.encode(errors="surrogateescape")  # A template may be in any 8-bit encoding.
    escaped = re.sub(rb'[^ -~]|["\\?]', lambda match: b"\\%03o" % ord(match[0]), data)
    return f'"{escaped.decode()}"'


def comment(text: str) -> str:
    """No part of the text can end the comment, start another, join lines or reorder them."""
    lines = (re.sub(r"[^ -~\w]", " ", line).rstrip("\\ ") for line in text.splitlines())
    plain = re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0> ", "\n * ".join(lines))
    return f"/* {plain} */"


def braced(*values: object) -> str:
    return f"{{{', '.join(map(str, values))}}}"


def filled(template: Path, prefix: str, **parts: object) -> str:
    """In a template, `$m` is the module's prefix."""
    return Template(template.read_text()).substitute(parts, m=prefix)
