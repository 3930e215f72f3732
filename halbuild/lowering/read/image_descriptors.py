"""Which image or sampler a value stands for, and the words that describe it.

Such a value is an i64, with an image's slot in its lower half and a sampler's in its upper. It is
a constant unless the kernel chooses between several, so it passes through calls and variables free.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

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
)
from halbuild.model.images import texel_format
from halbuild.model.layout import Binding, ImageType, Layout
from halbuild.spirv.declarations import Variable
from halbuild.spirv.enums import Op
from halbuild.spirv.reflect import Reflection

_ANY_TEXELS = MemoryObject("address")


class ImageDescriptors:
    def __init__(self, b: Builder, reflection: Reflection, layout: Layout) -> None:
        self.b, self._reflection, self._layout = b, reflection, layout
        self.prologue: Body = []
        """It reads each word once, and must go before the kernel's body."""
        self._words: dict[int, Value] = {}
        self._memories: dict[int, MemoryObject] = {}
        self.volatile_slots: set[int] = set()

    @cached_property
    def bindings(self) -> list[Binding]:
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
        if not binding.count:
            raise Unsupported("arrays of images or samplers with no size")
        if binding.image and binding.image.sampled_type not in ("f32", "i32", "u32"):
            raise Unsupported(f"images of {binding.image.sampled_type}")
        slots = [n for n, each in enumerate(self.bindings) if each is binding]
        if is_volatile(module.decorations(variable.id)):
            self.volatile_slots.update(slots)
        values = tuple(self.b.bits("i64", n << 32 | n) for n in slots)
        match module.types[variable.pointee]:
            case Op.TypeArray, (_, length):
                return values[: reflection.constants.scalar(length)]
        return values[0]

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

    def _choice(self, slot: Value, fits: Callable[[Binding], bool]) -> dict[int, Value]:
        """Each slot that it may be -> whether it is."""
        fitting = [n for n, binding in enumerate(self.bindings) if fits(binding)]
        return {n: self.b(ops.ICMP_EQ, slot, n) for n in fitting if slot.bits in (None, n)}

    def chosen(self, choice: dict[int, Value], of_slot: Callable[[int], Value]) -> Value:
        first, *others = choice
        value = of_slot(first)
        for slot in others:
            value = self.b.select(choice[slot], of_slot(slot), value)
        return value

    def words(self, choice: dict[int, Value], part: str, count: int) -> list[Value]:
        def word(n: int) -> Value:
            return self.chosen(choice, lambda at: self._word(getattr(self._places[at], part) + n))

        return [word(n) for n in range(count)]

    def _word(self, number: int) -> Value:
        if number not in self._words:
            b, body = self.b, self.b.body
            b.body = self.prologue
            self._words[number] = b(ops.DESCRIPTOR_WORD, b.i32(number))
            b.body = body
        return self._words[number]

    def memory(self, slot: int) -> MemoryObject:
        binding = self.bindings[slot]
        memory = MemoryObject("buffer", binding.name or str(binding), slot)
        return self._memories.setdefault(slot, memory)


@dataclass
class BoundImage:
    """An image at one instruction. Its members are read at once, so that any branch sees them."""

    descriptors: ImageDescriptors
    type: ImageType
    choice: dict[int, Value]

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
        if len(choice) > 1:
            address = descriptors.chosen(choice, lambda n: b(ops.BUFFER_ADDRESS, b.i32(n)))
            self._memory, self._address = _ANY_TEXELS, [address]

    def access(self, index: Value, type: Type, count: int = 1) -> tuple[list[Value], Access]:
        """The indices and the access for the memory as an array of runs of `count` scalars."""
        strides = *[1] * len(self._address), count * bytes_of(type)
        name = self.name + "[]" * (not self._address)
        access = Access(self._memory, type, 0, strides, self.is_volatile, name=name)
        return [*self._address, index], access
