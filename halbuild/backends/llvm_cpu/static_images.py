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
)
from halbuild.model.images import FORMAT_NAMES, texel_format
from halbuild.model.layout import Binding, Layout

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
        format_words=FORMAT_WORDS,
        table=",\n".join(f"      {row}" for row in rows),
    )


def image_parameter(binding: Binding, n: int) -> tuple[str, str]:
    """The declaration of a descriptor's parameter, and the pointer that the kernel is given."""
    if binding.has_texels:
        return f"const halbuild_image *image_{n}", f"image_{n}->texels"
    return f"const halbuild_sampler *sampler_{n}", "NULL"


def describing(layout: Layout, has_push: bool) -> Iterator[str]:
    """The statements that fill `words` with the push constants and the descriptors."""
    yield f"uint32_t words[{kernel_words(layout)}] __attribute__((aligned(8))) = {{0}};"
    yield f"uint32_t *next = words + {layout.constant_count};"
    if has_push:
        yield f"__builtin_memcpy(words, &push, {4 * layout.constant_count});"
    for n, binding in enumerate(layout.descriptors):
        if binding.has_texels:
            arguments = f"image_{n}, {_formats_of(binding):#x}u, {needs_format(binding):d}"
            yield f"next = halbuild_describe_image(next, {arguments});"
        if binding.has_sampler:
            sampler = f"&image_{n}->sampler" if binding.has_texels else f"sampler_{n}"
            yield f"next = halbuild_describe_sampler(next, {sampler});"
    yield "if (!next) return HALBUILD_BAD_IMAGE;"


def _formats_of(binding: Binding) -> int:
    wanted = binding.image
    return sum(
        1 << number
        for number, each in _FORMATS.items()
        if not wanted
        or (wanted.format in ("", each.name) and wanted.sampled_type == each.sampled_type)
    )
