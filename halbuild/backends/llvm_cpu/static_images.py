"""The part of a static library's header that passes images and samplers to kernels."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from halbuild.embed.text import braced, filled
from halbuild.model.image_descriptors import (
    ADDRESS_MODES,
    BORDERS,
    FORMAT_WORDS,
    LEVEL_ALIGNMENT,
    format_words,
    kernel_words,
    needs_format,
    table_row_bytes,
)
from halbuild.model.images import FORMAT_NAMES, MOST_TEXELS, texel_format
from halbuild.model.layout import BINDING_ALIGNMENT, MOST_DESCRIPTORS, Binding, Layout

_FORMATS = dict(enumerate(map(texel_format, FORMAT_NAMES[1:]), 1))


def image_declarations() -> str:
    def listed(prefix: str, names: Iterable[str]) -> str:
        return ", ".join(f"HALBUILD_{prefix}{name.upper().replace('-', '_')}" for name in names)

    rows = (braced(*(f"{word}u" for word in format_words(each))) for each in _FORMATS.values())
    return filled(
        Path(__file__).with_name("images.h"),
        "",
        formats=",\n".join(f"  {listed('', [f.name])} = {n}" for n, f in _FORMATS.items()),
        address_modes=listed("", ADDRESS_MODES),
        borders=listed("BORDER_", BORDERS),
        level_alignment=LEVEL_ALIGNMENT,
        most_texels=MOST_TEXELS,
        most_levels=MOST_TEXELS.bit_length(),
        format_words=FORMAT_WORDS,
        table=",\n".join(f"      {row}" for row in rows),
    )


def image_parameter(binding: Binding, n: int) -> tuple[str, str, str]:
    """The declaration of a descriptor's parameter, and the pointer and size for the kernel."""
    kind = _kind(binding)
    declaration = f"const halbuild_{kind} *{kind}_{n}"
    if binding.is_open:
        size = f"count_{n} * {table_row_bytes(binding)}u"
        return f"{declaration}, size_t count_{n}", f"table_{n}", size
    return declaration, _texels(binding, f"{kind}_{n}"), "0"


def describing(layout: Layout, has_push: bool) -> Iterator[str]:
    """The statements that fill `words` with the push constants and the descriptors, and that make
    the table of each array with no size."""
    yield f"uint32_t words[{kernel_words(layout) or 1}] __attribute__((aligned(8))) = {{0}};"
    yield f"uint32_t *next = words + {layout.constant_count};"
    if has_push:
        yield f"__builtin_memcpy(words, &push, {4 * layout.constant_count});"
    for n, binding in enumerate(layout.descriptors):
        if not binding.is_open:
            yield from _descriptor(binding, f"{_kind(binding)}_{n}", "next")
        elif not binding.is_buffer:
            yield from _table(binding, n)
    yield "if (!next) return HALBUILD_BAD_IMAGE;"


def _kind(binding: Binding) -> str:
    return "image" if binding.has_texels else "sampler"


def _texels(binding: Binding, pointer: str) -> str:
    return f"{pointer}->texels" if binding.has_texels else "NULL"


def _descriptor(binding: Binding, pointer: str, words: str) -> Iterator[str]:
    """The statements that write an image's or a sampler's words, and move `words` past them."""
    if binding.has_texels:
        arguments = f"{pointer}, {_formats_of(binding):#x}u, {needs_format(binding):d}"
        yield f"{words} = halbuild_describe_image({words}, {arguments});"
    if binding.has_sampler:
        sampler = f"&{pointer}->sampler" if binding.has_texels else pointer
        yield f"{words} = halbuild_describe_sampler({words}, {sampler});"


def _table(binding: Binding, n: int) -> Iterator[str]:
    """It is on the stack, since the header asks nothing of libc."""
    kind, row_bytes = _kind(binding), table_row_bytes(binding)
    yield f"if (!count_{n}) return HALBUILD_TOO_SMALL;"
    yield f"if (count_{n} > {MOST_DESCRIPTORS}u) return HALBUILD_BAD_IMAGE;"
    yield f"uint32_t *const table_{n} = (uint32_t *)__builtin_alloca(count_{n} * {row_bytes}u);"
    yield f"for (size_t i = 0; i < count_{n}; ++i) {{"
    yield f"  const halbuild_{kind} *const each = {kind}_{n} + i;"
    yield f"  const halbuild_cpu_buffer head = {{{_texels(binding, 'each')}, 0}};"
    yield f"  uint32_t *row = table_{n} + i * {row_bytes // 4};"
    yield f"  if ((uintptr_t)head.data % {BINDING_ALIGNMENT}) return HALBUILD_MISALIGNED;"
    yield "  __builtin_memcpy(row, &head, sizeof head);"
    yield "  row += sizeof head / sizeof *row;"
    yield from (f"  {line}" for line in _descriptor(binding, "each", "row"))
    yield "  if (!row) return HALBUILD_BAD_IMAGE;"
    yield "}"


def _formats_of(binding: Binding) -> int:
    wanted = binding.image
    return sum(
        1 << number
        for number, each in _FORMATS.items()
        if not wanted
        or (wanted.format in ("", each.name) and wanted.sampled_type == each.sampled_type)
    )
