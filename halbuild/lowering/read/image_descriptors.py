"""Which image or sampler a value stands for, and the words that describe it.

Such a value is an i64, with an image's slot in its lower half and a sampler's in its upper. It is
a constant unless the kernel chooses between several, so it passes through calls and variables free.
In an array with no size, the top 16 bits of each half say which element it is.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

from halbuild.lowering.ir import Access, Body, MemoryObject, Type, Value, bytes_of, ops
from halbuild.lowering.ir.builder import Builder
from halbuild.lowering.read.data import Data, Unsupported
from halbuild.lowering.read.types import is_volatile
from halbuild.model.image_descriptors import (
    FORMAT_WORDS,
    DescriptorPlace,
    SamplerWords,
    SizeWords,
    descriptor_places,
    format_words,
    row_place,
    table_row_bytes,
)
from halbuild.model.images import texel_format
from halbuild.model.layout import MOST_DESCRIPTORS, Binding, ImageType, Layout
from halbuild.spirv.declarations import Variable
from halbuild.spirv.enums import Op
from halbuild.spirv.reflect import Reflection

_ANY_TEXELS = MemoryObject("address")
_ELEMENT_SHIFT = 16


@dataclass(frozen=True)
class Candidate:
    """A binding that an image or a sampler may be of."""

    is_chosen: Value
    element: Value
    """The row of its table, if it is an array with no size. It is 0 unless it `is_chosen`."""


Choice = dict[int, Candidate]
"""By slot."""


def check_descriptor_count(layout: Layout) -> None:
    """Refuses a layout whose descriptors are too many to list."""
    if sum(binding.count for binding in layout.bindings) > MOST_DESCRIPTORS:
        raise Unsupported(f"more than {MOST_DESCRIPTORS:,} descriptors")


class ImageDescriptors:
    def __init__(self, b: Builder, reflection: Reflection, layout: Layout) -> None:
        self.b, self._reflection, self._layout = b, reflection, layout
        self.prologue: Body = []
        """It reads each word once, and must go before the kernel's body."""
        self._words: dict[int, Value] = {}
        self._memories: dict[int, MemoryObject] = {}
        self.volatile_slots: set[int] = set()
        self.unsized_arrays: dict[int, int] = {}
        """Each variable that the source declares as an array with no size -> its first slot."""

    @cached_property
    def bindings(self) -> list[Binding]:
        check_descriptor_count(self._layout)
        return self._layout.descriptors

    @cached_property
    def _places(self) -> list[DescriptorPlace]:
        return list(descriptor_places(self._layout))

    def contents(self, variable: Variable) -> Data | None:
        """What a variable of images or samplers holds. None if it is another kind of variable."""
        reflection, module = self._reflection, self._reflection.module
        slot = reflection.slot(variable.id)
        binding = next((each for each in self._layout.bindings if each.slot == slot), None)
        if binding is None or not (binding.has_texels or binding.has_sampler):
            return None
        if binding.unbindable:
            raise Unsupported(f"a {binding.unbindable}")
        if binding.image and binding.image.sampled_type not in ("f32", "i32", "u32"):
            raise Unsupported(f"images of {binding.image.sampled_type}")
        slots = [n for n, each in enumerate(self.bindings) if each is binding]
        if is_volatile(module.decorations(variable.id)):
            self.volatile_slots.update(slots)
        values = tuple(self.b.bits("i64", n << 32 | n) for n in slots)
        match module.types[variable.pointee]:
            case Op.TypeRuntimeArray, _:
                self.unsized_arrays[variable.id] = slots[0]
            case Op.TypeArray, (_, length) if binding.is_open:
                elements = map(self.b.i32, range(reflection.constants.scalar(length)))
                return tuple(self.element(slots[0], n) for n in elements)
            case Op.TypeArray, (_, length):
                return values[: reflection.constants.scalar(length)]
        return values[0]

    def element(self, slot: int, index: Value) -> Value:
        """An element of the array whose first slot this is."""
        b, index = self.b, self.b.resize(index, "i32")
        if (binding := self.bindings[slot]).is_open:
            half = b(ops.OR, b(ops.SHL, index, _ELEMENT_SHIFT), slot)
        else:
            half = b(ops.ADD, b(ops.UMIN, index, binding.count - 1), slot)
        return b(ops.MUL, b.resize(half, "i64"), 1 << 32 | 1)

    def length(self, slot: int) -> Value:
        """The length that the spec's layout, or else the dispatch, gives an array with no size."""
        if count := self.bindings[slot].count:
            return self.b.bits("i64", count)
        nbytes = self.b(ops.BUFFER_BYTES, self.b.i32(slot))
        return self.b(ops.UDIV, nbytes, table_row_bytes(self.bindings[slot]))

    def combined(self, image: Value, sampler: Value) -> Value:
        b = self.b
        return b(ops.OR, b(ops.AND, image, 2**32 - 1), b(ops.AND, sampler, -(2**32)))

    def image(self, value: Value, type: ImageType) -> "BoundImage":
        def is_alike(binding: Binding) -> bool:
            return bool(binding.image and replace(binding.image, write_only=False) == type)

        return BoundImage(self, type, self._choice(self.b.resize(value, "i32"), is_alike))

    def sampler(self, value: Value) -> SamplerWords[Value]:
        slot = self.b.resize(self.b(ops.LSHR, value, 32), "i32")
        choice = self._choice(slot, lambda binding: binding.has_sampler)
        return SamplerWords(*self.words(choice, "sampler", len(SamplerWords._fields)))

    def _choice(self, half: Value, fits: Callable[[Binding], bool]) -> Choice:
        b, slot, choice = self.b, half, {}
        if self._layout.has_open_arrays:
            slot = b(ops.AND, half, (1 << _ELEMENT_SHIFT) - 1)
        for n, binding in enumerate(self.bindings):
            if fits(binding) and slot.bits in (None, n):
                is_chosen, element = b(ops.ICMP_EQ, slot, n), b.i32(0)
                if binding.is_open:
                    element = b.select(is_chosen, b(ops.LSHR, half, _ELEMENT_SHIFT), element)
                choice[n] = Candidate(is_chosen, element)
        return choice

    def chosen(self, choice: Choice, of_slot: Callable[[int], Value]) -> Value:
        first, *others = choice
        value = of_slot(first)
        for slot in others:
            value = self.b.select(choice[slot].is_chosen, of_slot(slot), value)
        return value

    def words(self, choice: Choice, part: str, count: int) -> list[Value]:
        def word(n: int, slot: int) -> Value:
            if not (binding := self.bindings[slot]).is_open:
                return self._word(getattr(self._places[slot], part) + n)
            return self._in_row(choice, slot, "i32", 4 * (getattr(row_place(binding), part) + n))

        return [self.chosen(choice, partial(word, n)) for n in range(count)]

    def address(self, choice: Choice, slot: int) -> Value:
        if self.bindings[slot].is_open:
            return self._in_row(choice, slot, "i64", 0)
        return self.b(ops.BUFFER_ADDRESS, self.b.i32(slot))

    def _in_row(self, choice: Choice, slot: int, type: Type, offset: int) -> Value:
        access = Access(self.memory(slot), type, offset, (table_row_bytes(self.bindings[slot]),))
        return self.b.append(ops.LOAD, (choice[slot].element,), (type,), access)[0]

    def _word(self, number: int) -> Value:
        if number not in self._words:
            with self.b.inside(self.prologue):
                self._words[number] = self.b(ops.DESCRIPTOR_WORD, self.b.i32(number))
        return self._words[number]

    def memory(self, slot: int) -> MemoryObject:
        binding = self.bindings[slot]
        memory = MemoryObject(
            "buffer", binding.name or str(binding), slot, constant=binding.is_open
        )
        return self._memories.setdefault(slot, memory)


