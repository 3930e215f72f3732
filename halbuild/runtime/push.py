"""Packing push constants."""

import math
import struct
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from halbuild.errors import UsageError, suggest
from halbuild.model.layout import Dtype, PushConstant, dtype_bytes
from halbuild.package.manifest import Export
from halbuild.runtime.dtypes import from_bfloat16, to_bfloat16

Push = Mapping[str, Any] | bytes | bytearray | memoryview | None

_FORMATS: dict[Dtype, str] = {
    "bool": "<I",
    "i8": "<b",
    "u8": "<B",
    "i16": "<h",
    "u16": "<H",
    "i32": "<i",
    "u32": "<I",
    "i64": "<q",
    "u64": "<Q",
    "f8": "<B",  # It is given as bits, since there are several encodings.
    "bf16": "<H",
    "f16": "<e",
    "f32": "<f",
    "f64": "<d",
}
PACK_ERRORS = struct.error, OverflowError, TypeError, ValueError


def push_packer(export: Export) -> Callable[[Push], bytes]:
    """`pack_push_constants` for one export. A dict of plain scalars takes one call of `struct`."""
    checked = partial(pack_push_constants, export)
    constants = sorted(export.layout.push_constants, key=lambda constant: constant.offset)
    fields, end = "<", 0
    for each in constants:
        if each.shape or each.dtype in ("bool", "bf16") or each.offset < end:
            return checked
        fields, end = f"{fields}{each.offset - end}x{_FORMATS[each.dtype][1]}", each.end
    if not constants or end > 4 * export.layout.constant_count:
        return checked
    pack = struct.Struct(f"{fields}{4 * export.layout.constant_count - end}x").pack
    names = [constant.name for constant in constants]

    def quick(push: Push) -> bytes:
        if type(push) is dict and len(push) == len(names):
            try:
                return pack(*map(push.__getitem__, names))
            except (KeyError, *PACK_ERRORS):
                pass  # The long way says what is wrong.
        return checked(push)

    return quick


def pack_push_constants(export: Export, push: Push) -> bytes:
    """The words that a kernel reads, from values by name or from the bytes themselves."""
    constants, nbytes = export.layout.push_constants, 4 * export.layout.constant_count
    if isinstance(push, bytes | bytearray | memoryview):
        if len(raw := bytes(push)) != nbytes:
            message = f"'{export.name}' takes {nbytes} bytes of push constants, not {len(raw)}"
            raise UsageError(message, hint=_declaration(export))
        return raw
    values = {} if push is None else push
    if not isinstance(values, Mapping):
        kind = type(push).__name__
        message = f"`push` must be a mapping of names to values, or bytes, not {kind}"
        raise UsageError(message, hint=_declaration(export))
    if nbytes and not constants:
        message = f"the push constants of '{export.name}' have no names"
        raise UsageError(message, hint=f"pass `push` as {nbytes} bytes")
    if values.keys() != {constant.name for constant in constants}:
        raise _wrong_names(export, values)
    block = bytearray(nbytes)
    for constant in constants:
        value = values[constant.name]
        try:
            _store(block, constant, value)
        except PACK_ERRORS:
            raise push_type_error(export, constant, value) from None
    return bytes(block)


def push_type_error(export: Export, constant: PushConstant, value: object) -> UsageError:
    return UsageError(
        f"the push constant '{constant.name}' of '{export.name}' is of type "
        f"{type_of(constant)} and cannot be {value!r}"
    )


def element_offsets(constant: PushConstant) -> list[int]:
    """The offset of each element, in row-major order."""
    offsets = [constant.offset]
    for length, stride in zip(constant.shape, constant.strides, strict=True):
        offsets = [start + index * stride for start in offsets for index in range(length)]
    return offsets


def fits(dtype: Dtype, value: object) -> bool:
    try:
        pack_scalar(dtype, value)
    except PACK_ERRORS:
        return False
    return True


def pack_scalar(dtype: Dtype, value: object) -> bytearray:
    block = bytearray(dtype_bytes(dtype))
    store_scalar(block, 0, dtype, value)
    return block


def _store(block: bytearray, constant: PushConstant, value: Any) -> None:
    if not constant.shape:
        store_scalar(block, constant.offset, constant.dtype, value)
        return
    elements = np.array(value, dtype=object)  # This converts no number, so each is checked.
    if elements.shape != constant.shape:
        raise ValueError
    for offset, element in zip(element_offsets(constant), elements.flat, strict=True):
        store_scalar(block, offset, constant.dtype, element)


def store_scalar(block: bytearray, offset: int, dtype: Dtype, value: Any) -> None:
    if dtype == "bool":
        value = (False, True).index(value)  # This accepts only booleans, 0 and 1.
    elif dtype == "bf16":
        value = _bfloat16_bits(value)
    struct.pack_into(_FORMATS[dtype], block, offset, value)


def _bfloat16_bits(value: float) -> int:
    is_finite, bits = math.isfinite(value), to_bfloat16(np.array([value], np.float64))
    if is_finite and np.isinf(from_bfloat16(bits)).all():
        raise OverflowError
    return int(bits[0])


def _wrong_names(export: Export, values: Mapping[str, Any]) -> UsageError:
    names = [constant.name for constant in export.layout.push_constants]
    for name in values:
        if name not in names:
            hint = suggest(str(name), names, otherwise=_declaration(export))
            return UsageError(f"'{export.name}' has no push constant '{name}'", hint=hint)
    missing = ", ".join(f"'{name}'" for name in names if name not in values)
    return UsageError(f"'{export.name}' needs a value for {missing}", hint=_declaration(export))


def _declaration(export: Export) -> str:
    fields = [f"{constant.name}: {type_of(constant)}" for constant in export.layout.push_constants]
    if fields:
        return f"its push constants are {', '.join(fields)}"
    return "" if export.layout.constant_count else "it has no push constants"


def type_of(constant: PushConstant) -> str:
    return constant.dtype + "".join(f"[{length}]" for length in constant.shape)