@dataclass
class BoundImage:
    """An image at one instruction. Its members are read at once, so that any branch sees them."""

    descriptors: ImageDescriptors
    type: ImageType
    choice: Choice

    def __post_init__(self) -> None:
        descriptors, choice = self.descriptors, self.choice
        self.b = b = descriptors.b
        binding = descriptors.bindings[next(iter(choice))]
        self.name = binding.name or str(binding) if len(choice) == 1 else "an image"
        self.is_storage = binding.type.startswith("storage")
        self.is_volatile = not descriptors.volatile_slots.isdisjoint(choice)
        self.size = SizeWords(*descriptors.words(choice, "size", len(SizeWords._fields)))
        self.format: Sequence[Value] = (
            [*map(b.i32, format_words(texel_format(self.type.format)))]
            if self.type.format
            else descriptors.words(choice, "format", FORMAT_WORDS)
        )
        """The words of `format_words`."""
        self._memory, self._address = descriptors.memory(next(iter(choice))), list[Value]()
        if len(choice) > 1 or binding.is_open:
            address = descriptors.chosen(choice, partial(descriptors.address, choice))
            self._memory, self._address = _ANY_TEXELS, [address]

    def access(
        self, terms: Sequence[Value], type: Type, count: int = 1
    ) -> tuple[list[Value], Access]:
        """The indices and the access for the memory as an array of runs of `count` scalars.
        The sum of the `terms` says which run."""
        strides = *[1] * len(self._address), *[count * bytes_of(type)] * len(terms)
        name = self.name + "[]" * (not self._address)
        access = Access(self._memory, type, 0, strides, self.is_volatile, name=name)
        return [*self._address, *terms], access
